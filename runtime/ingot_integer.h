/* The part of ingot_vector.h for quantized models: narrow ints, products in fixed point, and dot products of bytes.
 *
 * A narrow load widens to 32 bits, and a narrow store takes lanes that fit. A dot product adds INGOT_GROUP terms to
 * each lane at once. Its `ingot_terms` are that many values from -128 to 127, the same for all lanes, which lie in
 * memory as `ingot_term`. Its `ingot_weights` are that many int8_t for the first lane, then as many for the next, and
 * so on.
 *
 * An architecture's header gives the primitives, of which ingot_integer_portable.h is the plainest statement. */
#ifndef INGOT_INTEGER_H
#define INGOT_INTEGER_H

typedef int16_t INGOT_MAY_ALIAS ingot_any_i16;

INGOT_INLINE int32_t ingot_read_i16(const int16_t *source) {
  return *(const ingot_any_i16 *)source;
}

INGOT_INLINE void ingot_copy_bytes(void *target, const void *source, size_t bytes) {
#if defined(__GNUC__)
  __builtin_memcpy(target, source, bytes);
#else
  for (size_t i = 0; i < bytes; i++)
    ((unsigned char *)target)[i] = ((const unsigned char *)source)[i];
#endif
}

#if defined(INGOT_AVX2)
#include "ingot_integer_avx2.h"
#elif defined(INGOT_AVX512)
#include "ingot_integer_avx512.h"
#elif defined(INGOT_SSE2) || defined(INGOT_WASM)
#include "ingot_integer_sse2_wasm.h"
#elif defined(INGOT_NEON)
#include "ingot_integer_neon.h"
#elif defined(INGOT_CORTEX_M55)
#include "ingot_integer_cortex_m55.h"
#else
#include "ingot_integer_portable.h"
#endif

INGOT_INLINE ingot_ivec ingot_clamp_i32(ingot_ivec a, int32_t least, int32_t most) {
  return ingot_iminimum(ingot_imaximum(a, ingot_splat_i32(least)), ingot_splat_i32(most));
}

INGOT_INLINE ingot_ivec ingot_ito_int8(ingot_ivec a) {
#ifdef INGOT_SATURATE_INT8
  return INGOT_SATURATE_INT8(a);
#else
  return ingot_clamp_i32(a, INT8_MIN, INT8_MAX);
#endif
}

INGOT_INLINE ingot_ivec ingot_ito_uint8(ingot_ivec a) {
  return ingot_clamp_i32(a, 0, UINT8_MAX);
}

INGOT_INLINE ingot_ivec ingot_ito_int16(ingot_ivec a) {
  return ingot_clamp_i32(a, INT16_MIN, INT16_MAX);
}

/* The int nearest to `x / scale`, up to 2^22. A tie goes to the even side if `away` is 0. A NaN gives 0. */
INGOT_INLINE ingot_ivec ingot_vquantize(ingot_vec x, ingot_vec scale, ingot_vec away) {
  const ingot_vec whole = ingot_splat(12582912.0f), zero = ingot_splat(0); /* floats from 2^23 on have no fraction */
  ingot_vec steps = ingot_at_most(ingot_at_least(ingot_vdiv(x, scale), -4194304.0f), 4194304.0f);
  ingot_vec moved = ingot_vadd(steps, whole), size = ingot_vabs(steps);
  ingot_ivec even = ingot_isub(ingot_bits(moved), ingot_bits(whole));
  ingot_ivec fell_short = ingot_vequal(ingot_vsub(size, ingot_vabs(ingot_vsub(moved, whole))), ingot_splat(0.5f));
  ingot_ivec sign = ingot_ior(ingot_vless(steps, zero), ingot_splat_i32(1));
  ingot_ivec nearest = ingot_iadd(even, ingot_iand(ingot_iand(fell_short, ingot_vless(zero, away)), sign));
  return ingot_iand(nearest, ingot_vequal(steps, steps));
}

#ifndef INGOT_LOAD_PART_i8
#define INGOT_LOAD_PART_i8(source, count) ingot_load_strided_i8(source, 1, count)
#define INGOT_LOAD_PART_u8(source, count) ingot_load_strided_u8(source, 1, count)
#define INGOT_LOAD_PART_i16(source, count) ingot_load_strided_i16(source, 1, count)
#endif

/* Parts of a vector, and lanes that lie apart, go through an array. */
#define INGOT_NARROW_ACCESSES(suffix, type, any_type)                                                                  \
  INGOT_INLINE ingot_ivec ingot_load_strided##suffix(const type *source, ptrdiff_t stride, int count) {                \
    ingot_ivec lanes = ingot_read_lanes(source, (int)sizeof(type), stride, count);                                     \
    ingot_ivec spare = ingot_splat_i32(32 - 8 * (int)sizeof(type));                                                    \
    return (type)-1 < 1 ? ingot_ishift_right(ingot_ishift_left(lanes, spare), spare)                                   \
                        : ingot_iand(lanes, ingot_splat_i32((type)-1));                                                \
  }                                                                                                                    \
  INGOT_INLINE ingot_ivec ingot_load_part##suffix(const type *source, int count) {                                     \
    return count == INGOT_LANES ? ingot_load##suffix(source) : INGOT_LOAD_PART##suffix(source, count);                 \
  }                                                                                                                    \
  INGOT_INLINE void ingot_store_strided##suffix(type *target, ptrdiff_t stride, ingot_ivec a, int count) {             \
    int32_t lanes[INGOT_LANES];                                                                                        \
    ingot_store_i32(lanes, a);                                                                                         \
    INGOT_UNROLL                                                                                                       \
    for (int lane = 0; lane < INGOT_LANES; lane++)                                                                     \
      if (lane < count) ((any_type *)target)[lane * stride] = (type)lanes[lane];                                       \
  }                                                                                                                    \
  INGOT_INLINE void ingot_store_part##suffix(type *target, ingot_ivec a, int count) {                                  \
    type lanes[INGOT_LANES];                                                                                           \
    ingot_store##suffix(lanes, a);                                                                                     \
    ingot_copy_bytes(target, lanes, (size_t)count * sizeof(type));                                                     \
  }

INGOT_NARROW_ACCESSES(_i8, int8_t, int8_t)
INGOT_NARROW_ACCESSES(_u8, uint8_t, uint8_t)
INGOT_NARROW_ACCESSES(_i16, int16_t, ingot_any_i16)

#endif
