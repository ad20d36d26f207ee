/* Builders of reductions, sorts and contractions. */
#include "graph/node.h"

#include <string.h>

static Node *reduce(Graph *graph, Op op, Node *x, unsigned axes, bool first) {
  ingot_check_type(graph, op, x);
  if (axes >> x->shape.rank) ingot_fail(graph->context, "an axis is out of range for %s", ingot_shape_of(graph, x));
  Shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.extent[i] == 1) axes &= ~(1U << i);
    if (axes >> i & 1) shape.extent[i] = 1;
  }
  return axes ? ingot_node(graph, op, x->type, shape, &x, 1, &(Attributes){.axes = axes, .first = first}) : x;
}

Node *ingot_reduce(Graph *graph, Op op, Node *x, unsigned axes) {
  return reduce(graph, op, x, axes, false);
}

Node *ingot_max_first(Graph *graph, Node *x, unsigned axes) {
  return reduce(graph, OP_MAX, x, axes, true);
}

static Shape keep_only(Shape shape, unsigned axes) {
  for (int i = 0; i < shape.rank; i++)
    if (!(axes >> i & 1)) shape.extent[i] = 1;
  return shape;
}

Node *ingot_countdown(Graph *graph, const Shape *shape, unsigned axes) {
  Shape among = keep_only(*shape, axes);
  int64_t count = ingot_shape_size(&among);
  Node *countdown = ingot_slice(graph, ingot_iota(graph, count), 0, count - 1, count, -1);
  return ingot_broadcast(graph, ingot_reshape(graph, countdown, among), *shape);
}

Node *ingot_first_maximum(Graph *graph, Node *x, Node *maximum, unsigned axes) {
  /* Where the maximum is a NaN nothing equals it, and the NaNs themselves are the places. */
  Node *found = ingot_binary(graph, OP_EQUAL, x, maximum);
  if (x->type == TYPE_FLOAT)
    found = ingot_binary(graph, OP_OR, found, ingot_unary(graph, OP_NOT, ingot_binary(graph, OP_EQUAL, x, x)));
  Node *countdown = ingot_countdown(graph, &x->shape, axes);
  return ingot_reduce(graph, OP_MAX, ingot_select(graph, found, countdown, ingot_full_like(graph, countdown, 0)), axes);
}

Node *ingot_argmax(Graph *graph, Node *x, unsigned axes) {
  Node *first = ingot_first_maximum(graph, x, ingot_reduce(graph, OP_MAX, x, axes), axes);
  Shape among = keep_only(x->shape, axes);
  return ingot_binary(graph, OP_SUB, ingot_full_like(graph, first, (double)(ingot_shape_size(&among) - 1)), first);
}

Node *ingot_argsort(Graph *graph, Node *x, int axis, int64_t count, bool descending) {
  ingot_check_type(graph, OP_ARGSORT, x);
  ingot_check_axis(graph, x, axis);
  Shape shape = x->shape;
  if (count < 1 || count > shape.extent[axis])
    ingot_fail(graph->context, "cannot take %lld along axis %d of %s", (long long)count, axis,
               ingot_shape_of(graph, x));
  if (shape.extent[axis] == 1) return ingot_constant(graph, TYPE_INT, shape, 0);
  shape.extent[axis] = count;
  return ingot_node(graph, OP_ARGSORT, TYPE_INT, shape, &x, 1,
                    &(Attributes){.axis = axis, .step = descending ? -1 : 1});
}

/* One side of a contraction. */
typedef struct {
  Node *node;
  char axes[MAX_RANK + 1];
} Factor;

static Factor make_factor(Graph *graph, Node *node, const char *axes) {
  ingot_check_type(graph, OP_CONTRACT, node);
  if (node->type == TYPE_INT && !ingot_is_narrow(node->storage) && !graph->rewriting)
    ingot_fail(graph->context, "contract does not take int tensors, other than int8, uint8 and int16");
  if (strlen(axes) != (size_t)node->shape.rank)
    ingot_fail(graph->context, "'%s' does not name the axes of %s", axes, ingot_shape_of(graph, node));
  Factor factor = {.node = node};
  for (int i = 0; axes[i]; i++) {
    if (strchr(factor.axes, axes[i])) ingot_fail(graph->context, "'%s' names the axis '%c' twice", axes, axes[i]);
    factor.axes[i] = axes[i];
  }
  return factor;
}

/* 0 if the factor has no such axis. */
static int64_t extent_of(const Factor *factor, char letter) {
  const char *place = strchr(factor->axes, letter);
  return place ? factor->node->shape.extent[place - factor->axes] : 0;
}

static void drop_axis(Graph *graph, Factor *factor, int axis) {
  factor->node = ingot_reshape(graph, factor->node, ingot_shape_remove(factor->node->shape, axis));
  memmove(factor->axes + axis, factor->axes + axis + 1, strlen(factor->axes + axis));
}

static void drop_broadcast_axes(Graph *graph, Factor *factor, const Factor *other) {
  for (int i = factor->node->shape.rank - 1; i >= 0; i--)
    if (factor->node->shape.extent[i] == 1 && extent_of(other, factor->axes[i]) > 1) drop_axis(graph, factor, i);
}

