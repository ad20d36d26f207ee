/* Writes predictions a batch at a time. */
#include "cli/predictions.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/arrays.h"
#include "cli/files.h"
#include "cli/probabilities.h"
#include "data/formats.h"
#include "data/number.h"
#include "data/recordings.h"
#include "train/scores.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { IMAGE_CLASSES = 5 };

typedef enum { WRITE_NPY, WRITE_NPZ, WRITE_CSV, WRITE_TSV, WRITE_WAV } WriteFormat;

/* One output of the model. */
typedef struct {
  const Field *field;
  const char *path; /* NULL if it is not written */
  WriteFormat format;
  Output *file;
  bool follows;                      /* an earlier output has opened the same .npz file */
  const NameList *columns, *classes; /* of its target, or NULL */
  int64_t top;                       /* how many classes to print, instead of the numbers */
  ScoreKind kind;
  bool *shown;
  SoundLayout layout;
  int64_t hop_frames, frames_left;
  float *window;
  float *floats; /* what a batch of ints stands for */
} Sink;

struct Predictions {
  Job *job;
  const Dataset *dataset;
  Sink *sinks;
  int count;
  int64_t rows; /* so far */
  Text text;
  void **kept; /* by output: all its rows, if it goes into a .npz file */
};

/* The extension chooses the format, so that no name is given contents that belie it. */
static WriteFormat format_of(Job *job, const char *path) {
  static const char *const extensions[] = {
      [WRITE_NPY] = ".npy", [WRITE_NPZ] = ".npz", [WRITE_CSV] = ".csv", [WRITE_TSV] = ".tsv", [WRITE_WAV] = ".wav"};
  if (!*ingot_extension(path)) return WRITE_NPY;
  for (int i = 0; i < COUNT_OF(extensions); i++)
    if (ingot_has_extension(path, extensions[i])) return (WriteFormat)i;
  ingot_misuse(job->context, "--output writes .npy, .npz, .csv, .tsv and .wav files, not '%s'", path);
}

/* A .npz file with no key takes every output. */
static const char **match_outputs(Job *job) {
  const FieldList *fields = &job->entry->outputs;
  const NameList *given = &job->options.outputs;
  bool takes_all = given->count == 1 && ingot_has_extension(given->items[0], ".npz");
  for (int i = 0; takes_all && i < fields->count; i++)
    takes_all = !ingot_after_key(given->items[0], fields->items[i].key) &&
                !ingot_after_key(given->items[0], fields->items[i].file.name);
  if (!takes_all) return ingot_match_files(job->context, "--output", given, fields);
  const char **paths = NEW(job->context, const char *, fields->count);
  for (int i = 0; i < fields->count; i++)
    paths[i] = given->items[0];
  return paths;
}

Predictions *ingot_predictions_plan(Job *job) {
  const FieldList *fields = &job->entry->outputs;
  const char **paths = match_outputs(job);
  Predictions *predictions = NEW(job->context, Predictions, 1);
  *predictions = (Predictions){.job = job, .count = fields->count, .text = {.context = job->context}};
  predictions->sinks = NEW(job->context, Sink, fields->count);
  predictions->kept = NEW(job->context, void *, fields->count);
  job->reader.options.sound_paths = NEW(job->context, const char *, fields->count);
  for (int i = 0; i < fields->count; i++) {
    predictions->sinks[i] = (Sink){.field = &fields->items[i], .path = paths[i]};
    if (!paths[i]) continue;
    predictions->sinks[i].format = format_of(job, paths[i]);
    if (predictions->sinks[i].format == WRITE_WAV) job->reader.options.sound_paths[i] = paths[i];
    for (int j = 0; j < i; j++) {
      if (!paths[j] || !ingot_same_file(job->context, paths[i], paths[j])) continue;
      if (predictions->sinks[i].format != WRITE_NPZ) ingot_misuse(job->context, "--output names '%s' twice", paths[i]);
      predictions->sinks[i].path = predictions->sinks[j].path;
      predictions->sinks[i].follows = true;
    }
    ingot_check_writable(job, paths[i], false);
  }
  return predictions;
}

static void flush_text(Predictions *predictions, const Sink *sink) {
  Text *text = &predictions->text;
  if (sink)
    ingot_output_write(predictions->job->context, sink->file, ingot_string(text), text->size);
  else
    ingot_print(predictions->job->context, ingot_string(text), text->size);
  text->size = 0;
}

