/* Whether the first axis of an imported graph is a batch, or a sequence such as time. */
#ifndef INGOT_GRAPH_SEQUENCE_H
#define INGOT_GRAPH_SEQUENCE_H

#include "graph/graph.h"

/* A node by which a row of the outputs depends on another row of the inputs, or NULL. With `is_unique`, no other axis
 * has a multiple of `rows` indices, so a row that depends on its own position is found too. Unlike ingot_mixes_rows
 * it errs towards NULL. */
const Node *ingot_find_sequence(Graph *graph, NodeList inputs, NodeList outputs, int64_t rows, bool is_unique);

#endif
