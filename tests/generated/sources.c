/* What generated files are like: their bytes, their symbols, and the compilers that take them. */
#include "generated/case.h"

static void generate_all(const char *folder, const char *options) {
  succeed("for model in " MODELS "/*.lua; do ingot build \"$model\" -o %s %s || exit 1; done", folder, options);
}

static void the_same_script_gives_the_same_bytes_anywhere(void **state) {
  (void)state;
  generate_all("first", "--arch avx2");
  succeed("cp -r " MODELS " copies && cd copies && for model in *.lua; do"
          " MALLOC_PERTURB_=85 ingot build $model -o ../second --arch avx2 --threads 3 || exit 1; done");
  succeed("test -s first/dense.c && diff -r first second");
}

/* To refresh it: ingot build models/spiral.lua --arch avx2 */
static void the_committed_specimen_is_fresh(void **state) {
  (void)state;
  succeed("ingot build \"$SOURCE/models/spiral.lua\" --arch avx2 -o out && cmp out/spiral.h "
          "\"$SOURCE/generated/spiral/spiral.h\""
          " && cmp out/spiral.c \"$SOURCE/generated/spiral/spiral.c\"");
}

static void a_depfile_lists_every_file_that_was_read(void **state) {
  (void)state;
  succeed("mkdir 'a $b' && echo 3 >'a $b/#.json' && echo 'return require(\"ingot.nn\").read_json \"#.json\"' >'a "
          "$b/n.lua'");
  write_text("a $b/m.lua", "local nn = require 'ingot.nn'\n"
                           "return nn.model { input = nn.float { 1 }, net = nn.linear((require 'n')) }\n");
  succeed("ingot build 'a $b/m.lua' -o out --name other --depfile out/other.d && grep other_predict out/other.h");
  assert_string_equal(read_text("out/other.d"), "out/other.c: a\\ $$b/m.lua a\\ $$b/n.lua a\\ $$b/\\#.json\n"
                                                "a\\ $$b/n.lua:\na\\ $$b/\\#.json:\n");
  refuse(1, "n.lua", "ingot build 'a $b/m.lua' -o new --depfile 'a $b/n.lua'");
  refuse(1, "absent/m.d", "ingot build 'a $b/m.lua' -o new --depfile absent/m.d");
  refuse(2, "--depfile names the generated file", "ingot build 'a $b/m.lua' -o new --depfile new/m.c");
  refuse(1, "--name must be a C identifier", "ingot build 'a $b/m.lua' --name ../m");
}

static void awkward_names_still_give_c_that_compiles(void **state) {
  (void)state;
  write_text("run.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = { t = nn.float { 1 }, T = nn.float { 3 } }, loss = nn.mse(),\n"
                        "  net = nn.sequential { function(x) return x.t * x.T end, nn.linear(2) },\n"
                        "  optimizer = nn.sgd {} }\n");
  write_text("main.c", "#include \"run.h\"\n#include \"model_time.h\"\n"
                       "_Static_assert(RUN_INPUT_t_SIZE == 1 && RUN_INPUT_T_SIZE == 3, \"each has its own\");\n");
  succeed(
      "cp run.lua time.lua && for name in run time; do ingot build $name.lua -o out --arch portable || exit 1; done");
  succeed("cc " STRICT " -fsyntax-only -I out main.c out/*.c");
  refuse(1, "--name cannot be 'math': its header would hide <math.h>", "ingot build run.lua --name math");
  succeed("sed 's/T/errno/' run.lua >macro.lua");
  refuse(1, "the input 'errno' needs a name that is not a macro of C", "ingot build macro.lua");
}

static void headers_compile_together_as_cxx_and_link(void **state) {
  (void)state;
  need_programs("g++ clang++");
  generate_all("out", "--arch portable");
  write_text("main.cpp", "#include \"all.h\"\n"
                         "static_assert(sizeof(keyed_trainer) == KEYED_TRAINER_BYTES, \"as in C\");\n"
                         "static_assert(alignof(keyed_trainer) == KEYED_ALIGNMENT, \"as in C\");\n"
                         "static lossless_params params;\n"
                         "static lossless_workspace work;\n"
                         "int main() {\n"
                         "  const float flat[] = {10, 20, 1, 2, 3, 4, 5, 6}, x[] = {1, 0, 2};\n"
                         "  float y[2];\n"
                         "  lossless_set_params(&params, flat);\n"
                         "  return lossless_predict(&params, &work, x, y, 1) || y[0] != 17 || y[1] != 36;\n"
                         "}\n");
  succeed("ls out/*.h | grep -v /ingot_ | sed 's/.*/#include \"&\"/' >all.h && cc -c out/ingot_*.c out/lossless.c");
  succeed("clang++ -std=c++20 -Wall -Wextra -pedantic -Werror -fsyntax-only main.cpp");
  succeed("g++ -std=c++11 -Wall -Wextra -pedantic -Werror main.cpp *.o -lpthread && ./a.out");
}

