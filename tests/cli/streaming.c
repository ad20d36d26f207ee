/* Streams as users meet them: in generated C, in the audio examples, in `ingot bench` and in `ingot train`. */
#include "cli/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STRICT "cc -std=c11 -O1 -march=native -Wall -Wextra -Werror "

/* Builds tests/stream/programs/NAME.c against NAME.lua. It checks for itself, and says which line failed. */
static void run_program(const char *name, const char *options) {
  succeed("ingot build \"$SOURCE/tests/stream/programs/%s.lua\" %s -o model && " STRICT
          "-fsanitize=address,undefined -fno-sanitize-recover=all -DINGOT_NO_THREADS "
          "\"$SOURCE/tests/stream/programs/%s.c\" model/*.c -I model -lm && ./a.out",
          name, options, name);
}

static void generated_code_streams_in_place_up_to_its_capacity(void **state) {
  (void)state;
  run_program("cached", "--inference");
}

static void generated_code_carries_state_in_training(void **state) {
  (void)state;
  run_program("carried", "");
}

static void generated_code_holds_steps_until_a_hop_is_whole(void **state) {
  (void)state;
  run_program("paced", "");
}

static void a_wavenet_streams_in_half_a_megabyte(void **state) {
  (void)state;
  const char *bytes =
      succeed("ingot build \"$SOURCE/tests/workloads/wavenet.lua\" --entries stream -o w > /dev/null && "
              "sed -n 's/^#define WAVENET_WORKSPACE_BYTES //p' w/wavenet.h");
  assert_in_range(strtol(bytes, NULL, 10), 1, 260000);
}

static void the_audio_callback_gives_what_the_trained_model_does(void **state) {
  (void)state;
  enum { SAMPLES = 171 };
  float dry[SAMPLES], wet[SAMPLES + 1];
  for (int i = 0; i < SAMPLES; i++)
    dry[i] = sinf(0.2f * (float)i);
  write_npy("dry.npy", "<f4", "(1, 171)", dry, sizeof dry);
  static const char *const models[][2] = {{"lstm", "[1, 171, 1]"}, {"wavenet", "[1, 1, 171]"}};
  for (int i = 0; i < COUNT_OF(models); i++) {
    succeed("model=\"$SOURCE/models/audio/%s.lua\" && "
            "ingot train \"$model\" --steps 20 --save effect.safetensors --log log.jsonl && "
            "ingot run \"$model\" -D samples=171 --weights effect.safetensors --input dry.npy --output whole.npy && "
            "ingot build \"$model\" --inference -o effect && " STRICT
            "\"$SOURCE/models/audio/callback.c\" effect/*.c -I effect -lm -lpthread && "
            "tail -c %zu dry.npy | ./a.out effect.safetensors > wet.f32",
            models[i][0], sizeof dry);
    assert_true(json_field(read_text("log.jsonl"), 19, "loss") < json_field(read_text("log.jsonl"), 0, "loss") / 2);
    FILE *file = fopen("wet.f32", "rb");
    assert_int_equal(fread(wet, sizeof *wet, SAMPLES + 1, file), SAMPLES);
    fclose(file);
    double streamed[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++)
      streamed[sample] = wet[sample];
    assert_npy("whole.npy", models[i][1], streamed);
    succeed("rm log.jsonl");
  }
}

static void bench_times_a_call_of_a_stream(void **state) {
  (void)state;
  const char *bench = "ingot bench --engine reference --seconds 0.01 --json \"$SOURCE\"";
  const char *result = succeed("%s/models/audio/lstm.lua -D hidden=4 --mode stream --steps 43 --silence", bench);
  assert_close(json_field(result, 0, "steps"), 43);
  assert_close(json_field(result, 0, "flops"), 43 * 2 * (16 * 1 + 16 * 4 + 4));
  succeed("%s/tests/stream/programs/cached.lua --mode stream --steps 30", bench);
  refuse(1, "do not fit its capacity of 70", "%s/tests/stream/programs/cached.lua --mode stream --steps 71", bench);
  refuse(1, "does not stream", "%s/models/spiral.lua --mode stream", bench);
  refuse(2, "--steps must be at least 1", "%s/models/audio/lstm.lua --mode stream --steps 0", bench);
  refuse(2, "are for --mode stream", "%s/models/audio/lstm.lua --mode predict --silence", bench);
}

/* The loss is the mean of each row's running total. The last batch of an epoch has only the first row's sequence. */
static void train_carries_rows_in_file_order_and_restarts_each_epoch(void **state) {
  (void)state;
  write_text("total.lua", "local nn = require 'ingot.nn'\n"
                          "return nn.model { batch = 2, input = nn.float { 2 }, stream = { axis = 1, carry = true },\n"
                          "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
                          "    forward = function(self, x) return x:cumsum(1) * self.gain end },\n"
                          "  loss = function(y) return y:select(1, -1):mean() end, optimizer = nn.sgd { lr = 0 } }");
  WRITE_FLOATS("x.npy", "(5, 2)", 1, 2, 10, 20, 3, 4, 30, 40, 5, 6);
  static const double losses[] = {16.5, 55, 21};
  for (const char *const *engine = engines; *engine; engine++) {
    succeed("rm -f log.jsonl; ingot train total.lua --input x.npy --epochs 2 --log log.jsonl --engine %s", *engine);
    for (int step = 0; step < 6; step++)
      assert_close(json_field(read_text("log.jsonl"), step, "loss"), losses[step % 3]);
  }
}

static void a_narrow_int_is_padded_with_a_value_that_it_cannot_hold(void **state) {
  (void)state;
  write_text("m.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "return nn.model { input = nn.uint8 { 8 }, stream = { axis = 1 }, net = function(x)\n"
                      "  return F.pad(x, { 1, -1 }, { value = 256 }) + F.pad(x, { 2, -2 }, { value = -1 }) end }");
  write_text("main.c", "#include \"m.h\"\n#include <stdio.h>\nstatic m_params params;\nstatic m_workspace work;\n"
                       "int main(void) { int32_t y[3]; m_stream(&params, &work, (uint8_t[]){1, 2, 3}, y, 3);\n"
                       "  printf(\"%d %d %d\", y[0], y[1], y[2]); }\n");
  assert_string_equal(succeed("ingot build m.lua --entries stream --arch portable -o m >&2 && "
                              "cc -Wall -Werror main.c m/*.c -I m -lm -lpthread && ./a.out"),
                      "255 0 3");
}

static void statistics_along_time_are_refused(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float({ 8 }, { standardize = true }), stream = { axis = 1 },\n"
                      "  net = nn.relu() }");
  refuse(1, "the input is standardised along time", "ingot check m.lua");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(generated_code_streams_in_place_up_to_its_capacity),
      FOLDER_TEST(generated_code_carries_state_in_training),
      FOLDER_TEST(generated_code_holds_steps_until_a_hop_is_whole),
      FOLDER_TEST(a_wavenet_streams_in_half_a_megabyte),
      FOLDER_TEST(the_audio_callback_gives_what_the_trained_model_does),
      FOLDER_TEST(bench_times_a_call_of_a_stream),
      FOLDER_TEST(train_carries_rows_in_file_order_and_restarts_each_epoch),
      FOLDER_TEST(a_narrow_int_is_padded_with_a_value_that_it_cannot_hold),
      FOLDER_TEST(statistics_along_time_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
