/* The primitives of ingot_vector.h for x86 with AVX-512 F, DQ, BW and VL. With INGOT_SIMDE defined they run on any CPU,
 * through SIMDe. */
#ifndef INGOT_VECTOR_AVX512_H
#define INGOT_VECTOR_AVX512_H

#ifdef INGOT_SIMDE
#pragma GCC diagnostic ignored "-Wpsabi"
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <string.h>
#else
#include <immintrin.h>
#if defined(__clang__)
#ifdef INGOT_AVX512_VNNI
#define INGOT_AND_VNNI ",avx512vnni"
#else
#define INGOT_AND_VNNI ""
#endif
#if __clang_major__ >= 18 && __clang_major__ <= 21 &&                                                                  \
    !defined(__apple_build_version__) /* where 512 bits are a feature */
#define INGOT_AND_WIDTH ",evex512"
#else
#define INGOT_AND_WIDTH ""
#endif
#pragma clang attribute push(                                                                                          \
    __attribute__((target("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl" INGOT_AND_VNNI INGOT_AND_WIDTH))),        \
    apply_to = function)
#define INGOT_VECTOR_END INGOT_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl")
#define INGOT_VECTOR_END INGOT_PRAGMA(GCC pop_options)
#endif
#endif

#define INGOT_LANES 16
#define INGOT_LANE_BITS 4

typedef __m512 ingot_vec;
typedef __m512i ingot_ivec;

/* Making vectors. */

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return _mm512_set1_ps(value);
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return _mm512_set1_epi32(value);
}

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return _mm512_castps_si512(a);
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return _mm512_castsi512_ps(a);
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return _mm512_add_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return _mm512_sub_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return _mm512_mul_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return _mm512_div_ps(a, b);
}

INGOT_INLINE ingot_vec ingot_vfma(ingot_vec a, ingot_vec b, ingot_vec c) {
  return _mm512_fmadd_ps(a, b, c);
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return _mm512_sqrt_ps(a);
}

INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEG_INF);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return _mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ));
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return _mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ));
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return _mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ));
}

/* These four keep a NaN. The instructions give their second operand when either is one. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return _mm512_max_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return _mm512_min_ps(ingot_splat(limit), a);
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return _mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return _mm512_add_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return _mm512_sub_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return _mm512_mullo_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return _mm512_max_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return _mm512_min_epi32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return _mm512_and_si512(a, b);
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return _mm512_or_si512(a, b);
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return _mm512_xor_si512(a, b);
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(b, a));
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return _mm512_movm_epi32(_mm512_cmpeq_epi32_mask(a, b));
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return _mm512_sllv_epi32(a, ingot_splat_i32(count));
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return _mm512_srlv_epi32(a, ingot_splat_i32(count));
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return _mm512_ternarylogic_epi32(mask, a, b, 0xca); /* the truth table of mask ? a : b */
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return ingot_from_bits(ingot_iselect(mask, ingot_bits(a), ingot_bits(b)));
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return _mm512_test_epi32_mask(mask, mask) != 0;
}

/* Memory. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return _mm512_loadu_ps(source);
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return _mm512_loadu_si512(source);
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  _mm512_storeu_ps(target, a);
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  _mm512_storeu_si512(target, a);
}

/* Not _mm512_setr_epi32: where only a pragma enables AVX-512, gcc builds that on the stack. */
INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  ingot_ivec lanes = _mm512_setzero_si512();
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    if (lane < count)
      lanes = _mm512_mask_set1_epi32(lanes, (uint16_t)(1u << lane), ingot_read_lane(source, size, stride, count, lane));
  return lanes;
}

#ifndef INGOT_SIMDE
INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  return _mm512_maskz_loadu_epi32((__mmask16)((1u << count) - 1), source);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  _mm512_mask_storeu_epi32(target, (__mmask16)((1u << count) - 1), a);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return _mm512_cvtepi32_ps(a);
}

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  /* Some compilers fold a constant out of range to another value than the instruction gives. */
  ingot_vec limit = ingot_splat(2147483648.0f), least = ingot_splat(-2147483648.0f);
  return _mm512_cvttps_epi32(_mm512_mask_max_ps(least, _mm512_cmp_ps_mask(a, limit, _CMP_LT_OQ), a, least));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)source));
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  _mm256_storeu_si256((void *)target, _mm512_cvtepi32_epi16(a));
}

INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)source));
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  _mm256_storeu_si256((void *)target, _mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT));
}

#else
/* The same, lane by lane: SIMDe 0.7 lacks those instructions. */

INGOT_OUTLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  return ingot_read_lanes(source, 4, 1, count);
}

INGOT_OUTLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  memcpy(target, &a, (size_t)count * sizeof *target);
}

INGOT_OUTLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  int32_t ints[INGOT_LANES];
  float lanes[INGOT_LANES];
  ingot_store_i32(ints, a);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    lanes[lane] = (float)ints[lane];
  return ingot_load(lanes);
}

INGOT_OUTLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  float floats[INGOT_LANES];
  int32_t lanes[INGOT_LANES];
  ingot_store(floats, a);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    lanes[lane] = fabsf(floats[lane]) < 2147483648.0f ? (int32_t)floats[lane] : INT32_MIN;
  return ingot_load_i32(lanes);
}

INGOT_OUTLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return ingot_read_lanes(source, 2, 1, INGOT_LANES);
}

INGOT_OUTLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  int32_t lanes[INGOT_LANES];
  ingot_store_i32(lanes, a);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    ((ingot_any_u16 *)target)[lane] = (uint16_t)lanes[lane];
}

INGOT_OUTLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  float lanes[INGOT_LANES];
  for (int lane = 0; lane < INGOT_LANES; lane++)
    lanes[lane] = ingot_f16_to_float(((const ingot_any_u16 *)source)[lane]);
  return ingot_load(lanes);
}

INGOT_OUTLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  float lanes[INGOT_LANES];
  ingot_store(lanes, a);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    ((ingot_any_u16 *)target)[lane] = ingot_float_to_f16(lanes[lane]);
}

#endif

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  return _mm512_permutexvar_ps(ingot_ixor(ingot_lane_index(), ingot_splat_i32(distance)), a);
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  /* Interleaving the first half of the rows with the second rotates an element's 8-bit index by one place. */
  ingot_ivec low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  ingot_ivec high = ingot_iadd(low, ingot_splat_i32(8));
  INGOT_UNROLL
  for (int round = 0; round < INGOT_LANE_BITS; round++) {
    ingot_vec next[16];
    INGOT_UNROLL
    for (int i = 0; i < 16; i++)
      next[i] = _mm512_permutex2var_ps(rows[i / 2], i % 2 ? high : low, rows[i / 2 + 8]);
    INGOT_UNROLL
    for (int i = 0; i < 16; i++)
      rows[i] = next[i];
  }
}

#endif
