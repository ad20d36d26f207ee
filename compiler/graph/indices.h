/* Indices that are known before the model runs. */
#ifndef INGOT_GRAPH_INDICES_H
#define INGOT_GRAPH_INDICES_H

#include "graph/trace.h"

typedef struct {
  const Node *check; /* an OP_CHECKED, or NULL if there is no such index */
  int64_t index;
} BadIndex;

/* The first index among a trace's nodes that is out of range whatever the data, and so would fail every call. Indices
 * that would take long to compute are left to the check at run time. */
BadIndex ingot_find_bad_index(Graph *graph, const NodeList *nodes);

#endif
