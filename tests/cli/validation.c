/* Validation, early stopping, and what `ingot train` shows of a run. */
#include "cli/harness.h"

#include <math.h>
#include <string.h>

#define TRAIN "ingot train line.lua --engine reference --input x.npy --target y.npy"
#define HELD_OUT " --validation-input x.npy --validation-target v.npy"

/* y = w x at x = 1. From 0, each step takes w a tenth of the way to 10: 1, 1.9, 2.71, 3.439, 4.0951. The validation
 * targets have a mean of 3, so the third step is the best. */
static void write_line(void) {
  write_text("line.lua", "local nn = require 'ingot.nn'\n"
                         "return nn.model { batch = 2, input = nn.float { 1 }, optimizer = nn.sgd { lr = 0.05 },\n"
                         "  net = nn.module { w = nn.parameter({ 1 }, 0.0),\n"
                         "    forward = function(self, x) return x * self.w end },\n"
                         "  loss = function(y, t) return ((y - t) ^ 2):mean(), { level = t:mean() } end }\n");
  WRITE_FLOATS("x.npy", "(3,)", 1, 1, 1);
  WRITE_FLOATS("y.npy", "(3,)", 10, 10, 10);
  WRITE_FLOATS("v.npy", "(3,)", 2, 2, 5);
}

static void assert_weight(const char *path, double expected) {
  succeed("ingot run line.lua --engine reference --input x.npy --weights %s --output out.npy", path);
  assert_npy("out.npy", "[3, 1]", (double[]){expected, expected, expected});
}

static void validation_follows_each_epoch_and_the_last_step(void **state) {
  (void)state;
  write_line();
  assert_contains(succeed(TRAIN HELD_OUT " --steps 5 --log log --save w"), "validation loss 3.1992");
  const char *lines = succeed("grep after_step log");
  const double steps[] = {2, 4, 5}, weights[] = {1.9, 3.439, 4.0951};
  assert_int_equal(count_lines(lines), 3);
  for (int i = 0; i < 3; i++) {
    assert_close(json_field(lines, i, "after_step"), steps[i]);
    assert_close(json_field(lines, i, "validation_loss"), pow(weights[i] - 3, 2) + 2);
    assert_close(json_field(lines, i, "validation_level"), 3);
  }
  assert_weight("w", 4.0951);
}

static void early_stopping_saves_the_best_weights_across_a_resume(void **state) {
  (void)state;
  write_line();
  const char *const train = TRAIN HELD_OUT " --validate-every 1 --patience 2";
  const char *summary = succeed("%s --steps 99 --save w", train);
  assert_contains(summary, "trained 5 steps");
  assert_contains(summary, "stopped early; best validation loss 2.0841, after step 3");
  assert_weight("w", 2.71);
  succeed("%s --steps 4 --checkpoint c", train);
  assert_contains(succeed("%s --steps 99 --checkpoint c --resume --save again && cmp w again", train),
                  "trained 1 step ");
  assert_weight("c", 4.0951);
  assert_contains(succeed("%s --steps 99 --checkpoint c --resume", train), "trained 0 steps");
  refuse(1, "add --patience", TRAIN HELD_OUT " --steps 99 --checkpoint c --resume");
}

/* Each target is a bit of its own. Returns the rows held out, having checked that each epoch has just the others. */
static int held_out_rows(const char *options) {
  succeed(TRAIN " --batch 1 --epochs 2 --validation-split 0.25 --log log %s", options);
  const char *log = read_text("log");
  assert_int_equal(count_lines(log), 14);
  int held = (int)(2 * json_field(log, 6, "validation_level")), seen[] = {0, 0};
  for (int i = 0; i < 14; i++)
    if (i % 7 < 6) seen[i / 7] += (int)json_field(log, i, "level");
  assert_int_equal(seen[0], 255 - held);
  assert_int_equal(seen[1], 255 - held);
  return held;
}

static void a_split_holds_out_rows_by_the_seed_or_from_the_end(void **state) {
  (void)state;
  write_line();
  WRITE_FLOATS("x.npy", "(8,)", 0, 0, 0, 0, 0, 0, 0, 0);
  WRITE_FLOATS("y.npy", "(8,)", 1, 2, 4, 8, 16, 32, 64, 128);
  assert_int_equal(held_out_rows("--no-shuffle"), 64 + 128);
  assert_int_equal(held_out_rows("--seed 1"), held_out_rows("--seed 1"));
  assert_int_not_equal(held_out_rows("--seed 1"), held_out_rows("--seed 2"));
}

