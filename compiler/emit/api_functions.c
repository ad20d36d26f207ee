/* The functions of NAME.h, with their documentation. */
#include "emit/api_writer.h"

static const char *size_list(Context *context, const size_t *sizes, int count) {
  Text list = {.context = context};
  for (int i = 0; i < count; i++)
    ingot_append(&list, "%s%zu", i ? ", " : "", sizes[i]);
  return ingot_format(context, "{%s}", count ? list.bytes : "0");
}

static const char *flag_names(Context *context, unsigned flags) {
  static const char *const names[] = {"0", "INGOT_TENSOR_PARAMETER", "INGOT_TENSOR_ALIAS",
                                      "INGOT_TENSOR_PARAMETER | INGOT_TENSOR_ALIAS"};
  if (flags & INGOT_TENSOR_METADATA) return "INGOT_TENSOR_METADATA";
  const char *text = names[flags & (INGOT_TENSOR_PARAMETER | INGOT_TENSOR_ALIAS)];
  if (flags & INGOT_TENSOR_OPTIONAL) text = ingot_format(context, "%s | INGOT_TENSOR_OPTIONAL", text);
  unsigned axis = flags / INGOT_TENSOR_SCALE_AXIS;
  return axis ? ingot_format(context, "%s | %u * INGOT_TENSOR_SCALE_AXIS", text, axis) : text;
}

static void define_initial_values(Api *api, ingot_table table) {
  for (size_t t = 0; t < table.count; t++) {
    const ingot_tensor *tensor = &table.tensors[t];
    if (!tensor->initial) continue;
    ingot_api_code(api, "static const float initial%zu[] = {", t);
    for (size_t i = 0; i < ingot_tensor_size(tensor); i++)
      ingot_line(&api->functions, "%s,", ingot_float_literal(api->context, tensor->initial[i]));
    ingot_api_code(api, "};");
  }
}

/* Defines `ingot_table $_REGION_table(void)`. */
static void define_table(Api *api, Region region) {
  static const char *const storages[] = {[INGOT_F32] = "INGOT_F32",
                                         [INGOT_I32] = "INGOT_I32",
                                         [INGOT_BF16] = "INGOT_BF16",
                                         [INGOT_F16] = "INGOT_F16",
                                         [INGOT_I8] = "INGOT_I8"};
  Context *context = api->context;
  ingot_table table = ingot_program_table(api->unit->program, region);
  ingot_api_begin(api, "ingot_table $_%s_table(void)", ingot_region_name(region));
  define_initial_values(api, table);
  if (table.count) ingot_api_code(api, "static const ingot_tensor tensors[] = {");
  for (const ingot_tensor *tensor = table.tensors; tensor != NULL && tensor < table.tensors + table.count; tensor++)
    ingot_line(&api->functions, "{%s, %zu, %s, %s, %d, %s, %s, %d, %zu, %zu, %s, %s},",
               ingot_string_literal(context, tensor->name), tensor->offset, storages[tensor->storage],
               flag_names(context, tensor->flags), tensor->rank, size_list(context, tensor->shape, tensor->rank),
               size_list(context, tensor->stride, tensor->rank), tensor->panel_axis, tensor->panel_width,
               tensor->panel_stride, tensor->source ? ingot_string_literal(context, tensor->source) : "NULL",
               tensor->initial ? ingot_format(context, "initial%td", tensor - table.tensors) : "NULL");
  if (table.count) ingot_api_code(api, "};");
  ingot_api_code(api, "const ingot_table table = {%s, %zu};", table.count ? "tensors" : "NULL", table.count);
  ingot_api_code(api, "return table;");
  ingot_api_end(api);
}

/* A routine whose owner has no arena for it gets one on the stack. */
static void run_without_owner(Api *api, const Routine *routine) {
  if (routine->arena_bytes > STACK_ARENA_BYTES)
    ingot_api_code(api, "float *arena = params->INIT_ARENA;");
  else if (routine->arena_bytes)
    ingot_api_code(api, "INGOT_ALIGNED float arena[%lld];", (long long)routine->arena_bytes / (long long)sizeof(float));
  ingot_api_run(api, routine, NULL, false);
}

static void mark_unused(Api *api, const Routine *routine, Region region, const char *name) {
  if (!api->unit->entries[routine - api->unit->program->routines].takes_region[region])
    ingot_api_code(api, "(void)%s;", name);
}

