/* The reference interpreter's arithmetic: what one node's elements are, given those of its inputs. */
#ifndef INGOT_GRAPH_INTERPRET_OPS_H
#define INGOT_GRAPH_INTERPRET_OPS_H

#include "graph/graph.h"

/* Fills `result`, which starts as zeros. `values[id]` holds each input's elements, row-major. Returns false if an
 * index is out of range. Inputs, variables and the ops of scans are the caller's to handle. */
bool ingot_interpret_node(const Node *node, double *const *values, double *result);

#endif
