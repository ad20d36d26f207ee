/* A kernel for a compiler that has no vectors: the innermost axes form a block of a few hundred elements, and each
 * instruction is one call of a host routine on a whole block, held as a strip. See engine/routines.h. */
#include "schedule/scheduler.h"

#include <math.h>
#include <string.h>

enum { STRIP = 512 };

typedef struct {
  Scheduler *scheduler;
  int first; /* the block is this axis, in pieces of `piece`, and all that are inside it */
  int64_t piece;
  bool *uniform; /* by instruction: the same all over the block, and held as a single vector */
  int *slots;    /* by instruction: the strip that holds it, or -1 */
  int *last_use;
  LIST(bool) busy;
  int boxes;
  const Expression *strips;
  bool *is_stored; /* by instruction: a store that its input has been computed straight into */
} Striper;

static bool in_block(const Striper *striper, bool inner, int axis) {
  const Kernel *kernel = striper->scheduler->kernel;
  return axis >= striper->first && axis <= kernel->vector_axis && (inner || kernel->axes[axis].role != AXIS_REDUCE);
}

static bool can_join_block(const Kernel *kernel, int axis) {
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    if (instruction->access.paneled.stride[axis] ||
        (instruction->kind == INSTRUCTION_INDEX && ingot_varies(&instruction->access, axis)))
      return false;
  }
  return true;
}

static void choose_block(Striper *striper) {
  const Kernel *kernel = striper->scheduler->kernel;
  int64_t room = STRIP;
  striper->first = kernel->vector_axis + 1;
  for (int axis = kernel->vector_axis; axis >= 0 && room > 1 && can_join_block(kernel, axis); axis--) {
    int64_t extent = kernel->axes[axis].extent;
    striper->first = axis;
    striper->piece = extent <= room ? extent : room;
    room /= extent;
  }
}

static bool is_ragged(const Striper *striper, bool inner) {
  return in_block(striper, inner, striper->first) &&
         striper->scheduler->kernel->axes[striper->first].extent % striper->piece;
}

static int64_t block_extent(const Striper *striper, int axis) {
  return axis == striper->first ? striper->piece : striper->scheduler->kernel->axes[axis].extent;
}

/* The elements in the block's axes from `begin` to before `end`; fewer in a last piece if `exact`. */
static const Expression *count_elements(const Striper *striper, bool inner, int begin, int end, bool exact) {
  bool ragged = exact && begin == striper->first && begin < end && is_ragged(striper, inner);
  int64_t size = 1;
  for (int axis = begin + ragged; axis < end; axis++)
    if (in_block(striper, inner, axis)) size *= block_extent(striper, axis);
  Context *context = striper->scheduler->context;
  return ragged ? ingot_plus(context, NULL, ingot_name(context, "count"), size) : ingot_number(context, size);
}

static const Expression *block_size(const Striper *striper, bool inner) {
  return count_elements(striper, inner, striper->first, MAX_AXES, true);
}

/* Whether an access's part of the block lies in memory just as it does in a strip. */
static bool is_contiguous(const Striper *striper, const Instruction *instruction) {
  int64_t stride = 1;
  for (int axis = striper->scheduler->kernel->vector_axis; axis >= striper->first; axis--) {
    if (!in_block(striper, instruction->inner, axis) || block_extent(striper, axis) == 1) continue;
    if (instruction->access.linear.stride[axis] != stride) return false;
    stride *= block_extent(striper, axis);
  }
  return ingot_storage_bytes(ingot_storage_of(striper->scheduler, &instruction->access)) == 4;
}

static const Expression *number(const Striper *striper, int64_t value) {
  return ingot_number(striper->scheduler->context, value);
}

static const Expression *strip_size(const Striper *striper, bool inner, bool uniform) {
  return uniform ? number(striper, striper->scheduler->architecture->lanes) : block_size(striper, inner);
}

#define CALL_HOST(striper, routine, ...)                                                                               \
  ingot_add((striper)->scheduler, (Statement){.kind = STATEMENT_DO},                                                   \
            CALL((striper)->scheduler->context, routine, __VA_ARGS__), NULL)

