/* Reading a table's cells as numbers or as classes, one pass over the text for each field. */
#include "data/table.h"

#include "data/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define FILL_IN "; fill it in, or remove the row, as --drop-missing does in train and eval"

typedef struct Pass Pass;

struct Pass {
  Table *table;
  ColumnList columns;
  bool (*take)(Pass *pass, const char *cell); /* returns whether to go on */
  const Record *record;
  int column;
  int64_t rows, cells, dropped;
  const Field *field;
  NameList classes;
  const NameIndex *index; /* of the classes */
  int64_t limit;
  bool merges, overflows; /* in collecting classes */
  int64_t total_line;     /* of the last row, if it calls itself a total */
  void *values;
};

INGOT_PRINTF(2, 3) static _Noreturn void fail_at_cell(const Pass *pass, const char *format, ...) {
  const Table *table = pass->table;
  va_list arguments;
  va_start(arguments, format);
  const char *cause = ingot_vformat(table->context, format, arguments), *name = table->names[pass->column];
  va_end(arguments);
  ingot_fail(table->context, "%s:%" PRId64 ": column %s: %s", table->text.name, pass->record->line,
             *name ? ingot_format(table->context, "'%s'", name) : ingot_format(table->context, "%d", pass->column + 1),
             cause);
}

static bool calls_itself_a_total(const Record *record) {
  static const char *const starts[] = {"total", "totaal", "grand total", "sum", "somme", "gesamt"};
  const char *const *cell = record->cells;
  while (!**cell)
    cell++;
  for (int i = 0; **cell > '9' && i < COUNT_OF(starts); i++)
    if (!strncasecmp(*cell, starts[i], strlen(starts[i]))) return true;
  return false;
}

static bool marks_a_gap(const char *cell) {
  static const char *const marks[] = {"n/a", "#n/a", "na", "nan", "null", "?", "-", "inf"};
  for (int i = 0; i < COUNT_OF(marks); i++)
    if (ingot_same_name(cell, marks[i])) return true;
  return *cell == '#' && strchr("!?", cell[strlen(cell) - 1]); /* a spreadsheet's error, such as #DIV/0! */
}

void ingot_table_use(Table *table, ColumnList columns, const Field *field) {
  ColumnUse use = {.columns = columns, .holds_numbers = !field->classes};
  for (int i = 0; i < field->class_names->count; i++)
    if (marks_a_gap(field->class_names->items[i])) PUSH(table->context, use.gap_classes, field->class_names->items[i]);
  PUSH(table->context, table->uses, use);
}

static bool is_missing(const ColumnUse *use, const char *cell) {
  for (int i = 0; i < use->gap_classes.count; i++)
    if (ingot_same_name(cell, use->gap_classes.items[i])) return false;
  return !*cell || (!ingot_is_number(cell) && marks_a_gap(cell));
}

static bool is_dropped(const Table *table, const Record *record) {
  for (int i = 0; table->drops_missing && i < table->uses.count; i++) {
    const ColumnUse *use = &table->uses.items[i];
    for (int j = 0; j < use->columns.count; j++)
      if (is_missing(use, record->cells[use->columns.items[j]])) return true;
  }
  return false;
}

static bool visit_row(void *argument, const Record *record) {
  Pass *pass = argument;
  const Table *table = pass->table;
  if (record->line < table->first_line) return true;
  if (record->extent > table->width || record->count < table->width) {
    int count = record->extent > table->width ? record->extent : record->count;
    ingot_fail(table->context,
               "%s:%" PRId64 ": the row has %d cell%s but the table has %d; mend it, or set --delimiter or --header",
               table->text.name, record->line, count, count == 1 ? "" : "s", table->width);
  }
  if (is_dropped(table, record)) {
    pass->dropped++;
    return true;
  }
  pass->record = record;
  pass->total_line = calls_itself_a_total(record) ? record->line : 0;
  for (int i = 0; i < pass->columns.count; i++, pass->cells++) {
    pass->column = pass->columns.items[i];
    if (!*record->cells[pass->column]) fail_at_cell(pass, "the cell is empty" FILL_IN);
    if (!pass->take(pass, record->cells[pass->column])) return false;
  }
  pass->rows++;
  return true;
}

