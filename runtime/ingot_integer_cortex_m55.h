/* The primitives of ingot_integer.h for Helium. */
#ifndef INGOT_INTEGER_CORTEX_M55_H
#define INGOT_INTEGER_CORTEX_M55_H

#include "ingot_arm_integer.h"

INGOT_INLINE ingot_ivec ingot_load_i8(const int8_t *source) {
  return vldrbq_s32(source);
}

INGOT_INLINE ingot_ivec ingot_load_u8(const uint8_t *source) {
  return vreinterpretq_s32_u32(vldrbq_u32(source));
}

INGOT_INLINE ingot_ivec ingot_load_i16(const int16_t *source) {
  return vshrq_n_s32(vshlq_n_s32(ingot_load_u16((const uint16_t *)source), 16), 16);
}

/* gcc 12 moves reads of the same bytes ahead of the intrinsic. */
INGOT_INLINE void ingot_store_i8(int8_t *target, ingot_ivec a) {
  __asm__("vstrb.32 %q1, [%2]" : "=m"(*(int8_t(*)[INGOT_LANES])target) : "w"(a), "l"(target));
}

INGOT_INLINE void ingot_store_u8(uint8_t *target, ingot_ivec a) {
  ingot_store_i8((int8_t *)target, a);
}

INGOT_INLINE void ingot_store_i16(int16_t *target, ingot_ivec a) {
  ingot_store_u16((uint16_t *)target, a);
}

/* One instruction multiplies 16 bytes by 16 and adds them all to an ordinary register, so each lane has one of those.
 */

#define INGOT_GROUP 16

typedef int8_t ingot_term;
typedef int8x16_t ingot_terms;
typedef const int8_t *ingot_weights;
typedef struct {
  int32_t a, b, c, d;
} ingot_dots;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  return count == INGOT_GROUP ? vldrbq_s8(source) : vldrbq_z_s8(source, vctp8q((uint32_t)count));
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return source;
}

INGOT_INLINE ingot_dots ingot_no_dots(void) {
  return (ingot_dots){0, 0, 0, 0};
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  return (ingot_dots){vmladavaq_s8(c.a, a, vldrbq_s8(b)), vmladavaq_s8(c.b, a, vldrbq_s8(b + 16)),
                      vmladavaq_s8(c.c, a, vldrbq_s8(b + 32)), vmladavaq_s8(c.d, a, vldrbq_s8(b + 48))};
}

INGOT_INLINE ingot_ivec ingot_total(ingot_dots dots) {
  return (ingot_ivec){dots.a, dots.b, dots.c, dots.d};
}

#endif
