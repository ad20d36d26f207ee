/* Comparing traces of two lengths tells which extents are time, and shows up whatever the script worked out from the
 * length. What is left are nodes that treat each step alone, scans over time, and shifts: slices, pads, windows and
 * folds along time. */
#include "graph/time.h"

#include "graph/rows.h"

#include <string.h>

enum { NO_AXIS = -1, SEVERAL_AXES = -2 };

static const char DEPENDS_ON_LENGTH[] = "it depends on the number of time steps, which changes from call to call";
static const char READS_SEQUENCE[] = "a step of a scan over time reads the whole sequence";
static const char PICKS_STEPS[] = "it picks out some time steps; to delay a sequence, use F.pad(x, { 1, -1 })";
static const char MIXES_STEPS[] = "it mixes time steps; use a recurrent layer, F.scan, a convolution or causal "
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

const Loop *ingot_loop_around(const Node *node) {
  if (node->op == OP_STACK || node->op == OP_FINAL) node = node->inputs[0];
  return node->op == OP_SCAN ? node->attributes.data : node->loop;
}

/* Walks down from the outputs. Returns the first node at which the two traces part, or NULL. */
static const Node *pair_nodes(TimeFlow *flow, const TimeProbe *probe, const TimeProbe *twin) {
  const Node *parting = NULL;
  for (int i = 0; i < probe->outputs.count; i++)
    flow->timings[probe->outputs.items[i]->id].twin = twin->outputs.items[i];
  for (int n = flow->nodes.count - 1; n >= 0; n--) {
    const Node *node = flow->nodes.items[n], *other = flow->timings[node->id].twin;
    if (other && !same_structure(node, other)) parting = node;
    for (int i = 0; other && parting != node && i < node->input_count; i++) {
      const Node **input = &flow->timings[node->inputs[i]->id].twin;
      if (*input && !ingot_shape_equal(&(*input)->shape, &other->inputs[i]->shape)) parting = node;
      *input = other->inputs[i];
    }
  }
  return parting;
}

static int growing_axis(const Node *node, const Node *twin) {
  int found = NO_AXIS;
  for (int axis = 0; axis < node->shape.rank; axis++)
    if (node->shape.extent[axis] != twin->shape.extent[axis]) found = found == NO_AXIS ? axis : SEVERAL_AXES;
  return found;
}

static void set_axis(Timing *timing, const Node *node, int axis, int64_t extent) {
  *timing = (Timing){timing->twin, ingot_axis_stride(&node->shape, axis), extent, axis, timing->is_steady};
}

/* Whether time is the whole of this axis. */
static bool is_time(const Node *node, const Timing *timing, int axis) {
  return timing->stride && timing->axis == axis && node->shape.extent[axis] == timing->extent;
}

static bool is_shift(const Node *node, const Timing *from) {
  bool moves = node->op == OP_SLICE || node->op == OP_WINDOW || node->op == OP_PAD || node->op == OP_FOLD;
  return moves && is_time(node->inputs[0], from, node->attributes.axis);
}

static const char *shift(const Node *node, Timing *timing) {
  int axis = node->attributes.axis;
  if (node->attributes.step < 0) return "it reverses time";
  if (growing_axis(node, timing->twin) == NO_AXIS) return PICKS_STEPS;
  if (node->loop) return "it shifts time inside a scan";
  if (node->op == OP_PAD && node->attributes.step > 1) return MIXES_STEPS;
  set_axis(timing, node, axis, node->shape.extent[axis]);
  return NULL;
}

/* Time takes in whatever a reshape puts inside it on its axis, and leaves what goes to later axes. That changes the
 * rate. What is outside it stays so. */
static const char *regroup(const Node *node, const Timing *from, Timing *timing) {
  int axis = growing_axis(node, timing->twin);
  if (axis < 0) return MIXES_STEPS;
  int64_t span = from->stride * from->extent, stride = ingot_axis_stride(&node->shape, axis);
  if (span % stride || node->shape.extent[axis] * stride % span || span == stride)
    return "it reshapes across time; use transpose or permute to move an axis";
  set_axis(timing, node, axis, span / stride);
  return NULL;
}

