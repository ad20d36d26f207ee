/* The JIT: libtcc compiles a module in memory, with no header, library or other file, against the host's routines. */
#include "engine/backend.h"

#ifdef INGOT_JIT
#include "base/text.h"
#include "emit/module.h"
#include "engine/routines.h"

#include <libtcc.h>
#include <pthread.h>
#include <string.h>

/* tcc's offsets into a struct have 32 bits. */
static const int64_t LARGEST_REGION = INT32_MAX;

static const char PRELUDE[] =
    "typedef long ptrdiff_t;\n"
    "typedef int int32_t;\n"
    "typedef unsigned short uint16_t;\n"
    "typedef signed char int8_t;\n"
    "typedef int ingot_status;\n"
    "typedef struct ingot_pool ingot_pool;\n"
    "typedef struct {\n"
    "  ptrdiff_t lines, length, line_step, element_stride, group, group_step, width, packed_line_step, panel_step;\n"
    "} ingot_packing;\n"
    "void ingot_parallel(ingot_pool *, void (*)(const void *, ptrdiff_t, ptrdiff_t), const void *, ptrdiff_t);\n"
    "#define NULL 0\n"
    "#define INGOT_KERNEL static void\n"
    "#define least(a, b) ((a) < (b) ? (a) : (b))\n"
    "#define ingot_in_panels(i, width, stride) ((i) / (width) * (stride) + (i) % (width))\n";

/* libtcc keeps global state. */
static pthread_mutex_t tcc_lock = PTHREAD_MUTEX_INITIALIZER;

static void keep_first_error(void *error, const char *message) {
  if (!((ingot_error *)error)->message[0]) ingot_report(error, "%s", message);
}

static void add_function(TCCState *state, const char *name, void (*function)(void)) {
  void *address;
  memcpy(&address, &function, sizeof address);
  tcc_add_symbol(state, name, address);
}

static bool compile(TCCState *state, const char *source, const HostRoutine *routines, ingot_error *error) {
  tcc_set_error_func(state, error, keep_first_error);
  tcc_set_options(state, "-nostdlib -nostdinc -Wall -Wunsupported -Werror");
  tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
  if (tcc_compile_string(state, source) < 0) return false;
  for (const HostRoutine *routine = routines; routine->name; routine++)
    add_function(state, routine->name, routine->function);
  add_function(state, "ingot_parallel", (void (*)(void))ingot_parallel);
  add_function(state, "memset", (void (*)(void))memset);
  add_function(state, "memmove", (void (*)(void))memmove);
#ifdef TCC_RELOCATE_AUTO
  return tcc_relocate(state, TCC_RELOCATE_AUTO) >= 0;
#else
  return tcc_relocate(state) >= 0;
#endif
}

static void unload(void *state) {
  pthread_mutex_lock(&tcc_lock);
  tcc_delete(state);
  pthread_mutex_unlock(&tcc_lock);
}

Loaded ingot_load_jit(const Program *program) {
  Context *context = program->graph->context;
  for (Region region = 0; region < REGION_COUNT; region++)
    if (program->region_bytes[region] > LARGEST_REGION)
      ingot_fail(context, "the JIT takes at most 2 GiB of parameters or state, not %lld bytes; use --engine native",
                 (long long)program->region_bytes[region]);
  const HostRoutines *host = ingot_host_routines;
  while (host->architecture && strcmp(host->architecture, program->architecture.name) != 0)
    host++;
  if (!host->architecture) ingot_fail(context, "this build has no JIT routines for %s", program->architecture.name);

  Text source = {.context = context};
  ingot_append(&source, "%senum { LANES = %d, INGOT_OK = %d, INGOT_ERROR_INDEX = %d };\n", PRELUDE,
               program->architecture.lanes, INGOT_OK, INGOT_ERROR_INDEX);
  for (const HostRoutine *routine = host->routines; routine->name; routine++)
    ingot_line(&source, "void %s(%s);", routine->name, routine->parameters);
  ingot_append(&source, "%s", ingot_emit_module(program));

  ingot_error error = {""};
  pthread_mutex_lock(&tcc_lock);
  TCCState *state = tcc_new();
  EntryFunction *const *entries = state && compile(state, ingot_string(&source), host->routines, &error)
                                      ? tcc_get_symbol(state, MODULE_ENTRIES)
                                      : NULL;
  Marker *marker = entries ? tcc_get_symbol(state, MODULE_MARKER) : NULL;
  pthread_mutex_unlock(&tcc_lock);
  if (entries) return (Loaded){entries, marker, state, unload};
  if (state) unload(state);
  ingot_fail(context, "the JIT cannot compile this model (%s); try --engine native", error.message);
}

bool ingot_has_jit(void) {
  return true;
}
#else
Loaded ingot_load_jit(const Program *program) {
  ingot_fail(program->graph->context, "this build has no JIT; use --engine native, or build with -DINGOT_JIT=ON");
}

bool ingot_has_jit(void) {
  return false;
}
#endif
