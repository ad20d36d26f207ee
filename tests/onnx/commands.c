/* ONNX files given to the command and to scripts. The expected numbers are worked out by hand. */
#include "cli/harness.h"
#include "onnx/builder.h"
#include "script/script.h"

#include <stdio.h>
#include <string.h>

/* y = relu(x W' + b) / 2, which takes the rows of x.npy to DENSE_OUTPUT. */
static OnnxTensor *build_dense(const char *input_shape) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, input_shape);
  OnnxTensor *weight = ADD_FLOATS("fc.weight", "2 2", 1, 2, 3, -4);
  ADD_FLOATS("onnx::bias/0", "2", 1, 2);
  ADD_FLOATS("half", "", 0.5f);
  set_int(add_node("Gemm", "x fc.weight onnx::bias/0", "sum"), "transB", 1);
  add_node("Relu", "sum", "positive");
  add_node("Mul", "positive half", "y");
  save_model("m.onnx");
  WRITE_FLOATS("x.npy", "(2, 2)", 1, 0, 1, 2);
  return weight;
}

static const char DENSE_OUTPUT[] = "1,2.5\n3,0\n";

static void write_script(const char *fields) {
  char text[1024];
  snprintf(text, sizeof text, "local nn = require 'ingot.nn'\nreturn nn.model { input = nn.float { 2 }, %s }", fields);
  write_text("m.lua", text);
}

static void a_file_runs_in_place_of_a_script(void **state) {
  (void)state;
  build_dense("batch 2");
  for (const char *const *engine = engines; *engine; engine++)
    assert_string_equal(succeed("ingot run m.onnx --input x.npy --batch 3 --engine %s", *engine), DENSE_OUTPUT);
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --weight-type bf16"), DENSE_OUTPUT);
  assert_contains(succeed("ingot check m.onnx"), "m: batch 1");
  assert_contains(succeed("ingot bench m.onnx --mode predict --seconds 0.001 --json"), "median_us");
  WRITE_FLOATS("t.npy", "(2, 2)", 1, 2.5f, 1, 0);
  assert_close(json_field(succeed("ingot eval m.onnx -D loss=mse --input x.npy --target t.npy --json"), 0, "loss"), 1);
  refuse(1, "-D loss=", "ingot train m.onnx --input x.npy --target t.npy");
  refuse(1, "-D loss=", "ingot eval m.onnx --input x.npy --target t.npy");
}

static void a_fixed_batch_is_the_default_and_the_only_one(void **state) {
  (void)state;
  build_dense("1 2");
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --batch 1"), DENSE_OUTPUT);
  refuse(1, "'x' is [1, 2], but got [2, 2]: use that batch", "ingot run m.onnx --input x.npy --batch 2");
  build_dense("2 2");
  assert_contains(succeed("ingot check m.onnx"), "batch 2");
}

static void defines_fix_dimensions_and_names_become_keys(void **state) {
  (void)state;
  begin_model(17, "sum:0 int");
  add_input("a.1", ONNX_FLOAT, "batch width");
  add_input("7", ONNX_INT64, "batch _");
  set_int(add_node("Cast", "7", "b"), "to", ONNX_FLOAT);
  add_node("Add", "a.1 b", "sum:0");
  add_node("Neg", "7", "int");
  save_model("m.onnx");
  WRITE_FLOATS("a.npy", "(1, 2)", 1, 2);
  WRITE_INTS("b.npy", "(1, 1)", 5);
  refuse(1, "fix them with --shape a_1=1,N --shape x7=1,N", "ingot check m.onnx");
  assert_string_equal(succeed("ingot run m.onnx --input a.1=a.npy --input 7=b.npy"), "int_=-5 sum_0=6,7\n");
  assert_string_equal(succeed("ingot run m.onnx -D width=2 -D x7_1=1 --input a_1=a.npy --input x7=b.npy"),
                      "int_=-5 sum_0=6,7\n");
}

