/* What must hold of every schedule and memory plan, checked on random graphs for every architecture. A breach shows in
 * the numbers only if the bytes happen to collide or the caller happens to look; here it always shows. Nothing is
 * compiled or run, so many graphs are cheap. RANDOM_SEED and RANDOM_COUNT choose them. */
#include "case.h"
#include "lower/program.h"

#include <cmocka.h>
#include <stdio.h>

/* A kernel's operand, or a step's flag. */
typedef struct {
  const Buffer *buffer;
  bool written;
  int step;
  int start, end; /* the steps of the loop around it; both are `step` outside a loop */
  int phase;
} Use;

typedef struct {
  Context context;
  int seed;
  const Routine *routine;
  LIST(Use) uses;
  int guard; /* its step, or -1 */
} Plan;

static void require(Plan *plan, bool holds, const Use *use, const char *breach) {
  if (holds) return;
  fputs(ingot_routine_text(&plan->context, plan->routine), stderr);
  ingot_fail(&plan->context, "step %d %s", use->step, breach);
}

static void list_uses(Plan *plan) {
  const Step *steps = plan->routine->steps.items;
  Use use = {.end = -1};
  plan->uses.count = 0;
  plan->guard = -1;
  for (; use.step < plan->routine->steps.count; use.step++) {
    const Step *step = &steps[use.step];
    if (use.step > use.end) use.start = use.end = use.step;
    while (step->kind == STEP_LOOP && steps[use.end].kind != STEP_END_LOOP)
      use.end++;
    if (step->kind == STEP_NEXT_PHASE) use.phase++;
    if (step->kind == STEP_GUARD) plan->guard = use.step;
    use.buffer = step->flag;
    use.written = false;
    if (step->flag) PUSH(&plan->context, plan->uses, use);
    for (int i = 0; step->kernel && i < step->kernel->operands.count; i++) {
      use.buffer = step->kernel->operands.items[i].buffer;
      use.written = step->kernel->operands.items[i].written;
      PUSH(&plan->context, plan->uses, use);
    }
  }
}

/* The steps through which a buffer's bytes must be left alone, from its uses and not from the planner's notes. */
typedef struct {
  const Use *first;
  int from, to;
} Life;

/* What one turn of a loop makes and uses up is free for the rest of that turn. Anything else that a loop touches is
 * needed in all its turns. */
static Life life_from(const Plan *plan, const Use *first) {
  const Use *last = first;
  for (const Use *use = first; use < plan->uses.items + plan->uses.count; use++)
    if (use->buffer == first->buffer) last = use;
  if (first->start == last->start) return (Life){first, first->step, last->step};
  return (Life){first, first->start, last->end};
}

static void check_arena(Plan *plan) {
  LIST(Life) lives = {0};
  for (const Use *use = plan->uses.items; use < plan->uses.items + plan->uses.count; use++) {
    const Buffer *buffer = use->buffer;
    bool is_new = buffer->kind == BUFFER_ARENA;
    for (int i = 0; is_new && i < lives.count; i++)
      is_new = lives.items[i].first->buffer != buffer;
    if (!is_new) continue;
    require(plan, use->written, use, "reads a buffer that nothing has written");
    require(plan, buffer->offset % INGOT_ALIGNMENT == 0, use, "writes a buffer that is not aligned");
    require(plan, buffer->offset >= 0 && buffer->offset + buffer->bytes <= plan->routine->arena_bytes, use,
            "writes outside the arena");
    Life life = life_from(plan, use);
    for (int i = 0; i < lives.count; i++) {
      const Buffer *other = lives.items[i].first->buffer;
      bool at_once = life.from <= lives.items[i].to && lives.items[i].from <= life.to;
      bool overlap = buffer->offset < other->offset + other->bytes && other->offset < buffer->offset + buffer->bytes;
      require(plan, !at_once || !overlap, use, "writes over a buffer that is still needed");
    }
    PUSH(&plan->context, lives, life);
  }
}

