/* Generated C builds without a warning, and gives the reference engine's numbers, on every architecture. */
#include "generated/case.h"
#include "target/architecture.h"

#define SANITIZED " -fsanitize=address,undefined -fno-sanitize-recover=all"

static bool runs_here(const char *architecture) {
  return ingot_runs_here(ingot_find_architecture(architecture));
}

static void native_code_agrees_with_the_reference(void **state) {
  (void)state;
  need_programs("gcc");
  drive_models("native", "gcc -O2 " STRICT, "");
}

static void native_code_is_clean_under_the_sanitizers(void **state) {
  (void)state;
  need_programs("clang");
  drive_models("native", "clang -O0 " STRICT SANITIZED, "");
}

static void portable_code_agrees_and_is_clean_under_the_sanitizers(void **state) {
  (void)state;
  need_programs("gcc");
  drive_models("portable", "gcc -O0 " STRICT SANITIZED, "");
}

static void neon_code_agrees_with_the_reference(void **state) {
  (void)state;
  if (runs_here("neon")) {
    drive_models("neon", "cc -O1 " STRICT, "");
    return;
  }
  need_programs("aarch64-linux-gnu-gcc qemu-aarch64");
  drive_models("neon", "aarch64-linux-gnu-gcc -O1 -static " STRICT, "qemu-aarch64");
}

/* The native tests cover whichever of the two is the CPU's best, so this takes the other. */
static void avx512_and_avx2_code_agree_with_the_reference(void **state) {
  (void)state;
  if (runs_here("avx512")) {
    drive_models("avx2", "cc -O1 " STRICT, "");
    return;
  }
  need_programs("clang"); /* which compiles SIMDe several times faster than gcc */
  if (shell("echo '#include <simde/simde-features.h>' | cc -E -").status) skip_for_missing("SIMDe");
  drive_models("avx512", "clang -O0 -DINGOT_SIMDE -DSIMDE_NO_INLINE -Wno-psabi -std=c11", "");
}

/* Those builds that the other tests have not made with -Werror. */
static void both_compilers_accept_every_architecture(void **state) {
  (void)state;
  need_programs("gcc clang");
  succeed("for model in " MODELS "/*.lua; do for arch in avx512 avx2 neon portable; do"
          " ingot build \"$model\" -o $arch --arch $arch || exit 1; done; done");
  succeed("clang -fsyntax-only " STRICT " portable/*.c");
#ifdef __x86_64__
  succeed("rm avx*/ingot_*.c; gcc -fsyntax-only " STRICT " avx512/*.c && clang -fsyntax-only " STRICT " avx512/*.c");
  need_programs("aarch64-linux-gnu-gcc");
  succeed("rm neon/ingot_*.c; clang --target=aarch64-linux-gnu -fsyntax-only " STRICT " neon/*.c");
#endif
}

int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(native_code_agrees_with_the_reference),
      FOLDER_TEST(native_code_is_clean_under_the_sanitizers),
      FOLDER_TEST(portable_code_agrees_and_is_clean_under_the_sanitizers),
      FOLDER_TEST(neon_code_agrees_with_the_reference),
      FOLDER_TEST(avx512_and_avx2_code_agree_with_the_reference),
      FOLDER_TEST(both_compilers_accept_every_architecture),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
