/* Compiles and frees many models in one process. LEAK_MODELS sets how many on each engine. */
#include "failing.h"
#include "subject.h"

#include <stdio.h>
#include <stdlib.h>

enum { WARM_UP = 20, USUAL_MODELS = 100 };

static void use(ingot_model *model, int number, float gain) {
  ingot_pool *pool = number % 10 == 1 ? ingot_pool_new(3) : NULL;
  ingot_model_set_pool(model, pool);
  if (number % 10 == 2) {
    assert_int_equal(ingot_model_load(model, "weights", NULL), INGOT_OK);
    assert_int_equal(ingot_model_load(model, "line.lua", NULL), INGOT_ERROR_FORMAT);
    assert_int_equal(ingot_model_reload(model, NULL), INGOT_OK);
  }
  assert_true(predicts_the_line(model, gain));
  const float rows[] = {1, 2};
  assert_int_equal(ingot_model_train_step(model, (const void *[]){rows}, (const void *[]){rows}, NULL, NULL), INGOT_OK);
  ingot_pool_free(pool);
}

/* They fail in reading, parsing, tracing, mapping memory and the C compiler. */
static void fail_to_compile(int number, ingot_engine engine) {
  const char *const paths[] = {"absent.lua", "x.npy", "misshapen.lua", "line.lua", "line.lua"};
  int kind = number % COUNT_OF(paths);
  if (kind == 3) fail_calls(CALL_MMAP, 3, FOR_GOOD);
  if (kind == 4) setenv("CC", "false", 1);
  assert_null(
      ingot_model_open(paths[kind], &(ingot_model_options){.engine = kind == 4 ? INGOT_ENGINE_NATIVE : engine}, NULL));
  fail_nothing();
  setenv("CC", "cc", 1);
}

static void compile_models(ingot_engine engine, long count, int first_gain, int distinct) {
  for (int number = 0; number < count; number++) {
    char define[32];
    int gain = first_gain + number % distinct;
    snprintf(define, sizeof define, "gain=%d", gain);
    ingot_model_options options = {.defines = (const char *[]){define}, .define_count = 1, .engine = engine};
    ingot_error error;
    ingot_model *model = ingot_model_open("line.lua", &options, &error);
    if (!model) fail_msg("%s", error.message);
    use(model, number, (float)gain);
    ingot_model_close(model);
    if (number % 4 == 0) fail_to_compile(number / 4, engine);
  }
}

/* The C library keeps some things from their first use, hence the warm-up. A sanitizer maps more as it goes. */
static void assert_no_leak(ingot_engine engine, int first_distinct, int distinct) {
  write_text("misshapen.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { input = nn.float { 3 }, net = function(x) return x:reshape(7, 7) end }");
  succeed("ingot build line.lua --save weights --engine reference");
  compile_models(engine, WARM_UP, 1, first_distinct);
  Holdings before = holdings();
  long blocks = blocks_held();
  compile_models(engine, setting("LEAK_MODELS", USUAL_MODELS), 2, distinct);
  assert_int_equal(blocks_held(), blocks);
  Holdings after = holdings();
  assert_int_equal(after.descriptors, before.descriptors);
  assert_int_equal(after.threads, before.threads);
#ifndef SANITIZED
  assert_int_equal(after.mappings, before.mappings);
  assert_int_equal(after.mapped_bytes, before.mapped_bytes);
#endif
  assert_string_equal(succeed("find \"$TOP\" -name '.ingot-*'"), "");
}

static void the_jit_leaks_nothing(void **state) {
  (void)state;
#ifdef WITHOUT_JIT
  skip();
#endif
  assert_no_leak(INGOT_ENGINE_JIT, WARM_UP, INT_MAX);
}

static void the_interpreter_leaks_nothing(void **state) {
  (void)state;
  assert_no_leak(INGOT_ENGINE_REFERENCE, WARM_UP, INT_MAX);
}

static void the_native_engine_leaks_nothing_on_a_miss_or_a_hit(void **state) {
  (void)state;
  assert_no_leak(INGOT_ENGINE_NATIVE, 1, 2 + (int)setting("LEAK_MODELS", USUAL_MODELS) / 100);
}

static void loading_again_and_again_takes_no_more_memory(void **state) {
  (void)state;
  ingot_model *model = ingot_model_open("line.lua", &(ingot_model_options){.engine = INGOT_ENGINE_REFERENCE}, NULL);
  assert_int_equal(ingot_model_save(model, "weights", NULL) || ingot_model_load(model, "weights", NULL), 0);
  long blocks = blocks_held();
  for (int i = 0; i < 100; i++)
    assert_true(!ingot_model_load(model, "weights", NULL) && predicts_the_line(model, 1));
  assert_int_equal(blocks_held(), blocks);
  ingot_model_close(model);
}

int main(void) {
  setenv("INGOT_ARCH", "portable", 1); /* the C compiler is quickest with it */
  const struct CMUnitTest tests[] = {
      PRIVATE_TEST(the_jit_leaks_nothing),
      PRIVATE_TEST(the_interpreter_leaks_nothing),
      PRIVATE_TEST(the_native_engine_leaks_nothing_on_a_miss_or_a_hit),
      PRIVATE_TEST(loading_again_and_again_takes_no_more_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
