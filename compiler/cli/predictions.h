/* Where the predictions of `ingot run` go: standard output, or a .npy, CSV or WAV file. */
#ifndef INGOT_CLI_PREDICTIONS_H
#define INGOT_CLI_PREDICTIONS_H

#include "cli/job.h"

typedef struct Predictions Predictions;

/* Checks the --output options, before any work. */
Predictions *ingot_predictions_plan(Job *job);

/* Checks that the outputs suit their formats, and opens the files. */
void ingot_predictions_start(Predictions *predictions, const Dataset *dataset);

/* Takes the next rows, as an array for each output, which it may overwrite. */
void ingot_predictions_add(Predictions *predictions, void *const *values, int64_t rows);

void ingot_predictions_commit(Predictions *predictions);

#endif
