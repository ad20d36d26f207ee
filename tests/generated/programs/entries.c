/* Calls the entries of models/pair.lua and models/parts.lua. The argument names a check. Every number is exact. */
#include "check.h"
#include "pair.h"
#include "parts.h"

#include <math.h>
#include <string.h>

static pair_params pair;
static pair_workspace pair_work;
static pair_trainer pair_state;
static parts_params parts;
static parts_workspace parts_work;
static parts_trainer parts_state;
static parts_gradients gradients;

static const float ones[] = {1, 1}, zeros[8], twos[] = {2, 2};
static const parts_input plain = {.a = ones, .b = twos}; /* which predicts 7 */

static int pair_is(float average, float gain, float shift) {
  float flat[PAIR_PARAM_COUNT];
  pair_get_params(&pair, flat);
  return flat[0] == average && flat[1] == gain && flat[2] == shift;
}

static int gradient_is(float weight) {
  float flat[PARTS_PARAM_COUNT] = {9, 9};
  parts_get_gradients(&gradients, flat);
  return flat[0] == 0 && flat[1] == weight;
}

static void steps(void) {
  pair_learn_metrics metrics;
  CHECK(pair_is(2, 2, 1));
  CHECK(!pair_learn(&pair, &pair_state, ones, &metrics));
  CHECK(metrics.before == 9 && metrics.after == 2.25F && pair_is(1.25F, 0.5F, 0.25F));
  pair_set_gain_learning_rate(&pair_state, 0);
  CHECK(!pair_learn(&pair, &pair_state, ones, NULL) && pair_is(0.875F, 0.5F, -0.125F));
  float y[3], slopes[3];
  CHECK(!pair_line_jacobians(&pair, &pair_work, (const float[]){1, 2, 3}, y, slopes, 3));
  CHECK(y[2] == 1.375F && slopes[0] == 0.5F && slopes[2] == 0.5F);
}

static void not_finite(void) {
  const pair_optimizer before = pair_state.optimizer;
  pair_root_metrics metrics;
  CHECK(pair_root(&pair, &pair_state, (const float[]){1, -2}, &metrics) == INGOT_ERROR_NOT_FINITE);
  CHECK(isnan(metrics.loss) && pair_is(2, 2, 1) && !memcmp(&before, &pair_state.optimizer, sizeof before));

  float loss = 0, y[2];
  CHECK(parts_train_step(&parts, &parts_state, &plain, (const float[]){0, NAN}, &loss) == INGOT_ERROR_NOT_FINITE);
  CHECK(isnan(loss) && !parts_predict(&parts, &parts_work, &plain, y, 2) && y[0] == 7);
  CHECK(!parts_accumulate(&parts, &parts_state, &gradients, &plain, zeros, NULL));
  CHECK(parts_accumulate(&parts, &parts_state, &gradients, &plain, (const float[]){INFINITY, 0}, NULL) ==
        INGOT_ERROR_NOT_FINITE);
  CHECK(gradient_is(28));
}

static void noise(void) {
  float whole[5], pieces[5], other[5];
  CHECK(!pair_noise(&pair, &pair_work, zeros, whole, 5) && !pair_noise(&pair, &pair_work, zeros, other, 5));
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 5; j++)
      CHECK(whole[i] != other[j] && (i == j || whole[i] != whole[j]));
  pair_seed(&pair_work, 0);
  CHECK(!pair_noise(&pair, &pair_work, zeros, pieces, 1) && !pair_noise(&pair, &pair_work, zeros, pieces + 1, 4));
  pair_seed(&pair_work, 1);
  CHECK(!pair_noise(&pair, &pair_work, zeros, other, 5));
  for (int i = 0; i < 5; i++)
    CHECK(pieces[i] == whole[i] && other[i] != whole[i]);
}

static void sequences(void) {
  float whole[2][4], steps[4], other;
  CHECK(!pair_level(&pair, &pair_work, zeros, (float *)whole, 2) && whole[0][0] != whole[1][0]);
  pair_seed(&pair_work, 0);
  for (int row = 0; row < 2; row++) {
    CHECK(!pair_level_stream(&pair, &pair_work, zeros, steps, 3));
    if (row) CHECK(!pair_noise(&pair, &pair_work, zeros, &other, 1));
    CHECK(!pair_level_stream(&pair, &pair_work, zeros, steps + 3, 1) && pair_level_position(&pair_work) == 4);
    for (int step = 0; step < 4; step++)
      CHECK(steps[step] == whole[row][step]);
    pair_level_reset(&pair_work);
  }
}

