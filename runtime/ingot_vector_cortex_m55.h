/* The primitives of ingot_vector.h for Helium, as the Cortex-M55 and M85 have it. Its floats never are denormal. */
#ifndef INGOT_VECTOR_CORTEX_M55_H
#define INGOT_VECTOR_CORTEX_M55_H

#if !defined(__ARM_FEATURE_MVE) || !(__ARM_FEATURE_MVE & 2) || defined(__ARM_BIG_ENDIAN)
#error "This model was built with --arch cortex-m55: compile it with -mcpu=cortex-m55 -mfloat-abi=hard, or the like"
#endif

#include <arm_mve.h>

#include "ingot_arm_vector.h"

/* For loads and stores, since the intrinsics assume that memory keeps its type. */
typedef int32_t __attribute__((vector_size(16), aligned(4), may_alias)) ingot_any_ivec;

/* Making vectors. */

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  return vreinterpretq_s32_u32(vidupq_n_u32(0, 1));
}

/* gcc 12 fails when it tries to fold a predicate, so none is let through to it. */
INGOT_INLINE mve_pred16_t ingot_hidden(mve_pred16_t lanes) {
  __asm__("" : "+r"(lanes));
  return lanes;
}

INGOT_INLINE ingot_ivec ingot_mask(mve_pred16_t lanes) {
  return vpselq_s32(vdupq_n_s32(-1), vdupq_n_s32(0), ingot_hidden(lanes));
}

/* Floats. There are no vector instructions to divide or to take a root. */

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return (ingot_vec){a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]};
}

INGOT_INLINE float ingot_root(float a) {
  __asm__("vsqrt.f32 %0, %0" : "+t"(a));
  return a;
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return (ingot_vec){ingot_root(a[0]), ingot_root(a[1]), ingot_root(a[2]), ingot_root(a[3])};
}

/* The instructions for "less" are true of a NaN. */

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return ingot_mask(vcmpgtq_f32(b, a));
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return ingot_mask(vcmpgeq_f32(b, a));
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return ingot_mask(vcmpeqq_f32(a, b));
}

/* These four keep a NaN. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return vpselq_f32(ingot_splat(limit), a, ingot_hidden(vcmpgtq_f32(ingot_splat(limit), a)));
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return vpselq_f32(ingot_splat(limit), a, ingot_hidden(vcmpgtq_f32(a, ingot_splat(limit))));
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return vpselq_f32(a, b, ingot_hidden(vcmpgtq_f32(a, b) | vcmpneq_f32(a, a)));
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return vpselq_f32(a, b, ingot_hidden(vcmpgtq_f32(b, a) | vcmpneq_f32(a, a)));
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return vreinterpretq_s32_u32(vmulq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return ingot_mask(vcmpltq_s32(a, b));
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return ingot_mask(vcmpeqq_s32(a, b));
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return vshlq_r_s32(a, count);
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return vreinterpretq_s32_u32(vshlq_r_u32(vreinterpretq_u32_s32(a), -count));
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return vorrq_s32(vandq_s32(a, mask), vbicq_s32(b, mask));
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return ingot_from_bits(ingot_iselect(mask, ingot_bits(a), ingot_bits(b)));
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

/* Memory. */

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return (ingot_ivec) * (const ingot_any_ivec *)source;
}

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return ingot_from_bits(ingot_load_i32((const int32_t *)source));
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  *(ingot_any_ivec *)target = (ingot_any_ivec)a;
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  ingot_store_i32((int32_t *)target, ingot_bits(a));
}

INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  return (ingot_ivec){ingot_read_lane(source, size, stride, count, 0), ingot_read_lane(source, size, stride, count, 1),
                      ingot_read_lane(source, size, stride, count, 2), ingot_read_lane(source, size, stride, count, 3)};
}

INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  return count == INGOT_LANES ? ingot_load_i32(source) : ingot_read_lanes(source, 4, 1, count);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    if (lane < count) ((ingot_any_i32 *)target)[lane] = a[lane];
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  return vpselq_s32(vcvtq_s32_f32(a), ingot_splat_i32(INT32_MIN),
                    ingot_hidden(vcmpgtq_f32(ingot_splat(2147483648.0f), vabsq_f32(a))));
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return ingot_read_lanes(source, 2, 1, INGOT_LANES);
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    ((ingot_any_u16 *)target)[lane] = (uint16_t)a[lane];
}

/* GNU as 2.40 encodes the wrong registers for the instruction that does this. */
INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  const ingot_any_u16 *halves = (const ingot_any_u16 *)source;
  return (ingot_vec){ingot_f16_to_float(halves[0]), ingot_f16_to_float(halves[1]), ingot_f16_to_float(halves[2]),
                     ingot_f16_to_float(halves[3])};
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  for (int lane = 0; lane < INGOT_LANES; lane++)
    ((ingot_any_u16 *)target)[lane] = ingot_float_to_f16(a[lane]);
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  return distance == 2 ? (ingot_vec){a[2], a[3], a[0], a[1]} : vrev64q_f32(a);
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  const ingot_vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    rows[lane] = (ingot_vec){a[lane], b[lane], c[lane], d[lane]};
}

#endif
