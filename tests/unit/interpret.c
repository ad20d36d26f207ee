/* The reference interpreter against values worked out on paper. */
#include "graph/interpret.h"

#include <cmocka.h>
#include <math.h>

static Context context;
static Graph *graph;

static int set_up(void **state) {
  (void)state;
  context = (Context){0};
  graph = ingot_graph_new(&context);
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  ingot_context_free(&context);
  return 0;
}

/* Behind a barrier, so that no builder computes the answer instead. */
static Node *tensor(Type type, Shape shape, const void *elements) {
  Node *data = ingot_data(graph, type, shape, elements);
  return ingot_barrier(graph, data, data);
}

#define ARRAY(type, ...)                                                                                               \
  (const type[]) {                                                                                                     \
    __VA_ARGS__                                                                                                        \
  }
#define LENGTH(type, ...) COUNT_OF((ARRAY(type, __VA_ARGS__)))
#define FLOATS(...) tensor(TYPE_FLOAT, (Shape){1, {LENGTH(float, __VA_ARGS__)}}, ARRAY(float, __VA_ARGS__))
#define INTS(...) tensor(TYPE_INT, (Shape){1, {LENGTH(int32_t, __VA_ARGS__)}}, ARRAY(int32_t, __VA_ARGS__))
#define EXPECT(node, ...) expect(node, ARRAY(double, __VA_ARGS__), LENGTH(double, __VA_ARGS__), __LINE__)

static Node *matrix(Node *x, int64_t rows) {
  return ingot_reshape(graph, x, (Shape){2, {rows, ingot_size(x) / rows}});
}

static void expect(Node *node, const double *expected, int count, int line) {
  union {
    float real;
    int32_t whole;
  } result[16];
  Trace trace = {0};
  PUSH(&context, trace.outputs, (Port){.name = "output", .node = node});
  assert_int_equal(ingot_size(node), count);
  assert_int_equal(ingot_interpret(graph, &trace, NULL, NULL, (void *[]){result}), INGOT_OK);
  for (int i = 0; i < count; i++) {
    double actual = node->type == TYPE_INT ? (double)result[i].whole : (double)result[i].real;
    if (actual != expected[i] && !(isnan(actual) && isnan(expected[i])))
      fail_msg("line %d: element %d is %.10g, not %.10g", line, i, actual, expected[i]);
  }
}

static void ints_wrap_and_divide_downwards(void **state) {
  (void)state;
  EXPECT(ingot_binary(graph, OP_ADD, INTS(INT32_MAX, -1), INTS(1, 1)), INT32_MIN, 0);
  EXPECT(ingot_binary(graph, OP_MUL, INTS(INT32_MAX, 65536), INTS(INT32_MAX, 65536)), 1, 0);
  EXPECT(ingot_unary(graph, OP_ABS, INTS(INT32_MIN, -3)), INT32_MIN, 3);
  EXPECT(ingot_binary(graph, OP_DIV, INTS(7, -7, 7, -6, 5, INT32_MIN), INTS(2, 2, -2, 3, 0, -1)), 3, -4, -4, -2, 0,
         INT32_MIN);
  EXPECT(ingot_cast(graph, FLOATS(-1.9F, 1.9F, NAN, 3e9F), TYPE_INT), -1, 1, INT32_MIN, INT32_MIN);
}

static void random_numbers_come_from_the_hash(void **state) {
  (void)state;
  EXPECT(ingot_binary(graph, OP_HASH, INTS(0, 1, -1), INTS(0, 2, 3)), -1806715564, -69269504, 1513790664);
  EXPECT(ingot_unary(graph, OP_UNIFORM, INTS(255, INT32_MIN, -1)), 0, 0.5, 1 - 0x1p-24);
}

static void nan_wins_in_relu_maximum_and_max(void **state) {
  (void)state;
  EXPECT(ingot_unary(graph, OP_RELU, FLOATS(NAN, -1, 2)), NAN, 0, 2);
  EXPECT(ingot_binary(graph, OP_MAXIMUM, FLOATS(NAN, 1, 1), FLOATS(1, NAN, 2)), NAN, NAN, 2);
  EXPECT(ingot_binary(graph, OP_MINIMUM, FLOATS(NAN, 1, 1), FLOATS(1, NAN, 2)), NAN, NAN, 1);
  EXPECT(ingot_reduce(graph, OP_MAX, matrix(FLOATS(1, NAN, 3, -4, -2, -3), 2), 2), NAN, -2);
}

static void intermediates_keep_double_precision_but_literals_are_float32(void **state) {
  (void)state;
  EXPECT(ingot_reduce(graph, OP_SUM, FLOATS(1e10F, 1, -1e10F), 1), 1);
  Node *tenth = ingot_constant(graph, TYPE_FLOAT, (Shape){0}, 0.1);
  EXPECT(ingot_cast(graph, ingot_binary(graph, OP_EQUAL, FLOATS(0.1F), tenth), TYPE_INT), 1);
  EXPECT(ingot_unary(graph, OP_ROUND_BF16, FLOATS(257, 259)), 256, 260);
  EXPECT(ingot_unary(graph, OP_ROUND_F16, FLOATS(2049, 1e5F)), 2048, INFINITY);
}

