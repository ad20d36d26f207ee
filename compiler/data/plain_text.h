/* Whether a file that has no format of its own is a text or a table. */
#ifndef INGOT_DATA_PLAIN_TEXT_H
#define INGOT_DATA_PLAIN_TEXT_H

#include "data/array.h"
#include "data/dataset.h"

/* For an input of integers, which could take either. Fails if the file is binary, or could be both. */
bool ingot_is_plain_text(Reader *reader, const Array *file, const Field *input);

#endif
