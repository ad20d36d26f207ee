/* The interpreter as an engine, which runs a trace one phase at a time. */
#ifndef INGOT_ENGINE_REFERENCE_H
#define INGOT_ENGINE_REFERENCE_H

#include "graph/interpret.h"

typedef struct Reference Reference;

/* `variables` is as for ingot_interpret. Both fail through the graph's context, which owns the result. */
Reference *ingot_reference_new(Graph *graph, const Trace *trace, void *const *variables);
ingot_status ingot_reference_call(Reference *reference, int phase, const void *const *inputs, void *const *outputs,
                                  Observer *observer);

#endif
