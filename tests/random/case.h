/* A random computation, and the data to run it on. */
#ifndef INGOT_TESTS_RANDOM_CASE_H
#define INGOT_TESTS_RANDOM_CASE_H

#include "dice.h"
#include "graph/trace.h"

/* A step for every computation to end with, where chance alone seldom reaches that step's corners. */
typedef enum { FOCUS_NONE, FOCUS_SCAN, FOCUS_CONVOLUTION, FOCUS_FOLD, FOCUS_WINOGRAD } Focus;

typedef struct {
  Focus focus;
  bool smooth;   /* nothing whose gradient is not its derivative: no detach, rounding or custom rule */
  bool no_scans; /* for gradients of gradients */
  bool opaque;   /* a barrier after every step, so that the builders can simplify nothing; the values are the same */
  bool copies;   /* the computation reads a copy of each input, as that of `backward` does */
  bool small;
} Style;

/* A trace with values for its inputs and for the variables that it may touch. The graph's context owns it all. */
typedef struct {
  int seed;
  Graph *graph;
  Trace trace;
  LIST(const void *) inputs; /* one for each port */
  LIST(const Variable *) variables;
  LIST(const void *) initial; /* one for each variable, row-major in its storage */
} Case;

/* A case under construction. */
typedef struct {
  Case *test;
  Graph *graph;
  Dice dice;
  Style style;
  int64_t budget;  /* about the most elements in a tensor */
  NodeList pool;   /* the floats that the next step may use */
  NodeList leaves; /* float inputs and variables */
  bool in_loop;
} Maker;

/* Starts an empty case. */
Maker maker_new(Graph *graph, int seed, Style style);

/* Grows a random computation in the pool. */
void grow(Maker *maker);

Node *add_input(Maker *maker, Type type, Shape shape, const void *elements);
Node *random_leaf(Maker *maker, Shape shape);                /* a float input or variable */
Node *random_ints(Maker *maker, Shape shape, int64_t limit); /* an input below `limit`, or with any bits if that is 0 */
Node *random_weights(Maker *maker, Shape shape);             /* a float input that is not among the leaves */
void add_output(Maker *maker, Node *node);

/* The sum of the tensors' elements under random weights, as a scalar. */
Node *weighted_sum(Maker *maker, Node *const *tensors, int count);

/* The gradient for each leaf; zeros where there is none. */
Node **leaf_gradients(Maker *maker, Node *loss);

/* Makes two cases on the same variables: values alone, and values with gradients and updates. */
void random_cases(Graph *graph, int seed, Style style, Case *forward, Case *training);

/* A case in the phases of `backward`. */
Case random_backward_case(Graph *graph, int seed);

#endif
