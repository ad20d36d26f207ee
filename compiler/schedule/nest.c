/* Loops, tasks and addresses. */
#include "schedule/scheduler.h"

enum { ENOUGH_TASKS = 32, TASK_CYCLES = 4000 };

Statement *ingot_add(Scheduler *scheduler, Statement statement, const Expression *first, const Expression *second) {
  statement.parent = scheduler->scope;
  if (first) PUSH(scheduler->context, statement.values, first);
  if (second) PUSH(scheduler->context, statement.values, second);
  Statement *added = ingot_duplicate(scheduler->context, &statement, 1, sizeof statement);
  PUSH(scheduler->context, scheduler->scope->body, added);
  return added;
}

void ingot_enter_scope(Scheduler *scheduler, Statement statement, const Expression *first, const Expression *second) {
  scheduler->scope = ingot_add(scheduler, statement, first, second);
}

const Expression *ingot_let(Scheduler *scheduler, Statement local, const Expression *value) {
  local.kind = STATEMENT_LET;
  ingot_add(scheduler, local, value, NULL);
  return ingot_name(scheduler->context, local.name);
}

const Expression *ingot_let_index(Scheduler *scheduler, const char *name, const Expression *value) {
  if (ingot_is_fixed(value) || value->kind == EXPRESSION_NAME) return value;
  return ingot_let(scheduler, (Statement){.name = name, .local = LOCAL_INDEX}, value);
}

const Expression *ingot_enter_loop(Scheduler *scheduler, const char *name, int64_t first, int64_t end, int64_t step,
                                   LoopMode mode) {
  Context *context = scheduler->context;
  if (first + step >= end) {
    ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_SCOPE}, NULL, NULL);
    return ingot_number(context, first);
  }
  const Expression *index = ingot_name(context, name);
  ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_LOOP, .name = name, .number = step, .mode = mode},
                    ingot_number(context, first), PAIR(context, EXPRESSION_LESS, index, ingot_number(context, end)));
  return index;
}

bool ingot_worth_threads(const Kernel *kernel) {
  return kernel->cycles >= THREAD_CYCLES && !kernel->is_in_task;
}

void ingot_nest_axes(Nest *nest, const Kernel *kernel, AxisRole role, int end) {
  for (int axis = 0; axis < end; axis++)
    if (kernel->axes[axis].role == role) nest->levels[nest->count++] = (Level){axis, 1};
}

static int64_t block_count(const Kernel *kernel, Level level) {
  return ingot_ceil_div(kernel->axes[level.axis].extent, level.block);
}

int64_t ingot_task_block(const Kernel *kernel, const Nest *outside, int axis, int64_t unit, int64_t most) {
  int64_t extent = kernel->axes[axis].extent, tasks = 1,
          blocks = ingot_ceil_div(extent, ingot_max(most / unit, 1) * unit);
  for (int i = 0; i < outside->count; i++)
    tasks *= block_count(kernel, outside->levels[i]);
  if (ingot_worth_threads(kernel)) {
    int64_t wanted = kernel->cycles < ENOUGH_TASKS * TASK_CYCLES ? (int64_t)kernel->cycles / TASK_CYCLES : ENOUGH_TASKS;
    blocks = ingot_max(blocks, wanted / tasks);
  }
  return ingot_round_up(ingot_ceil_div(extent, blocks), unit);
}

const char *ingot_axis_name(const Scheduler *scheduler, int axis, const char *part) {
  const Kernel *kernel = scheduler->kernel;
  if (axis == kernel->vector_axis) return ingot_format(scheduler->context, "n%s", part);
  if (kernel->form != FORM_LOOPS && axis == kernel->row_axis) return ingot_format(scheduler->context, "m%s", part);
  bool parallel = kernel->axes[axis].role == AXIS_PARALLEL;
  int number = 0;
  for (int other = 0; other < axis; other++)
    number += (kernel->axes[other].role == AXIS_PARALLEL) == parallel;
  return ingot_format(scheduler->context, "%c%.0d%s", parallel ? 'i' : 'k', number, part);
}

static const char *level_name(const Scheduler *scheduler, Level level) {
  return ingot_axis_name(scheduler, level.axis, level.block > 1 ? "_block" : "");
}

static void enter_tasks(Scheduler *scheduler, const Level *levels, int count, int64_t tasks) {
  Context *context = scheduler->context;
  const Expression *task = ingot_name(context, "task");
  ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_LOOP, .name = "task", .number = 1, .mode = LOOP_TASKS},
                    ingot_name(context, "begin"), PAIR(context, EXPRESSION_LESS, task, ingot_name(context, "end")));
  int64_t inside = scheduler->procedure->tasks = tasks;
  for (int i = 0; i < count; i++) {
    int64_t blocks = block_count(scheduler->kernel, levels[i]);
    if (blocks == 1) continue;
    const Expression *block = ingot_divide(context, EXPRESSION_QUOTIENT, task, inside / blocks);
    if (inside < tasks) block = ingot_divide(context, EXPRESSION_REMAINDER, block, blocks);
    inside /= blocks;
    scheduler->index[levels[i].axis] =
        ingot_let_index(scheduler, level_name(scheduler, levels[i]), ingot_plus(context, NULL, block, levels[i].block));
  }
}

