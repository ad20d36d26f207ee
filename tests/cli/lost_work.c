/* What the command must not destroy or drop: files that exist, the best weights, the last steps, a run's identity. */
#include "cli/harness.h"

#define QUICK "ingot train \"$SOURCE/tests/cli/blobs.lua\" --engine reference"

/* One weight, from 0. Each row's gradient is its x, and the model predicts w for an x of 1. */
static void write_slope(const char *more) {
  succeed("cat >a.lua <<E\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { input = nn.float { 1 }, optimizer = nn.sgd { lr = 1 },\n"
          "  net = nn.module { w = nn.parameter({ 1 }, 0), forward = function(self, x) return x * self.w end },\n"
          "  %s }\nE",
          more);
  WRITE_FLOATS("one.npy", "(1,)", 1);
}

#define SLOPE "ingot train a.lua --engine reference --no-shuffle"
#define WEIGHT "ingot run a.lua --engine reference --input one.npy --weights"

static void a_checkpoint_is_replaced_only_on_request(void **state) {
  (void)state;
  succeed(QUICK " --steps 5 --checkpoint c --save w --log log");
  refuse(1, "c: the checkpoint exists; add --resume", QUICK " --steps 1 --checkpoint c --log log");
  refuse(1, "c: the checkpoint exists", QUICK " --steps 1 --checkpoint c --weights c");
  refuse(1, "c: it is a checkpoint", QUICK " --steps 1 --save c");
  refuse(1, "c: it is a checkpoint", "ingot build \"$SOURCE/tests/cli/blobs.lua\" --save c");
  refuse(1, "w: it holds weights", QUICK " --steps 1 --checkpoint w");
  refuse(1, "log: Ingot did not write this file", QUICK " --steps 1 --save log");
  succeed("touch empty && " QUICK " --steps 1 --checkpoint empty --save w");
  succeed(QUICK " --steps 1 --checkpoint c --overwrite && cmp c empty");
}

static void initial_weights_do_not_replace_trained_ones(void **state) {
  (void)state;
  write_slope("loss = function(y) return y:sum() end");
  const char *build = "ingot build a.lua --arch portable --save w";
  succeed("%s && %s --seed 1", build, build);
  succeed(SLOPE " --input one.npy --weights w --save w");
  refuse(1, "w: it may hold trained weights", "%s", build);
  assert_string_equal(succeed(WEIGHT " w"), "-1\n");
  succeed("%s --weights w", build);
  refuse(1, "w: it may hold trained weights", "%s", build);
  succeed(SLOPE " --input one.npy --steps 0 --save first && ingot build a.lua --arch portable --save first");
  refuse(1, "w: it may hold trained weights", "%s --weights first", build);
  refuse(1, "w: it may hold trained weights", SLOPE " --input one.npy --steps 0 --save w");
  refuse(1, "w: it may hold trained weights", SLOPE " --input one.npy --epochs 0 --save w");
  succeed(SLOPE " --input one.npy --steps 0 --checkpoint c");
  refuse(1, "w: it may hold trained weights", "%s --weights c", build);
  refuse(1, "w: it may hold trained weights", SLOPE " --input one.npy --steps 0 --checkpoint c --resume --save w");
  succeed(SLOPE " --input one.npy --checkpoint c --resume --save w && %s --weights c", build);
  refuse(1, "w: it may hold trained weights", "%s", build);
  succeed("%s --overwrite && %s", build, build);
  assert_string_equal(succeed(WEIGHT " w"), "0\n");
}

static void quantized_initial_weights_do_not_replace_trained_ones(void **state) {
  (void)state;
  succeed("cat >a.lua <<E\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { input = nn.float { 2 }, net = nn.linear(1), loss = function(y) return y:sum() end,\n"
          "  optimizer = nn.sgd { lr = 1 } }\nE");
  WRITE_FLOATS("x.npy", "(1, 2)", 1, 2);
  const char *quantize = "ingot quantize a.lua --input x.npy --engine reference";
  succeed(SLOPE " --input x.npy --steps 0 --save first && " SLOPE " --input x.npy --save w");
  refuse(1, "w: it may hold trained weights", "%s --weights first --save w", quantize);
  succeed("%s --weights first --save q && %s --weights first --save q", quantize, quantize);
  succeed("%s --weights w --save q", quantize);
  refuse(1, "q: it may hold trained weights", "%s --weights first --save q", quantize);
}

