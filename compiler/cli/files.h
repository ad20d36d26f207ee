/* What a command checks before it writes a file, so that no work is lost. */
#ifndef INGOT_CLI_FILES_H
#define INGOT_CLI_FILES_H

#include "cli/job.h"
#include "data/output.h"

/* Fails if the path cannot be written, or is a file that the command reads. One that `holds_weights` may replace
 * --weights, and must be a regular file. */
void ingot_check_writable(Job *job, const char *path, bool holds_weights);

typedef enum { SAVED_INITIAL_WEIGHTS, SAVED_WEIGHTS, SAVED_CHECKPOINT } Saved;

/* What the job's weights are before any training. */
Saved ingot_starting_weights(const Job *job);

/* Without --overwrite, fails if the file that is saved would replace more than its own kind: a checkpoint, a file that
 * Ingot did not write, or trained weights with initial ones. A new checkpoint replaces nothing. */
void ingot_check_replaceable(Job *job, const char *path, Saved saved);

/* The same for a text, which Ingot wrote if its first line matches the pattern. */
void ingot_check_replaceable_text(Job *job, const char *path, const char *pattern);

#endif
