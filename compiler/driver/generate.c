/* Which entries a generated model has, and which files of the runtime go with it. */
#include "driver/generate.h"

#include "base/embedded.h"
#include "emit/api.h"
#include "emit/embed.h"

#include <string.h>

typedef LIST(const Trace *) TraceList;

static bool imports_weights(const Graph *graph) {
  for (int id = 0; id < graph->variables.count; id++)
    if (graph->variables.items[id]->contents) return true;
  return false;
}

/* Imported weights are not in the code, so `init` can give them only from those that are embedded. Without them it is
 * left out, and a program that expects them does not link. */
static bool has_init(const Model *model, const EntryList *entries, bool embeds) {
  bool trains = false;
  for (int i = 0; i < entries->count; i++)
    trains |= entries->items[i]->structs[STRUCT_TRAINER] != USE_NONE;
  return model->options.weight_type != INGOT_I8 && (embeds ? trains : !imports_weights(model->graph));
}

/* A step with nothing to train is left out too, which is an error if the script or the user has named it. */
static bool add_traces(Model *model, const Entry *entry, TraceList *traces) {
  int64_t rows[MOST_PIECES];
  for (int i = 0, count = entry->traced ? ingot_entry_pieces(entry, INT64_MAX, rows) : 0; i < count; i++) {
    const Trace *trace = ingot_script_trace(model->script, entry, rows[i], &model->context->error);
    ingot_require(model->context, trace);
    if (entry->counter && !ingot_trace_writes(trace, REGION_PARAMS)) return false;
    int known = 0;
    while (known < traces->count && traces->items[known] != trace)
      known++;
    if (known == traces->count) PUSH(model->context, *traces, trace);
  }
  return true;
}

static void add_file(Context *context, Generated *generated, const char *name, const char *text) {
  PUSH(context, generated->files, (SourceFile){name, text, strlen(text)});
}

/* Whether a file of the runtime is the vectors or the integers of this architecture. */
static bool is_header_of(Context *context, const char *file, const char *architecture) {
  char *ending = (char *)ingot_format(context, "_%s.h", architecture ? architecture : "");
  for (char *hyphen = strchr(ending, '-'); hyphen; hyphen = strchr(ending, '-'))
    *hyphen = '_';
  return strstr(file, ending);
}

static void add_runtime(Context *context, Generated *generated, const Architecture *architecture) {
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    if ((!strstr(file->name, "_vector_") && !strstr(file->name, "_integer_")) ||
        is_header_of(context, file->name, architecture->name) ||
        is_header_of(context, file->name, architecture->extends))
      add_file(context, generated, file->name, file->text);
}

Generated ingot_generate(Model *model, const GenerateOptions *options) {
  Context *context = model->context;
  const Description *description = model->description;
  const char *wanted = options->architecture ? options->architecture : "native", *name = description->name;
  const Architecture *architecture = ingot_find_architecture(wanted);
  if (!architecture) ingot_fail(context, "there is no architecture '%s'", wanted);
  Generated generated = {.architecture = architecture->name};
  EntryList entries = ingot_choose_entries(context, description, options->entries, model->options.script.inference);
  TraceList traces = {0};
  for (int i = 0; i < entries.count; i++) {
    const Entry *entry = entries.items[i];
    if (entry->starts && entry->structs[STRUCT_PARAMS] && !has_init(model, &entries, options->embedded)) continue;
    if (add_traces(model, entry, &traces))
      PUSH(context, generated.entries, entry);
    else if (options->entries.count || *entry->stem)
      ingot_fail(context, "%s: %s: " NOTHING_TO_TRAIN, description->file, entry->name);
  }
  ingot_narrow_weights(model->graph, model->options.weight_type);

  Architecture target = *architecture;
  target.holds_inputs = options->holds_inputs;
  const Program *program = ingot_lower(model->graph, traces.items, traces.count, &target);
  for (int i = 0; architecture->is_small && !generated.layers.count && i < traces.count; i++)
    if (ingot_is_function(ingot_find_entry(description, traces.items[i]->name)))
      generated.layers = ingot_memory_by_layer(context, program, &program->routines[i]);
  ApiFiles files =
      ingot_emit_api(program, &(Interface){description, generated.entries, ingot_script_facts(context, model->script),
                                           options->embedded != NULL, imports_weights(model->graph)});
  memcpy(generated.bytes, files.bytes, sizeof files.bytes);
  generated.constant_bytes = files.constant_bytes;
  generated.kernels = files.kernels;
  add_file(context, &generated, ingot_format(context, "%s.h", name), files.header);
  add_file(context, &generated, ingot_format(context, "%s.c", name), files.source);
  if (options->embedded) {
    size_t size = files.bytes[STRUCT_PARAMS];
    ingot_section image = {ingot_program_table(program, REGION_PARAMS), NEW(context, char, size), ""};
    ingot_copy_weights(context, &image, options->embedded);
    add_file(context, &generated, ingot_format(context, "%s_weights.c", name),
             ingot_emit_weights(context, name, image.memory, size));
  }
  add_runtime(context, &generated, architecture);
  return generated;
}
