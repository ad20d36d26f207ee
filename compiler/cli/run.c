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

/* A stream with a capacity could not take a whole recording. */
static bool streams_sound(const Entry *function, const Dataset *dataset) {
  const Entry *stream = function->stream;
  return stream && !stream->capacity && dataset->sound.rate && dataset->is_sequence &&
         function->inputs.items[0].row.extent[stream->inputs.items[0].time_axis] == dataset->hop_frames;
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

/* Each window goes on from the one before, so the sound has no seams. */
static void stream_windows(Job *job, const Dataset *dataset, Predictions *predictions) {
  const FieldList *inputs = &job->entry->inputs, *outputs = &job->entry->outputs;
  const Entry *steps = job->entry->stream;
  Call *call = ingot_prepare_any(job->model, steps, dataset->window_frames);
  ingot_job_start(job, ingot_call_flops(call, dataset->sound.frames));
  void **input_steps = ingot_new_arrays(job->context, inputs, 1),
       **output_steps = ingot_new_arrays(job->context, outputs, 1);
  void **values = ingot_new_arrays(job->context, outputs, 1);
  ingot_predictions_start(predictions, dataset);
  for (int64_t row = 0; row < dataset->rows; row++) {
    for (int i = 0; i < inputs->count; i++) {
      ingot_array_gather(&dataset->arrays[i], &row, 1, inputs->items[i].storage, dataset->batch[i]);
      move_time(&inputs->items[i], steps->inputs.items[i].time_axis, dataset->batch[i], input_steps[i], true);
    }
    ingot_require_ok(job->context, ingot_call(call, (const void *const *)input_steps, NULL, output_steps,
                                              dataset->window_frames, &job->context->error));
    for (int i = 0; i < outputs->count; i++)
      move_time(&outputs->items[i], steps->outputs.items[i].time_axis, values[i], output_steps[i], false);
    ingot_predictions_add(predictions, values, 1);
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