/* The gradient of the first row's mean square error is 1/2 and 5/4 at the two sums. */
static void training_moves_the_initializers_but_not_a_scalar(void **state) {
  (void)state;
  build_dense("batch 2");
  WRITE_FLOATS("t.npy", "(2, 2)", 0, 0, 0, 0);
  const char *const options = "--input x.npy --target t.npy --steps 1 --no-shuffle --lr 1 --save w.safetensors";
  succeed("ingot train m.onnx -D loss=mse -D optimizer=sgd %s", options);
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --weights w.safetensors"), "0.5,1.25\n2.5,0\n");
  assert_string_equal(succeed("grep -ao 'fc.weight\\|onnx::bias/0\\|half' w.safetensors"), "fc.weight\nonnx::bias/0\n");

  write_script("net = nn.onnx('m.onnx', { frozen = { 'bias' } }), loss = nn.mse(), optimizer = nn.sgd {}");
  succeed("ingot train m.lua %s", options);
  assert_string_equal(succeed("ingot run m.lua --input x.npy --weights w.safetensors"), "0.75,1.875\n2.75,0\n");
  write_script("net = nn.onnx('m.onnx', { frozen = { 'bais' } })");
  refuse(1, "no initializer matches the pattern \"bais\"", "ingot check m.lua");
}

/* The sums of the first row are 2 and 5, so the gradient of the head's weight is 4 and 25. */
static void a_frozen_body_takes_a_new_head(void **state) {
  (void)state;
  build_dense("batch 2");
  add_node("Unheard", "y", "ignored");
  save_model("m.onnx");
  write_script("loss = nn.mse(), optimizer = nn.sgd { lr = 1 }, net = nn.module {"
               "  body = nn.frozen(nn.onnx('m.onnx', { outputs = { 'sum' } })), gain = nn.parameter({ 2 }, 1),"
               "  forward = function(self, x) return self.body { x = x } * self.gain end }");
  WRITE_FLOATS("t.npy", "(2, 2)", 0, 0, 0, 0);
  assert_string_equal(succeed("ingot run m.lua --input x.npy"), "2,5\n6,-3\n");
  succeed("ingot train m.lua --input x.npy --target t.npy --steps 1 --no-shuffle --save w.safetensors");
  assert_string_equal(succeed("ingot run m.lua --input x.npy --weights w.safetensors"), "-6,-120\n-18,72\n");
  succeed("grep -aq body.fc.weight w.safetensors");
}

static void generated_code_gets_its_weights_embedded_or_from_a_file(void **state) {
  (void)state;
  build_dense("batch 2");
  write_text("main.c", "#include \"m.h\"\n#include <stdio.h>\n"
                       "static m_params params; static m_workspace work;\n"
                       "int main(void) {\n"
                       "  float x[] = {1, 0}, y[2], z[2];\n"
                       "  m_init(&params, 1);\n"
                       "  m_predict(&params, &work, x, y, 1);\n"
                       "  ingot_clear(&params, sizeof params);\n"
                       "  if (m_load(&params, \"w.safetensors\", NULL)) return 1;\n"
                       "  m_predict(&params, &work, x, z, 1);\n"
                       "  printf(\"%g %g %g %g\", y[0], y[1], z[0], z[1]);\n"
                       "}\n");
  succeed("ingot build m.onnx -D loss=mse -o out --arch portable --embed --save w.safetensors");
  assert_string_equal(succeed("cc main.c out/*.c -I out -lm -lpthread && ./a.out"), "1 2.5 1 2.5");
  succeed("ingot build m.onnx -D loss=mse -o bare --arch portable");
  assert_contains(shell("cc main.c bare/*.c -I bare -lm -lpthread 2>&1").output, "m_init");
  refuse(1, "also reads this file", "ingot build m.onnx --save m.onnx");
}