static void define_patterns(Api *api, const char *name, const char *const *patterns, int count) {
  if (!count) return;
  ingot_blank_line(&api->functions);
  ingot_api_code(api, "static const char *const $_%s[] = {", name);
  for (int i = 0; i < count; i++)
    ingot_line(&api->functions, "%s,", ingot_string_literal(api->context, patterns[i]));
  ingot_api_code(api, "};");
}

/* Defines `$_ignored`, `$_optional` and `$_adapters`, where the script has any. */
static void define_load_lists(Api *api) {
  Context *context = api->context;
  const ingot_load_options *load = &api->interface->load;
  define_patterns(api, "ignored", load->ignore, load->ignore_count);
  define_patterns(api, "optional", load->optional, load->optional_count);
  if (!load->adapter_count) return;
  ingot_blank_line(&api->functions);
  ingot_api_code(api, "static const ingot_adapter $_adapters[] = {");
  for (const ingot_adapter *adapter = load->adapters; adapter < load->adapters + load->adapter_count; adapter++)
    ingot_line(&api->functions, "{%s, %s, %s, %s},", ingot_string_literal(context, adapter->weight),
               ingot_string_literal(context, adapter->down), ingot_string_literal(context, adapter->up),
               ingot_float_literal(context, adapter->scale));
  ingot_api_code(api, "};");
}

/* Declares `options` if they are not all zeros, and returns the argument that passes them. A checkpoint is whole, so
 * it takes nothing that the script says of other files. */
static const char *declare_load_options(Api *api, bool checkpoint) {
  const ingot_load_options *load = checkpoint ? &(ingot_load_options){0} : &api->interface->load;
  int binding = api->interface->facts.binding_count;
  if (!binding && !load->ignore_count && !load->optional_count && !load->optional_prefix && !load->adapter_count)
    return "NULL";
  ingot_api_code(api, "const ingot_load_options options = {");
  if (load->ignore_count) ingot_api_code(api, ".ignore = $_ignored, .ignore_count = %d,", load->ignore_count);
  if (load->optional_count) ingot_api_code(api, ".optional = $_optional, .optional_count = %d,", load->optional_count);
  if (binding) ingot_api_code(api, ".metadata = $_metadata, .metadata_count = %d,", binding);
  if (load->optional_prefix)
    ingot_line(&api->functions, ".optional_prefix = %s,", ingot_string_literal(api->context, load->optional_prefix));
  if (load->adapter_count) ingot_api_code(api, ".adapters = $_adapters, .adapter_count = %d,", load->adapter_count);
  ingot_api_code(api, "};");
  return "&options";
}

/* Defines loading from a file and from memory, and saving, for the weights alone or with the optimizer. */
static void define_files(Api *api, bool checkpoint) {
  const char *suffix = checkpoint ? "_checkpoint" : "";
  const char *structs = checkpoint ? "$_params *params, $_trainer *trainer" : "$_params *params";
  const char *constant_structs =
      checkpoint ? "const $_params *params, const $_trainer *trainer" : "const $_params *params";
  const char *sections =
      ingot_format(api->context, "const ingot_section sections[] = {{$_params_table(), (void *)params, \"\"}%s};",
                   checkpoint ? ", {$_optimizer_table(), (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}" : "");
  const Facts *facts = &api->interface->facts;
  int saved = facts->list.count - facts->first_saved;
  const char *metadata = !saved               ? "NULL"
                         : facts->first_saved ? ingot_format(api->context, "$_metadata + %d", facts->first_saved)
                                              : "$_metadata";
  int adapters = checkpoint ? 0 : api->interface->load.adapter_count;
  ingot_api_begin(api, "ingot_status $_load%s_memory(%s, const void *bytes, size_t size, ingot_error *error)", suffix,
                  structs);
  ingot_api_code(api, "%s", sections);
  ingot_api_code(api, "return ingot_load_memory(bytes, size, sections, %d, %s, error);", 1 + checkpoint,
                 declare_load_options(api, checkpoint));
  ingot_api_end(api);
  ingot_api_directive(api, "#ifndef INGOT_NO_FILES");
  ingot_blank_line(&api->header);
  ingot_api_begin(api, "ingot_status $_load%s(%s, const char *path, ingot_error *error)", suffix, structs);
  ingot_api_code(api, "%s", sections);
  ingot_api_code(api, "return ingot_load_file(path, sections, %d, %s, error);", 1 + checkpoint,
                 declare_load_options(api, checkpoint));
  ingot_api_end(api);
  ingot_api_begin(api, "ingot_status $_save%s(%s, const char *path, ingot_error *error)", suffix, constant_structs);
  ingot_api_code(api, "%s", sections);
  if (adapters)
    ingot_api_code(api, "return ingot_save_merged_file(path, sections, $_adapters, %d, %s, %d, error);", adapters,
                   metadata, saved);
  else
    ingot_api_code(api, "return ingot_save_file(path, sections, %d, %s, %d, error);", 1 + checkpoint, metadata, saved);
  ingot_api_end(api);
  ingot_api_directive(api, "#endif");
}

