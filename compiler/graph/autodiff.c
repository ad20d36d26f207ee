/* Reverse-mode differentiation: one sweep from the result back to the tensors.
 *
 * The gradient of a scan is a scan in the other direction, which reads the forward values from stacks. What the body
 * contributes to a tensor from outside the loop is summed after the loop, so that a weight's gradient is one large
 * contraction rather than a small one at each step. */
#include "graph/derivative.h"
#include "graph/node.h"
#include "graph/sparse.h"

#include <stdlib.h>

typedef struct {
  Graph *graph;
  NodeList nodes;  /* what the result depends on */
  bool *wanted;    /* by id: depends on one of the tensors */
  NodeList *terms; /* by id: the contributions to its gradient so far */
  /* While sweeping the body of a scan: */
  Node *scan;
  const Loop *backward;
  NodeList outside, outside_terms; /* tensors from outside the loop, and what one step contributes to each */
} Sweep;

/* The ops on ints that have a derivative as they do on floats. */
static bool is_arithmetic(Op op) {
  return op == OP_NEG || op == OP_ABS || op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_MAXIMUM ||
         op == OP_MINIMUM || op == OP_SELECT || op == OP_TO_FLOAT || op == OP_QUANTIZE || ingot_is_saturation(op);
}

/* Whether a gradient can flow from a node to this input. Quantized ints have one, as if nothing were rounded, and no
 * other ints do, since only a quantization leads from floats to ints here. */
static bool passes_gradient(const Node *node, int index) {
  if (node->type == TYPE_BOOL || node->inputs[index]->type == TYPE_BOOL) return false;
  bool has_ints = node->type == TYPE_INT || node->inputs[index]->type == TYPE_INT;
  if (has_ints && ingot_kind(node) == KIND_ELEMENTWISE && !is_arithmetic(node->op)) return false;
  switch (node->op) {
  case OP_ARGSORT:
  case OP_CHECKED:
  case OP_DETACH:
  case OP_SCAN: return false;
  case OP_QUANTIZE:
  case OP_GATHER:
  case OP_BARRIER: return index == 0;
  case OP_SCATTER: return index != 1;
  case OP_CUSTOM:
  case OP_STACK:
  case OP_FINAL: return index > 0;
  case OP_ITEM:
  case OP_CARRY: return !node->loop->open;
  default: return true;
  }
}

static void mark_wanted(Sweep *sweep) {
  for (bool again = true; again;) {
    again = false;
    for (int n = 0; n < sweep->nodes.count; n++) {
      const Node *node = sweep->nodes.items[n];
      for (int i = 0; i < node->input_count; i++)
        sweep->wanted[node->id] |= passes_gradient(node, i) && sweep->wanted[node->inputs[i]->id];
      for (int i = 0, count = node->input_count / 2; node->op == OP_SCAN && i < count; i++)
        if (node->inputs[i]->type != TYPE_BOOL && sweep->wanted[node->inputs[count + i]->id] &&
            !sweep->wanted[node->inputs[i]->id])
          again = sweep->wanted[node->inputs[i]->id] = true;
    }
  }
}

static bool is_placed_slice(const Node *term) {
  return term->op == OP_PAD && term->attributes.step == 1 && term->attributes.number == 0;
}

static int by_start(const void *a, const void *b) {
  const Node *left = *(Node *const *)a, *right = *(Node *const *)b;
  if (left->attributes.start != right->attributes.start)
    return left->attributes.start < right->attributes.start ? -1 : 1;
  return left->id - right->id;
}

static Node *zeros_for(Graph *graph, const Node *node) {
  return ingot_constant(graph, TYPE_FLOAT, node->shape, 0);
}

static Node *zeros_along(Graph *graph, Shape shape, int axis, int64_t extent) {
  shape.extent[axis] = extent;
  return ingot_constant(graph, TYPE_FLOAT, shape, 0);
}

