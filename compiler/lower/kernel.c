/* Questions about a kernel. */
#include "lower/kernel.h"

bool ingot_paneled_only_by(const Access *access, int axis) {
  if (!access->panel_width) return true;
  for (int other = 0; other < MAX_AXES; other++)
    if (access->paneled.stride[other] != (other == axis)) return false;
  return !access->paneled.offset && !access->linear.stride[axis];
}

int64_t ingot_role_size(const Kernel *kernel, AxisRole role) {
  int64_t size = 1;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    if (kernel->axes[axis].role == role) size *= kernel->axes[axis].extent;
  return size;
}

const Instruction *ingot_factor(const Kernel *kernel, int side) {
  const Instruction *sum = kernel->instructions;
  while (sum->kind != INSTRUCTION_REDUCE)
    sum++;
  return &kernel->instructions[kernel->instructions[sum->inputs[0]].inputs[side]];
}

Tile ingot_tile_for(const Architecture *architecture, const Kernel *kernel, int64_t rows) {
  const Access *a = &ingot_factor(kernel, 0)->access, *b = &ingot_factor(kernel, 1)->access;
  int64_t depth = ingot_role_size(kernel, AXIS_REDUCE);
  for (int axis = 0; kernel->group > 1 && axis < kernel->axis_count; axis++)
    if (kernel->axes[axis].role == AXIS_REDUCE && kernel->axes[axis].extent > 1 && a->linear.stride[axis] == 1)
      depth = ingot_min(depth, ingot_role_size(kernel, AXIS_REDUCE) / kernel->axes[axis].extent *
                                   ingot_ceil_div(kernel->axes[axis].extent, kernel->group));
  Architecture tiles = ingot_for_tiles(architecture, kernel->group);
  return ingot_choose_tile(&tiles, rows, kernel->axes[kernel->vector_axis].extent, depth, a->panel_width,
                           b->panel_width / ingot_lane_stride(b, kernel->vector_axis));
}

int ingot_add_operand(Context *context, Kernel *kernel, Operand operand) {
  for (int i = 0; i < kernel->operands.count; i++) {
    Operand *other = &kernel->operands.items[i];
    if (other->buffer != operand.buffer || other->offset != operand.offset ||
        other->step_stride != operand.step_stride || other->block_stride != operand.block_stride)
      continue;
    other->written |= operand.written;
    return i;
  }
  PUSH(context, kernel->operands, operand);
  return kernel->operands.count - 1;
}

int ingot_count_reductions(const Kernel *kernel) {
  int count = 0;
  for (int id = 0; id < kernel->instruction_count; id++)
    count += kernel->instructions[id].kind == INSTRUCTION_REDUCE;
  return count;
}

void ingot_sort_axes(int *order, int count, const int64_t *keys) {
  for (int i = 1; i < count; i++)
    for (int j = i; j > 0 && keys[order[j - 1]] < keys[order[j]]; j--) {
      int swapped = order[j];
      order[j] = order[j - 1];
      order[j - 1] = swapped;
    }
}
