/* Runs an entry on a dataset, a batch at a time. */
#ifndef INGOT_TRAIN_FEED_H
#define INGOT_TRAIN_FEED_H

#include "data/dataset.h"
#include "driver/model.h"

/* What the search for the first NaN may cost, since the command is about to end. */
#define DIAGNOSIS_FLOPS 1e10

/* Reads the files that the reader names, or without any takes the script's `data`, and checks the rows. */
Dataset ingot_open_rows(Model *model, Reader *reader);

/* Prepares the entry for the dataset's whole batches, and for a short last one. */
Call *ingot_prepare_batches(Model *model, const Entry *entry, const Dataset *dataset);

/* Gathers the rows from position `first` of the order, and calls the entry on them. It returns false if a training
 * step's loss is not finite, and fails for any other status. */
bool ingot_feed(Call *call, const Dataset *dataset, int64_t first, int64_t rows, void *const *outputs);

#endif
