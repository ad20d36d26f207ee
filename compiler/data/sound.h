/* WAV files. */
#ifndef INGOT_DATA_SOUND_H
#define INGOT_DATA_SOUND_H

#include "data/array.h"

enum { WAV_HEADER_BYTES = 58 };

typedef struct {
  int rate, channels;
  int64_t frames;
} Sound;

/* How a row holds a window of sound. */
typedef struct {
  int64_t frames;
  int channels;
  bool planar; /* [channels, time] rather than [time, channels] */
} SoundLayout;

bool ingot_is_sound(const Array *file);

/* Reads a row's shape, less its axes of size 1, as [time], or as time and channels in either order. With `channels` 0,
 * they are the shorter axis. Returns false if the shape is none of those. */
bool ingot_sound_layout(const Shape *row, int channels, SoundLayout *layout);

/* The samples, from -1 to 1, with the channels of each frame together. The context owns them, and takes the errors. */
const float *ingot_sound_read(Context *context, const Array *file, Sound *sound);

/* Fills in what precedes the frames of a file of little-endian floats. Returns false if they are too many for one. */
bool ingot_write_wav_header(unsigned char bytes[WAV_HEADER_BYTES], const Sound *sound);

#endif
