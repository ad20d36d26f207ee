/* The functions of NAME.h that give derivatives to callers: the two passes apart, and the Jacobian. */
#include "emit/api_writer.h"

#include <string.h>

static bool has_role(const Trace *trace, const char *role) {
  for (int i = 0; i < ingot_port_count(trace); i++)
    if (ingot_port_has_role(ingot_port_at(trace, i), role)) return true;
  return false;
}

/* The call of one phase, or of two, with NULL for what belongs to the others. */
static const char *call_phases(const Api *api, const Routine *routine, bool forward, const char *phases) {
  Context *context = api->context;
  Arguments arguments = {
      .regions = {forward ? "params" : "($_params *)params", "&trainer->optimizer", forward ? "NULL" : "gradients"},
      .arena = "trainer->arena",
      .pool = "trainer->pool",
      .phases = phases};
  for (int i = 0; i < ingot_port_count(routine->trace); i++) {
    const Port *port = ingot_port_at(routine->trace, i);
    const char *key = ingot_port_key(port),
               *role = ingot_format(context, "%.*s", (int)strcspn(port->name, "."), port->name);
    const char *pointer = key ? ingot_format(context, "%s->%s", role, key) : role;
    if (key && !strcmp(role, "input_gradient")) pointer = ingot_format(context, "input_gradient ? %s : NULL", pointer);
    PUSH(context, arguments.ports, (strstr(role, "_gradient") == NULL) == forward ? pointer : "NULL");
  }
  return ingot_call_text(api->unit, &api->unit->entries[routine - api->unit->program->routines], &arguments);
}

void ingot_api_passes(Api *api) {
  const Routine *routine = ingot_api_routine(api, ENTRY_BACKWARD, 0);
  if (!routine || !has_role(routine->trace, "output_gradient")) return;
  const Trace *trace = routine->trace;
  const Entry *entry = &api->unit->entries[routine - api->unit->program->routines];
  bool gives_input = has_role(trace, "input_gradient");
  ingot_api_comment(
      api,
      "For a loss of your own: the forward pass on #_BATCH rows, as in training. It saves what $_backward needs in the "
      "trainer, so call that next, once, with no other use of the trainer or change of the weights between.");
  ingot_api_begin(api, "ingot_status $_forward($_params *params, $_trainer *trainer, %s, %s)",
                  ingot_api_parameter(api, trace, "input"), ingot_api_parameter(api, trace, "output"));
  if (!entry->takes_region[REGION_PARAMS]) ingot_api_code(api, "(void)params;");
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "const ingot_status status = %s;", call_phases(api, routine, true, "FORWARD"));
  ingot_api_code(api, "ingot_leave(mode);");
  ingot_api_code(api, "return status;");
  ingot_api_end(api);

  ingot_api_comment(api,
                    "Takes your loss's gradient for the output, and adds its gradient for each parameter to "
                    "`gradients`.%s Between two "
                    "calls of $_zero_grad use either this or the script's loss, which is averaged.",
                    gives_input ? " Its gradient for the input goes to `input_gradient`, unless that is NULL." : "");
  ingot_api_begin(api, "void $_backward(const $_params *params, $_trainer *trainer, $_gradients *gradients, %s%s%s)",
                  ingot_api_parameter(api, trace, "output_gradient"), gives_input ? ", " : "",
                  ingot_api_parameter(api, trace, "input_gradient"));
  if (!entry->takes_region[REGION_PARAMS]) ingot_api_code(api, "(void)params;");
  if (!entry->takes_region[REGION_GRADIENTS]) ingot_api_code(api, "(void)gradients;");
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "%s;",
                 call_phases(api, routine, false,
                             gives_input ? "input_gradient ? BACKWARD | INPUT_GRADIENT : BACKWARD" : "BACKWARD"));
  ingot_api_code(api, "ingot_leave(mode);");
  ingot_api_end(api);
}

void ingot_api_jacobian(Api *api) {
  const Routine *routine = ingot_api_routine(api, ENTRY_JACOBIAN, 0);
  if (!routine) return;
  const Entry *entry = &api->unit->entries[routine - api->unit->program->routines];
  long long rows = routine->trace->outputs.items[1].node->shape.extent[0];
  Arguments arguments = {.regions = {"params"}, .arena = "work->arena", .pool = "work->pool"};
  const char *const ports[] = {"input", "&first", "output", "jacobian + (size_t)first * #_INPUT_SIZE"};
  for (int i = 0; i < COUNT_OF(ports); i++)
    PUSH(api->context, arguments.ports, ports[i]);
  ingot_api_comment(
      api, "Predicts one row, and sets jacobian[i * #_INPUT_SIZE + j] to the derivative of output[i] by input[j].");
  ingot_api_begin(api, "ingot_status $_jacobian(const $_params *params, $_workspace *work, const float *input, float "
                       "*output, float *jacobian)");
  if (!entry->takes_region[REGION_PARAMS]) ingot_api_code(api, "(void)params;");
  if (!entry->takes_arena) ingot_api_code(api, "(void)work;");
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "ingot_status status = INGOT_OK;");
  ingot_api_code(api, "for (int32_t done = 0; !status && done < #_OUTPUT_SIZE; done += %lld) {", rows);
  ingot_api_code(api, "const int32_t first = done + %lld <= #_OUTPUT_SIZE ? done : #_OUTPUT_SIZE - %lld;", rows, rows);
  ingot_api_code(api, "status = %s;", ingot_call_text(api->unit, entry, &arguments));
  ingot_api_code(api, "}");
  ingot_api_code(api, "ingot_leave(mode);");
  ingot_api_code(api, "return status;");
  ingot_api_end(api);
}
