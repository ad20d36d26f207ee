/* From a kernel to its procedure: the names of its operands, and the choice of its form's scheduler. */
#include "schedule/scheduler.h"

#include <string.h>
#include <xxhash.h>

/* The last part of the start of a name, if it is a usual word. Any other might be one that the statements have. */
static const char *as_operand_name(Context *context, const char *text, size_t length) {
  static const char *const words[] = {
      "bias",        "denominator", "exp_avg",         "exp_avg_sq", "gradient", "learning_rate",
      "mean",        "momentum",    "momentum_buffer", "position",   "rows",     "running_mean",
      "running_var", "seed",        "square_avg",      "std",        "step"};
  size_t start = length;
  while (start && text[start - 1] != '.')
    start--;
  const char *word = ingot_format(context, "%.*s", (int)(length - start), text + start);
  for (int i = 0; i < COUNT_OF(words); i++)
    if (!strcmp(word, words[i])) return words[i];
  return !strncmp(word, "bias", strlen("bias")) ? "bias" : NULL;
}

/* One of several results goes by the operation that gives it. */
static const char *result_stem(Context *context, const Kernel *kernel, int operand) {
  const Instruction *source = NULL;
  int results = 0;
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    results += ingot_is_store(it) && !kernel->operands.items[it->access.operand].buffer->variable &&
               it->access.operand != operand;
    if (ingot_is_store(it) && it->access.operand == operand) source = &kernel->instructions[it->inputs[0]];
  }
  bool is_computed = source && (source->kind == INSTRUCTION_APPLY || source->kind == INSTRUCTION_REDUCE);
  return results && is_computed ? ingot_format(context, "%s_out", ingot_ops[source->op].name) : "out";
}

static const char *operand_stem(Context *context, const Kernel *kernel, int operand) {
  const Operand *it = &kernel->operands.items[operand];
  const Variable *variable = it->buffer->variable;
  if (variable) {
    size_t length = strlen(variable->name), owner = variable->like ? strlen(variable->like->name) + 1 : 0;
    const char *word = as_operand_name(context, variable->name, owner < length ? length - owner : length);
    return word ? word : variable->region == REGION_PARAMS ? "weight" : "state";
  }
  for (int side = 0; kernel->form == FORM_TILE && side < 2; side++)
    if (ingot_factor(kernel, side)->access.operand == operand) return side ? "right" : "left";
  return it->written ? result_stem(context, kernel, operand) : "in";
}

static const char **name_operands(Context *context, const Kernel *kernel) {
  const char **stems = NEW(context, const char *, kernel->operands.count);
  const char **names = NEW(context, const char *, kernel->operands.count);
  for (int i = 0; i < kernel->operands.count; i++) {
    int number = 1;
    stems[i] = operand_stem(context, kernel, i);
    for (int earlier = 0; earlier < i; earlier++)
      number += !strcmp(stems[earlier], stems[i]);
    names[i] = number > 1 ? ingot_format(context, "%s%d", stems[i], number) : stems[i];
  }
  return names;
}

static bool is_invariant(const Scheduler *scheduler, const Instruction *instruction) {
  if (instruction->kind == INSTRUCTION_REDUCE || instruction->kind == INSTRUCTION_INDEX || ingot_is_store(instruction))
    return false;
  for (int axis = 0; axis < scheduler->kernel->axis_count; axis++)
    if (ingot_varies(&instruction->access, axis)) return false;
  for (int i = 0; i < instruction->input_count; i++)
    if (!scheduler->invariant[instruction->inputs[i]]) return false;
  return true;
}

const Procedure *ingot_schedule_kernel(Context *context, const Architecture *architecture, const Kernel *kernel) {
  Procedure *procedure = NEW(context, Procedure, 1);
  *procedure = (Procedure){.kernel = kernel, .operands = name_operands(context, kernel)};
  Scheduler scheduler = {.context = context,
                         .architecture = architecture,
                         .kernel = kernel,
                         .procedure = procedure,
                         .scope = &procedure->body,
                         .values = NEW(context, const Expression *, kernel->instruction_count),
                         .uses = NEW(context, int, kernel->instruction_count),
                         .invariant = NEW(context, bool, kernel->instruction_count)};
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    for (int i = 0; i < instruction->input_count; i++)
      scheduler.uses[instruction->inputs[i]]++;
    scheduler.invariant[id] = is_invariant(&scheduler, instruction);
  }
  switch (kernel->form) {
  case FORM_LOOPS: (architecture->hosted ? ingot_schedule_strips : ingot_schedule_loops)(&scheduler); break;
  case FORM_TILE: ingot_schedule_tiles(&scheduler); break;
  case FORM_PACK: ingot_schedule_packing(&scheduler); break;
  case FORM_SORT: ingot_schedule_sort(&scheduler); break;
  }
  ingot_tidy(context, &procedure->body);
  return procedure;
}

#define HASH(hash, ...) XXH3_64bits_withSeed((int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}), hash)

uint64_t ingot_kernel_hash(Context *context, const Kernel *kernel) {
  uint64_t hash = HASH(0, kernel->form, kernel->vector_axis, kernel->row_axis, kernel->tile.rows, kernel->tile.vectors,
                       kernel->group, (int64_t)kernel->cycles, kernel->flops > 0, kernel->is_in_task,
                       kernel->partial_sums, kernel->is_in_small_step);
  for (int axis = 0; axis < kernel->axis_count; axis++)
    hash = HASH(hash, kernel->axes[axis].extent, kernel->axes[axis].role);
  for (int i = 0; i < kernel->operands.count; i++) {
    const char *stem = operand_stem(context, kernel, i);
    const Operand *it = &kernel->operands.items[i];
    hash = XXH3_64bits_withSeed(
        stem, strlen(stem),
        HASH(hash, it->buffer->storage, it->type, it->buffer->bytes, it->steps_ahead * it->step_stride));
  }
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    const Access *access = &it->access;
    hash =
        HASH(hash, it->kind, it->op, it->type, it->inner, it->inputs[0], it->inputs[1], it->inputs[2], access->operand,
             access->panel_width, access->panel_stride, access->wrap.period, access->wrap.jump, access->padded);
    hash = XXH3_64bits_withSeed(&it->number, sizeof it->number, hash);
    hash = XXH3_64bits_withSeed(&access->linear, sizeof access->linear, hash);
    hash = XXH3_64bits_withSeed(&access->paneled, sizeof access->paneled, hash);
  }
  return hash;
}
