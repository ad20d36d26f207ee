/* One rule for each primitive. At kinks, ties and NaNs the rules follow PyTorch. */
#include "graph/derivative.h"

#include "graph/node.h"
#include "graph/quantize.h"

static Node *add(Graph *graph, Node *a, Node *b) {
  return ingot_binary(graph, OP_ADD, a, b);
}

static Node *multiply(Graph *graph, Node *a, Node *b) {
  return ingot_binary(graph, OP_MUL, a, b);
}

static Node *divide(Graph *graph, Node *a, Node *b) {
  return ingot_binary(graph, OP_DIV, a, b);
}

static Node *negate(Graph *graph, Node *x) {
  return ingot_unary(graph, OP_NEG, x);
}

static Node *scale(Graph *graph, Node *x, double factor) {
  return multiply(graph, x, ingot_full_like(graph, x, factor));
}

static Node *offset(Graph *graph, Node *x, double amount) {
  return add(graph, x, ingot_full_like(graph, x, amount));
}

static Node *one_minus(Graph *graph, Node *x) {
  return ingot_binary(graph, OP_SUB, ingot_full_like(graph, x, 1), x);
}

static Node *zero_where(Graph *graph, Node *condition, Node *x) {
  return ingot_select(graph, condition, ingot_full_like(graph, x, 0), x);
}

static Node *only_where(Graph *graph, Node *condition, Node *x) {
  return ingot_select(graph, condition, x, ingot_full_like(graph, x, 0));
}

static Node *of_power(Graph *graph, int index, Node *g, Node *y, Node *base, Node *exponent) {
  Node *zero = ingot_full_like(graph, y, 0);
  if (index == 0) {
    Node *slope = multiply(graph, exponent, ingot_binary(graph, OP_POW, base, offset(graph, exponent, -1)));
    return zero_where(graph, ingot_binary(graph, OP_EQUAL, exponent, zero), multiply(graph, g, slope));
  }
  Node *flat = ingot_binary(graph, OP_AND, ingot_binary(graph, OP_EQUAL, base, zero),
                            ingot_binary(graph, OP_LESS_EQUAL, zero, exponent));
  return multiply(graph, g, zero_where(graph, flat, multiply(graph, y, ingot_unary(graph, OP_LOG, base))));
}

/* `top / (a^2 + b^2)`, and 0 at the origin. A power of two keeps the squares within the range of float32. */
static Node *over_squared_length(Graph *graph, Node *top, Node *a, Node *b) {
  Node *one = ingot_full_like(graph, a, 1);
  Node *size = add(graph, ingot_unary(graph, OP_ABS, a), ingot_unary(graph, OP_ABS, b));
  Node *origin = ingot_binary(graph, OP_EQUAL, size, ingot_full_like(graph, a, 0));
  Node *tiny = ingot_binary(graph, OP_LESS, size, ingot_full_like(graph, a, 0x1p-40));
  Node *huge = ingot_binary(graph, OP_LESS, ingot_full_like(graph, a, 0x1p40), size);
  Node *factor = ingot_select(graph, huge, ingot_full_like(graph, a, 0x1p-84),
                              ingot_select(graph, tiny, ingot_full_like(graph, a, 0x1p84), one));
  a = multiply(graph, a, factor);
  b = multiply(graph, b, factor);
  Node *square = ingot_select(graph, origin, one, add(graph, multiply(graph, a, a), multiply(graph, b, b)));
  return zero_where(graph, origin, multiply(graph, divide(graph, multiply(graph, top, factor), square), factor));
}

/* For the side of a maximum or minimum that loses where `low < high`. A tie is split. */
static Node *of_choice(Graph *graph, Node *g, Node *low, Node *high) {
  Node *share = ingot_select(graph, ingot_binary(graph, OP_EQUAL, low, high), scale(graph, g, 0.5), g);
  return zero_where(graph, ingot_binary(graph, OP_LESS, low, high), share);
}

static Node *of_elementwise(Graph *graph, Op op, int index, Node *g, Node *y, Node *const *x) {
  const double two_over_root_pi = 1.1283791670955126;
  Node *zero = ingot_full_like(graph, y, 0);
  switch (op) {
  case OP_NEG: return negate(graph, g);
  case OP_ABS:
    return ingot_select(graph, ingot_binary(graph, OP_LESS, zero, x[0]), g,
                        only_where(graph, ingot_binary(graph, OP_LESS, x[0], zero), negate(graph, g)));
  case OP_RELU: return zero_where(graph, ingot_binary(graph, OP_LESS_EQUAL, y, zero), g);
  case OP_FLOOR: return zero;
  case OP_SQRT: return divide(graph, g, scale(graph, y, 2));
  case OP_EXP: return multiply(graph, g, y);
  case OP_EXPM1: return multiply(graph, g, offset(graph, y, 1));
  case OP_LOG: return divide(graph, g, x[0]);
  case OP_LOG1P: return divide(graph, g, offset(graph, x[0], 1));
  case OP_SIN: return multiply(graph, g, ingot_unary(graph, OP_COS, x[0]));
  case OP_COS: return negate(graph, multiply(graph, g, ingot_unary(graph, OP_SIN, x[0])));
  case OP_TANH: return multiply(graph, g, one_minus(graph, multiply(graph, y, y)));
  case OP_SIGMOID: return multiply(graph, g, multiply(graph, one_minus(graph, y), y));
  case OP_ERF: {
    Node *bell = ingot_unary(graph, OP_EXP, negate(graph, multiply(graph, x[0], x[0])));
    return multiply(graph, g, scale(graph, bell, two_over_root_pi));
  }
  case OP_ROUND_BF16:
  case OP_ROUND_F16: return ingot_unary(graph, op, g);
  case OP_QUANTIZE: return divide(graph, g, x[1]);
  case OP_TO_FLOAT:
  case OP_ADD: return g;
  case OP_SUB: return index ? negate(graph, g) : g;
  case OP_MUL: return multiply(graph, g, x[!index]);
  case OP_DIV: return index ? negate(graph, multiply(graph, divide(graph, g, x[1]), y)) : divide(graph, g, x[1]);
  case OP_ATAN2: return multiply(graph, g, over_squared_length(graph, index ? negate(graph, x[0]) : x[1], x[0], x[1]));
  case OP_POW: return of_power(graph, index, g, y, x[0], x[1]);
  case OP_FMOD: return index == 0 ? g : multiply(graph, g, divide(graph, ingot_binary(graph, OP_SUB, y, x[0]), x[1]));
  case OP_MAXIMUM: return of_choice(graph, g, x[index], x[!index]);
  case OP_MINIMUM: return of_choice(graph, g, x[!index], x[index]);
  case OP_SELECT: return index == 1 ? only_where(graph, x[0], g) : zero_where(graph, x[0], g);
  default: return NULL;
  }
}

