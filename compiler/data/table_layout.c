/* Working out a table's delimiter and header from its first records. Nothing that could be a row of data is skipped:
 * when in doubt a line is taken as data, so that reading it gives an error. */
#include "data/table.h"

#include "data/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_RECORDS = 64, TELLING_NAMES = 12 };

typedef struct {
  Context *context;
  int64_t from; /* the first line to take */
  char delimiter;
  LIST(Record) records;
  int extent; /* the commonest */
} Sample;

static bool keep_record(void *argument, const Record *record) {
  Sample *sample = argument;
  if (record->line < sample->from) return true;
  Record copy = *record;
  copy.cells = NEW(sample->context, const char *, record->count);
  for (int i = 0; i < record->count; i++)
    copy.cells[i] = ingot_duplicate(sample->context, record->cells[i], strlen(record->cells[i]) + 1, 1);
  if (!sample->records.count && !strncmp(copy.cells[0], "# ", 2)) copy.cells[0] += 2; /* NumPy's header */
  PUSH(sample->context, sample->records, copy);
  return sample->records.count < SAMPLE_RECORDS;
}

static Sample take_sample(const Table *table, char delimiter) {
  Sample sample = {.context = table->context, .from = table->header, .delimiter = delimiter};
  ingot_scan_records(table->context, &table->text, delimiter, keep_record, &sample);
  for (int i = 0, most = 0; i < sample.records.count; i++) {
    int extent = sample.records.items[i].extent, count = 0;
    for (int j = 0; j < sample.records.count; j++)
      count += sample.records.items[j].extent == extent;
    if (count < most) continue;
    most = count;
    sample.extent = extent;
  }
  return sample;
}

static int count_numbers(const Record *record) {
  int count = 0;
  for (int i = 0; i < record->extent; i++)
    count += ingot_is_number(record->cells[i]);
  return count;
}

/* A few of the names are enough to tell the header by. */
static int count_expected(const Record *record, NameList expected) {
  int count = 0;
  for (int j = 0; j < expected.count && j < TELLING_NAMES; j++) {
    if (ingot_is_number(expected.items[j])) continue;
    bool found = false;
    for (int i = 0; !found && i < record->extent; i++)
      found = ingot_same_name(record->cells[i], expected.items[j]);
    count += found;
  }
  return count;
}

/* How much sense a delimiter makes: expected names count for most, then numbers, then that it splits at all. */
static int64_t score(const Sample *sample, NameList expected) {
  int64_t names = 0, numbers = 0;
  for (const Record *record = sample->records.items; record && record < sample->records.items + sample->records.count;
       record++) {
    if (record->extent != sample->extent) continue;
    names = ingot_max(names, count_expected(record, expected));
    numbers += count_numbers(record);
  }
  return (names << 40) + 2 * numbers + (sample->extent > 1 && sample->delimiter != ' ');
}

/* "1,5;2,5" has two numbers under either mark, so a tie goes to the delimiter that numbers do not hold. */
static Sample best_sample(const Table *table, NameList expected) {
  if (table->delimiter) return take_sample(table, table->delimiter);
  Sample best = {0};
  int64_t best_score = -1;
  for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
    if (*delimiter == ' ' && best.extent > 1) break;
    if (*delimiter != ',' && !memchr(table->text.bytes, *delimiter, (size_t)table->text.rows)) continue;
    Sample sample = take_sample(table, *delimiter);
    int64_t points = score(&sample, expected);
    if (points < best_score || (points == best_score && (*delimiter != ',' || best.extent > 1))) continue;
    best = sample;
    best_score = points;
  }
  return best;
}

/* Whether it spans the table, as a title does not. */
static bool is_full(const Sample *sample, const Record *record) {
  int filled = 0;
  for (int i = 0; i < record->extent; i++)
    filled += *record->cells[i] != 0;
  return record->count >= sample->extent && 2 * filled > sample->extent;
}

/* For a record that is not the last. A title may have delimiters in it, but fewer than the names below it. */
static bool is_title(const Sample *sample, const Record *record) {
  const Record *next = record + 1;
  return !is_full(sample, record) || (next->extent > record->extent && !count_numbers(record) && !count_numbers(next));
}

