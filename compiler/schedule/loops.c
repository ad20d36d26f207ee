/* A kernel as plain loops over vectors. A reduction keeps several totals going at once, to hide the latency of an add:
 * for neighbouring results where the vectors run along a kept axis, and for one result where they run along the sum.
 * Results that share a factor, as those of a depthwise convolution do, are neighbours too, and then load it once. */
#include "schedule/scheduler.h"

#include <math.h>
#include <stdlib.h>

enum {
  COSTLY_TERM = 16, /* terms that cost this much hide the latency themselves */
  MOST_JAMMED = 2,  /* axes, beside the vector axis, along which results are computed together */
  LONGEST_JAM = 7,
  SHORT_STENCIL = 27
};

typedef struct {
  Scheduler *scheduler;
  int unroll;    /* vectors */
  int64_t block; /* of the vector axis, for a task */
  Nest jammed;   /* each level's block is how many results along that axis are computed together */
} Looper;

/* Adds what happens for `vectors` vectors from the current index, each with `lanes` lanes that count. */
typedef void Piece(const Looper *looper, int vectors, int lanes);

static void add_piece_at(const Looper *looper, Piece *piece, int64_t first, int vectors, int lanes) {
  Scheduler *scheduler = looper->scheduler;
  Statement *outside = scheduler->scope;
  scheduler->index[scheduler->kernel->vector_axis] = ingot_enter_loop(scheduler, "", first, first + 1, 1, LOOP_SERIAL);
  piece(looper, vectors, lanes);
  scheduler->scope = outside;
}

/* Covers the current block of the vector axis: groups of vectors, the vectors left, then the lanes left. */
static void cover_vector_axis(const Looper *looper, Piece *piece) {
  Scheduler *scheduler = looper->scheduler;
  Statement *outside = scheduler->scope;
  int axis = scheduler->kernel->vector_axis, lanes = scheduler->architecture->lanes;
  int64_t extent = scheduler->kernel->axes[axis].extent, step = (int64_t)looper->unroll * lanes,
          whole = extent / step * step;
  int vectors_left = (int)(extent - whole) / lanes, lanes_left = (int)(extent % lanes);
  const Expression *start = scheduler->index[axis];
  if (whole) {
    ingot_enter_block(scheduler, axis, ingot_axis_name(scheduler, axis, looper->unroll > 1 ? "_group" : ""),
                      looper->block, step, whole);
    piece(looper, looper->unroll, lanes);
    scheduler->scope = outside;
  }
  scheduler->index[axis] = start;
  if (whole < extent) ingot_enter_last_block(scheduler, axis, looper->block);
  if (vectors_left) add_piece_at(looper, piece, whole, vectors_left, lanes);
  if (lanes_left) add_piece_at(looper, piece, extent - lanes_left, 1, lanes_left);
  scheduler->scope = outside;
  scheduler->index[axis] = start;
}

static const char *total_name(const Scheduler *scheduler, int id) {
  int number = 0;
  for (int earlier = 0; earlier < id; earlier++)
    number += scheduler->kernel->instructions[earlier].kind == INSTRUCTION_REDUCE;
  return ingot_format(scheduler->context, "%s%.0d",
                      scheduler->kernel->instructions[id].op == OP_SUM ? "sum" : "largest", number);
}

static const Expression *total_at(const Scheduler *scheduler, int id, const Expression *index) {
  return PAIR(scheduler->context, EXPRESSION_ITEM, ingot_name(scheduler->context, total_name(scheduler, id)), index);
}

static int64_t jammed_results(const Looper *looper) {
  int64_t count = 1;
  for (int i = 0; i < looper->jammed.count; i++)
    count *= looper->jammed.levels[i].block;
  return count;
}

static void declare_totals(Scheduler *scheduler, int64_t count) {
  for (int id = 0; id < scheduler->kernel->instruction_count; id++) {
    const Instruction *reduction = &scheduler->kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    double lowest = reduction->type == TYPE_FLOAT ? -INFINITY : INT32_MIN;
    Expression start = {
        .kind = EXPRESSION_CONSTANT, .type = reduction->type, .real = reduction->op == OP_SUM ? 0 : lowest};
    ingot_let(
        scheduler,
        (Statement){.name = total_name(scheduler, id), .local = LOCAL_TOTALS, .type = reduction->type, .number = count},
        ingot_expression(scheduler->context, start, 0, NULL));
  }
}

