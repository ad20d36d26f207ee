/* The memory plan: buffers whose lifetimes do not overlap share the arena, or a task's scratch. */
#include "lower/occupancy.h"
#include "lower/program.h"

#include <stdlib.h>

static const int64_t PAGE_BYTES = 4096, STAGGER_BYTES = INT64_C(5) * INGOT_ALIGNMENT;

/* The steps that repeat or run at once with the one at hand, from the first to after the last. */
typedef struct {
  int first, end;
} Span;

static void touch(Context *context, Routine *routine, Buffer *buffer, Span span) {
  if (!routine->buffers.items || buffer->id >= routine->buffers.count || routine->buffers.items[buffer->id] != buffer) {
    buffer->id = routine->buffers.count;
    buffer->first = span.first;
    PUSH(context, routine->buffers, buffer);
  }
  buffer->last = span.end;
}

static Span span_from(const Routine *routine, int first, StepKind last) {
  Span span = {first, first + 1};
  while (routine->steps.items[span.end - 1].kind != last)
    span.end++;
  return span;
}

/* Tasks are at different steps, so what they share is live through all of their blocks. */
static void touch_all(Context *context, Routine *routine) {
  Span blocks = {0};
  routine->buffers.count = 0;
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    if (step->kind == STEP_BLOCKS) blocks = span_from(routine, s, STEP_END_BLOCKS);
    Span own = {s, s + 1}, shared = s < blocks.end ? blocks : own;
    if (step->flag) touch(context, routine, step->flag, shared);
    if (step->blocks && step->blocks->scratch) touch(context, routine, step->blocks->scratch, shared);
    for (int i = 0; step->kernel && i < step->kernel->operands.count; i++) {
      Buffer *buffer = step->kernel->operands.items[i].buffer;
      touch(context, routine, buffer, buffer->kind == BUFFER_SCRATCH ? own : shared);
    }
  }
}

/* A buffer that crosses either end of a loop is live through all of it. */
static void widen_to_loops(Context *context, Routine *routine) {
  Span *loops = NEW(context, Span, routine->steps.count), loop = {0};
  for (int s = 0; s < routine->steps.count; s++) {
    if (routine->steps.items[s].kind == STEP_LOOP) loop = span_from(routine, s, STEP_END_LOOP);
    loops[s] = s < loop.end ? loop : (Span){s, s + 1};
  }
  for (int i = 0; i < routine->buffers.count; i++) {
    Buffer *buffer = routine->buffers.items[i];
    Span from = loops[buffer->first], to = loops[buffer->last - 1];
    buffer->is_in_one_turn = buffer->kind == BUFFER_ARENA && from.first == to.first && from.end - from.first > 1;
    if (from.first == to.first) continue;
    buffer->first = from.first;
    buffer->last = to.end;
  }
}

/* Buffers that lie whole pages apart compete for the same sets of the cache, when a kernel runs through them in step.
 */
static int64_t room_for(const Buffer *buffer) {
  bool is_staggered = buffer->bytes >= 8 * PAGE_BYTES && buffer->bytes % PAGE_BYTES == 0;
  return ingot_round_up(buffer->bytes, INGOT_ALIGNMENT) + (is_staggered ? STAGGER_BYTES : 0);
}

static void check_bytes(Context *context, const Buffer *buffer, int64_t bytes) {
  if (bytes > MAX_REGION_BYTES)
    ingot_fail(context, "%s:%d: the model's activations are too large: the limit is %lld TiB", buffer->origin->file,
               buffer->origin->line, (long long)(MAX_REGION_BYTES >> 40));
}

static BufferKind home_of(const Routine *routine, const Buffer *buffer) {
  return buffer->kind == BUFFER_INPUT && routine->holds_inputs ? BUFFER_ARENA : buffer->kind;
}

int64_t *ingot_find_lifetimes(Context *context, Routine *routine) {
  touch_all(context, routine);
  widen_to_loops(context, routine);
  int64_t *live = NEW(context, int64_t, routine->steps.count + 1);
  for (int i = 0; i < routine->buffers.count; i++) {
    Buffer *buffer = routine->buffers.items[i];
    if (home_of(routine, buffer) != BUFFER_ARENA) continue;
    if (buffer->kind == BUFFER_INPUT) {
      buffer->first = 0;
      buffer->bytes =
          ingot_size(routine->trace->inputs.items[buffer->port].node) * ingot_storage_bytes(buffer->storage);
    }
    check_bytes(context, buffer, buffer->bytes);
    live[buffer->first] += room_for(buffer);
    live[buffer->last] -= room_for(buffer);
  }
  routine->live_bytes = live[0];
  for (int s = 1; s < routine->steps.count; s++)
    routine->live_bytes = ingot_max(routine->live_bytes, live[s] += live[s - 1]);
  return live;
}

static int largest_first(const void *a, const void *b) {
  const Buffer *left = *(Buffer *const *)a, *right = *(Buffer *const *)b;
  return left->bytes != right->bytes ? (left->bytes > right->bytes ? -1 : 1) : left->id - right->id;
}

BufferList ingot_largest_first(Context *context, const Routine *routine, BufferKind kind) {
  BufferList buffers = {0};
  for (int i = 0; i < routine->buffers.count; i++)
    if (home_of(routine, routine->buffers.items[i]) == kind) PUSH(context, buffers, routine->buffers.items[i]);
  if (buffers.count) qsort(buffers.items, (size_t)buffers.count, sizeof(Buffer *), largest_first);
  return buffers;
}

/* Gives each buffer of a kind the lowest offset that is free for its whole life, and returns the bytes in all. */
static int64_t place_buffers(Context *context, const Routine *routine, BufferKind kind) {
  BufferList buffers = ingot_largest_first(context, routine, kind);
  if (!buffers.count) return 0;
  Occupancy *occupancy = ingot_occupancy_new(context, routine->steps.count);
  int64_t bytes = 0;
  for (int i = 0; i < buffers.count; i++) {
    Buffer *buffer = buffers.items[i];
    buffer->offset = ingot_occupy(occupancy, buffer->first, buffer->last, room_for(buffer));
    bytes = ingot_max(bytes, buffer->offset + room_for(buffer));
    check_bytes(context, buffer, bytes);
  }
  return bytes;
}

/* A last block uses the scratch as the others do. Bands do not, so they are planned together. */
static void plan_scratch(Context *context, Step *start) {
  Routine block = {.steps = {.items = start + 1}};
  for (const Step *step = start + 1; start->blocks->are_bands ? step->kind != STEP_END_BLOCKS : !step->blocks; step++)
    block.steps.count++;
  ingot_find_lifetimes(context, &block);
  Blocks *blocks = start->blocks;
  blocks->scratch_bytes = place_buffers(context, &block, BUFFER_SCRATCH);
  if (!blocks->scratch_bytes) return;
  blocks->scratch = NEW(context, Buffer, 1);
  *blocks->scratch = (Buffer){.kind = BUFFER_ARENA, .bytes = blocks->tasks * blocks->scratch_bytes};
  for (int i = 0; i < block.buffers.count; i++)
    if (block.buffers.items[i]->kind == BUFFER_SCRATCH) blocks->scratch->origin = block.buffers.items[i]->origin;
}

void ingot_plan_memory(Context *context, Routine *routine) {
  for (int s = 0; s < routine->steps.count; s++)
    if (routine->steps.items[s].kind == STEP_BLOCKS) plan_scratch(context, &routine->steps.items[s]);
  ingot_find_lifetimes(context, routine);
  routine->arena_bytes = place_buffers(context, routine, BUFFER_ARENA);
}
