/* What comes with published weights: a configuration and a tokenizer, in the same folder. */
#ifndef INGOT_CLI_PUBLISHED_H
#define INGOT_CLI_PUBLISHED_H

#include "cli/job.h"

/* Turns a --weights that is a folder into the file in it, and gives the script its configuration and what the weights
 * carry. The second call follows the opening of the script. */
void ingot_job_find_published(Job *job, ScriptOptions *script);
void ingot_job_require_one_config(Job *job, const ScriptOptions *script);

/* NULL unless `neighbour` is a path, and there is a file of this name in its folder. */
const char *ingot_job_beside(Job *job, const char *neighbour, const char *name);

#endif
