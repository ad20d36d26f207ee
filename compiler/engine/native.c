/* The native engine: $CC compiles a module into a shared library, which is cached by content. No shell is involved, and
 * nothing from a script reaches the command line. */
#include "base/embedded.h"
#include "base/text.h"
#include "emit/module.h"
#include "engine/backend.h"
#include "engine/cache.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

typedef LIST(const char *) Command;

static const char *const FLAGS[] = {"-std=c11", "-O2", "-fPIC", "-shared", "-pipe"};

static const char *find_program(Context *context, const char *name) {
  if (strchr(name, '/')) return access(name, X_OK) ? NULL : name;
  const char *folders = getenv("PATH");
  for (const char *rest = folders ? folders : "/usr/bin:/bin"; *rest;) {
    size_t length = strcspn(rest, ":");
    const char *path = ingot_format(context, "%.*s/%s", (int)length, rest, name);
    if (length && !access(path, X_OK)) return path;
    rest += length + (rest[length] != 0);
  }
  return NULL;
}

static const char *compiler_name(void) {
  const char *name = getenv("CC");
  return name && *name ? name : "cc";
}

/* $CC is a program, whose path may have spaces, or a program and flags. Empty if there is no such program. */
static Command compiler_command(Context *context) {
  Command command = {0};
  const char *whole = find_program(context, compiler_name());
  char *words = ingot_format(context, "%s", whole ? "" : compiler_name()), *rest = NULL;
  if (whole) PUSH(context, command, whole);
  for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
    const char *found = command.count ? word : find_program(context, word);
    if (!found) break;
    PUSH(context, command, found);
  }
  return command;
}

static void look_for_compiler(void *context) {
  if (!compiler_command(context).count) ingot_fail(context, "no compiler");
}

bool ingot_has_c_compiler(void) {
  Context context = {0};
  bool found = ingot_try(&context, look_for_compiler, &context);
  ingot_context_free(&context);
  return found;
}

/* Of all that decides the machine code: the source, which names the architecture, the headers and the compiler. */
static const char *content_key(Context *context, const Command *command, const char *source) {
  Text all = {.context = context};
  for (int i = 0; i < command->count; i++) {
    const char *program = find_program(context, command->items[i]);
    struct stat status = {0};
    if (program) stat(program, &status);
    ingot_append(&all, "%s %lld %lld\n", command->items[i], (long long)status.st_size, (long long)status.st_mtime);
  }
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    ingot_append(&all, "%llx\n", (unsigned long long)XXH3_64bits(file->text, file->size));
  XXH128_hash_t key = XXH3_128bits_withSeed(source, strlen(source), XXH3_64bits(ingot_string(&all), all.size));
  return ingot_format(context, "%016llx%016llx", (unsigned long long)key.high64, (unsigned long long)key.low64);
}

typedef struct {
  Context *context;
  Command command;
  const char *source;
  const char *cache, *cached; /* the folder and the entry; NULL without a cache */
  const char *folder;         /* where the compiler works */
  void *library;
} Build;

static const char *write_file(const Build *build, const char *name, const char *text) {
  const char *path = ingot_format(build->context, "%s/%s", build->folder, name);
  FILE *file = fopen(path, "w");
  bool written = file && fputs(text, file) >= 0;
  if (file && fclose(file)) written = false;
  if (!written) ingot_fail(build->context, "%s: cannot write: %s", path, strerror(errno));
  return path;
}

_Noreturn static void fail_with_log(const Build *build, const char *log) {
  char line[400], first[400] = "it printed nothing";
  FILE *file = fopen(log, "r");
  for (int number = 0; file && fgets(line, sizeof line, file); number++) {
    if (!number || strstr(line, "error")) snprintf(first, sizeof first, "%.*s", (int)strcspn(line, "\n"), line);
    if (strstr(line, "error")) break;
  }
  if (file) fclose(file);
  ingot_fail(build->context, "the C compiler '%s' failed (%s); set CC, or use --engine jit", compiler_name(), first);
}

static void run_compiler(const Build *build, const char *source, const char *library) {
  Context *context = build->context;
  Command command = build->command;
  const char *const files[] = {source, "-o", library, "-lm", NULL}, *log = write_file(build, "log", "");
  for (int i = 0; i < COUNT_OF(files); i++)
    PUSH(context, command, files[i]);
  posix_spawn_file_actions_t actions;
  pid_t child = 0;
  int status = 0, failure = posix_spawn_file_actions_init(&actions);
  if (failure) ingot_fail(context, "cannot run '%s': %s", command.items[0], strerror(failure));
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  failure = posix_spawn(&child, command.items[0], &actions, NULL, (char *const *)command.items, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure) ingot_fail(context, "cannot run '%s': %s", command.items[0], strerror(failure));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status) fail_with_log(build, log);
}

static void compile_and_open(void *argument) {
  Build *build = argument;
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    if (strstr(file->name, ".h")) write_file(build, file->name, file->text);
  const char *library = ingot_format(build->context, "%s/model.so", build->folder);
  run_compiler(build, write_file(build, "model.c", build->source), library);
  if (build->cache && ingot_cache_add(build->context, build->cache, library, build->cached)) library = build->cached;
  build->library = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!build->library) ingot_fail(build->context, "cannot load the compiled model (%s); try --engine jit", dlerror());
}

static void build_library(Build *build) {
  Context *context = build->context;
  const char *temporary = getenv("TMPDIR");
  if (!temporary || *temporary != '/') temporary = "/tmp";
  build->folder = build->cache ? mkdtemp(ingot_format(context, "%s/build-XXXXXX", build->cache)) : NULL;
  if (!build->folder) {
    build->cache = NULL;
    build->folder = mkdtemp(ingot_format(context, "%s/ingot-XXXXXX", temporary));
  }
  if (!build->folder)
    ingot_fail(context, "%s: cannot make a folder to compile in: %s; set TMPDIR, or use --engine jit", temporary,
               strerror(errno));
  bool built = ingot_try(context, compile_and_open, build);
  ingot_remove_folder(build->folder);
  if (!built) ingot_fail(context, "%s", context->error.message);
}

static void unload(void *library) {
  dlclose(library);
}

Loaded ingot_load_native(const Program *program) {
  Context *context = program->graph->context;
  Build build = {.context = context, .command = compiler_command(context)};
  if (!build.command.count)
    ingot_fail(context, "there is no C compiler '%s'; set CC, or use --engine jit", compiler_name());
  for (int i = 0; i < COUNT_OF(FLAGS); i++)
    PUSH(context, build.command, FLAGS[i]);
  build.source = ingot_emit_module(program);
  build.cache = ingot_cache_folder(context);
  if (build.cache) {
    build.cached = ingot_format(context, "%s/%s.so", build.cache, content_key(context, &build.command, build.source));
    if (ingot_cache_holds(build.cached)) build.library = dlopen(build.cached, RTLD_NOW | RTLD_LOCAL);
  }
  if (!build.library) build_library(&build);
  EntryFunction *const *entries = dlsym(build.library, MODULE_ENTRIES);
  if (entries) return (Loaded){entries, dlsym(build.library, MODULE_MARKER), build.library, unload};
  unload(build.library);
  ingot_fail(context, "the C compiler '%s' made a library without the model in it; check CC", compiler_name());
}
