/* The primitives of ingot_integer.h for AVX2. */
#ifndef INGOT_INTEGER_AVX2_H
#define INGOT_INTEGER_AVX2_H

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)source));
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)source));
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  return _mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE __m128i ingot_halves(ingot_ivec a) {
  return _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
}

INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  _mm_storel_epi64((void *)target, _mm_packs_epi16(ingot_halves(a), ingot_halves(a)));
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  _mm_storel_epi64((void *)target, _mm_packus_epi16(ingot_halves(a), ingot_halves(a)));
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  _mm_storeu_si128((void *)target, ingot_halves(a));
}

INGOT_INLINE ingot_ivec ingot_ishift_left(ingot_ivec a, ingot_ivec count) {
  return _mm256_sllv_epi32(a, count);
}

INGOT_INLINE ingot_ivec ingot_ishift_right(ingot_ivec a, ingot_ivec count) {
  return _mm256_srav_epi32(a, count);
}

/* The even lanes and the odd ones make their 64-bit products in turn. */
INGOT_INLINE ingot_ivec ingot_multiply_fractions(ingot_ivec a, ingot_ivec b, int rounds) {
  ingot_ivec even = _mm256_mul_epi32(a, b), odd = _mm256_mul_epi32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
  if (rounds) {
    even = _mm256_add_epi64(even, _mm256_set1_epi64x(1 << 30));
    odd = _mm256_add_epi64(odd, _mm256_set1_epi64x(1 << 30));
  }
  even = _mm256_srli_epi64(even, 31);
  odd = _mm256_add_epi64(odd, odd);
  return _mm256_blend_epi32(even, odd, 0xaa);
}

INGOT_INLINE ingot_ivec ingot_imul_floor(ingot_ivec a, ingot_ivec b) {
  return ingot_multiply_fractions(a, b, 0);
}

INGOT_INLINE ingot_ivec ingot_imul_round(ingot_ivec a, ingot_ivec b) {
  return ingot_multiply_fractions(a, b, 1);
}

/* Dot products are of 16-bit pairs, since the instruction for bytes saturates. */

#define INGOT_GROUP 2

typedef int16_t ingot_term;
typedef ingot_ivec ingot_terms, ingot_weights, ingot_dots;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  int32_t pair = *(const ingot_any_i16 *)source;
  if (count == 2) ingot_copy_bytes(&pair, source, sizeof pair);
  return ingot_splat_i32(pair);
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return ingot_splat_i32(0);
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  c = ingot_iadd(c, _mm256_madd_epi16(a, b));
#ifdef __GNUC__ /* left to regroup the sums, a compiler runs out of registers */
  __asm__("" : "+x"(c));
#endif
  return c;
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return dots;
}

#endif
