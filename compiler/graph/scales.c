/* Weights in fewer bits. A contraction or a gather reads 8-bit weights as they are, and their scales are applied to its
 * result, or to the other factor if their axis is summed over. Any other reader gets the weights multiplied out. */
#include "graph/node.h"
#include "graph/rewrite.h"
#include "graph/rows.h"

#include <string.h>

/* Weights as unscaled values and a vector of scales, which lies along one of their axes. */
typedef struct {
  Node *values, *scales;
  int axis;
} Quantized;

/* The axis of a reshape or a permutation that is one of its input's; -1 if there is none. */
static int axis_after(const Node *view, int axis) {
  const Shape *from = &view->inputs[0]->shape;
  for (int other = 0; other < view->shape.rank; other++)
    if (view->op == OP_PERMUTE ? view->attributes.order[other] == axis
                               : view->shape.extent[other] == from->extent[axis] &&
                                     ingot_axis_stride(&view->shape, other) == ingot_axis_stride(from, axis))
      return other;
  return -1;
}

static Quantized through_view(Graph *graph, const Node *view, Quantized whole) {
  int axis = view->op == OP_SLICE ? whole.axis : axis_after(view, whole.axis);
  if (axis < 0) return (Quantized){0};
  if (view->op == OP_SLICE && view->attributes.axis == axis)
    whole.scales =
        ingot_slice(graph, whole.scales, 0, view->attributes.start, view->shape.extent[axis], view->attributes.step);
  return (Quantized){ingot_remake(graph, view, &whole.values), whole.scales, axis};
}

static Quantized split_scales(Graph *graph, Node *node) {
  const Node *base = node;
  while (base->op == OP_RESHAPE || base->op == OP_PERMUTE || base->op == OP_SLICE)
    base = base->inputs[0];
  const Variable *variable = base->attributes.data;
  if (base->op != OP_VARIABLE || !variable->scales || base->attributes.first) return (Quantized){0};
  Attributes unscaled = {.data = variable, .first = true};
  Quantized weights = {ingot_node(graph, OP_VARIABLE, TYPE_FLOAT, base->shape, NULL, 0, &unscaled),
                       variable->scales->node, variable->scale_axis};
  NodeList views = {0};
  for (; node != base; node = node->inputs[0])
    PUSH(graph->context, views, node);
  for (int i = views.count - 1; i >= 0 && weights.values; i--)
    weights = through_view(graph, views.items[i], weights);
  return weights;
}

/* A vector as a tensor of some rank that lies along one axis. */
static Node *along(Graph *graph, Node *vector, int rank, int axis) {
  Shape shape = {.rank = rank};
  for (int i = 0; i < rank; i++)
    shape.extent[i] = i == axis ? ingot_size(vector) : 1;
  return ingot_reshape(graph, vector, shape);
}

static Node *scale_axis(Graph *graph, Node *x, int axis, Node *scales) {
  return ingot_binary(graph, OP_MUL, x, along(graph, scales, x->shape.rank, axis));
}

static Node *scale_contraction(Graph *graph, Node *node) {
  for (int side = 0; side < 2; side++) {
    Quantized weights = split_scales(graph, node->inputs[side]);
    if (!weights.values) continue;
    Node *inputs[2] = {node->inputs[0], node->inputs[1]};
    inputs[side] = weights.values;
    int label = (uint8_t)node->attributes.labels[side][weights.axis];
    if (label < node->shape.rank) return scale_axis(graph, ingot_remake(graph, node, inputs), label, weights.scales);
    const int8_t *labels = node->attributes.labels[!side];
    int axis = (int)((const int8_t *)memchr(labels, label, (size_t)inputs[!side]->shape.rank) - labels);
    inputs[!side] = scale_axis(graph, inputs[!side], axis, weights.scales);
    return ingot_remake(graph, node, inputs);
  }
  return node;
}

Node *ingot_scale_late(const Computation *computation, Node *node) {
  Graph *graph = computation->graph;
  if (node->op == OP_CONTRACT) return scale_contraction(graph, node);
  Quantized table = node->op == OP_GATHER ? split_scales(graph, node->inputs[0]) : (Quantized){0};
  if (!table.values) return node;
  Node *scales = ingot_broadcast(graph, along(graph, table.scales, node->shape.rank, table.axis), table.values->shape);
  return ingot_binary(graph, OP_MUL, ingot_remake(graph, node, (Node *[]){table.values, node->inputs[1]}),
                      ingot_remake(graph, node, (Node *[]){scales, node->inputs[1]}));
}

Node *ingot_scale_rest(const Computation *computation, Node *node) {
  Quantized weights = node->op == OP_VARIABLE ? split_scales(computation->graph, node) : (Quantized){0};
  return weights.values ? scale_axis(computation->graph, weights.values, weights.axis, weights.scales) : node;
}
