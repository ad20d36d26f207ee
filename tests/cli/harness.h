/* Runs the command as a user would, in a folder of the test's own. What these functions return lasts until the test
 * ends, and any trouble fails it. */
#ifndef INGOT_TESTS_CLI_HARNESS_H
#define INGOT_TESTS_CLI_HARNESS_H

#include "data/array.h"

#include <cmocka.h>

/* A test that starts in an empty folder. $SOURCE names the checkout. */
#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

typedef struct {
  int status;
  const char *output, *errors;
} Outcome;

/* Runs a line of shell, in which `ingot` is the command that was built. */
Outcome shell(const char *format, ...) INGOT_PRINTF(1, 2);

/* The same, for a line that must succeed. Returns its standard output. */
const char *succeed(const char *format, ...) INGOT_PRINTF(1, 2);

/* The line must exit with `status`, print one line that holds `words` on standard error and nothing on standard
 * output, and leave every file in the folder as it was. */
void refuse(int status, const char *words, const char *format, ...) INGOT_PRINTF(3, 4);

/* Ends a test that lacks a tool or a package: it skips, except in CI, where it fails. cmocka's own skip() is for what
 * cannot be installed, such as a CPU's instructions or a privilege. */
void skip_for_missing(const char *names);

/* The same, unless all these programs are on the PATH. */
void need_programs(const char *programs);

void write_text(const char *path, const char *text);
const char *read_text(const char *path);

/* Writes NumPy's `type` ("<f4") with this `shape` ("(2, 3)"). */
void write_npy(const char *path, const char *type, const char *shape, const void *elements, size_t size);
#define WRITE_FLOATS(path, shape, ...)                                                                                 \
  write_npy(path, "<f4", shape, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}))
#define WRITE_INTS(path, shape, ...)                                                                                   \
  write_npy(path, "<i8", shape, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

/* The file must hold float32 of this shape ("[2, 3]"), close to these values. */
void assert_npy(const char *path, const char *shape, const double *expected);

/* A number in the JSON object on line `line` of the text, from 0. */
double json_field(const char *text, int line, const char *key);
int count_lines(const char *text);

void assert_close(double actual, double expected);
void assert_contains(const char *text, const char *words);

/* The engines of this build; NULL ends the list. */
extern const char *const engines[];

#endif
