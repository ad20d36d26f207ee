/* Joins the readers of files to the driver. */
#include "train/feed.h"

#include "data/ranges.h"
#include "data/sources.h"

#include <inttypes.h>
#include <string.h>

static void take_script_data(Model *model, const Entry *entry, Dataset *dataset) {
  ScriptData data = {0};
  ingot_require(model->context, ingot_script_data(model->script, entry, &data, &model->context->error));
  for (int i = 0; i < dataset->count; i++) {
    const Field *field = ingot_field_at(entry, i);
    dataset->arrays[i] = (Array){.name = ingot_format(model->context, "%s: data", model->description->file),
                                 .element = field->type == TYPE_FLOAT ? ELEMENT_F32 : ELEMENT_I32,
                                 .rows = data.rows,
                                 .row = field->row,
                                 .bytes = data.arrays[i]};
  }
}

Dataset ingot_open_rows(Model *model, Reader *reader) {
  Context *context = model->context;
  const Entry *entry = reader->entry;
  Dataset dataset = ingot_dataset_new(reader);
  if (model->description->has_data && !reader->options.inputs.count && !reader->options.targets.count)
    take_script_data(model, entry, &dataset);
  else
    ingot_read_sources(reader, &dataset);
  ingot_dataset_settle(reader, &dataset);
  if (dataset.rows % entry->rows && !dataset.trains && entry->mixes_rows)
    ingot_fail(context,
               "%s: its %" PRId64 " rows are not whole batches of %" PRId64
               ", which a model that mixes rows needs; choose another --batch",
               dataset.arrays[0].name, dataset.rows, entry->rows);
  const Trace *trace = ingot_script_trace(model->script, entry, dataset.batch_rows, &context->error);
  ingot_require(context, trace);
  ingot_check_ranges(reader, &dataset, model->graph, trace);
  FieldList fields = {0};
  for (int i = 0; i < dataset.count; i++)
    PUSH(context, fields, *ingot_field_at(entry, i));
  dataset.batch = ingot_new_arrays(context, &fields, dataset.batch_rows);
  return dataset;
}

Call *ingot_prepare_batches(Model *model, const Entry *entry, const Dataset *dataset) {
  Call *call = ingot_prepare(model, entry, dataset->batch_rows);
  return ingot_last_rows(dataset) ? ingot_prepare(model, entry, ingot_last_rows(dataset)) : call;
}

static ingot_status call_on(Call *call, const Dataset *dataset, const int64_t *members, int64_t rows,
                            void *const *outputs) {
  const void *const *arrays = (const void *const *)dataset->batch;
  for (int i = 0; i < dataset->count; i++)
    ingot_array_gather(&dataset->arrays[i], members, rows, ingot_field_at(call->entry, i)->storage, dataset->batch[i]);
  return ingot_call(call, arrays, arrays + call->entry->inputs.count, outputs, rows, &call->model->context->error);
}

/* An index that the model computes cannot be checked beforehand. Its row is found by bisection, on batches that repeat
 * some of the rows. These calls may change the model, which is not used again, and no other rank takes part. */
static _Noreturn void fail_at_bad_row(Call *call, const Dataset *dataset, const int64_t *members, int64_t rows,
                                      void *const *outputs) {
  Context *context = call->model->context;
  int64_t *repeated = NEW(context, int64_t, rows);
  call->sum_shares = NULL;
  call->model->print = NULL;
  for (int64_t count = rows; count > 1;) {
    int64_t half = count / 2;
    for (int64_t i = 0; i < rows; i++)
      repeated[i] = members[i % half];
    bool in_first_half = call_on(call, dataset, repeated, rows, outputs) == INGOT_ERROR_INDEX;
    members += in_first_half ? 0 : half;
    count = in_first_half ? half : count - half;
  }
  const char *suspects = NULL;
  for (int i = 0; i < dataset->count; i++) {
    const char *name = dataset->arrays[i].name;
    if (ingot_field_at(call->entry, i)->type != TYPE_INT) continue;
    suspects = suspects && strcmp(suspects, name) != 0 ? ingot_format(context, "%s or %s", suspects, name) : name;
  }
  ingot_fail(context, "%s: row %" PRId64 ": %s", suspects ? suspects : dataset->arrays[0].name, members[0],
             ingot_status_text(INGOT_ERROR_INDEX));
}

bool ingot_feed(Call *call, const Dataset *dataset, int64_t first, int64_t rows, void *const *outputs) {
  ingot_status status = call_on(call, dataset, dataset->order + first, rows, outputs);
  if (status == INGOT_ERROR_INDEX) fail_at_bad_row(call, dataset, dataset->order + first, rows, outputs);
  if (status != INGOT_ERROR_NOT_FINITE) ingot_require_ok(call->model->context, status);
  return !status;
}
