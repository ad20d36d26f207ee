/* The edges of ONNX's arithmetic, of its first axis, and of 8-bit weights. */
#include "cli/harness.h"
#include "onnx/builder.h"

#include <math.h>

static void begin(int type, const char *shape) {
  begin_model(17, "y");
  add_input("x", type, shape);
}

static void assert_prints(const char *options, const char *expected) {
  save_model("m.onnx");
  for (const char *const *engine = engines; *engine; engine++)
    assert_string_equal(succeed("ingot run m.onnx --input x.npy %s --engine %s", options, *engine), expected);
}

static void the_last_of_repeated_indices_wins_a_scatter(void **state) {
  (void)state;
  begin(ONNX_INT64, "1 5");
  ADD_FLOATS("table", "4", 9, 9, 9, 9);
  ADD_FLOATS("updates", "5", 1, 2, 3, 4, 5);
  ADD_INTS("first", "1", 0);
  add_node("Transpose", "x", "at");
  add_node("ScatterND", "table at updates", "row");
  add_node("Unsqueeze", "row first", "y");
  WRITE_INTS("x.npy", "(1, 5)", 3, 1, 1, -1, 1);
  assert_prints("", "9,5,9,4\n");
}

static void an_int64_past_32_bits_is_exact_or_an_error(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 3");
  ADD_FLOATS("unit", "", 1e9f);
  set_int(add_node("Cast", "x", "whole"), "to", ONNX_INT64);
  set_int(add_node("Cast", "whole", "back"), "to", ONNX_FLOAT);
  add_node("Div", "back unit", "y");
  WRITE_FLOATS("x.npy", "(1, 3)", 3e9f, -1e10f, 0.5f);
  assert_prints("", "3,-10,0\n");

  begin(ONNX_FLOAT, "batch 3");
  set_int(add_node("Cast", "x", "y"), "to", ONNX_INT64);
  save_model("m.onnx");
  refuse(1, "out of range", "ingot run m.onnx --input x.npy");

  begin(ONNX_INT64, "batch 1");
  add_node("Mul", "x x", "y");
  WRITE_INTS("x.npy", "(1, 1)", 1000);
  assert_prints("", "1000000\n");
  WRITE_INTS("x.npy", "(1, 1)", 65536);
  refuse(1, "out of range", "ingot run m.onnx --input x.npy");
}

static void integers_divide_towards_zero(void **state) {
  (void)state;
  begin(ONNX_INT64, "batch 4");
  ADD_INTS("divisor", "4", 1 << 20, -3, 2, INT32_MIN);
  add_node("Div", "x divisor", "y");
  WRITE_INTS("x.npy", "(1, 4)", INT32_MIN, 7, -7, 5);
  assert_prints("", "-2048,-2,-3,0\n");
}

static void the_sign_of_a_nan_is_a_nan(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  add_node("Sub", "x x", "zero");
  add_node("Div", "zero x", "ratio");
  add_node("Sign", "ratio", "sign");
  add_node("IsNaN", "sign", "flag");
  set_int(add_node("Cast", "flag", "y"), "to", ONNX_FLOAT);
  WRITE_FLOATS("x.npy", "(1, 2)", 0, 1);
  assert_prints("", "1,0\n");
}

static void a_constant_keeps_the_signs_of_its_zeros(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  ADD_FLOATS("zeros", "2", 0.0f, -0.0f);
  make_constant();
  add_node("Div", "x zeros", "infinite");
  add_node("Sign", "infinite", "y");
  set_producer("pytorch");
  WRITE_FLOATS("x.npy", "(1, 2)", 1, 1);
  assert_prints("", "1,-1\n");
}

static void a_value_passes_through_double(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  set_int(add_node("Cast", "x", "wide"), "to", ONNX_DOUBLE);
  add_node("Add", "wide wide", "sum");
  set_int(add_node("Cast", "sum", "y"), "to", ONNX_FLOAT);
  WRITE_FLOATS("x.npy", "(1, 2)", 1.5f, -2);
  assert_prints("", "3,-4\n");
}

static void a_first_axis_of_time_is_not_cut_into_rows(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "steps 1");
  ADD_INTS("axis", "", 0);
  ADD_FLOATS("fc.weight", "1 1", 2);
  add_node("CumSum", "x axis", "sums");
  add_node("MatMul", "sums fc.weight", "y");
  WRITE_FLOATS("x.npy", "(3, 1)", 1, 2, 3);
  assert_prints("--batch 3", "2\n6\n12\n");
  assert_prints("", "2,6,12\n");
  refuse(1,
         "CumSum makes each row depend on its place among them, and the model has open dimensions: fix them with "
         "--shape x=N,1",
         "ingot check m.onnx");
  refuse(1, "train shuffles rows", "ingot train m.onnx -D loss=mse --input x.npy --target x.npy");
  refuse(1, "train shuffles rows", "ingot train m.onnx -D loss=mse --batch 3 --input x.npy --target x.npy");
}