static Node *of_max(Graph *graph, const Attributes *attributes, Node *g, Node *y, Node *x) {
  if (attributes->first) {
    Node *first = ingot_first_maximum(graph, x, y, attributes->axes);
    Node *countdown = ingot_countdown(graph, &x->shape, attributes->axes);
    return only_where(graph, ingot_binary(graph, OP_EQUAL, countdown, first), g);
  }
  Node *ties = ingot_cast(graph, ingot_binary(graph, OP_EQUAL, x, y), TYPE_FLOAT);
  return multiply(graph, divide(graph, g, ingot_reduce(graph, OP_SUM, ties, attributes->axes)), ties);
}

static Node *of_contraction(Graph *graph, const Node *node, int index, Node *g, Node *const *x) {
  Letters letters = ingot_letters(node);
  return ingot_contract(graph, g, letters.axes[2], x[!index], letters.axes[!index], letters.axes[index]);
}

static Node *of_permutation(Graph *graph, const Node *node, Node *g) {
  int inverse[MAX_RANK];
  for (int i = 0; i < node->shape.rank; i++)
    inverse[node->attributes.order[i]] = i;
  return ingot_permute(graph, g, inverse, node->shape.rank);
}

static Node *of_broadcast(Graph *graph, const Shape *from, Node *g) {
  unsigned axes = 0;
  for (int i = 0; i < from->rank; i++)
    if (from->extent[i] == 1) axes |= 1U << i;
  return ingot_reduce(graph, OP_SUM, g, axes);
}

static Node *of_slice(Graph *graph, const Node *node, Node *g) {
  int axis = node->attributes.axis;
  int64_t start = node->attributes.start, step = node->attributes.step, count = node->shape.extent[axis];
  if (step < 0) {
    g = ingot_slice(graph, g, axis, count - 1, count, -1);
    start += (count - 1) * step;
    step = -step;
  }
  int64_t after = node->inputs[0]->shape.extent[axis] - (start + (count - 1) * step + 1);
  return ingot_pad(graph, g, axis, start, after, step, 0);
}

static Node *of_fold(Graph *graph, const Node *node, Node *g) {
  const Attributes *fold = &node->attributes;
  const Shape *from = &node->inputs[0]->shape;
  Node *windows = ingot_window(graph, g, fold->axis, from->extent[from->rank - 1], fold->step, fold->dilation);
  return ingot_slice(graph, windows, fold->axis, 0, from->extent[fold->axis], 1);
}

static Node *of_concatenation(Graph *graph, const Node *node, int index, Node *g) {
  int axis = node->attributes.axis;
  int64_t start = 0;
  for (int i = 0; i < index; i++)
    start += node->inputs[i]->shape.extent[axis];
  return ingot_slice(graph, g, axis, start, node->inputs[index]->shape.extent[axis], 1);
}

Node *ingot_derivative(Graph *graph, const Node *node, int index, Node *g, Node *y, Node *const *x) {
  const Attributes *attributes = &node->attributes;
  const Shape *from = &node->inputs[index]->shape;
  int axis = attributes->axis;
  if (ingot_is_saturation(node->op)) return only_where(graph, ingot_fits(graph, x[0], node->storage), g);
  if (ingot_kind(node) == KIND_ELEMENTWISE) return of_elementwise(graph, node->op, index, g, y, x);
  switch (node->op) {
  case OP_SUM: return ingot_broadcast(graph, g, *from);
  case OP_MAX: return of_max(graph, attributes, g, y, x[0]);
  case OP_CONTRACT: return of_contraction(graph, node, index, g, x);
  case OP_RESHAPE: return ingot_reshape(graph, g, *from);
  case OP_PERMUTE: return of_permutation(graph, node, g);
  case OP_BROADCAST: return of_broadcast(graph, from, g);
  case OP_SLICE: return of_slice(graph, node, g);
  case OP_WINDOW: return ingot_fold(graph, g, axis, from->extent[axis], attributes->step, attributes->dilation);
  case OP_PAD: return ingot_slice(graph, g, axis, attributes->start, from->extent[axis], attributes->step);
  case OP_CONCAT: return of_concatenation(graph, node, index, g);
  case OP_FOLD: return of_fold(graph, node, g);
  case OP_GATHER: return ingot_scatter(graph, ingot_constant(graph, TYPE_FLOAT, *from, 0), x[1], g, axis);
  case OP_SCATTER:
    if (index) return ingot_gather(graph, g, x[1], axis);
    return y->attributes.replaces ? ingot_put(graph, g, x[1], ingot_full_like(graph, x[2], 0), axis) : g;
  case OP_ALIAS:
  case OP_BARRIER:
  case OP_COPY: return g;
  default: return NULL;
  }
}
