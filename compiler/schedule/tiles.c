/* A contraction as register tiles, with exact ones at the edges.
 *
 * A block of A's rows stays in the second-level cache while each panel of B in turn meets all of them. Nothing is cut
 * along the sum, so each result is finished, and goes through its epilogue, while it is still in a register. */
#include "schedule/scheduler.h"

#include <math.h>

enum {
  LONG_SUM = 64,       /* terms that take long enough for a prefetch to arrive */
  CHEAP_EPILOGUE = 24, /* up to this cost it is unrolled */
  SHORT_LOOP = 7,      /* and so is an inner loop of up to this many terms */
  SHORT_SMALL_LOOP = 4 /* or this many dot products, where code takes flash */
};

typedef struct {
  Scheduler *scheduler;
  const Access *a, *b;
  int64_t row_block;
  bool far_panels;             /* B is too large for the cache, and each of its panels meets one block of rows */
  const Expression *first_row; /* of the current block */
  int vectors, last_lanes;     /* of the tiles being printed */
} Tiler;

static int reduce_axes(const Kernel *kernel) {
  int axes = 0;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    axes |= (kernel->axes[axis].role == AXIS_REDUCE) << axis;
  return axes;
}

/* Where a factor's part in the current tile begins. */
static const Expression *tile_origin(const Scheduler *scheduler, const Access *access) {
  return ingot_address(scheduler, access, ~reduce_axes(scheduler->kernel));
}

static const Expression *let_origin(Scheduler *scheduler, const char *name, const Access *access) {
  return ingot_let(scheduler,
                   (Statement){.name = name, .local = LOCAL_POINTER, .storage = ingot_storage_of(scheduler, access)},
                   tile_origin(scheduler, access));
}

static int64_t vector_offset(const Tiler *tiler, int vector) {
  const Scheduler *scheduler = tiler->scheduler;
  int64_t step = scheduler->architecture->lanes * ingot_lane_stride(tiler->b, scheduler->kernel->vector_axis);
  int64_t column = vector * step, width = tiler->b->panel_width;
  return width ? column / width * tiler->b->panel_stride + column % width : column;
}

/* Enters a loop over some of the current tile's rows or vectors, and gives their number in the tile. */
static const Expression *enter_part(Scheduler *scheduler, int axis, int first, int end, LoopMode mode) {
  bool is_row = axis == scheduler->kernel->row_axis;
  const Expression *number = ingot_enter_loop(scheduler, is_row ? "r" : "v", first, end, 1, mode);
  const Expression *index =
      ingot_plus(scheduler->context, scheduler->index[axis], number, is_row ? 1 : scheduler->architecture->lanes);
  scheduler->index[axis] = ingot_let_index(scheduler, ingot_axis_name(scheduler, axis, ""), index);
  return number;
}

static void add_epilogue_vectors(Scheduler *scheduler, const Expression *row, int first, int end, int lanes,
                                 LoopMode mode) {
  Scheduler before = *scheduler;
  const Expression *vector = enter_part(scheduler, scheduler->kernel->vector_axis, first, end, mode);
  for (int id = 0; id < scheduler->kernel->instruction_count; id++)
    if (scheduler->kernel->instructions[id].kind == INSTRUCTION_REDUCE)
      scheduler->values[id] = PAIR(scheduler->context, EXPRESSION_ITEM, row, vector);
  ingot_add_body(scheduler, false, lanes);
  *scheduler = before;
}

static void add_epilogue(const Tiler *tiler, int rows) {
  Scheduler *scheduler = tiler->scheduler, before = *scheduler;
  int lanes = scheduler->architecture->lanes, whole = tiler->vectors - (tiler->last_lanes < lanes);
  LoopMode mode = ingot_body_cost(scheduler, false) <= CHEAP_EPILOGUE ? LOOP_UNROLLED : LOOP_SERIAL;
  const Expression *number = enter_part(scheduler, scheduler->kernel->row_axis, 0, rows, mode);
  const Expression *row = PAIR(scheduler->context, EXPRESSION_ITEM, ingot_name(scheduler->context, "sums"), number);
  if (whole) add_epilogue_vectors(scheduler, row, 0, whole, lanes, mode);
  if (whole < tiler->vectors) add_epilogue_vectors(scheduler, row, whole, tiler->vectors, tiler->last_lanes, mode);
  *scheduler = before;
}

