/* A kernel as a C function. Kernels take pointers and have only their shapes baked in, so equal layers share one. */
#include "emit/printer.h"
#include "emit/unit.h"

#include <string.h>

enum { MOST_WORDS = 3 };

const char *ingot_origin_words(Context *context, const Origin *const *origins, int count) {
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

static const char *function_name(Unit *unit, const Kernel *kernel) {
  Text name = {.context = unit->context};
  ingot_append(&name, "%s%s", kernel->form == FORM_PACK ? "pack_" : "",
               ingot_origin_words(unit->context, kernel->origins.items, kernel->origins.count));
  for (int axis = 0, shown = 0; axis <= kernel->vector_axis; axis++)
    if (kernel->axes[axis].extent > 1 || (axis == kernel->vector_axis && !shown))
      ingot_append(&name, "%c%lld", shown++ ? 'x' : '_', (long long)kernel->axes[axis].extent);
  return ingot_claim_name(&unit->names, ingot_string(&name));
}

static const char *pointer_type(Context *context, const Operand *operand) {
  return ingot_format(context, "%s%s *", operand->written ? "" : "const ",
                      ingot_element_type(operand->buffer->storage));
}

static void write_task_function(Text *code, const Printer *printer, const char *name, const char *body) {
  const Kernel *kernel = printer->kernel;
  ingot_line(code, "static void %s_tasks(const void *context, ptrdiff_t begin, ptrdiff_t end) {", name);
  ingot_line(code, "const void *const *operands = context;");
  for (int i = 0; i < kernel->operands.count; i++) {
    const char *type = pointer_type(printer->context, &kernel->operands.items[i]);
    const char *cast = kernel->operands.items[i].written ? ingot_format(printer->context, "(%s)", type) : "";
    ingot_line(code, "%s%s = %soperands[%d];", type, printer->operands[i], cast, i);
  }
  ingot_append(code, "%s", body);
  ingot_line(code, "}");
  ingot_blank_line(code);
}

static const char *write_code(const Printer *printer, const char *name, const char *body) {
  const Kernel *kernel = printer->kernel;
  Text code = {.context = printer->context}, parameters = code, names = code;
  for (int i = 0; i < kernel->operands.count; i++) {
    ingot_append(&parameters, "%s%s%s", i ? ", " : "", pointer_type(printer->context, &kernel->operands.items[i]),
                 printer->operands[i]);
    ingot_append(&names, "%s%s", i ? ", " : "", printer->operands[i]);
  }
  if (printer->tasks || printer->uses_pool) ingot_append(&parameters, ", ingot_pool *pool");
  if (printer->tasks) write_task_function(&code, printer, name, body);
  ingot_line(&code, "INGOT_KERNEL %s(%s) {", name, ingot_string(&parameters));
  if (printer->tasks) {
    ingot_line(&code, "const void *operands[] = {%s};", ingot_string(&names));
    ingot_line(&code, "ingot_parallel(pool, %s_tasks, operands, %lld);", name, (long long)printer->tasks);
  } else {
    ingot_append(&code, "%s", body);
  }
  ingot_line(&code, "}");
  return ingot_string(&code);
}

const Function *ingot_emit_kernel(Unit *unit, const Kernel *kernel) {
  const Architecture *architecture = &unit->program->architecture;
  Text body = {.context = unit->context, .indent = 1};
  Printer printer = ingot_printer(unit->context, &body, architecture, kernel);
  switch (kernel->form) {
  case FORM_LOOPS: (architecture->hosted ? ingot_print_strips : ingot_print_loops)(&printer); break;
  case FORM_TILE: ingot_print_tiles(&printer); break;
  case FORM_PACK: ingot_print_packing(&printer); break;
  case FORM_SORT: ingot_print_sort(&printer); break;
  }
  const char *code = write_code(&printer, "", ingot_string(&body));
  for (int i = 0; i < unit->functions.count; i++)
    if (!strcmp(unit->functions.items[i].code, code)) return &unit->functions.items[i];

  const char *name = function_name(unit, kernel);
  ingot_append(&unit->kernels, "%s\n", write_code(&printer, name, ingot_string(&body)));
  unit->packs |= kernel->form == FORM_PACK;
  unit->sorts |= kernel->form == FORM_SORT;
  PUSH(unit->context, unit->functions, (Function){name, code, printer.tasks || printer.uses_pool});
  return &unit->functions.items[unit->functions.count - 1];
}
