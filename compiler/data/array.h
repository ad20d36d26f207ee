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
  ELEMENT_F32,
  ELEMENT_F64
} Element;

typedef struct {
  const char *name; /* as errors show it; not owned */
  Element element;
  int64_t rows; /* may be 0 */
  Shape row;
  const unsigned char *bytes; /* row-major, in this machine's byte order, at any alignment */
  void *mapping, *allocation; /* what ingot_array_close releases */
  size_t mapping_size;
} Array;

/* Reads a .npy or IDX file, told apart by content. A plain one is mapped; a gzipped one or a pipe is read into memory.
 * After a failure there is nothing to close. */
bool ingot_array_open(Array *array, const char *path, ingot_error *error);

/* The same for a plain file's contents, which must outlive the array. */
bool ingot_array_parse(Array *array, const char *name, const void *bytes, size_t size, ingot_error *error);

void ingot_array_close(Array *array);

size_t ingot_element_bytes(Element element);

/* The element at a row-major index. */
double ingot_array_value(const Array *array, int64_t index);

/* Whether the rows have this shape, but for flattening and axes of size 1. */
bool ingot_array_fits(const Array *array, const Shape *row);

/* Checks that every value can be held in TYPE_FLOAT or TYPE_INT. The error names the first row that cannot. */
bool ingot_array_check(const Array *array, Type type, ingot_error *error);

/* Converts the listed rows of a checked array to float or int32_t, one after another. */
void ingot_array_gather(const Array *array, const int64_t *rows, int64_t count, Type type, void *values);

#endif
