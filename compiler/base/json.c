/* Respells the numbers that jansson would refuse, and leaves the rest to it. */
#include "base/json.h"

#include "base/headroom.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* transformers writes a number that is not finite as an object with this one key. */
#define TAG "__float__"
#define TAGGED(word) "{\"" TAG "\":\"" word "\"}"

enum { INFINITE, MINUS_INFINITE, NOT_A_NUMBER, SAFE_DIGITS = 18 };

static const struct {
  const char *word, *tagged;
  double number;
} NOT_FINITE[] = {[INFINITE] = {"Infinity", TAGGED("Infinity"), INFINITY},
                  [MINUS_INFINITE] = {"-Infinity", TAGGED("-Infinity"), -INFINITY},
                  [NOT_A_NUMBER] = {"NaN", TAGGED("NaN"), NAN}};

typedef struct {
  char *bytes; /* NULL: only count */
  size_t size;
} Output;

static void put(Output *output, const char *bytes, size_t size) {
  if (output->bytes) memcpy(output->bytes + output->size, bytes, size);
  output->size += size;
}

static bool is_in_word(char letter) {
  return letter > ' ' && !strchr("\",:[]{}", letter);
}

/* Of a string, a bare word or number, or any other byte. */
static size_t token_size(const char *text, size_t size) {
  size_t at = 1;
  if (*text == '"') {
    while (at < size && text[at] != '"')
      at += text[at] == '\\' ? 2 : 1;
    return at < size ? at + 1 : size;
  }
  while (is_in_word(*text) && at < size && is_in_word(text[at]))
    at++;
  return at;
}

static bool overflows(const char *token, size_t size, size_t flags) {
  if (*token != '-' && (*token < '0' || *token > '9')) return false;
  if (size <= SAFE_DIGITS && !memchr(token, 'e', size) && !memchr(token, 'E', size)) return false;
  json_error_t error;
  json_t *number = json_loadb(token, size, JSON_DECODE_ANY | flags, &error);
  bool overflowed = !number && json_error_code(&error) == json_error_numeric_overflow;
  json_decref(number);
  return overflowed;
}

static void put_token(Output *output, const char *token, size_t size) {
  const char *tagged = NULL;
  for (int i = 0; i < COUNT_OF(NOT_FINITE); i++)
    if (size == strlen(NOT_FINITE[i].word) && !memcmp(token, NOT_FINITE[i].word, size)) tagged = NOT_FINITE[i].tagged;
  bool is_huge = overflows(token, size, 0);
  if (is_huge && overflows(token, size, JSON_DECODE_INT_AS_REAL))
    tagged = NOT_FINITE[*token == '-' ? MINUS_INFINITE : INFINITE].tagged;
  put(output, tagged ? tagged : token, tagged ? strlen(tagged) : size);
  if (is_huge && !tagged) put(output, ".0", 2);
}

static size_t respell(const char *text, size_t size, char *bytes) {
  Output output = {0};
  output.bytes = bytes;
  for (size_t at = 0, token; at < size; at += token) {
    token = token_size(text + at, size - at);
    put_token(&output, text + at, token);
  }
  return output.size;
}

json_t *ingot_parse_json(const char *name, const char *text, size_t size, ingot_error *error) {
  char *plain = ingot_has_headroom_for_json(size) ? malloc(respell(text, size, NULL) + 1) : NULL;
  if (plain) size = respell(text, size, plain);
  json_t *value = NULL;
  json_error_t failure;
  if (!plain || !ingot_has_headroom_for_json(size)) {
    ingot_report(error, "%s: out of memory", name);
  } else {
    value = json_loadb(plain, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);
    if (!value) ingot_report(error, "%s:%d: %s", name, failure.line, failure.text);
  }
  free(plain);
  return value;
}

bool ingot_json_is_real(const json_t *value, double *number) {
  const char *word = json_object_size(value) == 1 ? json_string_value(json_object_get(value, TAG)) : NULL;
  for (int i = 0; word && i < COUNT_OF(NOT_FINITE); i++) {
    if (strcmp(word, NOT_FINITE[i].word) != 0) continue;
    *number = NOT_FINITE[i].number;
    return true;
  }
  *number = json_real_value(value);
  return json_is_real(value);
}
