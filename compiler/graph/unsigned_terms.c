/* For dot products that multiply unsigned bytes by signed ones: the sum of a * w is that of (a + 128) * w, less a
 * constant. The 128 is added where the bytes are made. */
#include "graph/interpret_ops.h"
#include "graph/known.h"
#include "graph/node.h"
#include "graph/rewrite.h"
#include "graph/rows.h"

enum { LIFT = -INT8_MIN, DEEPEST = 32 };

static Node *lifted(Graph *graph, Node *x, int depth) {
  if (depth < DEEPEST && (ingot_kind(x) == KIND_VIEW || x->op == OP_PAD)) {
    Attributes attributes = x->attributes;
    if (x->op == OP_PAD) attributes.number += LIFT;
    return ingot_node(graph, x->op, TYPE_INT, x->shape, (Node *[]){lifted(graph, x->inputs[0], depth + 1)}, 1,
                      &attributes);
  }
  /* What was shifted right has room for the lift, so one saturation does for both. */
  const Node *count = x->op == OP_TO_INT8 && x->inputs[0]->op == OP_SHIFT_RIGHT ? x->inputs[0]->inputs[1] : NULL;
  if (count && count->op == OP_CONSTANT && count->attributes.number > 0) x = x->inputs[0];
  return ingot_saturate(graph, ingot_binary(graph, OP_ADD, x, ingot_full_like(graph, x, LIFT)), INGOT_U8);
}

/* What the lift adds to each result, negated. */
static Node *correction(Graph *graph, const Node *contraction, int side) {
  const Node *weights = contraction->inputs[side];
  unsigned summed = ingot_summed_axes(contraction, side);
  Shape shape = weights->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    if (summed >> axis & 1) shape.extent[axis] = 1;
  uint32_t *sums = NEW(graph->context, uint32_t, ingot_shape_size(&shape));
  const int32_t *weight = weights->attributes.data;
  Point point = {{0}};
  do {
    int64_t place = 0;
    for (int axis = 0; axis < shape.rank; axis++)
      place = place * shape.extent[axis] + point.at[axis] % shape.extent[axis];
    sums[place] -= (uint32_t)(LIFT * *weight++);
  } while (ingot_next_point(&weights->shape, &point));
  return ingot_along_result(graph, contraction, side, ingot_stored_data(graph, TYPE_INT, INGOT_I32, shape, sums));
}

/* Whether tiles would take it: one of the result's axes is the weights' alone. */
static bool has_columns(const Node *contraction, int side) {
  const Node *weights = contraction->inputs[side];
  for (int axis = 0; axis < weights->shape.rank; axis++) {
    int label = (uint8_t)contraction->attributes.labels[side][axis];
    bool is_own = label < contraction->shape.rank && weights->shape.extent[axis] > 1;
    for (int other = 0; other < contraction->inputs[!side]->shape.rank; other++)
      is_own &= contraction->attributes.labels[!side][other] != label;
    if (is_own) return true;
  }
  return false;
}

/* The correction and the bias after it become one. */
static Node *with_one_constant(Graph *graph, Evaluator *evaluator, Node *sum) {
  Node *corrected = sum->inputs[0], *bias = sum->inputs[1];
  if (corrected->op != OP_ADD || corrected->inputs[0]->op != OP_CONTRACT || !corrected->inputs[1]->is_fixed ||
      !bias->is_fixed)
    return sum;
  Node *both = ingot_binary(graph, OP_ADD, corrected->inputs[1], bias);
  if (!both->is_fixed) return sum;
  Known known = ingot_known(evaluator, both);
  return ingot_binary(graph, OP_ADD, corrected->inputs[0],
                      ingot_known_node(graph, graph->context, known, TYPE_INT, INGOT_I32, sum->shape));
}

Node *ingot_unsigned_terms(const Computation *computation, Node *node) {
  Graph *graph = computation->graph;
  if (computation->architecture->integers.term != INGOT_U8 || node->type != TYPE_INT) return node;
  if (node->op != OP_CONTRACT)
    return node->op == OP_ADD ? with_one_constant(graph, computation->evaluator, node) : node;
  for (int side = 0; side < 2; side++) {
    Node *inputs[] = {node->inputs[0], node->inputs[1]};
    if (inputs[side]->op != OP_DATA || inputs[side]->storage != INGOT_I8 || inputs[!side]->storage != INGOT_I8 ||
        !has_columns(node, side))
      continue;
    inputs[!side] = lifted(graph, inputs[!side], 0);
    return ingot_binary(graph, OP_ADD, ingot_remake(graph, node, inputs), correction(graph, node, side));
  }
  return node;
}
