/* Which floats are integers with a constant scale and offset, and the integer arithmetic that gives them. */
#include "graph/scaled.h"

#include "graph/node.h"

#include <math.h>

enum { DEEPEST = 256 }; /* operations between a float and its integers */

static const Scaled NOT_SCALED = {0};

static Context *scratch(const Folder *folder) {
  return folder->evaluator.context;
}

static Known combine(const Folder *folder, Op op, Known a, Known b) {
  return ingot_known_apply(scratch(folder), op, a, b);
}

static Node *integer_node(const Folder *folder, Known x, const Node *like) {
  return ingot_known_node(folder->graph, scratch(folder), x, TYPE_INT, INGOT_I32, like->shape);
}

static Known rounded(const Folder *folder, Known x) {
  x = ingot_known_scale(scratch(folder), x, 1, 0.5);
  return combine(folder, OP_FLOOR, x, x);
}

static double reach_of(Scaled x) {
  return x.magnitude + ingot_known_magnitude(x.offset);
}

Node *ingot_offset_integers(Folder *folder, Scaled x) {
  Known offset = rounded(folder, x.offset);
  if (ingot_known_magnitude(offset) == 0) return x.integers;
  return ingot_binary(folder->graph, OP_ADD, x.integers, integer_node(folder, offset, x.integers));
}

/* Tiles multiply signed bytes, so unsigned ones are moved down. */
static Scaled of_narrow(const Folder *folder, Node *node) {
  Graph *graph = folder->graph;
  int rank = node->shape.rank, moved = node->storage == INGOT_U8 ? -INT8_MIN : 0;
  if (moved)
    node = ingot_saturate(graph, ingot_binary(graph, OP_SUB, node, ingot_full_like(graph, node, moved)), INGOT_I8);
  return (Scaled){node, ingot_known_number(scratch(folder), rank, 1), ingot_known_number(scratch(folder), rank, moved),
                  -(double)ingot_element_types[node->storage].least};
}

static Scaled of_saturation(Folder *folder, Node *node) {
  Scaled x = node->inputs[0]->op == OP_ADD ? ingot_scaled(folder, node->inputs[0]) : NOT_SCALED;
  if (!x.integers || !ingot_is_narrow(x.integers->storage) || ingot_known_size(x.scale) > 1 || *x.scale.values != 1)
    return of_narrow(folder, node);
  const ElementType *type = &ingot_element_types[x.integers->storage];
  bool fits = ingot_holds(node->storage, type->least + ingot_known_least(x.offset)) &&
              ingot_holds(node->storage, type->most + ingot_known_most(x.offset));
  return fits ? x : of_narrow(folder, node);
}

static Scaled of_view(Folder *folder, const Node *view) {
  Scaled x = ingot_scaled(folder, view->inputs[0]);
  if (!x.integers) return x;
  return (Scaled){ingot_node(folder->graph, view->op, TYPE_INT, view->shape, &x.integers, 1, &view->attributes),
                  ingot_known_view(scratch(folder), view, x.scale), ingot_known_view(scratch(folder), view, x.offset),
                  x.magnitude};
}

/* The integer that stands for a number everywhere, or NAN. */
static double integer_for(Scaled x, double number) {
  if (ingot_known_size(x.offset) > 1 || (number != 0 && ingot_known_size(x.scale) > 1)) return NAN;
  double integer = (number == 0 ? 0 : number / *x.scale.values) - *x.offset.values;
  return ingot_holds(x.integers->storage, integer) && fabs(integer) <= x.magnitude ? integer : NAN;
}

static Scaled of_padding(Folder *folder, const Node *padding) {
  Scaled x = ingot_scaled(folder, padding->inputs[0]);
  Attributes attributes = padding->attributes;
  if (!x.integers || ingot_known_varies(x.scale, 1U << attributes.axis)) return NOT_SCALED;
  attributes.number = integer_for(x, attributes.number) + 0.0;
  if (isnan(attributes.number)) return NOT_SCALED;
  x.integers = ingot_node(folder->graph, OP_PAD, TYPE_INT, padding->shape, &x.integers, 1, &attributes);
  return x;
}

static Scaled of_reduction(Folder *folder, const Node *node) {
  Scaled x = ingot_scaled(folder, node->inputs[0]);
  unsigned axes = node->attributes.axes;
  if (!x.integers || ingot_known_varies(x.scale, axes)) return NOT_SCALED;
  if (node->op == OP_MAX && (ingot_known_varies(x.offset, axes) || ingot_known_least(x.scale) <= 0)) return NOT_SCALED;
  x.integers = ingot_reduce(folder->graph, node->op, x.integers, axes);
  if (node->op == OP_MAX) return x;
  x.offset = ingot_known_reduce(scratch(folder), node, x.offset);
  x.magnitude *= (double)ingot_size(node->inputs[0]) / (double)ingot_size(node);
  return x;
}

