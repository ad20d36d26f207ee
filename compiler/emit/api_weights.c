/* The functions that find, load and save tensors. */
#include "emit/api_writer.h"

#include <string.h>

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

static Map members_by_offset(const Unit *unit, Region region) {
  Map members = {0};
  for (int id = 0; id < unit->program->slot_count; id++)
    if (unit->program->graph->variables.items[id]->region == region)
      *ingot_map_at(unit->context, &members,
                    ingot_format(unit->context, "%lld", (long long)unit->program->slots[id].offset)) =
          (void *)unit->members[id];
  return members;
}

void ingot_api_table(Api *api, Region region) {
  static const char *const storages[] = {[INGOT_F32] = "INGOT_F32",
                                         [INGOT_I32] = "INGOT_I32",
                                         [INGOT_BF16] = "INGOT_BF16",
                                         [INGOT_F16] = "INGOT_F16",
                                         [INGOT_I8] = "INGOT_I8"};
  Context *context = api->context;
  ingot_table table = ingot_program_table(api->unit->program, region);
  ingot_api_begin(api, "ingot_table $_%s_table(void)", ingot_region_name(api->unit, region));
  define_initial_values(api, table);
  Map members = members_by_offset(api->unit, region);
  if (table.count) ingot_api_code(api, "static const ingot_tensor tensors[] = {");
  for (const ingot_tensor *tensor = table.tensors; tensor != NULL && tensor < table.tensors + table.count; tensor++)
    ingot_line(&api->functions, "{%s, offsetof(%s_%s, %s), %s, %s, %d, %s, %s, %d, %zu, %zu, %s, %s},",
               ingot_string_literal(context, tensor->name), api->unit->prefix, ingot_region_name(api->unit, region),
               (const char *)*ingot_map_at(context, &members, ingot_format(context, "%zu", tensor->offset)),
               storages[tensor->storage], flag_names(context, tensor->flags), tensor->rank,
               size_list(context, tensor->shape, tensor->rank), size_list(context, tensor->stride, tensor->rank),
               tensor->panel_axis, tensor->panel_width, tensor->panel_stride,
               tensor->source ? ingot_string_literal(context, tensor->source) : "NULL",
               tensor->initial ? ingot_format(context, "initial%td", tensor - table.tensors) : "NULL");
  if (table.count) ingot_api_code(api, "};");
  ingot_api_code(api, "const ingot_table table = {%s, %zu};", table.count ? "tensors" : "NULL", table.count);
  ingot_api_code(api, "return table;");
  ingot_api_end(api);
}

static void define_patterns(Api *api, const char *name, const char *const *patterns, int count) {
  if (!count) return;
  ingot_blank_line(&api->functions);
  ingot_api_claim(api, ingot_format(api->context, "$_%s", name));
  ingot_api_code(api, "static const char *const $_%s[] = {", name);
  for (int i = 0; i < count; i++)
    ingot_line(&api->functions, "%s,", ingot_string_literal(api->context, patterns[i]));
  ingot_api_code(api, "};");
}

