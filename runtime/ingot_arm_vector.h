/* The primitives of ingot_vector.h that NEON and Helium spell alike. */
#ifndef INGOT_ARM_VECTOR_H
#define INGOT_ARM_VECTOR_H

#define INGOT_LANES 4
#define INGOT_LANE_BITS 2

typedef float32x4_t ingot_vec;
typedef int32x4_t ingot_ivec;

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return vdupq_n_f32(value);
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return vdupq_n_s32(value);
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return vreinterpretq_s32_f32(a);
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return vreinterpretq_f32_s32(a);
}

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return vaddq_f32(a, b);
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return vsubq_f32(a, b);
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return vmulq_f32(a, b);
}

INGOT_INLINE ingot_vec ingot_vfma(ingot_vec a, ingot_vec b, ingot_vec c) {
  return vfmaq_f32(c, a, b);
}

INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  return vrndmq_f32(a);
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return vmaxq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return vminq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return vandq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return vorrq_s32(a, b);
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return veorq_s32(a, b);
}

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return vcvtq_f32_s32(a);
}

#endif
