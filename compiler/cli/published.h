/* What comes with published weights: a configuration and a tokenizer, in the same folder. */
#ifndef INGOT_CLI_PUBLISHED_H
#define INGOT_CLI_PUBLISHED_H

#include "cli/job.h"

/* Turns a --weights that is a folder into the file in it. Returns the absolute path of the configuration, or NULL. */
const char *ingot_job_find_published(Job *job);

/* NULL unless `neighbour` is a path, and there is a file of this name in its folder. */
const char *ingot_job_beside(Job *job, const char *neighbour, const char *name);

#endif
