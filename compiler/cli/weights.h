/* Where a job's weights come from. */
#ifndef INGOT_CLI_WEIGHTS_H
#define INGOT_CLI_WEIGHTS_H

#include "cli/job.h"

/* The model's weights, for the runtime's load and save. */
ingot_section ingot_job_weights(Job *job);

/* Fails if a weight would be random, unless --seed asks for that. */
void ingot_job_require_weights(Job *job);

/* Whether a file may leave some of the model's own tensors unloaded, so that they need initial values. */
bool ingot_job_loads_in_part(Job *job);

/* What --weight-type asks for, and the weights in float32 whatever it asks: call that before ingot_job_start. */
ingot_storage ingot_job_weight_type(const Job *job);
ingot_section ingot_job_full_weights(Job *job);

/* Loads --weights, as the script's `load` says. */
void ingot_job_load_weights(Job *job, const ingot_section *weights, bool trains);

#endif
