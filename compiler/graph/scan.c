/* Builders of loops. */
#include "graph/node.h"

Loop *ingot_loop(Graph *graph, int64_t length, bool reverse) {
  if (length < 1) ingot_fail(graph->context, "a scan needs at least one step");
  ingot_check_amount(graph, "a scan's length", length, 1);
  return ingot_duplicate(graph->context, &(Loop){.length = length, .reverse = reverse, .open = true}, 1, sizeof(Loop));
}

Node *ingot_item(Graph *graph, const Loop *loop, Node *sequence) {
  if (!sequence->shape.rank || sequence->shape.extent[0] != loop->length)
    ingot_fail(graph->context, "a scan of %lld steps cannot run over %s", (long long)loop->length,
               ingot_shape_of(graph, sequence));
  Shape shape = ingot_shape_remove(sequence->shape, 0);
  return ingot_node(graph, OP_ITEM, sequence->type, shape, &sequence, 1, &(Attributes){.data = loop});
}

Node *ingot_carry(Graph *graph, const Loop *loop, Node *initial) {
  Attributes attributes = {.data = loop, .serial = ++graph->serial};
  return ingot_node(graph, OP_CARRY, initial->type, initial->shape, &initial, 1, &attributes);
}

static void check_belongs(Graph *graph, const Node *value, const Loop *loop) {
  if (value->loop && value->loop != loop) ingot_fail(graph->context, "a scan cannot run inside another scan");
}

static Node *close_loop(Graph *graph, Loop *loop, Node *const *carries, Node *const *next, int count, Node *steps) {
  Node **inputs = NEW(graph->context, Node *, 2 * count + 1);
  inputs[count + count] = steps;
  for (int i = 0; i < count; i++) {
    if (carries[i]->type != next[i]->type || !ingot_shape_equal(&carries[i]->shape, &next[i]->shape))
      ingot_fail(graph->context, "a scan's state starts as %s %s but a step makes it %s %s",
                 ingot_type_name(carries[i]->type), ingot_shape_of(graph, carries[i]), ingot_type_name(next[i]->type),
                 ingot_shape_of(graph, next[i]));
    check_belongs(graph, next[i], loop);
    inputs[i] = carries[i];
    inputs[count + i] = next[i];
  }
  loop->open = false;
  return ingot_node(graph, OP_SCAN, TYPE_FLOAT, (Shape){0}, inputs, 2 * count + (steps != NULL),
                    &(Attributes){.data = loop});
}

Node *ingot_scan(Graph *graph, Loop *loop, Node *const *carries, Node *const *next, int count) {
  return close_loop(graph, loop, carries, next, count, NULL);
}

Node *ingot_limited_scan(Graph *graph, Loop *loop, Node *const *carries, Node *const *next, int count, Node *steps) {
  if (loop->reverse || steps->loop || steps->type != TYPE_INT || steps->shape.rank)
    ingot_fail(graph->context, "only a forward scan can be limited, by an int scalar from outside it");
  steps = ingot_binary(graph, OP_MAXIMUM, steps, ingot_full_like(graph, steps, 1));
  steps = ingot_binary(graph, OP_MINIMUM, steps, ingot_full_like(graph, steps, (double)loop->length));
  return close_loop(graph, loop, carries, next, count, steps);
}

Node *ingot_stack(Graph *graph, Node *scan, Node *value) {
  const Loop *loop = scan->attributes.data;
  check_belongs(graph, value, loop);
  Shape shape = ingot_shape_insert(graph, value->shape, 0, loop->length);
  if (!value->loop) return ingot_broadcast(graph, value, shape);
  if (value->op == OP_ITEM) return value->inputs[0];
  Node *source = value;
  while (source->op == OP_RESHAPE)
    source = source->inputs[0];
  if (source != value) return ingot_reshape(graph, ingot_stack(graph, scan, source), shape);
  return ingot_node(graph, OP_STACK, value->type, shape, (Node *[]){scan, value}, 2, NULL);
}

Node *ingot_final(Graph *graph, Node *scan, Node *value) {
  check_belongs(graph, value, scan->attributes.data);
  return value->loop ? ingot_node(graph, OP_FINAL, value->type, value->shape, (Node *[]){scan, value}, 2, NULL) : value;
}
