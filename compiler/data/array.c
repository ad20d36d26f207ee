/* Fitting an array's rows to a model's field, and converting them as a batch is gathered. */
#include "data/array.h"

#include "ingot_half.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

size_t ingot_element_bytes(Element element) {
  static const unsigned char bytes[] = {[ELEMENT_U8] = 1,  [ELEMENT_I8] = 1,   [ELEMENT_U16] = 2, [ELEMENT_I16] = 2,
                                        [ELEMENT_U32] = 4, [ELEMENT_I32] = 4,  [ELEMENT_U64] = 8, [ELEMENT_I64] = 8,
                                        [ELEMENT_F16] = 2, [ELEMENT_BF16] = 2, [ELEMENT_F32] = 4, [ELEMENT_F64] = 8};
  return bytes[element];
}

#define LOAD(type, bytes, index) (*(type *)memcpy(&(type){0}, (bytes) + (size_t)(index) * sizeof(type), sizeof(type)))

/* Inlined where `element` is a constant, so that each type gets a loop of its own. */
static inline __attribute__((always_inline)) double value_at(Element element, const unsigned char *bytes,
                                                             int64_t index) {
  switch (element) {
  case ELEMENT_U8: return bytes[index];
  case ELEMENT_I8: return LOAD(int8_t, bytes, index);
  case ELEMENT_U16: return LOAD(uint16_t, bytes, index);
  case ELEMENT_I16: return LOAD(int16_t, bytes, index);
  case ELEMENT_U32: return LOAD(uint32_t, bytes, index);
  case ELEMENT_I32: return LOAD(int32_t, bytes, index);
  case ELEMENT_U64: return (double)LOAD(uint64_t, bytes, index);
  case ELEMENT_I64: return (double)LOAD(int64_t, bytes, index);
  case ELEMENT_F16: return ingot_f16_to_float(LOAD(uint16_t, bytes, index));
  case ELEMENT_BF16: return ingot_bf16_to_float(LOAD(uint16_t, bytes, index));
  case ELEMENT_F32: return LOAD(float, bytes, index);
  case ELEMENT_F64: return LOAD(double, bytes, index);
  }
  return 0;
}

double ingot_array_value(const Array *array, int64_t index) {
  if (!array->windows) return value_at(array->element, array->bytes, index);
  int64_t width = ingot_shape_size(&array->row), frames = width / array->planes, place = index % width;
  return array->windows[index / width][place % frames * array->planes + place / frames];
}

Array ingot_array_windows(const Array *array, int64_t first, int64_t rows, const Shape *row) {
  return (Array){.name = array->name,
                 .element = array->element,
                 .rows = rows,
                 .row = *row,
                 .bytes = array->bytes + (size_t)first * ingot_element_bytes(array->element)};
}

Shape ingot_array_shape(const Array *array) {
  return array->is_scalar ? array->row : ingot_with_rows(array->rows, &array->row);
}

/* Whether each axis of `coarse` is a run of the axes of `fine`, which has the same number of elements. */
static bool flattens_to(const Shape *fine, const Shape *coarse) {
  int64_t fine_size = 1, coarse_size = 1;
  for (int axis = 0, used = 0; axis < coarse->rank; axis++) {
    coarse_size *= coarse->extent[axis];
    while (fine_size < coarse_size)
      fine_size *= fine->extent[used++];
    if (fine_size != coarse_size) return false;
  }
  return true;
}

bool ingot_array_fits(const Array *array, const Shape *row) {
  return ingot_shape_size(&array->row) == ingot_shape_size(row) &&
         (flattens_to(&array->row, row) || flattens_to(row, &array->row));
}

/* NULL if the type holds the value. */
static const char *misfit(double value, ingot_storage type) {
  if (type == INGOT_F32) return isfinite(value) && fabs(value) > FLT_MAX ? "is too large for a 32-bit float" : NULL;
  static const char *const beyond[STORAGE_COUNT] = {[INGOT_I32] = "is too large for a 32-bit integer",
                                                    [INGOT_I16] = "is outside the range of int16, -32768 to 32767",
                                                    [INGOT_I8] = "is outside the range of int8, -128 to 127",
                                                    [INGOT_U8] = "is outside the range of uint8, 0 to 255"};
  if (ingot_holds(type, value)) return NULL;
  return value == floor(value) ? beyond[type] : "is not a whole number";
}

static bool always_fits(const Array *array, ingot_storage type) {
  Element element = array->element;
  switch (type) {
  case INGOT_F32: return element != ELEMENT_F64;
  case INGOT_I32: return element <= ELEMENT_I16 || element == ELEMENT_I32;
  case INGOT_I16: return element <= ELEMENT_I8 || element == ELEMENT_I16 || array->windows;
  default: return element == (type == INGOT_I8 ? ELEMENT_I8 : ELEMENT_U8);
  }
}

