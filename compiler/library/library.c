/* The public functions of ingot.h. */
#include "library/instance.h"
#include "library/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { ROLE_COUNT = INGOT_OUTPUT + 1, RESULT_LOSS = 0, RESULT_METRICS = 2, ELEMENT_BYTES = 4 };

struct ingot_model {
  Context context; /* holds what outlasts a reload */
  const char *path;
  ingot_model_options options;
  ingot_field *fields[ROLE_COUNT];
  ingot_pool *pool;
  Instance instance;
  uint64_t stamp; /* of the instance's files, at the last attempt to load them */
};

/* Differs after any of the files is written, replaced or removed. */
static uint64_t stamp_files(const char *const *paths, int count) {
  uint64_t stamp = 0;
  for (int i = 0; i < count; i++) {
    struct stat status = {0};
    stat(paths[i], &status);
    const uint64_t facts[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    for (int fact = 0; fact < COUNT_OF(facts); fact++)
      stamp = (stamp + facts[fact] + 1) * 0x9e3779b97f4a7c15U;
  }
  return stamp;
}

static uint64_t stamp_instance(const Instance *instance) {
  return stamp_files(instance->description->dependencies.items, instance->description->dependencies.count);
}

static bool read_same_files(const Description *a, const Description *b) {
  bool same = a->dependencies.count == b->dependencies.count;
  for (int i = 0; same && i < a->dependencies.count; i++)
    same = !strcmp(a->dependencies.items[i], b->dependencies.items[i]);
  return same;
}

static ingot_field public_field(Context *context, const Field *field) {
  ingot_field result = {.key = field->key ? ingot_format(context, "%s", field->key) : NULL,
                        .type = field->type == TYPE_FLOAT ? INGOT_F32 : INGOT_I32,
                        .rank = field->row.rank,
                        .size = (size_t)ingot_shape_size(&field->row)};
  size_t *shape = NEW(context, size_t, field->row.rank);
  for (int axis = 0; axis < field->row.rank; axis++)
    shape[axis] = (size_t)field->row.extent[axis];
  result.shape = shape;
  return result;
}

static void open_model(void *argument) {
  ingot_model *model = argument;
  Context *context = &model->context;
  model->path = ingot_format(context, "%s", model->path);
  const char **defines = NEW(context, const char *, model->options.define_count);
  for (int i = 0; i < model->options.define_count; i++)
    defines[i] = ingot_format(context, "%s", model->options.defines[i]);
  model->options.defines = defines;

  ingot_error error;
  if (!ingot_instance_open(&model->instance, model->path, &model->options, &error))
    ingot_fail(context, "%s", error.message);
  model->stamp = stamp_instance(&model->instance);
  for (ingot_role role = INGOT_INPUT; role <= INGOT_OUTPUT; role++) {
    const FieldList *fields = ingot_instance_fields(&model->instance, role);
    model->fields[role] = NEW(context, ingot_field, fields->count);
    for (int i = 0; i < fields->count; i++)
      model->fields[role][i] = public_field(context, &fields->items[i]);
  }
}

/* NULL if there is nothing wrong with them. */
static const char *fault_in(const ingot_model_options *options) {
  if (options->batch > INT32_MAX) return "the batch is more than 2147483647 rows";
  if (!(options->script_timeout >= 0)) return "script_timeout must be 0 or more";
  if (options->define_count < 0) return "define_count is negative";
  for (int i = 0; i < options->define_count; i++)
    if (!options->defines || !options->defines[i]) return "there are fewer defines than define_count";
  return NULL;
}

const char *ingot_version(void) {
  return INGOT_VERSION;
}

ingot_model *ingot_model_open(const char *path, const ingot_model_options *options, ingot_error *error) {
  const char *fault = !path ? "the path is NULL" : options ? fault_in(options) : NULL;
  if (fault) {
    ingot_report(error, "ingot_model_open: %s", fault);
    return NULL;
  }
  ingot_model *model = calloc(1, sizeof *model);
  if (!model) {
    ingot_report(error, "%s: out of memory", path);
    return NULL;
  }
  model->path = path;
  if (options) model->options = *options;
  if (ingot_try(&model->context, open_model, model)) return model;
  ingot_report(error, "%s", model->context.error.message);
  ingot_model_close(model);
  return NULL;
}

void ingot_model_close(ingot_model *model) {
  if (!model) return;
  ingot_instance_close(&model->instance);
  ingot_context_free(&model->context);
  free(model);
}

int ingot_model_field_count(const ingot_model *model, ingot_role role) {
  return (unsigned)role < ROLE_COUNT ? ingot_instance_fields(&model->instance, role)->count : 0;
}

const ingot_field *ingot_model_field(const ingot_model *model, ingot_role role, int index) {
  return index >= 0 && index < ingot_model_field_count(model, role) ? &model->fields[role][index] : NULL;
}

size_t ingot_model_batch(const ingot_model *model) {
  return (size_t)model->instance.description->batch;
}

void ingot_model_set_pool(ingot_model *model, ingot_pool *pool) {
  model->pool = pool;
}

ingot_status ingot_model_init(ingot_model *model, uint32_t seed, ingot_error *error) {
  return ingot_instance_init(&model->instance, seed, error);
}

ingot_section ingot_model_weights(ingot_model *model) {
  return ingot_instance_weights(&model->instance);
}

ingot_status ingot_model_load(ingot_model *model, const char *path, ingot_error *error) {
  return ingot_instance_load(&model->instance, path, model->options.seed, error);
}

ingot_status ingot_model_save(const ingot_model *model, const char *path, ingot_error *error) {
  return ingot_instance_save(&model->instance, path, error);
}

static ingot_status call(ingot_model *model, const Trace *trace, ingot_error *error) {
  Instance *instance = &model->instance;
  ingot_error cause;
  ingot_status status =
      ingot_executable_call(instance->executable, trace, instance->inputs, instance->outputs, model->pool, &cause);
  if (status) ingot_report(error, "%s: %s", instance->description->file, cause.message);
  return status;
}

ingot_status ingot_model_predict(ingot_model *model, const void *const *inputs, void *const *outputs, size_t rows,
                                 ingot_error *error) {
  Instance *instance = &model->instance;
  const Description *description = instance->description;
  size_t batch = ingot_model_batch(model);
  if (rows % batch && !instance->predict_row) {
    ingot_report(error, "%s: the model's rows depend on each other, so it takes whole batches of %zu, not %zu rows",
                 description->file, batch, rows);
    return INGOT_ERROR_ARGUMENT;
  }
  ingot_status status = INGOT_OK;
  for (size_t row = 0; row < rows && !status;) {
    const Trace *trace = rows - row >= batch ? instance->predict_batch : instance->predict_row;
    for (int i = 0; i < description->inputs.count; i++)
      instance->inputs[i] = (const char *)inputs[i] + row * model->fields[INGOT_INPUT][i].size * ELEMENT_BYTES;
    for (int i = 0; i < description->outputs.count; i++)
      instance->outputs[i] = (char *)outputs[i] + row * model->fields[INGOT_OUTPUT][i].size * ELEMENT_BYTES;
    status = call(model, trace, error);
    row += (size_t)trace->rows;
  }
  return status;
}

static bool trains(const ingot_model *model, ingot_error *error) {
  const Description *description = model->instance.description;
  return model->instance.train || ingot_report(error, "%s: the model cannot train, since it %s", description->file,
                                               model->options.inference ? "was opened for inference"
                                               : description->has_loss  ? "has no optimizer"
                                                                        : "has no loss");
}

ingot_status ingot_model_train_step(ingot_model *model, const void *const *inputs, const void *const *targets,
                                    float *loss, ingot_error *error) {
  Instance *instance = &model->instance;
  if (!trains(model, error)) return INGOT_ERROR_ARGUMENT;
  if (!ingot_trace_writes(instance->train, REGION_PARAMS)) {
    ingot_report(error, "%s: there is nothing to train: the loss depends on no parameter that is not frozen",
                 instance->description->file);
    return INGOT_ERROR_ARGUMENT;
  }
  int input_count = instance->description->inputs.count;
  for (int i = 0; i < instance->train->inputs.count; i++)
    instance->inputs[i] = i < input_count ? inputs[i] : targets[i - input_count];
  for (int i = 0; i < instance->train->outputs.count; i++)
    instance->outputs[i] = &instance->results[i];
  ingot_status status = call(model, instance->train, error);
  if (loss && !status) *loss = instance->results[RESULT_LOSS];
  return status;
}

float ingot_model_metric(const ingot_model *model, const char *key) {
  const Instance *instance = &model->instance;
  for (int i = 0; instance->train && i < instance->description->metrics.count; i++)
    if (!strcmp(key, instance->description->metrics.items[i])) return instance->results[RESULT_METRICS + i];
  return NAN;
}

ingot_status ingot_model_set_learning_rate(ingot_model *model, float rate, ingot_error *error) {
  if (!trains(model, error)) return INGOT_ERROR_ARGUMENT;
  if (!isfinite(rate) || rate < 0) {
    ingot_report(error, "%s: the learning rate must be finite and not negative", model->instance.description->file);
    return INGOT_ERROR_ARGUMENT;
  }
  Executable *compiled = model->instance.executable;
  ingot_tensor_write(ingot_find_tensor(ingot_executable_table(compiled, REGION_TRAINER), "learning_rate"),
                     ingot_executable_memory(compiled, REGION_TRAINER), &rate);
  return INGOT_OK;
}

int ingot_model_changed(const ingot_model *model) {
  return stamp_instance(&model->instance) != model->stamp;
}

ingot_status ingot_model_reload(ingot_model *model, ingot_error *error) {
  model->stamp = stamp_instance(&model->instance); /* first, so that an edit made while this compiles is noticed */
  Instance next;
  ingot_error cause;
  if (!ingot_instance_open(&next, model->path, &model->options, &cause)) {
    ingot_report(error, "%s", cause.message);
    return INGOT_ERROR_FORMAT;
  }
  ingot_status status = ingot_instance_fits(&next, &model->instance, error)
                            ? ingot_instance_inherit_names(&next, &model->instance, error)
                            : INGOT_ERROR_MISMATCH;
  if (status) {
    ingot_instance_close(&next);
    return status;
  }
  ingot_instance_inherit(&next, &model->instance);
  if (!read_same_files(next.description, model->instance.description)) model->stamp = stamp_instance(&next);
  ingot_instance_close(&model->instance);
  model->instance = next;
  return INGOT_OK;
}
