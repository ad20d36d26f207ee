/* The primitives of ingot_vector.h that SSE2 and WebAssembly both make of their others. */
#ifndef INGOT_FOUR_LANES_H
#define INGOT_FOUR_LANES_H

INGOT_INLINE ingot_ivec ingot_lane_index(void) {
  return ingot_four(0, 1, 2, 3);
}

/* It rounds twice. */
INGOT_INLINE ingot_vec ingot_vfma(ingot_vec a, ingot_vec b, ingot_vec c) {
  return ingot_vadd(ingot_vmul(a, b), c);
}

INGOT_INLINE ingot_ivec ingot_read_lanes(const void *source, int size, ptrdiff_t stride, int count) {
  return ingot_four(ingot_read_lane(source, size, stride, count, 0), ingot_read_lane(source, size, stride, count, 1),
                    ingot_read_lane(source, size, stride, count, 2), ingot_read_lane(source, size, stride, count, 3));
}

INGOT_INLINE ingot_ivec ingot_load_part_i32(const int32_t *source, int count) {
  if (count == 2) return ingot_load_64_bits(source);
  return count == INGOT_LANES ? ingot_load_i32(source) : ingot_read_lanes(source, 4, 1, count);
}

INGOT_INLINE void ingot_store_part_i32(int32_t *target, ingot_ivec a, int count) {
  if (count == 4)
    ingot_store_i32(target, a);
  else if (count == 1)
    *(ingot_any_i32 *)target = ingot_first_lane(a);
  else
    ingot_store_64_bits(target, a);
  if (count == 3) ((ingot_any_i32 *)target)[2] = ingot_first_lane(ingot_bits(ingot_swap_lanes(ingot_from_bits(a), 2)));
}

/* As in ingot_half.h, for all lanes at once. */
INGOT_INLINE ingot_vec ingot_load_f16(const uint16_t *source) {
  ingot_ivec halves = ingot_load_u16(source), size = ingot_iand(halves, ingot_splat_i32(0x7fff));
  ingot_ivec bits = ingot_iadd(ingot_shift_left(size, 13), ingot_splat_i32((127 - 15) << 23));
  ingot_vec subnormal = ingot_vmul(ingot_ito_float(size), ingot_splat(1.0f / 16777216.0f));
  bits = ingot_ior(bits, ingot_iand(ingot_iless(ingot_splat_i32(0x7bff), size), ingot_splat_i32(0x7f800000)));
  bits = ingot_iselect(ingot_iless(size, ingot_splat_i32(0x0400)), ingot_bits(subnormal), bits);
  return ingot_from_bits(ingot_ior(bits, ingot_shift_left(ingot_ixor(halves, size), 16)));
}

INGOT_INLINE void ingot_store_f16(uint16_t *target, ingot_vec a) {
  float lanes[INGOT_LANES];
  ingot_store(lanes, a);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    ((ingot_any_u16 *)target)[lane] = ingot_float_to_f16(lanes[lane]);
}

INGOT_INLINE void ingot_transpose(ingot_vec rows[INGOT_LANES]) {
  ingot_vec even_low = ingot_zip_low(rows[0], rows[2]), even_high = ingot_zip_high(rows[0], rows[2]);
  ingot_vec odd_low = ingot_zip_low(rows[1], rows[3]), odd_high = ingot_zip_high(rows[1], rows[3]);
  rows[0] = ingot_zip_low(even_low, odd_low);
  rows[1] = ingot_zip_high(even_low, odd_low);
  rows[2] = ingot_zip_low(even_high, odd_high);
  rows[3] = ingot_zip_high(even_high, odd_high);
}

#endif
