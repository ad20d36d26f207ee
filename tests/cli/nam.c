/* Neural Amp Modeler files, against the same nets written as plain loops. */
#include "cli/sound.h"

#include <math.h>
#include <string.h>

enum { WARM = 500, SAMPLES = 100, LENGTH = WARM + SAMPLES, MOST_CHANNELS = 8 };

typedef double Signal[MOST_CHANNELS][LENGTH];

static int taken;

static double weight(int index) {
  return round(600 * sin(index * index + 1.0)) / 1000;
}

static double next_weight(void) {
  return weight(taken++);
}

/* A file with as many weights as have been taken. */
static void write_model(const char *path, const char *before, const char *architecture, const char *config,
                        const char *after) {
  FILE *file = fopen(path, "w");
  fprintf(file,
          "%s{\"version\": \"0.5.4\", \"sample_rate\": 1000, \"architecture\": \"%s\", \"config\": %s, \"weights\": [",
          before, architecture, config);
  for (int i = 0; i < taken; i++)
    fprintf(file, "%s%.3f", i ? ", " : "", weight(i));
  fprintf(file, "]}%s", after);
  assert_int_equal(fclose(file), 0);
}

/* Silence, and then what dry.wav holds. */
static void write_input(Signal x) {
  float samples[SAMPLES];
  memset(x, 0, sizeof(Signal));
  for (int t = 0; t < SAMPLES; t++)
    x[0][WARM + t] = samples[t] = sinf(0.3f * (float)t);
  write_sound("dry.wav", 1000, samples, SAMPLES);
  taken = 0;
}

static void assert_wet(const char *path, const double *expected) {
  float wet[SAMPLES];
  read_last_floats(path, wet, SAMPLES);
  for (int t = 0; t < SAMPLES; t++)
    assert_close(wet[t], expected[WARM + t]);
}

static void add_convolution(Signal y, int outputs, Signal x, int inputs, int size, int dilation, bool has_bias) {
  for (int o = 0; o < outputs; o++)
    for (int tap = 0; tap < inputs * size; tap++) {
      double factor = next_weight();
      for (int lag = (size - 1 - tap % size) * dilation, t = lag; t < LENGTH; t++)
        y[o][t] += factor * x[tap / size][t - lag];
    }
  for (int o = 0; has_bias && o < outputs; o++) {
    double bias = next_weight();
    for (int t = 0; t < LENGTH; t++)
      y[o][t] += bias;
  }
}

static const char GATED[] =
    "{\"layers\": [{\"input_size\": 1, \"condition_size\": 1, \"head_size\": 1, \"channels\": 3, \"kernel_size\": 2, "
    "\"dilations\": [1, 30], \"activation\": \"Tanh\", \"gated\": true, \"head_bias\": true}], \"head\": null, "
    "\"head_scale\": 1}";

static const double *gated_wavenet(void) {
  static Signal input, x, z, head, output;
  write_input(input);
  memset(x, 0, sizeof x), memset(head, 0, sizeof head), memset(output, 0, sizeof output);
  add_convolution(x, 3, input, 1, 1, 1, false);
  for (int dilation = 1; dilation <= 30; dilation += 29) {
    memset(z, 0, sizeof z);
    add_convolution(z, 6, x, 3, 2, dilation, true);
    add_convolution(z, 6, input, 1, 1, 1, false);
    for (int c = 0; c < 3; c++)
      for (int t = 0; t < LENGTH; t++)
        head[c][t] += z[c][t] = tanh(z[c][t]) / (1 + exp(-z[c + 3][t]));
    add_convolution(x, 3, z, 3, 1, 1, true);
  }
  add_convolution(output, 1, head, 3, 1, 1, true);
  double scale = next_weight();
  for (int t = 0; t < LENGTH; t++)
    output[0][t] *= scale;
  write_model("amp.nam", "", "WaveNet", GATED, "");
  return output[0];
}

static void a_gated_wavenet_runs_after_a_warm_up(void **state) {
  (void)state;
  const double *expected = gated_wavenet();
  for (const char *const *engine = engines; *engine; engine++) {
    succeed("ingot run amp.nam -D length=64 --input dry.wav --output wet.wav --engine %s", *engine);
    assert_wet("wet.wav", expected);
  }
}

