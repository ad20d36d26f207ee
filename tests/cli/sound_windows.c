/* Which samples of a sound the rows hold. The sounds count up, and the loss shows the numbers that it is given. */
#include "cli/sound.h"

#include <math.h>
#include <stdlib.h>

#include <math.h>

static void write_ramp(const char *path, int first, int count) {
  float samples[100];
  for (int i = 0; i < count; i++)
    samples[i] = (float)(first + i);
  write_sound(path, 8000, samples, count);
}

/* The loss is the input's first sample, and the metric `lag` what the target's is ahead of it. */
static void write_model(void) {
  write_text("m.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { input = nn.float { 10 }, optimizer = nn.sgd { lr = 0 },\n"
             "  net = nn.module { gain = nn.parameter({}, 1), forward = function(self, x) return x * self.gain end },\n"
             "  loss = function(y, t) return y:select(1, 0):mean(), { lag = (t - y):mean() } end }");
  write_ramp("x.wav", 0, 45);
}

#define TRAIN "rm -f log.jsonl; ingot train m.lua --input x.wav --target x.wav --log log.jsonl "

static double logged(int line, const char *key) {
  return json_field(read_text("log.jsonl"), line, key);
}

static void windows_overlap_and_targets_are_offset(void **state) {
  (void)state;
  write_model();
  assert_contains(succeed(TRAIN "--hop 4 --offset 3 --no-shuffle"), "trained 9 steps");
  for (int row = 0; row < 9; row++) {
    assert_close(logged(row, "loss"), 4 * row);
    assert_close(logged(row, "lag"), 3);
  }
  const char *early = succeed("ingot eval m.lua --input x.wav --target x.wav --offset -6 --seed 0 --json");
  assert_close(json_field(early, 0, "loss"), 16);
  assert_close(json_field(early, 0, "lag"), -6);
  refuse(1, "--offset leaves none of its 45 samples", "ingot train m.lua --input x.wav --target x.wav --offset 45");
}

static void random_windows_move_in_every_epoch_and_resume(void **state) {
  (void)state;
  write_model();
  succeed(TRAIN "--random-windows --epochs 60 && mv log.jsonl whole.jsonl");
  const char *whole = read_text("whole.jsonl");
  int starts[36] = {0}, distinct = 0;
  for (int line = 0; line < 240; line++) {
    assert_close(json_field(whole, line, "lag"), 0);
    assert_in_range(json_field(whole, line, "loss"), 0, 35);
    distinct += !starts[(int)json_field(whole, line, "loss")]++;
  }
  assert_in_range(distinct, 33, 36);
  succeed(TRAIN "--random-windows --steps 6 --checkpoint c.safetensors");
  refuse(1, "its windows moved; add --random-windows",
         "ingot train m.lua --input x.wav --target x.wav --steps 9 --checkpoint c.safetensors --resume");
  succeed(TRAIN "--random-windows --steps 9 --checkpoint c.safetensors --resume");
  for (int line = 0; line < 3; line++)
    assert_close(logged(line, "loss"), json_field(whole, 6 + line, "loss"));
}

/* The two rows that are held out start at 28 and 32, so no other may reach past 27. */
static void windows_that_overlap_do_not_leak_into_validation(void **state) {
  (void)state;
  write_model();
  assert_contains(succeed(TRAIN "--hop 4 --validation-split 0.2"), "trained 5 steps");
  succeed(TRAIN "--hop 4 --random-windows --validation-split 0.2 --steps 100 --validate-every 100");
  for (int line = 0; line < 100; line++)
    assert_true(logged(line, "loss") + 9 <= 27);
}

static void a_loss_skips_the_warm_up(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 10 }, loss = nn.skip(6, nn.l1()),\n"
                      "  net = function(x) return 2 * x end }");
  write_ramp("x.wav", 0, 18);
  const char *scores = succeed("ingot eval m.lua --input x.wav --target x.wav --json");
  assert_close(json_field(scores, 0, "rows"), 3);
  assert_close(json_field(scores, 0, "loss"), (6 + 17) / 2.0);
}

static void clips_by_class_are_padded_or_cut(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 2 }, target = nn.int({}, { classes = { 'no', 'yes' } }),\n"
                      "  net = function(x) return x end, loss = nn.cross_entropy() }");
  succeed("mkdir -p words/no words/yes");
  write_ramp("words/no/a.wav", 3, 1);
  write_ramp("words/yes/b.wav", 1, 7);
  const char *scores = succeed("ingot eval m.lua --input words --json");
  assert_close(json_field(scores, 0, "loss"), (log1p(exp(-3)) + log1p(exp(-1))) / 2);
  assert_string_equal(succeed("ingot run m.lua --input words --top 0"), "words/no/a.wav\t3,0\nwords/yes/b.wav\t1,2\n");
  assert_string_equal(succeed("ingot run m.lua --input words/yes --top 0"), "words/yes/b.wav\t1,2\n");
}