static bool imports_weights(const Api *api) {
  const Graph *graph = api->unit->program->graph;
  for (int id = 0; id < graph->variables.count; id++)
    if (graph->variables.items[id]->contents) return true;
  return false;
}

void ingot_api_weights(Api *api) {
  const Routine *init = ingot_api_routine(api, ENTRY_INIT, 0);
  ingot_api_comment(
      api,
      "Where each tensor is, for the functions of ingot_runtime.h: to reach one by name, or to load with options.");
  define_table(api, REGION_PARAMS);
  if (api->interface->embedded) {
    ingot_api_comment(
        api,
        "The weights that were built in, in read-only memory. To train them, copy them into a $_params of your own.");
    ingot_api_header(api, "const $_params *$_embedded_params(void);");
  }
  if (init) {
    ingot_api_comment(api,
                      imports_weights(api)
                          ? "Leaves the tensors that came from an ONNX file as they are, and draws any others afresh. "
                            "For their values, load the file that `ingot build --save` writes, or build with --embed."
                          : "Draws fresh weights, from the distributions that PyTorch uses.");
    ingot_api_begin(api, "void $_init($_params *params, uint32_t seed)");
    mark_unused(api, init, REGION_PARAMS, "params");
    run_without_owner(api, init);
    ingot_api_end(api);
  }
  ingot_api_comment(
      api,
      "Weights as safetensors, under PyTorch's names. A file that is malformed or does not fit changes nothing, and "
      "saving replaces a file only once the new one is whole. `error` may be NULL.");
  define_load_lists(api);
  define_files(api, false);
  ingot_api_comment(api, "Copy all #_PARAM_COUNT parameters out and in: sorted by name, each row-major as in a file.");
  ingot_api_begin(api, "void $_get_params(const $_params *params, float *flat)");
  ingot_api_code(api, "ingot_flat_read($_params_table(), params, flat);");
  ingot_api_end(api);
  ingot_api_begin(api, "void $_set_params($_params *params, const float *flat)");
  ingot_api_code(api, "ingot_flat_write($_params_table(), params, flat);");
  ingot_api_end(api);
}

void ingot_api_prediction(Api *api) {
  const Routine *batch = ingot_api_routine(api, ENTRY_PREDICT, api->interface->batch),
                *single = ingot_api_routine(api, ENTRY_PREDICT, 1);
  ingot_api_comment(
      api,
      "Predicts %s, with no dropout and with running statistics. It keeps no state. The output must not overlap the "
      "input. An index out of range is INGOT_ERROR_INDEX.",
      single ? "any number of rows"
             : "whole batches, since this model's rows depend on each other (else INGOT_ERROR_ARGUMENT)");
  ingot_api_begin(api, "ingot_status $_predict(const $_params *params, $_workspace *work, %s, %s, size_t rows)",
                  ingot_api_parameter(api, batch->trace, "input"), ingot_api_parameter(api, batch->trace, "output"));
  mark_unused(api, batch, REGION_PARAMS, "params");
  if (!batch->arena_bytes) ingot_api_code(api, "(void)work;");
  if (!single) ingot_api_code(api, "if (rows %% #_BATCH) return INGOT_ERROR_ARGUMENT;");
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "ingot_status status = INGOT_OK;");
  ingot_api_code(api, "size_t row = 0;");
  ingot_api_code(api, "for (; !status && rows - row >= #_BATCH; row += #_BATCH) {");
  ingot_api_code(api, "status = %s;", ingot_api_call(api, batch, "work", "row"));
  ingot_api_code(api, "}");
  if (single && single != batch) {
    ingot_api_code(api, "for (; !status && row < rows; row++) {");
    ingot_api_code(api, "status = %s;", ingot_api_call(api, single, "work", "row"));
    ingot_api_code(api, "}");
  }
  ingot_api_code(api, "ingot_leave(mode);");
  ingot_api_code(api, "return status;");
  ingot_api_end(api);
}

