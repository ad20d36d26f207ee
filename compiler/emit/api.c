/* The frame of NAME.h and NAME.c. */
#include "emit/api_writer.h"

static const char *banner(const Api *api) {
  const char *architecture = ingot_api_chooses(api) ? "any CPU" : api->unit->program->architecture.name;
  return ingot_format(api->context,
                      "/* The model %s, for %s. Ingot " INGOT_VERSION " wrote this from %s: change that, not this. */",
                      api->description->name, architecture, ingot_comment_text(api->context, api->description->file));
}

static Api begin_api(Unit *unit, const Interface *interface) {
  Api api = {.context = unit->context,
             .interface = interface,
             .description = interface->description,
             .entries = &interface->entries,
             .unit = unit,
             .header = {.context = unit->context},
             .functions = {.context = unit->context}};
  for (int i = 0; i < api.entries->count; i++)
    api.has_phases |= api.entries->items[i]->first_phase > 0;
  return api;
}

static void begin_source(const Api *api, Text *source) {
  ingot_append(source, "%s\n#include \"%s.h\"\n\n", banner(api), api->description->name);
  if (api->variant || ingot_api_chooses(api))
    ingot_append(source, "%s#include \"ingot_variants.h\"\n\n",
                 api->interface->needs_vnni ? "#define INGOT_NEEDS_VNNI\n" : "");
}

static void write_kernels(const Api *api, Text *source) {
  ingot_emit_definitions(api->unit, source);
  ingot_append(source, "%sINGOT_VECTOR_END\n", ingot_string(&api->functions));
}

static const char *stream_include(const Api *api) {
  for (int i = 0; i < api->entries->count; i++)
    if (api->entries->items[i]->drive == DRIVE_STEPS) return "#include \"ingot_stream.h\"\n\n";
  return "";
}

Variant ingot_emit_variant(const Program *program, const Interface *interface) {
  Api api = begin_api(ingot_emit_unit(program, interface->description->name), interface);
  api.variant = program->architecture.extends ? program->architecture.extends : program->architecture.name;
  for (int i = 0; i < api.entries->count; i++)
    if (api.entries->items[i]->traced) ingot_api_entry(&api, api.entries->items[i]);
  Text source = {.context = api.context};
  begin_source(&api, &source);
  ingot_append(&source, "#ifdef INGOT_HAS_%s\n%s", ingot_upper_case(api.context, api.variant), stream_include(&api));
  write_kernels(&api, &source);
  ingot_append(&source, "#endif\n");
  Variant variant = {api.variant, ingot_string(&source), .kernels = api.unit->function_count,
                     .constant_bytes = api.unit->constant_bytes};
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    variant.arena_bytes[kind] = ingot_api_arena_bytes(&api, kind);
  return variant;
}

ApiFiles ingot_emit_api(const Program *program, const Interface *interface) {
  const Variant *lead = interface->variants.items;
  Api api = begin_api((lead ? ingot_begin_unit : ingot_emit_unit)(program, interface->description->name), interface);
  ingot_append(&api.header, "%s\n", banner(&api));
  ingot_api_header(&api, "#ifndef #_MODEL_H\n#define #_MODEL_H\n\n#include \"ingot_runtime.h\"\n");
  ingot_append(&api.header, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
  ingot_api_types(&api);
  ingot_api_names(&api);
  ingot_api_weights(&api);
  for (int i = 0; i < api.entries->count; i++)
    ingot_api_entry(&api, api.entries->items[i]);
  ingot_api_training(&api);
  ingot_append(&api.header, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");

  Text source = {.context = api.context};
  begin_source(&api, &source);
  if (!lead) ingot_append(&source, "%s", stream_include(&api));
  ingot_append(&source,
               "#if INGOT_VERSION_NUMBER != %d\n"
               "#error \"The runtime's files are from another version of Ingot: build this model again\"\n#endif\n\n",
               INGOT_VERSION_NUMBER);
  if (lead)
    ingot_append(&source, "/* The layers are in %s.avx2.c, %s.neon.c and so on. */\n\n%.*s", api.description->name,
                 api.description->name, (int)api.functions.size - 1, api.functions.bytes);
  else
    write_kernels(&api, &source);
  api.files.header = ingot_string(&api.header);
  api.files.source = ingot_string(&source);
  api.files.constant_bytes = lead ? lead->constant_bytes : api.unit->constant_bytes;
  api.files.kernels = lead ? lead->kernels : api.unit->function_count;
  return api.files;
}
