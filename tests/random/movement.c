/* Movement is constant indexing. For each chain of movement ops this file works out, by the definitions alone, which
 * input element every output element is; each engine must then give exactly those, and send gradients back to them. */
#include "compare.h"

#include <cmocka.h>
#include <stdio.h>

enum { PADDING = -1, CHAINS = 60, LARGEST = 6000 };

/* A tensor, and for each of its elements the input's offset that it holds. */
typedef struct {
  Node *node;
  Shape shape;
  int64_t *sources;
} Moved;

typedef struct {
  Case *test;
  int64_t size, input_size;
  float *values, *gradient;
} Expectation;

typedef struct {
  Context context;
  Graph *graph;
  LIST(Expectation) expectations;
} Suite;

static void digits_of(const Shape *shape, int64_t flat, int64_t *digits) {
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    digits[axis] = flat % shape->extent[axis];
    flat /= shape->extent[axis];
  }
}

static int64_t source_at(const Moved *x, const int64_t *coordinates) {
  int64_t offset = 0;
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (coordinates[axis] < 0 || coordinates[axis] >= x->shape.extent[axis]) return PADDING;
    offset = offset * x->shape.extent[axis] + coordinates[axis];
  }
  return x->sources[offset];
}

static Moved moved(Maker *maker, Node *node, Shape shape) {
  assert_true(ingot_shape_equal(&node->shape, &shape));
  return (Moved){node, shape, NEW(maker->graph->context, int64_t, ingot_shape_size(&shape))};
}

/* The input's element at offset i is i + 1, so a value says where it came from. */
static Moved start(Maker *maker, Shape shape) {
  int64_t size = ingot_shape_size(&shape);
  float *elements = NEW(maker->graph->context, float, size);
  Moved x = moved(maker, add_input(maker, TYPE_FLOAT, shape, elements), shape);
  for (int64_t i = 0; i < size; i++) {
    elements[i] = (float)(i + 1);
    x.sources[i] = i;
  }
  return x;
}

/* Split the flat output index into digits, put digit i at input axis `order[i]`, and take the row-major offset. */
static Moved permute(Maker *maker, Moved x, const int *order) {
  Shape shape = x.shape;
  for (int i = 0; i < shape.rank; i++)
    shape.extent[i] = x.shape.extent[order[i]];
  Moved y = moved(maker, ingot_permute(maker->graph, x.node, order, shape.rank), shape);
  for (int64_t flat = 0; flat < ingot_shape_size(&shape); flat++) {
    int64_t digits[MAX_RANK] = {0}, coordinates[MAX_RANK] = {0};
    digits_of(&shape, flat, digits);
    for (int i = 0; i < shape.rank; i++)
      coordinates[order[i]] = digits[i];
    y.sources[flat] = source_at(&x, coordinates);
  }
  return y;
}

/* Index i on the axis, and k on the last axis if the op adds one, read `first + i * step + k * dilation`. */
static Moved along(Maker *maker, Moved x, Node *node, Shape shape, int axis, int64_t first, int64_t step,
                   int64_t dilation) {
  Moved y = moved(maker, node, shape);
  for (int64_t flat = 0; flat < ingot_shape_size(&shape); flat++) {
    int64_t digits[MAX_RANK] = {0};
    digits_of(&shape, flat, digits);
    digits[axis] = first + digits[axis] * step + digits[x.shape.rank] * dilation;
    y.sources[flat] = source_at(&x, digits);
  }
  return y;
}

