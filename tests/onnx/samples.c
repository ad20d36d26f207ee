#include "onnx/samples.h"

void build_branch(void) {
  begin_model(17, "y");
  add_input("x:0", ONNX_FLOAT, "batch 2");
  add_input("at", ONNX_INT64, "");
  OnnxNode *branch = add_node("If", "is_inside", "y"); /* before what it reads */
  begin_graph(branch, "then_branch", "", "sum");
  ADD_FLOATS("table", "2", 10, 20);
  add_node("Gather", "table at", "term");
  add_node("Add", "copy term", "sum");
  end_graph();
  begin_graph(branch, "else_branch", "", "negative");
  add_node("Neg", "x:0", "negative");
  end_graph();
  ADD_INTS("two", "", 2);
  add_node("Less", "at two", "is_inside");
  add_node("Identity", "x:0", "copy");
}

static void begin_loop(const char *shape, int64_t trips, const char *outputs) {
  begin_model(17, outputs);
  add_input("x", ONNX_FLOAT, shape);
  ADD_INTS("trips", "", trips);
}

void build_counted_loop(int64_t trips) {
  begin_loop("1 2", trips, "y steps");
  begin_graph(add_node("Loop", "trips _ x", "y steps"), "body", "i go before", "go after after");
  set_int(add_node("Cast", "i", "number"), "to", ONNX_FLOAT);
  add_node("Add", "before number", "after");
  end_graph();
}

void build_stopping_loop(int64_t trips) {
  begin_loop("2", trips, "y steps");
  ADD_FLOATS("ten", "", 10);
  begin_graph(add_node("Loop", "trips _ x", "y steps"), "body", "i go before", "on after after");
  add_node("Add", "before before", "after");
  add_node("ReduceMax", "after", "largest");
  add_node("Less", "largest ten", "on");
  end_graph();
}

void build_sequence_loop(int64_t trips) {
  begin_loop("2", trips, "y");
  add_node("SequenceEmpty", "", "none");
  begin_graph(add_node("Loop", "trips _ none", "all"), "body", "i go before", "go after");
  add_node("SequenceInsert", "before x", "after");
  end_graph();
  set_int(add_node("ConcatFromSequence", "all", "y"), "new_axis", 1);
}

void build_scan(void) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "2 3");
  ADD_FLOATS("zeros", "2", 0, 0);
  add_node("Transpose", "x", "columns");
  OnnxNode *scan = add_node("Scan", "zeros columns", "last y");
  set_int(scan, "num_scan_inputs", 1);
  OnnxAttribute *directions = set_int(scan, "scan_input_directions", 0);
  static int64_t reverse[] = {1};
  directions->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
  directions->ints = reverse;
  directions->n_ints = 1;
  begin_graph(scan, "body", "before item", "after after");
  add_node("Add", "before item", "after");
  end_graph();
}

void build_function_with_external_data(void) {
  begin_model(17, "y");
  add_input("x", ONNX_FLOAT, "batch 2");
  make_external(ADD_FLOATS("w", "2", 0, 0), "weights.bin", "4");
  begin_function("Scale", "a", "b", "factor", 3);
  set_float(add_node("Constant", "", "factor"), "value_float", 0)->ref_attr_name = "factor";
  add_node("Mul", "a factor", "b");
  end_function();
  begin_function("Affine", "a shift", "b", "unused", 0);
  add_node("local:Scale", "a", "scaled");
  add_node("Add", "scaled shift", "b");
  end_function();
  add_node("local:Affine", "x w", "y");
}

void build_accumulator(void) {
  begin_model(17, "y next");
  add_input("x", ONNX_FLOAT, "batch 2");
  add_input("state", ONNX_FLOAT, "1 _ 2");
  ADD_INTS("first", "1", 0);
  add_node("Add", "state x", "next");
  add_node("Squeeze", "next first", "flat");
  add_node("Add", "flat flat", "y");
}

void build_picker(void) {
  begin_model(17, "places y");
  add_input("x", ONNX_FLOAT, "2 3");
  add_node("NonZero", "x", "places");
  add_node("Transpose", "places", "pairs");
  add_node("GatherND", "x pairs", "y");
}
