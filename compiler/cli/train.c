/* `ingot train`. The number of steps taken alone fixes the place in the data, and with the seed its order. */
#include "cli/dataset.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/record.h"

#include <inttypes.h>
#include <math.h>

/* Lines are written a few times a second, not at every step. */
typedef struct {
  Output *output; /* NULL without --log */
  Characters pending;
  Result *results;
  double due;
} Log;

typedef struct {
  Job *job;
  Dataset dataset;
  int64_t steps;
  void **outputs;
  Log log;
  double loss_sum, weight_sum; /* of this epoch */
} Training;

static void flush_log(Job *job, Log *log) {
  if (log->output) ingot_output_write(job, log->output, log->pending.items, (size_t)log->pending.count);
  log->pending.count = 0;
}

static void log_step(Training *training, int64_t step, double now) {
  Job *job = training->job;
  Log *log = &training->log;
  int metrics = job->description->metrics.count;
  if (!log->results) log->results = NEW(job->context, Result, 3 + metrics);
  log->results[0] = (Result){"step", (double)step, true, NULL};
  log->results[1] = (Result){"epoch", (double)ingot_ceil_div(step, training->dataset.batch_count), true, NULL};
  log->results[2] = (Result){"loss", *(float *)training->outputs[PORT_LOSS], false, NULL};
  for (int i = 0; i < metrics; i++)
    log->results[3 + i] =
        (Result){job->description->metrics.items[i], *(float *)training->outputs[PORT_METRICS + i], false, NULL};
  ingot_append_record(job, &log->pending, log->results, 3 + metrics);
  if (now < log->due) return;
  flush_log(job, log);
  log->due = now + 0.1;
}

static void check_outputs(Job *job) {
  const Options *options = &job->options;
  if (options->save && options->log && ingot_same_file(job, options->save, options->log))
    ingot_job_misuse(job, "--save and --log name the same file");
  if (options->save) ingot_check_writable(job, options->save, true);
  if (options->log) ingot_check_writable(job, options->log, false);
}

static int64_t count_steps(Job *job, const Dataset *dataset) {
  const Options *options = &job->options;
  if (options->steps != NOT_GIVEN) return options->steps;
  int64_t epochs = options->epochs == NOT_GIVEN ? 1 : options->epochs;
  if (epochs > INT32_MAX / dataset->batch_count)
    ingot_job_misuse(job, "--epochs comes to more than %d steps", INT32_MAX);
  return epochs * dataset->batch_count;
}

static void set_learning_rate(Job *job, float rate) {
  const ingot_tensor *tensor = ingot_find_tensor(ingot_model_table(job->model, REGION_TRAINER), "learning_rate");
  ingot_tensor_write(tensor, ingot_model_memory(job->model, REGION_TRAINER), &rate);
}

/* Takes step number `step`, from 1, and returns the loss before it. A batch whose targets are all ignored has a weight
 * of 0, and no loss to speak of. */
static double take_step(Training *training, int64_t step) {
  Job *job = training->job;
  Dataset *dataset = &training->dataset;
  int64_t batch = (step - 1) % dataset->batch_count;
  if (!batch) {
    training->loss_sum = training->weight_sum = 0;
    if (!job->options.no_shuffle)
      ingot_dataset_shuffle(dataset, (uint32_t)job->options.seed, (step - 1) / dataset->batch_count);
  }
  ingot_dataset_call(job, dataset, batch, training->outputs);
  double loss = *(float *)training->outputs[PORT_LOSS], weight = *(float *)training->outputs[PORT_WEIGHT];
  if (weight == 0) return 0;
  if (!isfinite(loss))
    ingot_fail(job->context, "%s: step %" PRId64 ": the loss is %s; look for such values in the data, or lower --lr",
               job->description->file, step, isnan(loss) ? "NaN" : "infinite");
  training->loss_sum += loss * weight;
  training->weight_sum += weight;
  return loss;
}

static void take_steps(Training *training) {
  Progress *progress = ingot_progress_start(training->job, training->steps, training->dataset.batch_count);
  for (int64_t step = 1; step <= training->steps; step++) {
    double loss = take_step(training, step), now = ingot_seconds();
    if (training->log.output) log_step(training, step, now);
    ingot_progress_step(progress, step, loss, now);
  }
}

static void write_outputs(Training *training) {
  Job *job = training->job;
  flush_log(job, &training->log);
  ingot_section weights = ingot_job_weights(job);
  if (job->options.save)
    ingot_job_require(job, ingot_save_file(job->options.save, &weights, 1, NULL, 0, &job->error) == INGOT_OK);
  if (training->log.output) ingot_output_commit(job, training->log.output);
}

void ingot_command_train(Job *job) {
  const Options *options = &job->options;
  ingot_job_open_script(job);
  ingot_job_require_training(job);
  check_outputs(job);
  Training training = {.job = job};
  training.dataset = ingot_dataset_open(job, ENTRY_TRAIN, options->steps == NOT_GIVEN ? INT64_MAX : options->steps);
  training.steps = count_steps(job, &training.dataset);
  training.outputs = ingot_job_outputs(job, training.dataset.traces[0]);
  ingot_job_start(job, training.dataset.traces, 2, (double)training.steps);
  if (options->learning_rate != NOT_GIVEN) set_learning_rate(job, (float)options->learning_rate);
  if (options->log) training.log.output = ingot_output_open_live(job, options->log);
  for (int i = 0; i < job->description->warnings.count; i++)
    fprintf(stderr, "%s\n", job->description->warnings.items[i]);

  double started = ingot_seconds();
  take_steps(&training);
  double seconds = ingot_seconds() - started;
  write_outputs(&training);
  printf("trained %" PRId64 " step%s in %.3g s", training.steps, training.steps == 1 ? "" : "s", seconds);
  if (training.weight_sum != 0) printf("; mean loss of the last epoch %.6g", training.loss_sum / training.weight_sum);
  putchar('\n');
}
