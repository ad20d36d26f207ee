/* Algebra that changes no value, NaNs and infinities included. */
#include "graph/node.h"
#include "graph/rewrite.h"

#include <math.h>
#include <string.h>

static Node *fold_constants(Graph *graph, Node *node) {
  for (int i = 0; i < node->input_count; i++)
    if (node->inputs[i]->op != OP_CONSTANT) return node;
  if (node->type != TYPE_FLOAT) return node;
  double a = node->inputs[0]->attributes.number, b = node->inputs[node->input_count - 1]->attributes.number;
  switch (node->op) {
  case OP_TO_FLOAT: return ingot_full_like(graph, node, a);
  case OP_NEG: return ingot_full_like(graph, node, -a);
  case OP_ADD: return ingot_full_like(graph, node, a + b);
  case OP_SUB: return ingot_full_like(graph, node, a - b);
  case OP_MUL: return ingot_full_like(graph, node, a * b);
  case OP_DIV: return b == 0 ? node : ingot_full_like(graph, node, a / b);
  default: return node;
  }
}

static bool has_exact_reciprocal(const Node *node) {
  int exponent = 0;
  return node->op == OP_CONSTANT && node->type == TYPE_FLOAT &&
         fabs(frexp(node->attributes.number, &exponent)) == 0.5 && exponent > -100 && exponent < 100;
}

static Node *drop_neutral(Graph *graph, Node *node) {
  Node *a = node->inputs[0], *b = node->inputs[node->input_count - 1];
  switch (node->op) {
  case OP_ADD: return ingot_is_constant(a, 0) ? b : ingot_is_constant(b, 0) ? a : node;
  case OP_SUB: return ingot_is_constant(b, 0) ? a : node;
  case OP_MUL: return ingot_is_constant(a, 1) ? b : ingot_is_constant(b, 1) ? a : node;
  case OP_DIV:
    if (!has_exact_reciprocal(b)) return node;
    return ingot_binary(graph, OP_MUL, a, ingot_full_like(graph, b, 1 / b->attributes.number));
  case OP_NEG:
  case OP_NOT: return a->op == node->op ? a->inputs[0] : node;
  case OP_SELECT:
    if (node->inputs[1] == b) return b;
    if (a->op == OP_CONSTANT) return a->attributes.number != 0 ? node->inputs[1] : b;
    return a->op == OP_NOT ? ingot_select(graph, a->inputs[0], b, node->inputs[1]) : node;
  default: return node;
  }
}

/* Where every input is repeated along an axis, computes once and repeats the result. */
static Node *broadcast_last(Graph *graph, Node *node) {
  Shape shape = node->shape;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.extent[axis] = 1;
    for (int i = 0; i < node->input_count; i++) {
      const Node *input = node->inputs[i]->op == OP_BROADCAST ? node->inputs[i]->inputs[0] : node->inputs[i];
      if (input->op != OP_CONSTANT) shape.extent[axis] = ingot_max(shape.extent[axis], input->shape.extent[axis]);
    }
  }
  if (ingot_shape_equal(&shape, &node->shape)) return node;
  Node *inputs[3];
  for (int i = 0; i < node->input_count; i++) {
    const Node *input = node->inputs[i];
    inputs[i] = input->op == OP_CONSTANT ? ingot_constant(graph, input->type, shape, input->attributes.number)
                                         : ingot_broadcast(graph, input->inputs[0], shape);
  }
  return ingot_broadcast(graph, ingot_node(graph, node->op, node->type, shape, inputs, node->input_count, NULL),
                         node->shape);
}

/* A clamp chooses `x` where it is inside its bounds, for the gradient's sake. If `inside` and `limited` are those of a
 * clamp, this gives its value without the choice; otherwise NULL. A bound goes first, where its test for NaN is free.
 */
static Node *plain_clamp(Graph *graph, const Node *inside, Node *x, const Node *limited) {
  if (limited->op != OP_MAXIMUM && limited->op != OP_MINIMUM) return NULL;
  Node *bound = limited->inputs[1], *inner = limited->inputs[0];
  if (inside->op == OP_AND && limited->op == OP_MINIMUM) {
    inner = plain_clamp(graph, inside->inputs[0], x, inner);
    inside = inside->inputs[1];
  } else if (inner != x) {
    return NULL;
  }
  int side = limited->op == OP_MAXIMUM;
  bool matches = inner && inside->op == OP_LESS_EQUAL && inside->inputs[side] == x && inside->inputs[!side] == bound;
  return matches ? ingot_binary(graph, limited->op, bound, inner) : NULL;
}

Node *ingot_plain_clamp(Graph *graph, const Node *select) {
  return plain_clamp(graph, select->inputs[0], select->inputs[1], select->inputs[2]);
}

