/* IDX, the format of MNIST: two zero bytes, a type, a rank, then extents and elements, all big-endian. */
#include "data/formats.h"

static const struct {
  unsigned char code;
  Element element;
} types[] = {{0x08, ELEMENT_U8},  {0x09, ELEMENT_I8},  {0x0B, ELEMENT_I16},
             {0x0C, ELEMENT_I32}, {0x0D, ELEMENT_F32}, {0x0E, ELEMENT_F64}};

static int find_type(unsigned char code) {
  for (int i = 0; i < COUNT_OF(types); i++)
    if (types[i].code == code) return i;
  return -1;
}

bool ingot_is_idx(const unsigned char *bytes, size_t size) {
  return size >= 4 && !bytes[0] && !bytes[1] && find_type(bytes[2]) >= 0;
}

bool ingot_read_idx_header(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                           ingot_error *error) {
  *header = (ArrayHeader){.element = types[find_type(bytes[2])].element, .big_endian = true, .rank = bytes[3]};
  header->size = 4 + 4 * (size_t)header->rank;
  if (header->rank > MAX_RANK) return ingot_report(error, "%s: the array has more than %d axes", name, MAX_RANK);
  if (size < header->size) return ingot_report(error, "%s: the file is truncated inside its header", name);
  for (size_t i = 4; i < header->size; i++)
    header->extent[i / 4 - 1] = header->extent[i / 4 - 1] << 8 | bytes[i];
  return true;
}
