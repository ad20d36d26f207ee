/* Tensors that an importer needs the elements of, though it has made them in the graph. */
#ifndef INGOT_GRAPH_CONSTANTS_H
#define INGOT_GRAPH_CONSTANTS_H

#include "graph/graph.h"

/* The elements of a node that is no boolean, row-major and in its storage. NULL unless it comes of constants alone, by
 * a few steps on small tensors that find no index out of range. */
const void *ingot_work_out(Graph *graph, Node *node);

#endif
