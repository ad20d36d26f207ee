/* Sound as rows: a WAV file, or a folder of them, cut into windows. */
#ifndef INGOT_CLI_RECORDINGS_H
#define INGOT_CLI_RECORDINGS_H

#include "cli/dataset.h"

typedef struct {
  const char *path;
  Sound sound;
} Take;

/* What the first field of sound was read from, which the other fields must match. It starts as all zeros. */
typedef struct {
  const char *path;
  LIST(Take) takes;
} Recordings;

/* The WAV files in a folder, sorted by name. */
NameList ingot_find_recordings(Context *context, const char *folder);

/* The windows of one file. */
Array ingot_read_recording(Job *job, Dataset *dataset, Recordings *first, const Array *file, const Field *field);

/* The windows of a folder's files, of which there is at least one, one file after another. */
Array ingot_read_recordings(Job *job, Dataset *dataset, Recordings *first, const char *folder, NameList paths,
                            const Field *field);

#endif