static Moved random_move(Maker *maker, Moved x) {
  Graph *graph = maker->graph;
  Dice *dice = &maker->dice;
  Shape shape = x.shape;
  int axis = roll(dice, shape.rank), order[MAX_RANK];
  int64_t extent = shape.extent[axis], step = 1 + roll(dice, 2);
  switch (roll(dice, ingot_shape_size(&shape) > LARGEST || shape.rank > 4 ? 5 : 9)) {
  case 0:
  case 1: roll_order(dice, order, shape.rank); return permute(maker, x, order);
  case 2:
  case 3:
    shape = roll_factors(dice, 1 + roll(dice, 4), ingot_shape_size(&shape));
    return (Moved){ingot_reshape(graph, x.node, shape), shape, x.sources};
  case 4: {
    int64_t first = roll(dice, (extent + 1) / 2), count = shape.extent[axis] = (extent - 1 - first) / step + 1;
    if (one_in(dice, 2)) {
      first = extent - 1 - first;
      step = -step;
    }
    return along(maker, x, ingot_slice(graph, x.node, axis, first, count, step), shape, axis, first, step, 0);
  }
  case 5: {
    int64_t dilation = 1 + roll(dice, 2), size = ingot_min(2 + roll(dice, 2), (extent - 1) / dilation + 1);
    shape.extent[axis] = (extent - 1 - (size - 1) * dilation) / step + 1;
    shape.extent[shape.rank++] = size;
    return along(maker, x, ingot_window(graph, x.node, axis, size, step, dilation), shape, axis, 0, step, dilation);
  }
  case 6: {
    int64_t before = roll(dice, 4) - (extent > 1), after = roll(dice, 3);
    shape.extent[axis] += before + after;
    return along(maker, x, ingot_pad(graph, x.node, axis, before, after, 1, 0), shape, axis, -before, 1, 0);
  }
  case 7: { /* a rotation, by two slices and a concatenation */
    int64_t cut = roll(dice, extent);
    if (cut == 0) return x;
    Node *pieces[] = {ingot_slice(graph, x.node, axis, cut, extent - cut, 1),
                      ingot_slice(graph, x.node, axis, 0, cut, 1)};
    Moved y = along(maker, x, ingot_concat(graph, pieces, 2, axis), shape, axis, cut, 1, 0);
    Moved wrapped = along(maker, x, y.node, shape, axis, cut - extent, 1, 0);
    for (int64_t flat = 0; flat < ingot_shape_size(&shape); flat++)
      y.sources[flat] = ingot_max(y.sources[flat], wrapped.sources[flat]);
    return y;
  }
  default: /* a new last axis, broadcast */
    shape.extent[shape.rank++] = 1;
    Node *column = ingot_reshape(graph, x.node, shape);
    shape.extent[shape.rank - 1] = 1 + step;
    return along(maker, x, ingot_broadcast(graph, column, shape), shape, axis, 0, 1, 0);
  }
}

/* The gradient that arrives is made of small whole numbers, so its sums are exact in any order. */
static void expect(Suite *suite, Maker *maker, Moved y) {
  Node *input = maker->test->trace.inputs.items[0].node, *gradient = NULL;
  Expectation wanted = {maker->test, ingot_size(y.node), ingot_size(input), NULL, NULL};
  wanted.values = NEW(&suite->context, float, wanted.size);
  wanted.gradient = NEW(&suite->context, float, wanted.input_size);
  float *arriving = NEW(&suite->context, float, wanted.size);
  for (int64_t i = 0; i < wanted.size; i++) {
    arriving[i] = (float)(1 + i % 1009);
    wanted.values[i] = (float)(y.sources[i] + 1);
    if (y.sources[i] != PADDING) wanted.gradient[y.sources[i]] += arriving[i];
  }
  ingot_gradients(suite->graph, y.node, add_input(maker, TYPE_FLOAT, y.shape, arriving), &input, 1, &gradient);
  add_output(maker, y.node);
  add_output(maker, gradient ? gradient : ingot_constant(suite->graph, TYPE_FLOAT, input->shape, 0));
  PUSH(&suite->context, suite->expectations, wanted);
}

static bool equal(const float *actual, const float *expected, int64_t size, const char *what) {
  for (int64_t i = 0; i < size; i++) {
    if (actual[i] == expected[i]) continue;
    fprintf(stderr, "%s[%lld] is %g, not %g\n", what, (long long)i, actual[i], expected[i]);
    return false;
  }
  return true;
}

