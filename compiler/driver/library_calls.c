/* ingot.h: calling entries, and what goes with training. */
#include "driver/library.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A program may pass a bad batch and go on, so the search for the first NaN has to be quick. */
static const double DIAGNOSIS_FLOPS = 1e8;

static ingot_status refuse(const ingot_model *model, ingot_error *error, const char *cause, const char *detail) {
  ingot_report(error, "%s: %s%s", model->version->model->description->file, cause, detail);
  return INGOT_ERROR_ARGUMENT;
}

static Call *find_call(const ingot_model *model, const char *name) {
  const Model *own = model->version->model;
  for (int i = 0; name && i < own->calls.count; i++)
    if (!own->calls.items[i]->entry->starts && !strcmp(own->calls.items[i]->entry->name, name))
      return own->calls.items[i];
  return NULL;
}

static ingot_status refuse_entry(const ingot_model *model, const char *name, ingot_error *error) {
  const Model *own = model->version->model;
  if (!name) return refuse(model, error, "the entry's name is NULL", "");
  const Entry *entry = ingot_find_entry(own->description, name),
              *predict = ingot_find_entry(own->description, "predict");
  if (entry && entry->structs[STRUCT_TRAINER] && own->options.script.inference)
    return refuse(model, error, "the model cannot train, since it ", "was opened for inference");
  if (entry && entry->summary && !entry->starts)
    return refuse(model, error, "the model was opened without the entry ", name);
  if (own->options.script.freezes_all && !strcmp(name, "train_step"))
    return refuse(model, error, "quantized weights are compiled in, unless `entries` names ", name);
  if (!predict || strcmp(name, "train_step") != 0) return refuse(model, error, "the model has no entry ", name);
  return refuse(model, error, "the model cannot train, since it ",
                predict->evaluation ? "has no optimizer" : "has no loss");
}

static bool has_arrays(const void *const *arrays, const FieldList *fields) {
  for (int i = 0; i < fields->count; i++)
    if (fields->items[i].role != ROLE_INPUT_GRADIENT && (!arrays || !arrays[i])) return false;
  return true;
}

static ingot_status run(ingot_model *model, Call *call, const void *const *inputs, const void *const *targets,
                        void *const *outputs, size_t rows, ingot_error *error) {
  const Entry *entry = call->entry;
  if (rows > INT64_MAX) return refuse(model, error, "there are too many rows for ", entry->name);
  bool needs_arrays = rows && (entry->drive != DRIVE_STEPS || entry->gives_last_step);
  if (needs_arrays &&
      (!has_arrays(inputs, &entry->inputs) || !has_arrays((const void *const *)outputs, &entry->outputs) ||
       (entry->has_loss && !has_arrays(targets, &entry->targets))))
    return refuse(model, error, "an array is NULL in a call of ", entry->name);
  ingot_status status = ingot_call(call, inputs, targets, outputs, (int64_t)rows, error);
  if (entry->reports && (!status || status == INGOT_ERROR_NOT_FINITE)) model->version->reporter = call;
  Diagnosis diagnosis;
  if (status == INGOT_ERROR_NOT_FINITE && error && ingot_diagnose(call, DIAGNOSIS_FLOPS, &diagnosis))
    ingot_report(error, "%s: %s; %s", call->model->description->file, ingot_status_text(status),
                 diagnosis.text.message);
  return status;
}

ingot_status ingot_model_call(ingot_model *model, const char *entry, const void *const *inputs,
                              const void *const *targets, void *const *outputs, size_t rows, ingot_error *error) {
  Call *call = find_call(model, entry);
  return call ? run(model, call, inputs, targets, outputs, rows, error) : refuse_entry(model, entry, error);
}

ingot_status ingot_model_predict(ingot_model *model, const void *const *inputs, void *const *outputs, size_t rows,
                                 ingot_error *error) {
  Call *call = model->version->predict;
  return call ? run(model, call, inputs, NULL, outputs, rows, error) : refuse_entry(model, "predict", error);
}

ingot_status ingot_model_train_step(ingot_model *model, const void *const *inputs, const void *const *targets,
                                    float *loss, ingot_error *error) {
  ingot_status status = ingot_model_call(model, "train_step", inputs, targets, NULL, ingot_model_batch(model), error);
  if (loss && (!status || status == INGOT_ERROR_NOT_FINITE)) *loss = model->version->reporter->loss;
  return status;
}

float ingot_model_metric(const ingot_model *model, const char *key) {
  const Call *call = model->version->reporter ? model->version->reporter : find_call(model, "train_step");
  for (int i = 0; call && i < call->entry->metrics.count; i++)
    if (!strcmp(key, call->entry->metrics.items[i])) return call->metrics[i];
  return call && !strcmp(key, "loss") ? call->loss : NAN;
}

