/* Times one entry of a generated model, named `model`: its stream at 64 steps with -DSTREAM, its training step with
 * -DTRAIN, or else its prediction of a batch. It prints the microseconds of a call, and then the first call's result.
 */
#define _POSIX_C_SOURCE 200809L
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { MOST_VALUES = 1 << 20, STEPS = 64, SHOWN = 8, TURNS = 9, TURN_MICROSECONDS = 20000 };

static model_params params;
static float input[MOST_VALUES], output[MOST_VALUES];

#ifdef TRAIN
static model_trainer trainer;
#else
static model_workspace work;
#endif

static ingot_status call(void) {
#if defined(TRAIN)
  static const int32_t zeros[MOST_VALUES];
  return model_train_step(&params, &trainer, input, (const void *)zeros, &output[SHOWN]);
#elif defined(STREAM)
  return model_stream(&params, &work, input, output, STEPS);
#else
  return model_predict(&params, &work, input, output, MODEL_BATCH);
#endif
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

int main(void) {
  model_init(&params, 1);
#ifdef TRAIN
  model_trainer_init(&trainer, 1);
#endif
  for (size_t i = 0; i < sizeof input / sizeof *input; i++)
    input[i] = sinf((float)i);
  if (call()) return 1;
  double result = output[SHOWN], best = INFINITY;
  for (int turn = 0, calls = 1; turn < TURNS;) {
    double start = microseconds();
    for (int i = 0; i < calls; i++)
      if (call()) return 1;
    double time = microseconds() - start;
    if (time < TURN_MICROSECONDS) {
      calls *= 2;
      continue;
    }
    best = fmin(best, time / calls);
    turn++;
  }
  printf("%g %.9g\n", best, result);
  return 0;
}
