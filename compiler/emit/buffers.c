/* Naming and declaring what a routine's calls point to. */
#include "emit/buffers.h"

#include <string.h>

/* A layer goes by its key, or by its kind and its number: `q_proj_out`, `relu3_out`, `linear2_grad`. */
static const char *temporary_name(const Scope *scope, const Buffer *buffer) {
  Context *context = scope->unit->context;
  const Origin *origin = buffer->origin;
  const char *dot = strrchr(origin->path, '.'), *key = dot ? dot + 1 : "";
  const char *kind = *origin->layer ? origin->layer : "model";
  const char *layer = key[strspn(key, "0123456789")] ? key : ingot_format(context, "%s%s", kind, key);
  const char *role = buffer->layout.panel_width ? "packed" : origin->gradient ? "grad" : "out";
  return ingot_claim_name(scope->locals, ingot_format(context, "%.40s_%s", layer, role));
}

static void list_starts(Scope *scope) {
  Context *context = scope->unit->context;
  const Routine *routine = scope->routine;
  int *phases = NEW(context, int, routine->steps.count + 1);
  bool *is_used = NEW(context, bool, routine->buffers.count), in_blocks = false;
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    phases[s + 1] = phases[s] + (step->kind == STEP_NEXT_PHASE);
    if (step->blocks) in_blocks = step->kind != STEP_END_BLOCKS;
    if (step->flag && !in_blocks) is_used[step->flag->id] = true;
    for (int i = 0; step->kernel && !in_blocks && i < step->kernel->operands.count; i++)
      is_used[step->kernel->operands.items[i].buffer->id] = true;
  }
  scope->starting = NEW(context, ConstBufferList, routine->steps.count + 1) + 1;
  for (int id = 0; id < routine->buffers.count; id++) {
    const Buffer *buffer = routine->buffers.items[id];
    int step = phases[buffer->first] < phases[buffer->last] ? BETWEEN_PHASES : buffer->first;
    if (buffer->kind == BUFFER_ARENA && is_used[id]) PUSH(context, scope->starting[step], buffer);
  }
}

Scope ingot_routine_scope(Unit *unit, const Routine *routine, Callee *callee) {
  static const char *const own[] = {"arena", "begin",    "block", "context", "end",
                                    "phase", "pointers", "pool",  "scratch", "step"};
  Context *context = unit->context;
  int ports = ingot_port_count(routine->trace);
  Scope scope = {unit,
                 routine,
                 .callee = callee,
                 .locals = ingot_duplicate(context, &(Names){.context = context}, 1, sizeof(Names)),
                 .ports = NEW(context, const char *, ports),
                 .temporaries = NEW(context, const char *, routine->buffers.count),
                 .uses_port = NEW(context, bool, ports)};
  callee->regions = NEW(context, Use, unit->program->region_count);
  for (int i = 0; i < COUNT_OF(own); i++)
    ingot_claim_name(scope.locals, own[i]);
  for (Region region = 0; region < unit->program->region_count; region++)
    ingot_claim_name(scope.locals, ingot_region_name(unit, region));
  for (int i = 0; i < ports; i++)
    scope.ports[i] = ingot_claim_name(scope.locals, ingot_port_at(routine->trace, i)->name);
  list_starts(&scope);
  return scope;
}

Scope ingot_inner_scope(Scope *outer) {
  Context *context = outer->unit->context;
  Scope scope = *outer;
  scope.outer = outer;
  scope.callee = NEW(context, Callee, 1);
  scope.callee->regions = NEW(context, Use, outer->unit->program->region_count);
  scope.uses_port = NEW(context, bool, ingot_port_count(outer->routine->trace));
  return scope;
}

static const char *use_temporary(Scope *scope, const Buffer *buffer) {
  bool is_new = scope->outer != NULL;
  for (int i = 0; is_new && i < scope->used.count; i++)
    is_new = scope->used.items[i] != buffer;
  if (is_new) PUSH(scope->unit->context, scope->used, buffer);
  scope->callee->takes_arena = true;
  if (!scope->temporaries[buffer->id]) scope->temporaries[buffer->id] = temporary_name(scope, buffer);
  return scope->temporaries[buffer->id];
}

