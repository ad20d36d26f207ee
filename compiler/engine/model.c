/* The descriptor that all engines share. */
#include "engine/model.h"

#include "graph/interpret.h"

#include <stdlib.h>
#include <string.h>

struct Model {
  Graph *graph;
  void *memory[REGION_COUNT];
  ingot_table tables[REGION_COUNT];
  void **variables;
};

const char *ingot_engine_name(Engine engine) {
  return engine == ENGINE_JIT ? "jit" : engine == ENGINE_NATIVE ? "native" : "reference";
}

Engine ingot_engine_choose(double flops) {
  (void)flops;
  return ENGINE_REFERENCE;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const ingot_tensor *)a)->name, ((const ingot_tensor *)b)->name);
}

static void lay_out(void *argument) {
  Model *model = argument;
  Graph *graph = model->graph;
  model->variables = NEW(graph->context, void *, graph->variables.count);
  size_t *offsets = NEW(graph->context, size_t, graph->variables.count);
  for (Region region = 0; region < REGION_COUNT; region++) {
    LIST(ingot_tensor) tensors = {0};
    size_t bytes = 0;
    for (int v = 0; v < graph->variables.count; v++) {
      const Variable *variable = graph->variables.items[v];
      if (variable->region != region) continue;
      const Shape *shape = &variable->node->shape;
      ingot_tensor tensor = {.name = variable->name, .offset = offsets[v] = bytes, .storage = variable->storage};
      tensor.flags = variable->parameter ? INGOT_TENSOR_PARAMETER : 0;
      tensor.rank = shape->rank;
      size_t size = 1;
      for (int i = shape->rank - 1; i >= 0; i--) {
        tensor.stride[i] = size;
        size *= tensor.shape[i] = (size_t)shape->extent[i];
      }
      bytes += 4 * size;
      PUSH(graph->context, tensors, tensor);
      tensor.flags |= INGOT_TENSOR_ALIAS;
      for (int i = 0; i < variable->aliases.count; i++) {
        tensor.name = variable->aliases.items[i];
        PUSH(graph->context, tensors, tensor);
      }
    }
    if (tensors.count) qsort(tensors.items, (size_t)tensors.count, sizeof *tensors.items, by_name);
    model->tables[region] = (ingot_table){tensors.items, (size_t)tensors.count};
    model->memory[region] = calloc(1, bytes + 1);
    if (!model->memory[region]) ingot_fail(graph->context, "out of memory: cannot allocate %zu bytes", bytes);
  }
  for (int v = 0; v < graph->variables.count; v++)
    model->variables[v] = (char *)model->memory[graph->variables.items[v]->region] + offsets[v];
}

Model *ingot_model_new(Graph *graph, const Trace *const *traces, int count, Engine engine, ingot_error *error) {
  (void)traces;
  (void)count;
  if (engine != ENGINE_REFERENCE) {
    ingot_report(error, "this build has no %s engine", ingot_engine_name(engine));
    return NULL;
  }
  Model *model = calloc(1, sizeof *model);
  if (!model) return NULL;
  model->graph = graph;
  if (ingot_try(graph->context, lay_out, model)) return model;
  ingot_report(error, "%s", graph->context->error.message);
  ingot_model_free(model);
  return NULL;
}

void ingot_model_free(Model *model) {
  for (Region region = 0; model && region < REGION_COUNT; region++)
    free(model->memory[region]);
  free(model);
}

typedef struct {
  Model *model;
  const Trace *trace;
  const void *const *inputs;
  void *const *outputs;
  ingot_status status;
} Interpretation;

static void interpret(void *argument) {
  Interpretation *call = argument;
  call->status = ingot_interpret(call->model->graph, call->trace, call->model->variables, call->inputs, call->outputs);
}

ingot_status ingot_model_call(Model *model, const Trace *trace, const void *const *inputs, void *const *outputs,
                              ingot_pool *pool, ingot_error *error) {
  (void)pool;
  Interpretation call = {model, trace, inputs, outputs, INGOT_OK};
  if (!ingot_try(model->graph->context, interpret, &call)) {
    ingot_report(error, "%s", model->graph->context->error.message);
    return INGOT_ERROR_ARGUMENT;
  }
  if (call.status) ingot_report(error, "%s", ingot_status_text(call.status));
  return call.status;
}

void *ingot_model_memory(Model *model, Region region) {
  return model->memory[region];
}

ingot_table ingot_model_table(const Model *model, Region region) {
  return model->tables[region];
}
