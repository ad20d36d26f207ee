/* Running a part of the graph on many values at once, as torch.vmap does. */
#ifndef INGOT_GRAPH_BATCH_H
#define INGOT_GRAPH_BATCH_H

#include "graph/graph.h"

/* Sets `results[i]` to what `roots[i]` would be with each slice of `values` in the place of `leaf`, along a new first
 * axis. Whatever does not depend on the leaf is shared, so a product with a weight becomes one larger product. A scan
 * that depends on the leaf must have been opened after the leaf was made. */
void ingot_batch(Graph *graph, const Node *leaf, Node *values, Node *const *roots, int count, Node **results);

#endif
