/* Builders of elementwise ops, which make broadcasting explicit. */
#include "graph/node.h"

static Shape common_shape(Graph *graph, const Shape *a, const Shape *b) {
  Shape shape = {.rank = (int)ingot_max(a->rank, b->rank)};
  for (int back = 1; back <= shape.rank; back++) {
    int64_t from_a = back <= a->rank ? a->extent[a->rank - back] : 1;
    int64_t from_b = back <= b->rank ? b->extent[b->rank - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1)
      ingot_fail(graph->context, "cannot broadcast %s with %s", ingot_shape_text(graph->context, a),
                 ingot_shape_text(graph->context, b));
    shape.extent[shape.rank - back] = ingot_max(from_a, from_b);
  }
  return shape;
}

static Node *elementwise(Graph *graph, Op op, Node **inputs, int count) {
  const OpInfo *info = &ingot_ops[op];
  if (info->kind != KIND_ELEMENTWISE || info->arity != count)
    ingot_fail(graph->context, "%s is not an elementwise op of %d tensors", info->name, count);
  const Node *last = inputs[count - 1];
  ingot_check_type(graph, op, last);
  if (count > 1 && inputs[count - 2]->type != last->type)
    ingot_fail(graph->context, "%s cannot mix %s with %s", info->name, ingot_type_name(inputs[count - 2]->type),
               ingot_type_name(last->type));
  Shape shape = inputs[0]->shape;
  for (int i = 1; i < count; i++)
    shape = common_shape(graph, &shape, &inputs[i]->shape);
  for (int i = 0; i < count; i++)
    inputs[i] = ingot_broadcast(graph, inputs[i], shape);
  return ingot_node(graph, op, info->gives == GIVES_SAME ? last->type : (Type)info->gives, shape, inputs, count, NULL);
}

Node *ingot_unary(Graph *graph, Op op, Node *x) {
  return elementwise(graph, op, &x, 1);
}

Node *ingot_binary(Graph *graph, Op op, Node *a, Node *b) {
  return elementwise(graph, op, (Node *[]){a, b}, 2);
}

Node *ingot_ternary(Graph *graph, Op op, Node *a, Node *b, Node *c) {
  ingot_check_type(graph, op, a);
  return elementwise(graph, op, (Node *[]){a, b, c}, 3);
}

Node *ingot_select(Graph *graph, Node *condition, Node *if_true, Node *if_false) {
  if (condition->type != TYPE_BOOL)
    ingot_fail(graph->context, "a condition must be bool, not %s", ingot_type_name(condition->type));
  return elementwise(graph, OP_SELECT, (Node *[]){condition, if_true, if_false}, 3);
}

Node *ingot_cast(Graph *graph, Node *x, Type type) {
  if (x->type == type) return x;
  if (type == TYPE_BOOL)
    return ingot_unary(graph, OP_NOT, ingot_binary(graph, OP_EQUAL, x, ingot_full_like(graph, x, 0)));
  if (x->type == TYPE_BOOL)
    return ingot_select(graph, x, ingot_constant(graph, type, x->shape, 1), ingot_constant(graph, type, x->shape, 0));
  return ingot_unary(graph, type == TYPE_FLOAT ? OP_TO_FLOAT : OP_TO_INT, x);
}

Node *ingot_saturate(Graph *graph, Node *x, ingot_storage storage) {
  if (x->storage == storage) return x;
  if (storage == INGOT_I32) return ingot_binary(graph, OP_ADD, x, ingot_full_like(graph, x, 0));
  return ingot_unary(graph, storage == INGOT_I8 ? OP_TO_INT8 : storage == INGOT_U8 ? OP_TO_UINT8 : OP_TO_INT16, x);
}
