/* Losses that are one sum over another, which add up over batches as a fraction does and not as a mean. */
#ifndef INGOT_GRAPH_RATIO_H
#define INGOT_GRAPH_RATIO_H

#include "graph/graph.h"

typedef struct {
  Node *above, *below; /* scalars, or NULL */
} Ratio;

/* Sees through constant factors, as a mean has, and through a constant that keeps the denominator from zero. `below`
 * is that sum with no factor. In a single row the sums may be gone, so `is_known` does without them. */
Ratio ingot_find_ratio(Graph *graph, Node *loss, bool is_known);

#endif
