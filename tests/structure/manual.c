/* The README's example runs, and what the manual points to exists. */
#include "cli/harness.h"

static void the_example_in_the_readme_builds_and_runs(void **state) {
  (void)state;
  succeed("sed -n '/^```lua$/,/^```$/{/```/!p}' \"$SOURCE\"/README.md >mlp.lua");
  succeed("sed -n '/^```c$/,/^```$/{/```/!p}' \"$SOURCE\"/README.md >main.c");
  succeed("ln -s \"$BUILD\" build && sed -n '1s|^// ||p' main.c | sh -e && ./a.out");
  assert_contains(read_text("mlp.safetensors") + 8, "\"2.weight\":{\"dtype\":\"F32\",\"shape\":[10,128]");
}

/* A heading's anchor is its words in lower case, joined by hyphens. */
static void every_link_leads_to_a_file_and_a_heading(void **state) {
  (void)state;
  const char *broken =
      succeed("cd \"$SOURCE\" && for page in *.md docs/*.md docs/*/*.md tests/*/README.md; do"
              "  grep -o '](\\([^):]*\\))' $page | tr -d '])(' | while IFS='#' read -r file anchor; do"
              "    target=$(dirname $page)/${file:-$(basename $page)};"
              "    test -e $target && { test -z \"$anchor\" ||"
              "      sed -n 's/^##* //p' $target | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\\n-' | grep -qxF -- $anchor; } ||"
              "      echo $page: $file#$anchor;"
              "  done; done");
  assert_string_equal(broken, "");
}

static void every_path_that_the_manual_names_exists(void **state) {
  (void)state;
  const char *missing = succeed(
      "cd \"$SOURCE\" && grep -ohE '`(compiler|runtime|tests|models|scripts)/[a-z0-9_/.-]*`' README.md docs/*.md"
      " docs/*/*.md | tr -d '`' | sort -u | while read -r path; do test -e $path || echo $path; done");
  assert_string_equal(missing, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_example_in_the_readme_builds_and_runs),
      FOLDER_TEST(every_link_leads_to_a_file_and_a_heading),
      FOLDER_TEST(every_path_that_the_manual_names_exists),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
