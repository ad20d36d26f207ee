/* From a kernel's body to its loops: which axes merge, which one gets the vectors, and in what order they nest. */
#include "lower/builder.h"

#include <math.h>
#include <stdlib.h>

/* Estimates, in cycles. */
enum { FEW_VECTORS = 8, FEWEST_TERMS = 4 }; /* of results that need partial sums, and in each of those */

static const double LOOP_CYCLES = 2, VECTOR_ACCESS_CYCLES = 1.5, SPLAT_CYCLES = 0.5, ACROSS_LANES_CYCLES = 6,
                    ADD_CYCLES = 4;

/* The factors of a contraction are mostly in the nearest cache, and the product is fused with the sum. */
static const double CONTRACTION_DISCOUNT = 0.4;

static void locate_all(Builder *builder) {
  static const Layout single_axis = {.stride = {1}};
  Kernel *kernel = &builder->kernel;
  for (int i = 0; i < kernel->instruction_count; i++) {
    Instruction *instruction = &kernel->instructions[i];
    if (!ingot_has_access(instruction)) continue;
    const Value *value = builder->flat[i] ? NULL : builder->targets[i];
    ingot_refresh_index(&builder->space, &builder->indices[i]);
    instruction->access = ingot_access_at(&builder->space, &builder->indices[i], value ? &value->shape : NULL,
                                          value ? &value->layout : &single_axis);
    builder->step_strides[i] = instruction->access.linear.stride[0];
    instruction->access.linear.stride[0] = 0;
  }
  kernel->axis_count = builder->space.count;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    kernel->axes[axis] = builder->space.axes[axis];
  kernel->axes[0].extent = 1;
}

/* An axis that is a whole number of panels becomes two, both with plain strides. */
static bool split_at_panels(Builder *builder, bool summed_only) {
  for (int i = 0; i < builder->kernel.instruction_count; i++) {
    const Access *access = &builder->instructions[i].access;
    int axis = access->panel_width ? ingot_sole_axis(&access->paneled) : -1;
    if (axis < 0 || (summed_only && builder->kernel.axes[axis].role != AXIS_REDUCE)) continue;
    if (ingot_split_axis(&builder->space, axis, access->panel_width) >= 0) return true;
  }
  return false;
}

static bool continues(const Kernel *kernel, int outer, int inner) {
  if (outer == inner || !ingot_is_loop(kernel, outer) || !ingot_is_loop(kernel, inner) ||
      kernel->axes[outer].role != kernel->axes[inner].role)
    return false;
  int64_t extent = kernel->axes[inner].extent;
  for (int i = 0; i < kernel->instruction_count; i++) {
    const Access *access = &kernel->instructions[i].access;
    if (access->linear.stride[outer] != access->linear.stride[inner] * extent ||
        access->paneled.stride[outer] != access->paneled.stride[inner] * extent)
      return false;
  }
  return true;
}

/* An axis that is merged away is left with extent 1. */
static void merge_axes(Kernel *kernel, int kept) {
  for (bool merged = true; merged;) {
    merged = false;
    for (int inner = kernel->axis_count - 1; inner >= 0; inner--) {
      for (int outer = kernel->axis_count - 1; outer >= 0; outer--) {
        if (outer == kept || !continues(kernel, outer, inner)) continue;
        kernel->axes[inner].extent *= kernel->axes[outer].extent;
        kernel->axes[outer].extent = 1;
        for (int i = 0; i < kernel->instruction_count; i++)
          kernel->instructions[i].access.linear.stride[outer] = kernel->instructions[i].access.paneled.stride[outer] =
              0;
        merged = true;
      }
    }
  }
}

/* Whether the lanes of a vector along the axis are evenly spaced and, for a store, distinct. */
static bool suits_vectors(const Instruction *instruction, int axis, int lanes) {
  const Access *access = &instruction->access;
  if (instruction->kind == INSTRUCTION_INDEX) return !ingot_varies(access, axis);
  if (instruction->kind == INSTRUCTION_ADD_TO && !ingot_varies(access, axis)) return false;
  if (!access->paneled.stride[axis]) return true;
  for (int other = 0; other < MAX_AXES; other++)
    if (other == axis ? access->paneled.stride[other] != 1 : access->paneled.stride[other] % lanes != 0) return false;
  return access->paneled.offset % lanes == 0;
}

