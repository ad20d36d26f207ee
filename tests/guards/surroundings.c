/* Paths with spaces, and a locale with a decimal comma. tests/package builds a CMake project under such a path. */
#include "guards/model.h"
#include "ingot.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its numbers come from the source, a define, JSON, a string, constants of the graph and statistics in a file. */
static void write_fractions(void) {
  write_text("c.json", "{ \"shift\": 0.125 }");
  write_script("local scale, shift = nn.args({ scale = 1.0 }).scale, nn.read_json('c.json').shift\n"
               "assert(tostring(0.5) == '0.5' and ('%.1f'):format(tonumber '1.5') == '1.5')\n"
               "return nn.model { batch = 2, input = nn.float({ 2 }, { standardize = true }), loss = nn.mse(),\n"
               "  optimizer = nn.sgd { lr = 0.25 }, net = nn.module { w = nn.parameter({}, 0.75),\n"
               "    forward = function(self, x) return x * scale * F.tensor { 0.5, 1.5 } + shift + self.w end } }");
  write_text("x.csv", "0.25,1.5\n0.75,4.5\n");
  write_text("y.csv", "0.5,0.5\n0.5,0.5\n");
}

static void paths_with_spaces_work_everywhere(void **state) {
  (void)state;
  write_fractions();
  succeed("mkdir 'my model' 'my tools' 'my tmp' && mv m.lua 'my model/a b.lua' && mv c.json 'my model' &&"
          " mv x.csv 'x 1.csv' && mv y.csv 'y 1.csv'");
  write_text("my tools/c c", "#!/bin/sh\nprintf '[%s]' \"$1\" \"$2\" >>\"$ROOT/work/calls\"\nexec cc \"$@\"\n");
  succeed(
      "chmod +x 'my tools/c c' && export XDG_CACHE_HOME=\"$PWD/my cache\" TMPDIR=\"$PWD/my tmp\" &&"
      " CC=\"$PWD/my tools/c c\" ingot train 'my model/a b.lua' --engine native --input 'x 1.csv' --target 'y 1.csv'"
      " --save 'w 1' --log 'l 1' --plot 'p 1' --checkpoint 'c 1' && ls 'my cache'/ingot/*/* 'l 1' 'p 1' 'c 1' &&"
      " ingot build 'my model/a b.lua' --weights 'w 1' --embed -o 'my out/c d' --depfile 'd 1' --arch portable &&"
      " cc -fsyntax-only 'my out/c d'/a_b*.c && rm calls");
  /* A file is in the cache's way, so the compiler works in TMPDIR. */
  succeed("XDG_CACHE_HOME=\"$PWD/w 1\" TMPDIR=\"$PWD/my tmp\" CC=\"'$PWD/my tools/c c' -DA=\\\"1 2\\\" -DB=3\\\\ 4\""
          " ingot run 'my model/a b.lua' --engine native --weights 'w 1' --input 'x 1.csv' --output 'z 1.csv' &&"
          " test -s 'z 1.csv' && rmdir 'my tmp'");
  assert_string_equal(read_text("calls"), "[-DA=1 2][-DB=3 4]");
}

#define GERMAN "LOCPATH=\"$PWD/locales\" LC_ALL=de"

static void make_locale(void) {
  need_programs("localedef");
  succeed("mkdir locales && localedef -i de_DE -f ISO-8859-1 locales/de");
  assert_string_equal(succeed(GERMAN " locale decimal_point"), ",\n");
}

#define TRAIN "ingot train m.lua -D scale=2.5 --input x.csv --target y.csv --lr 0.0 --save w"

static void the_command_gives_the_same_bytes_under_a_decimal_comma(void **state) {
  (void)state;
  make_locale();
  write_fractions();
  const char *job = TRAIN " --log out/log --plot out/plot && cp w out && ingot build m.lua -o out >/dev/null &&"
                          " ingot eval m.lua --weights w --input x.csv --target y.csv --json >out/eval &&"
                          " ingot run m.lua --weights w --input x.csv --output out/y.csv";
  succeed("mkdir out && export LC_ALL=C && %s && mv out plain", job);
  succeed("mkdir out && export " GERMAN " && %s && diff -r out plain", job);
}

/* The inputs standardise to -1 and 1. */
static void assert_predicts(ingot_model *model) {
  float output[4];
  const float input[] = {0.25F, 1.5F, 0.75F, 4.5F}, expected[] = {-0.375F, -2.875F, 2.125F, 4.625F};
  assert_int_equal(ingot_model_predict(model, (const void *[]){input}, (void *[]){output}, 2, NULL), INGOT_OK);
  for (int i = 0; i < 4; i++)
    assert_close(output[i], expected[i]);
}

static void a_host_with_a_decimal_comma_gets_the_same_numbers_and_keeps_its_locale(void **state) {
  (void)state;
  make_locale();
  write_fractions();
  succeed(TRAIN);
  assert_int_equal(setenv("LOCPATH", succeed("printf %%s \"$PWD/locales\""), 1), 0);
  assert_non_null(setlocale(LC_ALL, "de"));
  for (int i = 0; engines[i]; i++) {
    ingot_engine engine = !strcmp(engines[i], "jit")      ? INGOT_ENGINE_JIT
                          : !strcmp(engines[i], "native") ? INGOT_ENGINE_NATIVE
                                                          : INGOT_ENGINE_REFERENCE;
    ingot_model_options options = {.defines = (const char *[]){"scale=2.5"}, .define_count = 1, .engine = engine};
    ingot_error error;
    ingot_model *model = ingot_model_open("m.lua", &options, &error);
    if (!model || ingot_model_load(model, "w", &error) || ingot_model_save(model, "again", &error))
      fail_msg("%s", error.message);
    assert_predicts(model);
    ingot_model_close(model);
    succeed("cmp w again");
  }
  char half[8];
  snprintf(half, sizeof half, "%.1f", 0.5);
  assert_non_null(setlocale(LC_ALL, "C"));
  assert_string_equal(half, "0,5");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(paths_with_spaces_work_everywhere),
      FOLDER_TEST(the_command_gives_the_same_bytes_under_a_decimal_comma),
      FOLDER_TEST(a_host_with_a_decimal_comma_gets_the_same_numbers_and_keeps_its_locale),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
