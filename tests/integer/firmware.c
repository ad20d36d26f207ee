/* What firmware needs of a model beside its numbers. */
#include "integer/targets.h"

#include <stdlib.h>
#include <string.h>

#define RESIDUAL HERE "../tflite/cases/residual-int8.tflite"

static long figure(const char *text, const char *label) {
  const char *place = strstr(text, label);
  assert_non_null(place);
  long number = 0;
  place += strlen(label);
  for (place += strspn(place, " "); *place && strchr(",0123456789", *place); place++)
    if (*place >= '0') number = 10 * number + *place - '0';
  return number;
}

static void an_integer_model_needs_no_floats(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc");
  succeed("ingot build " RESIDUAL " --arch portable --name m -o out && arm-none-eabi-gcc -mcpu=cortex-m3 -O2 -c" FLAGS
          "out/m.c");
  assert_string_equal(succeed("arm-none-eabi-nm -u m.o | grep -E '__aeabi_([fd]|u?[il]2)|[a-z]f$' || true"), "");
}

static void check_tells_the_flash_that_a_section_gets(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc");
  const char *told = succeed("ingot check " RESIDUAL " --arch cortex-m4");
  assert_contains(told, "peak\n");
  assert_int_equal(figure(told, "\nnet.depthwise_conv_2d "), 6 * (9 + 4 + 4 + 1)); /* a bias, a factor and a shift */
  succeed("ingot build " RESIDUAL
          " --arch cortex-m4 --name m --embed -o out && arm-none-eabi-gcc -mcpu=cortex-m4 -O2 -c" FLAGS
          "-DINGOT_WEIGHTS_SECTION='\".qspi\"' out/m.c out/m_weights.c");
  const char *sizes = succeed("arm-none-eabi-size -A m.o");
  assert_in_range(figure(sizes, ".qspi"), figure(told, "constants"), figure(told, "constants") + 64);
  assert_contains(succeed("arm-none-eabi-size -A m_weights.o"), ".qspi");
}

static void assert_same_losses(const char *actual, const char *expected) {
  double first = strtod(expected, NULL), last = first;
  for (char *a = (char *)actual, *b = (char *)expected; *b && b[1];) {
    double loss = strtod(a, &a);
    last = strtod(b, &b);
    assert_close(loss, last);
  }
  assert_true(count_lines(expected) == 12 && last != first);
}

static const char *train_on(const char *compiler, const char *runner, const char *options) {
  return succeed("%s" FLAGS "%s " HERE "train.c" SOURCES " && %s ./a.out", compiler, options, runner);
}

static void a_head_trains_on_a_quantized_body_as_on_the_host(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc qemu-system-arm");
  succeed("ingot build " HERE "head.lua --name m --embed --seed 1 -o out");
  const char *expected = train_on("cc -O1", "", "");
  succeed("ingot build " HERE "head.lua --name m --embed --seed 1 -o out --arch cortex-m4");
  assert_same_losses(train_on(M4, ""), expected);
  succeed("ingot build " HERE "head.lua --name m --embed --seed 1 -o out --arch cortex-m55");
  assert_same_losses(train_on(M55, ""), expected);
}

static void frozen_weights_leave_the_struct_that_trains(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 50 }, target = nn.int({}, { classes = 3 }),\n"
                      "  net = nn.sequential { nn.frozen(nn.linear(100)), nn.tanh(), nn.linear(3) },\n"
                      "  loss = nn.cross_entropy(), optimizer = nn.sgd { lr = 0.01 } }");
  succeed("ingot build m.lua --embed --seed 1 -o out");
  const char *expected = train_on("cc -O1", "", "-DINPUT=float");
  succeed("ingot build m.lua --embed --embed-frozen --seed 1 -o out");
  assert_same_losses(train_on("cc -O1", "", "-DINPUT=float"), expected);
  assert_contains(read_text("out/m.h"), "#define M_PARAM_COUNT 303\n");
  succeed("ingot build m.lua --embed-frozen --seed 1 -o out --save whole.safetensors");
  write_text("load.c", "#include \"m.h\"\nstatic m_params params;\n"
                       "int main(void) { return m_load(&params, \"whole.safetensors\", NULL); }\n");
  succeed("cc -Iout load.c out/*.c -lm -pthread && ./a.out");
}

static void fresh_weights_go_with_the_body_that_is_built_in(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "local body = nn.frozen(nn.sequential { nn.linear(1), nn.batch_norm1d() })\n"
                      "local average, x = nn.ema(body, 0), nn.float({ 1 }, { standardize = true })\n"
                      "return nn.model { batch = 2, input = x, loss = nn.mse(), optimizer = nn.sgd(),\n"
                      "  net = nn.module { body = body, average = average, head = nn.linear(1),\n"
                      "    forward = function(self, x) return self.head(body(x)) end },\n"
                      "  functions = { live = { input = x, run = body }, smooth = { input = x, run = average } } }");
  WRITE_FLOATS("x.npy", "(2, 1)", 10, 30);
  succeed("ingot train m.lua --input x.npy --target x.npy --steps 5 --seed 1 --save w");
  double expected = strtod(succeed("ingot run m.lua --entry live --weights w --input x.npy"), NULL);
  write_text("main.c", "#include \"m.h\"\n#include <stdio.h>\nstatic m_params params;\nstatic m_workspace work;\n"
                       "int main(void) { float x = 10, a, b; m_init(&params, 7);\n"
                       "  m_live(&params, &work, &x, &a, 1); m_smooth(&params, &work, &x, &b, 1);\n"
                       "  printf(\"%.9g %.9g\", a, b); }\n");
  succeed("ingot build m.lua --weights w --embed-frozen --arch portable -o out");
  char *rest = (char *)succeed("cc -Iout main.c out/*.c -lm -pthread && ./a.out");
  assert_close(strtod(rest, &rest), expected);
  assert_close(strtod(rest, NULL), expected);
}

static void weights_of_16_bits_give_the_same_on_helium(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc qemu-system-arm");
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.int8 { 5 }, net = nn.module {\n"
                      "  w = nn.parameter({ 5, 24 }, function(shape) return "
                      "require('ingot.functional').arange(120):reshape(shape) end),\n"
                      "  forward = function(self, x) return x:float():matmul(self.w):int() end } }");
  write_rows(3, 5);
  const char *expected = succeed("ingot run m.lua --input rows.csv");
  succeed("ingot build m.lua --embed --weight-type f16 --arch cortex-m55 -o out");
  assert_string_equal(succeed("%s" FLAGS "-DOUTPUT=int32_t " HERE "predict.c" SOURCES " && %s a.out", M55), expected);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(an_integer_model_needs_no_floats),
      FOLDER_TEST(check_tells_the_flash_that_a_section_gets),
      FOLDER_TEST(a_head_trains_on_a_quantized_body_as_on_the_host),
      FOLDER_TEST(frozen_weights_leave_the_struct_that_trains),
      FOLDER_TEST(fresh_weights_go_with_the_body_that_is_built_in),
      FOLDER_TEST(weights_of_16_bits_give_the_same_on_helium),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