static Node *simplify_elementwise(Graph *graph, Node *node) {
  Node *simpler = node->op == OP_SELECT ? ingot_plain_clamp(graph, node) : NULL;
  if (!simpler) simpler = fold_constants(graph, node);
  if (simpler == node) simpler = drop_neutral(graph, node);
  return simpler == node ? broadcast_last(graph, node) : simpler;
}

static Node *contract(Graph *graph, Node *const *inputs, const Letters *letters) {
  return ingot_contract(graph, inputs[0], letters->axes[0], inputs[1], letters->axes[1], letters->axes[2]);
}

/* Where one side is repeated along an axis that the other lacks, multiplies once and repeats the result. */
static Node *contract_before_broadcast(Graph *graph, Node *node, int side) {
  const Node *factor = node->inputs[side], *other = node->inputs[!side];
  if (factor->op != OP_BROADCAST) return node;
  Shape shape = factor->shape;
  for (int i = 0; i < shape.rank; i++) {
    int8_t label = node->attributes.labels[side][i];
    if (label < node->shape.rank && !memchr(node->attributes.labels[!side], label, (size_t)other->shape.rank))
      shape.extent[i] = factor->inputs[0]->shape.extent[i];
  }
  if (ingot_shape_equal(&shape, &factor->shape)) return node;
  Node *inputs[2] = {node->inputs[0], node->inputs[1]};
  inputs[side] = ingot_broadcast(graph, factor->inputs[0], shape);
  Letters letters = ingot_letters(node);
  return ingot_broadcast(graph, contract(graph, inputs, &letters), node->shape);
}

static Node *simplify_contraction(Graph *graph, Node *node) {
  int64_t extents[MAX_LABELS], depth = 1;
  for (int label = ingot_label_extents(node, extents) - 1; label >= node->shape.rank; label--)
    depth *= extents[label];
  if (depth == 1) {
    Node *a = ingot_along_result(graph, node, 0, node->inputs[0]),
         *b = ingot_along_result(graph, node, 1, node->inputs[1]);
    return ingot_binary(graph, OP_MUL, a, b);
  }

  for (int side = 0; side < 2; side++) {
    Node *smaller = contract_before_broadcast(graph, node, side);
    if (smaller != node) return smaller;
  }

  Letters old = ingot_letters(node), letters = old;
  Node *inputs[2] = {node->inputs[0], node->inputs[1]};
  for (int side = 0; side < 2; side++) {
    const Node *permutation = inputs[side];
    if (permutation->op != OP_PERMUTE) continue;
    for (int i = 0; i < permutation->shape.rank; i++)
      letters.axes[side][permutation->attributes.order[i]] = old.axes[side][i];
    inputs[side] = permutation->inputs[0];
  }
  return contract(graph, inputs, &letters);
}

static Node *simplify_permutation(const Computation *computation, Node *node) {
  Node *input = node->inputs[0];
  if (input->op == OP_PERMUTE) {
    int order[MAX_RANK];
    for (int i = 0; i < node->shape.rank; i++)
      order[i] = (uint8_t)input->attributes.order[node->attributes.order[i]];
    return ingot_permute(computation->graph, input->inputs[0], order, node->shape.rank);
  }
  return input->op == OP_CONTRACT && ingot_used_once(computation, input)
             ? ingot_permute_contraction(computation->graph, node)
             : node;
}

static Node *slice_like(Graph *graph, Node *x, int axis, const Node *slice) {
  const Attributes *attributes = &slice->attributes;
  return ingot_slice(graph, x, axis, attributes->start, slice->shape.extent[attributes->axis], attributes->step);
}

/* Moves a crop below a window or a padding, so that no padding is written only to be skipped. */
static Node *slice_before(Graph *graph, Node *slice, const Node *below) {
  const Attributes *inner = &below->attributes;
  Node *x = below->inputs[0];
  int axis = slice->attributes.axis;
  int64_t start = slice->attributes.start, count = slice->shape.extent[axis];
  if (slice->attributes.step != 1 || axis == x->shape.rank) return slice;
  if (axis != inner->axis) {
    x = slice_like(graph, x, axis, slice);
  } else if (below->op == OP_WINDOW) {
    int64_t span = (below->shape.extent[x->shape.rank] - 1) * inner->dilation + 1;
    x = ingot_slice(graph, x, axis, start * inner->step, (count - 1) * inner->step + span, 1);
  } else {
    int64_t end = inner->start + (x->shape.extent[axis] - 1) * inner->step + 1;
    return ingot_pad(graph, x, axis, inner->start - start, start + count - end, inner->step, inner->number);
  }
  return ingot_node(graph, below->op, slice->type, slice->shape, &x, 1, inner);
}

