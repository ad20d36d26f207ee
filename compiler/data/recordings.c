/* Cuts sound into windows, and checks that the fields' files belong together. The windows of a row all end at the same
 * moment, and the next row is later by the shortest of them, so that no field misses a sample. */
#include "data/recordings.h"

#include "base/path.h"
#include "data/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool ingot_is_named_as_sound(const char *name) {
  static const char *const extensions[] = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif",  ".aiff", ".aifc",
                                           ".caf", ".au",   ".mp3", ".m4a",  ".aac", ".ogg",  ".opus", ".wma"};
  for (int i = 0; i < COUNT_OF(extensions); i++)
    if (ingot_has_extension(name, extensions[i])) return true;
  return false;
}

NameList ingot_find_recordings(Context *context, const char *folder) {
  NameList names = ingot_list_folder(context, folder), paths = {0};
  for (int i = 0; i < names.count; i++)
    if (ingot_is_named_as_sound(names.items[i])) PUSH(context, paths, ingot_path_in(context, folder, names.items[i]));
  return paths;
}

static const Entry *stream_of(const Reader *reader) {
  const Entry *entry = reader->entry->evaluation ? reader->entry->evaluation : reader->entry;
  return (entry->base ? entry->base : entry)->stream;
}

int64_t ingot_output_frames(const Reader *reader, const Field *output, int64_t frames) {
  const Entry *stream = stream_of(reader);
  return stream ? ingot_field_steps(stream, &stream->outputs.items[output - reader->entry->outputs.items], frames)
                : frames;
}

static SoundLayout find_layout(Reader *reader, int port, const Take *take) {
  const Shape *row = &ingot_field_at(reader->entry, port)->row;
  int channels = take->sound.channels;
  SoundLayout layout;
  if (!ingot_sound_layout(row, channels, &layout))
    ingot_fail(reader->context, "%s: it has %d channel%s but the model needs %s, which is not [time, %d] or [%d, time]",
               take->path, channels, channels == 1 ? "" : "s", ingot_shape_text(reader->context, row), channels,
               channels);
  const Entry *stream = stream_of(reader);
  if (channels > 1 && layout.frames == channels && stream && port < stream->inputs.count &&
      stream->inputs.items[port].time_axis == row->rank - 1)
    ingot_fail(reader->context,
               "%s: a window of %s is read with time first, but the stream has it last; make it longer", take->path,
               ingot_shape_text(reader->context, row));
  return layout;
}

/* Adds to the last track. */
static void add_take(Reader *reader, TrackList *tracks, const Array *file) {
  Context *context = reader->context;
  Track *track = &tracks->items[tracks->count - 1];
  Take take = {.path = file->name};
  take.samples = ingot_sound_read(context, file, &take.sound);
  track->layout = find_layout(reader, track->port, &take);
  PUSH(context, track->takes, take);
  const Take *first = tracks->items[0].takes.items, *twin = first + track->takes.count - 1, *own = track->takes.items;
  if (take.sound.rate != first->sound.rate)
    ingot_fail(context, "%s: its sample rate is %d Hz but that of %s is %d Hz; resample one of them", take.path,
               take.sound.rate, first->path, first->sound.rate);
  int *trained_rate = &reader->description->provenance->sample_rate;
  if (*trained_rate && take.sound.rate != *trained_rate)
    ingot_fail(context, "%s: its sample rate is %d Hz, but the model is trained at %d Hz; resample it", take.path,
               take.sound.rate, *trained_rate);
  *trained_rate = take.sound.rate;
  if (take.sound.channels != own->sound.channels)
    ingot_fail(context, "%s: it has %d channels but %s has %d", take.path, take.sound.channels, own->path,
               own->sound.channels);
  if (take.sound.frames != twin->sound.frames)
    ingot_fail(context, "%s: it has %" PRId64 " samples but %s has %" PRId64 "; trim them to one length", take.path,
               take.sound.frames, twin->path, twin->sound.frames);
}

