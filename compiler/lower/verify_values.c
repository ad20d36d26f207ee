/* The verifiers of the passes that work on values. */
#include "lower/builder.h"
#include "lower/verify.h"

static void require(const Lowering *lowering, bool holds, const Value *value, const char *breach) {
  if (!holds)
    ingot_fail(lowering->context, "a fault in Ingot: in %s, %%%d %s", lowering->trace->name, value->position, breach);
}

static const Value *earlier_at(const Value *value, int index) {
  return index < value->inputs.count ? value->inputs.items[index] : value->after.items[index - value->inputs.count];
}

/* One more than the offset of the last element; -1 if two elements may share a place. */
static int64_t span_of(const Shape *shape, const Layout *layout) {
  int64_t strides[MAX_RANK + 1], extents[MAX_RANK + 1], span = 1;
  int order[MAX_RANK + 1], count = shape->rank;
  for (int axis = 0; axis < shape->rank; axis++) {
    strides[axis] = layout->stride[axis];
    extents[axis] = shape->extent[axis];
  }
  if (layout->panel_width) {
    strides[count] = layout->panel_stride;
    extents[count++] = ingot_ceil_div(extents[layout->panel_axis], layout->panel_width);
    extents[layout->panel_axis] = layout->panel_width;
  }
  for (int axis = 0; axis < count; axis++)
    order[axis] = axis;
  ingot_sort_axes(order, count, strides);
  while (count--) {
    if (extents[order[count]] > 1 && strides[order[count]] < span) return -1;
    span += (extents[order[count]] - 1) * strides[order[count]];
  }
  return span;
}

void ingot_verify_layouts(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++) {
    const Value *value = lowering->values.items[n];
    for (int i = 0; i < value->inputs.count + value->after.count; i++)
      require(lowering, earlier_at(value, i)->position < n, value, "comes before what it needs");
    Shape own = value->shape;
    if (value->shared_padding) own.extent[value->attributes.axis] -= value->shared_padding;
    int64_t span = span_of(&own, &value->layout);
    require(lowering, span > 0, value, "has two elements in one place");
    require(lowering, value->placed || span <= value->layout.size, value, "is larger than its layout");
  }
}

void ingot_verify_homes(Lowering *lowering) {
  ingot_verify_layouts(lowering);
  for (int n = 0; n < lowering->values.count; n++) {
    const Value *value = lowering->values.items[n];
    if (!value->placed) continue;
    require(lowering, value->buffer && value->buffer->storage == value->storage, value, "has no home of its type");
    require(lowering, !value->overwrites || value->overwrites->buffer == value->buffer, value,
            "is not where it overwrites");
    int64_t end = value->offset + span_of(&value->shape, &value->layout);
    if (value->loop) end += (value->loop->length - 1) * value->step_stride;
    require(lowering,
            value->op == OP_FINAL || value->buffer->kind != BUFFER_ARENA ||
                end * ingot_storage_bytes(value->storage) <= value->buffer->bytes,
            value, "does not fit its home");
  }
}

void ingot_verify_phases(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++) {
    const Value *value = lowering->values.items[n];
    require(lowering, value->phase <= lowering->trace->last_phase, value, "has no phase");
    for (int i = 0; i < value->inputs.count + value->after.count; i++)
      require(lowering, earlier_at(value, i)->phase <= value->phase, value, "needs a value of a later phase");
  }
}

void ingot_verify_stored(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++) {
    Value *value = lowering->values.items[n];
    require(lowering, value->stored || !value->placed, value, "has a home and is not stored");
    require(lowering, !ingot_has_kernel(value) || ingot_build_kernel(lowering, (ValueList){&value, 1, 1}), value,
            "has no kernel");
  }
}

void ingot_verify_groups(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++) {
    const Value *value = lowering->values.items[n];
    require(lowering, value->stored == (value->group != NULL), value, "is stored without a group, or the reverse");
    if (!value->group) continue;
    const Value *first = value->group->members.items[0];
    require(lowering, first->loop == value->loop && first->phase == value->phase, value,
            "is fused across a loop or a phase");
    for (int i = 0; i < value->reads.count; i++) {
      const Group *read = value->reads.items[i]->group;
      require(lowering, read == value->group || read->rank < value->group->rank, value,
              "reads a group of a later rank");
    }
    require(lowering, first != value || !ingot_has_kernel(value) || ingot_build_kernel(lowering, value->group->members),
            value, "is in a group that has no kernel");
  }
}
