/* The pass that folds a trace's quantizations into integer arithmetic. */
#include "graph/node.h"
#include "graph/requantize.h"

typedef struct {
  Folder folder;
  Trace *trace;
  NodeList nodes;
} Pass;

/* What is left of the offset once it is rounded is added as a float. */
static Node *as_floats(Folder *folder, Scaled x) {
  Graph *graph = folder->graph;
  Context *scratch = folder->evaluator.context;
  Node *result = ingot_unary(graph, OP_TO_FLOAT, ingot_offset_integers(folder, x));
  result = ingot_binary(graph, OP_MUL, result,
                        ingot_known_node(graph, scratch, x.scale, TYPE_FLOAT, INGOT_F32, result->shape));
  Known whole = ingot_known_scale(scratch, x.offset, 1, 0.5);
  Known rest = ingot_known_apply(scratch, OP_SUB, x.offset, ingot_known_apply(scratch, OP_FLOOR, whole, whole));
  rest = ingot_known_apply(scratch, OP_MUL, rest, x.scale);
  return ingot_binary(graph, OP_ADD, result,
                      ingot_known_node(graph, scratch, rest, TYPE_FLOAT, INGOT_F32, result->shape));
}

/* Floats by 8-bit constants: the weights stay bytes, and their scales go on the result. */
static Node *scale_after(Folder *folder, Node *node, int side) {
  Context *scratch = folder->evaluator.context;
  Scaled weights = ingot_scaled(folder, node->inputs[side]);
  if (!weights.integers || ingot_known_varies(weights.scale, ingot_summed_axes(node, side))) return NULL;
  Known values = ingot_known_apply(scratch, OP_ADD, ingot_known(&folder->evaluator, weights.integers), weights.offset);
  if (!ingot_known_is_whole(values) || ingot_known_least(values) < INT8_MIN || ingot_known_most(values) > INT8_MAX)
    return NULL;
  Node *inputs[] = {node->inputs[0], node->inputs[1]};
  inputs[side] = ingot_known_node(folder->graph, scratch, values, TYPE_FLOAT, INGOT_I8, inputs[side]->shape);
  Node *scales = ingot_known_node(folder->graph, scratch, weights.scale, TYPE_FLOAT, INGOT_F32, weights.scale.shape);
  return ingot_binary(folder->graph, OP_MUL, ingot_remake(folder->graph, node, inputs),
                      ingot_along_result(folder->graph, node, side, scales));
}

static Node *evaluated(Folder *folder, const Node *node, Known value) {
  return ingot_known_node(folder->graph, folder->evaluator.context, value, node->type, node->storage, node->shape);
}

/* Floats that hold a sum of bytes would lose its last digits. */
static Node *fold_cast(Folder *folder, Node *node) {
  Scaled x = ingot_scaled(folder, node->inputs[0]);
  bool is_exact =
      x.integers && ingot_known_least(x.scale) == 1 && ingot_known_most(x.scale) == 1 && ingot_known_is_whole(x.offset);
  return is_exact ? ingot_saturate(folder->graph, ingot_offset_integers(folder, x), INGOT_I32) : node;
}

static Node *fold_contraction(Folder *folder, Node *node) {
  Evaluator *evaluator = &folder->evaluator;
  if (node->inputs[0]->is_fixed && node->inputs[1]->is_fixed)
    return evaluated(folder, node,
                     ingot_known_contract(evaluator->context, node, ingot_known(evaluator, node->inputs[0]),
                                          ingot_known(evaluator, node->inputs[1])));
  Scaled scaled = ingot_scaled(folder, node);
  if (scaled.integers) {
    Node *floats = as_floats(folder, scaled);
    ingot_note_scaled(folder, floats, scaled);
    return floats;
  }
  for (int side = 0; side < 2; side++) {
    Node *result = node->inputs[side]->is_fixed ? scale_after(folder, node, side) : NULL;
    if (result) return result;
  }
  return node;
}

/* What was there for the gradient's sake has done its work, and goes. */
static Node *fold(Folder *folder, Node *node) {
  if (node->op == OP_ALIAS || node->op == OP_DETACH || node->op == OP_CUSTOM) return node->inputs[0];
  Node *clamp = node->op == OP_SELECT ? ingot_plain_clamp(folder->graph, node) : NULL;
  if (clamp) return clamp;
  if (node->op == OP_CONTRACT && node->type == TYPE_FLOAT) return fold_contraction(folder, node);
  if (node->op == OP_TO_INT) return fold_cast(folder, node);
  if (!ingot_quantization_of(node)) return node;
  if (node->is_fixed) return evaluated(folder, node, ingot_known(&folder->evaluator, node));
  Node *result = ingot_requantize(folder, node);
  return result ? result : node;
}

static void fold_all(void *argument) {
  Pass *pass = argument;
  Graph *graph = pass->folder.graph;
  Context *scratch = pass->folder.evaluator.context;
  Node **replacement = NEW(scratch, Node *, graph->nodes.count);
  NodeList inputs = {0};
  for (int n = 0; n < pass->nodes.count; n++) {
    Node *node = pass->nodes.items[n];
    inputs.count = 0;
    for (int i = 0; i < node->input_count; i++)
      PUSH(scratch, inputs, replacement[node->inputs[i]->id]);
    graph->origin = node->origin;
    replacement[node->id] = fold(&pass->folder, inputs.count ? ingot_remake(graph, node, inputs.items) : node);
  }
  Trace *trace = pass->trace;
  for (int i = 0; i < trace->outputs.count; i++)
    trace->outputs.items[i].node = replacement[trace->outputs.items[i].node->id];
  for (int i = 0; i < trace->updates.count; i++)
    trace->updates.items[i].value = replacement[trace->updates.items[i].value->id];
  for (int i = 0; i < trace->guards.count; i++) {
    Guard *guard = &trace->guards.items[i];
    guard->fails = replacement[guard->fails->id];
    if (guard->subject && replacement[guard->subject->id]) guard->subject = replacement[guard->subject->id];
  }
}

static void fold_in_scratch(void *argument) {
  Pass *pass = argument;
  Context *scratch = pass->folder.evaluator.context;
  if (!ingot_try(scratch, fold_all, pass)) ingot_exhaust(pass->folder.graph->context, "quantized weights");
}

void ingot_fold_integers(Graph *graph, Trace *trace) {
  Context scratch = {0};
  Pass pass = {{graph, {&scratch, {0}}, {0}, 0}, trace, ingot_trace_nodes(graph, trace)};
  bool has_narrow = false;
  for (int n = 0; n < pass.nodes.count; n++)
    has_narrow |= ingot_is_narrow(pass.nodes.items[n]->storage);
  if (!has_narrow) return;
  const Origin *origin = graph->origin;
  graph->rewriting = true;
  bool finished = ingot_try(graph->context, fold_in_scratch, &pass);
  graph->rewriting = false;
  graph->origin = origin;
  ingot_context_free(&scratch);
  if (!finished) ingot_fail(graph->context, "%s", graph->context->error.message);
}