/* Gives each row the pointer that it is read from. Rows that are not evenly spaced have one each. */
static void locate_rows(const Tiler *tiler, int rows, const Expression **pointers) {
  Scheduler *scheduler = tiler->scheduler;
  const Expression **index = &scheduler->index[scheduler->kernel->row_axis], *first = *index;
  for (int row = 0; row < rows; row++) {
    *index = ingot_shift(scheduler->context, first, row);
    pointers[row] = tiler->a->wrap.jump
                        ? let_origin(scheduler, ingot_format(scheduler->context, "row%d", row), tiler->a)
                    : row ? pointers[0]
                          : let_origin(scheduler, "a", tiler->a);
  }
  *index = first;
}

/* Where a result is too large for the cache, what the epilogue will touch is sent for while the sum is still running.
 */
static void prefetch_epilogue(const Tiler *tiler, int rows) {
  Scheduler *scheduler = tiler->scheduler, before = *scheduler;
  const Kernel *kernel = scheduler->kernel;
  int64_t bytes = ingot_role_size(kernel, AXIS_PARALLEL) * (int64_t)sizeof(float);
  if (scheduler->kernel->group || bytes <= scheduler->architecture->cache_bytes / 2 ||
      ingot_role_size(kernel, AXIS_REDUCE) < LONG_SUM || rows == 1)
    return;
  enter_part(scheduler, kernel->row_axis, 0, rows, LOOP_SERIAL);
  bool *done = NEW(scheduler->context, bool, kernel->operands.count);
  for (int id = kernel->instruction_count - 1; id >= 0; id--) {
    const Instruction *instruction = &kernel->instructions[id];
    const Access *access = &instruction->access;
    bool in_memory = instruction->kind == INSTRUCTION_LOAD || ingot_is_store(instruction);
    if (!in_memory || instruction->inner || done[access->operand] || !ingot_varies(access, kernel->row_axis) ||
        (!ingot_is_store(instruction) && ingot_lane_stride(access, kernel->vector_axis) != 1))
      continue;
    done[access->operand] = true;
    ingot_add(scheduler, (Statement){.kind = STATEMENT_PREFETCH}, ingot_address(scheduler, access, ALL_AXES), NULL);
  }
  *scheduler = before;
}

/* The tiles of a block each send for a part of the next panel, so that its first tile does not wait for memory. Returns
 * the bytes to advance with each term, or 0. */
static int64_t start_prefetching(const Tiler *tiler, int rows, const Expression *b) {
  Scheduler *scheduler = tiler->scheduler;
  Context *context = scheduler->context;
  const Kernel *kernel = scheduler->kernel;
  int64_t tiles = ingot_min(tiler->row_block, kernel->axes[kernel->row_axis].extent) / rows;
  if (!tiler->far_panels || rows != kernel->tile.rows || tiles < 2) return 0;
  int64_t bytes = ingot_storage_bytes(ingot_storage_of(scheduler, tiler->b));
  int64_t step = ingot_ceil_div(tiler->b->panel_width * bytes, tiles), depth = ingot_role_size(kernel, AXIS_REDUCE);
  const Expression *row = ingot_plus(context, scheduler->index[kernel->row_axis], tiler->first_row, -1);
  const Expression *distance = ingot_plus(context, ingot_number(context, tiler->b->panel_stride * bytes),
                                          ingot_divide(context, EXPRESSION_QUOTIENT, row, rows), step * depth);
  ingot_add(scheduler, (Statement){.kind = STATEMENT_LET, .name = "ahead", .local = LOCAL_AHEAD}, b, distance);
  return step;
}

/* Of `count` terms, in a tile of ints. */
static const Expression *load_factor(const Tiler *tiler, const Access *access, const Expression *pointer,
                                     int64_t offset, int lanes, int count) {
  const Scheduler *scheduler = tiler->scheduler;
  Context *context = scheduler->context;
  const Expression *term = ingot_offset(scheduler, access, reduce_axes(scheduler->kernel), offset);
  const Expression *address = PAIR(context, EXPRESSION_ADDRESS, pointer, term);
  if (!scheduler->kernel->group) return ingot_load_at(scheduler, access, address, lanes);
  return access == tiler->a ? CALL(context, "ingot_load_terms", address, ingot_number(context, count))
                            : CALL(context, "ingot_load_weights", address);
}