static void order(void) {
  float y[2];
  CHECK(parts_backward(&parts, &parts_state, &gradients, ones, NULL) == INGOT_ERROR_ARGUMENT);
  CHECK(!parts_forward(&parts, &parts_state, &(parts_input){.a = zeros, .b = zeros}, y));
  CHECK(!parts_forward(&parts, &parts_state, &plain, y));
  CHECK(!parts_backward(&parts, &parts_state, &gradients, ones, NULL));
  CHECK(parts_backward(&parts, &parts_state, &gradients, ones, NULL) == INGOT_ERROR_ARGUMENT);
  CHECK(!parts_forward(&parts, &parts_state, &plain, y) &&
        !parts_train_step(&parts, &parts_state, &plain, zeros, NULL));
  CHECK(parts_backward(&parts, &parts_state, &gradients, ones, NULL) == INGOT_ERROR_ARGUMENT && gradient_is(4));
}

static void mixing(void) {
  float y[2];
  for (int batch = 0; batch < 3; batch++)
    CHECK(!parts_accumulate(&parts, &parts_state, &gradients, &plain, zeros, NULL) && gradient_is(28));
  CHECK(!parts_forward(&parts, &parts_state, &plain, y));
  CHECK(parts_backward(&parts, &parts_state, &gradients, ones, NULL) == INGOT_ERROR_ARGUMENT && gradient_is(28));
  parts_zero_grad(&gradients);
  CHECK(!parts_forward(&parts, &parts_state, &plain, y) &&
        !parts_backward(&parts, &parts_state, &gradients, ones, NULL));
  CHECK(parts_accumulate(&parts, &parts_state, &gradients, &plain, zeros, NULL) == INGOT_ERROR_ARGUMENT);
  CHECK(gradient_is(4));
}

static void unwanted(void) {
  float y[2], by_b[2];
  CHECK(!parts_forward(&parts, &parts_state, &plain, y));
  CHECK(!parts_backward(&parts, &parts_state, &gradients, (const float[]){1, 2}, &(parts_input_gradient){.b = by_b}));
  CHECK(by_b[0] == 3 && by_b[1] == 6 && gradient_is(6));
}

/* `a` has a mean of 3 and a deviation of 2, and the target 20 and 10. */
static void fit(void) {
  const parts_input rows = {.a = (const float[]){1, 5, 1, 5}, .b = (const float[]){2, 2, 2, 2}};
  float y[2];
  CHECK(parts_fit_statistics(&parts, &rows, (const float[]){1, 2, 3, NAN}, 4) == INGOT_ERROR_NOT_FINITE);
  CHECK(parts_fit_statistics(&parts, &rows, zeros, 0) == INGOT_ERROR_ARGUMENT);
  CHECK(!parts_predict(&parts, &parts_work, &rows, y, 2) && y[0] == 7 && y[1] == 31);
  CHECK(!parts_fit_statistics(&parts, &rows, (const float[]){10, 30, 30, 10}, 4));
  CHECK(!parts_predict(&parts, &parts_work, &rows, y, 2) && y[0] == -30 && y[1] == 90);
}

/* The statistics are saved as text, so these have many digits. */
static void memory(void) {
  static char weights[PARTS_SAVE_BYTES], checkpoint[PARTS_CHECKPOINT_BYTES];
  static parts_params copy;
  static parts_trainer copy_state;
  const float long_numbers[] = {-1.2345678e-12F, -3.4567891e-12F};
  const parts_input rows = {.a = long_numbers, .b = twos};
  size_t size = 0, checkpoint_size = 0;
  CHECK(!parts_fit_statistics(&parts, &rows, long_numbers, 2));
  CHECK(!parts_train_step(&parts, &parts_state, &rows, long_numbers, NULL));
  CHECK(!parts_save_memory(&parts, weights, sizeof weights, &size, NULL));
  CHECK(parts_save_memory(&parts, checkpoint, size - 1, &checkpoint_size, NULL) == INGOT_ERROR_ARGUMENT);
  CHECK(!parts_load_memory(&copy, weights, size, NULL) && !memcmp(&copy, &parts, sizeof copy));
  CHECK(!parts_save_checkpoint_memory(&parts, &parts_state, checkpoint, sizeof checkpoint, &checkpoint_size, NULL));
  parts_init(&copy, 1);
  parts_trainer_init(&copy_state, 1);
  CHECK(!parts_load_checkpoint_memory(&copy, &copy_state, checkpoint, checkpoint_size, NULL));
  CHECK(!parts_train_step(&parts, &parts_state, &rows, long_numbers, NULL));
  CHECK(!parts_train_step(&copy, &copy_state, &rows, long_numbers, NULL) && !memcmp(&copy, &parts, sizeof copy));
}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    void (*run)(void);
  } checks[] = {{"steps", steps},  {"not_finite", not_finite}, {"noise", noise},       {"sequences", sequences},
                {"order", order},  {"mixing", mixing},         {"unwanted", unwanted}, {"fit", fit},
                {"memory", memory}};
  pair_init(&pair, 0);
  pair_trainer_init(&pair_state, 0);
  parts_init(&parts, 0);
  parts_trainer_init(&parts_state, 0);
  for (size_t i = 0; count > 1 && i < sizeof checks / sizeof *checks; i++)
    if (!strcmp(arguments[1], checks[i].name)) {
      checks[i].run();
      return 0;
    }
  return 2;
}
