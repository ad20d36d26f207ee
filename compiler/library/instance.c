/* Compiling a script for the library, and carrying weights from one version of it to the next. */
#include "library/instance.h"

#include "ingot_internal.h"

#include <string.h>

typedef struct {
  Instance *instance;
  const ingot_model_options *options;
  LIST(const Trace *) traces;
} Opening;

static const Trace *add_trace(Opening *opening, EntryKind kind, int64_t rows) {
  Instance *instance = opening->instance;
  ingot_error error;
  const Trace *trace = ingot_script_trace(instance->script, kind, rows, &error);
  if (!trace) ingot_fail(instance->context, "%s", error.message);
  PUSH(instance->context, opening->traces, trace);
  return trace;
}

static Engine find_engine(Context *context, ingot_engine engine) {
  switch (engine) {
  case INGOT_ENGINE_AUTO: return ingot_engine_choose(0);
  case INGOT_ENGINE_JIT: return ENGINE_JIT;
  case INGOT_ENGINE_NATIVE: return ENGINE_NATIVE;
  case INGOT_ENGINE_REFERENCE: return ENGINE_REFERENCE;
  }
  ingot_fail(context, "ingot_model_open: %d is not an engine", (int)engine);
}

static void compile(void *argument) {
  Opening *opening = argument;
  Instance *instance = opening->instance;
  Context *context = instance->context;
  const Description *description = instance->description;
  if (description->has_loss && description->has_optimizer && !opening->options->inference) {
    instance->train = add_trace(opening, ENTRY_TRAIN, description->batch);
    instance->trainer_init = add_trace(opening, ENTRY_TRAINER_INIT, 0);
  }
  instance->predict_batch = add_trace(opening, ENTRY_PREDICT, description->batch);
  if (description->batch > 1 && !description->mixes_rows) instance->predict_row = add_trace(opening, ENTRY_PREDICT, 1);
  instance->init = add_trace(opening, ENTRY_INIT, 0);

  int results = instance->train ? instance->train->outputs.count : 0;
  instance->inputs = NEW(context, const void *, description->inputs.count + description->targets.count);
  instance->outputs = NEW(context, void *, description->outputs.count + results);
  instance->results = NEW(context, float, results);

  ingot_error error;
  instance->executable =
      ingot_executable_new(ingot_script_graph(instance->script), opening->traces.items, opening->traces.count,
                           find_engine(context, opening->options->engine), &error);
  if (!instance->executable || ingot_instance_init(instance, opening->options->seed, &error))
    ingot_fail(context, "%s: %s", description->file, error.message);
}

bool ingot_instance_open(Instance *instance, const char *path, const ingot_model_options *options, ingot_error *error) {
  ScriptOptions script_options = {.defines = options->defines,
                                  .timeout = options->script_timeout,
                                  .define_count = options->define_count,
                                  .batch = (int64_t)options->batch,
                                  .seed = options->seed,
                                  .inference = options->inference};
  *instance = (Instance){.script = ingot_script_open(path, &script_options, error)};
  if (!instance->script) return false;
  instance->context = ingot_script_graph(instance->script)->context;
  instance->description = ingot_script_description(instance->script);
  if (ingot_try(instance->context, compile, &(Opening){.instance = instance, .options = options})) return true;
  ingot_report(error, "%s", instance->context->error.message);
  ingot_instance_close(instance);
  return false;
}

void ingot_instance_close(Instance *instance) {
  ingot_executable_free(instance->executable);
  if (instance->script) ingot_script_close(instance->script);
  ingot_context_free(&instance->names);
  *instance = (Instance){0};
}

ingot_status ingot_instance_init(Instance *instance, uint32_t seed, ingot_error *error) {
  const void *inputs[] = {&seed};
  ingot_executable_write_contents(instance->executable);
  ingot_status status = ingot_executable_call(instance->executable, instance->init, inputs, NULL, NULL, error);
  if (status || !instance->train) return status;
  return ingot_executable_call(instance->executable, instance->trainer_init, inputs, NULL, NULL, error);
}

ingot_section ingot_instance_weights(const Instance *instance) {
  return (ingot_section){ingot_executable_table(instance->executable, REGION_PARAMS),
                         ingot_executable_memory(instance->executable, REGION_PARAMS), ""};
}

const FieldList *ingot_instance_fields(const Instance *instance, ingot_role role) {
  const Description *description = instance->description;
  return role == INGOT_INPUT    ? &description->inputs
         : role == INGOT_TARGET ? &description->targets
                                : &description->outputs;
}

static bool same_field(const Field *a, const Field *b) {
  return !strcmp(a->key ? a->key : "", b->key ? b->key : "") && a->type == b->type && a->row.rank == b->row.rank &&
         !memcmp(a->row.extent, b->row.extent, (size_t)a->row.rank * sizeof *a->row.extent);
}

bool ingot_instance_fits(const Instance *after, const Instance *before, ingot_error *error) {
  static const char *const roles[] = {[INGOT_INPUT] = "input", [INGOT_TARGET] = "target", [INGOT_OUTPUT] = "output"};
  const char *changed = after->description->batch == before->description->batch ? NULL : "batch";
  for (ingot_role role = INGOT_INPUT; role <= INGOT_OUTPUT && !changed; role++) {
    const FieldList *now = ingot_instance_fields(after, role), *then = ingot_instance_fields(before, role);
    bool same = now->count == then->count;
    for (int i = 0; same && i < now->count; i++)
      same = same_field(&now->items[i], &then->items[i]);
    if (!same) changed = roles[role];
  }
  return !changed || ingot_report(error, "%s: the %s has changed, which a reload cannot follow; open the script anew",
                                  after->description->file, changed);
}

static bool same_kind(const ingot_tensor *a, const ingot_tensor *b) {
  return (a->storage == INGOT_I32) == (b->storage == INGOT_I32) && a->rank == b->rank &&
         !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

void ingot_instance_inherit(Instance *after, const Instance *before) {
  ingot_section to = ingot_instance_weights(after), from = ingot_instance_weights(before);
  for (size_t i = 0; i < to.table.count; i++) {
    const ingot_tensor *target = &to.table.tensors[i], *source = ingot_find_tensor(from.table, target->name);
    if (!source || !same_kind(source, target)) continue;
    for (size_t first = 0, total = ingot_tensor_size(target); first < total; first += INGOT_CHUNK) {
      union {
        float floats[INGOT_CHUNK];
        int32_t integers[INGOT_CHUNK];
      } values;
      size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
      ingot_tensor_read_part(source, from.memory, first, count, &values);
      ingot_tensor_write_part(target, to.memory, first, count, &values);
    }
  }
}
