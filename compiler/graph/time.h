/* Where time runs in a net, and whether it can be taken in pieces. lua/ingot/stream/ makes the pieces from this. */
#ifndef INGOT_GRAPH_TIME_H
#define INGOT_GRAPH_TIME_H

#include "graph/graph.h"

/* The net, traced on one sequence. */
typedef struct {
  NodeList sources; /* the leaves whose first axis is time */
  NodeList outputs;
} TimeProbe;

/* The element at a row-major offset has the index `offset / stride % extent` along time. */
typedef struct {
  const Node *twin; /* the same node in a probe of another length */
  int64_t stride;   /* 0 for a node that has no time */
  int64_t extent;
  int axis;       /* whose innermost part is time */
  bool is_steady; /* it grows with the sequence, but only by repeating itself: it may do so on several axes */
} Timing;

typedef struct {
  NodeList nodes;    /* that the outputs need, in order of id */
  Timing *timings;   /* by id */
  const Node *fault; /* the first that cannot be streamed, or NULL */
  const char *cause;
} TimeFlow;

/* The least prime above `least` that divides no extent in the graph. A probe's length should have one as a factor, or
 * else a constant along time might be the same node as one along another axis. */
int64_t ingot_unused_extent(const Graph *graph, int64_t least);

/* Follows time through `probe`, given a `twin` of another length. It errs towards a fault. */
TimeFlow ingot_follow_time(Graph *graph, const TimeProbe *probe, const TimeProbe *twin);

/* The first node that has another number in it than its twin, or NULL. It passes over parts that differ in form, so one
 * of the probes may be so short that builders take short cuts. */
const Node *ingot_find_length(Graph *graph, const TimeProbe *probe, const TimeProbe *twin);

/* The loop that a node is a part or a result of, or NULL. */
const Loop *ingot_loop_around(const Node *node);

#endif
