/* Tensors that files keep in their metadata, as lists of decimal numbers. Nine digits give back the same float, and
 * double arithmetic is precise enough to find them, with no C library and so no locale. */
#include "ingot_internal.h"

#include <float.h>

void ingot_text_float(ingot_text *text, float value) {
  double rest = value < 0 ? -(double)value : value;
  if (!(rest <= FLT_MAX)) {
    ingot_text_append(text, "null");
    return;
  }
  int exponent = 0;
  for (; rest >= 10; exponent++)
    rest /= 10;
  for (; rest > 0 && rest < 1; exponent--)
    rest *= 10;
  uint32_t digits = (uint32_t)(rest * 1e8 + 0.5);
  if (digits > 999999999) digits /= 10, exponent++;
  if (value < 0) ingot_text_add(text, '-');
  for (uint32_t unit = 100000000; unit; unit /= 10) {
    if (unit == 10000000) ingot_text_add(text, '.');
    ingot_text_add(text, (char)('0' + digits / unit % 10));
  }
  ingot_text_append(text, exponent < 0 ? "e-" : "e");
  ingot_text_number(text, (uint64_t)(exponent < 0 ? -exponent : exponent));
}

typedef struct {
  const ingot_source *source;
  uint64_t next, end; /* in the file, past the window */
  unsigned char window[INGOT_CHUNK];
  size_t at, size;
} Cursor;

/* 0 at the end, and after a read that fails. */
static int peek_text(Cursor *cursor) {
  if (cursor->at == cursor->size) {
    uint64_t left = cursor->end - cursor->next;
    size_t size = left < sizeof cursor->window ? (size_t)left : sizeof cursor->window;
    if (!size || !cursor->source->read(cursor->source, cursor->next, cursor->window, size)) return 0;
    cursor->next += size;
    cursor->at = 0;
    cursor->size = size;
  }
  return cursor->window[cursor->at];
}

static bool accept_text(Cursor *cursor, int byte) {
  if (peek_text(cursor) != byte) return false;
  cursor->at++;
  return true;
}

static bool accept_token(Cursor *cursor, int byte) {
  while (accept_text(cursor, ' ')) {
  }
  return accept_text(cursor, byte);
}

/* Appends digits to `number`, and returns how many. */
static int read_digits(Cursor *cursor, double *number) {
  int count = 0;
  for (; count < 100 && peek_text(cursor) >= '0' && peek_text(cursor) <= '9'; count++)
    *number = *number * 10 + (cursor->window[cursor->at++] - '0');
  return count;
}

static bool read_float(Cursor *cursor, float *value) {
  bool negative = accept_token(cursor, '-'), shrinks = false;
  double number = 0, power = 0;
  if (!read_digits(cursor, &number)) return false;
  int exponent = accept_text(cursor, '.') ? -read_digits(cursor, &number) : 0;
  if (accept_text(cursor, 'e') || accept_text(cursor, 'E')) {
    shrinks = !accept_text(cursor, '+') && accept_text(cursor, '-');
    if (!read_digits(cursor, &power) || power > 400) return false;
  }
  for (exponent += (int)(shrinks ? -power : power); exponent > 0; exponent--)
    number *= 10;
  for (; exponent < 0; exponent++)
    number /= 10;
  if (number > FLT_MAX * (1 + 1e-8)) return false;
  *value = number > FLT_MAX ? FLT_MAX : (float)number;
  if (negative) *value = -*value;
  return true;
}

bool ingot_metadata_floats(const ingot_source *source, const ingot_span *value, const ingot_tensor *tensor,
                           void *memory) {
  Cursor cursor = {.source = source, .next = value->begin, .end = value->end};
  for (size_t i = 0, count = ingot_tensor_size(tensor); i < count; i++) {
    float number;
    if (!accept_token(&cursor, i ? ',' : '[') || !read_float(&cursor, &number)) return false;
    if (memory) ingot_tensor_write_part(tensor, memory, i, 1, &number);
  }
  return accept_token(&cursor, ']') && !peek_text(&cursor);
}

bool ingot_metadata_equals(const ingot_source *source, const ingot_span *value, const char *text) {
  Cursor cursor = {.source = source, .next = value->begin, .end = value->end};
  for (; *text; text++)
    if (((*text == '"' || *text == '\\') && !accept_text(&cursor, '\\')) || !accept_text(&cursor, (unsigned char)*text))
      return false;
  return !peek_text(&cursor);
}
