/* Decides which file serves each port, and reads it by its format. A target may come from the file of an input: as its
 * columns, one of its arrays, its folders' names, or its next tokens. */
#include "data/sources.h"

#include "base/path.h"
#include "data/archive.h"
#include "data/columns.h"
#include "data/folder_labels.h"
#include "data/formats.h"
#include "data/image.h"
#include "data/number_list.h"
#include "data/plain_text.h"
#include "data/recordings.h"
#include "data/tokens.h"

#include <inttypes.h>
#include <string.h>

typedef enum {
  FORMAT_ARRAY,
  FORMAT_ARCHIVE,
  FORMAT_IMAGE,
  FORMAT_FOLDER,
  FORMAT_SOUND,
  FORMAT_RECORDINGS,
  FORMAT_CLIPS,
  FORMAT_TEXT,
  FORMAT_TABLE,
  FORMAT_NUMBERS /* on the command line: the same for every row */
} Format;

typedef struct {
  const char *path;
  Format format;
  Array file; /* its bytes; for FORMAT_ARRAY, the array */
  NameList members;
  ClassFolder folder;
  NameList takes; /* the files of FORMAT_RECORDINGS */
  Table *table;
} Source;

typedef struct {
  Source *source;
  const char *part; /* the columns or the member that the command line names, or NULL */
} Choice;

typedef struct {
  Reader *reader;
  Dataset *dataset;
  Choice *choices; /* by port */
  TrackList tracks;
} Reading;

static void close_array(void *array) {
  ingot_array_close(array);
}

/* `has_parts` says that the command line takes several fields or named parts from the file, which a text cannot give.
 */
static Format find_format(Reader *reader, const Source *source, int port, bool has_parts) {
  const Array *file = &source->file;
  const Field *field = ingot_field_at(reader->entry, port);
  if (ingot_is_npy(file->bytes, (size_t)file->rows) || ingot_is_idx(file->bytes, (size_t)file->rows))
    return FORMAT_ARRAY;
  if (ingot_is_archive(file)) return FORMAT_ARCHIVE;
  if (ingot_is_image(file)) return FORMAT_IMAGE;
  if (ingot_is_sound(file)) return FORMAT_SOUND;
  if (ingot_is_named_as_image(source->path) && field->storage != INGOT_I32)
    return FORMAT_IMAGE; /* to be refused as one */
  bool takes_tokens = port < reader->entry->inputs.count && field->storage == INGOT_I32 && !has_parts;
  return takes_tokens && ingot_is_plain_text(reader, file, field) ? FORMAT_TEXT : FORMAT_TABLE;
}

/* Sounds are clips if they lie in folders of their own, or if a classifier is run on them. */
static void open_folder(const Reading *reading, Source *source, int port) {
  Reader *reader = reading->reader;
  source->folder = ingot_image_folder(reader->context, source->path);
  source->takes = ingot_find_recordings(reader->context, source->path);
  source->format = source->takes.count > source->folder.paths.count ? FORMAT_RECORDINGS : FORMAT_FOLDER;
  ClassFolder clips = ingot_class_folder(reader->context, source->path, "clip", ingot_is_named_as_sound);
  bool classifies = reading->dataset->is_padded && ingot_find_classifier(reader->entry).output >= 0;
  if (clips.paths.count > source->folder.paths.count && (!source->takes.count || classifies) &&
      (port < reader->entry->inputs.count || ingot_field_at(reader->entry, port)->classes)) {
    source->folder = clips;
    source->format = FORMAT_CLIPS;
  }
  if (!source->takes.count && !source->folder.paths.count)
    ingot_fail(reader->context, "%s: the folder has no images, and no .wav files at its top", source->path);
}

static Source *open_source(Reading *reading, const char *path, int port, bool has_parts) {
  Reader *reader = reading->reader;
  for (int i = 0; i < port; i++)
    if (!strcmp(reading->choices[i].source->path, path)) return reading->choices[i].source;
  Source *source = NEW(reader->context, Source, 1);
  source->path = path;
  if (ingot_field_at(reader->entry, port)->is_per_call && !ingot_exists(path) && ingot_is_number_list(path)) {
    source->format = FORMAT_NUMBERS;
    return source;
  }
  if (ingot_is_folder(path)) {
    open_folder(reading, source, port);
    return source;
  }
  ingot_defer(reader->context, close_array, &source->file);
  ingot_require(reader->context, ingot_bytes_open(&source->file, path, &reader->context->error));
  if (!source->file.rows) ingot_fail(reader->context, "%s: the file is empty", path);
  source->format = find_format(reader, source, port, has_parts);
  Array bytes = source->file;
  if (source->format == FORMAT_ARRAY)
    ingot_require(reader->context, ingot_array_adopt(&source->file, &bytes, &reader->context->error));
  if (source->format == FORMAT_ARCHIVE) source->members = ingot_archive_names(reader->context, &source->file);
  if (source->format == FORMAT_TABLE)
    source->table = ingot_open_table(reader, &source->file, ingot_field_at(reader->entry, port));
  return source;
}

