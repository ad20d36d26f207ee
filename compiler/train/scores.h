/* How good predictions are: accuracy and a confusion matrix for classes, RMSE and R² for quantities. */
#ifndef INGOT_TRAIN_SCORES_H
#define INGOT_TRAIN_SCORES_H

#include "model/entry.h"
#include "train/record.h"

typedef struct {
  Context *context;
  const Entry *entry;
  Pairing classifier, regressor;
  double correct, labelled;
  int64_t classes, *confusion; /* by label, then by prediction; NULL for too many classes */
  int64_t features, run;
  struct Spread *spreads;
  LIST(float) floats; /* what a batch of a quantized output stands for */
} Scores;

/* The first of the largest, with NaN above all, as in torch.argmax. */
int64_t ingot_best_class(const float *scores, int64_t classes);

/* Those that are `brief` keep the accuracy alone. */
Scores *ingot_scores_new(Context *context, const Entry *entry, bool brief);

/* Counts a batch, given an array for each target and for each output. */
void ingot_scores_add(Scores *scores, void *const *targets, void *const *outputs, int64_t rows);

/* Adds "accuracy", "rmse" and "r2", where they apply. A metric of the script's takes the place of one of its name. */
void ingot_scores_report(const Scores *scores, ResultList *results);

#endif
