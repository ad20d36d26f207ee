/* The pipeline from traces to a program, and where variables go. */
#include "lower/builder.h"
#include "lower/verify.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* INGOT_DUMP names a pass to show the result of, on standard error. */
static bool dumps(const char *pass) {
  const char *wanted = getenv("INGOT_DUMP");
  return wanted && !strcmp(wanted, pass);
}

static void dump_graph(const char *pass, const Computation *computation, const Trace *trace) {
  if (!dumps(pass)) return;
  Trace shown = {0};
  for (int i = 0; i < computation->roots.count; i++)
    PUSH(computation->graph->context, shown.outputs, (Port){.name = "result", .node = computation->roots.items[i]});
  fprintf(stderr, "== %s, after %s\n%s", trace->name, pass, ingot_trace_text(computation->graph, &shown));
}

static void rewrite(Computation *computation, const Trace *trace, const char *pass, Rule *rule) {
  ingot_rewrite(computation, rule);
  ingot_rewrite(computation, ingot_simplify);
  dump_graph(pass, computation, trace);
}

static void prepare(Lowering *lowering) {
  const Trace *trace = lowering->trace;
  Computation computation = ingot_computation(lowering->program->graph, trace);
  computation.evaluator = &(Evaluator){.context = computation.graph->context};
  computation.architecture = lowering->architecture;
  dump_graph("trace", &computation, trace);
  rewrite(&computation, trace, "unfold", ingot_unfold);
  rewrite(&computation, trace, "sparse", ingot_add_sparsely);
  ingot_rewrite(&computation, ingot_scale_late);
  rewrite(&computation, trace, "scale", ingot_scale_rest);
  rewrite(&computation, trace, "winograd", ingot_winograd);
  rewrite(&computation, trace, "chunk", ingot_chunk_sums);
  rewrite(&computation, trace, "unsigned", ingot_unsigned_terms);
  ingot_make_values(lowering, &computation);
  ingot_vote_on_parameters(lowering);
}

static void make_bands(Lowering *lowering) {
  ingot_make_bands(lowering->context, lowering->architecture, lowering->routine);
}

static void make_blocks(Lowering *lowering) {
  ingot_make_blocks(lowering->context, lowering->architecture, lowering->routine);
}

static void plan_memory(Lowering *lowering) {
  ingot_plan_memory(lowering->context, lowering->routine);
}

static const struct {
  const char *name;
  void (*run)(Lowering *), (*verify)(Lowering *);
  bool has_steps;
} PASSES[] = {{"layouts", ingot_choose_layouts, ingot_verify_layouts, false},
              {"homes", ingot_place_pieces, ingot_verify_homes, false},
              {"phases", ingot_assign_phases, ingot_verify_phases, false},
              {"stored", ingot_choose_stored, ingot_verify_stored, false},
              {"groups", ingot_fuse, ingot_verify_groups, false},
              {"order", ingot_schedule, ingot_verify_order, true},
              {"bands", make_bands, ingot_verify_blocks, true},
              {"blocks", make_blocks, ingot_verify_blocks, true},
              {"kernels", plan_memory, ingot_verify_memory, true}};

static void finish(Lowering *lowering) {
  for (int i = 0; i < COUNT_OF(PASSES); i++) {
    PASSES[i].run(lowering);
    if (dumps(PASSES[i].name))
      fputs(PASSES[i].has_steps ? ingot_routine_text(lowering->context, lowering->routine)
                                : ingot_values_text(lowering),
            stderr);
    if (getenv("INGOT_VERIFY")) PASSES[i].verify(lowering);
  }
}

static Program *new_program(Context *context, Graph *graph) {
  Program *program = NEW(context, Program, 1);
  program->context = context;
  program->graph = graph;
  program->slot_count = graph->variables.count;
  program->slots = NEW(context, Slot, program->slot_count);
  program->region_count = graph->regions.count;
  program->region_bytes = NEW(context, int64_t, program->region_count);
  return program;
}

static void place_variable(Program *program, const Variable *variable) {
  if (variable->scales) place_variable(program, variable->scales);
  Slot *slot = &program->slots[variable->id];
  const Slot *model = variable->like ? &program->slots[variable->like->id] : slot;
  slot->layout = model->decided ? model->layout : ingot_row_major(&variable->node->shape);
  slot->bytes = ingot_round_up(slot->layout.size * ingot_storage_bytes(variable->storage),
                               ingot_is_scalar(variable) ? 1 : INGOT_ALIGNMENT);
  slot->offset = program->region_bytes[variable->region];
  program->region_bytes[variable->region] += slot->bytes;
}

static bool *find_used_regions(Graph *graph, const Trace *const *traces, int count) {
  bool *is_used = NEW(graph->context, bool, graph->regions.count);
  is_used[REGION_PARAMS] = true;
  for (int t = 0; t < count; t++) {
    NodeList nodes = ingot_trace_nodes(graph, traces[t]);
    for (int n = 0; n < nodes.count; n++)
      if (nodes.items[n]->op == OP_VARIABLE)
        is_used[((const Variable *)nodes.items[n]->attributes.data)->region] = true;
    for (int i = 0; i < traces[t]->updates.count; i++)
      is_used[traces[t]->updates.items[i].variable->region] = true;
  }
  return is_used;
}