const char *ingot_buffer_name(Scope *scope, const Buffer *buffer, bool is_written) {
  Unit *unit = scope->unit;
  if (scope->outer) ingot_buffer_name(scope->outer, buffer, is_written);
  int port = buffer->port + (buffer->kind == BUFFER_OUTPUT ? scope->routine->trace->inputs.count : 0);
  switch (buffer->kind) {
  case BUFFER_VARIABLE: {
    Use *use = &scope->callee->regions[buffer->variable->region];
    *use = is_written || *use == USE_WRITES ? USE_WRITES : USE_READS;
    return ingot_format(unit->context, "%s%s->%s", ingot_is_scalar(buffer->variable) ? "&" : "",
                        ingot_region_name(unit, buffer->variable->region), unit->members[buffer->variable->id]);
  }
  case BUFFER_INPUT:
  case BUFFER_OUTPUT: scope->uses_port[port] = true; return scope->ports[port];
  case BUFFER_DATA: return ingot_constant_name(unit, buffer);
  default: return use_temporary(scope, buffer);
  }
}

static void declare(Scope *scope, Text *text, const Buffer *buffer) {
  Context *context = scope->unit->context;
  const char *type = ingot_element_types[buffer->storage].c_name,
             *place = buffer->kind == BUFFER_SCRATCH ? "scratch" : "arena";
  if (buffer->offset)
    place = ingot_format(context, "%s + %lld", place, (long long)buffer->offset / (long long)sizeof(float));
  if (buffer->storage != INGOT_F32)
    place = ingot_format(context, buffer->offset ? "(%s *)(%s)" : "(%s *)%s", type, place);
  ingot_line(text, "%s *%s = %s; /* %s%s */", type, ingot_buffer_name(scope, buffer, true), place,
             buffer->kind == BUFFER_SCRATCH ? "a block of " : "", ingot_shape_text(context, &buffer->shape));
}

void ingot_declare_from(Scope *scope, Text *text, int step) {
  for (int i = 0; i < scope->starting[step].count; i++)
    declare(scope, text, scope->starting[step].items[i]);
}

static void add_parameter(Context *context, Parameters *parameters, bool is_written, const char *type,
                          const char *name) {
  const char *pointer = ingot_format(context, "%s%s *", is_written ? "" : "const ", type);
  PUSH(context, parameters->types, pointer);
  PUSH(context, parameters->names, name);
  PUSH(context, parameters->declarations, ingot_format(context, "%s%s", pointer, name));
}

Parameters ingot_scope_parameters(const Scope *scope, bool has_all_ports) {
  const Unit *unit = scope->unit;
  Context *context = unit->context;
  const Trace *trace = scope->routine->trace;
  Parameters parameters = {0};
  for (Region region = 0; region < unit->program->region_count; region++) {
    const char *name = ingot_region_name(unit, region);
    Use use = scope->callee->regions[region];
    if (use)
      add_parameter(context, &parameters, use == USE_WRITES, ingot_format(context, "%s_%s", unit->prefix, name), name);
  }
  if (scope->callee->takes_arena) add_parameter(context, &parameters, true, "float", "arena");
  for (int i = 0; i < ingot_port_count(trace); i++)
    if (has_all_ports || scope->uses_port[i])
      add_parameter(context, &parameters, i >= trace->inputs.count,
                    ingot_element_types[ingot_port_at(trace, i)->node->storage].c_name, scope->ports[i]);
  return parameters;
}

const char *ingot_declare_shared(Scope *scope, Text *text, const Blocks *blocks) {
  Parameters parameters = ingot_scope_parameters(scope, false);
  Text list = {.context = text->context};
  ingot_line(text, "const void *const *pointers = context;");
  for (int i = 0; i < parameters.names.count; i++) {
    const char *type = parameters.types.items[i];
    ingot_line(text, "%s = %spointers[%d];", parameters.declarations.items[i],
               strncmp(type, "const ", strlen("const ")) ? ingot_format(text->context, "(%s)", type) : "", i);
    ingot_append(&list, "%s%s", i ? ", " : "", parameters.names.items[i]);
  }
  if (blocks->scratch)
    ingot_line(text, "float *scratch = arena + %lld + begin * %lld;",
               (long long)blocks->scratch->offset / (long long)sizeof(float),
               (long long)blocks->scratch_bytes / (long long)sizeof(float));
  for (int i = 0; i < scope->used.count; i++)
    declare(scope, text, scope->used.items[i]);
  return ingot_string(&list);
}
