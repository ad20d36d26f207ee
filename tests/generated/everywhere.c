/* One default build runs on every target, as several files or as one. */
#include "generated/case.h"

#define FLAGS " " STRICT " -O1 -I . -I out "
#define NODE "node --no-warnings " PROGRAMS "/wasi.js"
#define BOARD "qemu-system-arm -M mps2-an386 -display none -serial none -monitor none -semihosting -kernel"

static void build_cnn(const char *options) {
  write_case("image", false);
  succeed("ingot build " MODELS "/image.lua -o out %s", options);
}

static void compile(const char *compiler) {
  succeed("%s" FLAGS PROGRAMS "/drive.c out/*.c -lm -o drive", compiler);
}

static void run_on(const char *runner) {
  assert_as_expected("image", succeed("%s ./drive", runner));
}

static void run_on_other_targets(void) {
  need_programs("aarch64-linux-gnu-gcc qemu-aarch64 clang wasm-ld node arm-none-eabi-gcc qemu-system-arm tcc");
  compile("aarch64-linux-gnu-gcc -static");
  run_on("qemu-aarch64");
  compile("clang --target=wasm32-wasi -msimd128");
  run_on(NODE);
  compile("arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb --specs=rdimon.specs "
          "-Wl,--section-start=.vectors=0,-u,vectors " PROGRAMS "/cortex_m.c");
  run_on(BOARD);
  succeed("tcc -Wall -Werror -I . -I out " PROGRAMS "/drive.c out/*.c -lm -o drive");
  run_on("");
  need_programs("x86_64-w64-mingw32-gcc");
  succeed("x86_64-w64-mingw32-gcc" FLAGS "-O0 " PROGRAMS "/drive.c out/*.c -lpthread -o drive.exe");
}

static void run_on_this_kind_of_cpu(const char *compiler) {
  succeed("%s" FLAGS "-std=c99 -fsyntax-only out/*.c", compiler);
  compile(compiler);
  run_on("");
#ifdef __x86_64__
  need_programs("qemu-x86_64");
  run_on("qemu-x86_64 -cpu Nehalem");
  run_on("qemu-x86_64 -cpu Haswell");
#endif
}

static void a_default_build_runs_on_every_target(void **state) {
  (void)state;
  build_cnn("");
  run_on_this_kind_of_cpu("cc");
  run_on_other_targets();
}

static void so_does_a_single_file(void **state) {
  (void)state;
  build_cnn("--single-file");
  assert_string_equal(succeed("ls out"), "image.c\nimage.h\n");
  need_programs("clang");
  run_on_this_kind_of_cpu("clang");
  run_on_other_targets();
}

static void single_files_link_into_one_program(void **state) {
  (void)state;
  succeed("for name in first second; do ingot build " MODELS "/lossless.lua -o out --name $name --single-file"
          " --seed 1 --embed || exit 1; done");
  succeed("ingot build " MODELS "/lossless.lua -o out --name third --arch portable");
  write_text("main.c", "#include \"first.h\"\n#include \"second.h\"\n#include \"third.h\"\n"
                       "static first_workspace a;\nstatic second_workspace b;\n"
                       "int main(void) {\n"
                       "  float x[] = {1, 0, 2}, y[2], z[2];\n"
                       "  b.pool = ingot_pool_new(2);\n"
                       "  first_predict(first_embedded_params(), &a, x, y, 1);\n"
                       "  second_predict(second_embedded_params(), &b, x, z, 1);\n"
                       "  return y[0] == 0 || y[0] != z[0] || y[1] != z[1];\n"
                       "}\n");
  succeed("cc" FLAGS "main.c out/*.c -lm -lpthread && ./a.out");
}

static void another_kind_of_build_removes_the_variants_and_no_file_of_the_user_s(void **state) {
  (void)state;
  succeed("ingot build " MODELS "/lossless.lua -o out && echo 'int mine;' >out/lossless.wasm.c");
  succeed("ingot build " MODELS "/lossless.lua -o out --arch sse2");
  assert_string_equal(succeed("cd out && ls lossless*"), "lossless.c\nlossless.h\nlossless.wasm.c\n");
}

static void a_build_has_only_the_runtime_that_it_uses(void **state) {
  (void)state;
  succeed("ingot build " MODELS "/lossless.lua -o out --arch cortex-m4");
  assert_string_equal(shell("ls out | grep -E 'pool|cores|statistics|sort|stream|variants|avx|lanes'").output, "");
  need_programs("arm-none-eabi-gcc");
  succeed("echo 'int main(void) {}' | arm-none-eabi-gcc -mcpu=cortex-m4 --specs=nosys.specs out/*.c -lm -x c -");
}

static void the_web_page_s_model_learns_and_needs_no_import(void **state) {
  (void)state;
  need_programs("clang wasm-ld node");
  succeed("cp \"$SOURCE\"/models/web/* . && sed -n 's/^ \\*   \\(ingot\\|clang\\)/\\1/p' main.c | sh -e");
  write_text("page.js", "const code = new WebAssembly.Module(require('fs').readFileSync('boundary.wasm'));\n"
                        "const model = new WebAssembly.Instance(code).exports;\n"
                        "model.start(0);\n"
                        "const losses = Array.from({length: 1500}, model.step);\n"
                        "console.log(losses[0] > 1, losses[1499] < 0.01);\n");
  assert_string_equal(succeed("node page.js"), "true true\n");
}

/* Their weights are laid out for wider vectors than their own. */
static void the_lesser_variants_agree_on_every_model(void **state) {
  (void)state;
  need_programs("clang wasm-ld node");
  drive_models("auto", "clang --target=wasm32-wasi -msimd128 -O1 " STRICT, NODE);
}

int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_default_build_runs_on_every_target),
      FOLDER_TEST(so_does_a_single_file),
      FOLDER_TEST(single_files_link_into_one_program),
      FOLDER_TEST(another_kind_of_build_removes_the_variants_and_no_file_of_the_user_s),
      FOLDER_TEST(a_build_has_only_the_runtime_that_it_uses),
      FOLDER_TEST(the_web_page_s_model_learns_and_needs_no_import),
      FOLDER_TEST(the_lesser_variants_agree_on_every_model),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
