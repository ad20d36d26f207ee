/* `ingot run`: predictions, written or printed a batch at a time. */
#include "cli/dataset.h"
#include "cli/output.h"
#include "data/formats.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* The extension chooses the format, so that no name is given contents that belie it. */
static void check_paths(Job *job, const char *const *paths, int count) {
  for (int i = 0; i < count; i++) {
    if (!paths[i]) continue;
    const char *extension = strrchr(paths[i], '.');
    if (extension && !strchr(extension, '/') && strcasecmp(extension, ".npy") != 0)
      ingot_job_misuse(job, "--output writes .npy files, not '%s'", paths[i]);
    for (int j = 0; j < i; j++)
      if (paths[j] && ingot_same_file(job, paths[i], paths[j]))
        ingot_job_misuse(job, "--output names '%s' twice", paths[i]);
    ingot_check_writable(job, paths[i], false);
  }
}

static Output *start_file(Job *job, const char *path, const Field *field, int64_t rows) {
  Output *file = ingot_output_open(job, path);
  char header[NPY_HEADER_BYTES];
  ingot_output_write(job, file, header, ingot_write_npy_header(header, rows, &field->row));
  return file;
}

/* Integers are turned into floats where they lie. */
static void write_rows(Job *job, Output *file, const Field *field, void *values, int64_t rows) {
  int64_t count = rows * ingot_shape_size(&field->row);
  for (int64_t i = 0; field->type == TYPE_INT && i < count; i++) {
    float value = (float)((int32_t *)values)[i];
    memcpy((int32_t *)values + i, &value, sizeof value);
  }
  ingot_output_write(job, file, values, (size_t)count * sizeof(float));
}

static void print_row(const FieldList *fields, void *const *values, int64_t row) {
  for (int f = 0; f < fields->count; f++) {
    const Field *field = &fields->items[f];
    int64_t width = ingot_shape_size(&field->row);
    if (field->key) printf("%s%s=", f ? " " : "", field->key);
    for (int64_t i = 0; i < width; i++) {
      if (i) putchar(',');
      if (field->type == TYPE_INT)
        printf("%" PRId32, ((const int32_t *)values[f])[row * width + i]);
      else
        printf("%.9g", ((const float *)values[f])[row * width + i]);
    }
  }
  putchar('\n');
}

void ingot_command_run(Job *job) {
  ingot_job_open_script(job);
  const FieldList *fields = &job->description->outputs;
  const char **paths = ingot_match_files(job, "--output", &job->options.outputs, fields);
  check_paths(job, paths, fields->count);
  Dataset dataset = ingot_dataset_open(job, ENTRY_PREDICT, INT64_MAX);
  ingot_job_start(job, dataset.traces, 2, (double)dataset.batch_count);

  void **values = ingot_job_outputs(job, dataset.traces[0]);
  Output **files = NEW(job->context, Output *, fields->count);
  for (int i = 0; i < fields->count; i++)
    if (paths[i]) files[i] = start_file(job, paths[i], &fields->items[i], dataset.rows);
  for (int64_t batch = 0; batch < dataset.batch_count; batch++) {
    int64_t rows = ingot_dataset_call(job, &dataset, batch, values);
    for (int64_t row = 0; !job->options.outputs.count && row < rows; row++)
      print_row(fields, values, row);
    for (int i = 0; i < fields->count; i++)
      if (files[i]) write_rows(job, files[i], &fields->items[i], values[i], rows);
  }
  for (int i = 0; i < fields->count; i++)
    if (files[i]) ingot_output_commit(job, files[i]);
}
