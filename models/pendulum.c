/* Soft actor-critic learns to swing a pendulum up and hold it there: Gymnasium's Pendulum-v1. It takes a seed.
 *
 *   ingot build models/sac.lua -o out
 *   cc -O2 -I out models/pendulum.c $(find out -name '*.c') -lm -lpthread -o pendulum && ./pendulum 1 */
#include "sac.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 10000, WARM_UP = 500, REPORT_EVERY = 2000, EPISODE = 200, TRIALS = 100, OBSERVED = SAC_ACT_INPUT_SIZE };

static const float PI = 3.14159265f;

typedef struct {
  float angle, speed; /* an angle of 0 is upright */
} Pendulum;

typedef struct {
  float state[OBSERVED], action, reward, next[OBSERVED];
} Transition;

static sac_params params;
static sac_workspace work;
static sac_trainer trainer;
static Transition replay[STEPS];
static uint64_t dice;

/* From 0 up to but not including 1. */
static float chance(void) {
  dice = dice * 6364136223846793005u + 1442695040888963407u;
  return (float)(dice >> 40) / (1 << 24);
}

static Pendulum release(void) {
  float angle = PI * (2 * chance() - 1);
  return (Pendulum){angle, 2 * chance() - 1};
}

static void observe(Pendulum pendulum, float *state) {
  state[0] = cosf(pendulum.angle);
  state[1] = sinf(pendulum.angle);
  state[2] = pendulum.speed;
}

/* Applies an action from -1 to 1 for a twentieth of a second, and returns the reward. */
static float push(Pendulum *pendulum, float action) {
  float torque = 2 * action, angle = remainderf(pendulum->angle, 2 * PI), speed = pendulum->speed;
  pendulum->speed = fminf(fmaxf(speed + 0.05f * (15 * sinf(angle) + 3 * torque), -8), 8);
  pendulum->angle = angle + 0.05f * pendulum->speed;
  return -(angle * angle + 0.1f * speed * speed + 0.001f * torque * torque);
}

/* One update, on a batch drawn from the first `count` transitions. */
static ingot_status learn(int count) {
  float state[SAC_BATCH][OBSERVED], action[SAC_BATCH], reward[SAC_BATCH], next[SAC_BATCH][OBSERVED];
  for (int row = 0; row < SAC_BATCH; row++) {
    const Transition *past = &replay[(int)((double)chance() * count)];
    memcpy(state[row], past->state, sizeof past->state);
    memcpy(next[row], past->next, sizeof past->next);
    action[row] = past->action;
    reward[row] = past->reward;
  }
  sac_update_input batch = {.state = (float *)state, .action = action, .reward = reward, .next = (float *)next};
  return sac_update(&params, &trainer, &batch, NULL);
}

/* Over fresh episodes, without exploring. Nothing is learnt from them. */
static float mean_return(void) {
  float total = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    Pendulum pendulum = release();
    for (int step = 0; step < EPISODE; step++) {
      float state[OBSERVED], action;
      observe(pendulum, state);
      sac_act(&params, &work, state, &action, 1);
      total += push(&pendulum, action);
    }
  }
  return total / TRIALS;
}

int main(int count, char **arguments) {
  uint32_t seed = count > 1 ? (uint32_t)strtoul(arguments[1], NULL, 10) : 0;
  dice = seed;
  sac_init(&params, seed);
  sac_trainer_init(&trainer, seed);
  sac_seed(&work, seed);

  Pendulum pendulum = release();
  for (int step = 1; step <= STEPS; step++) {
    Transition *now = &replay[step - 1];
    observe(pendulum, now->state);
    sac_explore(&params, &work, now->state, &now->action, 1);
    now->reward = push(&pendulum, now->action);
    observe(pendulum, now->next);
    ingot_status status = step > WARM_UP ? learn(step) : INGOT_OK;
    if (status != INGOT_OK) {
      fprintf(stderr, "step %d: %s\n", step, ingot_status_text(status));
      return 1;
    }
    if (step % EPISODE == 0) pendulum = release();
    if (step % REPORT_EVERY == 0) printf("step %d: mean return %.1f\n", step, mean_return());
  }
}
