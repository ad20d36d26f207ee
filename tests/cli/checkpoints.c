/* Checkpoints of `ingot train`: resuming, signals, crashes and full disks. */
#include "cli/harness.h"

#include <stdio.h>

#define BLOBS "\"$SOURCE/tests/cli/blobs.lua\""
#define TRAIN "ingot train " BLOBS
#define QUICK TRAIN " --engine reference"

/* Returns when the file exists or the last background job has ended. */
#define AWAIT(file) "until test -s " file " || ! kill -0 $!; do sleep 0.01; done;"

static void assert_resumes_with_the_same_bits(const char *options) {
  succeed("rm -f *.state");
  succeed(TRAIN " %s --steps 50 --threads 1 --save whole --checkpoint whole.state --log whole.log --plot whole.svg",
          options);
  succeed(TRAIN " %s --steps 30 --threads 1 --checkpoint parts.state --log parts.log", options);
  assert_contains(succeed(TRAIN " %s --steps 50 --threads 3 --save parts --checkpoint parts.state --log parts.log"
                                " --plot parts.svg --resume",
                          options),
                  "trained 20 steps");
  succeed("cmp whole parts && cmp whole.state parts.state && cmp whole.svg parts.svg"
          " && grep -v 'after_step\": 30,' parts.log | cmp whole.log");
}

static void thirty_steps_and_twenty_more_have_the_bits_of_fifty(void **state) {
  (void)state;
  for (const char *const *engine = engines; *engine; engine++) {
    char options[100];
    snprintf(options, sizeof options, "--engine %s --seed 4000000000 %s", *engine,
             engine == engines ? "" : "--batch 64 -D rows=2600 -D hidden=700");
    assert_resumes_with_the_same_bits(options);
  }
}

static void a_resume_keeps_statistics_pending_gradients_and_the_best_weights(void **state) {
  (void)state;
  assert_resumes_with_the_same_bits("--engine reference -D norm=true -D accumulate=4 --validation-split 0.1"
                                    " --validate-every 4 --patience 50");
}

static void a_resume_keeps_the_engine_and_the_rate_unless_they_are_given(void **state) {
  (void)state;
  succeed(QUICK " --lr 0.3 --epochs 2 --checkpoint whole && " QUICK " --lr 0.3 --epochs 1 --checkpoint parts");
  succeed("cp parts still && " TRAIN " --epochs 2 --checkpoint parts --resume && cmp whole parts");
  succeed(TRAIN " --epochs 1 --checkpoint still --resume --save before");
  succeed(TRAIN " --epochs 2 --checkpoint still --resume --save after --lr 0 && cmp before after");
}

