/* Goes through the ONNX project's backend cases. Each must pass, or be refused by naming what is not supported.
 *
 *   test_onnx_backend [--update] [--verbose] [FOLDER]
 *
 * --update rewrites the figures in docs/model-files.md, and --verbose prints why each case is refused. FOLDER holds
 * other cases than those of libonnx-testdata, as SET/NAME/model.onnx; nine in ten of them must pass. */
#include "base/text.h"
#include "onnx/backend_case.h"
#include "script/script.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define MANUAL SOURCE_DIR "/docs/model-files.md"
static const char BEGIN[] = "<!-- Written by test_onnx_backend --update. -->\n", END[] = "<!-- End. -->";
enum { LEAST_PASSED = 900, LINE_WIDTH = 120 };

typedef struct {
  const char *name;
  bool passed; /* in some case */
} Operator;

static Context context;
static LIST(Operator) operators;
static int counts[VERDICT_FAILED + 1], total;
static bool update, verbose;
static const char *other_cases;

/* A script's warnings are the one place where it can leave a list for its host. */
static void list_operators(void) {
  const char *text = "local nn = require 'ingot.nn' require 'ingot.onnx.graph'\n"
                     "for name in pairs(require('ingot.onnx.registry').operators) do\n"
                     "  require('ingot.core').warn(name)\n"
                     "end\n"
                     "return nn.model { input = nn.float {}, net = nn.identity() }\n";
  write_scratch(&context, SCRATCH "/operators.lua", text, strlen(text));
  Script *script = ingot_script_open(SCRATCH "/operators.lua", NULL, NULL);
  assert_non_null(script);
  const Description *description = ingot_script_description(script);
  for (int i = 0; i < description->warnings.count; i++) {
    const char *name = ingot_format(&context, "%s", strrchr(description->warnings.items[i], ' ') + 1);
    PUSH(&context, operators, (Operator){name, false});
  }
  ingot_script_close(script);
}

static void note_operators(const Ingot__Onnx__GraphProto *graph) {
  for (size_t n = 0; n < graph->n_node; n++)
    for (int i = 0; i < operators.count; i++)
      operators.items[i].passed |= !strcmp(operators.items[i].name, graph->node[n]->op_type);
}

static void every_case_passes_or_is_refused_by_name(void **state) {
  (void)state;
  list_operators();
  glob_t models;
  assert_int_equal(
      glob(ingot_format(&context, "%s/*/*/model.onnx", other_cases ? other_cases : ONNX_TEST_DATA), 0, NULL, &models),
      0);
  for (total = 0; total < (int)models.gl_pathc; total++) {
    Context own = {0};
    char *folder = models.gl_pathv[total];
    *strrchr(folder, '/') = 0;
    Case test = {.context = &own, .folder = folder};
    run_case(&test);
    counts[test.verdict]++;
    if (test.verdict == VERDICT_PASSED) note_operators(test.model->graph);
    if (test.verdict == VERDICT_FAILED || (verbose && test.verdict == VERDICT_REFUSED))
      printf("%s %s: %s\n", test.verdict == VERDICT_FAILED ? "FAILED" : "refused", strrchr(folder, '/') + 1,
             test.reason.message);
    ingot_context_free(&own);
  }
  globfree(&models);
  printf("%d passed, %d random, %d refused, %d failed\n", counts[VERDICT_PASSED], counts[VERDICT_RANDOM],
         counts[VERDICT_REFUSED], counts[VERDICT_FAILED]);
  assert_int_equal(counts[VERDICT_FAILED], 0);
  assert_in_range(counts[VERDICT_PASSED], other_cases ? (9 * total + 9) / 10 : LEAST_PASSED, total);
}

static void append_operators(Text *text, bool passed) {
  size_t column = 0;
  for (int i = 0; i < operators.count; i++) {
    if (operators.items[i].passed != passed) continue;
    size_t width = strlen(operators.items[i].name) + 2;
    bool wraps = column + width + 1 > LINE_WIDTH;
    ingot_append(text, "%s%s", !column ? "" : wraps ? ",\n" : ", ", operators.items[i].name);
    column = (wraps ? 0 : column) + width;
  }
  ingot_append(text, ".\n");
}

static void the_manual_has_these_figures(void **state) {
  (void)state;
  static char manual[1 << 16];
  FILE *file = fopen(MANUAL, "r");
  assert_non_null(file);
  assert_in_range(fread(manual, 1, sizeof manual - 1, file), 1, sizeof manual - 2);
  fclose(file);
  const char *begin = strstr(manual, BEGIN), *end = strstr(manual, END);
  assert_true(begin && end);

  const char *opening = ingot_format(&context, "Of the ONNX project's %d backend cases", total);
  if (other_cases || (!update && !strstr(manual, opening))) skip(); /* another release of the cases */
  Text text = {.context = &context};
  ingot_append(&text, "%.*s%s%s, %d pass, %d draw random numbers, %d are refused by name and %d fail.\n",
               (int)(begin - manual), manual, BEGIN, opening, counts[VERDICT_PASSED], counts[VERDICT_RANDOM],
               counts[VERDICT_REFUSED], counts[VERDICT_FAILED]);
  ingot_append(&text, "The cases that pass use these operators:\n\n");
  append_operators(&text, true);
  ingot_append(&text, "\nThese are imported too, but are in no such case:\n\n");
  append_operators(&text, false);
  ingot_append(&text, "%s", end);
  const char *fresh = ingot_string(&text);
  if (update)
    write_scratch(&context, MANUAL, fresh, strlen(fresh));
  else if (strcmp(manual, fresh) != 0)
    fail_msg("docs/model-files.md is out of date: run test_onnx_backend --update");
}

int main(int count, char **arguments) {
  for (int i = 1; i < count; i++) {
    update |= !strcmp(arguments[i], "--update");
    verbose |= !strcmp(arguments[i], "--verbose");
    if (arguments[i][0] != '-') other_cases = arguments[i];
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_case_passes_or_is_refused_by_name),
      cmocka_unit_test(the_manual_has_these_figures),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  ingot_context_free(&context);
  return failures;
}
