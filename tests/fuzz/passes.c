/* See passes.h. */
#include "passes.h"
#include "entries.h"

#include "emit/module.h"
#include "graph/interpret.h"
#include "graph/rewrite.h"
#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_ELEMENTS = 20000, SMALL_FLOPS = 100000 };

typedef struct {
  Graph *graph;
  Trace *trace;
  unsigned architecture;
} Subject;

/* Only a documented limit may stop a pass. */
static bool run_pass(Subject *subject, void (*pass)(void *argument)) {
  static const char *const limits[] = {"too large", "too many axes", "at most", "may stop early"};
  Context *context = subject->graph->context;
  if (ingot_try(context, pass, subject)) return true;
  check_refusal(&context->error);
  bool is_limit = false;
  for (int i = 0; i < COUNT_OF(limits); i++)
    is_limit |= strstr(context->error.message, limits[i]) != NULL;
  if (!is_limit) fprintf(stderr, "%s\n", context->error.message);
  REQUIRE(is_limit);
  return false;
}

static void differentiate(void *argument) {
  const Subject *subject = argument;
  Graph *graph = subject->graph;
  Node *result = NULL;
  for (int i = 0; i < subject->trace->outputs.count; i++)
    if (subject->trace->outputs.items[i].node->type == TYPE_FLOAT) result = subject->trace->outputs.items[i].node;
  if (!result) return;
  NodeList nodes = ingot_reachable(graph, &result, 1), leaves = {0};
  for (int i = 0; i < nodes.count; i++)
    if ((nodes.items[i]->op == OP_INPUT || nodes.items[i]->op == OP_VARIABLE) && nodes.items[i]->type == TYPE_FLOAT)
      PUSH(graph->context, leaves, nodes.items[i]);
  Node **gradients = NEW(graph->context, Node *, leaves.count);
  ingot_gradients(graph, result, result, leaves.items, leaves.count, gradients);
  for (int i = 0; i < leaves.count; i++) {
    if (!gradients[i]) continue;
    REQUIRE(gradients[i]->type == TYPE_FLOAT && ingot_shape_equal(&gradients[i]->shape, &leaves.items[i]->shape));
    const char *name = ingot_format(graph->context, "output.gradient%d", subject->trace->outputs.count);
    PUSH(graph->context, subject->trace->outputs, (Port){.name = name, .node = gradients[i]});
  }
}

void add_gradients(Graph *graph, Trace *trace) {
  run_pass(&(Subject){graph, trace, 0}, differentiate);
}

static void lower(void *argument) {
  const Subject *subject = argument;
  unsigned count = 1;
  while (ingot_architectures[count].name)
    count++;
  const Trace *trace = subject->trace;
  const Program *program = ingot_lower(subject->graph, &trace, 1, &ingot_architectures[subject->architecture % count]);
  REQUIRE(program->routines->live_bytes >= 0 && program->routines->arena_bytes >= program->routines->live_bytes);
  REQUIRE(*ingot_emit_module(program));
}

/* Whole numbers that are never large are computed exactly in any order, and in any precision. */
typedef struct {
  Observer observer;
  bool exact;
} Watch;

static void see_node(Observer *observer, const Node *node, double *const *values) {
  Watch *watch = (Watch *)observer;
  bool rounds = ingot_ops[node->op].cost > ingot_ops[OP_MAXIMUM].cost && node->type == TYPE_FLOAT;
  for (int64_t i = 0; node->op != OP_SCAN && i < ingot_size(node); i++) {
    double value = values[node->id][i];
    watch->exact &= !rounds && value == floor(value) && fabs(value) < 2048;
  }
}

static bool is_small(Graph *graph, const Trace *trace) {
  double elements = 0;
  for (int i = 0; i < graph->nodes.count; i++) {
    const Node *node = graph->nodes.items[i];
    elements += (double)ingot_size(node) * (node->loop ? (double)node->loop->length : 1);
    if (node->op == OP_SCAN) elements += (double)((const Loop *)node->attributes.data)->length;
  }
  return elements < SMALL_ELEMENTS && ingot_trace_flops(graph, trace) < SMALL_FLOPS;
}

