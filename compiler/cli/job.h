/* One run of a command. Its context owns all that the command opens, so that any failure may unwind to main. */
#ifndef INGOT_CLI_JOB_H
#define INGOT_CLI_JOB_H

#include "cli/options.h"
#include "driver/generate.h"

typedef struct {
  Context *context;
  Options options;
  Model *model; /* this and the next once it is open */
  const Description *description;
  const Entry *entry; /* this and the next once it is chosen */
  Reader reader;
} Job;

/* The commands. */
void ingot_command_check(Job *job);
void ingot_command_build(Job *job);
void ingot_command_run(Job *job);
void ingot_command_quantize(Job *job);
void ingot_command_train(Job *job);
void ingot_command_eval(Job *job);
void ingot_command_bench(Job *job);
void ingot_command_generate(Job *job);

void ingot_job_open(Job *job);

typedef enum { PURPOSE_PREDICT, PURPOSE_TRAIN, PURPOSE_EVALUATE, PURPOSE_STREAM, PURPOSE_ANY } Purpose;

/* The entry that --entry names for a purpose, or the only one that there is. */
const Entry *ingot_job_choose(Job *job, Purpose purpose);

/* Fails if a weight would be random, unless --seed asks for that. */
void ingot_job_require_weights(Job *job);

/* ingot_start, for a command that predicts. */
void ingot_job_start(Job *job, double flops);

/* On standard error: what load.optional has left untrained, and the script's warnings. */
void ingot_job_report_misfit(const Job *job);
void ingot_job_warn(const Job *job);

/* What `check` and `build` generate. */
Generated ingot_job_generate(Job *job, const ingot_section *embedded);

#endif
