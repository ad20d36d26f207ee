/* The primitives of ingot_integer.h for AArch64. */
#ifndef INGOT_INTEGER_NEON_H
#define INGOT_INTEGER_NEON_H

#include "ingot_arm_integer.h"

INGOT_INLINE int32_t ingot_read_bytes(const void *source, int count) {
  int32_t bytes = 0;
  memcpy(&bytes, source, (size_t)count);
  return bytes;
}

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(ingot_read_bytes(source, 4))))));
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  uint16x8_t halves = vmovl_u8(vreinterpret_u8_s32(vdup_n_s32(ingot_read_bytes(source, 4))));
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(halves)));
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  int16x4_t halves;
  memcpy(&halves, source, sizeof halves);
  return vmovl_s16(halves);
}

INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  int32_t bytes = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(vmovn_s32(a), vmovn_s32(a)))), 0);
  memcpy(target, &bytes, sizeof bytes);
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  ingot_store_i8((int8_t *)target, a);
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  ingot_store_u16((uint16_t *)target, a);
}

/* Dot products are one instruction from Armv8.2 on, if the compiler is told so. */

#define INGOT_GROUP 4

typedef int8_t ingot_term;
typedef int8x16_t ingot_terms, ingot_weights;
typedef ingot_ivec ingot_dots;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  return vreinterpretq_s8_s32(vdupq_n_s32(ingot_read_bytes(source, count)));
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return vld1q_s8(source);
}

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return ingot_splat_i32(0);
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
#ifdef __ARM_FEATURE_DOTPROD
  return vdotq_s32(c, a, b);
#else
  int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)));
  return ingot_iadd(c, vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(a, b))));
#endif
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return dots;
}

#endif
