/* Amounts at the edge of what the builders take are refused where they are given, or else lowered like any other. */
#include "emit/module.h"

#include <string.h>

#include <cmocka.h>

static Context context;
static Graph *graph;

static int new_graph(void **state) {
  (void)state;
  graph = ingot_graph_new(&context);
  return 0;
}

static int free_graph(void **state) {
  (void)state;
  ingot_context_free(&context);
  return 0;
}

/* Every input of the graph is a port. */
static const Routine *lower(Node *result) {
  Trace *trace = NEW(&context, Trace, 1);
  *trace = (Trace){.name = "predict", .rows = 1};
  for (int i = 0; i < graph->nodes.count; i++)
    if (graph->nodes.items[i]->op == OP_INPUT)
      PUSH(&context, trace->inputs,
           (Port){.name = graph->nodes.items[i]->attributes.data, .node = graph->nodes.items[i]});
  PUSH(&context, trace->outputs, (Port){.name = "output", .node = result});
  const Program *program = ingot_lower(graph, (const Trace *[]){trace}, 1, ingot_find_architecture("avx2"));
  assert_non_null(strstr(ingot_emit_module(program), MODULE_ENTRIES));
  return program->routines;
}

static void check_indices(void *limit) {
  lower(ingot_checked(graph, ingot_input(graph, "input", TYPE_INT, (Shape){1, {3}}), *(int64_t *)limit));
}

static void open_loop(void *length) {
  ingot_loop(graph, *(int64_t *)length, false);
}

static void counts_beyond_32_bits_are_refused_by_the_builder(void **state) {
  (void)state;
  assert_false(ingot_try(&context, check_indices, &(int64_t){INT64_C(1) << 32}));
  assert_string_equal(context.error.message, "the limit of an index must be between 1 and 2147483647, not 4294967296");
  assert_false(ingot_try(&context, open_loop, &(int64_t){INT64_C(1) << 32}));
  assert_string_equal(context.error.message, "a scan's length must be between 1 and 2147483647, not 4294967296");
  assert_true(ingot_try(&context, check_indices, &(int64_t){INT32_MAX}));
}

static void a_scatter_with_no_axis_for_vectors_has_a_small_cost(void **state) {
  (void)state;
  Node *table = ingot_input(graph, "input.table", TYPE_FLOAT, (Shape){1, {10}});
  Node *indices = ingot_input(graph, "input.indices", TYPE_INT, (Shape){1, {3}});
  const Routine *routine = lower(ingot_scatter(graph, table, indices, ingot_cast(graph, indices, TYPE_FLOAT), 0));
  for (int i = 0; i < routine->steps.count; i++)
    assert_true(routine->steps.items[i].kind != STEP_KERNEL || routine->steps.items[i].kernel->cycles < 1000);
}

#define GRAPH_TEST(name) cmocka_unit_test_setup_teardown(name, new_graph, free_graph)

int main(void) {
  const struct CMUnitTest tests[] = {
      GRAPH_TEST(counts_beyond_32_bits_are_refused_by_the_builder),
      GRAPH_TEST(a_scatter_with_no_axis_for_vectors_has_a_small_cost),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
