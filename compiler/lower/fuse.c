/* Fusion: merging the kernels of stored values. Two merge if one nest of loops can compute both, nothing else has to
 * run between them, and the estimate says that it is quicker. A value that only its own kernel reads is then not
 * stored. */
#include "lower/builder.h"

/* Each reader of a value is tried with this many of the others. */
enum { NEARBY_READERS = 4 };

/* A search for a path between two groups may pass this many others, and more while the allowance for each value lasts.
 * If it gives up, they are not merged. */
enum { LONGEST_SEARCH = 256, SEARCH_ALLOWANCE = 32 };

/* The room between the first ranks, for groups that are moved. */
enum { RANK_GAP = 1 << 20 };

static void add_read(Lowering *lowering, Value *reader, Value *value) {
  for (int i = 0; i < reader->reads.count; i++)
    if (reader->reads.items[i] == value) return;
  PUSH(lowering->context, reader->reads, value);
  PUSH(lowering->context, value->readers, reader);
}

Group *ingot_new_group(Lowering *lowering, Value *value) {
  Group *group = value->group = NEW(lowering->context, Group, 1);
  group->rank = (int64_t)value->position * RANK_GAP;
  PUSH(lowering->context, group->members, value);
  for (int i = 0; i < value->after.count; i++)
    add_read(lowering, value, ingot_base_of(value->after.items[i]));
  if (!ingot_has_kernel(value)) {
    for (int i = 0; i < value->inputs.count; i++)
      add_read(lowering, value, value->inputs.items[i]);
    return group;
  }
  const Builder *builder = lowering->builder;
  ingot_build_kernel(lowering, group->members);
  group->cycles = builder->kernel.cycles;
  for (int i = 0; i < builder->kernel.instruction_count; i++)
    if (builder->targets[i] && builder->targets[i] != value) add_read(lowering, value, builder->targets[i]);
  return group;
}

/* Pushes the groups that `group` waits for, of at least this rank, that have not been seen under the current stamp. */
static void push_dependencies(Lowering *lowering, const Group *group, int64_t rank, GroupList *list) {
  for (int m = 0; m <= group->members.count; m++) {
    const Value *member = m < group->members.count ? group->members.items[m] : NULL;
    for (int i = 0; i < (member ? member->reads.count : group->waits.count); i++) {
      Group *other = member ? member->reads.items[i]->group : group->waits.items[i];
      if (other == group || other->visited == lowering->stamp || other->rank < rank) continue;
      other->visited = lowering->stamp;
      PUSH(lowering->context, *list, other);
    }
  }
}

GroupList ingot_dependencies(Lowering *lowering, const Group *group) {
  GroupList list = {0};
  lowering->stamp++;
  push_dependencies(lowering, group, INT64_MIN, &list);
  return list;
}

static bool may_depend_on(Lowering *lowering, const Group *group, Group *target, bool indirectly, int longest) {
  GroupList *pending = &lowering->pending;
  pending->count = 0;
  lowering->stamp++;
  if (indirectly) target->visited = lowering->stamp;
  push_dependencies(lowering, group, target->rank, pending);
  if (indirectly) target->visited = 0;
  while (pending->count && target->visited != lowering->stamp && (longest-- > 0 || lowering->allowance-- > 0))
    push_dependencies(lowering, pending->items[--pending->count], target->rank, pending);
  return target->visited == lowering->stamp || pending->count;
}

bool ingot_depends_on(Lowering *lowering, const Group *group, Group *target) {
  return may_depend_on(lowering, group, target, false, INT32_MAX);
}

/* Moves all that a group waits for below it, and so on from each that moves. */
static void restore_ranks(Lowering *lowering, Group *group) {
  GroupList *pending = &lowering->pending;
  pending->count = 0;
  PUSH(lowering->context, *pending, group);
  for (int next = 0; next < pending->count; next++) {
    int first = pending->count;
    lowering->stamp++;
    push_dependencies(lowering, pending->items[next], pending->items[next]->rank, pending);
    for (int i = first; i < pending->count; i++)
      pending->items[i]->rank = pending->items[next]->rank - 1;
  }
}