static void shape_arithmetic_is_done_at_import(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "batch 2 3");
  add_input("zero", ONNX_INT64, "1");
  ADD_INTS("zero", "1", 0);
  ADD_INTS("last", "1", -1);
  ADD_INTS("least", "1", INT64_MIN);
  ADD_INTS("large", "1", 1LL << 40);
  add_node("Shape", "x", "shape");
  add_node("Gather", "shape zero", "rows");
  add_node("Mul", "rows large", "many");
  add_node("Div", "many large", "again");
  set_int(add_node("Concat", "again last", "flat"), "axis", 0);
  add_node("Reshape", "x flat", "row");
  add_node("Slice", "row large least last last", "y");
  save_model("m.onnx");
  WRITE_FLOATS("x.npy", "(2, 6)", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --batch 2"), "6,5,4,3,2,1\n12,11,10,9,8,7\n");

  begin_model(17, "y");
  add_input("x", ONNX_INT64, "batch 1");
  ADD_INTS("large", "1", 1LL << 40);
  add_node("Add", "x large", "y");
  save_model("m.onnx");
  refuse(1, "m.onnx: net.y (Add): the int64 1099511627776 is not supported", "ingot check m.onnx");
}

static void functions_are_inlined_with_their_attributes_and_omitted_inputs(void **state) {
  (void)state;
  begin_model(18, "y");
  add_input("x", ONNX_FLOAT, "batch 2");
  ADD_FLOATS("three", "", 3);
  begin_function("Leak", "x most", "y", "slope", 0.5f);
  set_float(add_node("LeakyRelu", "x", "inner"), "alpha", 0)->ref_attr_name = "slope";
  add_node("Clip", "inner _ most", "y");
  end_function();
  add_node("local:Leak", "x", "once");
  set_float(add_node("local:Leak", "once three", "y"), "slope", 0.25f);
  save_model("m.onnx");
  WRITE_FLOATS("x.npy", "(1, 2)", -8, 5);
  assert_string_equal(succeed("ingot run m.onnx --input x.npy"), "-1,3\n");

  begin_function("Again", "x", "y", "unused", 0);
  add_node("local:Again", "x", "y");
  end_function();
  add_node("local:Again", "x", "z");
  save_model("m.onnx");
  refuse(1, "nested more than 50 deep", "ingot check m.onnx");
}

static void external_data_comes_only_from_the_models_folder(void **state) {
  (void)state;
  OnnxTensor *weight = build_dense("batch 2");
  WRITE_FLOATS("outside.npy", "(4,)", 1, 2, 3, -4);
  succeed(
      "mkdir in && (printf 123; tail -c 16 outside.npy) > in/data && cp in/data outside && ln -s ../outside in/link");
  make_external(weight, "data", "3");
  save_model("in/m.onnx");
  assert_string_equal(succeed("ingot run in/m.onnx --input x.npy"), DENSE_OUTPUT);
  succeed("mkdir cache && ln -s ../in/m.onnx ../in/data cache");
  assert_string_equal(succeed("ingot run cache/m.onnx --input x.npy"), DENSE_OUTPUT);
  refuse(1, "also reads this file", "ingot build in/m.onnx --save in/data");

  const char *const faults[][3] = {{"../outside", "3", "outside the model's folder"},
                                   {"link", "3", "outside the model's folder"},
                                   {"/data", "3", "outside the model's folder"},
                                   {"absent", "3", "the tensor 'fc.weight': cannot read in/absent"},
                                   {"data", "4", "in/data is truncated"},
                                   {"data", "-1", "not a number"}};
  for (int i = 0; i < COUNT_OF(faults); i++) {
    make_external(weight, faults[i][0], faults[i][1]);
    save_model("in/m.onnx");
    refuse(1, faults[i][2], "ingot check in/m.onnx");
  }
}

static void one_message_lists_all_that_is_lacking(void **state) {
  (void)state;
  begin_model(17, "y");
  add_input("x", 4, "batch 2");
  add_node("Unique", "x", "a");
  add_node("com.example:Fused", "a", "b");
  set_int(add_node("Relu", "b", "c"), "leak", 1);
  add_node("Unique", "c", "d");
  add_node("Det", "d", "y");
  save_model("m.onnx");
  refuse(
      1,
      "m.onnx: not supported: the operators Det, Unique, com.example.Fused; the attribute Relu.leak; the type uint16",
      "ingot check m.onnx");
}

