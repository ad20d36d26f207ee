/* Loads and stores of every type, count and direction, on heap blocks that end where the access does. */
#include "check.h"
#include "ingot_runtime.h"
#include "ingot_vector.h"

#include <stdlib.h>
#include <string.h>

typedef enum { WHOLE, PART, STRIDED } Access;

#define LOAD(suffix)                                                                                                   \
  (access == WHOLE  ? ingot_load##suffix(at)                                                                           \
   : access == PART ? ingot_load_part##suffix(at, count)                                                               \
                    : ingot_load_strided##suffix(at, stride, count))
#define STORE(suffix, a)                                                                                               \
  (access == WHOLE  ? ingot_store##suffix(at, a)                                                                       \
   : access == PART ? ingot_store_part##suffix(at, a, count)                                                           \
                    : ingot_store_strided##suffix(at, stride, a, count))

static INGOT_NOINLINE ingot_vec load_as(ingot_storage storage, Access access, const void *at, ptrdiff_t stride,
                                        int count) {
  switch (storage) {
  case INGOT_F32: return LOAD();
  case INGOT_I32: return ingot_ito_float(LOAD(_i32));
  case INGOT_BF16: return LOAD(_bf16);
  case INGOT_F16: return LOAD(_f16);
  default: return ingot_ito_float(LOAD(_i8));
  }
}

static INGOT_NOINLINE void store_as(ingot_storage storage, Access access, void *at, ptrdiff_t stride, ingot_vec a,
                                    int count) {
  switch (storage) {
  case INGOT_F32: STORE(, a); break;
  case INGOT_I32: STORE(_i32, ingot_vto_int(a)); break;
  case INGOT_BF16: STORE(_bf16, a); break;
  default: STORE(_f16, a); break;
  }
}

static void put(ingot_storage storage, void *at, float value) {
  switch (storage) {
  case INGOT_F32: *(float *)at = value; break;
  case INGOT_I32: *(int32_t *)at = (int32_t)value; break;
  case INGOT_BF16: *(uint16_t *)at = ingot_float_to_bf16(value); break;
  case INGOT_F16: *(uint16_t *)at = ingot_float_to_f16(value); break;
  default: *(int8_t *)at = (int8_t)value; break;
  }
}

/* With no margin a sanitizer sees a stray access; with one, a stray store shows in the bytes. */
static void touches_only_its_elements(ingot_storage storage, Access access, ptrdiff_t stride, int count,
                                      ptrdiff_t margin) {
  ptrdiff_t size = storage == INGOT_I8 ? 1 : storage == INGOT_F32 || storage == INGOT_I32 ? 4 : 2;
  ptrdiff_t span = (count - 1) * (stride < 0 ? -stride : stride), first = (margin + (stride < 0 ? span : 0)) * size;
  size_t bytes = (size_t)((span + 1 + 2 * margin) * size);
  char *expected = malloc(bytes), *written = malloc(bytes);
  if (!expected || !written) abort();
  memset(expected, 0x55, bytes);
  memset(written, 0x55, bytes);
  float values[INGOT_LANES], loaded[INGOT_LANES];
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    values[lane] = (float)(stride ? 16 * lane - 127 : 5);
    if (lane < count) put(storage, expected + first + lane * stride * size, values[lane]);
  }
  ingot_store(loaded, load_as(storage, access, expected + first, stride, count));
  for (int lane = 0; lane < INGOT_LANES; lane++)
    EXPECT(same_float(loaded[lane], lane < count ? values[lane] : 0),
           "load: storage %d, access %d, stride %d, count %d", storage, access, (int)stride, count);
  if (storage != INGOT_I8) {
    store_as(storage, access, written + first, stride, ingot_load(values), count);
    EXPECT(memcmp(written, expected, bytes) == 0, "store: storage %d, access %d, stride %d, count %d", storage, access,
           (int)stride, count);
  }
  free(expected);
  free(written);
}

static INGOT_NOINLINE float reload_after_other_types(float *floats, int32_t *ints, uint16_t *halves) {
  float before[INGOT_LANES], after[INGOT_LANES];
  ingot_store_part(floats, ingot_splat(1), 1);
  ingot_store_strided_i32(ints, 1, ingot_splat_i32(0x40004000), 1);
  ingot_store(before, ingot_load_part(floats, 1));
  ingot_store_part_bf16(halves, ingot_splat(4), 1);
  ingot_store(after, ingot_load_strided(floats, 1, 1));
  return before[0] != 1 && after[0] != before[0] ? before[0] : 0;
}

static void memory_can_change_its_type(void) {
  void *volatile arena = malloc(sizeof(float));
  if (!arena) abort();
  EXPECT(reload_after_other_types(arena, arena, arena) == ingot_bits_to_float(0x40004000), "a stale value was read");
  free(arena);
}

void check_memory(void) {
  for (int storage = INGOT_F32; storage <= INGOT_I8; storage++)
    for (ptrdiff_t margin = 0; margin <= 17; margin += 17) {
      touches_only_its_elements((ingot_storage)storage, WHOLE, 1, INGOT_LANES, margin);
      for (int count = 1; count <= INGOT_LANES; count++) {
        touches_only_its_elements((ingot_storage)storage, PART, 1, count, margin);
        for (ptrdiff_t stride = -3; stride <= 3; stride++)
          touches_only_its_elements((ingot_storage)storage, STRIDED, stride, count, margin);
      }
    }
  memory_can_change_its_type();
}