static void an_lstm_in_a_container_starts_from_its_own_state(void **state) {
  (void)state;
  static Signal x;
  write_input(x);
  double h = weight(12), c = weight(13), expected[LENGTH];
  for (int t = 0; t < LENGTH; t++) {
    double gates[4];
    for (int i = 0; i < 4; i++)
      gates[i] = weight(2 * i) * x[0][t] + weight(2 * i + 1) * h + weight(8 + i);
    c = c / (1 + exp(-gates[1])) + tanh(gates[2]) / (1 + exp(-gates[0]));
    h = tanh(c) / (1 + exp(-gates[3]));
    expected[t] = weight(14) * h + weight(15);
  }
  taken = 16;
  write_model("amp.nam",
              "{\"version\": \"0.7.0\", \"architecture\": \"SlimmableContainer\", \"weights\": [], \"config\": "
              "{\"submodels\": [{\"max_value\": 1, \"model\": ",
              "LSTM", "{\"input_size\": 1, \"hidden_size\": 1, \"num_layers\": 1}",
              "}, {\"max_value\": 0.5, \"model\": {}}]}}");
  succeed("ingot run amp.nam --input dry.wav --output wet.wav -D length=100");
  assert_wet("wet.wav", expected);
  WRITE_FLOATS("silence.npy", "(1, 1)", 0);
  succeed("ingot run amp.nam --input silence.npy --output first.npy -D length=1");
  assert_npy("first.npy", "[1, 1]", expected);
  refuse(1, "amp.nam: submodel 1: it has no architecture", "ingot check amp.nam -D submodel=1");
}

static void a_file_builds_into_a_callback(void **state) {
  (void)state;
  const double *expected = gated_wavenet();
  write_text("main.c",
             "#include \"amp.h\"\n#include <stdio.h>\nstatic amp_workspace work;\n"
             "int main(void) { float x[100]; _Static_assert(AMP_SAMPLE_RATE == 1000, \"rate\");\n"
             "  if (fread(x, 4, 100, stdin) != 100 || amp_warm_up(amp_embedded_params(), &work)) return 1;\n"
             "  for (int i = 0; i < 100; i += 25) amp_stream(amp_embedded_params(), &work, x + i, x + i, 25);\n"
             "  return fwrite(x, 4, 100, stdout) != 100; }\n");
  succeed(
      "ingot build amp.nam --embed -o amp && cc -std=c11 -Wall -Wextra -Werror -I amp main.c amp/*.c -lm -lpthread && "
      "tail -c 400 dry.wav | ./a.out > wet.f32");
  assert_wet("wet.f32", expected);
}

static void a_file_fine_tunes(void **state) {
  (void)state;
  gated_wavenet();
  write_text("tune.lua", "local nn = require 'ingot.nn'\n"
                         "return nn.model { batch = 2, input = nn.float { 50, 1 }, net = nn.nam 'amp.nam',\n"
                         "  loss = nn.skip(31, nn.esr()), optimizer = nn.adam { lr = 0.02 } }");
  static const char *const models[] = {"tune.lua", "amp.nam -D loss=esr -D length=19"};
  for (int i = 0; i < COUNT_OF(models); i++) {
    const char *files = "--input dry.wav --target dry.wav";
    double before = json_field(succeed("ingot eval %s %s --json", models[i], files), 0, "loss");
    succeed("ingot train %s %s --lr 0.02 --epochs 100 --save w%d.safetensors", models[i], files, i);
    const char *after = succeed("ingot eval %s %s --json --weights w%d.safetensors", models[i], files, i);
    assert_true(json_field(after, 0, "loss") < before / 10);
  }
}

static void what_would_change_the_sound_is_refused_by_name(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"s/\"gated\"/\"conv_pre_film\": {}, &/", "conv_pre_film is not supported"},
      {"s/\"gated\"/\"echo\": 1, &/", "the field \"echo\" of a layer array is not supported"},
      {"s/\"head_scale\"/\"condition_dsp\": {}, &/", "\"condition_dsp\""},
      {"s/Tanh/Fasttanh/", "the activation \"Fasttanh\" is not supported"},
      {"s/WaveNet/ConvNet/", "the architecture \"ConvNet\" is not supported"},
      {"s/0.5.4/0.8.0/", "version \"0.8.0\""},
      {"s/\"channels\": 3/\"channels\": 2000000000/", "too few for its config"},
      {"s/true, \"head_bias\": true/true, \"head_bias\": false/", "it has 128 weights, but its config needs 127"},
      {"s/\"weights\": \\[/&\"a\", /", "weight 0 is \"a\""}};
  gated_wavenet();
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed("sed '%s' amp.nam > bad.nam", cases[i][0]);
    refuse(1, cases[i][1], "ingot check bad.nam");
  }
  write_sound("fast.wav", 2000, (float[]){0}, 1);
  refuse(1, "its sample rate is 2000 Hz, but the model is trained at 1000",
         "ingot run amp.nam --input fast.wav -o wet.wav");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_gated_wavenet_runs_after_a_warm_up),
      FOLDER_TEST(an_lstm_in_a_container_starts_from_its_own_state),
      FOLDER_TEST(a_file_builds_into_a_callback),
      FOLDER_TEST(a_file_fine_tunes),
      FOLDER_TEST(what_would_change_the_sound_is_refused_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
