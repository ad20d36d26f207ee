/* Working out a table's delimiter and header from its first records. Nothing that could be a row of data is skipped:
 * when in doubt a line is taken as data, so that reading it gives an error. */
#include "data/table.h"

#include "base/text.h"
#include "data/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { SAMPLE_RECORDS = 64, SHOWN_NAMES = 12, NAME_LETTERS = 512 };

typedef struct {
  Context *context;
  int64_t from; /* the first line to take */
  char delimiter;
  LIST(Record) records;
  int extent; /* the commonest */
} Sample;

/* Gives the name's code points, decomposed and case-folded, with a space for each run of spaces and joiners. Returns
 * how many, or -1 if they do not fit. */
static int fold_name(const char *name, utf8proc_int32_t letters[NAME_LETTERS]) {
  utf8proc_ssize_t count =
      utf8proc_decompose((const utf8proc_uint8_t *)name, 0, letters, NAME_LETTERS,
                         UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  if (count < 0 || count > NAME_LETTERS) return -1;
  int kept = 0;
  for (int i = 0; i < count; i++) {
    bool joins = letters[i] <= ' ' || letters[i] == '_' || letters[i] == '-';
    if (!joins || !kept || letters[kept - 1] != ' ') letters[kept++] = joins ? ' ' : letters[i];
  }
  return kept;
}

bool ingot_same_name(const char *a, const char *b) {
  bool start_plainly = (signed char)*a >= '0' && (signed char)*b >= '0' && *a != '_' && *b != '_';
  if (start_plainly && (*a | 0x20) != (*b | 0x20)) return false;
  utf8proc_int32_t first[NAME_LETTERS], second[NAME_LETTERS];
  int count = fold_name(a, first);
  if (count < 0) return !strcmp(a, b);
  return count == fold_name(b, second) && !memcmp(first, second, (size_t)count * sizeof *first);
}

const char *ingot_list_names(Context *context, const char *const *names, int count) {
  Text list = {.context = context};
  for (int i = 0; i < count && i < SHOWN_NAMES; i++)
    ingot_append(&list, "%s'%.40s'", i ? ", " : "", names[i]);
  if (count > SHOWN_NAMES) ingot_append(&list, " and %d more", count - SHOWN_NAMES);
  return ingot_string(&list);
}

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
  for (int j = 0; j < expected.count && j < SHOWN_NAMES; j++) {
    bool found = false;
    for (int i = 0; !found && i < record->extent; i++)
      found = ingot_same_name(record->cells[i], expected.items[j]);
    count += found && !ingot_is_number(expected.items[j]);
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

/* Returns the index of the header or else of the first row, and sets which it is. */
static int find_start(Table *table, const Sample *sample, NameList expected) {
  const Record *records = sample->records.items;
  if (table->header != HEADER_UNKNOWN) return 0;
  int start = 0, most = 0;
  for (int i = 0; i < sample->records.count; i++) {
    int count = count_expected(&records[i], expected);
    if (count > most || (count && count == most && !is_full(sample, &records[start]))) {
      most = count;
      start = i;
    }
    if (is_full(sample, &records[i]) && count_numbers(&records[i])) break;
  }
  while (!most && start + 1 < sample->records.count && is_title(sample, &records[start]))
    start++;
  table->header = most || looks_like_names(sample, start) ? records[start].line : HEADER_NONE;
  if (table->header) return start;
  if (counts_from_zero(table->context, &records[start]))
    ingot_fail(table->context,
               "%s:%" PRId64 ": \"0, 1, 2\" may be names or data; say which with --header %" PRId64 " or --header 0",
               table->text.name, records[start].line, records[start].line);
  for (int i = 0; i < start; i++)
    if (count_numbers(&records[i])) return i;
  return start;
}

static void name_columns(Table *table, const Sample *sample, int start) {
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
  }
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
  name_columns(table, &sample, find_start(table, &sample, options->expected));
  return table;
}

static int find_once(const Table *table, const char *name, bool exactly) {
  int found = -1;
  for (int i = 0; i < table->width; i++) {
    if (exactly ? strcmp(table->names[i], name) != 0 : !ingot_same_name(table->names[i], name)) continue;
    if (found >= 0)
      ingot_fail(table->context, "%s:%" PRId64 ": columns %d and %d are both named '%s'; rename one", table->text.name,
                 table->header, found + 1, i + 1, name);
    found = i;
  }
  return found;
}

int ingot_table_find(const Table *table, const char *name) {
  if (!*name) return -1;
  int found = find_once(table, name, true);
  if (found < 0) found = find_once(table, name, false);
  if (found >= 0 || name[strspn(name, "0123456789")]) return found;
  long number = strtol(name, NULL, 10);
  return number >= 1 && number <= table->width ? (int)number - 1 : -1;
}
