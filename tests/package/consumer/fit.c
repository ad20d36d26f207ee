/* Learns y = 2x + 1 with generated code, and prints the count of parameters and y at 3. */
#include "line.h"
#include "narrow.h"

#include <stdio.h>

_Static_assert(NARROW_BATCH == 1 && NARROW_OUTPUT_SIZE == 2, "the options of ingot_add_model");

static line_params params;
static line_workspace work;
static line_trainer trainer;
static narrow_params other;

int main(void) {
  const float x[] = {-1, 1, 3}, y[] = {-1, 3};
  float result = 0;
  narrow_init(&other, 0);
  line_init(&params, 0);
  line_trainer_init(&trainer, 0);
  for (int step = 0; step < 500; step++)
    if (line_train_step(&params, &trainer, x, y, NULL)) return 1;
  if (line_predict(&params, &work, &x[2], &result, 1)) return 1;
  printf("%d %.2f\n", LINE_PARAM_COUNT, result);
}