static void run_removes_the_latency_and_takes_knobs(void **state) {
  (void)state;
  write_text("m.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "local args = nn.args { ahead = 1 }\n"
                      "return nn.model { stream = { axis = 1, latency = 99 },\n"
                      "  input = { gains = nn.float({ 2 }, { per_call = true }), sound = nn.float { 8 } },\n"
                      "  net = function(x) return F.pad(x.sound, { -args.ahead, 20 }):narrow(1, 0, x.sound:size(1))\n"
                      "    * x.gains:narrow(1, 0, 1) + x.gains:narrow(1, 1, 1) end }");
  write_ramp("x.wav", 0, 30);
  for (int ahead = 1; ahead < 8; ahead += 3) {
    succeed("ingot run m.lua -D ahead=%d --input gains=2,-0.5 --input sound=x.wav -o y.wav", ahead);
    float y[30];
    read_last_floats("y.wav", y, 30);
    for (int t = 0; t < 30; t++)
      assert_close(y[t], (t + ahead < 30 ? 2 * (t + ahead) : 0) - 0.5);
  }
  refuse(1, "it takes 2 numbers", "ingot run m.lua --input gains=2 --input sound=x.wav");
}

static long number_from(const char *command) {
  return strtol(succeed("%s", command), NULL, 10);
}

static void write_stream(int steps, const char *result) {
  succeed("echo \"local nn, F = require 'ingot.nn', require 'ingot.functional'; return nn.model { loss = nn.mse(), "
          "input = nn.float { 1, %d }, stream = { axis = 2, latency = 9 }, net = function(x) return %s end }\" > m.lua",
          steps, result);
}

static void a_sound_takes_the_rate_of_its_stream(void **state) {
  (void)state;
  float y[60];
  write_ramp("x.wav", 0, 30);
  write_stream(8, "F.avg_pool1d(x, 2)");
  assert_contains(succeed("ingot check m.lua"), "FLOPs a step");
  assert_int_equal(number_from("ingot run m.lua --input x.wav -o y.wav; wc -c < y.wav"), WAV_HEADER_BYTES + 15 * 4);
  assert_int_equal(2 * number_from("od -An -tu4 -j24 -N4 y.wav"), number_from("od -An -tu4 -j24 -N4 x.wav"));
  read_last_floats("y.wav", y, 15);
  for (int t = 0; t < 15; t++)
    assert_close(y[t], 2 * t + 0.5);
  refuse(1, "the net changes the rate", "ingot eval m.lua --input x.wav --target x.wav");
  write_stream(8, "x:repeat_interleave(2, 2)");
  succeed("ingot run m.lua --input x.wav -o y.wav");
  read_last_floats("y.wav", y, 60);
  for (int t = 0; t < 60; t++)
    assert_close(y[t], t >> 1);
}

static void sound_that_would_not_line_up_or_is_no_number_is_refused(void **state) {
  (void)state;
  write_ramp("x.wav", 0, 30);
  write_stream(10, "F.avg_pool1d(x, 4):repeat_interleave(4, 2)");
  refuse(1, "does not line up with a row of 10; give the input 12", "ingot eval m.lua --input x.wav --target x.wav");
  refuse(1, "does not line up", "ingot run m.lua --input x.wav -o y.wav");
  write_sound("nan.wav", 8000, (float[]){0, NAN, 0}, 3);
  refuse(1, "nan.wav: sample 1 is not a finite number", "ingot run m.lua --input nan.wav");
  refuse(1, "weights are saved as safetensors", "ingot build m.lua --save tuned.nam");
}

static void a_window_of_attention_starts_afresh_in_each_segment(void **state) {
  (void)state;
  write_text("m.lua",
             "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
             "return nn.model { input = nn.float { 2, 1 }, stream = { axis = 1, carry = true },\n"
             "  loss = nn.mse(), optimizer = nn.sgd { lr = 0 }, net = nn.module { gain = nn.parameter({ 1 }, 1),\n"
             "  forward = function(self, x) local options = { is_causal = true, window = 2 }\n"
             "    return F.scaled_dot_product_attention(x * 0, x, x, options) * self.gain + F.pad(x, { 0, 0, 1, -1 })\n"
             "  end } }");
  WRITE_FLOATS("x.npy", "(2, 2, 1)", 2, 4, 6, 8);
  WRITE_FLOATS("y.npy", "(2, 2, 1)", 2, 3 + 2, 6 + 4, 7 + 6);
  succeed("ingot train m.lua --input x.npy --target y.npy --log log.jsonl");
  assert_close(json_field(read_text("log.jsonl"), 1, "loss"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(windows_overlap_and_targets_are_offset),
      FOLDER_TEST(random_windows_move_in_every_epoch_and_resume),
      FOLDER_TEST(windows_that_overlap_do_not_leak_into_validation),
      FOLDER_TEST(a_loss_skips_the_warm_up),
      FOLDER_TEST(clips_by_class_are_padded_or_cut),
      FOLDER_TEST(run_removes_the_latency_and_takes_knobs),
      FOLDER_TEST(a_sound_takes_the_rate_of_its_stream),
      FOLDER_TEST(sound_that_would_not_line_up_or_is_no_number_is_refused),
      FOLDER_TEST(a_window_of_attention_starts_afresh_in_each_segment),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
