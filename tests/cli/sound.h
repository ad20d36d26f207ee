/* WAV files of floats, for the tests of sound. */
#ifndef INGOT_TESTS_CLI_SOUND_H
#define INGOT_TESTS_CLI_SOUND_H

#include "cli/harness.h"
#include "data/sound.h"

#include <stdio.h>

static inline void write_sound(const char *path, int rate, const float *samples, int count) {
  unsigned char header[WAV_HEADER_BYTES];
  assert_true(ingot_write_wav_header(header, &(Sound){rate, 1, count}));
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(header, sizeof header, 1, file), 1);
  assert_int_equal(fwrite(samples, sizeof *samples, (size_t)count, file), count);
  assert_int_equal(fclose(file), 0);
}

/* The last `count` floats of any file. */
static inline void read_last_floats(const char *path, float *samples, int count) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  assert_int_equal(fseek(file, -(long)sizeof *samples * count, SEEK_END), 0);
  assert_int_equal(fread(samples, sizeof *samples, (size_t)count, file), count);
  fclose(file);
}

#endif
