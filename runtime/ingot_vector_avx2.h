/* The primitives of ingot_vector.h for x86 with AVX2, FMA and F16C. */
#ifndef INGOT_VECTOR_AVX2_H
#define INGOT_VECTOR_AVX2_H

/* All of immintrin.h takes longer to parse than a small model takes to compile, so only the parts in use are read.
 * They check for its include guard, which is lent to them; including it later still works. */
#if defined(__GNUC__) && !defined(_IMMINTRIN_H_INCLUDED) && !defined(__IMMINTRIN_H)
#include <smmintrin.h>
#define _IMMINTRIN_H_INCLUDED /* NOLINT: gcc's */
#define __IMMINTRIN_H         /* NOLINT: clang's */
#include <avxintrin.h>

#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#undef _IMMINTRIN_H_INCLUDED
#undef __IMMINTRIN_H
#else
#include <immintrin.h>
#endif

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#define INGOT_VECTOR_END INGOT_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,fma,f16c")
#define INGOT_VECTOR_END INGOT_PRAGMA(GCC pop_options)
#endif

#define INGOT_LANES 8
#define INGOT_LANE_BITS 3

typedef __m256 ingot_vec;
typedef __m256i ingot_ivec;

/* Making vectors. */

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return _mm256_set1_ps(value);
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return _mm256_set1_epi32(value);
}

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return _mm256_castps_si256(a);
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return _mm256_castsi256_ps(a);
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return _mm256_add_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return _mm256_sub_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return _mm256_mul_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return _mm256_div_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vfma(ingot_vec a, ingot_vec b, ingot_vec c) {
  return _mm256_fmadd_ps(a, b, c);
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return _mm256_sqrt_ps(a);
}

INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  return _mm256_floor_ps(a);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return ingot_bits(_mm256_cmp_ps(a, b, _CMP_EQ_OQ));
}

/* These four keep a NaN. The instructions give their second operand when either is one. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return _mm256_max_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return _mm256_min_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return _mm256_or_ps(_mm256_min_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return _mm256_add_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return _mm256_sub_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return _mm256_mullo_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return _mm256_max_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return _mm256_min_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return _mm256_and_si256(a, b);
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return _mm256_or_si256(a, b);
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return _mm256_xor_si256(a, b);
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return _mm256_cmpgt_epi32(b, a);
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return _mm256_cmpeq_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return _mm256_slli_epi32(a, count);
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return _mm256_srli_epi32(a, count);
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return _mm256_blendv_epi8(b, a, mask);
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return _mm256_blendv_ps(b, a, ingot_from_bits(mask));
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return _mm256_movemask_ps(ingot_from_bits(mask)) != 0;
}

/* Memory. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return _mm256_loadu_ps(source);
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return _mm256_loadu_si256((const void *)source);
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  _mm256_storeu_ps(target, a);
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  _mm256_storeu_si256((void *)target, a);
}

INGOT_INLINE ingot_ivec ingot_read_pair(const void *source, int size, ptrdiff_t stride, int count, int lane) {
  return _mm256_blend_epi32(_mm256_set1_epi32(ingot_read_lane(source, size, stride, count, lane)),
                            _mm256_set1_epi32(ingot_read_lane(source, size, stride, count, lane + 1)), 0xaa);
}

/* Not _mm256_setr_epi32: where only a pragma enables AVX, gcc builds that on the stack, at ten times the cost. */
INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  ingot_ivec low = _mm256_blend_epi32(ingot_read_pair(source, size, stride, count, 0),
                                      ingot_read_pair(source, size, stride, count, 2), 0xcc);
  ingot_ivec high = _mm256_blend_epi32(ingot_read_pair(source, size, stride, count, 4),
                                       ingot_read_pair(source, size, stride, count, 6), 0xcc);
  return _mm256_blend_epi32(low, high, 0xf0);
}

/* Parts move in pieces of four, two and one: masked stores are slow on AMD, and a load in the same pieces can be
 * served from stores that are still in flight. */
INGOT_INLINE __m128i ingot_load_up_to_four(const int32_t *source, int count) {
  if (count == 4) return _mm_loadu_si128((const void *)source);
  if (count == 1) return _mm_cvtsi32_si128(*(const ingot_any_i32 *)source);
  __m128i pair = _mm_loadl_epi64((const void *)source);
  return count == 2 ? pair : _mm_insert_epi32(pair, ((const ingot_any_i32 *)source)[2], 2);
}

INGOT_INLINE void ingot_store_up_to_four(int32_t *target, __m128i a, int count) {
  if (count == 4)
    _mm_storeu_si128((void *)target, a);
  else if (count == 1)
    *(ingot_any_i32 *)target = _mm_cvtsi128_si32(a);
  else
    _mm_storel_epi64((void *)target, a);
  if (count == 3) ((ingot_any_i32 *)target)[2] = _mm_extract_epi32(a, 2);
}

INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  if (count == INGOT_LANES) return ingot_load_i32(source);
  if (count <= 4) return _mm256_inserti128_si256(_mm256_setzero_si256(), ingot_load_up_to_four(source, count), 0);
  __m256i low = _mm256_castsi128_si256(ingot_load_up_to_four(source, 4));
  return _mm256_inserti128_si256(low, ingot_load_up_to_four(source + 4, count - 4), 1);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  if (count == INGOT_LANES) {
    ingot_store_i32(target, a);
    return;
  }
  ingot_store_up_to_four(target, _mm256_castsi256_si128(a), count < 4 ? count : 4);
  if (count > 4) ingot_store_up_to_four(target + 4, _mm256_extracti128_si256(a, 1), count - 4);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return _mm256_cvtepi32_ps(a);
}

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  /* Some compilers fold a constant out of range to another value than the instruction gives. */
  ingot_vec limit = ingot_splat(2147483648.0f), least = ingot_splat(-2147483648.0f);
  return _mm256_cvttps_epi32(ingot_vselect(ingot_vless(a, limit), _mm256_max_ps(a, least), least));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  _mm_storeu_si128((void *)target, _mm_packus_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)));
}

INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const void *)source));
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  _mm_storeu_si128((void *)target, _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  if (distance == 4) return _mm256_permute2f128_ps(a, a, 1);
  return distance == 2 ? _mm256_permute_ps(a, 0x4e) : _mm256_permute_ps(a, 0xb1);
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  ingot_vec pairs[8], fours[8];
  INGOT_UNROLL
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  INGOT_UNROLL
  for (int i = 0; i < 8; i += 4) {
    fours[i] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0x44);
    fours[i + 1] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0xee);
    fours[i + 2] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0x44);
    fours[i + 3] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0xee);
  }
  INGOT_UNROLL
  for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_insertf128_ps(fours[i], _mm256_castps256_ps128(fours[i + 4]), 1);
    rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
  }
}

#endif
