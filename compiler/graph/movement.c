/* Builders of the ops that move elements without computing. */
#include "graph/node.h"

static Node *move(Graph *graph, Op op, Node *x, Shape shape, Attributes attributes) {
  return ingot_node(graph, op, x->type, shape, &x, 1, &attributes);
}

Node *ingot_reshape(Graph *graph, Node *x, Shape shape) {
  if (ingot_shape_equal(&x->shape, &shape)) return x;
  if (ingot_shape_size(&shape) != ingot_size(x))
    ingot_fail(graph->context, "cannot reshape %s to %s", ingot_shape_of(graph, x),
               ingot_shape_text(graph->context, &shape));
  return move(graph, OP_RESHAPE, x, shape, (Attributes){0});
}

Node *ingot_permute(Graph *graph, Node *x, const int *order, int count) {
  if (count != x->shape.rank)
    ingot_fail(graph->context, "a permutation of %s needs %d axes, not %d", ingot_shape_of(graph, x), x->shape.rank,
               count);
  Attributes attributes = {0};
  Shape shape = x->shape;
  unsigned seen = 0;
  bool moves = false;
  for (int i = 0; i < count; i++) {
    ingot_check_axis(graph, x, order[i]);
    if (seen >> order[i] & 1) ingot_fail(graph->context, "axis %d is repeated in the permutation", order[i]);
    seen |= 1U << order[i];
    moves |= order[i] != i;
    attributes.order[i] = (int8_t)order[i];
    shape.extent[i] = x->shape.extent[order[i]];
  }
  return moves ? move(graph, OP_PERMUTE, x, shape, attributes) : x;
}

Node *ingot_move_axis(Graph *graph, Node *x, int from, int to) {
  int order[MAX_RANK];
  for (int i = 0, next = 0; i < x->shape.rank; i++) {
    if (i != to && next == from) next++;
    order[i] = i == to ? from : next++;
  }
  return ingot_permute(graph, x, order, x->shape.rank);
}

Node *ingot_broadcast(Graph *graph, Node *x, Shape shape) {
  Shape aligned = x->shape;
  while (aligned.rank < shape.rank)
    aligned = ingot_shape_insert(graph, aligned, 0, 1);
  bool fits = aligned.rank == shape.rank;
  for (int i = 0; fits && i < shape.rank; i++)
    fits = aligned.extent[i] == shape.extent[i] || aligned.extent[i] == 1;
  if (!fits)
    ingot_fail(graph->context, "cannot broadcast %s to %s", ingot_shape_of(graph, x),
               ingot_shape_text(graph->context, &shape));
  x = ingot_reshape(graph, x, aligned);
  return ingot_shape_equal(&aligned, &shape) ? x : move(graph, OP_BROADCAST, x, shape, (Attributes){0});
}

Node *ingot_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step) {
  ingot_check_axis(graph, x, axis);
  ingot_check_amount(graph, "a slice's length", count, 1);
  ingot_check_amount(graph, "a slice's start", start, 0);
  ingot_check_amount(graph, "a slice's step", step, -INT32_MAX);
  if (!step) ingot_fail(graph->context, "a slice's step cannot be 0");
  int64_t last = start + (count - 1) * step, extent = x->shape.extent[axis];
  if (start >= extent || last < 0 || last >= extent)
    ingot_fail(graph->context, "indices %lld to %lld are out of range for axis %d of %s", (long long)start,
               (long long)last, axis, ingot_shape_of(graph, x));
  if (count == 1) step = 1;
  if (count == extent && step == 1) return x;
  Shape shape = x->shape;
  shape.extent[axis] = count;
  return move(graph, OP_SLICE, x, shape, (Attributes){.axis = axis, .start = start, .step = step});
}

static int64_t count_windows(Graph *graph, int64_t extent, int64_t size, int64_t step, int64_t dilation) {
  ingot_check_amount(graph, "a window's size", size, 1);
  ingot_check_amount(graph, "a stride", step, 1);
  ingot_check_amount(graph, "a dilation", dilation, 1);
  int64_t span = (size - 1) * dilation + 1;
  if (span > extent)
    ingot_fail(graph->context, "a window that spans %lld does not fit in an axis of %lld", (long long)span,
               (long long)extent);
  return (extent - span) / step + 1;
}

