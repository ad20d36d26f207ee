/* A field's columns are those that the command line names, else those that the script or the weights name, else all
 * that no other field takes. */
#include "data/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  Reader *reader;
  const TablePort *ports;
  int count;
  ColumnList *columns; /* by port; empty until it is settled */
} Matching;

static void split_names(Context *context, const char *list, NameList *names) {
  for (const char *end = list; *end; list = end + 1) {
    list += strspn(list, " ");
    end = list + strcspn(list, ",");
    PUSH(context, *names, ingot_format(context, "%.*s", (int)(end - list), list));
  }
}

static NameList expected_names(Reader *reader) {
  NameList names = {0};
  const NameList *lists[] = {&reader->options.targets, &reader->options.columns};
  for (int i = 0; i < COUNT_OF(lists); i++)
    for (int j = 0; j < lists[i]->count; j++) {
      const char *value = lists[i]->items[j], *after_key = strchr(value, '=');
      split_names(reader->context, after_key ? after_key + 1 : value, &names);
    }
  for (int port = ingot_field_count(reader->entry) - 1; port >= 0; port--) {
    const NameList *known = ingot_field_at(reader->entry, port)->columns;
    for (int i = 0; i < known->count; i++)
      PUSH(reader->context, names, known->items[i]);
  }
  return names;
}

static char chosen_delimiter(Reader *reader) {
  const char *name = reader->options.delimiter;
  if (!name) return 0;
  if (!strcmp(name, "tab") || !strcmp(name, "\\t")) return '\t';
  if (!strcmp(name, "space")) return ' ';
  if (name[1] || strchr("\"\r\n", *name))
    ingot_misuse(reader->context, "--delimiter takes one character, tab or space, not '%s'", name);
  return *name;
}

/* What a file with no header is taken to have, if it has as many columns: those of the file that the model was trained
 * on, or else those of the inputs and then of the targets. */
static NameList usual_header(Reader *reader) {
  const Description *description = reader->description;
  NameList names = {0};
  if (description->header->count) return *description->header;
  for (int port = 0; port < ingot_field_count(reader->entry); port++) {
    const NameList *columns = ingot_field_at(reader->entry, port)->columns;
    if (!columns->count) return (NameList){0};
    for (int i = 0; i < columns->count; i++)
      PUSH(reader->context, names, columns->items[i]);
  }
  return names;
}

Table *ingot_open_table(Reader *reader, const Array *file, const Field *field) {
  const DataOptions *given = &reader->options;
  TableOptions options = {.encoding = given->encoding,
                          .delimiter = chosen_delimiter(reader),
                          .header = given->header == NOT_GIVEN ? HEADER_UNKNOWN : given->header,
                          .expected = expected_names(reader),
                          .known = *field->columns,
                          .known_from_header = reader->description->header->count > 0,
                          .usual = usual_header(reader)};
  if (given->decimal) options.decimal = strcmp(given->decimal, "comma") != 0 ? '.' : ',';
  return ingot_table_open(reader->context, file, &options);
}

static bool has_names(const Table *table) {
  for (int i = 0; i < table->width; i++)
    if (*table->names[i]) return true;
  return false;
}

static ColumnList find_columns(Reader *reader, const Table *table, NameList names) {
  ColumnList columns = {0};
  for (int i = 0; i < names.count; i++) {
    int column = ingot_table_find(table, names.items[i]);
    if (column < 0 && !has_names(table))
      ingot_fail(
          reader->context,
          "%s: it has no header, so no column '%s'; give a number from 1 to %d, or the header's line with --header",
          table->text.name, names.items[i], table->width);
    if (column < 0)
      ingot_fail(reader->context, "%s:%" PRId64 ": there is no column '%s' among %s", table->text.name,
                 table->header ? table->header : table->first_line, names.items[i],
                 ingot_list_names(reader->context, table->names, table->width));
    PUSH(reader->context, columns, column);
  }
  return columns;
}