static void sum_lone_axes(Graph *graph, Factor *factor, const Factor *other, const char *result_axes) {
  for (int i = MAX_RANK - 1; i >= 0; i--) {
    if (i >= factor->node->shape.rank || extent_of(other, factor->axes[i]) || strchr(result_axes, factor->axes[i]))
      continue;
    factor->node = ingot_reduce(graph, OP_SUM, factor->node, 1U << i);
    drop_axis(graph, factor, i);
  }
}

Node *ingot_contract(Graph *graph, Node *a, const char *a_axes, Node *b, const char *b_axes, const char *result_axes) {
  Factor factors[2] = {make_factor(graph, a, a_axes), make_factor(graph, b, b_axes)};
  if (a->type != b->type) ingot_fail(graph->context, "contract cannot mix float with int");
  for (const char *letter = a_axes; *letter; letter++) {
    int64_t in_a = extent_of(&factors[0], *letter), in_b = extent_of(&factors[1], *letter);
    if (in_a > 1 && in_b > 1 && in_a != in_b)
      ingot_fail(graph->context, "cannot multiply %s with %s: %lld is not %lld", ingot_shape_of(graph, a),
                 ingot_shape_of(graph, b), (long long)in_a, (long long)in_b);
  }
  for (int side = 0; side < 2; side++)
    drop_broadcast_axes(graph, &factors[side], &factors[!side]);
  for (int side = 0; side < 2; side++)
    sum_lone_axes(graph, &factors[side], &factors[!side], result_axes);

  Shape shape = {0};
  char letters[MAX_LABELS + 1] = "";
  for (const char *letter = result_axes; *letter; letter++) {
    int64_t extent = ingot_max(extent_of(&factors[0], *letter), extent_of(&factors[1], *letter));
    if (!extent)
      ingot_fail(graph->context, "the result's axis '%c' is in neither '%s' nor '%s'", *letter, a_axes, b_axes);
    if (strchr(letters, *letter)) ingot_fail(graph->context, "'%s' names the axis '%c' twice", result_axes, *letter);
    shape = ingot_shape_insert(graph, shape, shape.rank, extent);
    letters[shape.rank - 1] = *letter;
  }
  Attributes attributes = {0};
  for (int side = 0; side < 2; side++) {
    for (int i = 0; factors[side].axes[i]; i++) {
      size_t label = strcspn(letters, (char[]){factors[side].axes[i], 0});
      if (label == MAX_LABELS) ingot_fail(graph->context, "a contraction can have at most %d axes", MAX_LABELS);
      letters[label] = factors[side].axes[i];
      attributes.labels[side][i] = (int8_t)label;
    }
  }
  return ingot_node(graph, OP_CONTRACT, a->type, shape, (Node *[]){factors[0].node, factors[1].node}, 2, &attributes);
}

Letters ingot_letters(const Node *contraction) {
  Letters letters = {0};
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < contraction->inputs[side]->shape.rank; i++)
      letters.axes[side][i] = (char)('a' + contraction->attributes.labels[side][i]);
  for (int i = 0; i < contraction->shape.rank; i++)
    letters.axes[2][i] = (char)('a' + i);
  return letters;
}

int ingot_label_extents(const Node *contraction, int64_t extents[MAX_LABELS]) {
  int count = 0;
  for (int side = 0; side < 2; side++) {
    const Shape *shape = &contraction->inputs[side]->shape;
    for (int i = 0; i < shape->rank; i++) {
      int label = (uint8_t)contraction->attributes.labels[side][i];
      extents[label] = shape->extent[i];
      count = (int)ingot_max(count, label + 1);
    }
  }
  return count;
}

Node *ingot_permute_contraction(Graph *graph, const Node *permutation) {
  const Node *contraction = permutation->inputs[0];
  Letters letters = ingot_letters(contraction);
  for (int i = 0; i < permutation->shape.rank; i++)
    letters.axes[2][i] = (char)('a' + permutation->attributes.order[i]);
  return ingot_contract(graph, contraction->inputs[0], letters.axes[0], contraction->inputs[1], letters.axes[1],
                        letters.axes[2]);
}

unsigned ingot_summed_axes(const Node *contraction, int side) {
  unsigned axes = 0;
  for (int axis = 0; axis < contraction->inputs[side]->shape.rank; axis++)
    axes |= (unsigned)(contraction->attributes.labels[side][axis] >= contraction->shape.rank) << axis;
  return axes;
}

Node *ingot_along_result(Graph *graph, const Node *contraction, int side, Node *x) {
  const int8_t *labels = contraction->attributes.labels[side];
  int64_t extents[MAX_LABELS];
  int order[MAX_RANK], count = 0;
  Shape shape = contraction->shape;
  for (int label = 0, end = ingot_label_extents(contraction, extents); label < end; label++) {
    const int8_t *place = memchr(labels, label, (size_t)x->shape.rank);
    if (place) order[count++] = (int)(place - labels);
    if (label < shape.rank) shape.extent[label] = place ? x->shape.extent[place - labels] : 1;
  }
  return ingot_reshape(graph, ingot_permute(graph, x, order, count), shape);
}
