/* Memory and errors for one compilation. Everything allocated from a context lives until the context is freed, so a
 * failure can unwind to the nearest ingot_try without leaking. */
#ifndef INGOT_BASE_CONTEXT_H
#define INGOT_BASE_CONTEXT_H

#include "ingot_runtime.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#define INGOT_PRINTF(string, first) __attribute__((format(printf, string, first)))

typedef struct Chunk Chunk;
typedef struct Cleanup Cleanup;

/* Starts as all zeros. */
typedef struct Context {
  Chunk *chunks;
  size_t bytes; /* in the chunks */
  Cleanup *cleanups;
  jmp_buf *handler;
  struct Context *outer; /* NULL, or the context that takes a failure which no ingot_try of this one does */
  bool is_exhausted;     /* an allocation has failed, and so will all others: what was being built is unfinished */
  ingot_error error;     /* why the last ingot_try returned false; also room for the error of a call that returns */
  ingot_status status;   /* the kind of that failure, or INGOT_OK if nobody has said */
  bool is_misuse;        /* the user asked for something that makes no sense, whatever the files hold */
} Context;

/* Releases what has been deferred, the latest first, and then the memory. The error stays. */
void ingot_context_free(Context *context);

/* Call this before acquiring the resource: `release` must accept it as it is then. */
void ingot_defer(Context *context, void (*release)(void *resource), void *resource);

/* Calls `work`; returns false if it, or anything that it called, failed. Calls may nest. */
bool ingot_try(Context *context, void (*work)(void *argument), void *argument);

/* Records the message and unwinds to the nearest ingot_try. */
_Noreturn void ingot_fail(Context *context, const char *format, ...) INGOT_PRINTF(2, 3);

/* The same, for a bad command line or a wrong call. */
_Noreturn void ingot_misuse(Context *context, const char *format, ...) INGOT_PRINTF(2, 3);

/* These fail if a call that was given `&context->error` did. */
void ingot_require(Context *context, bool succeeded);
void ingot_require_ok(Context *context, ingot_status status);

/* Fails because memory that is not the context's own has run out. */
_Noreturn void ingot_exhaust(Context *context, const char *place);

/* Fills in an error, for code that returns instead of unwinding. Always returns false. */
bool ingot_report(ingot_error *error, const char *format, ...) INGOT_PRINTF(2, 3);

/* Zeroed memory for `count` items. Fails instead of returning NULL. */
void *ingot_allocate(Context *context, size_t count, size_t size) __attribute__((returns_nonnull));
void *ingot_duplicate(Context *context, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *ingot_format(Context *context, const char *format, ...) INGOT_PRINTF(2, 3) __attribute__((returns_nonnull));
char *ingot_vformat(Context *context, const char *format, va_list arguments) INGOT_PRINTF(2, 0);
const char *ingot_copy_text(Context *context, const char *text); /* takes NULL too */

/* Returns `items`, or a larger copy, with room for one more than `count`. */
void *ingot_grow(Context *context, void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));

#define NEW(context, type, count) ((type *)ingot_allocate(context, (size_t)(count), sizeof(type)))

/* A growing array that starts as all zeros. PUSH evaluates `list` several times. */
#define LIST(type)                                                                                                     \
  struct {                                                                                                             \
    type *items;                                                                                                       \
    int count, capacity;                                                                                               \
  }
#define PUSH(context, list, ...)                                                                                       \
  do {                                                                                                                 \
    (list).items = ingot_grow(context, (list).items, (list).count, &(list).capacity, sizeof *(list).items);            \
    (list).items[(list).count] = (__VA_ARGS__);                                                                        \
    (list).count++;                                                                                                    \
  } while (0)

typedef LIST(const char *) NameList;

/* For a number that the user may leave out. */
enum { NOT_GIVEN = -1 };

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t ingot_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t ingot_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t ingot_ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static inline int64_t ingot_gcd(int64_t a, int64_t b) {
  return b ? ingot_gcd(b, a % b) : a;
}

static inline int64_t ingot_round_up(int64_t a, int64_t multiple) {
  return ingot_ceil_div(a, multiple) * multiple;
}

#endif
