/* Which entries and architectures a generated model has. */
#include "driver/generate.h"

#include "emit/api.h"
#include "emit/embed.h"

#include <string.h>

typedef LIST(const Trace *) TraceList;

/* Those of "auto". The first lays out the weights for all. */
static const char *const VARIANTS[] = {"avx512", "avx2", "sse2", "neon", "wasm", "portable"};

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

static bool multiplies_integers(Graph *graph, TraceList traces) {
  for (int t = 0; t < traces.count; t++) {
    NodeList nodes = ingot_trace_nodes(graph, traces.items[t]);
    for (int n = 0; n < nodes.count; n++)
      if (nodes.items[n]->op == OP_CONTRACT && nodes.items[n]->type == TYPE_INT) return true;
  }
  return false;
}

static Architecture target_named(Context *context, const char *name, const GenerateOptions *options) {
  const Architecture *architecture = ingot_find_architecture(name);
  if (!architecture) ingot_fail(context, "there is no architecture '%s'", name);
  Architecture target = *architecture;
  target.holds_inputs = options->holds_inputs;
  return target;
}

static void free_scratch(void *scratch) {
  ingot_context_free(scratch);
}

/* Only its text is kept, and the nodes that its rewrites add to the graph. */
static Variant follow_lead(const Program *lead, TraceList traces, const Architecture *target,
                           const Interface *interface) {
  Context *context = lead->context, *scratch = NEW(context, Context, 1);
  scratch->outer = context;
  ingot_defer(context, free_scratch, scratch);
  Variant variant =
      ingot_emit_variant(ingot_lower_like(scratch, lead, lead->graph, traces.items, traces.count, target), interface);
  variant.source = ingot_format(context, "%s", variant.source);
  ingot_context_free(scratch);
  return variant;
}

Generated ingot_generate(Model *model, const GenerateOptions *options) {
  Context *context = model->context;
  const Description *description = model->description;
  const char *name = description->name;
  Generated generated = {0};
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

  Interface interface = {description, generated.entries, ingot_script_facts(context, model->script),
                         .embedded = options->embedded != NULL, .starts_as_embedded = imports_weights(model->graph)};
  bool is_auto = !strcmp(options->architecture, "auto");
  interface.needs_vnni = is_auto && multiplies_integers(model->graph, traces);
  const Architecture target = target_named(context,
                                           interface.needs_vnni ? "avx512-vnni"
                                           : is_auto            ? VARIANTS[0]
                                                                : options->architecture,
                                           options);
  generated.architecture = is_auto ? "any CPU" : target.name;
  const Program *program = ingot_lower(model->graph, traces.items, traces.count, &target);
  for (int i = 0; target.is_small && !generated.layers.count && i < traces.count; i++)
    if (ingot_is_function(ingot_find_entry(description, traces.items[i]->name)))
      generated.layers = ingot_memory_by_layer(context, program, &program->routines[i]);
  NameList architectures = {0};
  PUSH(context, architectures, target.name);
  if (target.extends) PUSH(context, architectures, target.extends);
  for (int i = 0; is_auto && i < COUNT_OF(VARIANTS); i++) {
    const Architecture other = target_named(context, VARIANTS[i], options);
    Variant variant = i ? follow_lead(program, traces, &other, &interface) : ingot_emit_variant(program, &interface);
    PUSH(context, interface.variants, variant);
    PUSH(context, architectures, other.name);
  }
  ApiFiles files = ingot_emit_api(program, &interface);
  memcpy(generated.bytes, files.bytes, sizeof files.bytes);
  generated.constant_bytes = files.constant_bytes;
  generated.kernels = files.kernels;
  add_file(context, &generated, ingot_format(context, "%s.h", name), files.header);
  add_file(context, &generated, ingot_format(context, "%s.c", name), files.source);
  for (int i = 0; i < COUNT_OF(VARIANTS); i++) {
    const char *file = ingot_format(context, "%s.%s.c", name, VARIANTS[i]);
    if (is_auto) add_file(context, &generated, file, interface.variants.items[i].source);
    if (!is_auto || options->is_single_file) PUSH(context, generated.outdated, file);
  }
  if (options->is_single_file && options->embedded)
    PUSH(context, generated.outdated, ingot_format(context, "%s_weights.c", name));
  if (options->embedded) {
    size_t size = files.bytes[STRUCT_PARAMS];
    ingot_section image = {ingot_program_table(program, REGION_PARAMS), NEW(context, char, size), ""};
    ingot_copy_weights(context, &image, options->embedded);
    add_file(context, &generated, ingot_format(context, "%s_weights.c", name),
             ingot_emit_weights(context, name, image.memory, size));
  }
  int own = generated.files.count;
  ingot_add_runtime(context, &generated.files, architectures);
  if (options->is_single_file) generated.files = ingot_join_files(context, generated.files, own, name);
  return generated;
}
