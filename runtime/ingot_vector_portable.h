/* The primitives of ingot_vector.h for plain C: a vector is one number. Multiplies and adds stay apart, since fmaf can
 * be a library call. */
#ifndef INGOT_VECTOR_PORTABLE_H
#define INGOT_VECTOR_PORTABLE_H

#define INGOT_LANES 1
#define INGOT_LANE_BITS 0

typedef float ingot_vec;
typedef int32_t ingot_ivec;

/* Making vectors. */

INGOT_INLINE ingot_vec ingot_splat(float value) {
  return value;
}

INGOT_INLINE ingot_ivec ingot_splat_i32(int32_t value) {
  return value;
}

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  return 0;
}

INGOT_INLINE ingot_ivec ingot_bits(ingot_vec a) {
  return (int32_t)ingot_float_to_bits(a);
}

INGOT_INLINE ingot_vec ingot_from_bits(ingot_ivec a) {
  return ingot_bits_to_float((uint32_t)a);
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vadd(ingot_vec a, ingot_vec b) {
  return a + b;
}

INGOT_INLINE ingot_vec ingot_vsub(ingot_vec a, ingot_vec b) {
  return a - b;
}

INGOT_INLINE ingot_vec ingot_vmul(ingot_vec a, ingot_vec b) {
  return a * b;
}

INGOT_INLINE ingot_vec ingot_vdiv(ingot_vec a, ingot_vec b) {
  return a / b;
}

INGOT_INLINE ingot_vec ingot_vfma(ingot_vec a, ingot_vec b, ingot_vec c) {
  return a * b + c;
}

INGOT_INLINE ingot_vec ingot_vsqrt(ingot_vec a) {
  return sqrtf(a);
}

INGOT_INLINE ingot_vec ingot_vfloor(ingot_vec a) {
  return floorf(a);
}

INGOT_INLINE ingot_ivec ingot_vless(ingot_vec a, ingot_vec b) {
  return -(a < b);
}

INGOT_INLINE ingot_ivec ingot_vless_equal(ingot_vec a, ingot_vec b) {
  return -(a <= b);
}

INGOT_INLINE ingot_ivec ingot_vequal(ingot_vec a, ingot_vec b) {
  return -(a == b);
}

/* These four keep a NaN. */

INGOT_INLINE ingot_vec ingot_at_least(ingot_vec a, float limit) {
  return a < limit ? limit : a;
}

INGOT_INLINE ingot_vec ingot_at_most(ingot_vec a, float limit) {
  return a > limit ? limit : a;
}

INGOT_INLINE ingot_vec ingot_vmaximum(ingot_vec a, ingot_vec b) {
  return a > b || a != a ? a : b;
}

INGOT_INLINE ingot_vec ingot_vminimum(ingot_vec a, ingot_vec b) {
  return a < b || a != a ? a : b;
}

/* Integers, which wrap around, and booleans. Shifts bring in zeros. */

INGOT_INLINE ingot_ivec ingot_iadd(ingot_ivec a, ingot_ivec b) {
  return (int32_t)((uint32_t)a + (uint32_t)b);
}

INGOT_INLINE ingot_ivec ingot_isub(ingot_ivec a, ingot_ivec b) {
  return (int32_t)((uint32_t)a - (uint32_t)b);
}

INGOT_INLINE ingot_ivec ingot_imul(ingot_ivec a, ingot_ivec b) {
  return (int32_t)((uint32_t)a * (uint32_t)b);
}

INGOT_INLINE ingot_ivec ingot_imaximum(ingot_ivec a, ingot_ivec b) {
  return a > b ? a : b;
}

INGOT_INLINE ingot_ivec ingot_iminimum(ingot_ivec a, ingot_ivec b) {
  return a < b ? a : b;
}

INGOT_INLINE ingot_ivec ingot_iand(ingot_ivec a, ingot_ivec b) {
  return a & b;
}

INGOT_INLINE ingot_ivec ingot_ior(ingot_ivec a, ingot_ivec b) {
  return a | b;
}

INGOT_INLINE ingot_ivec ingot_ixor(ingot_ivec a, ingot_ivec b) {
  return a ^ b;
}

INGOT_INLINE ingot_ivec ingot_iless(ingot_ivec a, ingot_ivec b) {
  return -(a < b);
}

INGOT_INLINE ingot_ivec ingot_iequal(ingot_ivec a, ingot_ivec b) {
  return -(a == b);
}

INGOT_INLINE ingot_ivec ingot_shift_left(ingot_ivec a, int count) {
  return (int32_t)((uint32_t)a << count);
}

INGOT_INLINE ingot_ivec ingot_shift_right(ingot_ivec a, int count) {
  return (int32_t)((uint32_t)a >> count);
}

INGOT_INLINE ingot_ivec ingot_iselect(ingot_ivec mask, ingot_ivec a, ingot_ivec b) {
  return mask ? a : b;
}

INGOT_INLINE ingot_vec ingot_vselect(ingot_ivec mask, ingot_vec a, ingot_vec b) {
  return mask ? a : b;
}

INGOT_INLINE int ingot_any_lane(ingot_ivec mask) {
  return mask != 0;
}

/* Memory. */

INGOT_INLINE ingot_vec ingot_load(const float *source) {
  return *(const ingot_any_float *)source;
}

INGOT_INLINE ingot_ivec ingot_load_i32(const int32_t *source) {
  return *(const ingot_any_i32 *)source;
}

INGOT_INLINE void ingot_store(float *target, ingot_vec a) {
  *(ingot_any_float *)target = a;
}

INGOT_INLINE void ingot_store_i32(int32_t *target, ingot_ivec a) {
  *(ingot_any_i32 *)target = a;
}

INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  return ingot_read_lane(source, size, stride, count, 0);
}

INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  (void)count;
  return ingot_load_i32(source);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  (void)count;
  ingot_store_i32(target, a);
}

/* Conversions. A NaN or a float out of range becomes INT32_MIN; lanes stored as uint16_t must fit. */

INGOT_INLINE ingot_vec ingot_ito_float(ingot_ivec a) {
  return (float)a;
}

INGOT_INLINE ingot_ivec ingot_vto_int(ingot_vec a) {
  return a >= -2147483648.0f && a < 2147483648.0f ? (int32_t)a : INT32_MIN;
}

INGOT_INLINE ingot_ivec ingot_load_u16(const uint16_t *source) {
  return *(const ingot_any_u16 *)source;
}

INGOT_INLINE void ingot_store_u16(uint16_t *target, ingot_ivec a) {
  *(ingot_any_u16 *)target = (uint16_t)a;
}

INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  return ingot_f16_to_float(*(const ingot_any_u16 *)source);
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  *(ingot_any_u16 *)target = ingot_float_to_f16(a);
}

/* Across lanes. A swap exchanges lane i with lane i ^ distance, a power of two. */

INGOT_INLINE ingot_vec ingot_swap_lanes(ingot_vec a, int distance) {
  (void)distance;
  return a;
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  (void)rows;
}

#endif