/* The host's routine for an instruction's op. */
static const char *routine_for(const Striper *striper, const char *prefix, const Instruction *instruction) {
  bool is_float = ingot_operand_type(striper->scheduler->kernel, instruction) == TYPE_FLOAT;
  return ingot_format(striper->scheduler->context, "%s%c%s", prefix, is_float ? 'v' : 'i',
                      ingot_ops[ingot_combining_op(instruction->op)].name);
}

/* Declares the Box of an access. */
static const Expression *declare_box(Striper *striper, const Instruction *instruction, bool uniform) {
  Scheduler *scheduler = striper->scheduler;
  int64_t extents[MAX_AXES + 1] = {uniform ? scheduler->architecture->lanes : 1}, strides[MAX_AXES + 1] = {0};
  int rank = 1;
  for (int axis = scheduler->kernel->vector_axis; !uniform && axis >= striper->first; axis--) {
    if (!in_block(striper, instruction->inner, axis)) continue;
    int64_t stride = instruction->access.linear.stride[axis];
    if (extents[rank - 1] == 1)
      strides[rank - 1] = stride;
    else if (stride != strides[rank - 1] * extents[rank - 1])
      extents[rank] = 1, strides[rank++] = stride;
    extents[rank - 1] *= block_extent(striper, axis);
  }
  Statement box = {.name = ingot_format(scheduler->context, "box%d", striper->boxes++), .local = LOCAL_TABLE};
  PUSH(scheduler->context, box.values, number(striper, rank));
  for (int i = 0; i < 2 * rank; i++)
    PUSH(scheduler->context, box.values, number(striper, (i % 2 ? strides : extents)[i / 2]));
  return ingot_let(scheduler, box, NULL);
}

static const Expression *take_strip(Striper *striper, int id) {
  int slot = 0;
  while (slot < striper->busy.count && striper->busy.items[slot])
    slot++;
  if (slot == striper->busy.count) PUSH(striper->scheduler->context, striper->busy, false);
  striper->busy.items[slot] = true;
  striper->slots[id] = slot;
  return striper->scheduler->values[id] = PAIR(striper->scheduler->context, EXPRESSION_ADDRESS, striper->strips,
                                               number(striper, (int64_t)slot * STRIP));
}

static void release_inputs(Striper *striper, int id) {
  const Instruction *instruction = &striper->scheduler->kernel->instructions[id];
  for (int i = 0; i < instruction->input_count; i++) {
    int input = instruction->inputs[i];
    if (striper->last_use[input] == id && striper->slots[input] >= 0)
      striper->busy.items[striper->slots[input]] = false;
  }
}

static void fill(const Striper *striper, const Expression *strip, Type type, double value, const Expression *count) {
  float real = (float)value;
  int32_t bits = type == TYPE_FLOAT ? 0 : (int32_t)(type == TYPE_BOOL ? -value : value);
  if (type == TYPE_FLOAT) memcpy(&bits, &real, sizeof bits);
  CALL_HOST(striper, "strip_fill", strip, number(striper, bits), count);
}

/* The store that an instruction can write straight into, sparing a copy; NULL if there is none. */
static const Instruction *direct_store(const Striper *striper, int id) {
  const Kernel *kernel = striper->scheduler->kernel;
  for (int later = id + 1; !striper->uniform[id] && later < kernel->instruction_count; later++) {
    const Instruction *store = &kernel->instructions[later];
    if (store->kind == INSTRUCTION_INDEX) break; /* the address is not known yet */
    if (store->kind != INSTRUCTION_STORE || store->inputs[0] != id || !is_contiguous(striper, store)) continue;
    for (int other = 0; other < kernel->instruction_count; other++) {
      const Instruction *load = &kernel->instructions[other];
      if (load->kind == INSTRUCTION_LOAD && load->access.operand == store->access.operand &&
          striper->last_use[other] > id)
        return NULL;
    }
    return store;
  }
  return NULL;
}

static void call_op(const Striper *striper, const Instruction *instruction, const Expression *out, const int *inputs,
                    int count, const Expression *size) {
  const Expression *none = number(striper, 0), *arguments[3] = {none, none, none};
  int uniform = 0;
  for (int i = 0; i < count; i++) {
    arguments[i] = striper->scheduler->values[inputs[i]];
    uniform |= striper->uniform[inputs[i]] << i;
  }
  CALL_HOST(striper, routine_for(striper, "strip_", instruction), out, arguments[0], arguments[1], arguments[2], size,
            number(striper, uniform));
}

