/* The scripts in models/ that have steps of their own, as the command runs them. */
#include "cli/harness.h"

#include <math.h>

static void they_load_without_a_warning(void **state) {
  (void)state;
  Outcome outcome = shell("ingot check \"$SOURCE/models/gan.lua\" && ingot check \"$SOURCE/models/sac.lua\"");
  assert_int_equal(outcome.status, 0);
  assert_string_equal(outcome.errors, "");
}

/* Its data has a radius of 2 with a deviation of 0.1, and an eighth of the points in each sector. */
static void the_gan_learns_its_whole_ring(void **state) {
  (void)state;
  enum { POINTS = 2000, SECTORS = 8 };
  succeed("ingot train \"$SOURCE/models/gan.lua\" --save gan.safetensors");
  succeed("ingot run \"$SOURCE/models/gan.lua\" --weights gan.safetensors --output points.npy");
  Array points;
  assert_true(ingot_array_open(&points, "points.npy", NULL));
  assert_int_equal(points.rows, POINTS);
  int on_ring = 0, sectors[SECTORS] = {0};
  for (int64_t row = 0; row < POINTS; row++) {
    double x = ingot_array_value(&points, 2 * row), y = ingot_array_value(&points, 2 * row + 1);
    on_ring += fabs(hypot(x, y) - 2) < 0.3;
    sectors[4 * (x < 0) + 2 * (y < 0) + (fabs(x) < fabs(y))]++;
  }
  ingot_array_close(&points);
  assert_in_range(on_ring, 95 * POINTS / 100, POINTS);
  for (int sector = 0; sector < SECTORS; sector++)
    assert_in_range(sectors[sector], POINTS / SECTORS * 2 / 3, POINTS / SECTORS * 3 / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(they_load_without_a_warning),
      FOLDER_TEST(the_gan_learns_its_whole_ring),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
