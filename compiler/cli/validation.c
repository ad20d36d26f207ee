/* Validation, whose batches the ranks take in turn, and the record of the best weights. */
#include "cli/validation.h"

#include "cli/subset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct Validator {
  Training *training;
  const Trace *full, *last;
  void **outputs;
  double *sums;       /* one for each scalar port */
  ResultList results; /* the loss, then the metrics */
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
  validator->sums = NEW(job->context, double, PORT_METRICS + job->description->metrics.count);
  for (int i = -1; i < job->description->metrics.count; i++) {
    const char *name = ingot_format(job->context, "validation_%s", i < 0 ? "loss" : job->description->metrics.items[i]);
    PUSH(job->context, validator->results, (Result){.name = name});
  }
  return validator;
}

bool ingot_validation_is_due(const Training *training) {
  int64_t every = training->job->options.validate_every;
  return training->history.step % (every == NOT_GIVEN ? training->data.dataset.batch_count : every) == 0;
}

/* Averages as `ingot eval` does. */
static void measure(Validator *validator) {
  Training *training = validator->training;
  const Dataset *dataset = &training->validation.dataset;
  int ports = PORT_METRICS + training->job->description->metrics.count;
  double *sums = memset(validator->sums, 0, (size_t)ports * sizeof *sums);
  for (int64_t batch = training->ranks->rank; batch < dataset->batch_count; batch += training->ranks->count) {
    const Trace *trace = batch == dataset->batch_count - 1 ? validator->last : validator->full;
    ingot_subset_call(training->job, &training->validation, trace, batch * dataset->batch_rows, validator->outputs);
    double weight = *ingot_scalar(validator->outputs, PORT_WEIGHT);
    if (weight != 0) sums[PORT_LOSS] += *ingot_scalar(validator->outputs, PORT_LOSS) * weight;
    sums[PORT_WEIGHT] += weight;
    for (int port = PORT_METRICS; port < ports; port++)
      sums[port] += *ingot_scalar(validator->outputs, port) * (double)trace->rows;
  }
  ingot_ranks_sum_doubles(training->ranks, sums, (size_t)ports);
  if (sums[PORT_WEIGHT] == 0)
    ingot_fail(training->job->context, "%s: the loss ignores every target of the validation rows",
               dataset->arrays[0].name);
  validator->results.items[0].number = sums[PORT_LOSS] / sums[PORT_WEIGHT];
  for (int port = PORT_METRICS; port < ports; port++)
    validator->results.items[1 + port - PORT_METRICS].number = sums[port] / (double)dataset->rows;
}

static void track_best(Training *training) {
  History *history = &training->history;
  Model *model = training->job->model;
  history->checks_since_best++;
  if (history->best_step && history->validation_loss >= history->best_loss) return;
  history->best_step = history->step;
  history->best_loss = history->validation_loss;
  history->checks_since_best = 0;
  if (training->best_weights)
    memcpy(training->best_weights, ingot_model_memory(model, REGION_PARAMS), ingot_model_bytes(model, REGION_PARAMS));
}

void ingot_validate(Validator *validator, Log *log) {
  Training *training = validator->training;
  Job *job = training->job;
  History *history = &training->history;
  measure(validator);
  double loss = validator->results.items[0].number;
  if (!isfinite(loss))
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
