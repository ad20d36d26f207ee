/* One run of training, as its parts share it. */
#ifndef INGOT_TRAIN_TRAINING_H
#define INGOT_TRAIN_TRAINING_H

#include "train/curve.h"
#include "train/feed.h"
#include "train/ranks.h"

/* A text that was not given is NULL, and a number NOT_GIVEN. The errors name the command's options. */
typedef struct {
  int64_t epochs, steps;
  bool no_shuffle;
  double *rates; /* for each of the description's optimizers */
  NameList validation_inputs, validation_targets;
  double validation_split; /* or 0 */
  int64_t validate_every, patience;
  const char *save, *checkpoint, *log, *plot;
  int64_t checkpoint_every;
  bool resume;
} TrainOptions;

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

typedef struct Training {
  Context *context;
  Model *model;
  const Entry *entry; /* a training step */
  TrainOptions options;
  bool saves_initial_weights; /* since it takes no step from them */
  Ranks *ranks;
  void (*watch)(void *watcher,
                double now); /* is called on the leader after each step, and with a `now` of 0 at the end */
  void *watcher;

  Dataset data;
  Dataset validation; /* of no rows if there is none */
  int64_t steps;      /* to take in all */
  int64_t first_step; /* those that earlier runs took */
  Call *call;         /* has the results of the last step, for its whole batch */
  struct Rewind *rewind;
  History history;
  int64_t updates;                    /* made so far */
  bool diverged;                      /* a loss that every rank has seen is not finite */
  int64_t rows_hash, validation_hash; /* of the values of the rows, where a checkpoint or other ranks need that.
                                       * Windows that slide flip the lowest bit of the first */
  void *best_weights;                 /* with --patience, the leader's copy of REGION_PARAMS at the best step */
  double seconds;                     /* that the steps took */
} Training;

/* The caller fills in the members above the blank line. The first reads the rows and starts the model. The second
 * takes the steps and writes the files. */
typedef struct Run Run;
Run *ingot_training_start(Training *training, Reader *reader);
void ingot_training_run(Run *run);

static inline uint32_t ingot_seed_of(const Training *training) {
  return training->model->options.script.seed;
}

#endif
