/* Random graphs give the reference's values and gradients on every engine, and the same bits on any pool.
 *
 * For a longer run, or to repeat one seed:
 *   RANDOM_ENGINE=jit RANDOM_SEED=1 RANDOM_COUNT=10000 build/tests/random/test_random_engines */
#include "compare.h"
#include "graph/rewrite.h"

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDS_PER_MODEL = 10, TRACES_SHOWN = 3, WINOGRAD_PERIOD = 9 };

typedef struct {
  Engine engine;
  int first, count; /* the seeds of the model under test */
  Context context;
  Executable *executable;
  Case cases[2 * SEEDS_PER_MODEL];
  int verdicts[VERDICT_DIFFERENT + 1];
} Run;

static int running_seed; /* for naming a case that crashes */

static Verdict check_case(Run *run, const Case *test) {
  running_seed = test->seed;
  Results alone = run_executable(test, run->executable, NULL),
          pooled = run_executable(test, run->executable, scrambling_pool());
  Verdict verdict = judge(test, alone);
  if (verdict == VERDICT_SAME && !same_bits(test, alone, pooled)) verdict = VERDICT_DIFFERENT;
  results_free(alone);
  results_free(pooled);
  return verdict;
}

static Style style_of(int seed) {
  static const Focus turns[] = {FOCUS_NONE, FOCUS_SCAN, FOCUS_NONE, FOCUS_CONVOLUTION,
                                FOCUS_NONE, FOCUS_FOLD, FOCUS_NONE};
  Focus focus = seed % WINOGRAD_PERIOD == 0 ? FOCUS_WINOGRAD : turns[seed % COUNT_OF(turns)];
  return (Style){.focus = focus, .small = focus != FOCUS_NONE};
}

/* Winograd's algorithm has rounding errors of its own. So the rewrite is checked in the interpreter's doubles, and the
 * engines against what it gives. No estimate would choose it for images this small. */
static void rewrite_convolutions(Case *test) {
  Results direct = run_reference(test, NULL);
  Computation computation = ingot_computation(test->graph, &test->trace);
  computation.architecture = ingot_find_architecture("avx2");
  setenv("INGOT_WINOGRAD", test->seed % 2 ? "2" : "4", 1);
  Rule *const rules[] = {ingot_unfold, ingot_simplify, ingot_winograd};
  for (int i = 0; i < COUNT_OF(rules); i++)
    ingot_rewrite(&computation, rules[i]);
  unsetenv("INGOT_WINOGRAD");
  Node **roots = computation.roots.items;
  for (int i = 0; i < test->trace.outputs.count; i++)
    test->trace.outputs.items[i].node = *roots++;
  for (int i = 0; i < test->trace.updates.count; i++)
    test->trace.updates.items[i].value = *roots++;
  Verdict verdict = judge(test, direct);
  results_free(direct);
  if (verdict == VERDICT_DIFFERENT) ingot_fail(test->graph->context, "Winograd's form differs from the direct one");
}

static void check_model(void *argument) {
  Run *run = argument;
  Graph *graph = ingot_graph_new(&run->context);
  const Trace *traces[2 * SEEDS_PER_MODEL];
  for (int i = 0; i < run->count; i++) {
    /* The earlier trace has more say in the layouts, so each kind takes its turn. */
    int seed = run->first + i, turn = seed % 4 == 0;
    random_cases(graph, seed, style_of(seed), &run->cases[2 * i + !turn], &run->cases[2 * i + turn]);
  }
  for (int i = 0; i < 2 * run->count; i++) {
    if (style_of(run->cases[i].seed).focus == FOCUS_WINOGRAD) rewrite_convolutions(&run->cases[i]);
    traces[i] = &run->cases[i].trace;
  }
  ingot_error error;
  running_seed = run->first;
  force_blocks((run->first - 1) / SEEDS_PER_MODEL);
  run->executable = ingot_executable_new(graph, traces, 2 * run->count, run->engine, false, &error);
  if (!run->executable) ingot_fail(&run->context, "%s", error.message);
  for (int i = 0; i < 2 * run->count; i++) {
    Verdict verdict = check_case(run, &run->cases[i]);
    if (verdict == VERDICT_DIFFERENT && run->verdicts[verdict] < TRACES_SHOWN) describe(&run->cases[i]);
    run->verdicts[verdict]++;
  }
}

