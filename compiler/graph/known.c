/* Evaluating the parts of a graph that no input or variable reaches. */
#include "graph/known.h"

#include "graph/interpret_ops.h"
#include "graph/node.h"
#include "graph/rows.h"

#include <math.h>

static Known new_known(Context *context, Shape shape) {
  return (Known){shape, NEW(context, double, ingot_shape_size(&shape))};
}

Known ingot_known_number(Context *context, int rank, double number) {
  Shape shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    shape.extent[axis] = 1;
  Known known = new_known(context, shape);
  *known.values = number;
  return known;
}

static double element_at(Known x, const Point *point) {
  int64_t offset = 0;
  for (int axis = 0; axis < x.shape.rank; axis++)
    if (x.shape.extent[axis] > 1) offset = offset * x.shape.extent[axis] + point->at[axis];
  return x.values[offset];
}

static Known spread(Context *context, Known x, Shape shape) {
  if (ingot_shape_equal(&x.shape, &shape)) return x;
  Known result = new_known(context, shape);
  Point point = {{0}};
  for (double *value = result.values; *value++ = element_at(x, &point), ingot_next_point(&shape, &point);) {
  }
  return result;
}

/* Drops the copies, if all the elements are one. */
static Known condensed(Context *context, Known x) {
  for (int64_t i = 1, size = ingot_known_size(x); i < size; i++)
    if (x.values[i] != x.values[0] || signbit(x.values[i]) != signbit(x.values[0])) return x;
  return ingot_known_number(context, x.shape.rank, x.values[0]);
}

static Known apply(Context *context, const Node *node, const Known *inputs, int count) {
  Shape shape = inputs[0].shape;
  for (int i = 1; i < count; i++)
    for (int axis = 0; axis < shape.rank; axis++)
      shape.extent[axis] = ingot_max(shape.extent[axis], inputs[i].shape.extent[axis]);
  Known result = new_known(context, shape);
  Point point = {{0}};
  double *value = result.values;
  do {
    double a = element_at(inputs[0], &point);
    /* An int32_t would lose digits as a float. */
    *value++ = node->op == OP_TO_FLOAT ? a
                                       : ingot_interpret_element(node, a, element_at(inputs[count > 1], &point),
                                                                 element_at(inputs[count - 1], &point));
  } while (ingot_next_point(&shape, &point));
  return condensed(context, result);
}

Known ingot_known_apply(Context *context, Op op, Known a, Known b) {
  return apply(context, &(Node){.op = op, .type = TYPE_FLOAT}, (Known[]){a, b}, 2);
}

Known ingot_known_scale(Context *context, Known x, double factor, double addend) {
  Known result = new_known(context, x.shape);
  for (int64_t i = 0, size = ingot_known_size(x); i < size; i++)
    result.values[i] = x.values[i] * factor + addend;
  return result;
}

/* Whether a step along an axis of a reshape's result can change the index on an axis of its input. */
static bool can_move(const Shape *result, int axis, const Shape *input, int input_axis) {
  int64_t stride = ingot_axis_stride(result, axis), input_stride = ingot_axis_stride(input, input_axis);
  return stride % (input_stride * input->extent[input_axis]) && input_stride % (stride * result->extent[axis]);
}

static bool varies_along(const Node *view, Known x, int axis) {
  if (view->op == OP_PERMUTE) return x.shape.extent[view->attributes.order[axis]] > 1;
  if (view->op != OP_RESHAPE) return x.shape.extent[axis < x.shape.rank ? axis : view->attributes.axis] > 1;
  for (int other = 0; other < x.shape.rank; other++)
    if (x.shape.extent[other] > 1 && can_move(&view->shape, axis, &view->inputs[0]->shape, other)) return true;
  return false;
}

Known ingot_known_view(Context *context, const Node *view, Known x) {
  if (view->op == OP_BROADCAST) return x;
  if (view->op == OP_RESHAPE && ingot_known_size(x) == ingot_size(view)) return (Known){view->shape, x.values};
  Shape shape = view->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    if (!varies_along(view, x, axis)) shape.extent[axis] = 1;
  Known result = new_known(context, shape);
  Point point = {{0}};
  double *value = result.values;
  do {
    Point source = ingot_view_source(view, &point);
    *value++ = element_at(x, &source);
  } while (ingot_next_point(&shape, &point));
  return result;
}

