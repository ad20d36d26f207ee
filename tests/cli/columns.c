/* Columns, class names and standardisation: from a table, through the weights, into predictions and generated C. */
#include "cli/harness.h"
#include "ingot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NET " net.lua --engine reference "
#define FIT "ingot train" NET "--input t.csv --target price --steps 0 --save w"

/* Its net gives the first input, so that a prediction is that input's standard score in the target's units. */
static void write_regression(const char *columns) {
  succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\nlocal args = nn.args { fit = true }\n"
          "return nn.model { batch = 3, input = nn.float({ 2 }, { standardize = args.fit, %s }),\n"
          "  target = nn.float({ 1 }, { standardize = args.fit }), loss = nn.mse(), optimizer = nn.sgd { lr = 0.1 },\n"
          "  net = nn.module { gain = nn.parameter({ 1 }, 1.0),\n"
          "    forward = function(self, x) return (x:narrow(1, 0, 1) + x:narrow(1, 1, 1)) * self.gain end } }\nEND",
          columns);
  write_text("t.csv", "area,price,age\n1,100,7\n1,300,7\n5,300,7\n5,100,7\n");
}

static void write_classifier(const char *target) {
  succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { batch = 2, input = nn.float { 3 }, %s loss = nn.cross_entropy(),\n"
          "  optimizer = nn.sgd { lr = 0.1 }, net = nn.module { gain = nn.parameter({ 1 }, 1.0),\n"
          "    forward = function(self, x) return x * self.gain end } }\nEND",
          target);
  write_text("t.csv", "a,b,c,kind\n0,0,9,été\n0,9,0,\"b, \"\"c\"\"\"\n9,0,0,=1+1\n0,9,0,été\n");
}

static void every_entry_point_takes_and_gives_physical_units(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT);
  write_text("new.csv", "area,age\n3,7\n7,7\n3,8\n");
  for (const char *const *engine = engines; *engine; engine++)
    assert_string_equal(succeed("ingot run net.lua --engine %s --weights w --input new.csv", *engine),
                        "200\n400\n300\n");
  const char *scores = succeed("ingot eval" NET "--weights w --input t.csv --json");
  assert_close(json_field(scores, 0, "loss"), 2);
  assert_close(json_field(scores, 0, "rmse"), sqrt(20000));
  assert_close(json_field(scores, 0, "r2"), -1);
  succeed("ingot train" NET "--input t.csv --target price --batch 4 --log log");
  assert_close(json_field(read_text("log"), 0, "loss"), 2);
}

static void statistics_are_metadata_and_not_tensors(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT);
  const char *header = succeed("tail -c +9 w | head -c -4");
  assert_contains(header, "\"standardize.input.mean\":\"[3.00000000e0, 7.00000000e0]\"");
  assert_contains(header, "\"standardize.input.std\":\"[2.00000000e0, 1.00000000e0]\"");
  assert_contains(header, "\"columns.input\":\"[\\\"area\\\", \\\"age\\\"]\"");
  assert_string_equal(succeed("grep -ao '\"[^\"]*\":{\"dtype' w"), "\"gain\":{\"dtype\n");
}

static void statistics_are_fitted_once(void **state) {
  (void)state;
  write_regression("");
  write_text("other.csv", "area,price,age\n10,1,7\n30,2,7\n");
  succeed(FIT " && ingot train" NET "--input other.csv --weights w --steps 0 --save again && cmp w again");
  succeed("ingot train" NET "--input t.csv --target price --steps 1 --checkpoint c && "
          "ingot train" NET "--input t.csv --steps 3 --checkpoint c --resume --save resumed && "
          "ingot train" NET "--input t.csv --target price --steps 3 --save whole && cmp resumed whole");
  succeed("ingot train" NET "-D fit=false --input t.csv --target price --steps 0 --save plain");
  succeed("ingot train" NET "--input t.csv --weights plain --steps 0 --save fitted && cmp w fitted");
  refuse(1, "plain: the model needs 'standardize.input.mean'", "ingot run" NET "--weights plain --input t.csv");
  refuse(1, "w: 'standardize.input.mean' is in the file but not in the model",
         "ingot run" NET "-D fit=false --weights w --input t.csv");
}

