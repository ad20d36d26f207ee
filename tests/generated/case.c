/* Runs a model on the reference engine as programs/drive.c runs its generated code. */
#include "generated/case.h"
#include "entries.h"

#include "ingot.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 7, STEPS = 3, MAX_FIELDS = 4, INDEX_LIMIT = 3 };

const char *const model_names[] = {"dense", "sequence", "image", "keyed", "formula", "lossless", NULL};

typedef struct {
  Context context;
  const char *name;
  ingot_model *model;
  const Entry *evaluation;
  size_t rows;
  bool trains, has_optimizer;
  void *arrays[INGOT_OUTPUT + 1][MAX_FIELDS];
  FILE *header, *expected;
} Case;

static const char *const roles[] = {"input", "target", "output"}, *const macros[] = {"INPUT", "TARGET", "OUTPUT"};

static void write_array(Case *test, ingot_role role, int index) {
  const ingot_field *field = ingot_model_field(test->model, role, index);
  void *array = test->arrays[role][index];
  fprintf(test->header, "static const %s %s%d[] = {", field->type == INGOT_I32 ? "int32_t" : "float", roles[role],
          index);
  for (size_t i = 0; i < test->rows * field->size; i++) {
    size_t mixed = (i * i * 31 + i * 17 + (size_t)(role * 5 + index * 3)) % 127;
    if (field->type == INGOT_I32)
      fprintf(test->header, "%d, ", ((int32_t *)array)[i] = (int32_t)(mixed % INDEX_LIMIT));
    else
      fprintf(test->header, "%af, ", (double)(((float *)array)[i] = (float)mixed / 64 - 1));
  }
  fputs("};\n", test->header);
  if (role == INGOT_INPUT && !index)
    write_npy("input.npy", field->type == INGOT_I32 ? "<i4" : "<f4",
              ingot_format(&test->context, "(%zu, %zu)", test->rows, field->size), array,
              test->rows * field->size * sizeof(float));
}

/* Makes a role's arrays, and the macro that passes them. The outputs lie one after another in `outputs`. */
static void write_role(Case *test, ingot_role role) {
  int count = ingot_model_field_count(test->model, role);
  const char *arguments = "";
  size_t offset = 0;
  for (int i = 0; i < count; i++) {
    const ingot_field *field = ingot_model_field(test->model, role, i);
    test->arrays[role][i] = NEW(&test->context, float, test->rows * field->size);
    if (role != INGOT_OUTPUT) write_array(test, role, i);
    const char *array = role == INGOT_OUTPUT ? ingot_format(&test->context, "outputs + %zu", offset)
                                             : ingot_format(&test->context, "%s%d", roles[role], i);
    arguments = field->key ? ingot_format(&test->context, "%s.%s = %s, ", arguments, field->key, array) : array;
    offset += test->rows * field->size;
  }
  if (count && ingot_model_field(test->model, role, 0)->key)
    arguments = ingot_format(&test->context, "&(%s_%s){%s}", test->name, roles[role], arguments);
  fprintf(test->header, "#define %s (%s)\n", macros[role], arguments);
  if (role == INGOT_OUTPUT) fprintf(test->header, "#define OUTPUT_COUNT %zu\n", offset);
}

static void write_header(Case *test) {
  char *upper = ingot_format(&test->context, "%s", test->name);
  for (char *letter = upper; *letter; letter++)
    *letter = (char)toupper(*letter);
  fprintf(test->header, "#include \"%s.h\"\n#define MODEL(name) %s_##name\n#define CONSTANT(name) %s_##name\n",
          test->name, test->name, upper);
  fprintf(test->header, "#define SEED %d\n#define ROWS %zu\n#define HAS_LOSS %d\n#define HAS_OPTIMIZER %d\n", SEED,
          test->rows, test->trains, test->has_optimizer);
  for (ingot_role role = INGOT_INPUT; role <= INGOT_OUTPUT; role++)
    write_role(test, role);
  fputs("#define METRICS", test->header);
  for (int i = 0; test->trains && i < test->evaluation->metrics.count; i++)
    fprintf(test->header, " , trainer.last.metrics.%s", test->evaluation->metrics.items[i]);
  fputs("\n", test->header);
}

