/* Opens a script, and turns the tables that ingot/host.lua makes into descriptions, traces and data. */
#include "base/reserved.h"
#include "graph/indices.h"
#include "graph/rows.h"
#include "script/state.h"

#include <stdlib.h>
#include <string.h>

/* Of one entry point. The time to compile one grows with the square of its operations. */
enum { TRACE_NODE_LIMIT = 200000 };

/* Pushes a function of ingot/host.lua. */
static void push_host(lua_State *lua, const char *name) {
  lua_pushcfunction(lua, ingot_lua_require);
  lua_pushliteral(lua, "ingot.host");
  lua_call(lua, 1, 1);
  lua_getfield(lua, -1, name);
  lua_remove(lua, -2);
}

/* These read a field of the table on top of the stack. */

static const char *string_field(lua_State *lua, const char *key) {
  const char *value = lua_getfield(lua, -1, key) == LUA_TNIL ? NULL : ingot_lua_keep(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static int64_t integer_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  int64_t value = lua_tointeger(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static bool boolean_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  bool value = lua_toboolean(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static Shape shape_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  Shape value = ingot_lua_shape(lua, lua_gettop(lua));
  lua_pop(lua, 1);
  return value;
}

static Node *tensor_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  Node *value = ingot_lua_tensor(lua, -1);
  lua_pop(lua, 1);
  return value;
}

/* Pushes item `index`, from 0, of the list under `key`; past the end it pushes nothing and returns false. */
static bool push_item(lua_State *lua, const char *key, int index) {
  lua_getfield(lua, -1, key);
  bool found = lua_geti(lua, -1, index + 1) != LUA_TNIL;
  lua_remove(lua, -2);
  if (!found) lua_pop(lua, 1);
  return found;
}

/* Fills a LIST from the list under `key`, evaluating `read` with each item on top of the stack. */
#define READ_LIST(lua, key, list, read)                                                                                \
  for (; push_item(lua, key, (list).count); lua_pop(lua, 1))                                                           \
  PUSH_FROM_LUA(lua, list, read)

static NameList *names_field(lua_State *lua, const char *key) {
  NameList *names = ingot_lua_allocate(lua, 1, sizeof *names);
  if (boolean_field(lua, key)) READ_LIST(lua, key, *names, ingot_lua_keep(lua, -1));
  return names;
}

static Field read_field(lua_State *lua) {
  lua_getfield(lua, -1, "dtype");
  Field field = {.type = ingot_lua_type(lua, -1)};
  lua_pop(lua, 1);
  field.key = string_field(lua, "key");
  field.row = shape_field(lua, "shape");
  field.classes = integer_field(lua, "classes");
  field.columns = names_field(lua, "columns");
  field.class_names = names_field(lua, "class_names");
  field.standardize = boolean_field(lua, "standardize");
  bool has_axis = boolean_field(lua, "feature_axis");
  field.feature_axis = (int)(has_axis ? integer_field(lua, "feature_axis") : ingot_max(field.row.rank - 1, 0));
  field.time_axis = (int)integer_field(lua, "time_axis");
  field.resize = integer_field(lua, "resize");
  return field;
}

static LayerSummary read_layer(lua_State *lua) {
  return (LayerSummary){string_field(lua, "path"), string_field(lua, "kind"), (int)integer_field(lua, "depth"),
                        shape_field(lua, "output"), integer_field(lua, "parameters")};
}

static ingot_adapter read_adapter(lua_State *lua) {
  lua_getfield(lua, -1, "scale");
  float scale = (float)lua_tonumber(lua, -1);
  lua_pop(lua, 1);
  return (ingot_adapter){string_field(lua, "weight"), string_field(lua, "down"), string_field(lua, "up"), scale};
}

static ingot_load_options read_load_options(lua_State *lua) {
  LIST(const char *) ignore = {0}, optional = {0};
  LIST(ingot_adapter) adapters = {0};
  READ_LIST(lua, "ignore", ignore, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "optional", optional, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "adapters", adapters, read_adapter(lua));
  return (ingot_load_options){.ignore = ignore.items,
                              .ignore_count = ignore.count,
                              .optional = optional.items,
                              .optional_count = optional.count,
                              .optional_prefix = string_field(lua, "optional_prefix"),
                              .adapters = adapters.items,
                              .adapter_count = adapters.count};
}

static void read_description(lua_State *lua, Description *description) {
  description->name = string_field(lua, "name");
  description->batch = integer_field(lua, "batch");
  description->has_loss = boolean_field(lua, "has_loss");
  description->has_optimizer = boolean_field(lua, "has_optimizer");
  description->has_jacobian = boolean_field(lua, "has_jacobian");
  description->sums_loss = boolean_field(lua, "sums_loss");
  description->accumulate = integer_field(lua, "accumulate");
  description->has_data = boolean_field(lua, "has_data");
  description->compares_values = boolean_field(lua, "compares_values");
  description->header = ingot_lua_allocate(lua, 1, sizeof *description->header);
  description->has_config = boolean_field(lua, "has_config");
  description->load = read_load_options(lua);
  READ_LIST(lua, "inputs", description->inputs, read_field(lua));
  READ_LIST(lua, "targets", description->targets, read_field(lua));
  READ_LIST(lua, "outputs", description->outputs, read_field(lua));
  READ_LIST(lua, "metrics", description->metrics, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "layers", description->layers, read_layer(lua));
}

static int core_reserved_as(lua_State *lua) {
  lua_pushstring(lua, ingot_reserved_as(luaL_checkstring(lua, 1)));
  return 1;
}

static void open_core(lua_State *lua, const ScriptOptions *options) {
  lua_getfield(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_newtable(lua);
  ingot_lua_add_builders(lua);
  luaL_setfuncs(lua, ingot_lua_place_functions, 0);
  luaL_setfuncs(lua, ingot_lua_file_functions, 0);
  luaL_setfuncs(lua, ingot_lua_time_functions, 0);
  luaL_setfuncs(lua, ingot_lua_onnx_functions, 0);

  lua_pushcfunction(lua, core_reserved_as);
  lua_setfield(lua, -2, "reserved_as");
  lua_pushinteger(lua, INGOT_TENSOR_MAX_RANK);
  lua_setfield(lua, -2, "max_rank");
  lua_pushinteger(lua, options->seed);
  lua_setfield(lua, -2, "seed");
  lua_pushstring(lua, options->config);
  lua_setfield(lua, -2, "config");
  lua_newtable(lua);
  for (int i = 0; i < options->define_count; i++) {
    lua_pushstring(lua, options->defines[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  lua_setfield(lua, -2, "defines");

  lua_pushboolean(lua, true);
  lua_newtable(lua);
  lua_pushvalue(lua, -1);
  lua_setfield(lua, -4, "boolean_metatable");
  lua_setmetatable(lua, -2);
  lua_pop(lua, 1);

  lua_setfield(lua, -2, "ingot.core");
  lua_pop(lua, 1);
}

typedef struct {
  Script *script;
  const char *path;
  const ScriptOptions *options;
} Opening;

static void prepare(void *argument) {
  const Opening *opening = argument;
  Script *script = opening->script;
  const char *slash = strrchr(opening->path, '/'), *file = slash ? slash + 1 : opening->path;
  script->folder = ingot_format(&script->context, "%.*s", (int)(file - opening->path), opening->path);
  script->description.file = ingot_format(&script->context, "%s", file);
  script->graph = ingot_graph_new(&script->context);
  if (!ingot_lua_create(script, opening->options)) ingot_fail(&script->context, "out of memory");
}

static int run_script(lua_State *lua) {
  const Opening *opening = lua_touserdata(lua, 1);
  Description *description = &opening->script->description;
  ingot_lua_open_standard(lua);
  open_core(lua, opening->options);
  if (ingot_is_onnx(opening->path))
    lua_pushcfunction(lua, ingot_lua_onnx_script);
  else
    ingot_lua_load_script(lua, opening->path, description->file);
  push_host(lua, "open");
  lua_insert(lua, -2);
  lua_pushstring(lua, description->file);
  lua_pushinteger(lua, opening->options->batch);
  lua_pushstring(lua, opening->options->name);
  lua_call(lua, 4, 1);
  read_description(lua, description);
  return 0;
}

typedef struct {
  Script *script;
  const Trace *predict;
} RowQuestion;

static void ask_about_rows(void *argument) {
  const RowQuestion *question = argument;
  question->script->description.mixes_rows = ingot_mixes_rows(question->script->graph, question->predict);
}

/* A script that cannot be traced at some row count is taken to need whole batches. */
static bool find_whether_rows_mix(Script *script, ingot_error *error) {
  RowQuestion question = {script, ingot_script_trace(script, ENTRY_PREDICT, script->description.batch, error)};
  if (!question.predict) return false;
  ingot_error cause;
  bool single = script->description.batch == 1;
  const Trace *other = ingot_script_trace(script, ENTRY_PREDICT, single ? 2 : 1, &cause);
  script->description.mixes_rows = true;
  if (!other && script->limits.exceeded) return ingot_report(error, "%s", cause.message);
  if (!other && script->context.is_exhausted) return ingot_report(error, "%s: out of memory", script->description.file);
  if (!other) return true;
  if (single) question.predict = other;
  return ingot_try(&script->context, ask_about_rows, &question) ||
         ingot_report(error, "%s: %s", script->description.file, script->context.error.message);
}

static int describe_stream(lua_State *lua) {
  StreamDescription *stream = &ingot_lua_script(lua)->description.stream;
  push_host(lua, "open_stream");
  lua_call(lua, 0, 1);
  if (lua_isnil(lua, -1)) return 0;
  stream->axis = (int)integer_field(lua, "axis");
  stream->capacity = integer_field(lua, "capacity");
  stream->carry = boolean_field(lua, "carry");
  READ_LIST(lua, "inputs", stream->inputs, read_field(lua));
  READ_LIST(lua, "outputs", stream->outputs, read_field(lua));
  return 0;
}

/* The net has run at its declared length, so an error that is not a refusal comes of running it at another. */
static bool open_stream(Script *script, ingot_error *error) {
  ingot_error cause;
  if (ingot_lua_run(script, describe_stream, NULL, &cause)) return true;
  const char *hint = "; a stream runs the net on any number of time steps, so take that number from the input's size";
  bool is_explained = script->limits.exceeded || strstr(cause.message, "cannot stream: ");
  return ingot_report(error, "%s%s", cause.message, is_explained ? "" : hint);
}

Script *ingot_script_open(const char *path, const ScriptOptions *options, ingot_error *error) {
  static const ScriptOptions defaults = {0};
  Opening opening = {calloc(1, sizeof(Script)), path, options ? options : &defaults};
  Script *script = opening.script;
  if (!script || !ingot_try(&script->context, prepare, &opening)) {
    ingot_report(error, "%s: out of memory", path);
    ingot_script_close(script);
    return NULL;
  }
  script->takes_warnings = true;
  bool opened = ingot_lua_run(script, run_script, &opening, error);
  script->takes_warnings = false;
  if (opened && find_whether_rows_mix(script, error) && open_stream(script, error)) return script;
  ingot_script_close(script);
  return NULL;
}

void ingot_script_close(Script *script) {
  if (!script) return;
  if (script->lua) lua_close(script->lua);
  if (script->locale) freelocale(script->locale);
  ingot_context_free(&script->context);
  free(script);
}

const Description *ingot_script_description(const Script *script) {
  return &script->description;
}

Graph *ingot_script_graph(Script *script) {
  return script->graph;
}

static Port read_port(lua_State *lua) {
  return (Port){string_field(lua, "name"), tensor_field(lua, "value")};
}

static Update read_update(lua_State *lua) {
  const Node *variable = tensor_field(lua, "variable");
  Node *value = tensor_field(lua, "value");
  if (variable->op != OP_VARIABLE || value->type != variable->type || value->loop ||
      !ingot_shape_equal(&value->shape, &variable->shape))
    ingot_lua_fail(lua, "an update does not fit its variable");
  return (Update){variable->attributes.data, value};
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
                                            "once for each entry point, so keep state in an nn.buffer");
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
  if (nodes.count > TRACE_NODE_LIMIT)
    ingot_fail(&script->context, "%s has %d operations, but the limit is %d: use F.scan for a long recurrence",
               ingot_entry_name(tracing->trace.kind), nodes.count, TRACE_NODE_LIMIT);
  check_inputs(tracing, nodes);
  check_outputs(script, &tracing->trace);
  BadIndex bad = ingot_find_bad_index(script->graph, &nodes);
  if (!bad.check) return;
  script->place = (Place){.origin = *bad.check->origin};
  ingot_fail(&script->context, "index %lld is out of range: these indices go from 0 to %lld", (long long)bad.index,
             (long long)bad.check->attributes.number - 1);
}

static int make_trace(lua_State *lua) {
  Tracing *tracing = lua_touserdata(lua, 1);
  Trace *trace = &tracing->trace;
  push_host(lua, "trace");
  lua_pushstring(lua, ingot_entry_name(trace->kind));
  lua_pushinteger(lua, trace->rows);
  lua_call(lua, 2, 1);
  READ_LIST(lua, "inputs", trace->inputs, read_port(lua));
  READ_LIST(lua, "outputs", trace->outputs, read_port(lua));
  READ_LIST(lua, "updates", trace->updates, read_update(lua));
  ingot_lua_try(lua, check_trace, tracing);
  Trace *kept = ingot_lua_allocate(lua, 1, sizeof *kept);
  *kept = *trace;
  PUSH_FROM_LUA(lua, tracing->script->traces, kept);
  tracing->result = kept;
  return 0;
}

const Trace *ingot_script_trace(Script *script, EntryKind kind, int64_t rows, ingot_error *error) {
  if (kind != ENTRY_PREDICT && kind != ENTRY_EVALUATE && kind != ENTRY_TRAIN && kind != ENTRY_GRADIENT &&
      kind != ENTRY_BACKWARD && kind != ENTRY_STREAM && kind != ENTRY_STREAM_LAST)
    rows = 0;
  for (int i = 0; i < script->traces.count; i++)
    if (script->traces.items[i]->kind == kind && script->traces.items[i]->rows == rows) return script->traces.items[i];
  Tracing tracing = {script, {.kind = kind, .rows = rows}, NULL};
  return ingot_lua_run(script, make_trace, &tracing, error) ? tracing.result : NULL;
}

static int make_data(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  const FieldList *inputs = &script->description.inputs, *targets = &script->description.targets;
  push_host(lua, "data");
  lua_call(lua, 0, 1);
  int count = inputs->count + targets->count;
  ScriptData data = {integer_field(lua, "rows"), ingot_lua_allocate(lua, (size_t)count, sizeof(void *))};
  for (int i = 0; i < count && push_item(lua, "arrays", i); i++) {
    const Field *field = i < inputs->count ? &inputs->items[i] : &targets->items[i - inputs->count];
    int64_t elements = data.rows * ingot_shape_size(&field->row);
    data.arrays[i] = ingot_lua_allocate(lua, (size_t)elements, sizeof(float));
    ingot_lua_elements(lua, lua_gettop(lua), field->type, elements, data.arrays[i]);
    lua_pop(lua, 1);
  }
  script->data = data;
  return 0;
}

bool ingot_script_data(Script *script, ScriptData *data, ingot_error *error) {
  if (!script->data.arrays && !ingot_lua_run(script, make_data, NULL, error)) return false;
  *data = script->data;
  return true;
}
