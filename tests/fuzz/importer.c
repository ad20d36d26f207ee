/* What the targets for model files share. */
#include "importer.h"

#include "data/array.h"
#include "entries.h"
#include "harness.h"
#include "passes.h"

#include <lua.h>
#include <stdio.h>
#include <string.h>

enum { INSTRUCTION_LIMIT = 100000000 };

/* Most of the importer is Lua, so its lines are counted as the compiler counts the edges of C. The linker sends the
 * library's call of lua_sethook here. */
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t line_counters[1 << 15];
static lua_Hook library_hook;

static void count_line(lua_State *lua, lua_Debug *frame) {
  if (frame->event != LUA_HOOKLINE) {
    library_hook(lua, frame);
    return;
  }
  lua_getinfo(lua, "S", frame);
  size_t function = (frame->srclen * 1021 + (size_t)frame->linedefined) * 1021 + (size_t)frame->lastlinedefined;
  line_counters[(function * 40503 + (size_t)frame->currentline) % sizeof line_counters] = 1;
}

void real_set_hook(lua_State *lua, lua_Hook hook, int mask, int count) __asm__("__real_lua_sethook");
void set_hook(lua_State *lua, lua_Hook hook, int mask, int count) __asm__("__wrap_lua_sethook");

void set_hook(lua_State *lua, lua_Hook hook, int mask, int count) {
  library_hook = hook;
  real_set_hook(lua, count_line, mask | LUA_MASKLINE, count);
}

/* The fuzzer learns the phrases that are looked for, and makes them names, which a refusal quotes. */
static bool has_phrase(const char *path, const char *phrase) {
  Array file;
  REQUIRE(ingot_bytes_open(&file, path, NULL));
  bool is_found = false;
  for (size_t at = 0, length = strlen(phrase); !is_found && at + length <= (size_t)file.rows; at++)
    is_found = memcmp(file.bytes + at, phrase, length) == 0;
  ingot_array_close(&file);
  return is_found;
}

/* A refusal must be the importer's own, and prompt: not an error of Lua's, nor a limit on scripts. */
static void check_cause(const ingot_error *error, const char *path) {
  static const char *const accidents[] = {"attempt to ",    "bad argument",     "integer representation", "'for' ",
                                          "stack overflow", "assertion failed", "too many results",       "index is n",
                                          "too long: is",   "of memory"};
  check_refusal(error);
  for (int i = 0; i < COUNT_OF(accidents); i++) {
    bool is_accident = strstr(error->message, accidents[i]) && !has_phrase(path, accidents[i]);
    if (is_accident) fprintf(stderr, "%s\n", error->message);
    REQUIRE(!is_accident);
  }
}

void check_script(const char *path, size_t choice) {
  ScriptOptions options = {.instruction_limit = INSTRUCTION_LIMIT};
  ingot_error error = {""};
  Script *script = ingot_script_open(path, &options, &error);
  if (!script) {
    check_cause(&error, path);
    return;
  }
  const Trace *predict = named_trace(script, "predict", ingot_script_description(script)->batch, &error);
  REQUIRE(predict);
  Trace trace = *predict;
  if (choice % 2) add_gradients(ingot_script_graph(script), &trace);
  check_passes(ingot_script_graph(script), &trace, (unsigned)choice / 4);
  ingot_script_close(script);
}
