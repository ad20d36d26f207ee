/* The constants and structs of NAME.h. */
#include "emit/api_writer.h"

/* The entry points that run in a workspace. */
static const unsigned WORKSPACE_KINDS = 1U << ENTRY_PREDICT | 1U << ENTRY_JACOBIAN | 1U << ENTRY_STREAM;

static Shape row_shape(const Port *port) {
  Shape row = {0};
  for (int i = 1; i < port->node->shape.rank; i++)
    row.extent[row.rank++] = port->node->shape.extent[i];
  return row;
}

static void define_sizes(Api *api, const Trace *trace, const char *role) {
  for (int i = 0; i < ingot_port_count(trace); i++) {
    const Port *port = ingot_port_at(trace, i);
    Shape row = row_shape(port);
    if (ingot_port_has_role(port, role))
      ingot_api_header(api, "#define #_%s_SIZE %lld /* %s %s */", ingot_api_macro_stem(api, port->name),
                       (long long)ingot_shape_size(&row), ingot_port_type(port), ingot_shape_text(api->context, &row));
  }
}

static void define_keyed(Api *api, const Trace *trace, const char *role) {
  bool opened = false;
  for (int i = 0; i < ingot_port_count(trace); i++) {
    const Port *port = ingot_port_at(trace, i);
    if (!ingot_port_has_role(port, role) || !ingot_port_key(port)) continue;
    if (!opened) {
      ingot_api_comment(api, "An array for each key of the %s.", role);
      ingot_api_header(api, "typedef struct {");
    }
    opened = true;
    ingot_api_header(api, "%s%s *%s;", i < trace->inputs.count ? "const " : "", ingot_port_type(port),
                     ingot_port_key(port));
  }
  if (opened) ingot_api_header(api, "} $_%s;", role);
}

static size_t count_parameters(const Program *program) {
  return ingot_flat_count(ingot_program_table(program, REGION_PARAMS));
}

static size_t region_bytes(const Api *api, Region region) {
  return (size_t)ingot_max(api->unit->program->region_bytes[region], INGOT_ALIGNMENT);
}

/* Declares an arena for all the routines of some kinds, and returns its bytes. */
static size_t declare_arena(Api *api, const char *name, unsigned kinds) {
  const Program *program = api->unit->program;
  int64_t bytes = INGOT_ALIGNMENT;
  for (int i = 0; i < program->routine_count; i++)
    if (kinds >> program->routines[i].trace->kind & 1) bytes = ingot_max(bytes, program->routines[i].arena_bytes);
  ingot_api_header(api, "INGOT_ALIGNED float %s[%lld];", name, (long long)bytes / (long long)sizeof(float));
  return (size_t)bytes;
}

static void define_params(Api *api) {
  const Routine *init = ingot_api_routine(api, ENTRY_INIT, 0);
  ingot_api_comment(
      api,
      "The weights. Predicting only reads them, so threads can share one set. Packed members are not row-major: use "
      "the functions below to get at them.");
  ingot_api_header(api, "typedef struct {");
  ingot_emit_members(api->unit, &api->header, REGION_PARAMS);
  api->files.bytes[STRUCT_PARAMS] = region_bytes(api, REGION_PARAMS);
  if (init && init->arena_bytes > STACK_ARENA_BYTES)
    api->files.bytes[STRUCT_PARAMS] += declare_arena(api, "INIT_ARENA", 1U << ENTRY_INIT);
  ingot_api_header(api, "} $_params;");
}

static void define_workspace(Api *api) {
  ingot_api_comment(api,
                    "The activations of a prediction: one for each thread that predicts%s. It starts as all zeros, "
                    "as a static one does.",
                    ingot_api_routine(api, ENTRY_STREAM, 0) ? ", and for each stream" : "");
  ingot_api_header(api, "typedef struct {");
  ingot_api_header(api, "ingot_pool *pool; /* yours to set; NULL runs on the calling thread */");
  api->files.bytes[STRUCT_WORKSPACE] = INGOT_ALIGNMENT + declare_arena(api, "arena", WORKSPACE_KINDS);
  api->files.bytes[STRUCT_WORKSPACE] += ingot_api_stream_members(api);
  ingot_api_header(api, "} $_workspace;");
}

