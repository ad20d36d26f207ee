/* Which tensors of an ONNX file train. Each model takes one step of SGD at a rate of 1 towards zero, on a row of two
 * numbers, so the gradient at its output is that output. The expected numbers are worked out by hand. */
#include "cli/harness.h"
#include "onnx/builder.h"

#include <string.h>

#define TRAIN "ingot train m.onnx -D loss=mse -D optimizer=sgd --lr 1 --steps 1 --input x.npy --target t.npy"

static void begin(const char *producer) {
  begin_model(17, "y");
  set_producer(producer);
  add_input("x", ONNX_FLOAT, "batch 2");
  WRITE_FLOATS("x.npy", "(1, 2)", 1, 2);
  WRITE_FLOATS("t.npy", "(1, 2)", 0, 0);
}

static const char *after_a_step(const char *answers) {
  succeed(TRAIN " %s --save w", answers);
  return succeed("ingot run m.onnx --input x.npy --weights w");
}

/* y = (x + shift) * gain, which is 2, 3. The gradients are 2, 3 for the shift and 4, 9 for the gain. */
static void build_affine(const char *shift, const char *gain, const char *nodes[2]) {
  begin("pytorch");
  ADD_FLOATS(shift, "2", 1, 1);
  ADD_FLOATS(gain, "2", 1, 1);
  add_node("Add", nodes[0], "h");
  add_node("Mul", nodes[1], "y");
  save_model("m.onnx");
}

static void build_unnamed_affine(void) {
  build_affine("shift", "gain", (const char *[]){"x shift", "h gain"});
}

static const char GAIN_TRAINED[] = "-6,-24\n";

static void the_exporters_marks_tell_buffers_from_parameters(void **state) {
  (void)state;
  build_unnamed_affine();
  mark_role("shift", "BUFFER");
  mark_role("gain", "PARAMETER");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), GAIN_TRAINED);
}

static void only_training_asks_for_roles_that_the_file_does_not_give(void **state) {
  (void)state;
  build_unnamed_affine();
  assert_string_equal(succeed("ingot run m.onnx -D loss=mse --input x.npy"), "2,3\n");
  succeed("ingot eval m.onnx -D loss=mse --input x.npy --target t.npy");
  refuse(1, "Say -D trained=shift,gain or -D frozen=shift,gain", TRAIN);
  refuse(1, "should 'shift' train", TRAIN " -D trained=gain");
  refuse(1, "no initializer matches -D frozen=shfit", TRAIN " -D frozen=shfit");
  refuse(1, "there is nothing to train", TRAIN " -D 'frozen=*'");
  assert_string_equal(after_a_step("-D trained=gain -D frozen=shift"), GAIN_TRAINED);
  after_a_step("-D 'trained=*'");
  assert_string_equal(succeed("ingot run m.onnx --input t.npy --weights w"), "3,16\n");

  write_text("m.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { input = nn.float { 2 }, loss = nn.mse(), optimizer = nn.sgd { lr = 1 },\n"
             "  net = nn.onnx('m.onnx', { frozen = { 'shift' }, trained = { nn.args { of = 'gain' }.of } }) }");
  refuse(1, "nn.onnx's trained = { \"^gain$\" }", "ingot train m.lua -D of=shift --input x.npy --target t.npy");
  succeed("ingot train m.lua --steps 1 --input x.npy --target t.npy --save w");
  assert_string_equal(succeed("ingot run m.lua --input x.npy --weights w"), GAIN_TRAINED);
}

static void the_mean_of_an_input_is_a_buffer(void **state) {
  (void)state;
  begin("pytorch");
  ADD_FLOATS("mean", "2", -1, -1);
  ADD_FLOATS("norm.weight", "2", 1, 1);
  add_node("Sub", "x mean", "h");
  add_node("Mul", "h norm.weight", "y");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), GAIN_TRAINED);
}

/* y is 1, 2, so the scalar's gradient is 5. */
static void a_learned_scalar_trains(void **state) {
  (void)state;
  begin("pytorch");
  ADD_FLOATS("scale", "", 1);
  mark_role("scale", "PARAMETER");
  add_node("Mul", "x scale", "y");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "-4,-8\n");
}

/* y = x * first * second. Each has the gradient 1, 4; as one tensor they would have twice that. */
static void build_merged(void) {
  begin("pytorch");
  ADD_FLOATS("first.weight", "2", 1, 1);
  add_node("Identity", "first.weight", "second.weight");
  add_node("Mul", "x first.weight", "h");
  add_node("Mul", "h second.weight", "y");
  save_model("m.onnx");
}

static void tensors_that_an_exporter_has_merged_train_apart(void **state) {
  (void)state;
  build_merged();
  assert_string_equal(after_a_step(""), "0,18\n");
  assert_string_equal(after_a_step("-D frozen=second.weight"), "0,-6\n");
  assert_string_equal(shell("ingot check m.onnx -D loss=mse").errors, "");
}

