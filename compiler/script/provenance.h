/* What the metadata of a weights file says that its numbers mean. Errors go through the context, which owns what is
 * made. */
#ifndef INGOT_SCRIPT_PROVENANCE_H
#define INGOT_SCRIPT_PROVENANCE_H

#include "script/names.h"

/* All zeros for a file that says nothing, and for one that cannot be read, which the loading of its weights reports. */
Provenance ingot_read_provenance(Context *context, const char *path);

/* One list, whose start a file that is loaded must agree with, and whose end a file that is saved gets. */
typedef struct {
  MetadataList list;
  int binding_count, first_saved;
} Facts;

/* The first call runs the script again for each -D, to find those that change what the model predicts. */
Facts ingot_script_facts(Context *context, Script *script);

/* The two parts alone. */
MetadataList ingot_saved_facts(Context *context, Script *script);
MetadataList ingot_binding_facts(Context *context, Script *script);

#endif