static void add_term(const Tiler *tiler, Statement term, const Expression **a, const Expression *b, int count) {
  Scheduler *scheduler = tiler->scheduler;
  int64_t row_step = tiler->a->wrap.jump ? 0 : ingot_lane_stride(tiler->a, scheduler->kernel->row_axis);
  int overlap = count < scheduler->kernel->group
                    ? (int)scheduler->kernel->operands.items[tiler->b->operand].buffer->interleaving.overlap
                    : 0;
  for (int row = 0; row < term.rows; row++)
    PUSH(scheduler->context, term.values,
         load_factor(tiler, tiler->a, a[row], row * row_step - overlap, 1, count + overlap));
  for (int vector = 0; vector < term.vectors; vector++) {
    int lanes = vector + 1 < term.vectors || tiler->b->padded ? scheduler->architecture->lanes : tiler->last_lanes;
    PUSH(scheduler->context, term.values, load_factor(tiler, tiler->b, b, vector_offset(tiler, vector), lanes, count));
  }
  ingot_add(scheduler, term, NULL, NULL);
}

/* A core that runs one instruction at a time pays for each turn of a loop, and in flash for each copy of its body. */
static LoopMode mode_of_sum(const Tiler *tiler, int rows, int64_t turns) {
  const Kernel *kernel = tiler->scheduler->kernel;
  if (!kernel->group || !tiler->scheduler->architecture->is_small)
    return turns <= SHORT_LOOP ? LOOP_UNROLLED : LOOP_SERIAL;
  if (rows < kernel->tile.rows) return LOOP_SERIAL;
  return turns <= SHORT_SMALL_LOOP ? LOOP_UNROLLED : turns % 4 ? LOOP_SERIAL : LOOP_IN_FOURS;
}

/* The innermost loop takes whole groups of terms, and what is left follows it. */
static void add_sum(const Tiler *tiler, Statement tile, const Expression **a, const Expression *b,
                    int64_t prefetch_step) {
  Scheduler *scheduler = tiler->scheduler;
  const Kernel *kernel = scheduler->kernel;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_REDUCE, kernel->vector_axis);
  int axis = nest.count ? nest.levels[--nest.count].axis : MAX_AXES - 1, group = (int)ingot_max(kernel->group, 1);
  int64_t extent = axis < kernel->axis_count ? kernel->axes[axis].extent : 1, whole = extent / group * group;
  ingot_enter_nest(scheduler, &nest, LOOP_SERIAL);
  Statement *outside = scheduler->scope;
  tile.kind = STATEMENT_TERM;
  tile.name = "factors"; /* which it declares */
  if (whole) {
    scheduler->index[axis] = ingot_enter_loop(scheduler, extent > 1 ? ingot_axis_name(scheduler, axis, "") : "", 0,
                                              whole, group, mode_of_sum(tiler, tile.rows, whole / group));
    if (prefetch_step)
      ingot_add(scheduler, (Statement){.kind = STATEMENT_PREFETCH, .number = prefetch_step},
                ingot_name(scheduler->context, "ahead"), NULL);
    add_term(tiler, tile, a, b, group);
  }
  scheduler->scope = outside;
  if (whole == extent) return;
  scheduler->index[axis] = ingot_enter_loop(scheduler, "", whole, extent, group, LOOP_SERIAL);
  add_term(tiler, tile, a, b, (int)(extent - whole));
}

static void add_tile(const Tiler *tiler, int rows) {
  Scheduler *scheduler = tiler->scheduler;
  Statement *outside = scheduler->scope;
  const Expression *a[MAX_TILE_ROWS];
  locate_rows(tiler, rows, a);
  const Expression *b = let_origin(scheduler, "b", tiler->b);
  prefetch_epilogue(tiler, rows);
  int64_t prefetch_step = start_prefetching(tiler, rows, b);
  Statement tile = {.kind = STATEMENT_TILE,
                    .name = "sums",
                    .type = ingot_factor(scheduler->kernel, 0)->type,
                    .rows = rows,
                    .vectors = tiler->vectors};
  ingot_enter_scope(scheduler, tile, NULL, NULL);
  add_sum(tiler, tile, a, b, prefetch_step);
  scheduler->scope = outside;
  add_epilogue(tiler, rows);
}

