/* An array from a user's data file, kept in the file's own element type. Its first axis is the rows. */
#ifndef INGOT_DATA_ARRAY_H
#define INGOT_DATA_ARRAY_H

#include "graph/graph.h"

typedef enum {
  ELEMENT_U8,
  ELEMENT_I8,
  ELEMENT_U16,
  ELEMENT_I16,
  ELEMENT_U32,
  ELEMENT_I32,
  ELEMENT_U64,
  ELEMENT_I64,
  ELEMENT_F16,
  ELEMENT_BF16,
  ELEMENT_F32,
  ELEMENT_F64
} Element;

typedef struct {
  const char *name; /* as errors show it; not owned */
  Element element;
  int64_t rows; /* may be 0 */
  Shape row;
  bool is_scalar;             /* it has no axes, and counts as one row */
  const unsigned char *bytes; /* row-major, in this machine's byte order, at any alignment */
  const float **windows;      /* in place of `bytes`, the start of each row, where rows of sound may overlap */
  int planes;                 /* above 1, a window interleaves this many channels, which its row has one by one */
  void *mapping, *allocation; /* what ingot_array_close releases */
  size_t mapping_size;
} Array;

/* No file that is read into memory, nor any member of an archive, may come to more bytes. */
#define UNPACKED_LIMIT ((size_t)1 << 34)

/* Gives any file's contents, as one byte a row. A plain file is mapped; a gzipped one or a pipe is read into memory.
 * After a failure there is nothing to close. */
bool ingot_bytes_open(Array *array, const char *path, ingot_error *error);

/* The same, and then reads the contents as .npy or IDX. */
bool ingot_array_open(Array *array, const char *path, ingot_error *error);

/* The same for a plain file's contents, which must outlive the array. */
bool ingot_array_parse(Array *array, const char *name, const void *bytes, size_t size, ingot_error *error);

/* The same for bytes that are open, which it takes over even if it fails. */
bool ingot_array_adopt(Array *array, Array *file, ingot_error *error);

void ingot_array_close(Array *array);

/* Consecutive rows of this shape, from element `first` of an array, which must hold them all and outlive the view. */
Array ingot_array_windows(const Array *array, int64_t first, int64_t rows, const Shape *row);

static inline Shape ingot_with_rows(int64_t rows, const Shape *row) {
  Shape shape = {row->rank + 1, {rows}};
  for (int axis = 0; axis < row->rank; axis++)
    shape.extent[axis + 1] = row->extent[axis];
  return shape;
}

/* With the axis of the rows. */
Shape ingot_array_shape(const Array *array);

size_t ingot_element_bytes(Element element);

/* The element at a row-major index. */
double ingot_array_value(const Array *array, int64_t index);

/* Whether the rows have this shape, but for flattening and axes of size 1. */
bool ingot_array_fits(const Array *array, const Shape *row);

/* Checks that every value can be held as a float, or as one of the ints. The error names the first row that cannot. */
bool ingot_array_check(const Array *array, ingot_storage type, ingot_error *error);

/* Converts the listed rows of a checked array to that type, one after another. Sound fills the range of int16_t. */
void ingot_array_gather(const Array *array, const int64_t *rows, int64_t count, ingot_storage type, void *values);

#endif
