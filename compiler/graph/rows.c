/* Follows the batch axis through a trace. Each node gets a stride, which says that its element at a row-major offset
 * depends on no input row but `offset / stride % rows`. Reshapes leave that unchanged, however they cut the axes. */
#include "graph/rows.h"

/* In place of a stride: the node depends on no row, or on rows in some other way. */
enum { NO_ROW = 0, MIXED = -1, NO_AXIS = -1 };

typedef struct {
  int64_t rows;
  int64_t *strides; /* by id */
} Flow;

/* The row is `index / inner % rows` along one axis. */
typedef struct {
  int axis; /* NO_AXIS if the rows are spread over several */
  int64_t inner;
} Place;

static int64_t join(int64_t a, int64_t b) {
  if (a == NO_ROW) return b;
  return b == NO_ROW || a == b ? a : MIXED;
}

int64_t ingot_axis_stride(const Shape *shape, int axis) {
  int64_t stride = 1;
  for (int later = axis + 1; later < shape->rank; later++)
    stride *= shape->extent[later];
  return stride;
}

static Place locate(const Node *node, int64_t stride, int64_t rows) {
  for (int axis = 0; axis < node->shape.rank; axis++) {
    int64_t step = ingot_axis_stride(&node->shape, axis);
    if (stride % step == 0 && step * node->shape.extent[axis] % (stride * rows) == 0)
      return (Place){axis, stride / step};
  }
  return (Place){NO_AXIS, 0};
}

/* The axis of the result on which an input's rows end up, or NO_AXIS if the op moves or combines them. */
static int destination(const Node *node, int input, Place place, int64_t rows) {
  const Attributes *attributes = &node->attributes;
  int axis = place.axis, rank = node->shape.rank;
  int64_t period = place.inner * rows;
  bool across = axis == attributes->axis;
  switch (node->op) {
  case OP_SUM:
  case OP_MAX: return attributes->axes >> axis & 1 ? NO_AXIS : axis;
  case OP_CONTRACT: return attributes->labels[input][axis] < rank ? attributes->labels[input][axis] : NO_AXIS;
  case OP_PERMUTE:
    for (int i = 0; i < rank; i++)
      if (attributes->order[i] == axis) return i;
    return NO_AXIS;
  case OP_BROADCAST: return axis;
  case OP_SLICE:
  case OP_PAD:
    if (!across) return axis;
    return attributes->step == 1 && attributes->start % period == 0 && node->shape.extent[axis] % period == 0 ? axis
                                                                                                              : NO_AXIS;
  case OP_CONCAT:
    for (int i = 0; across && i < node->input_count; i++)
      if (node->inputs[i]->shape.extent[axis] % period != 0) return NO_AXIS;
    return axis;
  case OP_ARGSORT:
  case OP_WINDOW: return across ? NO_AXIS : axis;
  case OP_FOLD: return across || axis == rank ? NO_AXIS : axis;
  case OP_GATHER: return across && input == 0 ? NO_AXIS : axis;
  case OP_SCATTER: return across && input != 0 ? NO_AXIS : axis;
  case OP_ITEM: return axis == 0 ? NO_AXIS : axis - 1;
  default: return NO_AXIS;
  }
}

int64_t ingot_follow_axis(const Node *node, int input, int64_t stride, int64_t rows) {
  if (stride == NO_ROW) return NO_ROW;
  switch (node->op) {
  case OP_BARRIER:
  case OP_CUSTOM: return input == 0 ? stride : NO_ROW;
  case OP_SCAN: return NO_ROW;
  case OP_ALIAS:
  case OP_DETACH:
  case OP_CHECKED:
  case OP_COPY:
  case OP_RESHAPE:
  case OP_CARRY:
  case OP_STACK:
  case OP_FINAL: return stride;
  default: break;
  }
  if (stride == MIXED || ingot_kind(node) == KIND_ELEMENTWISE) return stride;
  Place place = locate(node->inputs[input], stride, rows);
  int axis = place.axis == NO_AXIS ? NO_AXIS : destination(node, input, place, rows);
  return axis == NO_AXIS ? MIXED : ingot_axis_stride(&node->shape, axis) * place.inner;
}

/* Returns whether that changed anything. */
static bool absorb(Flow *flow, const Node *node, int64_t stride) {
  int64_t before = flow->strides[node->id];
  flow->strides[node->id] = join(before, stride);
  return flow->strides[node->id] != before;
}

/* One pass in order of id. Returns whether a carry changed, which calls for another. */
static bool propagate(Flow *flow, NodeList nodes) {
  bool changed = false;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    for (int i = 0; i < node->input_count; i++)
      absorb(flow, node, ingot_follow_axis(node, i, flow->strides[node->inputs[i]->id], flow->rows));
    for (int i = 0, carries = node->input_count / 2; node->op == OP_SCAN && i < carries; i++)
      changed |= absorb(flow, node->inputs[i], flow->strides[node->inputs[carries + i]->id]);
  }
  return changed;
}

/* The stride of a tensor whose first axis is the rows. */
static int64_t batched(const Node *node, int64_t rows) {
  return node->shape.rank > 0 && node->shape.extent[0] == rows ? ingot_axis_stride(&node->shape, 0) : MIXED;
}

bool ingot_mixes_rows(Graph *graph, const Trace *predict) {
  Flow flow = {predict->rows, NEW(graph->context, int64_t, graph->nodes.count)};
  for (int i = 0; flow.rows > 1 && i < predict->inputs.count; i++)
    absorb(&flow, predict->inputs.items[i].node, batched(predict->inputs.items[i].node, flow.rows));
  NodeList nodes = ingot_trace_nodes(graph, predict);
  while (propagate(&flow, nodes)) {
  }
  for (int i = 0; i < predict->outputs.count; i++) {
    const Node *output = predict->outputs.items[i].node;
    if (predict->outputs.items[i].role == ROLE_PRINT) continue;
    if (join(batched(output, flow.rows), flow.strides[output->id]) == MIXED) return true;
  }
  return false;
}

const Node *ingot_row_mixer(Graph *graph, const Node *input, Node *output) {
  if (input->shape.extent[0] == 1) return NULL;
  Flow flow = {input->shape.extent[0], NEW(graph->context, int64_t, graph->nodes.count)};
  absorb(&flow, input, batched(input, flow.rows));
  NodeList nodes = ingot_reachable(graph, &output, 1);
  while (propagate(&flow, nodes)) {
  }
  if (join(batched(output, flow.rows), flow.strides[output->id]) != MIXED) return NULL;
  for (int n = 0; n < nodes.count; n++)
    if (flow.strides[nodes.items[n]->id] == MIXED && nodes.items[n]->op != OP_CARRY) return nodes.items[n];
  return output;
}

int ingot_axis_within(Graph *graph, const Node *input, int axis, Node *output) {
  Flow flow = {input->shape.extent[axis], NEW(graph->context, int64_t, graph->nodes.count)};
  absorb(&flow, input, ingot_axis_stride(&input->shape, axis));
  NodeList nodes = ingot_reachable(graph, &output, 1);
  while (propagate(&flow, nodes)) {
  }
  int64_t stride = flow.strides[output->id];
  int found = stride > 0 ? locate(output, stride, flow.rows).axis : NO_AXIS;
  return found != NO_AXIS && output->shape.extent[found] == flow.rows ? found : NO_AXIS;
}
