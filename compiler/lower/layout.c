/* Choosing the order in which each value's elements lie in memory. A contraction decides for itself, and every other
 * value follows its weightiest input, so channels-last spreads from a convolution to whatever comes after it. */
#include "lower/index.h"

#include <stdlib.h>
#include <string.h>

enum { WORTH_TRANSPOSING = 4096 }; /* elements */
enum { MUCH_READ = 4 };            /* times */
static const int64_t LINE_FLOATS = INGOT_ALIGNMENT / sizeof(float), STAGGER_LINES = 5;

Layout ingot_ordered_layout(const Shape *shape, const int *order) {
  Layout layout = {.size = 1};
  for (int i = shape->rank - 1; i >= 0; i--) {
    layout.stride[order[i]] = layout.size;
    layout.size *= shape->extent[order[i]];
  }
  return layout;
}

Layout ingot_row_major(const Shape *shape) {
  int order[MAX_RANK] = {0};
  for (int i = 0; i < shape->rank; i++)
    order[i] = i;
  return ingot_ordered_layout(shape, order);
}

Layout ingot_panel_layout(const Shape *shape, const int *order, int64_t width) {
  int axis = order[shape->rank - 1];
  Shape panel = *shape;
  panel.extent[axis] = width;
  Layout layout = ingot_ordered_layout(&panel, order);
  layout.panel_axis = axis;
  layout.panel_width = width;
  layout.panel_stride = layout.size;
  layout.size *= ingot_ceil_div(shape->extent[axis], width);
  return layout;
}

bool ingot_same_layout(const Layout *a, const Layout *b) {
  return a->panel_width == b->panel_width && !memcmp(a->stride, b->stride, sizeof a->stride);
}

Value *ingot_packed(Lowering *lowering, Value *source, Layout layout) {
  for (int i = 0; i < source->packs.count; i++)
    if (ingot_same_layout(&source->packs.items[i]->layout, &layout)) return source->packs.items[i];
  Value *pack = ingot_copy_value(lowering, source, source);
  pack->layout = layout;
  PUSH(lowering->context, source->packs, pack);
  return pack;
}

int ingot_innermost_axis(const Shape *shape, const Layout *layout) {
  int innermost = -1;
  for (int i = 0; i < shape->rank; i++)
    if (shape->extent[i] > 1 && (innermost < 0 || layout->stride[i] <= layout->stride[innermost])) innermost = i;
  return innermost;
}

bool ingot_view_strides(const Value *value, int64_t *strides) {
  Space space;
  Index own, index;
  ingot_start_space(&space, value->loop);
  ingot_index_shape(&space, &value->shape, 0, &own);
  ingot_copy_index(&index, &own);
  for (; ingot_is_view(value); value = value->inputs.items[0])
    if (!ingot_through_view(&space, value, &index)) return false;
  /* `own` is not refreshed, so each of its axes is still the innermost part of itself. */
  Access access = ingot_access_at(&space, &index, &value->shape, &value->layout);
  for (int i = 0; i < own.rank; i++) {
    int axis = ingot_sole_axis(&own.axis[i]);
    strides[i] = axis < 0 ? 0 : llabs(ingot_lane_stride(&access, axis));
  }
  return true;
}

/* A dense layout whose axes are in the order of these strides. An axis without one keeps its place, unless it is too
 * short to fill a vector. */
static Layout follow_strides(const Lowering *lowering, const Shape *shape, int64_t *strides) {
  int order[MAX_RANK] = {0}, moving[MAX_RANK], count = 0;
  for (int i = 0; i < shape->rank; i++) {
    if (!strides[i] && shape->extent[i] < lowering->architecture->lanes) strides[i] = INT64_MAX;
    if (strides[i]) moving[count++] = i;
  }
  ingot_sort_axes(moving, count, strides);
  for (int i = 0, next = 0; i < shape->rank; i++)
    order[i] = strides[i] ? moving[next++] : i;
  return ingot_ordered_layout(shape, order);
}