/* Returns the bytes. */
static size_t declare_last_step(Api *api, const Trace *train) {
  size_t floats = 2;
  ingot_api_header(api, "INGOT_ALIGNED struct {");
  ingot_api_header(api, "float loss;   /* of the last batch, before its update */");
  ingot_api_header(api, "float weight; /* what that loss is a mean over: rows, elements or class weights */");
  for (int i = 0; train && i < train->outputs.count; i++) {
    if (!ingot_port_has_role(&train->outputs.items[i], "metric")) continue;
    if (floats++ == 2) ingot_api_header(api, "struct {");
    ingot_api_header(api, "float %s;", ingot_port_key(&train->outputs.items[i]));
  }
  if (floats > 2) ingot_api_header(api, "} metrics;");
  ingot_api_header(api, "} last;");
  return (size_t)ingot_round_up((int64_t)(floats * sizeof(float)), INGOT_ALIGNMENT);
}

static void define_trainer(Api *api, const Trace *train) {
  ingot_api_comment(api, "What a checkpoint holds beside the weights.");
  ingot_api_header(api, "typedef struct {");
  ingot_emit_members(api->unit, &api->header, REGION_TRAINER);
  ingot_api_header(api, "} $_optimizer;");
  ingot_api_comment(api, "All else that training needs. $_trainer_init sets it up.");
  ingot_api_header(api, "typedef struct {");
  ingot_api_header(api, "ingot_pool *pool; /* yours to set, after $_trainer_init; NULL runs on the calling thread */");
  size_t bytes = INGOT_ALIGNMENT + declare_last_step(api, train) + region_bytes(api, REGION_TRAINER);
  ingot_api_header(api, "$_optimizer optimizer;");
  api->files.bytes[STRUCT_TRAINER] = bytes + declare_arena(api, "arena", ~(WORKSPACE_KINDS | 1U << ENTRY_INIT));
  ingot_api_header(api, "} $_trainer;");

  ingot_api_comment(api,
                    "Gradients, for a step that is taken in parts. A whole step needs none. It starts as all zeros.");
  ingot_api_header(api, "typedef struct {");
  ingot_emit_members(api->unit, &api->header, REGION_GRADIENTS);
  ingot_api_header(api, "} $_gradients;");
  api->files.bytes[STRUCT_GRADIENTS] = region_bytes(api, REGION_GRADIENTS);
}

void ingot_api_types(Api *api) {
  static const char *const names[STRUCT_COUNT] = {"PARAMS", "WORKSPACE", "TRAINER", "GRADIENTS"};
  const Trace *predict = ingot_api_routine(api, ENTRY_PREDICT, 0)->trace;
  const Routine *gradient = ingot_api_routine(api, ENTRY_GRADIENT, 0);
  ingot_api_comment(api, "Arrays are row-major, one row after another. The sizes are the elements in one row.");
  ingot_api_header(api, "#define #_BATCH %lld", (long long)api->interface->batch);
  define_sizes(api, predict, "input");
  define_sizes(api, predict, "output");
  if (gradient) define_sizes(api, gradient->trace, "target");
  ingot_api_header(api, "#define #_PARAM_COUNT %zu", count_parameters(api->unit->program));
  define_keyed(api, predict, "input");
  define_keyed(api, predict, "output");
  if (gradient) define_keyed(api, gradient->trace, "target");

  const Routine *backward = ingot_api_routine(api, ENTRY_BACKWARD, 0);
  if (backward) define_keyed(api, backward->trace, "output_gradient");
  if (backward) define_keyed(api, backward->trace, "input_gradient");

  define_params(api);
  ingot_api_stream_types(api);
  define_workspace(api);
  if (ingot_api_routine(api, ENTRY_TRAINER_INIT, 0)) define_trainer(api, gradient ? gradient->trace : NULL);
  ingot_api_comment(api, "Nothing here allocates. Make the structs static, or allocate them yourself with this "
                         "alignment and these sizes.");
  ingot_api_header(api, "#define #_ALIGNMENT %d", INGOT_ALIGNMENT);
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    if (api->files.bytes[kind]) ingot_api_header(api, "#define #_%s_BYTES %zu", names[kind], api->files.bytes[kind]);
}
