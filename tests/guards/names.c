/* No name breaks what Ingot writes: each is spelled safely, or refused with a reason. */
#include "base/reserved.h"
#include "guards/model.h"
#include "onnx/builder.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STRICT "-fsyntax-only -Wall -Wextra -Werror"

/* A file's name that would end a comment, a string, an element or a shell's word. Only the environment carries it. */
static void copy_awkward_model(void) {
  assert_int_equal(setenv("SCRIPT", "-a \"b\" <&'$(touch made) ?\?\\\n\xff*.lua", 1), 0);
  succeed("cp -- \"$SOURCE/tests/guards/awkward.lua\" \"$SCRIPT\"");
}

static void assert_compiles(const char *name) {
  succeed("cc -std=c11 " STRICT " -Wtrigraphs out/%s.c && c++ " STRICT " -x c++ out/%s.h", name, name);
}

static void awkward_names_reach_c_unchanged(void **state) {
  (void)state;
  need_programs("c++");
  copy_awkward_model();
  succeed("ingot train --save w -- \"$SCRIPT\" && ingot build --name k --arch portable -o out -- \"$SCRIPT\"");
  assert_compiles("k");
  write_text("main.c", "#include \"k.h\"\n#include <stdio.h>\nstatic k_params params;\n"
                       "int main(void) {\n"
                       "  if (k_load(&params, \"w\", NULL) || k_save(&params, \"again\", NULL)) return 1;\n"
                       "  printf(\"%s|%s|%s|%s|%d\", k_input_main_columns[1], k_input_main_columns[2],\n"
                       "         k_input_main_columns[5], k_target_classes[1], K_PARAM_COUNT);\n"
                       "}\n");
  assert_string_equal(succeed("cc -std=c11 -w main.c out/*.c -I out -lm -lpthread && ./a.out"),
                      "*/ int injected = ; /*|what?\?/|$_params #_BATCH|two\nlines\t*/|107");
  succeed("cmp w again && test ! -e made");
}

static void awkward_names_run_on_every_engine(void **state) {
  (void)state;
  copy_awkward_model();
  double losses[3] = {0};
  for (int i = 0; engines[i]; i++) {
    succeed("ingot train --engine %s --log log --checkpoint c%d --steps 2 -- \"$SCRIPT\"", engines[i], i);
    losses[i] = json_field(read_text("log"), 1, "loss");
    assert_close(losses[i], losses[0]);
  }
  succeed("ingot train --checkpoint c0 --resume --steps 3 -- \"$SCRIPT\" && test ! -e made");
}

static void awkward_names_leave_json_svg_and_tables_whole(void **state) {
  (void)state;
  need_programs("xmllint");
  copy_awkward_model();
  succeed("ingot train --save w --plot p.svg --log log -- \"$SCRIPT\" && xmllint --noout p.svg");
  assert_true(json_field(read_text("log"), 0, "printf") != 0);
  json_t *result = json_loads(succeed("ingot eval --weights w --json -- \"$SCRIPT\""), JSON_REJECT_DUPLICATES, NULL);
  assert_non_null(result);
  assert_string_equal(json_string_value(json_array_get(json_object_get(result, "classes"), 1)), "two\nlines\t*/");
  json_decref(result);

  succeed("ingot run --weights w --output y.csv -- \"$SCRIPT\"");
  const char header[] = "\"'=cmd()\",\"a,\"\"b\"\"\",\"two\nlines\t*/\",\"'=1+1\\\"\n";
  assert_memory_equal(read_text("y.csv"), header, strlen(header));
  const char *printed = succeed("ingot run --weights w --top 3 -- \"$SCRIPT\"");
  assert_int_equal(count_lines(printed), 2);
  assert_contains(printed, "two lines */\t");
}

