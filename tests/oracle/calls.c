/* Calls a case's entries through ingot.h. */
#include "calls.h"

#include <string.h>

static const json_t *call_setting(const Case *test, int call, const char *key) {
  return json_object_get(json_array_get(json_object_get(test->settings, "calls"), (size_t)call), key);
}

int call_count(const Case *test) {
  return (int)json_array_size(json_object_get(test->settings, "calls"));
}

const char *call_entry(const Case *test, int call) {
  return json_string_value(call_setting(test, call, "entry"));
}

int64_t call_rows(const Case *test, int call) {
  return json_integer_value(call_setting(test, call, "rows"));
}

const char *call_key(const Case *test, const Fixture *fixture, int call, const char *prefix) {
  const char *start = ingot_format(test->context, "%d/%s", call, prefix);
  return strncmp(fixture->name, start, strlen(start)) ? NULL : fixture->name + strlen(start);
}

void open_model(Case *test) {
  static const ingot_engine engines[] = {[ENGINE_REFERENCE] = INGOT_ENGINE_REFERENCE,
                                         [ENGINE_JIT] = INGOT_ENGINE_JIT,
                                         [ENGINE_NATIVE] = INGOT_ENGINE_NATIVE};
  ingot_error error;
  test->model =
      ingot_model_open(test->path, &(ingot_model_options){.seed = SEED, .engine = engines[test->engine]}, &error);
  if (!test->model) ingot_fail(test->context, "%s", error.message);
  test->weights = ingot_model_weights(test->model);
  fixture_load_state(test);
}

static const void **inputs_of(Case *test, int call) {
  const char *entry = call_entry(test, call), *prefix = ingot_format(test->context, "%d/input.", call);
  int count = ingot_model_entry_field_count(test->model, entry, INGOT_INPUT);
  const void **inputs = NEW(test->context, const void *, count);
  for (int i = 0; i < count; i++) {
    const ingot_field *field = ingot_model_entry_field(test->model, entry, INGOT_INPUT, i);
    int64_t size = call_rows(test, call) * (int64_t)field->size;
    const float *values = fixture_values(test, prefix, field->key ? field->key : "x", size);
    int32_t *integers = field->type == INGOT_I32 ? NEW(test->context, int32_t, size) : NULL;
    for (int64_t j = 0; integers && j < size; j++)
      integers[j] = (int32_t)values[j];
    inputs[i] = integers ? (const void *)integers : values;
  }
  return inputs;
}

static void make_call(Case *test, int call) {
  const char *entry = call_entry(test, call);
  int64_t rows = call_rows(test, call);
  int count = ingot_model_entry_field_count(test->model, entry, INGOT_OUTPUT);
  void **outputs = NEW(test->context, void *, count);
  for (int i = 0; i < count; i++)
    outputs[i] =
        NEW(test->context, float, rows *(int64_t)ingot_model_entry_field(test->model, entry, INGOT_OUTPUT, i)->size);
  ingot_error error;
  if (ingot_model_call(test->model, entry, inputs_of(test, call), NULL, outputs, (size_t)rows, &error))
    ingot_fail(test->context, "%s: %s", entry, error.message);

  for (int i = 0; i < count; i++) {
    const ingot_field *field = ingot_model_entry_field(test->model, entry, INGOT_OUTPUT, i);
    const char *prefix = ingot_format(test->context, "%d/output%d%s", call, i, field->key ? "." : "");
    fixture_compare(test, prefix, field->key ? field->key : "", outputs[i], rows * (int64_t)field->size);
  }
  for (int i = 0; i < test->fixtures.count; i++) {
    const Fixture *fixture = &test->fixtures.items[i];
    const char *key = call_key(test, fixture, call, "metric.");
    if (key) fixture_compare(test, "", fixture->name, &(float){ingot_model_metric(test->model, key)}, 1);
  }
}

void run_calls(Case *test) {
  open_model(test);
  for (int call = 0; call < call_count(test); call++)
    make_call(test, call);
  fixture_compare_state(test, false);
}