/* Enters a loop over some neighbours along an axis, and gives their number among all the totals. */
static const Expression *enter_neighbours(Scheduler *scheduler, const char *name, Level level, int64_t step,
                                          const Expression *outer, LoopMode mode) {
  Context *context = scheduler->context;
  const Expression *neighbour = ingot_enter_loop(scheduler, name, 0, level.block, 1, mode);
  if (level.block > 1)
    scheduler->index[level.axis] = ingot_let_index(scheduler, ingot_axis_name(scheduler, level.axis, ""),
                                                   ingot_plus(context, scheduler->index[level.axis], neighbour, step));
  return ingot_plus(context, ingot_plus(context, NULL, outer, level.block), neighbour, 1);
}

/* The inner or the outer body once for each of some neighbouring vectors, each with a total of its own. */
static void add_for_neighbours(const Looper *looper, bool inner, int vectors, int lanes) {
  static const char *const names[MOST_JAMMED] = {"r", "s"};
  Scheduler *scheduler = looper->scheduler, before = *scheduler;
  const Kernel *kernel = scheduler->kernel;
  LoopMode mode =
      kernel->is_in_small_step || ingot_body_cost(scheduler, inner) <= 2 * COSTLY_TERM ? LOOP_UNROLLED : LOOP_SERIAL;
  const Expression *number = NULL;
  for (int i = 0; i < looper->jammed.count && i < MOST_JAMMED; i++)
    number = enter_neighbours(scheduler, names[i], looper->jammed.levels[i], 1, number, mode);
  number = enter_neighbours(scheduler, "v", (Level){kernel->vector_axis, vectors}, scheduler->architecture->lanes,
                            number, mode);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].kind == INSTRUCTION_REDUCE) scheduler->values[id] = total_at(scheduler, id, number);
  ingot_add_body(scheduler, inner, lanes);
  *scheduler = before;
}

static void enter_role(const Looper *looper, AxisRole role) {
  Scheduler *scheduler = looper->scheduler;
  Nest nest = {0};
  ingot_nest_axes(&nest, scheduler->kernel, role, scheduler->kernel->vector_axis);
  for (int i = 0; i < nest.count; i++)
    if (looper->jammed.count && nest.levels[i].axis == looper->jammed.levels[0].axis)
      nest.levels[i] = looper->jammed.levels[0];
  bool is_short = ingot_role_size(scheduler->kernel, role) <= (looper->jammed.count ? SHORT_STENCIL : SHORT_SUM);
  bool unrolls = role == AXIS_REDUCE && is_short && ingot_body_cost(scheduler, true) < COSTLY_TERM;
  ingot_enter_nest(scheduler, &nest, unrolls ? LOOP_UNROLLED : LOOP_SERIAL);
}

static void map_piece(const Looper *looper, int vectors, int lanes) {
  add_for_neighbours(looper, false, vectors, lanes);
}

static void terms_piece(const Looper *looper, int vectors, int lanes) {
  add_for_neighbours(looper, true, vectors, lanes);
}

/* Neighbouring results pass through a large image in strides, which a processor's prefetcher loses. So they send for
 * what the same results of the next line will be the first to read. */
static void prefetch_next_line(const Looper *looper) {
  Scheduler *scheduler = looper->scheduler, before = *scheduler;
  const Kernel *kernel = scheduler->kernel;
  Level along = looper->jammed.levels[0];
  const Access *image = &ingot_factor(kernel, ingot_varies(&ingot_factor(kernel, 1)->access, along.axis))->access;
  const int64_t *stride = image->linear.stride;
  int line = along.axis - 1, taps = kernel->vector_axis - 2;
  if (looper->jammed.count != 1 || line < 0 || taps != along.axis + 1 || stride[taps + 1] <= 0 || stride[taps] <= 0 ||
      kernel->operands.items[image->operand].buffer->bytes <= scheduler->architecture->cache_bytes)
    return;
  int64_t lines = ingot_min(stride[line] / stride[taps], 2),
          columns = ingot_min(stride[along.axis] / stride[taps + 1], 2);
  enter_neighbours(scheduler, "r", along, 1, NULL, LOOP_UNROLLED);
  for (int64_t i = 0; i < lines * columns; i++) {
    scheduler->index[taps] = ingot_number(scheduler->context, kernel->axes[taps].extent - 1 - i / columns);
    scheduler->index[taps + 1] = ingot_number(scheduler->context, i % columns);
    ingot_add(scheduler, (Statement){.kind = STATEMENT_PREFETCH}, ingot_address(scheduler, image, ALL_AXES),
              ingot_number(scheduler->context, stride[line]));
  }
  *scheduler = before;
}

