/* The register tile: the one piece of code in which every contraction spends its time. Generated models and the
 * routines that the JIT calls are both written with it. */
#ifndef INGOT_EMIT_REGISTER_TILE_H
#define INGOT_EMIT_REGISTER_TILE_H

#include "base/text.h"
#include "target/architecture.h"

typedef struct {
  int rows, vectors;
  bool has_dots;                   /* it is of dot products of bytes, and not of floats */
  bool is_scalar;                  /* a vector has one lane, and is written as a float */
  const char *a[MAX_TILE_ROWS];    /* expressions: each row's element of A, in every lane */
  const char *b[MAX_TILE_VECTORS]; /* and each vector of B */
} RegisterTile;

/* Declares the accumulators, as zeros. */
void ingot_start_tile(Text *text, const RegisterTile *tile);

/* Adds one term to each. */
void ingot_advance_tile(Text *text, const RegisterTile *tile);

/* Collects them in `sums[rows][vectors]`, for an epilogue to loop over. */
void ingot_finish_tile(Text *text, const RegisterTile *tile);

#endif
