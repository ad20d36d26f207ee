/* Calling entries by name through ingot.h. The two scripts say what their numbers should be. */
#include "cli/harness.h"
#include "ingot.h"

#include <math.h>

#define PAIR SOURCE_DIR "/tests/generated/models/pair.lua"
#define PARTS SOURCE_DIR "/tests/generated/models/parts.lua"
#define IN(...) ((const void *[]){__VA_ARGS__})
#define OUT(...) ((void *[]){__VA_ARGS__})

static const float ones[] = {1, 1}, twos[] = {2, 2}, zeros[4];
static ingot_error error;

static ingot_model *open_model(const char *path, ingot_model_options options) {
  ingot_model *model = ingot_model_open(path, &options, &error);
  if (!model) fail_msg("%s", error.message);
  return model;
}

static void expect_ok(ingot_status status) {
  if (status) fail_msg("%s", error.message);
}

static void expect_refusal(ingot_status status, const char *words) {
  assert_int_equal(status, INGOT_ERROR_ARGUMENT);
  assert_contains(error.message, words);
}

static float call(ingot_model *model, const char *function, float x) {
  float y = NAN;
  expect_ok(ingot_model_call(model, function, IN(&x), NULL, OUT(&y), 1, &error));
  return y;
}

static void learn(ingot_model *model) {
  expect_ok(ingot_model_call(model, "learn", IN(ones), NULL, NULL, 2, &error));
}

static void functions_steps_jacobians_and_streams_are_called_by_name(void **state) {
  (void)state;
  for (ingot_engine engine = INGOT_ENGINE_AUTO; engine <= INGOT_ENGINE_REFERENCE; engine += INGOT_ENGINE_REFERENCE) {
    ingot_model *model = open_model(PAIR, (ingot_model_options){.engine = engine});
    assert_string_equal(ingot_model_entry(model, 0), "level");
    assert_int_equal(ingot_model_entry_field(model, "level", INGOT_OUTPUT, 0)->size, 4);
    learn(model);
    assert_close(ingot_model_metric(model, "after"), 2.25);
    assert_close(ingot_model_metric(model, "loss"), 11.25);
    assert_close(call(model, "line", 10), 5.25);
    assert_close(call(model, "smooth", 10), 12.5);
    float y[4], slopes[2], whole[4];
    expect_ok(ingot_model_call(model, "line_jacobians", IN(twos), NULL, OUT(y, slopes), 2, &error));
    assert_memory_equal(slopes, ((float[]){0.5F, 0.5F}), sizeof slopes);
    expect_ok(ingot_model_call(model, "level", IN(zeros), NULL, OUT(whole), 1, &error));
    expect_ok(ingot_model_seed(model, 0, &error));
    expect_ok(ingot_model_call(model, "level_stream", NULL, NULL, OUT(y), 4, &error));
    assert_memory_equal(y, whole, sizeof y);
    assert_int_equal(ingot_model_position(model, "level_stream"), 4);
    expect_ok(ingot_model_call(model, "level_reset", NULL, NULL, NULL, 0, &error));
    assert_int_equal(ingot_model_position(model, "level_stream"), 0);
    ingot_model_close(model);
  }
}

static void a_checkpoint_holds_each_optimizer_s_rate(void **state) {
  (void)state;
  ingot_model *first = open_model(PAIR, (ingot_model_options){0}), *second = open_model(PAIR, (ingot_model_options){0});
  learn(first);
  expect_ok(ingot_model_set_optimizer_rate(first, "gain", 0, &error));
  expect_ok(ingot_model_save_checkpoint(first, "checkpoint", &error));
  expect_ok(ingot_model_load_checkpoint(second, "checkpoint", &error));
  learn(second);
  assert_close(call(second, "line", 10), 4.875);
  ingot_model_close(first);
  ingot_model_close(second);
}

static void a_loss_that_is_not_finite_names_its_line_and_updates_nothing(void **state) {
  (void)state;
  ingot_model *model = open_model(PAIR, (ingot_model_options){0});
  assert_int_equal(ingot_model_call(model, "root", IN((float[]){1, -2}), NULL, NULL, 2, &error),
                   INGOT_ERROR_NOT_FINITE);
  assert_contains(error.message, "the first NaN is at pair.lua:35, in a sqrt");
  assert_close(call(model, "line", 10), 21);
  ingot_model_close(model);
}

static void a_reload_goes_on_with_the_noise_and_starts_a_new_average_at_its_layer(void **state) {
  (void)state;
  succeed("sed 's/average = true/average = false/' \"%s\" >pair.lua", PAIR);
  ingot_model *model = open_model("pair.lua", (ingot_model_options){0});
  expect_ok(ingot_model_seed(model, 5, &error));
  call(model, "noise", 0);
  const float second = call(model, "noise", 0);
  expect_ok(ingot_model_seed(model, 5, &error));
  call(model, "noise", 0);
  learn(model);
  succeed("cat \"%s\" >pair.lua", PAIR);
  expect_ok(ingot_model_reload(model, &error));
  assert_true(call(model, "noise", 0) == second);
  assert_close(call(model, "smooth", 10), 5);
  ingot_model_close(model);
}

