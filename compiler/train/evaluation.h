/* The loss, the scores and the script's metrics over all the rows of a dataset. */
#ifndef INGOT_TRAIN_EVALUATION_H
#define INGOT_TRAIN_EVALUATION_H

#include "graph/formula.h"
#include "train/feed.h"
#include "train/ranks.h"
#include "train/scores.h"

typedef struct {
  const Dataset *dataset;
  Call *call;
  Scores *scores;
  void **outputs;
  double *sums;
  Formula formula;     /* of the loss, if it is worked out from the means of its terms */
  ResultList results;  /* the loss, the scores, then the metrics */
  double weight;       /* that the loss is a mean over */
  Diagnosis diagnosis; /* of the first batch whose loss is not finite; its text is empty if there is none */
} Evaluation;

/* Prepares an entry that is another's `evaluation`. */
Evaluation *ingot_evaluation_new(Model *model, const Entry *entry, const Dataset *dataset, bool brief);

/* The ranks, if there are any, take the batches in turn. A row draws the same random numbers each time. */
void ingot_evaluate(Evaluation *evaluation, const Ranks *ranks);

#endif
