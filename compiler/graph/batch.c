/* Copies the nodes that depend on a leaf, each with one more axis in front: the batch. */
#include "graph/batch.h"

#include "graph/node.h"

typedef struct {
  Node *node;   /* NULL if the original serves */
  bool batched; /* a node in a copied loop is copied even if it does not depend on the leaf */
} Copy;

typedef struct {
  const Loop *original;
  Loop *copy;
} LoopCopy;

typedef struct {
  Graph *graph;
  int64_t size;
  int first;    /* the leaf's id: no older node can depend on it */
  Copy *copies; /* by id, from `first` on */
  LIST(LoopCopy) loops;
} Batch;

static Copy copy_of(const Batch *batch, Node *node) {
  Copy copy = node->id < batch->first ? (Copy){0} : batch->copies[node->id - batch->first];
  return copy.node ? copy : (Copy){node, false};
}

static Shape batched_shape(const Batch *batch, const Node *node) {
  return ingot_shape_insert(batch->graph, node->shape, 0, batch->size);
}

/* The copy with the batch's axis, repeated along it if it had none. */
static Node *spread(const Batch *batch, Node *node) {
  return ingot_broadcast(batch->graph, copy_of(batch, node).node, batched_shape(batch, node));
}

static Loop *copy_loop(Batch *batch, const Loop *loop) {
  for (int i = batch->loops.count - 1; i >= 0; i--)
    if (batch->loops.items[i].original == loop) return batch->loops.items[i].copy;
  Loop *copy = ingot_loop(batch->graph, loop->length, loop->reverse);
  PUSH(batch->graph->context, batch->loops, (LoopCopy){loop, copy});
  return copy;
}

static Node *copy_scan(Batch *batch, const Node *scan) {
  int count = scan->input_count / 2;
  Node **inputs = NEW(batch->graph->context, Node *, scan->input_count);
  for (int i = 0; i < scan->input_count; i++)
    inputs[i] = spread(batch, scan->inputs[i]);
  return ingot_scan(batch->graph, copy_loop(batch, scan->attributes.data), inputs, inputs + count, count);
}

/* A sequence has its steps first, so there the batch changes places with them. */
static Copy copy_item(Batch *batch, const Node *item) {
  Copy sequence = copy_of(batch, item->inputs[0]);
  if (sequence.batched) sequence.node = ingot_move_axis(batch->graph, sequence.node, 0, 1);
  return (Copy){ingot_item(batch->graph, copy_loop(batch, item->attributes.data), sequence.node), sequence.batched};
}

static Copy copy_result(const Batch *batch, const Node *result) {
  Node *scan = copy_of(batch, result->inputs[0]).node;
  Copy value = copy_of(batch, result->inputs[1]);
  if (result->op == OP_FINAL) return (Copy){ingot_final(batch->graph, scan, value.node), value.batched};
  Node *stack = ingot_stack(batch->graph, scan, value.node);
  return (Copy){value.batched ? ingot_move_axis(batch->graph, stack, 1, 0) : stack, value.batched};
}

static Node *batch_contraction(const Batch *batch, const Node *node) {
  Context *context = batch->graph->context;
  Letters letters = ingot_letters(node);
  Copy a = copy_of(batch, node->inputs[0]), b = copy_of(batch, node->inputs[1]);
  return ingot_contract(batch->graph, a.node, ingot_format(context, "%s%s", a.batched ? "B" : "", letters.axes[0]),
                        b.node, ingot_format(context, "%s%s", b.batched ? "B" : "", letters.axes[1]),
                        ingot_format(context, "B%s", letters.axes[2]));
}

/* The same op, with the axes that it names moved up by one. */
static Node *batch_operation(const Batch *batch, const Node *node) {
  Shape shape = batched_shape(batch, node);
  Attributes attributes = node->attributes;
  switch (node->op) {
  case OP_CONTRACT: return batch_contraction(batch, node);
  case OP_CUSTOM: return spread(batch, node->inputs[0]); /* its rule knows nothing of the batch */
  case OP_SUM:
  case OP_MAX: attributes.axes <<= 1; break;
  case OP_PERMUTE:
    attributes.order[0] = 0;
    for (int i = 0; i < node->shape.rank; i++)
      attributes.order[i + 1] = (int8_t)(node->attributes.order[i] + 1);
    break;
  case OP_ARGSORT:
  case OP_SLICE:
  case OP_WINDOW:
  case OP_PAD:
  case OP_CONCAT:
  case OP_FOLD:
  case OP_GATHER:
  case OP_SCATTER: attributes.axis++; break;
  default: break;
  }
  Node **inputs = NEW(batch->graph->context, Node *, node->input_count);
  for (int i = 0; i < node->input_count; i++)
    inputs[i] = spread(batch, node->inputs[i]);
  return ingot_node(batch->graph, node->op, node->type, shape, inputs, node->input_count, &attributes);
}

static Copy copy_node(Batch *batch, Node *node) {
  Graph *graph = batch->graph;
  bool closed = node->loop && !node->loop->open;
  if (closed && node->op == OP_ITEM) return copy_item(batch, node);
  if (closed && node->op == OP_CARRY)
    return (Copy){ingot_carry(graph, copy_loop(batch, node->loop), spread(batch, node->inputs[0])), true};
  if (node->op == OP_SCAN) return (Copy){copy_scan(batch, node), false};
  if (node->op == OP_STACK || node->op == OP_FINAL) return copy_result(batch, node);
  Node **inputs = NEW(graph->context, Node *, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    Copy input = copy_of(batch, node->inputs[i]);
    if (input.batched) return (Copy){batch_operation(batch, node), true};
    inputs[i] = input.node;
  }
  return (Copy){ingot_remake(graph, node, inputs), false};
}

void ingot_batch(Graph *graph, const Node *leaf, Node *values, Node *const *roots, int count, Node **results) {
  NodeList nodes = ingot_reachable(graph, roots, count);
  Batch batch = {.graph = graph, .size = values->shape.extent[0], .first = leaf->id};
  batch.copies = NEW(graph->context, Copy, graph->nodes.count - leaf->id);
  batch.copies[0] = (Copy){values, true};
  const Origin *origin = graph->origin;
  for (int n = 0; n < nodes.count; n++) {
    Node *node = nodes.items[n];
    if (node->id <= leaf->id) continue;
    graph->origin = node->origin;
    batch.copies[node->id - leaf->id] = copy_node(&batch, node);
  }
  graph->origin = origin;
  for (int i = 0; i < count; i++)
    results[i] = spread(&batch, roots[i]);
}
