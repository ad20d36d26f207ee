/* The frame of NAME.h and NAME.c. */
#include "emit/api_writer.h"

static const char *banner(const Api *api) {
  return ingot_format(api->context,
                      "/* The model %s, for %s. Ingot " INGOT_VERSION " wrote this from %s: change that, not this. */",
                      api->description->name, api->unit->program->architecture.name,
                      ingot_comment_text(api->context, api->description->file));
}

ApiFiles ingot_emit_api(const Program *program, const Interface *interface) {
  Context *context = program->graph->context;
  Api api = {.context = context,
             .interface = interface,
             .description = interface->description,
             .entries = &interface->entries,
             .unit = ingot_emit_unit(program, interface->description->name),
             .header = {.context = context},
             .functions = {.context = context}};
  bool streams = false;
  for (int i = 0; i < api.entries->count; i++) {
    api.has_phases |= api.entries->items[i]->first_phase > 0;
    streams |= api.entries->items[i]->drive == DRIVE_STEPS;
  }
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

  Text source = {.context = context};
  ingot_append(&source, "%s\n#include \"%s.h\"\n\n", banner(&api), api.description->name);
  if (streams) ingot_append(&source, "#include \"ingot_stream.h\"\n\n");
  ingot_append(&source,
               "#if INGOT_VERSION_NUMBER != %d\n"
               "#error \"The runtime's files are from another version of Ingot: build this model again\"\n#endif\n\n",
               INGOT_VERSION_NUMBER);
  ingot_emit_definitions(api.unit, &source);
  ingot_append(&source, "%sINGOT_VECTOR_END\n", ingot_string(&api.functions));
  api.files.header = ingot_string(&api.header);
  api.files.source = ingot_string(&source);
  api.files.constant_bytes = api.unit->constant_bytes;
  api.files.kernels = api.unit->function_count;
  return api.files;
}
