/* The reference interpreter's order of work: ports, variables, scans, and freeing each value after its last use. */
#include "graph/interpret.h"

#include "graph/interpret_ops.h"
#include "graph/rows.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Graph *graph;
  const Trace *trace;
  void *const *variables;
  const void *const *inputs;
  void *const *outputs;
  Observer *observer;
  Context scratch; /* owns the tables below, and is what a failure unwinds through */
  NodeList nodes;  /* those that the trace needs, in order of id */
  double **values; /* by id; each from calloc, or NULL */
  double **next;   /* by id: a carry's value for the coming step */
  int *uses;       /* by id: the readers still to come */
  bool *done;      /* by id */
  ingot_status status;
} Interpreter;

static size_t bytes_of(const Node *node) {
  return (size_t)ingot_size(node) * sizeof(double);
}

/* Replaces `*slot` with zeros in the node's shape. */
static double *renew(Interpreter *interpreter, const Node *node, double **slot) {
  free(*slot);
  *slot = calloc((size_t)ingot_size(node), sizeof **slot);
  if (!*slot) ingot_fail(&interpreter->scratch, "out of memory: cannot allocate %zu bytes", bytes_of(node));
  return *slot;
}

static void load(const void *elements, ingot_storage storage, int64_t count, double *values) {
  for (int64_t i = 0; i < count; i++)
    values[i] = ingot_read_element(elements, storage, i);
}

static void store(void *elements, ingot_storage storage, int64_t count, const double *values) {
  for (int64_t i = 0; i < count; i++)
    ingot_write_element(elements, storage, i, values[i]);
}

static const void *port_of(Interpreter *interpreter, const Node *input) {
  for (int i = 0; i < interpreter->trace->inputs.count; i++)
    if (interpreter->trace->inputs.items[i].node == input) return interpreter->inputs[i];
  ingot_fail(&interpreter->scratch, "the entry point uses an input that is not one of its own");
}

static void scale(const Variable *variable, const float *scales, double *values) {
  const Shape *shape = &variable->node->shape;
  int64_t stride = ingot_axis_stride(shape, variable->scale_axis);
  for (int64_t i = 0, size = ingot_shape_size(shape); i < size; i++)
    values[i] *= scales[i / stride % shape->extent[variable->scale_axis]];
}

static void evaluate(Interpreter *interpreter, const Node *node) {
  double *result = renew(interpreter, node, &interpreter->values[node->id]);
  if (node->op == OP_INPUT) {
    load(port_of(interpreter, node), node->storage, ingot_size(node), result);
  } else if (node->op == OP_VARIABLE) {
    const Variable *variable = node->attributes.data;
    load(interpreter->variables[variable->id], variable->storage, ingot_size(node), result);
    if (variable->scales) scale(variable, interpreter->variables[variable->scales->id], result);
  } else if (node->op == OP_ARGSORT) {
    ingot_interpret_sort(&interpreter->scratch, node, interpreter->values[node->inputs[0]->id], result);
  } else if (!ingot_interpret_node(node, interpreter->values, result)) {
    interpreter->status = INGOT_ERROR_INDEX;
  }
  if (interpreter->observer) interpreter->observer->see(interpreter->observer, node, interpreter->values);
}

/* Records that the node has been computed, and frees the inputs that nothing else will read. */
static void finish(Interpreter *interpreter, const Node *node) {
  interpreter->done[node->id] = true;
  for (int i = 0; i < node->input_count; i++) {
    int id = node->inputs[i]->id;
    if (--interpreter->uses[id] > 0) continue;
    free(interpreter->values[id]);
    interpreter->values[id] = NULL;
  }
}

/* The loop whose run computes the node, or NULL. */
static const Loop *owner(const Node *node) {
  if (node->op == OP_STACK || node->op == OP_FINAL) node = node->inputs[0];
  return node->op == OP_SCAN ? node->attributes.data : node->loop;
}

static bool inputs_ready(const Interpreter *interpreter, const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    const Node *input = node->inputs[i];
    bool same_run = owner(node) && owner(node) == owner(input) && input->op != OP_STACK && input->op != OP_FINAL;
    if (!same_run && !interpreter->done[input->id]) return false;
  }
  return true;
}

static void step_node(Interpreter *interpreter, const Node *node, int64_t index) {
  double **values = interpreter->values, **own = &values[node->id];
  switch (node->op) {
  case OP_SCAN:
    for (int i = 0, count = node->input_count / 2; i < count; i++) {
      const Node *carry = node->inputs[i], *next = node->inputs[count + i];
      memcpy(renew(interpreter, next, &interpreter->next[carry->id]), values[next->id], bytes_of(next));
    }
    break;
  case OP_CARRY: {
    const double *source = interpreter->next[node->id] ? interpreter->next[node->id] : values[node->inputs[0]->id];
    memcpy(renew(interpreter, node, own), source, bytes_of(node));
    break;
  }
  case OP_ITEM:
    memcpy(renew(interpreter, node, own), values[node->inputs[0]->id] + index * ingot_size(node), bytes_of(node));
    break;
  case OP_STACK: {
    const Node *value = node->inputs[1];
    double *stack = *own ? *own : renew(interpreter, node, own);
    memcpy(stack + index * ingot_size(value), values[value->id], bytes_of(value));
    break;
  }
  case OP_FINAL: memcpy(renew(interpreter, node, own), values[node->inputs[1]->id], bytes_of(node)); break;
  default: evaluate(interpreter, node);
  }
}

