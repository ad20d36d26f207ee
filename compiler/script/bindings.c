/* The graph's builders as Lua functions; compiler/lua/meta/ingot/core.lua gives their types.
 *
 * Lua errors and ingot_fail both unwind, and neither may cross the other's handler. So a call has three stages: its
 * arguments are read, the builder runs under ingot_try without touching Lua, and the result is pushed. */
#include "script/state.h"

#include <string.h>

enum { NODE_LIMIT = 2000000, BYPASS_SEARCH_DEPTH = 5 };
#define ELEMENT_LIMIT ((int64_t)1 << 40)

static const char TENSOR[] = "tensor", LOOP[] = "loop", SCAN[] = "scan";
static const char converter = 0; /* its address is a key in the registry */

typedef struct {
  Node *node;
  bool bypassed; /* a builder has simplified a use of it away, so a gradient with respect to it would be partial */
} Tensor;

/* A builder's arguments, each kind in order of appearance, and its result. */
typedef struct {
  Graph *graph;
  Node *tensors[3];
  NodeList lists[2];
  int64_t integers[4];
  const char *strings[3];
  int axis, order[MAX_RANK], order_count;
  unsigned axes;
  double number;
  bool flag;
  Op op;
  Type type;
  Shape shape;
  const void *pointer; /* elements, or a GradientRule */
  Loop *loop;
  Node *scan, *result;
} Call;

Node *ingot_lua_test_tensor(lua_State *lua, int index) {
  const Tensor *tensor = luaL_testudata(lua, index, TENSOR);
  return tensor ? tensor->node : NULL;
}

Node *ingot_lua_tensor(lua_State *lua, int index) {
  Node *node = ingot_lua_test_tensor(lua, index);
  if (node) return node;
  index = lua_absindex(lua, index);
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &converter);
  lua_pushvalue(lua, index);
  lua_call(lua, 1, 1);
  node = ((Tensor *)luaL_checkudata(lua, -1, TENSOR))->node;
  lua_pop(lua, 1);
  return node;
}

static void push_tensor(lua_State *lua, Node *node) {
  *(Tensor *)ingot_lua_new_object(lua, sizeof(Tensor), TENSOR) = (Tensor){.node = node};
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
  if (lua_rawlen(lua, index) > NODE_LIMIT) ingot_lua_fail(lua, "too many tensors in one list");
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
  push_tensor(lua, call->gradient);
  push_tensor(lua, call->result);
  for (int i = 0; i < call->count; i++)
    push_tensor(lua, call->tensors[i]);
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
  script->place = (Place){.origin = *origin, .shared = origin};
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
  luaL_checktype(lua, index, LUA_TTABLE);
  if (lua_rawlen(lua, index) != (lua_Unsigned)count) ingot_lua_fail(lua, "expected %I elements", (lua_Integer)count);
  void *elements = lua_newuserdatauv(lua, (size_t)count * sizeof(float), 0);
  ingot_lua_elements(lua, index, call->type, count, elements);
  return elements;
}