static void a_malformed_file_is_an_error(void **state) {
  (void)state;
  refuse(1, "m.onnx: No such file", "ingot check m.onnx");
  write_text("m.onnx", "version https://git-lfs");
  refuse(1, "m.onnx: not an ONNX file", "ingot check m.onnx");
  build_dense("batch 2")->dims[0] = 3;
  save_model("m.onnx");
  refuse(1, "the tensor 'fc.weight': it has 16 bytes, but its shape needs 24", "ingot check m.onnx");
  build_dense("batch 2");
  add_node("Relu", "later", "z");
  save_model("m.onnx");
  refuse(1, "'later' is used before it is defined", "ingot check m.onnx");
  write_script("net = nn.onnx 'm.onnx'");
  refuse(1, "m.lua:2: nn.onnx: m.onnx: malformed", "ingot check m.lua");
}

/* A graph, a node and an attribute that holds a graph, each the first field of the one before. */
static void endless_nesting_is_an_error(void **state) {
  (void)state;
  enum { LEVELS = 90000, HEADER = 4 };
  FILE *file = fopen("m.onnx", "wb");
  assert_non_null(file);
  for (int level = 0; level < LEVELS; level++) {
    int field = level == 0 ? 7 : (int[]){6, 1, 5}[level % 3], size = HEADER * (LEVELS - 1 - level);
    fwrite((uint8_t[]){field << 3 | 2, (size & 127) | 128, (size >> 7 & 127) | 128, size >> 14}, 1, HEADER, file);
  }
  assert_int_equal(fclose(file), 0);
  refuse(1, "nested too deeply", "ingot check m.onnx");
}

/* A changed byte may leave a valid model, but no error may be the importer's own. */
static void every_truncation_is_refused_and_no_damage_breaks_the_importer(void **state) {
  (void)state;
  build_dense("batch 2");
  size_t size = save_model("m.onnx");
  char bytes[512];
  FILE *file = fopen("m.onnx", "rb");
  assert_non_null(file);
  assert_int_equal(fread(bytes, 1, sizeof bytes, file), size);
  fclose(file);
  for (size_t round = 0; round < 2 * size; round++) {
    size_t place = round / 2;
    bool cut = round % 2;
    file = fopen("bad.onnx", "wb");
    assert_non_null(file);
    for (size_t i = 0; i < (cut ? place : size); i++)
      fputc(i == place ? bytes[i] ^ 1 << place % 5 : bytes[i], file);
    assert_int_equal(fclose(file), 0);
    ingot_error error;
    Script *script = ingot_script_open("bad.onnx", NULL, &error);
    assert_false(cut && script);
    if (!script && (strncmp(error.message, "bad.onnx: ", 10) != 0 || strstr(error.message, ".lua")))
      fail_msg("byte %zu: %s", place, error.message);
    ingot_script_close(script);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_file_runs_in_place_of_a_script),
      FOLDER_TEST(a_fixed_batch_is_the_default_and_the_only_one),
      FOLDER_TEST(defines_fix_dimensions_and_names_become_keys),
      FOLDER_TEST(training_moves_the_initializers_but_not_a_scalar),
      FOLDER_TEST(a_frozen_body_takes_a_new_head),
      FOLDER_TEST(generated_code_gets_its_weights_embedded_or_from_a_file),
      FOLDER_TEST(shape_arithmetic_is_done_at_import),
      FOLDER_TEST(functions_are_inlined_with_their_attributes_and_omitted_inputs),
      FOLDER_TEST(external_data_comes_only_from_the_models_folder),
      FOLDER_TEST(one_message_lists_all_that_is_lacking),
      FOLDER_TEST(a_malformed_file_is_an_error),
      FOLDER_TEST(endless_nesting_is_an_error),
      FOLDER_TEST(every_truncation_is_refused_and_no_damage_breaks_the_importer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
