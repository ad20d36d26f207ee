/* Reads and checks arguments. All that can go wrong here is a Lua error. */
#include "script/arguments.h"

#include <string.h>

#define ELEMENT_LIMIT ((int64_t)1 << 40)

static const char converter = 0; /* its address is a key in the registry */

Node *ingot_lua_test_tensor(lua_State *lua, int index) {
  const Tensor *tensor = luaL_testudata(lua, index, TENSOR);
  return tensor ? tensor->node : NULL;
}

Node *ingot_lua_tensor(lua_State *lua, int index) {
  Tensor *tensor = luaL_testudata(lua, index, TENSOR);
  if (tensor) {
    tensor->used = true;
    return tensor->node;
  }
  index = lua_absindex(lua, index);
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &converter);
  lua_pushvalue(lua, index);
  lua_call(lua, 1, 1);
  Node *node = ((Tensor *)luaL_checkudata(lua, -1, TENSOR))->node;
  lua_pop(lua, 1);
  return node;
}

void ingot_lua_push_tensor(lua_State *lua, Node *node) {
  int64_t birth = ingot_lua_script(lua)->tensors_made++;
  *(Tensor *)ingot_lua_new_object(lua, sizeof(Tensor), TENSOR) = (Tensor){.node = node, .birth = birth};
}

static int64_t read_integer(lua_State *lua, int index, int64_t least, int64_t most, const char *what) {
  int is_whole = 0;
  lua_Integer value = lua_type(lua, index) == LUA_TNUMBER ? lua_tointegerx(lua, index, &is_whole) : 0;
  if (!is_whole || value < least || value > most)
    ingot_lua_fail(lua, "%s must be a whole number from %I to %I, not %s", what, (lua_Integer)least, (lua_Integer)most,
                   lua_type(lua, index) == LUA_TNUMBER ? luaL_tolstring(lua, index, NULL) : luaL_typename(lua, index));
  return value;
}

static int64_t read_item(lua_State *lua, int list, int position, int64_t least, int64_t most, const char *what) {
  lua_rawgeti(lua, list, position + 1);
  int64_t value = read_integer(lua, -1, least, most, what);
  lua_pop(lua, 1);
  return value;
}

static int read_rank(lua_State *lua, int index) {
  luaL_checktype(lua, index, LUA_TTABLE);
  if (lua_rawlen(lua, index) > MAX_RANK) ingot_lua_fail(lua, "a tensor has at most %d axes", INGOT_TENSOR_MAX_RANK);
  return (int)lua_rawlen(lua, index);
}

Shape ingot_lua_shape(lua_State *lua, int index) {
  Shape shape = {.rank = read_rank(lua, index)};
  int64_t size = 1;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.extent[axis] = read_item(lua, index, axis, 1, ELEMENT_LIMIT, "an extent");
    if (shape.extent[axis] > ELEMENT_LIMIT / size) ingot_lua_fail(lua, "a tensor is too large: over 2^40 elements");
    size *= shape.extent[axis];
  }
  return shape;
}

Type ingot_lua_type(lua_State *lua, int index) {
  static const char *const names[] = {[TYPE_FLOAT] = "float", [TYPE_INT] = "int", [TYPE_BOOL] = "bool", NULL};
  return (Type)luaL_checkoption(lua, index, NULL, names);
}

ingot_storage ingot_lua_storage(lua_State *lua, int index) {
  for (ingot_storage storage = 0; (int)storage < STORAGE_COUNT; storage++)
    if (ingot_is_narrow(storage) && !strcmp(luaL_checkstring(lua, index), ingot_element_types[storage].name))
      return storage;
  return ingot_full_storage(ingot_lua_type(lua, index));
}

static void read_stored_type(lua_State *lua, int index, Call *call) {
  call->storage = ingot_lua_storage(lua, index);
  call->type = ingot_is_narrow(call->storage) ? TYPE_INT : ingot_lua_type(lua, index);
}

