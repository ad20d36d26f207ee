/* What a script can read: the embedded library, Lua files beside it, and JSON. Each file read is a dependency. */
#include "base/embedded.h"
#include "base/json.h"
#include "script/state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { FILE_LIMIT_MIB = 64, JSON_DEPTH_LIMIT = 100 };

bool ingot_lua_add_dependency(lua_State *lua, const char *path) {
  Description *description = &ingot_lua_script(lua)->description;
  lua_pushstring(lua, path);
  path = ingot_lua_keep(lua, -1);
  lua_pop(lua, 1);
  for (int i = 0; i < description->dependencies.count; i++)
    if (description->dependencies.items[i] == path) return false;
  PUSH_FROM_LUA(lua, description->dependencies, path);
  return true;
}

static _Noreturn void fail_to_read(lua_State *lua, const char *path, const char *cause) {
  Script *script = ingot_lua_script(lua);
  script->error_is_placed = script->description.dependencies.count == 0; /* the script itself */
  ingot_lua_fail(lua, script->error_is_placed ? "%s: %s" : "cannot read %s: %s", path, cause);
}

/* Pushes a file's contents, less any byte order mark. No Lua error can strike while the file is open. */
static const char *push_file(lua_State *lua, const char *path, size_t *size) {
  struct stat status;
  if (stat(path, &status)) fail_to_read(lua, path, strerror(errno));
  if (!S_ISREG(status.st_mode)) fail_to_read(lua, path, S_ISDIR(status.st_mode) ? strerror(EISDIR) : "not a file");
  if (status.st_size > (off_t)FILE_LIMIT_MIB << 20)
    fail_to_read(lua, path, lua_pushfstring(lua, "larger than the limit of %d MiB", FILE_LIMIT_MIB));
  char *text = lua_newuserdatauv(lua, (size_t)status.st_size, 0);
  FILE *file = fopen(path, "rb");
  if (!file) fail_to_read(lua, path, strerror(errno));
  *size = fread(text, 1, (size_t)status.st_size, file);
  int failure = ferror(file) ? errno : 0;
  fclose(file);
  if (failure) fail_to_read(lua, path, strerror(failure));
  ingot_lua_add_dependency(lua, path);
  size_t mark = *size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  *size -= mark;
  return text + mark;
}

/* Lua's message starts with a file name that may be cut short, which gives way to the whole one. */
static _Noreturn void fail_to_parse(lua_State *lua, const char *name) {
  const char *message = lua_tostring(lua, -1);
  ingot_lua_script(lua)->error_is_placed = true;
  for (const char *colon = strchr(message, ':'); colon; colon = strchr(colon + 1, ':')) {
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits && colon[digits + 1] == ':') ingot_lua_fail(lua, "%s%s", name, colon);
  }
  ingot_lua_fail(lua, "%s: %s", name, message);
}

void ingot_lua_load_script(lua_State *lua, const char *path, const char *name) {
  int base = lua_gettop(lua);
  size_t size;
  const char *text = push_file(lua, path, &size);
  if (size && text[0] == '#')
    for (; size && *text != '\n'; size--)
      text++;
  if (luaL_loadbufferx(lua, text, size, lua_pushfstring(lua, "@%s", name), "t") != LUA_OK) fail_to_parse(lua, name);
  lua_pushcfunction(lua, ingot_lua_require);
  lua_pushliteral(lua, "ingot.sandbox");
  lua_call(lua, 1, 1);
  lua_setupvalue(lua, -2, 1);
  lua_replace(lua, base + 1);
  lua_settop(lua, base + 1);
}

static void load_module(lua_State *lua, const char *name) {
  const char *file = lua_pushfstring(lua, "%s.lua", luaL_gsub(lua, name, ".", "/"));
  if (file[0] == '/') ingot_lua_fail(lua, "cannot require '%s': a module is in the script's folder or below it", name);
  if (strncmp(name, "ingot.", strlen("ingot.")) != 0) {
    ingot_lua_load_script(lua, lua_pushfstring(lua, "%s%s", ingot_lua_script(lua)->folder, file), file);
    return;
  }
  for (const EmbeddedFile *embedded = ingot_lua_files; embedded->name; embedded++) {
    if (strcmp(embedded->name, file) != 0) continue;
    if (luaL_loadbufferx(lua, embedded->text, embedded->size, file, "b")) lua_error(lua);
    return;
  }
  ingot_lua_fail(lua, "there is no module '%s': the library is \"ingot.nn\" and \"ingot.functional\"", name);
}

