/* The commands, on scripts with several functions and steps. */
#include "cli/harness.h"

#define PAIR "\"$SOURCE/tests/generated/models/pair.lua\""
#define HOUSES "\"$SOURCE/tests/cli/houses.lua\""
#define TABLE " --input \"$SOURCE/tests/cli/houses.csv\""
#define SLOW " --engine reference"

static void a_step_logs_its_metrics_and_prints_on_every_engine(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(2,)", 1, 1);
  for (int i = 0; engines[i]; i++) {
    Outcome outcome =
        shell("ingot train " PAIR " --entry learn --input x.npy --log log --save w --engine %s", engines[i]);
    assert_contains(outcome.errors, "line [2, 1]: 1.5 1.5\n");
    assert_string_equal(read_text("log"),
                        "{\"step\": 1, \"epoch\": 1, \"loss\": 11.25, \"after\": 2.25, \"before\": 9.0}\n");
    assert_string_equal(succeed("ingot run " PAIR " --entry smooth --input x.npy --weights w" SLOW), "1.25\n1.25\n");
  }
  const char *scores = succeed("ingot eval " PAIR " --entry learn --input x.npy --weights w --json" SLOW);
  assert_close(json_field(scores, 0, "before"), 0.5625);
  assert_close(json_field(scores, 0, "after"), 0.5625);
}

static void each_optimizer_takes_a_rate_of_its_own(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(2,)", 1, 1);
  const char *const train = "ingot train " PAIR " --entry learn --input x.npy" SLOW;
  succeed("%s --lr gain=0 --lr shift=0.5 --save w", train);
  assert_string_equal(succeed("ingot run " PAIR " --entry line --input x.npy --weights w" SLOW), "0\n0\n");
  refuse(2, "--lr takes NAME=X", "%s --lr 0.5", train);
  refuse(2, "learn has no optimizer 'x'", "%s --lr x=0.5", train);
}

static void an_entry_must_be_named_where_there_is_a_choice(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(2,)", 1, 1);
  refuse(2, "--entry is missing: give one of learn, root", "ingot train " PAIR " --input x.npy");
  refuse(2, "--entry is missing: give one of level, line, noise, smooth", "ingot run " PAIR " --input x.npy");
  refuse(2, "--entry takes one of learn, root here, not line", "ingot train " PAIR " --entry line --input x.npy");
  assert_string_equal(succeed("ingot check " HOUSES " | awk '/trained by/ { print $3, $4 }'"), "kind 9\nprice 21\n");
}