static Scaled limited(const Folder *folder, Op op, Scaled x, double bound) {
  double integer = x.integers && ingot_known_least(x.scale) > 0 ? integer_for(x, bound) : NAN;
  if (isnan(integer)) return NOT_SCALED;
  x.integers = ingot_binary(folder->graph, op, x.integers, ingot_full_like(folder->graph, x.integers, integer));
  return x;
}

static Scaled with_constant(Folder *folder, Op op, Scaled x, Known constant, bool is_first) {
  if (!x.integers || (op == OP_DIV && is_first)) return NOT_SCALED;
  if (op == OP_MAXIMUM || op == OP_MINIMUM)
    return ingot_known_size(constant) == 1 ? limited(folder, op, x, *constant.values) : NOT_SCALED;
  if (op == OP_MUL || op == OP_DIV) {
    x.scale = combine(folder, op, x.scale, constant);
    return x;
  }
  x.offset = combine(folder, op, x.offset, combine(folder, OP_DIV, constant, x.scale));
  if (op == OP_SUB && is_first) x.scale = ingot_known_scale(scratch(folder), x.scale, -1, 0);
  return x;
}

static Node *in_units(Folder *folder, Scaled x, double unit) {
  Known ratio = ingot_known_scale(scratch(folder), x.scale, 1 / unit, 0);
  if (x.magnitude > -INT16_MIN)
    return ingot_rescale(folder->graph, scratch(folder), x.integers, ratio, ROUND_EVEN, 0, true);
  return ingot_binary(folder->graph, OP_MUL, x.integers, integer_node(folder, rounded(folder, ratio), x.integers));
}

/* Both go over to a scale that is as fine as their sum has room for. */
static Scaled add(Folder *folder, Op op, Scaled a, Scaled b) {
  Context *context = scratch(folder);
  b.scale = ingot_known_scale(context, b.scale, op == OP_SUB ? -1 : 1, 0);
  double room = LARGEST_SCALED / 8;
  double unit = (ingot_known_magnitude(a.scale) * reach_of(a) + ingot_known_magnitude(b.scale) * reach_of(b)) / room;
  if (unit == 0) return NOT_SCALED;
  Known offset =
      combine(folder, OP_ADD, combine(folder, OP_MUL, a.scale, a.offset), combine(folder, OP_MUL, b.scale, b.offset));
  Node *first = in_units(folder, a, unit);
  return (Scaled){ingot_binary(folder->graph, OP_ADD, first, in_units(folder, b, unit)),
                  ingot_known_number(context, a.scale.shape.rank, unit),
                  ingot_known_scale(context, offset, 1 / unit, 0), room};
}

static Scaled multiply(Folder *folder, Scaled a, Scaled b) {
  if (!ingot_known_is_whole(a.offset) || !ingot_known_is_whole(b.offset)) return NOT_SCALED;
  Node *first = ingot_offset_integers(folder, a);
  return (Scaled){ingot_binary(folder->graph, OP_MUL, first, ingot_offset_integers(folder, b)),
                  combine(folder, OP_MUL, a.scale, b.scale), ingot_known_number(scratch(folder), a.scale.shape.rank, 0),
                  reach_of(a) * reach_of(b)};
}

static Scaled of_arithmetic(Folder *folder, const Node *node) {
  for (int side = 1; side >= 0; side--)
    if (node->inputs[side]->is_fixed) {
      Scaled x = ingot_scaled(folder, node->inputs[!side]);
      if (x.integers)
        return with_constant(folder, node->op, x, ingot_known(&folder->evaluator, node->inputs[side]), !side);
    }
  if (node->type != TYPE_FLOAT || (node->op != OP_ADD && node->op != OP_SUB && node->op != OP_MUL)) return NOT_SCALED;
  Scaled a = ingot_scaled(folder, node->inputs[0]), b = a.integers ? ingot_scaled(folder, node->inputs[1]) : a;
  if (!b.integers) return NOT_SCALED;
  return node->op == OP_MUL ? multiply(folder, a, b) : add(folder, node->op, a, b);
}

static Scaled of_integer_contraction(const Folder *folder, Node *node) {
  int64_t extents[MAX_LABELS];
  double magnitude = 1;
  for (int label = ingot_label_extents(node, extents) - 1; label >= node->shape.rank; label--)
    magnitude *= (double)extents[label];
  for (int side = 0; side < 2; side++) {
    const ElementType *type = &ingot_element_types[node->inputs[side]->storage];
    magnitude *= fmax(-(double)type->least, type->most);
  }
  return (Scaled){node, ingot_known_number(scratch(folder), node->shape.rank, 1),
                  ingot_known_number(scratch(folder), node->shape.rank, 0), magnitude};
}

/* The scale or the offset of a factor, along the axes of the result. It must not vary along a summed axis. */
static Known along_result(const Folder *folder, const Node *contraction, int side, Known x) {
  Known ones = ingot_known_number(scratch(folder), contraction->inputs[!side]->shape.rank, 1);
  Node one_term = *contraction, *factors[2], nodes[2];
  for (int i = 0; i < 2; i++) {
    nodes[i] = (Node){.shape = i == side ? x.shape : ones.shape};
    factors[i] = &nodes[i];
  }
  one_term.inputs = factors;
  return ingot_known_contract(scratch(folder), &one_term, side ? ones : x, side ? x : ones);
}