/* Each letter of a signature is the kind of one argument. */
static Call read_call(lua_State *lua, const char *signature) {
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

/* X(name, signature, expression): the builders that give a tensor. */
#define BUILDERS(X)                                                                                                    \
  X(input, "sdS", ingot_input(g, c->strings[0], c->type, c->shape))                                                    \
  X(constant, "dSn", ingot_constant(g, c->type, c->shape, c->number))                                                  \
  X(data, "dSE", ingot_data(g, c->type, c->shape, c->pointer))                                                         \
  X(iota, "i", ingot_iota(g, i[0]))                                                                                    \
  X(unary, "1t", ingot_unary(g, c->op, t[0]))                                                                          \
  X(binary, "2tt", ingot_binary(g, c->op, t[0], t[1]))                                                                 \
  X(select, "ttt", ingot_select(g, t[0], t[1], t[2]))                                                                  \
  X(cast, "td", ingot_cast(g, t[0], c->type))                                                                          \
  X(reduce, "rtA", ingot_reduce(g, c->op, t[0], c->axes))                                                              \
  X(max_first, "tA", ingot_max_first(g, t[0], c->axes))                                                                \
  X(argmax, "tA", ingot_argmax(g, t[0], c->axes))                                                                      \
  X(contract, "tstss", ingot_contract(g, t[0], c->strings[0], t[1], c->strings[1], c->strings[2]))                     \
  X(reshape, "tS", ingot_reshape(g, t[0], c->shape))                                                                   \
  X(permute, "tA", ingot_permute(g, t[0], c->order, c->order_count))                                                   \
  X(broadcast, "tS", ingot_broadcast(g, t[0], c->shape))                                                               \
  X(slice, "taiii", ingot_slice(g, t[0], c->axis, i[0], i[1], i[2]))                                                   \
  X(window, "taiii", ingot_window(g, t[0], c->axis, i[0], i[1], i[2]))                                                 \
  X(fold, "taiii", ingot_fold(g, t[0], c->axis, i[0], i[1], i[2]))                                                     \
  X(concat, "Ta", ingot_concat(g, c->lists[0].items, c->lists[0].count, c->axis))                                      \
  X(pad, "taiiin", ingot_pad(g, t[0], c->axis, i[0], i[1], i[2], c->number))                                           \
  X(gather, "tta", ingot_gather(g, t[0], t[1], c->axis))                                                               \
  X(scatter, "ttta", ingot_scatter(g, t[0], t[1], t[2], c->axis))                                                      \
  X(detach, "t", ingot_detach(g, t[0]))                                                                                \
  X(barrier, "tt", ingot_barrier(g, t[0], t[1]))                                                                       \
  X(custom, "tTR", ingot_custom(g, t[0], c->lists[0].items, c->lists[0].count, c->pointer))                            \
  X(checked, "ti", ingot_checked(g, t[0], i[0]))                                                                       \
  X(item, "Lt", ingot_item(g, c->loop, t[0]))                                                                          \
  X(carry, "Lt", ingot_carry(g, c->loop, t[0]))                                                                        \
  X(stack, "Ct", ingot_stack(g, c->scan, t[0]))                                                                        \
  X(final, "Ct", ingot_final(g, c->scan, t[0]))

#define AS_ENUMERATOR(name, signature, expression) BUILD_##name,
#define AS_ROW(name, signature, expression) {#name, signature},
#define AS_CASE(name, signature, expression)                                                                           \
  case BUILD_##name: return (expression);

typedef enum { BUILDERS(AS_ENUMERATOR) } Builder;

static const struct { const char *name, *signature; } builders[] = {BUILDERS(AS_ROW)};

static Node *build(Builder builder, const Call *c) {
  Graph *g = c->graph;
  Node *const *t = c->tensors;
  const int64_t *i = c->integers;
  switch (builder) { BUILDERS(AS_CASE) }
  return NULL;
}

typedef struct {
  Builder builder;
  Call call;
} Job;

static void build_tensor(void *argument) {
  Job *job = argument;
  job->call.result = build(job->builder, &job->call);
}

static void run(lua_State *lua, void (*work)(void *argument), void *argument) {
  if (ingot_lua_script(lua)->graph->nodes.count > NODE_LIMIT)
    ingot_lua_fail(lua, "the model has more than %d operations: use F.scan for a long recurrence", NODE_LIMIT);
  ingot_lua_set_origin(lua);
  ingot_lua_try(lua, work, argument);
}

static bool reads(const Node *node, const Node *source, int depth) {
  if (node == source) return true;
  for (int i = 0; depth > 0 && node->id > source->id && i < node->input_count; i++)
    if (reads(node->inputs[i], source, depth - 1)) return true;
  return false;
}

static int core_build(lua_State *lua) {
  Builder builder = (Builder)lua_tointeger(lua, lua_upvalueindex(1));
  Job job = {builder, read_call(lua, builders[builder].signature)};
  run(lua, build_tensor, &job);
  Node *result = job.call.result;
  int same = 0;
  for (int index = 1; builders[builder].signature[index - 1]; index++) {
    Tensor *operand = builders[builder].signature[index - 1] == 't' ? luaL_testudata(lua, index, TENSOR) : NULL;
    if (operand && operand->node == result) same = index;
    if (operand && !reads(result, operand->node, BYPASS_SEARCH_DEPTH)) operand->bypassed = true;
  }
  if (same)
    lua_pushvalue(lua, same);
  else
    push_tensor(lua, result);
  return 1;
}

static void build_loop(void *argument) {
  Call *call = argument;
  call->loop = ingot_loop(call->graph, call->integers[0], call->flag);
}

static int core_loop(lua_State *lua) {
  Call call = read_call(lua, "ib");
  run(lua, build_loop, &call);
  *(Loop **)ingot_lua_new_object(lua, sizeof(Loop *), LOOP) = call.loop;
  return 1;
}

static void build_scan(void *argument) {
  Call *call = argument;
  NodeList carries = call->lists[0], next = call->lists[1];
  Node *steps = call->tensors[0];
  call->scan = steps ? ingot_limited_scan(call->graph, call->loop, carries.items, next.items, carries.count, steps)
                     : ingot_scan(call->graph, call->loop, carries.items, next.items, carries.count);
}

static int core_scan(lua_State *lua) {
  Call call = read_call(lua, "LTT?");
  if (call.lists[0].count != call.lists[1].count) ingot_lua_fail(lua, "each carry needs one next value");
  run(lua, build_scan, &call);
  *(Node **)ingot_lua_new_object(lua, sizeof(Node *), SCAN) = call.scan;
  return 1;
}

static void build_gradients(void *argument) {
  Call *call = argument;
  NodeList *list = &call->lists[0];
  ingot_gradients(call->graph, call->tensors[0], call->tensors[1], list->items, list->count, list->items + list->count);
}

static int core_gradients(lua_State *lua) {
  Call call = read_call(lua, "t?T");
  run(lua, build_gradients, &call);
  int count = call.lists[0].count;
  lua_createtable(lua, count, 0);
  for (int i = 0; i < count; i++) {
    Node *gradient = call.lists[0].items[count + i];
    if (gradient)
      push_tensor(lua, gradient);
    else
      lua_pushboolean(lua, false);
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

typedef struct {
  Call call;
  Region region;
  Variable *variable;
} VariableJob;

static void build_variable(void *argument) {
  VariableJob *job = argument;
  job->variable = ingot_variable(job->call.graph, job->call.strings[0], job->region, job->call.type, job->call.shape);
}

static int option_field(lua_State *lua, int table, const char *key, const char *const *names) {
  lua_getfield(lua, table, key);
  int option = luaL_checkoption(lua, -1, names[0], names);
  lua_pop(lua, 1);
  return option;
}

static int core_variable(lua_State *lua) {
  static const char *const regions[] = {"params", "trainer", "gradients", "stream", NULL};
  static const char *const storages[] = {"float", "bf16", "f16", NULL};
  luaL_checktype(lua, 4, LUA_TTABLE);
  VariableJob job = {read_call(lua, "sdS"), (Region)option_field(lua, 4, "region", regions), NULL};
  int storage = option_field(lua, 4, "storage", storages);
  run(lua, build_variable, &job);

  Variable *variable = job.variable;
  int64_t *bytes = &ingot_lua_script(lua)->limits.region_bytes[job.region];
  *bytes += ingot_size(variable->node) * (int64_t)sizeof(float);
  if (*bytes > MAX_REGION_BYTES)
    ingot_lua_fail(lua, "the model's %s too large: the limit is %d TiB",
                   job.region == REGION_PARAMS ? "parameters are" : "state is", (int)(MAX_REGION_BYTES >> 40));
  variable->storage =
      job.call.type != TYPE_FLOAT ? INGOT_I32 : (ingot_storage[]){INGOT_F32, INGOT_BF16, INGOT_F16}[storage];
  lua_getfield(lua, 4, "parameter");
  variable->parameter = lua_toboolean(lua, -1);
  lua_getfield(lua, 4, "metadata");
  variable->metadata = lua_toboolean(lua, -1);
  if (lua_getfield(lua, 4, "like") != LUA_TNIL) {
    const Node *like = ingot_lua_tensor(lua, -1);
    if (like->op != OP_VARIABLE || !ingot_shape_equal(&like->shape, &job.call.shape))
      ingot_lua_fail(lua, "like must be a variable of the same shape");
    variable->like = like->attributes.data;
  }
  if (lua_getfield(lua, 4, "contents") != LUA_TNIL) {
    const Contents *contents = luaL_checkudata(lua, -1, CONTENTS);
    if (contents->type != job.call.type || contents->count != ingot_shape_size(&job.call.shape))
      ingot_lua_fail(lua, "the contents do not fit the variable");
    variable->contents = contents->elements;
  }
  if (lua_getfield(lua, 4, "aliases") == LUA_TTABLE) {
    for (int i = 1; lua_rawgeti(lua, -1, i) != LUA_TNIL; i++) {
      PUSH_FROM_LUA(lua, variable->aliases, ingot_lua_keep(lua, -1));
      lua_pop(lua, 1);
    }
  }
  push_tensor(lua, variable->node);
  return 1;
}

static int core_is_tensor(lua_State *lua) {
  lua_pushboolean(lua, ingot_lua_test_tensor(lua, 1) != NULL);
  return 1;
}

static const Node *only_argument(lua_State *lua) {
  lua_settop(lua, 1);
  return ingot_lua_tensor(lua, 1);
}

static int core_sizes(lua_State *lua) {
  const Shape *shape = &only_argument(lua)->shape;
  lua_createtable(lua, shape->rank, 0);
  for (int axis = 0; axis < shape->rank; axis++) {
    lua_pushinteger(lua, shape->extent[axis]);
    lua_rawseti(lua, -2, axis + 1);
  }
  return 1;
}

static int core_dtype(lua_State *lua) {
  lua_pushstring(lua, ingot_type_name(only_argument(lua)->type));
  return 1;
}

static int core_varies(lua_State *lua) {
  lua_pushboolean(lua, only_argument(lua)->loop != NULL);
  return 1;
}

static int core_bypassed(lua_State *lua) {
  const Tensor *tensor = luaL_checkudata(lua, 1, TENSOR);
  Op op = tensor->node->op;
  lua_pushboolean(lua,
                  op == OP_CONSTANT || (tensor->bypassed && op != OP_INPUT && op != OP_VARIABLE && op != OP_BARRIER));
  return 1;
}

static int core_set_converter(lua_State *lua) {
  lua_settop(lua, 1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &converter);
  return 0;
}

void ingot_lua_add_builders(lua_State *lua) {
  static const luaL_Reg others[] = {
      {"loop", core_loop},
      {"scan", core_scan},
      {"gradients", core_gradients},
      {"variable", core_variable},
      {"is_tensor", core_is_tensor},
      {"sizes", core_sizes},
      {"dtype", core_dtype},
      {"varies", core_varies},
      {"bypassed", core_bypassed},
      {"set_converter", core_set_converter},
      {NULL, NULL},
  };
  luaL_setfuncs(lua, others, 0);
  for (int builder = 0; builder < COUNT_OF(builders); builder++) {
    lua_pushinteger(lua, builder);
    lua_pushcclosure(lua, core_build, 1);
    lua_setfield(lua, -2, builders[builder].name);
  }
  luaL_newmetatable(lua, TENSOR);
  lua_setfield(lua, -2, "tensor_metatable");
}
