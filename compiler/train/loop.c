/* The loop of training. The number of steps taken alone fixes the place in the data, and with the seed its order. */
#include "base/clock.h"
#include "train/checkpoint.h"
#include "train/fit.h"
#include "train/interrupt.h"
#include "train/plot.h"
#include "train/rewind.h"
#include "train/shares.h"
#include "train/split.h"
#include "train/validation.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

/* A part that the run does not have is NULL. The saver and the log are the leader's alone. */
struct Run {
  Training *training;
  Shares *shares;
  Validator *validator;
  Saver *saver;
  Log *log;
  Call *reset, *flush;
  int64_t epoch; /* whose order the rows are in, or NOT_GIVEN */
  bool is_finite, interrupted, is_saved;
};

/* Of the values that the model sees, so it does not depend on the format of the file. Positive, or 0 for no rows. */
static int64_t hash_rows(const Training *training, const Dataset *dataset) {
  uint64_t hash = 0;
  for (int port = 0; port < dataset->count; port++) {
    const Field *field = ingot_field_at(training->entry, port);
    size_t bytes = (size_t)ingot_row_bytes(field);
    for (int64_t row = 0; row < dataset->rows; row++) {
      ingot_array_gather(&dataset->arrays[port], &dataset->order[row], 1, field->storage, dataset->batch[port]);
      hash = XXH64(dataset->batch[port], bytes, hash);
    }
  }
  return dataset->rows ? (int64_t)(hash >> 1 | 1) : 0;
}

static int64_t count_steps(const Training *training, const Dataset *dataset) {
  const TrainOptions *options = &training->options;
  if (options->steps != NOT_GIVEN) return options->steps;
  int64_t epochs = options->epochs == NOT_GIVEN ? 1 : options->epochs;
  if (epochs > INT32_MAX / dataset->batch_count)
    ingot_misuse(training->context, "--epochs comes to more than %d steps", INT32_MAX);
  return epochs * dataset->batch_count;
}

/* The traces do not depend on the length of the run, so that one that is resumed compiles the same program. Only a
 * short last batch that the script cannot take, and that is not reached, is left out. */
static void prepare_steps(Run *run) {
  Training *training = run->training;
  Model *model = training->model;
  const Entry *entry = training->entry;
  const Dataset *dataset = &training->data;
  ingot_error *error = &training->context->error;
  const Trace *whole = ingot_script_trace(model->script, entry, dataset->batch_rows, error);
  ingot_require(training->context, whole);
  if (training->steps && !ingot_trace_writes(whole, REGION_PARAMS))
    ingot_fail(training->context, "%s: " NOTHING_TO_TRAIN, model->description->file);
  int64_t last_rows = ingot_last_rows(dataset);
  if (last_rows && !ingot_script_trace(model->script, entry, last_rows, error)) {
    if (training->steps >= dataset->batch_count)
      ingot_fail(training->context,
                 "%s (on the last batch, which has %" PRId64 " of the %" PRId64 " rows; choose another --batch)",
                 error->message, last_rows, dataset->rows);
    last_rows = 0;
  }
  if (training->ranks->count > 1) {
    run->shares = ingot_shares_new(training, last_rows);
  } else {
    training->call = ingot_prepare(model, entry, dataset->batch_rows);
    if (last_rows) ingot_prepare(model, entry, last_rows);
  }
  if (entry->reset) run->reset = ingot_prepare(model, entry->reset, 0);
  if (entry->flush) run->flush = ingot_prepare(model, entry->flush, 0);
}

