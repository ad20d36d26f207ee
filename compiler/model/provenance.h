/* What the metadata of a weights file says that its numbers mean. Errors go through the context, which owns what is
 * made. */
#ifndef INGOT_MODEL_PROVENANCE_H
#define INGOT_MODEL_PROVENANCE_H

#include "model/names.h"

/* All zeros for a file that says nothing, and for one that cannot be read, which the loading of its weights reports. */
Provenance ingot_read_provenance(Context *context, const char *path);

Provenance ingot_copy_provenance(Context *context, const Provenance *provenance);

/* One list, whose start a file that is loaded must agree with, and whose end a file that is saved gets. */
typedef struct {
  MetadataList list;
  int binding_count, first_saved;
} Facts;

Facts ingot_list_facts(Context *context, const Description *description);

/* For saving a file's weights again as they are: adds its lists of names that the model has no field for, as one
 * without its loss has no target. `path` may be NULL. */
void ingot_keep_names(Context *context, Facts *facts, const Description *description, const char *path);

/* Marks the weights to be saved as those that a script or a model file starts from, which can be made again. */
void ingot_mark_initial(Context *context, Facts *facts);
bool ingot_holds_initial_weights(Context *context, const char *path);

/* Copies what training has shown of the weights: all but the configuration and the settings. */
void ingot_take_history(Provenance *to, const Provenance *from);

/* What saving takes. With `load` its adapters are merged; a checkpoint, which keeps them apart, passes NULL. */
ingot_save_options ingot_save_options_of(const Facts *facts, const ingot_load_options *load);

#endif
