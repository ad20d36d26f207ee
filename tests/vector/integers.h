/* Narrow ints, fixed point and dot products, against plain arithmetic in 64 bits. */
#include "check.h"
#include "ingot_vector.h"

#include <stdlib.h>

static int64_t floor_shift(int64_t a, uint32_t count) {
  int64_t divisor = INT64_C(1) << (count < 32 ? count : 32);
  return a / divisor - (a % divisor < 0);
}

static int64_t clamped(int64_t a, int64_t least, int64_t most) {
  return a < least ? least : a > most ? most : a;
}

#define CHECK_LANES(vector, expected)                                                                                  \
  do {                                                                                                                 \
    int32_t results[INGOT_LANES];                                                                                      \
    ingot_store_i32(results, vector);                                                                                  \
    for (int i = 0; i < INGOT_LANES; i++)                                                                              \
      EXPECT(results[i] == (expected), "%s gives %ld in lane %d, not %ld", #vector, (long)results[i], i,               \
             (long)(expected));                                                                                        \
  } while (0)

static void check_fixed_point(void) {
  int32_t a[INGOT_LANES], b[INGOT_LANES], counts[INGOT_LANES];
  for (int i = 0; i < INGOT_LANES; i++) {
    a[i] = (int32_t)floor_shift((int32_t)random_bits(), random_bits() % 32);
    b[i] = (int32_t)(random_bits() | 1);
    counts[i] = (int32_t)(random_bits() % 4 ? random_bits() % 34 : random_bits() % 1024 - 512);
  }
  const ingot_ivec x = ingot_load_i32(a), y = ingot_load_i32(b), n = ingot_load_i32(counts);
  CHECK_LANES(ingot_imul_floor(x, y), floor_shift((int64_t)a[i] * b[i], 31));
  CHECK_LANES(ingot_imul_round(x, y), floor_shift((int64_t)a[i] * b[i] + (1 << 30), 31));
  CHECK_LANES(ingot_ishift_right(x, n), floor_shift(a[i], (uint32_t)counts[i]));
  CHECK_LANES(ingot_ishift_left(x, n), (uint32_t)counts[i] < 32 ? (int32_t)((uint32_t)a[i] << counts[i]) : 0);
  CHECK_LANES(ingot_ito_int8(x), clamped(a[i], INT8_MIN, INT8_MAX));
  CHECK_LANES(ingot_ito_uint8(x), clamped(a[i], 0, UINT8_MAX));
  CHECK_LANES(ingot_ito_int16(x), clamped(a[i], INT16_MIN, INT16_MAX));
}

/* On heap blocks that end where the access does. */
#define CHECK_NARROW(suffix, type)                                                                                     \
  for (int count = 1; count <= INGOT_LANES; count++) {                                                                 \
    type *from = malloc((size_t)count * sizeof(type)), *to = calloc((size_t)(2 * count - 1), sizeof(type));            \
    for (int i = 0; i < count; i++)                                                                                    \
      from[i] = (type)random_bits();                                                                                   \
    const ingot_ivec loaded = ingot_load_part##suffix(from, count);                                                    \
    CHECK_LANES(loaded, i < count ? from[i] : 0);                                                                      \
    ingot_store_strided##suffix(to, 2, loaded, count);                                                                 \
    CHECK_LANES(ingot_load_strided##suffix(to, 2, count), i < count ? from[i] : 0);                                    \
    ingot_store_part##suffix(to + count - 1, loaded, count);                                                           \
    CHECK_LANES(ingot_load_part##suffix(to + count - 1, count), i < count ? from[i] : 0);                              \
    free(from);                                                                                                        \
    free(to);                                                                                                          \
  }

static void check_dots(int count) {
  int8_t weights[INGOT_LANES * INGOT_GROUP] = {0};
  ingot_term *terms = malloc((size_t)count * sizeof *terms);
  int32_t sums[INGOT_LANES] = {0};
  for (int k = 0; k < count; k++) {
    terms[k] = (ingot_term)(int8_t)(random_bits() % 4 ? random_bits() : 128 - random_bits() % 2);
    for (int i = 0; i < INGOT_LANES; i++) {
      weights[i * INGOT_GROUP + k] = (int8_t)(random_bits() % 4 ? random_bits() : 128 - random_bits() % 2);
      sums[i] += terms[k] * weights[i * INGOT_GROUP + k];
    }
  }
  const ingot_terms a = ingot_load_terms(terms, count);
  const ingot_weights b = ingot_load_weights(weights);
  CHECK_LANES(ingot_total(ingot_dot(a, b, ingot_dot(a, b, ingot_no_dots()))), 2 * sums[i]);
  free(terms);
}

void check_integers(void) {
  for (int round = 0; round < 2000; round++) {
    check_fixed_point();
    check_dots(round % INGOT_GROUP + 1);
  }
  for (int round = 0; round < 20; round++) {
    CHECK_NARROW(_i8, int8_t)
    CHECK_NARROW(_u8, uint8_t)
    CHECK_NARROW(_i16, int16_t)
  }
}