static void a_log_a_plot_and_a_depfile_replace_only_their_own_kind(void **state) {
  (void)state;
  succeed(QUICK " --steps 1 --checkpoint c && cp c former");
  const char *const commands[] = {QUICK " --log", QUICK " --plot",
                                  "ingot build \"$SOURCE/tests/cli/blobs.lua\" --depfile"};
  for (int i = 0; i < COUNT_OF(commands); i++) {
    write_text("mine", "int main(void) {}\n");
    refuse(1, "c: it holds something else", "%s c", commands[i]);
    refuse(1, "mine: it holds something else", "%s mine", commands[i]);
    succeed("cmp c former && grep -q 'int main' mine");
    succeed("%s mine --overwrite && %s mine && ! grep -q 'int main' mine", commands[i], commands[i]);
  }
}

static void build_replaces_only_what_ingot_wrote(void **state) {
  (void)state;
  write_slope("");
  succeed("ingot build a.lua -o c --embed --arch portable && ingot build a.lua -o c --embed --arch neon --batch 2");
  const char *const files[] = {"a.c", "a.h", "a_weights.c", "ingot_runtime.h", "ingot_pool.c"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    succeed("mv c/%s former && echo '/* My own. */' >c/%s", files[i], files[i]);
    refuse(1, "Ingot did not write this file", "ingot build a.lua -o c --embed");
    succeed("echo '/* edited */' | cat former - >c/%s && ingot build a.lua -o c --embed", files[i]);
  }
}

/* `build` knows an earlier release's copy of a file by this line. A new file may add to the list. */
static void the_runtime_s_files_keep_their_first_lines(void **state) {
  (void)state;
  assert_string_equal(succeed("cd \"$SOURCE/runtime\" && head -qn 1 ingot_*.[ch] |"
                              " grep -vxFf - \"$SOURCE/tests/compatibility/first-lines.txt\" || true"),
                      "");
}

/* The loss is w * w - 2 * w. From the third step on the rate overshoots more and more. */
static void a_run_that_diverges_keeps_its_best_weights_and_its_log(void **state) {
  (void)state;
  write_slope("loss = function(y) return (y * y - 2 * y):sum() end,\n"
              "  schedule = function(lr, step) return step:lt(2):float() * 0.25 + step:ge(2):float() * 1e6 end");
  Outcome outcome = shell(SLOPE " --input one.npy --validation-input one.npy --epochs 99 --patience 50 --save w"
                                " --log log --plot plot");
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.errors, "; w has the best weights, from after step 2\n");
  assert_string_equal(succeed(WEIGHT " w"), "0.75\n");
  assert_close(json_field(read_text("log"), 3, "validation_loss"), -0.9375);
  assert_contains(read_text("plot"), "<svg");

  assert_int_equal(shell(SLOPE " --input one.npy --epochs 99 --save last --log log").status, 1);
  assert_close(json_field(read_text("log"), 1, "loss"), -0.75);
  succeed("tail -n 1 log | grep '\"loss\": null' && test ! -e last");
}

static void the_steps_after_the_last_update_are_applied_but_stay_pending_in_a_checkpoint(void **state) {
  (void)state;
  write_slope("accumulate = 4, loss = function(y) return y:sum() end");
  WRITE_FLOATS("x.npy", "(8,)", 1, 1, 1, 1, 2, 4, 9, 9);
  succeed(SLOPE " --input x.npy --steps 6 --save w --checkpoint c");
  assert_string_equal(succeed(WEIGHT " w"), "-4\n");
  assert_string_equal(succeed(WEIGHT " c"), "-1\n");
  succeed(SLOPE " --input x.npy --steps 8 --save w --checkpoint c --resume");
  assert_string_equal(succeed(WEIGHT " w"), "-7\n");
}