static void check_engine(Suite *suite, Engine engine) {
  int count = suite->expectations.count, failures = 0;
  const Trace **traces = NEW(&suite->context, const Trace *, count);
  for (int i = 0; i < count; i++)
    traces[i] = &suite->expectations.items[i].test->trace;
  ingot_error error;
  Executable *executable = ingot_executable_new(suite->graph, traces, count, engine, false, &error);
  if (!executable) ingot_fail(&suite->context, "%s: %s", ingot_engine_name(engine), error.message);
  for (int i = 0; i < count; i++) {
    const Expectation *wanted = &suite->expectations.items[i];
    Results results = run_executable(wanted->test, executable, i % 2 ? scrambling_pool() : NULL);
    bool right = equal(results.tensors[0], wanted->values, wanted->size, "value") &&
                 equal(results.tensors[1], wanted->gradient, wanted->input_size, "gradient");
    if (!right && failures++ < 3) describe(wanted->test);
    results_free(results);
  }
  ingot_executable_free(executable);
  if (failures) ingot_fail(&suite->context, "%s: %d of %d are wrong", ingot_engine_name(engine), failures, count);
}

static void check_engines(Suite *suite) {
  check_engine(suite, ENGINE_REFERENCE);
  if (JIT_BUILT) check_engine(suite, ENGINE_JIT);
  check_engine(suite, ENGINE_NATIVE);
}

/* Reads `code` as digits in base `rank`; false unless they are all different. */
static bool order_of(int code, int rank, int *order) {
  unsigned seen = 0;
  for (int i = 0; i < rank; i++, code /= rank) {
    order[i] = code % rank;
    seen |= 1U << order[i];
  }
  return code == 0 && seen == (1U << rank) - 1;
}

static void check_permutations(void *argument) {
  static const Shape shapes[] = {{0, {0}},          {1, {1}},           {1, {13}},       {2, {1, 7}},
                                 {2, {19, 37}},     {2, {257, 131}},    {3, {5, 1, 11}}, {3, {17, 3, 23}},
                                 {4, {2, 3, 5, 7}}, {4, {11, 1, 17, 3}}};
  Suite *suite = argument;
  for (int s = 0; s < COUNT_OF(shapes); s++) {
    for (int code = 0, order[MAX_RANK] = {0}; code < 4 * 4 * 4 * 4; code++) {
      if (!order_of(code, shapes[s].rank, order)) continue;
      Maker maker = maker_new(suite->graph, 0, (Style){0});
      expect(suite, &maker, permute(&maker, start(&maker, shapes[s]), order));
    }
  }
  assert_int_equal(suite->expectations.count, 3 + 3 * 2 + 2 * 6 + 2 * 24);
  check_engines(suite);
}

static void check_chains(void *argument) {
  Suite *suite = argument;
  int first = setting("RANDOM_SEED", 1), count = setting("RANDOM_COUNT", CHAINS);
  for (int seed = first; seed < first + count; seed++) {
    Maker maker = maker_new(suite->graph, seed, (Style){0});
    int rank = 1 + roll(&maker.dice, 4);
    Moved x = start(&maker, roll_shape(&maker.dice, rank, 1500));
    for (int moves = 2 + roll(&maker.dice, 6); moves > 0; moves--)
      x = random_move(&maker, x);
    expect(suite, &maker, x);
  }
  check_engines(suite);
}

static void run_suite(void (*check)(void *)) {
  Suite suite = {0};
  suite.graph = ingot_graph_new(&suite.context);
  bool passed = ingot_try(&suite.context, check, &suite);
  ingot_context_free(&suite.context);
  if (!passed) fail_msg("%s", suite.context.error.message);
}

static void every_permutation_up_to_rank_4_follows_the_definition(void **state) {
  (void)state;
  run_suite(check_permutations);
}

static void chains_of_movement_follow_the_definitions(void **state) {
  (void)state;
  run_suite(check_chains);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_permutation_up_to_rank_4_follows_the_definition),
      cmocka_unit_test(chains_of_movement_follow_the_definitions),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
