/* The harness of the command's tests. */
#include "cli/harness.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *const engines[] = {"reference", "native",
#ifndef WITHOUT_JIT
                               "jit",
#endif
                               NULL};

static Context context;
static char *root; /* holds the captured streams, and the test's folder "work" */

int enter_folder(void **state) {
  (void)state;
  root = ingot_format(&context, "%s/cli-XXXXXX", BUILD_DIR);
  if (!mkdtemp(root) || setenv("SOURCE", SOURCE_DIR, 1) || setenv("BUILD", BUILD_DIR, 1) || setenv("ROOT", root, 1) ||
      setenv("XDG_CACHE_HOME", BUILD_DIR "/cache", 1))
    return -1;
  return system("mkdir \"$ROOT/work\"") || chdir(ingot_format(&context, "%s/work", root));
}

int leave_folder(void **state) {
  (void)state;
  ingot_context_free(&context);
  return chdir(BUILD_DIR) || system("rm -rf \"$ROOT\"");
}

void write_text(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  assert_int_equal(fclose(file), 0);
}

const char *read_text(const char *path) {
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  fseek(file, 0, SEEK_END);
  size_t size = (size_t)ftell(file);
  fseek(file, 0, SEEK_SET);
  char *text = NEW(&context, char, size + 1);
  assert_int_equal(fread(text, 1, size, file), size);
  fclose(file);
  return text;
}

static Outcome run_line(const char *line) {
  int status = system(ingot_format(&context, "PATH=\"$BUILD:$PATH\"; (%s\n) >\"$ROOT/out\" 2>\"$ROOT/err\"", line));
  return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_text(ingot_format(&context, "%s/out", root)),
                   read_text(ingot_format(&context, "%s/err", root))};
}

#define FORMAT_LINE(line, format)                                                                                      \
  va_list arguments;                                                                                                   \
  va_start(arguments, format);                                                                                         \
  const char *(line) = ingot_vformat(&context, format, arguments);                                                     \
  va_end(arguments)

Outcome shell(const char *format, ...) {
  FORMAT_LINE(line, format);
  return run_line(line);
}

const char *succeed(const char *format, ...) {
  FORMAT_LINE(line, format);
  Outcome outcome = run_line(line);
  if (outcome.status) fail_msg("`%s` exited with %d: %s%s", line, outcome.status, outcome.errors, outcome.output);
  return outcome.output;
}

void skip_for_missing(const char *names) {
  Outcome outcome = shell("sh \"$SOURCE/tests/missing.sh\" %s", names);
  if (outcome.status != 77) fail_msg("%s", outcome.output);
  print_message("%s", outcome.output);
  skip();
}

void need_programs(const char *programs) {
  const char *missing =
      succeed("for program in %s; do command -v $program >/dev/null || printf ' %%s' $program; done", programs);
  if (*missing) skip_for_missing(missing);
}

static const char *list_folder(void) {
  return succeed("find . -type f -printf '%%p %%i %%s %%T@\\n' -o -print | sort");
}

void refuse(int status, const char *words, const char *format, ...) {
  FORMAT_LINE(line, format);
  const char *before = list_folder();
  Outcome outcome = run_line(line);
  if (outcome.status != status || !strstr(outcome.errors, words) || count_lines(outcome.errors) != 1)
    fail_msg("`%s` should exit with %d and say \"%s\", but exited with %d and said: %s", line, status, words,
             outcome.status, outcome.errors);
  assert_string_equal(outcome.output, "");
  assert_string_equal(list_folder(), before);
}

void write_npy(const char *path, const char *type, const char *shape, const void *elements, size_t size) {
  const char *header = ingot_format(&context, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", type, shape);
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  fprintf(file, "\x93NUMPY\1%c%c%c%-117s\n", 0, 118, 0, header);
  fwrite(elements, 1, size, file);
  assert_int_equal(fclose(file), 0);
}

void assert_npy(const char *path, const char *shape, const double *expected) {
  Array array;
  ingot_error error;
  if (!ingot_array_open(&array, path, &error)) fail_msg("%s", error.message);
  Shape whole = {array.row.rank + 1, {array.rows}};
  memcpy(whole.extent + 1, array.row.extent, (size_t)array.row.rank * sizeof *whole.extent);
  assert_int_equal(array.element, ELEMENT_F32);
  assert_string_equal(ingot_shape_text(&context, &whole), shape);
  for (int64_t i = 0; i < array.rows * ingot_shape_size(&array.row); i++)
    assert_close(ingot_array_value(&array, i), expected[i]);
  ingot_array_close(&array);
}

double json_field(const char *text, int line, const char *key) {
  assert_true(line < count_lines(text));
  while (line--)
    text += strcspn(text, "\n") + 1;
  json_t *object = json_loadb(text, strcspn(text, "\n"), JSON_REJECT_DUPLICATES, NULL);
  if (!json_is_number(json_object_get(object, key))) fail_msg("no number \"%s\" in %s", key, text);
  double number = json_number_value(json_object_get(object, key));
  json_decref(object);
  return number;
}

int count_lines(const char *text) {
  int count = 0;
  for (; *text; text++)
    count += *text == '\n';
  return count;
}

void assert_close(double actual, double expected) {
  if (!(fabs(actual - expected) <= 1e-5 + 1e-4 * fabs(expected))) fail_msg("%.9g should be %.9g", actual, expected);
}

void assert_contains(const char *text, const char *words) {
  if (!strstr(text, words)) fail_msg("\"%s\" is not in: %s", words, text);
}