/* Seeds share a model because a C compiler is slow to start. If it cannot be built, each is tried alone. */
static void check_seeds(Run *run, int first, int count) {
  run->first = first;
  run->count = count;
  run->executable = NULL;
  run->context = (Context){0};
  int failures = run->verdicts[VERDICT_DIFFERENT];
  bool finished = ingot_try(&run->context, check_model, run);
  ingot_error error = run->context.error;
  if (run->executable) ingot_executable_free(run->executable);
  ingot_context_free(&run->context);
  if (finished) return;
  for (int i = 0; count > 1 && i < count; i++)
    check_seeds(run, first + i, 1);
  if (run->verdicts[VERDICT_DIFFERENT] > failures) return;
  fprintf(stderr, "seed %d, count %d: %s\n", first, count, error.message);
  run->verdicts[VERDICT_DIFFERENT]++;
}

static void check_engine(Engine engine, int first, int count) {
  const char *chosen = getenv("RANDOM_ENGINE");
  if (chosen && strcmp(chosen, ingot_engine_name(engine)) != 0) skip();
  first = setting("RANDOM_SEED", first);
  count = setting("RANDOM_COUNT", count);
  Run run = {.engine = engine};
  for (int done = 0; done < count; done += SEEDS_PER_MODEL)
    check_seeds(&run, first + done, (int)ingot_min(SEEDS_PER_MODEL, count - done));
  running_seed = 0;
  print_message("%s: %d traces agree, %d overflow, %d differ\n", ingot_engine_name(engine), run.verdicts[VERDICT_SAME],
                run.verdicts[VERDICT_SKIPPED], run.verdicts[VERDICT_DIFFERENT]);
  assert_int_equal(run.verdicts[VERDICT_DIFFERENT], 0);
  assert_true(run.verdicts[VERDICT_SKIPPED] <= 2 + count / 20);
}

static int name_crash(void **state) {
  (void)state;
  if (running_seed)
    fprintf(stderr, "stopped at seed %d, or while compiling the model that starts there\n", running_seed);
  running_seed = 0;
  return 0;
}

static void reference_engine_keeps_variables_for_the_interpreter(void **state) {
  (void)state;
  check_engine(ENGINE_REFERENCE, 1, 20);
}

static void jit_agrees_with_the_reference(void **state) {
  (void)state;
  if (!JIT_BUILT) skip();
  check_engine(ENGINE_JIT, 1, 350);
}

static void native_agrees_with_the_reference(void **state) {
  (void)state;
  check_engine(ENGINE_NATIVE, 1, 40);
}

static void a_variant_agrees_with_the_layouts_of_another(void **state) {
  (void)state;
  setenv("INGOT_ARCH", ingot_runs_here(ingot_find_architecture("sse2")) ? "sse2" : "neon", 1);
  setenv("INGOT_LAYOUTS", "avx512", 1);
  check_engine(ENGINE_NATIVE, 41, 20);
}

static void compare_with_an_error(void *argument) {
  Graph *graph = ingot_graph_new(argument);
  Maker maker = maker_new(graph, 1, (Style){0});
  Node *x = random_leaf(&maker, (Shape){2, {4, 9}});
  add_output(&maker, ingot_reduce(graph, OP_SUM, ingot_unary(graph, OP_EXP, x), 2));
  Results results = run_reference(maker.test, NULL);
  float *sums = results.tensors[0];
  sums[2] *= 1 + 3e-7F;
  assert_int_equal(judge(maker.test, results), VERDICT_SAME);
  sums[2] *= 1 + 1e-5F;
  assert_int_equal(judge(maker.test, results), VERDICT_DIFFERENT);
  results_free(results);
}

static void tolerance_allows_rounding_and_little_more(void **state) {
  (void)state;
  Context context = {0};
  assert_true(ingot_try(&context, compare_with_an_error, &context));
  ingot_context_free(&context);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tolerance_allows_rounding_and_little_more),
      cmocka_unit_test_teardown(reference_engine_keeps_variables_for_the_interpreter, name_crash),
      cmocka_unit_test_teardown(jit_agrees_with_the_reference, name_crash),
      cmocka_unit_test_teardown(native_agrees_with_the_reference, name_crash),
      cmocka_unit_test_teardown(a_variant_agrees_with_the_layouts_of_another, name_crash), /* last: it sets variables */
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
