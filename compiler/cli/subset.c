/* Training and validation rows, from two sets of files or from one that is split. */
#include "cli/subset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static Subset subset_of(Job *job, const Dataset *whole, const int64_t *members, int64_t rows) {
  Subset subset = {*whole, members};
  Dataset *dataset = &subset.dataset;
  dataset->rows = rows;
  dataset->batch_rows = ingot_min(job->description->batch, rows);
  dataset->batch_count = ingot_ceil_div(rows, job->description->batch);
  dataset->traces[0] = dataset->traces[1] = NULL;
  if (members) dataset->order = ingot_duplicate(job->context, members, (size_t)rows, sizeof *members);
  return subset;
}

/* A model that mixes rows is evaluated on whole batches only. */
static int64_t rows_to_hold_out(Job *job, const Dataset *whole) {
  int64_t unit = job->description->mixes_rows ? job->description->batch : 1;
  int64_t rows = unit * ingot_max(1, llround(job->options.validation_split * (double)whole->rows / (double)unit));
  if (rows >= whole->rows)
    ingot_fail(job->context, "%s: --validation-split leaves none of its %" PRId64 " rows to train on",
               whole->arrays[0].name, whole->rows);
  return rows;
}

/* Holds out the last rows of an order that no epoch has. Both parts keep the order of the file. */
static void split(Training *training, Dataset *whole) {
  Job *job = training->job;
  int64_t held = rows_to_hold_out(job, whole), kept = whole->rows - held;
  if (!job->options.no_shuffle) ingot_dataset_shuffle(whole, (uint32_t)job->options.seed, UINT32_MAX);
  bool *is_held = NEW(job->context, bool, whole->rows);
  for (int64_t i = kept; i < whole->rows; i++)
    is_held[whole->order[i]] = true;
  int64_t *members = whole->order, next[] = {0, kept};
  for (int64_t row = 0; row < whole->rows; row++)
    members[next[is_held[row]]++] = row;
  training->data = subset_of(job, whole, members, kept);
  training->validation = subset_of(job, whole, members + kept, held);
}

/* FILE or FILE:PART. */
static bool names_a_file(Job *job, const char *value) {
  const char *colon = strrchr(value, ':');
  return !access(value, F_OK) ||
         (colon && !access(ingot_format(job->context, "%.*s", (int)(colon - value), value), F_OK));
}

/* Targets that are columns are the same columns in the validation file. */
static Dataset open_validation_files(Job *job) {
  const Options given = job->options;
  for (int i = 0; i < given.targets.count && !given.validation_targets.count; i++) {
    const char *value = given.targets.items[i], *after_key = strchr(value, '=');
    if (names_a_file(job, value) || (after_key && names_a_file(job, after_key + 1)))
      ingot_job_misuse(job, "--validation-target FILE is missing");
  }
  job->options.inputs = given.validation_inputs;
  if (given.validation_targets.count) job->options.targets = given.validation_targets;
  job->reads_validation = true;
  Dataset dataset = ingot_dataset_open(job, ENTRY_EVALUATE, 0);
  job->reads_validation = false;
  job->options = given;
  return dataset;
}

/* One archive may hold both sets of rows, and then the array that a target usually takes is the training rows'. */
static void require_own_targets(Job *job, const Dataset *training, const Dataset *validation) {
  if (job->options.validation_targets.count || !strcmp(training->arrays[0].name, validation->arrays[0].name)) return;
  for (int port = job->description->inputs.count; port < training->count; port++)
    if (!strcmp(training->arrays[port].name, validation->arrays[port].name))
      ingot_job_misuse(job, "--validation-target FILE is missing");
}

/* Gives each row of the batch a stretch of the sequence, so that it goes on in every batch where it left off. */
static void order_for_carry(Job *job, Dataset *dataset) {
  const int64_t *windows = ingot_duplicate(job->context, dataset->order, (size_t)dataset->rows, sizeof *windows);
  for (int64_t row = 0; row < dataset->batch_rows; row++)
    for (int64_t position = row; position < dataset->rows; position += dataset->batch_rows)
      dataset->order[position] = *windows++;
}

void ingot_open_subsets(Training *training) {
  Job *job = training->job;
  Dataset whole = ingot_dataset_open(job, ENTRY_TRAIN, 0);
  training->data = subset_of(job, &whole, NULL, whole.rows);
  if (job->options.validation_split > 0) split(training, &whole);
  if (job->description->stream.carry && whole.is_sequence) order_for_carry(job, &training->data.dataset);
  if (!job->options.validation_inputs.count) return;
  Dataset validation = open_validation_files(job);
  require_own_targets(job, &whole, &validation);
  training->validation = subset_of(job, &validation, NULL, validation.rows);
}

void ingot_subset_shuffle(Subset *subset, uint32_t seed, int64_t epoch) {
  Dataset *dataset = &subset->dataset;
  ingot_dataset_shuffle(dataset, seed, epoch);
  for (int64_t i = 0; subset->members && i < dataset->rows; i++)
    dataset->order[i] = subset->members[dataset->order[i]];
}

int64_t ingot_subset_batch_rows(const Subset *subset, int64_t batch) {
  return ingot_min(subset->dataset.batch_rows, subset->dataset.rows - batch * subset->dataset.batch_rows);
}

void ingot_subset_call(Job *job, const Subset *subset, const Trace *trace, int64_t first, void *const *outputs) {
  Dataset one_batch = subset->dataset;
  one_batch.order += first;
  one_batch.rows = one_batch.batch_rows = trace->rows;
  one_batch.traces[0] = trace;
  ingot_dataset_call(job, &one_batch, 0, outputs);
}
