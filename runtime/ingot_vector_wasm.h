/* The primitives of ingot_vector.h for WebAssembly with SIMD128. */
#ifndef INGOT_VECTOR_WASM_H
#define INGOT_VECTOR_WASM_H

#include <wasm_simd128.h>

#define INGOT_LANES 4
#define INGOT_LANE_BITS 2

typedef v128_t ingot_vec, ingot_ivec;

/* Making vectors. */

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return wasm_f32x4_splat(value);
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return wasm_i32x4_splat(value);
}

INGOT_INLINE ingot_ivec ingot_four(int32_t a, int32_t b, int32_t c, int32_t d) {
  return wasm_i32x4_make(a, b, c, d);
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return a;
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return a;
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_add(a, b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_sub(a, b);
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return wasm_v128_and(a, b);
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return wasm_v128_or(a, b);
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return wasm_v128_xor(a, b);
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_lt(a, b);
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_eq(a, b);
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return wasm_v128_bitselect(a, b, mask);
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return ingot_from_bits(ingot_iselect(mask, ingot_bits(a), ingot_bits(b)));
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_mul(a, b);
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_max(a, b);
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return wasm_i32x4_min(a, b);
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return wasm_i32x4_shl(a, (uint32_t)count);
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return wasm_u32x4_shr(a, (uint32_t)count);
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return wasm_v128_any_true(mask);
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_add(a, b);
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_sub(a, b);
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_mul(a, b);
}

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_div(a, b);
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return wasm_f32x4_sqrt(a);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_lt(a, b);
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_le(a, b);
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_eq(a, b);
}

INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  return wasm_f32x4_floor(a);
}

/* These four keep a NaN. The first two give their first operand when either is one, and are a single instruction on
 * x86. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return wasm_f32x4_pmax(a, ingot_splat(limit));
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return wasm_f32x4_pmin(a, ingot_splat(limit));
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_max(a, b);
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return wasm_f32x4_min(a, b);
}

/* Memory. The narrow loads give zeros in the other lanes. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return wasm_v128_load(source);
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return wasm_v128_load(source);
}

INGOT_INLINE ingot_ivec ingot_load_64_bits(const void *source) {
  return wasm_v128_load64_zero(source);
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  wasm_v128_store(target, a);
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  wasm_v128_store(target, a);
}

INGOT_INLINE void ingot_store_64_bits(void *target, ingot_ivec a) {
  wasm_v128_store64_lane(target, a, 0);
}

INGOT_INLINE int32_t ingot_first_lane(ingot_ivec a) {
  return wasm_i32x4_extract_lane(a, 0);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return wasm_f32x4_convert_i32x4(a);
}

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  return ingot_iselect(ingot_vless(a, ingot_splat(2147483648.0f)), wasm_i32x4_trunc_sat_f32x4(a),
                       ingot_splat_i32(INT32_MIN));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return wasm_u32x4_load16x4(source);
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  ingot_store_64_bits(target, wasm_u16x8_narrow_i32x4(a, a));
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  return distance == 2 ? wasm_i32x4_shuffle(a, a, 2, 3, 0, 1) : wasm_i32x4_shuffle(a, a, 1, 0, 3, 2);
}

INGOT_INLINE ingot_vec ingot_zip_low(ingot_vec a, ingot_vec b) {
  return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5);
}

INGOT_INLINE ingot_vec ingot_zip_high(ingot_vec a, ingot_vec b) {
  return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7);
}

#include "ingot_four_lanes.h"

#endif