static void validations_with_no_update_between_them_do_not_try_the_patience(void **state) {
  (void)state;
  write_slope("accumulate = 4, loss = function(y) return y:sum() end");
  succeed(SLOPE " --input one.npy --validation-input one.npy --patience 2 --epochs 9 --save w");
  assert_string_equal(succeed(WEIGHT " w"), "-3\n");
}

static void a_resume_takes_the_same_rows_in_any_format_and_no_others(void **state) {
  (void)state;
  write_slope("loss = function(y) return y:sum() end");
  write_text("x.csv", "x\n1\n2\n");
  WRITE_FLOATS("x.npy", "(2,)", 1, 2);
  WRITE_FLOATS("other.npy", "(2,)", 2, 1);
  succeed(SLOPE " --input x.csv --validation-input x.csv --checkpoint c");
  refuse(1, "c: cannot resume: the rows of other.npy are not those that it had",
         SLOPE " --input other.npy --validation-input x.npy --checkpoint c --resume --epochs 2");
  refuse(1, "the rows of other.npy",
         SLOPE " --input x.npy --validation-input other.npy --checkpoint c --resume --epochs 2");
  succeed(SLOPE " --input x.npy --validation-input x.npy --checkpoint c --resume --epochs 2");
  assert_string_equal(succeed(WEIGHT " c"), "-6\n");
}

static void a_launcher_that_cannot_be_joined_is_refused(void **state) {
  (void)state;
  const char *const launchers[] = {"PMI_RANK=0 PMI_SIZE=2", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4",
                                   "SLURM_PROCID=1 SLURM_NTASKS=2", "MV2_COMM_WORLD_SIZE=2"};
  for (int i = 0; i < COUNT_OF(launchers); i++)
    refuse(1, "this is one of several ranks", "%s " QUICK " --save w", launchers[i]);
  const char *const alone[] = {"PMI_RANK=0 PMI_SIZE=1", "SLURM_PROCID=0 SLURM_NTASKS=8",
                               "PMI_SIZE=2 OMPI_COMM_WORLD_SIZE=1"};
  for (int i = 0; i < COUNT_OF(alone); i++)
    assert_contains(succeed("%s " QUICK, alone[i]), "trained 13 steps");
}

static void having_nothing_to_train_is_an_error(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 1 }, net = nn.frozen(nn.linear(1)), loss = nn.mse(),\n"
                      "  optimizer = nn.adam() }\n");
  WRITE_FLOATS("x.npy", "(1,)", 1);
  refuse(1, "a.lua: there is nothing to train", "ingot train a.lua --input x.npy --target x.npy --save w");
  succeed("ingot build a.lua -o c && grep -q a_predict c/a.h && ! grep -q 'a_train_step(' c/a.h");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_checkpoint_is_replaced_only_on_request),
      FOLDER_TEST(initial_weights_do_not_replace_trained_ones),
      FOLDER_TEST(quantized_initial_weights_do_not_replace_trained_ones),
      FOLDER_TEST(a_log_a_plot_and_a_depfile_replace_only_their_own_kind),
      FOLDER_TEST(build_replaces_only_what_ingot_wrote),
      FOLDER_TEST(the_runtime_s_files_keep_their_first_lines),
      FOLDER_TEST(a_run_that_diverges_keeps_its_best_weights_and_its_log),
      FOLDER_TEST(the_steps_after_the_last_update_are_applied_but_stay_pending_in_a_checkpoint),
      FOLDER_TEST(validations_with_no_update_between_them_do_not_try_the_patience),
      FOLDER_TEST(a_resume_takes_the_same_rows_in_any_format_and_no_others),
      FOLDER_TEST(a_launcher_that_cannot_be_joined_is_refused),
      FOLDER_TEST(having_nothing_to_train_is_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