static void a_resume_that_would_change_the_order_of_the_data_is_refused(void **state) {
  (void)state;
  succeed(QUICK " --steps 5 --checkpoint c --save w");
  const char *const cases[][2] = {
      {"--batch 4", "c: cannot resume: its --batch was 8 but is now 4"},
      {"--seed 1", "its --seed was 0 but is now 1"},
      {"-D rows=99", "its number of rows was 100 but is now 99"},
      {"--no-shuffle", "its rows were shuffled; leave out --no-shuffle"},
      {"--validation-split 0.1", "its number of validation rows was 0 but is now 10"},
      {"--steps 4", "it is at step 5 but this run ends at 4"},
      {"-D hidden=21", "but the model needs [21"},
      {"--checkpoint absent", "absent: cannot open"},
      {"--checkpoint w", "it is not a checkpoint of this optimizer, but --weights can start from it"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    refuse(1, cases[i][1], QUICK " --checkpoint c --resume --log log %s", cases[i][0]);
  succeed("LC_ALL=C sed 's/loss_sum/loss_sun/' c >damaged");
  refuse(1, "damaged: the metadata's 'training' is malformed", QUICK " --checkpoint damaged --resume");
  refuse(2, "--resume needs --checkpoint FILE", QUICK " --resume");
}

static void an_output_that_cannot_be_written_is_reported_before_training(void **state) {
  (void)state;
  refuse(1, "absent/c: cannot write", "timeout 20 " QUICK " --steps 2000000000 --checkpoint absent/c");
  refuse(1, "absent/p: cannot write", "timeout 20 " QUICK " --steps 2000000000 --plot absent/p");
  refuse(2, "--save and --checkpoint name the same file", QUICK " --save c --checkpoint ./c");
}

/* The log must end up as that of a run that nothing disturbed. */
static void assert_goes_on_undisturbed(void) {
  succeed("steps=$(($(wc -l <log) + 3)); " QUICK
          " --steps $steps --checkpoint c --resume --log log --save parts && " QUICK
          " --steps $steps --log whole.log --save whole && cmp whole parts && cmp whole.log log");
}

static void a_signal_leaves_a_checkpoint_of_the_last_step(void **state) {
  (void)state;
  const char *const cases[][2] = {{"INT", "130"}, {"TERM", "143"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed("rm -f *; " QUICK " --steps 2000000000 --checkpoint c --checkpoint-every 2000000000 --log log --save w"
            " 2>errors &" AWAIT("log") "kill -%s $!; wait $!; test $? = %s && test ! -e w"
                                       " && grep \"c: interrupted after step $(wc -l <log);\" errors",
            cases[i][0], cases[i][1]);
    assert_goes_on_undisturbed();
  }
}

static void checkpoints_are_written_by_the_clock_unless_steps_are_given(void **state) {
  (void)state;
  succeed(QUICK " --steps 1000000 --checkpoint c &" AWAIT("c") "kill -9 $!; wait $!; test $? = 137");
  assert_contains(shell(QUICK " --checkpoint c --resume --steps 0").errors, "it is at step");
}

static void the_checkpoint_outlasts_kill_9_at_any_moment(void **state) {
  (void)state;
  succeed(QUICK " --steps 1 --checkpoint c --log log");
  for (int i = 0; i < 10; i++)
    succeed("touch mark; " QUICK " --steps 2000000000 --checkpoint c --checkpoint-every 1 --resume --log log &"
            "until test c -nt mark || ! kill -0 $!; do sleep 0.005; done; sleep 0.0%02d; kill -9 $!; wait $!;"
            "test $? = 137",
            i * 7 % 23);
  assert_goes_on_undisturbed();
}

static void a_save_that_does_not_fit_leaves_the_former_checkpoint(void **state) {
  (void)state;
  succeed(QUICK " --steps 2 --checkpoint c");
  refuse(1, "c: cannot write: File too large",
         "ulimit -f 2; " QUICK " --steps 9 --checkpoint c --checkpoint-every 1 --resume");
  assert_contains(succeed(QUICK " --steps 9 --checkpoint c --resume"), "trained 7 steps");
}

static void a_full_disk_leaves_the_former_checkpoint(void **state) {
  (void)state;
  need_programs("unshare mount");
  if (shell("mkdir disk && unshare -rm mount -t tmpfs none disk").status) {
    print_message("this user cannot mount a tmpfs\n");
    skip();
  }
  write_text("inside", "mount -t tmpfs -o size=64k none disk && " QUICK " --steps 2 --checkpoint disk/c || exit\n"
                       "cat /dev/zero >disk/filler\n" QUICK " --steps 9 --checkpoint disk/c --resume 2>errors\n"
                       "test $? = 1 && ls -A disk >left && cp disk/c c\n");
  succeed("TMPDIR=$PWD unshare -rm sh inside");
  assert_contains(read_text("errors"), "disk/c: cannot write: No space left on device");
  assert_string_equal(read_text("left"), "c\nfiller\n");
  assert_contains(succeed(QUICK " --steps 9 --checkpoint c --resume"), "trained 7 steps");
}

/* The loss is (2 - w) ^ 0.5 and w goes 1, 2, infinity: the second step has a finite loss but ruins the weight. */
static void weights_that_turn_nan_never_replace_a_good_file(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 1, input = nn.float { 1 }, optimizer = nn.sgd { lr = 2 },\n"
                      "  net = nn.module { w = nn.parameter({ 1 }, 1.0),\n"
                      "    forward = function(self, x) return x * self.w end },\n"
                      "  loss = function(y) return (2 - y):sqrt():mean() end }\n");
  WRITE_FLOATS("x.npy", "(1,)", 1);
  const char *const train = "ingot train a.lua --engine reference --input x.npy";
  Outcome outcome = shell("%s --steps 5 --checkpoint c --checkpoint-every 1", train);
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.errors, "a.lua: step 2: the weights have become NaN or infinite, so c is not written");
  refuse(1, "a.lua: step 3: the loss is NaN", "%s --steps 5 --checkpoint c --checkpoint-every 4 --resume", train);
  refuse(1, "so w is not written; in step 2, the first infinity is at a.lua:5, in a div of the gradient of loss",
         "%s --steps 2 --save w", train);
  assert_string_equal(succeed("ingot run a.lua --engine reference --input x.npy --weights c"), "2\n");
}

static void the_command_and_the_c_api_open_each_other_s_checkpoints(void **state) {
  (void)state;
  write_text("main.c", "#include \"blobs.h\"\n#include <stdio.h>\n"
                       "static blobs_params params;\nstatic blobs_trainer trainer;\n"
                       "int main(void) {\n  ingot_error error;\n  blobs_trainer_init(&trainer, 9);\n"
                       "  if (!blobs_load_checkpoint(&params, &trainer, \"command\", &error) &&\n"
                       "      !blobs_save_checkpoint(&params, &trainer, \"program\", &error)) return 0;\n"
                       "  return puts(error.message), 1;\n}\n");
  succeed("ingot build " BLOBS " -o c --arch portable && cc main.c c/*.c -I c -lm -lpthread");
  succeed(QUICK " --steps 7 --checkpoint command --validation-split 0.1 --validate-every 2 --patience 9");
  succeed("grep -q trainer.early_stopping.0.weight command && ./a.out");
  succeed(QUICK " --steps 20 --validation-split 0.1 --checkpoint program --resume --save parts");
  succeed(QUICK " --steps 20 --validation-split 0.1 --save whole && cmp whole parts && ./a.out");
  refuse(1, "its --seed was 0 but is now 3", QUICK " --checkpoint program --resume --seed 3");
}

static void state_that_a_checkpoint_could_not_hold_is_refused_before_training(void **state) {
  (void)state;
  static const char *const names[] = {"gradient", "early_stopping"};
  WRITE_FLOATS("x.npy", "(2, 1)", 1, 2);
  for (int i = 0; i < COUNT_OF(names); i++) {
    succeed("cat >m.lua <<E\nlocal nn = require 'ingot.nn'\n"
            "return nn.model { input = nn.float { 1 }, net = nn.linear(1), loss = nn.mse(), accumulate = 2,\n"
            "  optimizer = nn.optimizer { lr = 1, state = { %s = 0 }, update = function(w, g) return w - g end } }\nE",
            names[i]);
    refuse(1, "twice: rename that state", "ingot train m.lua --input x.npy --target x.npy --checkpoint c");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(thirty_steps_and_twenty_more_have_the_bits_of_fifty),
      FOLDER_TEST(a_resume_keeps_statistics_pending_gradients_and_the_best_weights),
      FOLDER_TEST(a_resume_keeps_the_engine_and_the_rate_unless_they_are_given),
      FOLDER_TEST(a_resume_that_would_change_the_order_of_the_data_is_refused),
      FOLDER_TEST(an_output_that_cannot_be_written_is_reported_before_training),
      FOLDER_TEST(a_signal_leaves_a_checkpoint_of_the_last_step),
      FOLDER_TEST(checkpoints_are_written_by_the_clock_unless_steps_are_given),
      FOLDER_TEST(the_checkpoint_outlasts_kill_9_at_any_moment),
      FOLDER_TEST(a_save_that_does_not_fit_leaves_the_former_checkpoint),
      FOLDER_TEST(a_full_disk_leaves_the_former_checkpoint),
      FOLDER_TEST(weights_that_turn_nan_never_replace_a_good_file),
      FOLDER_TEST(the_command_and_the_c_api_open_each_other_s_checkpoints),
      FOLDER_TEST(state_that_a_checkpoint_could_not_hold_is_refused_before_training),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
