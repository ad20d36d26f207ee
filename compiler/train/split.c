/* Training and validation rows, from two sets of files or from one that is split. */
#include "train/split.h"

#include "base/path.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A model that mixes rows is evaluated on whole batches only. */
static int64_t rows_to_hold_out(const Training *training, const Dataset *whole) {
  int64_t unit = training->entry->mixes_rows ? training->entry->rows : 1;
  int64_t rows = unit * ingot_max(1, llround(training->options.validation_split * (double)whole->rows / (double)unit));
  if (rows >= whole->rows)
    ingot_fail(training->context, "%s: --validation-split leaves none of its %" PRId64 " rows to train on",
               whole->arrays[0].name, whole->rows);
  return rows;
}

/* Holds out the last rows of an order that no epoch has. Both parts keep the order of the file. Windows that overlap
 * would leak into each other, so of those it holds out the last, and drops the ones before that reach into them. */
static void split(Training *training, const Reader *reader, Dataset *whole) {
  int64_t held = rows_to_hold_out(training, whole), kept = whole->rows - held;
  if (kept <= whole->overlap_rows)
    ingot_fail(training->context,
               "%s: --validation-split leaves no window to train on that does not overlap those held out",
               whole->arrays[0].name);
  Slides *slides = whole->slides;
  whole->slides = NULL;
  if (!training->options.no_shuffle && !whole->overlap_rows)
    ingot_dataset_shuffle(whole, ingot_seed_of(training), UINT32_MAX);
  bool *is_held = NEW(training->context, bool, whole->rows);
  for (int64_t i = kept; i < whole->rows; i++)
    is_held[whole->order[i]] = true;
  int64_t *members = whole->order, next[] = {0, kept};
  for (int64_t row = 0; row < whole->rows; row++)
    members[next[is_held[row]]++] = row;
  training->data = ingot_dataset_subset(reader, whole, members, kept - whole->overlap_rows);
  training->data.slides = slides;
  training->validation = ingot_dataset_subset(reader, whole, members + kept, held);
}

static bool names_a_file(const Training *training, const char *value) {
  return ingot_exists(ingot_file_part(training->context, value).path);
}

/* Targets that are columns are the same columns in the validation file. */
static Dataset open_validation_files(const Training *training, Reader reader) {
  const TrainOptions *options = &training->options;
  for (int i = 0; i < reader.options.targets.count && !options->validation_targets.count; i++) {
    const char *value = reader.options.targets.items[i], *after_key = strchr(value, '=');
    if (names_a_file(training, value) || (after_key && names_a_file(training, after_key + 1)))
      ingot_misuse(training->context, "--validation-target FILE is missing");
  }
  reader.entry = training->entry->evaluation;
  reader.options.inputs = options->validation_inputs;
  if (options->validation_targets.count) reader.options.targets = options->validation_targets;
  reader.options.is_validation = true;
  return ingot_open_rows(training->model, &reader);
}

/* One archive may hold both sets of rows, and then the array that a target usually takes is the training rows'. */
static void require_own_targets(const Training *training) {
  const Array *own = training->data.arrays, *others = training->validation.arrays;
  if (training->options.validation_targets.count || !strcmp(own[0].name, others[0].name)) return;
  for (int port = training->entry->inputs.count; port < training->data.count; port++)
    if (!strcmp(own[port].name, others[port].name))
      ingot_misuse(training->context, "--validation-target FILE is missing");
}

/* Gives each row of the batch a stretch of the sequence, so that it goes on in every batch where it left off. */
static void order_for_carry(const Training *training, Dataset *dataset) {
  const int64_t *windows = ingot_duplicate(training->context, dataset->order, (size_t)dataset->rows, sizeof *windows);
  for (int64_t row = 0; row < dataset->batch_rows; row++)
    for (int64_t position = row; position < dataset->rows; position += dataset->batch_rows)
      dataset->order[position] = *windows++;
}

void ingot_open_training_rows(Training *training, Reader *reader) {
  Dataset whole = training->data = ingot_open_rows(training->model, reader);
  if (training->options.validation_split > 0) split(training, reader, &whole);
  if (training->entry->reset && whole.is_sequence) order_for_carry(training, &training->data);
  if (!training->options.validation_inputs.count) return;
  training->validation = open_validation_files(training, *reader);
  require_own_targets(training);
}
