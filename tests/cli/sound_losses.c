/* A loss that is a ratio of sums is that of all the data, however it is cut into batches. */
#include "cli/harness.h"

static void a_ratio_of_sums_is_the_same_at_any_batch(void **state) {
  (void)state;
  static const struct {
    const char *loss;
    double expected;
  } cases[] = {{"nn.esr()", 6 / 25.0001},
               {"function(y, t) return (y - t):square():sum() / t:square():sum() end", 6 / 25.0001},
               {"function(y, t) return 100 * (y - t):abs():mean() / (t:abs():mean() + 1e-9) end", 600 / 7.01},
               {"function(y, t) return (y * t:gt(0)):sum() / t:gt(0):sum():clamp(1e-9) end", 10.01 / 3},
               {"function(y, t) return -(y - t):square():sum() / t:square():sum() end", -6 / 25.0001},
               {"function(y, t) return (y - t):abs():sum() / t:gt(0):sum():clamp(1) end", 6 / 3.0},
               {"function(y, t) return 0.75 * nn.esr()(y, t) + 0.25 * nn.mse()(y, t) end", 4.5 / 25.0001 + 0.25},
               {"function(y, t) return 1 - 2 * (y * t):sum() / (y:sum() + t:sum()) end", 1 - 64.0202 / 20.02},
               {"function(y, t) return t:square():mean():sqrt() end", 2.0412455},
               {"function(y, t) return ((y - t):sum(1) / y:sum(1)):mean() end", (1 + 2 / 2.01 + 2 / 9.0) / 3}};
  WRITE_FLOATS("x.npy", "(3, 2)", 0, 0, 0.01f, 0, 3, 4);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed("echo \"local nn = require 'ingot.nn'; "
            "return nn.model { input = nn.float { 2 }, net = function(x) return x + 1 end, loss = %s }\" > m.lua",
            cases[i].loss);
    for (int batch = 1; batch <= 3; batch++) {
      const char *scores = succeed("ingot eval m.lua --input x.npy --target x.npy --batch %d --json", batch);
      assert_close(json_field(scores, 0, "loss"), cases[i].expected);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {FOLDER_TEST(a_ratio_of_sums_is_the_same_at_any_batch)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