static void columns_in_another_order_predict_the_same(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT);
  const char *files[] = {"AGE;note;Area\n8;x;7,0\n", "7,8\n", "7,0,8\n"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    write_text("new.csv", files[i]);
    assert_string_equal(succeed("ingot run" NET "--weights w --input new.csv"), "500\n");
  }
  write_text("new.csv", "age,area,size\n8,7,3\n");
  assert_string_equal(succeed("ingot run" NET "--weights w --input new.csv --columns age,area"), "500\n");
  assert_string_equal(succeed("ingot run" NET "--weights w --input new.csv --columns size,1"), "300\n");
  succeed("ingot run" NET "--weights w --input new.csv --output y.csv");
  assert_string_equal(read_text("y.csv"), "price\n500\n");
}

static void columns_that_do_not_fit_are_refused(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT);
  write_text("wide.csv", "id,area,price,age\n1,2,3,4\n");
  write_text("bare.csv", "1,2,3\n");
  write_text("less.csv", "area,years\n1,2\n");
  refuse(2, "the model needs --target COLUMN", "ingot train" NET "--input t.csv");
  refuse(1, "t.csv:1: there is no column 'cost' among 'area', 'price', 'age'",
         "ingot train" NET "--input t.csv --target cost");
  refuse(1, "3 columns ('id', 'area', 'age') but the model's input needs 2; choose them with --columns",
         "ingot train" NET "--input wide.csv --target price");
  refuse(1, "bare.csv: it has no header, so no column 'price'", "ingot train" NET "--input bare.csv --target price");
  refuse(1, "less.csv:1: there is no column 'age'", "ingot run" NET "--weights w --input less.csv");
  succeed("ingot train" NET "--input bare.csv --target 2");
  write_regression("columns = { 'age', 'area' }");
  refuse(1, "w: its 'columns.input' has 'area' where the model has 'age'", "ingot run" NET "--weights w --input t.csv");
  write_regression("columns = { 'age' }");
  refuse(1, "columns has 1 names, but a row of [2] needs 2", "ingot check net.lua");
}

static void one_table_serves_several_fields(void **state) {
  (void)state;
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "return nn.model { input = { size = nn.float({}, { columns = { 'size' } }),\n"
                        "  town = nn.int({}, { columns = { 'town' }, classes = { 'York', 'Bath' } }) },\n"
                        "  net = function(x) return x.size + 10 * x.town:float() end }\n");
  write_text("t.csv", "town,size\nBath,1\nyork,2\n");
  assert_string_equal(succeed("ingot run" NET "--input t.csv"), "11\n2\n");
  write_text("t.csv", "1,Bath\n2,York\n");
  assert_string_equal(succeed("ingot run" NET "--input t.csv"), "11\n2\n");
}

static void classes_keep_their_names(void **state) {
  (void)state;
  write_classifier("");
  succeed("ingot train" NET "--input t.csv --target kind --steps 0 --save w");
  assert_string_equal(succeed("ingot run" NET "--weights w --input t.csv"),
                      "été\t0.9998\nb, \"c\"\t0.9998\n=1+1\t0.9998\nb, \"c\"\t0.9998\n");
  assert_contains(succeed("ingot run" NET "--weights w --input t.csv --top 0"), "0,0,9\n");
  succeed("ingot run" NET "--weights w --input t.csv --output y.csv");
  assert_string_equal(read_text("y.csv"), "\xEF\xBB\xBFkind,\"'=1+1\",\"b, \"\"c\"\"\",été\nété,0,0,9\n"
                                          "\"b, \"\"c\"\"\",0,9,0\n\"'=1+1\",9,0,0\n\"b, \"\"c\"\"\",0,9,0\n");
  const char *scores = succeed("ingot eval" NET "--weights w --input t.csv --json");
  assert_close(json_field(scores, 0, "accuracy"), 0.75);
  assert_contains(scores, "\"confusion\": [[1, 0, 0], [0, 1, 0], [0, 1, 1]]}");
  assert_contains(succeed("ingot eval" NET "--weights w --input t.csv"), "\n     été     0       1    1\n");
  write_text("new.csv", "a,b,c,kind\n0,0,9,hiver\n");
  refuse(1, "new.csv:2: column 'kind': \"hiver\" is not one of the model's classes",
         "ingot eval" NET "--weights w --input new.csv");
}