Node *ingot_window(Graph *graph, Node *x, int axis, int64_t size, int64_t step, int64_t dilation) {
  ingot_check_axis(graph, x, axis);
  Shape shape = ingot_shape_insert(graph, x->shape, x->shape.rank, size);
  shape.extent[axis] = count_windows(graph, x->shape.extent[axis], size, step, dilation);
  return move(graph, OP_WINDOW, x, shape, (Attributes){.axis = axis, .step = step, .dilation = dilation});
}

Node *ingot_fold(Graph *graph, Node *x, int axis, int64_t extent, int64_t step, int64_t dilation) {
  ingot_check_type(graph, OP_FOLD, x);
  ingot_check_axis(graph, x, axis);
  int last = x->shape.rank - 1;
  ingot_check_amount(graph, "a fold's extent", extent, 1);
  if (axis == last || count_windows(graph, extent, x->shape.extent[last], step, dilation) < x->shape.extent[axis])
    ingot_fail(graph->context, "cannot fold %s into %lld along axis %d", ingot_shape_of(graph, x), (long long)extent,
               axis);
  Shape shape = ingot_shape_remove(x->shape, last);
  shape.extent[axis] = extent;
  return move(graph, OP_FOLD, x, shape, (Attributes){.axis = axis, .step = step, .dilation = dilation});
}

Node *ingot_pad(Graph *graph, Node *x, int axis, int64_t before, int64_t after, int64_t step, double value) {
  ingot_check_axis(graph, x, axis);
  ingot_check_amount(graph, "padding", before, -INT32_MAX);
  ingot_check_amount(graph, "padding", after, -INT32_MAX);
  ingot_check_amount(graph, "a stride", step, 1);
  Shape shape = x->shape;
  shape.extent[axis] = before + (x->shape.extent[axis] - 1) * step + 1 + after;
  Node *filler = ingot_constant(graph, x->type, shape, value);

  int64_t cut_before = before < 0 ? ingot_ceil_div(-before, step) : 0;
  int64_t kept = x->shape.extent[axis] - cut_before - (after < 0 ? ingot_ceil_div(-after, step) : 0);
  if (kept < 1) return filler;
  x = ingot_slice(graph, x, axis, cut_before, kept, 1);
  if (kept == shape.extent[axis]) return x;
  Attributes attributes = {.axis = axis,
                           .start = before + cut_before * step,
                           .step = kept > 1 ? step : 1,
                           .number = filler->attributes.number};
  return move(graph, OP_PAD, x, shape, attributes);
}

Node *ingot_concat(Graph *graph, Node *const *pieces, int count, int axis) {
  if (count < 1) ingot_fail(graph->context, "there is nothing to concatenate");
  ingot_check_axis(graph, pieces[0], axis);
  Shape shape = pieces[0]->shape;
  for (int i = 1; i < count; i++) {
    Shape other = pieces[i]->shape;
    other.extent[axis] = shape.extent[axis];
    if (!ingot_shape_equal(&shape, &other))
      ingot_fail(graph->context, "cannot concatenate %s with %s along axis %d", ingot_shape_of(graph, pieces[0]),
                 ingot_shape_of(graph, pieces[i]), axis);
    if (pieces[i]->type != pieces[0]->type)
      ingot_fail(graph->context, "cannot concatenate %s with %s", ingot_type_name(pieces[0]->type),
                 ingot_type_name(pieces[i]->type));
    shape.extent[axis] += pieces[i]->shape.extent[axis];
  }
  if (count == 1) return pieces[0];
  return ingot_node(graph, OP_CONCAT, pieces[0]->type, shape, pieces, count, &(Attributes){.axis = axis});
}

/* The constant that a minimum or a maximum has as its second input; -1 if it has none. */
static double bound_of(const Node *node) {
  const Node *bound = node->inputs[1];
  while (ingot_kind(bound) == KIND_VIEW)
    bound = bound->inputs[0];
  return bound->op == OP_CONSTANT ? bound->attributes.number : -1;
}

