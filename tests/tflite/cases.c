/* The files that generate.py converts give LiteRT's results, on every engine. */
#include "cli/harness.h"

#include <glob.h>
#include <math.h>
#include <string.h>

/* Fully integer files are exact. "near" ones have operators that LiteRT rounds in ways of its own, and it quantizes a
 * "hybrid" one's activations, which stay floats here. */
static double tolerance(const char *path, double expected) {
  if (strstr(path, "-near.")) return strstr(path, "lstm") ? 3 : 2;
  if (strstr(path, "-hybrid.")) return 0.02;
  return strstr(path, "-float.") || strstr(path, "-half.") ? 1e-5 + 1e-4 * fabs(expected) : 0;
}

static void compare(const char *path, const char *expected_path) {
  Array actual, expected;
  ingot_error error;
  assert_true(ingot_array_open(&actual, "y.npy", &error) && ingot_array_open(&expected, expected_path, &error));
  assert_int_equal(actual.element, expected.element);
  assert_true(actual.rows == expected.rows && ingot_shape_equal(&actual.row, &expected.row));
  for (int64_t i = 0; i < expected.rows * ingot_shape_size(&expected.row); i++) {
    double a = ingot_array_value(&actual, i), b = ingot_array_value(&expected, i);
    if (!(fabs(a - b) <= tolerance(path, b))) fail_msg("%s: element %d is %g, not %g", path, (int)i, a, b);
  }
  ingot_array_close(&actual);
  ingot_array_close(&expected);
}

static void converted_models_give_what_litert_gives(void **state) {
  (void)state;
  glob_t found;
  assert_int_equal(glob(SOURCE_DIR "/tests/tflite/cases/*.tflite", 0, NULL, &found), 0);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char *path = found.gl_pathv[i];
    int stem = (int)(strlen(path) - strlen("tflite"));
    for (const char *const *engine = engines; *engine; engine++) {
      succeed("ingot run '%s' --input '%.*sx.npy' --output y.npy --engine %s", path, stem, path, *engine);
      compare(path, succeed("printf %%s '%.*sy.npy'", stem, path));
    }
  }
  globfree(&found);
}

int main(void) {
  const struct CMUnitTest tests[] = {FOLDER_TEST(converted_models_give_what_litert_gives)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
