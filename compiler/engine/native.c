/* The native engine: $CC compiles a module into a shared library, which is cached by content. */
#include "base/embedded.h"
#include "engine/backend.h"
#include "engine/cache.h"
#include "engine/scratch.h"
#include "engine/toolchain.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
  Context *context;
  Toolchain toolchain;
  const char *source;
  bool profiled;
  const char *cache, *entry; /* NULL without a cache */
  Scratch scratch;
  Loaded loaded;
} Build;

/* Of all that decides the machine code: the source, which names the architecture, the headers and the compiler. */
static const char *content_key(const Build *build) {
  const char *identity = ingot_toolchain_identity(&build->toolchain);
  XXH64_hash_t seed = XXH3_64bits(identity, strlen(identity));
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    seed = XXH3_64bits_withSeed(file->text, file->size, seed);
  XXH128_hash_t key = XXH3_128bits_withSeed(build->source, strlen(build->source), seed);
  return ingot_format(build->context, "%016llx%016llx", (unsigned long long)key.high64, (unsigned long long)key.low64);
}

static void unload(void *library) {
  dlclose(library);
}

/* The loader's message may not say that memory ran out, and is held until the next is asked for. */
static bool load(Build *build, const char *path, ingot_error *error) {
  errno = 0;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const char *cause = errno == ENOMEM ? NULL : dlerror();
    ingot_report(error, "%s", cause ? cause : "out of memory");
    while (dlerror()) {
    }
    return false;
  }
  EntryFunction *const *entries = dlsym(library, MODULE_ENTRIES);
  if (!entries) {
    unload(library);
    return ingot_report(error, "the C compiler made a library without the model in it");
  }
  build->loaded = (Loaded){entries, build->profiled ? dlsym(library, MODULE_MARKER) : NULL, library, unload};
  return true;
}

static const char *write_file(const Build *build, const char *name, const char *text) {
  const char *path = ingot_format(build->context, "%s/%s", build->scratch.path, name);
  FILE *file = fopen(path, "we");
  int failure = file && fputs(text, file) >= 0 ? 0 : errno;
  if (file && fclose(file) && !failure) failure = errno;
  if (failure) ingot_fail(build->context, "%s: cannot write: %s", path, strerror(failure));
  return path;
}

/* The library is loaded before it enters the cache, where another run could evict it at once. */
static void compile_and_load(void *argument) {
  Build *build = argument;
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    if (strstr(file->name, ".h")) write_file(build, file->name, file->text);
  const char *source = write_file(build, "model.c", build->source), *log = write_file(build, "log", "");
  const char *library = ingot_format(build->context, "%s/model.so", build->scratch.path);
  ingot_toolchain_compile(&build->toolchain, source, library, log);
  ingot_error cause;
  if (!load(build, library, &cause))
    ingot_fail(build->context, "cannot load the compiled model (%s); check CC and TMPDIR, or use --engine jit",
               cause.message);
  if (build->cache) ingot_cache_add(build->cache, library, build->entry);
}

/* Leaves the cause of a failure in the context. */
static bool build_in(Build *build, const char *parent) {
  Context *context = build->context;
  if (!ingot_scratch_open(&build->scratch, context, parent))
    return ingot_report(&context->error, "%s: cannot make a folder to compile in: %s; set TMPDIR, or use --engine jit",
                        parent, strerror(errno));
  bool built = ingot_try(context, compile_and_load, build);
  ingot_scratch_close(&build->scratch);
  return built;
}

/* No trouble with the cache, such as a full or read-only disk, is an error while the temporary folder will do. */
Loaded ingot_load_native(const Program *program) {
  Context *context = program->graph->context;
  Build build = {.context = context, .toolchain = ingot_toolchain_find(context), .source = ingot_emit_module(program)};
  build.profiled = program->profiled;
  build.cache = ingot_cache_folder(context);
  if (build.cache) {
    build.entry = ingot_format(context, "%s/%s.so", build.cache, content_key(&build));
    if ((ingot_cache_holds(build.entry) && load(&build, build.entry, NULL)) || build_in(&build, build.cache))
      return build.loaded;
    build.cache = NULL;
  }
  if (!build_in(&build, ingot_temporary_folder())) ingot_fail(context, "%s", context->error.message);
  return build.loaded;
}