static const char *mixing_of(const Node *node) {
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

/* A node that treats each step alone. */
static const char *join_inputs(const TimeFlow *flow, const Node *node, Timing *timing) {
  for (int i = 0; i < node->input_count; i++) {
    const Timing *from = &flow->timings[node->inputs[i]->id];
    if (from->is_steady && keeps_repeats(node)) continue;
    if (from->is_steady && !from->stride) return DEPENDS_ON_LENGTH;
    int64_t stride = ingot_follow_axis(node, i, from->stride, from->extent);
    if (stride < 0) return mixing_of(node);
    if (!stride) continue;
    if (timing->stride && (timing->stride != stride || timing->extent != from->extent)) return MIXES_STEPS;
    timing->stride = stride;
    timing->extent = from->extent;
  }
  if (!timing->stride) return NULL;
  timing->axis = growing_axis(node, timing->twin);
  return timing->axis >= 0 && ingot_axis_stride(&node->shape, timing->axis) == timing->stride ? NULL : MIXES_STEPS;
}

/* Inside a scan over time, values belong to one step and are no sequences. */
static const char *step_in_time(const TimeFlow *flow, const Node *node, Timing *timing) {
  if (ingot_loop_around(node)->reverse) return "it runs backwards in time, as a bidirectional layer does";
  if (node->op == OP_FINAL) return "it uses the last state of a recurrence, which depends on where a call ends";
  for (int i = 0; i < node->input_count; i++) {
    const Timing *from = &flow->timings[node->inputs[i]->id];
    if ((from->stride || from->is_steady) && (node->op != OP_ITEM || !is_time(node->inputs[i], from, 0)))
      return READS_SEQUENCE;
  }
  if (node->op == OP_STACK) set_axis(timing, node, 0, node->shape.extent[0]);
  return node->loop && growing_axis(node, timing->twin) != NO_AXIS ? READS_SEQUENCE : NULL;
}

/* A scan along another axis, whose state may be a sequence. */
static const char *check_carries(const TimeFlow *flow, const Node *scan) {
  for (int i = 0, count = scan->input_count / 2; i < count; i++) {
    const Timing *carry = &flow->timings[scan->inputs[i]->id], *next = &flow->timings[scan->inputs[count + i]->id];
    if (carry->stride != next->stride || carry->extent != next->extent) return MIXES_STEPS;
  }
  return NULL;
}

/* A node that may grow with the steps, though it is made of no sequence. */
static const char *find_repeats(const Node *node, Timing *timing) {
  int axis = growing_axis(node, timing->twin);
  if (axis == NO_AXIS) return NULL;
  if (node->op == OP_DATA)
    return "it has a table with an entry for each time step, as resizing by other than a whole factor has";
  if (node->op != OP_CONSTANT && !keeps_repeats(node))
    return "it counts time steps from the start of each call; a script can use F.positions(x, axis), which goes on "
           "counting";
  timing->is_steady = true;
  if (axis >= 0) set_axis(timing, node, axis, node->shape.extent[axis]);
  return NULL;
}

static const char *follow(const TimeFlow *flow, const Node *node, Timing *timing) {
  const Loop *loop = ingot_loop_around(node), *twin_loop = ingot_loop_around(timing->twin);
  if (!loop != !twin_loop) return DEPENDS_ON_LENGTH;
  if (loop && loop->length != twin_loop->length) return step_in_time(flow, node, timing);
  if (node->op == OP_SCAN) return check_carries(flow, node);
  if (timing->stride) return NULL;
  const Timing *first = node->input_count ? &flow->timings[node->inputs[0]->id] : timing;
  if (is_shift(node, first)) return shift(node, timing);
  if (node->op == OP_RESHAPE && first->stride) return regroup(node, first, timing);
  const char *cause = join_inputs(flow, node, timing);
  return cause || timing->stride ? cause : find_repeats(node, timing);
}

TimeFlow ingot_follow_time(Graph *graph, const TimeProbe *probe, const TimeProbe *twin) {
  TimeFlow flow = {.nodes = ingot_reachable(graph, probe->outputs.items, probe->outputs.count),
                   .timings = NEW(graph->context, Timing, graph->nodes.count),
                   .cause = DEPENDS_ON_LENGTH};
  for (int i = 0; i < probe->sources.count; i++) {
    const Node *source = probe->sources.items[i];
    set_axis(&flow.timings[source->id], source, 0, source->shape.extent[0]);
  }
  flow.fault = pair_nodes(&flow, probe, twin);
  for (int n = 0; n < flow.nodes.count && !flow.fault; n++) {
    const Node *node = flow.nodes.items[n];
    Timing *timing = &flow.timings[node->id];
    flow.cause = follow(&flow, node, timing);
    if (!flow.cause && node->op != OP_SCAN && !same_attributes(node, timing->twin)) flow.cause = DEPENDS_ON_LENGTH;
    if (flow.cause) flow.fault = node;
  }
  for (int i = 0; i < probe->outputs.count && !flow.fault; i++) {
    const Node *output = probe->outputs.items[i];
    const Timing *timing = &flow.timings[output->id];
    if (timing->axis && is_time(output, timing, timing->axis)) continue;
    flow.fault = output;
    flow.cause = "an output needs an axis that is time and nothing else";
  }
  return flow;
}

const Node *ingot_find_length(Graph *graph, const TimeProbe *probe, const TimeProbe *twin) {
  TimeFlow flow = {.nodes = ingot_reachable(graph, probe->outputs.items, probe->outputs.count),
                   .timings = NEW(graph->context, Timing, graph->nodes.count)};
  pair_nodes(&flow, probe, twin);
  for (int n = 0; n < flow.nodes.count; n++) {
    const Node *node = flow.nodes.items[n], *other = flow.timings[node->id].twin;
    for (int i = 0; other && same_structure(node, other) && i < node->input_count; i++) {
      const Node *a = node->inputs[i], *b = other->inputs[i];
      if (a->op == OP_CONSTANT && b->op == OP_CONSTANT && !same_attributes(a, b)) return node;
    }
  }
  return NULL;
}
