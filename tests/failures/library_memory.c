/* Fails the n-th allocation of a session with the library, for a spread of n. The session must end with the right
 * numbers or with an error about memory, and hold nothing afterwards. FAILURE_POINTS sets how many n of each kind. */
#include "data/tokenizer.h"
#include "failing.h"
#include "subject.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  float loss, outputs[3 * 2];
  ingot_error error;
} Session;

static bool run_session(ingot_engine engine, Session *session) {
  static const float inputs[3 * 4] = {1, -2, 3, 0.5F, 2, 1, -1, 4, 0, 1, 2, -3};
  static const int32_t labels[] = {1, 0};
  ingot_error *error = &session->error;
  ingot_model *model = ingot_model_open("net.lua", &(ingot_model_options){.engine = engine}, error);
  bool done =
      model &&
      !ingot_model_train_step(model, (const void *[]){inputs}, (const void *[]){labels}, &session->loss, error) &&
      !ingot_model_save(model, "weights", error) && !ingot_model_init(model, 1, error) &&
      !ingot_model_load(model, "weights", error) &&
      !ingot_model_predict(model, (const void *[]){inputs}, (void *[]){session->outputs}, 3, error);
  ingot_model_close(model);
  return done;
}

/* Returns whether it was noticed. Lua collects garbage and tries again, so its allocation is failed twice. */
static bool fail_session(ingot_engine engine, const Session *expected, CallKind kind, long first, bool for_good) {
  Session session = {0};
  long blocks = blocks_held();
  fail_calls(kind, first, for_good ? FOR_GOOD : 1 + (kind == CALL_REALLOC));
  bool done = run_session(engine, &session);
  fail_nothing();
  long leaked = blocks_held() - blocks;
  bool right = done ? session.loss == expected->loss : strstr(session.error.message, "memory") != NULL;
  for (int i = 0; done && i < COUNT_OF(session.outputs); i++)
    right &= session.outputs[i] == expected->outputs[i];
  if (!right || leaked)
    fail_msg("failing call %ld of kind %d%s leaks %ld blocks and gives: %s", first, kind, for_good ? " for good" : "",
             leaked, done ? "numbers" : session.error.message);
  return !done;
}

static void sweep(ingot_engine engine) {
  write_text("size.json", "{\"the_width_of_the_hidden_layer\": 3}");
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "local width = nn.read_json('size.json').the_width_of_the_hidden_layer\n"
                        "return nn.model { batch = 2, input = nn.float({ 4 }, { columns = { 'a', 'b', 'c', 'd' } }),\n"
                        "  net = nn.sequential { nn.linear(width), nn.relu(), nn.linear(2) },\n"
                        "  loss = nn.cross_entropy(), optimizer = nn.sgd { lr = 0.1 } }\n");
  Session expected = {0};
  if (!run_session(engine, &expected)) fail_msg("%s", expected.error.message);
  fail_calls(CALL_MALLOC, 0, 0);
  assert_true(run_session(engine, &expected));
  long totals[CALL_KINDS];
  for (CallKind kind = 0; kind < CALL_KINDS; kind++)
    totals[kind] = calls_made(kind);
  Holdings before = holdings();
  for (CallKind kind = 0; kind <= CALL_MMAP; kind++) {
    long points = ingot_min(totals[kind], setting("FAILURE_POINTS", 12)), noticed = 0;
    for (long i = 0; i < 2 * points; i++)
      noticed += fail_session(engine, &expected, kind, spread(i / 2, points, totals[kind]), i % 2);
    print_message("kind %d: %ld calls, %ld sessions, %ld errors\n", kind, totals[kind], 2 * points, noticed);
    assert_true(noticed > 0);
  }
  assert_int_equal(holdings().descriptors, before.descriptors);
#ifndef SANITIZED
  assert_int_equal(holdings().mapped_bytes, before.mapped_bytes);
#endif
  assert_string_equal(succeed("find \"$TOP\" -name '.ingot-*'"), "");
}

static void the_interpreter_survives_failed_allocations(void **state) {
  (void)state;
  sweep(INGOT_ENGINE_REFERENCE);
}

static void the_jit_survives_failed_allocations(void **state) {
  (void)state;
#ifdef WITHOUT_JIT
  skip();
#endif
  sweep(INGOT_ENGINE_JIT);
}

static void the_native_engine_survives_failed_allocations(void **state) {
  (void)state;
  sweep(INGOT_ENGINE_NATIVE);
}

/* The compiler hands over the same library each time, and without a cache each session needs it. */
static void running_the_c_compiler_survives_failed_allocations(void **state) {
  (void)state;
  write_text("once-cc", "#!/bin/sh\ntest -f made && exec cp made \"$8\"\ncc \"$@\" && cp \"$8\" made\n");
  succeed("chmod +x once-cc");
  assert_int_equal(setenv("CC", "./once-cc", 1) || unsetenv("XDG_CACHE_HOME") || unsetenv("HOME"), 0);
  sweep(INGOT_ENGINE_NATIVE);
}

static void a_model_goes_on_after_calls_that_ran_out_of_memory(void **state) {
  (void)state;
  ingot_model *model = ingot_model_open("line.lua", &(ingot_model_options){.engine = INGOT_ENGINE_REFERENCE}, NULL);
  assert_int_equal(ingot_model_save(model, "weights", NULL), INGOT_OK);
  const float rows[] = {1, 2};
  fail_calls(CALL_CALLOC, 3, FOR_GOOD);
  const ingot_status step = ingot_model_train_step(model, (const void *[]){rows}, (const void *[]){rows}, NULL, NULL);
  const ingot_status load = ingot_model_load(model, "weights", NULL), save = ingot_model_save(model, "weights", NULL);
  const ingot_status reload = ingot_model_reload(model, NULL);
  fail_nothing();
  assert_true(step == INGOT_ERROR_MEMORY && load == INGOT_ERROR_MEMORY && save == INGOT_ERROR_MEMORY && reload);
  assert_true(predicts_the_line(model, 1));
  ingot_model_close(model);
}

