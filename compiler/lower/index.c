/* Index arithmetic. */
#include "lower/index.h"

#include <stdlib.h>
#include <string.h>

void ingot_start_space(Space *space, const Loop *loop) {
  space->count = 1;
  space->axes[0] = (Axis){loop ? loop->length : 1, AXIS_STEP};
  space->parent[0] = -1;
}

bool ingot_add_axis(Space *space, int64_t extent, AxisRole role, Affine *index) {
  *index = (Affine){0};
  if (extent == 1) return true;
  if (space->count == MAX_AXES - 2) return false; /* finishing a kernel may add a row axis and a vector axis */
  space->axes[space->count] = (Axis){extent, role};
  space->parent[space->count] = -1;
  index->stride[space->count++] = 1;
  return true;
}

int ingot_split_axis(Space *space, int axis, int64_t factor) {
  Axis *inner = &space->axes[axis];
  Affine unused;
  if (inner->role == AXIS_STEP || inner->role == AXIS_INDIRECT || inner->extent % factor || inner->extent == factor ||
      !ingot_add_axis(space, inner->extent / factor, inner->role, &unused))
    return -1;
  inner->extent = factor;
  space->parent[space->count - 1] = axis;
  space->factor[space->count - 1] = factor;
  return space->count - 1;
}

void ingot_index_shape(Space *space, const Shape *shape, unsigned serial, Index *index) {
  for (int i = 0; i < shape->rank; i++)
    ingot_add_axis(space, shape->extent[i], serial >> i & 1 ? AXIS_SERIAL : AXIS_PARALLEL, &index->axis[i]);
  index->rank = shape->rank;
  index->known = space->count;
}

void ingot_refresh_index(const Space *space, Index *index) {
  for (; index->known < space->count; index->known++) {
    int axis = index->known, parent = space->parent[axis];
    for (int i = 0; parent >= 0 && i < index->rank; i++)
      index->axis[i].stride[axis] = index->axis[i].stride[parent] * space->factor[axis];
  }
}

void ingot_copy_index(Index *to, const Index *from) {
  to->rank = from->rank;
  to->known = from->known;
  memmove(to->axis, from->axis, (size_t)from->rank * sizeof(Affine));
}

bool ingot_same_index(const Space *space, Index *a, Index *b) {
  ingot_refresh_index(space, a);
  ingot_refresh_index(space, b);
  return a->rank == b->rank && !memcmp(a->axis, b->axis, (size_t)a->rank * sizeof(Affine));
}

void ingot_add_scaled(Affine *sum, const Affine *term, int64_t factor) {
  sum->offset += term->offset * factor;
  for (int axis = 0; axis < MAX_AXES; axis++)
    sum->stride[axis] += term->stride[axis] * factor;
}

static void find_range(const Space *space, const Affine *index, int64_t *low, int64_t *high) {
  *low = *high = index->offset;
  for (int axis = 0; axis < space->count; axis++)
    *(index->stride[axis] < 0 ? low : high) += index->stride[axis] * (space->axes[axis].extent - 1);
}

static Affine flat_index(const Shape *shape, const Index *index) {
  Layout layout = ingot_row_major(shape);
  Affine flat = {0};
  for (int i = 0; i < shape->rank; i++)
    ingot_add_scaled(&flat, &index->axis[i], layout.stride[i]);
  return flat;
}

void ingot_flatten_index(const Space *space, const Shape *shape, Index *index) {
  ingot_refresh_index(space, index);
  index->axis[0] = flat_index(shape, index);
  index->rank = 1;
}

