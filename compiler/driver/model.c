/* Opens a model with the files that go with its weights, compiles it, and gives its state its first values. */
#include "base/path.h"
#include "driver/piece.h"
#include "ingot_internal.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The configuration that a file was tuned under goes before one that merely lies beside it. Returns whether the
 * weights are a folder's, whose configuration nothing else replaces. */
static bool find_files(Context *context, ModelOptions *options) {
  if (options->former) {
    const ScriptOptions *former = &options->former->options.script;
    options->script.carried = ingot_copy_provenance(context, &former->carried);
    if (options->config || !former->carried.config) options->script.config = ingot_copy_text(context, former->config);
    return false;
  }
  bool is_chosen = options->config,
       takes_folder = ingot_is_folder(options->weights) && !is_chosen && !options->checkpoint;
  options->config = ingot_file_within(context, options->config, "config.json");
  if (options->weights) {
    char *found = NEW(context, char, INGOT_PATH_BYTES);
    ingot_require_ok(context, ingot_find_weights(options->weights, found, &context->error));
    options->weights = found;
  }
  const char *source = options->checkpoint ? options->checkpoint : options->weights;
  if (source) options->script.carried = ingot_read_provenance(context, source);
  if (options->quantization)
    options->script.carried.quantization = *options->quantization ? options->quantization : NULL;
  if (!options->config) options->config = ingot_file_beside(context, options->weights, "config.json");
  bool is_known = options->script.carried.config || options->script.carried.had_fallback;
  if (!options->config || (is_known && !is_chosen && !takes_folder)) return takes_folder;
  char *absolute = NEW(context, char, PATH_MAX);
  if (!realpath(options->config, absolute))
    ingot_fail(context, "%s: cannot open: %s", options->config, strerror(errno));
  options->script.config = absolute;
  return takes_folder;
}

static void close_script(void *model) {
  ingot_script_close(((Model *)model)->script);
}

bool ingot_names_training(NameList entries) {
  static const char *const TRAINING[] = {"train_step", "accumulate", "backward"};
  for (int i = 0; i < entries.count; i++)
    for (const char *name = entries.items[i]; *name; name += strspn(name, ", ")) {
      size_t length = strcspn(name, ", ");
      for (int t = 0; t < COUNT_OF(TRAINING); t++)
        if (length == strlen(TRAINING[t]) && !strncmp(name, TRAINING[t], length)) return true;
      name += length;
    }
  return false;
}

/* The weights go through the same model in floats, whose loading checks them. */
static void freeze(Model *model, const ModelOptions *given, bool freezes_all) {
  ModelOptions floats = *given;
  if (given->weight_type != INGOT_F32)
    ingot_fail(model->context, "%s: weights that are compiled in take no other weight type",
               model->options.weights ? model->options.weights : given->path);
  floats.trains = floats.script.quiet = true;
  floats.embeds_frozen = false;
  model->floats = ingot_open(model->context, &floats);
  ingot_section weights = ingot_full_weights(model->floats);
  if (given->former) ingot_copy_weights(model->context, &weights, given->former->options.script.frozen);
  model->options.script.frozen = ingot_duplicate(model->context, &weights, 1, sizeof weights);
  model->options.script.freezes_all = freezes_all;
  model->misfit = model->floats->misfit;
}

