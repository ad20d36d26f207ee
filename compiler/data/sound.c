/* Reads sound with libsndfile, which is loaded on first use because its codecs would slow the start of every command.
 */
#include "data/sound.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <sndfile.h>
#include <stdio.h>
#include <string.h>

#ifdef __APPLE__
#define LIBRARY "libsndfile.1.dylib"
#else
#define LIBRARY "libsndfile.so.1"
#endif

typedef struct {
  Context *context;
  const Array *file;
  sf_count_t position;
  SNDFILE *handle;
  SNDFILE *(*open)(SF_VIRTUAL_IO *, int, SF_INFO *, void *);
  sf_count_t (*read)(SNDFILE *, float *, sf_count_t);
  const char *(*explain)(SNDFILE *);
  int (*close)(SNDFILE *);
  Sound sound;
  float *samples;
} Reader;

bool ingot_is_sound(const Array *file) {
  return file->rows >= 12 && *file->bytes == 'R' && !memcmp(file->bytes + 8, "WAVE", 4) &&
         (!memcmp(file->bytes, "RIFF", 4) || !memcmp(file->bytes, "RIFX", 4) || !memcmp(file->bytes, "RF64", 4));
}

bool ingot_sound_layout(const Shape *row, int channels, SoundLayout *layout) {
  Shape axes = {0, {1, 1}};
  for (int axis = 0; axis < row->rank; axis++)
    if (row->extent[axis] > 1) axes.extent[axes.rank++] = row->extent[axis];
  int64_t wanted = channels ? channels : ingot_min(axes.extent[0], axes.extent[1]);
  bool planar = axes.extent[1] != wanted;
  *layout = (SoundLayout){axes.extent[planar], (int)wanted, planar};
  return axes.rank <= 2 && axes.extent[!planar] == wanted;
}

static sf_count_t file_length(void *reader) {
  return ((Reader *)reader)->file->rows;
}

static sf_count_t file_tell(void *reader) {
  return ((Reader *)reader)->position;
}

static sf_count_t file_seek(sf_count_t offset, int origin, void *argument) {
  Reader *reader = argument;
  sf_count_t base = origin == SEEK_END ? reader->file->rows : origin == SEEK_CUR ? reader->position : 0;
  if (__builtin_add_overflow(base, offset, &offset) || offset < 0) return -1;
  return reader->position = offset;
}

static sf_count_t file_read(void *bytes, sf_count_t count, void *argument) {
  Reader *reader = argument;
  count = ingot_min(count, reader->file->rows - reader->position);
  if (count <= 0) return 0;
  memcpy(bytes, reader->file->bytes + reader->position, (size_t)count);
  reader->position += count;
  return count;
}

static void bind_function(const Reader *reader, void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  if (!address)
    ingot_fail(reader->context, "%s: reading WAV needs " LIBRARY " (Debian's libsndfile1)", reader->file->name);
  memcpy(function, &address, sizeof address);
}

static void open_sound(Reader *reader) {
  void *library = dlopen(LIBRARY, RTLD_LAZY);
  if (!library)
    ingot_fail(reader->context, "%s: reading WAV needs " LIBRARY " (Debian's libsndfile1): %s", reader->file->name,
               dlerror());
  bind_function(reader, library, "sf_open_virtual", &reader->open);
  bind_function(reader, library, "sf_readf_float", &reader->read);
  bind_function(reader, library, "sf_strerror", &reader->explain);
  bind_function(reader, library, "sf_close", &reader->close);
  SF_INFO info = {0};
  SF_VIRTUAL_IO functions = {file_length, file_seek, file_read, NULL, file_tell};
  reader->handle = reader->open(&functions, SFM_READ, &info, reader);
  if (!reader->handle)
    ingot_fail(reader->context, "%s: cannot read the WAV file: %s", reader->file->name, reader->explain(NULL));
  if (info.frames < 0 || info.frames > (int64_t)(UNPACKED_LIMIT / sizeof(float)) / info.channels)
    ingot_fail(reader->context, "%s: it comes to more than %zu GiB", reader->file->name, UNPACKED_LIMIT >> 30);
  reader->sound = (Sound){info.samplerate, info.channels, info.frames};
}

