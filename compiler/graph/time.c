/* Follows time through a net. What it proves of each node is that index j along time, in a piece that starts at step t,
 * holds what index t + j does for the whole sequence. Comparing traces of two lengths tells which extents are time,
 * and shows up whatever the script worked out from the length. */
#include "graph/time.h"

#include "graph/rows.h"

#include <string.h>

/* The element at a row-major offset has the index `offset / stride % extent` along time. */
typedef struct {
  int64_t stride; /* 0 for a node that is not a sequence */
  int64_t extent; /* the steps, plus any padding */
  int64_t valid;  /* the indices below this do not depend on where the piece ends */
  bool loose;     /* no sequence, but repeated along an axis that grows with the steps */
} Timing;

typedef struct {
  int64_t steps, growth; /* the twin has `growth` more steps */
  Timing *timings;       /* these three by id */
  const Node **twins;
  bool *carried;
} Flow;

static const char DEPENDS_ON_LENGTH[] = "it depends on the number of time steps, which changes from call to call";
static const char READS_SEQUENCE[] = "a step of a scan over time reads the whole sequence";
static const char MIXES_STEPS[] = "it mixes time steps; use a recurrent layer, F.scan, a causal convolution or causal "
                                  "attention for that";

static bool divides_an_extent(const Graph *graph, int64_t number) {
  for (int n = 0; n < graph->nodes.count; n++)
    for (int axis = 0; axis < graph->nodes.items[n]->shape.rank; axis++)
      if (graph->nodes.items[n]->shape.extent[axis] % number == 0) return true;
  return false;
}

static bool is_prime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; factor++)
    if (number % factor == 0) return false;
  return true;
}

int64_t ingot_unused_extent(const Graph *graph, int64_t least) {
  int64_t number = least + 1;
  while (!is_prime(number) || divides_an_extent(graph, number))
    number++;
  return number;
}

static bool same_structure(const Node *a, const Node *b) {
  return a->op == b->op && a->input_count == b->input_count && a->shape.rank == b->shape.rank;
}

static bool same_attributes(const Node *node, const Node *twin) {
  const Attributes *a = &node->attributes, *b = &twin->attributes;
  if (node->op == OP_VARIABLE) return node == twin;
  if (node->op == OP_DATA && memcmp(a->data, b->data, (size_t)ingot_size(node) * sizeof(float)) != 0) return false;
  bool both_nan = a->number != a->number && b->number != b->number;
  return (a->number == b->number || both_nan) && a->start == b->start && a->step == b->step &&
         a->dilation == b->dilation && a->axis == b->axis && a->axes == b->axes;
}

/* Walks down from the outputs, as far as the two traces are alike. */
static void pair_nodes(Flow *flow, NodeList nodes, const TimeProbe *probe, const TimeProbe *twin) {
  for (int i = 0; i < probe->outputs.count; i++)
    flow->twins[probe->outputs.items[i]->id] = twin->outputs.items[i];
  for (int n = nodes.count - 1; n >= 0; n--) {
    const Node *node = nodes.items[n], *other = flow->twins[node->id];
    for (int i = 0; other && same_structure(node, other) && i < node->input_count; i++)
      flow->twins[node->inputs[i]->id] = other->inputs[i];
  }
}

/* The axis that is time and nothing else, or -1. */
static int time_axis(const Node *node, Timing timing) {
  for (int axis = 0; timing.stride && axis < node->shape.rank; axis++)
    if (node->shape.extent[axis] == timing.extent && ingot_axis_stride(&node->shape, axis) == timing.stride)
      return axis;
  return -1;
}

static Timing along(const Node *node, int axis, int64_t valid) {
  return (Timing){ingot_axis_stride(&node->shape, axis), node->shape.extent[axis], valid, false};
}