/* In a table of texts alone, a header shows by its cells never coming again. */
static bool looks_like_names(const Sample *sample, int index) {
  const Record *first = &sample->records.items[index];
  if (count_numbers(first)) return false;
  bool recurs = false;
  for (const Record *record = first + 1; record < sample->records.items + sample->records.count; record++) {
    if (count_numbers(record)) return true;
    for (int i = 0; i < first->extent && i < record->extent; i++)
      recurs |= !strcmp(first->cells[i], record->cells[i]);
  }
  return !recurs;
}

/* As pandas names columns that have no names. */
static bool counts_from_zero(Context *context, const Record *record) {
  int first = !*record->cells[0];
  for (int i = first; i < record->extent; i++)
    if (strcmp(record->cells[i], ingot_format(context, "%d", i - first)) != 0) return false;
  return record->extent - first > 2;
}

static _Noreturn void ask_about_header(const Table *table, const Record *record) {
  const char *const *cells = record->cells;
  int shown = (int)ingot_min(record->extent, 3);
  ingot_fail(table->context,
             "%s:%" PRId64 ": the row that starts %s may be names or data; say which with --header %" PRId64
             " or --header 0",
             table->text.name, record->line, ingot_list_names(table->context, cells, shown), record->line);
}

/* How many of the `count` names that are indexed the record has. */
static int count_known(const Record *record, const NameIndex *index, bool *seen, int count) {
  memset(seen, 0, (size_t)count * sizeof *seen);
  int found = 0;
  for (int i = 0; i < record->extent; i++) {
    int place = ingot_find_name(index, record->cells[i]).first;
    if (place < 0 || seen[place]) continue;
    seen[place] = true;
    found++;
  }
  return found;
}

/* The column that a number from 1 stands for, or -1. */
static int place_of(const char *name, int width) {
  long number = name[strspn(name, "0123456789")] ? 0 : strtol(name, NULL, 10);
  return number >= 1 && number <= width ? (int)number - 1 : -1;
}

/* Numbers such as years or wavelengths are a header if they are all of the model's columns, and the rows below are
 * unlike them. Most of the columns, above rows that have as many, are data. */
static bool has_known_names(const Table *table, const Sample *sample, int start, const TableOptions *options) {
  NameList known = options->known;
  const NameIndex *index = ingot_index_names(table->context, known.items, known.count);
  bool *seen = NEW(table->context, bool, known.count), recurs = false;
  const Record *first = &sample->records.items[start];
  int found = count_known(first, index, seen, known.count);
  if (2 * found <= known.count) return false;
  bool are_places = !options->known_from_header;
  for (int i = 0; i < known.count; i++)
    are_places &= place_of(known.items[i], first->extent) >= 0;
  if (are_places && found == first->extent) ask_about_header(table, first);
  if (are_places) return false;
  for (int i = start + 1; !recurs && i < sample->records.count; i++)
    recurs = 2 * count_known(&sample->records.items[i], index, seen, known.count) > known.count;
  if (recurs == (found == known.count)) ask_about_header(table, first);
  return !recurs;
}

/* Returns the index of the header or else of the first row, and sets which it is. */
static int find_start(Table *table, const Sample *sample, const TableOptions *options) {
  const Record *records = sample->records.items;
  if (table->header != HEADER_UNKNOWN) return 0;
  int start = 0, most = 0;
  for (int i = 0; i < sample->records.count; i++) {
    int count = count_expected(&records[i], options->expected);
    if (count > most || (count && count == most && !is_full(sample, &records[start]))) {
      most = count;
      start = i;
    }
    if (is_full(sample, &records[i]) && count_numbers(&records[i])) break;
  }
  while (!most && start + 1 < sample->records.count && is_title(sample, &records[start]))
    start++;
  bool is_header = most || looks_like_names(sample, start) || has_known_names(table, sample, start, options);
  table->header = is_header ? records[start].line : HEADER_NONE;
  if (is_header) return start;
  if (counts_from_zero(table->context, &records[start])) ask_about_header(table, &records[start]);
  for (int i = 0; i < start; i++)
    if (count_numbers(&records[i])) return i;
  return start;
}

