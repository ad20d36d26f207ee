/* Whether a model treats the rows of a batch one by one. */
#ifndef INGOT_GRAPH_ROWS_H
#define INGOT_GRAPH_ROWS_H

#include "graph/trace.h"

/* True if some output row may depend on another input row, or if an output's first axis is not the rows. It errs
 * towards true. A trace of one row has nothing to mix, so ask about one with more. */
bool ingot_mixes_rows(Graph *graph, const Trace *predict);

/* The same question of two tensors whose first axis is the rows: the first node that mixes them, or NULL. */
const Node *ingot_row_mixer(Graph *graph, const Node *input, Node *output);

/* The axis of `output` whose every index depends on the same index along an axis of `input`, and on no other; or -1. */
int ingot_axis_within(Graph *graph, const Node *input, int axis, Node *output);

/* The elements between one index along an axis and the next, row-major. */
int64_t ingot_axis_stride(const Shape *shape, int axis);

/* The element at a row-major offset belongs to row `offset / stride % rows`. This takes the stride in one of a node's
 * inputs to that in the node: 0 if the node does not read the input, negative if it mixes the rows. */
int64_t ingot_follow_axis(const Node *node, int input, int64_t stride, int64_t rows);

#endif
