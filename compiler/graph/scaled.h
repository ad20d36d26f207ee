/* Seeing floats as integers: the analysis behind ingot_fold_integers. */
#ifndef INGOT_GRAPH_SCALED_H
#define INGOT_GRAPH_SCALED_H

#include "graph/quantize.h"

/* Sums of two stay within an int32_t. */
#define LARGEST_SCALED 0x1p30

/* A tensor as `scale * (integers + offset)`. */
typedef struct {
  Node *integers; /* NULL if it is not one */
  Known scale, offset;
  double magnitude; /* that the integers never pass */
} Scaled;

typedef struct {
  Graph *graph;
  Evaluator evaluator;
  LIST(const Scaled *) by_id;
  int depth; /* of the question at hand */
} Folder;

/* It must come from narrow ints, by views, constants, sums, products and contractions with 8-bit constants. */
Scaled ingot_scaled(Folder *folder, Node *node);

/* Says what a node is, more exactly than its own floats do. */
void ingot_note_scaled(Folder *folder, const Node *node, Scaled x);

/* The integers plus their offset, which is rounded. */
Node *ingot_offset_integers(Folder *folder, Scaled x);

#endif