static double instruction_cycles(const Instruction *instruction, KernelForm form, int axis, double lanes_used) {
  if (instruction->kind == INSTRUCTION_CONSTANT) return 0;
  if (instruction->kind == INSTRUCTION_APPLY) return ingot_ops[instruction->op].cost / 2.5;
  if (instruction->kind == INSTRUCTION_REDUCE || instruction->kind == INSTRUCTION_IOTA) return 1;
  int64_t stride = ingot_lane_stride(&instruction->access, axis);
  double cycles = stride == 0 ? SPLAT_CYCLES : stride == 1 ? VECTOR_ACCESS_CYCLES : VECTOR_ACCESS_CYCLES + lanes_used;
  /* A strided store extracts each lane too. In an epilogue that overlaps with the next tile's sum. */
  if (ingot_is_store(instruction) && stride != 0 && stride != 1 && form != FORM_TILE) cycles += lanes_used;
  return instruction->kind == INSTRUCTION_ADD_TO ? 2 * cycles : cycles;
}

/* The cycles of the loop form with vectors along an axis; of the epilogue alone for tiles. */
static double loop_cycles(const Kernel *kernel, int axis, const Architecture *architecture) {
  int lanes = architecture->lanes;
  int64_t extent = kernel->axes[axis].extent, vectors = ingot_ceil_div(extent, lanes);
  double share = (double)vectors / (double)extent;
  bool across_lanes = kernel->axes[axis].role == AXIS_REDUCE;
  double outer = (double)ingot_role_size(kernel, AXIS_PARALLEL) * (double)ingot_role_size(kernel, AXIS_SERIAL);
  double inner = outer * (double)ingot_role_size(kernel, AXIS_REDUCE) * share;
  /* A long sum waits for each add, unless other vectors of the axis fill the time. */
  bool chained = kernel->form != FORM_TILE && ingot_role_size(kernel, AXIS_REDUCE) > SHORT_SUM;
  double latency = chained ? inner * ADD_CYCLES / (double)ingot_min(ingot_max(extent / lanes, 1), MOST_TOTALS) : 0;
  double terms = inner; /* the discount is for loads that go with a multiply-add, which a strided one does not */
  bool loads_are_free = !architecture->integers.load_cycles;
  if (kernel->flops > 0 && (loads_are_free || ingot_factor(kernel, 0)->type == TYPE_FLOAT))
    inner *= CONTRACTION_DISCOUNT;
  double cycles = LOOP_CYCLES * (kernel->form == FORM_TILE ? 0 : inner / (double)vectors);
  if (!across_lanes) outer *= share;
  for (int i = 0; i < kernel->instruction_count; i++) {
    const Instruction *instruction = &kernel->instructions[i];
    if (extent > 1 && !suits_vectors(instruction, axis, lanes)) return INFINITY;
    bool reduces = instruction->kind == INSTRUCTION_REDUCE;
    if (reduces && across_lanes) cycles += outer * ACROSS_LANES_CYCLES;
    if ((instruction->inner || reduces) && kernel->form == FORM_TILE) continue;
    bool is_strided = instruction->inner && llabs(ingot_lane_stride(&instruction->access, axis)) > 1;
    cycles += (is_strided                      ? terms
               : instruction->inner || reduces ? inner
                                               : outer) *
              instruction_cycles(instruction, kernel->form, axis, 1 / share);
  }
  return fmax(cycles, latency);
}

static void plan_loops(Kernel *kernel, const Architecture *architecture) {
  int idle = kernel->vector_axis = ingot_add_idle_axis(kernel);
  kernel->cycles = INFINITY;
  for (int axis = idle - 1; axis >= 0; axis--) {
    double cycles = ingot_is_loop(kernel, axis) ? loop_cycles(kernel, axis, architecture) : INFINITY;
    if (cycles < kernel->cycles) {
      kernel->cycles = cycles;
      kernel->vector_axis = axis;
    }
  }
  if (kernel->vector_axis == idle) kernel->cycles = loop_cycles(kernel, idle, architecture);
}

