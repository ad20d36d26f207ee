/* `ingot train`. The number of steps taken alone fixes the place in the data, and with the seed its order. */
#include "base/clock.h"
#include "cli/checkpoint.h"
#include "cli/fit.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/plot.h"
#include "cli/progress.h"
#include "cli/shares.h"
#include "cli/subset.h"
#include "cli/validation.h"

#include <inttypes.h>
#include <math.h>

/* A part that the run does not have is NULL. The saver, log and progress are the leader's alone. */
typedef struct {
  Training training;
  Shares *shares;
  Validator *validator;
  Saver *saver;
  Log *log;
  Progress *progress;
  const Trace *reset_carry; /* NULL unless each batch goes on from the one before */
  int64_t first_step;       /* the steps that earlier runs took */
  bool interrupted;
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
  if (!isfinite(loss * weight))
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
  history->step++;
  record_loss(training);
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
    if (run->validator && ingot_validation_is_due(training)) ingot_validate(run->validator, run->log);
    if (!training->ranks->leads) continue;
    ingot_progress_step(run->progress, now);
    if (ingot_checkpoint_is_due(run->saver, now) && !is_over(run)) write_checkpoint(run);
  }
}

static void print_summary(const Run *run, double seconds) {
  const Training *training = &run->training;
  const History *history = &training->history;
  int64_t taken = history->step - run->first_step;
  printf("trained %" PRId64 " step%s in %.3g s", taken, taken == 1 ? "" : "s", seconds);
  if (run->first_step) printf(", %" PRId64 " in all", history->step);
  if (history->weight_sum != 0) printf("; mean loss of the last epoch %.6g", history->loss_sum / history->weight_sum);
  if (history->step < training->steps) printf("; stopped early");
  if (history->best_step)
    printf("; best validation loss %.6g, after step %" PRId64, history->best_loss, history->best_step);
  else if (history->validation_losses.samples)
    printf("; validation loss %.6g", history->validation_loss);
  putchar('\n');
}

static void warn_of_unused_steps(const Training *training) {
  const Description *description = training->job->description;
  int64_t unused = training->history.step % description->accumulate;
  if (unused && !training->history.best_step)
    fprintf(stderr,
            "%s: warning: with accumulate = %" PRId64 ", no update has used the last %" PRId64 " of the %" PRId64
            " steps\n",
            description->file, (int64_t)description->accumulate, unused, training->history.step);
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

/* A validation that only the end of the run brings about comes after the checkpoint, which a longer run would have
 * written without it. */
static void finish(Run *run, double seconds) {
  Training *training = &run->training;
  Job *job = training->job;
  bool leads = training->ranks->leads;
  if (leads && job->options.checkpoint) write_checkpoint(run);
  if (run->interrupted && training->history.step < training->steps) stop_for_interrupt(run);
  if (run->validator && !ingot_validation_is_due(training)) ingot_validate(run->validator, run->log);
  ingot_ranks_leave(training->ranks);
  if (!leads) return;
  if (job->options.save) ingot_save_weights(run->saver);
  ingot_progress_end(run->progress);
  ingot_log_keep(run->log);
  if (job->options.plot) ingot_write_plot(job, job->options.plot, &training->history);
  ingot_log_close(run->log);
  if (job->options.save) warn_of_unused_steps(training);
  print_summary(run, seconds);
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
  training->steps = count_steps(job, &training->data.dataset);
  if (job->options.resume) ingot_resume_history(training);
  start_model(run);
  if (training->ranks->leads) start_reporting(run);
  if (job->options.checkpoint) ingot_defer_interrupts();

  double started = ingot_seconds();
  take_steps(run);
  finish(run, ingot_seconds() - started);
}