/* A function that runs the loss on a batch. `first` holds its parameters up to the input. */
static void define_with_loss(Api *api, const Routine *routine, const char *first) {
  const char *target = ingot_api_parameter(api, routine->trace, "target"); /* "" for a loss that takes none */
  ingot_api_begin(api, "ingot_status %s, %s%s%s, float *loss)", first,
                  ingot_api_parameter(api, routine->trace, "input"), *target ? ", " : "", target);
  mark_unused(api, routine, REGION_PARAMS, "params");
  ingot_api_run(api, routine, "trainer", true);
  ingot_api_code(api, "if (loss && !status) *loss = trainer->last.loss;");
  ingot_api_code(api, "return status;");
  ingot_api_end(api);
}

static void define_flat_gradients(Api *api) {
  ingot_api_comment(
      api,
      "The gradients in place, as one array of #_GRADIENT_COUNT floats that includes the denominator of a mean. For "
      "data parallelism, add it up over the processes before $_step, as MPI_Allreduce with MPI_SUM does. All must "
      "start from the same weights and run this same generated code, which decides the array's order. Give each "
      "its own seed in $_trainer_init, so that their dropout masks differ.");
  ingot_api_header(api, "#define #_GRADIENT_COUNT %zu", api->files.bytes[STRUCT_GRADIENTS] / sizeof(float));
  ingot_api_begin(api, "float *$_flat_gradients($_gradients *gradients)");
  ingot_api_code(api, "return (float *)(void *)gradients;");
  ingot_api_end(api);
}

static void define_parts(Api *api) {
  const Routine *gradient = ingot_api_routine(api, ENTRY_GRADIENT, 0), *step = ingot_api_routine(api, ENTRY_STEP, 0);
  ingot_api_comment(api, "The step in parts: zero the gradients, add to them once or more, then step.");
  ingot_api_begin(api, "void $_zero_grad($_gradients *gradients)");
  ingot_api_code(api, "ingot_clear(gradients, sizeof *gradients);");
  ingot_api_end(api);
  if (gradient) {
    ingot_api_comment(
        api,
        "Adds the gradient of the script's loss on #_BATCH rows. A mean keeps its numerator and denominator apart, so "
        "several batches give the gradient of one large batch.");
    define_with_loss(api, gradient, "$_accumulate($_params *params, $_trainer *trainer, $_gradients *gradients");
  }
  ingot_api_passes(api);
  if (step) {
    ingot_api_comment(api, "Updates the weights from the gradients, which it leaves as they are.");
    ingot_api_begin(api, "void $_step($_params *params, $_trainer *trainer, const $_gradients *gradients)");
    mark_unused(api, step, REGION_PARAMS, "params");
    mark_unused(api, step, REGION_GRADIENTS, "gradients");
    ingot_api_run(api, step, "trainer", false);
    ingot_api_end(api);
  }
  define_flat_gradients(api);
  ingot_api_comment(api, "Where each gradient is, under the name \"gradient.\" and then its parameter's.");
  define_table(api, REGION_GRADIENTS);
}

void ingot_api_training(Api *api) {
  const Routine *init = ingot_api_routine(api, ENTRY_TRAINER_INIT, 0), *train = ingot_api_routine(api, ENTRY_TRAIN, 0);
  if (!init) return;
  ingot_api_comment(
      api, "Starts training afresh: no steps taken, the script's learning rate and no pool. The seed decides dropout.");
  ingot_api_begin(api, "void $_trainer_init($_trainer *trainer, uint32_t seed)");
  ingot_api_code(api, "trainer->pool = NULL;");
  ingot_api_code(api, "ingot_clear(&trainer->last, sizeof trainer->last);");
  ingot_api_run(api, init, "trainer", false);
  ingot_api_end(api);
  ingot_api_comment(api, "Sets the base rate, to which any schedule applies.");
  ingot_api_begin(api, "void $_set_learning_rate($_trainer *trainer, float rate)");
  ingot_api_code(api, "trainer->optimizer.learning_rate[0] = rate;");
  ingot_api_end(api);
  if (train) {
    ingot_api_comment(api, "One whole step on exactly #_BATCH rows. `loss`, which may be NULL, gets the loss before "
                           "the update. An index or "
                           "label out of range is INGOT_ERROR_INDEX, and nothing is updated.");
    define_with_loss(api, train, "$_train_step($_params *params, $_trainer *trainer");
  }
  define_parts(api);
  ingot_api_comment(api,
                    "Checkpoints: the weights and the optimizer, from which training goes on with the same bits. Call "
                    "$_trainer_init before loading one.");
  define_table(api, REGION_TRAINER);
  define_files(api, true);
}