/* Columns that the command line names are put in the model's order, if they are the model's. */
static ColumnList chosen_columns(Reader *reader, const Table *table, const char *chosen, const Field *field) {
  NameList names = {0};
  if (ingot_table_find(table, chosen) >= 0)
    PUSH(reader->context, names, chosen);
  else
    split_names(reader->context, chosen, &names);
  ColumnList columns = find_columns(reader, table, names);
  if (columns.count != field->columns->count) return columns;
  bool *is_chosen = NEW(reader->context, bool, table->width);
  for (int i = 0; i < columns.count; i++)
    is_chosen[columns.items[i]] = true;
  for (int i = 0; i < columns.count; i++) {
    int column = ingot_table_find(table, field->columns->items[i]);
    if (column < 0 || !is_chosen[column]) return columns;
  }
  return find_columns(reader, table, *field->columns);
}

static ColumnList columns_left(const Matching *matching, const Table *table) {
  bool *taken = NEW(matching->reader->context, bool, table->width);
  for (int port = 0; port < matching->count; port++)
    for (int i = 0; matching->ports[port].table == table && i < matching->columns[port].count; i++)
      taken[matching->columns[port].items[i]] = true;
  ColumnList left = {0};
  for (int i = 0; i < table->width; i++)
    if (!taken[i] && !table->spare[i]) PUSH(matching->reader->context, left, i);
  return left;
}

static NameList names_of(Context *context, const Table *table, ColumnList columns) {
  NameList names = {0};
  for (int i = 0; i < columns.count; i++)
    PUSH(context, names, table->names[columns.items[i]]);
  return names;
}

/* The columns that are left go to the one field that has none yet. */
static void take_the_rest(Matching *matching, int port) {
  Reader *reader = matching->reader;
  const Table *table = matching->ports[port].table;
  int inputs = reader->entry->inputs.count;
  for (int other = matching->count - 1; other > port; other--) {
    if (matching->ports[other].table != table || matching->columns[other].count) continue;
    const char *key = ingot_field_at(reader->entry, other)->key;
    ingot_misuse(reader->context, "the model needs %s %s%sCOLUMN to read %s", other < inputs ? "--columns" : "--target",
                 key ? key : "", key ? "=" : "", table->text.name);
  }
  matching->columns[port] = columns_left(matching, table);
}

static void check_count(const Matching *matching, int port) {
  Reader *reader = matching->reader;
  const Table *table = matching->ports[port].table;
  ColumnList columns = matching->columns[port];
  int64_t needed = ingot_shape_size(&ingot_field_at(reader->entry, port)->row);
  if (columns.count == needed) return;
  NameList names = names_of(reader->context, table, columns);
  const char *listed =
      names.count && has_names(table)
          ? ingot_format(reader->context, " (%s)", ingot_list_names(reader->context, names.items, names.count))
          : "";
  ingot_fail(reader->context, "%s: it gives %d column%s%s but the model's %s needs %" PRId64 "; choose them with %s",
             table->text.name, columns.count, columns.count == 1 ? "" : "s", listed,
             ingot_field_at(reader->entry, port)->name, needed,
             port < reader->entry->inputs.count ? "--columns" : "--target");
}

static bool are_other_columns(const Table *table, ColumnList columns, const Field *field) {
  if (!has_names(table)) return false;
  for (int i = 0; i < field->columns->count && i < columns.count; i++)
    if (ingot_table_find(table, field->columns->items[i]) != columns.items[i]) return true;
  return false;
}

/* Names describe the data that the weights were trained on, so training on other data replaces them. */
static void forget_names(const Reader *reader, const Field *field, NameList columns) {
  fprintf(stderr, "%s: its %s was %s; it is now %s, with classes and statistics of its own\n", reader->options.outdated,
          field->name, ingot_list_names(reader->context, field->columns->items, field->columns->count),
          ingot_list_names(reader->context, columns.items, columns.count));
  *field->columns = (NameList){0};
  if (!field->has_own_classes) *field->class_names = (NameList){0};
}