void ingot_wait_for(Lowering *lowering, Group *group, Group *earlier) {
  PUSH(lowering->context, group->waits, earlier);
  if (earlier->rank >= group->rank) restore_ranks(lowering, group);
}

static bool can_fuse(const Lowering *lowering, const Value *value) {
  Op op = value->op;
  if (op == OP_GATHER || op == OP_SCATTER || op == OP_FOLD || op == OP_RESHAPE || op == OP_ARGSORT) return false;
  if (ingot_changes_basis(value)) return false;
  return !value->after.count && ingot_has_kernel(value) && !(value->tiled && lowering->architecture->hosted);
}

static bool reduces(const Group *group) {
  for (int i = 0; i < group->members.count; i++)
    if (group->members.items[i]->op == OP_CONTRACT || ingot_ops[group->members.items[i]->op].kind == KIND_REDUCE)
      return true;
  return false;
}

static bool try_merge(Lowering *lowering, const Value *one, const Value *other) {
  Group *a = one->group, *b = other->group;
  if (a == b || one->loop != other->loop || one->phase != other->phase || !can_fuse(lowering, one) ||
      !can_fuse(lowering, other))
    return false;
  ValueList members = {0};
  for (int i = 0, j = 0; i < a->members.count || j < b->members.count;) {
    bool from_a = j == b->members.count ||
                  (i < a->members.count && a->members.items[i]->position < b->members.items[j]->position);
    PUSH(lowering->context, members, from_a ? a->members.items[i++] : b->members.items[j++]);
  }
  if (!ingot_build_kernel(lowering, members)) return false;
  double cycles = lowering->builder->kernel.cycles;
  if (cycles > a->cycles + b->cycles || may_depend_on(lowering, a, b, true, LONGEST_SEARCH) ||
      may_depend_on(lowering, b, a, true, LONGEST_SEARCH))
    return false;
  a->members = members;
  a->cycles = cycles;
  for (int i = 0; i < members.count; i++)
    members.items[i]->group = a;
  a->rank = ingot_min(a->rank, b->rank);
  restore_ranks(lowering, a);
  return true;
}

/* Kernels that read the same memory do so once if they are one. */
static void merge_readers(Lowering *lowering, const Value *value) {
  if (ingot_value_size(value) == 1) return;
  for (int i = value->readers.count - 1; i > 0; i--) {
    const Value *reader = value->readers.items[i];
    if (ingot_value_size(reader) > ingot_value_size(value)) continue;
    for (int j = i - 1; j >= 0 && j >= i - NEARBY_READERS; j--) {
      const Value *other = value->readers.items[j];
      if (ingot_shape_equal(&reader->shape, &other->shape) && reduces(reader->group) == reduces(other->group))
        try_merge(lowering, reader, other);
    }
  }
}

/* A small value that tiles read too saves little in a sum's prologue, and would make those tiles wait for all its rows.
 */
static bool suits_prologue(const Lowering *lowering, const Value *value) {
  for (int i = 0; i < value->readers.count; i++)
    if (value->readers.items[i]->tiled)
      return ingot_value_size(value) * ingot_storage_bytes(value->storage) > lowering->architecture->cache_bytes / 64;
  return true;
}

/* Epilogues are tried in a round before prologues: a value that could be either is better off leaving a tile than
 * entering a sum. */
static void merge_into_readers(Lowering *lowering, const Value *value, bool prologues) {
  prologues = prologues && suits_prologue(lowering, value);
  for (int i = 0; i < value->readers.count; i++)
    if (prologues || !reduces(value->readers.items[i]->group)) try_merge(lowering, value, value->readers.items[i]);
}

void ingot_fuse(Lowering *lowering) {
  const ValueList *values = &lowering->values;
  lowering->allowance = (int64_t)SEARCH_ALLOWANCE * values->count;
  for (int n = 0; n < values->count; n++)
    if (values->items[n]->stored) ingot_new_group(lowering, values->items[n]);
  for (int round = 0; round < 2; round++) {
    for (int n = values->count - 1; n >= 0; n--) {
      if (!values->items[n]->stored) continue;
      merge_into_readers(lowering, values->items[n], round == 1);
      if (round == 1) merge_readers(lowering, values->items[n]);
    }
  }
}