/* Defines `$_ignored`, `$_optional` and `$_adapters`, where the script has any. */
static void define_load_lists(Api *api) {
  Context *context = api->context;
  const ingot_load_options *load = &api->description->load;
  define_patterns(api, "ignored", load->ignore, load->ignore_count);
  define_patterns(api, "optional", load->optional, load->optional_count);
  if (!load->adapter_count) return;
  ingot_blank_line(&api->functions);
  ingot_api_claim(api, "$_adapters");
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
  const ingot_load_options *load = checkpoint ? &(ingot_load_options){0} : &api->description->load;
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

static void begin_with_sections(Api *api, bool checkpoint, const char *verb, const char *rest) {
  bool saves = !strcmp(verb, "save");
  const char *constant = saves ? "const " : "";
  ingot_api_begin(api, "ingot_status $_%s%s%s(%s$_params *params%s, %s, ingot_error *error)", verb,
                  checkpoint ? "_checkpoint" : "", rest ? "_memory" : "", constant,
                  checkpoint ? ingot_format(api->context, ", %s$_trainer *trainer", constant) : "",
                  rest ? rest : "const char *path");
  ingot_api_code(api, "const ingot_section sections[] = {{$_params_table(), (void *)params, \"\"}%s};",
                 checkpoint ? ", {$_optimizer_table(), (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}" : "");
  if (checkpoint && !saves && api->has_phases) ingot_api_code(api, "trainer->next_phase = 0;");
}

static size_t bound_file(const Api *api, bool checkpoint, const ingot_save_options *options) {
  const Program *program = api->unit->program;
  const ingot_section sections[] = {{ingot_program_table(program, REGION_PARAMS), NULL, ""},
                                    {ingot_program_table(program, REGION_TRAINER), NULL, INGOT_TRAINER_PREFIX}};
  return ingot_save_bytes(sections, 1 + checkpoint, options);
}

void ingot_api_files(Api *api, bool checkpoint) {
  const Facts *facts = &api->interface->facts;
  const ingot_load_options *load = &api->description->load;
  ingot_save_options saved = ingot_save_options_of(facts, checkpoint ? NULL : load);
  const char *metadata = !saved.metadata_count ? "NULL"
                         : facts->first_saved  ? ingot_format(api->context, "$_metadata + %d", facts->first_saved)
                                               : "$_metadata";
  metadata = ingot_format(api->context, "%s, %d", metadata, saved.metadata_count);
  int count = 1 + checkpoint;
  ingot_api_header(api, "#define #_%s_BYTES %zu /* room enough to save to memory */",
                   checkpoint ? "CHECKPOINT" : "SAVE", bound_file(api, checkpoint, &saved));
  begin_with_sections(api, checkpoint, "load", "const void *bytes, size_t size");
  ingot_api_code(api, "return ingot_load_memory(bytes, size, sections, %d, %s, error);", count,
                 declare_load_options(api, checkpoint));
  ingot_api_end(api);
  begin_with_sections(api, checkpoint, "save", "void *bytes, size_t capacity, size_t *size");
  ingot_api_code(api, "const ingot_save_options options = {%s, %s, %d};", metadata,
                 saved.adapter_count ? "$_adapters" : "NULL", saved.adapter_count);
  ingot_api_code(api, "return ingot_save_memory(bytes, capacity, size, sections, %d, &options, error);", count);
  ingot_api_end(api);
  ingot_api_directive(api, "#ifndef INGOT_NO_FILES");
  ingot_blank_line(&api->header);
  begin_with_sections(api, checkpoint, "load", NULL);
  ingot_api_code(api, "return ingot_load_file(path, sections, %d, %s, error);", count,
                 declare_load_options(api, checkpoint));
  ingot_api_end(api);
  begin_with_sections(api, checkpoint, "save", NULL);
  if (saved.adapter_count)
    ingot_api_code(api, "return ingot_save_merged_file(path, sections, $_adapters, %d, %s, error);",
                   saved.adapter_count, metadata);
  else
    ingot_api_code(api, "return ingot_save_file(path, sections, %d, %s, error);", count, metadata);
  ingot_api_end(api);
  ingot_api_directive(api, "#endif");
}

void ingot_api_weights(Api *api) {
  ingot_api_comment(
      api,
      "Where each tensor is, for the functions of ingot_runtime.h: to reach one by name, or to load with options.");
  ingot_api_table(api, REGION_PARAMS);
  if (api->interface->embedded) {
    ingot_api_comment(
        api,
        "The weights that were built in, in read-only memory. To train them, copy them into a $_params of your own.");
    ingot_api_claim(api, "$_embedded_params");
    ingot_api_header(api, "const $_params *$_embedded_params(void);");
  }
  ingot_api_comment(
      api,
      "Weights as safetensors, under PyTorch's names. A file that is malformed or does not fit changes nothing, and "
      "saving replaces a file only once the new one is whole. `error` may be NULL.");
  define_load_lists(api);
  ingot_api_files(api, false);
  ingot_api_comment(api, "Copy all #_PARAM_COUNT parameters out and in: sorted by name, each row-major as in a file.");
  ingot_api_begin(api, "void $_get_params(const $_params *params, float *flat)");
  ingot_api_code(api, "ingot_flat_read($_params_table(), params, flat);");
  ingot_api_end(api);
  ingot_api_begin(api, "void $_set_params($_params *params, const float *flat)");
  ingot_api_code(api, "ingot_flat_write($_params_table(), params, flat);");
  ingot_api_end(api);
}
