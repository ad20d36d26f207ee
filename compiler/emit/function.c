/* A kernel as a C function. Kernels take pointers and have only their shapes baked in, so equal layers share one. */
#include "emit/statements.h"
#include "emit/unit.h"

#include <string.h>

enum { MOST_WORDS = 3 };

/* What a kernel is for, in words that can be part of an identifier: "linear_relu". */
static const char *origin_words(Context *context, const Origin *const *origins, int count) {
  Text words = {.context = context};
  bool gradient = false;
  for (int i = 0, used = 0; i < count; i++) {
    const char *word = ingot_sanitize(context, *origins[i]->layer ? origins[i]->layer : "compute");
    gradient |= origins[i]->gradient;
    if (used == MOST_WORDS || strstr(ingot_string(&words), word)) continue;
    ingot_append(&words, "%s%s", used++ ? "_" : "", word);
  }
  return ingot_format(context, "%s%s", gradient ? "back_" : "", ingot_string(&words));
}

/* The distribution that a kernel draws a weight from, "random_key" if it only prepares that, or NULL. */
static const char *random_name(const Kernel *kernel) {
  const Variable *variable = kernel->operands.items[0].buffer->variable;
  bool draws = false, is_shaped = false, hashes = false;
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    if (it->kind == INSTRUCTION_LOAD && it->type == TYPE_FLOAT) return NULL;
    draws |= it->op == OP_UNIFORM;
    hashes |= it->op == OP_HASH;
    is_shaped |= it->op == OP_LOG || it->op == OP_LOG1P;
  }
  if (!draws) return hashes ? "random_key" : NULL;
  return !variable || variable->region != REGION_PARAMS ? NULL : is_shaped ? "normal" : "uniform";
}

static const char *function_name(Unit *unit, const Kernel *kernel) {
  const char *drawn = random_name(kernel);
  Text name = {.context = unit->context};
  ingot_append(&name, "%s%s", kernel->form == FORM_PACK ? "pack_" : "",
               drawn ? drawn : origin_words(unit->context, kernel->origins.items, kernel->origins.count));
  for (int axis = 0, shown = 0; axis <= kernel->vector_axis; axis++)
    if (kernel->axes[axis].extent > 1 || (axis == kernel->vector_axis && !shown))
      ingot_append(&name, "%c%lld", shown++ ? 'x' : '_', (long long)kernel->axes[axis].extent);
  return ingot_claim_name(&unit->names, ingot_string(&name));
}

static const char *pointer_type(Context *context, const Operand *operand) {
  return ingot_format(context, "%s%s *", operand->written ? "" : "const ",
                      ingot_element_types[operand->buffer->storage].c_name);
}

static void write_task_function(Text *code, const Procedure *procedure, const char *name, const char *body) {
  const Kernel *kernel = procedure->kernel;
  ingot_line(code, "static void %s_tasks(const void *context, ptrdiff_t begin, ptrdiff_t end) {", name);
  ingot_line(code, "const void *const *operands = context;");
  for (int i = 0; i < kernel->operands.count; i++) {
    const char *type = pointer_type(code->context, &kernel->operands.items[i]);
    const char *cast = kernel->operands.items[i].written ? ingot_format(code->context, "(%s)", type) : "";
    ingot_line(code, "%s%s = %soperands[%d];", type, procedure->operands[i], cast, i);
  }
  ingot_append(code, "%s", body);
  ingot_line(code, "}");
  ingot_blank_line(code);
}

static const char *write_code(Context *context, const Procedure *procedure, const char *name, const char *body) {
  const Kernel *kernel = procedure->kernel;
  Text code = {.context = context}, parameters = code, names = code;
  for (int i = 0; i < kernel->operands.count; i++) {
    ingot_append(&parameters, "%s%s%s", i ? ", " : "", pointer_type(context, &kernel->operands.items[i]),
                 procedure->operands[i]);
    ingot_append(&names, "%s%s", i ? ", " : "", procedure->operands[i]);
  }
  if (procedure->tasks || procedure->uses_pool) ingot_append(&parameters, ", ingot_pool *pool");
  if (procedure->tasks) write_task_function(&code, procedure, name, body);
  ingot_line(&code, "%s %s(%s) {", kernel->is_in_small_step ? "INGOT_INLINE void" : "INGOT_KERNEL", name,
             ingot_string(&parameters));
  if (procedure->tasks) {
    ingot_line(&code, "const void *operands[] = {%s};", ingot_string(&names));
    ingot_line(&code, "ingot_parallel(pool, %s_tasks, operands, %lld);", name, (long long)procedure->tasks);
  } else {
    ingot_append(&code, "%s", body);
  }
  ingot_line(&code, "}");
  return ingot_string(&code);
}

static const Function *write_function(Unit *unit, const Kernel *kernel) {
  Context *context = unit->context;
  const Procedure *procedure = ingot_schedule_kernel(context, &unit->program->architecture, kernel);
  Text body = {.context = context, .indent = 1};
  for (int i = 0; i < kernel->operands.count; i++)
    if (!ingot_uses_name(&procedure->body, procedure->operands[i]))
      ingot_line(&body, "(void)%s;", procedure->operands[i]);
  ingot_print_body(&body, &unit->program->architecture, &procedure->body);
  const char *code = write_code(context, procedure, "", ingot_string(&body));
  Function *function = *ingot_map_at(context, &unit->functions, code);
  if (function) return function;

  function = NEW(context, Function, 1);
  *function = (Function){function_name(unit, kernel), procedure->tasks || procedure->uses_pool};
  *ingot_map_at(context, &unit->functions, code) = function;
  ingot_append(&unit->kernels, "%s\n", write_code(context, procedure, function->name, ingot_string(&body)));
  unit->packs |= kernel->form == FORM_PACK;
  unit->sorts |= kernel->form == FORM_SORT;
  unit->function_count++;
  return function;
}

const Function *ingot_emit_kernel(Unit *unit, const Kernel *kernel) {
  const char *key =
      ingot_format(unit->context, "%016llx", (unsigned long long)ingot_kernel_hash(unit->context, kernel));
  const Function *function = *ingot_map_at(unit->context, &unit->functions, key);
  if (!function) function = write_function(unit, kernel);
  *ingot_map_at(unit->context, &unit->functions, key) = (void *)function;
  return function;
}
