/* The memory plan: buffers whose lifetimes do not overlap share the arena. */
#include "lower/value.h"

#include <stdlib.h>

typedef LIST(Buffer *) BufferList;

static void touch(Context *context, Routine *routine, Buffer *buffer, int step) {
  if (!buffer->last) {
    buffer->first = step;
    PUSH(context, routine->buffers, buffer);
  }
  buffer->last = step + 1;
}

/* Lifetimes are half open. A buffer that crosses either end of a loop is live through all of it. */
static void find_lifetimes(Context *context, Routine *routine) {
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    if (step->flag) touch(context, routine, step->flag, s);
    for (int i = 0; step->kernel && i < step->kernel->operands.count; i++)
      touch(context, routine, step->kernel->operands.items[i].buffer, s);
  }
  for (int s = 0, begin = 0; s < routine->steps.count; s++) {
    if (routine->steps.items[s].kind == STEP_LOOP) begin = s;
    for (int i = 0; routine->steps.items[s].kind == STEP_END_LOOP && i < routine->buffers.count; i++) {
      Buffer *buffer = routine->buffers.items[i];
      if (buffer->first < begin && buffer->last > begin) buffer->last = (int)ingot_max(buffer->last, s);
      if (buffer->first < s && buffer->last > s) buffer->first = (int)ingot_min(buffer->first, begin);
    }
  }
}

static int64_t room_for(const Buffer *buffer) {
  return ingot_round_up(buffer->bytes, INGOT_ALIGNMENT);
}

static int largest_first(const void *a, const void *b) {
  const Buffer *left = *(Buffer *const *)a, *right = *(Buffer *const *)b;
  if (left->bytes != right->bytes) return left->bytes > right->bytes ? -1 : 1;
  return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Takes the lowest offset that is free for the buffer's whole life. `placed` is kept in order of offset. */
static void place_buffer(Context *context, BufferList *placed, Buffer *buffer) {
  buffer->offset = 0;
  for (int i = 0; i < placed->count; i++) {
    const Buffer *other = placed->items[i];
    if (other->last <= buffer->first || buffer->last <= other->first) continue;
    if (buffer->offset + room_for(buffer) <= other->offset) break;
    buffer->offset = ingot_max(buffer->offset, other->offset + room_for(other));
  }
  PUSH(context, *placed, buffer);
  for (int i = placed->count - 1; i > 0 && placed->items[i - 1]->offset > buffer->offset; i--) {
    placed->items[i] = placed->items[i - 1];
    placed->items[i - 1] = buffer;
  }
}

static void check_bytes(Context *context, const Buffer *buffer, int64_t bytes) {
  if (bytes > MAX_REGION_BYTES)
    ingot_fail(context, "%s:%d: the model's activations are too large: the limit is %lld TiB", buffer->origin->file,
               buffer->origin->line, (long long)(MAX_REGION_BYTES >> 40));
}

void ingot_plan_memory(Context *context, Routine *routine) {
  find_lifetimes(context, routine);
  BufferList waiting = {0}, placed = {0};
  int64_t *change = NEW(context, int64_t, routine->steps.count + 1);
  for (int i = 0; i < routine->buffers.count; i++) {
    Buffer *buffer = routine->buffers.items[i];
    if (buffer->kind != BUFFER_ARENA) continue;
    check_bytes(context, buffer, buffer->bytes);
    buffer->offset = i; /* settles ties in the sort */
    change[buffer->first] += room_for(buffer);
    change[buffer->last] -= room_for(buffer);
    PUSH(context, waiting, buffer);
  }
  if (waiting.count) qsort(waiting.items, (size_t)waiting.count, sizeof(Buffer *), largest_first);
  for (int i = 0; i < waiting.count; i++) {
    place_buffer(context, &placed, waiting.items[i]);
    routine->arena_bytes = ingot_max(routine->arena_bytes, waiting.items[i]->offset + room_for(waiting.items[i]));
    check_bytes(context, waiting.items[i], routine->arena_bytes);
  }
  int64_t live = 0;
  for (int s = 0; s < routine->steps.count; s++) {
    live += change[s];
    routine->live_bytes = ingot_max(routine->live_bytes, live);
  }
}