/* FILE, or FILE:PART. */
static Choice choose_file(Reading *reading, const char *value, int port) {
  FilePart file = ingot_file_part(reading->reader->context, value);
  Choice choice = {open_source(reading, file.path, port, file.part != NULL), file.part};
  if (file.part && choice.source->format != FORMAT_ARCHIVE && choice.source->format != FORMAT_TABLE)
    ingot_fail(reading->reader->context, "%s: it has no named parts, so it cannot give '%s'", file.path, file.part);
  return choice;
}

/* That of the first input which has rows of its own. */
static Source *leading_source(const Reading *reading) {
  int port = 0;
  while (port + 1 < reading->reader->entry->inputs.count && reading->choices[port].source->format == FORMAT_NUMBERS)
    port++;
  return reading->choices[port].source;
}

static const char *option_for(const Reader *reader, bool is_input) {
  if (reader->options.is_validation) return is_input ? "--validation-input" : "--validation-target";
  return is_input ? "--input" : "--target";
}

static _Noreturn void ask_for_file(Reader *reader, int port) {
  const char *key = ingot_field_at(reader->entry, port)->key;
  ingot_misuse(reader->context, "the model needs %s %s%sFILE", option_for(reader, port < reader->entry->inputs.count),
               key ? key : "", key ? "=" : "");
}

/* One table or archive may serve all of several inputs. */
static void choose_inputs(Reading *reading) {
  Reader *reader = reading->reader;
  const FieldList *fields = &reader->entry->inputs;
  const NameList *values = &reader->options.inputs;
  if (fields->count > 1 && values->count == 1 && ingot_exists(values->items[0])) {
    Source *source = open_source(reading, values->items[0], 0, true);
    for (int i = 0; i < fields->count; i++)
      reading->choices[i].source = source;
    if (source->format == FORMAT_TABLE || source->format == FORMAT_ARCHIVE) return;
  }
  const char **paths = ingot_match_files(reader->context, option_for(reader, true), values, fields);
  for (int i = 0; i < fields->count; i++)
    if (!paths[i]) ask_for_file(reader, i);
  for (int i = 0; i < fields->count; i++)
    reading->choices[i] = choose_file(reading, paths[i], i);
}

static bool has_member(const Source *source, const char *name) {
  for (int i = 0; name && i < source->members.count; i++)
    if (!strcmp(source->members.items[i], name)) return true;
  return false;
}

/* A name that is neither a file nor a part is reported as a missing part, where the input has parts. */
static Choice choose_target(Reading *reading, const char *value, int port) {
  Reader *reader = reading->reader;
  Source *first = leading_source(reading);
  for (int i = 0; value && i < reader->entry->inputs.count; i++) {
    Source *source = reading->choices[i].source;
    if (has_member(source, value) || (source->table && ingot_table_find(source->table, value) >= 0))
      return (Choice){source, value};
  }
  bool has_parts = first->format == FORMAT_TABLE || first->format == FORMAT_ARCHIVE;
  if (value && has_parts && !ingot_exists(value) && !strpbrk(value, "/:")) return (Choice){first, value};
  if (value) return choose_file(reading, value, port);
  bool is_only = reader->entry->targets.count == 1;
  if (!has_parts &&
      !(is_only && (first->format == FORMAT_FOLDER || first->format == FORMAT_CLIPS || first->format == FORMAT_TEXT)))
    ask_for_file(reader, port);
  return (Choice){first, NULL};
}

static bool is_named_port(const Reading *reading, const Source *source, const char *name) {
  const Entry *entry = reading->reader->entry;
  for (int port = 0; port < entry->inputs.count + entry->targets.count; port++) {
    const Field *field = ingot_field_at(entry, port);
    const char *const names[] = {field->key, field->file.name, field->file.key};
    for (int i = 0; reading->choices[port].source == source && i < COUNT_OF(names); i++)
      if (names[i] && strcmp(names[i], name) == 0) return true;
  }
  return false;
}

static void read_member(Reading *reading, int port) {
  Reader *reader = reading->reader;
  const Choice *choice = &reading->choices[port];
  const Source *source = choice->source;
  bool is_input = port < reader->entry->inputs.count;
  const Field *field = ingot_field_at(reader->entry, port);
  const char *key = field->key, *name = choice->part, *plain = key ? key : is_input ? "input" : "target";
  const char *const usual[] = {field->file.name ? field->file.name : plain, field->file.key ? field->file.key : plain,
                               plain,
                               key        ? key
                               : is_input ? "x"
                                          : "y"};
  for (int i = 0; !name && i < COUNT_OF(usual); i++)
    if (has_member(source, usual[i])) name = usual[i];
  bool takes_any = !name && source->members.count == 1 && (!port || source != reading->choices[0].source);
  if (takes_any && !is_named_port(reading, source, source->members.items[0])) name = source->members.items[0];
  if (!has_member(source, name))
    ingot_fail(reader->context, "%s: it has no array '%s'; write %s:NAME with one of %s", source->path,
               name ? name : usual[0], source->path,
               ingot_list_names(reader->context, source->members.items, source->members.count));
  ingot_defer(reader->context, close_array, &reading->dataset->arrays[port]);
  ingot_archive_read(reader->context, &source->file, name, &reading->dataset->arrays[port]);
}

