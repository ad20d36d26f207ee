/* Validation, whose batches the ranks take in turn, and the record of the best weights. */
#include "cli/validation.h"

#include "cli/scores.h"
#include "cli/subset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* What is added up over batches and ranks. */
enum { SUM_LOSS, SUM_WEIGHT, SUM_CORRECT, SUM_LABELLED, SUM_METRICS };

struct Validator {
  Training *training;
  const Trace *full, *last;
  void **outputs;
  Pairing classifier;
  double *sums;
  ResultList results; /* the loss, a classifier's accuracy, then the metrics */
};

Validator *ingot_validator_new(Training *training, TraceList *traces) {
  Job *job = training->job;
  const Subset *rows = &training->validation;
  if (!rows->dataset.rows) return NULL;
  Validator *validator = NEW(job->context, Validator, 1);
  validator->training = training;
  validator->full = validator->last = ingot_job_trace(job, ENTRY_EVALUATE, rows->dataset.batch_rows);
  PUSH(job->context, *traces, validator->full);
  int64_t last_rows = ingot_subset_batch_rows(rows, rows->dataset.batch_count - 1);
  if (last_rows != rows->dataset.batch_rows) {
    validator->last = ingot_job_trace(job, ENTRY_EVALUATE, last_rows);
    PUSH(job->context, *traces, validator->last);
  }
  validator->outputs = ingot_job_outputs(job, validator->full);
  validator->sums = NEW(job->context, double, SUM_METRICS + job->description->metrics.count);
  validator->classifier = ingot_find_classifier(job->description);
  if (ingot_has_metric(job->description, "accuracy")) validator->classifier.target = -1;
  PUSH(job->context, validator->results, (Result){.name = "validation_loss"});
  if (validator->classifier.target >= 0)
    PUSH(job->context, validator->results, (Result){.name = "validation_accuracy"});
  for (int i = 0; i < job->description->metrics.count; i++)
    PUSH(job->context, validator->results,
         (Result){.name = ingot_format(job->context, "validation_%s", job->description->metrics.items[i])});
  return validator;
}

bool ingot_validation_is_due(const Training *training) {
  int64_t every = training->job->options.validate_every;
  return training->history.step % (every == NOT_GIVEN ? training->data.dataset.batch_count : every) == 0;
}

/* A label that is out of range is one that the loss ignores. */
static void count_correct(Validator *validator, int64_t rows) {
  const Description *description = validator->training->job->description;
  Pairing pair = validator->classifier;
  const Field *target = &description->targets.items[pair.target];
  const int32_t *labels = validator->training->validation.dataset.batch[description->inputs.count + pair.target];
  const float *scores = validator->outputs[PORT_METRICS + description->metrics.count + pair.output];
  for (int64_t i = 0, count = rows * ingot_shape_size(&target->row); i < count; i++) {
    if (labels[i] < 0 || labels[i] >= target->classes) continue;
    validator->sums[SUM_LABELLED]++;
    validator->sums[SUM_CORRECT] += ingot_best_class(scores + i * target->classes, target->classes) == labels[i];
  }
}

static void add_batch(Validator *validator, int64_t batch) {
  Job *job = validator->training->job;
  const Subset *rows = &validator->training->validation;
  const Trace *trace = batch == rows->dataset.batch_count - 1 ? validator->last : validator->full;
  ingot_subset_call(job, rows, trace, batch * rows->dataset.batch_rows, validator->outputs);
  double *sums = validator->sums, weight = *ingot_scalar(validator->outputs, PORT_WEIGHT);
  if (weight != 0) sums[SUM_LOSS] += *ingot_scalar(validator->outputs, PORT_LOSS) * weight;
  sums[SUM_WEIGHT] += weight;
  for (int i = 0; i < job->description->metrics.count; i++)
    sums[SUM_METRICS + i] += *ingot_scalar(validator->outputs, PORT_METRICS + i) * (double)trace->rows;
  if (validator->classifier.target >= 0) count_correct(validator, trace->rows);
}

/* Averages as `ingot eval` does. */
static void measure(Validator *validator) {
  Training *training = validator->training;
  const Dataset *dataset = &training->validation.dataset;
  size_t count = SUM_METRICS + (size_t)training->job->description->metrics.count;
  double *sums = memset(validator->sums, 0, count * sizeof *sums);
  for (int64_t batch = training->ranks->rank; batch < dataset->batch_count; batch += training->ranks->count)
    add_batch(validator, batch);
  ingot_ranks_sum_doubles(training->ranks, sums, count);
  if (sums[SUM_WEIGHT] == 0)
    ingot_fail(training->job->context, "%s: the loss ignores every target of the validation rows",
               dataset->arrays[0].name);
  Result *result = validator->results.items;
  (result++)->number = sums[SUM_LOSS] / sums[SUM_WEIGHT];
  if (validator->classifier.target >= 0) (result++)->number = sums[SUM_CORRECT] / sums[SUM_LABELLED];
  for (size_t i = SUM_METRICS; i < count; i++)
    (result++)->number = sums[i] / (double)dataset->rows;
}

/* Weights that no update has changed since the last validation, or since the start, are not judged. */
static void track_best(Training *training) {
  History *history = &training->history;
  Executable *executable = training->job->executable;
  if (training->updates == history->judged_updates) return;
  history->judged_updates = training->updates;
  history->checks_since_best++;
  if (history->best_step && history->validation_loss >= history->best_loss) return;
  history->best_step = history->step;
  history->best_loss = history->validation_loss;
  history->checks_since_best = 0;
  if (training->best_weights)
    memcpy(training->best_weights, ingot_executable_memory(executable, REGION_PARAMS),
           ingot_executable_bytes(executable, REGION_PARAMS));
}

void ingot_validate(Validator *validator, Log *log) {
  Training *training = validator->training;
  Job *job = training->job;
  History *history = &training->history;
  measure(validator);
  double loss = validator->results.items[0].number;
  training->diverged = !isfinite(loss);
  if (training->diverged)
    ingot_fail(job->context,
               "%s: step %" PRId64 ": the validation loss is %s; look for such values in its data, or lower --lr",
               job->description->file, history->step, isnan(loss) ? "NaN" : "infinite");
  history->validation_loss = loss;
  ingot_curve_add(&history->validation_losses, history->step, loss);
  if (job->options.patience != NOT_GIVEN) track_best(training);
  ingot_log_validation(log, &validator->results);
}

bool ingot_patience_has_run_out(const Training *training) {
  int64_t patience = training->job->options.patience;
  return patience != NOT_GIVEN && training->history.checks_since_best >= patience;
}