/* The gradients of a tensor's chunks are padded with zeros and added. Side by side they need neither. */
static NodeList join_slices(Graph *graph, NodeList terms) {
  NodeList slices = {0}, rest = {0}, pieces = {0};
  for (int i = 0; i < terms.count; i++) {
    Node *term = terms.items[i];
    bool joins = is_placed_slice(term) && (!slices.count || slices.items[0]->attributes.axis == term->attributes.axis);
    NodeList *list = joins ? &slices : &rest;
    PUSH(graph->context, *list, term);
  }
  if (slices.count < 2) return terms;
  qsort(slices.items, (size_t)slices.count, sizeof(Node *), by_start);
  Shape shape = slices.items[0]->shape;
  int axis = slices.items[0]->attributes.axis;
  int64_t end = 0;
  for (int i = 0; i < slices.count; i++) {
    Node *slice = slices.items[i];
    int64_t gap = slice->attributes.start - end;
    if (gap < 0) {
      PUSH(graph->context, rest, slice);
      continue;
    }
    if (gap) PUSH(graph->context, pieces, zeros_along(graph, shape, axis, gap));
    PUSH(graph->context, pieces, slice->inputs[0]);
    end += gap + slice->inputs[0]->shape.extent[axis];
  }
  if (end < shape.extent[axis]) PUSH(graph->context, pieces, zeros_along(graph, shape, axis, shape.extent[axis] - end));
  PUSH(graph->context, rest, ingot_concat(graph, pieces.items, pieces.count, axis));
  return rest;
}

/* The sum of all contributions to a node, or NULL. */
static Node *gradient_of(Sweep *sweep, const Node *node) {
  NodeList terms = sweep->terms[node->id];
  if (terms.count > 1) terms = join_slices(sweep->graph, terms);
  Node *sum = NULL;
  for (int i = 0; i < terms.count; i++)
    sum = sum ? ingot_binary(sweep->graph, OP_ADD, sum, terms.items[i]) : terms.items[i];
  return sum;
}

static void contribute(Sweep *sweep, Node *node, Node *term) {
  if (!term || !sweep->wanted[node->id]) return;
  if (sweep->scan && !node->loop) {
    PUSH(sweep->graph->context, sweep->outside, node);
    PUSH(sweep->graph->context, sweep->outside_terms, term);
  } else {
    PUSH(sweep->graph->context, sweep->terms[node->id], term);
  }
}

/* A forward value, as the backward pass can read it. */
static Node *value_of(Sweep *sweep, Node *node) {
  if (!sweep->scan || !node->loop) return node;
  if (node->op == OP_ALIAS) return value_of(sweep, node->inputs[0]);
  if (ingot_kind(node) == KIND_VIEW || node->op == OP_CHECKED || node->op == OP_DETACH)
    return ingot_remake(sweep->graph, node, (Node *[]){value_of(sweep, node->inputs[0])});
  return ingot_item(sweep->graph, sweep->backward, ingot_stack(sweep->graph, sweep->scan, node));
}

static void apply_custom_rule(Sweep *sweep, Node *node, Node *gradient, Node *const *values) {
  Graph *graph = sweep->graph;
  const GradientRule *rule = node->attributes.data;
  int count = node->input_count - 1;
  Node **terms = NEW(graph->context, Node *, count);
  rule->apply(rule, gradient, value_of(sweep, node), values + 1, count, terms);
  for (int i = 0; i < count; i++) {
    Node *tensor = node->inputs[i + 1];
    if (terms[i] && (terms[i]->type != TYPE_FLOAT || !ingot_shape_equal(&terms[i]->shape, &tensor->shape)))
      ingot_fail(graph->context, "a custom gradient is %s %s, but its tensor is float %s",
                 ingot_type_name(terms[i]->type), ingot_shape_of(graph, terms[i]), ingot_shape_of(graph, tensor));
    contribute(sweep, tensor, terms[i]);
  }
}

static void take_origin(Graph *graph, const Node *node) {
  Origin *origin = ingot_duplicate(graph->context, node->origin, 1, sizeof *origin);
  origin->gradient = true;
  origin->is_custom = false;
  graph->origin = origin;
}

