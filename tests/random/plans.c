/* Lowers random graphs for every architecture under the passes' verifiers. Nothing is compiled or run, so many graphs
 * are cheap. RANDOM_SEED and RANDOM_COUNT choose them. */
#include "case.h"
#include "lower/program.h"

#include <cmocka.h>
#include <stdlib.h>

typedef struct {
  Context context;
  int seed;
  int blocked, ragged, scans, branched; /* how often there was scratch, a last block, a scan in blocks, and branches */
  int banded;                           /* and a second kind of band */
} Plan;

static void count_blocks(Plan *plan, const Routine *routine) {
  bool in_blocks = false;
  for (const Step *step = routine->steps.items; step < routine->steps.items + routine->steps.count; step++) {
    if (step->blocks) in_blocks = step->kind != STEP_END_BLOCKS;
    plan->blocked += step->kind == STEP_BLOCKS && step->blocks->scratch_bytes;
    plan->ragged += step->kind == STEP_OTHER_BLOCKS && step->blocks->rows && !step->blocks->are_bands;
    plan->banded += step->kind == STEP_OTHER_BLOCKS && step->blocks->are_bands;
    plan->branched += step->kind == STEP_BLOCKS && !step->blocks->rows;
    plan->scans += step->kind == STEP_LOOP && in_blocks;
  }
}

/* The seeds take the architectures in turn, each with and without the JIT's limits. */
static void check_traces(Plan *plan, Graph *graph, const Trace *const *traces, int count) {
  int architectures = 1;
  while (ingot_architectures[architectures].name)
    architectures++;
  Architecture architecture = ingot_architectures[plan->seed % architectures];
  architecture.hosted = plan->seed / architectures % 2;
  force_blocks(plan->seed);
  setenv("INGOT_WINOGRAD", plan->seed % 2 ? "2" : "4", 1);
  const Program *program = ingot_lower(graph, traces, count, &architecture);
  for (int i = 0; i < count; i++)
    count_blocks(plan, &program->routines[i]);
}

static void check_whole_calls(void *argument) {
  Plan *plan = argument;
  Graph *graph = ingot_graph_new(&plan->context);
  Case forward, training;
  random_cases(graph, plan->seed,
               (Style){.focus = plan->seed % 3 == 0 ? FOCUS_SCAN
                                : plan->seed % 11   ? FOCUS_NONE
                                                    : FOCUS_WINOGRAD},
               &forward, &training);
  check_traces(plan, graph, (const Trace *[]){&training.trace, &forward.trace}, 2);
}

static void check_phases(void *argument) {
  Plan *plan = argument;
  Graph *graph = ingot_graph_new(&plan->context);
  Case backward = random_backward_case(graph, plan->seed);
  check_traces(plan, graph, (const Trace *[]){&backward.trace}, 1);
}

static Plan check_seeds(void (*check)(void *), int count) {
  Plan plan = {.seed = setting("RANDOM_SEED", 1)};
  setenv("INGOT_VERIFY", "1", 1);
  for (int end = plan.seed + setting("RANDOM_COUNT", count); plan.seed < end; plan.seed++) {
    plan.context = (Context){0};
    bool passed = ingot_try(&plan.context, check, &plan);
    ingot_context_free(&plan.context);
    if (!passed) fail_msg("seed %d: %s", plan.seed, plan.context.error.message);
  }
  return plan;
}

static void nothing_is_overwritten_while_it_is_needed(void **state) {
  (void)state;
  Plan plan = check_seeds(check_whole_calls, 1500);
  print_message("%d chains with scratch, %d with a last block, %d scans in blocks, %d branchings, %d bands\n",
                plan.blocked, plan.ragged, plan.scans, plan.branched, plan.banded);
  assert_true(getenv("RANDOM_COUNT") ||
              (plan.blocked > 100 && plan.ragged > 100 && plan.scans > 20 && plan.branched > 100 && plan.banded > 50));
}

static void each_phase_keeps_to_its_own_ports_and_variables(void **state) {
  (void)state;
  check_seeds(check_phases, 300);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nothing_is_overwritten_while_it_is_needed),
      cmocka_unit_test(each_phase_keeps_to_its_own_ports_and_variables),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
