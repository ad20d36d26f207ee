/* Adds up batches, and then ranks. */
#include "train/evaluation.h"

#include <math.h>
#include <string.h>

enum { SUM_LOSS, SUM_WEIGHT, SUM_CORRECT, SUM_LABELLED, SUM_METRICS };

Evaluation *ingot_evaluation_new(Model *model, const Entry *entry, const Dataset *dataset, bool brief) {
  Context *context = model->context;
  Evaluation *evaluation = NEW(context, Evaluation, 1);
  *evaluation = (Evaluation){.dataset = dataset,
                             .call = ingot_prepare_batches(model, entry, dataset),
                             .scores = ingot_scores_new(context, entry, brief),
                             .outputs = ingot_new_arrays(context, &entry->outputs, dataset->batch_rows)};
  evaluation->sums = NEW(context, double, SUM_METRICS + evaluation->call->metric_count);
  if (evaluation->call->metric_count == entry->metrics.count || dataset->batch_count == 1) return evaluation;
  const Trace *trace = ingot_script_trace(model->script, entry, entry->rows, &context->error);
  ingot_require(context, trace);
  evaluation->formula = ingot_read_formula(context, trace->outputs.items[0].node);
  return evaluation;
}

static void add_batch(Evaluation *evaluation, int64_t batch) {
  const Dataset *dataset = evaluation->dataset;
  Call *call = evaluation->call;
  double *sums = evaluation->sums;
  int64_t first = batch * dataset->batch_rows, rows = ingot_rows_of_batch(dataset, batch);
  ingot_seek_row(call->model, first);
  ingot_feed(call, dataset, first, rows, evaluation->outputs);
  if (call->weight != 0 && !isfinite(call->loss) && isfinite(sums[SUM_LOSS])) {
    ingot_seek_row(call->model, first);
    ingot_diagnose(call, DIAGNOSIS_FLOPS, &evaluation->diagnosis);
  }
  if (call->weight != 0) sums[SUM_LOSS] += (double)call->loss * call->weight;
  sums[SUM_WEIGHT] += call->weight;
  for (int i = 0; i < call->metric_count; i++)
    sums[SUM_METRICS + i] += call->metrics[i] * (double)rows;
  ingot_scores_add(evaluation->scores, dataset->batch + call->entry->inputs.count, evaluation->outputs, rows);
}

/* The metrics that follow the script's are the terms of a loss that does not add up as a mean. */
static double whole_loss(const Evaluation *evaluation) {
  const Call *call = evaluation->call;
  const double *sums = evaluation->sums;
  int first = call->entry->metrics.count, count = call->metric_count - first;
  if (!evaluation->formula.terms.count) return sums[SUM_LOSS] / sums[SUM_WEIGHT];
  double *terms = evaluation->sums + SUM_METRICS + first;
  for (int i = 0; i < count; i++)
    terms[i] /= (double)evaluation->dataset->rows;
  return ingot_formula_value(&evaluation->formula, terms);
}

void ingot_evaluate(Evaluation *evaluation, const Ranks *ranks) {
  Context *context = evaluation->call->model->context;
  const NameList *metrics = &evaluation->call->entry->metrics;
  Scores *scores = evaluation->scores;
  size_t count = SUM_METRICS + (size_t)evaluation->call->metric_count;
  double *sums = memset(evaluation->sums, 0, count * sizeof *sums);
  scores->correct = scores->labelled = 0;
  for (int64_t batch = ranks ? ranks->rank : 0; batch < evaluation->dataset->batch_count;
       batch += ranks ? ranks->count : 1)
    add_batch(evaluation, batch);
  sums[SUM_CORRECT] = scores->correct;
  sums[SUM_LABELLED] = scores->labelled;
  if (ranks) ingot_ranks_sum_doubles(ranks, sums, count);
  scores->correct = sums[SUM_CORRECT];
  scores->labelled = sums[SUM_LABELLED];

  evaluation->weight = sums[SUM_WEIGHT];
  evaluation->results.count = 0;
  PUSH(context, evaluation->results, (Result){"loss", whole_loss(evaluation), false, NULL});
  ingot_scores_report(scores, &evaluation->results);
  for (int i = 0; i < metrics->count; i++)
    if (evaluation->call->entry->has_loss || strcmp(metrics->items[i], "loss") != 0)
      PUSH(context, evaluation->results,
           (Result){metrics->items[i], sums[SUM_METRICS + i] / (double)evaluation->dataset->rows, false, NULL});
}