static void labels_that_are_not_classes_are_refused(void **state) {
  (void)state;
  write_classifier("");
  const char *cases[][2] = {{"a b c d", "t.csv:5: column 'kind': \"d\" is one class more than the model's 3"},
                            {"a b NA", "t.csv:4: column 'kind': \"NA\" marks a missing value"},
                            {"0 1 x", "t.csv:4: column 'kind': \"x\" is not a number"},
                            {"1 2 3", "t.csv:4: column 'kind': label 3 is outside the model's range, 0 to 2"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed("(echo a,b,c,kind; printf '0,0,9,%%s\\n' %s) >t.csv", cases[i][0]);
    refuse(1, cases[i][1], "ingot train" NET "--input t.csv --target kind");
  }
  succeed("(echo a,b,c,kind; printf '0,0,9,%%s\\n' x X y z) >t.csv && ingot train" NET
          "--input t.csv --target kind --save w");
  assert_contains(succeed("ingot eval" NET "--input t.csv --weights w --json"), "[\"x\", \"y\", \"z\"]");
  write_classifier("target = nn.int({}, { classes = { '3', '2', '1' } }),");
  write_text("t.csv", "a,b,c,kind\n0,0,9,1\n");
  assert_string_equal(succeed("ingot run" NET "--input t.csv --columns a,b,c"), "1\t0.9998\n");
}

static void generated_code_carries_names_and_units(void **state) {
  (void)state;
  write_regression("");
  write_text("main.c",
             "#include \"net.h\"\n#include <stdio.h>\nstatic net_params params;\nstatic net_workspace work;\n"
             "int main(int count, char **words) {\n  ingot_error error;\n  float price = 0;\n"
             "  if (net_load(&params, words[count - 1], &error)) return !puts(error.message);\n"
             "  net_predict(&params, &work, (float[]){7, 8}, &price, 1);\n"
             "  printf(\"%s %s %s %g\\n\", net_input_columns[0], net_input_columns[1], net_target_columns[0], price);\n"
             "  return net_save(&params, \"copy\", NULL);\n}\n");
  succeed(FIT " --steps 1 --lr 0 && " FIT
              "2 --columns age,area && ingot build net.lua --weights w --inference --arch portable -o c && "
              "cc -Wall -Wextra -Werror main.c c/*.c -I c -lm -lpthread");
  assert_string_equal(succeed("./a.out w && cmp w copy"), "area age price 500\n");
  assert_string_equal(succeed("./a.out w2"), "w2: its 'columns.input' is not the model's, [\"area\", \"age\"]\n");
}

static void the_library_keeps_names_and_units_through_a_load_and_a_save(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT " --steps 1 --lr 0 && " FIT "2 --columns age,area");
  ingot_model *model = ingot_model_open("net.lua", NULL, NULL);
  assert_non_null(model);
  assert_int_equal(ingot_model_load(model, "w", NULL), INGOT_OK);
  assert_int_equal(ingot_model_load(model, "w2", NULL), INGOT_ERROR_MISMATCH);
  assert_int_equal(ingot_model_save(model, "copy", NULL), INGOT_OK);
  ingot_model_close(model);
  succeed("cmp w copy");
}

/* The blocks of the page are run as they stand: Lua and C are saved under the name in their first line. */
static void the_tutorial_works(void **state) {
  (void)state;
  succeed("awk '/^```(lua|c)$/ { getline; file = $2; sub(/:$/, \"\", file) } /^```sh$/ { file = \"steps.sh\"; next }"
          " /^```/ { file = \"\" } file { print >file }' \"$SOURCE/docs/tutorial.md\"");
  const char *output = succeed("sh -e steps.sh");
  assert_true(strtod(strstr(output, "\nr2") + 3, NULL) > 0.98);
  double predicted = strtod(strchr(read_text("prices.csv"), '\n'), NULL);
  assert_true(fabs(predicted / 282000 - 1) < 0.05);
  assert_close(strtod(strstr(output, "price = ") + 8, NULL), predicted);
}

static void rows_with_missing_values_are_dropped_on_request(void **state) {
  (void)state;
  write_regression("columns = { 'area', 'age' }");
  succeed(FIT " && mv w whole");
  write_text("t.csv",
             "area,price,age,note\n,5,7,\n1,100,7,\n1,300,7,n/a\n9,#DIV/0!,7,\n5,300,7,\n2,9,NaN,\n5,100,7,\n");
  refuse(1, "t.csv:2: column 'area': the cell is empty; fill it in, or remove the row, as --drop-missing does", FIT);
  assert_contains(shell(FIT " --drop-missing").errors, "t.csv: left out 3 of 7 rows for a missing value");
  const char *eval = "ingot eval" NET "--input t.csv --target price --drop-missing --json --weights";
  assert_string_equal(succeed("%s w", eval), succeed("%s whole", eval));
  assert_close(json_field(succeed("%s w", eval), 0, "rows"), 4);
  refuse(2, "--drop-missing needs the inputs and the targets in one table",
         "ingot train" NET "--input t.csv --target ./t.csv:price --drop-missing");
}

