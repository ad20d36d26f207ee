/* Files whose first axis is no batch: arrays under their own names, branches, loops, states and padded results. */
#include "cli/harness.h"
#include "data/archive.h"
#include "data/npz.h"
#include "onnx/samples.h"

#define FLOATS(...)                                                                                                    \
  INGOT_F32, (float[]) {                                                                                               \
    __VA_ARGS__                                                                                                        \
  }
#define WRITE_NPZ(...) write_npz((NamedArray[]){__VA_ARGS__}, COUNT_OF(((NamedArray[]){__VA_ARGS__})))
#define ASSERT_MEMBER(name, element, shape, ...) assert_member(name, element, shape, (double[]){__VA_ARGS__})

static void write_npz(const NamedArray *arrays, int count) {
  Context context = {0};
  Output *file = ingot_output_open(&context, "in.npz");
  ingot_write_npz(&context, file, arrays, count);
  ingot_output_commit(&context, file);
  ingot_context_free(&context);
}

static void assert_member(const char *name, Element element, const char *shape, const double *expected) {
  Context context = {0};
  Array file, array = {0};
  assert_true(ingot_bytes_open(&file, "out.npz", NULL));
  ingot_archive_read(&context, &file, name, &array);
  Shape actual = ingot_array_shape(&array);
  assert_string_equal(ingot_shape_text(&context, &actual), shape);
  assert_int_equal(array.element, element);
  for (int64_t i = 0; i < ingot_shape_size(&actual); i++)
    assert_close(ingot_array_value(&array, i), expected[i]);
  ingot_array_close(&array);
  ingot_array_close(&file);
  ingot_context_free(&context);
}

static void run(const char *engine, const char *options) {
  save_model("m.onnx");
  succeed("ingot run m.onnx --input in.npz --output out.npz --engine %s %s", engine, options);
}

static void a_scalar_chooses_a_branch_from_an_array_a_setting_or_each_call(void **state) {
  (void)state;
  build_branch();
  for (const char *const *engine = engines; *engine; engine++) {
    WRITE_NPZ({"x:0", "f4", {2, {2, 2}}, FLOATS(1, 2, 3, 4)}, {"at", "i8", {0, {0}}, FLOATS(1)});
    run(*engine, "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[2, 2]", 21, 22, 23, 24);
    run(*engine, "-D at=5");
    ASSERT_MEMBER("y", ELEMENT_F32, "[2, 2]", -1, -2, -3, -4);
    WRITE_NPZ({"x:0", "f8", {3, {2, 1, 2}}, FLOATS(1, 2, 3, 4)}, {"at", "i8", {1, {2}}, FLOATS(7, 0)});
    run(*engine, ""); /* the index of the branch that is not taken fails nothing */
    ASSERT_MEMBER("y", ELEMENT_F32, "[2, 1, 2]", -1, -2, 13, 14);
  }
  WRITE_FLOATS("x.npy", "(1, 2)", 1, 2);
  WRITE_INTS("at.npy", "()", 0);
  assert_string_equal(succeed("ingot run m.onnx --input x_0=x.npy --input at=at.npy"), "11,12\n");
  refuse(1, "the input 'at' takes whole numbers, not 0.5", "ingot check m.onnx -D at=0.5");
  refuse(1, "--shape: the input 'x:0' is [batch, 2], which [1, 3] does not fit", "ingot check m.onnx --shape x:0=1,3");
  refuse(1, "--shape: the inputs are x:0, at, and 'z' is none of them", "ingot check m.onnx --shape z=1");
}

