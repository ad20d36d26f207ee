/* `ingot run`: predictions, a batch at a time. */
#include "cli/predictions.h"

void ingot_command_run(Job *job) {
  ingot_job_open_script(job);
  Predictions *predictions = ingot_predictions_plan(job);
  Dataset dataset = ingot_dataset_open(job, ENTRY_PREDICT, INT64_MAX);
  ingot_job_start(job, dataset.traces, 2, (double)dataset.batch_count);

  void **values = ingot_job_outputs(job, dataset.traces[0]);
  ingot_predictions_start(predictions, &dataset);
  for (int64_t batch = 0; batch < dataset.batch_count; batch++)
    ingot_predictions_add(predictions, values, ingot_dataset_call(job, &dataset, batch, values));
  ingot_predictions_commit(predictions);
}
