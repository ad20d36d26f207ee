/* Archives, sound and text as a model's rows. */
#include "cli/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <minizip/zip.h>

#define NET " net.lua --engine reference "

/* A model that gives back its input, and has something to train. */
static void write_model(const char *input, const char *loss) {
  succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { batch = 2, input = %s, loss = %s, optimizer = nn.sgd { lr = 0.1 },\n"
          "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
          "    forward = function(self, x) return x:float():flatten(1) * self.gain end } }\nEND",
          input, loss);
}

static void write_bytes(const char *path, const void *head, size_t head_size, const void *body, size_t body_size) {
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  fwrite(head, 1, head_size, file);
  fwrite(body, 1, body_size, file);
  assert_int_equal(fclose(file), 0);
}

static void write_npz(const char *path, int method) {
  WRITE_FLOATS("x.npy", "(2, 1)", 1, 2);
  WRITE_INTS("cost.npy", "(2,)", 4, 6);
  zipFile zip = zipOpen64(path, APPEND_STATUS_CREATE);
  for (int i = 0; i < 2; i++) {
    const char *name = i ? "cost.npy" : "x.npy";
    assert_int_equal(zipOpenNewFileInZip64(zip, name, NULL, NULL, 0, NULL, 0, NULL, method, method ? 6 : 0, 1), ZIP_OK);
    zipWriteInFileInZip(zip, read_text(name), i ? 144 : 136);
    zipCloseFileInZip(zip);
  }
  zipClose(zip, NULL);
}

static void archives_give_their_arrays_by_name(void **state) {
  (void)state;
  write_model("nn.float { 1 }", "nn.mse()");
  write_npz("stored", 0);
  write_npz("packed", Z_DEFLATED);
  char header[200] = {0};
  header[0] = (char)sprintf(header + 8, "{\"x\":{\"dtype\":\"BF16\",\"shape\":[2,1],\"data_offsets\":[0,4]},"
                                        "\"cost\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[4,6]}}");
  write_bytes("tensors", header, 8 + strlen(header + 8), "\x80\x3F\0\x40\4\6", 6);
  const char *files[] = {"stored", "packed", "tensors"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    assert_string_equal(succeed("ingot run" NET "--input %s", files[i]), "1\n2\n");
    assert_string_equal(succeed("ingot run" NET "--input %s:cost", files[i]), "4\n6\n");
    assert_contains(succeed("ingot train" NET "--input %s --target cost", files[i]), "epoch 12.5");
    refuse(1, "it has no array 'target'; write ", "ingot train" NET "--input %s", files[i]);
    refuse(1, "the command also reads", "ingot train" NET "--input %1$s:x --target cost --save %1$s", files[i]);
    succeed("head -c -30 %s >cut", files[i]);
    refuse(1, "truncated", "ingot run" NET "--input cut");
  }
}

static void a_stored_array_must_match_its_checksum(void **state) {
  (void)state;
  write_model("nn.float { 1 }", "nil");
  write_npz("stored", 0);
  succeed("LC_ALL=C sed 's/\\x80\\x3F/\\x81\\x3F/' stored >changed");
  refuse(1, "changed:x: the .npz file is damaged", "ingot run" NET "--input changed");
  assert_string_equal(succeed("ingot run" NET "--input changed:cost"), "4\n6\n");
}

static void write_wav(const char *path, uint32_t rate, uint32_t channels, const int16_t *samples, uint32_t count) {
  uint32_t header[] = {
      0, 36 + 2 * count, 0, 0, 16, 1 | channels << 16, rate, 2 * rate * channels, 2 * channels | 16 << 16,
      0, 2 * count};
  memcpy(header, "RIFF", 4);
  memcpy(header + 2, "WAVEfmt ", 8);
  memcpy(header + 9, "data", 4);
  write_bytes(path, header, sizeof header, samples, 2 * count);
}

