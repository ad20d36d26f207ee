/* The steps from which random computations grow. Each takes a float tensor and gives another, and keeps functions
 * inside their domains. Choices depend on shapes alone, never on what the builders made of a node. */
#include "case.h"

#include <math.h>
#include <string.h>

enum { POOL_RANK = 5 };

typedef Node *Recipe(Maker *maker, Node *x);

static Node *step(Maker *maker);

static Node *keep(Maker *maker, Node *x) {
  return maker->style.opaque ? ingot_barrier(maker->graph, x, x) : x;
}

static Node *constant(Maker *maker, Type type, double value) {
  return keep(maker, ingot_constant(maker->graph, type, (Shape){0}, value));
}

static Node *unary(Maker *maker, Op op, Node *x) {
  return keep(maker, ingot_unary(maker->graph, op, x));
}

static Node *binary(Maker *maker, Op op, Node *a, Node *b) {
  return keep(maker, ingot_binary(maker->graph, op, a, b));
}

static Node *with_number(Maker *maker, Op op, Node *x, double number) {
  return binary(maker, op, x, constant(maker, x->type, number));
}

static Node *positive(Maker *maker, Node *x) {
  return with_number(maker, OP_ADD, one_in(&maker->dice, 2) ? unary(maker, OP_ABS, x) : binary(maker, OP_MUL, x, x),
                     0.5);
}

static Node *bounded(Maker *maker, Node *x) {
  return with_number(maker, OP_MINIMUM, with_number(maker, OP_MAXIMUM, x, -3), 3);
}

/* The factor by which a tensor may still grow. */
static int64_t room(const Maker *maker, const Node *x) {
  return ingot_max(1, 2 * maker->budget / ingot_size(x));
}

static int any_axis(Maker *maker, const Node *x) {
  return roll(&maker->dice, x->shape.rank);
}

static Node *permuted(Maker *maker, Node *x, int *order) {
  roll_order(&maker->dice, order, x->shape.rank);
  return keep(maker, ingot_permute(maker->graph, x, order, x->shape.rank));
}

/* Operands. */

