/* The Lua state: what a script may use, and the one way into it. ingot/sandbox.lua does the rest. */
#include "script/state.h"

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kept_strings = 0; /* its address is a key in the registry */

/* pcall, except that it puts the place back and lets no passed limit go unreported. */
static int protected_call(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  Place place = script->place;
  luaL_checkany(lua, 1);
  int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
  if (status == LUA_ERRMEM) ingot_lua_note_memory_error(script);
  script->place = place;
  script->error_is_placed = false;
  if (script->limits.exceeded) ingot_lua_fail(lua, "%s", script->limits.exceeded);
  luaL_checkstack(lua, 1, NULL);
  lua_pushboolean(lua, status == LUA_OK);
  lua_insert(lua, 1);
  return lua_gettop(lua);
}

/* No hook runs during a finalizer. Every metatable is checked each time that it is set, since a script can add to the
 * library's. */
static void attach_metatable(lua_State *lua, int index) {
  index = lua_absindex(lua, index);
  lua_pushliteral(lua, "__gc");
  if (lua_istable(lua, -2) && lua_rawget(lua, -2) != LUA_TNIL)
    ingot_lua_fail(lua, "a model script cannot have __gc finalizers");
  lua_pop(lua, 1);
  lua_setmetatable(lua, index);
}

static int set_metatable(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  luaL_argexpected(lua, lua_isnil(lua, 2) || lua_istable(lua, 2), 2, "nil or table");
  if (luaL_getmetafield(lua, 1, "__metatable") != LUA_TNIL) ingot_lua_fail(lua, "cannot change a protected metatable");
  lua_settop(lua, 2);
  attach_metatable(lua, 1);
  return 1;
}

void *ingot_lua_new_object(lua_State *lua, size_t size, const char *kind) {
  void *object = lua_newuserdatauv(lua, size, 0);
  luaL_newmetatable(lua, kind);
  attach_metatable(lua, -2);
  return object;
}

/* Standard output is for results. */
static int write_error_stream(lua_State *lua) {
  fputs(luaL_checkstring(lua, 1), stderr);
  return 0;
}

void ingot_lua_open_standard(lua_State *lua) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                       {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_STRLIBNAME, luaopen_string},
                                       {LUA_MATHLIBNAME, luaopen_math},
                                       {LUA_UTF8LIBNAME, luaopen_utf8}};
  static const char *const removed[] = {"collectgarbage", "dofile", "load", "loadfile", "warn", "xpcall"};
  for (int i = 0; i < COUNT_OF(libraries); i++) {
    luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
    lua_pop(lua, 1);
  }
  for (int i = 0; i < COUNT_OF(removed); i++) {
    lua_pushnil(lua);
    lua_setglobal(lua, removed[i]);
  }
  lua_register(lua, "setmetatable", set_metatable);
  lua_register(lua, "pcall", protected_call);
  lua_register(lua, "print", write_error_stream);
  lua_register(lua, "require", ingot_lua_require);
  lua_newtable(lua);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &kept_strings);
}

static void report_failure(const Script *script, int status, ingot_error *error) {
  const Limits *limits = &script->limits;
  if (limits->report.message[0])
    ingot_report(error, "%s", limits->report.message);
  else if (limits->exceeded)
    ingot_report(error, "%s: %s", script->description.file, limits->exceeded);
  else if (status == LUA_ERRRUN && lua_type(script->lua, -1) == LUA_TSTRING)
    ingot_report(error, "%s", lua_tostring(script->lua, -1));
  else
    ingot_report(error, "%s: stack overflow: is there an endless recursion?", script->description.file);
}

bool ingot_lua_run(Script *script, lua_CFunction body, void *argument, ingot_error *error) {
  lua_State *lua = script->lua;
  const char *file = script->description.file;
  const Origin *origin = script->graph->origin;
  locale_t locale = uselocale(script->locale);
  script->place = (Place){.origin = {.file = file, .path = "", .layer = ""}};
  script->error_is_placed = false;
  ingot_lua_start_limits(script);

  lua_pushcfunction(lua, ingot_lua_place_error);
  lua_pushcfunction(lua, body);
  lua_pushlightuserdata(lua, argument);
  int status = lua_pcall(lua, 1, 0, 1);
  ingot_lua_stop_limits(script);
  if (status == LUA_ERRMEM) ingot_lua_note_memory_error(script);
  if (status != LUA_OK) report_failure(script, status, error);
  for (char *c = error && status != LUA_OK ? error->message : ""; *c; c++)
    if ((unsigned char)*c < ' ') *c = ' ';

  lua_settop(lua, 0);
  uselocale(locale);
  script->graph->origin = origin;
  return status == LUA_OK;
}

void ingot_lua_fail(lua_State *lua, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(lua, format, arguments);
  va_end(arguments);
  lua_error(lua);
  abort(); /* lua_error is not declared as never returning */
}

void ingot_lua_try(lua_State *lua, void (*work)(void *argument), void *argument) {
  Context *context = &ingot_lua_script(lua)->context;
  if (!ingot_try(context, work, argument)) ingot_lua_fail(lua, "%s", context->error.message);
  ingot_lua_check_graph_memory(lua);
}

typedef struct {
  Context *context;
  size_t count, size;
  void *memory;
} Request;

static void serve(void *argument) {
  Request *request = argument;
  request->memory = ingot_allocate(request->context, request->count, request->size);
}

void *ingot_lua_allocate(lua_State *lua, size_t count, size_t size) {
  Request request = {&ingot_lua_script(lua)->context, count, size, NULL};
  ingot_lua_try(lua, serve, &request);
  return request.memory;
}

void *ingot_lua_grow(lua_State *lua, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity) return items;
  void *larger = ingot_lua_allocate(lua, 2 * (size_t)count + 4, size);
  if (count) memcpy(larger, items, (size_t)count * size);
  *capacity = 2 * count + 4;
  return larger;
}

const char *ingot_lua_keep(lua_State *lua, int index) {
  index = lua_absindex(lua, index);
  luaL_checktype(lua, index, LUA_TSTRING);
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &kept_strings);
  lua_pushvalue(lua, index);
  if (lua_rawget(lua, -2) == LUA_TNIL) {
    lua_pushvalue(lua, index);
    lua_pushvalue(lua, index);
    lua_rawset(lua, -4);
    lua_copy(lua, index, -1);
  }
  const char *kept = lua_tostring(lua, -1);
  lua_pop(lua, 2);
  return kept;
}
