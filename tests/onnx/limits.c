/* Small ONNX files that ask for much work, or for impossible things, are refused by name. */
#include "cli/harness.h"
#include "onnx/samples.h"
#include "script/script.h"

#include <stdio.h>
#include <string.h>

static void refuse_file(const char *words) {
  ingot_error error;
  assert_null(ingot_script_open("m.onnx", &(ScriptOptions){.instruction_limit = 200000000}, &error));
  if (!strstr(error.message, words)) fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

static void refuse_model(const char *words) {
  save_model("m.onnx");
  refuse_file(words);
}

static void begin_with_input(const char *shape) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, shape);
}

/* Each time, the nodes so far are copied to make room for one more. */
static void a_graph_that_is_given_again_and_again_is_refused(void **state) {
  (void)state;
  FILE *file = fopen("m.onnx", "wb");
  assert_non_null(file);
  for (int i = 0; i < 20000; i++)
    fwrite((uint8_t[]){7 << 3 | 2, 2, 1 << 3 | 2, 0}, 1, 4, file);
  assert_int_equal(fclose(file), 0);
  refuse_file("malformed: it decodes to more than 256 MiB and 64 times its size");
}

static void a_function_that_calls_itself_is_refused(void **state) {
  (void)state;
  begin_with_input("batch 2");
  begin_function("Again", "a", "b", "unused", 0);
  add_node("local:Again", "a", "b");
  end_function();
  add_node("local:Again", "x", "y");
  refuse_model("nested more than 50 deep");
}

static void an_axis_that_is_listed_at_import_has_a_limit(void **state) {
  (void)state;
  begin_with_input("1 2");
  ADD_FLOATS("scales", "2", 1, 1e8F);
  add_node("Resize", "x _ scales", "y");
  refuse_model("an axis of more than 1048576 elements is not supported");
  begin_with_input("1 100000000");
  ADD_INTS("first", "", 0);
  set_int(add_node("SplitToSequence", "x", "pieces"), "axis", 1);
  add_node("SequenceAt", "pieces first", "y");
  refuse_model("a split into more than 65536 pieces is not supported");
}

static void loops_and_sequences_have_limits(void **state) {
  (void)state;
  build_counted_loop((1 << 20) + 1);
  refuse_model("a loop that may take more than 1048576 steps is not supported");
  build_stopping_loop(INT64_MAX);
  refuse_model("a loop that may take more than 1048576 steps is not supported");
  build_sequence_loop(70000);
  refuse_model("writing loops out to more than 100000 nodes is not supported");
  begin_with_input("1 65536");
  ADD_INTS("first", "", 0);
  set_int(add_node("SplitToSequence", "x", "pieces"), "axis", 1);
  add_node("SequenceInsert", "pieces x", "more");
  add_node("SequenceAt", "more first", "y");
  refuse_model("a sequence of more than 65536 tensors is not supported");
}

static void nodes_in_a_circle_are_refused(void **state) {
  (void)state;
  begin_with_input("1 2");
  add_node("Add", "x b", "y");
  add_node("Neg", "y", "b");
  refuse_model("'y' is used before it is defined");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_graph_that_is_given_again_and_again_is_refused),
      FOLDER_TEST(a_function_that_calls_itself_is_refused),
      FOLDER_TEST(an_axis_that_is_listed_at_import_has_a_limit),
      FOLDER_TEST(loops_and_sequences_have_limits),
      FOLDER_TEST(nodes_in_a_circle_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
