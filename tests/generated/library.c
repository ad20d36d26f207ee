/* The compiler as a library: ingot.h, on every engine. */
#include "cli/harness.h"
#include "ingot.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const ingot_engine all_engines[] = {INGOT_ENGINE_AUTO, INGOT_ENGINE_NATIVE, INGOT_ENGINE_REFERENCE};
static ingot_error error;

/* y = scale * x + shift, from 2 and 1. */
static void write_model(const char *input, const char *members, const char *formula) {
  char text[1024];
  snprintf(text, sizeof text,
           "local nn = require 'ingot.nn'\n"
           "local args = nn.args { first = 2.0 }\n"
           "return nn.model { batch = 2, input = nn.float { %s }, loss = nn.mse(), optimizer = nn.sgd { lr = 0.25 },\n"
           "  net = nn.module { scale = nn.parameter({ 1 }, args.first), %s,\n"
           "    forward = function(self, x) return %s end } }\n",
           input, members, formula);
  write_text("line.lua", text);
}

#define SHIFT "shift = nn.parameter({ 1 }, 1)"
#define LINE "self.scale * x + self.shift"

static ingot_model *open_model(const char *path, ingot_model_options options) {
  ingot_model *model = ingot_model_open(path, &options, &error);
  if (!model) fail_msg("%s", error.message);
  return model;
}

static ingot_model *open_line(ingot_engine engine) {
  write_model("1", SHIFT, LINE);
  return open_model("line.lua", (ingot_model_options){.engine = engine});
}

static float predict(ingot_model *model, float x) {
  float y = NAN;
  assert_int_equal(ingot_model_predict(model, (const void *[]){&x}, (void *[]){&y}, 1, &error), INGOT_OK);
  return y;
}

/* Towards y = 0: the gradients are twice the scale and twice the shift. */
static float train(ingot_model *model) {
  const float x[] = {-1, 1}, y[] = {0, 0};
  float loss = NAN;
  assert_int_equal(ingot_model_train_step(model, (const void *[]){x}, (const void *[]){y}, &loss, &error), INGOT_OK);
  return loss;
}

static void every_engine_predicts_any_rows_and_trains(void **state) {
  (void)state;
  ingot_pool *pool = ingot_pool_new(2);
  for (int i = 0; i < COUNT_OF(all_engines); i++) {
    ingot_model *model = open_line(all_engines[i]);
    ingot_model_set_pool(model, pool);
    float x[] = {1, 2, 3, 4, 5}, y[6] = {0};
    assert_int_equal(ingot_model_predict(model, (const void *[]){x}, (void *[]){y}, 5, NULL), INGOT_OK);
    assert_memory_equal(y, ((float[]){3, 5, 7, 9, 11, 0}), sizeof y);
    assert_close(train(model), 5);
    assert_close(predict(model, 10), 10.5);
    assert_int_equal(ingot_model_set_learning_rate(model, 0.125F, NULL), INGOT_OK);
    train(model);
    assert_close(predict(model, 10), 7.875);
    assert_int_equal(ingot_model_init(model, 0, NULL), INGOT_OK);
    train(model);
    assert_close(predict(model, 10), 10.5);
    ingot_model_close(model);
  }
  ingot_pool_free(pool);
}

static void fields_come_sorted_by_key(void **state) {
  (void)state;
  ingot_model *model = open_model(SOURCE_DIR "/tests/generated/models/keyed.lua",
                                  (ingot_model_options){.batch = 9, .engine = INGOT_ENGINE_REFERENCE});
  assert_int_equal(ingot_model_batch(model), 9);
  assert_int_equal(ingot_model_field_count(model, INGOT_TARGET), 2);
  const ingot_field *offset = ingot_model_field(model, INGOT_INPUT, 0), *row = ingot_model_field(model, INGOT_INPUT, 1);
  assert_string_equal(offset->key, "offset");
  assert_true(offset->rank == 0 && offset->size == 1 && offset->type == INGOT_F32);
  assert_true(row->rank == 1 && row->shape[0] == 4 && row->size == 4);
  assert_null(ingot_model_field(model, INGOT_OUTPUT, 2));
  assert_true(isnan(ingot_model_metric(model, "absent")));
  ingot_model_close(model);
}

static void weights_move_between_engines_and_a_bad_file_changes_nothing(void **state) {
  (void)state;
  ingot_model *first = open_line(INGOT_ENGINE_AUTO), *second = open_line(INGOT_ENGINE_REFERENCE);
  train(first);
  assert_int_equal(ingot_model_save(first, "weights", &error), INGOT_OK);
  succeed("head -c -1 weights >cut");
  assert_int_equal(ingot_model_load(second, "cut", &error), INGOT_ERROR_FORMAT);
  assert_close(predict(second, 10), 21);
  assert_int_equal(ingot_model_load(second, "weights", &error), INGOT_OK);
  assert_close(predict(second, 10), 10.5);
  ingot_model_close(first);
  ingot_model_close(second);
}

static void a_reload_keeps_the_weights_that_fit(void **state) {
  (void)state;
  ingot_model *model = open_line(INGOT_ENGINE_AUTO);
  const ingot_field *field = ingot_model_field(model, INGOT_INPUT, 0);
  train(model);
  assert_false(ingot_model_changed(model));
  write_model("1", "shift = nn.parameter({ 2 }, 3), extra = nn.parameter({}, require 'extra')",
              "self.scale * x + self.shift:sum() + self.extra");
  write_text("extra.lua", "return 100");
  assert_true(ingot_model_changed(model));
  assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
  assert_false(ingot_model_changed(model));
  assert_close(predict(model, 10), 1 * 10 + 6 + 100);
  assert_int_equal(field->size, 1);
  write_text("extra.lua", "return 1000");
  assert_true(ingot_model_changed(model));
  ingot_model_close(model);
}

