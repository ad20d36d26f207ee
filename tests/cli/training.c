/* `ingot train` and `ingot eval`. */
#include "cli/harness.h"

#include <math.h>
#include <string.h>

#define LINE "line.lua --input x.npy --target y.npy"

/* y = w x from w = 0, which is small enough to follow by hand. The metric shows which rows a batch had. */
static void write_line(void) {
  write_text("line.lua", "local nn = require 'ingot.nn'\n"
                         "return nn.model { batch = 2, input = nn.float { 1 }, optimizer = nn.sgd { lr = 0.1 },\n"
                         "  net = nn.module { w = nn.parameter({ 1 }, 0.0),\n"
                         "    forward = function(self, x) return x * self.w end },\n"
                         "  loss = function(y, t) return ((y - t) ^ 2):mean(), { level = t:mean() } end }\n");
  WRITE_FLOATS("x.npy", "(3,)", 1, 2, 3);
  WRITE_INTS("y.npy", "(3, 1)", 2, 4, 6);
}

static void a_short_last_batch_is_a_step_of_its_own(void **state) {
  (void)state;
  write_line();
  for (const char *const *engine = engines; *engine; engine++) {
    succeed("ingot train " LINE " --no-shuffle --steps 3 --log log --save w --engine %s", *engine);
    const char *log = read_text("log");
    const double losses[] = {10, 9, 1.6}; /* w goes 0, 1, 2.8, 2.4 */
    assert_int_equal(count_lines(log), 3);
    for (int i = 0; i < 3; i++) {
      assert_close(json_field(log, i, "step"), i + 1);
      assert_close(json_field(log, i, "epoch"), i < 2 ? 1 : 2);
      assert_close(json_field(log, i, "loss"), losses[i]);
    }
    const char *result = succeed("ingot eval " LINE " --weights w --json --engine %s", *engine);
    assert_close(json_field(result, 0, "loss"), 0.16 * 14 / 3);
    assert_close(json_field(result, 0, "level"), 4);
    assert_null(strstr(result, "accuracy"));
  }
}

static void training_takes_a_rate_and_weights_to_go_on_from(void **state) {
  (void)state;
  write_line();
  succeed("ingot train " LINE " --engine reference --no-shuffle --steps 1 --lr 0.05 --save w");
  succeed("ingot train " LINE " --engine reference --no-shuffle --steps 1 --lr=0.2 --weights w --save w");
  assert_string_equal(succeed("ingot run line.lua --engine reference --weights w --input x.npy"), "2\n4\n6\n");
}

static void each_epoch_has_every_row_in_an_order_set_by_the_seed(void **state) {
  (void)state;
  write_line();
  WRITE_FLOATS("x.npy", "(8,)", 0, 0, 0, 0, 0, 0, 0, 0);
  WRITE_INTS("y.npy", "(8,)", 0, 1, 2, 3, 4, 5, 6, 7);
  succeed("for run in 1a 1b 2a; do ingot train " LINE
          " --engine reference --batch 1 --epochs 2 --seed ${run%%?} --log $run || exit; done");
  const char *log = read_text("1a");
  assert_int_equal(count_lines(log), 16);
  int seen[2] = {0, 0}, repeats = 0;
  for (int i = 0; i < 16; i++) {
    seen[i / 8] |= 1 << (int)json_field(log, i, "level");
    repeats += i < 8 && json_field(log, i, "level") == json_field(log, i + 8, "level");
  }
  assert_true(seen[0] == 255 && seen[1] == 255 && repeats < 8);
  assert_string_equal(log, read_text("1b"));
  assert_string_not_equal(log, read_text("2a"));
}

static void eval_averages_over_rows_and_skips_ignored_labels(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 2, input = nn.float { 2 },\n"
                      "  net = nn.module { w = nn.parameter({ 1 }, 1.0),\n"
                      "    forward = function(self, x) return x * self.w end },\n"
                      "  loss = nn.cross_entropy(), optimizer = nn.sgd { lr = 0.1 } }\n");
  WRITE_FLOATS("x.npy", "(7, 2)", 1, 0, 0, 2, 9, 0, 9, 0, 3, 0, 5, 5, 0, 0);
  WRITE_INTS("y.npy", "(7,)", 0, 0, -100, -100, 0, -100, 0);
  succeed("ingot train a.lua --input x.npy --target y.npy --steps 0 --save w --engine reference");
  for (const char *const *engine = engines; *engine; engine++) {
    const char *result =
        succeed("ingot eval a.lua --input x.npy --target y.npy --weights w --json --engine %s", *engine);
    assert_close(json_field(result, 0, "loss"), (log1p(exp(-1)) + log1p(exp(2)) + log1p(exp(-3)) + log(2)) / 4);
    assert_close(json_field(result, 0, "accuracy"), 0.75);
  }
}