static void run_pass(Pass *pass) {
  const Table *table = pass->table;
  int64_t line = ingot_scan_records(table->context, &table->text, table->delimiter, visit_row, pass);
  if (line) ingot_fail(table->context, "%s:%" PRId64 ": a quote is never closed", table->text.name, line);
}

/* Numbers. */

static char mark_among(const Record *record, ColumnList columns) {
  char mark = 0;
  for (int i = 0; !mark && i < columns.count; i++) {
    const char *cell = record->cells[columns.items[i]];
    if (strpbrk(cell, ".,")) mark = ingot_decimal_mark(cell);
  }
  return mark;
}

static bool look_for_mark(void *argument, const Record *record) {
  const Pass *pass = argument;
  Table *table = pass->table;
  if (record->line < table->first_line || record->count < table->width || is_dropped(table, record)) return true;
  table->decimal = mark_among(record, pass->columns);
  for (int i = 0; !table->decimal && i < table->uses.count; i++)
    if (table->uses.items[i].holds_numbers) table->decimal = mark_among(record, table->uses.items[i].columns);
  return !table->decimal;
}

/* The first cell with a mark settles it for the file, or else any other number in use that can be read in one way
 * alone. Between commas or spaces a point is a decimal point, unless such a cell says otherwise. */
static void settle_decimal(Pass *pass, const char *cell) {
  Table *table = pass->table;
  table->decimal = ingot_decimal_mark(cell);
  if (table->decimal || !ingot_is_number(cell)) return;
  ingot_scan_records(table->context, &table->text, table->delimiter, look_for_mark, pass);
  if (!table->decimal && strchr(", ", table->delimiter) && strchr(cell, '.')) table->decimal = '.';
  if (!table->decimal)
    fail_at_cell(pass, "\"%s\" may have a decimal mark or a thousands mark; give --decimal point or --decimal comma",
                 cell);
}

static _Noreturn void fail_as_no_number(const Pass *pass, const char *cell) {
  const Table *table = pass->table;
  const char *advice = "";
  if (ingot_is_number(cell))
    advice = table->decimal == '.' ? " with a decimal point; write all alike, or give --decimal comma"
                                   : " with a decimal comma; write all alike, or give --decimal point";
  else if (!pass->rows && !table->header)
    advice = "; if this is not a row of data, give the header's line with --header";
  else if (marks_a_gap(cell) || *cell == '#')
    advice = FILL_IN;
  else if (pass->field->type == TYPE_INT)
    advice = "; if it is a class, list the names in the script, as in nn.int({}, { classes = { ... } })";
  else if (!pass->rows)
    advice = "; choose the columns with --columns and --target";
  fail_at_cell(pass, "\"%.60s\" is not a number%s", cell, advice);
}

static bool take_number(Pass *pass, const char *cell) {
  Table *table = pass->table;
  double value = 0;
  if (!table->decimal && strpbrk(cell, ".,")) settle_decimal(pass, cell);
  if (!ingot_parse_number(cell, (char)(table->decimal ? table->decimal : '.'), &value)) fail_as_no_number(pass, cell);
  if (pass->field->type == TYPE_FLOAT) {
    if (fabs(value) > FLT_MAX) fail_at_cell(pass, "%.60s is too large for a 32-bit float", cell);
    ((float *)pass->values)[pass->cells] = (float)value;
    return true;
  }
  if (value != floor(value))
    fail_at_cell(pass, "%.60s is not a whole number%s", cell,
                 pass->field->scale > 0 ? ", and the model's input is quantized; -D ports=float makes it take floats"
                                        : "");
  if (value < INT32_MIN || value > INT32_MAX) fail_at_cell(pass, "%.60s is too large for a 32-bit integer", cell);
  if (pass->field->classes && value >= (double)pass->field->classes)
    fail_at_cell(pass,
                 "label %.60s is outside the model's range, 0 to %" PRId64
                 "; for other labels, list them in the script, as in nn.int({}, { classes = { \"1\", \"2\" } })",
                 cell, pass->field->classes - 1);
  ((int32_t *)pass->values)[pass->cells] = (int32_t)value;
  return true;
}

