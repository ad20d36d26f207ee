/* Fits a surrogate to a simulated arm, then finds the angles that reach a goal by Newton's method on its Jacobian.
 *
 *   ingot build models/surrogate.lua -o out
 *   cc -O2 -I out models/solver.c $(find out -name '*.c') -lm -lpthread -o solver && ./solver */
#include "surrogate.h"

#include <math.h>
#include <stdio.h>

enum { STEPS = 5000 };

static surrogate_params params;
static surrogate_workspace work;
static surrogate_trainer trainer;

static void simulate(const float *angles, float *hand) {
  hand[0] = cosf(angles[0]) + cosf(angles[0] + angles[1]);
  hand[1] = sinf(angles[0]) + sinf(angles[0] + angles[1]);
}

/* From 0 to 2. */
static float random_angle(void) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (float)(state >> 8) / (1 << 23);
}

static void fit(void) {
  surrogate_init(&params, 0);
  surrogate_trainer_init(&trainer, 0);
  for (int step = 0; step < STEPS; step++) {
    float angles[2 * SURROGATE_BATCH], hands[2 * SURROGATE_BATCH];
    for (int i = 0; i < 2 * SURROGATE_BATCH; i += 2) {
      angles[i] = random_angle();
      angles[i + 1] = random_angle();
      simulate(&angles[i], &hands[i]);
    }
    surrogate_set_learning_rate(&trainer, 0.01f * (float)(STEPS - step) / STEPS);
    surrogate_train_step(&params, &trainer, angles, hands, NULL);
  }
}

int main(void) {
  const float goal[] = {0.4f, 1.5f};
  float angles[] = {0.5f, 1.0f}, hand[2], jacobian[4];
  fit();
  for (int step = 0; step < 6; step++) {
    surrogate_jacobian(&params, &work, angles, hand, jacobian);
    float dx = goal[0] - hand[0], dy = goal[1] - hand[1];
    float determinant = jacobian[0] * jacobian[3] - jacobian[1] * jacobian[2];
    printf("step %d: the surrogate misses by %f\n", step, hypotf(dx, dy));
    angles[0] += (jacobian[3] * dx - jacobian[1] * dy) / determinant;
    angles[1] += (jacobian[0] * dy - jacobian[2] * dx) / determinant;
  }
  simulate(angles, hand);
  printf("at angles %.3f and %.3f the real arm misses by %f\n", angles[0], angles[1],
         hypotf(goal[0] - hand[0], goal[1] - hand[1]));
}
