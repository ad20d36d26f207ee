/* The examples in models/ load without a warning, and learn from a batch: their own data's first, or random pixels. */

#include "entries.h"

#include <math.h>
#include <stdio.h>

#include <cmocka.h>

enum { ROWS = 2, STEPS = 3, MAX_PORTS = 8 };

typedef struct {
  const char *file, *define;
} Example;

static void *random_rows(Context *context, const Node *port) {
  if (port->type == TYPE_INT) return NEW(context, int32_t, ingot_size(port));
  float *pixels = NEW(context, float, ingot_size(port));
  for (int64_t i = 0; i < ingot_size(port); i++)
    pixels[i] = (float)(i * i % 251);
  return pixels;
}

static void example_lowers_its_loss(void **state) {
  const Example *example = *state;
  Context context = {0};
  ingot_error error;
  ScriptOptions options = {.defines = &example->define, .define_count = example->define != NULL, .batch = ROWS};
  Script *script =
      ingot_script_open(ingot_format(&context, "%s/models/%s", SOURCE_DIR, example->file), &options, &error);
  if (!script) fail_msg("%s", error.message);
  assert_int_equal(ingot_script_description(script)->warnings.count, 0);

  const char *const kinds[] = {"train_step", "init", "trainer_init"};
  const Trace *traces[COUNT_OF(kinds)];
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    traces[i] = named_trace(script, kinds[i], i == 0 ? ROWS : 0, &error);
    if (!traces[i]) fail_msg("%s", error.message);
  }
  Executable *executable =
      ingot_executable_new(ingot_script_graph(script), traces, COUNT_OF(traces), ENGINE_REFERENCE, false, &error);
  assert_non_null(executable);
  int32_t seed = 0;
  for (int i = 1; i < COUNT_OF(traces); i++)
    assert_int_equal(call_all_phases(executable, traces[i], (const void *[]){&seed}, NULL, NULL, &error), INGOT_OK);

  ScriptData data = {0};
  if (ingot_script_description(script)->has_data &&
      !ingot_script_data(script, entry_of(script, "predict.evaluation"), &data, &error))
    fail_msg("%s", error.message);
  const void *inputs[MAX_PORTS];
  for (int i = 0; i < traces[0]->inputs.count; i++)
    inputs[i] = data.arrays ? data.arrays[i] : random_rows(&context, traces[0]->inputs.items[i].node);
  float scalars[STEPS][MAX_PORTS];
  for (int step = 0; step < STEPS; step++) {
    void *outputs[MAX_PORTS];
    for (int i = 0; i < MAX_PORTS; i++)
      outputs[i] = &scalars[step][i];
    assert_int_equal(call_all_phases(executable, traces[0], inputs, outputs, NULL, &error), INGOT_OK);
  }
  assert_true(isfinite(scalars[0][0]));
  assert_true(scalars[STEPS - 1][0] < scalars[0][0]);

  ingot_executable_free(executable);
  ingot_script_close(script);
  ingot_context_free(&context);
}

int main(void) {
  static Example examples[] = {
      {"autoencoder.lua", NULL}, {"cnn.lua", NULL},        {"lstm.lua", NULL},
      {"lstm.lua", "cell=gru"},  {"tiny_llama.lua", NULL}, {"tiny_llama.lua", "bf16=true"},
      {"ppo.lua", NULL},
  };
  struct CMUnitTest tests[COUNT_OF(examples)];
  for (int i = 0; i < COUNT_OF(examples); i++)
    tests[i] = (struct CMUnitTest){examples[i].file, example_lowers_its_loss, NULL, NULL, &examples[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