/* Adds up groups of `width` totals, in pairs, into the first. */
static void merge_totals(Scheduler *scheduler, int groups, int width) {
  Context *context = scheduler->context;
  for (int id = 0; id < scheduler->kernel->instruction_count; id++) {
    const Instruction *reduction = &scheduler->kernel->instructions[id];
    for (int gap = width; reduction->kind == INSTRUCTION_REDUCE && gap < groups * width; gap *= 2)
      for (int i = 0; i + gap < groups * width; i += (i + 1) % width ? 1 : 2 * gap - width + 1) {
        const Expression *total = total_at(scheduler, id, ingot_number(context, i));
        ingot_add(scheduler, (Statement){.kind = STATEMENT_SET}, total,
                  ingot_operate(scheduler, reduction->op, reduction->type, total,
                                total_at(scheduler, id, ingot_number(context, i + gap))));
      }
  }
}

static void results_piece(const Looper *looper, int vectors, int lanes) {
  Scheduler *scheduler = looper->scheduler;
  Statement *outside = scheduler->scope;
  if (looper->jammed.count) prefetch_next_line(looper);
  Looper summing = *looper;
  int parts = looper->jammed.count ? 1 : scheduler->kernel->partial_sums;
  if (parts > 1) summing.jammed = (Nest){{{scheduler->kernel->vector_axis - 1, parts}}, 1};
  declare_totals(scheduler, vectors * jammed_results(&summing));
  enter_role(&summing, AXIS_REDUCE);
  add_for_neighbours(&summing, true, vectors, lanes);
  scheduler->scope = outside;
  merge_totals(scheduler, parts, vectors);
  add_for_neighbours(looper, false, vectors, lanes);
}

static void reduce_across_lanes(const Looper *looper) {
  Scheduler *scheduler = looper->scheduler;
  Context *context = scheduler->context;
  Statement *outside = scheduler->scope;
  declare_totals(scheduler, looper->unroll);
  enter_role(looper, AXIS_REDUCE);
  cover_vector_axis(looper, terms_piece);
  scheduler->scope = outside;
  merge_totals(scheduler, looper->unroll, 1);
  for (int id = 0; id < scheduler->kernel->instruction_count; id++) {
    const Instruction *reduction = &scheduler->kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    const Expression *total = total_at(scheduler, id, ingot_number(context, 0));
    if (scheduler->architecture->lanes > 1)
      ingot_add(scheduler, (Statement){.kind = STATEMENT_SET}, total,
                MAKE(context,
                     ((Expression){.kind = EXPRESSION_ACROSS_LANES, .op = reduction->op, .type = reduction->type}),
                     total));
  }
  add_for_neighbours(looper, false, 1, 1);
}

/* Whether a step along a kept axis is one along a summed axis too, as in a window. */
static bool slides(const Kernel *kernel, const Access *access, int axis) {
  for (int other = 0; other < kernel->axis_count; other++)
    if (kernel->axes[other].role == AXIS_REDUCE && access->linear.stride[other] &&
        access->linear.stride[axis] % access->linear.stride[other] == 0 &&
        llabs(access->linear.stride[axis] / access->linear.stride[other]) < kernel->axes[other].extent)
      return true;
  return false;
}