static void names_that_cannot_be_spelled_are_refused(void **state) {
  (void)state;
#define MODEL(fields) "return nn.model { input = nn.float { 1 }, net = nn.linear(1), " fields " }"
#define KEY(key) "return nn.model { input = { [" key "] = nn.float { 1 } }, net = function(x) return x end }"
#define CHILD(key, child)                                                                                              \
  "return nn.model { input = nn.float { 1 }, net = nn.module { [" key "] = " child                                     \
  ", forward = function(_, x) return x end } }"
#define METRIC(key) MODEL("loss = function(y) return y:sum(), { [" key "] = y:sum() } end")
  const char *const cases[][2] = {
      {KEY("'a; int b'"), "needs a name that is a C identifier"},
      {KEY("'a\\0b'"), "needs a name that is a C identifier"},
      {KEY("'größe'"), "needs a name that is a C identifier"},
      {KEY("'co_await'"), "not a keyword of C or C++"},
      {KEY("'int32_t'"), "not a type of C"},
      {KEY("'errno'"), "not a macro of C"},
      {KEY("'SIZE_MAX'"), "not a macro of C"},
      {KEY("'M_BATCH'"), "m.lua:2: the key 'M_BATCH' is spelled like a macro of m.h"},
      {KEY("'M_PARAMS_BYTES'"), "is spelled like a macro of m.h"},
      {METRIC("'M_INPUT_SIZE'"), "is spelled like a macro of m.h"},
      {METRIC("'a\"b'"), "needs a name that is a C identifier"},
      {METRIC("'epoch'"), "a metric cannot be named 'epoch'"},
      {METRIC("'confusion'"), "a metric cannot be named 'confusion'"},
      {CHILD("'a\\nb'", "nn.relu()"), "has a control character"},
      {CHILD("'\\xff'", "nn.parameter({}, 0)"), "is not UTF-8"},
      {CHILD("'__metadata__'", "nn.parameter({}, 0)"), "cannot hold a parameter named '__metadata__'"},
      {CHILD("('a'):rep(201)", "nn.parameter({}, 0)"), "is longer than 200 bytes"},
      {MODEL("name = '../up'"), "name must be a C identifier"},
      {MODEL("name = 'limits'"), "its header would hide <limits.h>"},
      {MODEL("name = 'xmmintrin'"), "its header would hide <xmmintrin.h>"},
      {MODEL("name = 'pthread_mutex'"), "the C library's functions start with pthread_mutex_"},
      {"nn.float({ 1 }, { columns = { '\\xff' } })", "columns must be a list of names"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_script(cases[i][0]);
    refuse(1, cases[i][1], "ingot build m.lua");
  }
}

/* Whatever is a macro where a key appears must be refused as a key: the compilers' macros here, and Ingot's below. */
static void every_macro_that_generated_code_sees_is_reserved(void **state) {
  (void)state;
  need_programs("clang");
  write_statements("");
  char *macros = strdup(succeed(
      "ingot build m.lua --name own -o out >/dev/null && for flags in 'cc -D_GNU_SOURCE' 'clang -std=gnu2x'; do $flags "
      "-dM -E "
      "out/own.c"
      " || echo '#define failed 1'; done | awk '$2 ~ /^[A-Za-z][A-Za-z0-9_]*$/ && $2 != $3 { print $2 }' | sort -u"));
  int count = 0, missed = 0;
  for (char *rest = macros, *macro; (macro = strtok_r(rest, "\n", &rest)); count++) {
    if (ingot_reserved_as(macro) || !strncmp(macro, "OWN_", 4)) continue;
    print_message("%s is not reserved\n", macro);
    missed++;
  }
  free(macros);
  assert_true(count > 100);
  assert_int_equal(missed, 0);
  const char *const usual[] = {"x", "T", "I", "M", "M_1", "M_EFF", "V_MAX", "x_t", "SOC", "time", "main", "size"};
  for (int i = 0; i < COUNT_OF(usual); i++)
    assert_null(ingot_reserved_as(usual[i]));
}

static void every_macro_of_the_model_is_refused_as_a_key(void **state) {
  (void)state;
  write_script(
      "local key = nn.args({ key = 'plain' }).key\n"
      "return nn.model { name = 'k', input = nn.float { 4, 2 }, target = nn.int({ 4 }, { classes = { 'a', 'b' } }),\n"
      "  net = nn.linear(2), stream = { axis = 1 }, optimizer = nn.sgd {},\n"
      "  loss = function(y, _) return y:sum(), { [key] = y:sum() } end,\n"
      "  functions = { f = { input = nn.float { 4, 2 }, stream = { axis = 1 }, run = function(x)\n"
      "    return require('ingot.functional').scaled_dot_product_attention(x, x, x, { is_causal = true }) end } } }");
  assert_string_equal(
      succeed("ingot build m.lua -o out >/dev/null && awk '$1 == \"#define\" { print $2 }' out/k.h >macros"
              " && grep -qx K_F_STREAM_CAPACITY macros && while read -r key; do ingot check m.lua -D key=$key 2>&1 |"
              " grep -q 'like a macro of k.h' || echo $key; done <macros"),
      "");
}

static void keys_that_are_nearly_alike_get_macros_of_their_own(void **state) {
  (void)state;
  need_programs("c++");
  write_script(
      "local long = ('a'):rep(90)\n"
      "return nn.model { input = { [long .. 1] = nn.float { 1 }, [long .. 2] = nn.float { 2 } },\n"
      "  target = { t = nn.int({}, { classes = { 'a' } }), T = nn.int({}, { classes = { 'a', 'b' } }) },\n"
      "  net = function(x) return x[long .. 1] + x[long .. 2] end, loss = function(y, _) return y:sum() end }");
  succeed("ingot build m.lua --inference --arch portable -o out");
  assert_compiles("m");
}

static void an_entry_named_like_another_part_of_the_header_is_refused(void **state) {
  (void)state;
  need_programs("c++");
  write_script("local name, x, net = nn.args({ name = 'step' }).name, nn.float { 2 }, nn.linear(2)\n"
               "local function run(y, all) all.step:minimize(net(y):sum()) return { found = y:sum() } end\n"
               "return nn.model { net = net, optimizers = { step = nn.adam() },\n"
               "  functions = { forward = { input = x, run = net } }, steps = { [name] = { input = x, run = run } } }");
  succeed("ingot build m.lua --arch portable -o out");
  assert_compiles("m");
  refuse(1, "in C, m_load would stand for two things", "ingot build m.lua -o out -D name=load");
  refuse(1, "in C, m_trainer would stand for two things", "ingot build m.lua -o out -D name=trainer");
  refuse(1, "two entries would be named 'init'", "ingot build m.lua -o out -D name=init");
}

static void names_in_an_onnx_file_become_c(void **state) {
  (void)state;
  need_programs("c++");
  begin_model(13, "*/y\" INT32_MAX");
  add_input("FP_NAN", ONNX_FLOAT, "batch 2");
  add_input("a.b", ONNX_FLOAT, "batch 2");
  add_input("a/b", ONNX_FLOAT, "batch 2");
  add_input("\xff\n", ONNX_FLOAT, "batch 2");
  ADD_FLOATS("*/\"?\?/\\", "2", 1, 2);
  add_node("Sum", "FP_NAN a.b a/b \xff\n *\x2f\"?\?/\\", "*/y\"")->name = (char *)"*/ #error\n";
  add_node("Relu", "*/y\"", "INT32_MAX");
  save_model("sem.onnx");
  succeed("ingot build sem.onnx --arch portable --embed --save w -o out");
  assert_compiles("model_sem");
}

static void a_depfile_gives_make_nothing_to_run(void **state) {
  (void)state;
  need_programs("make");
  write_statements("nn.read_json(nn.args({ file = '' }).file)");
  succeed("for name in 'a;touch made' 'a\\' 'a\tb' 'SHELL=x' '$(shell touch made).json' .IGNORE '%%'; do"
          " echo 1 >\"$name\"; done");
  refuse(1, "a depfile cannot name", "ingot build m.lua -o out --depfile d -D 'file=a;touch made'");
  refuse(1, "a depfile cannot name", "ingot build m.lua -o out --depfile d -D 'file=a\\'");
  refuse(1, "a depfile cannot name", "ingot build m.lua -o out --depfile d -D 'file=a\tb'");
  write_text("Makefile", "out/m.c:\n\t@echo $(SHELL) $^; false\ninclude d\n");
  const char *const names[] = {"SHELL=x", "$(shell touch made).json", ".IGNORE", "%"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    Outcome outcome = shell("ingot build m.lua -o out --depfile d -D 'file=%s' >/dev/null && rm out/m.c &&"
                            " env -u MAKEFLAGS make -s -n",
                            names[i]);
    assert_contains(outcome.output, "/bin/sh m.lua ");
    assert_contains(outcome.output, names[i]);
    succeed("test ! -e made && ! grep -x '.IGNORE:' d");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(awkward_names_reach_c_unchanged),
      FOLDER_TEST(awkward_names_run_on_every_engine),
      FOLDER_TEST(awkward_names_leave_json_svg_and_tables_whole),
      FOLDER_TEST(names_that_cannot_be_spelled_are_refused),
      FOLDER_TEST(every_macro_that_generated_code_sees_is_reserved),
      FOLDER_TEST(every_macro_of_the_model_is_refused_as_a_key),
      FOLDER_TEST(keys_that_are_nearly_alike_get_macros_of_their_own),
      FOLDER_TEST(an_entry_named_like_another_part_of_the_header_is_refused),
      FOLDER_TEST(names_in_an_onnx_file_become_c),
      FOLDER_TEST(a_depfile_gives_make_nothing_to_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
