/* A train step that several ranks take together, each on its share of the batch. */
#ifndef INGOT_TRAIN_SHARES_H
#define INGOT_TRAIN_SHARES_H

#include "train/training.h"

typedef struct Shares Shares;

/* Prepares `training->call` with the pieces that any rank needs, so that all compile the same program. `last_rows` are
 * those of an epoch's short last batch, or 0. */
Shares *ingot_shares_new(Training *training, int64_t last_rows);

/* Checks that the ranks agree on the job, and gives them the leader's weights and optimizer. */
void ingot_shares_start(Shares *shares);

/* As ingot_feed. It leaves the whole batch's results in the call, and sets `*stops` if any rank had set it. */
bool ingot_shares_step(Shares *shares, int64_t batch, bool *stops);

#endif
