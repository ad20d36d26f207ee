/* Calls of a stream, which runtime/ingot_stream.h cuts into pieces as it does in generated code. */
#include "driver/piece.h"

#include <inttypes.h>

static const Field *port_field(const Entry *entry, int port) {
  return port < entry->inputs.count ? &entry->inputs.items[port] : &entry->outputs.items[port - entry->inputs.count];
}

void ingot_prepare_stream(Call *call) {
  Context *context = call->model->context;
  const Entry *entry = call->entry;
  Stream *stream = call->stream = NEW(context, Stream, 1);
  int count = entry->inputs.count + entry->outputs.count;
  stream->arrays = NEW(context, void *, count);
  stream->cutter = (ingot_stream){.ports = NEW(context, ingot_stream_port, count),
                                  .input_count = entry->inputs.count,
                                  .output_count = entry->outputs.count,
                                  .pieces = stream->pieces,
                                  .hop = (size_t)entry->pace.hop,
                                  .phase = (size_t)entry->pace.phase,
                                  .needs_full = entry->gives_last_step};
  for (int i = 0; i < count; i++) {
    const Field *field = port_field(entry, i);
    int64_t steps =
        entry->gives_last_step && i >= entry->inputs.count ? 1 : ingot_field_steps(entry, field, entry->rows);
    stream->arrays[i] = ingot_new_arrays(context, &(FieldList){(Field *)field, 1, 1}, steps)[0];
    stream->cutter.ports[i] = (ingot_stream_port){.piece = stream->arrays[i],
                                                  .bytes = (size_t)ingot_unit_bytes(entry, field),
                                                  .is_per_call = field->is_per_call,
                                                  .silence = ingot_field_silence(field)};
  }
}

/* The state has its place once the model has been compiled. */
static void find_state(const Call *call) {
  const Entry *entry = call->entry;
  ingot_stream *cutter = &call->stream->cutter;
  cutter->position = ingot_scalar(call->model, entry->state, "position");
  cutter->waiting = ingot_scalar(call->model, entry->state, "waiting");
  for (int i = 0; cutter->waiting && i < cutter->input_count + cutter->output_count; i++)
    cutter->ports[i].held =
        ingot_scalar(call->model, entry->state, ingot_held_name(call->model->context, port_field(entry, i)));
  for (int i = 0; i < call->pieces.count; i++)
    call->stream->pieces[i] = (size_t)call->pieces.items[i]->trace->rows;
}

int64_t ingot_position(const Call *stream) {
  return *(int32_t *)ingot_scalar(stream->model, stream->entry->state, "position");
}

static ingot_status check_steps(const Call *call, int64_t steps, ingot_error *error) {
  const Entry *entry = call->entry;
  int64_t position = *call->stream->cutter.position;
  if (entry->capacity && steps > entry->capacity - position) {
    ingot_report(error,
                 "the stream has taken %" PRId64 " steps, so %" PRId64 " more do not fit its capacity of %" PRId64,
                 position, steps, entry->capacity);
    return INGOT_ERROR_INDEX;
  }
  if (steps % ingot_call_hop(entry) == 0) return INGOT_OK;
  ingot_report(error, "the stream changes the rate, so a call takes a multiple of %" PRId64 " steps, not %" PRId64,
               entry->pace.hop, steps);
  return INGOT_ERROR_ARGUMENT;
}

ingot_status ingot_call_stream(Call *call, const void *const *inputs, void *const *outputs, int64_t steps,
                               ingot_error *error) {
  const Entry *entry = call->entry;
  ingot_stream *cutter = &call->stream->cutter;
  if (!cutter->position) find_state(call);
  for (int i = 0; i < cutter->input_count; i++)
    cutter->ports[i].input = inputs ? inputs[i] : NULL;
  for (int i = 0; i < cutter->output_count; i++)
    cutter->ports[cutter->input_count + i].output = outputs && !entry->gives_last_step ? outputs[i] : NULL;
  const void *const *arrays = (const void *const *)call->stream->arrays;
  const void *const *const lists[] = {
      NULL, arrays, NULL, entry->gives_last_step ? (const void *const *)outputs : arrays + cutter->input_count};
  ingot_status status = check_steps(call, steps, error);
  if (!status) status = ingot_stream_begin(cutter, (size_t)steps);
  while (!status && ingot_stream_next(cutter)) {
    int index = 0;
    while (cutter->pieces[index] != cutter->piece)
      index++;
    status = ingot_run_piece(call, call->pieces.items[index], lists, 0, error);
  }
  return status;
}
