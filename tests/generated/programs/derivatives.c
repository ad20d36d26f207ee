/* Checks the derivatives that its argument names. */
#include "check.h"
#include "keyed.h"
#include "phases.h"
#include "smooth.h"

#include <math.h>
#include <string.h>

enum { INPUTS = SMOOTH_BATCH * SMOOTH_INPUT_SIZE, OUTPUTS = SMOOTH_BATCH * SMOOTH_OUTPUT_SIZE };

static smooth_params params;
static smooth_workspace work;
static smooth_trainer trainer;
static smooth_gradients gradients;
static float input[INPUTS], target[OUTPUTS];

static void start(void) {
  for (int i = 0; i < INPUTS; i++)
    input[i] = sinf((float)i);
  for (int i = 0; i < OUTPUTS; i++)
    target[i] = cosf((float)i);
  smooth_init(&params, 1);
  smooth_trainer_init(&trainer, 1);
}

static void check_close(const float *actual, const float *expected, int count) {
  for (int i = 0; i < count; i++)
    CHECK(fabsf(actual[i] - expected[i]) <= 1e-5f + 1e-4f * fabsf(expected[i]));
}

/* The script's loss, written out, and added in two shares. */
static void passes(void) {
  static float whole[SMOOTH_PARAM_COUNT], apart[SMOOTH_PARAM_COUNT];
  for (int step = 0; step < 3; step++)
    CHECK(smooth_train_step(&params, &trainer, input, target, NULL) == INGOT_OK);
  smooth_get_params(&params, whole);
  start();
  for (int step = 0; step < 3; step++) {
    smooth_zero_grad(&gradients);
    for (int share = 0; share < 2; share++) {
      float output[OUTPUTS];
      CHECK(smooth_forward(&params, &trainer, input, output) == INGOT_OK);
      for (int i = 0; i < OUTPUTS; i++)
        output[i] = (output[i] - target[i]) / OUTPUTS;
      smooth_backward(&params, &trainer, &gradients, output, NULL);
    }
    smooth_step(&params, &trainer, &gradients);
  }
  smooth_get_params(&params, apart);
  check_close(apart, whole, SMOOTH_PARAM_COUNT);
}

/* The derivative of every output by one input, by central differences. */
static void difference(int index, float *slopes) {
  const float step = 1.0f / 64;
  float moved[INPUTS], below[OUTPUTS];
  memcpy(moved, input, sizeof input);
  moved[index] = input[index] - step;
  CHECK(smooth_predict(&params, &work, moved, below, SMOOTH_BATCH) == INGOT_OK);
  moved[index] = input[index] + step;
  CHECK(smooth_predict(&params, &work, moved, slopes, SMOOTH_BATCH) == INGOT_OK);
  for (int i = 0; i < OUTPUTS; i++)
    slopes[i] = (slopes[i] - below[i]) / (2 * step);
}

static void input_gradient(void) {
  float output[OUTPUTS], gradient[INPUTS], slopes[OUTPUTS];
  CHECK(smooth_forward(&params, &trainer, input, output) == INGOT_OK);
  smooth_backward(&params, &trainer, &gradients, target, gradient);
  for (int j = 0; j < INPUTS; j++) {
    difference(j, slopes);
    float sum = 0;
    for (int i = 0; i < OUTPUTS; i++)
      sum += target[i] * slopes[i];
    CHECK(fabsf(gradient[j] - sum) < 2e-4f);
  }
}

static void jacobian(void) {
  float output[SMOOTH_OUTPUT_SIZE], predicted[SMOOTH_OUTPUT_SIZE], slopes[OUTPUTS];
  float matrix[SMOOTH_OUTPUT_SIZE * SMOOTH_INPUT_SIZE];
  CHECK(smooth_jacobian(&params, &work, input, output, matrix) == INGOT_OK);
  CHECK(smooth_predict(&params, &work, input, predicted, 1) == INGOT_OK);
  check_close(output, predicted, SMOOTH_OUTPUT_SIZE);
  for (int j = 0; j < SMOOTH_INPUT_SIZE; j++) {
    difference(j, slopes);
    for (int i = 0; i < SMOOTH_OUTPUT_SIZE; i++)
      CHECK(fabsf(matrix[i * SMOOTH_INPUT_SIZE + j] - slopes[i]) < 5e-5f);
  }
}

/* action = W state + b, and value = the sum of the action + offset. */
static void keyed(void) {
  static keyed_params weights;
  static keyed_trainer learner;
  static keyed_gradients sums;
  const float flat[] = {0, 0, 1, 2, 3, 4, 10, 20, 30, 40}, by_action[] = {1, 0, 0, 1, 0, 0}, by_value[] = {0, 0, 2};
  float action[6], value[3], by_offset[3], by_state[12];
  keyed_set_params(&weights, flat);
  keyed_trainer_init(&learner, 0);
  CHECK(keyed_forward(&weights, &learner, &(keyed_input){.offset = target, .state = input},
                      &(keyed_output){.action = action, .value = value}) == INGOT_OK);
  keyed_backward(&weights, &learner, &sums, &(keyed_output_gradient){.action = by_action, .value = by_value},
                 &(keyed_input_gradient){.offset = by_offset, .state = by_state});
  check_close(by_offset, by_value, 3);
  check_close(by_state, (const float[]){1, 2, 3, 4, 10, 20, 30, 40, 22, 44, 66, 88}, 12);
}

/* With the identity for weights, the output is the first state plus the items. */
static void phases(void) {
  static phases_params weights;
  static phases_trainer learner;
  static phases_gradients sums;
  const float identity[] = {1, 0, 0, 1}, first[] = {1, 2}, items[] = {10, 20, 30, 40}, ones[] = {1, 1};
  phases_set_params(&weights, identity);
  phases_trainer_init(&learner, 0);
  float output[2], by_first[2], by_items[4], by_strength[2];
  const phases_input_gradient wanted = {.first = by_first, .items = by_items, .strength = by_strength};
  for (int asks = 0; asks < 2; asks++) {
    float strength[] = {2, -3};
    CHECK(phases_forward(&weights, &learner, &(phases_input){.first = first, .items = items, .strength = strength},
                         output) == INGOT_OK);
    memset(strength, 0, sizeof strength);
    phases_backward(&weights, &learner, &sums, ones, asks ? &wanted : NULL);
  }
  check_close(output, (const float[]){41, 62}, 2);
  check_close(by_first, (const float[]){2, -3}, 2);
  check_close(by_items, (const float[]){2, -3, 2, -3}, 4);
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  start();
  if (!strcmp(arguments[1], "passes"))
    passes();
  else if (!strcmp(arguments[1], "input"))
    input_gradient();
  else if (!strcmp(arguments[1], "jacobian"))
    jacobian();
  else if (!strcmp(arguments[1], "phases"))
    phases();
  else
    keyed();
}
