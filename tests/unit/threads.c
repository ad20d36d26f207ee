/* Training gives the same bits however many threads share the work. */
#include "engine/backend.h"
#include "entries.h"

#include <cmocka.h>
#include <stdlib.h>

enum { ROWS = 12, PIXELS = 24 * 24 };

/* A pool that counts the kernels that come to it. */
typedef struct {
  ingot_pool pool;
  ingot_pool *threads;
  int runs;
} CountingPool;

static void count_and_run(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  CountingPool *counting = (CountingPool *)pool;
  counting->runs++;
  ingot_parallel(counting->threads, tasks, context, count);
}

static void train(Executable *executable, const Trace *const *traces, int threads, float *flat) {
  static int32_t ids[ROWS * PIXELS], labels[ROWS];
  for (int i = 0; i < ROWS * PIXELS; i++)
    labels[i % ROWS] = (ids[i] = i * 37 % 50) % 7;
  CountingPool pool = {{count_and_run}, threads > 1 ? ingot_pool_new(threads) : NULL, 0};
  int32_t seed = 3;
  float loss, weight;
  for (int i = 1; i < 3; i++)
    assert_int_equal(call_all_phases(executable, traces[i], (const void *[]){&seed}, NULL, &pool.pool, NULL), INGOT_OK);
  for (int step = 0; step < 3; step++)
    assert_int_equal(call_all_phases(executable, traces[0], (const void *[]){ids, labels}, (void *[]){&loss, &weight},
                                     &pool.pool, NULL),
                     INGOT_OK);
  assert_true(loss > 0 && loss < 10);
  assert_true(pool.runs > (getenv("INGOT_BLOCKS") ? 60 : 6));
  ingot_pool_free(pool.threads);
  ingot_flat_read(ingot_executable_table(executable, REGION_PARAMS), ingot_executable_memory(executable, REGION_PARAMS),
                  flat);
}

static void check_program(Engine engine) {
  ingot_error error;
  Script *script = ingot_script_open(SOURCE_DIR "/tests/unit/threads.lua", NULL, &error);
  if (!script) fail_msg("%s", error.message);
  const Trace *traces[] = {named_trace(script, "train_step", ROWS, NULL), named_trace(script, "init", 0, NULL),
                           named_trace(script, "trainer_init", 0, NULL)};
  Graph *graph = ingot_script_graph(script);
  Executable *executable = ingot_executable_new(graph, traces, COUNT_OF(traces), engine, false, &error);
  if (!executable) fail_msg("%s", error.message);
  size_t count = ingot_flat_count(ingot_executable_table(executable, REGION_PARAMS));
  float *alone = NEW(graph->context, float, count), *shared = NEW(graph->context, float, count);
  train(executable, traces, 1, alone);
  for (int threads = 2; threads <= 5; threads += 3) {
    train(executable, traces, threads, shared);
    assert_memory_equal(alone, shared, count * sizeof(float));
  }
  ingot_executable_free(executable);
  ingot_script_close(script);
}

/* With threads in each kernel alone, and then with blocks of rows, which fork less often. */
static void check_engine(Engine engine) {
  setenv("INGOT_BLOCKS", "0", 1);
  check_program(engine);
  unsetenv("INGOT_BLOCKS");
  check_program(engine);
}

static void the_jit_gives_the_same_bits_on_any_threads_with_dropout(void **state) {
  (void)state;
  if (!ingot_has_jit()) skip();
  check_engine(ENGINE_JIT);
}

static void native_code_gives_the_same_bits_on_any_threads_with_dropout(void **state) {
  (void)state;
  check_engine(ENGINE_NATIVE);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_jit_gives_the_same_bits_on_any_threads_with_dropout),
      cmocka_unit_test(native_code_gives_the_same_bits_on_any_threads_with_dropout),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
