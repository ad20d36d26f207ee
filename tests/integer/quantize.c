/* `ingot quantize`, and what the other commands and the library make of its files. */
#include "ingot.h"
#include "integer/targets.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_script(const char *input, const char *net) {
  char text[1024];
  snprintf(text, sizeof text,
           "local nn = require 'ingot.nn'\n"
           "return nn.model { batch = 4, input = nn.float { %s }, net = %s, loss = nn.mse(), optimizer = nn.sgd { lr = "
           "0.1 } }",
           input, net);
  write_text("m.lua", text);
}

/* Its inputs span 0 to 255, so they are rounded to whole numbers, and its weights to hundredths. */
static void quantize_line(void) {
  write_script("2", "nn.module { w = nn.parameter({ 1, 2 }, { { 1.27, 0.304 } }), "
                    "forward = function(self, x) return require('ingot.functional').linear(x, self.w) end }");
  write_text("rows.csv", "0,255\n100,20\n");
  assert_contains(succeed("ingot quantize m.lua --input rows.csv --save q.safetensors"), "1 of 1 layers are int8");
}

static void inputs_and_weights_are_rounded(void **state) {
  (void)state;
  quantize_line();
  write_text("x.csv", "10.4,100.6\n300,-7\n");
  for (const char *const *engine = engines; *engine; engine++) {
    succeed("ingot run m.lua --weights q.safetensors --input x.csv --output y.npy --engine %s", *engine);
    assert_npy("y.npy", "[2, 1]", (double[]){10 * 1.27 + 101 * 0.30, 255 * 1.27});
  }
  assert_contains(succeed("head -c 200 q.safetensors | tail -c 190"), "\"ingot_format\":\"2\"");
  assert_contains(succeed("ingot check m.lua --weights q.safetensors -D ports=int8"),
                  "int8 [2], scale 1, zero point -128");
  refuse(1, "no other weight type", "ingot run m.lua --weights q.safetensors --input x.csv --weight-type f16");
}

/* The loss is (43 - 42)^2, and the rounded inputs times 2 are its gradient. */
static void training_goes_straight_through_and_keeps_the_scales(void **state) {
  (void)state;
  quantize_line();
  write_text("x.csv", "10.4,100.6\n");
  write_text("t.csv", "42\n");
  succeed("ingot train m.lua --weights q.safetensors --input x.csv --target t.csv --batch 1 --lr 1e-4 --save "
          "t.safetensors");
  double first = 1.27 - 1e-4 * 2 * 10, second = 0.304 - 1e-4 * 2 * 101, scale = first / 127;
  succeed("ingot run m.lua --weights t.safetensors --input x.csv --output y.npy");
  assert_npy("y.npy", "[1, 1]", (double[]){10 * first + 101 * scale * round(second / scale)});
}

static void the_library_opens_a_quantized_file(void **state) {
  (void)state;
  quantize_line();
  ingot_error error;
  ingot_model *model = ingot_model_open("m.lua", &(ingot_model_options){.weights = "q.safetensors"}, &error);
  float x[] = {10.4f, 100.6f}, y = 0;
  assert_non_null(model);
  assert_int_equal(ingot_model_predict(model, (const void *[]){x}, (void *[]){&y}, 1, &error), INGOT_OK);
  assert_close(y, 43);
  succeed("sed -i s/1.27/5/ m.lua");
  for (int reload = 0; reload < 2; reload++) {
    assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
    assert_int_equal(ingot_model_predict(model, (const void *[]){x}, (void *[]){&y}, 1, &error), INGOT_OK);
    assert_close(y, 43);
  }
  assert_int_equal(ingot_model_train_step(model, NULL, NULL, NULL, &error), INGOT_ERROR_ARGUMENT);
  assert_contains(error.message, "unless `entries` names train_step");
  assert_int_equal(ingot_model_save(model, "empty.safetensors", &error), INGOT_ERROR_ARGUMENT);
  ingot_model_close(model);
  model = ingot_model_open("m.lua", NULL, &error);
  assert_int_equal(ingot_model_load(model, "q.safetensors", &error), INGOT_ERROR_MISMATCH);
  assert_contains(error.message, "quantized");
  ingot_model_close(model);
}

