/* Conversions between float and the two 16-bit formats, bfloat16 and IEEE half precision. Narrowing rounds to nearest,
 * ties to even, and a NaN stays a NaN. No result depends on the rounding mode or on flush-to-zero. */
#ifndef INGOT_HALF_H
#define INGOT_HALF_H

#include <stdint.h>

typedef union {
  float value;
  uint32_t bits;
} ingot_float_bits;

static inline uint32_t ingot_float_to_bits(float value) {
  ingot_float_bits both;
  both.value = value;
  return both.bits;
}

static inline float ingot_bits_to_float(uint32_t bits) {
  ingot_float_bits both;
  both.bits = bits;
  return both.value;
}

/* Divides by 2^count, count in 1..31, rounding to nearest even. */
static inline uint32_t ingot_round_off_bits(uint32_t bits, uint32_t count) {
  return (bits + (UINT32_C(1) << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline float ingot_bf16_to_float(uint16_t half) {
  return ingot_bits_to_float((uint32_t)half << 16);
}

static inline uint16_t ingot_float_to_bf16(float value) {
  uint32_t bits = ingot_float_to_bits(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return 0x7fc0;
  return (uint16_t)ingot_round_off_bits(bits, 16);
}

static inline float ingot_f16_to_float(uint16_t half) {
  uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fffu;
  if (magnitude > 0x7c00) return ingot_bits_to_float(sign | 0x7fc00000 | magnitude << 13);
  if (magnitude == 0x7c00) return ingot_bits_to_float(sign | 0x7f800000);
  if (magnitude >= 0x0400) return ingot_bits_to_float(sign | ((magnitude << 13) + ((UINT32_C(127) - 15) << 23)));
  /* A subnormal half counts units of 2^-24. The product is exact, and normal as a float. */
  return ingot_bits_to_float(sign | ingot_float_to_bits((float)(int32_t)magnitude * (1.0f / 16777216.0f)));
}

static inline uint16_t ingot_float_to_f16(float value) {
  uint32_t bits = ingot_float_to_bits(value), magnitude = bits & 0x7fffffff, exponent = magnitude >> 23, half;
  if (magnitude > 0x7f800000)
    half = 0x7e00 | (magnitude >> 13 & 0x3ff);
  else if (exponent >= 127 + 16)
    half = 0x7c00;
  else if (exponent >= 127 - 14) /* a carry out of the fraction raises the exponent, at the top to infinity */
    half = ingot_round_off_bits(magnitude - ((UINT32_C(127) - 15) << 23), 13);
  else if (exponent >= 127 - 25)
    half = ingot_round_off_bits((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
  else
    half = 0;
  return (uint16_t)((bits >> 16 & 0x8000) | half);
}

#endif