static void one_table_validates_keyed_inputs(void **state) {
  (void)state;
  write_text("net.lua",
             "local nn = require 'ingot.nn'\nlocal args = nn.args { named = true }\n"
             "return nn.model { input = { size = nn.float({ 1 }, { columns = { 'size' } }),\n"
             "    kind = nn.int({ 1 }, { columns = { 'kind' }, classes = args.named and 2 or nil }) },\n"
             "  target = nn.float({ 1 }, { columns = { 'y' } }), loss = nn.mse(), optimizer = nn.sgd { lr = 0 },\n"
             "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
             "    forward = function(self, x) return x.size * self.gain + x.kind end } }\n");
  write_text("t.csv", "size,kind,y\n1,a,1\n2,b,3\n");
  write_text("v.csv", "y,kind,size\n9,b,5\n");
  assert_contains(succeed("ingot train" NET "--input t.csv --validation-input v.csv"), "validation loss 9\n");
  refuse(2, "needs --validation-input size=FILE", "ingot train" NET "--input t.csv --validation-input kind=v.csv");
  refuse(1, "\"a\" is not a number; if it is a class, list the names",
         "ingot train" NET "--input t.csv -D named=false");
}

static void the_only_output_takes_the_units_of_the_only_target_whatever_their_keys(void **state) {
  (void)state;
  write_text("t.csv", "area,price\n1,100\n5,300\n");
  write_text("net.lua",
             "local nn = require 'ingot.nn'\nlocal args = nn.args { output = '', target = '' }\n"
             "local function keyed(key, value) return key == '' and value or { [key] = value } end\n"
             "local function bare(key, value) return key == '' and value or value[key] end\n"
             "return nn.model { batch = 2, input = nn.float({ 1 }, { standardize = true }),\n"
             "  target = keyed(args.target, nn.float({ 1 }, { standardize = true })), optimizer = nn.sgd(),\n"
             "  net = function(x) return keyed(args.output, x) end,\n"
             "  loss = function(y, t) return (bare(args.output, y) - bare(args.target, t)):square():mean() end }");
  const char *const keys[] = {"-D target=cost", "-D output=guess", "-D target=cost -D output=guess"};
  for (int i = 0; i < COUNT_OF(keys); i++) {
    succeed(FIT " %s && ingot run" NET "%s --weights w --input t.csv -o y.csv", keys[i], keys[i]);
    assert_string_equal(read_text("y.csv"), "price\n100\n300\n");
    assert_close(json_field(succeed("ingot eval" NET "%s --weights w --input t.csv --json", keys[i]), 0, "r2"), 1);
  }
}

static void training_on_another_column_replaces_its_name_and_units(void **state) {
  (void)state;
  write_regression("");
  succeed(FIT);
  write_text("u.csv", "rent,area,age,price\n4,3,7,0\n8,7,7,0\n");
  const char *again = "ingot train" NET "--weights w --input u.csv --target rent --steps 0 --save v --checkpoint c";
  assert_contains(shell("%s", again).errors, "w: its target was 'price'; it is now 'rent'");
  for (int resumes = 0; resumes < 2; resumes++) {
    if (resumes) succeed("%s --resume", again);
    succeed("ingot run" NET "--weights v --input u.csv -o y.csv");
    assert_string_equal(read_text("y.csv"), "rent\n6\n10\n");
    assert_close(json_field(succeed("ingot eval" NET "--weights v --input u.csv --json"), 0, "rmse"), 2);
  }
  write_text("bare.csv", "0,7,7,0\n");
  assert_string_equal(succeed("ingot run" NET "--weights v --input bare.csv"), "10\n");
}

static void fitting_one_field_keeps_the_statistics_of_another(void **state) {
  (void)state;
  write_regression("");
  succeed("sed '/target/s/args.fit/false/' net.lua >first.lua");
  succeed("ingot train first.lua --engine reference --input t.csv --target price --steps 0 --save w");
  write_text("u.csv", "area,price,age\n3,4,7\n7,8,7\n");
  succeed("ingot train" NET "--weights w --input u.csv --steps 0 --save v");
  assert_string_equal(succeed("ingot run" NET "--weights v --input u.csv"), "6\n10\n");
}