static uint64_t number_at(const Array *file, int64_t offset, int size) {
  bool is_big_endian = file->bytes[3] == 'X';
  uint64_t number = 0;
  for (int i = 0; i < size; i++)
    number = number << 8 | file->bytes[offset + (is_big_endian ? i : size - 1 - i)];
  return number;
}

/* A program that writes to a pipe cannot know the size, and puts about 2 or 4 GiB. */
static bool is_placeholder(uint64_t size) {
  return (size >= 0x7FFF0000 && size <= 0x80000000) || size >= 0xFFFF0000;
}

/* libsndfile shortens the sound to what the file holds, and does not say so. */
static void require_whole(Context *context, const Array *file) {
  uint64_t long_size = 0; /* RF64's */
  for (int64_t chunk = 12; chunk + 8 <= file->rows;) {
    uint64_t size = number_at(file, chunk + 4, 4), left = (uint64_t)(file->rows - chunk - 8);
    if (!memcmp(file->bytes + chunk, "ds64", 4) && left >= 16) long_size = number_at(file, chunk + 16, 8);
    if (!memcmp(file->bytes + chunk, "data", 4)) {
      if (is_placeholder(size)) size = long_size;
      if (size <= left) return;
      ingot_fail(context, "%s: the WAV file is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes of sound",
                 file->name, left, size);
    }
    chunk += (int64_t)(8 + size + size % 2);
  }
}

static void read_samples(void *argument) {
  Reader *reader = argument;
  const Sound *sound = &reader->sound;
  require_whole(reader->context, reader->file);
  open_sound(reader);
  if (!sound->frames) ingot_fail(reader->context, "%s: the WAV file has no samples", reader->file->name);
  reader->samples = NEW(reader->context, float, sound->frames * sound->channels);
  if (reader->read(reader->handle, reader->samples, sound->frames) != sound->frames)
    ingot_fail(reader->context, "%s: the WAV file is damaged or truncated", reader->file->name);
  for (int64_t i = 0; i < sound->frames * sound->channels; i++)
    if (!isfinite(reader->samples[i]))
      ingot_fail(reader->context, "%s: sample %" PRId64 " is not a finite number", reader->file->name,
                 i / sound->channels);
}

const float *ingot_sound_read(Context *context, const Array *file, Sound *sound) {
  Reader reader = {.context = context, .file = file};
  bool read = ingot_try(context, read_samples, &reader);
  if (reader.handle) reader.close(reader.handle);
  *sound = reader.sound;
  if (read) return reader.samples;
  ingot_error error = context->error;
  ingot_fail(context, "%s", error.message);
}

static unsigned char *put_number(unsigned char *bytes, int64_t number, int size) {
  for (int i = 0; i < size; i++)
    *bytes++ = (unsigned char)(number >> 8 * i);
  return bytes;
}

static unsigned char *put_chunk(unsigned char *bytes, const char *tags, int64_t size) {
  for (; *tags; tags++)
    *bytes++ = (unsigned char)*tags;
  return put_number(bytes, size, 4);
}

/* The sizes are known beforehand, so the file can go to a pipe, which libsndfile would refuse. */
bool ingot_write_wav_header(unsigned char bytes[WAV_HEADER_BYTES], const Sound *sound) {
  enum { FORMAT_FLOAT = 3 };
  int64_t frame = 4 * (int64_t)sound->channels, data = sound->frames * frame;
  unsigned char *at = put_chunk(bytes, "RIFF", WAV_HEADER_BYTES - 8 + data);
  at = put_chunk(at, "WAVEfmt ", 18);
  at = put_number(at, FORMAT_FLOAT, 2);
  at = put_number(at, sound->channels, 2);
  at = put_number(at, sound->rate, 4);
  at = put_number(at, sound->rate * frame, 4);
  at = put_number(at, frame, 2);
  at = put_number(at, 32, 2); /* bits in a sample */
  at = put_number(at, 0, 2);  /* bytes of extension */
  at = put_number(put_chunk(at, "fact", 4), sound->frames, 4);
  put_chunk(at, "data", data);
  return frame <= UINT16_MAX && data <= UINT32_MAX - WAV_HEADER_BYTES;
}
