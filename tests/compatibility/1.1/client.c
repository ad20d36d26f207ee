/* Uses the functions and macros of generated code that are new in this release. */
#include "dense.h"
#include "effect.h"
#include "pair.h"
#include "summer.h"

#include <stdio.h>

static const float sizes[] = {50, 2, 120, 4}, prices[] = {160, 390};
static const int32_t wards[] = {0, 1};
static ingot_error error;

static int use_pair(void) {
  static pair_params params;
  static pair_trainer trainer;
  static pair_workspace work;
  static char weights[PAIR_SAVE_BYTES], checkpoint[PAIR_CHECKPOINT_BYTES];
  const pair_learn_input rows = {.price = prices, .size = sizes, .ward = wards};
  const pair_estimate_input homes = {.size = sizes, .ward = wards};
  float price[PAIR_BATCH * PAIR_ESTIMATE_OUTPUT_SIZE], slopes[PAIR_BATCH * PAIR_ESTIMATE_INPUT_SIZE_SIZE];
  float noise[PAIR_NOISE_OUTPUT_SIZE];
  pair_learn_metrics metrics;
  size_t size = 0;
  pair_trainer_init(&trainer, 0);
  if (pair_load_checkpoint(&params, &trainer, "pair-checkpoint.safetensors", &error)) return 1;
  pair_set_head_learning_rate(&trainer, 0.01F);
  pair_seed(&work, 3);
  if (pair_learn(&params, &trainer, &rows, &metrics) || pair_estimate(&params, &work, &homes, price, PAIR_BATCH) ||
      pair_estimate_jacobians(&params, &work, &homes, price, &(pair_estimate_derivative){.size = slopes}, PAIR_BATCH) ||
      pair_noise(&params, &work, sizes, noise, 1) || pair_learn_fit_statistics(&params, &rows, PAIR_BATCH) ||
      pair_save_memory(&params, weights, sizeof weights, &size, &error) ||
      pair_save_checkpoint_memory(&params, &trainer, checkpoint, sizeof checkpoint, &size, &error))
    return 1;
  printf("pair %g %g %g %g %g\n", metrics.loss, metrics.after, price[1], slopes[3], noise[0]);
  return 0;
}

static int use_effect(void) {
  static effect_params params;
  static effect_workspace work;
  static effect_trainer trainer;
  static effect_gradients gradients;
  float sound[EFFECT_BATCH * EFFECT_INPUT_SOUND_SIZE] = {1, -1, 0.5F}, flat[EFFECT_PARAM_COUNT], loss = 0;
  const float knobs[] = {0.5F, 1};
  const effect_input input = {.knob = knobs, .sound = sound};
  effect_trainer_init(&trainer, 0);
  if (effect_load(&params, "effect.safetensors", &error) ||
      effect_accumulate(&params, &trainer, &gradients, &input, sound, &loss) || effect_warm_up(&params, &work) ||
      effect_stream(&params, &work, &input, sound, 15))
    return 1;
  effect_get_gradients(&gradients, flat);
  printf("effect %d %d %g %g %g\n", EFFECT_SAMPLE_RATE, EFFECT_STREAM_LATENCY, loss, flat[0], sound[9]);
  return 0;
}

static int use_dense(void) {
  static dense_workspace work;
  int8_t *input = dense_input_in(&work), output[DENSE_OUTPUT_SIZE];
  for (int i = 0; i < DENSE_INPUT_SIZE; i++)
    input[i] = (int8_t)(DENSE_INPUT_ZERO_POINT + 10 * i);
  if (dense_predict(dense_embedded_params(), &work, input, output, 1)) return 1;
  printf("dense %g %g %d\n", DENSE_INPUT_SCALE, DENSE_OUTPUT_SCALE, output[0] - DENSE_OUTPUT_ZERO_POINT);
  return 0;
}

static int use_summer(void) {
  static summer_workspace work;
  float sum[SUMMER_OUTPUT_SIZE];
  summer_reset(&work);
  if (summer_predict(summer_embedded_params(), &work, sizes, sum, 1)) return 1;
  printf("summer %g\n", sum[1]);
  return 0;
}

int main(void) {
  int failed = use_pair() || use_effect() || use_dense() || use_summer();
  if (failed) fprintf(stderr, "failed: %s\n", error.message);
  return failed;
}