/* Runs the loop once for all its results, if everything that they need from outside is there. */
static void try_loop(Interpreter *interpreter, const Node *scan) {
  const Loop *loop = owner(scan);
  NodeList body = {0};
  for (int i = 0; i < interpreter->nodes.count; i++) {
    Node *node = interpreter->nodes.items[i];
    if (owner(node) != loop) continue;
    if (!inputs_ready(interpreter, node)) return;
    PUSH(&interpreter->scratch, body, node);
  }
  int64_t steps =
      ingot_is_limited(scan) ? (int64_t)*interpreter->values[scan->inputs[scan->input_count - 1]->id] : loop->length;
  for (int64_t step = 0; step < steps; step++)
    for (int i = 0; i < body.count && interpreter->status == INGOT_OK; i++)
      step_node(interpreter, body.items[i], loop->reverse ? loop->length - 1 - step : step);
  for (int i = 0; i < body.count; i++)
    finish(interpreter, body.items[i]);
}

/* Computes what it can in order of id, and returns how many nodes still wait. A loop may wait for a node that was
 * made after its scan, and so may take another pass. */
static int sweep(Interpreter *interpreter) {
  for (int i = 0; i < interpreter->nodes.count && interpreter->status == INGOT_OK; i++) {
    const Node *node = interpreter->nodes.items[i];
    if (interpreter->done[node->id]) continue;
    if (node->op == OP_SCAN) {
      try_loop(interpreter, node);
    } else if (!owner(node) && inputs_ready(interpreter, node)) {
      evaluate(interpreter, node);
      finish(interpreter, node);
    }
  }
  int waiting = 0;
  for (int i = 0; i < interpreter->nodes.count; i++)
    waiting += !interpreter->done[interpreter->nodes.items[i]->id];
  return waiting;
}

static void find_nodes(Interpreter *interpreter) {
  const NodeList *all = &interpreter->graph->nodes;
  const Trace *trace = interpreter->trace;
  for (int i = 0; i < trace->outputs.count; i++)
    interpreter->uses[trace->outputs.items[i].node->id]++;
  for (int i = 0; i < trace->updates.count; i++)
    interpreter->uses[trace->updates.items[i].value->id]++;
  for (int i = 0; i < trace->guards.count; i++)
    interpreter->uses[trace->guards.items[i].fails->id]++;
  for (int id = all->count - 1; id >= 0; id--)
    for (int i = 0; interpreter->uses[id] && i < all->items[id]->input_count; i++)
      interpreter->uses[all->items[id]->inputs[i]->id]++;
  for (int id = 0; id < all->count; id++)
    if (interpreter->uses[id]) PUSH(&interpreter->scratch, interpreter->nodes, all->items[id]);
}

static void write_results(Interpreter *interpreter) {
  const Trace *trace = interpreter->trace;
  for (int i = 0; i < trace->outputs.count; i++) {
    const Node *node = trace->outputs.items[i].node;
    store(interpreter->outputs[i], node->storage, ingot_size(node), interpreter->values[node->id]);
  }
  for (int i = 0; i < trace->guards.count && !interpreter->status; i++)
    if (*interpreter->values[trace->guards.items[i].fails->id] != 0)
      interpreter->status = trace->guards.items[i].status;
  for (int i = 0; i < trace->updates.count && !interpreter->status; i++) {
    const Variable *variable = trace->updates.items[i].variable;
    const Node *node = trace->updates.items[i].value;
    store(interpreter->variables[variable->id], variable->storage, ingot_size(node), interpreter->values[node->id]);
  }
}

static void interpret(void *argument) {
  Interpreter *interpreter = argument;
  int count = interpreter->graph->nodes.count;
  interpreter->values = NEW(&interpreter->scratch, double *, count);
  interpreter->next = NEW(&interpreter->scratch, double *, count);
  interpreter->uses = NEW(&interpreter->scratch, int, count);
  interpreter->done = NEW(&interpreter->scratch, bool, count);
  find_nodes(interpreter);
  for (int waiting = interpreter->nodes.count; waiting > 0;) {
    int left = sweep(interpreter);
    if (interpreter->status != INGOT_OK) return;
    if (left == waiting) ingot_fail(&interpreter->scratch, "a scan was never closed, or needs its own result");
    waiting = left;
  }
  write_results(interpreter);
}

ingot_status ingot_interpret_observed(Graph *graph, const Trace *trace, void *const *variables,
                                      const void *const *inputs, void *const *outputs, Observer *observer) {
  Interpreter interpreter = {.graph = graph,
                             .trace = trace,
                             .variables = variables,
                             .inputs = inputs,
                             .outputs = outputs,
                             .observer = observer};
  bool finished = ingot_try(&interpreter.scratch, interpret, &interpreter);
  for (int i = 0; i < interpreter.nodes.count; i++) {
    free(interpreter.values[interpreter.nodes.items[i]->id]);
    free(interpreter.next[interpreter.nodes.items[i]->id]);
  }
  ingot_context_free(&interpreter.scratch);
  if (!finished) ingot_fail(graph->context, "%s", interpreter.scratch.error.message);
  return interpreter.status;
}

ingot_status ingot_interpret(Graph *graph, const Trace *trace, void *const *variables, const void *const *inputs,
                             void *const *outputs) {
  return ingot_interpret_observed(graph, trace, variables, inputs, outputs, NULL);
}
