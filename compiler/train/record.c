/* Writes results through jansson, which escapes the names that scripts choose. */
#include "train/record.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

static json_t *to_json(const Result *result) {
  if (result->text) return json_string(result->text);
  if (!isfinite(result->number)) return json_null();
  return result->whole && result->number < 0x1p63 ? json_integer((json_int_t)result->number)
                                                  : json_real(result->number);
}

/* An escape has up to six bytes. */
static size_t longest_record(const Result *results, int count) {
  size_t most = sizeof "{}\n";
  for (int i = 0; i < count; i++)
    most += 6 * (strlen(results[i].name) + (results[i].text ? strlen(results[i].text) : 0)) + 32;
  return most;
}

void ingot_append_record(Text *line, const char *place, const Result *results, int count) {
  size_t room = longest_record(results, count);
  ingot_reserve(line, room); /* now, so that nothing unwinds while jansson holds memory */
  errno = 0;
  json_t *object = json_object();
  bool sound = object;
  for (int i = 0; sound && i < count; i++)
    sound =
        json_object_get(object, results[i].name) || !json_object_set_new(object, results[i].name, to_json(&results[i]));
  size_t size = sound ? json_dumpb(object, line->bytes + line->size, room, JSON_REAL_PRECISION(9)) : 0;
  bool exhausted = errno == ENOMEM;
  json_decref(object);
  if (!size && exhausted) ingot_exhaust(line->context, place);
  if (!size) ingot_fail(line->context, "%s: cannot write JSON: a metric's name is not UTF-8", place);
  line->size += size;
  ingot_append(line, "\n");
}
