/* One run of `ingot train`, as its parts share it. */
#ifndef INGOT_CLI_TRAINING_H
#define INGOT_CLI_TRAINING_H

#include "cli/curve.h"
#include "cli/dataset.h"
#include "cli/ranks.h"

typedef LIST(const Trace *) TraceList;

/* Some of the rows of an open dataset. */
typedef struct {
  Dataset dataset;        /* with its own counts, order and traces, on the same arrays */
  const int64_t *members; /* the row of the arrays that each of its rows is; NULL if it has them all */
} Subset;

/* What a run has seen so far. A checkpoint keeps all of it. */
typedef struct {
  int64_t step;                /* the steps taken */
  double loss_sum, weight_sum; /* of this epoch */
  Curve losses, validation_losses;
  double validation_loss; /* the latest, if there are `validation_losses` */
  int64_t best_step;      /* after which the validation loss was lowest; 0 without --patience */
  double best_loss;
  int64_t checks_since_best;
  int64_t judged_updates; /* how many had been made at the last validation that counted */
} History;

typedef struct {
  Job *job;
  Ranks *ranks;
  Subset data;
  Subset validation; /* of no rows if there is none */
  int64_t steps;     /* to take in all */
  void **outputs;    /* of the last step, for its whole batch */
  History history;
  int64_t updates;                    /* made so far */
  bool diverged;                      /* a loss that every rank has seen is not finite */
  int64_t rows_hash, validation_hash; /* of the values of the rows, where a checkpoint or other ranks need that */
  void *best_weights;                 /* with --patience, the leader's copy of REGION_PARAMS at the best step */
} Training;

/* The number in one of a trace's scalar ports. */
static inline float *ingot_scalar(void *const *outputs, int port) {
  return outputs[port];
}

/* Where a scalar of REGION_TRAINER is: "seed", "step" or "learning_rate". */
static inline void *ingot_trainer_scalar(Job *job, const char *name) {
  const ingot_tensor *tensor = ingot_find_tensor(ingot_executable_table(job->executable, REGION_TRAINER), name);
  return (char *)ingot_executable_memory(job->executable, REGION_TRAINER) + tensor->offset;
}

#endif