static void a_failed_reload_keeps_the_old_model(void **state) {
  (void)state;
  ingot_model *model = open_line(INGOT_ENGINE_AUTO);
  train(model);
  write_model("1", SHIFT, "x > 0");
  assert_int_equal(ingot_model_reload(model, &error), INGOT_ERROR_FORMAT);
  assert_contains(error.message, "line.lua:5: ");
  assert_false(ingot_model_changed(model));
  write_model("3", SHIFT, LINE);
  assert_int_equal(ingot_model_reload(model, &error), INGOT_ERROR_MISMATCH);
  assert_contains(error.message, "line.lua: the input has changed");
  succeed("rm line.lua");
  assert_int_equal(ingot_model_reload(model, NULL), INGOT_ERROR_FORMAT);
  assert_close(predict(model, 10), 10.5);
  assert_close(train(model), 1.25);
  ingot_model_close(model);
}

static void options_are_copied_and_outlast_a_reload(void **state) {
  (void)state;
  char define[] = "first=4";
  write_model("1", SHIFT, LINE);
  ingot_model *model = open_model(
      "line.lua", (ingot_model_options){.defines = (const char *[]){define}, .define_count = 1, .inference = 1});
  memset(define, 'x', strlen(define));
  assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
  assert_int_equal(ingot_model_init(model, 0, NULL), INGOT_OK);
  assert_close(predict(model, 10), 41);
  assert_int_equal(ingot_model_train_step(model, NULL, NULL, NULL, &error), INGOT_ERROR_ARGUMENT);
  assert_string_equal(error.message, "line.lua: the model cannot train, since it was opened for inference");
  ingot_model_close(model);
}

static void mistakes_are_errors(void **state) {
  (void)state;
  assert_null(ingot_model_open("absent.lua", NULL, &error));
  assert_contains(error.message, "absent.lua: ");
  assert_null(ingot_model_open("absent.lua", NULL, NULL));
  write_model("1", SHIFT, "x - x:mean(0)");
  assert_null(ingot_model_open("line.lua", &(ingot_model_options){.engine = (ingot_engine)9}, &error));
  assert_contains(error.message, "9 is not an engine");
  ingot_model *model = open_model("line.lua", (ingot_model_options){0});
  float x[3] = {0}, y[3];
  assert_int_equal(ingot_model_predict(model, (const void *[]){x}, (void *[]){y}, 3, &error), INGOT_ERROR_ARGUMENT);
  assert_contains(error.message, "whole batches of 2, not 3 rows");
  ingot_model_close(model);
}

static void a_reload_keeps_the_settings_that_the_weights_carried(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\nlocal args = nn.args { gain = 1.0 }\n"
                      "return nn.model { input = nn.float { 1 }, net = nn.module { w = nn.parameter({ 1 }, 2),\n"
                      "  forward = function(self, x) return x * self.w * args.gain end } }");
  succeed("ingot build m.lua -D gain=3 --arch portable --save w");
  ingot_model *model = open_model("m.lua", (ingot_model_options){.weights = "w"});
  succeed("rm w");
  for (int reload = 0; reload < 2; reload++) {
    float x = 1, y = 0;
    assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
    assert_int_equal(ingot_model_predict(model, (const void *[]){&x}, (void *[]){&y}, 1, &error), INGOT_OK);
    assert_close(y, 6);
  }
  ingot_model_close(model);
}

static void a_reload_keeps_the_configuration_of_a_folder(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\nlocal config = nn.config { gain = 1.0 }\n"
                      "return nn.model { input = nn.float { 1 }, net = nn.module { w = nn.parameter({ 1 }, 2),\n"
                      "  forward = function(self, x) return x * self.w * config.gain end },\n"
                      "  loss = function(y) return y:sum() end, optimizer = nn.sgd { lr = 0 } }");
  succeed("echo 1 >x.csv && mkdir folder && ingot train m.lua --input x.csv --save folder/model.safetensors");
  write_text("folder/config.json", "{\"gain\": 3.0}");
  ingot_model *model = open_model("m.lua", (ingot_model_options){.weights = "folder"});
  float x = 1, y = 0;
  assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
  assert_int_equal(ingot_model_predict(model, (const void *[]){&x}, (void *[]){&y}, 1, &error), INGOT_OK);
  assert_close(y, 6);
  assert_int_equal(ingot_model_save(model, "folder/model.safetensors", &error), INGOT_OK);
  ingot_model_close(model);

  /* The weights now carry the configuration, so the file beside them no longer counts. */
  model = open_model("m.lua", (ingot_model_options){.weights = "folder"});
  write_text("folder/config.json", "{\"gain\": 5.0}");
  assert_int_equal(ingot_model_reload(model, &error), INGOT_OK);
  assert_int_equal(ingot_model_predict(model, (const void *[]){&x}, (void *[]){&y}, 1, &error), INGOT_OK);
  assert_close(y, 6);
  ingot_model_close(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(every_engine_predicts_any_rows_and_trains),
      FOLDER_TEST(fields_come_sorted_by_key),
      FOLDER_TEST(weights_move_between_engines_and_a_bad_file_changes_nothing),
      FOLDER_TEST(a_reload_keeps_the_weights_that_fit),
      FOLDER_TEST(a_failed_reload_keeps_the_old_model),
      FOLDER_TEST(options_are_copied_and_outlast_a_reload),
      FOLDER_TEST(mistakes_are_errors),
      FOLDER_TEST(a_reload_keeps_the_settings_that_the_weights_carried),
      FOLDER_TEST(a_reload_keeps_the_configuration_of_a_folder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
