/* The graph's builders as Lua functions; compiler/lua/meta/ingot/core.lua gives their types.
 *
 * Lua errors and ingot_fail both unwind, and neither may cross the other's handler. So a call has three stages: its
 * arguments are read, the builder runs under ingot_try without touching Lua, and the result is pushed. */
#include "graph/formula.h"
#include "graph/quantize.h"
#include "graph/quantize_layers.h"
#include "graph/sparse.h"
#include "script/arguments.h"

/* X(name, signature, expression): the builders that give a tensor. */
#define BUILDERS(X)                                                                                                    \
  X(input, "sDS", ingot_stored_input(g, c->strings[0], c->type, c->storage, c->shape))                                 \
  X(constant, "dSn", ingot_constant(g, c->type, c->shape, c->number))                                                  \
  X(data, "DSE", ingot_stored_data(g, c->type, c->storage, c->shape, c->pointer))                                      \
  X(iota, "i", ingot_iota(g, i[0]))                                                                                    \
  X(unary, "1t", ingot_unary(g, c->op, t[0]))                                                                          \
  X(binary, "2tt", ingot_binary(g, c->op, t[0], t[1]))                                                                 \
  X(select, "ttt", ingot_select(g, t[0], t[1], t[2]))                                                                  \
  X(cast, "td", ingot_cast(g, t[0], c->type))                                                                          \
  X(saturate, "tD", ingot_saturate(g, t[0], c->storage))                                                               \
  X(quantize, "tttDo", ingot_quantize(g, t[0], t[1], t[2], c->storage, (Rounding)c->choice))                           \
  X(dequantize, "ttt", ingot_dequantize(g, t[0], t[1], t[2]))                                                          \
  X(rescale, "tno", rescale(g, t[0], c->number, (Rounding)c->choice))                                                  \
  X(look_up, "tt", ingot_look_up(g, t[0], t[1]))                                                                       \
  X(probe_range, "t", ingot_probe_range(g, t[0]))                                                                      \
  X(reduce, "rtA", ingot_reduce(g, c->op, t[0], c->axes))                                                              \
  X(max_first, "tA", ingot_max_first(g, t[0], c->axes))                                                                \
  X(argmax, "tA", ingot_argmax(g, t[0], c->axes))                                                                      \
  X(argsort, "taib", ingot_argsort(g, t[0], c->axis, i[0], c->flag))                                                   \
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
  X(put, "ttta", ingot_put(g, t[0], t[1], t[2], c->axis))                                                              \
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

static Node *rescale(Graph *graph, Node *x, double multiplier, Rounding rounding) {
  return ingot_rescale(graph, graph->context, x, ingot_known_number(graph->context, 0, multiplier), rounding, 0, true);
}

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
} BuilderCall;

static void build_tensor(void *argument) {
  BuilderCall *request = argument;
  request->call.result = build(request->builder, &request->call);
}

static void run(lua_State *lua, void (*work)(void *argument), void *argument) {
  if (ingot_lua_script(lua)->graph->nodes.count > SCRIPT_NODE_LIMIT)
    ingot_lua_fail(lua, "the model has more than %d operations: use F.scan for a long recurrence", SCRIPT_NODE_LIMIT);
  ingot_lua_set_origin(lua);
  ingot_lua_try(lua, work, argument);
}

static int core_build(lua_State *lua) {
  Builder builder = (Builder)lua_tointeger(lua, lua_upvalueindex(1));
  BuilderCall request = {builder, ingot_lua_read_call(lua, builders[builder].signature)};
  run(lua, build_tensor, &request);
  Node *result = request.call.result;
  int same = 0;
  for (int index = 1; builders[builder].signature[index - 1]; index++) {
    Tensor *operand = builders[builder].signature[index - 1] == 't' ? luaL_testudata(lua, index, TENSOR) : NULL;
    if (operand && operand->node == result) same = index;
  }
  if (same)
    lua_pushvalue(lua, same);
  else
    ingot_lua_push_tensor(lua, result);
  return 1;
}

static void build_loop(void *argument) {
  Call *call = argument;
  call->loop = ingot_loop(call->graph, call->integers[0], call->flag);
}

static int core_loop(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "ib");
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
  Call call = ingot_lua_read_call(lua, "LTT?");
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

static void build_jacobians(void *argument) {
  Call *call = argument;
  NodeList *list = &call->lists[0];
  ingot_jacobians(call->graph, call->tensors[0], list->items, list->count, list->items + list->count);
}