static void add_value(Striper *striper, int id) {
  Scheduler *scheduler = striper->scheduler;
  const Instruction *instruction = &scheduler->kernel->instructions[id], *store;
  const Access *access = &instruction->access;
  bool uniform = striper->uniform[id];
  const Expression *size = strip_size(striper, instruction->inner, uniform), *box, *address;
  switch (instruction->kind) {
  case INSTRUCTION_CONSTANT:
    fill(striper, take_strip(striper, id), instruction->type, instruction->number, size);
    break;
  case INSTRUCTION_INDEX: ingot_read_index(scheduler, instruction); break;
  case INSTRUCTION_IOTA:
    box = declare_box(striper, instruction, uniform);
    CALL_HOST(striper, "strip_iota", take_strip(striper, id),
              ingot_offset(scheduler, access, ALL_AXES, access->linear.offset), size, box);
    break;
  case INSTRUCTION_LOAD:
    address = scheduler->values[id] = ingot_address(scheduler, access, ALL_AXES);
    /* Memory that the kernel overwrites is used in place only if that is over before the stores. */
    if (!uniform && is_contiguous(striper, instruction) &&
        (!scheduler->kernel->operands.items[access->operand].written ||
         striper->last_use[id] < scheduler->kernel->instruction_count))
      break;
    box = declare_box(striper, instruction, uniform);
    CALL_HOST(striper, "strip_load", take_strip(striper, id), address,
              number(striper, ingot_storage_of(scheduler, access)), size, box);
    if (ingot_has_floats_as_ints(scheduler, access))
      CALL_HOST(striper, "strip_ito_float", scheduler->values[id], scheduler->values[id], number(striper, 0),
                number(striper, 0), size, number(striper, 0));
    break;
  case INSTRUCTION_APPLY:
    store = direct_store(striper, id);
    if (store) striper->is_stored[store - scheduler->kernel->instructions] = true;
    scheduler->values[id] = store ? ingot_address(scheduler, &store->access, ALL_AXES) : take_strip(striper, id);
    call_op(striper, instruction, scheduler->values[id], instruction->inputs, instruction->input_count, size);
    release_inputs(striper, id);
    break;
  default: break;
  }
}

static void add_store(Striper *striper, const Instruction *store) {
  Scheduler *scheduler = striper->scheduler;
  if (striper->is_stored[store - scheduler->kernel->instructions]) return;
  const Expression *box = declare_box(striper, store, false);
  CALL_HOST(striper, store->kind == INSTRUCTION_STORE ? "strip_store" : "strip_add_to",
            ingot_address(scheduler, &store->access, ALL_AXES),
            number(striper, ingot_storage_of(scheduler, &store->access)), scheduler->values[store->inputs[0]],
            number(striper, striper->uniform[store->inputs[0]]), block_size(striper, store->inner), box);
}

static void add_body(Striper *striper, bool inner) {
  const Scheduler *scheduler = striper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && !scheduler->invariant[id]) add_value(striper, id);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && ingot_is_store(&kernel->instructions[id]))
      add_store(striper, &kernel->instructions[id]);
}

static void enter_role(Striper *striper, AxisRole role) {
  Scheduler *scheduler = striper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, role, striper->first);
  bool has_pieces = in_block(striper, true, striper->first) && kernel->axes[striper->first].role == role;
  if (has_pieces) nest.levels[nest.count++] = (Level){striper->first, striper->piece};
  ingot_enter_nest(scheduler, &nest, role == AXIS_PARALLEL ? LOOP_TASKS : LOOP_SERIAL);
  if (!has_pieces || !is_ragged(striper, true)) return;
  const Expression *left = ingot_plus(scheduler->context, number(striper, kernel->axes[striper->first].extent),
                                      scheduler->index[striper->first], -1);
  ingot_let_index(scheduler, "count", CALL(scheduler->context, "least", left, number(striper, striper->piece)));
}

