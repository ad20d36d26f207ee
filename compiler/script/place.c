/* Keeps track of the script line and layer that is running, for the origins of nodes and for errors.
 *
 * A Lua function that makes a tail call loses its frame unless the callee is C. So whatever a script can call is a C
 * closure around the library's Lua, which notes the line on the way in. Users' chunks are named "@file" and the
 * library's "=file". */
#include "script/state.h"

#include <string.h>

enum { FRAMES_SEARCHED = 100 };
enum { ENTRY_BODY = 1, ENTRY_NAME, ENTRY_ARITY, ENTRY_IS_METHOD }; /* an entry's upvalues */

static const char explainer = 0; /* its address is a key in the registry */

static bool is_users(const lua_Debug *frame) {
  return frame->source[0] == '@';
}

/* The name of a user's chunk is kept when it is loaded, but a long one may be another copy. */
static void move_to(lua_State *lua, Place *place, const char *source, int line) {
  if (strcmp(place->origin.file, source + 1) != 0) {
    lua_pushstring(lua, source + 1);
    place->origin.file = ingot_lua_keep(lua, -1);
    lua_pop(lua, 1);
    place->shared = NULL;
  }
  if (place->origin.line != line) place->shared = NULL;
  place->origin.line = line;
}

/* Moves to the line that called the running C function, if that is the user's. */
static bool note_caller(lua_State *lua, Place *place) {
  lua_Debug frame;
  if (!lua_getstack(lua, 1, &frame) || !lua_getinfo(lua, "S", &frame) || !is_users(&frame)) return false;
  lua_getinfo(lua, "l", &frame);
  move_to(lua, place, frame.source, frame.currentline);
  return true;
}

static void share_origin(lua_State *lua, Place *place) {
  if (place->shared) return;
  Origin *origin = ingot_lua_allocate(lua, 1, sizeof *origin);
  *origin = place->origin;
  place->shared = origin;
}

void ingot_lua_set_origin(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  Place *place = &script->place;
  note_caller(lua, place);
  share_origin(lua, place);
  script->graph->origin = place->shared;
}

static bool is_parameter(lua_State *lua, int index) {
  if (luaL_getmetafield(lua, index, "__name") == LUA_TNIL) return false;
  bool found = lua_type(lua, -1) == LUA_TSTRING && strcmp(lua_tostring(lua, -1), "parameter") == 0;
  lua_pop(lua, 1);
  return found;
}

static void check_arguments(lua_State *lua, const char *name) {
  int count = lua_gettop(lua), is_method = lua_toboolean(lua, lua_upvalueindex(ENTRY_IS_METHOD));
  if (is_method && (count == 0 || !(ingot_lua_test_tensor(lua, 1) || is_parameter(lua, 1))))
    ingot_lua_fail(lua, "a method is called with a colon: write x:%s(), not x.%s()", name, name);
  int arity = (int)lua_tointeger(lua, lua_upvalueindex(ENTRY_ARITY));
  while (count > 0 && lua_isnil(lua, count))
    count--;
  if (name && arity >= 0 && count > arity)
    ingot_lua_fail(lua, "takes %d argument%s but got %d", arity - is_method, arity - is_method == 1 ? "" : "s",
                   count - is_method);
}

static int enter(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  Place outer = script->place;
  const char *name = lua_tostring(lua, lua_upvalueindex(ENTRY_NAME));
  bool direct = script->place.direct = note_caller(lua, &script->place);
  if (direct) script->place.function = name;
  check_arguments(lua, name);

  lua_pushvalue(lua, lua_upvalueindex(ENTRY_BODY));
  lua_insert(lua, 1);
  if (direct)
    ingot_lua_call_for_script(lua, name);
  else
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);

  luaL_checkstack(lua, 2, NULL);
  const Node *result = direct && lua_gettop(lua) ? ingot_lua_test_tensor(lua, 1) : NULL;
  if (result && result->shape.rank > INGOT_TENSOR_MAX_RANK)
    ingot_lua_fail(lua, "a tensor has at most %d axes, not %d", INGOT_TENSOR_MAX_RANK, result->shape.rank);
  if (script->place.origin.line == outer.origin.line && script->place.origin.file == outer.origin.file)
    outer.shared = script->place.shared;
  script->place = outer;
  return lua_gettop(lua);
}

/* -1 for a function that takes any number of arguments. */
static int arity_of(lua_State *lua, int index) {
  lua_Debug function;
  luaL_checktype(lua, index, LUA_TFUNCTION);
  lua_pushvalue(lua, index);
  lua_getinfo(lua, ">u", &function);
  return function.isvararg ? -1 : function.nparams;
}

static int core_entry(lua_State *lua) {
  lua_settop(lua, 3);
  int arity = arity_of(lua, 2);
  lua_pushvalue(lua, 2);
  lua_pushstring(lua, lua_isnil(lua, 1) ? NULL : ingot_lua_keep(lua, 1));
  lua_pushinteger(lua, arity);
  lua_pushboolean(lua, lua_toboolean(lua, 3) && !lua_isnil(lua, 1));
  lua_pushcclosure(lua, enter, ENTRY_IS_METHOD);
  return 1;
}

static int core_entry_name(lua_State *lua) {
  if (lua_tocfunction(lua, 1) != enter || !lua_getupvalue(lua, 1, ENTRY_NAME)) lua_pushnil(lua);
  return 1;
}

