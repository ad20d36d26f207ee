/* The files that a command writes. If it fails, each stays as it was. */
#ifndef INGOT_CLI_OUTPUT_H
#define INGOT_CLI_OUTPUT_H

#include "cli/job.h"

typedef struct Output Output;

/* Makes a closed pipe, a closed standard stream and the limit on file size fail a write, as a full disk does. */
void ingot_prepare_outputs(void);

/* Standard output. These fail if it has refused anything, from them or from printf. */
void ingot_print(Job *job, const void *bytes, size_t size);
void ingot_flush_printed(Job *job);

/* Saves weights whole or not at all, even if a signal comes. One that `merges` the script's adapters takes
 * a single section. The cause of a failure is in `job->error`. */
ingot_status ingot_save_sections(Job *job, const char *path, const ingot_section *sections, int count, bool merges,
                                 const ingot_metadata *metadata, int metadata_count);

/* Fails if the path cannot be written, or is a file that the command reads. One that `holds_weights` may replace
 * --weights, and must be a regular file. */
void ingot_check_writable(Job *job, const char *path, bool holds_weights);

/* Without --overwrite, fails if a file of weights would replace more than what the same command wrote before: a
 * checkpoint, or a file that Ingot did not write. A new checkpoint replaces nothing. */
void ingot_check_replaceable(Job *job, const char *path, bool is_checkpoint);

/* The same for a text, which Ingot wrote if its first line matches the pattern. */
void ingot_check_replaceable_text(Job *job, const char *path, const char *pattern);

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

/* From now on a failed write is reported only by the commit, so that the job can first finish what matters more. */
void ingot_output_postpone_failure(Output *output);

void ingot_output_write(Job *job, Output *output, const void *bytes, size_t size);
void ingot_output_commit(Job *job, Output *output);

#endif