static void small_weights_outlast_a_reload(void **state) {
  (void)state;
  const char *const path = SOURCE_DIR "/tests/generated/models/dense.lua";
  ingot_model *model = open_model(path, (ingot_model_options){.seed = 1, .inference = 1});
  expect_ok(ingot_model_save(model, "weights", &error));
  ingot_model_close(model);
  model = open_model(path, (ingot_model_options){.weights = "weights", .weight_type = INGOT_I8});
  const float x[] = {1, 2, 3, 4, 5};
  float before[16] = {0}, after[16] = {0};
  expect_ok(ingot_model_predict(model, IN(x), OUT(before), 1, &error));
  expect_ok(ingot_model_reload(model, &error));
  expect_ok(ingot_model_predict(model, IN(x), OUT(after), 1, &error));
  for (int i = 0; i < COUNT_OF(before); i++)
    assert_close(after[i], before[i]);
  ingot_model_close(model);
}

static void a_step_is_taken_in_parts(void **state) {
  (void)state;
  const char *const names[] = {"predict", "accumulate", "backward"};
  ingot_model *model = open_model(PARTS, (ingot_model_options){.entries = names, .entry_count = COUNT_OF(names)});
  float y[2], by_b[2], flat[2];
  expect_refusal(ingot_model_call(model, "backward", IN(ones), NULL, NULL, 2, &error), "after its forward pass");
  expect_ok(ingot_model_call(model, "forward", IN(ones, twos), NULL, OUT(y), 2, &error));
  expect_ok(ingot_model_call(model, "backward", IN(ones), NULL, OUT(NULL, by_b), 2, &error));
  assert_close(by_b[1], 3);
  assert_int_equal(ingot_model_call(model, "accumulate", IN(ones, twos), IN(zeros), NULL, 2, &error),
                   INGOT_ERROR_ARGUMENT);
  expect_ok(ingot_model_call(model, "zero_grad", NULL, NULL, NULL, 0, &error));
  expect_ok(ingot_model_call(model, "accumulate", IN(ones, twos), IN(zeros), NULL, 2, &error));
  expect_ok(ingot_model_get_gradients(model, flat, &error));
  assert_memory_equal(flat, ((float[]){0, 28}), sizeof flat);
  expect_ok(ingot_model_call(model, "step", NULL, NULL, NULL, 0, &error));
  expect_ok(ingot_model_predict(model, IN(ones, twos), OUT(y), 1, &error));
  assert_close(y[0], 0);

  const float a[] = {1, 5}, target[] = {10, 30};
  expect_refusal(ingot_model_fit_statistics(model, "backward", IN(ones), NULL, 2, &error), "not of backward");
  expect_ok(ingot_model_fit_statistics(model, "accumulate", IN(a, twos), IN(target), 2, &error));
  expect_ok(ingot_model_predict(model, IN(a, twos), OUT(y), 1, &error));
  assert_close(y[0], 40);
  ingot_model_close(model);
}

static void a_call_that_cannot_be_made_says_why(void **state) {
  (void)state;
  assert_null(
      ingot_model_open(PAIR, &(ingot_model_options){.entries = (const char *[]){"x"}, .entry_count = 1}, &error));
  assert_contains(error.message, "has no entry 'x'");
  ingot_model *model = open_model(PAIR, (ingot_model_options){.entries = (const char *[]){"learn"}, .entry_count = 1});
  expect_refusal(ingot_model_call(model, "line", NULL, NULL, NULL, 0, &error), "opened without the entry line");
  expect_refusal(ingot_model_predict(model, NULL, NULL, 0, &error), "no entry predict");
  expect_refusal(ingot_model_call(model, "learn", IN(ones), NULL, NULL, 1, &error), "takes exactly 2, not 1 rows");
  expect_refusal(ingot_model_call(model, "learn", IN(NULL), NULL, NULL, 2, &error), "an array is NULL");
  expect_refusal(ingot_model_set_learning_rate(model, 1, &error), "several optimizers");
  expect_refusal(ingot_model_set_optimizer_rate(model, "x", 1, &error), "no optimizer x");
  expect_refusal(ingot_model_get_gradients(model, NULL, &error), "accumulate or backward");
  ingot_model_close(model);
}

static void shares_with_a_small_denominator_draw_masks_of_their_own(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 32 }, loss = nn.esr(), optimizer = nn.sgd(),\n"
                      "  net = nn.module { w = nn.parameter({ 32 }, 1), drop = nn.dropout(0.75),\n"
                      "    forward = function(self, x) return self.drop(x * self.w) end } }");
  ingot_model *model =
      open_model("m.lua", (ingot_model_options){.entries = (const char *[]){"accumulate"}, .entry_count = 1});
  float quiet[32], losses[4];
  for (int i = 0; i < COUNT_OF(quiet); i++)
    quiet[i] = 0.001f * (float)i;
  for (int call = 0; call < COUNT_OF(losses); call++) {
    expect_ok(ingot_model_call(model, "accumulate", IN(quiet), IN(quiet), NULL, 1, &error));
    losses[call] = ingot_model_metric(model, "loss");
    assert_true(!call || losses[call] != losses[call - 1]);
  }
  ingot_model_close(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(functions_steps_jacobians_and_streams_are_called_by_name),
      FOLDER_TEST(a_checkpoint_holds_each_optimizer_s_rate),
      FOLDER_TEST(a_loss_that_is_not_finite_names_its_line_and_updates_nothing),
      FOLDER_TEST(a_reload_goes_on_with_the_noise_and_starts_a_new_average_at_its_layer),
      FOLDER_TEST(small_weights_outlast_a_reload),
      FOLDER_TEST(a_step_is_taken_in_parts),
      FOLDER_TEST(a_call_that_cannot_be_made_says_why),
      FOLDER_TEST(shares_with_a_small_denominator_draw_masks_of_their_own),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
