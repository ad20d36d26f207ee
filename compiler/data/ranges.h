/* What a trace says about the integers that its input ports may hold. */
#ifndef INGOT_DATA_RANGES_H
#define INGOT_DATA_RANGES_H

#include "data/dataset.h"

typedef struct {
  int64_t limit;        /* values lie from 0 to below this; 0 if no bound is known */
  LIST(double) special; /* but the model looks out for these, as a loss does for its ignore_index */
} IndexRange;

/* `trace` is one of the entry's. The graph's context owns the result. */
IndexRange ingot_port_range(Graph *graph, const Entry *entry, const Trace *trace, int port);

/* Fails at the first row with an index or a label outside its range, or with tokens of another vocabulary. */
void ingot_check_ranges(Reader *reader, const Dataset *dataset, Graph *graph, const Trace *trace);

#endif
