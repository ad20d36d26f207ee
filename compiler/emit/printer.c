/* Loops and addresses. */
#include "emit/printer.h"

#include <stdlib.h>
#include <string.h>

/* Below this a fork and join, and the cache lines that move between cores, cost more than they save. */
static const double THREAD_CYCLES = 40000;

enum { ENOUGH_TASKS = 32, TASK_CYCLES = 4000 };

static bool is_invariant(const Printer *printer, const Instruction *instruction) {
  if (instruction->kind == INSTRUCTION_REDUCE || instruction->kind == INSTRUCTION_INDEX || ingot_is_store(instruction))
    return false;
  for (int axis = 0; axis < printer->kernel->axis_count; axis++)
    if (ingot_varies(&instruction->access, axis)) return false;
  for (int i = 0; i < instruction->input_count; i++)
    if (!printer->invariant[instruction->inputs[i]]) return false;
  return true;
}

static const char *operand_stem(const Kernel *kernel, int operand) {
  const Operand *it = &kernel->operands.items[operand];
  if (it->buffer->kind == BUFFER_VARIABLE) {
    const Variable *variable = it->buffer->variable;
    const char *dot = strrchr(variable->name, '.'), *last = dot ? dot + 1 : variable->name;
    if (variable->region == REGION_GRADIENTS) return "gradient";
    if (variable->region != REGION_PARAMS) return "state";
    return !strncmp(last, "bias", 4) ? "bias" : "weight";
  }
  for (int side = 0; kernel->form == FORM_TILE && side < 2; side++)
    if (ingot_factor(kernel, side)->access.operand == operand) return side ? "right" : "left";
  return it->written ? "out" : "in";
}

Printer ingot_printer(Context *context, Text *text, const Architecture *architecture, const Kernel *kernel) {
  Printer printer = {.context = context, .text = text, .architecture = architecture, .kernel = kernel};
  Names names = {.context = context};
  printer.operands = NEW(context, const char *, kernel->operands.count);
  for (int i = 0; i < kernel->operands.count; i++)
    printer.operands[i] = ingot_claim_name(&names, operand_stem(kernel, i));
  printer.values = NEW(context, const char *, kernel->instruction_count);
  printer.uses = NEW(context, int, kernel->instruction_count);
  printer.invariant = NEW(context, bool, kernel->instruction_count);
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    for (int i = 0; i < instruction->input_count; i++)
      printer.uses[instruction->inputs[i]]++;
    printer.invariant[id] = is_invariant(&printer, instruction);
  }
  return printer;
}

