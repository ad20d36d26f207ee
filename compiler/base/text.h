/* A growing string, written in pieces or in indented lines. */
#ifndef INGOT_BASE_TEXT_H
#define INGOT_BASE_TEXT_H

#include "base/context.h"

/* Starts as `{.context = context}`. */
typedef struct {
  Context *context;
  char *bytes;
  size_t size, capacity;
  int indent;
} Text;

/* Makes room for `more` bytes after those written, and for a zero byte. */
void ingot_reserve(Text *text, size_t more);

void ingot_append(Text *text, const char *format, ...) INGOT_PRINTF(2, 3);

/* Appends a name with a space for each control character, so that it stays in its line and its column. */
void ingot_append_printable(Text *text, const char *name);

/* One line of C at the current indentation. A line that ends with '{' indents those after it, up to one that starts
 * with '}'. */
void ingot_line(Text *text, const char *format, ...) INGOT_PRINTF(2, 3);

void ingot_blank_line(Text *text);

/* Everything written so far; never NULL. */
const char *ingot_string(const Text *text);

#endif