static void add_track(Reader *reader, TrackList *tracks, int port, const char *path, int count) {
  if (tracks->count && count != tracks->items[0].takes.count)
    ingot_fail(reader->context, "%s: it has %d recording%s but %s has %d", path, count, count == 1 ? "" : "s",
               tracks->items[0].path, tracks->items[0].takes.count);
  PUSH(reader->context, *tracks, (Track){.port = port, .path = path});
}

void ingot_read_recording(Reader *reader, TrackList *tracks, int port, const Array *file) {
  add_track(reader, tracks, port, file->name, 1);
  add_take(reader, tracks, file);
}

static void close_array(void *array) {
  ingot_array_close(array);
}

void ingot_read_recordings(Reader *reader, TrackList *tracks, int port, const char *folder, NameList paths,
                           bool are_clips) {
  Context *context = reader->context;
  add_track(reader, tracks, port, folder, paths.count);
  tracks->items[tracks->count - 1].are_clips = are_clips;
  Array *file = NEW(context, Array, 1);
  ingot_defer(reader->context, close_array, file);
  for (int i = 0; i < paths.count; i++) {
    const char *twin = tracks->count > 1 ? tracks->items[0].takes.items[i].path : paths.items[i];
    if (strcmp(ingot_file_name(paths.items[i]), ingot_file_name(twin)) != 0)
      ingot_fail(context, "%s: its place in the folder pairs it with %s; give the files of a pair one name",
                 paths.items[i], twin);
    ingot_require(reader->context, ingot_bytes_open(file, paths.items[i], &reader->context->error));
    if (!ingot_is_sound(file)) ingot_fail(context, "%s: not a WAV file; convert it, or move it away", paths.items[i]);
    add_take(reader, tracks, file);
    ingot_array_close(file);
  }
}

/* An axis as long as the input's window is time. Failing that, one as long as the input has channels is those. */
SoundLayout ingot_output_layout(Reader *reader, const Dataset *dataset, const Field *output, const char *path) {
  const Shape *row = &output->row;
  int64_t size = ingot_shape_size(row),
          window = ingot_max(ingot_output_frames(reader, output, dataset->window_frames), 1);
  SoundLayout layout;
  if (size % window == 0 && ingot_sound_layout(row, (int)(size / window), &layout)) return layout;
  bool is_scores = ingot_find_classifier(reader->entry).output == output - reader->entry->outputs.items;
  bool fits = ingot_sound_layout(row, dataset->sound.channels, &layout) || ingot_sound_layout(row, 0, &layout);
  if (is_scores || !fits || layout.frames > window)
    ingot_fail(reader->context, "%s: the output %s is not a sound of up to %" PRId64 " samples, the input's window",
               path, ingot_shape_text(reader->context, row), window);
  return layout;
}

/* The input samples that an output's window stands for. */
static int64_t output_span(Reader *reader, const Dataset *dataset, const Field *output, const char *path) {
  int64_t frames = ingot_output_layout(reader, dataset, output, path).frames;
  const Entry *stream = stream_of(reader);
  if (!stream) return frames;
  int64_t hop = stream->pace.hop, per_hop = ingot_output_frames(reader, output, hop);
  if (dataset->sound.rate * per_hop % hop || dataset->sound.rate * per_hop / hop > INT32_MAX || frames * hop % per_hop)
    ingot_fail(reader->context,
               "%s: %" PRId64 " samples for each %" PRId64 " of the input make no whole rate or window; write .npy",
               path, per_hop, hop);
  return frames * hop / per_hop;
}

