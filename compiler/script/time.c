/* What ingot/stream/ asks of the graph, as Lua functions; compiler/lua/meta/ingot/core.lua gives their types. */
#include "graph/time.h"

#include "graph/node.h"
#include "script/arguments.h"

typedef struct {
  Graph *graph;
  TimeProbe probes[2];
  TimeFlow flow;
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
  return (TimeProbe){read_nodes(lua, table, "sources"), read_nodes(lua, table, "outputs")};
}

static void ask(void *argument) {
  Question *question = argument;
  question->flow = ingot_follow_time(question->graph, &question->probes[0], &question->probes[1]);
}

static void set_string(lua_State *lua, const char *key, const char *value) {
  lua_pushstring(lua, value);
  lua_setfield(lua, -2, key);
}

static void set_integer(lua_State *lua, const char *key, int64_t value) {
  lua_pushinteger(lua, value);
  lua_setfield(lua, -2, key);
}

static void set_flag(lua_State *lua, const char *key, bool value) {
  lua_pushboolean(lua, value);
  lua_setfield(lua, -2, key);
}

static void describe_time(lua_State *lua, const Node *node, const Timing *timing) {
  const Attributes *attributes = &node->attributes;
  if (node->op == OP_SCAN) {
    const Loop *loop = attributes->data;
    set_integer(lua, "extent", loop->length);
    set_integer(lua, "twin_extent", ingot_loop_around(timing->twin)->length);
    set_flag(lua, "reverse", loop->reverse);
  }
  if (timing->is_steady) {
    lua_newtable(lua);
    for (int axis = 0; axis < node->shape.rank; axis++) {
      int64_t extent = node->shape.extent[axis];
      lua_pushinteger(lua, extent == timing->twin->shape.extent[axis] ? extent : 1);
      lua_rawseti(lua, -2, axis + 1);
    }
    lua_setfield(lua, -2, "steady_shape");
  }
  if (!timing->stride) return;
  set_integer(lua, "axis", timing->axis);
  set_integer(lua, "extent", timing->extent);
  set_integer(lua, "twin_extent",
              timing->twin->shape.extent[timing->axis] * timing->extent / node->shape.extent[timing->axis]);
  Op op = node->op;
  if ((op != OP_SLICE && op != OP_PAD && op != OP_WINDOW && op != OP_FOLD) || attributes->axis != timing->axis) return;
  set_string(lua, "shift", ingot_ops[op].name);
  set_integer(lua, "start", attributes->start);
  set_integer(lua, "step", attributes->step);
  set_integer(lua, "dilation", attributes->dilation);
  lua_pushnumber(lua, attributes->number);
  lua_setfield(lua, -2, "number");
}

static void push_node(lua_State *lua, Node *node, const Timing *timing) {
  lua_newtable(lua);
  set_integer(lua, "id", node->id);
  set_string(lua, "op", ingot_ops[node->op].name);
  set_flag(lua, "varies", node->loop);
  ingot_lua_push_tensor(lua, node);
  lua_setfield(lua, -2, "tensor");
  lua_createtable(lua, node->input_count, 0);
  for (int i = 0; i < node->input_count; i++) {
    lua_pushinteger(lua, node->inputs[i]->id);
    lua_rawseti(lua, -2, i + 1);
  }
  lua_setfield(lua, -2, "inputs");
  if (ingot_loop_around(node)) {
    lua_pushlightuserdata(lua, (void *)ingot_loop_around(node));
    lua_setfield(lua, -2, "loop");
  }
  describe_time(lua, node, timing);
}

static void ask_about_length(void *argument) {
  Question *question = argument;
  question->flow.fault = ingot_find_length(question->graph, &question->probes[0], &question->probes[1]);
}

static Question read_question(lua_State *lua) {
  Question question = {.graph = ingot_lua_script(lua)->graph, .probes = {read_probe(lua, 1), read_probe(lua, 2)}};
  if (question.probes[0].outputs.count != question.probes[1].outputs.count)
    ingot_lua_fail(lua, "the probes differ in their outputs");
  return question;
}

static int core_find_length(lua_State *lua) {
  Question question = read_question(lua);
  ingot_lua_try(lua, ask_about_length, &question);
  if (question.flow.fault) ingot_lua_push_tensor(lua, (Node *)question.flow.fault);
  return question.flow.fault != NULL;
}

static int core_follow_time(lua_State *lua) {
  Question question = read_question(lua);
  ingot_lua_try(lua, ask, &question);
  const TimeFlow *flow = &question.flow;
  lua_newtable(lua);
  if (flow->fault) {
    ingot_lua_push_tensor(lua, (Node *)flow->fault);
    lua_pushstring(lua, flow->cause);
    return 3;
  }
  for (int n = 0; n < flow->nodes.count; n++) {
    push_node(lua, flow->nodes.items[n], &flow->timings[flow->nodes.items[n]->id]);
    lua_rawseti(lua, -2, n + 1);
  }
  return 1;
}

static void build_like(void *argument) {
  Call *call = argument;
  const Node *node = call->tensors[0];
  call->graph->origin = node->origin;
  call->result = ingot_node(call->graph, node->op, node->type, call->shape, call->lists[0].items, call->lists[0].count,
                            &node->attributes);
}

static int core_remake(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "tTS");
  ingot_lua_try(lua, build_like, &call);
  ingot_lua_push_tensor(lua, call.result);
  return 1;
}

static int core_id(lua_State *lua) {
  lua_pushinteger(lua, ingot_lua_tensor(lua, 1)->id);
  return 1;
}

static int core_origin(lua_State *lua) {
  const Origin *origin = ingot_lua_tensor(lua, 1)->origin;
  lua_newtable(lua);
  set_string(lua, "path", origin->path);
  set_string(lua, "kind", origin->layer);
  set_string(lua, "file", origin->file);
  set_integer(lua, "line", origin->line);
  return 1;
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
    {"remake", core_remake},
    {"id", core_id},
    {"origin", core_origin},
    {"unused_extent", core_unused_extent},
    {"is_zero", core_is_zero},
    {"find_length", core_find_length},
    {NULL, NULL},
};
