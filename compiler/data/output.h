/* Files that are being written. If the context is freed before one is committed, it stays as it was. */
#ifndef INGOT_DATA_OUTPUT_H
#define INGOT_DATA_OUTPUT_H

#include "base/context.h"

typedef struct Output Output;

/* Makes a closed pipe, a closed standard stream and the limit on file size fail a write, as a full disk does. */
void ingot_prepare_outputs(void);

/* Standard output. These fail if it has refused anything, from them or from printf. */
void ingot_print(Context *context, const void *bytes, size_t size);
void ingot_flush_printed(Context *context);

/* Saves weights whole or not at all, even if a signal comes. */
ingot_status ingot_save_sections(const char *path, const ingot_section *sections, int count,
                                 const ingot_save_options *options, ingot_error *error);

/* Whether the path names a device, a pipe, or standard output or error. */
bool ingot_is_stream(const char *path);

/* Whether two paths name one file that exists. */
bool ingot_same_inode(const char *a, const char *b);

/* Whether two paths name one file, which need not exist yet. */
bool ingot_same_file(Context *context, const char *a, const char *b);

/* A file that appears, whole, when it is committed. A device or a pipe is written directly. */
Output *ingot_output_open(Context *context, const char *path);

/* A file that others can follow as it grows. What it replaces is put back if the work fails, though not if a signal
 * ends it. */
Output *ingot_output_open_live(Context *context, const char *path);

/* From now on a live file stays, whatever becomes of the work. */
void ingot_output_keep(Output *output);

/* From now on a failed write is reported only by the commit, so that the work can first finish what matters more. */
void ingot_output_postpone_failure(Output *output);

void ingot_output_write(Context *context, Output *output, const void *bytes, size_t size);
void ingot_output_commit(Context *context, Output *output);

#endif
