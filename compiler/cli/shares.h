/* A train step that several ranks take together, each on its share of the batch. */
#ifndef INGOT_CLI_SHARES_H
#define INGOT_CLI_SHARES_H

#include "cli/training.h"

typedef struct Shares Shares;

/* Adds the traces that any rank needs, so that all compile the same program. `last_rows` are those of an epoch's
 * short last batch, or 0. */
Shares *ingot_shares_new(Training *training, int64_t last_rows, TraceList *traces);

/* Checks that the ranks agree on the job, and gives them the leader's weights and optimizer. */
void ingot_shares_start(Shares *shares);

/* Leaves the whole batch's results in `training->outputs`. Returns whether any rank `wants_to_stop`. */
bool ingot_shares_step(Shares *shares, int64_t batch, bool wants_to_stop);

/* On the leader, puts gradients that are still accumulating where a single process keeps them. */
void ingot_shares_prepare_checkpoint(Shares *shares);

#endif