Model *ingot_open(Context *context, const ModelOptions *given) {
  Model *model = NEW(context, Model, 1);
  *model = (Model){.context = context, .options = *given};
  ModelOptions *options = &model->options;
  options->script.inference |= options->weight_type != INGOT_F32;
  bool takes_folder = find_files(context, options);
  bool is_integer = options->script.carried.quantization && !options->trains && !options->script.calibrates;
  if (is_integer || options->embeds_frozen) freeze(model, given, is_integer);
  ingot_defer(context, close_script, model);
  model->script = ingot_script_open(options->path, &options->script, &context->error);
  ingot_require(context, model->script);
  model->graph = ingot_script_graph(model->script);
  model->graph->context->outer = context;
  model->description = ingot_script_description(model->script);

  const char *used = model->description->provenance->config, *carried = options->script.carried.config;
  if (takes_folder && used && carried && strcmp(used, carried) != 0)
    ingot_fail(context,
               "%s: it is not the configuration that %s was tuned under; choose it with --config, or the other by "
               "naming that file as --weights",
               options->config, options->weights);
  const char *source = options->checkpoint ? options->checkpoint : options->weights;
  if (source && !options->former) ingot_names_load(context, model->description, source);
  return model;
}

ingot_section ingot_section_of(const Model *model, Region region) {
  return (ingot_section){ingot_executable_table(model->executable, region),
                         ingot_executable_memory(model->executable, region),
                         region == REGION_TRAINER ? INGOT_TRAINER_PREFIX : ""};
}

void *ingot_scalar(const Model *model, Region region, const char *name) {
  ingot_section section = ingot_section_of(model, region);
  const ingot_tensor *tensor = ingot_find_tensor(section.table, name);
  return tensor ? (char *)section.memory + tensor->offset : NULL;
}

static bool matches_any(const char *const *patterns, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (ingot_text_matches(patterns[i], name)) return true;
  return false;
}

/* Whether some weights need initial values: there is no file, or it may leave them out. */
static bool draws_weights(const Model *model) {
  const ingot_load_options *load = &model->description->load;
  for (int id = 0; id < model->graph->variables.count; id++) {
    const Variable *variable = model->graph->variables.items[id];
    if (variable->region == REGION_PARAMS && (matches_any(load->ignore, load->ignore_count, variable->name) ||
                                              matches_any(load->optional, load->optional_count, variable->name)))
      return true;
  }
  return !model->options.weights || model->options.checkpoint;
}

const char *ingot_find_random_weight(Model *model) {
  if (model->floats) model = model->floats;
  if (!draws_weights(model)) return NULL;
  const ingot_load_options *load = &model->description->load;
  const Trace *init =
      ingot_script_trace(model->script, ingot_find_entry(model->description, "init"), 0, &model->context->error);
  ingot_require(model->context, init);
  NodeList nodes = ingot_trace_nodes(model->graph, init);
  bool *is_random = NEW(model->context, bool, model->graph->nodes.count);
  is_random[init->inputs.items[0].node->id] = true;
  for (int n = 0; n < nodes.count; n++)
    for (int i = 0; i < nodes.items[n]->input_count; i++)
      is_random[nodes.items[n]->id] |= is_random[nodes.items[n]->inputs[i]->id];
  for (int i = 0; i < init->updates.count; i++) {
    const char *name = init->updates.items[i].variable->name;
    bool is_loaded = model->options.weights && !matches_any(load->ignore, load->ignore_count, name);
    if (is_random[init->updates.items[i].value->id] && !is_loaded) return name;
  }
  return NULL;
}

/* A tensor that stays as it was drawn is meant for training and ruins any other result, so the user is to be told. A
 * load that does not fit changes nothing, so the strict one goes first. */
static void load_weights(Model *model) {
  Context *context = model->context;
  ingot_section weights = ingot_section_of(model, REGION_PARAMS);
  ingot_load_options load = model->description->load;
  for (int i = 0; i < load.ignore_count; i++)
    PUSH(context, model->unloaded, load.ignore[i]);
  load.ignore = model->unloaded.items;
  load.ignore_count = model->unloaded.count;
  load.seed = model->options.script.seed;
  ingot_load_options strict = load;
  strict.optional_count = 0;
  ingot_status status = ingot_load_file(model->options.weights, &weights, 1, &strict, &context->error);
  if (status == INGOT_ERROR_MISMATCH && load.optional_count) {
    model->misfit = ingot_format(context, "%s", context->error.message);
    status = ingot_load_file(model->options.weights, &weights, 1, &load, &context->error);
  }
  ingot_require_ok(context, status);
}

