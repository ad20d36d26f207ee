/* Which entry points a generated model has, and which files of the runtime go with it. */
#include "engine/generate.h"

#include "base/embedded.h"
#include "emit/api.h"
#include "emit/embed.h"
#include "engine/executable.h"
#include "engine/stream.h"

#include <string.h>

typedef struct {
  Script *script;
  Context *context;
  const GenerateOptions *options;
  Generated *generated;
  LIST(const Trace *) traces;
} Generator;

static void add_trace(Generator *generator, EntryKind kind, int64_t rows) {
  ingot_error error;
  const Trace *trace = ingot_script_trace(generator->script, kind, rows, &error);
  if (!trace) ingot_fail(generator->context, "%s", error.message);
  PUSH(generator->context, generator->traces, trace);
}

static void add_stream(Generator *generator) {
  ingot_error error;
  Stream stream;
  if (!ingot_stream_open(&stream, generator->script, ENTRY_STREAM, INT64_MAX, &error))
    ingot_fail(generator->context, "%s", error.message);
  for (int i = 0; i < stream.count; i++)
    PUSH(generator->context, generator->traces, stream.traces[i]);
}

static void add_traces(Generator *generator) {
  const Description *description = ingot_script_description(generator->script);
  const GenerateOptions *options = generator->options;
  bool trains =
      (description->has_optimizer || description->has_loss) && !options->inference && options->weight_type == INGOT_F32;
  bool steps = trains && description->has_optimizer;
  if (steps && description->has_loss) add_trace(generator, ENTRY_TRAIN, description->batch);
  if (generator->traces.count && !ingot_trace_writes(generator->traces.items[0], REGION_PARAMS))
    generator->traces.count = 0; /* a program that expects such a step to train must not link */
  if (description->stream.axis) add_stream(generator);
  add_trace(generator, ENTRY_PREDICT, description->batch);
  if (description->batch > 1 && !description->mixes_rows) add_trace(generator, ENTRY_PREDICT, 1);
  if (description->has_jacobian && description->mixes_rows)
    ingot_fail(generator->context, "%s: jacobian = true needs a model whose rows do not depend on each other",
               description->file);
  if (description->has_jacobian) add_trace(generator, ENTRY_JACOBIAN, 1);
  if (options->weight_type != INGOT_I8 && (trains || !options->embedded)) add_trace(generator, ENTRY_INIT, 0);
  if (!trains) return;
  add_trace(generator, ENTRY_TRAINER_INIT, 0);
  if (description->stream.carry) add_trace(generator, ENTRY_RESET_CARRY, 0);
  if (description->has_loss) add_trace(generator, ENTRY_GRADIENT, description->batch);
  add_trace(generator, ENTRY_BACKWARD, description->batch);
  if (steps) add_trace(generator, ENTRY_STEP, 0);
}

static void add_file(Generator *generator, const char *name, const char *text) {
  PUSH(generator->context, generator->generated->files, (SourceFile){name, text, strlen(text)});
}

static void add_runtime(Generator *generator, const Architecture *architecture) {
  const char *const family = "ingot_vector_",
                    *own = ingot_format(generator->context, "%s%s.h", family, architecture->name);
  for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++)
    if (strncmp(file->name, family, strlen(family)) != 0 || !strcmp(file->name, own))
      add_file(generator, file->name, file->text);
}

static void add_weights(Generator *generator, const Program *program, const char *name) {
  Context *context = generator->context;
  size_t size = generator->generated->params_bytes;
  ingot_section image = {ingot_program_table(program, REGION_PARAMS), NEW(context, char, size), ""};
  ingot_copy_weights(context, &image, generator->options->embedded);
  add_file(generator, ingot_format(context, "%s_weights.c", name),
           ingot_emit_weights(context, name, image.memory, size));
}

static void generate(void *argument) {
  Generator *generator = argument;
  Context *context = generator->context;
  Generated *generated = generator->generated;
  const Description *description = ingot_script_description(generator->script);
  const char *wanted = generator->options->architecture ? generator->options->architecture : "native";
  const Architecture *architecture = ingot_find_architecture(wanted);
  if (!architecture) ingot_fail(context, "there is no architecture '%s'", wanted);
  add_traces(generator);
  ingot_narrow_weights(ingot_script_graph(generator->script), generator->options->weight_type);

  const Program *program = ingot_lower(ingot_script_graph(generator->script), generator->traces.items,
                                       generator->traces.count, architecture);
  ApiFiles files = ingot_emit_api(
      program,
      &(Interface){description->name, description->file, description->batch, generator->options->embedded != NULL,
                   description->stream.capacity, ingot_known_names(context, description), description->load,
                   ingot_script_facts(context, generator->script), description->provenance->sample_rate});
  *generated = (Generated){.architecture = architecture->name,
                           .params_bytes = files.bytes[STRUCT_PARAMS],
                           .workspace_bytes = files.bytes[STRUCT_WORKSPACE],
                           .trainer_bytes = files.bytes[STRUCT_TRAINER],
                           .gradients_bytes = files.bytes[STRUCT_GRADIENTS],
                           .kernels = files.kernels};
  add_file(generator, ingot_format(context, "%s.h", description->name), files.header);
  add_file(generator, ingot_format(context, "%s.c", description->name), files.source);
  if (generator->options->embedded) add_weights(generator, program, description->name);
  add_runtime(generator, architecture);
}

bool ingot_generate(Script *script, const GenerateOptions *options, Generated *generated, ingot_error *error) {
  Graph *graph = ingot_script_graph(script);
  Generator generator = {script, graph->context, options, generated, {0}};
  bool done = ingot_try(graph->context, generate, &generator);
  graph->rewriting = false;
  return done || ingot_report(error, "%s", graph->context->error.message);
}
