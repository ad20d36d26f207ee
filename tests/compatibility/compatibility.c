/* What each release's users have written and saved still works. README.md says what the folders hold. */
#include "cli/harness.h"

#include <ctype.h>
#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_number(const char *text) {
  return isdigit((unsigned char)text[text[0] == '-']);
}

static void assert_same_but_for_rounding(const char *printed, const char *expected) {
  for (int line = 1; *printed || *expected;) {
    char *printed_end = (char *)printed + 1, *expected_end = (char *)expected + 1;
    bool same = *printed == *expected;
    if (starts_number(printed) && starts_number(expected)) {
      double actual = strtod(printed, &printed_end), wanted = strtod(expected, &expected_end);
      same = fabs(actual - wanted) <= 1e-5 + 1e-4 * fabs(wanted);
    }
    if (!same) fail_msg("expected.txt:%d: expected \"%.40s\" but got \"%.40s\"", line, expected, printed);
    line += *expected == '\n';
    printed = printed_end;
    expected = expected_end;
  }
}

/* A safetensors file, read without the runtime. */
typedef struct {
  json_t *header;
  const char *data;
} File;

static File read_file(const char *path) {
  const char *bytes = read_text(path);
  uint64_t length = 0;
  memcpy(&length, bytes, sizeof length);
  File file = {json_loadb(bytes + sizeof length, length, 0, NULL), bytes + sizeof length + length};
  assert_non_null(file.header);
  return file;
}

static json_int_t offset_of(const json_t *tensor, size_t which) {
  return json_integer_value(json_array_get(json_object_get(tensor, "data_offsets"), which));
}

static void assert_whole(const char *path) {
  char again[256];
  snprintf(again, sizeof again, "again/%s", path);
  File before = read_file(path), after = read_file(again);
  const char *name = NULL;
  json_t *old = NULL;
  json_object_foreach(json_object_get(before.header, "__metadata__"), name, old) {
    if (!json_object_get(json_object_get(after.header, "__metadata__"), name)) fail_msg("%s lost '%s'", path, name);
  }
  json_object_del(before.header, "__metadata__");
  assert_true(json_object_size(before.header) > 0);
  json_object_foreach(before.header, name, old) {
    const json_t *saved = json_object_get(after.header, name);
    if (!saved || !json_equal(json_object_get(old, "shape"), json_object_get(saved, "shape")) ||
        memcmp(before.data + offset_of(old, 0), after.data + offset_of(saved, 0),
               (size_t)(offset_of(old, 1) - offset_of(old, 0))) != 0)
      fail_msg("%s: '%s' has changed", path, name);
  }
  json_decref(before.header);
  json_decref(after.header);
}

static void every_release_gives_its_results_and_opens_its_files_whole(void **state) {
  (void)state;
  glob_t releases;
  assert_int_equal(glob(SOURCE_DIR "/tests/compatibility/[0-9]*", 0, NULL, &releases), 0);
  for (size_t i = 0; i < releases.gl_pathc; i++) {
    const char *folder = releases.gl_pathv[i];
    const char *printed = succeed("rm -rf ./* && cp '%s'/* . && PATH=\"$BUILD/tests/compatibility%s:$PATH\" sh run.sh",
                                  folder, strrchr(folder, '/'));
    assert_same_but_for_rounding(printed, read_text("expected.txt"));
    glob_t files;
    assert_int_equal(glob("*.safetensors", 0, NULL, &files), 0);
    for (size_t j = 0; j < files.gl_pathc; j++)
      assert_whole(files.gl_pathv[j]);
    globfree(&files);
  }
  globfree(&releases);
}

static void a_file_of_a_newer_format_is_refused_by_name(void **state) {
  (void)state;
  succeed("cp \"$SOURCE\"/tests/compatibility/1.0/houses* . && for file in *.safetensors; do"
          " LC_ALL=C sed -i 's/\"ingot_format\":\"1\"/\"ingot_format\":\"9\"/' $file; done");
  refuse(1, "houses.safetensors: its ingot_format is \"9\"",
         "ingot run houses.lua --input houses.csv --weights houses.safetensors");
  refuse(1, "houses-checkpoint.safetensors: its ingot_format is \"9\"",
         "ingot train houses.lua --input houses.csv --resume --checkpoint houses-checkpoint.safetensors");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(every_release_gives_its_results_and_opens_its_files_whole),
      FOLDER_TEST(a_file_of_a_newer_format_is_refused_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
