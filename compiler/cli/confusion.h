/* A classifier's confusion matrix, if it is small enough: as a table, and as further members of a JSON object. */
#ifndef INGOT_CLI_CONFUSION_H
#define INGOT_CLI_CONFUSION_H

#include "train/scores.h"

void ingot_print_confusion(const Scores *scores);
const char *ingot_confusion_json(const Scores *scores);

#endif
