/* Builders for quantized tensors, and for products in fixed point. */
#include "graph/quantize.h"

#include "graph/node.h"

#include <math.h>

enum { LONGEST_SHIFT = 31 };

Node *ingot_quantize(Graph *graph, Node *x, Node *scale, Node *zero, ingot_storage storage, Rounding rounding) {
  if (!ingot_is_narrow(storage))
    ingot_fail(graph->context, "a quantized tensor is int8, uint8 or int16, not %s", ingot_element_types[storage].name);
  Node *mode = ingot_constant(graph, TYPE_FLOAT, x->shape, rounding);
  Node *steps = ingot_ternary(graph, OP_QUANTIZE, x, ingot_broadcast(graph, scale, x->shape), mode);
  return ingot_saturate(graph, ingot_binary(graph, OP_ADD, steps, ingot_broadcast(graph, zero, x->shape)), storage);
}

Node *ingot_fits(Graph *graph, Node *x, ingot_storage storage) {
  Node *least = ingot_full_like(graph, x, ingot_element_types[storage].least);
  Node *most = ingot_full_like(graph, x, ingot_element_types[storage].most);
  return ingot_binary(graph, OP_AND, ingot_binary(graph, OP_LESS_EQUAL, least, x),
                      ingot_binary(graph, OP_LESS_EQUAL, x, most));
}

typedef struct {
  GradientRule rule;
  Graph *graph;
} StraightThrough;

static void pass_straight_through(const GradientRule *rule, Node *gradient, Node *result, Node *const *tensors,
                                  int count, Node **gradients) {
  (void)result, (void)count;
  Graph *graph = ((const StraightThrough *)rule)->graph;
  gradients[0] =
      ingot_select(graph, ingot_cast(graph, tensors[1], TYPE_BOOL), gradient, ingot_full_like(graph, gradient, 0));
  gradients[1] = NULL;
}

Node *ingot_dequantize(Graph *graph, Node *q, Node *scale, Node *zero) {
  Node *steps = ingot_unary(graph, OP_TO_FLOAT, ingot_binary(graph, OP_SUB, q, ingot_broadcast(graph, zero, q->shape)));
  Node *value = ingot_binary(graph, OP_MUL, steps, ingot_broadcast(graph, scale, q->shape));
  while (q->op == OP_ALIAS)
    q = q->inputs[0];
  const Node *quantization = ingot_quantization_of(q);
  if (!quantization || quantization->inputs[0]->is_fixed) return value;
  Node *inside = ingot_cast(graph, ingot_fits(graph, q->inputs[0], q->storage), TYPE_FLOAT);
  StraightThrough rule = {{pass_straight_through}, graph};
  return ingot_custom(graph, value, (Node *[]){quantization->inputs[0], inside}, 2,
                      ingot_duplicate(graph->context, &rule, 1, sizeof rule));
}

bool ingot_is_dequantization(const Node *node) {
  return node->op == OP_CUSTOM && ((const GradientRule *)node->attributes.data)->apply == pass_straight_through;
}

const Node *ingot_quantization_of(const Node *q) {
  bool is_quantized =
      ingot_is_saturation(q->op) && q->inputs[0]->op == OP_ADD && q->inputs[0]->inputs[0]->op == OP_QUANTIZE;
  return is_quantized ? q->inputs[0]->inputs[0] : NULL;
}

/* A multiplier is `fraction / 2^31 * 2^(left - right)`. */
typedef struct {
  double fraction;
  int left, right;
} FixedPoint;

/* To round once, the product is cut short, and must keep the one bit after the point that the rounding goes by. */
static FixedPoint fixed_point(double multiplier, Rounding rounding) {
  int exponent = 0;
  double fraction = round(ldexp(frexp(multiplier, &exponent), 31));
  if (fabs(fraction) == 0x1p31) {
    fraction /= 2;
    exponent++;
  }
  if (exponent < -LONGEST_SHIFT || multiplier == 0) return (FixedPoint){0, 0, 1};
  int left = (int)ingot_max(exponent + (rounding != ROUND_TWICE), 0);
  return (FixedPoint){fraction, left, left - exponent};
}

int ingot_rescale_headroom(double multiplier) {
  return fixed_point(multiplier, ROUND_EVEN).left;
}

static Node *shifted(Graph *graph, Context *scratch, Op op, Node *x, Known counts) {
  if (ingot_known_most(counts) == 0) return x;
  ingot_storage storage = ingot_known_size(counts) > 1 ? INGOT_U8 : INGOT_I32;
  return ingot_binary(graph, op, x, ingot_known_node(graph, scratch, counts, TYPE_INT, storage, x->shape));
}

static Node *with_number(Graph *graph, Op op, Node *x, double number) {
  return number == 0 ? x : ingot_binary(graph, op, x, ingot_full_like(graph, x, number));
}

/* The shift to the right stops one bit short, so that adding 1 rounds it. A negative value first loses 1 if its ties
 * are to go away from zero. */
Node *ingot_rescale(Graph *graph, Context *scratch, Node *x, Known multiplier, Rounding rounding, int zero,
                    bool may_be_negative) {
  enum { FRACTION, LEFT, BACK, RIGHT, PARTS };
  Known parts[PARTS];
  for (int part = 0; part < PARTS; part++)
    parts[part] = ingot_known_scale(scratch, multiplier, 0, 0);
  for (int64_t i = 0, size = ingot_known_size(multiplier); i < size; i++) {
    if (!(fabs(multiplier.values[i]) < 0x1p29))
      ingot_fail(graph->context, "%g is too large a ratio between the scales of quantized tensors",
                 multiplier.values[i]);
    FixedPoint point = fixed_point(multiplier.values[i], rounding);
    parts[FRACTION].values[i] = point.fraction;
    parts[LEFT].values[i] = point.left;
    parts[BACK].values[i] = !point.right;
    parts[RIGHT].values[i] = fmax(point.right - 1, 0);
  }
  x = ingot_binary(graph, rounding == ROUND_TWICE ? OP_MUL_ROUND : OP_MUL_FLOOR,
                   shifted(graph, scratch, OP_SHIFT_LEFT, x, parts[LEFT]),
                   ingot_known_node(graph, scratch, parts[FRACTION], TYPE_INT, INGOT_I32, x->shape));
  if (ingot_known_least(parts[BACK]) > 0) return with_number(graph, OP_ADD, x, zero);
  x = shifted(graph, scratch, OP_SHIFT_LEFT, x, parts[BACK]);
  if (rounding == ROUND_TWICE && may_be_negative)
    x = ingot_binary(graph, OP_ADD, x, with_number(graph, OP_SHIFT_RIGHT, x, LONGEST_SHIFT));
  x = with_number(graph, OP_ADD, shifted(graph, scratch, OP_SHIFT_RIGHT, x, parts[RIGHT]), 2.0 * zero + 1);
  return with_number(graph, OP_SHIFT_RIGHT, x, 1);
}
