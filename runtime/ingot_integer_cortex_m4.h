/* Dot products with the DSP instructions of the Cortex-M4, M7 and M33. All else is as in plain C. */
#ifndef INGOT_INTEGER_CORTEX_M4_H
#define INGOT_INTEGER_CORTEX_M4_H

#if !defined(__ARM_FEATURE_SIMD32) || defined(__ARM_BIG_ENDIAN)
#error "This model was built with --arch cortex-m4: compile it with -mcpu=cortex-m4 or the like, or use --arch portable"
#endif

#include <arm_acle.h>

#define INGOT_GROUP 4

/* Bytes 0 and 2, and bytes 1 and 3, each as two 16-bit numbers. */
typedef struct {
  int32_t even, odd;
} ingot_terms, ingot_weights;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  uint16_t pair = 0;
  uint32_t bytes = 0;
  if (count == 4) ingot_copy_bytes(&bytes, source, 4);
  if (count & 2) ingot_copy_bytes(&pair, source, 2);
  bytes |= pair;
  if (count & 1) bytes |= (uint32_t)(uint8_t)source[count - 1] << 8 * (count - 1);
  ingot_terms terms = {__sxtb16((int32_t)bytes), 0};
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(terms.odd) : "r"(bytes)); /* gcc would rotate by itself */
  return terms;
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return ingot_load_terms(source, INGOT_GROUP);
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
  return __smlad(a.odd, b.odd, __smlad(a.even, b.even, c));
}

#endif
