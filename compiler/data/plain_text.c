/* The model, the command line and the file's name decide if they can. Otherwise the file's first lines do. */
#include "data/plain_text.h"

#include "data/table.h"
#include "data/tokens.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { OPENING_LINES = 100, OPENING_BYTES = 1 << 22 };

static bool is_named_as_table(const char *path) {
  static const char *const endings[] = {".csv", ".tsv", ".csv.gz", ".tsv.gz"};
  for (int i = 0; i < COUNT_OF(endings); i++)
    if (strlen(path) >= strlen(endings[i]) && !strcasecmp(path + strlen(path) - strlen(endings[i]), endings[i]))
      return true;
  return false;
}

static bool asks_for_table(const DataOptions *options) {
  for (int i = 0; i < options->targets.count; i++) {
    const char *value = options->targets.items[i], *after_key = strchr(value, '=');
    if (!strpbrk(value, "./:") && access(after_key ? after_key + 1 : value, F_OK)) return true; /* a column */
  }
  return options->header != NOT_GIVEN || options->delimiter || options->decimal || options->drop_missing;
}

/* The first lines, up to the end of a character in UTF-8 and in UTF-16. */
static Array opening_of(const Array *file) {
  int64_t size = 0;
  for (int lines = 0; size < file->rows && size < OPENING_BYTES && lines < OPENING_LINES; size++)
    lines += file->bytes[size] == '\n';
  while (size < file->rows && size < OPENING_BYTES + 4 && (file->bytes[size] & 0xC0) == 0x80)
    size++;
  if (size < file->rows && size % 2 && memchr(file->bytes, 0, (size_t)size)) size++;
  return ingot_array_windows(file, 0, size, &file->row);
}

typedef struct {
  Reader *reader;
  Array opening;
  TableOutline outline;
} Survey;

static void find_outline(void *argument) {
  Survey *survey = argument;
  survey->outline = ingot_table_outline(survey->reader->context, &survey->opening, survey->reader->options.encoding);
}

/* Text has no zero bytes, and next to no control characters but those of layout and of terminals. */
static bool is_binary(const Array *file) {
  int64_t controls = 0;
  for (int64_t i = 0; i < file->rows; i++) {
    unsigned char byte = file->bytes[i];
    if (!byte) return true;
    controls += byte < '\b' || (byte > '\r' && byte < ' ' && byte != '\033');
  }
  return controls > file->rows / 100;
}

bool ingot_is_plain_text(Reader *reader, const Array *file, const Field *input) {
  const DataOptions *options = &reader->options;
  if (input->columns->count || options->columns.count || is_named_as_table(file->name)) return false;
  if (ingot_asks_for_bytes(reader)) return true;
  if (!options->tokenizer && (input->class_names->count || asks_for_table(options))) return false;
  Survey survey = {reader, opening_of(file), {0}};
  if (!options->tokenizer && !ingot_try(reader->context, find_outline, &survey) && reader->context->is_exhausted)
    ingot_exhaust(reader->context, file->name);
  TableOutline outline = survey.outline;
  int64_t needed = ingot_shape_size(&input->row);
  if ((input->classes ? outline.width : outline.number_columns) >= needed) return false;
  if (outline.width)
    ingot_fail(reader->context,
               "%s: it looks like a table, but has not the %" PRId64 " columns of numbers that the model needs; "
               "give --columns to read it as a table, or --tokenizer FILE or --tokenizer bytes to read it as a text",
               file->name, needed);
  if (!options->encoding && !ingot_has_byte_order_mark(file) && is_binary(file))
    ingot_fail(reader->context,
               "%s: a binary file, not a text or a table; save token ids as .npy, or give --tokenizer bytes if each "
               "byte is a token",
               file->name);
  return true;
}
