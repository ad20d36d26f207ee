/* What a file of characters is taken for: a table or a text, a header or a row, a gap or a class. */
#include "cli/harness.h"

#define NET " net.lua --engine reference --seed 0 "

/* A model that gives back its input, and has something to train. */
static void write_model(const char *fields) {
  succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { %s, optimizer = nn.sgd { lr = 0 },\n"
          "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
          "    forward = function(self, x) return x:float() * self.gain end } }\nEND",
          fields);
}

static void a_table_of_integers_is_one_whatever_its_name(void **state) {
  (void)state;
  write_model("input = nn.int { 2 }, loss = nn.mse()");
  const char *files[] = {"user,item\n10,20\n30,40\n", "10 20\n30 40", "Visits\r\n\r\nuser;item\r\n10;20\r\n30;40\r\n",
                         "10\t20\n30\t40\n", "10, 20\n30, 40\n"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    write_text("t.txt", files[i]);
    assert_string_equal(succeed("ingot run" NET "--input t.txt"), "10,20\n30,40\n");
    assert_string_equal(succeed("iconv -t UTF-16 t.txt | ingot run" NET "--input /dev/stdin"), "10,20\n30,40\n");
  }
  write_text("t.txt", "user,item\n10,20\n30,4O\n50,60\n");
  refuse(1, "t.txt:3: column 'item': \"4O\" is not a number", "ingot run" NET "--input t.txt");
  write_text("t.txt", "10,20,note\n");
  assert_string_equal(succeed("ingot run" NET "--input t.txt:2,1"), "20,10\n");
  write_model("input = nn.int({}, { classes = { 'ann', 'bo' } }), loss = nn.mse()");
  write_text("t.txt", "who\nbo\nann\n");
  assert_string_equal(succeed("ingot run" NET "--input t.txt --header 1"), "1\n0\n");
}

static void prose_is_a_text_even_with_commas_and_numbers(void **state) {
  (void)state;
  write_model("input = nn.int { 2 }, loss = nn.mse()");
  const char *files[] = {"Hi, you\nHi, me\n", "Hit 1 run\nHit 2 runs\n", "Hi\nann\nbo\n", "Hi 1+2=3\n4+4=8\n"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    write_text("t", files[i]);
    assert_string_equal(succeed("ingot run" NET "--input t | sed -n 1p"), "72,105\n");
    assert_string_equal(succeed("iconv -t UTF-16 t | ingot run" NET "--input /dev/stdin | sed -n 1p"), "72,105\n");
  }
}

static void a_text_is_decoded_before_it_is_cut_into_tokens(void **state) {
  (void)state;
  write_model("input = nn.int { 2 }, loss = nn.mse()");
  write_text("marked", "\xEF\xBB\xBFHi");
  write_text("latin", "\xE9");
  assert_string_equal(succeed("ingot run" NET "--input marked"), "72,105\n");
  assert_string_equal(succeed("ingot run" NET "--input latin --encoding latin1"), "195,169\n");
}

static void a_binary_or_doubtful_file_is_bytes_only_on_request(void **state) {
  (void)state;
  write_model("input = nn.int { 2 }, loss = nn.mse()");
  succeed("printf '\\350\\3\\7\\0' >ids.bin; printf '\\1\\2\\3\\4' >small.bin; printf '3\\n1\\n' >digits.txt");
  refuse(1, "ids.bin: a binary file", "ingot run" NET "--input ids.bin");
  refuse(1, "small.bin: a binary file", "ingot run" NET "--input small.bin");
  refuse(1, "digits.txt: it looks like a table", "ingot run" NET "--input digits.txt");
  const char *files[] = {"1 2 3\n4 5\n6\n", "[[1, 2], [3, 4]]", "# a\n# b\n# c\n1 2\n", "a,b\n1,\n,2\nNA,NA\n"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    write_text("ids.txt", files[i]);
    refuse(1, "ids.txt: it looks like a table", "ingot run" NET "--input ids.txt");
  }
  assert_string_equal(succeed("ingot run" NET "--input ids.bin --tokenizer bytes"), "232,3\n7,0\n");
  assert_string_equal(succeed("ingot run" NET "--input digits.txt --tokenizer bytes"), "51,10\n49,10\n");
}

