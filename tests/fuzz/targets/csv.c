/* Tables: their encoding, delimiter and header, then their cells as floats, labels and classes. The first byte of the
 * input chooses the options, and the rest is the file. */
#include "harness.h"

#include "data/table.h"

#include <math.h>

typedef struct {
  Context context;
  Array file;
  TableOptions options;
  Table *table;
  ColumnList columns;
} Reading;

static const char *expected_names[] = {"x", "Petal Width", "\u00E9t\u00E9", "2"};

static void open_table(void *argument) {
  Reading *reading = argument;
  reading->table = ingot_table_open(&reading->context, &reading->file, &reading->options);
  REQUIRE(reading->table->width >= 1);
}

static void find_columns(void *argument) {
  const Table *table = ((Reading *)argument)->table;
  for (int i = 0; i < COUNT_OF(expected_names); i++)
    REQUIRE(ingot_table_find(table, expected_names[i]) < table->width);
  REQUIRE(!*table->names[0] || ingot_table_find(table, table->names[0]) == 0);
}

static void read_floats(void *argument) {
  Reading *reading = argument;
  Array array = ingot_table_read(reading->table, reading->columns, &(Field){.type = TYPE_FLOAT}, (NameList){0});
  for (int64_t i = 0; i < array.rows * reading->columns.count; i++)
    REQUIRE(isfinite(ingot_array_value(&array, i)));
}

static void read_labels(void *argument) {
  Reading *reading = argument;
  Field field = {.type = TYPE_INT, .classes = 3};
  NameList classes = ingot_table_classes(reading->table, reading->columns, field.classes);
  REQUIRE(classes.count <= field.classes);
  Array array = ingot_table_read(reading->table, reading->columns, &field, classes);
  for (int64_t i = 0; i < array.rows; i++)
    REQUIRE(ingot_array_value(&array, i) < (double)field.classes);
}

static bool attempt(Reading *reading, void (*work)(void *argument)) {
  bool accepted = ingot_try(&reading->context, work, reading);
  if (!accepted) check_refusal(&reading->context.error);
  return accepted;
}

static TableOptions choose_options(unsigned choice) {
  static const int64_t headers[] = {HEADER_UNKNOWN, HEADER_UNKNOWN, HEADER_NONE, 2};
  TableOptions options = {.header = headers[choice & 3], .delimiter = "\0\0; "[choice >> 2 & 3]};
  if (choice & 16) options.expected = (NameList){expected_names, COUNT_OF(expected_names), COUNT_OF(expected_names)};
  if (choice & 64) options.decimal = ',';
  if (choice & 128) options.encoding = "UTF-8";
  return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (!size) return 0;
  Reading reading = {.file = {.name = "table", .rows = (int64_t)size - 1, .bytes = bytes + 1},
                     .options = choose_options(bytes[0])};
  if (attempt(&reading, open_table)) {
    attempt(&reading, find_columns);
    int width = reading.table->width;
    for (int i = 0; i < width - 1; i++)
      if (!reading.table->spare[i]) PUSH(&reading.context, reading.columns, i);
    if (reading.columns.count) attempt(&reading, read_floats);
    reading.columns.count = 0;
    PUSH(&reading.context, reading.columns, width - 1);
    attempt(&reading, read_labels);
  }
  ingot_context_free(&reading.context);
  return 0;
}