/* Hands each term of the flat index to the digit of `shape` that it counts in. That is right if no digit carries. */
static bool split_into_digits(Space *space, Affine flat, const Shape *shape, Index *digits) {
  Layout weights = ingot_row_major(shape);
  digits->rank = shape->rank;
  for (int i = 0; i < shape->rank; i++)
    digits->axis[i] = (Affine){.offset = flat.offset / weights.stride[i] % shape->extent[i]};
  for (int axis = 0; axis < space->count; axis++) {
    int64_t step = llabs(flat.stride[axis]);
    if (!step || space->axes[axis].extent == 1) continue;
    int digit = 0;
    while (weights.stride[digit] > step)
      digit++;
    int64_t weight = weights.stride[digit], span = weight * shape->extent[digit];
    if (step % weight) return false;
    if (step * (space->axes[axis].extent - 1) >= span) {
      int outer = span % step ? -1 : ingot_split_axis(space, axis, span / step);
      if (outer < 0) return false;
      flat.stride[outer] = flat.stride[axis] * (span / step);
    }
    digits->axis[digit].stride[axis] = flat.stride[axis] / weight;
  }
  digits->known = space->count;
  for (int i = 0; i < shape->rank; i++) {
    int64_t low, high;
    find_range(space, &digits->axis[i], &low, &high);
    if (low < 0 || high >= shape->extent[i]) return false;
  }
  return true;
}

bool ingot_through_view(Space *space, const Value *view, Index *index) {
  const Attributes *attributes = &view->attributes;
  const Shape *from = &view->inputs.items[0]->shape;
  ingot_refresh_index(space, index);
  Index input;
  ingot_copy_index(&input, index);
  input.rank = from->rank;
  Affine *along = &input.axis[attributes->axis];
  switch (view->op) {
  case OP_RESHAPE:
    if (!split_into_digits(space, flat_index(&view->shape, index), from, &input)) return false;
    break;
  case OP_PERMUTE:
    for (int i = 0; i < from->rank; i++)
      input.axis[attributes->order[i]] = index->axis[i];
    break;
  case OP_BROADCAST:
    for (int i = 0; i < from->rank; i++)
      if (from->extent[i] == 1) input.axis[i] = (Affine){0};
    break;
  case OP_SLICE:
  case OP_WINDOW:
    *along = (Affine){.offset = attributes->start};
    ingot_add_scaled(along, &index->axis[attributes->axis], attributes->step);
    if (view->op == OP_WINDOW) ingot_add_scaled(along, &index->axis[from->rank], attributes->dilation);
    break;
  default: /* OP_ITEM */
    memcpy(input.axis + 1, index->axis, (size_t)index->rank * sizeof(Affine));
    input.axis[0] = (Affine){.stride = {from->extent[0] > 1}};
  }
  ingot_copy_index(index, &input);
  return true;
}

int ingot_sole_axis(const Affine *index) {
  int sole = -1;
  for (int axis = 0; axis < MAX_AXES; axis++) {
    if (!index->stride[axis]) continue;
    if (sole >= 0 || index->stride[axis] != 1) return -1;
    sole = axis;
  }
  return index->offset ? -1 : sole;
}

/* Only what crosses from one panel to the next at run time stays in the paneled part. */
static void locate_in_panels(const Space *space, Affine index, const Layout *layout, Access *access) {
  int64_t width = layout->panel_width, low, high;
  for (int axis = 0; axis < space->count; axis++) {
    if (index.stride[axis] < 0 || index.stride[axis] % width) continue;
    access->linear.stride[axis] += index.stride[axis] / width * layout->panel_stride;
    index.stride[axis] = 0;
  }
  find_range(space, &index, &low, &high);
  access->linear.offset += low / width * layout->panel_stride;
  index.offset -= low / width * width;
  if (low / width == high / width) {
    ingot_add_scaled(&access->linear, &index, 1);
    return;
  }
  access->paneled = index;
  access->panel_width = width;
  access->panel_stride = layout->panel_stride;
}

Access ingot_access_at(const Space *space, const Index *index, const Shape *shape, const Layout *layout) {
  Access access = {0};
  for (int i = 0; i < index->rank; i++) {
    if (!layout->panel_width || i != layout->panel_axis) {
      ingot_add_scaled(&access.linear, &index->axis[i], layout->stride[i]);
      continue;
    }
    int sole = ingot_sole_axis(&index->axis[i]);
    access.padded = sole >= 0 && space->axes[sole].extent == shape->extent[i];
    locate_in_panels(space, index->axis[i], layout, &access);
  }
  return access;
}
