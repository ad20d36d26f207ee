/* The primitives of ingot_vector.h for SSE2, which every x86-64 has. */
#ifndef INGOT_VECTOR_SSE2_H
#define INGOT_VECTOR_SSE2_H

#include <emmintrin.h>

#define INGOT_LANES 4
#define INGOT_LANE_BITS 2

typedef __m128 ingot_vec;
typedef __m128i ingot_ivec;

/* Making vectors. */

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return _mm_set1_ps(value);
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return _mm_set1_epi32(value);
}

INGOT_INLINE ingot_ivec ingot_four(int32_t a, int32_t b, int32_t c, int32_t d) {
  return _mm_setr_epi32(a, b, c, d);
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return _mm_castps_si128(a);
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return _mm_castsi128_ps(a);
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return _mm_add_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return _mm_sub_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return _mm_and_si128(a, b);
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return _mm_or_si128(a, b);
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return _mm_xor_si128(a, b);
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return _mm_cmplt_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return _mm_cmpeq_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return _mm_or_si128(_mm_and_si128(mask, a), _mm_andnot_si128(mask, b));
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return ingot_from_bits(ingot_iselect(mask, ingot_bits(a), ingot_bits(b)));
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  ingot_ivec even = _mm_mul_epu32(a, b), odd = _mm_mul_epu32(_mm_srli_epi64(a, 32), _mm_srli_epi64(b, 32));
  return _mm_unpacklo_epi32(_mm_shuffle_epi32(even, 0x08), _mm_shuffle_epi32(odd, 0x08));
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return ingot_iselect(ingot_iless(a, b), b, a);
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return ingot_iselect(ingot_iless(a, b), a, b);
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return _mm_slli_epi32(a, count);
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return _mm_srli_epi32(a, count);
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return _mm_movemask_epi8(mask) != 0;
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return _mm_add_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return _mm_sub_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return _mm_mul_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return _mm_div_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return _mm_sqrt_ps(a);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm_cmplt_ps(a, b));
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm_cmple_ps(a, b));
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm_cmpeq_ps(a, b));
}

/* Floats from 2^23 on have no fraction. The sign is put back for the sake of -0. */
INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  ingot_vec sign = ingot_splat(-0.0f), whole = _mm_cvtepi32_ps(_mm_cvttps_epi32(a));
  whole = _mm_sub_ps(whole, _mm_and_ps(_mm_cmplt_ps(a, whole), ingot_splat(1.0f)));
  whole = _mm_or_ps(whole, _mm_and_ps(a, sign));
  return ingot_vselect(ingot_vless(_mm_andnot_ps(sign, a), ingot_splat(8388608.0f)), whole, a);
}

/* These four keep a NaN. The instructions give their second operand when either is one. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return _mm_max_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return _mm_min_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return _mm_or_ps(_mm_max_ps(a, b), _mm_cmpunord_ps(a, a));
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return _mm_or_ps(_mm_min_ps(a, b), _mm_cmpunord_ps(a, a));
}

/* Memory. The narrow loads give zeros in the other lanes. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return _mm_loadu_ps(source);
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return _mm_loadu_si128((const void *)source);
}

INGOT_INLINE ingot_ivec ingot_load_64_bits(const void *source) {
  return _mm_loadl_epi64(source);
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  _mm_storeu_ps(target, a);
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  _mm_storeu_si128((void *)target, a);
}

INGOT_INLINE void ingot_store_64_bits(void *target, ingot_ivec a) {
  _mm_storel_epi64(target, a);
}

INGOT_INLINE int32_t ingot_first_lane(ingot_ivec a) {
  return _mm_cvtsi128_si32(a);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return _mm_cvtepi32_ps(a);
}

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  /* Some compilers fold a constant out of range to another value than the instruction gives. */
  ingot_vec limit = ingot_splat(2147483648.0f), least = ingot_splat(-2147483648.0f);
  return _mm_cvttps_epi32(ingot_vselect(ingot_vless(a, limit), _mm_max_ps(a, least), least));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return _mm_unpacklo_epi16(ingot_load_64_bits(source), _mm_setzero_si128());
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  a = _mm_srai_epi32(_mm_slli_epi32(a, 16), 16);
  ingot_store_64_bits(target, _mm_packs_epi32(a, a));
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  return distance == 2 ? _mm_shuffle_ps(a, a, 0x4e) : _mm_shuffle_ps(a, a, 0xb1);
}

INGOT_INLINE ingot_vec ingot_zip_low(ingot_vec a, ingot_vec b) {
  return _mm_unpacklo_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_zip_high(ingot_vec a, ingot_vec b) {
  return _mm_unpackhi_ps(a, b);
}

#include "ingot_four_lanes.h"

#endif
