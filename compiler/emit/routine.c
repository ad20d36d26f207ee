/* A routine as a straight list of calls, each under a comment that names its layers. */
#include "emit/unit.h"

#include <string.h>

enum { LONG_ROUTINE = 200 }; /* steps */

typedef struct {
  Unit *unit;
  const Routine *routine;
  Callee *callee;
  Text body;
  const char **ports; /* their names: inputs, then outputs */
  bool *port_used;
  const char *comment; /* the last one written */
  int temporaries;
  int phase;
} Writer;

static const char *constant_name(Unit *unit, Buffer *buffer) {
  for (int i = 0; i < unit->data.count; i++)
    if (unit->data.items[i]->data == buffer->data) return unit->data.items[i]->name;
  Context *context = unit->context;
  buffer->name = ingot_format(context, "constant%d", unit->data.count);
  PUSH(context, unit->data, buffer);
  /* Written as bits for the JIT, whose compiler reads floats by the locale. */
  bool as_floats = buffer->storage == INGOT_F32 && !unit->program->architecture.hosted;
  Text elements = {.context = context};
  for (int64_t i = 0; i < ingot_size(buffer->data); i++) {
    union {
      float real;
      int32_t bits;
    } element;
    memcpy(&element, (const char *)buffer->data->attributes.data + 4 * i, 4);
    ingot_append(&elements, "%s%s",
                 !i      ? ""
                 : i % 8 ? ", "
                         : ",\n    ",
                 as_floats ? ingot_float_literal(context, element.real) : ingot_int_literal(context, element.bits));
  }
  ingot_append(&unit->constants, "static const %s %s[] = {%s};\n", as_floats ? "float" : "int32_t", buffer->name,
               ingot_string(&elements));
  if (!as_floats)
    buffer->name = ingot_format(context, buffer->storage == INGOT_F32 ? "(const float *)%s" : "%s", buffer->name);
  return buffer->name;
}

static const char *buffer_name(Writer *writer, Buffer *buffer) {
  int port = buffer->port + (buffer->kind == BUFFER_OUTPUT ? writer->routine->trace->inputs.count : 0);
  switch (buffer->kind) {
  case BUFFER_VARIABLE:
    if (!writer->callee->regions[buffer->variable->region])
      writer->callee->regions[buffer->variable->region] = USE_READS;
    return ingot_format(writer->unit->context, "%s->%s", ingot_region_name(writer->unit, buffer->variable->region),
                        writer->unit->members[buffer->variable->id]);
  case BUFFER_INPUT:
  case BUFFER_OUTPUT: writer->port_used[port] = true; return writer->ports[port];
  case BUFFER_DATA: return constant_name(writer->unit, buffer);
  default: return buffer->name;
  }
}

static bool outlives_phase(const Routine *routine, const Buffer *buffer) {
  for (int s = buffer->first; s < buffer->last; s++)
    if (routine->steps.items[s].kind == STEP_NEXT_PHASE) return true;
  return false;
}

/* Those that a step is the first to use; for step -1, those that wait from one phase for another. */
static void declare_temporaries(Writer *writer, int step) {
  Context *context = writer->unit->context;
  const Routine *routine = writer->routine;
  for (int i = 0; i < routine->buffers.count; i++) {
    Buffer *buffer = routine->buffers.items[i];
    if (buffer->kind != BUFFER_ARENA || buffer->name ||
        (step < 0 ? !outlives_phase(routine, buffer) : buffer->first != step))
      continue;
    const char *type = ingot_element_type(buffer->storage);
    const char *place = ingot_format(context, "arena + %lld", (long long)buffer->offset / (long long)sizeof(float));
    if (buffer->storage != INGOT_F32) place = ingot_format(context, "(%s *)(%s)", type, place);
    buffer->name = ingot_format(context, "t%d", writer->temporaries++);
    ingot_line(&writer->body, "%s *%s = %s; /* %s */", type, buffer->name, place,
               ingot_shape_text(context, &buffer->shape));
    writer->callee->takes_arena = true;
  }
}

