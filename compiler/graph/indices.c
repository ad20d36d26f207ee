/* Runs the reference interpreter on the checks of indices that depend on no input and no variable. */
#include "graph/indices.h"

#include "graph/interpret.h"

enum { ELEMENT_BUDGET = 1 << 22, TOO_COSTLY = ELEMENT_BUDGET + 1 };

typedef struct {
  Observer observer;
  BadIndex bad;
} Search;

static void see(Observer *observer, const Node *node, double *const *values) {
  Search *search = (Search *)observer;
  for (int64_t i = 0; node->op == OP_CHECKED && !search->bad.check && i < ingot_size(node); i++) {
    double index = values[node->inputs[0]->id][i];
    if (index < 0 || index >= node->attributes.number) search->bad = (BadIndex){node, (int64_t)index};
  }
}

/* The elements that computing a node from constants touches, at most; TOO_COSTLY too if it cannot be so computed. */
static int cost_of(const Node *node, const int *costs) {
  if (node->loop || node->op == OP_INPUT || node->op == OP_VARIABLE || node->op == OP_SCAN || node->op == OP_CONTRACT)
    return TOO_COSTLY;
  int64_t cost = ingot_size(node);
  for (int i = 0; i < node->input_count; i++)
    cost += costs[node->inputs[i]->id];
  return (int)ingot_min(cost, TOO_COSTLY);
}

BadIndex ingot_find_bad_index(Graph *graph, const NodeList *nodes) {
  Context *context = graph->context;
  int *costs = NEW(context, int, graph->nodes.count), spent = 0;
  int64_t largest = 0;
  Trace checks = {0};
  for (int n = 0; n < nodes->count; n++) {
    Node *node = nodes->items[n];
    costs[node->id] = cost_of(node, costs);
    if (node->op != OP_CHECKED || spent + costs[node->id] > ELEMENT_BUDGET) continue;
    spent += costs[node->id];
    largest = ingot_max(largest, ingot_size(node));
    PUSH(context, checks.outputs, (Port){.name = "indices", .node = node});
  }
  Search search = {.observer = {see}};
  if (!checks.outputs.count) return search.bad;
  void *discarded = NEW(context, int32_t, largest), **outputs = NEW(context, void *, checks.outputs.count);
  for (int i = 0; i < checks.outputs.count; i++)
    outputs[i] = discarded;
  ingot_interpret_observed(graph, &checks, NULL, NULL, outputs, &search.observer);
  return search.bad;
}