static void axes_of_one_name_take_their_own_sizes(void **state) {
  (void)state;
  begin_model(17, "y is_large");
  add_input("x", ONNX_INT64, "? ? ?");
  ADD_INTS("two", "", 2);
  add_node("Transpose", "x", "y");
  add_node("Greater", "x two", "is_large");
  WRITE_NPZ({"x", "i8", {3, {2, 1, 3}}, FLOATS(0, 1, 2, 3, 4, 5)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_I64, "[3, 1, 2]", 0, 3, 1, 4, 2, 5);
  ASSERT_MEMBER("is_large", ELEMENT_U8, "[2, 1, 3]", 0, 0, 0, 1, 1, 1);
  succeed("ingot run m.onnx --input in.npz --output y=y.npy");
  assert_npy("y.npy", "[3, 1, 2]", (double[]){0, 3, 1, 4, 2, 5});
  assert_contains(succeed("ingot build m.onnx --shape 2,1,3 -o m && cat m/m.h"), "M_INPUT_SIZE 6");
  refuse(1, "it is [2, 1, 3] but the input 'x' is [2, 2, 2]", "ingot run m.onnx --input in.npz --shape 2,2,2");
}

static void loops_count_stop_and_fill_sequences(void **state) {
  (void)state;
  for (const char *const *engine = engines; *engine; engine++) {
    WRITE_NPZ({"x", "f4", {2, {1, 2}}, FLOATS(1, 2)});
    build_counted_loop(3);
    run(*engine, "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[1, 2]", 4, 5);
    ASSERT_MEMBER("steps", ELEMENT_F32, "[3, 1, 2]", 1, 2, 2, 3, 4, 5);
    WRITE_NPZ({"x", "f4", {1, {2}}, FLOATS(1, 3)});
    build_stopping_loop(100);
    run(*engine, "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[2]", 4, 12);
    ASSERT_MEMBER("steps", ELEMENT_F32, "[2, 2]", 2, 6, 4, 12);
    build_sequence_loop(3);
    run(*engine, "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[3, 2]", 1, 3, 1, 3, 1, 3);
    WRITE_NPZ({"x", "f4", {2, {2, 3}}, FLOATS(1, 2, 3, 4, 5, 6)});
    build_scan();
    run(*engine, "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[3, 2]", 3, 6, 5, 11, 6, 15);
  }
}

static void a_function_reads_external_data(void **state) {
  (void)state;
  build_function_with_external_data();
  succeed("printf '....\\0\\0\\200\\77\\0\\0\\0\\100' > weights.bin");
  WRITE_NPZ({"x", "f4", {2, {1, 2}}, FLOATS(1, 2)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[1, 2]", 4, 8);
}

static void a_state_goes_from_call_to_call_until_a_reset(void **state) {
  (void)state;
  build_accumulator();
  WRITE_NPZ({"x", "f4", {3, {3, 1, 2}}, FLOATS(1, 2, 3, 4, 5, 6)});
  for (const char *const *engine = engines; *engine; engine++) {
    run(*engine, "--state state=next");
    ASSERT_MEMBER("y", ELEMENT_F32, "[3, 1, 2]", 2, 4, 8, 12, 18, 24);
  }
  WRITE_NPZ({"x", "f4", {2, {1, 2}}, FLOATS(1, 2)}, {"state", "f4", {3, {1, 1, 2}}, FLOATS(10, 20)});
  run("auto", "");
  ASSERT_MEMBER("next", ELEMENT_F32, "[1, 1, 2]", 11, 22);
  refuse(1, "'state' starts as zeros", "ingot run m.onnx --input in.npz --state state=next");
  WRITE_NPZ({"x", "f4", {2, {1, 2}}, FLOATS(1, 2)}, {"state", "f4", {3, {1, 1, 2}}, FLOATS(0, 0)});
  run("auto", "--state state=next");
  ASSERT_MEMBER("y", ELEMENT_F32, "[1, 2]", 2, 4);
  write_text("main.c", "#include \"m.h\"\n"
                       "static m_workspace work;\n"
                       "int main(void) {\n"
                       "  float x[] = {1, 2, 3, 4}, y[4], z[2];\n"
                       "  m_predict(m_embedded_params(), &work, x, y, 2);\n"
                       "  m_reset(&work);\n"
                       "  m_predict(m_embedded_params(), &work, x + 2, z, 1);\n"
                       "  return !(y[0] == 2 && y[3] == 12 && z[0] == 6);\n"
                       "}\n");
  succeed("ingot build m.onnx --state state=next --embed --entries predict -o m && "
          "cc -std=c11 -march=native -Wall -Wextra -Werror main.c m/*.c -I m -lm -lpthread && ./a.out");
  refuse(1, "the input 'state' is float [1, 1, 2], but its output is float [1, 2]",
         "ingot check m.onnx --state state=y");
  refuse(1, "the outputs are y, next, and 'z' is none of them", "ingot check m.onnx --state state=z");
  refuse(2, "--shape and --state are for model files", "ingot check m.lua --state a=b");
}

static void a_varying_number_of_rows_is_padded_and_counted(void **state) {
  (void)state;
  build_picker();
  WRITE_NPZ({"x", "f4", {2, {2, 3}}, FLOATS(0, 7, 0, 8, 0, 9)});
  for (const char *const *engine = engines; *engine; engine++) {
    run(*engine, "");
    ASSERT_MEMBER("places", ELEMENT_I64, "[2, 3]", 0, 1, 1, 1, 0, 2);
    ASSERT_MEMBER("y", ELEMENT_F32, "[3]", 7, 8, 9);
    ASSERT_MEMBER("y_count", ELEMENT_I64, "[]", 3);
  }
  assert_contains(succeed("ingot run m.onnx --input in.npz"), "y=7,8,9,0,0,0 y_count=3");
  static const char *const uses[][2] = {{"ReduceMean", "mixes the rows of NonZero"},
                                        {"Size", "counts the rows of NonZero"}};
  for (int i = 0; i < COUNT_OF(uses); i++) {
    begin_model(17, "y");
    add_input("x", ONNX_FLOAT, "4");
    add_node("NonZero", "x", "places");
    set_int(add_node("Cast", "places", "numbers"), "to", ONNX_FLOAT);
    add_node(uses[i][0], "numbers", "y");
    save_model("m.onnx");
    refuse(1, uses[i][1], "ingot check m.onnx");
  }
}

static void halves_and_doubles_compute_as_floats_and_train(void **state) {
  (void)state;
  static const uint16_t halves[] = {0x3E00, 0xC000}, brains[] = {0x3FC0, 0xC000};
  static const double doubles[] = {1.5, -2};
  static const struct {
    int type;
    const void *weights;
    size_t size;
  } cases[] = {{ONNX_FLOAT16, halves, 4}, {ONNX_BFLOAT16, brains, 4}, {ONNX_DOUBLE, doubles, 16}};
  WRITE_NPZ({"x", "f2", {2, {1, 2}}, FLOATS(2, 1)}, {"y", "f4", {2, {1, 1}}, FLOATS(0)});
  for (int i = 0; i < COUNT_OF(cases); i++) {
    begin_model(17, "y");
    add_input("x", cases[i].type, "batch 2");
    add_initializer("fc.weight", cases[i].type, "2 1", cases[i].weights, cases[i].size);
    add_node("MatMul", "x fc.weight", "y");
    run("auto", "");
    ASSERT_MEMBER("y", ELEMENT_F32, "[1, 1]", 1);
    succeed("ingot train m.onnx -D loss=mse -D optimizer=sgd --lr 0.5 --input in.npz --save w.safetensors");
    assert_string_equal(succeed("ingot run m.onnx --input in.npz --weights w.safetensors"), "-4\n");
  }
}

static void an_empty_past_is_compiled_in(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("past", ONNX_FLOAT, "batch before");
  add_input("x", ONNX_FLOAT, "batch 1");
  add_node("Concat", "past x", "y");
  WRITE_NPZ({"past", "f4", {2, {2, 0}}, FLOATS(0)}, {"x", "f4", {2, {2, 1}}, FLOATS(5, 6)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[2, 1]", 5, 6);
  assert_contains(succeed("ingot build m.onnx -D before=0 -o m && cat m/m.h"), "M_OUTPUT_SIZE 1");
}

static void begin_counting_rows(void) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "batch 1");
  ADD_INTS("one", "", 1);
  add_node("Size", "x", "n");
}

static void negate_if_rows_are(const char *comparison, int64_t bound) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "rows 1");
  add_node("Size", "x", "n");
  ADD_INTS("bound", "", bound);
  add_node(comparison, "n bound", "holds");
  OnnxNode *choice = add_node("If", "holds", "y");
  begin_graph(choice, "then_branch", "", "a");
  add_node("Neg", "x", "a");
  end_graph();
  begin_graph(choice, "else_branch", "", "b");
  add_node("Abs", "x", "b");
  end_graph();
}

static void a_branch_on_the_number_of_rows_is_seen_without_an_array(void **state) {
  (void)state;
  static const char *const comparisons[] = {"Greater", "Less", "Equal", "LessOrEqual"};
  for (int i = 0; i < COUNT_OF(comparisons); i++) {
    negate_if_rows_are(comparisons[i], 5000);
    save_model("m.onnx");
    assert_contains(succeed("ingot build m.onnx --shape 5001,1 -o m && cat m/m.h"), "M_OUTPUT_SIZE 5001");
    refuse(1, "the graph computes with its length", "ingot build m.onnx -o m");
  }
}

static void rows_that_depend_on_their_number_or_each_other_are_one_call(void **state) {
  (void)state;
  WRITE_NPZ({"x", "f4", {2, {3, 1}}, FLOATS(4, 8, 12)}, {"i", "i8", {1, {3}}, FLOATS(-1, 0, 1)});
  begin_counting_rows();
  add_node("Add", "n one", "more");
  set_int(add_node("Cast", "more", "divisor"), "to", ONNX_FLOAT);
  add_node("Div", "x divisor", "y");
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[3, 1]", 1, 2, 3);

  negate_if_rows_are("Greater", 1);
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[3, 1]", -4, -8, -12);

  begin_counting_rows();
  add_input("i", ONNX_INT64, "batch");
  add_node("Gather", "x i", "y");
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[3, 1]", 12, 4, 8);

  begin_counting_rows();
  add_node("EyeLike", "x", "y");
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[3, 1]", 1, 0, 0);

  begin_counting_rows();
  ADD_INTS("shape", "3", 0, 1, 1);
  add_node("Reshape", "x shape", "image");
  set_list_of_one(add_node("MaxPool", "image", "top y"), "kernel_shape", 1);
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_I64, "[3, 1, 1]", 0, 1, 2);

  WRITE_NPZ({"x", "f4", {2, {40, 1}}, INGOT_F32, (float[40]){0}});
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "rows 1");
  ADD_INTS("first", "1", 0);
  ADD_INTS("last", "1", 39);
  add_node("Slice", "x first last", "y");
  run("auto", "");
  assert_member("y", ELEMENT_F32, "[39, 1]", (double[39]){0});
  assert_contains(succeed("ingot build m.onnx --shape 40,1 -o m && cat m/m.h"), "M_OUTPUT_SIZE 39");
  refuse(1, "as Slice crops it", "ingot build m.onnx -o m");
}

