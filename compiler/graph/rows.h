/* Whether a model treats the rows of a batch one by one. */
#ifndef INGOT_GRAPH_ROWS_H
#define INGOT_GRAPH_ROWS_H

#include "graph/trace.h"

/* True if some output row may depend on another input row, or if an output's first axis is not the rows. It errs
 * towards true. A trace of one row has nothing to mix, so ask about one with more. */
bool ingot_mixes_rows(Graph *graph, const Trace *predict);

#endif