static void propagate(Sweep *sweep, Node *node) {
  Graph *graph = sweep->graph;
  if (!sweep->terms[node->id].count || !node->input_count) return;
  take_origin(graph, node);
  Node *gradient = gradient_of(sweep, node);
  Node **values = NEW(graph->context, Node *, node->input_count);
  for (int i = 0; i < node->input_count; i++)
    values[i] = value_of(sweep, node->inputs[i]);
  if (node->op == OP_CUSTOM) {
    apply_custom_rule(sweep, node, gradient, values);
    return;
  }
  for (int i = 0; i < node->input_count; i++)
    if (passes_gradient(node, i)) values[i] = ingot_cast(graph, values[i], TYPE_FLOAT);
  for (int i = 0; i < node->input_count; i++) {
    if (!passes_gradient(node, i) || !sweep->wanted[node->inputs[i]->id]) continue;
    Node *result = ingot_cast(graph, value_of(sweep, node), TYPE_FLOAT);
    contribute(sweep, node->inputs[i], ingot_derivative(graph, node, i, gradient, result, values));
  }
}

static Node *sum_over_steps(Graph *graph, Node *scan, Node *term) {
  if (term->loop && (term->op == OP_RESHAPE || term->op == OP_PERMUTE || term->op == OP_SUM))
    return ingot_remake(graph, term, (Node *[]){sum_over_steps(graph, scan, term->inputs[0])});
  if (term->loop && term->op == OP_SCATTER && !term->attributes.replaces && ingot_is_constant(term->inputs[0], 0))
    return ingot_scatter_steps(graph, scan, term);
  if (term->loop && term->op == OP_CONTRACT) {
    Letters letters = ingot_letters(term);
    Node *a = ingot_stack(graph, scan, term->inputs[0]), *b = ingot_stack(graph, scan, term->inputs[1]);
    return ingot_contract(graph, a, ingot_format(graph->context, "T%s", letters.axes[0]), b,
                          ingot_format(graph->context, "T%s", letters.axes[1]), letters.axes[2]);
  }
  return ingot_reshape(graph, ingot_reduce(graph, OP_SUM, ingot_stack(graph, scan, term), 1), term->shape);
}

static int index_of_next(const Node *scan, const Node *value) {
  for (int i = 0, count = scan->input_count / 2; i < count; i++)
    if (scan->inputs[count + i] == value) return i;
  return -1;
}

/* Hands the gradient of a stack or final value to the body, or to the start of a backward carry. */
static void seed_from_result(Sweep *sweep, const Node *result, Node *gradient, Node **initial) {
  Graph *graph = sweep->graph;
  const Loop *backward = sweep->backward;
  Node *value = result->inputs[1];
  if (result->op == OP_FINAL) {
    int carry = index_of_next(sweep->scan, value);
    if (carry >= 0) {
      initial[carry] = gradient;
      return;
    }
    int64_t before = backward->reverse ? backward->length - 1 : 0;
    gradient = ingot_reshape(graph, gradient, ingot_shape_insert(graph, gradient->shape, 0, 1));
    gradient = ingot_pad(graph, gradient, 0, before, backward->length - 1 - before, 1, 0);
  }
  contribute(sweep, value, ingot_item(graph, backward, gradient));
}

static bool is_result_of(const Node *node, const Node *scan) {
  return (node->op == OP_STACK || node->op == OP_FINAL) && node->inputs[0] == scan;
}

/* Gives the gradients found in a body to the tensors outside it. */
static void leave_body(Sweep *sweep, Node *backward_scan, const NodeList *entries, const NodeList *entry_gradients) {
  Graph *graph = sweep->graph;
  sweep->scan = NULL;
  for (int i = 0; i < entries->count; i++) {
    Node *entry = entries->items[i], *gradient = entry_gradients->items[i];
    contribute(sweep, entry->inputs[0],
               (entry->op == OP_ITEM ? ingot_stack : ingot_final)(graph, backward_scan, gradient));
  }
  for (int i = 0; i < sweep->outside.count; i++) {
    take_origin(graph, sweep->outside_terms.items[i]);
    contribute(sweep, sweep->outside.items[i], sum_over_steps(graph, backward_scan, sweep->outside_terms.items[i]));
  }
  sweep->outside.count = sweep->outside_terms.count = 0;
}