/* A slice, a window or a pad along time. */
static const char *shift(const Flow *flow, const Node *node, Timing from, Timing *to) {
  const Attributes *attributes = &node->attributes;
  int64_t extent = node->shape.extent[attributes->axis], valid = from.valid;
  if (attributes->step < 0) return "it reverses time";
  if (attributes->step > 1) return "it has a stride over time, but a stream gives one output for each step";
  if (node->op == OP_PAD) {
    if (attributes->start && !flow->carried[node->id])
      return "this padding of time is not carried; rather than pad twice, use one F.pad by the sum";
    valid += attributes->start;
  } else if (node->op == OP_SLICE) {
    if (extent < flow->steps) return "it picks out some time steps; to delay a sequence, use F.pad(x, { 1, -1 })";
    valid = ingot_min(valid - attributes->start, extent);
  } else {
    valid -= from.extent - extent;
  }
  *to = along(node, attributes->axis, valid);
  if (valid >= flow->steps) return NULL;
  return node->op == OP_WINDOW ? "it looks ahead in time; pad only the start, as with padding = \"causal\""
                               : "it looks ahead in time";
}

/* Sets what an input that is a sequence makes of the node. */
static const char *pass_through(const Flow *flow, const Node *node, int input, Timing *to) {
  Timing from = flow->timings[node->inputs[input]->id];
  bool shifts = node->op == OP_SLICE || node->op == OP_WINDOW || node->op == OP_PAD;
  if (shifts && time_axis(node->inputs[input], from) == node->attributes.axis) return shift(flow, node, from, to);
  *to = from;
  to->stride = ingot_follow_axis(node, input, from.stride, from.extent);
  if (to->stride >= 0) return NULL;
  switch (node->op) {
  case OP_SUM:
  case OP_MAX: return "it reduces over time, as a mean, a norm or a softmax along that axis does";
  case OP_CONCAT: return "it joins tensors along time; to delay a sequence, use F.pad(x, { 1, -1 })";
  default: return MIXES_STEPS;
  }
}

/* Whether the node is repeated along each axis that its inputs are. */
static bool keeps_repeats(const Node *node) {
  return ingot_kind(node) == KIND_ELEMENTWISE || node->op == OP_BROADCAST || node->op == OP_ALIAS;
}

static const char *join_inputs(const Flow *flow, const Node *node, Timing *timing) {
  for (int i = 0; i < node->input_count; i++) {
    Timing from = flow->timings[node->inputs[i]->id], to = {0};
    if (from.loose && !keeps_repeats(node)) return DEPENDS_ON_LENGTH;
    const char *cause = from.stride ? pass_through(flow, node, i, &to) : NULL;
    if (cause) return cause;
    if (!to.stride) continue;
    if (timing->stride && (timing->stride != to.stride || timing->extent != to.extent)) return MIXES_STEPS;
    if (timing->stride) to.valid = ingot_min(to.valid, timing->valid);
    *timing = to;
  }
  return NULL;
}

/* Inside a scan over time, values belong to one step and are no sequences. */
static const char *step_in_time(const Flow *flow, const Node *node, const Loop *loop, Timing *timing) {
  if (loop->reverse) return "it runs backwards in time, as a bidirectional layer does";
  if (node->op == OP_FINAL) return "it uses the last state of a recurrence, which depends on where a call ends";
  if (node->op == OP_CARRY && !flow->carried[node->id]) return "its state is not carried from call to call";
  for (int i = 0; i < node->input_count; i++) {
    Timing from = flow->timings[node->inputs[i]->id];
    if (from.loose) return DEPENDS_ON_LENGTH;
    if (from.stride && (node->op != OP_ITEM || time_axis(node->inputs[i], from) != 0)) return READS_SEQUENCE;
  }
  if (node->op == OP_STACK) *timing = along(node, 0, flow->steps);
  return NULL;
}

/* A scan along another axis, whose state may be a sequence. */
static const char *check_carries(const Flow *flow, const Node *scan, const Node *twin) {
  if (twin && ((const Loop *)twin->attributes.data)->length != ((const Loop *)scan->attributes.data)->length)
    return DEPENDS_ON_LENGTH;
  for (int i = 0, count = scan->input_count / 2; i < count; i++) {
    Timing carry = flow->timings[scan->inputs[i]->id], next = flow->timings[scan->inputs[count + i]->id];
    if (next.loose || carry.stride != next.stride || carry.extent != next.extent || carry.valid > next.valid)
      return MIXES_STEPS;
  }
  return NULL;
}

