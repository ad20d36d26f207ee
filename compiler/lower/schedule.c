/* Putting the kernels in order. A variable or a carry is overwritten in place, so its writer waits for all who read
 * the old value; where they cannot all go first, the new value is computed aside and copied in. */
#include "lower/builder.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_AHEAD = 2 };

typedef struct {
  Lowering *lowering;
  Routine *routine;
  GroupList groups; /* by priority */
} Scheduler;

static Value *first_member(const Group *group) {
  return group->members.items[0];
}

static Group *scan_of(const Lowering *lowering, const Loop *loop) {
  for (int n = 0;; n++) {
    const Value *value = lowering->values.items[n];
    if (value->op == OP_SCAN && value->attributes.data == loop) return value->group;
  }
}

static bool same_affine(const Affine *a, const Affine *b) {
  return !memcmp(a, b, sizeof *a);
}

/* Whether a kernel reads the old value only at the element that it is about to write. */
static bool reads_in_step(Lowering *lowering, const Value *writer) {
  const Builder *builder = lowering->builder;
  ingot_build_kernel(lowering, writer->group->members);
  const Instruction *store = builder->instructions;
  while (builder->targets[store - builder->instructions] != writer)
    store++;
  for (int i = 0; i < builder->kernel.instruction_count; i++) {
    const Instruction *load = &builder->instructions[i];
    if (builder->targets[i] != writer->overwrites) continue;
    if (writer->op == OP_SCATTER) return false; /* it may come back to an element */
    if (load->inner != store->inner || load->access.wrap.jump != store->access.wrap.jump || builder->step_strides[i] ||
        !same_affine(&load->access.linear, &store->access.linear) ||
        !same_affine(&load->access.paneled, &store->access.paneled))
      return false;
  }
  return true;
}

/* The groups that must end before a value may overwrite another. */
static GroupList earlier_readers(Lowering *lowering, const Value *writer) {
  GroupList groups = {0};
  const ValueList *readers = &writer->overwrites->readers;
  for (int i = 0; i < readers->count; i++) {
    const Value *reader = readers->items[i];
    if (reader->op == OP_SCAN || reader->group == writer->group) continue;
    PUSH(lowering->context, groups, reader->loop == writer->loop ? reader->group : scan_of(lowering, reader->loop));
  }
  if (writer->loop) PUSH(lowering->context, groups, writer->overwrites->group);
  for (int i = 0; !writer->loop && i < lowering->guard_count; i++)
    if (lowering->guards[i].phase <= writer->phase)
      PUSH(lowering->context, groups, (*ingot_guard_flag(lowering, i))->group);
  return groups;
}

/* A scatter that has left its table's memory needs a copy of the table to add to. Those that add to it go along. */
static void start_from_copy(Lowering *lowering, Value *scatter, Value *table) {
  Value *start = ingot_copy_value(lowering, table, scatter);
  start->placed = true;
  start->layout = scatter->layout;
  start->buffer = ingot_arena_buffer(lowering->context, scatter);
  for (Value *link = scatter; link; link = link->added_to_by)
    link->buffer = start->buffer;
  start->position = lowering->values.count;
  PUSH(lowering->context, lowering->values, start);
  ingot_wait_for(lowering, scatter->group, ingot_new_group(lowering, start));
}

/* Moves a value to the arena, and returns a new one that copies it, or the last scatter into it, to where it was. */
static Value *set_aside(Lowering *lowering, Value *value) {
  Value *last = value;
  while (last->added_to_by)
    last = last->added_to_by;
  Value *copy = ingot_copy_value(lowering, last, last);
  copy->placed = true;
  copy->buffer = value->buffer;
  copy->storage = value->storage;
  copy->layout = value->layout;
  copy->overwrites = value->overwrites;
  value->buffer = NULL;
  value->overwrites = NULL;
  if (value->op == OP_SCATTER) start_from_copy(lowering, value, copy->overwrites);
  copy->position = lowering->values.count;
  PUSH(lowering->context, lowering->values, copy);
  ingot_new_group(lowering, copy);
  if (copy->loop) ingot_wait_for(lowering, scan_of(lowering, copy->loop), copy->group);
  return copy;
}

