/* Instructions as C expressions. One that is used once and is short becomes part of its user's. */
#include "emit/body.h"

#include <string.h>

enum { LONGEST_NESTED = 44 };

const char *ingot_splat_element(Context *context, ingot_storage storage, const char *base, const char *offset) {
  switch (storage) {
  case INGOT_I32: return ingot_format(context, "ingot_splat_i32(%s[%s])", base, offset);
  case INGOT_BF16: return ingot_format(context, "ingot_splat(ingot_bf16_to_float(%s[%s]))", base, offset);
  case INGOT_F16: return ingot_format(context, "ingot_splat(ingot_f16_to_float(%s[%s]))", base, offset);
  default: return ingot_format(context, "ingot_splat(%s[%s])", base, offset);
  }
}

const char *ingot_load_vector(const Printer *printer, const Access *access, const char *pointer, int lanes) {
  const char *suffix = ingot_storage_suffix(ingot_storage_of(printer, access));
  int64_t stride = ingot_lane_stride(access, printer->kernel->vector_axis);
  if (stride != 1)
    return ingot_format(printer->context, "ingot_load_strided%s(%s, %lld, %d)", suffix, pointer, (long long)stride,
                        lanes);
  if (lanes == printer->architecture->lanes) return ingot_format(printer->context, "ingot_load%s(%s)", suffix, pointer);
  return ingot_format(printer->context, "ingot_load_part%s(%s, %d)", suffix, pointer, lanes);
}

const char *ingot_reduction_start(const Instruction *reduction) {
  if (reduction->type == TYPE_FLOAT) return reduction->op == OP_SUM ? "ingot_splat(0.0f)" : "ingot_splat(-INFINITY)";
  return reduction->op == OP_SUM ? "ingot_splat_i32(0)" : "ingot_splat_i32(INT32_MIN)";
}

static const char *load(const Printer *printer, const Access *access, int lanes) {
  if (lanes > 1 && ingot_lane_stride(access, printer->kernel->vector_axis))
    return ingot_load_vector(printer, access, ingot_address(printer, access), lanes);
  return ingot_splat_element(printer->context, ingot_storage_of(printer, access), printer->operands[access->operand],
                             ingot_offset(printer, access, ALL_AXES, access->linear.offset));
}

static void store(const Printer *printer, const Access *access, const char *value, int lanes) {
  const char *suffix = ingot_storage_suffix(ingot_storage_of(printer, access)),
             *pointer = ingot_address(printer, access);
  int64_t stride = ingot_lane_stride(access, printer->kernel->vector_axis);
  if (lanes > 1 && stride != 1)
    ingot_line(printer->text, "ingot_store_strided%s(%s, %lld, %s, %d);", suffix, pointer, (long long)stride, value,
               lanes);
  else if (lanes == printer->architecture->lanes)
    ingot_line(printer->text, "ingot_store%s(%s, %s);", suffix, pointer, value);
  else
    ingot_line(printer->text, "ingot_store_part%s(%s, %s, %d);", suffix, pointer, value, lanes);
}

static const char *constant(Context *context, const Instruction *instruction) {
  if (instruction->type == TYPE_FLOAT)
    return ingot_format(context, "ingot_splat(%s)", ingot_float_literal(context, (float)instruction->number));
  int32_t number = (int32_t)(instruction->type == TYPE_BOOL ? -instruction->number : instruction->number);
  return ingot_format(context, "ingot_splat_i32(%s)", ingot_int_literal(context, number));
}

static const char *iota(const Printer *printer, const Access *access, int lanes) {
  Context *context = printer->context;
  const char *first = ingot_format(context, "ingot_splat_i32((int32_t)(%s))",
                                   ingot_offset(printer, access, ALL_AXES, access->linear.offset));
  int64_t stride = ingot_lane_stride(access, printer->kernel->vector_axis);
  if (!stride || lanes == 1) return first;
  if (stride == 1) return ingot_format(context, "ingot_iadd(%s, ingot_lane_index())", first);
  return ingot_format(context, "ingot_iadd(%s, ingot_imul(ingot_lane_index(), ingot_splat_i32(%lld)))", first,
                      (long long)stride);
}

/* Whether an instruction is a product that its only user adds, in one fused multiply-add. */
static bool is_fused_product(const Printer *printer, int id) {
  const Instruction *product = &printer->kernel->instructions[id];
  if (product->kind != INSTRUCTION_APPLY || product->op != OP_MUL || product->type != TYPE_FLOAT ||
      printer->uses[id] != 1)
    return false;
  for (int later = id + 1;; later++) {
    const Instruction *user = &printer->kernel->instructions[later];
    for (int i = 0; i < user->input_count; i++) {
      if (user->inputs[i] != id) continue;
      if (ingot_is_store(user) || printer->invariant[later] != printer->invariant[id]) return false;
      if (user->op == OP_SUM) return true;
      return (user->op == OP_ADD || user->op == OP_SUB) && (i == 1 || !is_fused_product(printer, user->inputs[1]));
    }
  }
}

/* `product + addend`, with the product negated or not. */
static const char *multiply_add(const Printer *printer, int product, bool negated, const char *addend) {
  const int *factors = printer->kernel->instructions[product].inputs;
  return ingot_format(printer->context, negated ? "ingot_vfma(ingot_vneg(%s), %s, %s)" : "ingot_vfma(%s, %s, %s)",
                      printer->values[factors[0]], printer->values[factors[1]], addend);
}