static void name_columns(Table *table, const Sample *sample, int start, NameList usual) {
  const Record *first = &sample->records.items[start], *end = sample->records.items + sample->records.count;
  table->first_line = table->header ? first->line + 1 : first->line;
  table->width = table->header ? first->extent : sample->extent;
  table->names = NEW(table->context, const char *, table->width);
  table->spare = NEW(table->context, bool, table->width);
  for (int i = 0; i < table->width; i++) {
    table->names[i] = table->header ? first->cells[i] : "";
    table->spare[i] = !*table->names[i] || !strncmp(table->names[i], "Unnamed: ", 9);
    for (const Record *record = first; !table->header && record < end; record++)
      table->spare[i] &= i >= record->extent || !*record->cells[i];
    if (!table->header && table->width == usual.count) table->names[i] = usual.items[i];
  }
  table->index = ingot_index_names(table->context, table->names, table->width);
}

Table *ingot_table_open(Context *context, const Array *file, const TableOptions *options) {
  Table *table = NEW(context, Table, 1);
  *table = (Table){.context = context,
                   .text = ingot_decode_text(context, file, options->encoding),
                   .delimiter = options->delimiter,
                   .decimal = options->decimal,
                   .header = options->header};
  Sample sample = best_sample(table, options->expected);
  if (table->header > 0 && (!sample.records.count || sample.records.items[0].line != table->header))
    ingot_fail(context, "%s:%" PRId64 ": there is no header on this line", file->name, table->header);
  if (!sample.records.count) ingot_fail(context, "%s: it has no rows, or a quote that is never closed", file->name);
  table->delimiter = sample.delimiter;
  name_columns(table, &sample, find_start(table, &sample, options), options->usual);
  return table;
}

int ingot_table_find(const Table *table, const char *name) {
  if (!*name) return -1;
  Places places = ingot_find_name(table->index, name);
  if (places.second >= 0)
    ingot_fail(table->context, "%s:%" PRId64 ": columns %d and %d are both named '%s'; rename one", table->text.name,
               table->header, places.first + 1, places.second + 1, name);
  return places.first >= 0 ? places.first : place_of(name, table->width);
}

/* Prose puts a space after its commas and semicolons. */
static bool is_punctuation(const Array *text, char delimiter) {
  for (int64_t i = 0; delimiter != '\t' && i + 1 < text->rows; i++)
    if (text->bytes[i] == (unsigned char)delimiter && text->bytes[i + 1] == ' ') return true;
  return false;
}

/* Numbers in rows of any length or in brackets, perhaps below comments. */
static bool holds_only_numbers(const Array *text) {
  bool has_digit = false, in_comment = false;
  for (int64_t i = 0; i < text->rows; i++) {
    char letter = (char)text->bytes[i];
    in_comment = letter == '#' || (in_comment && letter != '\n');
    if (in_comment) continue;
    if (!letter || !strchr("0123456789 \t\r\n,;|\"[]-", letter)) return false;
    has_digit |= letter >= '0' && letter <= '9';
  }
  return has_digit;
}

/* Half of the records may be titles, a header or mistakes, which reading the table will sort out. Without a column of
 * numbers there is less to go by, so all must be alike. */
TableOutline ingot_table_outline(Context *context, const Array *file, const char *encoding) {
  Table table = {.context = context, .text = ingot_decode_text(context, file, encoding), .header = HEADER_UNKNOWN};
  Sample sample = best_sample(&table, (NameList){0});
  int alike = 0, *numbers = NEW(context, int, sample.extent);
  for (int i = 0; i < sample.records.count; i++) {
    const Record *record = &sample.records.items[i];
    if (record->extent != sample.extent && record->count != sample.extent) continue;
    alike++;
    for (int column = 0; column < sample.extent; column++)
      numbers[column] += ingot_is_number(record->cells[column]);
  }
  TableOutline outline = {.width = sample.extent};
  for (int column = 0; column < sample.extent; column++)
    outline.number_columns += 2 * numbers[column] >= alike;
  bool is_table = 2 * alike >= sample.records.count;
  if (sample.delimiter == ' ')
    is_table &= 2 * outline.number_columns > outline.width;
  else if (!outline.number_columns)
    is_table = outline.width > 1 && alike > 1 && alike == sample.records.count &&
               !is_punctuation(&table.text, sample.delimiter);
  return is_table ? outline : (TableOutline){.width = holds_only_numbers(&table.text)};
}