static void stop(void *resource) {
  Model *model = resource;
  ingot_pool_free(model->own_pool);
  ingot_executable_free(model->executable);
}

static void compile(Model *model, double flops) {
  Context *context = model->context;
  const ModelOptions *options = &model->options;
  LIST(const Trace *) traces = {0};
  for (int c = 0; c < model->calls.count; c++) {
    const Call *call = model->calls.items[c];
    for (int i = 0; i < call->entry->needs.count; i++)
      if (call->entry->needs.items[i]->starts) ingot_prepare(model, call->entry->needs.items[i], 0);
    for (int i = 0; i < call->pieces.count; i++) {
      int known = 0;
      while (known < traces.count && traces.items[known] != call->pieces.items[i]->trace)
        known++;
      if (known == traces.count) PUSH(context, traces, call->pieces.items[i]->trace);
    }
  }
  if (!ingot_find_engine(options->engine, &model->engine))
    model->engine = traces.count ? ingot_engine_choose(flops) : ENGINE_REFERENCE;
  ingot_defer(context, stop, model);
  model->executable =
      ingot_executable_new(model->graph, traces.items, traces.count, model->engine, options->profiled, &context->error);
  ingot_require(context, model->executable);

  model->threads = model->engine == ENGINE_REFERENCE ? 1
                   : options->threads == NOT_GIVEN   ? ingot_cores()
                                                     : options->threads;
  if (model->threads <= 1) return;
  model->pool = model->own_pool = ingot_pool_new(model->threads);
  if (!model->pool) ingot_fail(context, "ingot: cannot start %d threads; ask for fewer with --threads", model->threads);
}

ingot_status ingot_restart(Model *model, StructKind kind, uint32_t seed, ingot_error *error) {
  ingot_status status = INGOT_OK;
  for (int i = 0; i < model->calls.count && !status; i++) {
    Call *call = model->calls.items[i];
    if (!call->entry->starts || (kind != STRUCT_COUNT && !call->entry->structs[kind])) continue;
    if (call->entry->structs[STRUCT_PARAMS]) ingot_executable_write_contents(model->executable);
    call->seed = seed;
    status = ingot_call(call, NULL, NULL, NULL, 0, error);
  }
  return status;
}

ingot_section ingot_full_weights(Model *model) {
  if (model->floats) return *model->options.script.frozen;
  Model *full = NEW(model->context, Model, 1);
  *full = (Model){model->context,
                  model->options,
                  model->script,
                  model->graph,
                  model->description,
                  .print = model->print,
                  .print_argument = model->print_argument};
  full->options.weight_type = INGOT_F32;
  full->options.engine = NULL;
  full->options.threads = 1;
  full->options.profiled = false;
  ingot_start(full, 0);
  model->misfit = full->misfit;
  return ingot_section_of(full, REGION_PARAMS);
}

/* Small weights cannot be initialised where they are, so fresh ones are drawn in full and copied. */
void ingot_start(Model *model, double flops) {
  const ModelOptions *options = &model->options;
  bool draws = draws_weights(model), copies = draws && options->weight_type != INGOT_F32;
  ingot_section fresh = copies ? ingot_full_weights(model) : (ingot_section){0};
  ingot_narrow_weights(model->graph, options->weight_type);
  if (draws && !copies) ingot_prepare(model, ingot_find_entry(model->description, "init"), 0);
  compile(model, flops);
  ingot_require_ok(model->context, ingot_restart(model, STRUCT_COUNT, options->script.seed, &model->context->error));
  ingot_section weights = ingot_section_of(model, REGION_PARAMS);
  if (copies)
    ingot_copy_weights(model->context, &weights, &fresh);
  else if (options->weights && !options->checkpoint && !options->script.frozen)
    load_weights(model);
}