static Value *weightiest_input(const Value *value) {
  Value *best = value->inputs.items[0];
  for (int i = 1; i < value->inputs.count; i++)
    if (value->inputs.items[i]->weight > best->weight) best = value->inputs.items[i];
  return best;
}

static Value **twin_slot(Lowering *lowering, const Shape *shape) {
  ValueList *twins = &lowering->twins;
  for (int i = twins->count - 1; i >= 0; i--)
    if (ingot_shape_equal(&twins->items[i]->shape, shape)) return &twins->items[i];
  return NULL;
}

/* A gradient meets the forward value of its shape, and is best laid out as the latest is. NULL if there is none. */
static const Value *forward_twin(Lowering *lowering, const Value *value) {
  Value **twin = value->origin->gradient && value->shape.rank >= 3 ? twin_slot(lowering, &value->shape) : NULL;
  return twin ? *twin : NULL;
}

static void note_twin(Lowering *lowering, Value *value) {
  if (value->origin->gradient || value->shape.rank < 3 || value->weight < ingot_value_size(value)) return;
  Value **twin = twin_slot(lowering, &value->shape);
  if (twin)
    *twin = value;
  else
    PUSH(lowering->context, lowering->twins, value);
}

static bool follow_value(const Lowering *lowering, Value *value, const Value *model) {
  int64_t strides[MAX_RANK + 1] = {INT64_MAX};
  if (!model || !model->weight || !ingot_view_strides(model, strides + (model->shape.rank < value->shape.rank)))
    return false;
  value->layout = follow_strides(lowering, &value->shape, strides);
  return true;
}

/* A large input that lies across the vectors is transposed first, in blocks, rather than read a lane at a time. */
static void transpose_inputs(Lowering *lowering, Value *value) {
  int axis = ingot_innermost_axis(&value->shape, &value->layout);
  for (int i = 0;
       axis >= 0 && value->shape.extent[axis] % lowering->architecture->lanes == 0 && i < value->inputs.count; i++) {
    Value *input = value->inputs.items[i], *source = input->op == OP_BROADCAST ? input->inputs.items[0] : input;
    int64_t strides[MAX_RANK] = {0};
    int64_t reads = input->weight * (ingot_value_size(input) / ingot_value_size(source));
    if (reads < WORTH_TRANSPOSING || ingot_value_size(source) > ingot_value_size(ingot_base_of(source)) ||
        source->storage != INGOT_F32 || !ingot_view_strides(input, strides) || strides[axis] <= 1)
      continue;
    Value *copy = ingot_copy_value(lowering, source, source);
    memcpy(strides, value->layout.stride, sizeof strides);
    copy->layout = follow_strides(lowering, &copy->shape, strides);
    copy->origin = value->origin;
    value->inputs.items[i] = copy;
    if (source == input) continue;
    value->inputs.items[i] = ingot_new_value(lowering, OP_BROADCAST, input->type, input->shape, input);
    PUSH(lowering->context, value->inputs.items[i]->inputs, copy);
  }
}

static void follow_input(Lowering *lowering, Value *value) {
  Value *input = weightiest_input(value);
  bool elementwise = ingot_ops[value->op].kind == KIND_ELEMENTWISE;
  value->weight = elementwise || !input->weight ? input->weight : ingot_value_size(value);
  if (elementwise && input->layout.panel_width && !ingot_is_view(input))
    value->layout = input->layout;
  else if (!follow_value(lowering, value, forward_twin(lowering, value)))
    follow_value(lowering, value, input);
  if (elementwise) transpose_inputs(lowering, value);
}

/* Tells the values that are computed, element for element, for an update what layout they are headed for. */
static void spread_wishes(Lowering *lowering) {
  const Trace *trace = lowering->trace;
  for (int i = 0; i < trace->updates.count; i++)
    lowering->results.items[trace->outputs.count + i]->wanted =
        &lowering->program->slots[trace->updates.items[i].variable->id].layout;
  for (int n = lowering->values.count - 1; n >= 0; n--) {
    const Value *value = lowering->values.items[n];
    if (value->op == OP_SCATTER) value->inputs.items[0]->is_table = true;
    for (int i = 0; value->wanted && ingot_ops[value->op].kind == KIND_ELEMENTWISE && i < value->inputs.count; i++)
      value->inputs.items[i]->wanted = value->wanted;
  }
}

