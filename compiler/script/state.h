/* What the files of the Lua front end share. Nothing outside this folder includes it. */
#ifndef INGOT_SCRIPT_STATE_H
#define INGOT_SCRIPT_STATE_H

#include "script/script.h"

#include <lauxlib.h>
#include <locale.h>
#include <lua.h>

/* Where the script is. Its strings are kept by ingot_lua_keep. */
typedef struct {
  Origin origin;
  const Origin *shared; /* a lasting copy of `origin`, once a node has needed one */
  const char *function; /* the library function that the script called, or NULL */
  bool direct;          /* the innermost library call was made by the script itself */
} Place;

typedef struct {
  size_t bytes;      /* that Lua holds */
  size_t graph_base; /* the bytes of the context that the running call need not answer for */
  int64_t region_bytes[FIRST_WORKSPACE_REGION + 1]; /* of the variables, as float32; the last is for all the rest */
  int64_t instructions, instruction_limit;
  const Watchdog *watchdog;
  double timeout, deadline; /* in the watchdog's seconds, or without one in this thread's processor time */
  const char *too_long;     /* what is said past the deadline */
  bool memory_refused;      /* the cap, rather than the system, refused the last allocation that failed */
  const char *exceeded;     /* the limit that the script has passed, or NULL */
  ingot_error report;       /* that with its place, once it has one; the errors of unwinding do not replace it */
} Limits;

struct Script {
  Context context;
  Graph *graph;
  lua_State *lua;
  locale_t locale;
  Limits limits;
  Place place;
  bool error_is_placed; /* the error in flight already names its place */
  bool takes_warnings;
  bool knows_defines; /* those of the description's provenance have been found */
  uint32_t seed;
  int64_t batch; /* this and the next as the options gave them */
  ArrayFinder arrays;
  const char *path;
  int64_t tensors_made;
  int next_alias;             /* the number that it gets, or 0 outside a trace */
  bool has_unused_comparison; /* in the traces so far */
  const char *folder;         /* of the script: empty, or ending in a slash */
  Description description;
  LIST(const Trace *) traces;
  ScriptData data;
  const Entry *data_entry; /* that it was made for */
  int64_t *trained;
};

static inline Script *ingot_lua_script(lua_State *lua) {
  return *(Script **)lua_getextraspace(lua);
}

/* limits.c */

/* Makes the Lua state, with nothing in it. False if memory runs out. */
bool ingot_lua_create(Script *script, const ScriptOptions *options);

/* These go around each call into Lua. */
void ingot_lua_start_limits(Script *script);
void ingot_lua_stop_limits(Script *script);

void ingot_lua_note_memory_error(Script *script);

/* Fails if the running call has taken too much from the context. */
void ingot_lua_check_graph_memory(lua_State *lua);

/* As ingot_lua_try, for work whose size is a file's: its time and memory do not count as the script's. */
void ingot_lua_try_unlimited(lua_State *lua, void (*work)(void *argument), void *argument);

/* sandbox.c */

/* Pushes a userdata, with the metatable that the registry has for its kind. */
void *ingot_lua_new_object(lua_State *lua, size_t size, const char *kind);

/* Adds the standard functions that scripts may use. */
void ingot_lua_open_standard(lua_State *lua);

/* Calls `body` with `argument` as a light userdata: protected, under the limits and in the C locale. */
bool ingot_lua_run(Script *script, lua_CFunction body, void *argument, ingot_error *error);

/* As ingot_try, ingot_allocate and PUSH, but a failure is a Lua error. */
void ingot_lua_try(lua_State *lua, void (*work)(void *argument), void *argument);
void *ingot_lua_allocate(lua_State *lua, size_t count, size_t size);
#define PUSH_FROM_LUA(lua, list, ...)                                                                                  \
  do {                                                                                                                 \
    (list).items = ingot_lua_grow(lua, (list).items, (list).count, &(list).capacity, sizeof *(list).items);            \
    (list).items[(list).count] = (__VA_ARGS__);                                                                        \
    (list).count++;                                                                                                    \
  } while (0)
void *ingot_lua_grow(lua_State *lua, void *items, int count, int *capacity, size_t size);

/* The string at `index`, valid until the script is closed. Equal strings give the same pointer. */
const char *ingot_lua_keep(lua_State *lua, int index);

/* Raises a cause with no place; the formats are lua_pushfstring's. */
_Noreturn void ingot_lua_fail(lua_State *lua, const char *format, ...);

/* place.c */

extern const luaL_Reg ingot_lua_place_functions[];

/* The message handler: makes any error one line that starts with its place. */
int ingot_lua_place_error(lua_State *lua);

/* Sets the graph's origin for the builder that is running. */
void ingot_lua_set_origin(lua_State *lua);

/* results.c */

extern const luaL_Reg ingot_lua_result_functions[];

/* Calls the function at index 1 on the rest of the stack, for a script, and leaves its results as the script is to
 * have them. `name` is the library's for the function, or NULL for a layer. */
void ingot_lua_call_for_script(lua_State *lua, const char *name);

/* Pushes a function of ingot/comparisons.lua. */
void ingot_lua_push_comparisons(lua_State *lua, const char *name);

/* files.c */

extern const luaL_Reg ingot_lua_file_functions[];

int ingot_lua_require(lua_State *lua);

/* Returns whether the file is a new one. */
bool ingot_lua_add_dependency(lua_State *lua, const char *path);

/* Pushes the chunk of a user's file, which errors show as `name`. */
void ingot_lua_load_script(lua_State *lua, const char *path, const char *name);

/* description.c */

/* Asks ingot/host.lua for it. */
int ingot_lua_describe(lua_State *lua);

/* time.c */

extern const luaL_Reg ingot_lua_time_functions[];

/* onnx.c */

extern const luaL_Reg ingot_lua_onnx_functions[];

/* What runs in place of a script's chunk when the command is given an ONNX file. */
int ingot_lua_onnx_script(lua_State *lua);

/* bindings.c */

/* A userdata of this name: the elements that a file gives a variable. The script's context owns them. */
#define CONTENTS "contents"
typedef struct {
  Type type;
  int64_t count;
  const void *elements;
} Contents;

/* The region that a name on the stack stands for. */
Region ingot_lua_region(lua_State *lua, int index);

/* Adds the graph's builders to the table on top of the stack. */
void ingot_lua_add_builders(lua_State *lua);
void ingot_lua_add_quantization(lua_State *lua, const ScriptOptions *options);

/* arguments.c */

/* The node of the tensor at `index`, or NULL if that is not a tensor. */
Node *ingot_lua_test_tensor(lua_State *lua, int index);

/* The same, but a parameter is read, and anything else is an error. */
Node *ingot_lua_tensor(lua_State *lua, int index);

Shape ingot_lua_shape(lua_State *lua, int index);
Type ingot_lua_type(lua_State *lua, int index);
ingot_storage ingot_lua_storage(lua_State *lua, int index); /* of a Type, or of a narrow kind of int */

/* Copies the first `count` numbers of a list as float or int32_t. */
void ingot_lua_elements(lua_State *lua, int index, Type type, int64_t count, void *elements);

#endif