/* Axes nest by role, and within a role the one that strides furthest is outermost. Tiles follow B through memory. */
static int64_t nesting_key(const Kernel *kernel, int axis) {
  const int64_t rank_unit = INT64_C(1) << 56;
  AxisRole role = kernel->axes[axis].role;
  if (role == AXIS_INDIRECT) return -2;
  if (axis == kernel->vector_axis) return -1;
  if (kernel->form != FORM_LOOPS && axis == kernel->row_axis) return 2 * rank_unit;
  int64_t key = 1;
  for (int i = 0; i < kernel->instruction_count; i++) {
    const Instruction *instruction = &kernel->instructions[i];
    bool counts = kernel->form != FORM_TILE || role != AXIS_REDUCE || instruction == ingot_factor(kernel, 1);
    if (counts && instruction->kind != INSTRUCTION_IOTA) key += llabs(ingot_lane_stride(&instruction->access, axis));
  }
  return key + (role == AXIS_PARALLEL ? 2 : role == AXIS_SERIAL) * rank_unit;
}

static void reorder(Affine *affine, const int *order, int count) {
  Affine old = *affine;
  for (int axis = 0; axis < MAX_AXES; axis++)
    affine->stride[axis] = axis < count ? old.stride[order[axis]] : 0;
}

static void nest_axes(Kernel *kernel) {
  int order[MAX_AXES], count = 0;
  int64_t keys[MAX_AXES] = {0};
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    bool chosen = axis == kernel->vector_axis || (kernel->form != FORM_LOOPS && axis == kernel->row_axis);
    if (kernel->axes[axis].extent == 1 && !chosen) continue;
    keys[axis] = nesting_key(kernel, axis);
    order[count++] = axis;
  }
  ingot_sort_axes(order, count, keys);
  Kernel old = *kernel;
  kernel->axis_count = count;
  for (int axis = 0; axis < count; axis++) {
    kernel->axes[axis] = old.axes[order[axis]];
    if (order[axis] == old.vector_axis) kernel->vector_axis = axis;
    if (order[axis] == old.row_axis) kernel->row_axis = axis;
  }
  for (int i = 0; i < kernel->instruction_count; i++) {
    kernel->instructions[i].access.wrap.axis = kernel->row_axis;
    reorder(&kernel->instructions[i].access.linear, order, count);
    reorder(&kernel->instructions[i].access.paneled, order, count);
  }
}

/* A sum waits for each add. With few results, only more totals can fill that time. */
static int count_partial_sums(const Kernel *kernel, const Architecture *architecture) {
  const Axis *along = &kernel->axes[kernel->vector_axis];
  int64_t vectors = ingot_ceil_div(along->extent, architecture->lanes), terms = ingot_role_size(kernel, AXIS_REDUCE);
  if (kernel->form != FORM_LOOPS || kernel->flops == 0 || architecture->hosted || architecture->is_small ||
      along->role != AXIS_PARALLEL || ingot_role_size(kernel, AXIS_PARALLEL) > along->extent || vectors > FEW_VECTORS ||
      kernel->axes[kernel->vector_axis - 1].role != AXIS_REDUCE)
    return 1;
  int64_t count = architecture->registers / 2 / ingot_min(vectors, MOST_TOTALS);
  int parts = 1;
  while (2 * parts <= count && parts < MOST_TOTALS && 2 * parts * FEWEST_TERMS <= terms &&
         kernel->axes[kernel->vector_axis - 1].extent % (2 * parts) == 0)
    parts *= 2;
  return parts;
}

bool ingot_shape_loops(Builder *builder, int vector_axis) {
  const Architecture *architecture = builder->lowering->architecture;
  Kernel *kernel = &builder->kernel;
  locate_all(builder);
  while (builder->tiled && builder->tiled->across_rows && split_at_panels(builder, true))
    locate_all(builder);
  merge_axes(kernel, vector_axis);
  if (vector_axis >= 0) {
    if (!ingot_plan_tiles(kernel, architecture, vector_axis)) return false;
    kernel->cycles += loop_cycles(kernel, vector_axis, architecture);
    if (!isfinite(kernel->cycles)) return false;
  } else if (kernel->form == FORM_SORT) {
    ingot_plan_sort(kernel);
  } else if (!ingot_plan_packing(builder, architecture->lanes)) {
    while (split_at_panels(builder, false))
      locate_all(builder);
    merge_axes(kernel, -1);
    plan_loops(kernel, architecture);
  }
  kernel->cycles += CALL_CYCLES;
  kernel->is_in_task |= architecture->is_bare;
  nest_axes(kernel);
  kernel->partial_sums = kernel->vector_axis ? count_partial_sums(kernel, architecture) : 1;
  return true;
}
