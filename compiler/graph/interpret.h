/* The reference interpreter: each primitive by its definition, in double precision, with no fusion. */
#ifndef INGOT_GRAPH_INTERPRET_H
#define INGOT_GRAPH_INTERPRET_H

#include "graph/trace.h"

/* Runs a trace, with all its phases as one. `variables[id]` points at that variable's elements, row-major, in its
 * storage; `inputs` and `outputs` follow the trace's ports. Returns INGOT_OK, or having updated nothing
 * INGOT_ERROR_INDEX or a guard's status. Fails through the graph's context if memory runs out, and keeps no memory,
 * there or elsewhere, after it returns. */
ingot_status ingot_interpret(Graph *graph, const Trace *trace, void *const *variables, const void *const *inputs,
                             void *const *outputs);

/* Sees each node as soon as it has been computed (the results of scans aside), and may change it. `values[id]` holds
 * the elements of the node and of its inputs, row-major. */
typedef struct Observer {
  void (*see)(struct Observer *observer, const Node *node, double *const *values);
} Observer;

/* As ingot_interpret, with an observer. */
ingot_status ingot_interpret_observed(Graph *graph, const Trace *trace, void *const *variables,
                                      const void *const *inputs, void *const *outputs, Observer *observer);

#endif