static void append_number(Text *text, const Field *field, const void *values, int64_t index) {
  if (field->type == TYPE_INT)
    ingot_append(text, "%" PRId32, (int32_t)ingot_read_element(values, field->storage, index));
  else
    ingot_append(text, "%.9g", ((const float *)values)[index]);
}

/* Tables. */

/* A spreadsheet takes a cell that starts with one of these for a formula, quoted or not, unless an apostrophe comes
 * first. */
static void append_cell(Text *text, const char *cell, char delimiter) {
  bool guarded = *cell && strchr("=+-@\t\r", *cell) && !ingot_is_number(cell);
  bool quoted = guarded || strpbrk(cell, "\",;\t\r\n");
  ingot_append(text, "%s%s", quoted ? "\"" : "", guarded ? "'" : "");
  for (; *cell; cell++)
    ingot_append(text, *cell == '"' ? "%c\"" : "%c", *cell);
  ingot_append(text, "%s%c", quoted ? "\"" : "", delimiter);
}

static bool is_ascii(const char *const *texts, int64_t count) {
  for (int64_t i = 0; texts && i < count; i++)
    for (const char *character = texts[i]; *character; character++)
      if (*character & 0x80) return false;
  return true;
}

/* Excel reads UTF-8 only after a byte-order mark, which other programs may not expect, so one is written only where it
 * matters. */
static void start_table(Predictions *predictions, const Sink *sink) {
  Text *text = &predictions->text;
  const Dataset *dataset = predictions->dataset;
  char delimiter = sink->format == WRITE_TSV ? '\t' : ',';
  const char *stem = sink->field->key ? sink->field->key : "output";
  const NameList *names = sink->classes ? sink->classes : sink->columns;
  int64_t width = ingot_shape_size(&sink->field->row);
  if (!is_ascii(dataset->row_names, dataset->rows) || (names && !is_ascii(names->items, names->count)) ||
      (sink->columns && !is_ascii(sink->columns->items, sink->columns->count)))
    ingot_append(text, "\xEF\xBB\xBF");
  if (dataset->row_names) append_cell(text, "file", delimiter);
  if (sink->classes) append_cell(text, sink->columns ? sink->columns->items[0] : "class", delimiter);
  for (int64_t i = 0; i < width; i++)
    append_cell(text,
                names        ? names->items[i]
                : width == 1 ? stem
                             : ingot_format(text->context, "%s_%" PRId64, stem, i),
                delimiter);
  text->bytes[text->size - 1] = '\n';
  flush_text(predictions, sink);
}

static void write_table(Predictions *predictions, const Sink *sink, const void *values, int64_t rows) {
  Text *text = &predictions->text;
  char delimiter = sink->format == WRITE_TSV ? '\t' : ',';
  int64_t width = ingot_shape_size(&sink->field->row);
  for (int64_t row = 0; row < rows; row++) {
    if (predictions->dataset->row_names)
      append_cell(text, predictions->dataset->row_names[predictions->rows + row], delimiter);
    if (sink->classes)
      append_cell(text, sink->classes->items[ingot_best_class(sink->floats + row * width, width)], delimiter);
    for (int64_t i = 0; i < width; i++) {
      append_number(text, sink->field, values, row * width + i);
      ingot_append(text, "%c", i + 1 < width ? delimiter : '\n');
    }
  }
  flush_text(predictions, sink);
}

/* Sound. An output lasts as long as the input, and has its rate unless a stream changes that. */

static void start_sound(Predictions *predictions, Sink *sink) {
  Job *job = predictions->job;
  const Dataset *dataset = predictions->dataset;
  if (!dataset->sound.rate)
    ingot_fail(job->context, "%s: a WAV file takes its sample rate from an input that is one", sink->path);
  sink->layout = ingot_output_layout(&job->reader, dataset, sink->field, sink->path);
  sink->hop_frames = ingot_output_frames(&job->reader, sink->field, dataset->hop_frames);
  sink->frames_left = ingot_output_frames(&job->reader, sink->field, dataset->sound.frames);
  int rate = (int)ingot_output_frames(&job->reader, sink->field, dataset->sound.rate);
  sink->window = NEW(job->context, float, ingot_shape_size(&sink->field->row));
  unsigned char header[WAV_HEADER_BYTES];
  if (!ingot_write_wav_header(header, &(Sound){rate, sink->layout.channels, sink->frames_left}))
    ingot_fail(job->context, "%s: the sound is too large for a WAV file; write .npy", sink->path);
  ingot_output_write(job->context, sink->file, header, sizeof header);
}

