/* The reference interpreter's arithmetic: what one node's elements are, given those of its inputs. */
#ifndef INGOT_GRAPH_INTERPRET_OPS_H
#define INGOT_GRAPH_INTERPRET_OPS_H

#include "graph/graph.h"

/* Fills `result`, which starts as zeros. `values[id]` holds each input's elements, row-major. Returns false if an
 * index is out of range. Inputs, variables, sorts and the ops of scans are the caller's to handle. */
bool ingot_interpret_node(const Node *node, double *const *values, double *result);

/* One element of an elementwise op. */
double ingot_interpret_element(const Node *node, double a, double b, double c);

typedef struct {
  int64_t at[MAX_RANK];
} Point;

/* Moves to the next row-major position; false after the last. */
bool ingot_next_point(const Shape *shape, Point *point);

/* The input position that a view's element reads. */
Point ingot_view_source(const Node *node, const Point *point);

/* As ingot_interpret_node, for an OP_ARGSORT of `x`. It fails in `context` if there is no memory to sort in. */
void ingot_interpret_sort(Context *context, const Node *node, const double *x, double *result);

#endif