static void propagate_scan(Sweep *sweep, Node *scan) {
  Graph *graph = sweep->graph;
  Context *context = graph->context;
  const Loop *forward = scan->attributes.data;
  int count = scan->input_count / 2;
  take_origin(graph, scan);
  Loop *backward = ingot_loop(graph, forward->length, !forward->reverse);
  sweep->scan = scan;
  sweep->backward = backward;

  Node **initial = NEW(context, Node *, count);
  bool reached = false;
  for (int n = 0; n < sweep->nodes.count; n++) {
    const Node *node = sweep->nodes.items[n];
    if (!is_result_of(node, scan) || !sweep->terms[node->id].count) continue;
    if (ingot_is_limited(scan)) ingot_fail(context, "a scan that may stop early has no gradient");
    seed_from_result(sweep, node, gradient_of(sweep, node), initial);
    reached = true;
  }
  NodeList carries = {0}, next = {0}, entries = {0}, entry_gradients = {0};
  for (int i = 0; reached && i < count; i++) {
    if (!sweep->wanted[scan->inputs[i]->id]) continue;
    Node *carry = ingot_carry(graph, backward, initial[i] ? initial[i] : zeros_for(graph, scan->inputs[i]));
    PUSH(context, carries, carry);
    contribute(sweep, scan->inputs[count + i], carry);
  }

  for (int n = sweep->nodes.count - 1; reached && n >= 0; n--) {
    Node *node = sweep->nodes.items[n];
    if (node->loop != forward) continue;
    if (node->op != OP_ITEM && node->op != OP_CARRY) {
      propagate(sweep, node);
    } else if (sweep->terms[node->id].count) {
      PUSH(context, entries, node);
      PUSH(context, entry_gradients, gradient_of(sweep, node));
    }
  }
  take_origin(graph, scan);
  for (int i = 0; reached && i < count; i++) {
    if (!sweep->wanted[scan->inputs[i]->id]) continue;
    Node *gradient = gradient_of(sweep, scan->inputs[i]);
    PUSH(context, next, gradient ? gradient : zeros_for(graph, scan->inputs[i]));
  }
  leave_body(sweep, ingot_scan(graph, backward, carries.items, next.items, carries.count), &entries, &entry_gradients);
}

void ingot_gradients(Graph *graph, Node *result, Node *gradient, Node *const *tensors, int count, Node **gradients) {
  if (result->type != TYPE_FLOAT)
    ingot_fail(graph->context, "only a float tensor has a gradient, not %s", ingot_type_name(result->type));
  if (gradient && (gradient->type != TYPE_FLOAT || !ingot_shape_equal(&gradient->shape, &result->shape)))
    ingot_fail(graph->context, "the gradient of %s cannot be %s %s", ingot_shape_of(graph, result),
               ingot_type_name(gradient->type), ingot_shape_of(graph, gradient));
  const Origin *origin = graph->origin;
  Sweep sweep = {.graph = graph, .nodes = ingot_reachable(graph, &result, 1)};
  sweep.wanted = NEW(graph->context, bool, graph->nodes.count);
  sweep.terms = NEW(graph->context, NodeList, graph->nodes.count);
  for (int i = 0; i < count; i++) {
    if (tensors[i]->loop && !tensors[i]->loop->open)
      ingot_fail(graph->context, "a tensor from inside a scan has no gradient outside it");
    sweep.wanted[tensors[i]->id] = tensors[i]->type == TYPE_FLOAT;
  }
  mark_wanted(&sweep);

  contribute(&sweep, result, gradient ? gradient : ingot_full_like(graph, result, 1));
  for (int n = sweep.nodes.count - 1; n >= 0; n--) {
    Node *node = sweep.nodes.items[n];
    if (node->op == OP_SCAN)
      propagate_scan(&sweep, node);
    else if (node->op != OP_STACK && node->op != OP_FINAL && (!node->loop || node->loop->open))
      propagate(&sweep, node);
  }
  graph->origin = origin;
  for (int i = 0; i < count; i++)
    gradients[i] = gradient_of(&sweep, tensors[i]);
}