/* With `a` the values and `w` the weights, the sum of (a + p) * (w + q) is that of a * w, plus the constant sum of
 * p * (w + q), plus q times the sum of a. Weights mostly have no q. */
static Scaled contract(Folder *folder, const Node *node, int side, Scaled a, Scaled w) {
  Graph *graph = folder->graph;
  Context *context = scratch(folder);
  Known weights = ingot_known(&folder->evaluator, w.integers), moved = combine(folder, OP_ADD, weights, w.offset);
  if (ingot_known_is_whole(moved) && ingot_known_least(moved) >= INT8_MIN && ingot_known_most(moved) <= INT8_MAX) {
    weights = moved;
    w.offset = ingot_known_number(context, moved.shape.rank, 0);
  }
  bool has_offset = ingot_known_magnitude(w.offset) > 0;
  if (has_offset && (!ingot_known_is_whole(w.offset) || ingot_known_varies(w.offset, ingot_summed_axes(node, side))))
    return NOT_SCALED;
  Node *factors[2];
  factors[!side] = a.integers;
  factors[side] = ingot_known_node(graph, scratch(folder), weights, TYPE_INT, INGOT_I8, w.integers->shape);
  Scaled result = of_integer_contraction(
      folder, ingot_node(graph, OP_CONTRACT, TYPE_INT, node->shape, factors, 2, &node->attributes));
  result.scale =
      combine(folder, OP_MUL, along_result(folder, node, !side, a.scale), along_result(folder, node, side, w.scale));
  result.offset = ingot_known_contract(context, node, side ? a.offset : moved, side ? moved : a.offset);
  if (!has_offset) return result;
  Node *sums = ingot_reduce(graph, OP_SUM, a.integers, ingot_summed_axes(node, !side));
  Node *term = ingot_binary(graph, OP_MUL, ingot_along_result(graph, node, !side, sums),
                            integer_node(folder, along_result(folder, node, side, w.offset), node));
  result.integers = ingot_binary(graph, OP_ADD, result.integers, term);
  result.magnitude *= reach_of(w) / w.magnitude;
  return result;
}

static Scaled of_contraction(Folder *folder, const Node *contraction) {
  Scaled factors[2];
  for (int side = 0; side < 2; side++) {
    factors[side] = ingot_scaled(folder, contraction->inputs[side]);
    if (!factors[side].integers || factors[side].integers->storage != INGOT_I8 ||
        ingot_known_varies(factors[side].scale, ingot_summed_axes(contraction, side)))
      return NOT_SCALED;
  }
  int side = factors[1].integers->is_fixed;
  if (factors[0].integers->is_fixed == side) return NOT_SCALED;
  return contract(folder, contraction, side, factors[!side], factors[side]);
}

static Scaled analyse(Folder *folder, Node *node) {
  if (ingot_kind(node) == KIND_VIEW) return of_view(folder, node);
  if (ingot_is_saturation(node->op)) return of_saturation(folder, node);
  if (node->type == TYPE_INT && ingot_is_narrow(node->storage)) return of_narrow(folder, node);
  switch (node->op) {
  case OP_TO_FLOAT: return ingot_scaled(folder, node->inputs[0]);
  case OP_PAD: return of_padding(folder, node);
  case OP_SUM:
  case OP_MAX: return of_reduction(folder, node);
  case OP_RELU: return limited(folder, OP_MAXIMUM, ingot_scaled(folder, node->inputs[0]), 0);
  case OP_DIV:
  case OP_MUL:
  case OP_MAXIMUM:
  case OP_MINIMUM: return node->type == TYPE_FLOAT ? of_arithmetic(folder, node) : NOT_SCALED;
  case OP_ADD:
  case OP_SUB: return of_arithmetic(folder, node);
  case OP_CONTRACT: return node->type == TYPE_INT ? of_integer_contraction(folder, node) : of_contraction(folder, node);
  default: return NOT_SCALED;
  }
}

void ingot_note_scaled(Folder *folder, const Node *node, Scaled x) {
  bool is_usable = x.integers && isfinite(ingot_known_magnitude(x.scale)) && x.magnitude <= LARGEST_SCALED &&
                   reach_of(x) < INT32_MAX;
  while (folder->by_id.count <= node->id)
    PUSH(scratch(folder), folder->by_id, NULL);
  folder->by_id.items[node->id] = is_usable ? ingot_duplicate(scratch(folder), &x, 1, sizeof x) : &NOT_SCALED;
}

Scaled ingot_scaled(Folder *folder, Node *node) {
  if (node->id >= folder->by_id.count || !folder->by_id.items[node->id]) {
    folder->depth++;
    ingot_note_scaled(folder, node, folder->depth > DEEPEST ? NOT_SCALED : analyse(folder, node));
    folder->depth--;
  }
  return *folder->by_id.items[node->id];
}
