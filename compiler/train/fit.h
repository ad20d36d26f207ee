/* Fitting the means and deviations of the fields that are standardised. */
#ifndef INGOT_TRAIN_FIT_H
#define INGOT_TRAIN_FIT_H

#include "train/training.h"

/* Before the model starts: keeps it from loading the statistics that will be fitted, which a file may lack. */
void ingot_plan_fit(const Training *training);

/* After that: fits them to the training rows, in their present order. */
void ingot_fit_to_rows(const Training *training);

#endif