/* Classes. */

static bool collect_class(Pass *pass, const char *cell) {
  Context *context = pass->table->context;
  NameList *classes = &pass->classes;
  if (!classes->count && ingot_is_number(cell)) return false;
  int low = 0;
  for (int high = classes->count; low < high;) {
    int middle = low + (high - low) / 2, order = strcmp(cell, classes->items[middle]);
    if (!order) return true;
    if (order < 0)
      high = middle;
    else
      low = middle + 1;
  }
  if (marks_a_gap(cell))
    fail_at_cell(pass, "\"%s\" marks a missing value; if it is a class, list the classes in the script", cell);
  for (int i = 0; pass->merges && i < classes->count; i++)
    if (ingot_same_name(cell, classes->items[i])) return true;
  pass->overflows = classes->count == pass->limit;
  if (pass->overflows && !pass->merges) return false;
  if (pass->overflows)
    fail_at_cell(pass, "\"%.60s\" is one class more than the model's %" PRId64 ", after %s", cell, pass->limit,
                 ingot_list_names(context, classes->items, classes->count));
  PUSH(context, *classes, NULL);
  memmove(classes->items + low + 1, classes->items + low, (size_t)(classes->count - 1 - low) * sizeof *classes->items);
  classes->items[low] = ingot_format(context, "%s", cell);
  return true;
}

NameList ingot_table_classes(Table *table, ColumnList columns, int64_t limit) {
  Pass pass = {.table = table, .columns = columns, .take = collect_class, .limit = limit};
  run_pass(&pass);
  if (!pass.overflows) return pass.classes;
  pass = (Pass){.table = table, .columns = columns, .take = collect_class, .limit = limit, .merges = true};
  run_pass(&pass);
  return pass.classes;
}

static bool take_class(Pass *pass, const char *cell) {
  NameList classes = pass->classes;
  Places places = ingot_find_name(pass->index, cell);
  if (places.first < 0 || places.second >= 0)
    fail_at_cell(pass, "\"%.60s\" is not one of the model's classes, %s", cell,
                 ingot_list_names(pass->table->context, classes.items, classes.count));
  ((int32_t *)pass->values)[pass->cells] = places.first;
  return true;
}

/* No more rows than lines, and no more cells than bytes. */
static int64_t most_rows(const Table *table) {
  const unsigned char *bytes = table->text.bytes;
  int64_t lines = 1;
  for (int64_t i = 0; i < table->text.rows; i++)
    lines += bytes[i] == '\r' || (bytes[i] == '\n' && (!i || bytes[i - 1] != '\r'));
  return ingot_min(lines, table->text.rows / table->width + 1);
}

static bool ends_with_sums(const Array *array) {
  int64_t width = array->row.extent[0];
  for (int64_t column = 0; array->rows > 2 && column < width; column++) {
    double sum = 0, last = ingot_array_value(array, (array->rows - 1) * width + column);
    for (int64_t row = 0; row < array->rows - 1; row++)
      sum += ingot_array_value(array, row * width + column);
    if (fabs(sum - last) < 1e-5 * fabs(last)) return true;
  }
  return false;
}

Array ingot_table_read(Table *table, ColumnList columns, const Field *field, NameList classes) {
  Context *context = table->context;
  Pass pass = {.table = table, .columns = columns, .take = classes.count ? take_class : take_number};
  pass.field = field;
  pass.classes = classes;
  pass.values = NEW(context, float, most_rows(table) * columns.count);
  pass.index = ingot_index_names(context, classes.items, classes.count);
  run_pass(&pass);
  table->dropped = pass.dropped;
  Array array = {.name = table->text.name,
                 .element = field->type == TYPE_FLOAT ? ELEMENT_F32 : ELEMENT_I32,
                 .rows = pass.rows,
                 .row = {1, {columns.count}},
                 .bytes = pass.values};
  if (pass.total_line && !classes.count && ends_with_sums(&array))
    ingot_fail(context, "%s:%" PRId64 ": this row is the total of those above it; remove it", array.name,
               pass.total_line);
  return array;
}
