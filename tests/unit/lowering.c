/* What lowering makes of the workloads. The counts pin fusion, kernel sharing and the memory plan, so that losing one
 * of them fails a test and not just a benchmark. When a change improves a count, lower it here. */
#include "emit/unit.h"
#include "entries.h"

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  int calls, kernels;
  int64_t arena_bytes, live_bytes;
  double cycles;
  bool stores_a_gradient; /* the arena has a buffer in the shape of a large matrix of weights */
} Summary;

static bool is_weight_shape(const Graph *graph, const Shape *shape) {
  for (int id = 0; id < graph->variables.count; id++)
    if (ingot_shape_size(shape) > 1000 && ingot_shape_equal(&graph->variables.items[id]->node->shape, shape))
      return true;
  return false;
}

static Summary summarise(const char *workload, const char *define, const char *entry, int64_t rows) {
  char path[1024];
  snprintf(path, sizeof path, SOURCE_DIR "/tests/workloads/%s.lua", workload);
  ingot_error error;
  Script *script =
      ingot_script_open(path, &(ScriptOptions){.defines = &define, .define_count = define != NULL}, &error);
  if (!script) fail_msg("%s", error.message);
  const Trace *trace = named_trace(script, entry, rows ? rows : ingot_script_description(script)->batch, &error);
  assert_non_null(trace);
  const Program *program = ingot_lower(ingot_script_graph(script), &trace, 1, ingot_find_architecture("avx2"));
  const Routine *routine = &program->routines[0];
  Summary summary = {
      0, ingot_emit_unit(program, "model")->function_count, routine->arena_bytes, routine->live_bytes, 0, false};
  for (int s = 0; s < routine->steps.count; s++) {
    const Kernel *kernel = routine->steps.items[s].kernel;
    summary.calls += kernel != NULL;
    summary.cycles += kernel ? kernel->cycles : 0;
    for (int i = 0; kernel && kernel->form == FORM_TILE && i < kernel->operands.count; i++) {
      const Operand *operand = &kernel->operands.items[i];
      summary.stores_a_gradient |= operand->written && operand->buffer->kind == BUFFER_ARENA &&
                                   is_weight_shape(program->graph, &operand->buffer->shape);
    }
  }
  ingot_script_close(script);
  return summary;
}

static void workloads_keep_their_kernel_counts_and_arenas(void **state) {
  (void)state;
  static const struct {
    const char *workload;
    const char *entry;
    int rows, calls;
    int64_t arena_bytes;
  } cases[] = {
      {"mlp", "train_step", 0, 19, 162752},    {"policy", "train_step", 0, 18, 86528},
      {"cnn", "train_step", 0, 60, 18229248},  {"rnn", "train_step", 0, 30, 8458496},
      {"llama", "train_step", 0, 152, 670080}, {"block", "train_step", 0, 76, 43295296},
      {"mlp", "predict", 1, 2, 512},           {"policy", "predict", 1, 3, 512},
      {"cnn", "predict", 1, 15, 66560},        {"rnn", "predict", 1, 8, 83008},
  };
  int wrong = 0;
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Summary summary = summarise(cases[i].workload, NULL, cases[i].entry, cases[i].rows);
    assert_true(5 * summary.arena_bytes <= 6 * summary.live_bytes);
    if (summary.calls == cases[i].calls && summary.arena_bytes == cases[i].arena_bytes) continue;
    print_error("%s %s makes %d calls in an arena of %lld bytes\n", cases[i].workload, cases[i].entry, summary.calls,
                (long long)summary.arena_bytes);
    wrong++;
  }
  assert_int_equal(wrong, 0);
}

static void a_whole_step_stores_no_large_weight_gradient(void **state) {
  (void)state;
  assert_false(summarise("mlp", NULL, "train_step", 0).stores_a_gradient);
  assert_false(summarise("policy", NULL, "train_step", 50).stores_a_gradient);
}

static void a_deeper_model_has_no_more_distinct_kernels(void **state) {
  (void)state;
  const char *const entries[] = {"train_step", "predict", "init", "trainer_init", "step"};
  for (int i = 0; i < COUNT_OF(entries); i++) {
    setenv("INGOT_BLOCKS", "0", 1);
    Summary shallow = summarise("llama", "depth=4", entries[i], 0),
            deep = summarise("llama", "depth=30", entries[i], 0);
    unsetenv("INGOT_BLOCKS");
    assert_true(deep.calls > 5 * shallow.calls);
    assert_int_equal(deep.kernels, shallow.kernels);
    /* A kernel may have a second form, for a block of rows. */
    assert_true(summarise("llama", "depth=30", entries[i], 0).kernels <= 2 * shallow.kernels);
  }
}

static void a_step_costs_the_same_for_a_larger_table(void **state) {
  (void)state;
  const char *const workloads[] = {"table", "sparse_adam"}, *const entries[] = {"train_step", "learn"};
  for (int i = 0; i < COUNT_OF(entries); i++) {
    Summary small = summarise(workloads[i], "rows=10000", entries[i], 0),
            large = summarise(workloads[i], "rows=1000000", entries[i], 0);
    assert_int_equal(large.arena_bytes, small.arena_bytes);
    assert_true(large.cycles < 1.1 * small.cycles);
  }
}

static void the_memory_of_attention_grows_with_the_length_and_its_code_does_not(void **state) {
  (void)state;
  const char *const entries[] = {"train_step", "predict"};
  for (int i = 0; i < COUNT_OF(entries); i++) {
    Summary brief = summarise("attention", "tokens=4096", entries[i], 0),
            lengthy = summarise("attention", "tokens=40960", entries[i], 0);
    assert_true(lengthy.arena_bytes <= 11 * brief.arena_bytes);
    assert_true(lengthy.calls < 2 * brief.calls);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(workloads_keep_their_kernel_counts_and_arenas),
      cmocka_unit_test(a_whole_step_stores_no_large_weight_gradient),
      cmocka_unit_test(a_deeper_model_has_no_more_distinct_kernels),
      cmocka_unit_test(a_step_costs_the_same_for_a_larger_table),
      cmocka_unit_test(the_memory_of_attention_grows_with_the_length_and_its_code_does_not),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
