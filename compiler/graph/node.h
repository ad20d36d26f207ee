/* What the builders and the passes share, below the checked interface of graph.h. */
#ifndef INGOT_GRAPH_NODE_H
#define INGOT_GRAPH_NODE_H

#include "graph/graph.h"

/* The node with these fields, made if there is none yet. `attributes` may be NULL. Only sizes are checked. */
Node *ingot_node(Graph *graph, Op op, Type type, Shape shape, Node *const *inputs, int count,
                 const Attributes *attributes);

/* The same node on other inputs of the same shapes. */
Node *ingot_remake(Graph *graph, const Node *node, Node *const *inputs);

/* A constant of the same type and shape as `like`. */
Node *ingot_full_like(Graph *graph, const Node *like, double value);

/* For each element of `shape`, how many come after it in row-major order among `axes`. */
Node *ingot_countdown(Graph *graph, const Shape *shape, unsigned axes);

/* The largest countdown among the places where `x` has its maximum: it tells the first of them. */
Node *ingot_first_maximum(Graph *graph, Node *x, Node *maximum, unsigned axes);

/* A contraction's labels as ingot_contract takes them: the two inputs', then the result's. */
typedef struct {
  char axes[3][MAX_RANK + 2];
} Letters;

Letters ingot_letters(const Node *contraction);

/* The contraction that gives what a permutation of one does. */
Node *ingot_permute_contraction(Graph *graph, const Node *permutation);

/* The axes of a contraction's input that are summed over. */
unsigned ingot_summed_axes(const Node *contraction, int side);

/* A tensor like that input, but with an extent of 1 on those axes, with the axes of the result. */
Node *ingot_along_result(Graph *graph, const Node *contraction, int side, Node *x);

/* If a select is that of a clamp, its value by maximum and minimum alone. Otherwise NULL. */
Node *ingot_plain_clamp(Graph *graph, const Node *select);

/* The extent of each label of a contraction; returns how many labels there are. */
int ingot_label_extents(const Node *contraction, int64_t extents[MAX_LABELS]);

Shape ingot_shape_insert(Graph *graph, Shape shape, int axis, int64_t extent);
Shape ingot_shape_remove(Shape shape, int axis);

/* `x` with its axis `from` moved so that it becomes axis `to`. */
Node *ingot_move_axis(Graph *graph, Node *x, int from, int to);

/* These fail unless the op takes the tensor's type, and unless the tensor has the axis. */
void ingot_check_type(Graph *graph, Op op, const Node *x);
void ingot_check_axis(Graph *graph, const Node *x, int axis);

/* Fails unless an amount lies between `least` and INT32_MAX, which keeps products and sums of a few within 64 bits. */
void ingot_check_amount(Graph *graph, const char *what, int64_t amount, int64_t least);

static inline const char *ingot_shape_of(Graph *graph, const Node *node) {
  return ingot_shape_text(graph->context, &node->shape);
}

static inline bool ingot_is_constant(const Node *node, double value) {
  return node->op == OP_CONSTANT && node->attributes.number == value;
}

#endif
