/* Progress of training, on standard error: a bar that is redrawn on a terminal, occasional lines elsewhere. */
#ifndef INGOT_CLI_PROGRESS_H
#define INGOT_CLI_PROGRESS_H

#include "train/training.h"

/* Becomes the watcher of a training that has started. */
void ingot_watch_progress(Training *training);

#endif
