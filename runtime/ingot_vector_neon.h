/* The primitives of ingot_vector.h for AArch64. */
#ifndef INGOT_VECTOR_NEON_H
#define INGOT_VECTOR_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "ingot_arm_vector.h"

/* Making vectors. */

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  static const int32_t index[INGOT_LANES] = {0, 1, 2, 3};
  return vld1q_s32(index);
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return vdivq_f32(a, b);
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return vsqrtq_f32(a);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return vreinterpretq_s32_u32(vcltq_f32(a, b));
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return vreinterpretq_s32_u32(vcleq_f32(a, b));
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return vreinterpretq_s32_u32(vceqq_f32(a, b));
}

/* These four keep a NaN. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return vmaxq_f32(a, ingot_splat(limit));
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return vminq_f32(a, ingot_splat(limit));
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return vmaxq_f32(a, b);
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return vminq_f32(a, b);
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return vaddq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return vsubq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return vmulq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return vreinterpretq_s32_u32(vcltq_s32(a, b));
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return vreinterpretq_s32_u32(vceqq_s32(a, b));
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return vshlq_s32(a, vdupq_n_s32(count));
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vdupq_n_s32(-count)));
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return vbslq_s32(vreinterpretq_u32_s32(mask), a, b);
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return vbslq_f32(vreinterpretq_u32_s32(mask), a, b);
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return vminvq_s32(mask) != 0;
}

/* Memory. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  float32x4_t a;
  memcpy(&a, source, sizeof a);
  return a;
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  int32x4_t a;
  memcpy(&a, source, sizeof a);
  return a;
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  memcpy(target, &a, sizeof a);
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  memcpy(target, &a, sizeof a);
}

INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  int32x4_t a = vsetq_lane_s32(ingot_read_lane(source, size, stride, count, 0), vdupq_n_s32(0), 0);
  a = vsetq_lane_s32(ingot_read_lane(source, size, stride, count, 1), a, 1);
  a = vsetq_lane_s32(ingot_read_lane(source, size, stride, count, 2), a, 2);
  return vsetq_lane_s32(ingot_read_lane(source, size, stride, count, 3), a, 3);
}

INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  return count == INGOT_LANES ? ingot_load_i32(source) : ingot_read_lanes(source, 4, 1, count);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  int32x2_t pair = vget_low_s32(a);
  if (count == 4)
    ingot_store_i32(target, a);
  else if (count == 1)
    *(ingot_any_i32 *)target = vgetq_lane_s32(a, 0);
  else
    memcpy(target, &pair, sizeof pair);
  if (count == 3) ((ingot_any_i32 *)target)[2] = vgetq_lane_s32(a, 2);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  return vbslq_s32(vcaltq_f32(a, ingot_splat(2147483648.0f)), vcvtq_s32_f32(a), ingot_splat_i32(INT32_MIN));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  uint16x4_t halves;
  memcpy(&halves, source, sizeof halves);
  return vreinterpretq_s32_u32(vmovl_u16(halves));
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  int16x4_t halves = vmovn_s32(a);
  memcpy(target, &halves, sizeof halves);
}

INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  float16x4_t halves;
  memcpy(&halves, source, sizeof halves);
  return vcvt_f32_f16(halves);
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  float16x4_t halves = vcvt_f16_f32(a);
  memcpy(target, &halves, sizeof halves);
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  return distance == 2 ? vextq_f32(a, a, 2) : vrev64q_f32(a);
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  ingot_vec even_low = vzip1q_f32(rows[0], rows[2]), even_high = vzip2q_f32(rows[0], rows[2]);
  ingot_vec odd_low = vzip1q_f32(rows[1], rows[3]), odd_high = vzip2q_f32(rows[1], rows[3]);
  rows[0] = vzip1q_f32(even_low, odd_low);
  rows[1] = vzip2q_f32(even_low, odd_low);
  rows[2] = vzip1q_f32(even_high, odd_high);
  rows[3] = vzip2q_f32(even_high, odd_high);
}

#endif