static void a_new_head_leaves_the_old_classes_and_units_behind(void **state) {
  (void)state;
  write_text("net.lua",
             "local nn = require 'ingot.nn'\nlocal args = nn.args { size = 2, values = false }\n"
             "return nn.model { input = nn.float({ 1 }, { columns = { 'x' } }), net = nn.linear(args.size),\n"
             "  target = args.values and nn.float({ args.size }, { standardize = true }) or nil,\n"
             "  loss = args.values and nn.mse() or nn.cross_entropy(), optimizer = nn.sgd(),\n"
             "  load = { optional = { 'weight', 'bias' } } }");
  write_text("t.csv", "x,kind,a,b\n0,cat,1,2\n1,dog,3,4\n");
  write_text("u.csv", "x,kind,p,q,r\n0,ash,1,2,3\n1,elm,1,2,3\n2,oak,1,2,3\n");
  succeed("ingot train" NET "--input t.csv --target kind --save w");
  refuse(1, "'classes.target' has 2 names but the model needs 3",
         "ingot run" NET "-D size=3 --weights w --weight-type int8 --input u.csv");
  succeed("ingot train" NET "-D size=3 --weights w --input u.csv --save v");
  assert_contains(succeed("ingot eval" NET "-D size=3 --weights v --input u.csv --json"),
                  "[\"ash\", \"elm\", \"oak\"]");
  succeed("ingot train" NET "-D values=1 --input t.csv --target a,b --save w");
  succeed("ingot train" NET "-D values=1 -D size=3 --weights w --input u.csv --target p,q,r --save v");
  assert_contains(succeed("grep -ao 'target.mean[^]]*' v"), "[1.00000000e0, 2.00000000e0, 3.00000000e0");
}

static void the_library_keeps_names_through_a_reload(void **state) {
  (void)state;
  write_classifier("");
  succeed("ingot train" NET "--input t.csv --target kind --steps 1 --lr 0 --save w");
  ingot_model *model = ingot_model_open("net.lua", &(ingot_model_options){.engine = INGOT_ENGINE_REFERENCE}, NULL);
  assert_int_equal(ingot_model_load(model, "w", NULL), INGOT_OK);
  for (int i = 0; i < 2; i++)
    assert_int_equal(ingot_model_reload(model, NULL), INGOT_OK);
  assert_int_equal(ingot_model_save(model, "v", NULL), INGOT_OK);
  ingot_model_close(model);
  succeed("cmp w v");
}

static void validation_never_takes_the_targets_of_the_training_rows(void **state) {
  (void)state;
  write_regression("");
  succeed("cp t.csv v.csv");
  refuse(2, "--validation-target FILE is missing",
         "ingot train" NET "--input t.csv --target t.csv:price --validation-input v.csv");
  write_text(
      "arrays.lua",
      "local nn = require 'ingot.nn'\nreturn nn.model { input = nn.float { 2 }, net = nn.module {\n"
      "  x = nn.parameter({ 3, 2 }, 1.0), y = nn.parameter({ 3, 1 }, 2.0), held_x = nn.parameter({ 3, 2 }, 3.0),\n"
      "  held_y = nn.parameter({ 3, 1 }, 4.0), forward = function(_, x) return x end } }");
  succeed("ingot build arrays.lua --save all");
  refuse(2, "--validation-target FILE is missing", "ingot train" NET "--input all --validation-input all:held_x");
  succeed("ingot train" NET "--input all --validation-input all:held_x --validation-target held_y --log log");
  assert_close(json_field(read_text("log"), 1, "validation_loss"), 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(rows_with_missing_values_are_dropped_on_request),
      FOLDER_TEST(one_table_validates_keyed_inputs),
      FOLDER_TEST(every_entry_point_takes_and_gives_physical_units),
      FOLDER_TEST(statistics_are_metadata_and_not_tensors),
      FOLDER_TEST(statistics_are_fitted_once),
      FOLDER_TEST(columns_in_another_order_predict_the_same),
      FOLDER_TEST(columns_that_do_not_fit_are_refused),
      FOLDER_TEST(one_table_serves_several_fields),
      FOLDER_TEST(classes_keep_their_names),
      FOLDER_TEST(labels_that_are_not_classes_are_refused),
      FOLDER_TEST(generated_code_carries_names_and_units),
      FOLDER_TEST(the_library_keeps_names_and_units_through_a_load_and_a_save),
      FOLDER_TEST(the_tutorial_works),
      FOLDER_TEST(the_only_output_takes_the_units_of_the_only_target_whatever_their_keys),
      FOLDER_TEST(training_on_another_column_replaces_its_name_and_units),
      FOLDER_TEST(fitting_one_field_keeps_the_statistics_of_another),
      FOLDER_TEST(a_new_head_leaves_the_old_classes_and_units_behind),
      FOLDER_TEST(the_library_keeps_names_through_a_reload),
      FOLDER_TEST(validation_never_takes_the_targets_of_the_training_rows),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