/* A slice of a contraction or an elementwise op that nobody else reads computes only that slice. */
static Node *simplify_slice(const Computation *computation, Node *node) {
  Graph *graph = computation->graph;
  Node *input = node->inputs[0];
  int axis = node->attributes.axis;
  if (input->op == OP_SLICE && input->attributes.axis == axis) {
    int64_t step = input->attributes.step, start = input->attributes.start + node->attributes.start * step;
    return ingot_slice(graph, input->inputs[0], axis, start, node->shape.extent[axis], step * node->attributes.step);
  }
  if (!ingot_used_once(computation, input)) return node;
  if (input->op == OP_WINDOW || input->op == OP_PAD) return slice_before(graph, node, input);
  Node *inputs[3];
  if (ingot_kind(input) == KIND_ELEMENTWISE && node->shape.extent[axis] < input->shape.extent[axis] &&
      input->inputs[0]->op != OP_VARIABLE) {
    for (int i = 0; i < input->input_count; i++)
      inputs[i] = slice_like(graph, input->inputs[i], axis, node);
    return ingot_node(graph, input->op, node->type, node->shape, inputs, input->input_count, NULL);
  }
  if (input->op != OP_CONTRACT) return node;
  Letters letters = ingot_letters(input);
  memcpy(inputs, input->inputs, 2 * sizeof(Node *));
  for (int side = 0; side < 2; side++) {
    const char *place = strchr(letters.axes[side], 'a' + axis);
    if (place) inputs[side] = slice_like(graph, inputs[side], (int)(place - letters.axes[side]), node);
  }
  return contract(graph, inputs, &letters);
}

static Node *simplify_view(const Computation *computation, Node *node) {
  Graph *graph = computation->graph;
  Node *input = node->inputs[0];
  if (input->op == OP_CONSTANT) return ingot_full_like(graph, node, input->attributes.number);
  if (input->op == OP_BROADCAST && ingot_size(input->inputs[0]) == 1)
    return ingot_broadcast(graph, ingot_reshape(graph, input->inputs[0], (Shape){0}), node->shape);
  switch (node->op) {
  case OP_RESHAPE: return input->op == OP_RESHAPE ? ingot_reshape(graph, input->inputs[0], node->shape) : node;
  case OP_BROADCAST: return input->op == OP_BROADCAST ? ingot_broadcast(graph, input->inputs[0], node->shape) : node;
  case OP_PERMUTE: return simplify_permutation(computation, node);
  case OP_SLICE: return simplify_slice(computation, node);
  default: return node;
  }
}

/* Padding is written out, so it goes below a window on another axis, where there is less to write. */
static Node *simplify_padding(Graph *graph, Node *node) {
  Node *window = node->inputs[0];
  int axis = node->attributes.axis, last = node->shape.rank - 1;
  if (window->op != OP_WINDOW || axis == window->attributes.axis || axis == last) return node;
  Shape shape = window->inputs[0]->shape;
  shape.extent[axis] = node->shape.extent[axis];
  Node *padded = ingot_node(graph, OP_PAD, node->type, shape, window->inputs, 1, &node->attributes);
  return ingot_node(graph, OP_WINDOW, node->type, node->shape, &padded, 1, &window->attributes);
}

/* The guard reports a bad index; clamping it keeps the kernels that run before the guard within bounds. */
static Node *clamp_indices(Graph *graph, const Node *node) {
  Node *low = ingot_binary(graph, OP_MAXIMUM, node->inputs[0], ingot_full_like(graph, node, 0));
  return ingot_binary(graph, OP_MINIMUM, low, ingot_full_like(graph, node, node->attributes.number - 1));
}

Node *ingot_simplify(const Computation *computation, Node *node) {
  Graph *graph = computation->graph;
  if (ingot_kind(node) == KIND_ELEMENTWISE) return simplify_elementwise(graph, node);
  if (ingot_kind(node) == KIND_VIEW) return simplify_view(computation, node);
  switch (node->op) {
  case OP_DETACH:
  case OP_CUSTOM: return node->inputs[0];
  case OP_CHECKED: return clamp_indices(graph, node);
  case OP_CONTRACT: return simplify_contraction(graph, node);
  case OP_PAD: return simplify_padding(graph, node);
  case OP_ITEM:
    return node->inputs[0]->op == OP_CONSTANT ? ingot_full_like(graph, node, node->inputs[0]->attributes.number) : node;
  case OP_STACK: return ingot_stack(graph, node->inputs[0], node->inputs[1]);
  case OP_FINAL: return ingot_final(graph, node->inputs[0], node->inputs[1]);
  case OP_MAX: return ingot_reduce(graph, OP_MAX, node->inputs[0], node->attributes.axes); /* ties matter no more */
  default: return node;
  }
}
