/* The driver of rewrite rules, and the guard on indices. */
#include "graph/rewrite.h"

#include "graph/node.h"

/* A rule may uncover more work further on, but none depends on being applied to the end. */
enum { ROUND_LIMIT = 32 };

static void list_node(Graph *graph, NodeList *nodes, bool *listed, Node *node) {
  if (listed[node->id]) return;
  listed[node->id] = true;
  for (int i = 0; i < node->input_count; i++)
    list_node(graph, nodes, listed, node->inputs[i]);
  PUSH(graph->context, *nodes, node);
}

/* Lists the live nodes in the order of `preferred`, and counts their uses. */
static void collect(Computation *computation, const NodeList *preferred) {
  Graph *graph = computation->graph;
  NodeList live = ingot_reachable(graph, computation->roots.items, computation->roots.count);
  computation->uses.count = 0;
  do
    PUSH(graph->context, computation->uses, 0);
  while (computation->uses.count < graph->nodes.count);
  int *uses = computation->uses.items;
  for (int n = 0; n < live.count; n++)
    for (int i = 0; i < live.items[n]->input_count; i++)
      uses[live.items[n]->inputs[i]->id]++;
  for (int i = 0; i < computation->roots.count; i++)
    uses[computation->roots.items[i]->id]++;

  computation->nodes.count = 0;
  bool *listed = NEW(graph->context, bool, graph->nodes.count);
  for (int n = 0; n < preferred->count; n++)
    if (uses[preferred->items[n]->id]) list_node(graph, &computation->nodes, listed, preferred->items[n]);
  for (int n = 0; n < live.count; n++)
    list_node(graph, &computation->nodes, listed, live.items[n]);
}

/* The users of a node go over to what replaces it, so that one round can follow a change through a deep model. */
static void pass_on_uses(Computation *computation, const Node *old, const Node *next) {
  while (computation->uses.count <= next->id)
    PUSH(computation->graph->context, computation->uses, 0);
  computation->uses.items[next->id] += computation->uses.items[old->id];
}

static bool rewrite_once(Computation *computation, Rule *rule) {
  Graph *graph = computation->graph;
  while (computation->replacements.count < graph->nodes.count)
    PUSH(graph->context, computation->replacements, NULL);
  Node **replacement = computation->replacements.items;
  NodeList inputs = {0};
  computation->order.count = 0;
  bool changed = false;
  for (int n = 0; n < computation->nodes.count; n++) {
    Node *node = computation->nodes.items[n];
    bool has_new_inputs = false;
    inputs.count = 0;
    for (int i = 0; i < node->input_count; i++) {
      PUSH(graph->context, inputs, replacement[node->inputs[i]->id]);
      has_new_inputs |= inputs.items[i] != node->inputs[i];
    }
    graph->origin = node->origin;
    replacement[node->id] = rule(computation, has_new_inputs ? ingot_remake(graph, node, inputs.items) : node);
    if (replacement[node->id] != node) pass_on_uses(computation, node, replacement[node->id]);
    changed |= replacement[node->id] != node;
    PUSH(graph->context, computation->order, replacement[node->id]);
  }
  for (int i = 0; i < computation->roots.count; i++)
    computation->roots.items[i] = replacement[computation->roots.items[i]->id];
  if (changed) collect(computation, &computation->order);
  return changed;
}

void ingot_rewrite(Computation *computation, Rule *rule) {
  Graph *graph = computation->graph;
  const Origin *origin = graph->origin;
  graph->rewriting = true;
  for (int round = 0; round < ROUND_LIMIT && rewrite_once(computation, rule); round++) {
  }
  graph->rewriting = false;
  graph->origin = origin;
}

static Node *find_scan(const NodeList *nodes, const Loop *loop) {
  for (int n = 0; n < nodes->count; n++)
    if (nodes->items[n]->op == OP_SCAN && nodes->items[n]->attributes.data == loop) return nodes->items[n];
  return NULL;
}

/* An int scalar: 1 if any index of an OP_CHECKED is out of range, else 0. */
static Node *out_of_range(Graph *graph, const NodeList *nodes, const Node *check) {
  Node *indices = check->inputs[0];
  if (indices->loop) indices = ingot_stack(graph, find_scan(nodes, indices->loop), indices);
  Node *below = ingot_binary(graph, OP_LESS, indices, ingot_full_like(graph, indices, 0));
  Node *above = ingot_binary(graph, OP_LESS, ingot_full_like(graph, indices, check->attributes.number - 1), indices);
  Node *bad = ingot_cast(graph, ingot_binary(graph, OP_OR, below, above), TYPE_INT);
  return ingot_reshape(graph, ingot_reduce(graph, OP_MAX, bad, (1U << bad->shape.rank) - 1), (Shape){0});
}

static Node *drop_alias(const Computation *computation, Node *node) {
  (void)computation;
  return node->op == OP_ALIAS ? node->inputs[0] : node;
}

/* The first phase in which all the inputs of a node are there. */
static int earliest_phase(Graph *graph, const Trace *trace, Node *node) {
  NodeList nodes = trace->last_phase ? ingot_reachable(graph, &node, 1) : (NodeList){0};
  int phase = 0;
  for (int n = 0; n < nodes.count; n++)
    for (int i = 0; nodes.items[n]->op == OP_INPUT && i < trace->inputs.count; i++)
      if (trace->inputs.items[i].node == nodes.items[n]) phase = (int)ingot_max(phase, trace->inputs.items[i].phase);
  return phase;
}

static void guard_indices(Computation *computation, const Trace *trace, const NodeList *nodes) {
  Graph *graph = computation->graph;
  const Origin *origin = graph->origin;
  Node **flags = NEW(graph->context, Node *, trace->last_phase + 1);
  for (int n = 0; n < nodes->count; n++) {
    if (nodes->items[n]->op != OP_CHECKED) continue;
    Origin *check = ingot_duplicate(graph->context, nodes->items[n]->origin, 1, sizeof *check);
    check->layer = "check_indices";
    graph->origin = check;
    Node *bad = out_of_range(graph, nodes, nodes->items[n]), **flag = &flags[earliest_phase(graph, trace, bad)];
    *flag = *flag ? ingot_binary(graph, OP_MAXIMUM, *flag, bad) : bad;
  }
  graph->origin = origin;
  for (int phase = 0; phase <= trace->last_phase; phase++) {
    if (!flags[phase]) continue;
    PUSH(graph->context, computation->guards, (Guard){flags[phase], INGOT_ERROR_INDEX, phase, NULL});
    PUSH(graph->context, computation->roots, flags[phase]);
  }
}

Computation ingot_computation(Graph *graph, const Trace *trace) {
  Computation computation = {.graph = graph, .roots = ingot_trace_roots(graph, trace)};
  for (int i = 0; i < trace->guards.count; i++)
    PUSH(graph->context, computation.guards, trace->guards.items[i]);
  NodeList nodes = ingot_trace_nodes(graph, trace);
  for (int n = 0; n < nodes.count; n++)
    computation.has_gradients |= nodes.items[n]->origin->gradient;
  guard_indices(&computation, trace, &nodes);
  collect(&computation, &nodes);
  ingot_rewrite(&computation, drop_alias);
  return computation;
}