static void padding_is_neither_counted_nor_checked(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", ONNX_INT64, "4");
  ADD_INTS("twelve", "", 12);
  add_node("NonZero", "x", "places");
  add_node("Gather", "x places", "kept");
  add_node("Div", "twelve kept", "y");
  WRITE_NPZ({"x", "i8", {1, {4}}, FLOATS(0, 3, 0, 4)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_I64, "[1, 2]", 4, 3);

  begin_model(17, "y");
  add_input("x", ONNX_INT64, "4");
  ADD_INTS("one", "", 1);
  add_node("NonZero", "x", "places");
  add_node("Shape", "places", "extents");
  add_node("Expand", "one extents", "ones");
  add_node("ReduceSum", "ones", "count");
  add_node("Add", "places count", "y");
  save_model("m.onnx");
  refuse(1, "counts the rows of NonZero", "ingot check m.onnx");
}

static void an_only_array_is_not_given_to_another_input(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("mask", ONNX_FLOAT, "batch 1");
  add_input("ids", ONNX_FLOAT, "batch 1");
  add_node("Mul", "mask ids", "y");
  save_model("m.onnx");
  WRITE_NPZ({"ids", "f4", {2, {1, 1}}, FLOATS(3)});
  refuse(1, "it has no array 'mask'", "ingot run m.onnx --input in.npz");
}

static void a_counter_bounds_a_loop_that_may_stop_sooner(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "1");
  ADD_INTS("three", "", 3);
  ADD_FLOATS("most", "", 100);
  add_node("Equal", "three three", "yes");
  begin_graph(add_node("Loop", "_ yes x", "y"), "body", "i go s", "on t");
  add_node("Add", "s s", "t");
  set_int(add_node("ReduceMax", "t", "top"), "keepdims", 0);
  add_node("Less", "top most", "is_small");
  add_node("Less", "i three", "is_early");
  add_node("And", "is_small is_early", "on");
  end_graph();
  WRITE_NPZ({"x", "f4", {2, {2, 1}}, FLOATS(1, 30)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[2]", 16, 120);
}

static void only_the_branch_that_is_taken_trains_and_so_does_a_weight_in_its_condition(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "batch 1");
  ADD_FLOATS("w", "1 1", -1);
  ADD_FLOATS("zero", "", 0);
  add_node("MatMul", "x w", "h");
  add_node("Greater", "w zero", "is_positive");
  OnnxNode *choice = add_node("If", "is_positive", "y");
  begin_graph(choice, "then_branch", "", "a");
  add_node("Sqrt", "h", "a");
  end_graph();
  begin_graph(choice, "else_branch", "", "b");
  add_node("Neg", "h", "b");
  end_graph();
  save_model("m.onnx");
  WRITE_FLOATS("x.npy", "(1, 1)", 1);
  WRITE_FLOATS("y.npy", "(1, 1)", 3);
  succeed(
      "ingot train m.onnx --input x.npy --target y.npy -D loss=mse -D optimizer=sgd --lr 0.25 --steps 1 --save w.st");
  assert_string_equal(succeed("ingot run m.onnx --weights w.st --input x.npy"), "2\n");
}

static void a_quantized_lstm_has_its_weights_scaled(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "1 1 1");
  add_initializer("w", ONNX_INT8, "1 1 4", (int8_t[]){3, 3, 3, 3}, 4);
  add_initializer("zero", ONNX_INT8, "1", (int8_t[]){1}, 1);
  ADD_FLOATS("scale", "1", 0.5f);
  add_node("com.microsoft:DynamicQuantizeLSTM", "x w w _ _ _ _ _ scale zero scale zero", "y");
  WRITE_NPZ({"x", "f4", {3, {1, 1, 1}}, FLOATS(1)});
  run("auto", "");
  ASSERT_MEMBER("y", ELEMENT_F32, "[1, 1, 1, 1]", 0.3696064); /* sigmoid(1) tanh(sigmoid(1) tanh(1)) */
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_scalar_chooses_a_branch_from_an_array_a_setting_or_each_call),
      FOLDER_TEST(axes_of_one_name_take_their_own_sizes),
      FOLDER_TEST(loops_count_stop_and_fill_sequences),
      FOLDER_TEST(a_function_reads_external_data),
      FOLDER_TEST(a_state_goes_from_call_to_call_until_a_reset),
      FOLDER_TEST(a_varying_number_of_rows_is_padded_and_counted),
      FOLDER_TEST(halves_and_doubles_compute_as_floats_and_train),
      FOLDER_TEST(an_empty_past_is_compiled_in),
      FOLDER_TEST(rows_that_depend_on_their_number_or_each_other_are_one_call),
      FOLDER_TEST(a_branch_on_the_number_of_rows_is_seen_without_an_array),
      FOLDER_TEST(padding_is_neither_counted_nor_checked),
      FOLDER_TEST(an_only_array_is_not_given_to_another_input),
      FOLDER_TEST(a_counter_bounds_a_loop_that_may_stop_sooner),
      FOLDER_TEST(only_the_branch_that_is_taken_trains_and_so_does_a_weight_in_its_condition),
      FOLDER_TEST(a_quantized_lstm_has_its_weights_scaled),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
