/* The steps that the tests of both ways to get Ingot share. */
#include "package/project.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int enter_outside(void **state) {
  if (enter_folder(state)) return -1;
  const char *folder = succeed("printf %%s \"$(mktemp -d)\"");
  if (setenv("HERE", folder, 1) || chdir(folder)) return -1;
  succeed("cp -r \"$SOURCE/tests/package/consumer\" 'my project' && cp \"$SOURCE/tests/package/aarch64.cmake\" .");
  return 0;
}

int leave_outside(void **state) {
  succeed("cd / && rm -rf \"$HERE\"");
  return leave_folder(state);
}

void build_and_run(const char *folder, const char *options) {
  succeed("cmake -S 'my project' -B %s %s && cmake --build %s", folder, options, folder);
  assert_string_equal(succeed("%s/fit", folder), "7 7.00\n");
  assert_string_equal(succeed("%s/live 'my project/fit.lua'", folder), "7.00\n");
}

void cross_build_and_run(const char *folder, const char *options) {
  need_programs("aarch64-linux-gnu-gcc qemu-aarch64");
  succeed("cmake -S 'my project' -B %s --toolchain \"$HERE/aarch64.cmake\" %s && cmake --build %s", folder, options,
          folder);
  assert_string_equal(succeed("qemu-aarch64 %s/fit", folder), "7 7.00\n");
  succeed("nm $(find %s -name line.neon.c.o) | grep -q line_predict_neon", folder);
}

void assert_regenerates(const char *folder) {
  write_text("my project/width.lua", "return 3\n");
  succeed("cmake --build %s", folder);
  write_text("my project/width.lua", "return 2\n");
  assert_string_equal(succeed("%s/fit", folder), "10 7.00\n");
  assert_contains(succeed("cmake --build %s", folder), "Generating the model");
  assert_null(strstr(succeed("cmake --build %s", folder), "Generating the model"));
}