static void a_model_has_no_allocator_no_mutable_global_and_no_bare_symbol(void **state) {
  (void)state;
  generate_all("out", "--arch portable");
  for (const char *const *name = model_names; *name; name++) {
    succeed("cc -ffreestanding -fno-pic -fno-stack-protector -c out/%s.c -o model.o && nm model.o >symbols", *name);
    assert_contains(read_text("symbols"), "_predict\n");
    assert_string_equal(shell("grep -v ' [TtRrU] ' symbols").output, "");
    assert_string_equal(shell("grep ' [TR] ' symbols | grep -v ' %s_'", *name).output, "");
    assert_string_equal(shell("grep ' U ' symbols | grep -Ev ' (ingot_.*|memcpy|memset|[a-z0-9]+f)$'").output, "");
    assert_string_equal(shell("grep -E ' U .*(alloc|printf|ingot_pool|_file)' symbols").output, "");
  }
}

static void freestanding_output_needs_only_memcpy_memset_and_libm(void **state) {
  (void)state;
  generate_all("out", "--arch portable");
  write_text("start.c", "void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) { return to; }\n"
                        "void *memset(void *to, int value, __SIZE_TYPE__ size) { return to; }\n");
  succeed("cc -ffreestanding -fPIC -fno-stack-protector -shared -nostdlib -Wl,--no-undefined start.c out/*.c -lm");
}

static void tcc_builds_code_that_agrees_with_the_reference(void **state) {
  (void)state;
  need_programs("tcc");
  drive_models("portable", "tcc -Wall -Werror", "");
}

static void mingw_builds_a_program(void **state) {
  (void)state;
  need_programs("x86_64-w64-mingw32-gcc");
  write_case("dense", false);
  succeed("ingot build " MODELS "/dense.lua -o out --arch avx2");
  succeed("x86_64-w64-mingw32-gcc -O1 " STRICT " -I . -I out " PROGRAMS "/drive.c out/*.c -lpthread -o drive.exe");
}

/* Without __GNUC__ the guards hide the extensions that they know of. Clang then refuses the syntax of any other, with
 * variable-length arrays, and the keywords are looked for in what is left. */
static void no_extension_that_msvc_lacks_is_outside_a_guard(void **state) {
  (void)state;
  need_programs("clang");
  generate_all("out", "--arch portable");
  succeed("mkdir libc");
  write_text("libc/math.h", "float sqrtf(float), floorf(float), fabsf(float), sinf(float), cosf(float);\n"
                            "float powf(float, float), fmodf(float, float);\n"
                            "#define INFINITY 1e38f\n#define NAN 0.0f\n");
  write_text("libc/string.h", "void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);\n");
  const char *clang = "clang --target=x86_64-pc-windows-msvc -U__clang__ -ffreestanding -isystem libc";
  succeed("%s -std=c11 -pedantic -Werror -Wvla -Wgnu -Wno-language-extension-token -fsyntax-only out/*.c", clang);
  succeed("%s -E out/*.c | awk '/^# [0-9]+ \"/ { ours = $3 ~ /^\"out/; next } ours' >ours", clang);
  assert_contains(read_text("ours"), "__forceinline");
  assert_string_equal(shell("grep -E '__attribute__|__builtin|__asm|typeof|_Atomic|__extension__' ours | grep -vE "
                            "'__builtin_(va_|offsetof)'")
                          .output,
                      "");
}

static void the_jit_needs_no_compiler_and_no_file_of_tcc(void **state) {
  (void)state;
#ifndef INGOT_JIT
  skip();
#endif
  WRITE_FLOATS("x.npy", "(1, 5)", 1, 2, 3, 4, 5);
  const char *run = "\"$BUILD/ingot\" run " MODELS "/dense.lua --seed 0 --input x.npy";
  const char *expected = succeed("%s --engine jit", run);
  assert_int_equal(count_lines(expected), 1);
  assert_string_equal(succeed("env -i PATH=/nowhere %s", run), expected);
  need_programs("strace");
  if (shell("strace true").status) {
    print_message("this system does not allow strace\n");
    skip();
  }
  succeed("ASAN_OPTIONS=detect_leaks=0 strace -f -e trace=%%file -o calls %s --engine jit", run);
  assert_string_equal(succeed("grep -c execve calls"), "1\n");
  assert_string_equal(shell("grep -v -F -e \"$SOURCE\" -e \"$BUILD\" calls | grep -E 'tcc|/include|\\.[aho]\"'").output,
                      "");
}

int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_same_script_gives_the_same_bytes_anywhere),
      FOLDER_TEST(the_committed_specimen_is_fresh),
      FOLDER_TEST(a_depfile_lists_every_file_that_was_read),
      FOLDER_TEST(awkward_names_still_give_c_that_compiles),
      FOLDER_TEST(headers_compile_together_as_cxx_and_link),
      FOLDER_TEST(a_model_has_no_allocator_no_mutable_global_and_no_bare_symbol),
      FOLDER_TEST(freestanding_output_needs_only_memcpy_memset_and_libm),
      FOLDER_TEST(tcc_builds_code_that_agrees_with_the_reference),
      FOLDER_TEST(mingw_builds_a_program),
      FOLDER_TEST(no_extension_that_msvc_lacks_is_outside_a_guard),
      FOLDER_TEST(the_jit_needs_no_compiler_and_no_file_of_tcc),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
