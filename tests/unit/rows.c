/* Which models mix the rows of a batch. Every extent that could be mistaken for the rows is the same as theirs. */
#include "graph/rows.h"

#include <cmocka.h>

enum { ROWS = 4 };

static Context context;
static Graph *graph;
static Node *x, *ids; /* [4, 4, 4] floats and [4, 4] ints */

#define SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

static int set_up(void **state) {
  (void)state;
  context = (Context){0};
  graph = ingot_graph_new(&context);
  x = ingot_input(graph, "input.x", TYPE_FLOAT, SHAPE(ROWS, 4, 4));
  ids = ingot_input(graph, "input.ids", TYPE_INT, SHAPE(ROWS, 4));
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  ingot_context_free(&context);
  return 0;
}

static bool mixes(Node *output) {
  Trace trace = {.name = "predict", .rows = ROWS};
  PUSH(&context, trace.inputs, (Port){.name = "input.ids", .node = ids});
  PUSH(&context, trace.inputs, (Port){.name = "input.x", .node = x});
  PUSH(&context, trace.outputs, (Port){.name = "output", .node = output});
  return ingot_mixes_rows(graph, &trace);
}

static Node *weight(Shape shape) {
  return ingot_variable(graph, "weight", REGION_PARAMS, TYPE_FLOAT, shape)->node;
}

static Node *swapped(Node *y) {
  return ingot_permute(graph, y, (int[]){1, 0, 2}, 3);
}

static Node *centred(Node *y, unsigned axes) {
  return ingot_binary(graph, OP_SUB, y, ingot_reduce(graph, OP_SUM, y, axes));
}

static Node *input_gradient(Node *y) {
  Node *gradient = NULL;
  ingot_gradients(graph, ingot_reduce(graph, OP_SUM, ingot_unary(graph, OP_SIN, y), (1U << y->shape.rank) - 1), NULL,
                  &x, 1, &gradient);
  return gradient;
}

static void reductions_mix_only_over_the_rows(void **state) {
  (void)state;
  assert_false(mixes(centred(x, 6)));
  assert_true(mixes(centred(x, 1)));
  assert_true(mixes(swapped(centred(swapped(x), 2))));
  assert_false(mixes(swapped(centred(swapped(x), 1))));
}

static void first_axis_of_an_output_must_be_the_rows(void **state) {
  (void)state;
  assert_true(mixes(swapped(x)));
  assert_true(mixes(ingot_binary(graph, OP_ADD, x, swapped(x))));
  assert_true(mixes(ingot_reshape(graph, x, SHAPE(16, 4))));
  assert_true(mixes(weight(SHAPE(3))));
  assert_false(mixes(ingot_broadcast(graph, weight(SHAPE(3)), SHAPE(ROWS, 3))));
}

static void rows_survive_merging_and_splitting(void **state) {
  (void)state;
  Node *merged = ingot_reshape(graph, swapped(x), SHAPE(16, 4));
  Node *y = ingot_reshape(graph, ingot_contract(graph, merged, "mk", weight(SHAPE(5, 4)), "nk", "mn"), SHAPE(4, 4, 5));
  assert_false(mixes(swapped(y)));
  assert_true(mixes(y));
  assert_true(mixes(ingot_reshape(graph, centred(ingot_reshape(graph, x, SHAPE(2, 32)), 2), x->shape)));
}

static void attention_mixes_only_across_rows(void **state) {
  (void)state;
  Node *scores = ingot_contract(graph, x, "bqd", x, "bkd", "bqk");
  assert_false(mixes(ingot_contract(graph, scores, "bqk", x, "bkd", "bqd")));
  assert_true(mixes(ingot_contract(graph, x, "qtd", x, "ktd", "qkt")));
  assert_true(mixes(ingot_contract(graph, weight(SHAPE(4, 4)), "ab", x, "btd", "atd")));
}

static void movement_along_the_rows_mixes_them(void **state) {
  (void)state;
  assert_true(mixes(ingot_slice(graph, x, 0, 3, 4, -1)));
  assert_false(mixes(ingot_slice(graph, x, 1, 3, 4, -1)));
  assert_true(mixes(ingot_pad(graph, x, 0, 1, -1, 1, 0)));
  Node *both = ingot_concat(graph, (Node *[]){x, ingot_unary(graph, OP_EXP, x)}, 2, 0);
  both = ingot_contract(graph, both, "btk", weight(SHAPE(4, 4)), "nk", "btn");
  assert_false(mixes(ingot_slice(graph, both, 0, 4, 4, 1)));
  assert_true(mixes(ingot_slice(graph, both, 0, 2, 4, 1)));
}

static void lookups_mix_only_when_they_index_the_rows(void **state) {
  (void)state;
  Node *found = ingot_gather(graph, weight(SHAPE(9, 4)), ingot_reshape(graph, ids, SHAPE(16, 1)), 0);
  Node *column = ingot_reshape(graph, ids, SHAPE(4, 4, 1));
  assert_false(mixes(ingot_reshape(graph, found, x->shape)));
  assert_false(mixes(ingot_gather(graph, x, column, 1)));
  assert_false(mixes(input_gradient(ingot_gather(graph, x, column, 1))));
  assert_true(mixes(ingot_gather(graph, x, column, 0)));
  assert_true(mixes(ingot_scatter(graph, x, column, x, 0)));
}

static void grouped_convolution_and_its_input_gradient_keep_rows_apart(void **state) {
  (void)state;
  Node *padded = ingot_pad(graph, ingot_reshape(graph, x, SHAPE(ROWS, 2, 2, 4)), 3, 1, 1, 1, 0);
  Node *patches = ingot_window(graph, padded, 3, 3, 2, 1);
  Node *y = ingot_contract(graph, patches, "ngcwk", weight(SHAPE(2, 3, 2, 3)), "gfck", "ngfw");
  assert_false(mixes(ingot_reshape(graph, y, SHAPE(ROWS, 12))));
  assert_false(mixes(input_gradient(y)));
  assert_true(mixes(input_gradient(centred(y, 1))));
}

/* `axes` are those of the state that each step sums over. */
static Node *recurrence(Node *sequence, unsigned axes) {
  Loop *loop = ingot_loop(graph, 4, false);
  Node *carry = ingot_carry(graph, loop, ingot_constant(graph, TYPE_FLOAT, SHAPE(4, 4), 0));
  Node *next = ingot_binary(graph, OP_ADD, centred(carry, axes), ingot_item(graph, loop, sequence));
  return ingot_stack(graph, ingot_scan(graph, loop, &carry, &next, 1), next);
}

static void scans_mix_over_the_rows_or_through_their_state(void **state) {
  (void)state;
  assert_false(mixes(swapped(recurrence(swapped(x), 2))));
  assert_false(mixes(input_gradient(recurrence(swapped(x), 2))));
  assert_true(mixes(swapped(recurrence(swapped(x), 1))));
  assert_true(mixes(recurrence(x, 2)));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(reductions_mix_only_over_the_rows),
      TEST(first_axis_of_an_output_must_be_the_rows),
      TEST(rows_survive_merging_and_splitting),
      TEST(attention_mixes_only_across_rows),
      TEST(movement_along_the_rows_mixes_them),
      TEST(lookups_mix_only_when_they_index_the_rows),
      TEST(grouped_convolution_and_its_input_gradient_keep_rows_apart),
      TEST(scans_mix_over_the_rows_or_through_their_state),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
