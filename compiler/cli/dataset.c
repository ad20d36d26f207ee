/* Ties data to a model's fields, checks it before any work starts, and feeds it in batches. */
#include "cli/dataset.h"

#include "cli/ports.h"
#include "cli/sources.h"
#include "cli/tokens.h"

#include <inttypes.h>
#include <string.h>

static const char *list_keys(Context *context, const FieldList *fields) {
  const char *keys = fields->items[0].key;
  for (int i = 1; i < fields->count; i++)
    keys = ingot_format(context, "%s, %s", keys, fields->items[i].key);
  return keys;
}

/* Takes the key off `value`. The key may be left out where there is only one field. */
static int match_field(Job *job, const char *option, const char **value, const FieldList *fields) {
  for (int i = 0; i < fields->count && fields->items[i].key; i++) {
    size_t length = strlen(fields->items[i].key);
    if (strncmp(*value, fields->items[i].key, length) != 0 || (*value)[length] != '=') continue;
    *value += length + 1;
    if (!**value) ingot_job_misuse(job, "%s %s= needs a file", option, fields->items[i].key);
    return i;
  }
  if (fields->count == 1) return 0;
  if (!fields->count) ingot_job_misuse(job, "the model takes no %s", option);
  ingot_job_misuse(job, "%s takes KEY=FILE with one of the model's keys (%s), not '%s'", option,
                   list_keys(job->context, fields), *value);
}

const char **ingot_match_files(Job *job, const char *option, const TextList *values, const FieldList *fields) {
  const char **paths = NEW(job->context, const char *, fields->count);
  for (int i = 0; i < values->count; i++) {
    const char *path = values->items[i];
    int field = match_field(job, option, &path, fields);
    if (paths[field]) ingot_job_misuse(job, "%s is given twice, as '%s' and as '%s'", option, paths[field], path);
    paths[field] = path;
  }
  return paths;
}

static void take_script_data(Job *job, Dataset *dataset) {
  ScriptData data = {0};
  ingot_job_require(job, ingot_script_data(job->script, &data, &job->error));
  for (int i = 0; i < dataset->count; i++) {
    const Field *field = ingot_port_field(job->description, i);
    dataset->arrays[i] = (Array){.name = ingot_format(job->context, "%s: data", job->description->file),
                                 .element = field->type == TYPE_FLOAT ? ELEMENT_F32 : ELEMENT_I32,
                                 .rows = data.rows,
                                 .row = field->row,
                                 .bytes = data.arrays[i]};
  }
}

static void check_array(Job *job, const Dataset *dataset, int port) {
  Context *context = job->context;
  const Array *array = &dataset->arrays[port];
  const Field *field = ingot_port_field(job->description, port);
  if (!ingot_array_fits(array, &field->row)) {
    bool is_one_row = array->rows * ingot_shape_size(&array->row) == ingot_shape_size(&field->row);
    ingot_fail(context, "%s: its rows are %s but the model's %s%s%s needs %s%s", array->name,
               ingot_shape_text(context, &array->row), port < job->description->inputs.count ? "input" : "target",
               field->key ? "." : "", field->key ? field->key : "", ingot_shape_text(context, &field->row),
               is_one_row ? "; a single row needs a first axis of size 1" : "");
  }
  if (array->rows != dataset->rows)
    ingot_fail(context, "%s: it has %" PRId64 " rows but %s has %" PRId64, array->name, array->rows,
               dataset->arrays[0].name, dataset->rows);
  ingot_job_require(job, ingot_array_check(array, field->type, &job->error));
}

static void check_indices(Job *job, const Dataset *dataset, int port) {
  const Array *array = &dataset->arrays[port];
  IndexRange range = ingot_port_range(job, dataset->traces[0], port);
  int64_t width = ingot_shape_size(&array->row);
  for (int64_t i = 0; range.limit && i < array->rows * width; i++) {
    double value = ingot_array_value(array, i);
    bool allowed = value >= 0 && value < (double)range.limit;
    for (int j = 0; !allowed && j < range.special.count; j++)
      allowed = value == range.special.items[j];
    if (!allowed)
      ingot_fail(job->context, "%s: row %" PRId64 ": %s %.0f is outside the model's range, 0 to %" PRId64, array->name,
                 i / width, port < job->description->inputs.count ? "index" : "label", value, range.limit - 1);
  }
}

static void plan_batches(Job *job, Dataset *dataset, EntryKind kind, int64_t batch_limit) {
  int64_t batch = job->description->batch, rest = dataset->rows % batch;
  if (rest && kind != ENTRY_TRAIN && job->description->mixes_rows)
    ingot_fail(job->context,
               "%s: its %" PRId64 " rows are not whole batches of %" PRId64
               ", which a model that mixes rows needs; choose another --batch",
               dataset->arrays[0].name, dataset->rows, batch);
  dataset->batch_rows = dataset->rows ? ingot_min(batch, dataset->rows) : batch;
  dataset->batch_count = ingot_ceil_div(dataset->rows, batch);
  dataset->traces[0] = ingot_job_trace(job, kind, dataset->batch_rows);
  if (rest && dataset->batch_count > 1 && dataset->batch_count <= batch_limit)
    dataset->traces[1] = ingot_job_trace(job, kind, rest);
}