void ingot_lua_elements(lua_State *lua, int index, Type type, int64_t count, void *elements) {
  for (int64_t i = 0; i < count; i++) {
    if (lua_rawgeti(lua, index, i + 1) != LUA_TNUMBER)
      ingot_lua_fail(lua, "element %I is %s, not a number", (lua_Integer)i + 1, luaL_typename(lua, -1));
    if (type == TYPE_FLOAT)
      ((float *)elements)[i] = (float)lua_tonumber(lua, -1);
    else
      ((int32_t *)elements)[i] = (int32_t)read_integer(lua, -1, INT32_MIN, INT32_MAX, "an int");
    lua_pop(lua, 1);
  }
}

/* The list's memory is left on the stack, with room after the nodes for as many again. */
static NodeList read_tensors(lua_State *lua, int index) {
  luaL_checktype(lua, index, LUA_TTABLE);
  if (lua_rawlen(lua, index) > SCRIPT_NODE_LIMIT) ingot_lua_fail(lua, "too many tensors in one list");
  NodeList list = {.count = (int)lua_rawlen(lua, index)};
  list.items = lua_newuserdatauv(lua, 2 * (size_t)list.count * sizeof(Node *), 0);
  for (int i = 0; i < list.count; i++) {
    lua_rawgeti(lua, index, i + 1);
    list.items[i] = ingot_lua_tensor(lua, -1);
    lua_pop(lua, 1);
  }
  return list;
}

static Op read_op(lua_State *lua, int index, OpKind kind, int arity) {
  const char *name = luaL_checkstring(lua, index);
  for (int op = 0; op < OP_COUNT; op++)
    if (ingot_ops[op].kind == kind && (!arity || ingot_ops[op].arity == arity) && !strcmp(ingot_ops[op].name, name))
      return (Op)op;
  ingot_lua_fail(lua, "there is no such primitive as '%s'", name);
}

typedef struct {
  GradientRule rule;
  Script *script;
  int function; /* in the registry */
} LuaRule;

typedef struct {
  const LuaRule *rule;
  Node *gradient, *result, *const *tensors, **gradients;
  int count;
} RuleCall;

static int call_rule(lua_State *lua) {
  const RuleCall *call = lua_touserdata(lua, 1);
  luaL_checkstack(lua, call->count + LUA_MINSTACK, NULL);
  lua_rawgeti(lua, LUA_REGISTRYINDEX, call->rule->function);
  ingot_lua_push_tensor(lua, call->gradient);
  ingot_lua_push_tensor(lua, call->result);
  for (int i = 0; i < call->count; i++)
    ingot_lua_push_tensor(lua, call->tensors[i]);
  lua_call(lua, call->count + 2, call->count);
  for (int i = 0; i < call->count; i++) {
    Node *gradient = call->gradients[i] = lua_toboolean(lua, i + 2) ? ingot_lua_tensor(lua, i + 2) : NULL;
    if (gradient && (gradient->type != TYPE_FLOAT || !ingot_shape_equal(&gradient->shape, &call->tensors[i]->shape)))
      ingot_lua_fail(lua, "gradient %d of a custom rule must be floats of its tensor's shape", i + 1);
  }
  return 0;
}

static void apply_rule(const GradientRule *rule, Node *gradient, Node *result, Node *const *tensors, int count,
                       Node **gradients) {
  RuleCall call = {(const LuaRule *)rule, gradient, result, tensors, gradients, count};
  Script *script = call.rule->script;
  lua_State *lua = script->lua;
  if (!lua_checkstack(lua, 3)) ingot_fail(&script->context, "out of memory");
  const Origin *origin = script->graph->origin;
  Place place = script->place;
  script->place = (Place){.origin = *origin};
  script->place.origin.is_custom = true;
  lua_pushcfunction(lua, ingot_lua_place_error);
  lua_pushcfunction(lua, call_rule);
  lua_pushlightuserdata(lua, &call);
  if (lua_pcall(lua, 1, 0, -3) != LUA_OK)
    ingot_fail(&script->context, "%s", lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "stack overflow");
  lua_pop(lua, 1);
  script->place = place;
  script->graph->origin = origin;
}