static void place_variables(Program *program, const Trace *const *traces, int count) {
  const bool *is_used = find_used_regions(program->graph, traces, count);
  for (int scalars = 0; scalars < 2; scalars++)
    for (int id = 0; id < program->slot_count; id++) {
      const Variable *variable = program->graph->variables.items[id];
      if (is_used[variable->region] && !variable->is_scales && ingot_is_scalar(variable) == scalars)
        place_variable(program, variable);
    }
  for (Region region = 0; region < program->region_count; region++)
    program->region_bytes[region] = ingot_round_up(program->region_bytes[region], INGOT_ALIGNMENT);
}

Program *ingot_plain_program(Graph *graph, const Trace *const *traces, int count) {
  Program *program = new_program(graph->context, graph);
  place_variables(program, traces, count);
  return program;
}

Program *ingot_lower_like(Context *context, const Program *lead, Graph *graph, const Trace *const *traces, int count,
                          const Architecture *architecture) {
  Program *program = new_program(context, graph);
  program->architecture = *architecture;
  program->routines = NEW(context, Routine, count);
  program->routine_count = count;
  Builder *builder = NEW(context, Builder, 1);
  Lowering *lowerings = NEW(context, Lowering, count);
  for (int i = 0; i < count; i++) {
    program->routines[i].trace = traces[i];
    program->routines[i].holds_inputs =
        architecture->holds_inputs && traces[i]->rows == 1 && !ingot_trace_writes(traces[i], REGION_PARAMS);
    lowerings[i] = (Lowering){.context = context,
                              .program = program,
                              .architecture = architecture,
                              .trace = traces[i],
                              .routine = &program->routines[i],
                              .builder = builder};
    prepare(&lowerings[i]);
  }
  if (lead) {
    program->slots = lead->slots;
    program->region_bytes = lead->region_bytes;
  } else {
    ingot_count_votes(program);
    place_variables(program, traces, count);
  }
  for (int i = 0; i < count; i++)
    finish(&lowerings[i]);
  return program;
}

Program *ingot_lower(Graph *graph, const Trace *const *traces, int count, const Architecture *architecture) {
  return ingot_lower_like(graph->context, NULL, graph, traces, count, architecture);
}

static ingot_tensor describe(const Variable *variable, const Slot *slot) {
  const Layout *layout = &slot->layout;
  ingot_tensor tensor = {.name = variable->name,
                         .offset = (size_t)slot->offset,
                         .storage = variable->storage,
                         .flags = (variable->parameter ? INGOT_TENSOR_PARAMETER : 0) |
                                  (variable->metadata ? INGOT_TENSOR_METADATA : 0) |
                                  (variable->scales ? (unsigned)variable->scale_axis * INGOT_TENSOR_SCALE_AXIS : 0),
                         .rank = variable->node->shape.rank,
                         .panel_axis = layout->panel_axis,
                         .panel_width = (size_t)layout->panel_width,
                         .panel_stride = (size_t)layout->panel_stride};
  for (int i = 0; i < tensor.rank; i++) {
    tensor.shape[i] = (size_t)variable->node->shape.extent[i];
    tensor.stride[i] = (size_t)layout->stride[i];
  }
  return tensor;
}

/* The name of an optimizer's state ends in that of its parameter. */
static void describe_fallback(Context *context, const Variable *variable, ingot_tensor *tensor) {
  const Variable *owner = variable->like ? variable->like : variable;
  if (!(variable->like ? owner->optional_state : owner->optional)) return;
  tensor->flags |= INGOT_TENSOR_OPTIONAL;
  int prefix = (int)(strlen(variable->name) - strlen(owner->name));
  if (owner->source) tensor->source = ingot_format(context, "%.*s%s", prefix, variable->name, owner->source);
  const float *values = owner->source ? NULL : variable->contents;
  for (int64_t i = 0; values && i < ingot_size(variable->node); i++)
    if (values[i] != 0 || signbit(values[i])) tensor->initial = values;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const ingot_tensor *)a)->name, ((const ingot_tensor *)b)->name);
}

ingot_table ingot_program_table(const Program *program, Region region) {
  Context *context = program->graph->context;
  LIST(ingot_tensor) tensors = {0};
  for (int id = 0; program->region_bytes[region] && id < program->slot_count; id++) {
    const Variable *variable = program->graph->variables.items[id];
    if (variable->region != region || variable->is_scales) continue;
    ingot_tensor tensor = describe(variable, &program->slots[id]);
    describe_fallback(context, variable, &tensor);
    PUSH(context, tensors, tensor);
    tensor.flags |= INGOT_TENSOR_ALIAS;
    for (int i = 0; i < variable->aliases.count; i++) {
      tensor.name = variable->aliases.items[i];
      PUSH(context, tensors, tensor);
    }
  }
  if (tensors.count) qsort(tensors.items, (size_t)tensors.count, sizeof *tensors.items, by_name);
  return (ingot_table){tensors.items, (size_t)tensors.count};
}
