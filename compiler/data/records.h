/* The records of a delimited text, whatever its encoding and line ends. */
#ifndef INGOT_DATA_RECORDS_H
#define INGOT_DATA_RECORDS_H

#include "data/array.h"

/* One that has something in it. */
typedef struct {
  int64_t line;       /* where it starts, from 1 */
  const char **cells; /* UTF-8, unquoted and trimmed */
  int count;
  int extent; /* the count, less the empty cells at the end */
} Record;

/* Returns whether to go on. The record lasts only for the call. It may fail through the context. */
typedef bool RecordVisitor(void *argument, const Record *record);

/* Whether the file starts with the byte-order mark of UTF-8 or UTF-16. */
bool ingot_has_byte_order_mark(const Array *file);

/* A file's bytes as UTF-8 with no byte-order mark: a view of them, or a copy that the context owns. `encoding` is a
 * name that iconv knows; NULL stands for what the mark says, else UTF-8, else Windows-1252. */
Array ingot_decode_text(Context *context, const Array *file, const char *encoding);

/* Visits records in order. A space as the delimiter stands for any run of them. Returns 0, or the line of a last record
 * whose quote is never closed. */
int64_t ingot_scan_records(Context *context, const Array *text, char delimiter, RecordVisitor *visit, void *argument);

#endif
