/* The JIT: libtcc compiles a module in memory, with no header, library or other file, against the host's routines. */
#include "engine/backend.h"

#ifdef INGOT_JIT
#include "base/headroom.h"
#include "base/text.h"
#include "emit/module.h"
#include "engine/routines.h"

#include <errno.h>
#include <libtcc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* A static libtcc that was compiled for programs cannot reach the C library's variables from a shared library, so the
 * build points it at these. */
__attribute__((visibility("hidden"))) FILE *ingot_tcc_stdout, *ingot_tcc_stderr;
__attribute__((visibility("hidden"))) char **ingot_tcc_environ; /* only for running a `main` */

/* tcc's offsets into a struct have 32 bits. */
static const int64_t LARGEST_REGION = INT32_MAX;

/* Several times what libtcc allocates: at the start, and for each byte of source. */
enum { TCC_BASE_BYTES = 8 << 20, TCC_BYTES_PER_BYTE = 16 };

static const char PRELUDE[] =
    "typedef long ptrdiff_t;\n"
    "typedef int int32_t;\n"
    "typedef unsigned short uint16_t;\n"
    "typedef signed char int8_t;\n"
    "typedef unsigned char uint8_t;\n"
    "typedef short int16_t;\n"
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

typedef struct {
  TCCState *state;
  void *code; /* NULL where libtcc places the code itself */
  size_t size;
} Compiled;

static void keep_first_error(void *error, const char *message) {
  if (!((ingot_error *)error)->message[0]) ingot_report(error, "%s", message);
}

static void add_function(TCCState *state, const char *name, void (*function)(void)) {
  void *address;
  memcpy(&address, &function, sizeof address);
  tcc_add_symbol(state, name, address);
}

#ifdef TCC_RELOCATE_AUTO
/* Left to itself, this libtcc makes pages of the heap executable for good, and ends the process where it may not. */
static bool relocate(Compiled *compiled, ingot_error *error) {
  int size = tcc_relocate(compiled->state, NULL);
  if (size < 0) return false;
  void *code = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return ingot_report(error, "no executable memory: %s", strerror(errno));
  compiled->code = code;
  compiled->size = (size_t)size;
  return tcc_relocate(compiled->state, code) >= 0;
}
#else
static bool relocate(Compiled *compiled, ingot_error *error) {
  (void)error;
  return tcc_relocate(compiled->state) >= 0;
}
#endif

static bool compile(Compiled *compiled, const char *source, const HostRoutine *routines, ingot_error *error) {
  bool fits = ingot_has_headroom(TCC_BASE_BYTES + TCC_BYTES_PER_BYTE * strlen(source));
  ingot_tcc_stdout = stdout;
  ingot_tcc_stderr = stderr;
  TCCState *state = compiled->state = fits ? tcc_new() : NULL;
  if (!state) return ingot_report(error, "out of memory");
  tcc_set_error_func(state, error, keep_first_error);
  tcc_set_options(state, "-nostdlib -nostdinc -Wall -Wunsupported -Werror");
  tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
  if (tcc_compile_string(state, source) < 0) return false;
  for (const HostRoutine *routine = routines; routine->name; routine++)
    add_function(state, routine->name, routine->function);
  add_function(state, "ingot_parallel", (void (*)(void))ingot_parallel);
  add_function(state, "memset", (void (*)(void))memset);
  add_function(state, "memmove", (void (*)(void))memmove);
  return relocate(compiled, error);
}

static void unload(void *handle) {
  Compiled *compiled = handle;
  pthread_mutex_lock(&tcc_lock);
  if (compiled->state) tcc_delete(compiled->state);
  pthread_mutex_unlock(&tcc_lock);
  if (compiled->code) munmap(compiled->code, compiled->size);
}

Loaded ingot_load_jit(const Program *program) {
  Context *context = program->graph->context;
  for (Region region = 0; region < program->region_count; region++)
    if (program->region_bytes[region] > LARGEST_REGION)
      ingot_fail(context, "the JIT takes at most 2 GiB of parameters or state, not %lld bytes; use --engine native",
                 (long long)program->region_bytes[region]);
  const HostRoutines *host = ingot_host_routines;
  while (host->architecture && strcmp(host->architecture, program->architecture.name) != 0)
    host++;
  if (!host->architecture) ingot_fail(context, "this build has no JIT routines for %s", program->architecture.name);

  Text source = {.context = context};
  ingot_append(&source, "%senum { LANES = %d, INGOT_OK = %d, INGOT_ERROR_INDEX = %d, ", PRELUDE,
               program->architecture.lanes, INGOT_OK, INGOT_ERROR_INDEX);
  ingot_append(&source, "INGOT_ERROR_ARGUMENT = %d, INGOT_ERROR_NOT_FINITE = %d };\n", INGOT_ERROR_ARGUMENT,
               INGOT_ERROR_NOT_FINITE);
  for (const HostRoutine *routine = host->routines; routine->name; routine++)
    ingot_line(&source, "void %s(%s);", routine->name, routine->parameters);
  ingot_append(&source, "%s", ingot_emit_module(program));

  Compiled *compiled = NEW(context, Compiled, 1);
  ingot_error error = {""};
  pthread_mutex_lock(&tcc_lock);
  bool sound = compile(compiled, ingot_string(&source), host->routines, &error);
  EntryFunction *const *entries = sound ? tcc_get_symbol(compiled->state, MODULE_ENTRIES) : NULL;
  Marker *marker = entries ? tcc_get_symbol(compiled->state, MODULE_MARKER) : NULL;
  pthread_mutex_unlock(&tcc_lock);
  if (entries) return (Loaded){entries, marker, compiled, unload};
  unload(compiled);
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
