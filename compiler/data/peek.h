/* A look at the arrays of --input before there is a model to read them for. */
#ifndef INGOT_DATA_PEEK_H
#define INGOT_DATA_PEEK_H

#include "data/array.h"
#include "model/field.h"

/* Opens the array that an input will be given, and returns whether there is one; close it either way. `inputs` are the
 * [KEY=]FILE of the command line. A pipe is left alone, since it can be read only once. */
bool ingot_peek(Context *context, const NameList *inputs, const char *name, const char *key, bool is_only, Array *file,
                Array *array);

#endif