/* Each row gives the end of its window, from where that of the row before stopped. */
static void write_sound(Job *job, Sink *sink, const float *values, int64_t rows) {
  int64_t channels = sink->layout.channels, length = sink->layout.frames, first = length - sink->hop_frames;
  for (int64_t row = 0; row < rows; row++, values += length * channels) {
    int64_t frames = ingot_min(sink->hop_frames, sink->frames_left);
    for (int64_t i = 0; i < frames * channels; i++)
      sink->window[i] =
          values[sink->layout.planar ? i % channels * length + first + i / channels : first * channels + i];
    ingot_output_write(job->context, sink->file, sink->window, (size_t)(frames * channels) * sizeof(float));
    sink->frames_left -= frames;
  }
}

/* Standard output. */

static void append_top(Text *text, const Sink *sink, const float *scores, int64_t classes, char separator) {
  double largest = scores[ingot_best_class(scores, classes)], total = 0;
  for (int64_t i = 0; i < classes; i++) {
    total += exp(scores[i] - largest);
    sink->shown[i] = false;
  }
  for (int64_t rank = 0; rank < sink->top; rank++) {
    int64_t best = -1;
    for (int64_t i = 0; i < classes; i++)
      if (!sink->shown[i] && (best < 0 || scores[i] > scores[best])) best = i;
    sink->shown[best] = true;
    if (rank) ingot_append(text, "%c", separator);
    if (sink->classes)
      ingot_append_printable(text, sink->classes->items[best]);
    else
      ingot_append(text, "%" PRId64, best);
    double probability = scores[best];
    if (sink->kind == SCORES_LOG_PROBABILITIES) probability = exp(probability);
    if (sink->kind == SCORES_LOGITS) probability = exp(probability - largest) / total;
    ingot_append(text, "\t%.4f", probability);
  }
}

static void print_row(Predictions *predictions, void *const *values, int64_t row) {
  Text *text = &predictions->text;
  const Dataset *dataset = predictions->dataset;
  if (dataset->row_names) {
    ingot_append_printable(text, dataset->row_names[predictions->rows + row]);
    ingot_append(text, "\t");
  }
  for (int f = 0; f < predictions->count; f++) {
    const Sink *sink = &predictions->sinks[f];
    int64_t width = ingot_shape_size(&sink->field->row);
    if (sink->field->key) ingot_append(text, "%s%s=", f ? " " : "", sink->field->key);
    if (sink->top) append_top(text, sink, sink->floats + row * width, width, dataset->is_one_image ? '\n' : '\t');
    for (int64_t i = 0; !sink->top && i < width; i++) {
      if (i) ingot_append(text, ",");
      append_number(text, sink->field, values[f], row * width + i);
    }
  }
  ingot_append(text, "\n");
  flush_text(predictions, NULL);
}

static void find_names(Predictions *predictions, int index) {
  Job *job = predictions->job;
  Sink *sink = &predictions->sinks[index];
  int64_t width = ingot_shape_size(&sink->field->row), top = predictions->job->options.top;
  Pairing classifier = ingot_find_classifier(job->entry);
  bool classifies = classifier.output == index && job->entry->targets.items[classifier.target].classes == width;
  for (int i = 0; i < job->entry->targets.count; i++) {
    const Field *target = &job->entry->targets.items[i];
    bool is_its_target = ingot_stands_for(job->entry, sink->field, target);
    if (classifies ? i != classifier.target : !is_its_target || target->columns->count != width) continue;
    if (target->columns->count) sink->columns = target->columns;
    if (classifies && target->class_names->count) sink->classes = target->class_names;
  }
  if (top == NOT_GIVEN) top = classifies && predictions->dataset->is_one_image ? IMAGE_CLASSES : sink->classes != NULL;
  if (classifies || (classifier.output < 0 && ingot_is_real(sink->field))) sink->top = ingot_min(top, width);
  if (!sink->top) return;
  sink->shown = NEW(predictions->job->context, bool, width);
  const Trace *trace =
      ingot_script_trace(job->model->script, job->entry, predictions->dataset->batch_rows, &job->context->error);
  ingot_require(job->context, trace);
  sink->kind = ingot_score_kind(job->model->graph, sink->field, trace->outputs.items[index].node);
}

