/* A trace is one entry point of a model, at one row count, as a graph. */
#ifndef INGOT_GRAPH_TRACE_H
#define INGOT_GRAPH_TRACE_H

#include "graph/graph.h"

/* Each kind's ports, in order. Keyed inputs, targets, outputs and metrics are sorted by key. `seed` is an int scalar;
 * `loss`, `weight` and the metrics are float scalars. `weight` is the denominator of a mean loss (else the rows).
 * REGION_TRAINER always has the scalars "seed" and "step" (int; the steps taken) and "learning_rate" (the base).
 * The stream kinds update REGION_STREAM, which is all zeros at the start of a sequence and always has the int scalar
 * "position" (the steps taken). */
typedef enum {
  ENTRY_INIT,         /* seed -> ; writes all of REGION_PARAMS but the variables that have `contents` */
  ENTRY_TRAINER_INIT, /* seed -> ; writes all of REGION_TRAINER */
  ENTRY_PREDICT,      /* inputs -> outputs; inference behaviour */
  ENTRY_EVALUATE,     /* inputs, targets -> loss, weight, metrics, outputs; inference behaviour */
  ENTRY_TRAIN,        /* inputs, targets -> loss, weight, metrics; takes one whole step */
  ENTRY_ZERO_GRAD,    /* -> ; zeroes REGION_GRADIENTS */
  ENTRY_GRADIENT,     /* inputs, targets -> loss, weight, metrics; adds the loss's gradient to REGION_GRADIENTS */
  ENTRY_STEP,         /* -> ; takes one step from REGION_GRADIENTS */
  ENTRY_STREAM,       /* inputs -> outputs, each [rows, ...]: the next `rows` time steps of one sequence */
  ENTRY_STREAM_LAST,  /* the same, but each output is [1, ...]: that of the last of those steps */
  ENTRY_RESET_CARRY,  /* -> ; zeroes the state that training carries from segment to segment */
  ENTRY_BACKWARD,     /* inputs, output gradients -> outputs, input gradients; adds to REGION_GRADIENTS. See Phase */
  ENTRY_JACOBIAN,     /* input, first -> output, jacobian: for one row, some rows of the matrix from row `first` on */
  ENTRY_KIND_COUNT
} EntryKind;

/* The parts of ENTRY_BACKWARD, which generated code can run one at a time. What a later part needs from an earlier one
 * waits in the arena, and it reads none of that one's ports. Every other kind has only the first. */
typedef enum { PHASE_FORWARD, PHASE_BACKWARD, PHASE_INPUT_GRADIENT, PHASE_COUNT } Phase;

/* An array that the caller passes: row-major, float or int32_t. */
typedef struct {
  const char *name; /* "input", "target", "output", "loss"; "input.image" for a keyed one; "metric.kl" */
  Node *node;       /* an OP_INPUT, or for an output any node but a boolean */
} Port;

/* When the call ends the variable holds this value. Every node sees the values from before the call. */
typedef struct {
  const Variable *variable;
  Node *value;
} Update;

typedef struct {
  EntryKind kind;
  int64_t rows; /* 0 for the kinds that take none */
  LIST(Port) inputs;
  LIST(Port) outputs;
  LIST(Update) updates;
} Trace;

static inline int ingot_port_count(const Trace *trace) {
  return trace->inputs.count + trace->outputs.count;
}

/* The inputs, then the outputs. */
static inline const Port *ingot_port_at(const Trace *trace, int index) {
  return index < trace->inputs.count ? &trace->inputs.items[index] : &trace->outputs.items[index - trace->inputs.count];
}

/* The phase that gives a root: an output, or after those an update. */
Phase ingot_root_phase(const Trace *trace, int root);

/* The first phase that may read an input. */
Phase ingot_input_phase(const Trace *trace, int input);

const char *ingot_entry_name(EntryKind kind); /* the enumerator in lower case: "trainer_init" */

/* The nodes that the outputs and updates depend on, in order of id. */
NodeList ingot_trace_nodes(Graph *graph, const Trace *trace);

/* Whether it updates a variable of the region. */
bool ingot_trace_writes(const Trace *trace, Region region);

/* Twice the multiply-adds of the trace's contractions. */
double ingot_trace_flops(Graph *graph, const Trace *trace);

/* One line for each node. */
const char *ingot_trace_text(Graph *graph, const Trace *trace);

#endif
