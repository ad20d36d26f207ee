/* The error-to-signal ratio is that of all the data, however it is cut into batches. */
#include "cli/harness.h"

static void a_ratio_of_sums_is_the_same_at_any_batch(void **state) {
  (void)state;
  write_text("m.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { input = nn.float { 2 }, net = function(x) return x + 1 end, loss = nn.esr() }");
  WRITE_FLOATS("x.npy", "(3, 2)", 0, 0, 0.01f, 0, 3, 4);
  for (int batch = 1; batch <= 3; batch++) {
    const char *scores = succeed("ingot eval m.lua --input x.npy --target x.npy --batch %d --json", batch);
    assert_close(json_field(scores, 0, "loss"), 6 / 25.0001);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {FOLDER_TEST(a_ratio_of_sums_is_the_same_at_any_batch)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
