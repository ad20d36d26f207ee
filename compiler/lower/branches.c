/* Kernels that are too short for threads of their own, and need nothing of each other, become the tasks of one fork, as
 * the updates of a small model's weights do. Each branch is a block with its own steps. */
#include "lower/program.h"

#include <stdlib.h>

enum {
  MOST_BRANCHES = 8,
  TINY_CYCLES = 300, /* such a kernel goes first if it can, since many others may read it */
  AHEAD = -1,
  SPARE_CACHES = 2 /* of temporaries, which the branches cannot share */
};

static const double LEAST_CYCLES = 3 * THREAD_CYCLES, LARGEST_SHARE = 0.6;

/* A kernel of the run. Those that must stay in order form a family, which goes by its earliest. */
typedef struct {
  int family, branch;
  double cycles; /* of the family */
} Member;

typedef struct {
  Context *context;
  const Step *steps;
  Member *members; /* by step */
  int first, end;  /* the run */
  int *writers;    /* by buffer: one more than a step that writes it */
  int *users;      /* by buffer: one more than the last step that is not ahead and uses it */
} Brancher;

static int family_of(const Brancher *brancher, int step) {
  while (brancher->members[step].family != step)
    step = brancher->members[step].family = brancher->members[brancher->members[step].family].family;
  return step;
}

static void unite(const Brancher *brancher, int one, int other) {
  one = family_of(brancher, one);
  other = family_of(brancher, other);
  brancher->members[ingot_max(one, other)].family = (int)ingot_min(one, other);
}

static void find_families(const Brancher *brancher) {
  for (int s = brancher->first; s < brancher->end; s++) {
    const OperandList *operands = &brancher->steps[s].kernel->operands;
    bool is_ahead = brancher->steps[s].kernel->cycles < TINY_CYCLES;
    for (const Operand *it = operands->items; it < operands->items + operands->count; it++)
      is_ahead &= (it->written ? brancher->users : brancher->writers)[it->buffer->id] <= brancher->first;
    brancher->members[s] = (Member){s, is_ahead ? AHEAD : 0, 0};
    for (const Operand *it = operands->items; !is_ahead && it < operands->items + operands->count; it++) {
      brancher->users[it->buffer->id] = s + 1;
      if (it->written) brancher->writers[it->buffer->id] = s + 1;
    }
  }
  for (int s = brancher->first; s < brancher->end; s++) {
    const OperandList *operands = &brancher->steps[s].kernel->operands;
    for (int i = 0; brancher->members[s].branch != AHEAD && i < operands->count; i++)
      if (brancher->writers[operands->items[i].buffer->id] > brancher->first)
        unite(brancher, s, brancher->writers[operands->items[i].buffer->id] - 1);
  }
  for (int s = brancher->first; s < brancher->end; s++)
    brancher->members[family_of(brancher, s)].cycles += brancher->steps[s].kernel->cycles;
}

static int costliest_first(const void *a, const void *b) {
  const Member *left = *(Member *const *)a, *right = *(Member *const *)b;
  return left->cycles != right->cycles ? (left->cycles > right->cycles ? -1 : 1) : left->family - right->family;
}

/* Each family goes to the branch that has least. Gives the number of branches, or 0 if they would not pay. */
static int share_out(const Brancher *brancher, bool is_forced) {
  LIST(Member *) families = {0};
  double total = 0, loads[MOST_BRANCHES] = {0};
  for (int s = brancher->first; s < brancher->end; s++) {
    if (brancher->members[s].branch == AHEAD || family_of(brancher, s) != s) continue;
    PUSH(brancher->context, families, &brancher->members[s]);
    total += brancher->members[s].cycles;
  }
  if (families.count < 2) return 0;
  qsort(families.items, (size_t)families.count, sizeof(Member *), costliest_first);
  if (!is_forced && (total < LEAST_CYCLES || families.items[0]->cycles > LARGEST_SHARE * total)) return 0;
  int count = 2;
  while (2 * count <= ingot_min(families.count, MOST_BRANCHES) && 2 * count * families.items[0]->cycles <= total)
    count *= 2;
  for (int i = 0; i < families.count; i++) {
    int least = 0;
    for (int branch = 1; branch < count; branch++)
      if (loads[branch] < loads[least]) least = branch;
    loads[families.items[i]->branch = least] += families.items[i]->cycles;
  }
  return count;
}

static void add_branch(const Brancher *brancher, StepList *steps, int branch) {
  for (int s = brancher->first; s < brancher->end; s++) {
    if (brancher->members[family_of(brancher, s)].branch != branch) continue;
    brancher->steps[s].kernel->is_in_task = branch != AHEAD;
    PUSH(brancher->context, *steps, brancher->steps[s]);
  }
}

static void add_branches(const Brancher *brancher, StepList *steps, int count) {
  Blocks *blocks = NEW(brancher->context, Blocks, 1);
  *blocks = (Blocks){.count = count, .tasks = count};
  add_branch(brancher, steps, AHEAD);
  for (int branch = 0; branch < count; branch++) {
    PUSH(brancher->context, *steps,
         (Step){.kind = branch ? STEP_OTHER_BLOCKS : STEP_BLOCKS,
                .blocks = blocks,
                .first_block = branch,
                .end_block = branch + 1});
    add_branch(brancher, steps, branch);
  }
  PUSH(brancher->context, *steps, (Step){.kind = STEP_END_BLOCKS, .blocks = blocks});
}

static int end_of_run(const Routine *routine, int step, int64_t spare_bytes) {
  for (; step < routine->steps.count && spare_bytes > 0; step++) {
    const Kernel *kernel = routine->steps.items[step].kernel;
    if (!kernel || kernel->cycles >= THREAD_CYCLES) break;
    for (const Operand *it = kernel->operands.items; it < kernel->operands.items + kernel->operands.count; it++)
      if (it->buffer->kind == BUFFER_ARENA && it->buffer->first == step) spare_bytes -= it->buffer->bytes;
  }
  return step;
}

void ingot_make_branches(Context *context, const Architecture *architecture, Routine *routine, bool is_forced) {
  ingot_find_lifetimes(context, routine);
  Brancher brancher = {context, routine->steps.items, NEW(context, Member, routine->steps.count),
                       .writers = NEW(context, int, routine->buffers.count),
                       .users = NEW(context, int, routine->buffers.count)};
  StepList steps = {0};
  for (int depth = 0; brancher.end < routine->steps.count; brancher.first = brancher.end) {
    StepKind kind = brancher.steps[brancher.first].kind;
    depth += (kind == STEP_LOOP || kind == STEP_BLOCKS) - (kind == STEP_END_LOOP || kind == STEP_END_BLOCKS);
    if (!depth) brancher.end = end_of_run(routine, brancher.first, SPARE_CACHES * architecture->cache_bytes);
    find_families(&brancher);
    int count = share_out(&brancher, is_forced);
    if (count) add_branches(&brancher, &steps, count);
    brancher.end = (int)ingot_max(brancher.end, brancher.first + 1);
    for (int s = brancher.first; !count && s < brancher.end; s++)
      PUSH(context, steps, brancher.steps[s]);
  }
  routine->steps = steps;
}
