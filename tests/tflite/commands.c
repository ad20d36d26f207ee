/* Narrow ports, and TFLite files given to the command and to scripts. */
#include "cli/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASES "\"$SOURCE\"/tests/tflite/cases/"

static void write_script(const char *fields) {
  char text[1024];
  snprintf(text, sizeof text,
           "local nn = require 'ingot.nn'\nlocal F = require 'ingot.functional'\nreturn nn.model { %s }", fields);
  write_text("m.lua", text);
}

static void narrow_ports_keep_their_types(void **state) {
  (void)state;
  write_script("input = nn.uint8 { 3 }, net = function(x) return (x * 2 - 300):to 'int8' end");
  WRITE_INTS("x.npy", "(2, 3)", 0, 100, 150, 151, 213, 255);
  for (const char *const *engine = engines; *engine; engine++)
    assert_string_equal(succeed("ingot run m.lua --input x.npy --engine %s", *engine), "-128,-100,0\n2,126,127\n");
  assert_contains(succeed("ingot run m.lua --input x.npy --output y.npy && head -c 60 y.npy | tail -c 50"), "i1'");
  assert_contains(succeed("ingot build m.lua -o out >&2 && cat out/m.h"), "const uint8_t *input, int8_t *output");
  WRITE_INTS("x.npy", "(2, 3)", 0, 1, 2, 3, 256, 5);
  refuse(1, "x.npy: row 1: 256 is outside the range of uint8", "ingot run m.lua --input x.npy");
}

static void a_quantized_port_shows_its_scale_and_refuses_floats(void **state) {
  (void)state;
  write_script("input = nn.int8 { 2 }, net = function(q) "
               "return F.quantize(F.dequantize(q, 0.5, -3) + 1, 0.25, 7, { dtype = 'int16' }) end");
  write_text("x.csv", "-3,5\n");
  assert_string_equal(succeed("ingot run m.lua --input x.csv"), "11,27\n");
  const char *header = succeed("ingot build m.lua -o out >&2 && cat out/m.h");
  assert_contains(header, "#define M_INPUT_SCALE 0.500000000f");
  assert_contains(header, "#define M_INPUT_ZERO_POINT (-3)");
  assert_contains(header, "#define M_OUTPUT_ZERO_POINT (7)");
  WRITE_FLOATS("x.npy", "(1, 2)", 0, 1);
  refuse(1, "-D ports=float", "ingot run m.lua --input x.npy");
}

static void float_ports_convert_at_both_ends(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(1, 40)", 0.5f, -0.25f, [39] = 0.75f);
  const char *expected = succeed("ingot run " CASES "dense-inner.tflite --input x.npy");
  assert_non_null(strchr(expected, '.'));
  succeed("cp " CASES "dense-int8.tflite m.tflite");
  const char *converted = succeed("ingot run m.tflite --input x.npy -D ports=float");
  write_script("input = nn.float { 40 }, net = nn.tflite 'm.tflite'");
  assert_string_equal(succeed("ingot run m.lua --input x.npy"), converted);
  for (char *a = (char *)expected, *b = (char *)converted; *a; a++, b++)
    assert_float_equal(strtod(a, &a), strtod(b, &b), 0.05);
}

static void images_go_into_inputs_with_their_channels_last(void **state) {
  (void)state;
  succeed(
      "printf 'BM\\106\\0\\0\\0\\0\\0\\0\\0\\66\\0\\0\\0\\50\\0\\0\\0\\2\\0\\0\\0\\2\\0\\0\\0\\1\\0\\30\\0' >p.bmp && "
      "head -c 24 /dev/zero >>p.bmp && printf '\\11\\10\\7\\377\\13\\12\\0\\0\\3\\2\\1\\6\\5\\4\\0\\0' >>p.bmp");
  write_script("input = nn.float { 2, 2, 3 }, net = function(x) return x end");
  assert_string_equal(succeed("ingot run m.lua --input p.bmp"), "1,2,3,4,5,6,7,8,9,10,11,255\n");
  write_script("input = nn.int8 { 2, 2, 3 }, net = function(x) return x:select(1, 1) end");
  assert_string_equal(succeed("ingot run m.lua --input p.bmp"), "-121,-120,-119,-118,-117,127\n");
  write_script("input = nn.float { 2, 2, 3 }, net = nn.module { w = nn.parameter({ 12, 1 }, 1),\n"
               "forward = function(self, x) return x:flatten(1):matmul(self.w) end }");
  WRITE_FLOATS("dark.npy", "(2, 2, 2, 3)", 51, 51, 51, 51, 51, 51, 51, [23] = 0);
  succeed("ingot quantize m.lua --input dark.npy --save q");
  const char *steps = succeed("ingot run m.lua --weights q -D ports=int8 --input p.bmp");
  assert_close(strtod(steps, NULL), round((66 + 51) / 357.0 * 255) - 128); /* 255 saturates at 51 */
}

