/* A weights file carries what its numbers mean, and numbers that mean nothing are refused. */
#include "cli/harness.h"

#define RUN "ingot run a.lua --engine reference --input one.npy"
#define TRAIN "ingot train a.lua --engine reference --input one.npy --steps 0"
#define IDLE_STEP TRAIN " --steps 1 --lr 0" /* leaves the same weights, but no longer initial ones */

static void write_script(const char *before, const char *model) {
  succeed("cat >a.lua <<E\nlocal nn = require 'ingot.nn'\n%s\nreturn nn.model { %s }\nE", before, model);
  WRITE_FLOATS("one.npy", "(1,)", 1);
}

/* It predicts theta * scale for an x of 1. */
static void write_configured(void) {
  write_script("local config, args = nn.config { theta = 1.0 }, nn.args { scale = 1.0, lr = 0.5 }",
               "input = nn.float { 1 }, optimizer = nn.sgd { lr = args.lr }, loss = function(y) return y:sum() end,\n"
               "net = nn.module { w = nn.parameter({ 1 }, 1),\n"
               "  forward = function(self, x) return x * self.w * config.theta * args.scale end }");
  write_text("three.json", "{\n  \"theta\": 3.0, \"note\": \"a \\\"b\\\"\\n\", \"list\": [1, null, {}, 1e300]\n}\n");
  write_text("five.json", "{\"theta\": 5}");
}

static void weights_keep_the_configuration_that_they_were_tuned_under(void **state) {
  (void)state;
  write_configured();
  succeed(IDLE_STEP " --config three.json --save w --checkpoint c && cp five.json config.json");
  assert_string_equal(succeed(RUN " --weights w"), "3\n");
  assert_string_equal(succeed(RUN " --weights w --config five.json"), "5\n");
  succeed(TRAIN " --weights w --save second && " IDLE_STEP " --checkpoint c --resume --save resumed");
  succeed("ingot build a.lua --weights w --save built && cmp w second && cmp w resumed && cmp w built");
  succeed("mkdir folder && cp w folder/model.safetensors && cp three.json folder/config.json");
  assert_string_equal(succeed(RUN " --weights folder"), "3\n");
  succeed("cp five.json folder/config.json");
  refuse(1, "folder/config.json: it is not the configuration that", RUN " --weights folder");
}

static void weights_trained_under_the_fallback_pass_over_a_configuration_beside_them(void **state) {
  (void)state;
  write_configured();
  succeed(TRAIN " --steps 1 --save w && cp five.json config.json");
  assert_string_equal(succeed(RUN " --weights w"), "0.5\n");
  assert_string_equal(succeed(RUN " --weights w --config config.json"), "2.5\n");
  succeed("ingot build a.lua --weights w --save built && cmp w built");
}

static void weights_keep_the_settings_that_change_predictions_and_no_others(void **state) {
  (void)state;
  write_configured();
  succeed(TRAIN " -D scale=7 -D theta=2 -D lr=0.25 --save w");
  assert_string_equal(succeed(RUN " --weights w"), "14\n");
  assert_string_equal(succeed(RUN " --weights w -D scale=1"), "2\n");
  succeed(TRAIN " --weights w --steps 1 --save second");
  assert_string_equal(succeed(RUN " --weights second"), "-84\n"); /* w = 1 - 0.5 * 14 */
}

static void only_a_file_that_1_0_would_misread_has_format_2(void **state) {
  (void)state;
  write_configured();
  succeed(TRAIN " -D lr=0.25 --save w && grep -q '\"ingot_format\":\"1\"' w");
  succeed(TRAIN " -D scale=2 --save w && grep -q '\"ingot_format\":\"2\"' w");
  succeed(TRAIN " --config five.json --save w && grep -q '\"ingot_format\":\"2\"' w");
}

static void generated_code_refuses_other_settings_and_saves_its_own(void **state) {
  (void)state;
  write_configured();
  write_text("main.c", "#include \"a.h\"\n#include <stdio.h>\nstatic a_params params;\n"
                       "int main(int count, char **paths) {\n  ingot_error error;\n"
                       "  if (!a_load(&params, paths[1], &error) && !a_save(&params, \"again\", &error)) return 0;\n"
                       "  return fprintf(stderr, \"%s\\n\", error.message), 1;\n}\n");
  succeed(IDLE_STEP " --config three.json -D scale=2 --save w && " TRAIN " --config five.json --save five && " TRAIN
                    " --config three.json -D scale=4 --save four");
  succeed("ingot build a.lua --weights w -o c --arch portable && cc main.c c/*.c -I c -lm -lpthread");
  succeed("./a.out w && cmp w again");
  refuse(1, "five: its 'config' is not the model's", "./a.out five");
  refuse(1, "four: its 'setting.scale' is not the model's, 2", "./a.out four");
  succeed("ingot build a.lua -o c --arch portable && cc main.c c/*.c -I c -lm -lpthread");
  refuse(1, "five: its 'config' is not the model's, the script's fallback", "./a.out five");
}

/* With weights of 1 the model predicts (x - mean) / std. */
static void placeholder_statistics_are_fitted_and_fitted_ones_are_kept(void **state) {
  (void)state;
  write_script("", "input = nn.float({ 1 }, { standardize = true }), optimizer = nn.sgd {},\n"
                   "loss = function(y) return y:sum() end,\n"
                   "net = nn.module { w = nn.parameter({ 1 }, 1), forward = function(s, x) return x * s.w end }");
  WRITE_FLOATS("far.npy", "(2,)", 3, 7);
  WRITE_FLOATS("unit.npy", "(2,)", -1, 1);
  const char *const train = "ingot train a.lua --engine reference --steps 0";
  succeed("ingot build a.lua --save first && %s --input far.npy --weights first --save w", train);
  assert_string_equal(succeed(RUN " --weights w"), "-2\n");
  succeed("%s --input unit.npy --save first && %s --input far.npy --weights first --save w", train, train);
  assert_string_equal(succeed(RUN " --weights w"), "1\n");
}

