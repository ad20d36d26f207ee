/* A row that the command line gives as numbers with commas between them, such as the settings of knobs. */
#ifndef INGOT_DATA_NUMBER_LIST_H
#define INGOT_DATA_NUMBER_LIST_H

#include "data/array.h"
#include "model/field.h"

/* Whether the text is meant as one, and not as the name of a file. */
bool ingot_is_number_list(const char *text);

/* An array that has that row this many times. */
Array ingot_repeat_numbers(Context *context, const char *text, const Field *field, int64_t rows);

#endif