static void noise_follows_the_seed_and_the_row_but_not_the_batch(void **state) {
  (void)state;
  succeed("yes 0 | head -n 7 >x.csv");
  const char *const run = "ingot run " PAIR " --entry noise --input x.csv" SLOW;
  assert_int_equal(count_lines(succeed("(%s && %s --seed 5) | sort -u", run, run)), 14);
  assert_string_equal(succeed("%s --batch 3", run), succeed("%s", run));
  write_text("a.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "return nn.model { input = nn.float { 1 },\n"
                      "  net = function(x) return F.rand(2 * x:size(0), 3):reshape(-1, 6) end }\n");
  assert_string_equal(succeed("ingot run a.lua --input x.csv --batch 3"), succeed("ingot run a.lua --input x.csv"));
}

static void functions_use_the_units_and_classes_that_a_step_has_fitted(void **state) {
  (void)state;
  write_text("new.csv", "age,area\n5,50\n5,195\n");
  succeed("ingot train " HOUSES TABLE " --epochs 40 --save w");
  const char *const run = "ingot run " HOUSES " --input new.csv --weights w" SLOW;
  assert_string_equal(succeed("%s --entry kind | cut -f 1", run), "flat\nvilla\n");
  assert_string_equal(succeed("%s --entry price | awk '{ print int($1 / 1000 + 0.5) }'", run), "1\n4\n");
}

static void steps_resume_with_the_same_bits(void **state) {
  (void)state;
  const char *const train = "ingot train " HOUSES TABLE " -D dropout=0.25 --validation-split 0.1"
                            " --validate-every 5 --patience 3";
  succeed("%s --steps 15 --log whole.log --checkpoint whole", train);
  succeed("%s --steps 5 --log parts.log --checkpoint parts", train);
  succeed("%s --steps 15 --log parts.log --checkpoint parts --resume", train);
  assert_contains(read_text("whole.log"), "\"validation_price\"");
  succeed("cmp whole.log parts.log && cmp whole parts");
}

static void an_average_that_a_file_lacks_starts_as_its_layer(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(2,)", 1, 1);
  succeed("ingot train " PAIR " -D average=false --entry learn --input x.npy --save w" SLOW);
  assert_string_equal(succeed("ingot run " PAIR " --entry smooth --input x.npy --weights w" SLOW), "0.5\n0.5\n");
}

static void write_step(const char *body) {
  succeed("cat >a.lua <<END\n"
          "local nn = require 'ingot.nn'\n"
          "local w = nn.parameter({ 1 }, 0)\n"
          "return nn.model { net = nn.module { w = w }, optimizers = { only = nn.sgd { lr = 1 } },\n"
          "  steps = { learn = { input = nn.float { 1 }, run = function(x, optimizers)\n"
          "    local y = %s\n"
          "    optimizers.only:minimize(y:mean()) end } } }\n"
          "END",
          body);
  WRITE_FLOATS("x.npy", "(1,)", 1);
}

static void a_nan_is_traced_to_the_operation_that_made_it(void **state) {
  (void)state;
  write_step("(w - x):log():exp()");
  refuse(1, "step 1: the loss is NaN; the first NaN is at a.lua:5, in a log of learn",
         "ingot train a.lua --input x.npy");
  write_step("(w + 100 * x):exp()");
  refuse(1, "the first infinity is at a.lua:5, in an exp of learn", "ingot train a.lua --input x.npy");
}

/* The length of a vector of zeros is finite, but its gradient is NaN. */
static void a_nan_from_a_gradient_is_traced_to_its_step_whatever_finds_it(void **state) {
  (void)state;
  write_step("(w * x):square():sqrt()");
  const char *const cause = "; in step 1, the first NaN is at a.lua:5, in a mul of the gradient of learn";
  refuse(1, cause, "ingot train a.lua --input x.npy --steps 2");
  refuse(1, cause, "ingot train a.lua --input x.npy --steps 2 --validation-input x.npy");
  refuse(1, cause, "ingot train a.lua --input x.npy --steps 1 --save w");
}

static void a_step_that_trains_nothing_is_not_left_out_in_silence(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "local net = nn.linear(1)\n"
                      "local function run(x) return { loss = net(x):mean() } end\n"
                      "return nn.model { net = net, steps = { learn = { input = nn.float { 1 }, run = run } } }\n");
  refuse(1, "a.lua: learn: there is nothing to train", "ingot build a.lua");
}

static void the_data_function_gets_a_name_only_where_there_is_a_choice(void **state) {
  (void)state;
  const char *const others[] = {"",
                                "functions = { twice = { input = nn.float {}, run = function(x) return 2 * x end } },"};
  const char *const expected[] = {"0\n", "1\n"};
  for (int i = 0; i < COUNT_OF(others); i++) {
    succeed("cat >m.lua <<E\nlocal nn = require 'ingot.nn'\n"
            "return nn.model { input = nn.float {}, net = nn.identity(), %s\n"
            "  data = function(...) return { select('#', ...) } end }\nE",
            others[i]);
    assert_string_equal(succeed("ingot run m.lua --entry predict"), expected[i]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_step_logs_its_metrics_and_prints_on_every_engine),
      FOLDER_TEST(each_optimizer_takes_a_rate_of_its_own),
      FOLDER_TEST(an_entry_must_be_named_where_there_is_a_choice),
      FOLDER_TEST(noise_follows_the_seed_and_the_row_but_not_the_batch),
      FOLDER_TEST(functions_use_the_units_and_classes_that_a_step_has_fitted),
      FOLDER_TEST(steps_resume_with_the_same_bits),
      FOLDER_TEST(an_average_that_a_file_lacks_starts_as_its_layer),
      FOLDER_TEST(a_nan_is_traced_to_the_operation_that_made_it),
      FOLDER_TEST(a_nan_from_a_gradient_is_traced_to_its_step_whatever_finds_it),
      FOLDER_TEST(a_step_that_trains_nothing_is_not_left_out_in_silence),
      FOLDER_TEST(the_data_function_gets_a_name_only_where_there_is_a_choice),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
