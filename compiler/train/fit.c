/* Statistics describe the data that the weights were trained on, so only fresh weights or other data get new ones. */
#include "train/fit.h"

#include "ingot_internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int64_t count_features(const Field *field) {
  return field->row.rank ? field->row.extent[field->feature_axis] : 1;
}

static int64_t count_numbers(const char *list) {
  int64_t count = 1;
  for (; *list; list++)
    count += *list == ',';
  return count;
}

/* Whether each number of a JSON list is this one. */
static bool holds_only(const char *list, double number) {
  for (char *end = NULL; list && (*list == '[' || *list == ','); list = end)
    if (strtod(list + 1, &end) != number) return false;
  return true;
}

static const char *name_of(const Training *training, const Field *field, const char *which) {
  return ingot_format(training->context, "%s.%s", field->statistics, which);
}

/* Statistics of another size are left for the loading to refuse, unless they are those of a head that is replaced. */
static bool is_inherited(const Training *training, int port) {
  const Description *description = training->model->description;
  const Field *field = ingot_field_at(training->entry, port);
  const char *path = training->model->options.weights;
  if (!path || training->data.is_renamed[port]) return false;
  const char *means = ingot_metadata_value(training->context, path, name_of(training, field, "mean"));
  bool are_placeholders = holds_only(means, 0) &&
                          holds_only(ingot_metadata_value(training->context, path, name_of(training, field, "std")), 1);
  if (are_placeholders && !description->provenance->is_fitted) return false;
  bool may_be_replaced = field->role == ROLE_TARGET && description->load.optional_count;
  return means && (!may_be_replaced || count_numbers(means) == count_features(field));
}

void ingot_plan_fit(const Training *training) {
  for (int port = 0; port < training->data.count; port++)
    if (ingot_needs_fit(training->entry, port) && !is_inherited(training, port))
      PUSH(training->context, training->model->unloaded, name_of(training, ingot_field_at(training->entry, port), "*"));
}

/* For each feature, the mean of its values less `centres`, or of the squares of those. */
static double *average(const Training *training, int port, const double *centres) {
  const Dataset *dataset = &training->data;
  const Array *array = &dataset->arrays[port];
  const Field *field = ingot_field_at(training->entry, port);
  int64_t width = ingot_shape_size(&field->row), run = ingot_feature_run(field), features = count_features(field);
  double *sums = NEW(training->context, double, features);
  const float *values = dataset->batch[port];
  for (int64_t row = 0; row < dataset->rows; row++) {
    ingot_array_gather(array, &dataset->order[row], 1, INGOT_F32, dataset->batch[port]);
    for (int64_t i = 0, feature = 0; i < width; feature = feature + 1 < features ? feature + 1 : 0)
      for (int64_t end = i + run; i < end; i++) {
        if (!isfinite(values[i]))
          ingot_fail(training->context, "%s: row %" PRId64 ": %g cannot be standardised", array->name,
                     dataset->order[row], values[i]);
        sums[feature] += centres ? (values[i] - centres[feature]) * (values[i] - centres[feature]) : values[i];
      }
  }
  int64_t count = dataset->rows * (width / features);
  for (int64_t i = 0; i < features; i++)
    sums[i] /= (double)count;
  return sums;
}

/* Returns whether the field's statistics look like placeholders. */
static bool fit_field(const Training *training, int port) {
  const Field *field = ingot_field_at(training->entry, port);
  ingot_section weights = ingot_section_of(training->model, REGION_PARAMS);
  const ingot_tensor *mean = ingot_find_tensor(weights.table, name_of(training, field, "mean"));
  const ingot_tensor *std = ingot_find_tensor(weights.table, name_of(training, field, "std"));
  const double *means = is_inherited(training, port) ? NULL : average(training, port, NULL);
  const double *variances = means ? average(training, port, means) : NULL;
  bool is_plain = true;
  for (size_t i = 0; i < ingot_tensor_size(mean); i++) {
    float centre = 0, deviation = 1;
    if (means) {
      ingot_tensor_write_part(mean, weights.memory, i, 1, &(float){(float)means[i]});
      ingot_tensor_write_part(std, weights.memory, i, 1, &(float){ingot_usable_deviation(means[i], variances[i])});
    }
    ingot_tensor_read_part(mean, weights.memory, i, 1, &centre);
    ingot_tensor_read_part(std, weights.memory, i, 1, &deviation);
    is_plain &= centre == 0 && deviation == 1;
  }
  return is_plain;
}

void ingot_fit_to_rows(const Training *training) {
  bool look_unfitted = false;
  for (int port = 0; port < training->data.count; port++)
    if (ingot_needs_fit(training->entry, port)) look_unfitted |= fit_field(training, port);
  training->model->description->provenance->is_fitted = look_unfitted;
}