static void start_model(Run *run) {
  Training *training = run->training;
  Model *model = training->model;
  const TrainOptions *options = &training->options;
  prepare_steps(run);
  run->validator = ingot_validator_new(training);
  ingot_plan_fit(training);
  ingot_start(model, (double)training->steps * ingot_trace_flops(model->graph, ingot_call_trace(training->call)));
  if (options->patience != NOT_GIVEN && training->ranks->leads)
    training->best_weights = NEW(training->context, char, ingot_executable_bytes(model->executable, REGION_PARAMS));
  if (options->resume)
    ingot_resume_model(training);
  else
    ingot_fit_to_rows(training);
  for (int i = 0; i < model->description->optimizers.count; i++)
    if (options->rates[i] != NOT_GIVEN)
      *(float *)ingot_scalar(model, REGION_TRAINER, model->description->optimizers.items[i].rate) =
          (float)options->rates[i];
  if (run->shares) ingot_shares_start(run->shares);
  training->first_step = training->history.step;
  training->updates = training->first_step / training->entry->accumulate;
}

static void call_alone(Call *call) {
  ingot_require_ok(call->model->context, ingot_call(call, NULL, NULL, NULL, 0, &call->model->context->error));
}

static void take_step(void *argument, int64_t step) {
  Run *run = argument;
  Training *training = run->training;
  Dataset *dataset = &training->data;
  int64_t batch = step % dataset->batch_count, epoch = step / dataset->batch_count;
  if (!batch && run->reset) call_alone(run->reset);
  if (epoch != run->epoch && !training->options.no_shuffle)
    ingot_dataset_shuffle(dataset, ingot_seed_of(training), run->epoch = epoch);
  run->interrupted = ingot_is_interrupted();
  if (run->shares) {
    run->is_finite = ingot_shares_step(run->shares, batch, &run->interrupted);
  } else {
    run->is_finite =
        ingot_feed(training->call, dataset, batch * dataset->batch_rows, ingot_rows_of_batch(dataset, batch), NULL);
    run->interrupted = ingot_is_interrupted();
  }
}

/* A batch whose targets are all ignored has a weight of 0, and no loss to speak of. */
static void record_loss(Run *run) {
  Training *training = run->training;
  History *history = &training->history;
  double loss = training->call->loss, weight = training->call->weight;
  training->diverged = !run->is_finite || (weight != 0 && !isfinite(loss * weight));
  if (training->diverged) {
    Diagnosis diagnosis = {0};
    ingot_diagnose(training->call, DIAGNOSIS_FLOPS, &diagnosis);
    ingot_fail(training->context, "%s: step %" PRId64 ": %s; %slook for such values in the data, or lower --lr",
               training->model->description->file, history->step,
               isnan(loss)   ? "the loss is NaN"
               : isinf(loss) ? "the loss is infinite"
                             : "a loss is not finite",
               ingot_explain_loss(training, &diagnosis));
  }
  if (weight == 0) return;
  history->loss_sum += loss * weight;
  history->weight_sum += weight;
  ingot_curve_add(&history->losses, history->step, loss);
}

/* The log goes first, so that it is never behind a checkpoint. */
static void write_checkpoint(Run *run) {
  ingot_log_keep(run->log);
  ingot_save_checkpoint(run->saver);
}

static bool is_over(const Run *run) {
  const Training *training = run->training;
  return training->history.step == training->steps || run->interrupted || ingot_patience_has_run_out(training);
}

static void take_steps(Run *run) {
  Training *training = run->training;
  while (!is_over(run)) {
    History *history = &training->history;
    if (history->step % training->data.batch_count == 0) history->loss_sum = history->weight_sum = 0;
    ingot_rewind_note(training->rewind);
    take_step(run, history->step);
    training->updates = ++history->step / training->entry->accumulate;
    double now = ingot_seconds();
    ingot_log_step(run->log, now);
    record_loss(run);
    if (run->validator && ingot_validation_is_due(training)) ingot_validate(run->validator, run->log);
    if (!training->ranks->leads) continue;
    training->watch(training->watcher, now);
    if (ingot_checkpoint_is_due(run->saver, now) && !is_over(run)) write_checkpoint(run);
  }
}