static void sound_is_cut_into_windows_and_put_together_again(void **state) {
  (void)state;
  const int16_t samples[] = {-32768, 16384, 8192, 0, 4096, -4096, 16384, 8192};
  write_wav("stereo.wav", 8000, 2, samples, 8);
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 2, 3 }, net = function(x) return -x end }\n");
  assert_string_equal(succeed("ingot run" NET "--input stereo.wav | head -1"), "1,-0.25,-0.125,-0.5,-0,0.125\n");
  succeed("ingot run" NET "--input stereo.wav --output out.wav");
  write_model("nn.float { 4, 2 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input out.wav"), "1,-0.5,-0.25,-0,-0.125,0.125,-0.5,-0.25\n");

  write_model("nn.float { 2, 1 }", "nn.mse()");
  write_wav("dry.wav", 8000, 1, samples, 3);
  write_wav("wet.wav", 8000, 1, samples + 1, 3);
  write_wav("fast.wav", 44100, 1, samples, 3);
  write_wav("long.wav", 8000, 1, samples, 4);
  assert_contains(succeed("ingot train" NET "--input dry.wav --target wet.wav"), "epoch 1.15625");
  refuse(1, "fast.wav: its sample rate is 44100 Hz but that of dry.wav is 8000 Hz",
         "ingot train" NET "--input dry.wav --target fast.wav");
  refuse(1, "long.wav: it has 4 samples but dry.wav has 3", "ingot train" NET "--input dry.wav --target long.wav");
  write_model("nn.float { 4 }", "nil");
  refuse(1, "stereo.wav: it has 2 channels but the model needs [4]", "ingot run" NET "--input stereo.wav");
}

/* Samples of 1/8, 2/8 and so on. */
static const int16_t eighths[] = {4096, 8192, 12288, 16384, 20480, 24576, 28672};

static void folders_of_recordings_are_paired_by_name(void **state) {
  (void)state;
  write_model("nn.float { 2, 1 }", "nn.mse()");
  succeed("mkdir dry wet");
  write_wav("dry/a.wav", 8000, 1, eighths, 3);
  write_wav("wet/a.wav", 8000, 1, eighths + 1, 3);
  write_wav("dry/b.WAV", 8000, 1, eighths, 4);
  refuse(1, "wet: it has 1 recording but dry has 2", "ingot train" NET "--input dry --target wet");
  write_wav("wet/c.wav", 8000, 1, eighths + 2, 4);
  refuse(1, "wet/c.wav: its place in the folder pairs it with dry/b.WAV", "ingot train" NET "--input dry --target wet");
  succeed("mv wet/c.wav wet/b.WAV && ingot train" NET "--input dry --target wet/ --steps 0 --save w");
  const char *scores = succeed("ingot eval" NET "--input dry --target wet --weights w --json");
  assert_close(json_field(scores, 0, "rows"), 3);
  assert_close(json_field(scores, 0, "loss"), (1 + 4 + 4) / 64.0 / 3);
  refuse(1, "wet/a.wav: cannot write: the command also reads",
         "ingot train" NET "--input dry --target wet --save wet/a.wav");
  succeed("for run in 1 2; do ingot train" NET "--input dry --target wet --steps 0 --save dry/weights || exit; done");
  refuse(1, "one file at a time; name one, such as dry/a.wav", "ingot run" NET "--input dry");
  write_wav("wet/b.WAV", 8000, 1, eighths, 5);
  refuse(1, "wet/b.WAV: it has 5 samples but dry/b.WAV has 4", "ingot train" NET "--input dry --target wet");
}

