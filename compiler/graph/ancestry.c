/* How a result depends on a tensor, which tells a gradient that is zero from one that cannot be found. */
#include "graph/graph.h"

/* Both look only at the nodes from `x` to `result`, and index their flags from `x`. */

bool ingot_comes_from(Graph *graph, const Node *result, const Node *x) {
  if (result->id < x->id) return false;
  bool *reached = NEW(graph->context, bool, result->id - x->id + 1);
  reached[result->id - x->id] = true;
  for (int id = result->id; id > x->id; id--) {
    if (!reached[id - x->id]) continue;
    const Node *node = graph->nodes.items[id];
    const Node *differentiated = node->op == OP_ALIAS ? node->attributes.data : NULL;
    if (differentiated && differentiated->id >= x->id) reached[differentiated->id - x->id] = true;
    for (int i = 0; i < node->input_count; i++)
      if (node->inputs[i]->id >= x->id) reached[node->inputs[i]->id - x->id] = true;
  }
  return reached[0];
}

bool ingot_crosses_steps(Graph *graph, Node *result, const Node *x) {
  if (x->loop || result->id < x->id) return false;
  NodeList nodes = ingot_reachable(graph, &result, 1);
  bool *follows = NEW(graph->context, bool, result->id - x->id + 1);
  follows[0] = true;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    if (node->id <= x->id) continue;
    for (int i = 0; i < node->input_count; i++)
      follows[node->id - x->id] |= node->inputs[i]->id >= x->id && follows[node->inputs[i]->id - x->id];
    bool enters = node->op == OP_CARRY || (node->op == OP_ITEM && follows[node->id - x->id]);
    if (enters && node->type == TYPE_FLOAT && node->loop->open) return true;
  }
  return false;
}
