/* Decoding with iconv, and splitting with libcsv. */
#include "data/records.h"

#include <csv.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

enum { CELL_LIMIT = 1 << 26 };

/* Converts the file to UTF-8 at `output`, or only measures it if that is NULL. Returns how much of it is sound. */
static size_t convert(Context *context, const Array *file, const char *encoding, char *output, size_t *size) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1 && errno == ENOMEM) ingot_exhaust(context, file->name);
  if ((intptr_t)converter == -1) ingot_fail(context, "%s: the encoding '%s' is not known here", file->name, encoding);
  char block[1 << 14], *input = (char *)file->bytes;
  size_t left = (size_t)file->rows;
  *size = 0;
  for (bool going = true; going;) {
    char *end = block;
    size_t room = sizeof block;
    going = iconv(converter, &input, &left, &end, &room) == (size_t)-1 && errno == E2BIG;
    if (output) memcpy(output + *size, block, sizeof block - room);
    *size += sizeof block - room;
  }
  iconv_close(converter);
  return (size_t)file->rows - left;
}

static bool starts_with(const Array *file, const char *bytes, size_t size) {
  return (size_t)file->rows >= size && !memcmp(file->bytes, bytes, size);
}

static bool is_utf16(const Array *file) {
  return starts_with(file, "\xFF\xFE", 2) || starts_with(file, "\xFE\xFF", 2);
}

bool ingot_has_byte_order_mark(const Array *file) {
  return is_utf16(file) || starts_with(file, "\xEF\xBB\xBF", 3);
}

static const char *guess_encoding(Context *context, const Array *file) {
  size_t size = 0;
  if (starts_with(file, "\xFF\xFE\0\0", 4) || starts_with(file, "\0\0\xFE\xFF", 4)) return "UTF-32";
  if (is_utf16(file)) return "UTF-16";
  if (file->rows > 1 && !file->bytes[0] != !file->bytes[1]) return file->bytes[0] ? "UTF-16LE" : "UTF-16BE";
  if (convert(context, file, "UTF-8", NULL, &size) == (size_t)file->rows) return NULL;
  return starts_with(file, "\xEF\xBB\xBF", 3) ? "UTF-8" : "WINDOWS-1252";
}

Array ingot_decode_text(Context *context, const Array *file, const char *encoding) {
  Array text = {.name = file->name, .rows = file->rows, .bytes = file->bytes};
  if (!encoding) encoding = guess_encoding(context, file);
  if (encoding) {
    size_t size = 0, sound = convert(context, file, encoding, NULL, &size);
    char *copy = NEW(context, char, size + 1);
    convert(context, file, encoding, copy, &size);
    text.bytes = (const unsigned char *)copy;
    text.rows = (int64_t)size;
    int64_t line = 1;
    for (size_t i = 0; sound < (size_t)file->rows && i < size; i++)
      line += copy[i] == '\n';
    if (sound < (size_t)file->rows && !memchr(copy, 0, size))
      ingot_fail(context, "%s:%" PRId64 ": this is not %s text; name the file's encoding with --encoding", file->name,
                 line, encoding);
  }
  if (memchr(text.bytes, 0, (size_t)text.rows))
    ingot_fail(context, "%s: not a table, .npy, .npz, safetensors, IDX, PNG, JPEG or WAV file", file->name);
  int mark = starts_with(&text, "\xEF\xBB\xBF", 3) ? 3 : 0;
  return ingot_array_windows(&text, mark, text.rows - mark, &text.row);
}

typedef struct {
  Context *context;
  const Array *text;
  RecordVisitor *visit;
  void *argument;
  struct csv_parser parser;
  LIST(char) characters; /* of this record's cells, each with its zero byte */
  LIST(const char *) cells;
  int64_t line, record_line, open_quote;
  bool done;
} Scan;

/* The bytes of the blank that the text starts with, or ends with. */
static size_t blank_at(const char *text, size_t size, bool at_end) {
  if (!size) return 0;
  char edge = text[at_end ? size - 1 : 0];
  if (edge == ' ' || edge == '\t' || edge == '\r' || edge == '\n') return 1;
  return size > 1 && !memcmp(text + (at_end ? size - 2 : 0), "\u00A0", 2) ? 2 : 0;
}

static void add_cell(void *bytes, size_t size, void *argument) {
  Scan *scan = argument;
  const char *cell = bytes;
  for (size_t blank; (blank = blank_at(cell, size, false)); size -= blank)
    cell += blank;
  for (size_t blank; (blank = blank_at(cell, size, true));)
    size -= blank;
  if (scan->done || (!size && csv_get_delim(&scan->parser) == ' ')) return;
  if (size + (size_t)scan->characters.count > CELL_LIMIT)
    ingot_fail(scan->context, "%s:%" PRId64 ": the row is longer than %d MiB; is a quote left open?", scan->text->name,
               scan->record_line, CELL_LIMIT >> 20);
  for (size_t i = 0; i <= size; i++)
    if (scan->characters.count < scan->characters.capacity)
      scan->characters.items[scan->characters.count++] = (char)(i < size ? cell[i] : 0);
    else
      PUSH(scan->context, scan->characters, (char)(i < size ? cell[i] : 0));
}

static void end_record(int terminator, void *argument) {
  (void)terminator;
  Scan *scan = argument;
  int extent = 0;
  scan->cells.count = 0;
  for (int at = 0; at < scan->characters.count; at += (int)strlen(scan->characters.items + at) + 1) {
    PUSH(scan->context, scan->cells, scan->characters.items + at);
    if (scan->characters.items[at]) extent = scan->cells.count;
  }
  if (extent && !scan->done)
    scan->done =
        !scan->visit(scan->argument, &(Record){scan->record_line, scan->cells.items, scan->cells.count, extent});
  scan->characters.count = 0;
  scan->record_line = scan->line + 1;
}

static int is_space(unsigned char character) {
  return character == ' ';
}

static int is_nothing(unsigned char character) {
  (void)character;
  return false;
}

/* The parser is fed a line at a time, so that each record knows its own. */
static void scan_lines(void *argument) {
  Scan *scan = argument;
  const unsigned char *at = scan->text->bytes, *end = at + scan->text->rows;
  for (scan->line = scan->record_line = 1; at < end && !scan->done; scan->line++) {
    const unsigned char *stop = at;
    while (stop < end && *stop != '\n' && *stop != '\r')
      stop++;
    size_t size = (size_t)(stop - at);
    if (csv_parse(&scan->parser, at, size, add_cell, end_record, scan) != size ||
        csv_parse(&scan->parser, "\n", 1, add_cell, end_record, scan) != 1)
      ingot_fail(scan->context, "%s:%" PRId64 ": out of memory", scan->text->name, scan->line);
    at = stop == end ? end : stop + 1 + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
  }
  if (!scan->done && scan->record_line != scan->line) scan->open_quote = scan->record_line;
}

int64_t ingot_scan_records(Context *context, const Array *text, char delimiter, RecordVisitor *visit, void *argument) {
  Scan scan = {.context = context, .text = text, .visit = visit, .argument = argument};
  csv_init(&scan.parser, CSV_REPALL_NL);
  csv_set_delim(&scan.parser, (unsigned char)delimiter);
  csv_set_space_func(&scan.parser, delimiter == ' ' ? is_nothing : is_space);
  csv_set_blk_size(&scan.parser, (size_t)ingot_min(text->rows + 2, 1 << 20));
  bool sound = ingot_try(context, scan_lines, &scan);
  csv_free(&scan.parser);
  if (sound) return scan.open_quote;
  ingot_error error = context->error;
  ingot_fail(context, "%s", error.message);
}
