/* What becomes of a tensor as the library hands it to a script.
 *
 * The graph merges equal expressions and skips steps that do nothing, but to a script each call gives a tensor of its
 * own. So a float gets an alias, by which F.grad tells its uses from those of an equal one, and a bool is noted, so
 * that ingot/comparisons.lua can tell whether anything uses it. */
#include "script/arguments.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { TABLE_DEPTH = 4 }; /* the library's own results are nested no deeper */

typedef struct {
  Script *script;
  Node *node;
  const Node *differentiated;
} Aliasing;

/* Each trace numbers its aliases afresh, so that traces share the nodes that they have in common. Otherwise
 * a bias's broadcast would be older than its layer, and its gradient would be put off to the end. */
static void build_alias(void *argument) {
  Aliasing *aliasing = argument;
  Script *script = aliasing->script;
  int number = script->next_alias ? script->next_alias++ : 0;
  aliasing->node = ingot_alias(script->graph, aliasing->node, number, aliasing->differentiated);
}

static int core_number_aliases(lua_State *lua) {
  ingot_lua_script(lua)->next_alias = lua_toboolean(lua, 1);
  return 0;
}

static void push_alias(lua_State *lua, Node *node, const Node *differentiated) {
  Aliasing aliasing = {ingot_lua_script(lua), node, differentiated};
  ingot_lua_try(lua, build_alias, &aliasing);
  ingot_lua_push_tensor(lua, aliasing.node);
}

/* The functions that in PyTorch give back their very argument if they have nothing to do. */
static bool may_give_its_argument(const char *name) {
  static const char *const names[] = {"contiguous", "dropout", "dropout2d", "flatten", "float", "to"};
  for (int i = 0; i < COUNT_OF(names); i++)
    if (strcmp(name, names[i]) == 0) return true;
  return false;
}

/* Replaces each float in the value on top of the stack with an alias, unless the script may have it already. */
static void separate_new(lua_State *lua, int64_t first, int depth) {
  luaL_checkstack(lua, LUA_MINSTACK, NULL);
  const Tensor *tensor = luaL_testudata(lua, -1, TENSOR);
  if (tensor) {
    Node *node = tensor->node;
    if (tensor->birth < first || node->type != TYPE_FLOAT || node->op == OP_ALIAS || node->op == OP_VARIABLE) return;
    push_alias(lua, node, NULL);
    lua_replace(lua, -2);
  } else if (lua_getmetatable(lua, -1)) {
    lua_pop(lua, 1);
  } else if (lua_istable(lua, -1) && depth < TABLE_DEPTH) {
    for (lua_pushnil(lua); lua_next(lua, -2);) {
      separate_new(lua, first, depth + 1);
      lua_pushvalue(lua, -2);
      lua_insert(lua, -2);
      lua_rawset(lua, -4);
    }
  }
}

void ingot_lua_push_comparisons(lua_State *lua, const char *name) {
  lua_pushcfunction(lua, ingot_lua_require);
  lua_pushliteral(lua, "ingot.comparisons");
  lua_call(lua, 1, 1);
  lua_getfield(lua, -1, name);
  lua_remove(lua, -2);
}

static void note_comparison(lua_State *lua, Node *node, const char *name) {
  ingot_lua_push_tensor(lua, node);
  lua_replace(lua, 1);
  ingot_lua_push_comparisons(lua, "note");
  lua_pushvalue(lua, 1);
  lua_pushstring(lua, name);
  lua_call(lua, 2, 0);
}

void ingot_lua_call_for_script(lua_State *lua, const char *name) {
  Script *script = ingot_lua_script(lua);
  int64_t first = script->tensors_made;
  for (int index = 2; name && index <= lua_gettop(lua); index++) {
    Tensor *argument = luaL_testudata(lua, index, TENSOR);
    if (argument) argument->used = true;
  }
  lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
  luaL_checkstack(lua, LUA_MINSTACK, NULL);
  for (int index = 1, count = lua_gettop(lua); index <= count; index++) {
    const Tensor *tensor = name ? luaL_testudata(lua, index, TENSOR) : NULL;
    if (tensor && tensor->node->type == TYPE_BOOL && count == 1) {
      note_comparison(lua, tensor->node, name);
    } else if (tensor && tensor->node->type == TYPE_FLOAT && !may_give_its_argument(name)) {
      push_alias(lua, tensor->node, NULL);
      lua_replace(lua, index);
    } else if (script->tensors_made > first) {
      lua_pushvalue(lua, index);
      separate_new(lua, first, 0);
      lua_replace(lua, index);
    }
  }
}

static int core_alias(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "t?");
  push_alias(lua, call.tensors[0], call.tensors[1]);
  return 1;
}

static int core_call_for_script(lua_State *lua) {
  ingot_lua_call_for_script(lua, NULL);
  return lua_gettop(lua);
}

static int core_is_used(lua_State *lua) {
  lua_pushboolean(lua, ((const Tensor *)luaL_checkudata(lua, 1, TENSOR))->used);
  return 1;
}

static int core_source(lua_State *lua) {
  const char *path = lua_pushfstring(lua, "%s%s", ingot_lua_script(lua)->folder, luaL_checkstring(lua, 1));
  struct stat status;
  size_t size = stat(path, &status) == 0 ? (size_t)status.st_size : 0;
  char *text = lua_newuserdatauv(lua, size, 0);
  FILE *file = fopen(path, "rb");
  if (!file) ingot_lua_fail(lua, "cannot read %s: %s", path, strerror(errno));
  size = fread(text, 1, size, file);
  fclose(file);
  lua_pushlstring(lua, text, size);
  return 1;
}

const luaL_Reg ingot_lua_result_functions[] = {
    {"number_aliases", core_number_aliases},
    {"alias", core_alias},
    {"call_for_script", core_call_for_script},
    {"source", core_source},
    {"is_used", core_is_used},
    {NULL, NULL},
};
