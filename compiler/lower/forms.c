/* Fitting a kernel to the forms that are not plain loops: register tiles, the packer and the sort. */
#include "lower/builder.h"

#include <math.h>
#include <stdlib.h>

/* Of a vector that is packed. */
static const double PACK_CYCLES = 3;

/* Of looking at an element in a sort, and of moving one through a level of its heap. */
static const double RANK_CYCLES = 4, HEAP_CYCLES = 20;

/* The price of a tile whose rows are not the closest that A has: they share fewer cache lines. */
static const double FAR_ROWS = 1.12;

/* And that of each element of A that lies in a cache line of its own. */
static const double NEW_LINE_CYCLES = 1.5;
enum { LINE_FLOATS = INGOT_ALIGNMENT / sizeof(float) };

/* And that of finding a row, where they wrap. */
static const double WRAPPED_ROW_CYCLES = 5;

/* The axis in a role, other than `except`, on which an access has the smallest stride; -1 if there is none. */
static int densest_axis(const Kernel *kernel, const Access *access, int except, AxisRole role) {
  int best = -1;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    int64_t stride = llabs(ingot_lane_stride(access, axis));
    if (axis != except && ingot_is_loop(kernel, axis) && kernel->axes[axis].role == role && stride &&
        (best < 0 || stride < llabs(ingot_lane_stride(access, best))))
      best = axis;
  }
  return best;
}

/* A choice of rows: an axis, and perhaps another that it runs on into. */
typedef struct {
  int axis, outer;
  Tile tile;
  double cycles;
} Rows;

static bool can_hold_rows(const Kernel *kernel, int axis) {
  return kernel->axes[axis].role == AXIS_PARALLEL && !ingot_varies(&ingot_factor(kernel, 1)->access, axis) &&
         ingot_paneled_only_by(&ingot_factor(kernel, 0)->access, axis);
}

static void consider_rows(const Kernel *kernel, const Architecture *architecture, int axis, int outer, Rows *best) {
  const Access *a = &ingot_factor(kernel, 0)->access, *b = &ingot_factor(kernel, 1)->access;
  int64_t rows = kernel->axes[axis].extent * (outer < 0 ? 1 : kernel->axes[outer].extent);
  int64_t columns = kernel->axes[kernel->vector_axis].extent, depth = ingot_role_size(kernel, AXIS_REDUCE);
  int64_t products = ingot_role_size(kernel, AXIS_PARALLEL) / rows / columns;
  Tile tile = ingot_tile_for(architecture, kernel, rows);
  double row_visits = (double)(products * rows * ingot_ceil_div(columns, (int64_t)tile.vectors * architecture->lanes));
  double cycles = tile.cycles * (double)products + (outer < 0 ? 0 : WRAPPED_ROW_CYCLES * row_visits);
  if (axis != densest_axis(kernel, a, kernel->vector_axis, AXIS_PARALLEL)) cycles *= FAR_ROWS;

  int innermost = densest_axis(kernel, b, -1, AXIS_REDUCE);
  int64_t term_step = innermost < 0 ? 0 : llabs(ingot_lane_stride(a, innermost));
  if (!(kernel->group && architecture->is_small) && term_step >= LINE_FLOATS &&
      (rows == 1 || llabs(ingot_lane_stride(a, axis)) >= LINE_FLOATS / 2))
    cycles += NEW_LINE_CYCLES * row_visits * (double)depth;
  if (cycles < best->cycles) *best = (Rows){axis, outer, tile, cycles};
}

static bool is_paneled_on(const Kernel *kernel, int axis) {
  for (int i = 0; i < kernel->instruction_count; i++)
    if (kernel->instructions[i].access.paneled.stride[axis]) return true;
  return false;
}

static void wrap_rows(Kernel *kernel, int axis, int outer) {
  int64_t period = kernel->axes[axis].extent;
  for (int i = 0; i < kernel->instruction_count; i++) {
    Access *access = &kernel->instructions[i].access;
    access->wrap.axis = axis;
    access->wrap.period = period;
    access->wrap.jump = access->linear.stride[outer] - period * access->linear.stride[axis];
    access->linear.stride[outer] = 0;
  }
  kernel->axes[axis].extent *= kernel->axes[outer].extent;
  kernel->axes[outer].extent = 1;
}

