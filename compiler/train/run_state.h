/* What a checkpoint's metadata says about its run: the settings that fix the order of the data, and the history. */
#ifndef INGOT_TRAIN_RUN_STATE_H
#define INGOT_TRAIN_RUN_STATE_H

#include "train/training.h"

#define RUN_STATE_KEY "training"

/* Room for the longest text. */
enum { RUN_STATE_BYTES = 1 << 16 };

void ingot_write_run_state(const Training *training, char *text);

/* Fails unless the settings are this run's. Takes the history, and the engine in place of `auto`. */
void ingot_read_run_state(Training *training, const char *text);

#endif
