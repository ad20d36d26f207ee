/* Tensors whose elements are known at compile time, in double precision. */
#ifndef INGOT_GRAPH_KNOWN_H
#define INGOT_GRAPH_KNOWN_H

#include "graph/graph.h"

/* It has an extent of 1 along each axis on which it repeats, and so is small however far it is broadcast. */
typedef struct {
  Shape shape;
  double *values; /* row-major; NULL if it is not known */
} Known;

/* Remembers what has been evaluated. Its context owns all the elements. */
typedef struct {
  Context *context;
  LIST(Known) by_id;
} Evaluator;

/* The node must be fixed. */
Known ingot_known(Evaluator *evaluator, const Node *node);

Known ingot_known_number(Context *context, int rank, double number);

/* An elementwise op on floats, or the view that a node takes of its input. */
Known ingot_known_apply(Context *context, Op op, Known a, Known b);
Known ingot_known_scale(Context *context, Known x, double factor, double addend);
Known ingot_known_view(Context *context, const Node *view, Known x);

/* What a reduction or a contraction gives for other inputs of the same shapes. */
Known ingot_known_reduce(Context *context, const Node *reduction, Known x);
Known ingot_known_contract(Context *context, const Node *contraction, Known a, Known b);

/* A constant in the graph, broadcast to a shape. Ints of a narrow storage must fit it. */
Node *ingot_known_node(Graph *graph, Context *scratch, Known x, Type type, ingot_storage storage, Shape shape);

static inline int64_t ingot_known_size(Known x) {
  return ingot_shape_size(&x.shape);
}

double ingot_known_least(Known x);
double ingot_known_most(Known x);
double ingot_known_magnitude(Known x); /* infinite if any is a NaN */
bool ingot_known_is_whole(Known x);
bool ingot_known_varies(Known x, unsigned axes);

#endif
