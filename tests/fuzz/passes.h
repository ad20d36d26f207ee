/* What must hold for any graph that the builders accept, whether bytes or an ONNX file described it. */
#ifndef INGOT_TESTS_FUZZ_PASSES_H
#define INGOT_TESTS_FUZZ_PASSES_H

#include "graph/trace.h"

/* Adds to the trace's outputs the gradients of its last float one, for every input and parameter. */
void add_gradients(Graph *graph, Trace *trace);

/* Lowers and emits the trace for one of the architectures. A small one must also give the interpreter's values after
 * the rewrites, and under the JIT if that is built. */
void check_passes(Graph *graph, const Trace *trace, unsigned architecture);

#endif
