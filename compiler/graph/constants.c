#include "graph/constants.h"

#include "graph/interpret.h"
#include "graph/node.h"

enum { MOST_NODES = 512, MOST_ELEMENTS = 1 << 23 };

static bool is_cheap_constant(const Node *node) {
  const Node *found[MOST_NODES] = {node};
  int64_t elements = 0;
  for (int count = 1, next = 0; next < count; next++) {
    node = found[next];
    elements += ingot_size(node) * (node->op == OP_CONTRACT ? ingot_size(node->inputs[0]) : 1);
    if (node->op == OP_INPUT || node->op == OP_VARIABLE || node->loop || elements > MOST_ELEMENTS) return false;
    for (int i = 0; i < node->input_count; i++) {
      int place = 0;
      while (place < count && found[place] != node->inputs[i])
        place++;
      if (place == MOST_NODES) return false;
      if (place == count) found[count++] = node->inputs[i];
    }
  }
  return true;
}

const void *ingot_work_out(Graph *graph, Node *node) {
  if (!is_cheap_constant(node)) return NULL;
  void *elements = NEW(graph->context, int32_t, ingot_size(node));
  Trace trace = {.name = "constant", .outputs = {&(Port){.name = "output", .node = node, .role = ROLE_OUTPUT}, 1, 1}};
  return ingot_interpret(graph, &trace, NULL, NULL, &elements) == INGOT_OK ? elements : NULL;
}
