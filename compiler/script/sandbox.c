/* The Lua state: what a script may use, its limits, and the one way into it. ingot/sandbox.lua does the rest. */
#include "script/state.h"

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MEMORY_LIMIT_MIB = 1024, SECONDS_LIMIT = 20, HOOK_INSTRUCTIONS = 10000 };

static const char kept_strings = 0; /* its address is a key in the registry */

static void *reallocate(void *owner, void *block, size_t old_size, size_t size) {
  Limits *limits = &((Script *)owner)->limits;
  if (!block) old_size = 0;
  if (size == 0) {
    free(block);
    limits->bytes -= old_size;
    return NULL;
  }
  bool refused = size > old_size && size - old_size > ((size_t)MEMORY_LIMIT_MIB << 20) - limits->bytes;
  void *moved = refused ? NULL : realloc(block, size);
  if (moved)
    limits->bytes += size - old_size;
  else
    limits->memory_refused = refused;
  return moved;
}

static double processor_seconds(void) {
  struct timespec now;
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)) return 0;
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Instructions give the same verdict on every machine; time catches loops of slow C functions. */
static void check_limits(lua_State *lua, lua_Debug *frame) {
  (void)frame;
  Limits *limits = &ingot_lua_script(lua)->limits;
  limits->instructions += HOOK_INSTRUCTIONS;
  if (limits->instructions > limits->instruction_limit || processor_seconds() > limits->deadline)
    limits->exceeded = "the script has run for too long: is there an endless loop?";
  if (limits->exceeded) ingot_lua_fail(lua, "%s", limits->exceeded);
}

bool ingot_lua_create(Script *script) {
  script->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  script->lua = script->locale ? lua_newstate(reallocate, script) : NULL;
  if (!script->lua) return false;
  *(Script **)lua_getextraspace(script->lua) = script;
  lua_sethook(script->lua, check_limits, LUA_MASKCOUNT, HOOK_INSTRUCTIONS);
  return true;
}

static void note_memory_error(Script *script) {
  if (script->limits.exceeded) return;
  script->limits.exceeded =
      script->limits.memory_refused ? "the script needs more than its limit of 1024 MiB of memory" : "out of memory";
}

/* pcall, except that it puts the place back and lets no passed limit go unreported. */
static int protected_call(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  Place place = script->place;
  luaL_checkany(lua, 1);
  int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
  if (status == LUA_ERRMEM) note_memory_error(script);
  script->place = place;
  script->error_is_placed = false;
  if (script->limits.exceeded) ingot_lua_fail(lua, "%s", script->limits.exceeded);
  luaL_checkstack(lua, 1, NULL);
  lua_pushboolean(lua, status == LUA_OK);
  lua_insert(lua, 1);
  return lua_gettop(lua);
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
  static const char *const removed[] = {"collectgarbage", "dofile", "load", "loadfile", "warn"};
  for (int i = 0; i < COUNT_OF(libraries); i++) {
    luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
    lua_pop(lua, 1);
  }
  for (int i = 0; i < COUNT_OF(removed); i++) {
    lua_pushnil(lua);
    lua_setglobal(lua, removed[i]);
  }
  lua_register(lua, "pcall", protected_call);
  lua_register(lua, "print", write_error_stream);
  lua_register(lua, "require", ingot_lua_require);
  lua_newtable(lua);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &kept_strings);
}

bool ingot_lua_run(Script *script, lua_CFunction body, void *argument, ingot_error *error) {
  lua_State *lua = script->lua;
  const char *file = script->description.file;
  const Origin *origin = script->graph->origin;
  locale_t locale = uselocale(script->locale);
  script->place = (Place){.origin = {.file = file, .path = "", .layer = ""}};
  script->error_is_placed = false;
  script->limits.instructions = 0;
  script->limits.deadline = processor_seconds() + SECONDS_LIMIT;
  script->limits.exceeded = NULL;

  lua_pushcfunction(lua, ingot_lua_place_error);
  lua_pushcfunction(lua, body);
  lua_pushlightuserdata(lua, argument);
  int status = lua_pcall(lua, 1, 0, 1);
  if (status == LUA_ERRMEM) {
    note_memory_error(script);
    ingot_report(error, "%s: %s", file, script->limits.exceeded);
  } else if (status == LUA_ERRRUN && lua_type(lua, -1) == LUA_TSTRING) {
    ingot_report(error, "%s", lua_tostring(lua, -1));
  } else if (status != LUA_OK) {
    ingot_report(error, "%s: stack overflow: is there an endless recursion?", file);
  }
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
