/* The loss on rows that are not trained on, and early stopping by it. */
#ifndef INGOT_TRAIN_VALIDATION_H
#define INGOT_TRAIN_VALIDATION_H

#include "train/log.h"

typedef struct Validator Validator;

/* Prepares what it calls. NULL if there are no rows to validate on. */
Validator *ingot_validator_new(Training *training);

/* Whether the steps taken are a multiple of --validate-every, or of an epoch. */
bool ingot_validation_is_due(const Training *training);

/* Measures the loss, and adds it to the history and the log. All ranks take part. */
void ingot_validate(Validator *validator, Log *log);

bool ingot_patience_has_run_out(const Training *training);

#endif
