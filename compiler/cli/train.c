/* `ingot train`. The number of steps taken alone fixes the place in the data, and with the seed its order. */
#include "base/clock.h"
#include "cli/checkpoint.h"
#include "cli/fit.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/pending.h"
#include "cli/plot.h"
#include "cli/ports.h"
#include "cli/progress.h"
#include "cli/shares.h"
#include "cli/subset.h"
#include "cli/validation.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

/* A part that the run does not have is NULL. The saver, log and progress are the leader's alone. */
typedef struct {
  Training training;
  Shares *shares;
  Validator *validator;
  Saver *saver;
  Log *log;
  Progress *progress;
  const Trace *reset_carry; /* NULL unless each batch goes on from the one before */
  const Trace *update;      /* NULL unless gradients accumulate */
  int64_t first_step;       /* the steps that earlier runs took */
  bool interrupted, is_saved;
  double seconds;
} Run;

static void check_outputs(Job *job) {
  const Options *options = &job->options;
  const struct {
    const char *option, *path;
    bool holds_weights;
  } files[] = {{"--save", options->save, true},
               {"--checkpoint", options->checkpoint, true},
               {"--log", options->log, false},
               {"--plot", options->plot, false}};
  for (int i = 0; i < COUNT_OF(files); i++)
    for (int j = 0; j < i; j++)
      if (files[i].path && files[j].path && ingot_same_file(job, files[j].path, files[i].path))
        ingot_job_misuse(job, "%s and %s name the same file", files[j].option, files[i].option);
  for (int i = 0; i < COUNT_OF(files); i++)
    if (files[i].path) ingot_check_writable(job, files[i].path, files[i].holds_weights);
  if (options->checkpoint && !options->resume) ingot_check_replaceable(job, options->checkpoint, true);
  if (options->save) ingot_check_replaceable(job, options->save, false);
  if (options->log) ingot_check_replaceable_text(job, options->log, "{\"*step\": *");
  if (options->plot) ingot_check_replaceable_text(job, options->plot, "<svg xmlns=* viewBox=\"0 0 * font-family=*");
}

/* Of the values that the model sees, so it does not depend on the format of the file. Positive, or 0 for no rows. */
static int64_t hash_rows(Job *job, const Dataset *dataset) {
  uint64_t hash = 0;
  for (int port = 0; port < dataset->count; port++) {
    const Field *field = ingot_port_field(job->description, port);
    size_t bytes = (size_t)ingot_shape_size(&field->row) * sizeof(float);
    for (int64_t row = 0; row < dataset->rows; row++) {
      ingot_array_gather(&dataset->arrays[port], &dataset->order[row], 1, field->type, dataset->batch[port]);
      hash = XXH64(dataset->batch[port], bytes, hash);
    }
  }
  return dataset->rows ? (int64_t)(hash >> 1 | 1) : 0;
}

static int64_t count_steps(Job *job, const Dataset *dataset) {
  const Options *options = &job->options;
  if (options->steps != NOT_GIVEN) return options->steps;
  int64_t epochs = options->epochs == NOT_GIVEN ? 1 : options->epochs;
  if (epochs > INT32_MAX / dataset->batch_count)
    ingot_job_misuse(job, "--epochs comes to more than %d steps", INT32_MAX);
  return epochs * dataset->batch_count;
}

/* The traces do not depend on the length of the run, so that one that is resumed compiles the same program. Only a
 * short last batch that the script cannot take, and that is not reached, is left out. */
static void trace_steps(Run *run, TraceList *traces) {
  Training *training = &run->training;
  Job *job = training->job;
  Dataset *dataset = &training->data.dataset;
  int64_t last_rows = dataset->rows % dataset->batch_rows;
  dataset->traces[0] = ingot_job_trace(job, ENTRY_TRAIN, dataset->batch_rows);
  if (training->steps && !ingot_trace_writes(dataset->traces[0], REGION_PARAMS))
    ingot_fail(job->context, "%s: there is nothing to train: the loss depends on no parameter that is not frozen",
               job->description->file);
  if (last_rows) dataset->traces[1] = ingot_script_trace(job->script, ENTRY_TRAIN, last_rows, &job->error);
  if (last_rows && training->steps >= dataset->batch_count && !dataset->traces[1])
    ingot_fail(job->context,
               "%s (on the last batch, which has %" PRId64 " of the %" PRId64 " rows; choose another --batch)",
               job->error.message, last_rows, dataset->rows);
  if (training->ranks->count > 1) run->shares = ingot_shares_new(training, dataset->traces[1] ? last_rows : 0, traces);
  for (int i = 0; i < 2 && !run->shares; i++)
    PUSH(job->context, *traces, dataset->traces[i]);
  training->outputs = ingot_job_outputs(job, dataset->traces[0]);
}

