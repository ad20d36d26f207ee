/* `ingot run`, `check`, `build` and `bench`. */
#include "cli/harness.h"

#include <string.h>

#define MLP "\"$SOURCE/tests/workloads/mlp.lua\" -D inputs=20 -Dhidden=8 --batch 4"

static void write_function(const char *input, const char *body) {
  succeed("echo \"local nn = require 'ingot.nn'\n"
          "return nn.model { batch = 2, input = %s, net = function(x) return %s end }\" >'my net.lua'",
          input, body);
}

static void run_takes_any_number_of_rows(void **state) {
  (void)state;
  write_function("nn.float { 2, 1 }", "x * 2");
  WRITE_INTS("five.npy", "(5, 2)", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
  WRITE_FLOATS("one.npy", "(1, 2)", 0.5f, -1);
  write_npy("none.npy", "<f4", "(0, 2)", "", 0);
  for (const char *const *engine = engines; *engine; engine++) {
    succeed(
        "for x in five one none; do ingot run 'my net.lua' --input $x.npy --output \"y $x.npy\" --engine %s || exit;"
        "done",
        *engine);
    assert_npy("y five.npy", "[5, 2, 1]", (double[]){0, 2, 4, 6, 8, 10, 12, 14, 16, 18});
    assert_npy("y one.npy", "[1, 2, 1]", (double[]){1, -2});
    assert_npy("y none.npy", "[0, 2, 1]", NULL);
  }
  assert_string_equal(succeed("gzip <one.npy | ingot run 'my net.lua' --input /dev/stdin --engine reference"),
                      "1,-2\n");
}

static void run_matches_keyed_inputs_and_outputs(void **state) {
  (void)state;
  write_function("{ a = nn.float { 2 }, b = nn.float { 2 } }", "{ gap = x.a - x.b, best = x.a:argmax(-1) }");
  WRITE_FLOATS("a.npy", "(1, 2)", 5, 7);
  WRITE_FLOATS("b.npy", "(1, 2)", 1, 2);
  const char *run = "ingot run 'my net.lua' --engine reference --input b=b.npy --input a=a.npy";
  assert_string_equal(succeed("%s", run), "best=1 gap=4,5\n");
  assert_string_equal(succeed("%s --output gap=gap.npy --output best=best.npy", run), "");
  assert_npy("gap.npy", "[1, 2]", (double[]){4, 5});
  assert_npy("best.npy", "[1]", (double[]){1});
}

static void a_model_that_mixes_rows_takes_whole_batches(void **state) {
  (void)state;
  write_function("nn.float { 1 }", "x - x:mean()");
  WRITE_FLOATS("x.npy", "(3,)", 1, 2, 6);
  refuse(1, "x.npy: its 3 rows are not whole batches of 2", "ingot run 'my net.lua' --input x.npy");
  assert_string_equal(succeed("ingot run 'my net.lua' --input x.npy --batch 3 --engine reference"), "-2\n-1\n3\n");
}

static void fresh_weights_follow_the_seed(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(1, 1)", 1);
  const char *run = "ingot run \"$SOURCE/tests/workloads/mlp.lua\" -D inputs=1 --input x.npy --engine reference";
  assert_string_equal(succeed("%s --seed 0", run), succeed("%s --seed 0", run));
  assert_string_not_equal(succeed("%s --seed 0", run), succeed("%s --seed 4294967295", run));
}

static void check_shows_layers_parameters_and_flops(void **state) {
  (void)state;
  const char *report = succeed("ingot check " MLP " >report && tr -s ' ' <report");
  assert_contains(report, "net.0 linear [4, 8] 168\n");
  assert_contains(report, "parameters 258\n");
  assert_contains(report, "predict 1,920 FLOPs");
  assert_contains(report, "train_step 4,480 FLOPs");
  assert_null(strstr(succeed("ingot check " MLP " --inference"), "train"));
}

static void check_states_the_exact_sizes_of_the_structs(void **state) {
  (void)state;
  write_text("main.c", "#include \"mlp.h\"\n#include <stdio.h>\n"
                       "#define SHOW(type) printf(#type \" %zu bytes\\n\", sizeof(type))\n"
                       "int main(void) { SHOW(mlp_params); SHOW(mlp_workspace); SHOW(mlp_trainer); }\n");
  const char *sizes = succeed("ingot build " MLP " --arch portable >log && "
                              "cc main.c generated/mlp/*.c -I generated/mlp -lm -lpthread && ./a.out");
  assert_int_equal(count_lines(sizes), 3);
  assert_contains(succeed("ingot check " MLP " --arch portable | tr -d , | tr -s ' '"), sizes);
}

static void build_rewrites_only_the_files_that_change(void **state) {
  (void)state;
  succeed("ingot build " MLP " -o 'a b/c' && touch -d 2001-01-01 'a b'/c/*");
  const char *changed = "cd 'a b/c' && find . -type f -newermt 2002-01-01 | sort";
  succeed("ingot build " MLP " -o 'a b/c'");
  assert_string_equal(succeed("%s", changed), "");
  succeed("ingot build " MLP " -o 'a b/c' -D classes=3");
  assert_string_equal(
      succeed("%s", changed),
      "./mlp.avx2.c\n./mlp.avx512.c\n./mlp.c\n./mlp.h\n./mlp.neon.c\n./mlp.portable.c\n./mlp.sse2.c\n./mlp.wasm.c\n");
  refuse(1, "a b/c/mlp.c: cannot make the folder", "ingot build " MLP " -o 'a b/c/mlp.c/d'");
  refuse(1, "cannot write: File too large", "ulimit -f 1; ingot build " MLP " -o new/folder");
}

static void bench_reports_a_median_and_the_flops(void **state) {
  (void)state;
  for (const char *const *engine = engines; *engine; engine++)
    for (int trains = 0; trains < 2; trains++) {
      const char *result = succeed("ingot bench " MLP " --json --seconds 0 --mode %s --engine %s",
                                   trains ? "train" : "predict", *engine);
      assert_int_equal(count_lines(result), 1);
      assert_true(json_field(result, 0, "median_us") > 0);
      assert_close(json_field(result, 0, "flops"), trains ? 4480 : 1920);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(run_takes_any_number_of_rows),
      FOLDER_TEST(run_matches_keyed_inputs_and_outputs),
      FOLDER_TEST(a_model_that_mixes_rows_takes_whole_batches),
      FOLDER_TEST(fresh_weights_follow_the_seed),
      FOLDER_TEST(check_shows_layers_parameters_and_flops),
      FOLDER_TEST(check_states_the_exact_sizes_of_the_structs),
      FOLDER_TEST(build_rewrites_only_the_files_that_change),
      FOLDER_TEST(bench_reports_a_median_and_the_flops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
