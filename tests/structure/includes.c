/* The compiler's folders include each other in one direction. */
#include "cli/harness.h"

/* Each folder, with the others that it may include. All of those come before it. */
static const char *const layers[][2] = {
    {"base", ""},
    {"target", "base"},
    {"graph", "base target"},
    {"model", "base graph"},
    {"import", "base"},
    {"script", "base graph model import"},
    {"lower", "base graph target"},
    {"schedule", "lower"},
    {"emit", "base graph model target lower schedule"},
    {"engine", "base graph target lower emit"},
    {"driver", "base graph model script emit engine"},
    {"data", "base graph model"},
    {"train", "base graph model engine driver data"},
    {"cli", "base graph model driver data train"},
};

static void a_folder_includes_only_those_below_it(void **state) {
  (void)state;
  for (int i = 0; i < COUNT_OF(layers); i++) {
    succeed("printf '#include \"%%s/\\n' %s %s >allowed", layers[i][0], layers[i][1]);
    succeed("grep -rnE '#include \"[^\"]*/' \"$SOURCE\"/compiler/%s >found", layers[i][0]);
    assert_string_equal(shell("grep -vFf allowed found").output, "");
  }
}

static void every_folder_of_c_has_its_place(void **state) {
  (void)state;
  const char *count = succeed("cd \"$SOURCE\"/compiler && ls */*.[ch] | cut -d / -f 1 | sort -u");
  assert_int_equal(count_lines(count), COUNT_OF(layers));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_folder_includes_only_those_below_it),
      FOLDER_TEST(every_folder_of_c_has_its_place),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
