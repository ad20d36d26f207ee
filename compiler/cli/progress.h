/* Progress of training, on standard error: a bar that is redrawn on a terminal, occasional lines elsewhere. */
#ifndef INGOT_CLI_PROGRESS_H
#define INGOT_CLI_PROGRESS_H

#include "cli/training.h"

typedef struct Progress Progress;

Progress *ingot_progress_start(const Training *training);

/* Call after each step. */
void ingot_progress_step(Progress *progress, double now);

/* Reports any steps that have not been, and ends the line. */
void ingot_progress_end(Progress *progress);

#endif