static void *sample_elements(Context *context, const Node *node) {
  void *elements = NEW(context, float, ingot_size(node));
  for (int64_t i = 0; i < ingot_size(node); i++) {
    int32_t value = (int32_t)((uint32_t)(i + node->id) * 2654435761U >> 29);
    if (node->type == TYPE_FLOAT)
      ((float *)elements)[i] = (float)(value - 3);
    else
      ((int32_t *)elements)[i] = value % 2;
  }
  return elements;
}

static void **new_outputs(Context *context, const Trace *trace) {
  void **outputs = NEW(context, void *, trace->outputs.count);
  for (int i = 0; i < trace->outputs.count; i++)
    outputs[i] = NEW(context, float, ingot_size(trace->outputs.items[i].node));
  return outputs;
}

static void require_same(const Trace *trace, void *const *expected, void *const *actual) {
  for (int port = 0; port < trace->outputs.count; port++) {
    const Node *node = trace->outputs.items[port].node;
    for (int64_t i = 0; i < ingot_size(node); i++)
      REQUIRE(node->type == TYPE_FLOAT ? ((float *)expected[port])[i] == ((float *)actual[port])[i]
                                       : ((int32_t *)expected[port])[i] == ((int32_t *)actual[port])[i]);
  }
}

static Trace rewritten(Graph *graph, const Trace *trace) {
  Rule *const rules[] = {ingot_unfold, ingot_simplify, ingot_chunk_sums, ingot_simplify};
  Computation computation = ingot_computation(graph, trace);
  for (int i = 0; i < COUNT_OF(rules); i++)
    ingot_rewrite(&computation, rules[i]);
  Trace result = {.name = trace->name, .rows = trace->rows, .inputs = trace->inputs};
  for (int i = 0; i < trace->outputs.count; i++)
    PUSH(graph->context, result.outputs,
         (Port){.name = trace->outputs.items[i].name, .node = computation.roots.items[i]});
  return result;
}

#ifdef INGOT_JIT
static ingot_status run_compiled(Graph *graph, const Trace *trace, void *const *variables, const void *const *inputs,
                                 void *const *outputs) {
  ingot_error error;
  Executable *executable = ingot_executable_new(graph, &trace, 1, ENGINE_JIT, false, &error);
  if (!executable) fprintf(stderr, "%s\n", error.message);
  REQUIRE(executable);
  for (int i = 0; i < graph->variables.count; i++) {
    const Variable *variable = graph->variables.items[i];
    const ingot_tensor *tensor =
        ingot_find_tensor(ingot_executable_table(executable, variable->region), variable->name);
    ingot_tensor_write(tensor, ingot_executable_memory(executable, variable->region), variables[i]);
  }
  ingot_status status = call_all_phases(executable, trace, inputs, outputs, NULL, &error);
  ingot_executable_free(executable);
  return status;
}
#endif

static void compare(void *argument) {
  Graph *graph = ((Subject *)argument)->graph;
  const Trace *trace = ((Subject *)argument)->trace;
  Context *context = graph->context;
  void **variables = NEW(context, void *, graph->variables.count);
  for (int i = 0; i < graph->variables.count; i++)
    variables[i] = sample_elements(context, graph->variables.items[i]->node);
  const void **inputs = NEW(context, const void *, trace->inputs.count);
  for (int i = 0; i < trace->inputs.count; i++)
    inputs[i] = sample_elements(context, trace->inputs.items[i].node);
  void **expected = new_outputs(context, trace), **actual = new_outputs(context, trace);
  Watch watch = {{see_node}, true};
  ingot_status status = ingot_interpret_observed(graph, trace, variables, inputs, expected, &watch.observer);
  if (!watch.exact) return;
#ifdef INGOT_JIT
  if (((Subject *)argument)->architecture % 2) { /* it takes longer than all the rest */
    REQUIRE(run_compiled(graph, trace, variables, inputs, actual) == status);
    if (!status) require_same(trace, expected, actual);
  }
#endif
  if (status) return;
  Trace simpler = rewritten(graph, trace);
  REQUIRE(!ingot_interpret(graph, &simpler, variables, inputs, actual));
  require_same(trace, expected, actual);
}

void check_passes(Graph *graph, const Trace *trace, unsigned architecture) {
  Subject subject = {graph, (Trace *)trace, architecture};
  if (getenv("FUZZ_EXPLAIN")) fputs(ingot_trace_text(graph, trace), stderr);
  if (run_pass(&subject, lower) && is_small(graph, trace)) run_pass(&subject, compare);
}
