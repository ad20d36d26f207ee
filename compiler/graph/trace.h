/* A trace is what one entry computes at one row count, as a graph. */
#ifndef INGOT_GRAPH_TRACE_H
#define INGOT_GRAPH_TRACE_H

#include "graph/graph.h"

/* What a port is to the caller. A trace lists its ports in this order, and those of one role by key. */
typedef enum {
  ROLE_INPUT,
  ROLE_TARGET,
  ROLE_OUTPUT_GRADIENT,
  ROLE_SEED,   /* an int scalar */
  ROLE_CLOCK,  /* two ints: the hops that a stream has taken, and how many of this piece's are real */
  ROLE_LOSS,   /* this and the next two are float scalars */
  ROLE_WEIGHT, /* the denominator of a mean loss, or else the rows */
  ROLE_METRIC,
  ROLE_OUTPUT,
  ROLE_DERIVATIVE,
  ROLE_INPUT_GRADIENT,
  ROLE_SHARE, /* an output that the caller adds up over the ranks, and the input of the next phase that takes the sum */
  ROLE_PRINT, /* a value of F.print, whose label is the key */
  ROLE_COUNT
} Role;

/* The enumerators in lower case, then NULL. */
extern const char *const ingot_role_names[ROLE_COUNT + 1];

/* An array that the caller passes: row-major, in the storage of its node. */
typedef struct {
  const char *name; /* the role, and after a dot any key: "input", "input.image", "metric.kl" */
  Node *node;       /* an OP_INPUT, or for an output any node but a boolean */
  Role role;
  const char *key; /* NULL if the role has a single port */
  int phase;       /* in which it is written, or first read */
} Port;

/* When its phase ends the variable holds this value. Every node sees the values from before the first phase. */
typedef struct {
  const Variable *variable;
  Node *value;
  int phase;
} Update;

/* If an int scalar is not 0, its phase gives its outputs, updates nothing, and ends with a status. */
typedef struct {
  Node *fails;
  ingot_status status;
  int phase;
  Node *subject; /* what it finds not to be finite, or NULL */
} Guard;

/* Most traces have one phase. With more, the caller runs each in turn, and may work on the outputs of one before it
 * gives the inputs of the next. What a later phase needs from an earlier one waits in the arena. */
typedef struct {
  const char *name;
  int64_t rows; /* 0 if it takes none */
  int last_phase;
  LIST(Port) inputs;
  LIST(Port) outputs;
  LIST(Update) updates;
  LIST(Guard) guards;
} Trace;

static inline int ingot_port_count(const Trace *trace) {
  return trace->inputs.count + trace->outputs.count;
}

/* The inputs, then the outputs. */
static inline const Port *ingot_port_at(const Trace *trace, int index) {
  return index < trace->inputs.count ? &trace->inputs.items[index] : &trace->outputs.items[index - trace->inputs.count];
}

/* The outputs, the updates' values and the guards, in that order. */
NodeList ingot_trace_roots(Graph *graph, const Trace *trace);

/* The nodes that those depend on, in order of id. */
NodeList ingot_trace_nodes(Graph *graph, const Trace *trace);

/* Whether it updates a variable of the region. */
bool ingot_trace_writes(const Trace *trace, Region region);

/* Twice the multiply-adds of the trace's contractions. */
double ingot_trace_flops(Graph *graph, const Trace *trace);

/* One line for each node. */
const char *ingot_trace_text(Graph *graph, const Trace *trace);

#endif
