/* Passes that turn a graph into an equal one. They run after autodiff, so they need not keep gradients. */
#ifndef INGOT_GRAPH_REWRITE_H
#define INGOT_GRAPH_REWRITE_H

#include "graph/known.h"
#include "graph/trace.h"
#include "target/architecture.h"

typedef LIST(int) Counts;

/* The live part of a graph. */
typedef struct {
  Graph *graph;
  NodeList roots;     /* a trace's outputs, its updates' values, then the guards */
  NodeList nodes;     /* inputs first, and otherwise in the order in which the script and autodiff made them */
  LIST(Guard) guards; /* the trace's, then one for the indices of each phase that checks any */
  Counts uses;        /* by id */
  bool has_gradients;
  const Architecture *architecture; /* for rules that go by an estimate of the cost */
  Evaluator *evaluator;             /* for those that work out constants */
  NodeList replacements, order;     /* a round's: by id, and as `nodes`. Every round uses the same memory */
} Computation;

/* Gives an equal node: `node` itself if there is nothing to do. Its inputs have been rewritten already. */
typedef Node *Rule(const Computation *computation, Node *node);

/* Applies the rule everywhere until nothing changes. */
void ingot_rewrite(Computation *computation, Rule *rule);

static inline bool ingot_used_once(const Computation *computation, const Node *node) {
  return node->id < computation->uses.count && computation->uses.items[node->id] == 1;
}

/* What a trace computes, without aliases, and with guards made of its index checks. */
Computation ingot_computation(Graph *graph, const Trace *trace);

/* Drops identities, folds constants, and moves views and broadcasts to where they cost least. */
Rule ingot_simplify;

/* Turns a fold into a convolution or a reshape, where it is one. */
Rule ingot_unfold;

/* Turns the sum of a variable or a carry and a sparse tensor, as in a step of SGD on an embedding, into scatters. */
Rule ingot_add_sparsely;

/* Make the scales of 8-bit weights explicit: after the contractions and gathers that read them, and then elsewhere. */
Rule ingot_scale_late, ingot_scale_rest;

/* Computes a 3x3 convolution, or a gradient of one, with fewer products, where that is estimated to be quicker. */
Rule ingot_winograd;

/* Gives contractions of bytes unsigned terms, on an architecture whose dot products want them. */
Rule ingot_unsigned_terms;

/* Cuts a long sum into chunks whose sums are then added: it is more accurate, fits the caches and can be threaded. */
Rule ingot_chunk_sums;

#endif