static int update_of(const Trace *trace, const Variable *variable) {
  for (int i = 0; i < trace->updates.count; i++)
    if (trace->updates.items[i].variable == variable) return i;
  return -1;
}

static void check_variable_write(Plan *plan, const Use *write) {
  const Trace *trace = plan->routine->trace;
  int update = update_of(trace, write->buffer->variable);
  require(plan, update >= 0, write, "writes a variable that has no update");
  require(plan, write->step > plan->guard, write, "writes a variable before the indices are checked");
  require(plan, write->phase >= trace->updates.items[update].phase, write, "writes a variable in too early a phase");
  const Kernel *kernel = plan->routine->steps.items[write->step].kernel;
  if (kernel->instructions[kernel->instruction_count - 1].kind == INSTRUCTION_ADD_TO)
    return; /* the readers of a scatter find it in place */
  for (const Use *use = write; use < plan->uses.items + plan->uses.count; use++)
    require(plan, use->buffer != write->buffer || use->written, use, "reads a variable that has been overwritten");
}

/* A caller who runs one phase passes only that phase's ports. */
static void check_ports_and_variables(Plan *plan) {
  const Trace *trace = plan->routine->trace;
  for (const Use *use = plan->uses.items; use < plan->uses.items + plan->uses.count; use++) {
    const Buffer *buffer = use->buffer;
    if (buffer->kind == BUFFER_VARIABLE && use->written) check_variable_write(plan, use);
    if (buffer->kind == BUFFER_OUTPUT)
      require(plan, use->phase == trace->outputs.items[buffer->port].phase, use, "uses an output of another phase");
    if (buffer->kind == BUFFER_INPUT || buffer->kind == BUFFER_DATA)
      require(plan, !use->written, use, "writes an input or a constant");
    if (buffer->kind == BUFFER_INPUT)
      require(plan, (use->phase == 0) == (trace->inputs.items[buffer->port].phase == 0), use,
              "reads an input of another phase");
  }
}

/* The seeds take the architectures in turn, each with and without the JIT's limits. */
static void check_traces(Plan *plan, Graph *graph, const Trace *const *traces, int count) {
  int architectures = 1;
  while (ingot_architectures[architectures].name)
    architectures++;
  Architecture architecture = ingot_architectures[plan->seed % architectures];
  architecture.hosted = plan->seed / architectures % 2;
  const Program *program = ingot_lower(graph, traces, count, &architecture);
  for (int i = 0; i < count; i++) {
    plan->routine = &program->routines[i];
    list_uses(plan);
    check_arena(plan);
    check_ports_and_variables(plan);
  }
}

static void check_whole_calls(void *argument) {
  Plan *plan = argument;
  Graph *graph = ingot_graph_new(&plan->context);
  Case forward, training;
  random_cases(graph, plan->seed, (Style){.focus = plan->seed % 3 ? FOCUS_NONE : FOCUS_SCAN}, &forward, &training);
  check_traces(plan, graph, (const Trace *[]){&training.trace, &forward.trace}, 2);
}

static void check_phases(void *argument) {
  Plan *plan = argument;
  Graph *graph = ingot_graph_new(&plan->context);
  Case backward = random_backward_case(graph, plan->seed);
  check_traces(plan, graph, (const Trace *[]){&backward.trace}, 1);
}

static void check_seeds(void (*check)(void *), int count) {
  int first = setting("RANDOM_SEED", 1);
  count = setting("RANDOM_COUNT", count);
  for (int seed = first; seed < first + count; seed++) {
    Plan plan = {.seed = seed};
    bool passed = ingot_try(&plan.context, check, &plan);
    ingot_context_free(&plan.context);
    if (!passed) fail_msg("seed %d: %s", seed, plan.context.error.message);
  }
}

static void nothing_is_overwritten_while_it_is_needed(void **state) {
  (void)state;
  check_seeds(check_whole_calls, 1000);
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
