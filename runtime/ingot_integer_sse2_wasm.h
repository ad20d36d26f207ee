/* The primitives of ingot_integer.h for SSE2 and WebAssembly. */
#ifndef INGOT_INTEGER_SSE2_WASM_H
#define INGOT_INTEGER_SSE2_WASM_H

#ifdef INGOT_SSE2
/* Each of these widens the low half of a vector, with its sign. */

INGOT_INLINE ingot_ivec ingot_widen_i8(ingot_ivec a) {
  return _mm_srai_epi16(_mm_unpacklo_epi8(a, a), 8);
}

INGOT_INLINE ingot_ivec ingot_widen_i16(ingot_ivec a) {
  return _mm_srai_epi32(_mm_unpacklo_epi16(a, a), 16);
}

/* These narrow all lanes to half their width. */

INGOT_INLINE ingot_ivec ingot_narrow_i32(ingot_ivec a) {
  return _mm_packs_epi32(a, a);
}

INGOT_INLINE ingot_ivec ingot_narrow_i16(ingot_ivec a, int is_signed) {
  return is_signed ? _mm_packs_epi16(a, a) : _mm_packus_epi16(a, a);
}

INGOT_INLINE ingot_ivec ingot_multiply_pairs(ingot_ivec a, ingot_ivec b) {
  return _mm_madd_epi16(a, b);
}
#else
INGOT_INLINE ingot_ivec ingot_widen_i8(ingot_ivec a) {
  return wasm_i16x8_extend_low_i8x16(a);
}

INGOT_INLINE ingot_ivec ingot_widen_i16(ingot_ivec a) {
  return wasm_i32x4_extend_low_i16x8(a);
}

INGOT_INLINE ingot_ivec ingot_narrow_i32(ingot_ivec a) {
  return wasm_i16x8_narrow_i32x4(a, a);
}

INGOT_INLINE ingot_ivec ingot_narrow_i16(ingot_ivec a, int is_signed) {
  return is_signed ? wasm_i8x16_narrow_i16x8(a, a) : wasm_u8x16_narrow_i16x8(a, a);
}

INGOT_INLINE ingot_ivec ingot_multiply_pairs(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_dot_i16x8(a, b);
}
#endif

INGOT_INLINE ingot_ivec ingot_load_32_bits(const void *source) {
  int32_t bits;
  ingot_copy_bytes(&bits, source, sizeof bits);
  return ingot_splat_i32(bits);
}

INGOT_INLINE void ingot_store_32_bits(void *target, ingot_ivec a) {
  int32_t bits = ingot_first_lane(a);
  ingot_copy_bytes(target, &bits, sizeof bits);
}

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return ingot_widen_i16(ingot_widen_i8(ingot_load_32_bits(source)));
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  return ingot_iand(ingot_load_i8((const int8_t *)source), ingot_splat_i32(UINT8_MAX));
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  return ingot_widen_i16(ingot_load_64_bits(source));
}

INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  ingot_store_32_bits(target, ingot_narrow_i16(ingot_narrow_i32(a), 1));
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  ingot_store_32_bits(target, ingot_narrow_i16(ingot_narrow_i32(a), 0));
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  ingot_store_64_bits(target, ingot_narrow_i32(a));
}

/* Neither has shifts by a count for each lane, and SSE2 has no signed product of 64 bits. */

#define INGOT_BY_LANES(name)                                                                                           \
  INGOT_INLINE ingot_ivec ingot_##name(ingot_ivec a, ingot_ivec b) {                                                   \
    int32_t x[INGOT_LANES], y[INGOT_LANES];                                                                            \
    ingot_store_i32(x, a);                                                                                             \
    ingot_store_i32(y, b);                                                                                             \
    return ingot_four(ingot_lane_##name(x[0], y[0]), ingot_lane_##name(x[1], y[1]), ingot_lane_##name(x[2], y[2]),     \
                      ingot_lane_##name(x[3], y[3]));                                                                  \
  }

INGOT_INLINE int32_t ingot_lane_ishift_left(int32_t a, int32_t b) {
  return (uint32_t)b < 32 ? (int32_t)((uint32_t)a << b) : 0;
}
INGOT_BY_LANES(ishift_left)

INGOT_INLINE int32_t ingot_lane_ishift_right(int32_t a, int32_t b) {
  return a >> ((uint32_t)b < 31 ? b : 31);
}
INGOT_BY_LANES(ishift_right)

INGOT_INLINE int32_t ingot_lane_imul_floor(int32_t a, int32_t b) {
  return (int32_t)((int64_t)a * b >> 31);
}
INGOT_BY_LANES(imul_floor)

INGOT_INLINE int32_t ingot_lane_imul_round(int32_t a, int32_t b) {
  return (int32_t)(((int64_t)a * b + (INT64_C(1) << 30)) >> 31);
}
INGOT_BY_LANES(imul_round)

/* Dot products are of 16-bit pairs. */

#define INGOT_GROUP 2

typedef int16_t ingot_term;
typedef ingot_ivec ingot_terms, ingot_weights, ingot_dots;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  return count == 2 ? ingot_load_32_bits(source) : ingot_splat_i32(ingot_read_i16(source));
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return ingot_widen_i8(ingot_load_64_bits(source));
}

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return ingot_splat_i32(0);
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  return ingot_iadd(c, ingot_multiply_pairs(a, b));
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return dots;
}

#endif