/* A scan steps through plain memory, so that the step is only an offset to the pointers that kernels get. */
static void prepare_item(Lowering *lowering, Value *item) {
  Value *sequence = item->inputs.items[0];
  if (ingot_base_of(sequence)->layout.panel_width)
    item->inputs.items[0] = ingot_copy_value(lowering, sequence, sequence);
}

/* Rounded weights are kept in the 16 bits that hold them exactly. */
static void narrow_storage(const Lowering *lowering, Value *value) {
  if (value->inputs.items[0]->op != OP_VARIABLE || lowering->architecture->hosted) return;
  if (value->op == OP_ROUND_BF16) value->storage = INGOT_BF16;
  if (value->op == OP_ROUND_F16) value->storage = INGOT_F16;
}

/* A scatter keeps the layout of such a table, and so does its final value, since they may come to share its memory. */
static bool may_be_added_to(const Value *table) {
  return (table->op == OP_VARIABLE || table->op == OP_CARRY || table->op == OP_SCATTER) && !table->layout.panel_width;
}

/* A change of basis touches the same place in every plane. An even number of cache lines apart, those would compete for
 * a few of the cache's sets. */
static void stagger_planes(Value *planes) {
  Layout *layout = &planes->layout;
  int64_t *whole = layout->panel_width ? &layout->panel_stride : &layout->size, count = planes->shape.extent[0];
  if (layout->stride[1] * count * count != *whole || layout->stride[1] % (2 * LINE_FLOATS)) return;
  int64_t panels = layout->size / *whole;
  layout->stride[1] += STAGGER_LINES * LINE_FLOATS;
  layout->stride[0] = layout->stride[1] * count;
  *whole = layout->stride[0] * count;
  layout->size = *whole * panels;
}

/* The vectors of a change of basis run along the last axis. Weights, which have an axis more, are written in panels. */
static void prepare_planes(Lowering *lowering, Value *value) {
  Value *input = value->inputs.items[0];
  int64_t strides[MAX_RANK], panel = lowering->architecture->panel;
  int64_t columns = value->shape.extent[value->shape.rank - 1];
  if (!ingot_view_strides(input, strides) || strides[input->shape.rank - 1] > 1) {
    value->inputs.items[0] = ingot_copy_value(lowering, input, input);
    value->inputs.items[0]->origin = value->origin;
  }
  value->weight = ingot_value_size(value) + 1;
  if (value->op == OP_FROM_PLANES) {
    if (ingot_base_of(input)->tiled) stagger_planes(ingot_base_of(input));
    return;
  }
  if (input->shape.rank == 5 && columns > panel && columns % panel == 0)
    value->layout = ingot_panel_layout(&value->shape, (int[]){0, 1, 2, 3, 4, 5, 6}, panel);
  stagger_planes(value);
}

/* A view that a scan reads several times over, a slice at each step, is copied first so that its slices are whole. */
static void prepare_table(Lowering *lowering, Value *gather) {
  Value *table = gather->inputs.items[0];
  if (!gather->loop || table->loop || !ingot_is_view(table) || ingot_base_of(table)->op == OP_VARIABLE ||
      ingot_value_size(table) > ingot_value_size(ingot_base_of(table)) ||
      ingot_value_size(gather) * gather->loop->length < MUCH_READ * ingot_value_size(table))
    return;
  gather->inputs.items[0] = ingot_packed(lowering, table, ingot_row_major(&table->shape));
  gather->inputs.items[0]->weight = ingot_value_size(table);
}

/* A gather or a scatter that moves whole lines of an image, as resizing does, leaves them as they lie. */
static void follow_lines(const Lowering *lowering, Value *value, Value *source) {
  Layout plain = value->layout;
  int64_t strides[MAX_RANK] = {0};
  if (value->shape.rank < 3 || ingot_base_of(source)->layout.panel_width || !follow_value(lowering, value, source))
    return;
  int axis = ingot_innermost_axis(&value->shape, &value->layout);
  if (axis < 0 || axis == value->attributes.axis || !ingot_view_strides(value->inputs.items[1], strides) ||
      strides[axis])
    value->layout = plain;
}

