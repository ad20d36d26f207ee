/* The primitives of ingot_integer.h that NEON and Helium spell alike. */
#ifndef INGOT_ARM_INTEGER_H
#define INGOT_ARM_INTEGER_H

/* The instruction reads one byte of a count. */
INGOT_INLINE ingot_ivec ingot_limit_count(ingot_ivec count) {
  return vreinterpretq_s32_u32(vminq_u32(vreinterpretq_u32_s32(count), vdupq_n_u32(32)));
}

INGOT_INLINE ingot_ivec ingot_ishift_left(ingot_ivec a, ingot_ivec count) {
  return vshlq_s32(a, ingot_limit_count(count));
}

INGOT_INLINE ingot_ivec ingot_ishift_right(ingot_ivec a, ingot_ivec count) {
  return vshlq_s32(a, vnegq_s32(ingot_limit_count(count)));
}

INGOT_INLINE ingot_ivec ingot_imul_floor(ingot_ivec a, ingot_ivec b) {
  return vqdmulhq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_imul_round(ingot_ivec a, ingot_ivec b) {
  return vqrdmulhq_s32(a, b);
}

#endif