static const Access *result_of(const Kernel *kernel) {
  return &kernel->instructions[kernel->instruction_count - 1].access;
}

/* The strides that the host's tile routines take, as TileSteps in engine/routines.h. */
static void declare_steps(const Tiler *tiler) {
  Context *context = tiler->scheduler->context;
  const Kernel *kernel = tiler->scheduler->kernel;
  LIST(int64_t) steps = {0};
  PUSH(context, steps, tiler->a->linear.stride[kernel->row_axis]);
  PUSH(context, steps, result_of(kernel)->linear.stride[kernel->row_axis]);
  PUSH(context, steps, tiler->last_lanes);
  for (int vector = 0; vector < MAX_TILE_VECTORS; vector++)
    PUSH(context, steps, vector_offset(tiler, vector));
  bool is_apart = kernel->group == 1 && tiler->a->linear.stride[kernel->vector_axis - 1] != 1;
  PUSH(context, steps, __builtin_popcount((unsigned)reduce_axes(kernel)) + is_apart);
  for (int i = 0; is_apart && i < 3; i++) /* dot products then run along a sum of one term */
    PUSH(context, steps, 1);
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--) {
    if (kernel->axes[axis].role != AXIS_REDUCE) continue;
    PUSH(context, steps, kernel->axes[axis].extent);
    PUSH(context, steps, tiler->a->linear.stride[axis]);
    PUSH(context, steps, tiler->b->linear.stride[axis]);
  }
  Statement table = {.name = "steps", .local = LOCAL_TABLE};
  for (int i = 0; i < steps.count; i++)
    PUSH(context, table.values, ingot_number(context, steps.items[i]));
  ingot_let(tiler->scheduler, table, NULL);
}

static void call_host_tiles(const Tiler *tiler, int rows, const Expression *count) {
  Scheduler *scheduler = tiler->scheduler;
  Context *context = scheduler->context;
  ingot_add(scheduler, (Statement){.kind = STATEMENT_DO},
            CALL(context,
                 ingot_format(context, "%s_%dx%d", scheduler->kernel->group ? "dots" : "tiles", rows, tiler->vectors),
                 ingot_address(scheduler, result_of(scheduler->kernel), ALL_AXES), tile_origin(scheduler, tiler->a),
                 tile_origin(scheduler, tiler->b), count, ingot_name(context, "steps")),
            NULL);
}

/* One panel of B against the current block of rows. */
static void add_column(const Tiler *tiler) {
  Scheduler *scheduler = tiler->scheduler, before = *scheduler;
  Context *context = scheduler->context;
  int axis = scheduler->kernel->row_axis, rows = scheduler->kernel->tile.rows;
  int64_t extent = scheduler->kernel->axes[axis].extent, whole = extent / rows * rows, block = tiler->row_block;
  bool hosted = scheduler->architecture->hosted;
  if (hosted) {
    const Expression *left = ingot_plus(context, ingot_number(context, whole), scheduler->index[axis], -1);
    if (scheduler->index[axis]) left = CALL(context, "least", left, ingot_number(context, block));
    declare_steps(tiler);
    call_host_tiles(tiler, rows, ingot_divide(context, EXPRESSION_QUOTIENT, left, rows));
  } else {
    ingot_enter_block(scheduler, axis, ingot_axis_name(scheduler, axis, "_tile"), block, rows, whole);
    add_tile(tiler, rows);
  }
  *scheduler = before;
  if (whole == extent) return;
  ingot_enter_last_block(scheduler, axis, block);
  scheduler->index[axis] = ingot_number(context, whole);
  if (hosted)
    call_host_tiles(tiler, (int)(extent - whole), ingot_number(context, 1));
  else
    add_tile(tiler, (int)(extent - whole));
  *scheduler = before;
}

