/* `ingot run`: predictions, a batch at a time, or for sound through the model's stream. */
#include "cli/predictions.h"
#include "engine/stream.h"

#include <string.h>

static void predict_batches(Job *job, Dataset *dataset, Predictions *predictions) {
  ingot_job_start(job, dataset->traces, 2, (double)dataset->batch_count);
  void **values = ingot_job_outputs(job, dataset->traces[0]);
  ingot_predictions_start(predictions, dataset);
  for (int64_t batch = 0; batch < dataset->batch_count; batch++)
    ingot_predictions_add(predictions, values, ingot_dataset_call(job, dataset, batch, values));
}

/* A stream with a capacity could not take a whole recording. */
static bool streams_sound(const Description *description, const Dataset *dataset) {
  const StreamDescription *stream = &description->stream;
  return stream->axis && !stream->capacity && dataset->sound.rate && dataset->is_sequence &&
         description->inputs.items[0].row.extent[stream->axis - 1] == dataset->hop_frames;
}

/* Copies between a row and the same values with time first, as a stream has them. */
static void move_time(const Shape *shape, int axis, void *row, void *steps, bool to_steps) {
  size_t length = (size_t)shape->extent[axis], run = sizeof(float);
  for (int later = axis + 1; later < shape->rank; later++)
    run *= (size_t)shape->extent[later];
  size_t runs = (size_t)ingot_shape_size(shape) * sizeof(float) / run;
  for (size_t i = 0; i < runs; i++) {
    char *in_row = (char *)row + i * run, *in_steps = (char *)steps + (i % length * (runs / length) + i / length) * run;
    memcpy(to_steps ? in_steps : in_row, to_steps ? in_row : in_steps, run);
  }
}

static void **allocate_rows(Job *job, const FieldList *fields) {
  void **rows = NEW(job->context, void *, fields->count);
  for (int i = 0; i < fields->count; i++)
    rows[i] = ingot_job_values(job, ingot_shape_size(&fields->items[i].row));
  return rows;
}

/* Each window goes on from the one before, so the sound has no seams. */
static void stream_windows(Job *job, const Dataset *dataset, Predictions *predictions) {
  const FieldList *inputs = &job->description->inputs, *outputs = &job->description->outputs;
  const StreamDescription *steps = &job->description->stream;
  Stream stream;
  ingot_job_require(job, ingot_stream_open(&stream, job->script, ENTRY_STREAM, dataset->window_frames, &job->error));
  ingot_job_start(job, stream.traces, stream.count, (double)dataset->sound.frames);
  void **input_steps = allocate_rows(job, inputs), **output_steps = allocate_rows(job, outputs);
  void **values = allocate_rows(job, outputs);
  ingot_predictions_start(predictions, dataset);
  for (int64_t row = 0; row < dataset->rows; row++) {
    for (int i = 0; i < inputs->count; i++) {
      ingot_array_gather(&dataset->arrays[i], &row, 1, inputs->items[i].type, dataset->batch[i]);
      move_time(&inputs->items[i].row, steps->inputs.items[i].time_axis, dataset->batch[i], input_steps[i], true);
    }
    if (ingot_stream_feed(&stream, job->executable, (const void *const *)input_steps, output_steps,
                          dataset->window_frames, job->pool, &job->error))
      ingot_fail(job->context, "%s: %s", job->description->file, job->error.message);
    for (int i = 0; i < outputs->count; i++)
      move_time(&outputs->items[i].row, steps->outputs.items[i].time_axis, values[i], output_steps[i], false);
    ingot_predictions_add(predictions, values, 1);
  }
}

void ingot_command_run(Job *job) {
  ingot_job_open_script(job);
  Predictions *predictions = ingot_predictions_plan(job);
  Dataset dataset = ingot_dataset_open(job, ENTRY_PREDICT, INT64_MAX);
  if (streams_sound(job->description, &dataset))
    stream_windows(job, &dataset, predictions);
  else
    predict_batches(job, &dataset, predictions);
  ingot_predictions_commit(predictions);
}