static int core_arity(lua_State *lua) {
  int arity = arity_of(lua, 1);
  if (arity < 0)
    lua_pushnil(lua);
  else
    lua_pushinteger(lua, arity);
  return 1;
}

static int core_within(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  Place outer = script->place, inner = {.origin = outer.origin};
  luaL_checktype(lua, 4, LUA_TFUNCTION);
  inner.origin.path = ingot_lua_keep(lua, 1);
  inner.origin.layer = ingot_lua_keep(lua, 2);
  if (!outer.direct && lua_istable(lua, 3)) {
    lua_getfield(lua, 3, "file");
    lua_getfield(lua, 3, "line");
    inner.origin.file = ingot_lua_keep(lua, -2);
    inner.origin.line = (int)lua_tointeger(lua, -1);
    lua_pop(lua, 2);
  }
  script->place = inner;
  lua_call(lua, lua_gettop(lua) - 4, LUA_MULTRET);
  script->place = outer;
  return lua_gettop(lua) - 3;
}

static int core_place(lua_State *lua) {
  Place place = ingot_lua_script(lua)->place;
  if (lua_isfunction(lua, 1)) {
    lua_Debug function;
    lua_pushvalue(lua, 1);
    lua_getinfo(lua, ">S", &function);
    if (is_users(&function)) move_to(lua, &place, function.source, function.linedefined);
  }
  lua_createtable(lua, 0, 2);
  lua_pushstring(lua, place.origin.file);
  lua_setfield(lua, -2, "file");
  lua_pushinteger(lua, place.origin.line);
  lua_setfield(lua, -2, "line");
  return 1;
}

static int core_direct(lua_State *lua) {
  lua_pushboolean(lua, ingot_lua_script(lua)->place.direct);
  return 1;
}

/* Pushes "mlp.lua:9: net.2 (add): cause", less whatever is not known. */
static void push_message(lua_State *lua, const Place *place, const char *cause) {
  const Origin *origin = &place->origin;
  const char *what = place->function ? place->function : origin->layer;
  int base = lua_gettop(lua);
  lua_pushfstring(lua, origin->line > 0 ? "%s:%d: " : "%s: ", origin->file, origin->line);
  if (strcmp(what, origin->path) == 0) what = "";
  if (*origin->path && *what)
    lua_pushfstring(lua, "%s (%s): ", origin->path, what);
  else if (*origin->path || *what)
    lua_pushfstring(lua, "%s%s: ", origin->path, what);
  lua_pushstring(lua, cause);
  lua_concat(lua, lua_gettop(lua) - base);
}

static int core_warn(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  if (!script->takes_warnings) return 0;
  push_message(lua, &script->place, luaL_checkstring(lua, 1));
  const char *warning = ingot_lua_keep(lua, -1);
  for (int i = 0; i < script->description.warnings.count; i++)
    if (script->description.warnings.items[i] == warning) return 0;
  PUSH_FROM_LUA(lua, script->description.warnings, warning);
  return 0;
}

static bool is_boundary(lua_State *lua, lua_Debug *frame) {
  lua_getinfo(lua, "f", frame);
  lua_CFunction function = lua_tocfunction(lua, -1);
  lua_pop(lua, 1);
  return function == enter || function == core_within;
}

static int core_set_explainer(lua_State *lua) {
  lua_settop(lua, 1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &explainer);
  return 0;
}

/* The cause as ingot/explain.lua words it, or as it is if that cannot run. */
static const char *explained(lua_State *lua, const char *cause) {
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, &explainer) != LUA_TFUNCTION) return cause;
  lua_pushstring(lua, cause);
  return lua_pcall(lua, 1, 1, 0) == LUA_OK && lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : cause;
}

int ingot_lua_place_error(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  if (script->error_is_placed) return 1;
  const char *cause = lua_isstring(lua, 1)
                          ? lua_tostring(lua, 1)
                          : lua_pushfstring(lua, "error was called with a %s, not a message", luaL_typename(lua, 1));
  Place place = script->place;
  bool settled = false;
  lua_Debug frame;
  for (int level = 1; level < FRAMES_SEARCHED && lua_getstack(lua, level, &frame); level++) {
    lua_getinfo(lua, "Sl", &frame);
    settled = settled || is_boundary(lua, &frame);
    if (!is_users(&frame)) continue;
    /* Lua's own messages start with a place, whose file name may be cut short. */
    size_t length = strlen(lua_pushfstring(lua, "%s:%d: ", frame.short_src, frame.currentline));
    bool named = strncmp(cause, lua_tostring(lua, -1), length) == 0;
    lua_pop(lua, 1);
    if (named || !settled) {
      move_to(lua, &place, frame.source, frame.currentline);
      place.function = NULL;
      settled = true;
    }
    if (named) {
      cause += length;
      break;
    }
  }
  push_message(lua, &place, script->limits.exceeded ? script->limits.exceeded : explained(lua, cause));
  if (script->limits.exceeded && !script->limits.report.message[0])
    ingot_report(&script->limits.report, "%s", lua_tostring(lua, -1));
  script->error_is_placed = true;
  return 1;
}

const luaL_Reg ingot_lua_place_functions[] = {
    {"entry", core_entry}, {"entry_name", core_entry_name},
    {"arity", core_arity}, {"within", core_within},
    {"place", core_place}, {"direct", core_direct},
    {"warn", core_warn},   {"set_explainer", core_set_explainer},
    {NULL, NULL},
};