/* y = x W' W, with W stored twice. It is 5, 0, and the two gradients add up to [[10, 10], [20, 20]]. */
static void a_weight_and_its_transposed_copy_stay_tied(void **state) {
  (void)state;
  begin("pytorch");
  ADD_FLOATS("table.weight", "2 2", 1, 0, 2, 0);
  ADD_FLOATS("onnx::MatMul_7", "2 2", 1, 2, 0, 0);
  add_node("MatMul", "x onnx::MatMul_7", "h");
  add_node("MatMul", "h table.weight", "y");
  save_model("m.onnx");
  assert_string_equal(succeed("ingot run m.onnx --input x.npy"), "5,0\n");
  assert_string_equal(after_a_step(""), "1305,1450\n");
}

/* y = x W + b, which is 2, 3. */
static void weights_that_are_constant_nodes_train(void **state) {
  (void)state;
  begin("PaddlePaddle");
  ADD_FLOATS("linear_0.w_0", "2 2", 1, 0, 0, 1);
  make_constant();
  ADD_FLOATS("linear_0.b_0", "2", 1, 1);
  make_constant();
  add_node("MatMul", "x linear_0.w_0", "h");
  add_node("Add", "h linear_0.b_0", "y");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "-10,-15\n");
}

/* Saves a file with one tensor, which a model of one product has trained from 1, 1 to 0, -3. */
static void save_one_tensor(void) {
  begin("pytorch");
  ADD_FLOATS("first.weight", "2", 1, 1);
  add_node("Mul", "x first.weight", "y");
  save_model("m.onnx");
  succeed(TRAIN " --save w");
}

static void a_file_with_merged_tensors_gives_each_part_their_value(void **state) {
  (void)state;
  save_one_tensor();
  build_merged();
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --weights w"), "0,18\n");
  write_text("main.c",
             "#include \"m.h\"\n#include <stdio.h>\n"
             "static m_params params; static m_workspace work;\n"
             "int main(void) {\n"
             "  float x[] = {1, 2}, y[2];\n"
             "  ingot_section section = {m_params_table(), &params, \"\"};\n"
             "  if (ingot_load_file(\"w\", &section, 1, &(ingot_load_options){.partial = 1}, NULL)) return 1;\n"
             "  m_predict(&params, &work, x, y, 1);\n"
             "  printf(\"%g %g\", y[0], y[1]);\n"
             "}\n");
  succeed("ingot build m.onnx -o out --arch portable");
  assert_string_equal(succeed("cc main.c out/*.c -I out -lm -lpthread && ./a.out"), "0 18");
}

static void a_file_without_a_learned_scalar_leaves_it_its_first_value(void **state) {
  (void)state;
  save_one_tensor();
  begin("pytorch");
  ADD_FLOATS("first.weight", "2", 1, 1);
  ADD_FLOATS("scale", "", 3);
  add_node("Mul", "x first.weight", "h");
  add_node("Mul", "h scale", "y");
  save_model("m.onnx");
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --weights w"), "0,-18\n");
}

static void a_checkpoint_resumes_when_other_tensors_train(void **state) {
  (void)state;
  const char *const train = "ingot train m.onnx -D loss=mse --input x.npy --target t.npy --checkpoint c --save w";
  build_unnamed_affine();
  succeed("%s --steps 1 -D 'trained=*'", train);
  const char *predicted = succeed("ingot run m.onnx --input x.npy --weights w");
  succeed("rm w && %s --steps 1 --resume -D trained=gain -D frozen=shift", train);
  assert_string_equal(succeed("ingot run m.onnx --input x.npy --weights w"), predicted);
}

static void long_names_are_abbreviated_and_kept_apart(void **state) {
  (void)state;
  char shift[300] = "", gain[300] = "", first[310] = "x ", second[310] = "h ";
  memset(shift, 'n', 250);
  memset(gain, 'n', 251);
  memcpy(first + 2, shift, 250);
  memcpy(second + 2, gain, 251);
  build_affine(shift, gain, (const char *[]){first, second});
  mark_role(shift, "BUFFER");
  mark_role(gain, "PARAMETER");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), GAIN_TRAINED);
}

static void a_dropped_factor_is_asked_about_whatever_its_name(void **state) {
  (void)state;
  begin("pytorch");
  set_signature("p_skip_weight: PARAMETER target='skip_weight'\np_gain: PARAMETER target='gain'\nx: USER_INPUT");
  ADD_FLOATS("gain", "2", 1, 1);
  mark_call(add_node("Mul", "x gain", "y"), "y", "mul", "%mul, %p_gain");
  save_model("m.onnx");
  refuse(1, "the exporter dropped 'skip_weight'", TRAIN);
  assert_string_equal(after_a_step("-D frozen=skip_weight"), "0,-6\n");
}

static void a_bias_that_its_call_has_lost_is_asked_about(void **state) {
  (void)state;
  begin("pytorch");
  set_signature("p_weight: PARAMETER target='weight'\np_bias: PARAMETER target='bias'\nx: USER_INPUT");
  ADD_FLOATS("weight", "2 2", 1, 0, 0, 1);
  mark_call(add_node("MatMul", "x weight", "y"), "y", "linear", "%x, %p_weight, %p_bias");
  save_model("m.onnx");
  refuse(1, "the exporter dropped 'bias'", TRAIN);
}

