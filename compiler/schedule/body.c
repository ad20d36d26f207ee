/* Instructions as expressions on vectors. One that is used once and is short becomes part of its user's. */
#include "schedule/scheduler.h"

enum { LARGEST_NESTED = 3 }; /* operations and loads */

const Expression *ingot_load_at(const Scheduler *scheduler, const Access *access, const Expression *address,
                                int lanes) {
  int64_t stride = lanes > 1 ? ingot_lane_stride(access, scheduler->kernel->vector_axis) : 0;
  Expression load = {
      .kind = EXPRESSION_LOAD, .number = stride, .storage = ingot_storage_of(scheduler, access), .lanes = lanes};
  const Expression *loaded = MAKE(scheduler->context, load, address);
  return ingot_has_floats_as_ints(scheduler, access) ? ingot_operate(scheduler, OP_TO_FLOAT, TYPE_INT, loaded, NULL)
                                                     : loaded;
}

const Expression *ingot_operate(const Scheduler *scheduler, Op op, Type type, const Expression *a,
                                const Expression *b) {
  Expression operation = {.kind = EXPRESSION_OPERATION, .op = ingot_combining_op(op), .type = type};
  return ingot_expression(scheduler->context, operation, b ? 2 : 1, (const Expression *[]){a, b});
}

static const Expression *load(const Scheduler *scheduler, const Access *access, int lanes) {
  return ingot_load_at(scheduler, access, ingot_address(scheduler, access, ALL_AXES), lanes);
}

/* Whether an instruction is a product that its only user adds, in one fused multiply-add. */
static bool is_fused_product(const Scheduler *scheduler, int id) {
  const Instruction *product = &scheduler->kernel->instructions[id];
  if (product->kind != INSTRUCTION_APPLY || product->op != OP_MUL || product->type != TYPE_FLOAT ||
      scheduler->uses[id] != 1)
    return false;
  for (int later = id + 1;; later++) {
    const Instruction *user = &scheduler->kernel->instructions[later];
    for (int i = 0; i < user->input_count; i++) {
      if (user->inputs[i] != id) continue;
      if (ingot_is_store(user) || scheduler->invariant[later] != scheduler->invariant[id]) return false;
      if (user->op == OP_SUM) return true;
      return (user->op == OP_ADD || user->op == OP_SUB) && (i == 1 || !is_fused_product(scheduler, user->inputs[1]));
    }
  }
}

static const Expression *negated(const Scheduler *scheduler, const Expression *value, bool negates) {
  return negates ? ingot_operate(scheduler, OP_NEG, TYPE_FLOAT, value, NULL) : value;
}

static const Expression *multiply_add(const Scheduler *scheduler, int product, bool negates, const Expression *addend) {
  const int *factors = scheduler->kernel->instructions[product].inputs;
  return MAKE(scheduler->context, ((Expression){.kind = EXPRESSION_MULTIPLY_ADD}),
              negated(scheduler, scheduler->values[factors[0]], negates), scheduler->values[factors[1]], addend);
}

static const Expression *apply(const Scheduler *scheduler, const Instruction *instruction) {
  const int *inputs = instruction->inputs;
  bool subtracts = instruction->op == OP_SUB;
  if (instruction->input_count == 2 && is_fused_product(scheduler, inputs[1]))
    return multiply_add(scheduler, inputs[1], subtracts, scheduler->values[inputs[0]]);
  if (instruction->input_count == 2 && is_fused_product(scheduler, inputs[0]))
    return multiply_add(scheduler, inputs[0], false, negated(scheduler, scheduler->values[inputs[1]], subtracts));
  const Expression *values[3];
  for (int i = 0; i < instruction->input_count; i++)
    values[i] = scheduler->values[inputs[i]];
  if (scheduler->kernel->is_in_small_step && (instruction->op == OP_TANH || instruction->op == OP_SIGMOID))
    return CALL(scheduler->context, instruction->op == OP_TANH ? "ingot_vtanh_soon" : "ingot_vsigmoid_soon", values[0]);
  Expression operation = {
      .kind = EXPRESSION_OPERATION, .op = instruction->op, .type = ingot_operand_type(scheduler->kernel, instruction)};
  return ingot_expression(scheduler->context, operation, instruction->input_count, values);
}

static int size_of(const Expression *value) {
  if (value->kind == EXPRESSION_LOAD) return 1;
  if (value->kind == EXPRESSION_IOTA) return value->number ? LARGEST_NESTED : 1;
  if (value->kind != EXPRESSION_OPERATION && value->kind != EXPRESSION_MULTIPLY_ADD) return 0;
  int size = 1;
  for (int i = 0; i < value->count; i++)
    size += size_of(value->inputs[i]);
  return size;
}

