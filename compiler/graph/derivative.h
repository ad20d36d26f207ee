/* The derivative of each primitive, for autodiff's sweep. */
#ifndef INGOT_GRAPH_DERIVATIVE_H
#define INGOT_GRAPH_DERIVATIVE_H

#include "graph/graph.h"

/* What a node's gradient `g` contributes to that of its input `index`, or NULL for nothing. `y` and `x` stand for the
 * values of the node and of its inputs. Custom gradients and the ops of scans are the sweep's own business. */
Node *ingot_derivative(Graph *graph, const Node *node, int index, Node *g, Node *y, Node *const *x);

#endif