static void keyed_targets_are_matched_by_key(void **state) {
  (void)state;
  write_line();
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 3, input = nn.float { 1 }, net = nn.linear(1),\n"
                      "  target = { high = nn.float {}, low = nn.float {} }, optimizer = nn.sgd { lr = 0.1 },\n"
                      "  loss = function(y, t) return y:mean(), { gap = (t.high - t.low):mean() } end }\n");
  succeed("ingot train a.lua --engine reference --input x.npy --target low=x.npy --target high=y.npy --log log");
  assert_close(json_field(read_text("log"), 0, "gap"), 2);
  refuse(2, "needs --target high=FILE", "ingot train a.lua --input x.npy --target low=x.npy");
  refuse(2, "one of the model's keys (high, low)", "ingot train a.lua --input x.npy --target x.npy");
}

static void the_spiral_is_learnt_with_no_file(void **state) {
  (void)state;
  succeed("ingot train \"$SOURCE/models/spiral.lua\" --save w");
  assert_true(json_field(succeed("ingot eval \"$SOURCE/models/spiral.lua\" --weights w --json"), 0, "accuracy") > 0.95);
}

static void weights_have_the_same_bits_on_1_2_and_5_threads(void **state) {
  (void)state;
  static float inputs[230 * 784], targets[230 * 6];
  static uint8_t labels[230];
  for (int i = 0; i < COUNT_OF(inputs); i++) {
    inputs[i] = targets[i % COUNT_OF(targets)] = sinf((float)i);
    labels[i % 230] = (uint8_t)(i % 10);
  }
  write_npy("x.npy", "<f4", "(230, 784)", inputs, sizeof inputs);
  write_npy("mlp.npy", "|u1", "(230,)", labels, sizeof labels);
  write_npy("policy.npy", "<f4", "(230, 6)", targets, sizeof targets);
  for (const char *const *engine = engines + 1; *engine; engine++)
    succeed("for model in mlp policy; do for threads in 1 2 5; do"
            "  ingot train \"$SOURCE/tests/workloads/$model.lua\" -D inputs=784 -D hidden=203 --input x.npy"
            "    --target $model.npy --epochs 3 --engine %s --threads $threads --save $threads || exit;"
            "done; cmp 1 2 && cmp 1 5 || exit; done",
            *engine);
}

static void the_log_can_be_followed_and_outlasts_a_signal(void **state) {
  (void)state;
  write_line();
  succeed("echo old >log; ingot train " LINE
          " --engine reference --lr 0 --steps 2000000000 --log log --overwrite --save w &\n"
          "until grep -q step log || ! kill -0 $!; do sleep 0.01; done; kill $!; wait $!; test $? = 143");
  assert_close(json_field(read_text("log"), 0, "step"), 1);
  assert_string_equal(succeed("LC_ALL=C ls -A"), "line.lua\nlog\nx.npy\ny.npy\n");
}

static void the_log_may_go_to_standard_output(void **state) {
  (void)state;
  write_line();
  const char *output = succeed("ingot train " LINE " --engine reference --no-shuffle --steps 1 --log /dev/fd/1");
  assert_close(json_field(output, 0, "loss"), 10);
  assert_contains(output, "\ntrained 1 step in");
}

static void a_last_batch_that_the_model_cannot_take_is_named_as_the_cause(void **state) {
  (void)state;
  write_text(
      "net.lua",
      "local nn = require 'ingot.nn'\nreturn nn.model { input = nn.float { 1 }, net = nn.batch_norm1d(),\n"
      "  batch = 2, loss = nn.mse(), optimizer = nn.sgd(), data = function() return { 1, 2, 3 }, { 1, 2, 3 } end }");
  refuse(1, "(on the last batch, which has 1 of the 3 rows; choose another --batch)",
         "ingot train net.lua --engine reference");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_short_last_batch_is_a_step_of_its_own),
      FOLDER_TEST(training_takes_a_rate_and_weights_to_go_on_from),
      FOLDER_TEST(each_epoch_has_every_row_in_an_order_set_by_the_seed),
      FOLDER_TEST(eval_averages_over_rows_and_skips_ignored_labels),
      FOLDER_TEST(keyed_targets_are_matched_by_key),
      FOLDER_TEST(the_spiral_is_learnt_with_no_file),
      FOLDER_TEST(weights_have_the_same_bits_on_1_2_and_5_threads),
      FOLDER_TEST(the_log_may_go_to_standard_output),
      FOLDER_TEST(the_log_can_be_followed_and_outlasts_a_signal),
      FOLDER_TEST(a_last_batch_that_the_model_cannot_take_is_named_as_the_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