/* The interpreter does the work, on a stand-in for the node that is as small as these inputs allow. */
static Known interpret(Context *context, const Node *node, Shape shape, const Known *inputs) {
  Node stand_in = *node, nodes[2], *pointers[] = {&nodes[0], &nodes[1]};
  double *values[2] = {0};
  for (int i = 0; i < node->input_count && i < COUNT_OF(nodes); i++) {
    nodes[i] = (Node){.id = i, .shape = inputs[i].shape};
    values[i] = inputs[i].values;
  }
  stand_in.inputs = pointers;
  stand_in.shape = shape;
  Known result = new_known(context, shape);
  ingot_interpret_node(&stand_in, values, result.values);
  return condensed(context, result);
}

Known ingot_known_reduce(Context *context, const Node *reduction, Known x) {
  Shape shape = x.shape;
  double repeats = 1;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (!(reduction->attributes.axes >> axis & 1)) continue;
    repeats *= shape.extent[axis] > 1 || reduction->op == OP_MAX ? 1 : (double)reduction->inputs[0]->shape.extent[axis];
    shape.extent[axis] = 1;
  }
  return ingot_known_scale(context, interpret(context, reduction, shape, &x), repeats, 0);
}

Known ingot_known_contract(Context *context, const Node *contraction, Known a, Known b) {
  Known factors[] = {a, b};
  Shape shape = ingot_known_number(context, contraction->shape.rank, 0).shape;
  for (int side = 0; side < 2; side++) {
    Shape whole = factors[side].shape;
    for (int axis = 0; axis < whole.rank; axis++) {
      int label = (uint8_t)contraction->attributes.labels[side][axis];
      if (label < shape.rank)
        shape.extent[label] = ingot_max(shape.extent[label], whole.extent[axis]);
      else
        whole.extent[axis] = contraction->inputs[side]->shape.extent[axis];
    }
    factors[side] = spread(context, factors[side], whole);
  }
  return interpret(context, contraction, shape, factors);
}

static Known compute(Evaluator *evaluator, const Node *node) {
  Context *context = evaluator->context;
  if (node->op == OP_CONSTANT) return ingot_known_number(context, node->shape.rank, node->attributes.number);
  if (!node->input_count) return interpret(context, node, node->shape, NULL);
  Known first = ingot_known(evaluator, node->inputs[0]), inputs[] = {first, first, first};
  if (ingot_kind(node) == KIND_IDENTITY) return first;
  if (ingot_kind(node) == KIND_VIEW) return ingot_known_view(context, node, first);
  for (int i = 1; i < node->input_count; i++)
    inputs[i] = ingot_known(evaluator, node->inputs[i]);
  return apply(context, node, inputs, node->input_count);
}

Known ingot_known(Evaluator *evaluator, const Node *node) {
  while (evaluator->by_id.count <= node->id)
    PUSH(evaluator->context, evaluator->by_id, (Known){0});
  if (!evaluator->by_id.items[node->id].values) {
    Known known = compute(evaluator, node);
    evaluator->by_id.items[node->id] = known;
  }
  return evaluator->by_id.items[node->id];
}

Node *ingot_known_node(Graph *graph, Context *scratch, Known x, Type type, ingot_storage storage, Shape shape) {
  if (ingot_known_size(x) == 1 && !ingot_is_narrow(storage)) return ingot_constant(graph, type, shape, x.values[0]);
  void *elements = NEW(scratch, int32_t, ingot_known_size(x));
  for (int64_t i = 0, size = ingot_known_size(x); i < size; i++)
    ingot_write_element(elements, ingot_full_storage(type), i, x.values[i]);
  return ingot_broadcast(graph, ingot_stored_data(graph, type, storage, x.shape, elements), shape);
}

double ingot_known_least(Known x) {
  double least = INFINITY;
  for (int64_t i = 0, size = ingot_known_size(x); i < size; i++)
    least = fmin(least, x.values[i]);
  return least;
}

double ingot_known_most(Known x) {
  double most = -INFINITY;
  for (int64_t i = 0, size = ingot_known_size(x); i < size; i++)
    most = isnan(x.values[i]) ? INFINITY : fmax(most, x.values[i]);
  return most;
}

double ingot_known_magnitude(Known x) {
  return fmax(ingot_known_most(x), -ingot_known_least(x));
}

bool ingot_known_is_whole(Known x) {
  for (int64_t i = 0, size = ingot_known_size(x); i < size; i++)
    if (!ingot_holds(INGOT_I32, x.values[i])) return false;
  return true;
}

bool ingot_known_varies(Known x, unsigned axes) {
  for (int axis = 0; axis < x.shape.rank; axis++)
    if (axes >> axis & 1 && x.shape.extent[axis] > 1) return true;
  return false;
}
