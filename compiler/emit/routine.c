/* A routine as a straight list of calls, each under a comment that names its layers. The steps that go by blocks of
 * rows are a function of their own, which a pool can call. */
#include "emit/buffers.h"
#include "schedule/ir.h"

#include <string.h>

enum { LONG_ROUTINE = 200 }; /* steps */

/* Of one function. */
typedef struct {
  Unit *unit;
  const Routine *routine;
  Scope scope;
  Text body;
  const char *comment; /* the last one written */
  const Blocks *blocks;
  int phase;
} Writer;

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

static const char *pointer_text(Writer *writer, const Operand *operand) {
  Text text = {.context = writer->unit->context};
  ingot_append(&text, "%s", ingot_buffer_name(&writer->scope, operand->buffer, operand->written));
  long long offset = operand->offset, stride = operand->block_stride;
  if (offset > 0 || (offset && !stride)) ingot_append(&text, " + %lld", offset);
  if (stride) ingot_append(&text, offset < 0 ? " + (block * %lld - %lld)" : " + block * %lld", stride, -offset);
  if (operand->step_stride) ingot_append(&text, " + step * %lld", (long long)operand->step_stride);
  return ingot_string(&text);
}

static void add_item(Text *list, const char *item) {
  ingot_append(list, "%s%s", list->size ? ", " : "", item);
}

static const char *place_text(Writer *writer, const Kernel *kernel, const Instruction *instruction) {
  Operand operand = kernel->operands.items[instruction->access.operand];
  operand.offset += instruction->access.linear.offset;
  return pointer_text(writer, &operand);
}

static const char *element_at(Context *context, const char *pointer) {
  return *pointer == '&' && !strchr(pointer, '+')
             ? pointer + 1
             : ingot_format(context, strchr(pointer, '+') ? "*(%s)" : "*%s", pointer);
}

static void write_assignment(Writer *writer, const Kernel *kernel) {
  Context *context = writer->unit->context;
  const Instruction *source = &kernel->instructions[0];
  const char *target = place_text(writer, kernel, &kernel->instructions[1]);
  ingot_line(&writer->body, "%s = %s;", element_at(context, target),
             source->kind == INSTRUCTION_LOAD ? element_at(context, place_text(writer, kernel, source))
             : source->type == TYPE_FLOAT
                 ? ingot_float_literal(context, (float)source->number)
                 : ingot_int_literal(context, (int32_t)(source->type == TYPE_BOOL ? -source->number : source->number)));
}

static void call_kernel(Writer *writer, const Kernel *kernel) {
  const Function *function = ingot_emit_kernel(writer->unit, kernel);
  Text arguments = {.context = writer->unit->context};
  for (int i = 0; i < kernel->operands.count; i++)
    add_item(&arguments, pointer_text(writer, &kernel->operands.items[i]));
  if (function->takes_pool) add_item(&arguments, "pool");
  writer->scope.callee->takes_pool |= function->takes_pool;
  ingot_line(&writer->body, "%s(%s);", function->name, ingot_string(&arguments));
}

static void write_kernel(Writer *writer, const Kernel *kernel) {
  switch (ingot_call_form(&writer->unit->program->architecture, kernel)) {
  case CALL_FUNCTION: call_kernel(writer, kernel); break;
  case CALL_ASSIGNMENT: write_assignment(writer, kernel); break;
  case CALL_CLEARING:
    ingot_line(&writer->body, "INGOT_CLEAR(%s, %lld);", place_text(writer, kernel, &kernel->instructions[1]),
               (long long)kernel->axes[0].extent);
    break;
  }
}

static void mark_for_profile(Writer *writer, int number) {
  if (writer->unit->program->profiled)
    ingot_line(&writer->body, "%singot_marker.mark(ingot_marker.context, %d);", writer->blocks ? "if (!begin) " : "",
               number);
}