static void order_overwrites(Lowering *lowering) {
  for (int n = 0, count = lowering->values.count; n < count; n++) {
    Value *writer = lowering->values.items[n];
    if (!writer->overwrites) continue;
    Group readers = {.waits = earlier_readers(lowering, writer)};
    int phase = writer->phase;
    for (int i = 0; i < readers.waits.count; i++)
      if (first_member(readers.waits.items[i])->phase > phase) phase = first_member(readers.waits.items[i])->phase;
    if (phase > writer->phase || !reads_in_step(lowering, writer) ||
        ingot_depends_on(lowering, &readers, writer->group)) {
      writer = set_aside(lowering, writer);
      writer->phase = phase;
      readers.waits = earlier_readers(lowering, writer);
    }
    for (int i = 0; i < readers.waits.count; i++)
      ingot_wait_for(lowering, writer->group, readers.waits.items[i]);
  }
}

/* A reduction is best taken as soon as its terms exist, even if only the backward pass wants it. */
static int latest_read(const Group *group) {
  int latest = -1;
  for (int m = 0; m < group->members.count; m++)
    for (int i = 0; i < group->members.items[m]->reads.count; i++) {
      const Value *read = group->members.items[m]->reads.items[i];
      if (read->group != group && ingot_ops[read->op].kind != KIND_LEAF)
        latest = (int)ingot_max(latest, read->position);
    }
  return latest < 0 ? first_member(group)->position : latest;
}

/* Kernels run in the order in which they were traced, except that an update follows its gradient, which is then still
 * in the cache and soon dead. One that finishes a gradient waits for its other terms: a tied weight's comes first in
 * the backward pass, and would otherwise pull the whole pass ahead of every other weight's gradient. */
static int priority_of(const Group *group) {
  const Value *first = first_member(group), *last = group->members.items[group->members.count - 1];
  if (!last->overwrites && !last->loop && ingot_ops[first->op].kind == KIND_REDUCE) return latest_read(group);
  if (!last->overwrites || last->loop) return first->position;
  int latest = first->op == OP_CONTRACT || ingot_ops[first->op].kind == KIND_REDUCE ? first->position : -1;
  for (int m = 0; m < group->members.count; m++) {
    const ValueList *reads = &group->members.items[m]->reads;
    for (int i = 0; i < reads->count; i++) {
      const Value *read = reads->items[i];
      if (read->group != group && read->op != OP_VARIABLE && ingot_value_size(read) >= ingot_value_size(last))
        latest = (int)ingot_max(latest, read->position);
    }
  }
  return latest < 0 ? first->position : latest;
}

static int by_priority(const void *a, const void *b) {
  const Group *left = *(Group *const *)a, *right = *(Group *const *)b;
  return left->priority != right->priority ? left->priority - right->priority
                                           : first_member(left)->position - first_member(right)->position;
}

static void add_step(Scheduler *scheduler, Step step) {
  PUSH(scheduler->lowering->context, scheduler->routine->steps, step);
}

static void schedule_group(Scheduler *scheduler, Group *group);

/* What a group waits for, by priority: only what is outside any loop, or only what is inside one. */
static GroupList dependencies_of(Scheduler *scheduler, const Group *group, bool inside) {
  GroupList all = ingot_dependencies(scheduler->lowering, group), kept = {all.items, 0, all.capacity};
  for (int i = 0; i < all.count; i++)
    if ((first_member(all.items[i])->loop != NULL) == inside) kept.items[kept.count++] = all.items[i];
  if (kept.count) qsort(kept.items, (size_t)kept.count, sizeof(Group *), by_priority);
  return kept;
}

/* A scan has more streams than a processor's prefetcher follows, and the backward one jumps about in each. */
static void prefetch_steps(const Scheduler *scheduler, int first) {
  const StepList *steps = &scheduler->routine->steps;
  const Loop *loop = steps->items[first].loop;
  int64_t bytes = 0, cache = scheduler->lowering->architecture->cache_bytes;
  for (int round = 0; round < 2 && scheduler->lowering->architecture->lanes > 1; round++)
    for (const Step *step = steps->items + first + 1; step < steps->items + steps->count; step++)
      for (int i = 0; step->kernel && i < step->kernel->operands.count; i++) {
        Operand *operand = &step->kernel->operands.items[i];
        if (!round) bytes += llabs(operand->step_stride) * loop->length * (int64_t)sizeof(float);
        if (round && operand->step_stride && bytes > LARGEST_CACHED * cache)
          operand->steps_ahead = loop->reverse ? -STEPS_AHEAD : STEPS_AHEAD;
      }
}

/* A step of so few cycles is over before the processor has anything else to do. */
static const double SMALL_STEP_CYCLES = 500;