bool ingot_plan_tiles(Kernel *kernel, const Architecture *architecture, int vector_axis) {
  const Access *a = &ingot_factor(kernel, 0)->access, *b = &ingot_factor(kernel, 1)->access;
  if (ingot_varies(a, vector_axis) || ingot_lane_stride(b, vector_axis) != 1 || !ingot_paneled_only_by(b, vector_axis))
    return false;
  if (architecture->hosted &&
      (a->panel_width || (kernel->axes[vector_axis].extent % architecture->lanes && !b->padded)))
    return false;
  kernel->form = FORM_TILE;
  kernel->vector_axis = vector_axis;
  if (ingot_factor(kernel, 0)->type == TYPE_INT) {
    int innermost = densest_axis(kernel, b, -1, AXIS_REDUCE);
    if (innermost < 0) return false;
    kernel->group = a->linear.stride[innermost] == 1 ? architecture->integers.group : 1;
  }
  Rows best = {.cycles = INFINITY};
  for (int idle = ingot_add_idle_axis(kernel), axis = idle; axis >= 0; axis--)
    if ((axis == idle || ingot_is_loop(kernel, axis)) && can_hold_rows(kernel, axis))
      consider_rows(kernel, architecture, axis, -1, &best);

  int nearest = densest_axis(kernel, a, vector_axis, AXIS_PARALLEL);
  int next = nearest < 0 || architecture->hosted ? -1 : densest_axis(kernel, a, nearest, AXIS_PARALLEL);
  if (next >= 0 && can_hold_rows(kernel, nearest) && can_hold_rows(kernel, next) && !is_paneled_on(kernel, nearest) &&
      !is_paneled_on(kernel, next))
    consider_rows(kernel, architecture, nearest, next, &best);
  if (!isfinite(best.cycles)) return false;
  if (best.outer >= 0) wrap_rows(kernel, best.axis, best.outer);
  kernel->row_axis = best.axis;
  kernel->tile = best.tile;
  kernel->cycles = best.cycles;
  return true;
}

bool ingot_plan_packing(Builder *builder, int lanes) {
  Kernel *kernel = &builder->kernel;
  const Instruction *load = &kernel->instructions[0], *store = &kernel->instructions[1];
  if (kernel->instruction_count != 2 || load->kind != INSTRUCTION_LOAD || store->kind != INSTRUCTION_STORE ||
      builder->targets[0]->storage != INGOT_F32 || builder->targets[1]->storage != INGOT_F32)
    return false;
  int along = densest_axis(kernel, &store->access, -1, AXIS_PARALLEL),
      lines = densest_axis(kernel, &load->access, along, AXIS_PARALLEL);
  if (along < 0 || lines < 0 || ingot_lane_stride(&store->access, along) != 1) return false;
  bool transposes = llabs(ingot_lane_stride(&load->access, lines)) == 1 && ingot_lane_stride(&load->access, along) > 1;
  if (!(transposes || store->access.panel_width) ||
      !(store->access.padded || kernel->axes[along].extent % lanes == 0) ||
      !ingot_paneled_only_by(&store->access, along) || !ingot_paneled_only_by(&load->access, lines))
    return false;
  kernel->form = FORM_PACK;
  kernel->vector_axis = along;
  kernel->row_axis = lines;
  kernel->cycles = PACK_CYCLES * (double)ingot_role_size(kernel, AXIS_PARALLEL) / lanes;
  return true;
}

void ingot_plan_sort(Kernel *kernel) {
  kernel->row_axis = ingot_add_idle_axis(kernel);
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (kernel->axes[axis].role == AXIS_REDUCE) kernel->vector_axis = axis;
    if (kernel->axes[axis].role == AXIS_SERIAL) kernel->row_axis = axis;
  }
  double length = (double)ingot_role_size(kernel, AXIS_REDUCE), count = (double)ingot_role_size(kernel, AXIS_SERIAL);
  kernel->cycles =
      (double)ingot_role_size(kernel, AXIS_PARALLEL) * (RANK_CYCLES * length + HEAP_CYCLES * count * log2(length));
}
