/* `ingot eval`: the loss, the script's metrics and the scores of the predictions, over all rows. */
#include "cli/confusion.h"
#include "cli/job.h"
#include "train/evaluation.h"

#include <string.h>

void ingot_command_eval(Job *job) {
  ingot_job_open(job);
  const Entry *entry = ingot_job_choose(job, PURPOSE_EVALUATE);
  Dataset dataset = ingot_open_rows(job->model, &job->reader);
  Evaluation *evaluation = ingot_evaluation_new(job->model, entry, &dataset, false);
  ingot_job_start(job, ingot_call_flops(evaluation->call, dataset.rows));
  ingot_evaluate(evaluation, NULL);
  const char *diagnosis = evaluation->diagnosis.text.message;
  if (*diagnosis) fprintf(stderr, "%s: the loss is not finite; %s\n", job->description->file, diagnosis);
  ResultList results = {0};
  PUSH(job->context, results, (Result){"rows", (double)dataset.rows, true, NULL});
  for (int i = 0; i < evaluation->results.count; i++)
    PUSH(job->context, results, evaluation->results.items[i]);
  if (job->options.json) {
    Text line = {.context = job->context};
    ingot_append_record(&line, job->description->file, results.items, results.count);
    printf("%.*s%s}\n", (int)(line.size - strlen("}\n")), line.bytes, ingot_confusion_json(evaluation->scores));
    return;
  }
  for (const Result *result = results.items; result < results.items + results.count; result++)
    printf("%-9s %.*g\n", result->name, result->whole ? 17 : 6, result->number);
  ingot_print_confusion(evaluation->scores);
}