/* A node that grows with the steps, though it is made of no sequence. */
static const char *start_sequence(const Flow *flow, const Node *node, const Node *twin, Timing *timing) {
  if (node->op != OP_CONSTANT && !keeps_repeats(node))
    return "it counts time steps from the start of each call; use F.positions(x, axis), which goes on counting";
  int grown = 0, axis = 0;
  for (int i = 0; i < node->shape.rank; i++) {
    if (node->shape.extent[i] == twin->shape.extent[i]) continue;
    grown++;
    axis = i;
  }
  bool is_time = grown == 1 && twin->shape.extent[axis] - node->shape.extent[axis] == flow->growth;
  *timing = is_time ? along(node, axis, node->shape.extent[axis]) : (Timing){.loose = true};
  return NULL;
}

static const char *compare(const Flow *flow, const Node *node, const Node *twin, Timing *timing) {
  if (!timing->stride && !ingot_shape_equal(&node->shape, &twin->shape)) {
    const char *cause = start_sequence(flow, node, twin, timing);
    if (cause) return cause;
  }
  if (timing->stride && ingot_size(node) / timing->extent * (timing->extent + flow->growth) != ingot_size(twin))
    return MIXES_STEPS;
  return same_attributes(node, twin) ? NULL : DEPENDS_ON_LENGTH;
}

static const Loop *loop_of(const Node *node) {
  if (node->op == OP_STACK || node->op == OP_FINAL) node = node->inputs[0];
  return node->op == OP_SCAN ? node->attributes.data : node->loop;
}

static const char *visit(const Flow *flow, const Node *node) {
  Timing *timing = &flow->timings[node->id];
  const Node *twin = flow->twins[node->id];
  const Loop *loop = loop_of(node);
  bool in_time = loop && loop->length == flow->steps;
  const char *cause = in_time ? step_in_time(flow, node, loop, timing) : join_inputs(flow, node, timing);
  if (cause) return cause;
  if (twin && !same_structure(node, twin)) return DEPENDS_ON_LENGTH;
  if (node->op == OP_SCAN) return in_time ? NULL : check_carries(flow, node, twin);
  if (timing->stride && !ingot_lies_on_an_axis(node, timing->stride, timing->extent))
    return "it reshapes across time; use transpose or permute to move an axis";
  cause = twin ? compare(flow, node, twin, timing) : NULL;
  return !cause && in_time && node->loop && timing->stride ? READS_SEQUENCE : cause;
}

TimeFault ingot_follow_time(Graph *graph, const TimeProbe *probe, const TimeProbe *twin, int *axes) {
  Context *context = graph->context;
  int count = graph->nodes.count;
  Flow flow = {probe->steps, twin->steps - probe->steps, NEW(context, Timing, count), NEW(context, const Node *, count),
               NEW(context, bool, count)};
  for (int i = 0; i < probe->sources.count; i++)
    flow.timings[probe->sources.items[i]->id] = along(probe->sources.items[i], 0, flow.steps);
  for (int i = 0; i < probe->carried.count; i++)
    flow.carried[probe->carried.items[i]->id] = true;
  NodeList nodes = ingot_reachable(graph, probe->outputs.items, probe->outputs.count);
  pair_nodes(&flow, nodes, probe, twin);
  for (int n = 0; n < nodes.count; n++) {
    const char *cause = visit(&flow, nodes.items[n]);
    if (cause) return (TimeFault){nodes.items[n], cause};
  }
  for (int i = 0; i < probe->outputs.count; i++) {
    const Node *output = probe->outputs.items[i];
    axes[i] = time_axis(output, flow.timings[output->id]);
    if (axes[i] < 1 || output->shape.extent[axes[i]] != flow.steps)
      return (TimeFault){output, "an output needs an axis with one index for each time step"};
  }
  return (TimeFault){0};
}
