/* Integer arithmetic gives the interpreter's results to the bit, on every engine and architecture. INTEGER_CASES sets
 * how many random models each one gets. */
#include "integer/targets.h"
#include "target/architecture.h"

#include <stdlib.h>
#include <string.h>

#define MODEL HERE "random.lua -D case=%d"

static int next_case;

static int count_cases(void) {
  const char *count = getenv("INTEGER_CASES");
  return count ? (int)strtol(count, NULL, 10) : 1;
}

static const char *start_case(void) {
  write_rows(3, 900);
  return succeed("ingot run " MODEL " --input rows.csv --engine reference", ++next_case);
}

static void the_engines_agree(void **state) {
  (void)state;
  for (const Architecture *architecture = ingot_architectures; architecture->name; architecture++)
    for (int i = 0; ingot_runs_here(architecture) && i < count_cases(); i++) {
      const char *expected = start_case();
      for (const char *const *engine = engines; *engine; engine++)
        if (strcmp(expected,
                   succeed("INGOT_ARCH=%s INGOT_BLOCKS=%s ingot run " MODEL " --input rows.csv --batch %d --engine %s",
                           architecture->name, next_case % 3 ? "" : "1", next_case, next_case % 2 ? 3 : 1, *engine)) !=
            0)
          fail_msg("case %d differs on %s, under %s", next_case, architecture->name, *engine);
    }
}

static void agrees_on(const char *architecture, const char *compiler, const char *runner) {
  for (int i = 0; i < count_cases(); i++) {
    const char *expected = start_case();
    bool shares = next_case % 2;
    succeed("INGOT_BANDS=%s ingot build " MODEL " --arch %s --name m --embed -o out %s", next_case % 3 ? "" : "2",
            next_case, architecture, shares ? "--input-in-workspace" : "");
    succeed("%s" FLAGS "-DOUTPUT=int16_t %s " HERE "predict.c" SOURCES, compiler, shares ? "-DIN_WORKSPACE" : "");
    if (strcmp(expected, succeed("%s ./a.out", runner)) != 0)
      fail_msg("case %d differs on %s", next_case, architecture);
  }
}

static void microcontrollers_agree(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc qemu-system-arm");
  agrees_on("portable", M3);
  agrees_on("cortex-m4", M4);
  agrees_on("cortex-m55", M55);
}

static void neon_agrees_with_dot_products_and_without(void **state) {
  (void)state;
  need_programs("aarch64-linux-gnu-gcc qemu-aarch64");
  agrees_on("neon", "aarch64-linux-gnu-gcc -O1 -static", "qemu-aarch64");
  agrees_on("neon", "aarch64-linux-gnu-gcc -O1 -static -march=armv8.2-a+dotprod", "qemu-aarch64");
}

static void the_code_is_clean_under_the_sanitizers(void **state) {
  (void)state;
  need_programs("clang");
  agrees_on("native", "clang -fsanitize=address,undefined -fno-sanitize-recover=all", "");
  agrees_on("portable", "clang -fsanitize=address,undefined -fno-sanitize-recover=all", "");
}

static void bands_read_rows_that_run_backwards(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 1, 30, 30 }, net = nn.sequential {\n"
                      "  nn.conv2d(16, 3, { padding = 1 }), nn.relu(), function(x) return x:flip { 2 } end,\n"
                      "  nn.conv2d(4, 3, { padding = 1 }) }, loss = nn.mse() }");
  write_rows(1, 900);
  succeed("ingot run m.lua --seed 1 --input rows.csv --engine reference --output y.npy");
  for (const char *const *engine = engines; *engine; engine++) {
    const char *scores =
        succeed("INGOT_BANDS=2 ingot eval m.lua --seed 1 --input rows.csv --target y.npy --json --engine %s", *engine);
    assert_true(json_field(scores, 0, "r2") > 1 - 1e-9);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_engines_agree),
      FOLDER_TEST(bands_read_rows_that_run_backwards),
      FOLDER_TEST(microcontrollers_agree),
      FOLDER_TEST(neon_agrees_with_dot_products_and_without),
      FOLDER_TEST(the_code_is_clean_under_the_sanitizers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