static bool use_entries(ingot_model *model, ingot_error *error) {
  static const float good[] = {1, 1}, bad[] = {1, -2};
  const void *const rows[] = {good};
  return !ingot_model_fit_statistics(model, "learn", rows, NULL, 2, error) &&
         !ingot_model_call(model, "learn", rows, NULL, NULL, 2, error) &&
         ingot_model_call(model, "root", (const void *[]){bad}, NULL, NULL, 2, error) == INGOT_ERROR_NOT_FINITE &&
         !ingot_model_save_checkpoint(model, "checkpoint", error) && !ingot_model_init(model, 1, error) &&
         !ingot_model_load_checkpoint(model, "checkpoint", error) && !ingot_model_seed(model, 1, error);
}

static void steps_checkpoints_and_the_search_for_a_nan_survive_failed_allocations(void **state) {
  (void)state;
  ingot_model_options options = {.engine = INGOT_ENGINE_REFERENCE};
  ingot_model *model = ingot_model_open(SOURCE_DIR "/tests/generated/models/pair.lua", &options, NULL);
  fail_calls(CALL_CALLOC, 0, 0);
  assert_true(use_entries(model, NULL));
  const long total = calls_made(CALL_CALLOC), points = ingot_min(total, setting("FAILURE_POINTS", 100));
  for (long i = 0; i < 2 * points; i++) {
    ingot_error error;
    long blocks = blocks_held();
    assert_int_equal(ingot_model_init(model, 0, NULL), INGOT_OK);
    fail_calls(CALL_CALLOC, spread(i / 2, points, total), i % 2 ? FOR_GOOD : 1);
    bool done = use_entries(model, &error);
    fail_nothing();
    if (!done) assert_contains(error.message, "memory");
    assert_int_equal(blocks_held(), blocks);
    const float x = 10;
    float y = 0;
    assert_int_equal(ingot_model_call(model, "line", (const void *[]){&x}, NULL, (void *[]){&y}, 1, NULL), INGOT_OK);
    assert_true(y == 5.25F || (!done && y == 21));
  }
  ingot_model_close(model);
}

/* Returns how many tokens a text has, or 0 on error. */
static size_t count_tokens(ingot_error *error) {
  char text[1000];
  memset(text, '~', sizeof text);
  Tokenizer *tokenizer = ingot_tokenizer_open(SOURCE_DIR "/tests/oracle/published/llama/tokenizer.json", error);
  Tokens tokens = {0};
  bool done = tokenizer && ingot_tokenize(tokenizer, "text", (Bytes){text, sizeof text}, &tokens, error);
  free(tokens.ids);
  ingot_tokenizer_close(tokenizer);
  return done ? tokens.count : 0;
}

static void a_tokenizer_survives_failed_allocations(void **state) {
  (void)state;
  assert_int_equal(count_tokens(NULL), 1000);
  for (CallKind kind = 0; kind <= CALL_MMAP; kind++) {
    fail_calls(kind, 0, 0);
    count_tokens(NULL);
    for (long total = calls_made(kind), i = 0; i < 2 * total; i++) {
      ingot_error error;
      long blocks = blocks_held();
      fail_calls(kind, 1 + i / 2, i % 2 ? FOR_GOOD : 1);
      size_t count = count_tokens(&error);
      fail_nothing();
      if (count ? count != 1000 : !strstr(error.message, "memory")) fail_msg("%zu tokens: %s", count, error.message);
      if (blocks_held() != blocks) fail_msg("failing call %ld of kind %d leaks", 1 + i / 2, kind);
    }
  }
}

static void a_pool_that_cannot_start_every_thread_stops_the_others(void **state) {
  (void)state;
  enum { THREADS = 5 };
  ingot_pool_free(ingot_pool_new(THREADS)); /* the C library keeps their stacks */
  long blocks = blocks_held();
  for (int failed = 0; failed < THREADS; failed++) {
    fail_calls(failed ? CALL_THREAD : CALL_CALLOC, failed ? failed : 1, 1);
    assert_null(ingot_pool_new(THREADS));
    assert_int_equal(calls_made(CALL_THREAD), failed);
  }
#ifndef SANITIZED /* under which threads allocate and free by different routes */
  assert_int_equal(blocks_held(), blocks);
#endif
  (void)blocks;
  assert_int_equal(holdings().threads, 1);
}

int main(void) {
  setenv("INGOT_ARCH", "portable", 1); /* the C compiler is quickest with it */
  const struct CMUnitTest tests[] = {
      PRIVATE_TEST(the_interpreter_survives_failed_allocations),
      PRIVATE_TEST(the_jit_survives_failed_allocations),
      PRIVATE_TEST(the_native_engine_survives_failed_allocations),
      PRIVATE_TEST(running_the_c_compiler_survives_failed_allocations),
      PRIVATE_TEST(a_model_goes_on_after_calls_that_ran_out_of_memory),
      PRIVATE_TEST(steps_checkpoints_and_the_search_for_a_nan_survive_failed_allocations),
      cmocka_unit_test(a_tokenizer_survives_failed_allocations),
      cmocka_unit_test(a_pool_that_cannot_start_every_thread_stops_the_others),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
