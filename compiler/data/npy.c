/* NumPy's .npy format, versions 1 to 3: a magic string, a length, and a Python dictionary that describes the array. */
#include "data/formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

static const struct {
  const char *code;
  Element element;
} types[] = {{"b1", ELEMENT_U8},  {"u1", ELEMENT_U8},  {"i1", ELEMENT_I8},  {"u2", ELEMENT_U16},
             {"i2", ELEMENT_I16}, {"u4", ELEMENT_U32}, {"i4", ELEMENT_I32}, {"u8", ELEMENT_U64},
             {"i8", ELEMENT_I64}, {"f2", ELEMENT_F16}, {"f4", ELEMENT_F32}, {"f8", ELEMENT_F64}};

typedef struct {
  const char *at, *end;
} Cursor;

static void skip_spaces(Cursor *cursor) {
  while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\n' || *cursor->at == '\t'))
    cursor->at++;
}

static bool accept(Cursor *cursor, const char *token) {
  skip_spaces(cursor);
  size_t length = strlen(token);
  if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, token, length) != 0) return false;
  cursor->at += length;
  return true;
}

static bool read_string(Cursor *cursor, char *text, size_t capacity) {
  if (!accept(cursor, "'") && !accept(cursor, "\"")) return false;
  char quote = cursor->at[-1];
  for (size_t length = 0; cursor->at < cursor->end && length < capacity && *cursor->at >= ' '; length++) {
    text[length] = *cursor->at++;
    if (text[length] != quote) continue;
    text[length] = 0;
    return true;
  }
  return false;
}

static bool read_extent(Cursor *cursor, int64_t *extent) {
  skip_spaces(cursor);
  const char *start = cursor->at;
  for (*extent = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9'; cursor->at++) {
    if (*extent >= INT64_MAX / 10) return false;
    *extent = *extent * 10 + (*cursor->at - '0');
  }
  if (cursor->at == start) return false;
  accept(cursor, "L"); /* Python 2's long integers */
  return true;
}

static bool read_shape(Cursor *cursor, ArrayHeader *header) {
  if (!accept(cursor, "(")) return false;
  while (!accept(cursor, ")")) {
    if (header->rank == MAX_RANK || !read_extent(cursor, &header->extent[header->rank++])) return false;
    if (!accept(cursor, ",")) return accept(cursor, ")");
  }
  return true;
}

static bool read_order(Cursor *cursor, ArrayHeader *header) {
  header->column_major = accept(cursor, "True");
  return header->column_major || accept(cursor, "False");
}

static bool read_type(const char *name, Cursor *cursor, ArrayHeader *header, ingot_error *error) {
  char text[32];
  if (accept(cursor, "[")) return ingot_report(error, "%s: the array is structured; save an array of numbers", name);
  if (!read_string(cursor, text, sizeof text))
    return ingot_report(error, "%s: the header's 'descr' is malformed", name);
  header->big_endian = text[0] == '>';
  const char *code = text[0] && strchr("<>|=", text[0]) ? text + 1 : text;
  for (int i = 0; i < COUNT_OF(types); i++) {
    header->element = types[i].element;
    if (!strcmp(code, types[i].code)) return true;
  }
  return ingot_report(error, "%s: its type '%s' is not an integer or float type; save an array of numbers", name, text);
}

static bool read_dictionary(const char *name, Cursor *cursor, ArrayHeader *header, ingot_error *error) {
  bool has_type = false, has_order = false, has_shape = false, sound = accept(cursor, "{");
  char key[16];
  while (sound && read_string(cursor, key, sizeof key)) {
    sound = accept(cursor, ":");
    if (sound && !has_type && !strcmp(key, "descr")) {
      if (!read_type(name, cursor, header, error)) return false;
      has_type = true;
    } else if (sound && !has_order && !strcmp(key, "fortran_order")) {
      sound = has_order = read_order(cursor, header);
    } else if (sound && !has_shape && !strcmp(key, "shape")) {
      sound = has_shape = read_shape(cursor, header);
    } else {
      sound = false;
    }
    if (!accept(cursor, ",")) break;
  }
  if (sound && has_type && has_order && has_shape && accept(cursor, "}")) return true;
  return ingot_report(error, "%s: the .npy header is malformed", name);
}

bool ingot_is_npy(const unsigned char *bytes, size_t size) {
  return size >= 6 && !memcmp(bytes, MAGIC, 6);
}

bool ingot_read_npy_header(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                           ingot_error *error) {
  if (size < 12) return ingot_report(error, "%s: the file is truncated inside its header", name);
  if (bytes[6] < 1 || bytes[6] > 3)
    return ingot_report(error, "%s: .npy version %d is not known; versions 1 to 3 are", name, bytes[6]);
  size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
  for (size_t i = start; i-- > 8;)
    length = length << 8 | bytes[i];
  if (length > ARRAY_HEADER_LIMIT - start) return ingot_report(error, "%s: the .npy header is too long", name);
  *header = (ArrayHeader){.size = start + length};
  if (size < header->size) return ingot_report(error, "%s: the file is truncated inside its header", name);
  Cursor cursor = {(const char *)bytes + start, (const char *)bytes + header->size};
  return read_dictionary(name, &cursor, header, error);
}

const char *ingot_npy_code(ingot_storage type) {
  static const char *const codes[STORAGE_COUNT] = {
      [INGOT_F32] = "f4", [INGOT_I32] = "i4", [INGOT_I16] = "i2", [INGOT_I8] = "i1", [INGOT_U8] = "u1"};
  return codes[type];
}

size_t ingot_write_npy_header(char bytes[NPY_HEADER_BYTES], const Shape *shape, const char *code) {
  char order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';
  size_t size = (size_t)snprintf(bytes, NPY_HEADER_BYTES,
                                 MAGIC "\1%c..{'descr': '%c%s', 'fortran_order': False, 'shape': (", 0, order, code);
  for (int axis = 0; axis < shape->rank; axis++)
    size +=
        (size_t)snprintf(bytes + size, NPY_HEADER_BYTES - size, "%s%" PRId64, axis ? ", " : "", shape->extent[axis]);
  size += (size_t)snprintf(bytes + size, NPY_HEADER_BYTES - size, "%s), }", shape->rank == 1 ? "," : "");
  while (size % 64 != 63)
    bytes[size++] = ' ';
  bytes[size++] = '\n';
  bytes[8] = (char)((size - 10) & 0xFF);
  bytes[9] = (char)((size - 10) >> 8);
  return size;
}
