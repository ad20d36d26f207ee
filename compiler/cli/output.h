/* The files that a command writes. If it fails, each stays as it was. */
#ifndef INGOT_CLI_OUTPUT_H
#define INGOT_CLI_OUTPUT_H

#include "cli/job.h"

typedef struct Output Output;

/* Fails if the path cannot be written, or is a file that the command reads. One that `holds_weights` may replace
 * --weights, and must be a regular file. */
void ingot_check_writable(Job *job, const char *path, bool holds_weights);

/* Whether the path names a device, a pipe, or standard output or error. */
bool ingot_is_stream(const char *path);

/* Whether two paths name one file, which need not exist yet. */
bool ingot_same_file(Job *job, const char *a, const char *b);

/* A file that appears, whole, when it is committed. A device or a pipe is written directly. */
Output *ingot_output_open(Job *job, const char *path);

/* A file that others can follow as it grows. What it replaces is put back if the job fails, though not if a signal
 * ends it. */
Output *ingot_output_open_live(Job *job, const char *path);

/* From now on a live file stays, whatever becomes of the job. */
void ingot_output_keep(Output *output);

void ingot_output_write(Job *job, Output *output, const void *bytes, size_t size);
void ingot_output_commit(Job *job, Output *output);

#endif