static void a_residual_net_with_batch_norms_becomes_all_integers(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc qemu-system-arm");
  write_script("3, 6, 6", "nn.sequential { nn.conv2d(8, 3), nn.batch_norm2d(), nn.relu(), "
                          "nn.max_pool2d(3, { stride = 1, padding = 1 }), nn.module { "
                          "f = nn.sequential { nn.conv2d(8, 3, { padding = 1 }), nn.batch_norm2d() }, "
                          "forward = function(self, x) return (x + self.f(x)):relu() end }, "
                          "nn.conv2d(8, 1), nn.relu(), nn.adaptive_avg_pool2d(1), nn.flatten(), nn.linear(5) }");
  write_rows(20, 108);
  succeed("ingot quantize m.lua --seed 1 --input rows.csv --save q.safetensors");
  const char *expected =
      succeed("ingot run m.lua --weights q.safetensors -D ports=int8 --input rows.csv --engine reference");
  succeed("ingot build m.lua --weights q.safetensors -D ports=int8 --batch 1 --embed --arch portable -o out");
  assert_string_equal(succeed("%s" FLAGS "-DOUTPUT=int8_t " HERE "predict.c" SOURCES " && %s a.out", M3), expected);
  assert_string_equal(succeed("arm-none-eabi-gcc -mcpu=cortex-m3 -O2 -c" FLAGS
                              "out/m.c && arm-none-eabi-nm -u m.o | grep -E '__aeabi_[fd]' || true"),
                      "");
  succeed("ingot run m.lua --seed 1 --input rows.csv --output floats.npy");
  const char *scores = succeed("ingot eval m.lua --weights q.safetensors --input rows.csv --target floats.npy --json");
  assert_true(json_field(scores, 0, "r2") > 0.99);
}

static void what_it_cannot_do_well_stays_in_float(void **state) {
  (void)state;
  write_script("2, 2",
               "nn.module { a = nn.linear(2), b = nn.parameter({ 2, 2 }, { { 0, 1 }, { 0, 2 } }), c = nn.rnn(2), "
               "forward = function(self, x) return self.c(self.a(x) / 1e4 + x:matmul(self.b:t())) end }");
  write_text("rows.csv", "10000,1,-9000,2\n500,-3,8000,1\n");
  const char *report = succeed("ingot quantize m.lua --seed 1 --input rows.csv --save q.safetensors");
  assert_contains(report, "float: its error is too large");
  assert_contains(report, "float: it is inside a scan");
  succeed("ingot run m.lua --weights q.safetensors --input rows.csv");
  write_script("4", "nn.relu()");
  refuse(1, "no layer with float weights", "ingot quantize m.lua --input rows.csv --save r.safetensors");
}

static void standardised_ports_keep_their_statistics(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 2, input = nn.float({ 1 }, { standardize = true }),\n"
                      "  target = nn.float({ 1 }, { standardize = true }), net = nn.linear(1), loss = nn.mse(),\n"
                      "  optimizer = nn.sgd { lr = 0.5 } }");
  write_text("x.csv", "10\n30\n");
  write_text("t.csv", "300\n500\n");
  succeed("ingot train m.lua --input x.csv --target t.csv --epochs 20 --save f.safetensors");
  succeed("ingot quantize m.lua --weights f.safetensors --input x.csv --save q.safetensors");
  char *end;
  assert_float_equal(strtod(succeed("ingot run m.lua --weights q.safetensors --input x.csv"), &end), 300, 1);
  assert_float_equal(strtod(end, NULL), 500, 1);
}

static void scales_are_not_handed_to_other_layers(void **state) {
  (void)state;
  write_script("2", "nn.module { w = nn.parameter({ 2, 2 }, { { 1, 2 }, { 3, 4 } }), forward = function(self, x) "
                    "return (self.training and x:matmul(self.w:t()) or x):matmul(self.w) end }");
  write_text("x.csv", "1,2\n3,4\n");
  write_text("t.csv", "1,2\n3,4\n");
  succeed("ingot quantize m.lua --input x.csv --save q.safetensors");
  refuse(1, "a scale for the layer net, but its module now makes 2",
         "ingot train m.lua --weights q.safetensors --input x.csv --target t.csv --batch 2 --save t.safetensors");
}