/* The elements that a factor has for one index of the axes that both factors share. */
static double footprint(const Tiler *tiler, const Access *access) {
  const Kernel *kernel = tiler->scheduler->kernel;
  double count = 1, span = 1;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    bool shared =
        kernel->axes[axis].role == AXIS_PARALLEL && ingot_varies(tiler->a, axis) && ingot_varies(tiler->b, axis);
    if (shared || !ingot_varies(access, axis)) continue;
    count *= (double)kernel->axes[axis].extent;
    span += (double)(kernel->axes[axis].extent - 1) * fabs((double)ingot_lane_stride(access, axis));
  }
  return access->panel_width ? count : fmin(count, span);
}

/* B's own axes go outermost. Inside them, the factor that is read again for each part of the other is whichever makes
 * less traffic beyond the cache. */
static Nest plan_nest(Tiler *tiler, int64_t width) {
  const Kernel *kernel = tiler->scheduler->kernel;
  int64_t cached = tiler->scheduler->architecture->cache_bytes / 2 / (int64_t)sizeof(float);
  Level columns = {kernel->vector_axis, width};
  Nest nest = {0}, rows = {0};
  double row_blocks = 1;
  for (int axis = 0; axis < kernel->row_axis; axis++) {
    Nest *part = ingot_varies(tiler->b, axis) ? &nest : &rows;
    part->levels[part->count++] = (Level){axis, 1};
    if (part == &rows) row_blocks *= (double)kernel->axes[axis].extent;
  }
  Nest all = {{columns}, 1};
  ingot_nest_axes(&all, kernel, AXIS_PARALLEL, kernel->row_axis);
  tiler->row_block = ingot_task_block(kernel, &all, kernel->row_axis, kernel->tile.rows,
                                      cached / ingot_role_size(kernel, AXIS_REDUCE));
  rows.levels[rows.count++] = (Level){kernel->row_axis, tiler->row_block};
  row_blocks *= (double)ingot_ceil_div(kernel->axes[kernel->row_axis].extent, tiler->row_block);

  double a = footprint(tiler, tiler->a), b = footprint(tiler, tiler->b);
  double a_again = a > (double)cached ? a * (double)ingot_ceil_div(kernel->axes[columns.axis].extent, width) : a;
  bool columns_first = b > (double)cached && a_again < b * row_blocks;
  tiler->far_panels = b > 2.0 * (double)cached && tiler->b->panel_width == width && rows.count == 1;
  if (columns_first) nest.levels[nest.count++] = columns;
  for (int i = 0; i < rows.count; i++)
    nest.levels[nest.count++] = rows.levels[i];
  if (!columns_first) nest.levels[nest.count++] = columns;
  return nest;
}

void ingot_schedule_tiles(Scheduler *scheduler) {
  Context *context = scheduler->context;
  const Kernel *kernel = scheduler->kernel;
  int lanes = scheduler->architecture->lanes, axis = kernel->vector_axis;
  int64_t columns = kernel->axes[axis].extent, width = (int64_t)kernel->tile.vectors * lanes,
          whole = columns / width * width;
  Tiler tiler = {scheduler, &ingot_factor(kernel, 0)->access, &ingot_factor(kernel, 1)->access,
                 .vectors = kernel->tile.vectors, .last_lanes = lanes};

  Nest nest = plan_nest(&tiler, width);
  if (!scheduler->architecture->hosted) ingot_add_invariants(scheduler);
  ingot_enter_nest(scheduler, &nest, LOOP_TASKS);
  tiler.first_row = scheduler->index[kernel->row_axis];
  Statement *outside = scheduler->scope;
  if (whole && whole < columns)
    ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_IF},
                      PAIR(context, EXPRESSION_LESS, scheduler->index[axis], ingot_number(context, whole)), NULL);
  if (whole) add_column(&tiler);
  if (whole == columns) return;
  scheduler->scope = outside;
  if (whole) ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_ELSE}, NULL, NULL);
  scheduler->index[axis] = ingot_number(context, whole);
  tiler.vectors = (int)ingot_ceil_div(columns - whole, lanes);
  tiler.last_lanes = (int)((columns - 1) % lanes + 1);
  add_column(&tiler);
}