/* PyTorch's x[arange(rows), x.argmax(1)] and x[arange(rows)] = y. */
static void row_numbers_in_indices_make_no_sequence(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  ADD_INTS("zero", "", 0);
  ADD_INTS("one", "", 1);
  ADD_INTS("two", "", 2);
  ADD_INTS("column", "2", -1, 1);
  ADD_INTS("flat", "1", -1);
  add_node("Shape", "x", "shape");
  add_node("Gather", "shape zero", "rows");
  add_node("Range", "zero rows one", "list");
  add_node("Reshape", "list column", "numbers");
  add_node("Mul", "numbers two", "starts");
  set_int(add_node("ArgMax", "x", "best"), "axis", 1);
  add_node("Add", "best starts", "at");
  add_node("Reshape", "x flat", "all");
  add_node("Gather", "all at", "largest");
  add_node("Sub", "largest x", "gaps");
  add_node("ScatterND", "x numbers gaps", "y");
  WRITE_FLOATS("x.npy", "(2, 2)", 1, 3, 9, 4);
  assert_prints("", "2,0\n0,5\n");
}

/* As transformers builds a mask: each row looks itself up in a tensor whose rows are all the same. */
static void row_numbers_that_pick_equal_rows_make_no_sequence(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  ADD_INTS("zero", "", 0);
  ADD_INTS("one", "", 1);
  ADD_FLOATS("row", "1 2", 10, 20);
  add_node("Shape", "x", "shape");
  add_node("Gather", "shape zero", "rows");
  add_node("Range", "zero rows one", "numbers");
  add_node("Expand", "row shape", "table");
  add_node("Gather", "table numbers", "mask");
  add_node("Add", "x mask", "y");
  WRITE_FLOATS("x.npy", "(2, 2)", 1, 3, 9, 4);
  assert_prints("", "11,23\n19,24\n");
}

/* One output's weights are 128 times the other's, and each is exact in 8 bits. */
static void int8_scales_a_matmul_by_output_and_keeps_a_mask(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 2");
  ADD_FLOATS("weight", "2 3", 127, 127 * 128, 127, 3, 5 * 128, 1);
  ADD_FLOATS("mask", "1 3", 0.25f, 0, -INFINITY);
  add_node("MatMul", "x weight", "scores");
  add_node("Add", "scores mask", "masked");
  add_node("Relu", "masked", "y");
  WRITE_FLOATS("x.npy", "(1, 2)", 1, 1);
  assert_prints("--weight-type int8", "130.25,16896,0\n");
  succeed("ingot build m.onnx --save w");
  assert_prints("--weight-type int8 --weights w", "130.25,16896,0\n");
}

static void a_weight_that_its_type_cannot_hold_is_refused(void **state) {
  (void)state;
  for (int is_infinite = 1; is_infinite >= 0; is_infinite--) {
    begin(ONNX_FLOAT, "batch 1");
    ADD_FLOATS("weight", "1 2", 1e5f * (float)is_infinite, is_infinite ? INFINITY : 1);
    add_node("MatMul", "x weight", "y");
    save_model("m.onnx");
    if (is_infinite) succeed("ingot build m.onnx --save w");
  }
  WRITE_FLOATS("x.npy", "(1, 1)", 1);
  refuse(1, "'weight' holds a number too large", "ingot run m.onnx --input x.npy --weights w --weight-type int8");
  refuse(1, "'weight' holds a number too large", "ingot run m.onnx --input x.npy --weights w --weight-type f16");
}

static void a_scale_is_taken_from_all_the_rows_that_are_given(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 3");
  add_node("DynamicQuantizeLinear", "x", "q scale zero");
  add_node("DequantizeLinear", "q scale zero", "y");
  WRITE_FLOATS("x.npy", "(2, 3)", 0, 255, 100.4f, 510, 0, 2.8f);
  assert_prints("", "0,256,100,510,0,2\n");
  assert_prints("--batch 1", "0,255,100\n510,0,2\n");
}

static void a_graph_that_divides_by_its_rows_sees_them_all(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "batch 1");
  ADD_INTS("zero", "", 0);
  add_node("Shape", "x", "shape");
  add_node("Gather", "shape zero", "rows");
  set_int(add_node("Cast", "rows", "count"), "to", ONNX_FLOAT);
  add_node("Div", "x count", "y");
  WRITE_FLOATS("x.npy", "(4, 1)", 4, 8, 2, 1);
  assert_prints("", "1,2,0.5,0.25\n");
}