/* The net gives the last two samples of each channel's three, so a target that is the input has no error. */
static void a_shorter_target_ends_with_its_input_and_misses_no_sample(void **state) {
  (void)state;
  const char *shapes[][2] = {{"3, 2", "1"}, {"2, 3", "2"}};
  write_wav("a.wav", 8000, 2, (int16_t[]){1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8, 9, -9}, 18);
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\nlocal args = nn.args { first = 1, length = 1 }\n"
            "return nn.model { input = nn.float { %s }, loss = nn.mse(),\n"
            "  net = function(x) return x:narrow(%s, args.first, args.length) end }\nEND",
            shapes[i][0], shapes[i][1]);
    const char *scores = succeed("ingot eval" NET "-D first=2 --input a.wav --target a.wav --json");
    assert_close(json_field(scores, 0, "rows"), 7);
    assert_true(json_field(scores, 0, "loss") == 0);
    succeed("ingot run" NET "--input a.wav -o delayed%d.wav", i);
  }
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 2, 7 }, loss = nn.mse(),\n"
                        "  net = function(x) return x:narrow(2, 3, 4) end }");
  succeed("ingot run" NET "--input a.wav -o same.wav && cmp delayed0.wav delayed1.wav");
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 2, 9 }, net = function(x) return x * 32768 end }");
  assert_string_equal(succeed("ingot run" NET "--input delayed0.wav"), "0,1,2,3,4,5,6,7,8,0,-1,-2,-3,-4,-5,-6,-7,-8\n");
  assert_string_equal(succeed("ingot run" NET "--input same.wav"), "1,2,3,4,5,6,7,8,9,-1,-2,-3,-4,-5,-6,-7,-8,-9\n");
}

static void windows_that_cannot_be_aligned_are_refused(void **state) {
  (void)state;
  write_wav("a.wav", 8000, 1, eighths, 7);
  write_text("net.lua", "local nn = require 'ingot.nn'\nlocal args = nn.args { target = 4 }\n"
                        "return nn.model { input = nn.float { 3, 1 }, target = nn.float { args.target },\n"
                        "  net = nn.linear(1), stream = { axis = 1, carry = true }, optimizer = nn.sgd(),\n"
                        "  loss = function(y, t) return y:sum() + t:sum() end }");
  refuse(1, "a.wav: the target's window has 4 samples, more than the input's 3",
         "ingot train" NET "--input a.wav --target a.wav");
  refuse(1, "state cannot be carried", "ingot train" NET "-D target=2 --input a.wav --target a.wav");
}

static void a_truncated_sound_is_refused_and_one_of_unknown_length_is_read(void **state) {
  (void)state;
  write_model("nn.float { 3 }", "nn.mse()");
  write_wav("a.wav", 8000, 1, eighths, 3);
  succeed("head -c -2 a.wav >cut.wav");
  refuse(1, "cut.wav: the WAV file is truncated: it has 4 of its 6 bytes", "ingot run" NET "--input cut.wav");
  succeed("(head -c 40 a.wav; printf '\\377\\377\\377\\377'; tail -c 6 a.wav) >piped.wav");
  assert_string_equal(succeed("ingot run" NET "--input piped.wav"), "0.125,0.25,0.375\n");
  succeed("mkdir all && cp a.wav all && echo fLaC >all/b.flac");
  refuse(1, "all/b.flac: not a WAV file", "ingot train" NET "--input all --target all");
}

static void weights_keep_the_sample_rate_that_they_were_trained_at(void **state) {
  (void)state;
  write_model("nn.float { 2 }", "nn.mse()");
  write_wav("slow.wav", 8000, 1, eighths, 2);
  write_wav("fast.wav", 48000, 1, eighths, 2);
  succeed("ingot train" NET "--input fast.wav --target fast.wav --save w --checkpoint c");
  assert_string_equal(succeed("ingot run" NET "--weights w --input fast.wav"), "0.125,0.25\n");
  const char *commands[] = {
      "run --weights w --input slow.wav", "eval --weights w --input slow.wav --target slow.wav",
      "train --checkpoint c --resume --input slow.wav --target slow.wav",
      "train --input fast.wav --target fast.wav --validation-input slow.wav --validation-target slow.wav"};
  for (int i = 0; i < COUNT_OF(commands); i++)
    refuse(1, "slow.wav: its sample rate is 8000 Hz, but the model is trained at 48000 Hz", "ingot %s" NET,
           commands[i]);
  assert_contains(succeed("ingot build net.lua --weights w -o c_code && cat c_code/net.h"), "NET_SAMPLE_RATE 48000");
}

