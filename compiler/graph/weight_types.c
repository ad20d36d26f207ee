/* Which parameters --weight-type makes smaller, and along which axis an 8-bit one has its scales. */
#include "graph/node.h"
#include "graph/rows.h"

#include <math.h>

static const float LARGEST_F16 = 65504;

/* What a contraction does with the axes of a tensor, as masks. An axis of which it sees one index is in neither. */
typedef struct {
  unsigned summed, kept;
} Roles;

static bool only_moves(const Node *node) {
  return ingot_kind(node) == KIND_IDENTITY || node->op == OP_ROUND_BF16 || node->op == OP_ROUND_F16 ||
         node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_SLICE || node->op == OP_BROADCAST;
}

static bool overlap(const Shape *a, int a_axis, const Shape *b, int b_axis) {
  int64_t a_stride = ingot_axis_stride(a, a_axis), b_stride = ingot_axis_stride(b, b_axis);
  return ingot_max(a_stride, b_stride) < ingot_min(a_stride * a->extent[a_axis], b_stride * b->extent[b_axis]);
}

/* The axes of a node's input that make up some axes of the node. */
static unsigned axes_before(const Node *node, unsigned axes) {
  const Shape *from = &node->inputs[0]->shape;
  if (node->op != OP_RESHAPE && node->op != OP_PERMUTE) return axes;
  unsigned before = 0;
  for (int axis = 0; axis < node->shape.rank; axis++)
    for (int earlier = 0; axes >> axis & 1 && earlier < from->rank; earlier++)
      if (node->op == OP_PERMUTE ? node->attributes.order[axis] == earlier : overlap(&node->shape, axis, from, earlier))
        before |= 1u << earlier;
  return before;
}

/* The last axis of a matrix, or a stack of them, that multiplies from the right; otherwise the first that is kept. */
static int output_axis(Roles roles, int rank) {
  unsigned outputs = roles.kept & ~roles.summed;
  if (outputs >> (rank - 1) & 1 && roles.summed >> (rank - 2) & 1) return rank - 1;
  for (int axis = 0; axis < rank; axis++)
    if (outputs >> axis & 1) return axis;
  for (int axis = 0; axis < rank; axis++)
    if (!(roles.summed >> axis & 1)) return axis;
  return 0;
}

static void choose_scale_axis(Graph *graph, const Node *contraction, int side, bool *is_chosen) {
  const Node *node = contraction->inputs[side];
  Roles roles = {0};
  for (int axis = 0; axis < node->shape.rank; axis++) {
    bool is_kept = contraction->attributes.labels[side][axis] < contraction->shape.rank;
    if (node->shape.extent[axis] > 1) *(is_kept ? &roles.kept : &roles.summed) |= 1u << axis;
  }
  for (; only_moves(node); node = node->inputs[0])
    roles = (Roles){axes_before(node, roles.summed), axes_before(node, roles.kept)};
  if (node->op != OP_VARIABLE || node->shape.rank < 2 || is_chosen[node->id]) return;
  is_chosen[node->id] = true;
  graph->variables.items[((const Variable *)node->attributes.data)->id]->scale_axis =
      output_axis(roles, node->shape.rank);
}

/* Marks, by id, the factors of contractions and the tables of gathers that do not depend on any input, and all that
 * they are computed from. A mask or a bias, which is only added to what the model computes, is not among them. */
static bool *find_weights(Graph *graph) {
  bool *varies = NEW(graph->context, bool, graph->nodes.count),
       *is_weight = NEW(graph->context, bool, graph->nodes.count);
  for (int id = 0; id < graph->nodes.count; id++) {
    const Node *node = graph->nodes.items[id];
    varies[id] = node->op == OP_INPUT || node->op == OP_CARRY;
    for (int i = 0; i < node->input_count; i++)
      varies[id] |= varies[node->inputs[i]->id];
  }
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    for (int i = 0; i < node->input_count; i++)
      if (is_weight[id] || node->op == OP_CONTRACT || (node->op == OP_GATHER && i == 0))
        is_weight[node->inputs[i]->id] |= !varies[node->inputs[i]->id];
  }
  return is_weight;
}

/* An infinite or huge element would be lost, or would leave no precision to its neighbours. */
static bool has_extreme_contents(const Variable *variable) {
  const float *values = variable->contents;
  for (int64_t i = 0, size = values ? ingot_size(variable->node) : 0; i < size; i++)
    if (!(fabsf(values[i]) <= LARGEST_F16)) return true;
  return false;
}

void ingot_narrow_weights(Graph *graph, ingot_storage storage) {
  if (storage == INGOT_F32) return;
  const bool *is_weight = find_weights(graph);
  bool *is_chosen = NEW(graph->context, bool, graph->nodes.count);
  for (int id = 0; id < graph->nodes.count; id++) {
    const Node *node = graph->nodes.items[id];
    for (int side = 0; storage == INGOT_I8 && node->op == OP_CONTRACT && side < 2; side++)
      choose_scale_axis(graph, node, side, is_chosen);
  }
  for (int id = 0, count = graph->variables.count; id < count; id++) {
    Variable *variable = graph->variables.items[id];
    const Shape *shape = &variable->node->shape;
    if (variable->region != REGION_PARAMS || !variable->parameter || variable->storage != INGOT_F32 ||
        shape->rank < 2 || !is_weight[variable->node->id] || has_extreme_contents(variable))
      continue;
    variable->storage = storage;
    if (storage != INGOT_I8) continue;
    const char *name = ingot_format(graph->context, "%s.scales", variable->name);
    Shape scales = {1, {shape->extent[variable->scale_axis]}};
    variable->scales = ingot_variable(graph, name, REGION_PARAMS, TYPE_FLOAT, scales);
    variable->scales->is_scales = true;
  }
}