static void bytes_are_refused_for_weights_of_a_larger_vocabulary(void **state) {
  (void)state;
  write_text("net.lua", "local nn = require 'ingot.nn'\nlocal args = nn.args { ids = 256, scores = 256 }\n"
                        "return nn.model { input = nn.int { 2 }, loss = nn.cross_entropy(), optimizer = nn.sgd(),\n"
                        "  net = nn.embedding(args.ids, args.scores) }");
  write_text("t.txt", "abc");
  succeed("ingot train" NET "--input t.txt --save w && ingot eval" NET "--input t.txt --weights w");
  const char *sizes[] = {"ids=257", "scores=257"}, *commands[] = {"eval", "run", "train"};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    succeed("rm w && ingot train" NET "-D %s --input t.txt --save w", sizes[i]);
    for (int j = 0; j < COUNT_OF(commands); j++) {
      refuse(1, "t.txt: the model has 257 tokens, so they are not bytes",
             "ingot %s" NET "-D %s --input t.txt --weights w", commands[j], sizes[i]);
      succeed("ingot %s" NET "-D %s --input t.txt --weights w --tokenizer bytes", commands[j], sizes[i]);
    }
  }
}

static void numbers_that_the_weights_name_are_a_header(void **state) {
  (void)state;
  write_model("input = nn.float { 3 }, target = nn.float { 1 }, loss = function(y, t) return (y - t):sum() end");
  write_text("t.csv", "400,410,420,y\n1,2,3,4\n");
  succeed("ingot train" NET "--input t.csv --target y --save w");
  const char *files[] = {"420,410,400\n3,2,1\n", "id,420,400,410\nx,3,1,2\n", "Scan\n410.0,400.0,420.0\n2,1,3\n",
                         "1,2,3\n"};
  for (int i = 0; i < COUNT_OF(files); i++) {
    write_text("new.csv", files[i]);
    assert_string_equal(succeed("ingot run" NET "--weights w --input new.csv"), "1,2,3\n");
  }
  write_text("new.csv", "400,410,430\n1,2,3\n");
  refuse(1, "say which with --header 1 or --header 0", "ingot run" NET "--weights w --input new.csv");
  write_text("new.csv", "420,410,400\n400,400,410\n");
  refuse(1, "say which with --header 1 or --header 0", "ingot run" NET "--weights w --input new.csv");
}

static void only_numbers_that_are_read_show_the_decimal_mark(void **state) {
  (void)state;
  write_model("input = nn.float({ 1 }, { columns = { 'ms' } }), loss = nn.mse()");
  write_text("t.csv", "host,tags,ms\n192.168.100.200,\"1,2\",12.125\n");
  assert_string_equal(succeed("ingot run" NET "--input t.csv"), "12.125\n");
  write_text("t.csv", "version;ms;y\n1.2;1.125;0,5\n");
  refuse(1, "give --decimal point or --decimal comma", "ingot run" NET "--input t.csv");
  assert_close(
      json_field(succeed("ingot train" NET "--input t.csv --target y --log log >/dev/null; cat log"), 0, "loss"),
      1124.5 * 1124.5);
}

static void a_listed_class_is_never_a_missing_value(void **state) {
  (void)state;
  write_model("input = nn.float { 2 }, target = nn.int({}, { classes = { 'EU', 'NA' } }), loss = nn.cross_entropy()");
  write_text("t.csv", "a,b,region\n1,0,EU\n0,1,NA\nNA,1,NA\n0,1,n/a\n");
  succeed("ingot train" NET "--input t.csv --target region --drop-missing --save w");
  const char *scores = succeed("ingot eval" NET "--input t.csv --weights w --drop-missing --json");
  assert_contains(scores, "\"confusion\": [[1, 0], [0, 1]]");
}

static void a_very_wide_table_is_matched_by_name(void **state) {
  (void)state;
  write_text("net.lua",
             "local nn = require 'ingot.nn'\n"
             "return nn.model { input = nn.float { 100000 }, loss = nn.mse(), optimizer = nn.sgd { lr = 0 },\n"
             "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
             "    forward = function(self, x) return x:narrow(1, 6, 1) * self.gain end } }");
  succeed("(seq -f 'gene_%%.0f' -s, 0 100000; seq -s, 0 100000) >t.csv && "
          "(seq -f 'Gene %%.0f' -s, 100000 -1 1; seq -s, 100000 -1 1) >new.csv && "
          "ingot train" NET "--input t.csv --target gene_0 --save w");
  assert_string_equal(succeed("ingot run" NET "--input new.csv --weights w"), "7\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_table_of_integers_is_one_whatever_its_name),
      FOLDER_TEST(prose_is_a_text_even_with_commas_and_numbers),
      FOLDER_TEST(a_text_is_decoded_before_it_is_cut_into_tokens),
      FOLDER_TEST(a_binary_or_doubtful_file_is_bytes_only_on_request),
      FOLDER_TEST(bytes_are_refused_for_weights_of_a_larger_vocabulary),
      FOLDER_TEST(numbers_that_the_weights_name_are_a_header),
      FOLDER_TEST(only_numbers_that_are_read_show_the_decimal_mark),
      FOLDER_TEST(a_listed_class_is_never_a_missing_value),
      FOLDER_TEST(a_very_wide_table_is_matched_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