static void a_quantized_classifier_keeps_its_classes_and_probabilities(void **state) {
  (void)state;
  write_text("x.csv", "255,0\n0,255\n");
  write_text("q.csv", "127,-128\n");
  write_text("t.csv", "animal\ncat\n");
  const char *ends[] = {"", ":softmax(1)"};
  for (int i = 0; i < COUNT_OF(ends); i++) {
    succeed("cat >m.lua <<'END'\nlocal nn = require 'ingot.nn'\n"
            "return nn.model { input = nn.float { 2 }, target = nn.int({}, { classes = { 'cat', 'dog' } }),\n"
            "  loss = nn.cross_entropy(), net = nn.module { w = nn.parameter({ 2, 2 }, { { 2, 0 }, { 0, 2 } }),\n"
            "  forward = function(self, x) return (x:matmul(self.w) / 255)%s end } }\nEND",
            ends[i]);
    succeed("rm -f q.safetensors && ingot quantize m.lua --input x.csv --save q.safetensors");
    assert_string_equal(succeed("ingot run m.lua --weights q.safetensors -D ports=int8 --input q.csv"),
                        "cat\t0.8808\n");
    const char *scores =
        succeed("ingot eval m.lua --weights q.safetensors -D ports=int8 --input q.csv --target t.csv --json");
    assert_close(json_field(scores, 0, "accuracy"), 1);
  }
}

static void a_reload_cannot_change_the_scale_of_a_port(void **state) {
  (void)state;
  write_script("1", "function(x) return require('ingot.functional').quantize(x, 0.25) end");
  ingot_error error;
  ingot_model *model = ingot_model_open("m.lua", &(ingot_model_options){.inference = 1}, &error);
  assert_non_null(model);
  succeed("sed -i s/0.25/0.5/ m.lua");
  assert_int_equal(ingot_model_reload(model, &error), INGOT_ERROR_MISMATCH);
  assert_contains(error.message, "the output has changed");
  ingot_model_close(model);
}

static void only_the_layer_sees_a_rounded_input(void **state) {
  (void)state;
  write_script("2", "nn.module { w = nn.parameter({ 1, 1 }, 1), forward = function(self, x) "
                    "return x:narrow(1, 0, 1):matmul(self.w) + 1000 * x:narrow(1, 1, 1):int() end }");
  write_text("rows.csv", "0,3\n510,7\n");
  succeed("ingot quantize m.lua --input rows.csv --save q.safetensors");
  write_text("x.csv", "10.4,3\n20,5\n");
  succeed("ingot run m.lua --weights q.safetensors --input x.csv --output y.npy");
  assert_npy("y.npy", "[2, 1]", (double[]){3010, 5020});
}

static void a_function_may_be_named_like_an_entry_that_trains(void **state) {
  (void)state;
  write_text("m.lua",
             "local nn = require 'ingot.nn'\nlocal net = nn.linear(2)\n"
             "return nn.model { net = net, functions = { go_backward = { input = nn.float { 2 }, run = net } } }");
  write_text("x.csv", "1,2\n3,4\n");
  succeed("ingot quantize m.lua --seed 1 --input x.csv --save q.safetensors");
  succeed("ingot build m.lua --weights q.safetensors --entries go_backward --arch portable -o m");
  assert_contains(read_text("m/m.h"), "M_PARAM_COUNT 0");
}

static void adapters_are_refused(void **state) {
  (void)state;
  write_script("2", "nn.lora(nn.sequential { nn.linear(2) }, { r = 1 })");
  write_text("x.csv", "1,2\n3,4\n");
  refuse(1, "nn.lora cannot be quantized", "ingot quantize m.lua --seed 1 --input x.csv --save q.safetensors");
}