static void start_model(Run *run) {
  Training *training = &run->training;
  Job *job = training->job;
  const Options *options = &job->options;
  TraceList traces = {0};
  trace_steps(run, &traces);
  if (job->description->stream.carry) {
    run->reset_carry = ingot_job_trace(job, ENTRY_RESET_CARRY, 0);
    PUSH(job->context, traces, run->reset_carry);
  }
  if (job->description->accumulate > 1) run->update = ingot_job_trace(job, ENTRY_STEP, 0);
  if (!run->shares) PUSH(job->context, traces, run->update);
  run->validator = ingot_validator_new(training, &traces);
  ingot_job_start(job, traces.items, traces.count, (double)training->steps);
  if (options->patience != NOT_GIVEN && training->ranks->leads)
    training->best_weights = NEW(job->context, char, ingot_executable_bytes(job->executable, REGION_PARAMS));
  if (options->resume)
    ingot_resume_model(training);
  else
    ingot_fit_statistics(job, &training->data.dataset);
  if (options->learning_rate != NOT_GIVEN)
    *(float *)ingot_trainer_scalar(job, "learning_rate") = (float)options->learning_rate;
  if (run->shares) ingot_shares_start(run->shares);
  run->first_step = training->history.step;
  training->updates = run->first_step / job->description->accumulate;
}

static void start_reporting(Run *run) {
  const Description *description = run->training.job->description;
  for (int i = 0; i < description->warnings.count; i++)
    fprintf(stderr, "%s\n", description->warnings.items[i]);
  run->log = ingot_log_open(&run->training);
  run->saver = ingot_saver_new(&run->training);
  run->progress = ingot_progress_start(&run->training);
}

/* A batch whose targets are all ignored has a weight of 0, and no loss to speak of. */
static void record_loss(Training *training) {
  Job *job = training->job;
  History *history = &training->history;
  double loss = *ingot_scalar(training->outputs, PORT_LOSS), weight = *ingot_scalar(training->outputs, PORT_WEIGHT);
  if (weight == 0) return;
  training->diverged = !isfinite(loss * weight);
  if (training->diverged)
    ingot_fail(job->context, "%s: step %" PRId64 ": the loss is %s; look for such values in the data, or lower --lr",
               job->description->file, history->step, isnan(loss) ? "NaN" : "infinite");
  history->loss_sum += loss * weight;
  history->weight_sum += weight;
  ingot_curve_add(&history->losses, history->step, loss);
}

static void take_step(Run *run) {
  Training *training = &run->training;
  Job *job = training->job;
  History *history = &training->history;
  Dataset *dataset = &training->data.dataset;
  int64_t batch = history->step % dataset->batch_count;
  if (!batch) history->loss_sum = history->weight_sum = 0;
  if (!batch && run->reset_carry) ingot_job_call(job, run->reset_carry, NULL, NULL);
  if ((!batch || history->step == run->first_step) && !job->options.no_shuffle)
    ingot_subset_shuffle(&training->data, (uint32_t)job->options.seed, history->step / dataset->batch_count);
  if (run->shares) {
    run->interrupted = ingot_shares_step(run->shares, batch, ingot_is_interrupted());
  } else {
    ingot_dataset_call(job, dataset, batch, training->outputs);
    run->interrupted = ingot_is_interrupted();
  }
  training->updates = ++history->step / job->description->accumulate;
}

/* The log goes first, so that it is never behind a checkpoint. */
static void write_checkpoint(Run *run) {
  ingot_log_keep(run->log);
  if (run->shares) ingot_shares_prepare_checkpoint(run->shares);
  ingot_save_checkpoint(run->saver);
}

static bool is_over(const Run *run) {
  const Training *training = &run->training;
  return training->history.step == training->steps || run->interrupted || ingot_patience_has_run_out(training);
}

static void take_steps(Run *run) {
  Training *training = &run->training;
  while (!is_over(run)) {
    take_step(run);
    double now = ingot_seconds();
    ingot_log_step(run->log, now);
    record_loss(training);
    if (run->validator && ingot_validation_is_due(training)) ingot_validate(run->validator, run->log);
    if (!training->ranks->leads) continue;
    ingot_progress_step(run->progress, now);
    if (ingot_checkpoint_is_due(run->saver, now) && !is_over(run)) write_checkpoint(run);
  }
}

