/* The runtime's sources, built as users build them. */
#include "cli/harness.h"

static void the_runtime_builds_and_runs_with_nothing_but_the_c_library(void **state) {
  (void)state;
  write_text("main.c", "#include \"ingot_runtime.h\"\n"
                       "int main(void) {\n"
                       "  float saved = 3, loaded = 0;\n"
                       "  ingot_tensor tensor = {.name = \"x\"};\n"
                       "  ingot_section from = {{&tensor, 1}, &saved, 0}, to = {{&tensor, 1}, &loaded, 0};\n"
                       "  ingot_pool_free(ingot_pool_new(2));\n"
                       "  ingot_save_file(\"x\", &from, 1, 0, 0, 0);\n"
                       "  return ingot_load_file(\"x\", &to, 1, 0, 0) || loaded != 3;\n"
                       "}\n");
  succeed("cp \"$SOURCE\"/runtime/*.[ch] . && cc -std=c11 -pedantic -Wall -Wextra -Werror *.c -lpthread && ./a.out");
  assert_string_equal(
      shell("grep -nE '#include [\"<](lua|jansson|libtcc|[a-z]+/)' ingot_* | grep -v -e '<sys/' -e '<simde/'").output,
      "");
}

static void a_freestanding_runtime_needs_only_memcpy_and_memset(void **state) {
  (void)state;
  const char *flags[] = {"-ffreestanding", "-DINGOT_NO_THREADS -DINGOT_NO_FILES"};
  for (int i = 0; i < COUNT_OF(flags); i++) {
    succeed("cc -std=c11 -O2 -Wall -Wextra -Werror -fno-stack-protector -U_FORTIFY_SOURCE %s -nostdlib -r -o runtime.o"
            " \"$SOURCE\"/runtime/*.c && nm -u runtime.o >needs",
            flags[i]);
    assert_string_equal(shell("grep -v -w -e memcpy -e memset -e _GLOBAL_OFFSET_TABLE_ needs").output, "");
  }
}

static void only_the_pool_allocates(void **state) {
  (void)state;
  succeed("cc -std=c11 -Wall -Wextra -Werror -DINGOT_NO_THREADS -nostdlib -r -o runtime.o \"$SOURCE\"/runtime/*.c"
          " && nm -u runtime.o >needs");
  assert_string_equal(shell("grep -e alloc -e fopen -e pthread needs").output, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_runtime_builds_and_runs_with_nothing_but_the_c_library),
      FOLDER_TEST(a_freestanding_runtime_needs_only_memcpy_and_memset),
      FOLDER_TEST(only_the_pool_allocates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