static void write_gaussian(const char *output) {
  succeed("cat >a.lua <<E\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { input = nn.float { 1 }, target = nn.float({ 1 }, { standardize = true, %s }),\n"
          "  optimizer = nn.sgd {}, loss = function(y, t) return (y.mean - t):square():mean() end,\n"
          "  net = nn.module { w = nn.parameter({ 1 }, 1),\n"
          "    forward = function(s, x) return { mean = x * s.w, logvar = x * 0, sigma = x } end } }\nE",
          output);
}

static void a_standardised_target_names_its_outputs(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(2,)", -1, 1);
  WRITE_FLOATS("y.npy", "(2,)", 90, 110);
  WRITE_FLOATS("one.npy", "(1,)", 1);
  write_gaussian("");
  refuse(1, "the target is standardised, so say which output is in its units, as in output = \"KEY\"",
         "ingot check a.lua");
  write_gaussian("output = 'average'");
  refuse(1, "the target names the output 'average', which the net does not give", "ingot check a.lua");
  write_gaussian("output = 'mean'");
  succeed("ingot train a.lua --input x.npy --target y.npy --steps 0 --save w");
  assert_string_equal(succeed(RUN " --weights w"), "logvar=0 mean=110 sigma=1\n");
  assert_close(json_field(succeed("ingot eval a.lua --input x.npy --target y.npy --weights w --json"), 0, "r2"), 1);
  write_gaussian("output = { mean = 'value', logvar = 'log_variance', sigma = 'deviation' }");
  succeed(RUN " --weights w -o logvar=logvar.npy -o mean=mean.npy -o sigma=sigma.npy");
  assert_npy("logvar.npy", "[1, 1]", (double[]){4.60517});
  assert_npy("sigma.npy", "[1, 1]", (double[]){10});
}

static void random_weights_predict_only_with_a_seed(void **state) {
  (void)state;
  write_script("", "input = nn.float { 1 }, net = nn.linear(1), loss = nn.mse()");
  refuse(2, "--weights FILE is missing, so '", RUN);
  refuse(2, "would be random", "ingot eval a.lua --input one.npy --target one.npy");
  refuse(2, "would be random", "ingot build a.lua --embed");
  succeed("ingot build a.lua --seed 4 --save w && ingot eval a.lua --input one.npy --target one.npy --seed 0");
  assert_string_equal(succeed(RUN " --seed 4"), succeed(RUN " --weights w"));
  write_script("", "input = nn.float { 1 }, net = nn.linear(1), load = { ignore = { 'bias' } }");
  refuse(1, "'bias' is in load.ignore, so it would be random", RUN " --weights w");
  write_configured();
  assert_string_equal(succeed(RUN), "1\n");
}

static void a_build_refuses_weights_that_it_cannot_read(void **state) {
  (void)state;
  write_configured();
  refuse(1, "lost.safetensors: cannot open", "ingot build a.lua --weights lost.safetensors");
  refuse(1, "five.json: ", "ingot build a.lua --weights five.json");
}

static void settings_whose_shapes_cancel_are_kept_together(void **state) {
  (void)state;
  write_script("local args = nn.args { rows = 2, columns = 3, extra = 1 }",
               "input = nn.float { 1 }, net = nn.module { w = nn.parameter({ args.rows * args.columns }, 1),\n"
               "  other = nn.parameter({ args.extra }, 0), forward = function(self, x)\n"
               "    return x * self.w:reshape(args.rows, -1):sum(0):amax() + self.other:sum() end }");
  succeed("ingot build a.lua --arch portable -D rows=6 -D columns=1 -D extra=2 --save w");
  assert_string_equal(succeed(RUN " --weights w -D extra=2"), "6\n");
}

static void the_size_that_images_are_scaled_to_is_kept(void **state) {
  (void)state;
  write_script("local args = nn.args { resize = 2 }",
               "input = nn.float({ 1, 2, 2 }, { resize = args.resize }), net = nn.linear(1)");
  succeed("ingot build a.lua --arch portable -D resize=5 --save w && grep -q '\"setting.resize\":\"5\"' w");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(weights_keep_the_configuration_that_they_were_tuned_under),
      FOLDER_TEST(weights_trained_under_the_fallback_pass_over_a_configuration_beside_them),
      FOLDER_TEST(weights_keep_the_settings_that_change_predictions_and_no_others),
      FOLDER_TEST(only_a_file_that_1_0_would_misread_has_format_2),
      FOLDER_TEST(generated_code_refuses_other_settings_and_saves_its_own),
      FOLDER_TEST(placeholder_statistics_are_fitted_and_fitted_ones_are_kept),
      FOLDER_TEST(a_standardised_target_names_its_outputs),
      FOLDER_TEST(random_weights_predict_only_with_a_seed),
      FOLDER_TEST(a_build_refuses_weights_that_it_cannot_read),
      FOLDER_TEST(settings_whose_shapes_cancel_are_kept_together),
      FOLDER_TEST(the_size_that_images_are_scaled_to_is_kept),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