/* A shorter window is taken to end with the input's, which it does not if the net leaves the last samples over. */
static void check_alignment(const Reader *reader, const TrackList *tracks, const Dataset *dataset) {
  const Entry *stream = stream_of(reader);
  if (!stream) return;
  const Track *last = &tracks->items[tracks->count - 1];
  if (!stream->pace.keeps_rate && stream->outputs.count == 1 && last != tracks->items &&
      last->port >= reader->entry->inputs.count)
    ingot_fail(reader->context, "%s: the net changes the rate, so a sound at the input's cannot be its target",
               last->path);
  int64_t window = dataset->window_frames, hop = stream->pace.hop;
  if (dataset->hop_frames < window && window % hop)
    ingot_fail(reader->context,
               "%s: the net takes %" PRId64 " samples at a time, so its output does not line up with a row of %" PRId64
               "; give the input %" PRId64,
               reader->description->file, hop, window, ingot_ceil_div(window, hop) * hop);
}

static void plan_windows(Reader *reader, const TrackList *tracks, Dataset *dataset) {
  const Description *description = reader->description;
  dataset->sound = tracks->items[0].takes.items[0].sound;
  dataset->hop_frames = INT64_MAX;
  for (const Track *track = tracks->items; track < tracks->items + tracks->count; track++) {
    int64_t frames = track->layout.frames;
    if (tracks->items[0].port < reader->entry->inputs.count && track->port >= reader->entry->inputs.count &&
        frames > dataset->window_frames)
      ingot_fail(reader->context, "%s: the target's window has %" PRId64 " samples, more than the input's %" PRId64,
                 track->path, frames, dataset->window_frames);
    dataset->window_frames = ingot_max(dataset->window_frames, frames);
    dataset->hop_frames = ingot_min(dataset->hop_frames, frames);
  }
  const FieldList *outputs = &reader->entry->outputs;
  const char **paths = reader->options.sound_paths;
  for (int i = 0; paths && i < outputs->count; i++)
    if (paths[i])
      dataset->hop_frames = ingot_min(dataset->hop_frames, output_span(reader, dataset, &outputs->items[i], paths[i]));
  check_alignment(reader, tracks, dataset);
  int64_t shortest = dataset->hop_frames;
  if (reader->options.hop && dataset->trains) dataset->hop_frames = reader->options.hop;
  if (!tracks->items[0].are_clips)
    dataset->overlap_rows =
        ingot_ceil_div(shortest, dataset->hop_frames) - 1 + (dataset->trains && reader->options.random_windows);
  if (dataset->trains && reader->entry->reset && (reader->options.hop || reader->options.random_windows))
    ingot_misuse(reader->context,
                 "the model carries state from each window to the next, so it takes no --hop or --random-windows");
  if (dataset->trains && reader->entry->reset && dataset->hop_frames < dataset->window_frames)
    ingot_fail(reader->context,
               "%s: windows of %" PRId64 " and %" PRId64 " samples overlap, so state cannot be carried from one to the "
               "next; give the fields one length",
               description->file, dataset->window_frames, dataset->hop_frames);
}

/* Silence at both ends gives every sample a place among the last `hop_frames` of a window. */
static Take pad(Context *context, const Dataset *dataset, Take take) {
  int64_t lead = dataset->window_frames - dataset->hop_frames, channels = take.sound.channels;
  int64_t frames = lead + ingot_ceil_div(take.sound.frames, dataset->hop_frames) * dataset->hop_frames;
  float *samples = NEW(context, float, frames *channels);
  memcpy(samples + lead * channels, take.samples, (size_t)(take.sound.frames * channels) * sizeof *samples);
  take.samples = samples;
  take.sound.frames = frames;
  return take;
}

/* Leaves the samples of the inputs and of the targets that belong together. */
static Take line_up(const Reader *reader, const Track *track, Take take) {
  int64_t offset = llabs(reader->options.offset);
  if (offset >= take.sound.frames)
    ingot_fail(reader->context, "%s: --offset leaves none of its %" PRId64 " samples", take.path, take.sound.frames);
  bool is_late = (track->port >= reader->entry->inputs.count) == (reader->options.offset > 0);
  take.samples += is_late ? offset * take.sound.channels : 0;
  take.sound.frames -= offset;
  return take;
}

