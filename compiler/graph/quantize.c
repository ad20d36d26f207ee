/* Weights in fewer bits. A contraction or a gather reads 8-bit weights as they are, and their scales are applied to its
 * result, or to the other factor if the rows are summed over. Any other reader gets the weights multiplied out. */
#include "graph/node.h"
#include "graph/rewrite.h"

#include <string.h>

void ingot_narrow_weights(Graph *graph, ingot_storage storage) {
  for (int id = 0, count = graph->variables.count; id < count; id++) {
    Variable *variable = graph->variables.items[id];
    const Shape *shape = &variable->node->shape;
    if (variable->region != REGION_PARAMS || !variable->parameter || variable->storage != INGOT_F32 || shape->rank < 2)
      continue;
    variable->storage = storage;
    if (storage != INGOT_I8) continue;
    const char *name = ingot_format(graph->context, "%s.scales", variable->name);
    variable->scales = ingot_variable(graph, name, REGION_PARAMS, TYPE_FLOAT, (Shape){1, {shape->extent[0]}});
    variable->scales->is_scales = true;
  }
}

/* Weights whose rows lie along their first axis, as unscaled values and a vector of scales. */
typedef struct {
  Node *values, *scales;
} Quantized;

static Quantized split_scales(Graph *graph, const Node *node) {
  if (node->op == OP_SLICE) {
    Quantized whole = split_scales(graph, node->inputs[0]);
    if (!whole.values) return whole;
    if (node->attributes.axis == 0)
      whole.scales =
          ingot_slice(graph, whole.scales, 0, node->attributes.start, node->shape.extent[0], node->attributes.step);
    return (Quantized){ingot_remake(graph, node, &whole.values), whole.scales};
  }
  const Variable *variable = node->attributes.data;
  if (node->op != OP_VARIABLE || !variable->scales || node->attributes.first) return (Quantized){0};
  Attributes unscaled = {.data = variable, .first = true};
  return (Quantized){ingot_node(graph, OP_VARIABLE, TYPE_FLOAT, node->shape, NULL, 0, &unscaled),
                     variable->scales->node};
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
    int label = (uint8_t)node->attributes.labels[side][0];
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
  Node *scales = ingot_broadcast(graph, along(graph, table.scales, node->shape.rank, 0), table.values->shape);
  return ingot_binary(graph, OP_MUL, ingot_remake(graph, node, (Node *[]){table.values, node->inputs[1]}),
                      ingot_remake(graph, node, (Node *[]){scales, node->inputs[1]}));
}

Node *ingot_scale_rest(const Computation *computation, Node *node) {
  Quantized weights = node->op == OP_VARIABLE ? split_scales(computation->graph, node) : (Quantized){0};
  return weights.values ? scale_axis(computation->graph, weights.values, 0, weights.scales) : node;
}