static void a_gradient_passes_through_a_product_of_integers(void **state) {
  (void)state;
  begin(ONNX_FLOAT, "1 2");
  add_initializer("w", ONNX_INT8, "2 1", (int8_t[]){3, -5}, 2);
  add_node("DynamicQuantizeLinear", "x", "q scale zero");
  add_node("MatMulInteger", "q w zero", "sum");
  set_int(add_node("Cast", "sum", "steps"), "to", ONNX_FLOAT);
  add_node("Mul", "steps scale", "y");
  save_model("m.onnx");
  write_text("m.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                      "return nn.model { input = nn.float { 2 }, net = nn.module { file = nn.onnx 'm.onnx',\n"
                      "  forward = function(self, x) return F.grad(self.file(x), x) end } }");
  WRITE_FLOATS("x.npy", "(1, 2)", 255, 100);
  assert_string_equal(succeed("ingot run m.lua --input x.npy"), "3,-5\n");
}

static void a_loss_of_logits_takes_a_final_softmax_or_sigmoid_as_it_is(void **state) {
  (void)state;
  static const struct {
    const char *ending, *loss, *target;
    double expected;
  } cases[] = {{"Softmax", "cross_entropy", "label.npy", 2.1269280},
               {"Softmax", "nll", "label.npy", 2.1269280},
               {"LogSoftmax", "nll", "label.npy", 2.1269280},
               {"Softmax", "bce_with_logits", "ones.npy", (2.1269280 + 0.1269280) / 2},
               {"Sigmoid", "nll", "label.npy", 0.6931472},
               {"Sigmoid", "bce_with_logits", "ones.npy", (0.6931472 + 0.1269280) / 2}};
  WRITE_FLOATS("x.npy", "(1, 2)", 0, 2);
  WRITE_FLOATS("ones.npy", "(1, 2)", 1, 1);
  WRITE_INTS("label.npy", "(1,)", 0);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    begin(ONNX_FLOAT, "batch 2");
    add_node(cases[i].ending, "x", "scores");
    add_node("Dropout", "scores", "kept");
    set_int(add_node("Split", "kept", "part"), "axis", 1);
    add_node("Flatten", "part", "y");
    save_model("m.onnx");
    const char *scores =
        succeed("ingot eval m.onnx -D loss=%s --input x.npy --target %s --json", cases[i].loss, cases[i].target);
    assert_close(json_field(scores, 0, "loss"), cases[i].expected);
  }
}

/* With a ratio of 0 it keeps both sigmoids, 0.5 and 0.8807971, which the loss then reads as logits. */
static void a_dropout_that_is_on_gives_no_probabilities(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(1, 2)", 0, 2);
  WRITE_FLOATS("ones.npy", "(1, 2)", 1, 1);
  begin(ONNX_FLOAT, "batch 2");
  ADD_FLOATS("ratio", "", 0);
  add_initializer("on", ONNX_BOOL, "", (uint8_t[]){1}, 1);
  add_node("Sigmoid", "x", "scores");
  add_node("Dropout", "scores ratio on", "y");
  save_model("m.onnx");
  const char *scores = succeed("ingot eval m.onnx -D loss=bce_with_logits --input x.npy --target ones.npy --json");
  assert_close(json_field(scores, 0, "loss"), (0.4740770 + 0.3467424) / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_last_of_repeated_indices_wins_a_scatter),
      FOLDER_TEST(an_int64_past_32_bits_is_exact_or_an_error),
      FOLDER_TEST(integers_divide_towards_zero),
      FOLDER_TEST(the_sign_of_a_nan_is_a_nan),
      FOLDER_TEST(a_constant_keeps_the_signs_of_its_zeros),
      FOLDER_TEST(a_value_passes_through_double),
      FOLDER_TEST(a_first_axis_of_time_is_not_cut_into_rows),
      FOLDER_TEST(row_numbers_in_indices_make_no_sequence),
      FOLDER_TEST(row_numbers_that_pick_equal_rows_make_no_sequence),
      FOLDER_TEST(a_scale_is_taken_from_all_the_rows_that_are_given),
      FOLDER_TEST(a_graph_that_divides_by_its_rows_sees_them_all),
      FOLDER_TEST(int8_scales_a_matmul_by_output_and_keeps_a_mask),
      FOLDER_TEST(a_weight_that_its_type_cannot_hold_is_refused),
      FOLDER_TEST(a_gradient_passes_through_a_product_of_integers),
      FOLDER_TEST(a_loss_of_logits_takes_a_final_softmax_or_sigmoid_as_it_is),
      FOLDER_TEST(a_dropout_that_is_on_gives_no_probabilities),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