/* Names are kept only if each finds its column again. */
static void keep_names(Reader *reader, const Table *table, ColumnList columns, const Field *field) {
  if (field->columns->count || !table->header) return;
  for (int i = 0; i < columns.count; i++)
    if (ingot_table_find(table, table->names[columns.items[i]]) != columns.items[i]) return;
  *field->columns = names_of(reader->context, table, columns);
}

void ingot_name_classes(Reader *reader, const Field *field, NameList found, const char *path) {
  if (found.count < field->classes)
    fprintf(stderr, "%s: warning: it has %d of the model's %" PRId64 " classes\n", path, found.count, field->classes);
  for (int i = 0; i < field->classes; i++)
    PUSH(reader->context, *field->class_names,
         i < found.count ? found.items[i] : ingot_format(reader->context, "(%d)", i));
}

/* Only new weights learn their classes from a file: the order of those that trained ones stand for cannot be guessed.
 */
static Array read_columns(Reader *reader, Table *table, ColumnList columns, const Field *field, bool learns) {
  if (field->classes && !field->class_names->count && learns) {
    NameList found = ingot_table_classes(table, columns, field->classes);
    if (found.count) ingot_name_classes(reader, field, found, table->text.name);
  }
  Array array = ingot_table_read(table, columns, field, *field->class_names);
  array.row = field->row;
  return array;
}

/* Rows of different files would no longer be each other's if some were left out. */
static void drop_missing(const Matching *matching) {
  Table *table = matching->ports[0].table;
  for (int port = 0; port < matching->count; port++) {
    if (!table || matching->ports[port].table != table)
      ingot_misuse(matching->reader->context, "--drop-missing needs the inputs and the targets in one table");
    table->drops_missing = true;
  }
}

void ingot_read_tables(Reader *reader, const TablePort *ports, Dataset *dataset) {
  int count = dataset->count;
  const Description *description = reader->description;
  Matching matching = {reader, ports, count, NEW(reader->context, ColumnList, count)};
  const char **chosen_inputs =
      ingot_match_files(reader->context, "--columns", &reader->options.columns, &reader->entry->inputs);
  for (int port = 0; port < count; port++) {
    const Field *field = ingot_field_at(reader->entry, port);
    const Table *table = ports[port].table;
    const char *chosen = port < reader->entry->inputs.count ? chosen_inputs[port] : NULL;
    if (chosen && !table) ingot_misuse(reader->context, "--columns needs a table as the --input");
    if (ports[port].chosen) chosen = ports[port].chosen;
    if (table && chosen)
      matching.columns[port] = chosen_columns(reader, table, chosen, field);
    else if (table && has_names(table))
      matching.columns[port] = find_columns(reader, table, *field->columns);
  }
  for (int port = 0; port < count; port++) {
    if (!ports[port].table) continue;
    if (!matching.columns[port].count) take_the_rest(&matching, port);
    check_count(&matching, port);
  }
  if (reader->options.drop_missing) drop_missing(&matching);
  for (int port = 0; port < count; port++) {
    const Field *field = ingot_field_at(reader->entry, port);
    Table *table = ports[port].table;
    if (!table) continue;
    dataset->is_renamed[port] = dataset->trains && reader->options.outdated && !field->has_own_columns &&
                                are_other_columns(table, matching.columns[port], field);
    if (dataset->is_renamed[port])
      forget_names(reader, field, names_of(reader->context, table, matching.columns[port]));
    keep_names(reader, table, matching.columns[port], field);
    ingot_table_use(table, matching.columns[port], field);
  }
  for (int port = 0; port < count; port++)
    if (ports[port].table)
      dataset->arrays[port] = read_columns(reader, ports[port].table, matching.columns[port],
                                           ingot_field_at(reader->entry, port), dataset->trains);
  const Table *first = ports[0].table;
  if (first && first->dropped)
    fprintf(stderr, "%s: left out %" PRId64 " of %" PRId64 " rows for a missing value\n", first->text.name,
            first->dropped, first->dropped + dataset->arrays[0].rows);
  if (first && first->header && (dataset->trains || !description->header->count))
    *description->header = (NameList){first->names, first->width, first->width};
}