bool ingot_worth_threads(const Kernel *kernel) {
  return kernel->cycles >= THREAD_CYCLES;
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

const char *ingot_axis_name(const Printer *printer, int axis, const char *part) {
  const Kernel *kernel = printer->kernel;
  if (axis == kernel->vector_axis) return ingot_format(printer->context, "n%s", part);
  if (kernel->form != FORM_LOOPS && axis == kernel->row_axis) return ingot_format(printer->context, "m%s", part);
  bool parallel = kernel->axes[axis].role == AXIS_PARALLEL;
  int number = 0;
  for (int other = 0; other < axis; other++)
    number += (kernel->axes[other].role == AXIS_PARALLEL) == parallel;
  return ingot_format(printer->context, "%c%.0d%s", parallel ? 'i' : 'k', number, part);
}

static const char *level_name(const Printer *printer, Level level) {
  return ingot_axis_name(printer, level.axis, level.block > 1 ? "_block" : "");
}

static void open_tasks(Printer *printer, const Level *levels, int count) {
  ingot_line(printer->text, "for (ptrdiff_t task = begin; task < end; task++) {");
  int64_t inside = printer->tasks;
  for (int i = 0; i < count; i++) {
    int64_t blocks = block_count(printer->kernel, levels[i]);
    if (blocks == 1) continue;
    Text value = {.context = printer->context};
    ingot_append(&value, "task");
    if (inside > blocks) ingot_append(&value, " / %lld", (long long)(inside / blocks));
    if (inside < printer->tasks) ingot_append(&value, " %% %lld", (long long)blocks);
    if (levels[i].block > 1) ingot_append(&value, " * %lld", (long long)levels[i].block);
    inside /= blocks;
    printer->index[levels[i].axis] = level_name(printer, levels[i]);
    ingot_line(printer->text, "const ptrdiff_t %s = %s;", printer->index[levels[i].axis], ingot_string(&value));
  }
}

static void open_loop(Printer *printer, const char *name, const char *first, const char *condition, int64_t step) {
  const char *advance = step == 1 ? "++" : ingot_format(printer->context, " += %lld", (long long)step);
  ingot_line(printer->text, "for (ptrdiff_t %s = %s; %s; %s%s) {", name, first, condition, name, advance);
}

int ingot_open_nest(Printer *printer, const Nest *nest, bool as_tasks) {
  const Kernel *kernel = printer->kernel;
  int braces = 0, next = 0;
  int64_t tasks = 1;
  for (int i = 0; i < nest->count; i++)
    printer->index[nest->levels[i].axis] = NULL;
  while (as_tasks && ingot_worth_threads(kernel) && next < nest->count && tasks < ENOUGH_TASKS)
    tasks *= block_count(kernel, nest->levels[next++]);
  if (tasks > 1) {
    printer->tasks = tasks;
    open_tasks(printer, nest->levels, next);
    braces++;
  }
  for (; next < nest->count; next++) {
    Level level = nest->levels[next];
    if (block_count(kernel, level) == 1) continue;
    const char *name = printer->index[level.axis] = level_name(printer, level);
    open_loop(printer, name, "0",
              ingot_format(printer->context, "%s < %lld", name, (long long)kernel->axes[level.axis].extent),
              level.block);
    braces++;
  }
  return braces;
}

void ingot_close_braces(Printer *printer, int count) {
  for (int i = 0; i < count; i++)
    ingot_line(printer->text, "}");
}

void ingot_open_block_loop(Printer *printer, int axis, const char *name, int64_t block, int64_t step, int64_t limit) {
  Context *context = printer->context;
  const char *start = printer->index[axis];
  const char *condition = ingot_format(context, "%s < %lld", name, (long long)limit);
  if (start) {
    const char *in_block = ingot_format(context, "%s < %s + %lld", name, start, (long long)block);
    condition =
        printer->kernel->axes[axis].extent % block ? ingot_format(context, "%s && %s", in_block, condition) : in_block;
  }
  open_loop(printer, name, start ? start : "0", condition, step);
  printer->index[axis] = name;
}

int ingot_open_last_block(Printer *printer, int axis, int64_t block) {
  if (!printer->index[axis]) return 0;
  int64_t last = (printer->kernel->axes[axis].extent - 1) / block * block;
  ingot_line(printer->text, "if (%s == %lld) {", printer->index[axis], (long long)last);
  return 1;
}

static void add_term(Text *sum, const char *name, int64_t factor) {
  if (!factor) return;
  ingot_append(sum, "%s", sum->size ? factor < 0 ? " - " : " + " : factor < 0 ? "-" : "");
  if (!name)
    ingot_append(sum, "%lld", llabs(factor));
  else if (llabs(factor) == 1)
    ingot_append(sum, "%s", name);
  else
    ingot_append(sum, "%s * %lld", name, llabs(factor));
}

static bool is_number(const char *index) {
  return *index >= '0' && *index <= '9';
}

/* Adds the terms whose index is a variable, and returns the sum of those whose index is a number. */
static int64_t add_terms(const Printer *printer, Text *sum, const Affine *affine, int axes) {
  int64_t constant = 0;
  for (int axis = 0; axis < printer->kernel->axis_count; axis++) {
    const char *index = printer->index[axis];
    if (!index || !((unsigned)axes >> axis & 1)) continue;
    if (is_number(index))
      constant += strtoll(index, NULL, 10) * affine->stride[axis];
    else
      add_term(sum, index, affine->stride[axis]);
  }
  return constant;
}

const char *ingot_offset(const Printer *printer, const Access *access, int axes, int64_t constant) {
  Text sum = {.context = printer->context}, paneled = sum;
  constant += add_terms(printer, &sum, &access->linear, axes);
  int64_t width = access->panel_width,
          fixed = access->paneled.offset + add_terms(printer, &paneled, &access->paneled, axes);
  if (paneled.size) {
    add_term(&paneled, NULL, fixed);
    add_term(&sum,
             ingot_format(printer->context, "ingot_in_panels(%s, %lld, %lld)", paneled.bytes, (long long)width,
                          (long long)access->panel_stride),
             1);
  } else if (width) {
    constant += fixed / width * access->panel_stride + fixed % width;
  }
  const char *row =
      access->wrap.jump && (unsigned)axes >> access->wrap.axis & 1 ? printer->index[access->wrap.axis] : NULL;
  if (row && is_number(row))
    constant += strtoll(row, NULL, 10) / access->wrap.period * access->wrap.jump;
  else if (row)
    add_term(&sum, ingot_format(printer->context, "%s / %lld", row, (long long)access->wrap.period), access->wrap.jump);
  add_term(&sum, NULL, constant);
  return sum.size ? sum.bytes : "0";
}

const char *ingot_pointer(Context *context, const char *base, const char *offset) {
  if (!strcmp(offset, "0")) return base;
  /* Summed first, the terms cannot take the pointer out of its array on the way. */
  return ingot_format(context, strchr(offset, '-') ? "%s + (%s)" : "%s + %s", base, offset);
}

const char *ingot_address(const Printer *printer, const Access *access) {
  return ingot_pointer(printer->context, printer->operands[access->operand],
                       ingot_offset(printer, access, ALL_AXES, access->linear.offset));
}

ingot_storage ingot_storage_of(const Printer *printer, const Access *access) {
  return printer->kernel->operands.items[access->operand].buffer->storage;
}

void ingot_print_index(Printer *printer, const Instruction *instruction) {
  const Kernel *kernel = printer->kernel;
  const Access *access = &instruction->access;
  int axis = kernel->axis_count - 1;
  bool used = false;
  for (int i = 0; kernel->axes[axis].role == AXIS_INDIRECT && i < kernel->instruction_count; i++)
    used |= ingot_varies(&kernel->instructions[i].access, axis);
  ingot_line(printer->text, "const ptrdiff_t index = %s[%s];", printer->operands[access->operand],
             ingot_offset(printer, access, ALL_AXES, access->linear.offset));
  if (used)
    printer->index[axis] = "index";
  else
    ingot_line(printer->text, "(void)index;");
}

const char *ingot_function_name(Context *context, Op op, Type type) {
  op = op == OP_SUM ? OP_ADD : op == OP_MAX ? OP_MAXIMUM : op;
  return ingot_format(context, "%c%s", type == TYPE_FLOAT ? 'v' : 'i', ingot_ops[op].name);
}

const char *ingot_instruction_function(const Printer *printer, const Instruction *instruction) {
  const Instruction *last_input = &printer->kernel->instructions[instruction->inputs[instruction->input_count - 1]];
  return ingot_function_name(printer->context, instruction->op, last_input->type);
}
