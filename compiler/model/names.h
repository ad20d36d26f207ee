/* The names of a model's columns and classes, on their way into and out of the metadata of weights files. Errors go
 * through the context, which owns what is made and must outlive the description's use. */
#ifndef INGOT_MODEL_NAMES_H
#define INGOT_MODEL_NAMES_H

#include "model/description.h"

typedef LIST(ingot_metadata) MetadataList;

/* Takes the names that the description lacks from a file; those that both have must agree. A file that cannot be read
 * is left for the loading of its weights to report. With load.optional, a target's list of another length is passed
 * over, like the head that it describes. */
void ingot_names_load(Context *context, const Description *description, const char *path);

/* One value of a file's metadata. NULL if there is none, or if the file cannot be read. */
const char *ingot_metadata_value(Context *context, const char *path, const char *key);

/* The lists that are not empty, with the header last. */
NamedLists ingot_known_names(Context *context, const Description *description);

/* ASCII, and spaced as Python writes it, so that equal lists are equal texts. */
const char *ingot_names_json(Context *context, const NameList *names);

#endif
