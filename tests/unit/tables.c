/* Tables as people save them give the values of a clean file, and what is ambiguous or missing is refused. */
#include "data/number.h"
#include "data/table.h"

#include <cmocka.h>
#include <string.h>

typedef struct {
  Context context;
  Array file;
  TableOptions options;
  const char *names[2];
  Array values;
} Attempt;

static void read_two_columns(void *argument) {
  Attempt *attempt = argument;
  Table *table = ingot_table_open(&attempt->context, &attempt->file, &attempt->options);
  int columns[2];
  for (int i = 0; i < 2; i++) {
    columns[i] = table->header ? ingot_table_find(table, attempt->names[i]) : i;
    assert_true(columns[i] >= 0);
  }
  attempt->values = ingot_table_read(table, (ColumnList){columns, 2, 2}, &(Field){.type = TYPE_FLOAT}, (NameList){0});
}

/* Reads the columns "größe" and "unit price". Returns the error, or checks the values and returns "". */
static const char *read_table(const char *bytes, size_t size, TableOptions options) {
  static ingot_error error;
  Attempt attempt = {.file = {.name = "t.csv", .rows = (int64_t)size, .bytes = (const unsigned char *)bytes},
                     .options = options,
                     .names = {"größe", "unit price"}};
  const float expected[] = {1.5f, -2, 1234.25f, 3e-3f};
  if (ingot_try(&attempt.context, read_two_columns, &attempt)) {
    assert_int_equal(attempt.values.rows, 2);
    assert_memory_equal(attempt.values.bytes, expected, sizeof expected);
    attempt.context.error.message[0] = 0;
  }
  error = attempt.context.error;
  ingot_context_free(&attempt.context);
  return error.message;
}

static const TableOptions found = {.header = HEADER_UNKNOWN};

static void every_way_of_saving_gives_the_same_values(void **state) {
  (void)state;
  const char *files[] = {
      "größe,unit price\n1.5,-2\n1234.25,0.003\n",
      "größe,unit price\r\n1.5,-2\r\n1234.25,3E-3",
      "größe,unit price\r1.5,-2\r1234.25,.003\r",
      "\xEF\xBB\xBFgröße,unit price\n1.5,-2\n1234.25,0.003\n",
      "gr\366\337e,unit price\n1.5,-2\n1234.25,0.003\n",
      "größe;unit price\n1,5;-2\n1.234,25;0,003\n",
      "sep=;\ngröße;unit price\n1,5;\u22122\n1\u00A0234,25;0,003\n",
      "größe\tunit price\n1.5\t-2\n1,234.25\t0.003\n",
      "größe|unit price\n+1.5|-2\n1'234.25|0.003\n",
      "\"größe\",\"unit\nprice\"\n\"1,5\",\"-2\"\n\"1234,25\",\"0,003\"\n",
      " GRÖßE , Unit_Price \n 1.5 ,\u00A0-2 \n \"1234.25\" ,\t0.003\n",
      "Prices, by size\n\n,,\ngröße,unit price,note\n\n1.5,-2,\"a;b\n\"\"c\"\"\"\n,,\n1234.25,0.003,\n\n",
      "Prices,\ngröße,unit price,\n1.5,-2,\n1234.25,0.003,\n",
      ",unit price,größe\n0,-2,1.5\n1,0.003,1234.25\n",
      "gro\u0308ße,unit\u00A0price\n1.5,-2\n1234.25,0.003\n",
      "town,größe,unit price\nA,1.5,-2\nTotal,1234.25,0.003\n",
      "# größe,unit price\n1.5,-2\n1234.25,0.003\n",
      "1.5,-2\n1234.25,0.003\n",
      "A title\n1,5;-2\n1234,25;0,003\n",
      " 1.500000000000000000e+00  -2.0e+00\n 1.234250000000000000e+03   3.000000000000000062e-03\n",
  };
  for (int i = 0; i < COUNT_OF(files); i++)
    assert_string_equal(read_table(files[i], strlen(files[i]), found), "");
}

static void utf16_is_read_in_either_byte_order(void **state) {
  (void)state;
  const char latin[] = "gr\xF6\xDF"
                       "e\tunit price\r\n1,5\t-2\r\n1234,25\t0,003\r\n";
  for (int big = 0; big < 2; big++) {
    char wide[2 * sizeof latin] = {0};
    wide[big] = '\xFF';
    wide[!big] = '\xFE';
    for (size_t i = 0; latin[i]; i++)
      wide[2 + 2 * i + (size_t)big] = latin[i];
    assert_string_equal(read_table(wide, sizeof wide, found), "");
  }
}

