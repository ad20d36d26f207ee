/* Cuts a run of time steps into pieces that there are traces for. */
#include "engine/stream.h"

#include <stdlib.h>
#include <string.h>

enum { PORTS_ON_STACK = 16, ELEMENT_BYTES = 4 };

static const int64_t lengths[STREAM_LENGTHS] = {1, 8, 32};

bool ingot_stream_open(Stream *stream, Script *script, EntryKind kind, int64_t most_steps, ingot_error *error) {
  *stream = (Stream){.capacity = ingot_script_description(script)->stream.capacity};
  if (stream->capacity) most_steps = ingot_min(most_steps, stream->capacity);
  for (int i = 0; i < STREAM_LENGTHS && (i == 0 || lengths[i] <= most_steps); i++) {
    stream->traces[i] = ingot_script_trace(script, kind, lengths[i], error);
    if (!stream->traces[i]) return false;
    stream->count++;
  }
  return true;
}

static const Trace *longest_within(const Stream *stream, int64_t steps) {
  int index = stream->count - 1;
  while (stream->traces[index]->rows > steps)
    index--;
  return stream->traces[index];
}

/* `arrays` has the inputs, then the outputs, and is moved along. */
static ingot_status feed(const Stream *stream, Executable *executable, void **arrays, int64_t steps, ingot_pool *pool,
                         ingot_error *error) {
  while (steps > 0) {
    const Trace *trace = longest_within(stream, steps);
    ingot_status status = ingot_executable_call(executable, trace, (const void *const *)arrays,
                                                arrays + trace->inputs.count, pool, error);
    if (status) return status;
    int moving = trace->kind == ENTRY_STREAM ? ingot_port_count(trace) : trace->inputs.count;
    for (int i = 0; i < moving; i++)
      arrays[i] = (char *)arrays[i] + ingot_size(ingot_port_at(trace, i)->node) * ELEMENT_BYTES;
    steps -= trace->rows;
  }
  return INGOT_OK;
}

ingot_status ingot_stream_feed(const Stream *stream, Executable *executable, const void *const *inputs,
                               void *const *outputs, int64_t steps, ingot_pool *pool, ingot_error *error) {
  int64_t position = stream->capacity ? ingot_stream_position(executable) : 0;
  if (stream->capacity && steps > stream->capacity - position) {
    ingot_report(error, "the stream has taken %lld steps, so %lld more do not fit its capacity of %lld",
                 (long long)position, (long long)steps, (long long)stream->capacity);
    return INGOT_ERROR_INDEX;
  }
  const Trace *trace = stream->traces[0];
  void *few[PORTS_ON_STACK];
  void **arrays = ingot_port_count(trace) <= PORTS_ON_STACK
                      ? few
                      : (void **)calloc((size_t)ingot_port_count(trace), sizeof *arrays);
  if (!arrays) {
    ingot_report(error, "out of memory");
    return INGOT_ERROR_MEMORY;
  }
  for (int i = 0; i < ingot_port_count(trace); i++)
    arrays[i] = i < trace->inputs.count ? (void *)inputs[i] : outputs[i - trace->inputs.count];
  ingot_status status = feed(stream, executable, arrays, steps, pool, error);
  if (arrays != few) free((void *)arrays);
  return status;
}

double ingot_stream_flops(const Stream *stream, Graph *graph, int64_t steps) {
  double total = 0;
  for (int i = stream->count - 1; i >= 0; steps %= stream->traces[i--]->rows) {
    int64_t calls = steps / stream->traces[i]->rows;
    total += (double)calls * ingot_trace_flops(graph, stream->traces[i]);
  }
  return total;
}

void ingot_stream_reset(Executable *executable) {
  memset(ingot_executable_memory(executable, REGION_STREAM), 0, ingot_executable_bytes(executable, REGION_STREAM));
}

int64_t ingot_stream_position(Executable *executable) {
  const ingot_tensor *tensor = ingot_find_tensor(ingot_executable_table(executable, REGION_STREAM), "position");
  int32_t position = 0;
  ingot_tensor_read(tensor, ingot_executable_memory(executable, REGION_STREAM), &position);
  return position;
}