static void stop_for_interrupt(Run *run) {
  Training *training = run->training;
  if (training->ranks->leads) {
    training->watch(training->watcher, 0);
    ingot_log_close(run->log);
    fprintf(stderr, "%s: interrupted after step %" PRId64 "; add --resume to go on\n", training->options.checkpoint,
            training->history.step);
  }
  ingot_ranks_leave(training->ranks);
  ingot_obey_interrupt();
}

/* An update or a validation that only the end of the run brings about comes after the checkpoint, which a longer run
 * would have written without it. */
static void train(void *argument) {
  Run *run = argument;
  Training *training = run->training;
  double started = ingot_seconds();
  take_steps(run);
  training->seconds = ingot_seconds() - started;
  if (training->ranks->leads && training->options.checkpoint) write_checkpoint(run);
  if (run->interrupted && training->history.step < training->steps) stop_for_interrupt(run);
  int64_t updates = training->updates;
  if (training->history.step == training->steps && training->steps % training->entry->accumulate) {
    call_alone(run->flush);
    training->updates++;
  }
  if (run->validator && (training->updates > updates || !ingot_validation_is_due(training)))
    ingot_validate(run->validator, run->log);
}

static void keep_work(void *argument) {
  Run *run = argument;
  const Training *training = run->training;
  ingot_log_keep(run->log);
  if (training->options.save && training->history.best_step) {
    ingot_save_weights(run->saver);
    run->is_saved = true;
  }
  if (training->options.plot && training->diverged) ingot_write_plot(training);
  ingot_log_close(run->log);
}

/* A run that fails after a good step keeps its log and its best weights. Ranks that fail alike wait for that, since the
 * first to end takes the leader with it. */
static _Noreturn void fail_keeping_work(Run *run) {
  Training *training = run->training;
  Context *context = training->context;
  const ingot_error cause = context->error;
  bool has_work = training->history.step - training->diverged > training->first_step || training->history.best_step;
  if (training->ranks->leads && has_work && !ingot_try(context, keep_work, run) && !run->is_saved &&
      training->history.best_step) {
    const ingot_error second = context->error;
    ingot_fail(context, "%s; %s", cause.message, second.message);
  }
  if (training->diverged) ingot_ranks_broadcast(training->ranks, &run->is_saved, sizeof run->is_saved);
  if (!run->is_saved) ingot_fail(context, "%s", cause.message);
  ingot_fail(context, "%s; %s has the best weights, from after step %" PRId64, cause.message, training->options.save,
             training->history.best_step);
}

Run *ingot_training_start(Training *training, Reader *reader) {
  Run *run = NEW(training->context, Run, 1);
  *run = (Run){.training = training, .epoch = NOT_GIVEN};
  const Description *description = training->model->description;
  if (training->entry->reset) training->options.no_shuffle = true; /* a row is a segment, and its place matters */
  ingot_open_training_rows(training, reader);
  if (training->options.checkpoint || training->ranks->count > 1) {
    training->rows_hash = hash_rows(training, &training->data) ^ (training->data.slides != NULL);
    training->validation_hash = hash_rows(training, &training->validation);
  }
  training->steps = count_steps(training, &training->data);
  if (training->steps && description->has_config) description->provenance->had_fallback = true;
  if (training->options.resume) ingot_resume_history(training);
  start_model(run);
  return run;
}

void ingot_training_run(Run *run) {
  Training *training = run->training;
  training->rewind = ingot_rewind_new(training, take_step, run);
  if (training->ranks->leads) {
    run->log = ingot_log_open(training);
    run->saver = ingot_saver_new(training);
  }
  if (training->options.checkpoint) ingot_defer_interrupts();
  if (!ingot_try(training->context, train, run)) fail_keeping_work(run);
  ingot_ranks_leave(training->ranks);
  if (!training->ranks->leads) return;
  ingot_log_keep(run->log);
  if (training->options.save) ingot_save_weights(run->saver);
  training->watch(training->watcher, 0);
  if (training->options.plot) ingot_write_plot(training);
  ingot_log_close(run->log);
}
