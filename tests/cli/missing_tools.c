/* A test that lacks a tool skips on a developer's machine, and fails in CI. */
#include "cli/harness.h"

#include <stdlib.h>

static void needs_a_tool(void **state) {
  (void)state;
  need_programs("sh a-tool-that-nobody-has");
}

static void a_missing_tool_fails_only_in_ci(void **state) {
  (void)state;
  Outcome outcome = shell("CI= \"$SELF\" inner 2>&1");
  assert_int_equal(outcome.status, 0);
  assert_contains(outcome.output, "[  SKIPPED ] needs_a_tool");
  outcome = shell("CI=true \"$SELF\" inner 2>&1");
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.output, "not installed: a-tool-that-nobody-has");
}

int main(int count, char **arguments) {
  const struct CMUnitTest inner[] = {FOLDER_TEST(needs_a_tool)},
                          tests[] = {FOLDER_TEST(a_missing_tool_fails_only_in_ci)};
  if (count > 1) return cmocka_run_group_tests(inner, NULL, NULL);
  char *self = realpath(arguments[0], NULL);
  int failure = !self || setenv("SELF", self, 1);
  free(self);
  return failure ? failure : cmocka_run_group_tests(tests, NULL, NULL);
}
