/* From the floats below a quantization to its ints, without the floats. */
#ifndef INGOT_GRAPH_REQUANTIZE_H
#define INGOT_GRAPH_REQUANTIZE_H

#include "graph/scaled.h"

/* `q` is a result of ingot_quantize. NULL if floats are needed. */
Node *ingot_requantize(Folder *folder, Node *q);

#endif
