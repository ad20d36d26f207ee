/* What ingot.h promises about its arguments, about later releases and about threads. */
#include "subject.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static ingot_error error;

static void assert_refused(ingot_model_options options, const char *words) {
  assert_null(ingot_model_open("line.lua", &options, &error));
  assert_contains(error.message, words);
}

static void unsound_options_are_refused(void **state) {
  (void)state;
  assert_null(ingot_model_open(NULL, NULL, &error));
  assert_string_equal(error.message, "ingot_model_open: the path is NULL");
  assert_refused((ingot_model_options){.script_timeout = -1}, "script_timeout must be 0 or more");
  assert_refused((ingot_model_options){.batch = SIZE_MAX}, "the batch is more than");
  assert_refused((ingot_model_options){.define_count = -1}, "define_count is negative");
  assert_refused((ingot_model_options){.define_count = 1}, "fewer defines than define_count");
}

static void an_unknown_role_has_no_fields_and_a_bad_rate_changes_nothing(void **state) {
  (void)state;
  ingot_model *model = ingot_model_open("line.lua", &(ingot_model_options){.engine = INGOT_ENGINE_REFERENCE}, &error);
  assert_int_equal(ingot_model_field_count(model, (ingot_role)3), 0);
  assert_null(ingot_model_field(model, (ingot_role)3, 0));
  assert_int_equal(ingot_model_set_learning_rate(model, 0, NULL), INGOT_OK);
  assert_int_equal(ingot_model_set_learning_rate(model, NAN, NULL), INGOT_ERROR_ARGUMENT);
  assert_int_equal(ingot_model_set_learning_rate(model, -1, NULL), INGOT_ERROR_ARGUMENT);
  const float rows[] = {1, 2};
  assert_int_equal(ingot_model_train_step(model, (const void *[]){rows}, (const void *[]){rows}, NULL, NULL), INGOT_OK);
  assert_true(predicts_the_line(model, 1));
  ingot_model_close(model);
}

static void the_numbers_of_the_first_release_stay(void **state) {
  (void)state;
  const int numbers[] = {INGOT_ENGINE_AUTO, INGOT_ENGINE_JIT,  INGOT_ENGINE_NATIVE, INGOT_ENGINE_REFERENCE,
                         INGOT_INPUT,       INGOT_TARGET,      INGOT_OUTPUT,        INGOT_F32,
                         INGOT_I32,         INGOT_ERROR_MEMORY};
  assert_memory_equal(numbers, ((int[]){0, 1, 2, 3, 0, 1, 2, 0, 1, 7}), sizeof numbers);
  assert_int_equal(sizeof(ingot_error), 512);
  assert_string_equal(ingot_version(), INGOT_VERSION);
}

static void a_file_with_malformed_names_changes_nothing(void **state) {
  (void)state;
  ingot_model_options options = {.engine = INGOT_ENGINE_REFERENCE};
  ingot_model *model = ingot_model_open("line.lua", &options, NULL),
              *other = ingot_model_open("line.lua", &options, NULL);
  ingot_section weights = ingot_model_weights(other);
  ingot_flat_write(weights.table, weights.memory, (float[]){8, 9});
  const ingot_metadata names[] = {{"columns.target", "[\"y\"]"}, {"header", "[1]"}};
  assert_int_equal(ingot_save_file("bad", &weights, 1, names, 2, NULL), INGOT_OK);
  assert_int_equal(ingot_model_save(model, "before", NULL), INGOT_OK);
  assert_int_equal(ingot_model_load(model, "bad", &error), INGOT_ERROR_MISMATCH);
  assert_string_equal(error.message, "bad: the metadata's 'header' is not a list of names");
  assert_int_equal(ingot_model_save(model, "after", NULL), INGOT_OK);
  succeed("cmp before after");
  ingot_model_close(model);
  ingot_model_close(other);
}

enum { THREADS = 4, ROUNDS = 9 };

typedef struct {
  pthread_t thread;
  ingot_pool *pool;
  int gain, right;
} Worker;

/* Pairs of threads have the same model, so they meet in the cache too. */
static void *open_models(void *argument) {
  Worker *worker = argument;
  const ingot_engine kinds[] = {INGOT_ENGINE_AUTO, INGOT_ENGINE_NATIVE, INGOT_ENGINE_REFERENCE};
  char define[32];
  snprintf(define, sizeof define, "gain=%d", worker->gain);
  for (int round = 0; round < ROUNDS; round++) {
    ingot_model_options options = {.defines = (const char *[]){define}, .define_count = 1, .engine = kinds[round % 3]};
    ingot_model *model = ingot_model_open("line.lua", &options, NULL);
    if (model) ingot_model_set_pool(model, worker->pool);
    worker->right += model && !ingot_model_save(model, "shared", NULL) && predicts_the_line(model, (float)worker->gain);
    ingot_model_close(model);
  }
  return NULL;
}

static void threads_compile_at_once(void **state) {
  (void)state;
  Worker workers[THREADS];
  ingot_pool *pool = ingot_pool_new(2);
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){.pool = pool, .gain = 1 + i % 2};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, open_models, &workers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(workers[i].thread, NULL);
  ingot_pool_free(pool);
  for (int i = 0; i < THREADS; i++)
    assert_int_equal(workers[i].right, ROUNDS);
  assert_int_equal(count_lines(succeed("ls -A \"$XDG_CACHE_HOME/ingot/native\"")), 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      PRIVATE_TEST(unsound_options_are_refused),
      PRIVATE_TEST(an_unknown_role_has_no_fields_and_a_bad_rate_changes_nothing),
      cmocka_unit_test(the_numbers_of_the_first_release_stay),
      PRIVATE_TEST(a_file_with_malformed_names_changes_nothing),
      PRIVATE_TEST(threads_compile_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