static int differentiate(lua_State *lua, const char *signature, void (*work)(void *argument)) {
  Call call = ingot_lua_read_call(lua, signature);
  run(lua, work, &call);
  int count = call.lists[0].count;
  lua_createtable(lua, count, 0);
  for (int i = 0; i < count; i++) {
    Node *gradient = call.lists[0].items[count + i];
    if (gradient)
      ingot_lua_push_tensor(lua, gradient);
    else
      lua_pushboolean(lua, false);
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

static int core_gradients(lua_State *lua) {
  return differentiate(lua, "t?T", build_gradients);
}

static int core_jacobians(lua_State *lua) {
  return differentiate(lua, "tT", build_jacobians);
}

typedef struct {
  Call call;
  SparseTerm rows;
} RowsCall;

static void build_sparse_rows(void *argument) {
  RowsCall *request = argument;
  request->rows = ingot_sparse_rows(request->call.graph, request->call.tensors[0]);
}

static int core_sparse_rows(lua_State *lua) {
  RowsCall request = {.call = ingot_lua_read_call(lua, "t")};
  run(lua, build_sparse_rows, &request);
  if (!request.rows.indices) return 0;
  ingot_lua_push_tensor(lua, request.rows.indices);
  ingot_lua_push_tensor(lua, request.rows.values);
  return 2;
}

static void find_terms(void *argument) {
  Call *call = argument;
  call->lists[0] = ingot_read_formula(call->graph->context, call->tensors[0]).terms;
}

static int core_formula_terms(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "t");
  run(lua, find_terms, &call);
  lua_newtable(lua);
  lua_newtable(lua);
  for (int i = 0; i < call.lists[0].count; i++) {
    Node *term = call.lists[0].items[i];
    ingot_lua_push_tensor(lua, term);
    lua_rawseti(lua, -3, i + 1);
    lua_pushinteger(lua, term->op == OP_SUM || term->op == OP_CONTRACT ? ingot_size(term->inputs[0]) : 1);
    lua_rawseti(lua, -2, i + 1);
  }
  return 2;
}

typedef struct {
  Call call;
  Region region;
  Variable *variable;
} VariableCall;

static void build_variable(void *argument) {
  VariableCall *request = argument;
  request->variable = ingot_variable(request->call.graph, request->call.strings[0], request->region, request->call.type,
                                     request->call.shape);
}

typedef struct {
  Graph *graph;
  const char *name;
  Region region;
} RegionCall;

static void find_region(void *argument) {
  RegionCall *request = argument;
  request->region = ingot_region(request->graph, request->name);
}

Region ingot_lua_region(lua_State *lua, int index) {
  RegionCall request = {ingot_lua_script(lua)->graph, ingot_lua_keep(lua, index), 0};
  ingot_lua_try(lua, find_region, &request);
  return request.region;
}

static int option_field(lua_State *lua, int table, const char *key, const char *const *names) {
  lua_getfield(lua, table, key);
  int option = luaL_checkoption(lua, -1, names[0], names);
  lua_pop(lua, 1);
  return option;
}

static int core_variable(lua_State *lua) {
  static const char *const storages[] = {"float", "bf16", "f16", NULL};
  luaL_checktype(lua, 4, LUA_TTABLE);
  VariableCall request = {ingot_lua_read_call(lua, "sdS"), 0, NULL};
  lua_getfield(lua, 4, "region");
  request.region = ingot_lua_region(lua, -1);
  int storage = option_field(lua, 4, "storage", storages);
  run(lua, build_variable, &request);

  Variable *variable = request.variable;
  int64_t *bytes = &ingot_lua_script(lua)->limits.region_bytes[ingot_min(request.region, FIRST_WORKSPACE_REGION)];
  *bytes += ingot_size(variable->node) * (int64_t)sizeof(float);
  if (*bytes > MAX_REGION_BYTES)
    ingot_lua_fail(lua, "the model's %s too large: the limit is %d TiB",
                   request.region == REGION_PARAMS ? "parameters are" : "state is", (int)(MAX_REGION_BYTES >> 40));
  variable->storage =
      request.call.type != TYPE_FLOAT ? INGOT_I32 : (ingot_storage[]){INGOT_F32, INGOT_BF16, INGOT_F16}[storage];
  lua_getfield(lua, 4, "parameter");
  variable->parameter = lua_toboolean(lua, -1);
  lua_getfield(lua, 4, "metadata");
  variable->metadata = lua_toboolean(lua, -1);
  lua_getfield(lua, 4, "optional");
  variable->optional = lua_toboolean(lua, -1);
  lua_getfield(lua, 4, "optional_state");
  variable->optional_state = lua_toboolean(lua, -1);
  if (lua_getfield(lua, 4, "source") == LUA_TSTRING) variable->source = ingot_lua_keep(lua, -1);
  if (lua_getfield(lua, 4, "like") != LUA_TNIL) {
    const Node *like = ingot_lua_tensor(lua, -1);
    if (like->op != OP_VARIABLE || !ingot_shape_equal(&like->shape, &request.call.shape))
      ingot_lua_fail(lua, "like must be a variable of the same shape");
    variable->like = like->attributes.data;
  }
  if (lua_getfield(lua, 4, "contents") != LUA_TNIL) {
    const Contents *contents = luaL_checkudata(lua, -1, CONTENTS);
    if (contents->type != request.call.type || contents->count != ingot_shape_size(&request.call.shape))
      ingot_lua_fail(lua, "the contents do not fit the variable");
    variable->contents = contents->elements;
  }
  if (lua_getfield(lua, 4, "aliases") == LUA_TTABLE) {
    for (int i = 1; lua_rawgeti(lua, -1, i) != LUA_TNIL; i++) {
      PUSH_FROM_LUA(lua, variable->aliases, ingot_lua_keep(lua, -1));
      lua_pop(lua, 1);
    }
  }
  ingot_lua_push_tensor(lua, variable->node);
  return 1;
}

static int core_is_tensor(lua_State *lua) {
  lua_pushboolean(lua, ingot_lua_test_tensor(lua, 1) != NULL);
  return 1;
}

static const Node *only_argument(lua_State *lua) {
  lua_settop(lua, 1);
  const Node *node = ingot_lua_test_tensor(lua, 1); /* asking about a tensor is no use of it */
  return node ? node : ingot_lua_tensor(lua, 1);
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

static int core_storage(lua_State *lua) {
  const Node *node = only_argument(lua);
  lua_pushstring(lua, node->type == TYPE_INT ? ingot_element_types[node->storage].name : ingot_type_name(node->type));
  return 1;
}

static int core_is_fixed(lua_State *lua) {
  lua_pushboolean(lua, only_argument(lua)->is_fixed);
  return 1;
}

static int core_varies(lua_State *lua) {
  lua_pushboolean(lua, only_argument(lua)->loop != NULL);
  return 1;
}

static void ask_comes_from(void *argument) {
  Call *call = argument;
  call->flag = ingot_comes_from(call->graph, call->tensors[0], call->tensors[1]);
}

static void ask_crosses_steps(void *argument) {
  Call *call = argument;
  call->flag = ingot_crosses_steps(call->graph, call->tensors[0], call->tensors[1]);
}

static int answer(lua_State *lua, void (*ask)(void *argument)) {
  Call call = ingot_lua_read_call(lua, "tt");
  run(lua, ask, &call);
  lua_pushboolean(lua, call.flag);
  return 1;
}

static int core_comes_from(lua_State *lua) {
  return answer(lua, ask_comes_from);
}

static int core_crosses_steps(lua_State *lua) {
  return answer(lua, ask_crosses_steps);
}

void ingot_lua_add_builders(lua_State *lua) {
  static const luaL_Reg others[] = {
      {"loop", core_loop},
      {"scan", core_scan},
      {"gradients", core_gradients},
      {"jacobians", core_jacobians},
      {"sparse_rows", core_sparse_rows},
      {"formula_terms", core_formula_terms},
      {"variable", core_variable},
      {"is_tensor", core_is_tensor},
      {"sizes", core_sizes},
      {"dtype", core_dtype},
      {"storage", core_storage},
      {"is_fixed", core_is_fixed},
      {"varies", core_varies},
      {"comes_from", core_comes_from},
      {"crosses_steps", core_crosses_steps},
      {"set_converter", ingot_lua_set_converter},
      {NULL, NULL},
  };
  luaL_setfuncs(lua, others, 0);
  luaL_setfuncs(lua, ingot_lua_result_functions, 0);
  for (int builder = 0; builder < COUNT_OF(builders); builder++) {
    lua_pushinteger(lua, builder);
    lua_pushcclosure(lua, core_build, 1);
    lua_setfield(lua, -2, builders[builder].name);
  }
  luaL_newmetatable(lua, TENSOR);
  lua_setfield(lua, -2, "tensor_metatable");
}
