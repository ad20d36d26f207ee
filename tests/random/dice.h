/* Seeded random choices. Never roll twice among one call's arguments: C leaves their order open, and a seed must give
 * the same graph under every compiler. */
#ifndef INGOT_TESTS_RANDOM_DICE_H
#define INGOT_TESTS_RANDOM_DICE_H

#include "graph/graph.h"

typedef struct {
  uint64_t state;
} Dice;

int roll(Dice *dice, int64_t count); /* 0 to count - 1 */
bool one_in(Dice *dice, int count);
double roll_real(Dice *dice); /* -1 to 1 */
void roll_order(Dice *dice, int *order, int count);

/* Awkward sizes: ones, primes, and the neighbours of vector and tile widths. Both stay within `limit` elements. */
int64_t roll_extent(Dice *dice, int64_t limit);
Shape roll_shape(Dice *dice, int rank, int64_t limit);
Shape roll_factors(Dice *dice, int rank, int64_t size); /* of exactly `size` elements; the rank is at least 1 */

/* The number in an environment variable, or `otherwise`. */
int setting(const char *name, int otherwise);

/* Takes sizes of blocks in turn, since no estimate would cut graphs this small. */
void force_blocks(int turn);

#define ROLL_FROM(dice, array) ((array)[roll(dice, COUNT_OF(array))])

#endif
