/* The parts of NAME.h and NAME.c that stream: the state, NAME_stream and the resets. */
#include "emit/api_writer.h"

enum { ELEMENT_BYTES = 4 };

/* The stream's longest routine of fewer steps than `limit`, or NULL. */
static const Routine *longest_below(const Api *api, int64_t limit) {
  const Program *program = api->unit->program;
  const Routine *longest = NULL;
  for (const Routine *routine = program->routines; routine < program->routines + program->routine_count; routine++) {
    const Trace *trace = routine->trace;
    if (trace->kind == ENTRY_STREAM && trace->rows < limit && (!longest || trace->rows > longest->trace->rows))
      longest = routine;
  }
  return longest;
}

static long long step_size(const Trace *trace, const Port *port) {
  return (long long)(ingot_size(port->node) / trace->rows);
}

/* The member of the workspace's `piece` that holds a copy of an input. */
static const char *piece_member(const Port *port) {
  return ingot_port_key(port) ? ingot_port_key(port) : "input";
}

/* The caller's array. */
static const char *array_of(const Api *api, const Port *port) {
  const char *role = ingot_port_has_role(port, "input") ? "input" : "output";
  return ingot_port_key(port) ? ingot_format(api->context, "%s->%s", role, ingot_port_key(port)) : role;
}

void ingot_api_stream_types(Api *api) {
  const Routine *single = ingot_api_routine(api, ENTRY_STREAM, 1);
  if (!single) return;
  ingot_api_comment(api, "The elements in one time step of a stream.");
  for (int i = 0; i < ingot_port_count(single->trace); i++) {
    const Port *port = ingot_port_at(single->trace, i);
    ingot_api_header(api, "#define #_STREAM_%s_SIZE %lld", ingot_api_macro_stem(api, port->name),
                     step_size(single->trace, port));
  }
  if (api->interface->capacity)
    ingot_api_header(api, "#define #_STREAM_CAPACITY %lld /* the most steps between resets */",
                     (long long)api->interface->capacity);
  ingot_api_comment(api, "What a stream carries from call to call. Copy it to save a place in a sequence.");
  ingot_api_header(api, "typedef struct {");
  ingot_emit_members(api->unit, &api->header, REGION_STREAM);
  ingot_api_header(api, "} $_state;");
}

size_t ingot_api_stream_members(Api *api) {
  const Routine *longest = longest_below(api, INT64_MAX);
  if (!longest) return 0;
  int64_t bytes = api->unit->program->region_bytes[REGION_STREAM];
  ingot_api_header(api, "$_state state;");
  ingot_api_header(api, "struct {");
  for (int i = 0; i < longest->trace->inputs.count; i++) {
    const Port *port = &longest->trace->inputs.items[i];
    int64_t size = ingot_round_up(ingot_size(port->node), INGOT_ALIGNMENT / ELEMENT_BYTES);
    ingot_api_header(api, "%s %s[%lld];", ingot_port_type(port), piece_member(port), (long long)size);
    bytes += size * ELEMENT_BYTES;
  }
  ingot_api_header(api, "} piece; /* a copy of the steps being taken, which the output may be overwriting */");
  return (size_t)bytes;
}

/* An output with larger steps would overtake an input in the same array, so that input moves to the array's end. */
static void locate_input(Api *api, const Trace *trace, int index) {
  const Port *input = &trace->inputs.items[index];
  const char *array = array_of(api, input), *name = piece_member(input);
  ingot_api_code(api, "const unsigned char *next_%s = (const unsigned char *)%s;", name, array);
  for (int i = 0; i < trace->outputs.count; i++) {
    const Port *output = &trace->outputs.items[i];
    long long size = step_size(trace, input) * ELEMENT_BYTES, room = step_size(trace, output) * ELEMENT_BYTES;
    if (room <= size) continue;
    ingot_api_code(api, "if ((const void *)%s == (const void *)%s) {", array, array_of(api, output));
    ingot_api_code(api, "unsigned char *moved = (unsigned char *)%s + steps * %lld;", array_of(api, output),
                   room - size);
    ingot_api_code(api, "for (size_t byte = steps * %lld; byte-- > 0;) moved[byte] = next_%s[byte];", size, name);
    ingot_api_code(api, "next_%s = moved;", name);
    ingot_api_code(api, "}");
  }
}

