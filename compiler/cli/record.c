/* Writes results through jansson, which escapes the names that scripts choose. */
#include "cli/record.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static json_t *to_json(const Result *result) {
  if (result->text) return json_string(result->text);
  if (!isfinite(result->number)) return json_null();
  return result->whole && result->number < 0x1p63 ? json_integer((json_int_t)result->number)
                                                  : json_real(result->number);
}

void ingot_append_record(Job *job, Characters *line, const Result *results, int count) {
  json_t *object = json_object();
  bool sound = object;
  for (int i = 0; sound && i < count; i++)
    sound =
        json_object_get(object, results[i].name) || !json_object_set_new(object, results[i].name, to_json(&results[i]));
  char *text = sound ? json_dumps(object, JSON_REAL_PRECISION(9)) : NULL;
  json_decref(object);
  if (!text) ingot_fail(job->context, "%s: cannot write JSON: a metric's name is not UTF-8", job->description->file);
  for (const char *character = text; *character; character++)
    PUSH(job->context, *line, *character);
  free(text);
  PUSH(job->context, *line, '\n');
}

void ingot_print_record(Job *job, const Result *results, int count) {
  Characters line = {0};
  ingot_append_record(job, &line, results, count);
  fwrite(line.items, 1, (size_t)line.count, stdout);
}
