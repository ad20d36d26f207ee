/* Feeds any number of time steps to a streaming model, through traces of a few fixed lengths. */
#ifndef INGOT_ENGINE_STREAM_H
#define INGOT_ENGINE_STREAM_H

#include "engine/executable.h"
#include "script/script.h"

enum { STREAM_LENGTHS = 3 };

typedef struct {
  const Trace *traces[STREAM_LENGTHS]; /* shortest first, from one step; make the model with these */
  int count;
  int64_t capacity; /* as in StreamDescription */
} Stream;

/* Traces what calls of up to `most_steps` need. `kind` is ENTRY_STREAM or ENTRY_STREAM_LAST. */
bool ingot_stream_open(Stream *stream, Script *script, EntryKind kind, int64_t most_steps, ingot_error *error);

/* Takes `steps` steps. Each array is [steps, ...], but the outputs of ENTRY_STREAM_LAST hold the last step alone. No
 * output may overlap an input. Going past the capacity is INGOT_ERROR_INDEX and changes nothing. So is a bad index in
 * the input, but some of the steps before it may have been taken. */
ingot_status ingot_stream_feed(const Stream *stream, Executable *executable, const void *const *inputs,
                               void *const *outputs, int64_t steps, ingot_pool *pool, ingot_error *error);

/* The contractions' operations in a call of that many steps, counting attention over a full cache. */
double ingot_stream_flops(const Stream *stream, Graph *graph, int64_t steps);

/* Starts a new sequence, as in a model that has just been made. */
void ingot_stream_reset(Executable *executable);

/* The steps taken since then. */
int64_t ingot_stream_position(Executable *executable);

#endif