/* Whether some node already keeps these indices from 0 to below `limit`. */
static bool is_in_range(const Node *indices, int64_t limit) {
  while (ingot_kind(indices) == KIND_VIEW || indices->op == OP_ITEM || indices->op == OP_GATHER ||
         indices->op == OP_ALIAS || indices->op == OP_STACK)
    indices = indices->inputs[indices->op == OP_STACK];
  if (indices->storage == INGOT_U8 && limit > UINT8_MAX) return true;
  if (indices->op == OP_MINIMUM && indices->inputs[0]->op == OP_MAXIMUM) {
    double low = bound_of(indices->inputs[0]), high = bound_of(indices);
    return low >= 0 && high >= 0 && high < (double)limit;
  }
  for (int64_t i = 0; indices->op == OP_DATA; i++) {
    if (i == ingot_size(indices)) return true;
    int32_t index = ((const int32_t *)indices->attributes.data)[i];
    if (index < 0 || index >= limit) break;
  }
  if (indices->op == OP_ARGSORT) return indices->inputs[0]->shape.extent[indices->attributes.axis] <= limit;
  return indices->op == OP_CHECKED && indices->attributes.number <= (double)limit;
}

/* The indices, checked, and with the table's extents off `axis`. */
static Node *spread_indices(Graph *graph, const Node *table, Node *indices, int axis) {
  ingot_check_axis(graph, table, axis);
  Shape shape = table->shape;
  bool fits = indices->shape.rank == shape.rank;
  for (int i = 0; fits && i < shape.rank; i++)
    fits = i == axis || indices->shape.extent[i] == 1 || indices->shape.extent[i] == shape.extent[i];
  if (!fits)
    ingot_fail(graph->context, "indices of shape %s do not fit axis %d of %s", ingot_shape_of(graph, indices), axis,
               ingot_shape_of(graph, table));
  shape.extent[axis] = indices->shape.extent[axis];
  if (!is_in_range(indices, table->shape.extent[axis]))
    indices = ingot_checked(graph, indices, table->shape.extent[axis]);
  return ingot_broadcast(graph, indices, shape);
}

Node *ingot_gather(Graph *graph, Node *table, Node *indices, int axis) {
  indices = spread_indices(graph, table, indices, axis);
  return ingot_node(graph, OP_GATHER, table->type, indices->shape, (Node *[]){table, indices}, 2,
                    &(Attributes){.axis = axis});
}

Node *ingot_look_up(Graph *graph, Node *table, Node *bytes) {
  if (ingot_storage_bytes(bytes->storage) != 1 || table->shape.rank != 1 || ingot_size(table) != UINT8_MAX + 1)
    ingot_fail(graph->context, "a table has 256 elements, and is read by int8 or uint8");
  Node *indices = bytes->shape.rank ? bytes : ingot_reshape(graph, bytes, (Shape){1, {1}});
  if (bytes->storage == INGOT_I8)
    indices = ingot_saturate(graph, ingot_binary(graph, OP_SUB, indices, ingot_full_like(graph, indices, INT8_MIN)),
                             INGOT_U8);
  Shape shape = indices->shape;
  shape.extent[shape.rank - 1] = ingot_size(table);
  return ingot_reshape(graph, ingot_gather(graph, ingot_broadcast(graph, table, shape), indices, shape.rank - 1),
                       bytes->shape);
}

static Node *scatter(Graph *graph, Node *table, Node *indices, Node *values, Attributes attributes) {
  ingot_check_type(graph, OP_SCATTER, table);
  if (values->type != table->type)
    ingot_fail(graph->context, "cannot scatter %s into %s", ingot_type_name(values->type),
               ingot_type_name(table->type));
  indices = spread_indices(graph, table, indices, attributes.axis);
  Node *inputs[] = {table, indices, ingot_broadcast(graph, values, indices->shape)};
  return ingot_node(graph, OP_SCATTER, table->type, table->shape, inputs, 3, &attributes);
}

Node *ingot_scatter(Graph *graph, Node *table, Node *indices, Node *values, int axis) {
  return scatter(graph, table, indices, values, (Attributes){.axis = axis});
}

Node *ingot_put(Graph *graph, Node *table, Node *indices, Node *values, int axis) {
  return scatter(graph, table, indices, values, (Attributes){.axis = axis, .replaces = true});
}
