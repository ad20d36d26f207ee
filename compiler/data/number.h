/* Numbers as they are written in tables, whatever the locale. */
#ifndef INGOT_DATA_NUMBER_H
#define INGOT_DATA_NUMBER_H

#include <stdbool.h>

/* Reads the whole text as a number whose decimal mark is '.' or ','. Its whole part may be grouped in threes by the
 * other mark, by spaces or by apostrophes. "true" and "false" are 1 and 0; "nan" and "inf" are not numbers. */
bool ingot_parse_number(const char *text, char decimal, double *value);

/* Whether it is a number under either mark. */
bool ingot_is_number(const char *text);

/* The one mark under which the text is a number; 0 if it is under both or neither. */
char ingot_decimal_mark(const char *text);

#endif