/* Clears the mark on a module that failed to load, so that a second try gets the same error. */
static int unmark_module(lua_State *lua) {
  lua_getfield(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_rawgeti(lua, 1, 1);
  lua_pushvalue(lua, -1);
  if (lua_rawget(lua, -3) != LUA_TLIGHTUSERDATA) return 0;
  lua_pop(lua, 1);
  lua_pushnil(lua);
  lua_rawset(lua, -3);
  return 0;
}

/* Marks the module named at index 1 as loading, until the calling function ends. */
static void mark_module(lua_State *lua, int loaded) {
  lua_createtable(lua, 1, 0);
  lua_pushvalue(lua, 1);
  lua_rawseti(lua, -2, 1);
  lua_createtable(lua, 0, 1);
  lua_pushcfunction(lua, unmark_module);
  lua_setfield(lua, -2, "__close");
  lua_setmetatable(lua, -2);
  lua_toclose(lua, -1);
  lua_pushlightuserdata(lua, NULL);
  lua_setfield(lua, loaded, lua_tostring(lua, 1));
}

int ingot_lua_require(lua_State *lua) {
  const char *name = luaL_checkstring(lua, 1);
  lua_settop(lua, 1);
  lua_getfield(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  int found = lua_getfield(lua, 2, name);
  if (found == LUA_TLIGHTUSERDATA) ingot_lua_fail(lua, "the module '%s' requires itself", name);
  if (found != LUA_TNIL) return 1;
  mark_module(lua, 2);
  load_module(lua, name);
  lua_pushvalue(lua, 1);
  lua_call(lua, 1, 1);
  if (lua_isnil(lua, -1)) lua_pushboolean(lua, true);
  lua_pushvalue(lua, -1);
  lua_setfield(lua, 2, name);
  return 1;
}

static int core_library(lua_State *lua) {
  const char *prefix = luaL_gsub(lua, luaL_checkstring(lua, 1), ".", "/");
  lua_newtable(lua);
  lua_Integer count = 0;
  for (const EmbeddedFile *embedded = ingot_lua_files; embedded->name; embedded++) {
    if (strncmp(embedded->name, prefix, strlen(prefix)) != 0) continue;
    luaL_gsub(lua, lua_pushlstring(lua, embedded->name, strlen(embedded->name) - strlen(".lua")), "/", ".");
    lua_rawseti(lua, -3, ++count);
    lua_pop(lua, 1);
  }
  return 1;
}

static void push_json(lua_State *lua, json_t *value, int depth) {
  if (depth > JSON_DEPTH_LIMIT) ingot_lua_fail(lua, "the JSON is nested more than %d deep", JSON_DEPTH_LIMIT);
  luaL_checkstack(lua, 3, NULL);
  double number;
  switch (ingot_json_is_real(value, &number) ? JSON_REAL : json_typeof(value)) {
  case JSON_OBJECT:
    lua_newtable(lua);
    for (void *pair = json_object_iter(value); pair; pair = json_object_iter_next(value, pair)) {
      push_json(lua, json_object_iter_value(pair), depth + 1);
      lua_setfield(lua, -2, json_object_iter_key(pair));
    }
    break;
  case JSON_ARRAY:
    lua_newtable(lua);
    for (size_t i = 0; i < json_array_size(value); i++) {
      push_json(lua, json_array_get(value, i), depth + 1);
      lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
    break;
  case JSON_STRING: lua_pushlstring(lua, json_string_value(value), json_string_length(value)); break;
  case JSON_INTEGER: lua_pushinteger(lua, json_integer_value(value)); break;
  case JSON_REAL: lua_pushnumber(lua, number); break;
  case JSON_TRUE:
  case JSON_FALSE: lua_pushboolean(lua, json_is_true(value)); break;
  case JSON_NULL: lua_pushnil(lua); break;
  }
}

static int convert_json(lua_State *lua) {
  push_json(lua, lua_touserdata(lua, 1), 0);
  return 1;
}

/* Returns the value that a JSON text holds. `name` starts the messages. */
static int parse_json(lua_State *lua, const char *text, size_t size, const char *name) {
  ingot_error error;
  json_t *root = ingot_parse_json(name, text, size, &error);
  if (!root) ingot_lua_fail(lua, "%s", error.message);
  lua_pushcfunction(lua, convert_json);
  lua_pushlightuserdata(lua, root);
  int status = lua_pcall(lua, 1, 1, 0);
  json_decref(root);
  return status == LUA_OK ? 1 : lua_error(lua);
}

static int core_parse_json(lua_State *lua) {
  size_t size;
  const char *text = luaL_checklstring(lua, 1, &size);
  return parse_json(lua, text, size, luaL_checkstring(lua, 2));
}

static int core_read_json(lua_State *lua) {
  const char *name = luaL_checkstring(lua, 1);
  const char *path = lua_pushfstring(lua, "%s%s", name[0] == '/' ? "" : ingot_lua_script(lua)->folder, name);
  size_t size;
  const char *text = push_file(lua, path, &size);
  return parse_json(lua, text, size, name);
}

const luaL_Reg ingot_lua_file_functions[] = {
    {"library", core_library}, {"parse_json", core_parse_json}, {"read_json", core_read_json}, {NULL, NULL}};
