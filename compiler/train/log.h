/* The file of --log: a line of JSON for each step and each validation. Every function accepts a NULL log. */
#ifndef INGOT_TRAIN_LOG_H
#define INGOT_TRAIN_LOG_H

#include "train/record.h"
#include "train/training.h"

typedef struct Log Log;

/* NULL without --log. After a resume, it starts with the file's lines up to the checkpoint's step. */
Log *ingot_log_open(const Training *training);

void ingot_log_step(Log *log, double now);
void ingot_log_validation(Log *log, const ResultList *results);

/* Writes out every line, and lets the file outlast a later failure. */
void ingot_log_keep(Log *log);

/* A run that has weights to save outlives a log that cannot be written. This reports that. */
void ingot_log_close(Log *log);

#endif
