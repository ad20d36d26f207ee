/* Traces an entry, checks the result and keeps it. */
#include "graph/indices.h"
#include "graph/quantize.h"
#include "script/host.h"

/* Of one trace. The time to compile one grows with the square of its operations. */
enum { TRACE_NODE_LIMIT = 200000 };

static Port read_port(lua_State *lua) {
  Port port = {.node = tensor_field(lua, "value"),
               .role = (Role)choice_field(lua, "role", ingot_role_names),
               .key = string_field(lua, "key"),
               .phase = (int)integer_field(lua, "phase")};
  lua_pushfstring(lua, "%s%s%s", ingot_role_names[port.role], port.key ? "." : "", port.key ? port.key : "");
  port.name = ingot_lua_keep(lua, -1);
  lua_pop(lua, 1);
  return port;
}

static Guard read_guard(lua_State *lua) {
  static const char *const statuses[] = {"not_finite", "argument", NULL};
  return (Guard){tensor_field(lua, "fails"),
                 choice_field(lua, "status", statuses) ? INGOT_ERROR_ARGUMENT : INGOT_ERROR_NOT_FINITE,
                 (int)integer_field(lua, "phase"), boolean_field(lua, "subject") ? tensor_field(lua, "subject") : NULL};
}

static Update read_update(lua_State *lua) {
  const Node *variable = tensor_field(lua, "variable");
  Node *value = tensor_field(lua, "value");
  if (variable->op != OP_VARIABLE || value->type != variable->type || value->loop ||
      !ingot_shape_equal(&value->shape, &variable->shape))
    ingot_lua_fail(lua, "an update does not fit its variable");
  return (Update){variable->attributes.data, value, (int)integer_field(lua, "phase")};
}

typedef struct {
  Script *script;
  Trace trace;
  const Trace *result;
} Tracing;

/* A tensor that a script keeps in a variable of its own can reach a later trace, whose caller cannot supply it. */
static void check_inputs(const Tracing *tracing, NodeList nodes) {
  const Trace *trace = &tracing->trace;
  for (int i = 0; i < nodes.count; i++) {
    bool known = nodes.items[i]->op != OP_INPUT;
    for (int port = 0; !known && port < trace->inputs.count; port++)
      known = trace->inputs.items[port].node == nodes.items[i];
    if (!known)
      ingot_fail(&tracing->script->context, "a tensor from an earlier call of the model is used again: forward runs "
                                            "once for each entry, so keep state in an nn.buffer");
  }
}

/* A view may have more elements than a tensor, but not one that is written out. */
static void check_outputs(Script *script, const Trace *trace) {
  for (int i = 0; i < trace->outputs.count; i++) {
    const Port *port = &trace->outputs.items[i];
    if (ingot_size(port->node) > INT32_MAX)
      ingot_fail(&script->context, "the %s of shape %s is too large: the limit is %d elements", port->name,
                 ingot_shape_text(&script->context, &port->node->shape), INT32_MAX);
  }
}

static void check_trace(void *argument) {
  const Tracing *tracing = argument;
  Script *script = tracing->script;
  NodeList nodes = ingot_trace_nodes(script->graph, &tracing->trace);
  int operations = 0;
  for (int i = 0; i < nodes.count; i++)
    operations += nodes.items[i]->op != OP_ALIAS;
  if (operations > TRACE_NODE_LIMIT)
    ingot_fail(&script->context, "%s has %d operations, but the limit is %d: use F.scan for a long recurrence",
               tracing->trace.name, operations, TRACE_NODE_LIMIT);
  check_inputs(tracing, nodes);
  check_outputs(script, &tracing->trace);
  BadIndex bad = ingot_find_bad_index(script->graph, &nodes);
  if (!bad.check) return;
  script->place = (Place){.origin = *bad.check->origin};
  ingot_fail(&script->context, "index %lld is out of range: these indices go from 0 to %lld", (long long)bad.index,
             (long long)bad.check->attributes.number - 1);
}

static void fold_integers(void *argument) {
  Tracing *tracing = argument;
  ingot_fold_integers(tracing->script->graph, &tracing->trace);
}

static void call_comparisons(lua_State *lua, const char *name, int results) {
  ingot_lua_push_comparisons(lua, name);
  lua_call(lua, 0, results);
}

static int make_trace(lua_State *lua) {
  Tracing *tracing = lua_touserdata(lua, 1);
  Trace *trace = &tracing->trace;
  call_comparisons(lua, "begin_trace", 0);
  push_host(lua, "trace");
  lua_pushstring(lua, trace->name);
  lua_pushinteger(lua, trace->rows);
  lua_call(lua, 2, 1);
  READ_LIST(lua, "inputs", trace->inputs, read_port(lua));
  READ_LIST(lua, "outputs", trace->outputs, read_port(lua));
  READ_LIST(lua, "updates", trace->updates, read_update(lua));
  READ_LIST(lua, "guards", trace->guards, read_guard(lua));
  trace->last_phase = (int)integer_field(lua, "phase");
  ingot_lua_try(lua, check_trace, tracing);
  ingot_lua_try(lua, fold_integers, tracing);
  call_comparisons(lua, "end_trace", 0);
  call_comparisons(lua, "unused", 1);
  tracing->script->has_unused_comparison = lua_toboolean(lua, -1);
  Trace *kept = ingot_lua_allocate(lua, 1, sizeof *kept);
  *kept = *trace;
  PUSH_FROM_LUA(lua, tracing->script->traces, kept);
  tracing->result = kept;
  return 0;
}

static const Trace *find_or_make(Script *script, const Entry *entry, int64_t rows, ingot_error *error) {
  const char *name = entry->traced->name;
  for (int i = 0; i < script->traces.count; i++)
    if (script->traces.items[i]->name == name && script->traces.items[i]->rows == rows) return script->traces.items[i];
  Tracing tracing = {script, {.name = name, .rows = rows}, NULL};
  return ingot_lua_run(script, make_trace, &tracing, error) ? tracing.result : NULL;
}

static int refuse_unused_comparison(lua_State *lua) {
  call_comparisons(lua, "check", 0);
  ingot_lua_script(lua)->has_unused_comparison = false;
  return 0;
}

/* A mask may serve only an initialiser, another row count or training, so those run before it is called unused. What
 * else is wrong with them is for whoever asks for them to hear. */
static bool check_comparisons(Script *script, ingot_error *error) {
  ingot_error ignored = {{0}};
  for (int i = 0; i < script->description.entries.count && script->has_unused_comparison; i++) {
    const Entry *entry = script->description.entries.items[i];
    if (entry->traced && entry->summary) find_or_make(script, entry, entry->rows, &ignored);
    if (entry->traced && ingot_is_function(entry)) find_or_make(script, entry, entry->rows == 1 ? 2 : 1, &ignored);
    if (script->limits.exceeded) return ingot_report(error, "%s", ignored.message);
  }
  return ingot_lua_run(script, refuse_unused_comparison, NULL, error);
}

const Trace *ingot_script_trace(Script *script, const Entry *entry, int64_t rows, ingot_error *error) {
  if (entry->traced->needs_separate_rows && entry->traced->mixes_rows && script->description.batch > 1) {
    ingot_report(error, "%s: jacobian = true needs a model whose rows do not depend on each other",
                 script->description.file);
    return NULL;
  }
  const Trace *trace = find_or_make(script, entry, rows, error);
  return trace && (!script->has_unused_comparison || check_comparisons(script, error)) ? trace : NULL;
}