static void open_loop(Writer *writer, const Step *step) {
  long long length = step->loop->length;
  if (step->flag)
    ingot_line(&writer->body, "for (ptrdiff_t step = 0; step < *%s; step++) {",
               ingot_buffer_name(&writer->scope, step->flag, false));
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

static int write_blocks(Writer *outer, int first);

/* Returns the number of the next. */
static int write_step(Writer *writer, int number) {
  const Step *step = &writer->routine->steps.items[number];
  if (step->kind == STEP_KERNEL) comment_on(writer, step->kernel);
  if (step->kind == STEP_BLOCKS) return write_blocks(writer, number);
  if (!writer->blocks) ingot_declare_from(&writer->scope, &writer->body, number);
  switch (step->kind) {
  case STEP_KERNEL:
    write_kernel(writer, step->kernel);
    mark_for_profile(writer, number);
    break;
  case STEP_GUARD:
    ingot_line(&writer->body, "if (*%s) return %s;", ingot_buffer_name(&writer->scope, step->flag, false),
               status_name(step->status));
    break;
  case STEP_LOOP: open_loop(writer, step); break;
  case STEP_NEXT_PHASE: open_phase(writer, writer->phase + 1); break;
  case STEP_OTHER_BLOCKS:
    ingot_line(&writer->body, step->end_block < step->blocks->count ? "} else if (block < %lld) {" : "} else {",
               (long long)step->end_block);
    writer->comment = NULL;
    break;
  default: ingot_line(&writer->body, "}");
  }
  return number + 1;
}

static void start_function(const Writer *writer, int steps) {
  if (steps > LONG_ROUTINE && !writer->unit->program->architecture.hosted)
    ingot_line(&writer->unit->routines, "INGOT_LONG_ROUTINE");
}

static void open_blocks(Writer *writer, const Step *step) {
  long long count = writer->blocks->count, tasks = writer->blocks->tasks;
  if (tasks == count)
    ingot_line(&writer->body, "for (ptrdiff_t block = begin; block < end; block++) {");
  else
    ingot_line(&writer->body, "for (ptrdiff_t block = begin * %lld / %lld; block < end * %lld / %lld; block++) {",
               count, tasks, count, tasks);
  if (step->end_block < count) ingot_line(&writer->body, "if (block < %lld) {", (long long)step->end_block);
}

static int write_blocks(Writer *outer, int first) {
  Unit *unit = outer->unit;
  Context *context = unit->context;
  const Step *steps = outer->routine->steps.items;
  const Blocks *blocks = steps[first].blocks;
  Writer writer = {
      unit, outer->routine, ingot_inner_scope(&outer->scope), {.context = context, .indent = 1}, .blocks = blocks};
  open_blocks(&writer, &steps[first]);
  int end = first + 1;
  while (steps[end - 1].kind != STEP_END_BLOCKS)
    end = write_step(&writer, end);
  if (steps[first].end_block < blocks->count) ingot_line(&writer.body, "}");

  const char *name = ingot_claim_name(&unit->names, ingot_format(context, "%s_blocks", outer->scope.callee->name));
  Text *text = &unit->routines;
  ingot_line(text,
             blocks->rows ? "/* Takes %lld rows, %lld at a time. */" : "/* These blocks need nothing of each other. */",
             (long long)blocks->rows, (long long)blocks->size);
  start_function(&writer, end - first);
  ingot_line(text, "static void %s(const void *context, ptrdiff_t begin, ptrdiff_t end) {", name);
  const char *shared = ingot_declare_shared(&writer.scope, text, blocks);
  ingot_append(text, "%s", ingot_string(&writer.body));
  ingot_line(text, "}");
  ingot_blank_line(text);

  if (outer->body.size) ingot_blank_line(&outer->body);
  ingot_declare_from(&outer->scope, &outer->body, first);
  const char *list = ingot_claim_name(outer->scope.locals, "shared");
  ingot_line(&outer->body, "const void *%s[] = {%s};", list, shared);
  ingot_line(&outer->body, "ingot_parallel(pool, %s, %s, %lld);", name, list, (long long)blocks->tasks);
  mark_for_profile(outer, end - 1);
  outer->scope.callee->takes_pool = true;
  outer->comment = NULL;
  return end;
}

void ingot_emit_routine(Unit *unit, const Routine *routine, Callee *callee) {
  Context *context = unit->context;
  const Trace *trace = routine->trace;
  Writer writer = {unit, routine, ingot_routine_scope(unit, routine, callee),
                   .body = {.context = context, .indent = 1}};
  /* The API's own names start with the model's. */
  const char *verb = strcspn(unit->prefix, "_") == 3 && !strncmp(unit->prefix, "run", 3) ? "do" : "run";
  callee->name = ingot_claim_name(&unit->names, ingot_format(context, trace->rows ? "%s_%s_%lld" : "%s_%s", verb,
                                                             trace->name, (long long)trace->rows));
  callee->takes_phase = trace->last_phase > 0;
  if (callee->takes_phase) {
    ingot_declare_from(&writer.scope, &writer.body, BETWEEN_PHASES);
    open_phase(&writer, 0);
  }
  for (int s = 0; s < routine->steps.count;)
    s = write_step(&writer, s);
  if (callee->takes_phase) ingot_line(&writer.body, "}");

  Text *text = &unit->routines, parameters = {.context = context};
  NameList declared = ingot_scope_parameters(&writer.scope, true).declarations;
  for (int i = 0; i < declared.count; i++)
    add_item(&parameters, declared.items[i]);
  if (callee->takes_pool) add_item(&parameters, "ingot_pool *pool");
  if (callee->takes_phase) add_item(&parameters, "int phase");
  start_function(&writer, routine->steps.count);
  ingot_line(text, "static ingot_status %s(%s) {", callee->name, parameters.size ? parameters.bytes : "void");
  for (int i = 0; i < ingot_port_count(trace); i++)
    if (!writer.scope.uses_port[i]) ingot_line(text, "(void)%s;", writer.scope.ports[i]);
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
