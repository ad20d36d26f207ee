/* A unit whose routines all have one signature. */
#include "emit/module.h"

#include "emit/unit.h"

static void write_adapter(const Unit *unit, Text *text, int index) {
  Context *context = unit->context;
  const Trace *trace = unit->program->routines[index].trace;
  Arguments arguments = {.arena = "arena", .pool = "pool", .phase = "phase"};
  for (Region region = 0; region < unit->program->region_count; region++)
    PUSH(context, arguments.regions, ingot_format(context, "regions[%d]", region));
  for (int i = 0; i < trace->inputs.count; i++)
    PUSH(context, arguments.ports, ingot_format(context, "inputs[%d]", i));
  for (int i = 0; i < trace->outputs.count; i++)
    PUSH(context, arguments.ports, ingot_format(context, "outputs[%d]", i));
  ingot_line(text,
             "static int entry%d(void *const *regions, void *arena, const void *const *inputs, void *const *outputs, "
             "ingot_pool *pool, int phase) {",
             index);
  ingot_line(text, "return %s;", ingot_call_text(unit, &unit->callees[index], &arguments));
  ingot_line(text, "}");
}

const char *ingot_emit_module(const Program *program) {
  const Unit *unit = ingot_emit_unit(program, "model");
  Text text = {.context = unit->context};
  if (!program->architecture.hosted) ingot_line(&text, "#include \"ingot_runtime.h\"");
  for (Region region = 0; region < program->region_count; region++) {
    ingot_line(&text, "typedef struct {");
    ingot_emit_members(unit, &text, region);
    ingot_line(&text, "} model_%s;", ingot_region_name(unit, region));
  }
  if (program->profiled) ingot_line(&text, "struct { void (*mark)(void *, int); void *context; } " MODULE_MARKER ";");
  ingot_emit_definitions(unit, &text);
  for (int i = 0; i < program->routine_count; i++)
    write_adapter(unit, &text, i);
  ingot_line(&text, "int (*const " MODULE_ENTRIES
                    "[])(void *const *, void *, const void *const *, void *const *, ingot_pool *, int) = {");
  for (int i = 0; i < program->routine_count; i++)
    ingot_line(&text, "entry%d,", i);
  ingot_line(&text, "0,");
  ingot_line(&text, "};");
  if (!program->architecture.hosted) ingot_line(&text, "INGOT_VECTOR_END");
  return ingot_string(&text);
}