/* Where memory is scarce, the padding after one line of bytes is also that before the next. */
static void share_padding(const Lowering *lowering, Value *padded) {
  const Attributes *how = &padded->attributes;
  Layout *layout = &padded->layout;
  int64_t extent = padded->shape.extent[how->axis], line = extent * layout->stride[how->axis];
  int64_t shared = ingot_min(how->start, extent - how->start - padded->inputs.items[0]->shape.extent[how->axis]);
  if (!lowering->architecture->is_small || !ingot_is_narrow(padded->storage) || how->step != 1 || shared <= 0 ||
      padded->loop)
    return;
  for (int axis = 0; axis < padded->shape.rank; axis++)
    if (layout->stride[axis] >= line && axis != how->axis)
      layout->stride[axis] = layout->stride[axis] / extent * (extent - shared);
  layout->size = layout->size / extent * (extent - shared) + shared * layout->stride[how->axis];
  padded->shared_padding = shared;
}

static void choose_layout(Lowering *lowering, Value *value) {
  int64_t size = ingot_value_size(value);
  if (value->op == OP_ITEM) prepare_item(lowering, value);
  if (ingot_is_view(value)) {
    const Value *input = value->inputs.items[0];
    value->weight = size < ingot_value_size(input) ? ingot_min(input->weight, size) : input->weight;
    return;
  }
  switch (value->op) {
  case OP_CONSTANT:
  case OP_IOTA:
  case OP_SCAN: return;
  case OP_VARIABLE:
    value->layout = lowering->program->slots[((const Variable *)value->attributes.data)->id].layout;
    value->weight = value->layout.panel_width ? size + 2 : size;
    return;
  case OP_CONTRACT:
    if (!value->wanted && follow_value(lowering, value, forward_twin(lowering, value)))
      value->wanted = ingot_duplicate(lowering->context, &value->layout, 1, sizeof value->layout);
    ingot_plan_contraction(lowering, value);
    value->weight = size + 1;
    return;
  case OP_TO_PLANES:
  case OP_FROM_PLANES: prepare_planes(lowering, value); return;
  case OP_ARGSORT: /* it reads plain 32-bit elements at one stride, whatever views lead to them */
    value->inputs.items[0] = ingot_copy_value(lowering, value->inputs.items[0], value);
    value->inputs.items[0]->storage = ingot_full_storage(value->inputs.items[0]->type);
    value->weight = size;
    return;
  case OP_INPUT:
  case OP_DATA: value->weight = size; return;
  case OP_GATHER:
    prepare_table(lowering, value);
    follow_lines(lowering, value, value->inputs.items[0]);
    value->weight = size;
    return;
  case OP_SCATTER:
    follow_lines(lowering, value, value->inputs.items[2]);
    if (may_be_added_to(value->inputs.items[0])) value->layout = value->inputs.items[0]->layout;
    value->weight = size;
    return;
  case OP_CARRY: /* one that starts from a constant and is scattered into keeps its slices whole too */
    if (value->is_table && value->inputs.items[0]->op == OP_CONSTANT)
      value->weight = size;
    else
      follow_input(lowering, value);
    return;
  case OP_PAD:
    follow_input(lowering, value);
    share_padding(lowering, value);
    return;
  case OP_FINAL:
    follow_input(lowering, value);
    if (value->inputs.items[0]->op == OP_SCATTER) value->layout = value->inputs.items[0]->layout;
    return;
  default: follow_input(lowering, value); narrow_storage(lowering, value);
  }
}

void ingot_choose_layouts(Lowering *lowering) {
  spread_wishes(lowering);
  for (int n = 0; n < lowering->values.count; n++) {
    choose_layout(lowering, lowering->values.items[n]);
    note_twin(lowering, lowering->values.items[n]);
  }
  ingot_sort_values(lowering);
}
