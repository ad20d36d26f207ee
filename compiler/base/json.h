/* JSON as Python writes it, which may hold NaN, Infinity and whole numbers of any size. */
#ifndef INGOT_BASE_JSON_H
#define INGOT_BASE_JSON_H

#include "base/context.h"

#include <jansson.h>

/* The caller releases the value. NULL on error, whose message starts with `name`. A whole number beyond 64 bits becomes
 * a real one. jansson holds only finite numbers, so the others become objects that `ingot_json_is_real` knows. */
json_t *ingot_parse_json(const char *name, const char *text, size_t size, ingot_error *error);

/* Whether a value is a real number, finite or not, and if so which. */
bool ingot_json_is_real(const json_t *value, double *number);

#endif
