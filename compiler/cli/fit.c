/* Two passes in double precision, for the population's deviation, as scikit-learn's StandardScaler has it. */
#include "cli/fit.h"

#include "cli/inherited.h"
#include "cli/ports.h"
#include "cli/weights.h"
#include "script/names.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* For each feature, the mean of its values less `centres`, or of the squares of those. */
static double *average(Job *job, const Dataset *dataset, int port, int64_t features, const double *centres) {
  const Array *array = &dataset->arrays[port];
  const Field *field = ingot_port_field(job->description, port);
  int64_t width = ingot_shape_size(&field->row), inner = 1;
  for (int axis = field->feature_axis + 1; axis < field->row.rank; axis++)
    inner *= field->row.extent[axis];
  double *sums = NEW(job->context, double, features);
  float *values = NEW(job->context, float, width);
  for (int64_t row = 0; row < dataset->rows; row++) {
    ingot_array_gather(array, &dataset->order[row], 1, TYPE_FLOAT, values);
    for (int64_t i = 0, feature = 0; i < width; feature = feature + 1 < features ? feature + 1 : 0)
      for (int64_t end = i + inner; i < end; i++) {
        if (!isfinite(values[i]))
          ingot_fail(job->context, "%s: row %" PRId64 ": %g cannot be standardised", array->name, dataset->order[row],
                     values[i]);
        sums[feature] += centres ? (values[i] - centres[feature]) * (values[i] - centres[feature]) : values[i];
      }
  }
  int64_t count = dataset->rows * (width / features);
  for (int64_t i = 0; i < features; i++)
    sums[i] /= (double)count;
  return sums;
}

static const ingot_tensor *statistic(Job *job, int port, const char *which) {
  const char *field = ingot_field_name(job->context, job->description, port);
  return ingot_find_tensor(ingot_job_weights(job).table,
                           ingot_format(job->context, INGOT_STATISTICS_PREFIX "%s.%s", field, which));
}

static void fit_field(Job *job, const Dataset *dataset, int port) {
  const ingot_tensor *mean = statistic(job, port, "mean"), *std = statistic(job, port, "std");
  int64_t features = (int64_t)ingot_tensor_size(mean);
  const double *means = average(job, dataset, port, features, NULL);
  const double *variances = average(job, dataset, port, features, means);
  float *values = NEW(job->context, float, 2 * features);
  for (int64_t i = 0; i < features; i++) {
    double deviation = sqrt(variances[i]);
    bool is_constant = deviation < FLT_MIN || deviation < 1e-12 * fabs(means[i]);
    values[i] = (float)means[i];
    values[features + i] = is_constant ? 1 : (float)deviation;
  }
  ingot_tensor_write(mean, ingot_job_weights(job).memory, values);
  ingot_tensor_write(std, ingot_job_weights(job).memory, values + features);
}

static bool holds_only(Job *job, const ingot_tensor *tensor, float number) {
  float *values = NEW(job->context, float, ingot_tensor_size(tensor));
  ingot_tensor_read(tensor, ingot_job_weights(job).memory, values);
  for (size_t i = 0; i < ingot_tensor_size(tensor); i++)
    if (values[i] != number) return false;
  return true;
}

void ingot_fit_statistics(Job *job, const Dataset *dataset) {
  bool look_unfitted = false;
  for (int port = 0; port < dataset->count; port++) {
    if (!ingot_port_field(job->description, port)->standardize) continue;
    if (!ingot_inherits_statistics(job, port)) fit_field(job, dataset, port);
    look_unfitted |=
        holds_only(job, statistic(job, port, "mean"), 0) && holds_only(job, statistic(job, port, "std"), 1);
  }
  job->description->provenance->is_fitted = look_unfitted;
}