static void put_in_file_order(Dataset *dataset) {
  for (int64_t i = 0; i < dataset->rows; i++)
    dataset->order[i] = i;
}

Dataset ingot_dataset_open(Job *job, EntryKind kind, int64_t batch_limit) {
  const Description *description = job->description;
  bool with_targets = kind != ENTRY_PREDICT;
  Dataset dataset = {.count = description->inputs.count + (with_targets ? description->targets.count : 0)};
  dataset.trains = with_targets && kind != ENTRY_EVALUATE;
  dataset.arrays = NEW(job->context, Array, dataset.count);
  dataset.is_text = NEW(job->context, bool, dataset.count);
  if (description->has_data && !job->options.inputs.count && !job->options.targets.count)
    take_script_data(job, &dataset);
  else
    ingot_read_sources(job, &dataset);
  dataset.rows = dataset.arrays[0].rows;
  if (!dataset.rows && with_targets) ingot_fail(job->context, "%s: it has no rows", dataset.arrays[0].name);
  for (int i = 0; i < dataset.count; i++)
    check_array(job, &dataset, i);

  plan_batches(job, &dataset, kind, batch_limit);
  dataset.batch = NEW(job->context, void *, dataset.count);
  for (int i = 0; i < dataset.count; i++) {
    if (dataset.is_text[i]) ingot_check_vocabulary(job, dataset.traces[0], i, dataset.arrays[i].name);
    check_indices(job, &dataset, i);
    dataset.batch[i] = ingot_job_values(job, dataset.batch_rows * ingot_shape_size(&dataset.arrays[i].row));
  }
  dataset.order = NEW(job->context, int64_t, dataset.rows);
  put_in_file_order(&dataset);
  return dataset;
}

uint64_t ingot_next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

void ingot_dataset_shuffle(Dataset *dataset, uint32_t seed, int64_t epoch) {
  uint64_t key = (uint64_t)epoch << 32 | seed, state = ingot_next_random(&key);
  put_in_file_order(dataset);
  for (int64_t i = dataset->rows - 1; i > 0; i--) {
    uint64_t other = ingot_next_random(&state) % (uint64_t)(i + 1);
    int64_t row = dataset->order[other];
    dataset->order[other] = dataset->order[i];
    dataset->order[i] = row;
  }
}

static ingot_status call_on(Job *job, Dataset *dataset, const Trace *trace, const int64_t *rows, void *const *outputs) {
  for (int i = 0; i < dataset->count; i++)
    ingot_array_gather(&dataset->arrays[i], rows, trace->rows, ingot_port_field(job->description, i)->type,
                       dataset->batch[i]);
  return ingot_executable_call(job->executable, trace, (const void *const *)dataset->batch, outputs, job->pool,
                               &job->error);
}

/* An index that the model computes cannot be checked beforehand. Its row is found by bisection, on batches that repeat
 * some of the rows. These calls may change the model, which is not used again. */
static _Noreturn void fail_at_bad_row(Job *job, Dataset *dataset, const Trace *trace, const int64_t *rows,
                                      void *const *outputs) {
  int64_t *repeated = NEW(job->context, int64_t, trace->rows);
  for (int64_t count = trace->rows; count > 1;) {
    int64_t half = count / 2;
    for (int64_t i = 0; i < trace->rows; i++)
      repeated[i] = rows[i % half];
    bool in_first_half = call_on(job, dataset, trace, repeated, outputs) == INGOT_ERROR_INDEX;
    rows += in_first_half ? 0 : half;
    count = in_first_half ? half : count - half;
  }
  const char *suspects = NULL;
  for (int i = 0; i < dataset->count; i++) {
    const char *name = dataset->arrays[i].name;
    if (ingot_port_field(job->description, i)->type != TYPE_INT) continue;
    suspects = suspects && strcmp(suspects, name) != 0 ? ingot_format(job->context, "%s or %s", suspects, name) : name;
  }
  ingot_fail(job->context, "%s: row %" PRId64 ": %s", suspects ? suspects : dataset->arrays[0].name, rows[0],
             ingot_status_text(INGOT_ERROR_INDEX));
}

int64_t ingot_dataset_call(Job *job, Dataset *dataset, int64_t batch, void *const *outputs) {
  int64_t first = batch * dataset->batch_rows;
  const Trace *trace = dataset->traces[dataset->rows - first < dataset->batch_rows];
  ingot_status status = call_on(job, dataset, trace, dataset->order + first, outputs);
  if (status == INGOT_ERROR_INDEX) fail_at_bad_row(job, dataset, trace, dataset->order + first, outputs);
  if (status != INGOT_OK) ingot_fail(job->context, "%s: %s", job->description->file, job->error.message);
  return trace->rows;
}