static void a_gradient_passes_through_quantized_ints_that_are_moved(void **state) {
  (void)state;
  write_text("m.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "return nn.model { input = nn.float { 4 }, net = function(x)\n"
                      "  local q = F.pad(F.quantize(x, 0.5):flip(1), { 2, 0 }):reshape(-1, 3, 2):amax(2)\n"
                      "  return F.grad(F.dequantize(q, 0.5) * F.tensor { 1, 2, 3 }, x) end }");
  write_text("x.csv", "1,2,4,3\n1,100,3,4\n");
  for (const char *const *engine = engines; *engine; engine++) {
    succeed("ingot run m.lua --input x.csv --output y.npy --engine %s", *engine);
    assert_npy("y.npy", "[2, 4]", (double[]){0, 3, 2, 0, 0, 0, 0, 2});
  }
}

static void a_function_keeps_the_columns_that_a_step_has_named(void **state) {
  (void)state;
  write_text(
      "m.lua",
      "local nn = require 'ingot.nn'\n"
      "local x, net = nn.float { 2 }, nn.module { w = nn.parameter({ 2, 1 }, { { 1 }, { 0 } }),\n"
      "  forward = function(self, x) return x:matmul(self.w) end }\n"
      "return nn.model { net = net, optimizers = { o = nn.sgd() }, functions = { f = { input = x, run = net } },\n"
      "  steps = { learn = { input = x, run = function(x, o) o.o:minimize(net(x):sum()) end } } }");
  write_text("x.csv", "a,b\n0,255\n100,20\n");
  succeed(
      "ingot train m.lua --input x.csv --steps 0 --save f && ingot quantize m.lua --weights f --input x.csv --save q");
  write_text("turned.csv", "b,a\n7,100\n");
  assert_close(strtod(succeed("ingot run m.lua --weights q --input turned.csv"), NULL), 100);
}

static void a_gradient_passes_through_ties_scans_and_signs(void **state) {
  (void)state;
  static const struct {
    const char *body;
    double expected[4];
  } cases[] = {
      {"D(Q(D(Q(x)):reshape(2, 2):mean(1)))", {0.5, 0.5, 0.5, 0.5}},
      {"D(Q(D(Q(x)) * 0.5):flip(1))", {0.5, 0.5, 0.5, 0.5}},
      {"D(-Q(x):abs())", {-1, -1, 1, 1}},
      {"D(Q(x):cumsum(1))", {4, 3, 2, 1}},
      {"D((F.scan(function(s, q) return s + 2 * q end, Q(x):select(1, 0), Q(x), { dim = 1 })))", {3, 2, 2, 2}}};
  write_text("x.csv", "0.25,1,-0.25,-1.5\n");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed("cat >m.lua <<E\nlocal nn, F = require 'ingot.nn', require 'ingot.functional'\n"
            "local function Q(x) return F.quantize(x, 0.25) end\nlocal function D(q) return F.dequantize(q, 0.25) end\n"
            "return nn.model { input = nn.float { 4 }, net = function(x) return F.grad(%s, x) end }\nE",
            cases[i].body);
    succeed("ingot run m.lua --input x.csv --output y.npy");
    assert_npy("y.npy", "[1, 4]", cases[i].expected);
  }
}

static void a_tensor_that_is_partly_exact_stays_so_for_its_other_readers(void **state) {
  (void)state;
  static const char *const tensors[] = {"x:unsqueeze(1):expand(-1, 2, 2):mean(1)",
                                        "x + F.pad(x:matmul(self.a), { 0, 1 })",
                                        "F.where(F.arange(2):eq(0), x:matmul(self.a), x)"};
  write_text("rows.csv", "0,3\n510,7\n200,5\n");
  for (int i = 0; i < COUNT_OF(tensors); i++) {
    succeed("cat >m.lua <<E\nlocal nn, F = require 'ingot.nn', require 'ingot.functional'\n"
            "return nn.model { input = nn.float { 2 }, net = nn.module { a = nn.parameter({ 2, 1 }, 1),\n"
            "  b = nn.parameter({ 2, 1 }, 1), forward = function(self, x) local y = %s\n"
            "    return { layer = y:matmul(self.b), exact = y:select(1, 1) } end } }\nE",
            tensors[i]);
    succeed("ingot quantize m.lua --input rows.csv --save q && ingot run m.lua --weights q --input rows.csv -o "
            "exact=y.npy");
    assert_npy("y.npy", "[3]", (double[]){3, 7, 5});
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(inputs_and_weights_are_rounded),
      FOLDER_TEST(training_goes_straight_through_and_keeps_the_scales),
      FOLDER_TEST(the_library_opens_a_quantized_file),
      FOLDER_TEST(a_residual_net_with_batch_norms_becomes_all_integers),
      FOLDER_TEST(what_it_cannot_do_well_stays_in_float),
      FOLDER_TEST(standardised_ports_keep_their_statistics),
      FOLDER_TEST(scales_are_not_handed_to_other_layers),
      FOLDER_TEST(a_quantized_classifier_keeps_its_classes_and_probabilities),
      FOLDER_TEST(a_reload_cannot_change_the_scale_of_a_port),
      FOLDER_TEST(only_the_layer_sees_a_rounded_input),
      FOLDER_TEST(a_function_may_be_named_like_an_entry_that_trains),
      FOLDER_TEST(adapters_are_refused),
      FOLDER_TEST(a_gradient_passes_through_quantized_ints_that_are_moved),
      FOLDER_TEST(a_function_keeps_the_columns_that_a_step_has_named),
      FOLDER_TEST(a_gradient_passes_through_ties_scans_and_signs),
      FOLDER_TEST(a_tensor_that_is_partly_exact_stays_so_for_its_other_readers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
