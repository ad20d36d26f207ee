/* The gradients that `accumulate` has summed since the last update. */
#ifndef INGOT_CLI_PENDING_H
#define INGOT_CLI_PENDING_H

#include "cli/training.h"

/* Between REGION_TRAINER, where the train step keeps them, and REGION_GRADIENTS. */
void ingot_copy_pending(Job *job, Region from, Region to);

/* Makes an update from them, if there are any, after which no more steps may be taken. All ranks take part. `update`
 * is the compiled ENTRY_STEP. */
void ingot_apply_pending(Training *training, const Trace *update);

#endif