static void print_summary(const Run *run) {
  const Training *training = &run->training;
  const History *history = &training->history;
  int64_t taken = history->step - run->first_step;
  printf("trained %" PRId64 " step%s in %.3g s", taken, taken == 1 ? "" : "s", run->seconds);
  if (run->first_step) printf(", %" PRId64 " in all", history->step);
  if (history->weight_sum != 0) printf("; mean loss of the last epoch %.6g", history->loss_sum / history->weight_sum);
  if (history->step < training->steps) printf("; stopped early");
  if (history->best_step)
    printf("; best validation loss %.6g, after step %" PRId64, history->best_loss, history->best_step);
  else if (history->validation_losses.samples)
    printf("; validation loss %.6g", history->validation_loss);
  putchar('\n');
}

static void stop_for_interrupt(Run *run) {
  Training *training = &run->training;
  if (training->ranks->leads) {
    ingot_progress_end(run->progress);
    ingot_log_close(run->log);
    fprintf(stderr, "%s: interrupted after step %" PRId64 "; add --resume to go on\n",
            training->job->options.checkpoint, training->history.step);
  }
  ingot_ranks_leave(training->ranks);
  ingot_obey_interrupt();
}

/* An update or a validation that only the end of the run brings about comes after the checkpoint, which a longer run
 * would have written without it. */
static void train(void *argument) {
  Run *run = argument;
  Training *training = &run->training;
  double started = ingot_seconds();
  take_steps(run);
  run->seconds = ingot_seconds() - started;
  if (training->ranks->leads && training->job->options.checkpoint) write_checkpoint(run);
  if (run->interrupted && training->history.step < training->steps) stop_for_interrupt(run);
  int64_t updates = training->updates;
  if (training->history.step == training->steps) ingot_apply_pending(training, run->update);
  if (run->validator && (training->updates > updates || !ingot_validation_is_due(training)))
    ingot_validate(run->validator, run->log);
}

static void keep_work(void *argument) {
  Run *run = argument;
  Job *job = run->training.job;
  ingot_log_keep(run->log);
  if (job->options.save && run->training.history.best_step) {
    ingot_save_weights(run->saver);
    run->is_saved = true;
  }
  if (job->options.plot && run->training.diverged) ingot_write_plot(job, job->options.plot, &run->training.history);
  ingot_log_close(run->log);
}

/* A run that fails after a good step keeps its log and its best weights. Ranks that fail alike wait for that, since the
 * first to end takes the leader with it. */
static _Noreturn void fail_keeping_work(Run *run) {
  Training *training = &run->training;
  Context *context = training->job->context;
  const ingot_error cause = context->error;
  bool has_work = training->history.step - training->diverged > run->first_step || training->history.best_step;
  if (training->ranks->leads && has_work && !ingot_try(context, keep_work, run) && !run->is_saved &&
      training->history.best_step) {
    const ingot_error second = context->error;
    ingot_fail(context, "%s; %s", cause.message, second.message);
  }
  if (training->diverged) ingot_ranks_broadcast(training->ranks, &run->is_saved, sizeof run->is_saved);
  if (!run->is_saved) ingot_fail(context, "%s", cause.message);
  ingot_fail(context, "%s; %s has the best weights, from after step %" PRId64, cause.message,
             training->job->options.save, training->history.best_step);
}

void ingot_command_train(Job *job) {
  Run *run = NEW(job->context, Run, 1);
  Training *training = &run->training;
  training->job = job;
  training->ranks = ingot_ranks_join(job);
  ingot_job_open_script(job);
  ingot_job_require_training(job);
  job->options.no_shuffle |= job->description->stream.carry; /* a row is a segment, and its place matters */
  if (training->ranks->leads) check_outputs(job);
  ingot_open_subsets(training);
  if (job->options.checkpoint || training->ranks->count > 1) {
    training->rows_hash = hash_rows(job, &training->data.dataset);
    training->validation_hash = hash_rows(job, &training->validation.dataset);
  }
  training->steps = count_steps(job, &training->data.dataset);
  if (training->steps && job->description->has_config) job->description->provenance->had_fallback = true;
  if (job->options.resume) ingot_resume_history(training);
  start_model(run);
  if (training->ranks->leads) start_reporting(run);
  if (job->options.checkpoint) ingot_defer_interrupts();

  if (!ingot_try(job->context, train, run)) fail_keeping_work(run);
  ingot_ranks_leave(training->ranks);
  if (!training->ranks->leads) return;
  ingot_log_keep(run->log);
  if (job->options.save) ingot_save_weights(run->saver);
  ingot_progress_end(run->progress);
  if (job->options.plot) ingot_write_plot(job, job->options.plot, &training->history);
  ingot_log_close(run->log);
  print_summary(run);
}