/* A clip that is too short ends in silence. */
static Take lengthen(Context *context, const Dataset *dataset, Take take) {
  if (take.sound.frames >= dataset->window_frames) return take;
  float *samples = NEW(context, float, dataset->window_frames *take.sound.channels);
  if (take.sound.frames)
    memcpy(samples, take.samples, (size_t)(take.sound.frames * take.sound.channels) * sizeof *samples);
  take.samples = samples;
  take.sound.frames = dataset->window_frames;
  return take;
}

static int64_t count_windows(Context *context, const Dataset *dataset, const Track *track, const Take *take) {
  if (take->sound.frames < dataset->window_frames)
    ingot_fail(context, "%s: it has %" PRId64 " samples but one row of the model needs %" PRId64, take->path,
               take->sound.frames, dataset->window_frames);
  return track->are_clips ? 1 : (take->sound.frames - dataset->window_frames) / dataset->hop_frames + 1;
}

static Array windows_of(Reader *reader, const Dataset *dataset, const Track *track) {
  Context *context = reader->context;
  const SoundLayout *layout = &track->layout;
  const Take *end = track->takes.items + track->takes.count;
  Array array = {.name = track->path,
                 .element = ELEMENT_F32,
                 .row = ingot_field_at(reader->entry, track->port)->row,
                 .planes = layout->planar ? layout->channels : 1};
  for (const Take *take = track->takes.items; take < end; take++)
    array.rows += count_windows(context, dataset, track, take);
  array.windows = NEW(context, const float *, array.rows);
  Slides *slides = dataset->slides;
  if (slides) {
    *slides = (Slides){NEW(context, int64_t, array.rows), NEW(context, int64_t, array.rows), slides->channels};
    slides->channels[track->port] = layout->channels;
  }
  int64_t row = 0;
  for (const Take *take = track->takes.items; take < end; take++)
    for (int64_t i = 0, count = count_windows(context, dataset, track, take); i < count; i++, row++) {
      int64_t stop = dataset->window_frames + i * dataset->hop_frames;
      array.windows[row] = take->samples + (stop - layout->frames) * layout->channels;
      if (slides) slides->room[row] = i + 1 < count ? dataset->hop_frames - 1 : take->sound.frames - stop;
    }
  return array;
}

static void check_window_options(const Reader *reader, const TrackList *tracks, const Dataset *dataset) {
  const DataOptions *options = &reader->options;
  if ((options->hop || options->random_windows) && !tracks->count && dataset->trains)
    ingot_misuse(reader->context, "--hop and --random-windows are for WAV files");
  if (options->hop && dataset->trains && tracks->items[0].are_clips)
    ingot_misuse(reader->context, "a clip is one row, so a folder of them takes no --hop");
  int inputs = reader->entry->inputs.count;
  if (options->offset &&
      (!tracks->count || tracks->items[0].port >= inputs || tracks->items[tracks->count - 1].port < inputs))
    ingot_misuse(reader->context, "--offset needs WAV files as --input and as --target, which a step does not take");
}

/* With targets there is no padding, so that no loss sees any. */
void ingot_cut_windows(Reader *reader, const TrackList *tracks, Dataset *dataset) {
  Context *context = reader->context;
  check_window_options(reader, tracks, dataset);
  if (!tracks->count) return;
  plan_windows(reader, tracks, dataset);
  if (dataset->trains && reader->options.random_windows)
    dataset->slides =
        ingot_duplicate(context, &(Slides){.channels = NEW(context, int, dataset->count)}, 1, sizeof(Slides));
  for (Track *track = tracks->items; track < tracks->items + tracks->count; track++) {
    for (Take *take = track->takes.items; take < track->takes.items + track->takes.count; take++) {
      if (reader->options.offset) *take = line_up(reader, track, *take);
      if (track->are_clips)
        *take = lengthen(context, dataset, *take);
      else if (dataset->is_padded)
        *take = pad(context, dataset, *take);
    }
    dataset->arrays[track->port] = windows_of(reader, dataset, track);
  }
}
