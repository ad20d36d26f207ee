/* Scores are probabilities if the graph keeps them from 0 to 1, as a softmax, a sigmoid or a mean of those does. The
 * bounds of each node follow from those of its inputs. */
#include "cli/probabilities.h"

#include "graph/quantize.h"

#include <math.h>

typedef struct {
  double low, high;
  bool is_logarithm; /* of probabilities */
} Bounds;

static const Bounds unbounded = {-INFINITY, INFINITY, false}, unit = {0, 1, false}, logarithm = {-INFINITY, 0, true};

/* The weights of a mean, such as three thirds, add up to 1 only within rounding. */
static bool is_within_unit(Bounds bounds) {
  return bounds.low >= 0 && bounds.high <= 1 + 1e-6;
}

static const Node *behind_views(const Node *node) {
  while (node->op == OP_ALIAS || node->op == OP_RESHAPE || node->op == OP_BROADCAST)
    node = node->inputs[0];
  return node;
}

/* The last operand of a node of this op, or else NULL. */
static const Node *operand_of(const Node *node, Op op) {
  if (node) node = behind_views(node);
  return node && node->op == op ? behind_views(node->inputs[node->input_count - 1]) : NULL;
}

/* Whether `factor` is 1 over the sum of `terms`. */
static bool normalises(const Node *factor, const Node *terms) {
  if (operand_of(operand_of(factor, OP_DIV), OP_SUM) != behind_views(terms)) return false;
  const Node *dividend = behind_views(behind_views(factor)->inputs[0]);
  return dividend->op == OP_CONSTANT && dividend->attributes.number == 1;
}

/* logsigmoid(x) is -softplus(-x), and softplus chooses between its argument and log1p(exp(that)). */
static bool is_softplus(const Node *node) {
  const Node *curved = operand_of(node, OP_SELECT);
  if (curved && curved->op == OP_MUL) curved = curved->inputs[0];
  return operand_of(operand_of(curved, OP_LOG1P), OP_EXP);
}

static Bounds product(Bounds a, Bounds b) {
  if (a.low < 0 || b.low < 0) return unbounded;
  return (Bounds){a.low * b.low, a.high * b.high, false};
}

static Bounds either(Bounds a, Bounds b) {
  return (Bounds){fmin(a.low, b.low), fmax(a.high, b.high), a.is_logarithm && b.is_logarithm};
}

static Bounds bounds_of_pair(const Node *node, Bounds a, Bounds b) {
  const Node *left = node->inputs[0], *right = node->inputs[1];
  switch (node->op) {
  case OP_ADD: return (Bounds){a.low + b.low, a.high + b.high, false};
  case OP_SUB:
    if (operand_of(operand_of(operand_of(right, OP_LOG), OP_SUM), OP_EXP) == behind_views(left)) return logarithm;
    return (Bounds){a.low - b.high, a.high - b.low, false};
  case OP_MUL: return normalises(right, left) || normalises(left, right) ? unit : product(a, b);
  case OP_DIV:
    if (operand_of(right, OP_SUM) == behind_views(left)) return unit;
    return b.low > 0 ? product(a, (Bounds){1 / b.high, 1 / b.low, false}) : unbounded;
  case OP_MAXIMUM: return (Bounds){fmax(a.low, b.low), fmax(a.high, b.high), false};
  case OP_MINIMUM: return (Bounds){fmin(a.low, b.low), fmin(a.high, b.high), false};
  case OP_STACK:
  case OP_FINAL: return b;
  default: return unbounded;
  }
}

static Bounds bounds_of(const Node *node, const Bounds *known) {
  if (node->op == OP_CONSTANT) return (Bounds){node->attributes.number, node->attributes.number, false};
  if (ingot_is_saturation(node->op))
    return (Bounds){ingot_element_types[node->storage].least, ingot_element_types[node->storage].most, false};
  if (!node->input_count) return unbounded;
  Bounds first = known[node->inputs[0]->id];
  if (ingot_is_dequantization(node)) return known[node->inputs[1]->id];
  if (ingot_kind(node) == KIND_VIEW || ingot_kind(node) == KIND_IDENTITY) return first;
  switch (node->op) {
  case OP_SIGMOID: return unit;
  case OP_EXP: return (Bounds){exp(first.low), exp(first.high), false};
  case OP_LOG: return is_within_unit(first) ? logarithm : unbounded;
  case OP_NEG: return is_softplus(node->inputs[0]) ? logarithm : unbounded;
  case OP_TO_FLOAT:
  case OP_ROUND_BF16:
  case OP_ROUND_F16:
  case OP_MAX:
  case OP_GATHER: return first;
  case OP_SUM: {
    double terms = (double)ingot_size(node->inputs[0]) / (double)ingot_size(node);
    return (Bounds){first.low * terms, first.high * terms, false};
  }
  case OP_SELECT: return either(known[node->inputs[1]->id], known[node->inputs[2]->id]);
  case OP_CONCAT:
    for (int i = 1; i < node->input_count; i++)
      first = either(first, known[node->inputs[i]->id]);
    return first;
  default: return node->input_count == 2 ? bounds_of_pair(node, first, known[node->inputs[1]->id]) : unbounded;
  }
}

ScoreKind ingot_score_kind(Graph *graph, const Field *field, Node *scores) {
  const Node *quantization = ingot_quantization_of(behind_views(scores));
  if (quantization) scores = quantization->inputs[0];
  NodeList nodes = ingot_reachable(graph, &scores, 1);
  Bounds *known = NEW(graph->context, Bounds, scores->id + 1);
  for (int i = 0; i < nodes.count; i++)
    known[nodes.items[i]->id] = bounds_of(nodes.items[i], known);
  Bounds bounds = known[scores->id];
  if (field->scale > 0 && !quantization)
    bounds = (Bounds){field->scale * (bounds.low - field->zero_point), field->scale * (bounds.high - field->zero_point),
                      false};
  if (bounds.is_logarithm) return SCORES_LOG_PROBABILITIES;
  return is_within_unit(bounds) ? SCORES_PROBABILITIES : SCORES_LOGITS;
}