/* Reduces the block's own reduce axes, from the outermost in, into the reduction's strip. */
static void collapse(const Striper *striper, int id, const Expression *terms) {
  const Scheduler *scheduler = striper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  for (int axis = striper->first; axis <= kernel->vector_axis; axis++) {
    if (kernel->axes[axis].role != AXIS_REDUCE) continue;
    CALL_HOST(striper, routine_for(striper, "strip_collapse_", &kernel->instructions[id]), scheduler->values[id], terms,
              count_elements(striper, false, striper->first, axis, true), number(striper, block_extent(striper, axis)),
              count_elements(striper, true, axis + 1, MAX_AXES, false));
    terms = scheduler->values[id];
  }
}

/* Whether a reduction's terms all lie in one block, and so need no running total. */
static bool is_one_block(const Striper *striper, const Instruction *reduction) {
  const Kernel *kernel = striper->scheduler->kernel;
  int64_t terms = 1;
  for (int axis = striper->first; axis <= kernel->vector_axis; axis++)
    if (kernel->axes[axis].role == AXIS_REDUCE) terms *= block_extent(striper, axis);
  return terms > 1 && terms == ingot_role_size(kernel, AXIS_REDUCE) && !striper->uniform[reduction->inputs[0]];
}

static void add_reductions(Striper *striper) {
  Scheduler *scheduler = striper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    const Expression *total = take_strip(striper, id);
    double lowest = reduction->type == TYPE_FLOAT ? -INFINITY : INT32_MIN;
    if (!is_one_block(striper, reduction))
      fill(striper, total, reduction->type, reduction->op == OP_SUM ? 0 : lowest,
           count_elements(striper, true, striper->first, MAX_AXES, false));
  }
  Statement *outside = scheduler->scope;
  enter_role(striper, AXIS_REDUCE);
  add_body(striper, true);
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind == INSTRUCTION_REDUCE && !is_one_block(striper, reduction))
      call_op(striper, reduction, scheduler->values[id], (int[]){id, reduction->inputs[0]}, 2,
              block_size(striper, true));
  }
  scheduler->scope = outside;
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind == INSTRUCTION_REDUCE)
      collapse(striper, id, scheduler->values[is_one_block(striper, reduction) ? reduction->inputs[0] : id]);
  }
}

/* What a store or a reduction reads, and what is invariant, lives to the end. */
static void analyse(Striper *striper) {
  const Scheduler *scheduler = striper->scheduler;
  const Kernel *kernel = scheduler->kernel;
  int end = kernel->instruction_count;
  for (int id = 0; id < end; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    bool uniform = instruction->kind != INSTRUCTION_REDUCE;
    for (int axis = striper->first; axis <= kernel->vector_axis; axis++)
      uniform &= !ingot_varies(&instruction->access, axis);
    for (int i = 0; i < instruction->input_count; i++) {
      int input = instruction->inputs[i];
      uniform &= striper->uniform[input];
      striper->last_use[input] =
          (int)ingot_max(striper->last_use[input], instruction->kind == INSTRUCTION_APPLY ? id : end);
    }
    striper->uniform[id] = uniform;
    striper->slots[id] = -1;
    if (scheduler->invariant[id]) striper->last_use[id] = end;
  }
}

void ingot_schedule_strips(Scheduler *scheduler) {
  Context *context = scheduler->context;
  int count = scheduler->kernel->instruction_count;
  Striper striper = {scheduler,
                     .piece = 1,
                     .uniform = NEW(context, bool, count),
                     .slots = NEW(context, int, count),
                     .last_use = NEW(context, int, count),
                     .strips = ingot_name(context, "strips"),
                     .is_stored = NEW(context, bool, count)};
  choose_block(&striper);
  analyse(&striper);

  Statement *room =
      ingot_add(scheduler, (Statement){.kind = STATEMENT_LET, .name = "strips", .local = LOCAL_SCRATCH}, NULL, NULL);
  for (int id = 0; id < count; id++)
    if (scheduler->invariant[id]) add_value(&striper, id);
  enter_role(&striper, AXIS_PARALLEL);
  enter_role(&striper, AXIS_SERIAL);
  if (ingot_count_reductions(scheduler->kernel)) add_reductions(&striper);
  add_body(&striper, false);
  room->number = (int64_t)striper.busy.count * STRIP;
}