static void add_value(Scheduler *scheduler, int id, int lanes) {
  Context *context = scheduler->context;
  const Instruction *instruction = &scheduler->kernel->instructions[id];
  const Access *access = &instruction->access;
  const Expression **value = &scheduler->values[id];
  bool is_named = scheduler->uses[id] > 1 || scheduler->invariant[id];
  int64_t stride = lanes > 1 ? ingot_lane_stride(access, scheduler->kernel->vector_axis) : 0;
  switch (instruction->kind) {
  case INSTRUCTION_CONSTANT:
    *value = ingot_expression(
        context, (Expression){.kind = EXPRESSION_CONSTANT, .type = instruction->type, .real = instruction->number}, 0,
        NULL);
    return;
  case INSTRUCTION_INDEX: ingot_read_index(scheduler, instruction); return;
  case INSTRUCTION_IOTA:
    *value = MAKE(context, ((Expression){.kind = EXPRESSION_IOTA, .number = stride}),
                  ingot_offset(scheduler, access, ALL_AXES, access->linear.offset));
    break;
  case INSTRUCTION_LOAD:
    *value = load(scheduler, access, lanes);
    is_named |= scheduler->kernel->operands.items[access->operand].written; /* read before any store */
    break;
  case INSTRUCTION_APPLY:
    if (is_fused_product(scheduler, id)) return;
    *value = apply(scheduler, instruction);
    break;
  default: return;
  }
  if (!is_named && size_of(*value) < LARGEST_NESTED) return;
  const char *name = ingot_format(context, "v%d", scheduler->temporaries++);
  *value = ingot_let(scheduler, (Statement){.name = name, .local = LOCAL_VECTOR, .type = instruction->type}, *value);
}

static void add_accumulation(Scheduler *scheduler, int id, int lanes) {
  Context *context = scheduler->context;
  const Kernel *kernel = scheduler->kernel;
  const Instruction *reduction = &kernel->instructions[id];
  const Expression *total = scheduler->values[id];
  int term = reduction->inputs[0];
  const Expression *next = is_fused_product(scheduler, term) ? multiply_add(scheduler, term, false, total)
                                                             : ingot_operate(scheduler, reduction->op, reduction->type,
                                                                             total, scheduler->values[term]);
  if (lanes < scheduler->architecture->lanes && kernel->axes[kernel->vector_axis].role == AXIS_REDUCE)
    next = MAKE(context, ((Expression){.kind = EXPRESSION_OPERATION, .op = OP_SELECT, .type = reduction->type}),
                CALL(context, "ingot_first_lanes", ingot_number(context, lanes)), next, total);
  ingot_add(scheduler, (Statement){.kind = STATEMENT_SET}, total, next);
}

static void add_store(Scheduler *scheduler, const Instruction *store, int lanes) {
  const Expression *place = load(scheduler, &store->access, lanes), *value = scheduler->values[store->inputs[0]];
  if (store->kind == INSTRUCTION_ADD_TO) value = ingot_operate(scheduler, OP_ADD, store->type, place, value);
  ingot_add(scheduler, (Statement){.kind = STATEMENT_STORE}, place, value);
}

void ingot_add_invariants(Scheduler *scheduler) {
  const Kernel *kernel = scheduler->kernel;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (scheduler->invariant[id] && !(kernel->form == FORM_TILE && kernel->instructions[id].inner))
      add_value(scheduler, id, 1);
}

static void prefetch_later_step(Scheduler *scheduler, const Access *access) {
  const Operand *operand = &scheduler->kernel->operands.items[access->operand];
  if (operand->steps_ahead && ingot_lane_stride(access, scheduler->kernel->vector_axis) == 1)
    ingot_add(scheduler, (Statement){.kind = STATEMENT_PREFETCH}, ingot_address(scheduler, access, ALL_AXES),
              ingot_number(scheduler->context, operand->steps_ahead * operand->step_stride));
}

void ingot_add_body(Scheduler *scheduler, bool inner, int lanes) {
  const Kernel *kernel = scheduler->kernel;
  int temporaries = scheduler->temporaries;
  for (int id = 0; !inner && id < kernel->instruction_count; id++)
    if (ingot_is_in_memory(&kernel->instructions[id]) && !kernel->instructions[id].inner)
      prefetch_later_step(scheduler, &kernel->instructions[id].access);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && !scheduler->invariant[id]) add_value(scheduler, id, lanes);
  for (int id = 0; inner && id < kernel->instruction_count; id++)
    if (kernel->instructions[id].kind == INSTRUCTION_REDUCE) add_accumulation(scheduler, id, lanes);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && ingot_is_store(&kernel->instructions[id]))
      add_store(scheduler, &kernel->instructions[id], lanes);
  scheduler->temporaries = temporaries;
}

int ingot_body_cost(const Scheduler *scheduler, bool inner) {
  int cost = 0;
  for (int id = 0; id < scheduler->kernel->instruction_count; id++) {
    const Instruction *instruction = &scheduler->kernel->instructions[id];
    int64_t stride = ingot_lane_stride(&instruction->access, scheduler->kernel->vector_axis);
    if (instruction->inner != inner || scheduler->invariant[id] || instruction->kind == INSTRUCTION_REDUCE) continue;
    cost += instruction->kind == INSTRUCTION_APPLY ? ingot_ops[instruction->op].cost
            : stride == 0 || stride == 1           ? 1
                                                   : scheduler->architecture->lanes;
  }
  return cost;
}
