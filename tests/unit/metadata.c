/* Tensors that travel in a file's metadata. */
#include "base/context.h"

#include <cmocka.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 20000 };

static ingot_tensor statistic(size_t count) {
  return (ingot_tensor){
      .name = "standardize.input.mean", .flags = INGOT_TENSOR_METADATA, .rank = 1, .shape = {count}, .stride = {1}};
}

static void floats_come_back_with_the_same_bits(void **state) {
  (void)state;
  static float saved[COUNT] = {0, FLT_MAX, -FLT_MAX, FLT_MIN, FLT_TRUE_MIN, 1, 10, 0.1f, 1e-23f}, loaded[COUNT];
  for (uint32_t i = 9, bits = 1; i < COUNT; i += isfinite(saved[i]) != 0) {
    bits = bits * 1664525u + 1013904223u;
    memcpy(&saved[i], &bits, sizeof bits);
  }
  const char *path = BUILD_DIR "/metadata.safetensors";
  ingot_tensor tensor = statistic(COUNT);
  assert_int_equal(ingot_save_file(path, &(ingot_section){{&tensor, 1}, saved, ""}, 1, NULL, 0, NULL), INGOT_OK);
  assert_int_equal(ingot_load_file(path, &(ingot_section){{&tensor, 1}, loaded, ""}, 1, NULL, NULL), INGOT_OK);
  assert_memory_equal(saved, loaded, sizeof saved);
  remove(path);
}

static ingot_status load_list(const char *list, float *values) {
  char file[256] = {0};
  file[0] = (char)snprintf(file + 8, sizeof file - 8, "{\"__metadata__\": {\"standardize.input.mean\": \"%s\"}}", list);
  ingot_tensor tensor = statistic(2);
  return ingot_load_memory(file, 8 + (size_t)file[0], &(ingot_section){{&tensor, 1}, values, ""}, 1, NULL, NULL);
}

static void a_list_that_does_not_fit_changes_nothing(void **state) {
  (void)state;
  float values[2];
  assert_int_equal(load_list("[0.25,-3E+2 ]", values), INGOT_OK);
  const char *lists[] = {"", "[1]", "[1, 2, 3]", "[1, null]", "[1, 1e39]", "[1, 1e99999999999]", "[1, 2] x", "[1, 2"};
  for (int i = 0; i < COUNT_OF(lists); i++)
    assert_int_equal(load_list(lists[i], values), INGOT_ERROR_MISMATCH);
  assert_memory_equal(values, ((float[]){0.25f, -300}), sizeof values);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(floats_come_back_with_the_same_bits),
      cmocka_unit_test(a_list_that_does_not_fit_changes_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
