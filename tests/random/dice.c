/* Seeded random choices, from SplitMix64. */
#include "dice.h"

#include <stdlib.h>

static uint64_t next(Dice *dice) {
  uint64_t x = dice->state += 0x9e3779b97f4a7c15U;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

int roll(Dice *dice, int64_t count) {
  return (int)(next(dice) % (uint64_t)ingot_max(count, 1));
}

bool one_in(Dice *dice, int count) {
  return roll(dice, count) == 0;
}

double roll_real(Dice *dice) {
  return (double)(next(dice) >> 11) * 0x1p-52 - 1;
}

void roll_order(Dice *dice, int *order, int count) {
  for (int i = 0; i < count; i++) {
    int other = roll(dice, i + 1);
    order[i] = other < i ? order[other] : i;
    order[other] = i;
  }
}

int64_t roll_extent(Dice *dice, int64_t limit) {
  static const int extents[] = {1,  1,  2,  2,  3,  3,  4,  5,  6,  7,  8,   9,   12,  13,   15,   16,
                                17, 23, 24, 31, 32, 33, 48, 63, 64, 65, 127, 130, 257, 1031, 4099, 20011};
  int count = 1;
  while (count < COUNT_OF(extents) && extents[count] <= limit)
    count++;
  return extents[roll(dice, count)];
}

Shape roll_shape(Dice *dice, int rank, int64_t limit) {
  Shape shape = {.rank = rank};
  int order[MAX_RANK];
  roll_order(dice, order, rank);
  for (int i = 0; i < rank; i++) {
    shape.extent[order[i]] = roll_extent(dice, limit >> (rank - 1 - i));
    limit /= shape.extent[order[i]];
  }
  return shape;
}

Shape roll_factors(Dice *dice, int rank, int64_t size) {
  Shape shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    shape.extent[axis] = 1;
  for (int64_t prime = 2; size > 1; prime++)
    for (; size % prime == 0; size /= prime)
      shape.extent[roll(dice, rank)] *= prime;
  return shape;
}

int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

void force_blocks(int turn) {
  static const char *const blocks[] = {"2", "1", "3", "", "2"};
  static const char *const bands[] = {"", "1", "", "", "2", "", ""};
  setenv("INGOT_BANDS", bands[turn % COUNT_OF(bands)], 1);
  setenv("INGOT_BLOCKS", blocks[turn % COUNT_OF(blocks)], 1);
}
