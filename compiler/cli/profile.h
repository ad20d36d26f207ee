/* Where a benchmark's time goes. */
#ifndef INGOT_CLI_PROFILE_H
#define INGOT_CLI_PROFILE_H

#include "cli/job.h"

/* Prints a table of the layers of a profiled model, whose calls take this long. */
void ingot_print_profile(Job *job, double microseconds);

#endif
