/* `ingot run`: predictions, a batch at a time, or for sound through the model's stream. */
#include "cli/predictions.h"

#include <string.h>

static void predict_batches(Job *job, const Dataset *dataset, Predictions *predictions) {
  Call *call = ingot_prepare_batches(job->model, job->entry, dataset);
  ingot_job_start(job, ingot_call_flops(call, dataset->rows));
  void **values = ingot_new_arrays(job->context, &job->entry->outputs, dataset->batch_rows);
  ingot_predictions_start(predictions, dataset);
  for (int64_t batch = 0; batch < dataset->batch_count; batch++) {
    ingot_feed(call, dataset, batch * dataset->batch_rows, ingot_rows_of_batch(dataset, batch), values);
    ingot_predictions_add(predictions, values, ingot_rows_of_batch(dataset, batch));
  }
}

/* A stream with a capacity could not take a whole recording, and each window must give one of every output. */
static bool streams_sound(const Entry *function, const Dataset *dataset) {
  const Entry *stream = function->stream;
  int64_t window = dataset->window_frames;
  if (!stream || stream->capacity || !dataset->sound.rate || !dataset->is_sequence || dataset->hop_frames != window ||
      window % ingot_call_hop(stream))
    return false;
  for (int outputs = 0; outputs < 2; outputs++) {
    const FieldList *rows = outputs ? &function->outputs : &function->inputs,
                    *steps = outputs ? &stream->outputs : &stream->inputs;
    for (int i = 0; i < rows->count; i++)
      if (!steps->items[i].is_per_call &&
          rows->items[i].row.extent[steps->items[i].time_axis] != ingot_field_steps(stream, &steps->items[i], window))
        return false;
  }
  return true;
}

/* Copies between a row and the same values with time first, as a stream has them. */
static void move_time(const Field *field, int axis, void *row, void *steps, bool to_steps) {
  const Shape *shape = &field->row;
  size_t length = (size_t)shape->extent[axis], run = (size_t)ingot_storage_bytes(field->storage);
  for (int later = axis + 1; later < shape->rank; later++)
    run *= (size_t)shape->extent[later];
  size_t runs = (size_t)ingot_row_bytes(field) / run;
  for (size_t i = 0; i < runs; i++) {
    char *in_row = (char *)row + i * run, *in_steps = (char *)steps + (i % length * (runs / length) + i / length) * run;
    memcpy(to_steps ? in_steps : in_row, to_steps ? in_row : in_steps, run);
  }
}

/* A window of each of a stream's inputs and outputs, with time first. */
typedef struct {
  Job *job;
  Call *call;
  void **inputs, **outputs;
  void **from, **to; /* the same, from where a call starts */
} Windows;

/* After the last row there is silence, and what is given for each call stays. */
static void read_window(const Windows *windows, const Dataset *dataset, int64_t row) {
  const FieldList *inputs = &windows->job->entry->inputs;
  for (int i = 0; i < inputs->count; i++) {
    const Field *field = &inputs->items[i];
    void *values = field->is_per_call ? windows->inputs[i] : dataset->batch[i];
    if (row < dataset->rows) ingot_array_gather(&dataset->arrays[i], &row, 1, field->storage, values);
    if (field->is_per_call) continue;
    if (row >= dataset->rows) memset(values, 0, (size_t)ingot_row_bytes(field));
    move_time(field, windows->call->entry->inputs.items[i].time_axis, values, windows->inputs[i], true);
  }
}

static void skip_steps(const Entry *stream, const FieldList *fields, void *const *arrays, int64_t steps, void **rest) {
  for (int i = 0; i < fields->count; i++) {
    const Field *field = &fields->items[i];
    rest[i] =
        (char *)arrays[i] + (field->is_per_call ? 0 : ingot_field_steps(stream, field, steps) * ingot_row_bytes(field));
  }
}

static void take_steps(const Windows *windows, int64_t input_start, int64_t output_start, int64_t steps) {
  Context *context = windows->job->context;
  const Entry *stream = windows->call->entry;
  skip_steps(stream, &stream->inputs, windows->inputs, input_start, windows->from);
  skip_steps(stream, &stream->outputs, windows->outputs, output_start, windows->to);
  ingot_require_ok(context, ingot_call(windows->call, (const void *const *)windows->from, NULL, windows->to, steps,
                                       &context->error));
}

/* Each window goes on from the one before, so the sound has no seams. The outputs that come before the latency is over
 * are dropped, so a window of the input ends one of the output, and starts the next. */
static void stream_windows(Job *job, const Dataset *dataset, Predictions *predictions) {
  Context *context = job->context;
  const FieldList *inputs = &job->entry->inputs, *outputs = &job->entry->outputs;
  const Entry *stream = job->entry->stream;
  int64_t length = dataset->window_frames, late_rows = stream->pace.latency / length,
          late = stream->pace.latency % length;
  Windows windows = {job,
                     ingot_prepare_any(job->model, stream, length),
                     ingot_new_arrays(context, inputs, 1),
                     ingot_new_arrays(context, outputs, 1),
                     NEW(context, void *, inputs->count),
                     NEW(context, void *, outputs->count)};
  Call *warm_up = stream->warm_up ? ingot_prepare(job->model, stream->warm_up, 0) : NULL;
  ingot_job_start(job, ingot_call_flops(windows.call, dataset->sound.frames));
  if (warm_up) ingot_require_ok(context, ingot_call(warm_up, NULL, NULL, NULL, 0, &context->error));
  void **values = ingot_new_arrays(context, outputs, 1);
  ingot_predictions_start(predictions, dataset);
  for (int64_t row = 0; row <= dataset->rows + late_rows; row++) {
    read_window(&windows, dataset, row);
    take_steps(&windows, 0, length - late, late);
    for (int i = 0; row > late_rows && i < outputs->count; i++)
      move_time(&outputs->items[i], stream->outputs.items[i].time_axis, values[i], windows.outputs[i], false);
    if (row > late_rows) ingot_predictions_add(predictions, values, 1);
    if (row < dataset->rows + late_rows) take_steps(&windows, late, 0, length - late);
  }
}

void ingot_command_run(Job *job) {
  ingot_job_open(job);
  ingot_job_choose(job, PURPOSE_PREDICT);
  Predictions *predictions = ingot_predictions_plan(job);
  Dataset dataset = ingot_open_rows(job->model, &job->reader);
  if (streams_sound(job->entry, &dataset))
    stream_windows(job, &dataset, predictions);
  else
    predict_batches(job, &dataset, predictions);
  ingot_predictions_commit(predictions);
}
