/* Cuts sound into windows, and checks that the fields' files belong together. */
#include "cli/recordings.h"

#include "base/path.h"
#include "data/image.h"

#include <inttypes.h>
#include <string.h>

NameList ingot_find_recordings(Context *context, const char *folder) {
  NameList names = ingot_list_folder(context, folder), paths = {0};
  for (int i = 0; i < names.count; i++)
    if (ingot_has_extension(names.items[i], ".wav"))
      PUSH(context, paths, ingot_path_in(context, folder, names.items[i]));
  return paths;
}

static bool has_targets(const Job *job, const Dataset *dataset) {
  return dataset->count > job->description->inputs.count;
}

/* With targets, a last window that the sound does not fill is left out, so that no loss sees its padding. */
static Array read_take(Job *job, Dataset *dataset, Recordings *first, int index, const Array *file,
                       const Field *field) {
  Context *context = job->context;
  Sound sound;
  Array windows = ingot_sound_read(context, file, &field->row, &sound);
  int64_t frames = ingot_shape_size(&field->row) / sound.channels;
  bool is_square = frames > 1 && frames == sound.channels;
  if (is_square && field == job->description->inputs.items && job->description->stream.axis == field->row.rank)
    ingot_fail(context, "%s: a window of %s is read with time first, but the stream has it last; make it longer",
               file->name, ingot_shape_text(context, &field->row));
  if (!first->takes.count) {
    dataset->sound = sound;
    dataset->window_frames = frames;
  }
  if (index == first->takes.count) PUSH(context, first->takes, (Take){file->name, sound});
  const Take *twin = &first->takes.items[index];
  if (sound.rate != dataset->sound.rate)
    ingot_fail(context, "%s: its sample rate is %d Hz but that of %s is %d Hz; resample one of them", file->name,
               sound.rate, first->takes.items[0].path, dataset->sound.rate);
  if (sound.frames != twin->sound.frames)
    ingot_fail(context, "%s: it has %" PRId64 " samples but %s has %" PRId64 "; trim them to one length", file->name,
               sound.frames, twin->path, twin->sound.frames);
  if (!has_targets(job, dataset)) return windows;
  windows.rows = sound.frames / frames;
  if (!windows.rows)
    ingot_fail(context, "%s: it has %" PRId64 " samples but one row of the model needs %" PRId64, file->name,
               sound.frames, frames);
  return windows;
}

static void check_take_count(Job *job, Recordings *first, const char *path, int count) {
  if (!first->path)
    first->path = path;
  else if (count != first->takes.count)
    ingot_fail(job->context, "%s: it has %d recording%s but %s has %d", path, count, count == 1 ? "" : "s", first->path,
               first->takes.count);
}

Array ingot_read_recording(Job *job, Dataset *dataset, Recordings *first, const Array *file, const Field *field) {
  check_take_count(job, first, file->name, 1);
  return read_take(job, dataset, first, 0, file, field);
}

static void close_array(void *array) {
  ingot_array_close(array);
}

static Array join(Context *context, const char *name, const Array *parts, int count) {
  Array whole = {.name = name, .element = ELEMENT_F32, .row = parts->row};
  size_t row_bytes = (size_t)ingot_shape_size(&whole.row) * sizeof(float);
  for (int i = 0; i < count; i++)
    whole.rows += parts[i].rows;
  unsigned char *bytes = ingot_allocate(context, (size_t)whole.rows, row_bytes);
  whole.bytes = bytes;
  for (int i = 0; i < count; bytes += (size_t)parts[i++].rows * row_bytes)
    memcpy(bytes, parts[i].bytes, (size_t)parts[i].rows * row_bytes);
  return whole;
}

Array ingot_read_recordings(Job *job, Dataset *dataset, Recordings *first, const char *folder, NameList paths,
                            const Field *field) {
  Context *context = job->context;
  if (!has_targets(job, dataset))
    ingot_fail(context, "%s: without targets, sound is read one file at a time; name one, such as %s", folder,
               paths.items[0]);
  check_take_count(job, first, folder, paths.count);
  Array *parts = NEW(context, Array, paths.count), *file = NEW(context, Array, 1);
  ingot_job_defer(job, close_array, file);
  for (int i = 0; i < paths.count; i++) {
    if (i < first->takes.count &&
        strcmp(ingot_file_name(paths.items[i]), ingot_file_name(first->takes.items[i].path)) != 0)
      ingot_fail(context, "%s: its place in the folder pairs it with %s; give the files of a pair one name",
                 paths.items[i], first->takes.items[i].path);
    ingot_job_require(job, ingot_bytes_open(file, paths.items[i], &job->error));
    if (!ingot_is_sound(file)) ingot_fail(context, "%s: not a WAV file", paths.items[i]);
    parts[i] = read_take(job, dataset, first, i, file, field);
    ingot_array_close(file);
  }
  return join(context, folder, parts, paths.count);
}
