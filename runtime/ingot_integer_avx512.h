/* The primitives of ingot_integer.h for AVX-512. */
#ifndef INGOT_INTEGER_AVX512_H
#define INGOT_INTEGER_AVX512_H

#ifdef INGOT_SIMDE
/* SIMDe 0.7 lacks these instructions, so the tests take them lane by lane. */
#define INGOT_BY_LANES(name, result_type, result_lane, type, lane_type, count, expression)                             \
  INGOT_OUTLINE result_type name(type first, type second) {                                                            \
    lane_type a[count], b[count];                                                                                      \
    result_lane lanes[INGOT_LANES];                                                                                    \
    result_type result;                                                                                                \
    memcpy(a, &first, sizeof a);                                                                                       \
    memcpy(b, &second, sizeof b);                                                                                      \
    for (int i = 0; i < INGOT_LANES; i++)                                                                              \
      lanes[i] = (result_lane)(expression);                                                                            \
    memcpy(&result, lanes, sizeof lanes);                                                                              \
    return result;                                                                                                     \
  }
INGOT_BY_LANES(ingot_widen_i8, ingot_ivec, int32_t, __m128i, int8_t, 16, a[i])
INGOT_BY_LANES(ingot_widen_u8, ingot_ivec, int32_t, __m128i, uint8_t, 16, a[i])
INGOT_BY_LANES(ingot_widen_i16, ingot_ivec, int32_t, __m256i, int16_t, 16, a[i])
INGOT_BY_LANES(ingot_cut_i8, __m128i, uint8_t, ingot_ivec, int32_t, 16, a[i])
INGOT_BY_LANES(ingot_cut_i16, __m256i, uint16_t, ingot_ivec, int32_t, 16, a[i])
INGOT_BY_LANES(ingot_shift_signed, ingot_ivec, int32_t, ingot_ivec, int32_t, 16,
               a[i] >> ((uint32_t)b[i] < 31 ? b[i] : 31))
INGOT_BY_LANES(ingot_add_products, ingot_ivec, int32_t, ingot_ivec, int16_t, 32,
               a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1])
#undef _mm512_madd_epi16
#define _mm512_cvtepi8_epi32(a) ingot_widen_i8(a, a)
#define _mm512_cvtepu8_epi32(a) ingot_widen_u8(a, a)
#define _mm512_cvtepi16_epi32(a) ingot_widen_i16(a, a)
#define _mm512_cvtepi32_epi8(a) ingot_cut_i8(a, a)
#define _mm512_cvtepi32_epi16(a) ingot_cut_i16(a, a)
#define _mm512_srav_epi32 ingot_shift_signed
#define _mm512_madd_epi16 ingot_add_products
#endif

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return _mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  return _mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)source));
}

INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  _mm_storeu_si128((void *)target, _mm512_cvtepi32_epi8(a));
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  _mm_storeu_si128((void *)target, _mm512_cvtepi32_epi8(a));
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  _mm256_storeu_si256((void *)target, _mm512_cvtepi32_epi16(a));
}

#ifndef INGOT_SIMDE
#define INGOT_PART_MASK(count) ((__mmask16)((1u << (count)) - 1))
#define INGOT_LOAD_PART_i8(source, count) _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(INGOT_PART_MASK(count), source))
#define INGOT_LOAD_PART_u8(source, count) _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(INGOT_PART_MASK(count), source))
#define INGOT_LOAD_PART_i16(source, count)                                                                             \
  _mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(INGOT_PART_MASK(count), source))
#endif

INGOT_INLINE ingot_ivec ingot_ishift_left(ingot_ivec a, ingot_ivec count) {
  return _mm512_sllv_epi32(a, count);
}

INGOT_INLINE ingot_ivec ingot_ishift_right(ingot_ivec a, ingot_ivec count) {
  return _mm512_srav_epi32(a, count);
}

/* The even lanes and the odd ones make their 64-bit products in turn. */
INGOT_INLINE ingot_ivec ingot_multiply_fractions(ingot_ivec a, ingot_ivec b, int rounds) {
  ingot_ivec even = _mm512_mul_epi32(a, b), odd = _mm512_mul_epi32(_mm512_srli_epi64(a, 32), _mm512_srli_epi64(b, 32));
  if (rounds) {
    even = _mm512_add_epi64(even, _mm512_set1_epi64(1 << 30));
    odd = _mm512_add_epi64(odd, _mm512_set1_epi64(1 << 30));
  }
  even = _mm512_srli_epi64(even, 31);
  odd = _mm512_add_epi64(odd, odd);
  return _mm512_mask_blend_epi32(0xaaaa, even, odd);
}

INGOT_INLINE ingot_ivec ingot_imul_floor(ingot_ivec a, ingot_ivec b) {
  return ingot_multiply_fractions(a, b, 0);
}

INGOT_INLINE ingot_ivec ingot_imul_round(ingot_ivec a, ingot_ivec b) {
  return ingot_multiply_fractions(a, b, 1);
}

typedef ingot_ivec ingot_terms, ingot_weights, ingot_dots;

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return ingot_splat_i32(0);
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return dots;
}

#ifdef INGOT_AVX512_VNNI
#include "ingot_integer_avx512_vnni.h"
#else
/* Dot products are of 16-bit pairs, since the instruction for bytes saturates. */
#define INGOT_GROUP 2

typedef int16_t ingot_term;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  int32_t pair = *(const ingot_any_i16 *)source;
  if (count == 2) ingot_copy_bytes(&pair, source, sizeof pair);
  return ingot_splat_i32(pair);
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)source));
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  c = ingot_iadd(c, _mm512_madd_epi16(a, b));
#if defined(__GNUC__) && !defined(INGOT_SIMDE) /* left to regroup the sums, a compiler runs out of registers */
  __asm__("" : "+v"(c));
#endif
  return c;
}

#endif

#endif