/* Takes the innermost axes along which one factor stays and the other slides. */
static void choose_jammed(Looper *looper) {
  const Kernel *kernel = looper->scheduler->kernel;
  if (kernel->flops == 0 || kernel->axes[kernel->vector_axis].role != AXIS_PARALLEL ||
      ingot_count_reductions(kernel) != 1 || ingot_body_cost(looper->scheduler, true) > 3)
    return;
  const Access *a = &ingot_factor(kernel, 0)->access, *b = &ingot_factor(kernel, 1)->access;
  int64_t room = looper->scheduler->architecture->registers * 3 / 5;
  for (int axis = kernel->vector_axis - 1; axis >= 0 && looper->jammed.count < MOST_JAMMED; axis--) {
    int64_t extent = kernel->axes[axis].extent, block = ingot_min(ingot_min(extent, LONGEST_JAM), room);
    bool shares = !ingot_varies(a, axis) ? slides(kernel, b, axis) : !ingot_varies(b, axis) && slides(kernel, a, axis);
    if (kernel->axes[axis].role != AXIS_PARALLEL || !shares || (looper->jammed.count && block < extent)) continue;
    for (int64_t even = block; block < extent && 2 * even > block; even--)
      if (extent % even == 0) block = even;
    if (block < 2) continue;
    looper->jammed.levels[looper->jammed.count++] = (Level){axis, block};
    room = block < extent ? 0 : room / block;
  }
}

static int count_totals(const Looper *looper) {
  const Scheduler *scheduler = looper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  const Axis *axis = &kernel->axes[kernel->vector_axis];
  int64_t vectors = axis->extent / scheduler->architecture->lanes, terms = ingot_role_size(kernel, AXIS_REDUCE);
  if (axis->role == AXIS_REDUCE) terms /= scheduler->architecture->lanes;
  bool is_overlapped = terms <= SHORT_SUM && kernel->partial_sums < 2 && !kernel->is_in_small_step;
  if (is_overlapped || ingot_body_cost(scheduler, true) >= COSTLY_TERM || vectors < 2 || jammed_results(looper) > 2)
    return 1;
  return vectors % MOST_TOTALS && vectors % 3 == 0 ? 3 : (int)ingot_min(vectors, MOST_TOTALS);
}

static void add_results(const Looper *looper) {
  const Kernel *kernel = looper->scheduler->kernel;
  if (kernel->axes[kernel->vector_axis].role == AXIS_REDUCE)
    reduce_across_lanes(looper);
  else
    cover_vector_axis(looper, ingot_count_reductions(kernel) ? results_piece : map_piece);
}

void ingot_schedule_loops(Scheduler *scheduler) {
  const Kernel *kernel = scheduler->kernel;
  int axis = kernel->vector_axis;
  Looper looper = {.scheduler = scheduler, .block = kernel->axes[axis].extent};
  choose_jammed(&looper);
  looper.unroll = count_totals(&looper);
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, axis);
  for (int i = 0; i < nest.count; i++)
    for (int j = 0; j < looper.jammed.count; j++)
      if (nest.levels[i].axis == looper.jammed.levels[j].axis) nest.levels[i] = looper.jammed.levels[j];
  if (kernel->axes[axis].role == AXIS_PARALLEL) {
    /* Tasks that share a cache line would fight over it. */
    int64_t unit =
        ingot_round_up(INGOT_ALIGNMENT / sizeof(float), (int64_t)looper.unroll * scheduler->architecture->lanes);
    looper.block = ingot_task_block(kernel, &nest, axis, unit, looper.block + unit);
    nest.levels[nest.count++] = (Level){axis, looper.block};
  }
  ingot_add_invariants(scheduler);
  ingot_enter_nest(scheduler, &nest, LOOP_TASKS);
  enter_role(&looper, AXIS_SERIAL);

  Level *first = &looper.jammed.levels[0];
  int64_t extent = kernel->axes[first->axis].extent, rest = looper.jammed.count ? extent % first->block : 0;
  Statement *outside = scheduler->scope;
  const Expression *whole = ingot_number(scheduler->context, extent - rest);
  if (rest)
    ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_IF},
                      PAIR(scheduler->context, EXPRESSION_LESS, scheduler->index[first->axis], whole), NULL);
  add_results(&looper);
  if (!rest) return;
  scheduler->scope = outside;
  ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_ELSE}, NULL, NULL);
  scheduler->index[first->axis] = whole;
  first->block = rest;
  add_results(&looper);
}
