/* Files of several named arrays: NumPy's .npz, and safetensors. Errors go through the context. */
#ifndef INGOT_DATA_ARCHIVE_H
#define INGOT_DATA_ARCHIVE_H

#include "data/array.h"
#include "model/field.h"

bool ingot_is_archive(const Array *file);

/* The names of the arrays. */
NameList ingot_archive_names(Context *context, const Array *file);

/* Reads the array of one of those names; one that is not compressed stays where it is, so the file must outlive it.
 * Close `array` afterwards, even if this fails. */
void ingot_archive_read(Context *context, const Array *file, const char *name, Array *array);

#endif
