/* Writes NumPy's .npz files. */
#ifndef INGOT_DATA_NPZ_H
#define INGOT_DATA_NPZ_H

#include "data/output.h"
#include "graph/graph.h"

typedef struct {
  const char *name;
  const char *code; /* NumPy's for the type to write: "f2", "f4", "f8", "b1", "u1", "i1", "i2", "i4" or "i8" */
  Shape shape;
  ingot_storage storage; /* of the values */
  const void *values;
} NamedArray;

void ingot_write_npz(Context *context, Output *file, const NamedArray *arrays, int count);

#endif
