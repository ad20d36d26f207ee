/* Calling ingot/host.lua, and reading the tables that it returns. */
#ifndef INGOT_SCRIPT_HOST_H
#define INGOT_SCRIPT_HOST_H

#include "script/state.h"

/* Pushes a function of ingot/host.lua. */
static inline void push_host(lua_State *lua, const char *name) {
  lua_pushcfunction(lua, ingot_lua_require);
  lua_pushliteral(lua, "ingot.host");
  lua_call(lua, 1, 1);
  lua_getfield(lua, -1, name);
  lua_remove(lua, -2);
}

/* These read a field of the table on top of the stack. */

static inline const char *string_field(lua_State *lua, const char *key) {
  const char *value = lua_getfield(lua, -1, key) == LUA_TNIL ? NULL : ingot_lua_keep(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static inline int64_t integer_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  int64_t value = lua_tointeger(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static inline bool boolean_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  bool value = lua_toboolean(lua, -1);
  lua_pop(lua, 1);
  return value;
}

/* The index of a name in a list that ends with NULL. An absent one is the first. */
static inline int choice_field(lua_State *lua, const char *key, const char *const *names) {
  lua_getfield(lua, -1, key);
  int choice = luaL_checkoption(lua, -1, names[0], names);
  lua_pop(lua, 1);
  return choice;
}

static inline Shape shape_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  Shape value = ingot_lua_shape(lua, lua_gettop(lua));
  lua_pop(lua, 1);
  return value;
}

static inline Node *tensor_field(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  Node *value = ingot_lua_tensor(lua, -1);
  lua_pop(lua, 1);
  return value;
}

/* Pushes item `index`, from 0, of the list under `key`. Past the end, or without a list, it pushes nothing and returns
 * false. */
static inline bool push_item(lua_State *lua, const char *key, int index) {
  if (lua_getfield(lua, -1, key) == LUA_TNIL) {
    lua_pop(lua, 1);
    return false;
  }
  bool found = lua_geti(lua, -1, index + 1) != LUA_TNIL;
  lua_remove(lua, -2);
  if (!found) lua_pop(lua, 1);
  return found;
}

/* Fills a LIST from the list under `key`, evaluating `read` with each item on top of the stack. */
#define READ_LIST(lua, key, list, read)                                                                                \
  for (; push_item(lua, key, (list).count); lua_pop(lua, 1))                                                           \
  PUSH_FROM_LUA(lua, list, read)

#endif
