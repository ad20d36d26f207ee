/* What ingot/stream/ asks about the graph, as Lua functions; compiler/lua/meta/ingot/core.lua gives their types. */
#include "graph/time.h"

#include "graph/node.h"
#include "script/state.h"

typedef struct {
  Graph *graph;
  TimeProbe probes[2];
  int *axes;
  TimeFault fault;
} Question;

static NodeList read_nodes(lua_State *lua, int table, const char *key) {
  NodeList list = {0};
  lua_getfield(lua, table, key);
  luaL_checktype(lua, -1, LUA_TTABLE);
  for (; lua_rawgeti(lua, -1, list.count + 1) != LUA_TNIL; lua_pop(lua, 1))
    PUSH_FROM_LUA(lua, list, ingot_lua_tensor(lua, -1));
  lua_pop(lua, 2);
  return list;
}

static TimeProbe read_probe(lua_State *lua, int table) {
  lua_getfield(lua, table, "steps");
  TimeProbe probe = {.steps = luaL_checkinteger(lua, -1)};
  lua_pop(lua, 1);
  probe.sources = read_nodes(lua, table, "sources");
  probe.carried = read_nodes(lua, table, "carried");
  probe.outputs = read_nodes(lua, table, "outputs");
  return probe;
}

static void ask(void *argument) {
  Question *question = argument;
  question->axes = NEW(question->graph->context, int, question->probes[0].outputs.count);
  question->fault = ingot_follow_time(question->graph, &question->probes[0], &question->probes[1], question->axes);
}

static void set_string(lua_State *lua, const char *key, const char *value) {
  lua_pushstring(lua, value);
  lua_setfield(lua, -2, key);
}

static int core_follow_time(lua_State *lua) {
  Question question = {.graph = ingot_lua_script(lua)->graph, .probes = {read_probe(lua, 1), read_probe(lua, 2)}};
  if (question.probes[0].outputs.count != question.probes[1].outputs.count)
    ingot_lua_fail(lua, "the probes differ in their outputs");
  ingot_lua_try(lua, ask, &question);
  lua_newtable(lua);
  for (int i = 0; i < question.probes[0].outputs.count; i++) {
    lua_pushinteger(lua, question.axes[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  if (!question.fault.node) return 1;
  const Origin *origin = question.fault.node->origin;
  lua_newtable(lua);
  set_string(lua, "cause", question.fault.cause);
  set_string(lua, "path", origin->path);
  set_string(lua, "kind", origin->layer);
  set_string(lua, "file", origin->file);
  lua_pushinteger(lua, origin->line);
  lua_setfield(lua, -2, "line");
  return 2;
}

static int core_unused_extent(lua_State *lua) {
  lua_pushinteger(lua, ingot_unused_extent(ingot_lua_script(lua)->graph, luaL_checkinteger(lua, 1)));
  return 1;
}

static int core_is_zero(lua_State *lua) {
  const Node *node = ingot_lua_tensor(lua, 1);
  while (ingot_kind(node) == KIND_VIEW || node->op == OP_ALIAS)
    node = node->inputs[0];
  lua_pushboolean(lua, ingot_is_constant(node, 0));
  return 1;
}

const luaL_Reg ingot_lua_time_functions[] = {
    {"follow_time", core_follow_time},
    {"unused_extent", core_unused_extent},
    {"is_zero", core_is_zero},
    {NULL, NULL},
};
