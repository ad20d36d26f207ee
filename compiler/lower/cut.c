/* Cutting one kernel into rows: which elements a row touches, and the kernel for fewer rows. */
#include "lower/chain.h"

#include <stdlib.h>
#include <string.h>

static bool wraps(const Access *access, int axis) {
  return access->wrap.jump && access->wrap.axis == axis;
}

/* From one line of an image to the next, on an axis that wraps. */
static int64_t line_stride(const Access *access) {
  return access->wrap.period * access->linear.stride[access->wrap.axis] + access->wrap.jump;
}

int64_t ingot_most_rows(const Kernel *kernel, int axis) {
  bool has_vectors = axis == kernel->vector_axis;
  int64_t rows = kernel->axes[axis].extent;
  if (kernel->axes[axis].role != AXIS_PARALLEL || (has_vectors && kernel->form != FORM_LOOPS)) return 1;
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    const Access *access = &it->access;
    if (it->kind == INSTRUCTION_APPLY) continue;
    if (access->paneled.stride[axis] || (has_vectors && access->padded) ||
        (it->kind == INSTRUCTION_IOTA && ingot_varies(access, axis)))
      return 1;
    if (wraps(access, axis)) rows = kernel->axes[axis].extent / access->wrap.period;
  }
  return rows;
}

/* A loop with a shorter stride than `limit` stays within a row. Any other repeats the rows. */
static void add_loop(Reach *reach, int64_t limit, int64_t extent, int64_t stride) {
  if (extent == 1) return;
  if (llabs(stride) >= limit)
    reach->period = ingot_gcd(reach->period, llabs(stride));
  else
    *(stride < 0 ? &reach->low : &reach->high) += (extent - 1) * stride;
}

static Reach find_reach(const Kernel *kernel, const Access *access, int axis, int64_t rows, int64_t steps,
                        bool repeats) {
  const Operand *operand = &kernel->operands.items[access->operand];
  Reach reach = {.offset = operand->offset + access->linear.offset};
  int64_t share = axis == NO_AXIS ? 0 : kernel->axes[axis].extent / rows, across = access->paneled.offset;
  if (share)
    reach.stride =
        wraps(access, axis) ? share / access->wrap.period * line_stride(access) : share * access->linear.stride[axis];
  int64_t limit = repeats ? reach.stride : INT64_MAX;
  for (int other = 0; other < kernel->axis_count; other++) {
    int64_t extent = other == axis ? share : kernel->axes[other].extent;
    if (wraps(access, other)) add_loop(&reach, limit, extent / access->wrap.period, line_stride(access));
    add_loop(&reach, limit, wraps(access, other) ? access->wrap.period : extent, access->linear.stride[other]);
    across += (extent - 1) * ingot_max(access->paneled.stride[other], 0);
  }
  add_loop(&reach, limit, steps, operand->step_stride);
  if (!access->panel_width) return reach;
  add_loop(&reach, limit, across / access->panel_width + 1, access->panel_stride);
  add_loop(&reach, limit, access->panel_width, 1);
  return reach;
}

Reach ingot_reach(const Kernel *kernel, const Access *access, int axis, int64_t rows, int64_t steps) {
  if (axis != NO_AXIS) return find_reach(kernel, access, axis, rows, steps, true);
  return (Reach){.offset = kernel->operands.items[access->operand].offset + access->linear.offset};
}

Reach ingot_span(const Kernel *kernel, const Access *access, int axis, int64_t rows) {
  return find_reach(kernel, access, axis, rows, 1, false);
}

Kernel ingot_shorten(const Architecture *architecture, const Kernel *kernel, int axis, int64_t rows, int64_t kept) {
  Kernel result = *kernel;
  result.is_in_task = true;
  if (axis == NO_AXIS) return result;
  int64_t extent = kernel->axes[axis].extent, shorter = result.axes[axis].extent = extent / rows * kept;
  double share = (double)kept / (double)rows;
  result.flops *= share;
  bool is_transposed = kernel->form == FORM_PACK && axis == kernel->row_axis &&
                       llabs(ingot_lane_stride(&kernel->instructions[0].access, axis)) == 1;
  if (axis == kernel->vector_axis || is_transposed) /* a part of a vector, or of a square, costs a whole one */
    share = (double)ingot_ceil_div(shorter, architecture->lanes) / (double)ingot_ceil_div(extent, architecture->lanes);
  if (kernel->form == FORM_TILE && axis == kernel->row_axis) {
    result.tile = ingot_tile_for(architecture, kernel, shorter);
    share = result.tile.cycles / kernel->tile.cycles;
  }
  result.cycles = CALL_CYCLES + (kernel->cycles - CALL_CYCLES) * share;
  return result;
}