/* y = x W + 0, which is 1, 2. The step takes 5, 10 from it by the weight and 1, 2 by the bias. */
static void the_zero_bias_of_a_folded_norm_is_put_back(void **state) {
  (void)state;
  begin("pytorch");
  set_signature("p_a: PARAMETER target='fc.weight'\np_b: PARAMETER target='norm.weight'\n"
                "p_c: PARAMETER target='norm.bias'\nb_d: BUFFER target='norm.running_mean'\nx: USER_INPUT");
  ADD_FLOATS("fc.weight", "2 2", 1, 0, 0, 1);
  add_node("Gemm", "x fc.weight", "y");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "-5,-10\n");
}

/* h = x * gain, which is 1, 2. */
static void begin_with_gain(void) {
  begin("pytorch");
  set_signature("p_gain: PARAMETER target='gain'\nx: USER_INPUT");
  ADD_FLOATS("gain", "2", 1, 1);
  mark_call(add_node("Mul", "x gain", "h"), "h", "mul", "%x, %p_gain");
}

/* y = h + h.detach(), which is 2, 4. The gain's gradient is 2, 8, where it would be twice that. */
static void no_gradient_passes_a_detach(void **state) {
  (void)state;
  begin_with_gain();
  mark_call(add_node("Add", "h h", "y"), "y", "add", "%h, %detach");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "-2,-28\n");

  begin_with_gain();
  mark_call(add_node("Identity", "h", "detach"), "detach", "detach", "%h");
  mark_call(add_node("Identity", "detach", "clone"), "clone", "clone", "%detach");
  mark_call(add_node("Add", "h clone", "y"), "y", "add", "%h, %clone");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "-2,-28\n");
}

static void a_detach_that_cannot_be_placed_stops_training(void **state) {
  (void)state;
  begin_with_gain();
  mark_call(add_node("Sum", "h h", "y"), "y", "other", "%h, %detach");
  save_model("m.onnx");
  assert_string_equal(succeed("ingot run m.onnx --input x.npy"), "2,4\n");
  refuse(1, "the exporter dropped a detach() before 'y'", TRAIN);
}

/* The rows 1 and 2 of a table are 3 and 4, and each has itself as its gradient. */
static void the_padding_row_of_an_embedding_stays(void **state) {
  (void)state;
  begin("pytorch");
  set_signature("p_table: PARAMETER target='table'\nx: USER_INPUT");
  ADD_FLOATS("table", "3 1", 2, 3, 4);
  set_int(add_node("Cast", "x", "ids"), "to", ONNX_INT64);
  mark_call(add_node("Gather", "table ids", "rows"), "rows", "embedding", "%p_table, %ids, 1");
  add_node("Flatten", "rows", "y");
  save_model("m.onnx");
  assert_string_equal(after_a_step(""), "3,0\n");
}

/* A linear layer's Gemm reads its weight by name, so this is something else: a masked weight, or a buffer. */
static void a_gemm_weight_that_the_older_exporter_computed_is_asked_about(void **state) {
  (void)state;
  begin("pytorch");
  ADD_FLOATS("onnx::Gemm_6", "2 2", 1, 0, 0, 1);
  add_node("Gemm", "x onnx::Gemm_6", "y");
  save_model("m.onnx");
  refuse(1, "do_constant_folding=False", TRAIN);
  assert_string_equal(after_a_step("-D 'trained=*'"), "-4,-8\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_exporters_marks_tell_buffers_from_parameters),
      FOLDER_TEST(only_training_asks_for_roles_that_the_file_does_not_give),
      FOLDER_TEST(the_mean_of_an_input_is_a_buffer),
      FOLDER_TEST(a_learned_scalar_trains),
      FOLDER_TEST(tensors_that_an_exporter_has_merged_train_apart),
      FOLDER_TEST(a_weight_and_its_transposed_copy_stay_tied),
      FOLDER_TEST(weights_that_are_constant_nodes_train),
      FOLDER_TEST(a_file_with_merged_tensors_gives_each_part_their_value),
      FOLDER_TEST(a_file_without_a_learned_scalar_leaves_it_its_first_value),
      FOLDER_TEST(a_checkpoint_resumes_when_other_tensors_train),
      FOLDER_TEST(long_names_are_abbreviated_and_kept_apart),
      FOLDER_TEST(a_dropped_factor_is_asked_about_whatever_its_name),
      FOLDER_TEST(a_bias_that_its_call_has_lost_is_asked_about),
      FOLDER_TEST(the_zero_bias_of_a_folded_norm_is_put_back),
      FOLDER_TEST(no_gradient_passes_a_detach),
      FOLDER_TEST(a_detach_that_cannot_be_placed_stops_training),
      FOLDER_TEST(the_padding_row_of_an_embedding_stays),
      FOLDER_TEST(a_gemm_weight_that_the_older_exporter_computed_is_asked_about),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