static void a_float_file_trains(void **state) {
  (void)state;
  succeed("cp " CASES "dense-float.tflite m.tflite && cp " CASES "dense-float.x.npy x.npy");
  WRITE_INTS("t.npy", "(6,)", 0, 1, 2, 3, 4, 5);
  static const char DATA[] = "m.tflite -D loss=cross_entropy --input x.npy --target t.npy";
  succeed("ingot train %s --batch 6 --epochs 300 --save w.safetensors", DATA);
  assert_close(json_field(succeed("ingot eval %s --weights w.safetensors --json", DATA), 0, "accuracy"), 1);
}

static void a_broken_file_is_refused(void **state) {
  (void)state;
  succeed("head -c 900 " CASES "dense-int8.tflite >cut.tflite && echo 'not a model' >text.tflite");
  refuse(1, "cut.tflite: truncated or malformed", "ingot check cut.tflite");
  refuse(1, "text.tflite: not a TFLite file", "ingot check text.tflite");
  refuse(1, "the operators tflite.LOCAL_RESPONSE_NORMALIZATION, tflite.TOPK_V2",
         "ingot check " CASES "../unsupported.tflite");
}

static void weights_before_a_shape_are_parameters(void **state) {
  (void)state;
  const char *report = succeed("ingot quantize " CASES "residual-float.tflite --input " CASES
                               "residual-float.x.npy --save q.safetensors");
  assert_contains(report, "7 of 7 layers are int8, from 6 rows");
}

static void an_int8_file_has_nearly_the_gradient_of_its_floats(void **state) {
  (void)state;
  write_text("m.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "return nn.model { input = nn.float { 11, 9, 3 }, net = nn.module {\n"
                      "  floats = nn.tflite 'residual-float.tflite', bytes = nn.tflite 'residual-int8.tflite',\n"
                      "  forward = function(self, x)\n"
                      "    local a, b = F.grad(self.floats(x):select(1, 0), x), F.grad(self.bytes(x):select(1, 0), x)\n"
                      "    return ((a - b):square():sum() / a:square():sum()):reshape(1) end } }");
  const char *errors = succeed("cp " CASES "residual-* . && ingot run m.lua --input residual-float.x.npy");
  assert_int_equal(count_lines(errors), 6);
  for (char *next = (char *)errors; next[1];)
    assert_true(strtod(next, &next) < 0.1);
}

static void memory_is_listed_under_the_layers_that_use_it(void **state) {
  (void)state;
  assert_null(strstr(succeed("ingot check " CASES "residual-int8.tflite --arch cortex-m4"), "\n.average_pool_2d"));
}

static void a_loss_converts_the_output_and_leaves_the_input(void **state) {
  (void)state;
  succeed("cp " CASES "dense-int8.tflite m.tflite && cp " CASES "dense-int8.x.npy x.npy");
  const char *ports = succeed("ingot check m.tflite -D loss=mse --inference --arch portable");
  assert_contains(ports, "input: int8 [40]");
  assert_contains(ports, "output: float [7]");
}

static void saving_again_without_the_loss_keeps_the_classes(void **state) {
  (void)state;
  succeed("cp " CASES "dense-float.tflite m.tflite && cp " CASES "dense-float.x.npy x.npy");
  write_text("t.csv", "kind\na\nb\nc\nd\ne\nf\ng\n");
  succeed("awk 'BEGIN { for (i = 1; i <= 280; i++) printf \"%%s%%s\", sin(i), i %% 40 ? \",\" : \"\\n\" }' >x.csv");
  succeed("ingot train m.tflite -D loss=cross_entropy --input x.csv --target t.csv --steps 1 --save w");
  succeed("ingot quantize m.tflite --weights w --input x.npy --save q && grep -q classes.target q");
  succeed("ingot build m.tflite --weights w --arch portable --save b && grep -q classes.target b");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(narrow_ports_keep_their_types),
      FOLDER_TEST(a_quantized_port_shows_its_scale_and_refuses_floats),
      FOLDER_TEST(float_ports_convert_at_both_ends),
      FOLDER_TEST(images_go_into_inputs_with_their_channels_last),
      FOLDER_TEST(a_float_file_trains),
      FOLDER_TEST(a_broken_file_is_refused),
      FOLDER_TEST(weights_before_a_shape_are_parameters),
      FOLDER_TEST(an_int8_file_has_nearly_the_gradient_of_its_floats),
      FOLDER_TEST(memory_is_listed_under_the_layers_that_use_it),
      FOLDER_TEST(a_loss_converts_the_output_and_leaves_the_input),
      FOLDER_TEST(saving_again_without_the_loss_keeps_the_classes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