static void expect(Case *test, const float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    fprintf(test->expected, "%.9g\n", (double)values[i]);
}

static void predict(Case *test) {
  void **outputs = test->arrays[INGOT_OUTPUT];
  assert_int_equal(
      ingot_model_predict(test->model, (const void *const *)test->arrays[INGOT_INPUT], outputs, test->rows, NULL),
      INGOT_OK);
  for (int i = 0; i < ingot_model_field_count(test->model, INGOT_OUTPUT); i++)
    expect(test, outputs[i], test->rows * ingot_model_field(test->model, INGOT_OUTPUT, i)->size);
}

static void train(Case *test) {
  for (int step = 0; step < STEPS; step++) {
    float loss = 0;
    assert_int_equal(ingot_model_train_step(test->model, (const void *const *)test->arrays[INGOT_INPUT],
                                            (const void *const *)test->arrays[INGOT_TARGET], &loss, NULL),
                     INGOT_OK);
    expect(test, &loss, 1);
    for (int i = 0; i < test->evaluation->metrics.count; i++)
      expect(test, &(float){ingot_model_metric(test->model, test->evaluation->metrics.items[i])}, 1);
  }
  ingot_section weights = ingot_model_weights(test->model);
  float *flat = NEW(&test->context, float, ingot_flat_count(weights.table));
  ingot_flat_read(weights.table, weights.memory, flat);
  expect(test, flat, ingot_flat_count(weights.table));
}

void write_case(const char *name, bool inference) {
  Case test = {.name = name, .header = fopen("case.h", "w"), .expected = fopen("expected.txt", "w")};
  assert_true(test.header && test.expected);
  const char *path = ingot_format(&test.context, "%s/tests/generated/models/%s.lua", SOURCE_DIR, name);
  ingot_error error;
  Script *script = ingot_script_open(path, &(ScriptOptions){0}, &error);
  if (script)
    test.model = ingot_model_open(path, &(ingot_model_options){.seed = SEED, .engine = INGOT_ENGINE_REFERENCE}, &error);
  if (!test.model || ingot_model_save(test.model, "first.safetensors", &error)) fail_msg("%s", error.message);
  test.evaluation = entry_of(script, "predict")->evaluation;
  test.trains = test.evaluation && !inference;
  test.has_optimizer = entry_of(script, "step") && !inference;
  test.rows = 2 * ingot_model_batch(test.model) + 1;

  write_header(&test);
  predict(&test);
  if (test.trains) train(&test);
  predict(&test);

  assert_int_equal(fclose(test.header) | fclose(test.expected), 0);
  ingot_model_close(test.model);
  ingot_script_close(script);
  ingot_context_free(&test.context);
}

void assert_as_expected(const char *name, const char *printed) {
  const char *expected = read_text("expected.txt");
  int count = count_lines(expected);
  assert_int_equal(count_lines(printed), count);
  for (int line = 1; line <= count; line++) {
    char *end = NULL;
    double actual = strtod(printed, &end);
    printed = end;
    double wanted = strtod(expected, &end);
    expected = end;
    if (!(fabs(actual - wanted) <= 1e-5 + 1e-4 * fabs(wanted)))
      fail_msg("%s: result %d of %d is %.9g but should be %.9g", name, line, count, actual, wanted);
  }
}

void drive_models(const char *architecture, const char *compiler, const char *runner) {
  for (const char *const *name = model_names; *name; name++) {
    write_case(*name, false);
    succeed("ingot build " MODELS "/%s.lua -o out --arch %s", *name, architecture);
    if (name == model_names) succeed("%s -c out/ingot_*.c", compiler);
    succeed("%s -I . -I out " PROGRAMS "/drive.c out/%s.*c ingot_*.o -lm -lpthread -o drive", compiler, *name);
    assert_as_expected(*name, succeed("%s ./drive", runner));
  }
}
