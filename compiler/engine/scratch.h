/* Private folders for the C compiler to work in. One that a killed run leaves is removed by the next run. */
#ifndef INGOT_ENGINE_SCRATCH_H
#define INGOT_ENGINE_SCRATCH_H

#include "base/context.h"

typedef struct {
  const char *path;
  int lock; /* tells other runs that the folder is in use */
} Scratch;

/* $TMPDIR, or /tmp. */
const char *ingot_temporary_folder(void);

/* Makes a folder in `parent`, or returns false with the cause in errno. */
bool ingot_scratch_open(Scratch *scratch, Context *context, const char *parent);
void ingot_scratch_close(Scratch *scratch);

/* Removes a folder that holds only files. */
void ingot_remove_folder(const char *path);

#endif
