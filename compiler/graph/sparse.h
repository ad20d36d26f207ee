/* Sparse tensors: sums and multiples of scatters into zeros, as the gradient of a table is. They are ordinary nodes;
 * these functions take them apart, so that what is done with one can follow the elements that it touches. */
#ifndef INGOT_GRAPH_SPARSE_H
#define INGOT_GRAPH_SPARSE_H

#include "graph/graph.h"

/* What one scatter adds. */
typedef struct {
  Node *indices, *values;
  int axis;
} SparseTerm;

/* A sparse tensor of whole rows as one term, whose indices are a vector. They are NULL if `x` is anything else. */
SparseTerm ingot_sparse_rows(Graph *graph, Node *x);

/* The sum over a scan's steps of a scatter into zeros, as one scatter after the scan. */
Node *ingot_scatter_steps(Graph *graph, Node *scan, const Node *scatter);

#endif
