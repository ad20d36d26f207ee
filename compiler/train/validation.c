/* Validation, and the record of the best weights. */
#include "train/validation.h"

#include "train/evaluation.h"
#include "train/rewind.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct Validator {
  Training *training;
  Evaluation *evaluation;
  NameList names; /* of its results in the log */
};

Validator *ingot_validator_new(Training *training) {
  if (!training->validation.rows) return NULL;
  Validator *validator = NEW(training->context, Validator, 1);
  validator->training = training;
  validator->evaluation =
      ingot_evaluation_new(training->model, training->entry->evaluation, &training->validation, true);
  return validator;
}

bool ingot_validation_is_due(const Training *training) {
  int64_t every = training->options.validate_every;
  return training->history.step % (every == NOT_GIVEN ? training->data.batch_count : every) == 0;
}

/* Weights that no update has changed since the last validation, or since the start, are not judged. */
static void track_best(Training *training) {
  History *history = &training->history;
  Executable *executable = training->model->executable;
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
  History *history = &training->history;
  Evaluation *evaluation = validator->evaluation;
  ingot_evaluate(evaluation, training->ranks);
  if (evaluation->weight == 0)
    ingot_fail(training->context, "%s: the loss ignores every target of the validation rows",
               training->validation.arrays[0].name);
  double loss = evaluation->results.items[0].number;
  training->diverged = !isfinite(loss);
  if (training->diverged)
    ingot_fail(training->context,
               "%s: step %" PRId64 ": the validation loss is %s; %slook for such values in its data, or lower --lr",
               training->model->description->file, history->step, isnan(loss) ? "NaN" : "infinite",
               ingot_explain_loss(training, &evaluation->diagnosis));
  history->validation_loss = loss;
  ingot_curve_add(&history->validation_losses, history->step, loss);
  if (training->options.patience != NOT_GIVEN) track_best(training);
  for (int i = 0; i < evaluation->results.count; i++) {
    Result *result = &evaluation->results.items[i];
    if (i == validator->names.count)
      PUSH(training->context, validator->names, ingot_format(training->context, "validation_%s", result->name));
    result->name = validator->names.items[i];
  }
  ingot_log_validation(log, &evaluation->results);
}

bool ingot_patience_has_run_out(const Training *training) {
  int64_t patience = training->options.patience;
  return patience != NOT_GIVEN && training->history.checks_since_best >= patience;
}
