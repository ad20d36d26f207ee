/* The packer against a plain loop. */
#include "check.h"
#include "ingot_pack.h"

#include <stdlib.h>
#include <string.h>

static int pool_runs;

/* Covers the tasks from the last to the first, in ranges of one to three. */
static void run_backwards(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  (void)pool;
  pool_runs++;
  while (count > 0) {
    ptrdiff_t size = ingot_pack_least(count, 1 + random_bits() % 3);
    tasks(context, count - size, count);
    count -= size;
  }
}

static ptrdiff_t source_index(const ingot_packing *how, ptrdiff_t line, ptrdiff_t element) {
  ptrdiff_t start =
      how->group ? line / how->group * how->group_step + line % how->group * how->line_step : line * how->line_step;
  return start + element * how->element_stride;
}

static ptrdiff_t packed_index(const ingot_packing *how, ptrdiff_t line, ptrdiff_t element) {
  return element / how->width * how->panel_step + line * how->packed_line_step + element % how->width;
}

typedef struct {
  float *block, *origin;
  size_t count;
} Block;

/* The smallest block that holds every index, filled with distinct numbers from `first` on. */
static Block block_for(const ingot_packing *how, ptrdiff_t (*index)(const ingot_packing *, ptrdiff_t, ptrdiff_t),
                       ptrdiff_t length, float first) {
  ptrdiff_t low = 0, high = 0;
  for (ptrdiff_t line = 0; line < how->lines; line++)
    for (ptrdiff_t element = 0; element < length; element++) {
      ptrdiff_t at = index(how, line, element);
      if (at < low) low = at;
      if (at > high) high = at;
    }
  size_t count = (size_t)(high - low + 1);
  float *block = malloc(count * sizeof *block);
  if (!block) abort();
  for (size_t i = 0; i < count; i++)
    block[i] = first + (float)i;
  return (Block){block, block - low, count};
}

static INGOT_NOINLINE void matches_a_plain_loop(const ingot_packing *how, int pooled) {
  ptrdiff_t padded = (how->length + INGOT_LANES - 1) / INGOT_LANES * INGOT_LANES;
  Block source = block_for(how, source_index, how->length, 1);
  Block expected = block_for(how, packed_index, padded, -1e7f), packed = block_for(how, packed_index, padded, -1e7f);
  for (ptrdiff_t line = 0; line < how->lines; line++)
    for (ptrdiff_t element = 0; element < padded; element++)
      expected.origin[packed_index(how, line, element)] =
          element < how->length ? source.origin[source_index(how, line, element)] : 0;
  ingot_pool pool = {run_backwards};
  pool_runs = 0;
  ingot_pack(pooled ? &pool : NULL, packed.origin, source.origin, how);
  EXPECT(memcmp(packed.block, expected.block, packed.count * sizeof(float)) == 0,
         "%td x %td, steps %td and %td, group %td, width %td", how->lines, how->length, how->line_step,
         how->element_stride, how->group, how->width);
  EXPECT(pool_runs == (pooled && how->lines * how->length > INGOT_PACK_THRESHOLD), "%td x %td ran the pool %d times",
         how->lines, how->length, pool_runs);
  free(source.block);
  free(expected.block);
  free(packed.block);
}

static void packs_in_every_orientation(ptrdiff_t lines, ptrdiff_t length, ptrdiff_t width, int pooled) {
  const ptrdiff_t group = (ptrdiff_t)3 * INGOT_LANES;
  /* line step, element stride, group, group step */
  const ptrdiff_t sources[][4] = {{length, 1},
                                  {1, lines},
                                  {-1, lines + 1},
                                  {1, -lines},
                                  {-length, 1},
                                  {length, -1},
                                  {2, 2 * lines},
                                  {0, 1},
                                  {1, 0},
                                  {1, group, group, group * length},
                                  {-1, group, group, -group * length},
                                  {length, 1, group, group * length + 5},
                                  {2, 2 * group, group, 2 * group * length}};
  for (int i = 0; i < COUNT(sources); i++) {
    const ptrdiff_t *source = sources[i];
    ingot_packing how = {lines, length, source[0], source[1], source[2], source[3], width, width, lines * width};
    uint32_t layout = random_bits() % 4;
    if (layout == 0) { /* lines reversed, with gaps that must stay as they are */
      how.packed_line_step = -(width + 1);
      how.panel_step = lines * (width + 1);
    } else if (layout == 1) {
      how.panel_step = -how.panel_step;
    }
    matches_a_plain_loop(&how, pooled);
  }
}

void check_pack(void) {
  static const ptrdiff_t sizes[] = {1, 2, 3, 7, 8, 9, 16, 17, 31, 53};
  for (int i = 0; i < COUNT(sizes); i++)
    for (int j = 0; j < COUNT(sizes); j++)
      packs_in_every_orientation(sizes[i], sizes[j], (ptrdiff_t)(1 + random_bits() % 4) * INGOT_LANES, j % 2);
#if !defined(INGOT_CORTEX_M4) &&                                                                                       \
    !defined(INGOT_CORTEX_M55) /* these are for a pool, and too large for a microcontroller */
  packs_in_every_orientation(INGOT_PACK_THRESHOLD / 256, 256, 16, 1);
  packs_in_every_orientation(INGOT_PACK_THRESHOLD / 251 + 1, 251, 48, 1);
#endif
}