static const char *apply(const Printer *printer, const Instruction *instruction) {
  const int *inputs = instruction->inputs;
  bool subtracts = instruction->op == OP_SUB;
  if (instruction->input_count == 2 && is_fused_product(printer, inputs[1]))
    return multiply_add(printer, inputs[1], subtracts, printer->values[inputs[0]]);
  if (instruction->input_count == 2 && is_fused_product(printer, inputs[0]))
    return multiply_add(
        printer, inputs[0], false,
        ingot_format(printer->context, subtracts ? "ingot_vneg(%s)" : "%s", printer->values[inputs[1]]));
  Text call = {.context = printer->context};
  ingot_append(&call, "ingot_%s(", ingot_instruction_function(printer, instruction));
  for (int i = 0; i < instruction->input_count; i++)
    ingot_append(&call, "%s%s", printer->values[inputs[i]], i + 1 < instruction->input_count ? ", " : ")");
  return ingot_string(&call);
}

static void print_value(Printer *printer, int id, int lanes) {
  const Instruction *instruction = &printer->kernel->instructions[id];
  const char *expression;
  bool named = printer->uses[id] > 1 || printer->invariant[id];
  switch (instruction->kind) {
  case INSTRUCTION_CONSTANT: printer->values[id] = constant(printer->context, instruction); return;
  case INSTRUCTION_INDEX: ingot_print_index(printer, instruction); return;
  case INSTRUCTION_IOTA: expression = iota(printer, &instruction->access, lanes); break;
  case INSTRUCTION_LOAD:
    expression = load(printer, &instruction->access, lanes);
    named |= printer->kernel->operands.items[instruction->access.operand].written; /* read before any store */
    break;
  case INSTRUCTION_APPLY:
    if (is_fused_product(printer, id)) return;
    expression = apply(printer, instruction);
    break;
  default: return;
  }
  printer->values[id] = expression;
  if (!named && strlen(expression) <= LONGEST_NESTED) return;
  printer->values[id] = ingot_format(printer->context, "v%d", printer->temporaries++);
  ingot_line(printer->text, "const %s %s = %s;", ingot_vector_type(instruction->type), printer->values[id], expression);
}

static void print_accumulation(Printer *printer, int id, int lanes) {
  const Kernel *kernel = printer->kernel;
  const Instruction *reduction = &kernel->instructions[id];
  const char *total = printer->values[id];
  const char *next =
      is_fused_product(printer, reduction->inputs[0])
          ? multiply_add(printer, reduction->inputs[0], false, total)
          : ingot_format(printer->context, "ingot_%s(%s, %s)", ingot_instruction_function(printer, reduction), total,
                         printer->values[reduction->inputs[0]]);
  if (lanes < printer->architecture->lanes && kernel->axes[kernel->vector_axis].role == AXIS_REDUCE)
    next = ingot_format(printer->context, "ingot_%s(ingot_first_lanes(%d), %s, %s)",
                        ingot_function_name(printer->context, OP_SELECT, reduction->type), lanes, next, total);
  ingot_line(printer->text, "%s = %s;", total, next);
}

static void print_store(Printer *printer, const Instruction *instruction, int lanes) {
  const char *value = printer->values[instruction->inputs[0]];
  if (instruction->kind == INSTRUCTION_ADD_TO)
    value = ingot_format(printer->context, "ingot_%s(%s, %s)",
                         ingot_function_name(printer->context, OP_ADD, instruction->type),
                         load(printer, &instruction->access, lanes), value);
  store(printer, &instruction->access, value, lanes);
}

void ingot_print_invariants(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (printer->invariant[id] && !(kernel->form == FORM_TILE && kernel->instructions[id].inner))
      print_value(printer, id, 1);
}

void ingot_print_body(Printer *printer, bool inner, int lanes) {
  const Kernel *kernel = printer->kernel;
  int temporaries = printer->temporaries;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && !printer->invariant[id]) print_value(printer, id, lanes);
  for (int id = 0; inner && id < kernel->instruction_count; id++)
    if (kernel->instructions[id].kind == INSTRUCTION_REDUCE) print_accumulation(printer, id, lanes);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && ingot_is_store(&kernel->instructions[id]))
      print_store(printer, &kernel->instructions[id], lanes);
  printer->temporaries = temporaries;
}

bool ingot_body_uses(const Printer *printer, bool inner, int axis) {
  for (int id = 0; id < printer->kernel->instruction_count; id++) {
    const Instruction *instruction = &printer->kernel->instructions[id];
    if (instruction->inner == inner && ingot_varies(&instruction->access, axis)) return true;
  }
  return false;
}

int ingot_body_cost(const Printer *printer, bool inner) {
  int cost = 0;
  for (int id = 0; id < printer->kernel->instruction_count; id++) {
    const Instruction *instruction = &printer->kernel->instructions[id];
    int64_t stride = ingot_lane_stride(&instruction->access, printer->kernel->vector_axis);
    if (instruction->inner != inner || printer->invariant[id] || instruction->kind == INSTRUCTION_REDUCE) continue;
    cost += instruction->kind == INSTRUCTION_APPLY ? ingot_ops[instruction->op].cost
            : stride == 0 || stride == 1           ? 1
                                                   : printer->architecture->lanes;
  }
  return cost;
}
