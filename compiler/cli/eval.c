/* `ingot eval`: the loss, the script's metrics and a classifier's accuracy, over all rows. */
#include "cli/dataset.h"
#include "cli/record.h"

#include <math.h>
#include <string.h>

/* A target of class labels, and the output that scores its classes along the last axis. */
typedef struct {
  int target, output; /* indices among the description's; -1 if the model is not a classifier */
  int64_t correct, labelled;
} Classifier;

static bool scores_labels(const Field *output, const Field *target) {
  const Shape *row = &output->row;
  return target->classes && output->type == TYPE_FLOAT && row->rank && row->extent[row->rank - 1] == target->classes &&
         ingot_shape_size(row) == ingot_shape_size(&target->row) * target->classes;
}

/* Of several pairs that fit, only one that shares a key is taken. */
static Classifier find_classifier(const Description *description) {
  Classifier found = {-1, -1, 0, 0};
  int pairs = 0;
  for (int t = 0; t < description->targets.count; t++)
    for (int o = 0; o < description->outputs.count; o++) {
      const Field *target = &description->targets.items[t], *output = &description->outputs.items[o];
      if (!scores_labels(output, target)) continue;
      found = (Classifier){t, o, 0, 0};
      if (target->key && output->key && !strcmp(target->key, output->key)) return found;
      pairs++;
    }
  return pairs == 1 ? found : (Classifier){-1, -1, 0, 0};
}

/* The first of the largest, with NaN above all, as in torch.argmax. */
static int64_t best_class(const float *scores, int64_t classes) {
  int64_t best = 0;
  for (int64_t i = 1; i < classes && !isnan(scores[best]); i++)
    if (!(scores[i] <= scores[best])) best = i;
  return best;
}

/* A label that is out of range, and was let through, is one that the loss ignores. */
static void score_batch(Classifier *classifier, const Field *target, const int32_t *labels, const float *scores,
                        int64_t rows) {
  for (int64_t i = 0, count = rows * ingot_shape_size(&target->row); i < count; i++) {
    if (labels[i] < 0 || labels[i] >= target->classes) continue;
    classifier->labelled++;
    classifier->correct += best_class(scores + i * target->classes, target->classes) == labels[i];
  }
}

static ResultList evaluate(Job *job, Dataset *dataset) {
  const Description *description = job->description;
  int metrics = description->metrics.count;
  void **outputs = ingot_job_outputs(job, dataset->traces[0]);
  Classifier classifier = find_classifier(description);
  double loss_sum = 0, weight_sum = 0, *metric_sums = NEW(job->context, double, metrics);
  for (int64_t batch = 0; batch < dataset->batch_count; batch++) {
    int64_t rows = ingot_dataset_call(job, dataset, batch, outputs);
    double weight = *(float *)outputs[PORT_WEIGHT];
    if (weight != 0) loss_sum += *(float *)outputs[PORT_LOSS] * weight;
    weight_sum += weight;
    for (int i = 0; i < metrics; i++)
      metric_sums[i] += *(float *)outputs[PORT_METRICS + i] * (double)rows;
    if (classifier.target >= 0)
      score_batch(&classifier, &description->targets.items[classifier.target],
                  dataset->batch[description->inputs.count + classifier.target],
                  outputs[PORT_METRICS + metrics + classifier.output], rows);
  }

  ResultList results = {0};
  PUSH(job->context, results, (Result){"rows", (double)dataset->rows, true, NULL});
  PUSH(job->context, results, (Result){"loss", loss_sum / weight_sum, false, NULL});
  if (classifier.labelled)
    PUSH(job->context, results,
         (Result){"accuracy", (double)classifier.correct / (double)classifier.labelled, false, NULL});
  for (int i = 0; i < metrics; i++)
    PUSH(job->context, results,
         (Result){description->metrics.items[i], metric_sums[i] / (double)dataset->rows, false, NULL});
  return results;
}

void ingot_command_eval(Job *job) {
  ingot_job_open_script(job);
  if (!ingot_job_has_weights(job)) ingot_job_misuse(job, "--weights FILE is missing");
  if (!job->description->has_loss)
    ingot_fail(job->context, "%s: the model has no loss to evaluate; add one such as loss = nn.mse()",
               job->description->file);
  Dataset dataset = ingot_dataset_open(job, ENTRY_EVALUATE, INT64_MAX);
  ingot_job_start(job, dataset.traces, 2, (double)dataset.batch_count);
  ResultList results = evaluate(job, &dataset);
  if (job->options.json) {
    ingot_print_record(job, results.items, results.count);
    return;
  }
  for (const Result *result = results.items; result < results.items + results.count; result++)
    printf("%-9s %.*g\n", result->name, result->whole ? 17 : 6, result->number);
}