void ingot_enter_nest(Scheduler *scheduler, const Nest *nest, LoopMode mode) {
  const Kernel *kernel = scheduler->kernel;
  int next = 0;
  int64_t tasks = 1;
  for (int i = 0; i < nest->count; i++)
    scheduler->index[nest->levels[i].axis] = NULL;
  while (mode == LOOP_TASKS && ingot_worth_threads(kernel) && next < nest->count && tasks < ENOUGH_TASKS)
    tasks *= block_count(kernel, nest->levels[next++]);
  if (tasks > 1) enter_tasks(scheduler, nest->levels, next, tasks);
  for (; next < nest->count; next++) {
    Level level = nest->levels[next];
    if (block_count(kernel, level) > 1)
      scheduler->index[level.axis] =
          ingot_enter_loop(scheduler, level_name(scheduler, level), 0, kernel->axes[level.axis].extent, level.block,
                           mode == LOOP_TASKS ? LOOP_SERIAL : mode);
  }
}

void ingot_enter_block(Scheduler *scheduler, int axis, const char *name, int64_t block, int64_t step, int64_t limit) {
  Context *context = scheduler->context;
  const Expression *start = scheduler->index[axis], *index = ingot_name(context, name);
  if (!start) {
    scheduler->index[axis] = ingot_enter_loop(scheduler, name, 0, limit, step, LOOP_SERIAL);
    return;
  }
  const Expression *condition = PAIR(context, EXPRESSION_LESS, index, ingot_shift(context, start, block));
  if (scheduler->kernel->axes[axis].extent % block)
    condition =
        PAIR(context, EXPRESSION_BOTH, condition, PAIR(context, EXPRESSION_LESS, index, ingot_number(context, limit)));
  ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_LOOP, .name = name, .number = step}, start, condition);
  scheduler->index[axis] = index;
}

void ingot_enter_last_block(Scheduler *scheduler, int axis, int64_t block) {
  Context *context = scheduler->context;
  const Expression *last = ingot_number(context, (scheduler->kernel->axes[axis].extent - 1) / block * block);
  if (scheduler->index[axis])
    ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_IF},
                      PAIR(context, EXPRESSION_EQUAL, scheduler->index[axis], last), NULL);
  else
    ingot_enter_scope(scheduler, (Statement){.kind = STATEMENT_SCOPE}, NULL, NULL);
}

static const Expression *affine_at(const Scheduler *scheduler, const Affine *affine, int axes, int64_t constant) {
  const Expression *sum = ingot_number(scheduler->context, constant);
  for (int axis = 0; axis < scheduler->kernel->axis_count; axis++)
    if ((unsigned)axes >> axis & 1)
      sum = ingot_plus(scheduler->context, sum, scheduler->index[axis], affine->stride[axis]);
  return sum;
}

const Expression *ingot_offset(const Scheduler *scheduler, const Access *access, int axes, int64_t constant) {
  Context *context = scheduler->context;
  const Expression *sum = affine_at(scheduler, &access->linear, axes, constant);
  int64_t width = access->panel_width;
  const Expression *across = width ? affine_at(scheduler, &access->paneled, axes, access->paneled.offset) : NULL;
  if (across && ingot_is_fixed(across))
    sum = ingot_shift(context, sum, across->number / width * access->panel_stride + across->number % width);
  else if (across)
    sum = ingot_plus(context, sum,
                     CALL(context, "ingot_in_panels", across, ingot_number(context, width),
                          ingot_number(context, access->panel_stride)),
                     1);
  const Expression *row =
      access->wrap.jump && (unsigned)axes >> access->wrap.axis & 1 ? scheduler->index[access->wrap.axis] : NULL;
  return row ? ingot_plus(context, sum, ingot_divide(context, EXPRESSION_QUOTIENT, row, access->wrap.period),
                          access->wrap.jump)
             : sum;
}

const Expression *ingot_address(const Scheduler *scheduler, const Access *access, int axes) {
  return PAIR(scheduler->context, EXPRESSION_ADDRESS,
              ingot_name(scheduler->context, scheduler->procedure->operands[access->operand]),
              ingot_offset(scheduler, access, axes, access->linear.offset));
}

void ingot_read_index(Scheduler *scheduler, const Instruction *instruction) {
  const Expression *address = ingot_address(scheduler, &instruction->access, ALL_AXES);
  const Expression *index = ingot_let_index(
      scheduler, "index", PAIR(scheduler->context, EXPRESSION_ITEM, address->inputs[0], address->inputs[1]));
  int axis = scheduler->kernel->axis_count - 1;
  if (scheduler->kernel->axes[axis].role == AXIS_INDIRECT) scheduler->index[axis] = index;
}
