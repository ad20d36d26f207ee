/* Opens a script: runs it once, finds out what kind of model it is, and gets its rows of data. */
#include "base/path.h"
#include "base/reserved.h"
#include "graph/rows.h"
#include "script/host.h"

#include <stdlib.h>
#include <string.h>

static int core_reserved_as(lua_State *lua) {
  lua_pushstring(lua, ingot_reserved_as(luaL_checkstring(lua, 1)));
  return 1;
}

static void set_texts(lua_State *lua, const char *key, const char *const *texts, int count) {
  lua_newtable(lua);
  for (int i = 0; i < count; i++) {
    lua_pushstring(lua, texts[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  lua_setfield(lua, -2, key);
}

static int print_nothing(lua_State *lua) {
  (void)lua;
  return 0;
}

static void open_core(lua_State *lua, const ScriptOptions *options) {
  lua_getfield(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_newtable(lua);
  ingot_lua_add_builders(lua);
  luaL_setfuncs(lua, ingot_lua_place_functions, 0);
  luaL_setfuncs(lua, ingot_lua_file_functions, 0);
  luaL_setfuncs(lua, ingot_lua_time_functions, 0);
  luaL_setfuncs(lua, ingot_lua_onnx_functions, 0);
  ingot_lua_add_quantization(lua, options);

  lua_pushcfunction(lua, core_reserved_as);
  lua_setfield(lua, -2, "reserved_as");
  lua_pushinteger(lua, INGOT_TENSOR_MAX_RANK);
  lua_setfield(lua, -2, "max_rank");
  lua_pushinteger(lua, options->seed);
  lua_setfield(lua, -2, "seed");
  lua_pushinteger(lua, options->batch);
  lua_setfield(lua, -2, "batch");
  lua_pushboolean(lua, options->prints);
  lua_setfield(lua, -2, "prints");
  lua_pushstring(lua, options->config);
  lua_setfield(lua, -2, "config");
  lua_pushstring(lua, options->carried.config);
  lua_setfield(lua, -2, "carried_config");
  set_texts(lua, "defines", options->defines, options->define_count);
  set_texts(lua, "carried_defines", options->carried.defines.items, options->carried.defines.count);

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
  script->folder = ingot_folder_of(&script->context, opening->path);
  script->description.file = ingot_format(&script->context, "%s", ingot_file_name(opening->path));
  script->path = ingot_format(&script->context, "%s", opening->path);
  script->graph = ingot_graph_new(&script->context);
  if (!ingot_lua_create(script, opening->options)) ingot_fail(&script->context, "out of memory");
}

static int run_script(lua_State *lua) {
  const Opening *opening = lua_touserdata(lua, 1);
  Description *description = &opening->script->description;
  ingot_lua_open_standard(lua);
  if (opening->options->quiet) lua_register(lua, "print", print_nothing);
  open_core(lua, opening->options);
  if (ingot_is_model_file(opening->path))
    lua_pushcfunction(lua, ingot_lua_onnx_script);
  else
    ingot_lua_load_script(lua, opening->path, description->file);
  push_host(lua, "open");
  lua_insert(lua, -2);
  lua_pushstring(lua, description->file);
  lua_pushinteger(lua, opening->options->batch);
  lua_pushstring(lua, opening->options->name);
  lua_call(lua, 4, 0);
  return 0;
}

typedef struct {
  Graph *graph;
  Entry *function;
  const Trace *trace;
} RowQuestion;

static void ask_about_rows(void *argument) {
  const RowQuestion *question = argument;
  question->function->mixes_rows = ingot_mixes_rows(question->graph, question->trace);
}

/* A function that cannot be traced at some row count is taken to need whole batches. */
static bool find_whether_rows_mix(Script *script, Entry *function, ingot_error *error) {
  RowQuestion question = {script->graph, function, ingot_script_trace(script, function, function->rows, error)};
  if (!question.trace) return false;
  ingot_error cause;
  bool single = function->rows == 1;
  const Trace *other = ingot_script_trace(script, function, single ? 2 : 1, &cause);
  function->mixes_rows = true;
  if (!other && script->limits.exceeded) return ingot_report(error, "%s", cause.message);
  if (!other && script->context.is_exhausted) return ingot_report(error, "%s: out of memory", script->description.file);
  if (!other) return true;
  if (single) question.trace = other;
  return ingot_try(&script->context, ask_about_rows, &question) ||
         ingot_report(error, "%s: %s", script->description.file, script->context.error.message);
}

static bool describe(Script *script, const ScriptOptions *options, ingot_error *error) {
  Description *description = &script->description;
  if (!ingot_lua_run(script, ingot_lua_describe, NULL, error)) return false;
  ingot_take_history(description->provenance, &options->carried);
  description->provenance->quantization =
      options->carried.quantization ? ingot_format(&script->context, "%s", options->carried.quantization) : NULL;
  if (options->inference) description->load.optional_count = 0;
  for (int i = 0; i < description->entries.count; i++) {
    Entry *entry = (Entry *)description->entries.items[i];
    if (entry->base) entry->mixes_rows = entry->base->mixes_rows;
    if (ingot_is_function(entry) && !find_whether_rows_mix(script, entry, error)) return false;
  }
  return true;
}

static int probe_streams(lua_State *lua) {
  push_host(lua, "open_streams");
  lua_call(lua, 0, 0);
  return 0;
}

/* The net has run at its declared length, so an error that is not a refusal comes of running it at another. */
static bool open_streams(Script *script, ingot_error *error) {
  ingot_error cause;
  if (ingot_lua_run(script, probe_streams, NULL, &cause)) return true;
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
  script->seed = opening.options->seed;
  script->batch = opening.options->batch;
  script->arrays = opening.options->arrays;
  script->takes_warnings = true;
  bool opened = ingot_lua_run(script, run_script, &opening, error);
  script->takes_warnings = false;
  if (opened && open_streams(script, error) && describe(script, opening.options, error)) return script;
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

static int make_data(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  const Entry *entry = lua_touserdata(lua, 1);
  push_host(lua, "data");
  lua_pushstring(lua, entry->name);
  lua_call(lua, 1, 1);
  int count = ingot_field_count(entry);
  ScriptData data = {integer_field(lua, "rows"), ingot_lua_allocate(lua, (size_t)count, sizeof(void *))};
  for (int i = 0; i < count && push_item(lua, "arrays", i); i++) {
    const Field *field = ingot_field_at(entry, i);
    int64_t elements = data.rows * ingot_shape_size(&field->row);
    data.arrays[i] = ingot_lua_allocate(lua, (size_t)elements, sizeof(float));
    ingot_lua_elements(lua, lua_gettop(lua), field->type, elements, data.arrays[i]);
    lua_pop(lua, 1);
  }
  script->data = data;
  script->data_entry = entry;
  return 0;
}

bool ingot_script_data(Script *script, const Entry *entry, ScriptData *data, ingot_error *error) {
  if (script->data_entry != entry && !ingot_lua_run(script, make_data, (void *)entry, error)) return false;
  *data = script->data;
  return true;
}

static int count_trained(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  push_host(lua, "count_trained");
  lua_call(lua, 0, 1);
  int64_t *counts = ingot_lua_allocate(lua, (size_t)script->description.optimizers.count, sizeof *counts);
  for (int i = 0; lua_rawgeti(lua, -1, i + 1) != LUA_TNIL; i++, lua_pop(lua, 1))
    counts[i] = lua_tointeger(lua, -1);
  script->trained = counts;
  return 0;
}

const int64_t *ingot_script_trained(Script *script, ingot_error *error) {
  return script->trained || ingot_lua_run(script, count_trained, NULL, error) ? script->trained : NULL;
}
