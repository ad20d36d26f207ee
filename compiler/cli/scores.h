/* How good predictions are: accuracy and a confusion matrix for classes, RMSE and R² for quantities. */
#ifndef INGOT_CLI_SCORES_H
#define INGOT_CLI_SCORES_H

#include "cli/record.h"

/* A target, and the output that predicts it, as indices among the description's. Both are -1 if there is none. */
typedef struct {
  int target, output;
} Pairing;

/* A target of class labels, and the output that scores its classes along the last axis. */
Pairing ingot_find_classifier(const Description *description);

/* The first of the largest, with NaN above all, as in torch.argmax. */
int64_t ingot_best_class(const float *scores, int64_t classes);

typedef struct Scores Scores;

Scores *ingot_scores_new(Job *job);

/* Counts a batch, given an array for each target and for each output. */
void ingot_scores_add(Scores *scores, void *const *targets, void *const *outputs, int64_t rows);

/* Adds "accuracy", "rmse" and "r2", where they apply. */
void ingot_scores_report(const Scores *scores, ResultList *results);

/* The confusion matrix, if there is one and it is small enough: as a table, and as further members of a JSON object. */
void ingot_print_confusion(const Scores *scores);
const char *ingot_confusion_json(const Scores *scores);

/* Whether an output has the units and the columns of a target: the script says so, or they share a key, or each is
 * the only one. */
bool ingot_stands_for(const Description *description, const Field *output, const Field *target);

/* A metric of the script's takes the place of a score of the same name. */
bool ingot_has_metric(const Description *description, const char *name);

#endif
