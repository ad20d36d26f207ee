/* What a trace says about the integers that its input ports may hold. */
#ifndef INGOT_CLI_PORTS_H
#define INGOT_CLI_PORTS_H

#include "cli/job.h"

typedef struct {
  int64_t limit;        /* values lie from 0 to below this; 0 if no bound is known */
  LIST(double) special; /* but the model looks out for these, as a loss does for its ignore_index */
} IndexRange;

/* The field of an input port: inputs come first, then targets. */
const Field *ingot_port_field(const Description *description, int port);

IndexRange ingot_port_range(Job *job, const Trace *trace, int port);

#endif
