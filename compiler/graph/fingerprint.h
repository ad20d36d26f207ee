/* Compares what the traces of two graphs compute. */
#ifndef INGOT_GRAPH_FINGERPRINT_H
#define INGOT_GRAPH_FINGERPRINT_H

#include "graph/trace.h"

/* Equal for traces that make their outputs by the same operations from inputs and variables of the same names. */
uint64_t ingot_fingerprint(Graph *graph, const Trace *trace);

#endif