static void comment_on(Writer *writer, const Kernel *kernel) {
  Context *context = writer->unit->context;
  Text comment = {.context = context};
  for (int i = 0; i < kernel->origins.count; i++) {
    const Origin *origin = kernel->origins.items[i];
    bool kind_shown = *origin->layer && strcmp(origin->layer, origin->path) != 0;
    ingot_append(&comment, "%s%s%s%s%s", i ? ", " : "", origin->gradient ? "gradient of " : "", origin->path,
                 kind_shown && *origin->path ? " " : "", kind_shown ? origin->layer : "");
  }
  if (!comment.size) ingot_append(&comment, "the model");
  const Origin *first = kernel->origins.items[0];
  if (first->line) ingot_append(&comment, " (%s:%d)", first->file, first->line);
  if (writer->comment && !strcmp(writer->comment, ingot_string(&comment))) return;
  writer->comment = ingot_string(&comment);
  if (writer->body.size && writer->body.bytes[writer->body.size - 2] != '{') ingot_blank_line(&writer->body);
  ingot_line(&writer->body, "/* %s */", ingot_comment_text(context, writer->comment));
}

static void call_kernel(Writer *writer, const Kernel *kernel) {
  Context *context = writer->unit->context;
  const Function *function = ingot_emit_kernel(writer->unit, kernel);
  Text arguments = {.context = context};
  for (int i = 0; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    ingot_append(&arguments, "%s%s", i ? ", " : "", buffer_name(writer, operand->buffer));
    if (operand->offset) ingot_append(&arguments, " + %lld", (long long)operand->offset);
    if (operand->step_stride) ingot_append(&arguments, " + step * %lld", (long long)operand->step_stride);
    if (operand->written && operand->buffer->variable)
      writer->callee->regions[operand->buffer->variable->region] = USE_WRITES;
  }
  writer->callee->takes_pool |= function->takes_pool;
  ingot_line(&writer->body, "%s(%s%s);", function->name, ingot_string(&arguments),
             function->takes_pool ? ", pool" : "");
}

static void open_loop(Writer *writer, const Step *step) {
  long long length = step->loop->length;
  if (step->flag)
    ingot_line(&writer->body, "for (ptrdiff_t step = 0; step < *%s; step++) {", step->flag->name);
  else if (step->loop->reverse)
    ingot_line(&writer->body, "for (ptrdiff_t step = %lld; step >= 0; step--) {", length - 1);
  else
    ingot_line(&writer->body, "for (ptrdiff_t step = 0; step < %lld; step++) {", length);
}

static void open_phase(Writer *writer, int phase) {
  if (phase) ingot_line(&writer->body, "}");
  ingot_line(&writer->body, "if (phase == %d) {", phase);
  writer->phase = phase;
  writer->comment = NULL;
}

static const char *status_name(ingot_status status) {
  return status == INGOT_ERROR_INDEX        ? "INGOT_ERROR_INDEX"
         : status == INGOT_ERROR_NOT_FINITE ? "INGOT_ERROR_NOT_FINITE"
                                            : "INGOT_ERROR_ARGUMENT";
}

static void write_step(Writer *writer, int number) {
  const Step *step = &writer->routine->steps.items[number];
  if (step->kind == STEP_KERNEL) comment_on(writer, step->kernel);
  declare_temporaries(writer, number);
  switch (step->kind) {
  case STEP_KERNEL:
    call_kernel(writer, step->kernel);
    if (writer->unit->program->profiled)
      ingot_line(&writer->body, "ingot_marker.mark(ingot_marker.context, %d);", number);
    break;
  case STEP_GUARD:
    ingot_line(&writer->body, "if (*%s) return %s;", buffer_name(writer, step->flag), status_name(step->status));
    break;
  case STEP_LOOP: open_loop(writer, step); break;
  case STEP_NEXT_PHASE: open_phase(writer, writer->phase + 1); break;
  case STEP_END_LOOP: ingot_line(&writer->body, "}"); break;
  }
}

