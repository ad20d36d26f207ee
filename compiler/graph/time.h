/* Whether a net gives the same output when its sequence is fed in pieces. */
#ifndef INGOT_GRAPH_TIME_H
#define INGOT_GRAPH_TIME_H

#include "graph/graph.h"

/* The net, traced on a sequence whose length comes from ingot_unused_extent. */
typedef struct {
  int64_t steps;
  NodeList sources; /* the leaves whose first axis is time */
  NodeList carried; /* the pads and carries that a stream replaces with its state */
  NodeList outputs;
} TimeProbe;

typedef struct {
  const Node *node; /* the first that cannot be streamed, or NULL */
  const char *cause;
} TimeFault;

/* The least prime above `least` that divides no extent in the graph. */
int64_t ingot_unused_extent(const Graph *graph, int64_t least);

/* Checks `probe`, given a `twin` of another length, and sets the time axis of each output. It errs towards a fault. */
TimeFault ingot_follow_time(Graph *graph, const TimeProbe *probe, const TimeProbe *twin, int *axes);

#endif
