/* `ingot eval`: the loss, the script's metrics and the scores of the predictions, over all rows. */
#include "cli/dataset.h"
#include "cli/scores.h"

#include <string.h>

static ResultList evaluate(Job *job, Dataset *dataset, Scores *scores) {
  const Description *description = job->description;
  int metrics = description->metrics.count;
  void **outputs = ingot_job_outputs(job, dataset->traces[0]);
  double loss_sum = 0, weight_sum = 0, *metric_sums = NEW(job->context, double, metrics);
  for (int64_t batch = 0; batch < dataset->batch_count; batch++) {
    int64_t rows = ingot_dataset_call(job, dataset, batch, outputs);
    double weight = *(float *)outputs[PORT_WEIGHT];
    if (weight != 0) loss_sum += *(float *)outputs[PORT_LOSS] * weight;
    weight_sum += weight;
    for (int i = 0; i < metrics; i++)
      metric_sums[i] += *(float *)outputs[PORT_METRICS + i] * (double)rows;
    ingot_scores_add(scores, dataset->batch + description->inputs.count, outputs + PORT_METRICS + metrics, rows);
  }

  ResultList results = {0};
  PUSH(job->context, results, (Result){"rows", (double)dataset->rows, true, NULL});
  PUSH(job->context, results, (Result){"loss", loss_sum / weight_sum, false, NULL});
  ResultList own = {0};
  ingot_scores_report(scores, &own);
  for (int i = 0; i < own.count; i++)
    if (!ingot_has_metric(description, own.items[i].name)) PUSH(job->context, results, own.items[i]);
  for (int i = 0; i < metrics; i++)
    PUSH(job->context, results,
         (Result){description->metrics.items[i], metric_sums[i] / (double)dataset->rows, false, NULL});
  return results;
}

void ingot_command_eval(Job *job) {
  ingot_job_open_script(job);
  if (!job->description->has_loss)
    ingot_fail(job->context, "%s: the model has no loss to evaluate; add one such as %s", job->description->file,
               ingot_job_loss_example(job));
  Dataset dataset = ingot_dataset_open(job, ENTRY_EVALUATE, INT64_MAX);
  ingot_job_start(job, dataset.traces, 2, (double)dataset.batch_count);
  Scores *scores = ingot_scores_new(job);
  ResultList results = evaluate(job, &dataset, scores);
  if (job->options.json) {
    Text line = {.context = job->context};
    ingot_append_record(job, &line, results.items, results.count);
    printf("%.*s%s}\n", (int)(line.size - strlen("}\n")), line.bytes, ingot_confusion_json(scores));
    return;
  }
  for (const Result *result = results.items; result < results.items + results.count; result++)
    printf("%-9s %.*g\n", result->name, result->whole ? 17 : 6, result->number);
  ingot_print_confusion(scores);
}
