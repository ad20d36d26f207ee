/* Dot products with VNNI, which multiplies unsigned bytes by signed ones. All else is as for AVX-512. */
#ifndef INGOT_INTEGER_AVX512_VNNI_H
#define INGOT_INTEGER_AVX512_VNNI_H

#define INGOT_GROUP 4

typedef uint8_t ingot_term;

INGOT_INLINE ingot_terms ingot_load_terms(const ingot_term *source, int count) {
  uint16_t pair = 0;
  uint32_t bytes = 0;
  if (count == 4) ingot_copy_bytes(&bytes, source, 4);
  if (count & 2) ingot_copy_bytes(&pair, source, 2);
  bytes |= pair;
  if (count & 1) bytes |= (uint32_t)source[count - 1] << 8 * (count - 1);
  return ingot_splat_i32((int32_t)bytes);
}

INGOT_INLINE ingot_weights ingot_load_weights(const int8_t *source) {
  return _mm512_loadu_si512(source);
}

INGOT_INLINE ingot_dots ingot_dot(ingot_terms a, ingot_weights b, ingot_dots c) {
#ifdef __clang__
  return _mm512_dpbusd_epi32(c, a, b);
#else /* around the intrinsic, gcc 12 copies every total to another register and back */
  __asm__("vpdpbusd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
#endif
}

#endif
