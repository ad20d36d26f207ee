/* A bad command line, script, weights file or data file gets one line, the right exit status, and changes no file. */
#include "cli/harness.h"

#include <math.h>

#define MODEL "net.lua --engine reference"
#define TRAIN "ingot train " MODEL " --save old.safetensors --overwrite --log old.jsonl"
#define DATA " --input x.npy --target y.npy"

static void write_files(void) {
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "local args = nn.args { hidden = 4, depth = 1 }\n"
                        "local layers = { nn.linear(args.hidden), nn.linear(3) }\n"
                        "if args.depth > 1 then layers[3] = nn.linear(3) end\n"
                        "return nn.model { batch = 2, input = nn.float { 2 }, net = nn.sequential(layers),\n"
                        "  loss = nn.cross_entropy(), optimizer = nn.sgd { lr = 0.1 } }\n");
  WRITE_FLOATS("x.npy", "(3, 2)", 1, 2, 3, 4, 5, 6);
  WRITE_INTS("y.npy", "(3,)", 0, 1, 2);
  succeed("echo old | tee old.npy old.jsonl >old.safetensors");
}

static void a_bad_command_line_exits_with_2(void **state) {
  (void)state;
  write_files();
  const char *cases[][2] = {
      {"fly net.lua", "unknown command 'fly'"},
      {"check", "script is missing"},
      {"check net.lua other.lua", "unexpected 'other.lua'"},
      {"predict net.lua", "unknown command 'predict' (did you mean run?)"},
      {"train net.lua --batch-size=4", "(did you mean --batch?)"},
      {"train net.lua --learning-rate 1", "(did you mean --lr?)"},
      {"train net.lua --val-split 0.1", "(did you mean --validation-split?)"},
      {"train net.lua --data x.npy", "(did you mean --input?)"},
      {"generate net.lua --max-new-tokens 1", "(did you mean --tokens?)"},
      {"check net.lua --fast", "unknown option '--fast'; see 'ingot check --help'"},
      {"check net.lua --epochs 1", "does not take --epochs"},
      {"check net.lua -D hidden", "-D takes NAME=VALUE"},
      {"check net.lua --batch 0", "--batch takes a whole number from 1"},
      {"check net.lua --threads 2x", "--threads takes a whole number"},
      {"check net.lua --seed 4294967296", "--seed takes a whole number"},
      {"check net.lua --engine gpu", "--engine takes auto|jit|native|reference, not 'gpu'"},
      {"build net.lua --arch avx", "--arch takes"},
      {"build net.lua --inference=yes", "takes no value"},
      {"train net.lua --save --no-shuffle", "--save needs a value"},
      {"train net.lua --lr nan", "--lr takes a number"},
      {"train net.lua --epochs 1 --steps 1", "not both"},
      {"train net.lua --input x.npy", "needs --target FILE"},
      {"train net.lua --save a --log ./a" DATA, "the same file"},
      {"run net.lua", "needs --input FILE"},
      {"run net.lua --input x.npy --input y.npy", "--input is given twice"},
      {"run net.lua --input x.npy --output y.png", "writes .npy, .npz, .csv"},
      {"eval net.lua" DATA, "--weights FILE is missing"},
      {"bench net.lua", "--mode"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    refuse(2, cases[i][1], "ingot %s", cases[i][0]);
  assert_int_equal(shell("ingot").status, 2);
}

static void every_command_has_help_with_an_example(void **state) {
  (void)state;
  const char *commands[] = {"check", "build", "run", "train", "eval", "bench"};
  for (int i = 0; i < COUNT_OF(commands); i++) {
    assert_contains(succeed("ingot --help"), commands[i]);
    assert_contains(succeed("ingot %s --help", commands[i]), "Example:\n  ingot ");
  }
  assert_string_equal(succeed("ingot --version"), "ingot " INGOT_VERSION "\n");
}

static void a_bad_script_is_refused_by_every_command(void **state) {
  (void)state;
  write_files();
  write_text("syntax.lua", "local nn = require 'ingot.nn'\nreturn nn.model {{\n");
  write_text("lines.lua", "\nerror('two\\nlines')\n");
  write_text("shapes.lua", "local nn = require 'ingot.nn'\n"
                           "return nn.model { batch = 2, input = nn.float { 2 }, net = nn.sequential {\n"
                           "  nn.linear(3), function(x) return x + x:narrow(1, 0, 2) end } }\n");
  const char *commands[] = {"check",
                            "build -o new/folder",
                            "run --input x.npy --output old.npy",
                            "train --save old.safetensors --overwrite --log old.jsonl" DATA,
                            "eval --weights old.safetensors" DATA,
                            "bench --mode train"};
  for (int i = 0; i < COUNT_OF(commands); i++) {
    refuse(1, "absent.lua: ", "ingot %s absent.lua", commands[i]);
    refuse(1, "syntax.lua:3: ", "ingot %s syntax.lua", commands[i]);
    refuse(1, "lines.lua:2: ", "ingot %s lines.lua", commands[i]);
    refuse(1, "shapes.lua:3: net.1 (add): cannot broadcast [2, 3] with [2, 2]", "ingot %s shapes.lua", commands[i]);
  }
  refuse(1, "hiden", TRAIN DATA " -D hiden=3");
}

static void a_model_without_a_loss_is_not_trained(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 2, input = nn.float { 2 }, net = nn.linear(3) }\n");
  refuse(1, "a.lua: the model has no loss", "ingot train a.lua --input x.npy");
  refuse(1, "a.lua: the model has no loss", "ingot bench a.lua --mode train");
  refuse(1, "a.lua: the model has no loss", "ingot eval a.lua --input x.npy --weights w");
}

static void bad_weights_are_refused_by_tensor(void **state) {
  (void)state;
  write_files();
  succeed("ingot train " MODEL DATA " --save good && ingot train " MODEL DATA " --save deep -D depth=2");
  succeed("head -c -4 good >cut");
  const char *cases[][2] = {
      {"absent", "absent: cannot open: No such file"},
      {".", ".: cannot open: it is a folder"},
      {"x.npy", "x.npy: not a safetensors file"},
      {"cut", "cut: the file is truncated: '1.weight'"},
      {"deep", "deep: '2.bias' is in the file but not in the model"},
      {"good -D depth=2", "good: the model needs '2.bias'"},
      {"good -D hidden=5", "good: '0.bias' is [4] but the model needs [5]"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    refuse(1, cases[i][1], TRAIN DATA " --weights %s", cases[i][0]);
    refuse(1, cases[i][1], "ingot run " MODEL " --input x.npy --output old.npy --weights %s", cases[i][0]);
  }
}

static void bad_data_is_refused_by_file_and_row(void **state) {
  (void)state;
  write_files();
  WRITE_FLOATS("wide.npy", "(2, 3)", 1, 2, 3, 4, 5, 6);
  WRITE_FLOATS("flat.npy", "(2,)", 1, 2);
  WRITE_INTS("few.npy", "(2,)", 0, 1);
  WRITE_INTS("high.npy", "(3,)", 0, 1, 3);
  WRITE_INTS("low.npy", "(3,)", 0, -1, 2);
  WRITE_FLOATS("half.npy", "(3,)", 0, 1.5f, 2);
  write_npy("none.npy", "<f4", "(0, 2)", "", 0);
  succeed("head -c -1 x.npy >cut.npy; gzip <x.npy | head -c -9 >cut.gz; : >empty; head -c 99 /dev/zero >junk");
  const char *cases[][3] = {
      {"absent", "y.npy", "absent: cannot open: No such file"},
      {".", "y.npy", ".: the folder has no images"},
      {"empty", "y.npy", "empty: the file is empty"},
      {"junk", "y.npy", "junk: not a table, .npy"},
      {"cut.npy", "y.npy", "cut.npy: the file is truncated"},
      {"cut.gz", "y.npy", "cut.gz: the gzip file is truncated"},
      {"none.npy", "y.npy", "none.npy: it has no rows"},
      {"wide.npy", "y.npy", "wide.npy: its rows are [3] but the model's input needs [2]"},
      {"flat.npy", "y.npy", "a single row needs a first axis of size 1"},
      {"x.npy", "few.npy", "few.npy: it has 2 rows but x.npy has 3"},
      {"x.npy", "high.npy", "high.npy: row 2: label 3 is outside the model's range, 0 to 2"},
      {"x.npy", "low.npy", "low.npy: row 1: label -1 is outside"},
      {"x.npy", "half.npy", "half.npy: row 1: 1.5 is not a whole number"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    refuse(1, cases[i][2], TRAIN " --input %s --target %s", cases[i][0], cases[i][1]);
}

static void a_bad_index_is_traced_to_its_row(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "local args = nn.args { shift = 0 }\n"
                      "local function shift(x) return args.shift == 0 and x or x + args.shift end\n"
                      "return nn.model { batch = 5, input = nn.int {},\n"
                      "  net = nn.sequential { shift, nn.embedding(4, 2) } }\n");
  WRITE_INTS("x.npy", "(10,)", 0, 1, 2, 0, 1, 2, 0, 1, 4, 0);
  refuse(1, "x.npy: row 8: index 4 is outside the model's range, 0 to 3", "ingot run a.lua --input x.npy");
  for (const char *const *engine = engines; *engine; engine++)
    refuse(1, "x.npy: row 8: an index or label is out of range",
           "ingot run a.lua --input x.npy --seed 0 -D shift=1 --output y.npy --engine %s", *engine);
}

static void a_loss_that_is_not_a_number_stops_training(void **state) {
  (void)state;
  write_files();
  WRITE_FLOATS("x.npy", "(3, 2)", 1, 2, NAN, 4, 5, 6);
  refuse(1, "net.lua: step 1: the loss is NaN", TRAIN DATA " --no-shuffle");
  refuse(1, "net.lua: step 1: the loss is NaN", "ingot train " MODEL DATA " --no-shuffle --log new.jsonl");
}

static void an_output_that_cannot_be_written_is_found_before_work(void **state) {
  (void)state;
  write_files();
  refuse(1, "absent/w: cannot write: No such file", TRAIN DATA " --steps 2000000000 --save absent/w");
  refuse(1, ".: cannot write: it is a folder", TRAIN DATA " --steps 2000000000 --log .");
  refuse(1, "absent/y.npy: cannot write", "ingot run " MODEL " --input x.npy --output absent/y.npy");
  refuse(1, "x.npy: cannot write: the command also reads", "ingot run " MODEL " --input x.npy --output x.npy");
  refuse(1, "./net.lua: cannot write: the command also reads", TRAIN DATA " --save ./net.lua");
}

static void a_write_that_fails_is_an_error(void **state) {
  (void)state;
  write_files();
  static const float zeros[2000];
  write_npy("many.npy", "<f4", "(1000, 2)", zeros, sizeof zeros);
  refuse(1, "old.npy: cannot write: File too large",
         "ulimit -f 2; ingot run " MODEL " --seed 0 --input many.npy --output old.npy");
  refuse(1, "standard output: cannot write", "ingot run " MODEL " --seed 0 --input x.npy >&-");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_bad_command_line_exits_with_2),
      FOLDER_TEST(every_command_has_help_with_an_example),
      FOLDER_TEST(a_bad_script_is_refused_by_every_command),
      FOLDER_TEST(a_model_without_a_loss_is_not_trained),
      FOLDER_TEST(bad_weights_are_refused_by_tensor),
      FOLDER_TEST(bad_data_is_refused_by_file_and_row),
      FOLDER_TEST(a_bad_index_is_traced_to_its_row),
      FOLDER_TEST(a_loss_that_is_not_a_number_stops_training),
      FOLDER_TEST(an_output_that_cannot_be_written_is_found_before_work),
      FOLDER_TEST(a_write_that_fails_is_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
