/* Divides the data into the rows to train on and the rows to validate on. */
#ifndef INGOT_CLI_SUBSET_H
#define INGOT_CLI_SUBSET_H

#include "cli/training.h"

/* Opens `training->data` and `training->validation`, with no traces yet. They are in file order, except that the
 * windows of a sequence are dealt out for a model that carries state. */
void ingot_open_subsets(Training *training);

/* Sets an order that depends on the seed and the epoch alone. */
void ingot_subset_shuffle(Subset *subset, uint32_t seed, int64_t epoch);

/* The rows of one batch. */
int64_t ingot_subset_batch_rows(const Subset *subset, int64_t batch);

/* Calls a trace on as many rows as it takes, from position `first` of the order. */
void ingot_subset_call(Job *job, const Subset *subset, const Trace *trace, int64_t first, void *const *outputs);

#endif
