/* The headers of the array formats. */
#ifndef INGOT_DATA_FORMATS_H
#define INGOT_DATA_FORMATS_H

#include "data/array.h"

enum {
  ARRAY_HEADER_LIMIT = 1 << 16, /* no header that is read is longer */
  NPY_HEADER_BYTES = 512        /* nor any that is written */
};

typedef struct {
  Element element;
  bool big_endian, column_major;
  int rank;
  int64_t extent[MAX_RANK];
  size_t size; /* of the header itself; the elements follow it */
} ArrayHeader;

/* Each format tells its files by their first bytes, and reads a header from the start of one. */
bool ingot_is_npy(const unsigned char *bytes, size_t size);
bool ingot_read_npy_header(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                           ingot_error *error);
bool ingot_is_idx(const unsigned char *bytes, size_t size);
bool ingot_read_idx_header(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                           ingot_error *error);

/* Whether a file of `size` bytes is the whole array that its header declares. It reads only that header. */
bool ingot_check_array_file(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                            ingot_error *error);

/* NumPy's code for a type of port, such as "f4". */
const char *ingot_npy_code(ingot_storage type);

/* Fills in what precedes this machine's row-major elements in a .npy file, and returns its size. */
size_t ingot_write_npy_header(char bytes[NPY_HEADER_BYTES], const Shape *shape, const char *code);

#endif
