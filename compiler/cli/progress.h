/* Progress of training, on standard error: one line that is redrawn on a terminal, occasional lines elsewhere. */
#ifndef INGOT_CLI_PROGRESS_H
#define INGOT_CLI_PROGRESS_H

#include "cli/job.h"

typedef struct {
  int64_t steps, steps_per_epoch;
  bool on_terminal, line_is_open;
  double started, due;
  double loss_sum; /* since the last report */
  int64_t loss_count;
} Progress;

Progress *ingot_progress_start(Job *job, int64_t steps, int64_t steps_per_epoch);

/* Call after each step; they count from 1. */
void ingot_progress_step(Progress *progress, int64_t step, double loss, double now);

#endif