bool ingot_array_check(const Array *array, ingot_storage type, ingot_error *error) {
  if (always_fits(array, type)) return true;
  int64_t width = ingot_shape_size(&array->row);
  for (int64_t i = 0; i < array->rows * width; i++) {
    double value = ingot_array_value(array, i);
    const char *cause = misfit(value, type);
    if (cause) return ingot_report(error, "%s: row %" PRId64 ": %.15g %s", array->name, i / width, value, cause);
  }
  return true;
}

/* Blocks of a fixed length are what compilers turn into vector code at -O2. Shuffled rows are far apart, so the row at
 * `later` is fetched meanwhile, a little with each block: fetching it all at once would stall. */
static inline __attribute__((always_inline)) void to_floats(Element element, const unsigned char *restrict bytes,
                                                            const unsigned char *later, int64_t count,
                                                            float *restrict floats) {
  enum { BLOCK = 16 };
  int64_t done = 0;
  for (; done + BLOCK <= count; done += BLOCK) {
    __builtin_prefetch(later + done * (int64_t)ingot_element_bytes(element));
    for (int i = 0; i < BLOCK; i++)
      floats[done + i] = element == ELEMENT_U8 ? (float)bytes[done + i] : (float)value_at(element, bytes, done + i);
  }
  for (; done < count; done++)
    floats[done] = (float)value_at(element, bytes, done);
}

static inline __attribute__((always_inline)) void convert(Element element, const unsigned char *restrict bytes,
                                                          const unsigned char *later, int64_t count, ingot_storage type,
                                                          void *restrict values) {
  if (ingot_is_narrow(type))
    for (int64_t i = 0; i < count; i++)
      ingot_write_element(values, type, i, value_at(element, bytes, i));
  else if (type != INGOT_F32)
    for (int64_t i = 0; i < count; i++)
      ((int32_t *)values)[i] = (int32_t)value_at(element, bytes, i);
  else if (element == ELEMENT_U8)
    to_floats(ELEMENT_U8, bytes, later, count, values);
  else if (element == ELEMENT_I16)
    to_floats(ELEMENT_I16, bytes, later, count, values);
  else if (element == ELEMENT_F16)
    to_floats(ELEMENT_F16, bytes, later, count, values);
  else if (element == ELEMENT_F32)
    to_floats(ELEMENT_F32, bytes, later, count, values);
  else if (element == ELEMENT_F64)
    to_floats(ELEMENT_F64, bytes, later, count, values);
  else
    to_floats(element, bytes, later, count, values);
}

/* The start of a row is asked for earlier than the rest, because its page must be looked up first. */
static inline __attribute__((always_inline)) void gather(const Array *array, const int64_t *rows, int64_t count,
                                                         ingot_storage type, void *values) {
  enum { ROWS_AHEAD = 3, PAGES_AHEAD = 8 };
  int64_t width = ingot_shape_size(&array->row), stride = width * (int64_t)ingot_element_bytes(array->element);
  for (int64_t i = 0; i < count; i++) {
    __builtin_prefetch(array->bytes + rows[ingot_min(i + PAGES_AHEAD, count - 1)] * stride);
    convert(array->element, array->bytes + rows[i] * stride,
            array->bytes + rows[ingot_min(i + ROWS_AHEAD, count - 1)] * stride, width, type,
            (char *)values + i * width * ingot_storage_bytes(type));
  }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void gather_with_avx2(const Array *array, const int64_t *rows, int64_t count,
                                                             ingot_storage type, void *values) {
  gather(array, rows, count, type, values);
}
#endif

static void gather_windows(const Array *array, const int64_t *rows, int64_t count, ingot_storage type, void *values) {
  int64_t width = ingot_shape_size(&array->row), next = 0;
  for (int64_t i = 0; i < count; i++) {
    const float *window = array->windows[rows[i]];
    for (int plane = 0; plane < array->planes; plane++)
      for (int64_t place = plane; place < width; place += array->planes)
        if (type == INGOT_F32)
          ((float *)values)[next++] = window[place];
        else if (type == INGOT_I16)
          ((int16_t *)values)[next++] = (int16_t)fminf(fmaxf(rintf(window[place] * -INT16_MIN), INT16_MIN), INT16_MAX);
        else
          ingot_write_element(values, type, next++, window[place]);
  }
}

void ingot_array_gather(const Array *array, const int64_t *rows, int64_t count, ingot_storage type, void *values) {
  if (array->windows) {
    gather_windows(array, rows, count, type, values);
    return;
  }
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    gather_with_avx2(array, rows, count, type, values);
    return;
  }
#endif
  gather(array, rows, count, type, values);
}