static const GradientRule *read_rule(lua_State *lua, int index) {
  luaL_checktype(lua, index, LUA_TFUNCTION);
  LuaRule *rule = ingot_lua_allocate(lua, 1, sizeof *rule);
  lua_pushvalue(lua, index);
  *rule = (LuaRule){{apply_rule}, ingot_lua_script(lua), luaL_ref(lua, LUA_REGISTRYINDEX)};
  return &rule->rule;
}

static const void *read_elements(lua_State *lua, int index, const Call *call) {
  int64_t count = ingot_shape_size(&call->shape);
  const Contents *contents = luaL_testudata(lua, index, CONTENTS);
  if (contents && contents->type == call->type && contents->count == count) return contents->elements;
  luaL_checktype(lua, index, LUA_TTABLE);
  if (lua_rawlen(lua, index) != (lua_Unsigned)count) ingot_lua_fail(lua, "expected %I elements", (lua_Integer)count);
  void *elements = lua_newuserdatauv(lua, (size_t)count * sizeof(float), 0);
  ingot_lua_elements(lua, index, call->type, count, elements);
  return elements;
}

Call ingot_lua_read_call(lua_State *lua, const char *signature) {
  Call call = {.graph = ingot_lua_script(lua)->graph};
  int tensors = 0, lists = 0, integers = 0, strings = 0, count = (int)strlen(signature);
  if (lua_gettop(lua) < count) lua_settop(lua, count);
  for (int index = 1; index <= count; index++) {
    switch (signature[index - 1]) {
    case 't': call.tensors[tensors++] = ingot_lua_tensor(lua, index); break;
    case '?': call.tensors[tensors++] = lua_isnil(lua, index) ? NULL : ingot_lua_tensor(lua, index); break;
    case 'T': call.lists[lists++] = read_tensors(lua, index); break;
    case 'i': call.integers[integers++] = read_integer(lua, index, INT32_MIN, INT32_MAX, "a size or offset"); break;
    case 's': call.strings[strings++] = ingot_lua_keep(lua, index); break;
    case 'a': call.axis = (int)read_integer(lua, index, 0, MAX_RANK - 1, "an axis"); break;
    case 'n': call.number = luaL_checknumber(lua, index); break;
    case 'b': call.flag = lua_toboolean(lua, index); break;
    case '1': call.op = read_op(lua, index, KIND_ELEMENTWISE, 1); break;
    case '2': call.op = read_op(lua, index, KIND_ELEMENTWISE, 2); break;
    case 'r': call.op = read_op(lua, index, KIND_REDUCE, 0); break;
    case 'd': call.type = ingot_lua_type(lua, index); break;
    case 'D': read_stored_type(lua, index, &call); break;
    case 'o':
      call.choice = luaL_checkoption(lua, index, "even", (const char *[]){"even", "away", "twice", NULL});
      break;
    case 'S': call.shape = ingot_lua_shape(lua, index); break;
    case 'E': call.pointer = read_elements(lua, index, &call); break;
    case 'R': call.pointer = read_rule(lua, index); break;
    case 'L': call.loop = *(Loop **)luaL_checkudata(lua, index, LOOP); break;
    case 'C': call.scan = *(Node **)luaL_checkudata(lua, index, SCAN); break;
    default: /* 'A': a list of axes, read both as an order and as a mask */
      call.order_count = read_rank(lua, index);
      for (int i = 0; i < call.order_count; i++) {
        call.order[i] = (int)read_item(lua, index, i, 0, MAX_RANK - 1, "an axis");
        call.axes |= 1U << call.order[i];
      }
    }
  }
  return call;
}

int ingot_lua_set_converter(lua_State *lua) {
  lua_settop(lua, 1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &converter);
  return 0;
}
