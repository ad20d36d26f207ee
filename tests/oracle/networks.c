/* The workloads that have several networks match PyTorch by each way of running them. A case is five calls of its step,
 * and then a call of each function. */
#include "calls.h"
#include "cli/harness.h"
#include "group.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 5 };

static const char *workload_of(const Case *test) {
  return json_string_value(json_object_get(test->settings, "workload"));
}

/* The model stays open, to read the weights that another program ends with. */
static void save_first_weights(Case *test) {
  test->engine = ENGINE_REFERENCE;
  open_model(test);
  assert_int_equal(ingot_model_save(test->model, "first.safetensors", NULL), INGOT_OK);
}

static void compare_final_weights(Case *test) {
  assert_int_equal(ingot_model_load(test->model, "final.safetensors", NULL), INGOT_OK);
  fixture_compare_state(test, false);
}

/* Writes a file for each input, with the rows of `count` calls of one entry, and returns the options that name them. */
static const char *write_inputs(Case *test, int first, int count) {
  Context *context = test->context;
  const char *entry = call_entry(test, first), *options = "";
  int64_t rows = call_rows(test, first);
  for (int i = 0; i < ingot_model_entry_field_count(test->model, entry, INGOT_INPUT); i++) {
    const ingot_field *field = ingot_model_entry_field(test->model, entry, INGOT_INPUT, i);
    const char *key = field->key ? field->key : "x", *path = ingot_format(context, "%s.npy", key);
    int64_t size = rows * (int64_t)field->size;
    float *values = NEW(context, float, count *size);
    for (int call = 0; call < count; call++)
      memcpy(values + call * size, fixture_values(test, ingot_format(context, "%d/input.", first + call), key, size),
             (size_t)size * sizeof *values);
    write_npy(path, "<f4", ingot_format(context, "(%d, %zu)", (int)rows * count, field->size), values,
              (size_t)(count * size) * sizeof *values);
    options = ingot_format(context, "%s --input %s%s%s", options, field->key ? key : "", field->key ? "=" : "", path);
  }
  return options;
}

static void compare_log(Case *test, const char *log) {
  for (int step = 0; step < STEPS; step++)
    for (int i = 0; i < test->fixtures.count; i++) {
      const Fixture *fixture = &test->fixtures.items[i];
      const char *key = call_key(test, fixture, step, "metric.");
      if (key) fixture_compare(test, "", fixture->name, &(float){(float)json_field(log, step, key)}, 1);
    }
}

static void compare_output(Case *test, int call, const char *path) {
  Array array;
  assert_true(ingot_array_open(&array, path, NULL));
  int64_t count = array.rows * ingot_shape_size(&array.row);
  float *values = NEW(test->context, float, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = (float)ingot_array_value(&array, i);
  ingot_array_close(&array);
  fixture_compare(test, ingot_format(test->context, "%d/", call), "output0", values, count);
}

static void run_command(Case *test) {
  const char *model =
      ingot_format(test->context, "\"%s\" --engine %s --seed %d", test->path, ingot_engine_name(test->engine), SEED);
  save_first_weights(test);
  succeed("ingot train %s %s --no-shuffle --weights first.safetensors --save final.safetensors --log %s.jsonl", model,
          write_inputs(test, 0, STEPS), workload_of(test));
  compare_log(test, succeed("grep '\"step\"' %s.jsonl && rm *.jsonl", workload_of(test)));
  compare_final_weights(test);
  for (int call = STEPS; call < call_count(test); call++) {
    succeed("ingot run %s --entry %s %s --weights final.safetensors --output output.npy", model, call_entry(test, call),
            write_inputs(test, call, 1));
    compare_output(test, call, "output.npy");
  }
}

/* Writes the calls' inputs to a file, or compares their results with one, in the fixture's order. */
static void exchange(Case *test, const char *path, bool inputs) {
  FILE *file = fopen(path, inputs ? "wb" : "rb");
  assert_non_null(file);
  for (int call = 0; call < call_count(test); call++)
    for (int i = 0; i < test->fixtures.count; i++) {
      const Fixture *fixture = &test->fixtures.items[i];
      if (!call_key(test, fixture, call, "") || (call_key(test, fixture, call, "input.") != NULL) != inputs) continue;
      int64_t count = ingot_shape_size(&fixture->shape);
      if (inputs) {
        assert_int_equal(fwrite(fixture_values(test, "", fixture->name, count), sizeof(float), (size_t)count, file),
                         count);
      } else {
        float *values = NEW(test->context, float, count);
        assert_int_equal(fread(values, sizeof *values, (size_t)count, file), count);
        fixture_compare(test, "", fixture->name, values, count);
      }
    }
  assert_int_equal(fclose(file), 0);
}

static void run_generated_code(Case *test) {
  const char *name = workload_of(test);
  save_first_weights(test);
  exchange(test, "inputs", true);
  succeed("ingot build \"%s\" -o %s && cc -O1 -std=c11 -Wall -Wextra -pedantic -Werror -I %s %s/*.c"
          " \"$SOURCE/tests/oracle/programs/%s.c\" -lm -lpthread && ./a.out <inputs >results",
          test->path, name, name, name, name);
  exchange(test, "results", false);
  compare_final_weights(test);
}

typedef struct {
  void (*run)(Case *test);
  Case test;
} Attempt;

static void attempt(void *argument) {
  Attempt *self = argument;
  self->run(&self->test);
  fixture_expect_all_used(&self->test);
}

static void expect_matches(void (*run)(Case *test), Engine engine) {
  Group group = group_open("networks");
  for (size_t index = 0; index < json_array_size(group.settings); index++) {
    Context context = {0};
    Attempt self = {run, group_case(&group, index, &context)};
    self.test.engine = engine;
    self.test.path = ingot_format(&context, "%s/tests/workloads/%s.lua", SOURCE_DIR, workload_of(&self.test));
    if (!ingot_try(&context, attempt, &self))
      fail_msg("%s on %s: %s", workload_of(&self.test), ingot_engine_name(engine), context.error.message);
    ingot_model_close(self.test.model);
    ingot_context_free(&context);
  }
  group_close(&group);
}

static void expect_matches_on_every_engine(void (*run)(Case *test)) {
  expect_matches(run, ENGINE_REFERENCE);
#ifndef INGOT_WITHOUT_JIT
  expect_matches(run, ENGINE_JIT);
#endif
  expect_matches(run, ENGINE_NATIVE);
}

static void the_library_matches_pytorch_on_every_engine(void **state) {
  (void)state;
  expect_matches_on_every_engine(run_calls);
}

static void the_command_matches_pytorch_on_every_engine(void **state) {
  (void)state;
  expect_matches_on_every_engine(run_command);
}

static void generated_code_matches_pytorch(void **state) {
  (void)state;
  expect_matches(run_generated_code, ENGINE_NATIVE);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_library_matches_pytorch_on_every_engine),
      FOLDER_TEST(the_command_matches_pytorch_on_every_engine),
      FOLDER_TEST(generated_code_matches_pytorch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