/* The validation file has its columns in another order, and meets the classes in another order too. */
static void validation_on_a_table_gives_what_eval_gives(void **state) {
  (void)state;
  write_text("a.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { batch = 2, input = nn.float({ 2 }, { standardize = true }), net = nn.linear(2),\n"
             "  loss = nn.cross_entropy(), optimizer = nn.sgd { lr = 0.5 } }\n");
  write_text("t.csv", "a,b,kind\n1,50,cat\n9,10,dog\n2,60,cat\n8,20,dog\n");
  write_text("v.csv", "kind,b,a\ndog,15,7\ndog,55,1\ndog,12,9\n");
  const char *const train =
      "ingot train a.lua --engine reference --input t.csv --target kind --validation-input v.csv --log log";
  succeed("%s --epochs 4 --save whole --checkpoint whole.state", train);
  succeed("%s --steps 3 --checkpoint c && %s --epochs 4 --checkpoint c --resume --save parts", train, train);
  succeed("cmp whole parts && cmp whole.state c");
  const char *line = succeed("tail -n 1 log"),
             *result =
                 succeed("ingot eval a.lua --engine reference --input v.csv --target kind --weights whole --json");
  assert_close(json_field(line, 0, "validation_accuracy"), 2.0 / 3);
  assert_close(json_field(line, 0, "validation_loss"), json_field(result, 0, "loss"));
}

static void validation_that_cannot_work_is_refused(void **state) {
  (void)state;
  write_line();
  refuse(2, "--patience needs --validation-split or --validation-input", TRAIN " --patience 3");
  refuse(2, "a fraction below 1", TRAIN " --validation-split 20");
  refuse(2, "not both", TRAIN HELD_OUT " --validation-split 0.2");
  refuse(2, "--validation-target FILE is missing", TRAIN " --validation-input x.npy");
  refuse(1, "leaves none of its 3 rows to train on", TRAIN " --validation-split 0.9");
  refuse(1, "v.npy: cannot write: the command also reads this file", TRAIN HELD_OUT " --plot v.npy");
}

static void the_plot_has_both_curves_in_a_bounded_size(void **state) {
  (void)state;
  write_line();
  succeed(TRAIN HELD_OUT " --steps 5 --plot short.svg && " TRAIN HELD_OUT " --steps 1500 --plot long.svg");
  const char *const points = "sed -n 's/.*id=\"%s\".*points=\"\\(.*\\)\".*/\\1/p' %s | tr ' ' '\\n'";
  const char *const files[] = {"short.svg", "long.svg"};
  const int counts[][2] = {{5, 3}, {375, 375}};
  for (int i = 0; i < 2; i++) {
    assert_int_equal(count_lines(succeed(points, "training", files[i])), counts[i][0]);
    assert_int_equal(count_lines(succeed(points, "validation", files[i])), counts[i][1]);
  }
  assert_contains(read_text("short.svg"), "points=\"197.6,48.0 "); /* a loss of 100, the top, at step 1 of 5 */
  succeed(TRAIN " --steps 0 --plot none.svg && " TRAIN " --lr 0 --plot flat.svg && ! grep -i -e nan -e inf *.svg");
}

static void progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(void **state) {
  (void)state;
  write_line();
  const char *plain = shell(TRAIN " --steps 2").errors;
  assert_contains(plain, "epoch 1/1  step 2/2  loss ");
  assert_contains(plain, "steps/s  00:00 left\n");
  assert_null(strpbrk(plain, "\r\033"));
  need_programs("script");
  if (shell("script -qec true /dev/null </dev/null").status) {
    print_message("`script` cannot make a terminal here\n");
    skip();
  }
  assert_contains(succeed("script -qec '" TRAIN " --steps 2' /dev/null </dev/null"), "####] epoch 1/1  loss ");
}

static void a_metric_of_the_script_replaces_a_score_of_its_name(void **state) {
  (void)state;
  write_text("own.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                        "return nn.model { input = nn.float { 1 }, target = nn.int({}, { classes = 2 }),\n"
                        "  net = nn.linear(2), optimizer = nn.sgd(), loss = function(y, labels)\n"
                        "    return F.cross_entropy(y, labels), { accuracy = F.full({}, 7.0) } end }\n");
  write_text("own.csv", "x,y\n1,0\n2,1\n");
  const char *data = "own.lua --engine reference --input own.csv --target y";
  succeed("ingot train %s --validation-input own.csv --log own.log --save own", data);
  assert_close(json_field(read_text("own.log"), 2, "validation_accuracy"), 7);
  assert_close(json_field(succeed("ingot eval %s --weights own --json", data), 0, "accuracy"), 7);
  assert_string_equal(succeed("ingot eval %s --weights own | grep accuracy", data), "accuracy  7\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_metric_of_the_script_replaces_a_score_of_its_name),
      FOLDER_TEST(validation_follows_each_epoch_and_the_last_step),
      FOLDER_TEST(early_stopping_saves_the_best_weights_across_a_resume),
      FOLDER_TEST(a_split_holds_out_rows_by_the_seed_or_from_the_end),
      FOLDER_TEST(validation_on_a_table_gives_what_eval_gives),
      FOLDER_TEST(validation_that_cannot_work_is_refused),
      FOLDER_TEST(the_plot_has_both_curves_in_a_bounded_size),
      FOLDER_TEST(progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