static void read_text(Reading *reading, int port) {
  Reader *reader = reading->reader;
  Dataset *dataset = reading->dataset;
  const Source *source = reading->choices[port].source;
  const Field *field = ingot_field_at(reader->entry, port);
  int last = dataset->count - 1;
  bool shifts = last >= reader->entry->inputs.count && reading->choices[last].source == source;
  const Shape *target = &ingot_field_at(reader->entry, last)->row;
  if (shifts && ingot_shape_size(target) != ingot_shape_size(&field->row))
    ingot_fail(reader->context, "%s: a text gives the next token for each of the input's %s, but the target is %s",
               source->path, ingot_shape_text(reader->context, &field->row), ingot_shape_text(reader->context, target));
  dataset->is_text[port] = true;
  ingot_text_windows(reader, &source->file, field, &dataset->arrays[port], shifts ? &dataset->arrays[last] : NULL);
}

/* Another file's rows meet a folder's images by their place alone. */
static void check_order(const Reading *reading, const Source *images) {
  for (int port = 0; port < reading->dataset->count; port++) {
    const Source *other = reading->choices[port].source;
    if (other->format != images->format && other->format != FORMAT_NUMBERS)
      ingot_require_one_order(reading->reader->context, &images->folder, other->path);
  }
}

static void read_port(Reading *reading, int port) {
  Reader *reader = reading->reader;
  const Source *source = reading->choices[port].source;
  const Field *field = ingot_field_at(reader->entry, port);
  Array *array = &reading->dataset->arrays[port];
  bool is_input = port < reader->entry->inputs.count;
  switch (source->format) {
  case FORMAT_ARRAY: *array = ingot_array_windows(&source->file, 0, source->file.rows, &source->file.row); break;
  case FORMAT_ARCHIVE: read_member(reading, port); break;
  case FORMAT_IMAGE: *array = ingot_image_row(reader->context, &source->file, field); break;
  case FORMAT_SOUND: ingot_read_recording(reader, &reading->tracks, port, &source->file); break;
  case FORMAT_RECORDINGS:
    if (reading->dataset->is_padded)
      ingot_fail(reader->context, "%s: without targets, sound is read one file at a time; name one, such as %s",
                 source->path, source->takes.items[0]);
    ingot_read_recordings(reader, &reading->tracks, port, source->path, source->takes, false);
    break;
  case FORMAT_CLIPS:
    check_order(reading, source);
    if (is_input && !field->classes)
      ingot_read_recordings(reader, &reading->tracks, port, source->path, source->folder.paths, true);
    else
      *array = ingot_folder_labels(reader, source->path, &source->folder, field, reading->dataset->trains);
    if (source == leading_source(reading)) reading->dataset->row_names = source->folder.paths.items;
    break;
  case FORMAT_TABLE:
  case FORMAT_NUMBERS: break;
  case FORMAT_TEXT:
    if (is_input) read_text(reading, port);
    break;
  case FORMAT_FOLDER:
    check_order(reading, source);
    *array = (is_input && !field->classes) || (field->type == TYPE_FLOAT && source != reading->choices[0].source)
                 ? ingot_image_rows(reader->context, source->path, source->folder.paths, field)
                 : ingot_folder_labels(reader, source->path, &source->folder, field, reading->dataset->trains);
    if (source == leading_source(reading)) reading->dataset->row_names = source->folder.paths.items;
  }
  if (source != leading_source(reading)) return;
  reading->dataset->is_one_image = source->format == FORMAT_IMAGE;
  reading->dataset->is_sequence =
      source->format == FORMAT_SOUND || source->format == FORMAT_RECORDINGS || source->format == FORMAT_TEXT;
}

void ingot_read_sources(Reader *reader, Dataset *dataset) {
  Reading reading = {reader, dataset, NEW(reader->context, Choice, dataset->count), {0}};
  int inputs = reader->entry->inputs.count;
  const char **targets =
      ingot_match_files(reader->context, option_for(reader, false), &reader->options.targets, &reader->entry->targets);
  choose_inputs(&reading);
  for (int port = inputs; port < dataset->count; port++)
    reading.choices[port] = choose_target(&reading, targets[port - inputs], port);

  TablePort *tables = NEW(reader->context, TablePort, dataset->count);
  for (int port = 0; port < dataset->count; port++)
    tables[port] = (TablePort){reading.choices[port].source->table, reading.choices[port].part};
  ingot_read_tables(reader, tables, dataset);
  for (int port = 0; port < dataset->count; port++)
    read_port(&reading, port);
  ingot_cut_windows(reader, &reading.tracks, dataset);
  int64_t rows = 1;
  for (int port = 0; port < dataset->count; port++)
    if (reading.choices[port].source->format != FORMAT_NUMBERS) rows = dataset->arrays[port].rows;
  for (int port = 0; port < dataset->count; port++)
    if (reading.choices[port].source->format == FORMAT_NUMBERS)
      dataset->arrays[port] = ingot_repeat_numbers(reader->context, reading.choices[port].source->path,
                                                   ingot_field_at(reader->entry, port), rows);
}
