/* Compares Ingot with the fixtures that generate.py made from PyTorch, and reports every case that differs.
 *
 * All cases run on the reference and JIT engines, and a sample on the native one, unless the environment says:
 *   INGOT_ORACLE_CASES=TEXT    the cases whose group or name holds TEXT, or `all`; nothing is then left to a sample
 *   INGOT_ORACLE_ENGINE=NAME   one engine only */
#include "group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { NATIVE_SAMPLE = 89 }; /* one case in this many */

static const char *const groups[] = {"elementwise", "tensors",  "functions", "spectra",     "images", "layers",
                                     "sequences",   "training", "workloads", "derivatives", "entries"};

typedef struct {
  Engine engine;
  int seen, run, failed;
} Tally;

static bool is_selected(const Tally *tally, const char *group, const char *name) {
  const char *text = getenv("INGOT_ORACLE_CASES");
  if (text) return !strcmp(text, "all") || strstr(group, text) || strstr(name, text);
  return tally->engine != ENGINE_NATIVE || tally->seen % NATIVE_SAMPLE == 0;
}

/* A case that is not a workload gets a script beside harness.lua, which is kept if the case fails. */
static bool passes(Case *test, const char *group, size_t index) {
  const char *workload = json_string_value(json_object_get(test->settings, "workload"));
  if (workload) {
    test->path = ingot_format(test->context, "%s/tests/workloads/%s.lua", SOURCE_DIR, workload);
  } else {
    test->path = ingot_format(test->context, "%s/tests/oracle/scripts/%s_%zu_%s.lua", BUILD_DIR, group, index,
                              ingot_engine_name(test->engine));
    FILE *file = fopen(test->path, "w");
    assert_non_null(file);
    fprintf(file, "local nn, F, harness = require \"ingot.nn\", require \"ingot.functional\", require \"harness\"\n");
    fprintf(file, "return %s\n", json_string_value(json_object_get(test->settings, "model")));
    assert_int_equal(fclose(file), 0);
  }
  bool passed = ingot_try(test->context, run_case, test);
  if (test->executable) ingot_executable_free(test->executable);
  if (test->script) ingot_script_close(test->script);
  ingot_model_close(test->model);
  if (passed && !workload) unlink(test->path);
  return passed;
}

static void run_group(Tally *tally, const char *group) {
  Group cases = group_open(group);
  for (size_t index = 0; index < json_array_size(cases.settings); index++, tally->seen++) {
    Context context = {0};
    Case test = group_case(&cases, index, &context);
    test.engine = tally->engine;
    const char *name = json_string_value(json_object_get(test.settings, "name"));
    if (is_selected(tally, group, name)) {
      tally->run++;
      if (!passes(&test, group, index)) {
        tally->failed++;
        fprintf(stderr, "%s %zu, %s: %s\n    %s\n", group, index, ingot_engine_name(tally->engine), name,
                context.error.message);
      }
    }
    ingot_context_free(&context);
  }
  group_close(&cases);
}

static void run_engine(Engine engine) {
  const char *only = getenv("INGOT_ORACLE_ENGINE");
  if (only && strcmp(only, ingot_engine_name(engine)) != 0) skip();
  Tally tally = {.engine = engine};
  for (int i = 0; i < COUNT_OF(groups); i++)
    run_group(&tally, groups[i]);
  print_message("%d of %d cases match on %s\n", tally.run - tally.failed, tally.run, ingot_engine_name(engine));
  assert_int_not_equal(tally.run, 0);
  assert_int_equal(tally.failed, 0);
}

static void reference_matches_pytorch(void **state) {
  (void)state;
  run_engine(ENGINE_REFERENCE);
}

static void jit_matches_pytorch(void **state) {
  (void)state;
#ifdef INGOT_WITHOUT_JIT
  skip();
#endif
  run_engine(ENGINE_JIT);
}

static void native_matches_pytorch(void **state) {
  (void)state;
  run_engine(ENGINE_NATIVE);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reference_matches_pytorch),
      cmocka_unit_test(jit_matches_pytorch),
      cmocka_unit_test(native_matches_pytorch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
