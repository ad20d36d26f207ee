/* On the reference interpreter alone: the gradients of random graphs are their derivatives, and the builders'
 * simplifications change no value. RANDOM_SEED and RANDOM_COUNT choose the graphs. */
#include "compare.h"

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

typedef struct {
  Context context;
  int seed;
  Verdict verdict;
} Run;

/* Moves one leaf a little along a direction, and reads the loss and that leaf's gradient in double precision. */
typedef struct {
  Observer observer;
  const Node *leaf, *loss, *gradient;
  double distance;
  double value, slope, slope_terms;
} Probe;

static void probe_node(Observer *observer, const Node *node, double *const *values) {
  Probe *probe = (Probe *)observer;
  double *x = values[node->id];
  Dice moving = {1}, measuring = {1};
  for (int64_t i = 0, size = node == probe->leaf ? ingot_size(node) : 0; i < size; i++)
    x[i] += probe->distance * roll_real(&moving);
  for (int64_t i = 0, size = node == probe->gradient ? ingot_size(node) : 0; i < size; i++) {
    double term = x[i] * roll_real(&measuring);
    probe->slope += term;
    probe->slope_terms += fabs(term);
  }
  if (node == probe->loss) probe->value = x[0];
}

static Probe measure(const Case *test, Probe probe, const Node *output, double distance) {
  Case single = *test;
  single.trace.outputs.items = &(Port){.name = "output", .node = (Node *)output};
  single.trace.outputs.count = 1;
  probe.distance = distance;
  results_free(run_reference(&single, &probe.observer));
  return probe;
}

/* A step may cross a kink or drown in rounding, so several are tried. The gradient is wrong only if none agrees with
 * it while two agree with each other. */
static Verdict check_leaf(const Case *test, const Node *loss, const Node *leaf, Node *gradient) {
  /* The observer does not see the results of a scan. */
  gradient = ingot_barrier(test->graph, gradient, gradient);
  Probe probe = {{probe_node}, leaf, loss, gradient, 0, 0, 0, 0}, exact = measure(test, probe, gradient, 0);
  double tolerance = 2e-6 * (exact.slope_terms + 1), previous = NAN, settled = NAN;
  for (int digits = 4; digits <= 8; digits++) {
    double step = pow(10, -digits);
    double slope = (measure(test, probe, loss, step).value - measure(test, probe, loss, -step).value) / (2 * step);
    if (fabs(slope - exact.slope) <= tolerance) return VERDICT_SAME;
    if (fabs(slope - previous) <= 2e-7 * (fabs(slope) + 1)) settled = slope;
    previous = slope;
  }
  if (isnan(settled)) return VERDICT_SKIPPED;
  fprintf(stderr, "seed %d: along node %d the slope is %.9g, but node %d gives %.9g\n", test->seed, leaf->id, settled,
          gradient->id, exact.slope);
  return VERDICT_DIFFERENT;
}

static void check_derivatives(Run *run, bool second, Focus focus) {
  Style style = {.focus = focus, .smooth = true, .no_scans = second, .small = true};
  Maker maker = maker_new(ingot_graph_new(&run->context), run->seed, style);
  grow(&maker);
  Node *loss = weighted_sum(&maker, &maker.pool.items[maker.pool.count - 1], 1);
  if (second) loss = weighted_sum(&maker, leaf_gradients(&maker, loss), maker.leaves.count);
  Node **gradients = leaf_gradients(&maker, loss);
  for (int i = 0; i < maker.leaves.count && run->verdict != VERDICT_DIFFERENT; i++) {
    Verdict verdict = check_leaf(maker.test, loss, maker.leaves.items[i], gradients[i]);
    if (verdict != VERDICT_SAME) run->verdict = verdict;
    if (verdict != VERDICT_DIFFERENT) continue;
    add_output(&maker, loss);
    add_output(&maker, gradients[i]);
    describe(maker.test);
  }
}

static void check_first(void *run) {
  check_derivatives(run, false, FOCUS_NONE);
}

static void check_scan(void *run) {
  check_derivatives(run, false, FOCUS_SCAN);
}

static void check_second(void *run) {
  check_derivatives(run, true, FOCUS_NONE);
}

static void check_simplified(void *argument) {
  Run *run = argument;
  Case forward, plain, opaque;
  random_cases(ingot_graph_new(&run->context), run->seed, (Style){.small = true}, &forward, &plain);
  random_cases(ingot_graph_new(&run->context), run->seed, (Style){.small = true, .opaque = true}, &forward, &opaque);
  Results results = run_reference(&plain, NULL);
  run->verdict = judge(&opaque, results);
  results_free(results);
  if (run->verdict != VERDICT_DIFFERENT) return;
  describe(&opaque);
  describe(&plain);
}

static void check_seeds(void (*check)(void *), int count) {
  int first = setting("RANDOM_SEED", 1), verdicts[VERDICT_DIFFERENT + 1] = {0};
  count = setting("RANDOM_COUNT", count);
  for (int seed = first; seed < first + count; seed++) {
    Run run = {.seed = seed};
    if (!ingot_try(&run.context, check, &run)) {
      fprintf(stderr, "seed %d: %s\n", seed, run.context.error.message);
      run.verdict = VERDICT_DIFFERENT;
    }
    verdicts[run.verdict]++;
    ingot_context_free(&run.context);
  }
  print_message("%d agree, %d cannot be judged, %d differ\n", verdicts[VERDICT_SAME], verdicts[VERDICT_SKIPPED],
                verdicts[VERDICT_DIFFERENT]);
  assert_int_equal(verdicts[VERDICT_DIFFERENT], 0);
  assert_true(verdicts[VERDICT_SKIPPED] <= 1 + count / 20);
}

static void gradients_match_finite_differences(void **state) {
  (void)state;
  check_seeds(check_first, 400);
}

static void gradients_of_scans_match_finite_differences(void **state) {
  (void)state;
  check_seeds(check_scan, 200);
}

static void second_gradients_match_finite_differences(void **state) {
  (void)state;
  check_seeds(check_second, 200);
}

static void simplifying_changes_no_value_or_gradient(void **state) {
  (void)state;
  check_seeds(check_simplified, 500);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gradients_match_finite_differences),
      cmocka_unit_test(gradients_of_scans_match_finite_differences),
      cmocka_unit_test(second_gradients_match_finite_differences),
      cmocka_unit_test(simplifying_changes_no_value_or_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
