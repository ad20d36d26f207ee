/* Putting a translation unit together. */
#include "emit/unit.h"

Unit *ingot_begin_unit(const Program *program, const char *prefix) {
  Context *context = program->context;
  Unit *unit = NEW(context, Unit, 1);
  *unit = (Unit){.context = context, .program = program, .prefix = prefix, .names = {.context = context}};
  unit->constants = unit->kernels = unit->routines = (Text){.context = context};
  unit->members = NEW(context, const char *, program->slot_count);
  for (Region region = 0; region < program->region_count; region++) {
    Names names = {.context = context};
    ingot_claim_name(&names, "unused");
    for (int id = 0; id < program->slot_count; id++)
      if (program->graph->variables.items[id]->region == region)
        unit->members[id] = ingot_claim_name(&names, program->graph->variables.items[id]->name);
  }
  return unit;
}

Unit *ingot_emit_unit(const Program *program, const char *prefix) {
  Unit *unit = ingot_begin_unit(program, prefix);
  unit->callees = NEW(unit->context, Callee, program->routine_count);
  for (int i = 0; i < program->routine_count; i++)
    ingot_emit_routine(unit, &program->routines[i], &unit->callees[i]);
  return unit;
}

static void declare_member(const Unit *unit, Text *text, const Variable *variable) {
  if (variable->scales) declare_member(unit, text, variable->scales);
  const Program *program = unit->program;
  const Slot *slot = &program->slots[variable->id];
  const char *aligned = slot->offset || program->architecture.hosted ? "" : "INGOT_ALIGNED ";
  const char *type = ingot_element_types[variable->storage].c_name, *name = unit->members[variable->id];
  bool packed = program->slots[variable->like ? variable->like->id : variable->id].decided;
  if (ingot_is_scalar(variable))
    ingot_line(text, "%s%s %s;", aligned, type, name);
  else
    ingot_line(text, "%s%s %s[%lld]; /* %s%s */", aligned, type, name,
               (long long)(slot->bytes / ingot_storage_bytes(variable->storage)),
               ingot_shape_text(unit->context, &variable->node->shape), packed ? " packed" : "");
}

/* In the order of their offsets, which leaves a compiler no padding to choose. */
void ingot_emit_members(const Unit *unit, Text *text, Region region) {
  const Program *program = unit->program;
  if (!program->region_bytes[region])
    ingot_line(text, "%schar unused[%d];", program->architecture.hosted ? "" : "INGOT_ALIGNED ", INGOT_ALIGNMENT);
  int64_t end = 0;
  for (int scalars = 0; scalars < 2; scalars++)
    for (int id = 0; id < program->slot_count; id++) {
      const Variable *variable = program->graph->variables.items[id];
      if (variable->region != region || variable->is_scales || ingot_is_scalar(variable) != scalars) continue;
      declare_member(unit, text, variable);
      end = program->slots[id].offset + program->slots[id].bytes;
    }
  if (end < program->region_bytes[region])
    ingot_line(text, "char unused[%lld];", (long long)(program->region_bytes[region] - end));
}

void ingot_emit_definitions(const Unit *unit, Text *text) {
  if (!unit->program->architecture.hosted) {
    ingot_line(text, "#define INGOT_%s",
               ingot_upper_case(unit->context, ingot_sanitize(unit->context, unit->program->architecture.name)));
    ingot_line(text, "#include \"ingot_vector.h\"");
    if (unit->packs) ingot_line(text, "\n#include \"ingot_pack.h\"");
    if (unit->sorts) ingot_line(text, "\n#include \"ingot_sort.h\"");
    ingot_blank_line(text);
  }
  ingot_append(text, "%s%s%s%s", ingot_string(&unit->constants), unit->constants.size ? "\n" : "",
               ingot_string(&unit->kernels), ingot_string(&unit->routines));
}