static void mark_small_step(const Scheduler *scheduler, int first) {
  const StepList *steps = &scheduler->routine->steps;
  const Architecture *architecture = scheduler->lowering->architecture;
  double cycles = 0;
  for (int i = first; i < steps->count; i++)
    if (steps->items[i].kernel) cycles += steps->items[i].kernel->cycles;
  if (cycles > SMALL_STEP_CYCLES || architecture->hosted || architecture->is_small) return;
  for (int i = first; i < steps->count; i++)
    if (steps->items[i].kernel) steps->items[i].kernel->is_in_small_step = true;
}

static void schedule_loop(Scheduler *scheduler, const Value *scan) {
  const Loop *loop = scan->attributes.data;
  Buffer *steps = scan->inputs.count % 2 ? scan->inputs.items[scan->inputs.count - 1]->buffer : NULL;
  GroupList body = {0};
  for (int i = 0; i < scheduler->groups.count; i++) {
    Group *group = scheduler->groups.items[i];
    if (first_member(group)->loop != loop) continue;
    PUSH(scheduler->lowering->context, body, group);
    GroupList outside = dependencies_of(scheduler, group, false);
    for (int j = 0; j < outside.count; j++)
      schedule_group(scheduler, outside.items[j]);
  }
  int first = scheduler->routine->steps.count;
  add_step(scheduler, (Step){.kind = STEP_LOOP, .loop = loop, .flag = steps});
  for (int i = 0; i < body.count; i++)
    schedule_group(scheduler, body.items[i]);
  prefetch_steps(scheduler, first);
  mark_small_step(scheduler, first);
  add_step(scheduler, (Step){.kind = STEP_END_LOOP, .loop = loop});
}

static void add_steps(Scheduler *scheduler, Group *group) {
  Lowering *lowering = scheduler->lowering;
  const Value *first = first_member(group);
  if (first->op == OP_SCAN) schedule_loop(scheduler, first);
  if (ingot_has_kernel(first)) {
    ingot_build_kernel(lowering, group->members);
    add_step(scheduler, (Step){.kind = STEP_KERNEL, .kernel = ingot_keep_kernel(lowering)});
  }
  for (int i = 0; i < lowering->guard_count; i++) {
    const Value *flag = *ingot_guard_flag(lowering, i);
    if (flag->group == group)
      add_step(scheduler, (Step){.kind = STEP_GUARD, .flag = flag->buffer, .status = lowering->guards[i].status});
  }
}

/* Depth first, without recursion: a chain of kernels may be longer than the stack. */
static void schedule_group(Scheduler *scheduler, Group *group) {
  typedef struct {
    Group *group;
    GroupList waits;
    int next;
  } Frame;
  LIST(Frame) path = {0};
  for (Group *next = group; next || path.count;) {
    if (next && !next->scheduled) {
      next->scheduled = true;
      PUSH(scheduler->lowering->context, path,
           (Frame){next, dependencies_of(scheduler, next, first_member(next)->loop), 0});
    }
    Frame *top = path.count ? &path.items[path.count - 1] : NULL;
    next = top && top->next < top->waits.count ? top->waits.items[top->next++] : NULL;
    if (top && !next) add_steps(scheduler, path.items[--path.count].group);
  }
}

void ingot_schedule(Lowering *lowering) {
  order_overwrites(lowering);
  Scheduler scheduler = {lowering, lowering->routine, {0}};
  for (int n = 0; n < lowering->values.count; n++) {
    Group *group = lowering->values.items[n]->group;
    if (!group || first_member(group) != lowering->values.items[n]) continue;
    group->priority = priority_of(group);
    PUSH(lowering->context, scheduler.groups, group);
  }
  if (!scheduler.groups.count) return;
  qsort(scheduler.groups.items, (size_t)scheduler.groups.count, sizeof(Group *), by_priority);
  for (int phase = 0; phase <= lowering->trace->last_phase; phase++) {
    if (phase) add_step(&scheduler, (Step){.kind = STEP_NEXT_PHASE});
    for (int i = lowering->trace->guards.count; i < lowering->guard_count; i++) /* indices come before their uses */
      if (lowering->guards[i].phase == phase) schedule_group(&scheduler, (*ingot_guard_flag(lowering, i))->group);
    for (int i = 0; i < scheduler.groups.count; i++) {
      const Value *first = first_member(scheduler.groups.items[i]);
      if (!first->loop && first->phase == phase) schedule_group(&scheduler, first->group);
    }
  }
}
