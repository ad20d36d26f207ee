/* What ingot/quantization.lua needs of the graph, and of the weights that are compiled in. */
#include "graph/quantize_layers.h"
#include "script/arguments.h"
#include "script/host.h"

typedef struct {
  Call call;
  LayerScales scales;
  NodeList results;
  Probes probes;
} Request;

static LayerScale read_scale(lua_State *lua) {
  lua_getfield(lua, -1, "scale");
  double scale = lua_tonumber(lua, -1);
  lua_pop(lua, 1);
  return (LayerScale){string_field(lua, "name"), scale, (int)integer_field(lua, "zero_point")};
}

static Request serve(lua_State *lua, void (*work)(void *request)) {
  Request request = {.call = ingot_lua_read_call(lua, "T")};
  luaL_checktype(lua, 2, LUA_TTABLE);
  lua_pushvalue(lua, 2);
  READ_LIST(lua, "layers", request.scales, read_scale(lua));
  ingot_lua_set_origin(lua);
  ingot_lua_try(lua, work, &request);
  return request;
}

static void quantize_layers(void *argument) {
  Request *request = argument;
  request->results = ingot_quantize_layers(request->call.graph, request->call.lists[0], request->scales);
}

static int core_quantize_layers(lua_State *lua) {
  NodeList results = serve(lua, quantize_layers).results;
  lua_newtable(lua);
  for (int i = 0; i < results.count; i++) {
    ingot_lua_push_tensor(lua, results.items[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

static void probe_layers(void *argument) {
  Request *request = argument;
  request->probes = ingot_probe_layers(request->call.graph, request->call.lists[0], request->scales);
}

static int core_probe_layers(lua_State *lua) {
  Probes probes = serve(lua, probe_layers).probes;
  lua_newtable(lua);
  for (int i = 0; i < probes.count; i++) {
    lua_newtable(lua);
    lua_pushstring(lua, probes.items[i].name);
    lua_setfield(lua, -2, "key");
    ingot_lua_push_tensor(lua, probes.items[i].values);
    lua_setfield(lua, -2, "value");
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

static int core_frozen_contents(lua_State *lua) {
  const ingot_section *weights = lua_touserdata(lua, lua_upvalueindex(1));
  const char *name = luaL_checkstring(lua, 1);
  const ingot_tensor *tensor = ingot_find_tensor(weights->table, name);
  if (!tensor) ingot_lua_fail(lua, "the quantized weights lack '%s'", name);
  void *elements = ingot_lua_allocate(lua, ingot_tensor_size(tensor), sizeof(float));
  ingot_tensor_read(tensor, weights->memory, elements);
  *(Contents *)ingot_lua_new_object(lua, sizeof(Contents), CONTENTS) =
      (Contents){tensor->storage == INGOT_I32 ? TYPE_INT : TYPE_FLOAT, (int64_t)ingot_tensor_size(tensor), elements};
  return 1;
}

void ingot_lua_add_quantization(lua_State *lua, const ScriptOptions *options) {
  static const luaL_Reg functions[] = {
      {"quantize_layers", core_quantize_layers}, {"probe_layers", core_probe_layers}, {0}};
  luaL_setfuncs(lua, functions, 0);
  lua_pushstring(lua, options->carried.quantization);
  lua_setfield(lua, -2, "quantization");
  lua_pushboolean(lua, options->calibrates);
  lua_setfield(lua, -2, "calibrates");
  lua_pushboolean(lua, options->freezes_all);
  lua_setfield(lua, -2, "freezes_all");
  if (!options->frozen) return;
  lua_pushlightuserdata(lua, (void *)options->frozen);
  lua_pushcclosure(lua, core_frozen_contents, 1);
  lua_setfield(lua, -2, "frozen_contents");
}