static void contraction_sums_shared_labels(void **state) {
  (void)state;
  Node *a = matrix(FLOATS(1, 2, 3, 4, 5, 6), 2), *b = matrix(FLOATS(1, 0, -1, 2, 1, 0), 2);
  EXPECT(ingot_contract(graph, a, "mk", b, "nk", "mn"), -2, 4, -2, 13);
  EXPECT(ingot_contract(graph, a, "mk", b, "nk", "nm"), -2, -2, 4, 13);
  EXPECT(ingot_contract(graph, a, "bk", b, "bk", "b"), -2, 13);
}

static void windows_pads_and_folds_place_elements(void **state) {
  (void)state;
  Node *x = FLOATS(1, 2, 3, 4, 5);
  EXPECT(ingot_window(graph, x, 0, 2, 2, 2), 1, 3, 3, 5);
  EXPECT(ingot_fold(graph, matrix(FLOATS(1, 2, 4, 8), 2), 0, 6, 2, 2), 1, 0, 6, 0, 8, 0);
  EXPECT(ingot_pad(graph, FLOATS(1, 2), 0, 1, 2, 2, 9), 9, 1, 9, 2, 9, 9);
  EXPECT(ingot_pad(graph, x, 0, -3, -2, 2, 9), 9, 3, 9, 4);
  EXPECT(ingot_concat(graph, (Node *[]){matrix(FLOATS(1, 2), 2), matrix(FLOATS(3, 4, 5, 6), 2)}, 2, 1), 1, 3, 4, 2, 5,
         6);
}

static void scatter_adds_at_repeated_indices(void **state) {
  (void)state;
  Node *table = matrix(FLOATS(1, 2, 3, 4, 5, 6), 3), *indices = matrix(INTS(2, 2), 2);
  EXPECT(ingot_gather(graph, table, indices, 0), 5, 6, 5, 6);
  EXPECT(ingot_scatter(graph, table, indices, matrix(FLOATS(10, 20, 30, 40), 2), 0), 1, 2, 3, 4, 45, 66);
}

static void reversed_scan_stacks_by_index_and_waits_for_later_inputs(void **state) {
  (void)state;
  Loop *loop = ingot_loop(graph, 3, true);
  Node *item = ingot_item(graph, loop, matrix(FLOATS(1, 2, 3), 3)), *carry = ingot_carry(graph, loop, FLOATS(10));
  Node *next = ingot_binary(graph, OP_ADD, carry, item), *scan = ingot_scan(graph, loop, &carry, &next, 1);
  EXPECT(ingot_stack(graph, scan, next), 16, 15, 13);
  EXPECT(ingot_stack(graph, scan, carry), 15, 13, 10);
  EXPECT(ingot_final(graph, scan, next), 16);
  Node *early = ingot_stack(graph, scan, next), *later = ingot_stack(graph, scan, FLOATS(100));
  EXPECT(ingot_binary(graph, OP_ADD, early, later), 116, 115, 113);
}

static void carries_change_together(void **state) {
  (void)state;
  Loop *loop = ingot_loop(graph, 5, false);
  Node *carries[] = {ingot_carry(graph, loop, INTS(0)), ingot_carry(graph, loop, INTS(1))};
  Node *next[] = {carries[1], ingot_binary(graph, OP_ADD, carries[0], carries[1])};
  EXPECT(ingot_stack(graph, ingot_scan(graph, loop, carries, next, 2), carries[1]), 1, 1, 2, 3, 5);
}

static void updates_see_old_values_and_a_bad_index_updates_nothing(void **state) {
  (void)state;
  Variable *wide = ingot_variable(graph, "wide", REGION_PARAMS, TYPE_FLOAT, (Shape){1, {2}});
  Variable *narrow = ingot_variable(graph, "narrow", REGION_TRAINER, TYPE_FLOAT, (Shape){1, {2}});
  narrow->storage = INGOT_BF16;
  Node *indices = ingot_input(graph, "input", TYPE_INT, (Shape){1, {2}});
  Trace trace = {0};
  PUSH(&context, trace.inputs, (Port){.name = "input", .node = indices});
  PUSH(&context, trace.updates, (Update){narrow, wide->node, 0});
  PUSH(&context, trace.updates, (Update){wide, ingot_gather(graph, narrow->node, indices, 0), 0});
  float floats[] = {259, -2};
  uint16_t halves[] = {0x3f80, 0x4040};
  void *variables[] = {floats, halves};
  for (int32_t bad = -1; bad <= 2; bad += 3) {
    int32_t outside[] = {0, bad};
    assert_int_equal(ingot_interpret(graph, &trace, variables, (const void *[]){outside}, NULL), INGOT_ERROR_INDEX);
    assert_true(floats[0] == 259 && floats[1] == -2 && halves[0] == 0x3f80 && halves[1] == 0x4040);
  }
  assert_int_equal(ingot_interpret(graph, &trace, variables, (const void *[]){ARRAY(int32_t, 1, 0)}, NULL), INGOT_OK);
  assert_true(floats[0] == 3 && floats[1] == 1 && halves[0] == 0x4382 && halves[1] == 0xc000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(ints_wrap_and_divide_downwards),   TEST(random_numbers_come_from_the_hash),
      TEST(nan_wins_in_relu_maximum_and_max), TEST(intermediates_keep_double_precision_but_literals_are_float32),
      TEST(contraction_sums_shared_labels),   TEST(windows_pads_and_folds_place_elements),
      TEST(scatter_adds_at_repeated_indices), TEST(reversed_scan_stacks_by_index_and_waits_for_later_inputs),
      TEST(carries_change_together),          TEST(updates_see_old_values_and_a_bad_index_updates_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
