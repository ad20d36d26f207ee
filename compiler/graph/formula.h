/* A loss as a formula of scalars, such as one sum over another. Its terms add up over batches, where it does not. */
#ifndef INGOT_GRAPH_FORMULA_H
#define INGOT_GRAPH_FORMULA_H

#include "graph/graph.h"

typedef struct {
  NodeList terms; /* in an order that does not depend on the rows */
  NodeList steps; /* each after its inputs, and the loss last */
  double *values; /* room for one of each, by id */
} Formula;

/* It has no terms if it is linear in the sums among them, since it then adds up as they do. */
Formula ingot_read_formula(Context *context, Node *loss);

/* The loss if its terms had these values. */
double ingot_formula_value(const Formula *formula, const double *terms);

#endif