static void a_streaming_model_runs_through_a_sound_without_seams(void **state) {
  (void)state;
  write_wav("stereo.wav", 8000, 2, eighths, 6);
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 2, 2 }, stream = { axis = 1 },\n"
                        "  net = function(x) return x:cumsum(1):transpose(1, 2) * 8 end }\n");
  assert_string_equal(succeed("ingot run" NET "--input stereo.wav"), "1,4,2,6\n9,9,12,12\n");
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 2, 2 }, stream = { axis = 2 }, net = nn.relu() }\n");
  refuse(1, "stereo.wav: a window of [2, 2] is read with time first", "ingot run" NET "--input stereo.wav");
  write_wav("mono.wav", 8000, 1, eighths, 5);
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = nn.float { 1, 2 }, stream = { axis = 2 },\n"
                        "  net = function(x) return x:cumsum(2) * 8 end }\n");
  succeed("ingot run" NET "--input mono.wav -o out.wav");
  write_model("nn.float { 5 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input out.wav"), "1,3,6,10,15\n");
}

/* The loss is the mean of the rows' running totals. Windows 1 to 4 go to the first row, and 5 to 7 to the second. */
static void carried_state_follows_a_sound_and_a_text(void **state) {
  (void)state;
  write_text("net.lua",
             "local nn = require 'ingot.nn'\nlocal args = nn.args { type = 'float' }\n"
             "return nn.model { batch = 2, input = nn[args.type] { 2 }, stream = { axis = 1, carry = true },\n"
             "  net = nn.module { gain = nn.parameter({}, args.type == 'int' and 1.0 or 32768.0),\n"
             "    forward = function(self, x) return (x * self.gain):cumsum(1) end },\n"
             "  loss = function(y) return y:select(1, -1):mean() end, optimizer = nn.sgd { lr = 0 } }");
  write_wav("sound.wav", 8000, 1, (int16_t[]){1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7}, 14);
  write_text("text.txt", "\1\1\2\2\3\3\4\4\5\5\6\6\7\7");
  static const char *const inputs[] = {"sound.wav", "text.txt -D type=int --tokenizer bytes"};
  static const double losses[] = {1 + 5, 3 + 11, 6 + 18, 2 * 10};
  for (int i = 0; i < COUNT_OF(inputs); i++) {
    succeed("rm -f log; ingot train" NET "--epochs 2 --log log --input %s", inputs[i]);
    for (int step = 0; step < 8; step++)
      assert_close(json_field(read_text("log"), step, "loss"), losses[step % 4]);
  }
}

static void a_text_gives_windows_of_bytes_and_the_next_ones(void **state) {
  (void)state;
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { batch = 2, input = nn.int { 2 }, target = nn.int { 2 },\n"
                        "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
                        "    forward = function(self, x) return x:float() * self.gain end },\n"
                        "  loss = function(output, target) return (target:float() - output):sum() end,\n"
                        "  optimizer = nn.sgd { lr = 0.1 } }\n");
  write_text("a.txt", "abc,zz");
  assert_string_equal(succeed("ingot run" NET "--input a.txt"), "97,98\n99,44\n122,122\n");
  assert_contains(succeed("ingot train" NET "--input a.txt"), "epoch 25");
  write_text("b.txt", "ab");
  refuse(1, "b.txt: it has 2 tokens but one row of the model needs 3", "ingot train" NET "--input b.txt");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(archives_give_their_arrays_by_name),
      FOLDER_TEST(a_stored_array_must_match_its_checksum),
      FOLDER_TEST(sound_is_cut_into_windows_and_put_together_again),
      FOLDER_TEST(folders_of_recordings_are_paired_by_name),
      FOLDER_TEST(a_shorter_target_ends_with_its_input_and_misses_no_sample),
      FOLDER_TEST(windows_that_cannot_be_aligned_are_refused),
      FOLDER_TEST(a_truncated_sound_is_refused_and_one_of_unknown_length_is_read),
      FOLDER_TEST(weights_keep_the_sample_rate_that_they_were_trained_at),
      FOLDER_TEST(a_streaming_model_runs_through_a_sound_without_seams),
      FOLDER_TEST(carried_state_follows_a_sound_and_a_text),
      FOLDER_TEST(a_text_gives_windows_of_bytes_and_the_next_ones),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