/* A new leaf, or a view of one. */
static Node *fresh(Maker *maker, Shape shape) {
  int choice = shape.rank ? roll(&maker->dice, 8) : -1, order[MAX_RANK];
  Shape stored = shape;
  if (choice == 0) {
    roll_order(&maker->dice, order, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
      stored.extent[order[axis]] = shape.extent[axis];
    return keep(maker, ingot_permute(maker->graph, random_leaf(maker, stored), order, shape.rank));
  }
  if (choice == 1) {
    int axis = roll(&maker->dice, shape.rank);
    stored.extent[axis] += 3;
    return keep(maker, ingot_slice(maker->graph, random_leaf(maker, stored), axis, 1, shape.extent[axis], 1));
  }
  return random_leaf(maker, shape);
}

/* A tensor of this shape: where possible, and more often than not, one that is in use already. */
static Node *shaped(Maker *maker, Shape shape) {
  for (int i = 0; i < 6; i++) {
    Node *other = maker->pool.items[roll(&maker->dice, maker->pool.count)];
    if (ingot_shape_equal(&other->shape, &shape) && !one_in(&maker->dice, 3)) return other;
  }
  return fresh(maker, shape);
}

static Shape thinned(Maker *maker, Shape shape) {
  for (int axis = 0; axis < shape.rank; axis++)
    if (one_in(&maker->dice, 2)) shape.extent[axis] = 1;
  return shape;
}

static Node *iota_along(Maker *maker, Shape shape, int axis) {
  for (int other = 0; other < shape.rank; other++)
    if (other != axis) shape.extent[other] = 1;
  return keep(maker, ingot_reshape(maker->graph, ingot_iota(maker->graph, ingot_shape_size(&shape)), shape));
}

static Node *random_data(Maker *maker, Shape shape) {
  int64_t size = ingot_shape_size(&shape);
  float *elements = NEW(maker->graph->context, float, size);
  for (int64_t i = 0; i < size; i++)
    elements[i] = (float)roll_real(&maker->dice);
  return keep(maker, ingot_data(maker->graph, TYPE_FLOAT, shape, elements));
}

/* A tensor that broadcasts to the shape of `x`. */
static Node *partner(Maker *maker, Node *x) {
  static const double numbers[] = {0, 1, -1, 2, 0.5, 0.3, -1.7};
  int choice = roll(&maker->dice, 12);
  if (choice < 2) return constant(maker, TYPE_FLOAT, ROLL_FROM(&maker->dice, numbers));
  if (choice < 6) return shaped(maker, thinned(maker, x->shape));
  if (choice == 6 && ingot_size(x) < 3000) return random_data(maker, thinned(maker, x->shape));
  return shaped(maker, x->shape);
}

/* Elementwise steps. */

static Node *apply_unary(Maker *maker, Node *x) {
  static const Op ops[] = {OP_NEG,   OP_ABS, OP_RELU, OP_RELU, OP_FLOOR,   OP_SQRT, OP_EXP,        OP_EXPM1,    OP_LOG,
                           OP_LOG1P, OP_SIN, OP_COS,  OP_TANH, OP_SIGMOID, OP_ERF,  OP_ROUND_BF16, OP_ROUND_F16};
  Op op = ops[roll(&maker->dice, COUNT_OF(ops) - (maker->style.smooth ? 2 : 0))];
  if (op == OP_SQRT || op == OP_LOG || op == OP_LOG1P) x = positive(maker, x);
  if (op == OP_EXP || op == OP_EXPM1) x = bounded(maker, x);
  return unary(maker, op, x);
}

static Node *apply_binary(Maker *maker, Node *x) {
  static const Op ops[] = {OP_ADD, OP_ADD, OP_SUB, OP_MUL, OP_MUL, OP_DIV, OP_POW, OP_ATAN2, OP_MAXIMUM, OP_MINIMUM};
  Op op = ROLL_FROM(&maker->dice, ops);
  Node *other = partner(maker, x);
  bool swap = one_in(&maker->dice, 2);
  Node *a = swap ? other : x, *b = swap ? x : other;
  if (op == OP_DIV || op == OP_ATAN2) b = positive(maker, b);
  if (op == OP_POW) a = positive(maker, a);
  if (op == OP_POW && one_in(&maker->dice, 2)) b = bounded(maker, b);
  return binary(maker, op, a, b);
}

static Node *comparison(Maker *maker, Node *a, Node *b) {
  static const Op ops[] = {OP_LESS, OP_LESS, OP_LESS_EQUAL, OP_EQUAL};
  return binary(maker, ROLL_FROM(&maker->dice, ops), a, b);
}

static Node *condition(Maker *maker, Node *x) {
  static const Op joins[] = {OP_AND, OP_OR, OP_XOR};
  switch (roll(&maker->dice, 7)) {
  case 0: return unary(maker, OP_NOT, condition(maker, x));
  case 1: {
    Node *a = condition(maker, x), *b = condition(maker, x);
    return binary(maker, ROLL_FROM(&maker->dice, joins), a, b);
  }
  case 2: { /* as in a causal mask */
    Node *a = iota_along(maker, x->shape, any_axis(maker, x)), *b = iota_along(maker, x->shape, any_axis(maker, x));
    return comparison(maker, a, b);
  }
  default: return comparison(maker, x, partner(maker, x));
  }
}

static Node *apply_select(Maker *maker, Node *x) {
  Node *mask = condition(maker, x);
  if (one_in(&maker->dice, 4)) return binary(maker, OP_MUL, x, keep(maker, ingot_cast(maker->graph, mask, TYPE_FLOAT)));
  return keep(maker, ingot_select(maker->graph, mask, partner(maker, x), x));
}

static unsigned some_axes(Maker *maker, const Node *x) {
  return one_in(&maker->dice, 2) ? 1U << any_axis(maker, x)
                                 : 1U + (unsigned)roll(&maker->dice, (1 << x->shape.rank) - 1);
}

static Node *some_ints(Maker *maker, Node *x) {
  Graph *graph = maker->graph;
  switch (roll(&maker->dice, 7)) {
  case 0: return keep(maker, ingot_cast(graph, with_number(maker, OP_MUL, x, 3), TYPE_INT));
  case 1: return keep(maker, ingot_cast(graph, condition(maker, x), TYPE_INT));
  case 2: return iota_along(maker, x->shape, any_axis(maker, x));
  case 3: return constant(maker, TYPE_INT, roll(&maker->dice, 7) - 3);
  case 4: return keep(maker, ingot_argmax(graph, x, some_axes(maker, x)));
  default: return random_ints(maker, one_in(&maker->dice, 2) ? x->shape : thinned(maker, x->shape), 0);
  }
}

static Node *apply_ints(Maker *maker, Node *x) {
  static const Op ops[] = {OP_ADD,  OP_SUB, OP_MUL, OP_DIV, OP_MAXIMUM,    OP_MINIMUM,
                           OP_HASH, OP_NEG, OP_ABS, OP_SUM, OP_MAX,        OP_SELECT,
                           OP_NOT,  OP_AND, OP_OR,  OP_XOR, OP_SHIFT_LEFT, OP_SHIFT_RIGHT};
  Graph *graph = maker->graph;
  Node *n = keep(maker, ingot_broadcast(graph, some_ints(maker, x), x->shape));
  for (int count = roll(&maker->dice, 4); count > 0; count--) {
    Op op = ROLL_FROM(&maker->dice, ops);
    if (op == OP_NEG || op == OP_ABS || op == OP_NOT) {
      n = unary(maker, op, n);
    } else if (op == OP_SUM || op == OP_MAX) {
      n = keep(maker, ingot_reduce(graph, op, n, some_axes(maker, n)));
    } else {
      Node *other = some_ints(maker, x);
      n = op == OP_SELECT ? keep(maker, ingot_select(graph, comparison(maker, other, n), other, n))
                          : binary(maker, op, n, other);
    }
  }
  if (!maker->in_loop && one_in(&maker->dice, 2)) add_output(maker, n);
  if (one_in(&maker->dice, 2))
    return binary(maker, OP_MUL, x, unary(maker, OP_UNIFORM, with_number(maker, OP_HASH, n, 5)));
  n = with_number(maker, OP_MINIMUM, with_number(maker, OP_MAXIMUM, n, -5), 5);
  return binary(maker, OP_ADD, x, keep(maker, ingot_cast(graph, n, TYPE_FLOAT)));
}

/* Its second tensor has no part in the value, so only the backward pass needs it. */
static void scaling_rule(const GradientRule *rule, Node *gradient, Node *result, Node *const *tensors, int count,
                         Node **gradients) {
  (void)result, (void)count;
  Graph *graph = *(Graph *const *)(rule + 1);
  gradients[0] = ingot_binary(graph, OP_MUL, gradient, tensors[1]);
  gradients[1] = tensors[1];
}

static Node *apply_identity(Maker *maker, Node *x) {
  int choice = maker->style.smooth ? 0 : roll(&maker->dice, 3);
  if (choice == 0) return ingot_barrier(maker->graph, x, shaped(maker, x->shape));
  if (choice == 1) return binary(maker, OP_MUL, x, ingot_detach(maker->graph, x));
  struct Scaling {
    GradientRule rule;
    Graph *graph;
  } *scaling = NEW(maker->graph->context, struct Scaling, 1);
  *scaling = (struct Scaling){{scaling_rule}, maker->graph};
  Node *tensors[] = {x, shaped(maker, x->shape)};
  return keep(maker, ingot_custom(maker->graph, unary(maker, OP_SIN, x), tensors, 2, &scaling->rule));
}

/* Sums. */

static Node *apply_reduce(Maker *maker, Node *x) {
  unsigned axes = some_axes(maker, x);
  int choice = roll(&maker->dice, 5);
  Node *total = keep(maker, choice == 0 ? ingot_max_first(maker->graph, x, axes)
                                        : ingot_reduce(maker->graph, choice == 1 ? OP_MAX : OP_SUM, x, axes));
  if (choice > 1) total = with_number(maker, OP_MUL, total, sqrt((double)ingot_size(total) / (double)ingot_size(x)));
  return one_in(&maker->dice, 2) ? total : binary(maker, OP_SUB, x, total);
}

static Node *apply_softmax(Maker *maker, Node *x) {
  unsigned axes = some_axes(maker, x);
  Node *powers = unary(maker, OP_EXP, binary(maker, OP_SUB, x, ingot_reduce(maker->graph, OP_MAX, x, axes)));
  return binary(maker, OP_DIV, powers, ingot_reduce(maker->graph, OP_SUM, powers, axes));
}

static void shuffle(Maker *maker, char *letters) {
  int order[MAX_RANK], count = (int)strlen(letters);
  char before[MAX_RANK + 1];
  memcpy(before, letters, (size_t)count);
  roll_order(&maker->dice, order, count);
  for (int i = 0; i < count; i++)
    letters[i] = before[order[i]];
}

static Node *apply_contract(Maker *maker, Node *x) {
  char left[MAX_RANK + 1] = "", right[MAX_RANK + 1] = "", result[MAX_RANK + 1] = "";
  int64_t extents[26], terms = 1, right_size = 1;
  int right_count = 0, result_count = 0, always_summed = one_in(&maker->dice, 12) ? -1 : any_axis(maker, x);
  for (int axis = 0; axis < x->shape.rank; axis++) {
    char letter = left[axis] = (char)('a' + axis);
    extents[axis] = x->shape.extent[axis];
    bool summed = axis == always_summed || one_in(&maker->dice, 5), shared = summed || one_in(&maker->dice, 3);
    if (shared) right[right_count++] = letter;
    if (!summed) result[result_count++] = letter;
    terms *= summed ? extents[axis] : 1;
    right_size *= shared ? extents[axis] : 1;
  }
  int64_t limit = ingot_min(200, 2 * maker->budget / ingot_max(right_size, ingot_size(x) / terms));
  for (int added = one_in(&maker->dice, 4) ? 2 * roll(&maker->dice, 2) : 1; added > 0; added--) {
    right[right_count++] = result[result_count++] = (char)('m' + added);
    extents['m' + added - 'a'] = roll_extent(&maker->dice, limit);
    limit /= extents['m' + added - 'a'];
  }
  shuffle(maker, right);
  if (one_in(&maker->dice, 2)) shuffle(maker, result);
  Shape shape = {.rank = right_count};
  for (int axis = 0; axis < right_count; axis++)
    shape.extent[axis] = one_in(&maker->dice, 25) ? 1 : extents[right[axis] - 'a'];
  Node *other = shaped(maker, shape);
  Node *y = keep(maker, one_in(&maker->dice, 3) ? ingot_contract(maker->graph, other, right, x, left, result)
                                                : ingot_contract(maker->graph, x, left, other, right, result));
  if (one_in(&maker->dice, 2)) y = binary(maker, OP_ADD, y, partner(maker, y));
  return terms > 16 ? with_number(maker, OP_MUL, y, 1 / sqrt((double)terms)) : y;
}

/* Movement. */

static Node *reshaped(Maker *maker, Node *x, int rank) {
  return keep(maker, ingot_reshape(maker->graph, x, roll_factors(&maker->dice, rank, ingot_size(x))));
}

static Node *apply_reshape(Maker *maker, Node *x) {
  return reshaped(maker, x, 1 + roll(&maker->dice, 4));
}

static Node *apply_permute(Maker *maker, Node *x) {
  int order[MAX_RANK];
  return permuted(maker, x, order);
}

static Node *apply_broadcast(Maker *maker, Node *x) {
  Shape shape = x->shape;
  int axis = roll(&maker->dice, shape.rank + 1);
  memmove(&shape.extent[axis + 1], &shape.extent[axis], (size_t)(shape.rank++ - axis) * sizeof *shape.extent);
  shape.extent[axis] = 1;
  x = keep(maker, ingot_reshape(maker->graph, x, shape));
  shape.extent[axis] = roll_extent(&maker->dice, ingot_min(33, room(maker, x)));
  return keep(maker, ingot_broadcast(maker->graph, x, shape));
}

static Node *apply_slice(Maker *maker, Node *x) {
  int axis = any_axis(maker, x);
  int64_t extent = x->shape.extent[axis], stride = one_in(&maker->dice, 2) ? 1 : 1 + roll(&maker->dice, 3);
  int64_t start = roll(&maker->dice, (extent + 1) / 2), most = (extent - 1 - start) / stride + 1;
  int64_t count = most - roll(&maker->dice, (most + 1) / 2);
  bool flip = one_in(&maker->dice, 3);
  return keep(maker,
              ingot_slice(maker->graph, x, axis, flip ? extent - 1 - start : start, count, flip ? -stride : stride));
}

static Node *apply_pad(Maker *maker, Node *x) {
  int axis = any_axis(maker, x), crop = x->shape.extent[axis] > 4 ? 2 : 0;
  int before = roll(&maker->dice, 3 + crop) - crop, after = roll(&maker->dice, 3 + crop) - crop;
  int stride = room(maker, x) > 2 && one_in(&maker->dice, 3) ? 2 + roll(&maker->dice, 2) : 1;
  return keep(maker, ingot_pad(maker->graph, x, axis, before, after, stride, one_in(&maker->dice, 3) ? -0.75 : 0));
}

static Node *apply_concat(Maker *maker, Node *x) {
  int axis = any_axis(maker, x), count = 2 + roll(&maker->dice, 2), own = roll(&maker->dice, count);
  Node *pieces[3];
  for (int i = 0; i < count; i++) {
    Shape shape = x->shape;
    if (room(maker, x) < 3 || one_in(&maker->dice, 2))
      shape.extent[axis] = roll_extent(&maker->dice, shape.extent[axis]);
    pieces[i] = i == own ? x : shaped(maker, shape);
  }
  return keep(maker, ingot_concat(maker->graph, pieces, count, axis));
}

/* Several slices of one tensor, as in a gated unit or a rotary embedding. They may touch, overlap, interleave or leave
 * gaps, and the last may be along another axis. */
static Node *apply_pieces(Maker *maker, Node *x) {
  int axis = any_axis(maker, x);
  int64_t extent = x->shape.extent[axis], stride = one_in(&maker->dice, 2) ? 1 : 2 + roll(&maker->dice, 2);
  int64_t count = 1 + roll(&maker->dice, ingot_max(1, extent / 3)), span = (count - 1) * stride + 1;
  Node *y = NULL;
  for (int pieces = 2 + roll(&maker->dice, 2); pieces > 0; pieces--) {
    Node *piece = keep(maker, ingot_slice(maker->graph, x, axis, roll(&maker->dice, extent - span + 1), count, stride));
    y = y ? binary(maker, OP_MUL, unary(maker, OP_SIN, y), piece) : piece;
  }
  if (one_in(&maker->dice, 2)) return y;
  int other = any_axis(maker, x);
  Node *line = keep(maker, ingot_slice(maker->graph, x, other, roll(&maker->dice, x->shape.extent[other]), 1, 1));
  return binary(maker, OP_ADD, y, keep(maker, ingot_reduce(maker->graph, OP_MAX, line, 1U << axis)));
}

/* A window along an axis, which is first padded with `filler` to fit it, and often a little further. */
static Node *windows(Maker *maker, Node *x, int axis, double filler) {
  int64_t size = 1 + roll(&maker->dice, 3), stride = 1 + roll(&maker->dice, 2) * (1 + roll(&maker->dice, 4) / 3);
  int64_t dilation = isinf(filler) ? 1 : 1 + roll(&maker->dice, 4) / 3, span = (size - 1) * dilation + 1;
  int64_t margin = one_in(&maker->dice, 3) ? 0 : (span - 1) / 2;
  int64_t after = ingot_max(margin, span - margin - x->shape.extent[axis]);
  x = keep(maker, ingot_pad(maker->graph, x, axis, margin, after, 1, filler));
  return keep(maker, ingot_window(maker->graph, x, axis, size, stride, dilation));
}

static Node *apply_window(Maker *maker, Node *x) {
  return windows(maker, x, any_axis(maker, x), 0);
}

static Node *folded(Maker *maker, Node *x, int axis) {
  int64_t stride = 1 + roll(&maker->dice, 3), dilation = 1 + roll(&maker->dice, 2);
  int64_t reach = (x->shape.extent[axis] - 1) * stride + (x->shape.extent[x->shape.rank - 1] - 1) * dilation + 1;
  return keep(maker, ingot_fold(maker->graph, x, axis, reach + roll(&maker->dice, stride), stride, dilation));
}

static Node *apply_fold(Maker *maker, Node *x) {
  if (x->shape.rank < 2) x = reshaped(maker, x, 2);
  return folded(maker, x, roll(&maker->dice, x->shape.rank - 1));
}

/* A fold of a contraction, or of some of its filters, which is rewritten as a convolution. */
static Node *apply_transposed_convolution(Maker *maker, Node *x) {
  Graph *graph = maker->graph;
  int64_t filters = 3 + roll(&maker->dice, 5), taps = 2 + roll(&maker->dice, 3), stride = 1 + roll(&maker->dice, 2);
  Node *weight = random_leaf(maker, (Shape){3, {x->shape.extent[0], filters, taps}});
  Node *y = keep(maker, ingot_contract(graph, x, "cpq", weight, "cfk", "fpqk"));
  int64_t count = ingot_ceil_div(filters, stride);
  bool flip = one_in(&maker->dice, 3);
  y = keep(maker, ingot_slice(graph, y, 0, flip ? filters - 1 : 0, count, flip ? -stride : stride));
  return folded(maker, y, 1 + roll(&maker->dice, 2));
}

/* A plain, grouped or depthwise convolution of NCHW images, or their pooling. */
static Node *apply_image(Maker *maker, Node *x) {
  Graph *graph = maker->graph;
  if (x->shape.rank != 4) x = reshaped(maker, x, 4);
  const int64_t *extent = x->shape.extent;
  if (one_in(&maker->dice, 4)) {
    Node *patches = windows(maker, windows(maker, x, 2, -INFINITY), 3, -INFINITY);
    Node *largest = keep(maker, ingot_max_first(graph, patches, 3U << 4));
    Shape shape = largest->shape;
    shape.rank = 4;
    return keep(maker, ingot_reshape(graph, largest, shape));
  }
  int64_t groups = one_in(&maker->dice, 5) ? extent[1] : extent[1] % 2 == 0 && one_in(&maker->dice, 3) ? 2 : 1;
  int64_t channels = extent[1] / groups;
  int64_t filters = roll_extent(&maker->dice, ingot_min(ingot_min(40, 4000 / extent[1]), channels * room(maker, x)));
  x = keep(maker, ingot_reshape(graph, x, (Shape){5, {extent[0], groups, channels, extent[2], extent[3]}}));
  Node *patches = windows(maker, windows(maker, x, 3, 0), 4, 0);
  extent = patches->shape.extent;
  Node *weight = random_leaf(maker, (Shape){4, {groups * filters, channels, extent[5], extent[6]}});
  weight = ingot_reshape(graph, weight, (Shape){5, {groups, filters, channels, extent[5], extent[6]}});
  Node *y = keep(maker, ingot_contract(graph, patches, "ngchwij", weight, "gfcij", "ngfhw"));
  y = keep(maker, ingot_reshape(graph, y, (Shape){4, {extent[0], groups * filters, extent[3], extent[4]}}));
  return binary(maker, OP_ADD, y, random_leaf(maker, (Shape){3, {groups * filters, 1, 1}}));
}

/* Short lines and enough filters for tiles, whose rows then run on from one line into the next and end raggedly. */
static Node *apply_convolution(Maker *maker, Node *x) {
  Shape shape = {.rank = 4};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.extent[axis] = axis ? 3 + roll(&maker->dice, 7) : 1;
  x = ingot_reshape(maker->graph, x, (Shape){1, {ingot_size(x)}});
  x = ingot_pad(maker->graph, x, 0, 0, ingot_shape_size(&shape) - ingot_size(x), 1, 0.25);
  x = binary(maker, OP_ADD, ingot_reshape(maker->graph, x, shape), random_leaf(maker, shape));
  Node *patches = windows(maker, windows(maker, x, 2, 0), 3, 0);
  const int64_t *extent = patches->shape.extent;
  Node *weight = random_leaf(maker, (Shape){4, {8 + roll(&maker->dice, 30), extent[1], extent[4], extent[5]}});
  return keep(maker, ingot_contract(maker->graph, patches, "nchwij", weight, "fcij", "nfhw"));
}

/* A 3x3 convolution, as Winograd's algorithm takes. Some have filters for several panels, or weights for several
 * blocks. */
static Node *apply_three_by_three(Maker *maker, Node *x) {
  Graph *graph = maker->graph;
  bool wide = one_in(&maker->dice, 4);
  int64_t channels = (wide ? 70 : 2) + roll(&maker->dice, 18);
  int64_t filters = wide ? 128 + 7 * roll(&maker->dice, 2) : one_in(&maker->dice, 5) ? 128 : 2 + roll(&maker->dice, 30);
  Shape shape = {4, {wide ? 1 : 1 + roll(&maker->dice, 2), channels}};
  for (int axis = 2; axis < 4; axis++)
    shape.extent[axis] = 2 + roll(&maker->dice, wide ? 1 : 8);
  x = ingot_reshape(graph, unary(maker, OP_SIN, x), (Shape){1, {ingot_size(x)}});
  x = ingot_pad(graph, x, 0, 0, ingot_shape_size(&shape) - ingot_size(x), 1, 0.25);
  x = binary(maker, OP_ADD, ingot_reshape(graph, x, shape), fresh(maker, shape));
  int first = 2 + roll(&maker->dice, 2);
  for (int axis = 2; axis < 4; axis++)
    x = ingot_pad(graph, x, axis, 1, shape.extent[axis] > 2 ? roll(&maker->dice, 3) : 1, 1, 0);
  x = ingot_window(graph, ingot_window(graph, x, first, 3, 1, 1), 5 - first, 3, 1, 1);
  Shape kernel = {4, {filters, channels, 3, 3}};
  Node *weight = one_in(&maker->dice, 4) ? random_data(maker, kernel) : fresh(maker, kernel);
  return keep(maker, ingot_contract(graph, x, "nchwij", weight, "fcij", one_in(&maker->dice, 3) ? "nwhf" : "nfhw"));
}

/* Indexing. */

static Node *apply_index(Maker *maker, Node *x) {
  int axis = any_axis(maker, x);
  Shape shape = x->shape;
  shape.extent[axis] = roll_extent(&maker->dice, ingot_min(130, shape.extent[axis] * room(maker, x)));
  Shape index_shape = one_in(&maker->dice, 3) ? shape : thinned(maker, shape);
  index_shape.extent[axis] = shape.extent[axis];
  switch (roll(&maker->dice, 6)) {
  case 0: return keep(maker, ingot_gather(maker->graph, x, ingot_argmax(maker->graph, x, 1U << axis), axis));
  case 1:
  case 2: {
    Node *indices = random_ints(maker, index_shape, x->shape.extent[axis]);
    return keep(maker, ingot_scatter(maker->graph, x, indices, shaped(maker, shape), axis));
  }
  default:
    return keep(maker, ingot_gather(maker->graph, x, random_ints(maker, index_shape, x->shape.extent[axis]), axis));
  }
}

static Node *apply_sort(Maker *maker, Node *x) {
  int axis = any_axis(maker, x);
  int64_t extent = x->shape.extent[axis], count = one_in(&maker->dice, 2) ? extent : 1 + roll(&maker->dice, extent);
  Node *keys = one_in(&maker->dice, 3) ? ingot_broadcast(maker->graph, some_ints(maker, x), x->shape) : x;
  Node *order = keep(maker, ingot_argsort(maker->graph, keys, axis, count, one_in(&maker->dice, 2)));
  if (keys != x && !maker->in_loop && one_in(&maker->dice, 2)) add_output(maker, order);
  return keep(maker, ingot_gather(maker->graph, x, order, axis));
}

/* Scans. */

/* `table` after a scatter or two of some slices of `x`, which has its shape. */
static Node *with_slices_added(Maker *maker, Node *table, Node *x) {
  for (int count = 1 + roll(&maker->dice, 2); count > 0; count--) {
    int axis = any_axis(maker, x);
    Shape shape = thinned(maker, x->shape);
    shape.extent[axis] = 1 + roll(&maker->dice, ingot_min(3, x->shape.extent[axis]));
    Node *indices = random_ints(maker, shape, x->shape.extent[axis]);
    Node *slices = one_in(&maker->dice, 3) ? ingot_slice(maker->graph, x, axis, 0, shape.extent[axis], 1)
                                           : ingot_gather(maker->graph, x, indices, axis);
    table = keep(maker, ingot_scatter(maker->graph, table, indices, unary(maker, OP_TANH, slices), axis));
  }
  return table;
}

/* Something of the carry's shape, from what the loop has computed. */
static Node *next_carry(Maker *maker, Node *carry, Node *x) {
  Graph *graph = maker->graph;
  Shape shape = carry->shape;
  if (one_in(&maker->dice, 8)) return shaped(maker, shape);
  if (!ingot_shape_equal(&x->shape, &shape)) {
    x = ingot_reshape(graph, x, (Shape){1, {ingot_size(x)}});
    x = ingot_reshape(graph, ingot_pad(graph, x, 0, 0, ingot_size(carry) - ingot_size(x), 1, 0.25), shape);
  }
  if (shape.rank && one_in(&maker->dice, 4)) return with_slices_added(maker, carry, x);
  if (shape.rank == 2 && shape.extent[1] < 70 && !one_in(&maker->dice, 3)) {
    Node *weight = random_leaf(maker, (Shape){2, {shape.extent[1], shape.extent[1]}});
    carry = ingot_contract(graph, carry, "mk", weight, "nk", "mn");
    carry = with_number(maker, OP_MUL, carry, 1 / sqrt((double)shape.extent[1]));
  }
  return unary(maker, OP_TANH, binary(maker, OP_ADD, x, carry));
}

static Node *apply_scan(Maker *maker, Node *x) {
  if (maker->in_loop || maker->style.no_scans) return apply_contract(maker, x);
  Graph *graph = maker->graph;
  int order[MAX_RANK];
  x = one_in(&maker->dice, 2) ? reshaped(maker, x, 3) : permuted(maker, x, order);
  if (x->shape.extent[0] > 24) x = ingot_slice(graph, x, 0, 0, 24, 1);
  int64_t length = x->shape.extent[0], budget = maker->budget;
  Loop *loop = ingot_loop(graph, length, one_in(&maker->dice, 3));
  Node *item = ingot_item(graph, loop, x), *carries[3], *next[3];
  /* In a delay line, a carry depends on the leaves only by way of the one before it, a step later. */
  bool delays = one_in(&maker->dice, 3);
  int count = delays ? 3 : 1 + roll(&maker->dice, 3);
  for (int i = 0; i < count; i++) {
    Shape shape = i == 2 && !delays ? thinned(maker, item->shape) : item->shape;
    bool zeros = delays || one_in(&maker->dice, 3);
    carries[i] = ingot_carry(graph, loop, zeros ? ingot_constant(graph, TYPE_FLOAT, shape, 0) : shaped(maker, shape));
  }

  NodeList outside = maker->pool;
  maker->pool = (NodeList){0};
  maker->in_loop = true;
  maker->budget = ingot_max(1, budget / length);
  for (int i = 0; i < count; i++)
    PUSH(graph->context, maker->pool, carries[i]);
  if (one_in(&maker->dice, 3)) item = binary(maker, OP_MUL, item, ingot_item(graph, loop, fresh(maker, x->shape)));
  if (item->shape.rank && one_in(&maker->dice, 5)) { /* a lookup in a table from outside */
    Shape places = thinned(maker, x->shape);
    places.extent[0] = length;
    Node *indices = ingot_item(graph, loop, random_ints(maker, places, item->shape.extent[0]));
    item = binary(maker, OP_ADD, item, keep(maker, ingot_gather(graph, fresh(maker, item->shape), indices, 0)));
  }
  Node *last = item;
  PUSH(graph->context, maker->pool, item);
  for (int steps = roll(&maker->dice, 4); steps > 0; steps--)
    last = step(maker);
  for (int i = 0; i < count; i++) {
    if (delays && i)
      next[i] = one_in(&maker->dice, 2) ? carries[i - 1] : binary(maker, OP_SUB, carries[i - 1], carries[i]);
    else
      next[i] = next_carry(maker, carries[i], i ? next[i - 1] : last);
    PUSH(graph->context, maker->pool, next[i]);
  }
  Node *scan = ingot_scan(graph, loop, carries, next, count);
  Node *extra = maker->pool.items[roll(&maker->dice, maker->pool.count)];
  maker->pool = outside;
  maker->in_loop = false;
  maker->budget = budget;

  Node *ending = ingot_final(graph, scan, one_in(&maker->dice, 3) ? extra : next[count - 1]);
  if (one_in(&maker->dice, 4)) return ending;
  PUSH(graph->context, maker->pool, ending);
  return ingot_stack(graph, scan, one_in(&maker->dice, 4) ? extra : next[roll(&maker->dice, count)]);
}

/* Growth. */

static Node *step(Maker *maker) {
  static Recipe *const recipes[] = {
      apply_unary,    apply_unary,    apply_unary,    apply_binary,    apply_binary,  apply_binary,  apply_binary,
      apply_select,   apply_ints,     apply_identity, apply_reduce,    apply_reduce,  apply_softmax, apply_contract,
      apply_contract, apply_contract, apply_reshape,  apply_permute,   apply_permute, apply_slice,   apply_pad,
      apply_concat,   apply_window,   apply_fold,     apply_broadcast, apply_image,   apply_index,   apply_scan,
      apply_scan,     apply_pieces,   apply_sort};
  int back = one_in(&maker->dice, 6) ? roll(&maker->dice, maker->pool.count) : 0;
  Node *x = maker->pool.items[maker->pool.count - 1 - back];
  if (x->shape.rank == 0 || x->shape.rank > POOL_RANK) x = apply_reshape(maker, x);
  Recipe *recipe = ingot_size(x) > 4 * maker->budget ? apply_slice : ROLL_FROM(&maker->dice, recipes);
  Node *y = recipe(maker, x);
  PUSH(maker->graph->context, maker->pool, y);
  return y;
}

void grow(Maker *maker) {
  int rank = 1 + roll(&maker->dice, 4);
  Shape shape = roll_shape(&maker->dice, rank, maker->budget);
  for (int tries = 0; tries < 8 && ingot_shape_size(&shape) < maker->budget / 10; tries++)
    shape = roll_shape(&maker->dice, rank, maker->budget);
  if (one_in(&maker->dice, 40)) shape.rank = 0;
  PUSH(maker->graph->context, maker->pool, random_leaf(maker, shape));
  Focus focus = maker->style.focus;
  for (int steps = 1 + roll(&maker->dice, focus ? 2 : one_in(&maker->dice, 3) ? 12 : 5); steps > 0; steps--)
    step(maker);
  if (!focus) return;
  static Recipe *const endings[] = {[FOCUS_SCAN] = apply_scan,
                                    [FOCUS_CONVOLUTION] = apply_convolution,
                                    [FOCUS_FOLD] = apply_transposed_convolution,
                                    [FOCUS_WINOGRAD] = apply_three_by_three};
  Node *last = endings[focus](maker, reshaped(maker, maker->pool.items[maker->pool.count - 1], 3));
  PUSH(maker->graph->context, maker->pool, last);
}
