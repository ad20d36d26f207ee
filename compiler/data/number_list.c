#include "data/number_list.h"

#include "base/text.h"
#include "data/number.h"

#include <inttypes.h>
#include <string.h>

bool ingot_is_number_list(const char *text) {
  return !text[strspn(text, "0123456789+-.eE, ")];
}

Array ingot_repeat_numbers(Context *context, const char *text, const Field *field, int64_t rows) {
  int64_t size = ingot_shape_size(&field->row), count = 0;
  double *values = NEW(context, double, ingot_max(rows, 1) * size), value;
  for (const char *rest = text; rest; count++) {
    size_t start = strspn(rest, " "), length = strcspn(rest + start, ",");
    const char *number = ingot_format(context, "%.*s", (int)length, rest + start);
    if (!ingot_parse_number(number, '.', &value)) ingot_fail(context, "%s: '%s' is not a number", field->name, number);
    if (count < size) values[count] = value;
    rest = rest[start + length] ? rest + start + length + 1 : NULL;
  }
  if (count != size)
    ingot_fail(context, "%s: it takes %" PRId64 " number%s, with commas between them, but '%s' has %" PRId64,
               field->name, size, size == 1 ? "" : "s", text, count);
  for (int64_t i = size; i < rows * size; i++)
    values[i] = values[i - size];
  return (Array){.name = field->name,
                 .element = ELEMENT_F64,
                 .rows = rows,
                 .row = field->row,
                 .bytes = (const unsigned char *)values};
}
