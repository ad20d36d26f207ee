/* Statuses and errors in words, and the little text handling that spares the runtime a C library. */
#include "ingot_internal.h"

#include <stdarg.h>

const char *ingot_status_text(ingot_status status) {
  switch (status) {
  case INGOT_OK: return "success";
  case INGOT_ERROR_INDEX: return "an index or label is out of range";
  case INGOT_ERROR_ARGUMENT: return "an argument is not valid";
  case INGOT_ERROR_FILE: return "a file cannot be opened or written";
  case INGOT_ERROR_FORMAT: return "a file is malformed";
  case INGOT_ERROR_MISMATCH: return "a file's tensors are not the model's";
  case INGOT_ERROR_READ: return "a read failed part of the way through";
  case INGOT_ERROR_MEMORY: return "out of memory";
  case INGOT_ERROR_NOT_FINITE: return "the loss is not finite";
  }
  return "unknown status";
}

int ingot_text_compare(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  return (unsigned char)*a - (unsigned char)*b;
}

const char *ingot_text_after(const char *text, const char *prefix) {
  for (; prefix && *prefix; prefix++, text++)
    if (*text != *prefix) return NULL;
  return text;
}

void ingot_text_add(ingot_text *text, char character) {
  if (text->length + 1 < text->capacity) {
    text->bytes[text->length] = character;
    text->bytes[text->length + 1] = 0;
  }
  text->length++;
}

void ingot_text_append(ingot_text *text, const char *more) {
  for (; more && *more; more++)
    ingot_text_add(text, *more);
}

void ingot_text_number(ingot_text *text, uint64_t number) {
  if (number >= 10) ingot_text_number(text, number / 10);
  ingot_text_add(text, (char)('0' + number % 10));
}

ingot_status ingot_refuse(ingot_error *error, ingot_status status, const char *place, const char *format, ...) {
  if (!error) return status;
  ingot_text text = ingot_text_in(error->message, sizeof error->message);
  ingot_text_append(&text, place);
  ingot_text_append(&text, ": ");
  va_list arguments;
  va_start(arguments, format);
  for (; *format; format++) {
    if (*format != '%')
      ingot_text_add(&text, *format);
    else if (*++format == 's')
      ingot_text_append(&text, va_arg(arguments, const char *));
    else
      ingot_text_number(&text, va_arg(arguments, uint64_t));
  }
  va_end(arguments);
  for (char *character = error->message; *character; character++)
    if ((unsigned char)*character < ' ') *character = '?';
  return status;
}
