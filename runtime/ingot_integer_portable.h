/* The primitives of ingot_integer.h for plain C. */
#ifndef INGOT_INTEGER_PORTABLE_H
#define INGOT_INTEGER_PORTABLE_H

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return *source;
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  return *source;
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  return *(const ingot_any_i16 *)source;
}

INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  *target = (int8_t)a;
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  *target = (uint8_t)a;
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  *(ingot_any_i16 *)target = (int16_t)a;
}

#if defined(__ARM_FEATURE_SAT) && defined(__GNUC__)
#define INGOT_SATURATE_INT8(a) ((int32_t)__builtin_arm_ssat(a, 8))
#endif

/* A count outside 0 to 31 shifts every bit out. To the right, copies of the sign come in. */

INGOT_INLINE ingot_ivec ingot_ishift_left(ingot_ivec a, ingot_ivec count) {
  return (uint32_t)count < 32 ? (int32_t)((uint32_t)a << count) : 0;
}

INGOT_INLINE ingot_ivec ingot_ishift_right(ingot_ivec a, ingot_ivec count) {
#if defined(__thumb2__) && defined(__GNUC__) /* the instruction takes any byte, so one that was loaded needs no check  \
                                              */
  if (!__builtin_constant_p(count) && (uint32_t)count <= UINT8_MAX) {
    __asm__("asr %0, %1, %2" : "=r"(a) : "r"(a), "r"(count));
    return a;
  }
#endif
  return a >> ((uint32_t)count < 31 ? count : 31);
}

/* `a * b / 2^31`, rounded down or to the nearest. They must not both be INT32_MIN. */

INGOT_INLINE ingot_ivec ingot_imul_floor(ingot_ivec a, ingot_ivec b) {
  return (int32_t)((int64_t)a * b >> 31);
}

INGOT_INLINE ingot_ivec ingot_imul_round(ingot_ivec a, ingot_ivec b) {
  return (int32_t)(((int64_t)a * b + (INT64_C(1) << 30)) >> 31);
}

/* Dot products. A load of fewer terms than a group touches no others, and the weights for the rest are zeros. */

typedef int8_t ingot_term;
typedef int32_t ingot_dots;

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return 0;
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return dots;
}

#ifdef INGOT_CORTEX_M4
#include "ingot_integer_cortex_m4.h"
#else
#define INGOT_GROUP 1

typedef int32_t ingot_terms, ingot_weights;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  (void)count;
  return *source;
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return *source;
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  return ingot_iadd(c, a * b);
}
#endif

#endif