size_t ingot_model_position(const ingot_model *model, const char *stream) {
  const Call *call = find_call(model, stream);
  return call && call->entry->drive == DRIVE_STEPS ? (size_t)ingot_position(call) : 0;
}

ingot_pace ingot_model_pace(const ingot_model *model, const char *stream, int output) {
  const Call *call = find_call(model, stream);
  const Entry *entry = call ? call->entry : NULL;
  if (!entry || entry->drive != DRIVE_STEPS || output < 0 || output >= entry->outputs.count) return (ingot_pace){0};
  int64_t hop = ingot_call_hop(entry);
  return (ingot_pace){(size_t)entry->pace.latency, (size_t)hop,
                      (size_t)ingot_field_steps(entry, &entry->outputs.items[output], hop)};
}

void ingot_model_set_pool(ingot_model *model, ingot_pool *pool) {
  model->version->model->pool = pool;
}

ingot_status ingot_model_init(ingot_model *model, uint32_t seed, ingot_error *error) {
  if (model->options.weight_type != INGOT_F32)
    return refuse(model, error, "weights of a small type cannot be drawn again", "");
  return ingot_restart(model->version->model, STRUCT_COUNT, seed, error);
}

ingot_status ingot_model_seed(ingot_model *model, uint32_t seed, ingot_error *error) {
  return ingot_restart(model->version->model, STRUCT_WORKSPACE, seed, error);
}

ingot_status ingot_model_set_optimizer_rate(ingot_model *model, const char *optimizer, float rate, ingot_error *error) {
  const Model *own = model->version->model;
  if (!ingot_section_of(own, REGION_TRAINER).table.count) return refuse_entry(model, "train_step", error);
  if (!isfinite(rate) || rate < 0) return refuse(model, error, "the learning rate must be finite and not negative", "");
  const Optimizer *found = ingot_find_optimizer(own->description, optimizer);
  if (!found && optimizer) return refuse(model, error, "the model has no optimizer ", optimizer);
  if (!found) return refuse(model, error, "the model has several optimizers, so name one", "");
  *(float *)ingot_scalar(own, REGION_TRAINER, found->rate) = rate;
  return INGOT_OK;
}

ingot_status ingot_model_set_learning_rate(ingot_model *model, float rate, ingot_error *error) {
  return ingot_model_set_optimizer_rate(model, NULL, rate, error);
}

ingot_status ingot_model_get_gradients(const ingot_model *model, float *flat, ingot_error *error) {
  const Call *call = find_call(model, "zero_grad");
  if (!call) return refuse(model, error, "the model was opened without the entry ", "accumulate or backward");
  ingot_section sums = ingot_section_of(call->model, REGION_GRADIENTS);
  const float *denominator = ingot_scalar(call->model, REGION_GRADIENTS, "denominator");
  ingot_flat_read_gradients(ingot_section_of(call->model, REGION_PARAMS).table, sums.table, sums.memory,
                            call->entry->sums_loss ? 0 : *denominator, flat);
  return INGOT_OK;
}

ingot_status ingot_model_fit_statistics(ingot_model *model, const char *entry, const void *const *inputs,
                                        const void *const *targets, size_t rows, ingot_error *error) {
  const Call *call = find_call(model, entry);
  if (!call) return refuse_entry(model, entry, error);
  const Entry *own = call->entry;
  if (!own->structs[STRUCT_TRAINER] || !own->rows || own->first_phase)
    return refuse(model, error, "statistics are fitted to the rows of a step, not of ", entry);
  if (!has_arrays(inputs, &own->inputs) || (own->has_loss && !has_arrays(targets, &own->targets)))
    return refuse(model, error, "an array is NULL among the rows of ", entry);
  ingot_field_rows *fields = calloc((size_t)ingot_array_count(own) + 1, sizeof *fields);
  int count = 0;
  for (int i = 0; fields && i < ingot_array_count(own); i++) {
    const Field *field = ingot_field_at(own, i);
    if (ingot_needs_fit(own, i))
      fields[count++] =
          (ingot_field_rows){field->statistics, i < own->inputs.count ? inputs[i] : targets[i - own->inputs.count],
                             (size_t)ingot_shape_size(&field->row), (size_t)ingot_feature_run(field)};
  }
  ingot_section weights = ingot_model_weights(model);
  ingot_status status =
      fields ? ingot_fit_statistics(weights.table, weights.memory, fields, count, rows) : INGOT_ERROR_MEMORY;
  free(fields);
  if (status)
    refuse(model, error, "cannot fit statistics: ",
           status == INGOT_ERROR_MEMORY ? "out of memory"
           : rows                       ? "a value is not finite"
                                        : "there are no rows");
  return status;
}
