/* Fitting the means and deviations of the fields that are standardised. */
#ifndef INGOT_CLI_FIT_H
#define INGOT_CLI_FIT_H

#include "cli/dataset.h"

/* Fits them to the dataset's rows, in its present order, unless the started model was loaded with them. */
void ingot_fit_statistics(Job *job, const Dataset *dataset);

#endif
