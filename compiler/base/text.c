/* A growing string. */
#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 120 };

void ingot_reserve(Text *text, size_t more) {
  if (text->size + more < text->capacity) return;
  size_t capacity = 2 * (text->size + more) + 64;
  char *larger = ingot_allocate(text->context, capacity, 1);
  text->capacity = capacity;
  if (text->size) memcpy(larger, text->bytes, text->size);
  text->bytes = larger;
}

void ingot_append(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0) ingot_fail(text->context, "out of memory: cannot format a text");
  size_t size = (size_t)length;
  ingot_reserve(text, size);
  va_start(arguments, format);
  vsnprintf(text->bytes + text->size, size + 1, format, arguments);
  va_end(arguments);
  text->size += size;
}

void ingot_append_printable(Text *text, const char *name) {
  size_t start = text->size;
  ingot_append(text, "%s", name);
  for (size_t i = start; i < text->size; i++)
    if ((unsigned char)text->bytes[i] < ' ') text->bytes[i] = ' ';
}

/* How much of a line that is too long goes before the break: up to a comma outside string literals, or all of it. */
static size_t break_point(const char *line, size_t room) {
  size_t length = strlen(line), point = 0;
  bool quoted = false;
  if (length <= room || line[0] == '#') return length;
  for (size_t i = 0; i + 1 < length && (i < room || !point); i++) {
    if (quoted && line[i] == '\\')
      i++;
    else if (line[i] == '"')
      quoted = !quoted;
    else if (!quoted && line[i] == ',' && line[i + 1] == ' ')
      point = i + 1;
  }
  return point ? point : length;
}

void ingot_line(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *line = ingot_vformat(text->context, format, arguments);
  va_end(arguments);
  if (line[0] == '}') text->indent--;
  bool opens = line[0] && line[strlen(line) - 1] == '{';
  for (int margin = 2 * text->indent; *line; margin = 2 * text->indent + 4) {
    size_t length = break_point(line, (size_t)ingot_max(LINE_WIDTH - margin, 1));
    ingot_append(text, "%*s%.*s\n", margin, "", (int)length, line);
    line += length + (line[length] == ' ');
  }
  if (opens) text->indent++;
}

void ingot_blank_line(Text *text) {
  ingot_append(text, "\n");
}

const char *ingot_string(const Text *text) {
  return text->bytes ? text->bytes : "";
}