static void take_pieces(Api *api, const Routine *routine) {
  const Trace *trace = routine->trace;
  Arguments arguments = ingot_api_arguments(api, routine, "work", "step");
  ingot_api_code(api, "for (; !status && steps - step >= %lld; step += %lld) {", (long long)trace->rows,
                 (long long)trace->rows);
  for (int i = 0; i < trace->inputs.count; i++) {
    const Port *port = &trace->inputs.items[i];
    const char *name = piece_member(port);
    long long bytes = (long long)ingot_size(port->node) * ELEMENT_BYTES;
    arguments.ports.items[i] = ingot_format(api->context, "work->piece.%s", name);
    ingot_api_code(api, "ingot_copy(%s, next_%s, %lld);", arguments.ports.items[i], name, bytes);
    ingot_api_code(api, "next_%s += %lld;", name, bytes);
  }
  const Entry *entry = &api->unit->entries[routine - api->unit->program->routines];
  ingot_api_code(api, "status = %s;", ingot_call_text(api->unit, entry, &arguments));
  ingot_api_code(api, "}");
}

static void define_stream(Api *api, const Routine *single) {
  const Trace *trace = single->trace;
  ingot_api_comment(
      api,
      "Takes the next steps of one sequence: fed in pieces of any size, it gives what $_predict gives for "
      "the whole. Input and output have time first, as [steps, ...], whichever axis it is in the model. "
      "The output may be the very array of the input, if that has room for the larger of the two. %sAn "
      "index out of range is INGOT_ERROR_INDEX; $_position then tells how many steps were taken.",
      api->interface->capacity ? "Going past #_STREAM_CAPACITY is INGOT_ERROR_INDEX, and changes nothing. " : "");
  ingot_api_begin(api, "ingot_status $_stream(const $_params *params, $_workspace *work, %s, %s, size_t steps)",
                  ingot_api_parameter(api, trace, "input"), ingot_api_parameter(api, trace, "output"));
  if (!api->unit->entries[single - api->unit->program->routines].takes_region[REGION_PARAMS])
    ingot_api_code(api, "(void)params;");
  if (api->interface->capacity)
    ingot_api_code(api, "if (steps > #_STREAM_CAPACITY - $_position(work)) return INGOT_ERROR_INDEX;");
  for (int i = 0; i < trace->inputs.count; i++)
    locate_input(api, trace, i);
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "ingot_status status = INGOT_OK;");
  ingot_api_code(api, "size_t step = 0;");
  for (const Routine *routine = longest_below(api, INT64_MAX); routine;
       routine = longest_below(api, routine->trace->rows))
    take_pieces(api, routine);
  ingot_api_code(api, "ingot_leave(mode);");
  ingot_api_code(api, "return status;");
  ingot_api_end(api);
}

void ingot_api_stream(Api *api) {
  const Routine *single = ingot_api_routine(api, ENTRY_STREAM, 1);
  if (!single) return;
  define_stream(api, single);
  ingot_api_comment(api, "Starts a new sequence. A workspace that is all zeros needs no reset.");
  ingot_api_begin(api, "void $_reset($_workspace *work)");
  ingot_api_code(api, "ingot_clear(&work->state, sizeof work->state);");
  ingot_api_end(api);
  ingot_api_comment(api, "The steps taken since the reset. The count stops at INT32_MAX.");
  ingot_api_begin(api, "size_t $_position(const $_workspace *work)");
  ingot_api_code(api, "return (size_t)work->state.position[0];");
  ingot_api_end(api);

  const Routine *reset_carry = ingot_api_routine(api, ENTRY_RESET_CARRY, 0);
  if (!reset_carry) return;
  ingot_api_comment(api,
                    "In training, each row goes on from the same row of the batch before. This starts them afresh.");
  ingot_api_begin(api, "void $_reset_carry($_trainer *trainer)");
  ingot_api_run(api, reset_carry, "trainer", false);
  ingot_api_end(api);
}
