/* The limits on a script's time and memory, which docs/limits.md lists. Once one is passed the script stays failed, so
 * that nothing, in Lua or in C, can swallow the error and pay for the same endless loop again. */
#include "script/state.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { MEMORY_LIMIT_MIB = 1024, GRAPH_LIMIT_MIB = 2048 };
enum { HOOK_INSTRUCTIONS = 10000, SLOW_BLOCK_BYTES = 1 << 16 };

static const char TOO_LONG[] = "the script has run for too long: is there an endless loop?";

static void check_time(lua_State *lua, lua_Debug *frame);

static void check_after(lua_State *lua, int instructions) {
  lua_sethook(lua, check_time, LUA_MASKCOUNT, instructions);
}

static double seconds_now(const Limits *limits) {
  struct timespec now;
  if (limits->watchdog) return limits->watchdog->seconds();
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)) return 0;
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void set_deadline(Limits *limits, double deadline) {
  limits->deadline = deadline;
  if (limits->watchdog) limits->watchdog->arm(deadline);
}

/* From here on every instruction fails, or a __close handler could start the loop again. */
static void exceed(Script *script, const char *cause) {
  if (!script->limits.exceeded) script->limits.exceeded = cause;
  check_after(script->lua, 1);
}

static void check_time(lua_State *lua, lua_Debug *frame) {
  (void)frame;
  Script *script = ingot_lua_script(lua);
  Limits *limits = &script->limits;
  limits->instructions += lua_gethookcount(lua);
  if (limits->instructions > limits->instruction_limit) exceed(script, TOO_LONG);
  if (seconds_now(limits) > limits->deadline) exceed(script, limits->too_long);
  if (limits->exceeded) ingot_lua_fail(lua, "%s", limits->exceeded);
  if (lua_gethookcount(lua) != HOOK_INSTRUCTIONS) check_after(lua, HOOK_INSTRUCTIONS);
}

/* One instruction that fills a large block, as string.rep does, takes as long as thousands of others. */
static void *reallocate(void *owner, void *block, size_t old_size, size_t size) {
  Script *script = owner;
  Limits *limits = &script->limits;
  if (!block) old_size = 0;
  if (size == 0) {
    free(block);
    limits->bytes -= old_size;
    return NULL;
  }
  if (size >= SLOW_BLOCK_BYTES && script->lua) check_after(script->lua, 1);
  bool refused = size > old_size && size - old_size > ((size_t)MEMORY_LIMIT_MIB << 20) - limits->bytes;
  void *moved = refused ? NULL : realloc(block, size);
  if (moved)
    limits->bytes += size - old_size;
  else
    limits->memory_refused = refused;
  return moved;
}

const char *ingot_script_timeout_text(Context *context, double seconds, bool is_command) {
  return ingot_format(context, "%s If it needs more than %g s, raise %s", TOO_LONG, seconds,
                      is_command ? "--script-timeout" : "the option script_timeout");
}

bool ingot_lua_create(Script *script, const ScriptOptions *options) {
  Limits *limits = &script->limits;
  limits->timeout = options->timeout > 0 ? options->timeout : DEFAULT_SCRIPT_TIMEOUT;
  limits->instruction_limit = options->instruction_limit > 0 ? options->instruction_limit : INT64_MAX;
  limits->watchdog = options->watchdog;
  limits->too_long = ingot_script_timeout_text(&script->context, limits->timeout, options->watchdog != NULL);
  script->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  script->lua = script->locale ? lua_newstate(reallocate, script) : NULL;
  if (!script->lua) return false;
  *(Script **)lua_getextraspace(script->lua) = script;
  check_after(script->lua, HOOK_INSTRUCTIONS);
  return true;
}

void ingot_lua_start_limits(Script *script) {
  Limits *limits = &script->limits;
  limits->instructions = 0;
  limits->graph_base = script->context.bytes;
  set_deadline(limits, seconds_now(limits) + limits->timeout);
}

void ingot_lua_stop_limits(Script *script) {
  if (script->limits.watchdog) script->limits.watchdog->disarm();
}

void ingot_lua_note_memory_error(Script *script) {
  exceed(script, script->limits.memory_refused ? "the script needs more than its limit of 1024 MiB of memory"
                                               : "out of memory");
}

void ingot_lua_check_graph_memory(lua_State *lua) {
  Script *script = ingot_lua_script(lua);
  if (script->context.bytes - script->limits.graph_base <= (size_t)GRAPH_LIMIT_MIB << 20) return;
  exceed(script, "the script's operations and constants need more than their limit of 2048 MiB of memory");
  ingot_lua_fail(lua, "%s", script->limits.exceeded);
}

void ingot_lua_try_unlimited(lua_State *lua, void (*work)(void *argument), void *argument) {
  Script *script = ingot_lua_script(lua);
  Limits *limits = &script->limits;
  double left = limits->deadline - seconds_now(limits);
  size_t bytes = script->context.bytes;
  set_deadline(limits, INFINITY);
  bool done = ingot_try(&script->context, work, argument);
  set_deadline(limits, seconds_now(limits) + left);
  limits->graph_base += script->context.bytes - bytes;
  if (!done) ingot_lua_fail(lua, "%s", script->context.error.message);
}
