/* Stands in for malloc, so that it reaches the C library and Lua too, and wraps other calls at link time. libtcc,
 * jansson's parser and Oniguruma's compiler are spared: base/headroom.h guards them, and the tests under `ulimit -v`
 * try that. */
#include "failing.h"

#include <errno.h>
#include <jansson.h>
#include <oniguruma.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define UNDERLYING(name) __interceptor_##name
#endif
#endif
#if !defined(UNDERLYING) && defined(__SANITIZE_ADDRESS__)
#define UNDERLYING(name) __interceptor_##name
#elif !defined(UNDERLYING)
#define UNDERLYING(name) __libc_##name
#endif

/* The loader allocates before a sanitizer has started. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

void *UNDERLYING(malloc)(size_t size);
void *UNDERLYING(calloc)(size_t count, size_t size);
void *UNDERLYING(realloc)(void *block, size_t size);
void UNDERLYING(free)(void *block);

static atomic_long held;

/* Only the thread that asked has failures, since a sanitizer allocates as each other one starts. */
static _Thread_local long calls[CALL_KINDS], first_failure, failures_left;
static _Thread_local CallKind failing_kind;
static _Thread_local bool spared;

void fail_calls(CallKind kind, long first, long count) {
  for (int i = 0; i < CALL_KINDS; i++)
    calls[i] = 0;
  failing_kind = kind;
  first_failure = first;
  failures_left = count;
}

void fail_nothing(void) {
  failures_left = 0;
}

long calls_made(CallKind kind) {
  return calls[kind];
}

long blocks_held(void) {
  return held;
}

EARLY static bool fails(CallKind kind) {
  if (spared && kind != CALL_MMAP) return false;
  calls[kind]++;
  if (!failures_left || calls[failing_kind] < first_failure) return false;
  failures_left--;
  errno = ENOMEM;
  return true;
}

EARLY void *malloc(size_t size) {
  void *block = fails(CALL_MALLOC) ? NULL : UNDERLYING(malloc)(size);
  held += block != NULL;
  return block;
}

EARLY void *calloc(size_t count, size_t size) {
  void *block = fails(CALL_CALLOC) ? NULL : UNDERLYING(calloc)(count, size);
  held += block != NULL;
  return block;
}

EARLY void *realloc(void *block, size_t size) {
  if (size && fails(CALL_REALLOC)) return NULL;
  void *moved = UNDERLYING(realloc)(block, size);
  held += (moved && !block) - (block && !size);
  return moved;
}

EARLY void free(void *block) {
  held -= block != NULL;
  UNDERLYING(free)(block);
}

#define WRAP(type, name, parameters)                                                                                   \
  type __real_##name parameters;                                                                                       \
  type __wrap_##name parameters

WRAP(void *, mmap, (void *address, size_t size, int protection, int flags, int file, off_t offset)) {
  return fails(CALL_MMAP) ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
}

WRAP(int, pthread_create, (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *value)) {
  if (fails(CALL_THREAD)) return EAGAIN;
  spared = true; /* a sanitizer's own allocations are among them */
  int failure = __real_pthread_create(thread, attributes, run, value);
  spared = false;
  return failure;
}

static json_t *stop_sparing(json_t *result) {
  spared = false;
  return result;
}

WRAP(json_t *, json_loads, (const char *text, size_t flags, json_error_t *error)) {
  spared = true;
  return stop_sparing(__real_json_loads(text, flags, error));
}

WRAP(json_t *, json_loadb, (const char *text, size_t size, size_t flags, json_error_t *error)) {
  spared = true;
  return stop_sparing(__real_json_loadb(text, size, flags, error));
}

WRAP(json_t *, json_loadf, (FILE * file, size_t flags, json_error_t *error)) {
  spared = true;
  return stop_sparing(__real_json_loadf(file, flags, error));
}

WRAP(json_t *, json_load_file, (const char *path, size_t flags, json_error_t *error)) {
  spared = true;
  return stop_sparing(__real_json_load_file(path, flags, error));
}

WRAP(int, onig_new,
     (OnigRegex * pattern, const OnigUChar *start, const OnigUChar *end, OnigOptionType options, OnigEncoding encoding,
      OnigSyntaxType *syntax, OnigErrorInfo *place)) {
  spared = true;
  int status = __real_onig_new(pattern, start, end, options, encoding, syntax, place);
  spared = false;
  return status;
}

WRAP(int, onig_region_resize, (OnigRegion * region, int count)) {
  spared = true;
  int status = __real_onig_region_resize(region, count);
  spared = false;
  return status;
}

#ifdef INGOT_JIT
WRAP(void *, tcc_new, (void)) {
  spared = true;
  return __real_tcc_new();
}

WRAP(void *, tcc_get_symbol, (void *state, const char *name)) {
  spared = false;
  return __real_tcc_get_symbol(state, name);
}

WRAP(void, tcc_delete, (void *state)) {
  __real_tcc_delete(state);
  spared = false;
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */

static long held_at_start;

static void report(void) {
  fail_nothing();
  long left = held - held_at_start;
  const char *path = getenv("FAIL_REPORT");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (!file) return;
  for (int kind = 0; kind < CALL_KINDS; kind++)
    fprintf(file, "%ld ", calls_made(kind));
  fprintf(file, "%ld\n", left);
  fclose(file);
}

__attribute__((constructor)) static void follow_environment(void) {
  char *plan = getenv("FAIL");
  if (!plan) return;
  atexit(report);
  held_at_start = held;
  long kind = strtol(plan, &plan, 10), first = strtol(plan, &plan, 10);
  fail_calls((CallKind)kind, first, strtol(plan, NULL, 10));
}