Kernel *ingot_cut_kernel(Context *context, const Architecture *architecture, const Kernel *kernel, int axis,
                         int64_t rows, int64_t kept) {
  Kernel *cut = NEW(context, Kernel, 1);
  *cut = ingot_shorten(architecture, kernel, axis, rows, kept);
  cut->instructions =
      ingot_duplicate(context, kernel->instructions, (size_t)kernel->instruction_count, sizeof(Instruction));
  cut->operands = (OperandList){0};
  return cut;
}

typedef struct {
  int64_t row_stride, period, shorter;
} Compaction;

static int64_t compact_stride(Compaction how, int64_t stride) {
  return llabs(stride) < how.row_stride ? stride : stride / how.period * how.shorter;
}

static int64_t compact_offset(Compaction how, int64_t offset) {
  return offset / how.period * how.shorter + offset % how.period;
}

static void compact_access(Compaction how, Access *access, int axis, int64_t base) {
  int64_t line = access->wrap.jump ? compact_stride(how, line_stride(access)) : 0;
  for (int other = 0; other < MAX_AXES; other++)
    if (other != axis) access->linear.stride[other] = compact_stride(how, access->linear.stride[other]);
  if (access->wrap.jump && access->wrap.axis != axis)
    access->wrap.jump = line - access->wrap.period * access->linear.stride[access->wrap.axis];
  access->panel_stride = compact_stride(how, access->panel_stride);
  access->linear.offset = compact_offset(how, base + access->linear.offset) - compact_offset(how, base);
}

void ingot_compact(Kernel *kernel, int operand, int axis, int64_t row_stride, int64_t period, int64_t shorter) {
  Compaction how = {row_stride, period, shorter};
  Operand *it = &kernel->operands.items[operand];
  for (int id = 0; id < kernel->instruction_count; id++)
    if (ingot_is_in_memory(&kernel->instructions[id]) && kernel->instructions[id].access.operand == operand)
      compact_access(how, &kernel->instructions[id].access, axis, it->offset);
  it->offset = compact_offset(how, it->offset);
  it->step_stride = compact_stride(how, it->step_stride);
}

static void add_first_axis(Affine *affine, int axis, int64_t extent) {
  memmove(affine->stride + 1, affine->stride, (MAX_AXES - 1) * sizeof *affine->stride);
  affine->stride[0] = affine->stride[axis + 1] * extent;
}

const Kernel *ingot_split_kernel(Context *context, const Architecture *architecture, const Kernel *kernel, int axis,
                                 int64_t extent) {
  int64_t whole = kernel->axes[axis].extent, parts = whole / extent;
  if (parts < 2 || whole % extent || ingot_most_rows(kernel, axis) != whole || kernel->axis_count == MAX_AXES)
    return NULL;
  Kernel *split = NEW(context, Kernel, 1);
  *split = ingot_shorten(architecture, kernel, axis, parts, 1);
  split->cycles = CALL_CYCLES + (split->cycles - CALL_CYCLES) * (double)parts;
  split->flops = kernel->flops;
  memmove(split->axes + 1, split->axes, (size_t)split->axis_count++ * sizeof *split->axes);
  split->axes[0] = (Axis){parts, AXIS_PARALLEL};
  split->vector_axis++;
  split->row_axis++;
  split->instructions =
      ingot_duplicate(context, kernel->instructions, (size_t)kernel->instruction_count, sizeof(Instruction));
  for (Instruction *it = split->instructions; it < split->instructions + split->instruction_count; it++) {
    add_first_axis(&it->access.linear, axis, extent);
    add_first_axis(&it->access.paneled, axis, extent);
    it->access.wrap.axis++;
  }
  return split;
}
