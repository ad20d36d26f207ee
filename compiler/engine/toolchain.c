/* Runs $CC. Nothing from a script reaches its command line. */
#include "engine/toolchain.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

typedef LIST(const char *) Paths;

static const char *const FLAGS[] = {"-std=c11", "-O2", "-fPIC", "-shared", "-pipe"};

/* These steer gcc and clang to other headers, libraries and programs. */
static const char *const VARIABLES[] = {"CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"};

static bool is_program(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* All of that name on the PATH, in its order. */
static Paths find_programs(Context *context, const char *name) {
  Paths found = {0};
  if (strchr(name, '/')) {
    if (is_program(name)) PUSH(context, found, name);
    return found;
  }
  const char *folders = getenv("PATH");
  for (const char *rest = folders ? folders : "/usr/bin:/bin"; *rest;) {
    size_t length = strcspn(rest, ":");
    const char *path = ingot_format(context, "%.*s/%s", (int)length, rest, name);
    if (length && is_program(path)) PUSH(context, found, path);
    rest += length + (rest[length] != 0);
  }
  return found;
}

/* Cuts the next word out of a line, in place. Quotes and backslashes keep spaces in a word; nothing is expanded. */
static char *next_word(char **rest) {
  char *word = *rest + strspn(*rest, " \t"), *from = word, *to = word, quote = 0;
  if (!*word) return NULL;
  for (; *from && (quote || !strchr(" \t", *from)); from++) {
    if (quote ? *from == quote : *from == '"' || *from == '\'')
      quote = (char)(quote ? 0 : *from);
    else if (*from == '\\' && from[1] && (!quote || (quote == '"' && strchr("\"\\", from[1]))))
      *to++ = *++from;
    else
      *to++ = *from;
  }
  *rest = from + (*from != 0);
  *to = 0;
  return word;
}

/* $CC is a program, whose path may have spaces, or a program and flags. */
Toolchain ingot_toolchain_find(Context *context) {
  const char *name = getenv("CC");
  Toolchain toolchain = {.context = context, .name = name && *name ? name : "cc"};
  bool is_whole = find_programs(context, toolchain.name).count > 0;
  char *rest = ingot_format(context, "%s", is_whole ? "" : toolchain.name);
  const char *word = is_whole ? toolchain.name : next_word(&rest);
  Paths programs = word ? find_programs(context, word) : (Paths){0};
  if (!programs.count) ingot_fail(context, "there is no C compiler '%s'; set CC, or use --engine jit", toolchain.name);
  for (word = programs.items[0]; word; word = next_word(&rest))
    PUSH(context, toolchain.command, word);
  for (int i = 0; i < COUNT_OF(FLAGS); i++)
    PUSH(context, toolchain.command, FLAGS[i]);
  return toolchain;
}

static void look_for_compiler(void *context) {
  ingot_toolchain_find(context);
}

bool ingot_has_c_compiler(void) {
  Context context = {0};
  bool found = ingot_try(&context, look_for_compiler, &context) || context.is_exhausted;
  ingot_context_free(&context);
  return found;
}

/* The time of a file's last change of any kind cannot be set back, as that of its contents can. */
static void identify_programs(Text *text, const char *name) {
  Paths programs = find_programs(text->context, name);
  for (int i = 0; i < programs.count; i++) {
    struct stat status;
    if (!stat(programs.items[i], &status))
      ingot_append(text, "%llu %lld %lld.%ld\n", (unsigned long long)status.st_ino, (long long)status.st_size,
                   (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
}

/* $CC may say -march=native, and machines may share a home. */
static void identify_processor(Text *text) {
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid(1, &a, &b, &c, &d);
  ingot_append(text, "%x %x %x\n", a, c, d); /* b tells the cores apart */
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) ingot_append(text, "%x %x %x\n", b, c, d);
#elif defined(__linux__)
  ingot_append(text, "%lx %lx\n", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#else
  (void)text;
#endif
}

/* A wrapper such as ccache is followed by the real compiler, or has its name and runs the next on the PATH. */
const char *ingot_toolchain_identity(const Toolchain *toolchain) {
  Text text = {.context = toolchain->context};
  for (int i = 0; i < toolchain->command.count; i++) {
    const char *word = toolchain->command.items[i], *slash = strrchr(word, '/');
    ingot_append(&text, "%s\n", word);
    if (*word == '-') continue;
    identify_programs(&text, word);
    if (slash) identify_programs(&text, slash + 1);
  }
  for (int i = 0; i < COUNT_OF(VARIABLES); i++) {
    const char *value = getenv(VARIABLES[i]);
    ingot_append(&text, "%s\n", value ? value : "");
  }
  identify_processor(&text);
  return ingot_string(&text);
}

/* The first line that speaks of an error, or else the first of all. */
_Noreturn static void fail_with_log(const Toolchain *toolchain, const char *log, int status) {
  char line[400], cause[400] = "it printed nothing";
  FILE *file = fopen(log, "re");
  for (int number = 0; file && fgets(line, sizeof line, file); number++) {
    if (!number || strstr(line, "error")) snprintf(cause, sizeof cause, "%.*s", (int)strcspn(line, "\n"), line);
    if (strstr(line, "error")) break;
  }
  if (file) fclose(file);
  if (WIFSIGNALED(status)) snprintf(cause, sizeof cause, "it was ended by signal %d", WTERMSIG(status));
  ingot_fail(toolchain->context, "the C compiler '%s' failed (%s); set CC, or use --engine jit", toolchain->name,
             cause);
}

/* These return an errno. A compiler that inherited an ignored SIGCHLD could not wait for its own children. */
static int spawn_with_actions(pid_t *child, char *const *arguments, const posix_spawn_file_actions_t *actions) {
  posix_spawnattr_t attributes;
  int failure = posix_spawnattr_init(&attributes);
  if (failure) return failure;
  sigset_t defaults;
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGCHLD);
  sigaddset(&defaults, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  failure = posix_spawn(child, arguments[0], actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  return failure;
}

static int spawn(pid_t *child, char *const *arguments, const char *log) {
  posix_spawn_file_actions_t actions;
  int failure = posix_spawn_file_actions_init(&actions);
  if (failure) return failure;
  failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!failure) failure = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY, 0);
  if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  if (!failure) failure = spawn_with_actions(child, arguments, &actions);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

/* A program that reaps every child takes the status away; the library's presence then stands for it. */
void ingot_toolchain_compile(const Toolchain *toolchain, const char *source, const char *library, const char *log) {
  const char *const files[] = {source, "-o", library, "-lm", NULL};
  const char **arguments = NEW(toolchain->context, const char *, toolchain->command.count + COUNT_OF(files));
  for (int i = 0; i < toolchain->command.count + COUNT_OF(files); i++)
    arguments[i] = i < toolchain->command.count ? toolchain->command.items[i] : files[i - toolchain->command.count];
  pid_t child = 0;
  int status = 0, failure = spawn(&child, (char *const *)arguments, log);
  if (failure) ingot_fail(toolchain->context, "cannot run '%s': %s", arguments[0], strerror(failure));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status || access(library, F_OK)) fail_with_log(toolchain, log, status);
}
