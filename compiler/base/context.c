/* A bump allocator, and errors that unwind. */
#include "base/context.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tests set this to 0, so that each allocation is one that can fail and that a sanitizer can see the ends of. */
#ifndef INGOT_CHUNK_BYTES
#define INGOT_CHUNK_BYTES (1 << 18)
#endif

struct Chunk {
  Chunk *next;
  size_t used, capacity;
  _Alignas(max_align_t) unsigned char bytes[];
};

struct Cleanup {
  void (*release)(void *resource);
  void *resource;
  Cleanup *next;
};

void ingot_defer(Context *context, void (*release)(void *resource), void *resource) {
  context->cleanups = ingot_duplicate(context, &(Cleanup){release, resource, context->cleanups}, 1, sizeof(Cleanup));
}

void ingot_context_free(Context *context) {
  for (; context->cleanups; context->cleanups = context->cleanups->next)
    context->cleanups->release(context->cleanups->resource);
  while (context->chunks) {
    Chunk *next = context->chunks->next;
    free(context->chunks);
    context->chunks = next;
  }
  context->bytes = 0;
}

bool ingot_try(Context *context, void (*work)(void *argument), void *argument) {
  jmp_buf handler;
  jmp_buf *outer = context->handler;
  context->handler = &handler;
  if (setjmp(handler)) {
    context->handler = outer;
    return false;
  }
  work(argument);
  context->handler = outer;
  return true;
}

/* The error is a copy, since what it was made from may be the context's own message. */
static _Noreturn void unwind(Context *context, ingot_error error, ingot_status status, bool is_misuse) {
  if (context->is_exhausted) status = INGOT_ERROR_MEMORY;
  while (!context->handler && context->outer)
    context = context->outer;
  context->error = error;
  context->status = status;
  context->is_misuse = is_misuse;
  if (!context->handler) {
    fprintf(stderr, "ingot: failure outside ingot_try: %s\n", error.message);
    abort();
  }
  longjmp(*context->handler, 1);
}

#define FORMATTED(error, format)                                                                                       \
  ingot_error error;                                                                                                   \
  va_list arguments;                                                                                                   \
  va_start(arguments, format);                                                                                         \
  vsnprintf((error).message, sizeof(error).message, format, arguments);                                                \
  va_end(arguments)

void ingot_fail(Context *context, const char *format, ...) {
  FORMATTED(error, format);
  unwind(context, error, INGOT_OK, false);
}

void ingot_misuse(Context *context, const char *format, ...) {
  FORMATTED(error, format);
  unwind(context, error, INGOT_ERROR_ARGUMENT, true);
}

void ingot_require(Context *context, bool succeeded) {
  if (!succeeded) unwind(context, context->error, INGOT_OK, false);
}

void ingot_require_ok(Context *context, ingot_status status) {
  if (status) unwind(context, context->error, status, false);
}

void ingot_exhaust(Context *context, const char *place) {
  context->is_exhausted = true;
  ingot_fail(context, "%s: out of memory", place);
}

bool ingot_report(ingot_error *error, const char *format, ...) {
  FORMATTED(formatted, format);
  if (error) *error = formatted;
  return false;
}

/* A large request gets a chunk of its own, behind the current one, whose free space stays in use. */
static Chunk *add_chunk(Context *context, size_t bytes) {
  bool large = bytes > INGOT_CHUNK_BYTES / 4;
  size_t capacity = large ? bytes : INGOT_CHUNK_BYTES;
  Chunk *chunk = calloc(1, sizeof *chunk + capacity);
  context->is_exhausted = !chunk;
  if (!chunk) ingot_fail(context, "out of memory: cannot allocate %zu bytes", capacity);
  chunk->capacity = capacity;
  context->bytes += capacity;
  Chunk **place = large && context->chunks ? &context->chunks->next : &context->chunks;
  chunk->next = *place;
  *place = chunk;
  return chunk;
}

void *ingot_allocate(Context *context, size_t count, size_t size) {
  if (context->is_exhausted) ingot_fail(context, "out of memory");
  if (size && count > SIZE_MAX / 4 / size)
    ingot_fail(context, "out of memory: cannot allocate %zu items of %zu bytes", count, size);
  size_t bytes = (size_t)ingot_round_up((int64_t)(count * size), INGOT_CHUNK_BYTES > 0 ? _Alignof(max_align_t) : 1);
  Chunk *chunk = context->chunks;
  if (!chunk || chunk->capacity - chunk->used < bytes) chunk = add_chunk(context, bytes);
  chunk->used += bytes;
  return chunk->bytes + chunk->used - bytes;
}

void *ingot_duplicate(Context *context, const void *items, size_t count, size_t size) {
  void *copy = ingot_allocate(context, count, size);
  if (count) memcpy(copy, items, count * size);
  return copy;
}

char *ingot_vformat(Context *context, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  if (length < 0) ingot_fail(context, "out of memory: cannot format a text");
  size_t size = (size_t)length + 1;
  char *text = ingot_allocate(context, size, 1);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *ingot_format(Context *context, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = ingot_vformat(context, format, arguments);
  va_end(arguments);
  return text;
}

const char *ingot_copy_text(Context *context, const char *text) {
  return text ? ingot_format(context, "%s", text) : NULL;
}

void *ingot_grow(Context *context, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity) return items;
  if (count > INT_MAX / 2) ingot_fail(context, "out of memory: a list cannot have more than %d items", count);
  int wanted = count ? 2 * count : 4;
  void *larger = ingot_allocate(context, (size_t)wanted, size);
  *capacity = wanted;
  if (count) memcpy(larger, items, (size_t)count * size);
  return larger;
}