static void what_is_missing_or_ambiguous_is_refused_with_its_place(void **state) {
  (void)state;
  const char *cases[][2] = {
      {"größe,unit price\n1.5,-2\n\n3,n/a\n", "t.csv:4: column 'unit price': \"n/a\" is not a number"},
      {"größe,unit price,x\r\n1.5,-2,\"a\r\nb\"\r\n,3,c\r\n", "t.csv:4: column 'größe': the cell is empty"},
      {"1.5,n/a\n3,4\n", "t.csv:1: column 2: \"n/a\" is not a number; if this is not a row of data"},
      {"1.5,,\n3,4,5\n6,7,8\n", "t.csv:1: column 2: the cell is empty"},
      {"größe,unit price\nm,EUR\n1,2\n", "t.csv:2: column 'größe': \"m\" is not a number"},
      {"größe,unit price\n1,nan\n", "\"nan\" is not a number"},
      {"größe,unit price\n1,12%\n", "\"12%\" is not a number"},
      {"größe,unit price\n1,1e39\n", "1e39 is too large for a 32-bit float"},
      {"größe;unit price\n1.234;2\n", "t.csv:2: column 'größe': \"1.234\" may have a decimal mark or a thousands mark"},
      {"größe,unit price\n\"1,234\",2\n", "give --decimal point or --decimal comma"},
      {"größe;unit price\n1,5;2.5\n", "\"2.5\" is not a number with a decimal comma"},
      {"größe,unit price\n1,2\n3,4\n1,5,2\n", "t.csv:4: the row has 3 cells but the table has 2"},
      {"größe,unit price\n1,2\n3,4\n5\n", "t.csv:4: the row has 1 cell but the table has 2"},
      {"größe,unit price\n1,2\n3,\"4\n5,6\n", "t.csv:3: a quote is never closed"},
      {"größe,größe,unit price\n1,2,3\n", "columns 1 and 2 are both named 'größe'"},
      {"0,1,2\n4,5,6\n", "say which with --header 1 or --header 0"},
      {"town,größe,unit price\nA,1,2\nB,3,4\nTotal,4,6\n", "t.csv:4: this row is the total of those above it"},
      {"\n , \n", "it has no rows"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *message = read_table(cases[i][0], strlen(cases[i][0]), found);
    if (!strstr(message, cases[i][1])) fail_msg("\"%s\" should say \"%s\"", message, cases[i][1]);
  }
}

static void options_settle_what_a_file_cannot(void **state) {
  (void)state;
  const char *file = "1:2\ngr\x94\xE1"
                     "e:unit price\n1,500:-2\n1.234,25:0,003\n";
  TableOptions options = {.encoding = "CP850", .delimiter = ':', .decimal = ',', .header = 2};
  assert_string_equal(read_table(file, strlen(file), options), "");
  options.encoding = "UTF-8";
  assert_string_equal(read_table(file, strlen(file), options),
                      "t.csv:2: this is not UTF-8 text; name the file's encoding with --encoding");
}

static void numbers_are_rounded_as_the_compiler_rounds_them(void **state) {
  (void)state;
#define CASE(number)                                                                                                   \
  { #number, number }
  const struct {
    const char *text;
    double value;
  } cases[] = {CASE(0.1),
               CASE(-123456.789e-3),
               CASE(0.30000000000000004),
               CASE(4.9e-324),
               CASE(1e23),
               CASE(0.000000000000000000000000000000000000000000001234),
               CASE(123456789012345678901234567890123456789012345678901234567890.5),
               {"007", 7},
               {"TRUE", 1},
               {"false", 0}};
  double value = 0;
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_true(ingot_parse_number(cases[i].text, '.', &value));
    assert_true(value == cases[i].value);
  }
  const char *others[] = {"", "-", ".", "1e", "1.2.3", "12,34", "0,123", "1234,567", "1,234 567", "0x10", "inf", "--1"};
  for (int i = 0; i < COUNT_OF(others); i++)
    assert_false(ingot_parse_number(others[i], '.', &value));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_way_of_saving_gives_the_same_values),
      cmocka_unit_test(utf16_is_read_in_either_byte_order),
      cmocka_unit_test(what_is_missing_or_ambiguous_is_refused_with_its_place),
      cmocka_unit_test(options_settle_what_a_file_cannot),
      cmocka_unit_test(numbers_are_rounded_as_the_compiler_rounds_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