static void add_item(Text *list, const char *item) {
  ingot_append(list, "%s%s", list->size ? ", " : "", item);
}

static const char *parameter_list(const Writer *writer, int port_count) {
  Context *context = writer->unit->context;
  const Trace *trace = writer->routine->trace;
  Text list = {.context = context};
  for (Region region = 0; region < writer->unit->program->region_count; region++) {
    const char *name = ingot_region_name(writer->unit, region);
    Use access = writer->callee->regions[region];
    if (access)
      add_item(&list, ingot_format(context, "%s%s_%s *%s", access == USE_READS ? "const " : "", writer->unit->prefix,
                                   name, name));
  }
  if (writer->callee->takes_arena) add_item(&list, "float *arena");
  for (int i = 0; i < port_count; i++)
    add_item(&list, ingot_format(context, "%s%s *%s", i < trace->inputs.count ? "const " : "",
                                 ingot_type_text(ingot_port_at(trace, i)->node->type), writer->ports[i]));
  if (writer->callee->takes_pool) add_item(&list, "ingot_pool *pool");
  if (writer->callee->takes_phase) add_item(&list, "int phase");
  return list.size ? list.bytes : "void";
}

void ingot_emit_routine(Unit *unit, const Routine *routine, Callee *callee) {
  Context *context = unit->context;
  const Trace *trace = routine->trace;
  int port_count = ingot_port_count(trace);
  Writer writer = {unit,
                   routine,
                   callee,
                   .body = {.context = context, .indent = 1},
                   .ports = NEW(context, const char *, port_count),
                   .port_used = NEW(context, bool, port_count)};
  Names names = {.context = context};
  callee->regions = NEW(context, Use, unit->program->region_count);
  for (Region region = 0; region < unit->program->region_count; region++)
    ingot_claim_name(&names, ingot_region_name(unit, region));
  for (int i = 0; i < port_count; i++)
    writer.ports[i] = ingot_claim_name(&names, ingot_port_at(trace, i)->name);
  /* The API's own names start with the model's. */
  const char *verb = strcspn(unit->prefix, "_") == 3 && !strncmp(unit->prefix, "run", 3) ? "do" : "run";
  callee->name = ingot_claim_name(&unit->names, ingot_format(context, trace->rows ? "%s_%s_%lld" : "%s_%s", verb,
                                                             trace->name, (long long)trace->rows));
  callee->takes_phase = trace->last_phase > 0;
  if (callee->takes_phase) {
    declare_temporaries(&writer, -1);
    open_phase(&writer, 0);
  }
  for (int s = 0; s < routine->steps.count; s++)
    write_step(&writer, s);
  if (callee->takes_phase) ingot_line(&writer.body, "}");

  Text *text = &unit->routines;
  if (routine->steps.count > LONG_ROUTINE && !unit->program->architecture.hosted)
    ingot_line(text, "INGOT_LONG_ROUTINE");
  ingot_line(text, "static ingot_status %s(%s) {", callee->name, parameter_list(&writer, port_count));
  for (int i = 0; i < port_count; i++)
    if (!writer.port_used[i]) ingot_line(text, "(void)%s;", writer.ports[i]);
  ingot_append(text, "%s", ingot_string(&writer.body));
  ingot_line(text, "return INGOT_OK;");
  ingot_line(text, "}");
  ingot_blank_line(text);
}

const char *ingot_call_text(const Unit *unit, const Callee *callee, const Arguments *arguments) {
  Text list = {.context = unit->context};
  for (Region region = 0; region < arguments->regions.count; region++)
    if (callee->regions[region]) add_item(&list, arguments->regions.items[region]);
  if (callee->takes_arena) add_item(&list, arguments->arena);
  for (int i = 0; i < arguments->ports.count; i++)
    add_item(&list, arguments->ports.items[i]);
  if (callee->takes_pool) add_item(&list, arguments->pool);
  if (callee->takes_phase) add_item(&list, arguments->phase);
  return ingot_format(unit->context, "%s(%s)", callee->name, ingot_string(&list));
}