static ingot_storage type_in_file(const Field *field) {
  return ingot_is_narrow(field->storage) ? field->storage : INGOT_F32;
}

void ingot_predictions_start(Predictions *predictions, const Dataset *dataset) {
  Job *job = predictions->job;
  predictions->dataset = dataset;
  for (int i = 0; i < predictions->count; i++) {
    Sink *sink = &predictions->sinks[i];
    find_names(predictions, i);
    if (sink->field->type == TYPE_INT)
      sink->floats = NEW(job->context, float, dataset->batch_rows *ingot_shape_size(&sink->field->row));
    if (!sink->path) continue;
    if (!sink->follows) sink->file = ingot_output_open(job->context, sink->path);
    char header[NPY_HEADER_BYTES];
    Shape shape = ingot_output_shape(dataset, sink->field);
    if (sink->format == WRITE_NPY)
      ingot_output_write(job->context, sink->file, header,
                         ingot_write_npy_header(header, &shape, ingot_npy_code(type_in_file(sink->field))));
    else if (sink->format == WRITE_NPZ)
      predictions->kept[i] = NEW(job->context, char, dataset->rows *ingot_row_bytes(sink->field) + 1);
    else if (sink->format == WRITE_WAV)
      start_sound(predictions, sink);
    else
      start_table(predictions, sink);
  }
}

/* In sound, plain int16 has full scale at its limits. */
static void find_floats(Sink *sink, void *values, int64_t rows) {
  const Field *field = sink->field;
  bool is_sample = sink->format == WRITE_WAV && field->storage == INGOT_I16 && field->scale <= 0;
  if (field->type == TYPE_FLOAT) sink->floats = values;
  for (int64_t i = 0; field->type == TYPE_INT && i < rows * ingot_shape_size(&field->row); i++)
    sink->floats[i] = (float)(ingot_field_value(field, values, i) / (is_sample ? -INT16_MIN : 1));
}

static void write_array(Job *job, const Sink *sink, const void *values, int64_t rows) {
  ingot_storage type = type_in_file(sink->field);
  ingot_output_write(job->context, sink->file, type == INGOT_F32 ? sink->floats : values,
                     (size_t)(rows * ingot_shape_size(&sink->field->row) * ingot_storage_bytes(type)));
}

void ingot_predictions_add(Predictions *predictions, void *const *values, int64_t rows) {
  for (int i = 0; i < predictions->count; i++)
    find_floats(&predictions->sinks[i], values[i], rows);
  for (int64_t row = 0; !predictions->job->options.outputs.count && row < rows; row++)
    print_row(predictions, values, row);
  for (int i = 0; i < predictions->count; i++) {
    Sink *sink = &predictions->sinks[i];
    int64_t row_bytes = ingot_row_bytes(sink->field);
    if (predictions->kept[i])
      memcpy((char *)predictions->kept[i] + predictions->rows * row_bytes, values[i], (size_t)(rows * row_bytes));
    else if (sink->file && (sink->format == WRITE_CSV || sink->format == WRITE_TSV))
      write_table(predictions, sink, values[i], rows);
    else if (sink->file && sink->format == WRITE_WAV)
      write_sound(predictions->job, sink, sink->floats, rows);
    else if (sink->file)
      write_array(predictions->job, sink, values[i], rows);
  }
  predictions->rows += rows;
}

static void write_archive(Predictions *predictions, const Sink *first) {
  Job *job = predictions->job;
  void **values = NEW(job->context, void *, predictions->count);
  for (int i = 0; i < predictions->count; i++)
    if (predictions->sinks[i].path == first->path) values[i] = predictions->kept[i];
  ingot_write_outputs(job->context, first->file, predictions->dataset, &job->entry->outputs, values);
}

void ingot_predictions_commit(Predictions *predictions) {
  for (int i = 0; i < predictions->count; i++)
    if (predictions->sinks[i].file && predictions->kept[i]) write_archive(predictions, &predictions->sinks[i]);
  for (int i = 0; i < predictions->count; i++)
    if (predictions->sinks[i].file) ingot_output_commit(predictions->job->context, predictions->sinks[i].file);
}
