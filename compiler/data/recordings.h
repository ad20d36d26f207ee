/* Sound as rows: a WAV file, or a folder of them, cut into windows. */
#ifndef INGOT_DATA_RECORDINGS_H
#define INGOT_DATA_RECORDINGS_H

#include "data/dataset.h"

typedef struct {
  const char *path;
  Sound sound;
  const float *samples;
} Take;

/* The sound of one port. */
typedef struct {
  int port;
  const char *path; /* of the file or the folder */
  SoundLayout layout;
  LIST(Take) takes;
  bool are_clips; /* each is one row, whatever its length */
} Track;

typedef LIST(Track) TrackList;

/* Whether the name is that of a sound, in WAV or in another format. */
bool ingot_is_named_as_sound(const char *name);

/* The files in a folder that are named so, sorted by name. */
NameList ingot_find_recordings(Context *context, const char *folder);

/* Each adds a track, which must match the first. A folder has at least one file. */
void ingot_read_recording(Reader *reader, TrackList *tracks, int port, const Array *file);
void ingot_read_recordings(Reader *reader, TrackList *tracks, int port, const char *folder, NameList paths,
                           bool are_clips);

/* Fills in the array of each track's port, and what the dataset says of sound. */
void ingot_cut_windows(Reader *reader, const TrackList *tracks, Dataset *dataset);

/* How an output that is written to the WAV file `path` holds its sound. Fails if it holds none. */
SoundLayout ingot_output_layout(Reader *reader, const Dataset *dataset, const Field *output, const char *path);

/* The samples that an output has for some of the input's: as many, unless a stream changes the rate. */
int64_t ingot_output_frames(const Reader *reader, const Field *output, int64_t frames);

#endif
