/* Means and deviations in two passes of double precision, for the population, as scikit-learn's StandardScaler has
 * them. */
#include "ingot_internal.h"

#include <float.h>

/* Newton's method from above, which ends when it stops falling. */
static double square_root(double x) {
  double root = x > 1 ? x : 1;
  while (x > 0 && (root + x / root) / 2 < root)
    root = (root + x / root) / 2;
  return x > 0 ? root : 0;
}

float ingot_usable_deviation(double mean, double variance) {
  const double deviation = square_root(variance);
  return deviation < FLT_MIN || deviation < 1e-12 * (mean < 0 ? -mean : mean) ? 1 : (float)deviation;
}

static const ingot_tensor *find_statistic(ingot_table table, const char *stem, const char *which) {
  char name[INGOT_NAME_BYTES];
  ingot_text text = ingot_text_in(name, sizeof name);
  ingot_text_append(&text, stem);
  ingot_text_append(&text, which);
  return ingot_find_tensor(table, name);
}

/* The mean of one feature's values, or of their squared distances from `*centre`. */
static double average(const ingot_field_rows *field, size_t rows, size_t features, size_t feature,
                      const double *centre) {
  const size_t total = rows * field->row_size;
  double sum = 0;
  for (size_t first = feature * field->run; first < total; first += features * field->run)
    for (size_t i = first; i < first + field->run; i++)
      sum += centre ? (field->values[i] - *centre) * (field->values[i] - *centre) : field->values[i];
  return sum * (double)features / (double)total;
}

/* By the exponent's bits, since fast math may drop any comparison that looks for a NaN. */
static bool is_finite(const ingot_field_rows *field, size_t rows) {
  for (size_t i = 0; i < rows * field->row_size; i++) {
    uint32_t bits;
    ingot_copy(&bits, &field->values[i], sizeof bits);
    if ((bits >> 23 & 0xff) == 0xff) return false;
  }
  return true;
}

ingot_status ingot_fit_statistics(ingot_table table, void *memory, const ingot_field_rows *fields, int count,
                                  size_t rows) {
  if (!rows) return INGOT_ERROR_ARGUMENT;
  for (int i = 0; i < count; i++)
    if (!is_finite(&fields[i], rows)) return INGOT_ERROR_NOT_FINITE;
  for (int i = 0; i < count; i++) {
    const ingot_tensor *means = find_statistic(table, fields[i].name, ".mean");
    const ingot_tensor *deviations = find_statistic(table, fields[i].name, ".std");
    const size_t features = means && deviations ? ingot_tensor_size(means) : 0;
    for (size_t feature = 0; feature < features; feature++) {
      const double mean = average(&fields[i], rows, features, feature, NULL);
      const float values[] = {(float)mean,
                              ingot_usable_deviation(mean, average(&fields[i], rows, features, feature, &mean))};
      ingot_tensor_write_part(means, memory, feature, 1, &values[0]);
      ingot_tensor_write_part(deviations, memory, feature, 1, &values[1]);
    }
  }
  return INGOT_OK;
}
