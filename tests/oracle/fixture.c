/* Finds a case's tensors, moves them in and out of a model, and compares. */
#include "fixture.h"

#include <math.h>
#include <string.h>

static Fixture *find(Case *test, const char *prefix, const char *name) {
  const char *key = ingot_format(test->context, "%s%s", prefix, name);
  for (int i = 0; i < test->fixtures.count; i++) {
    Fixture *fixture = &test->fixtures.items[i];
    if (!strcmp(fixture->name, key)) {
      fixture->used = true;
      return fixture;
    }
  }
  ingot_fail(test->context, "PyTorch has no '%s'", key);
}

const float *fixture_values(Case *test, const char *prefix, const char *name, int64_t count) {
  const Fixture *fixture = find(test, prefix, name);
  if (ingot_shape_size(&fixture->shape) != count)
    ingot_fail(test->context, "'%s' has %lld elements but is %s in PyTorch", fixture->name, (long long)count,
               ingot_shape_text(test->context, &fixture->shape));
  return fixture->values;
}

static bool matches(double value, double expected) {
  if (!isfinite(expected)) return isnan(expected) ? isnan(value) : value == expected;
  return fabs(value - expected) <= 1e-5 + 1e-4 * fabs(expected);
}

void fixture_compare(Case *test, const char *prefix, const char *name, const float *values, int64_t count) {
  const float *expected = fixture_values(test, prefix, name, count);
  long long wrong = 0, first = 0;
  for (int64_t i = 0; i < count; i++)
    if (!matches(values[i], expected[i]) && !wrong++) first = i;
  if (wrong)
    ingot_fail(test->context, "%s%s[%lld] is %.9g where PyTorch has %.9g (%lld of %lld differ)", prefix, name, first,
               values[first], expected[first], wrong, (long long)count);
}

void fixture_compare_moments(Case *test, const char *name, const float *values, int64_t count) {
  static const char *const titles[] = {"mean", "standard deviation", "mean absolute deviation"};
  const float *expected = fixture_values(test, "moments/", name, COUNT_OF(titles));
  double size = (double)count, mean = 0, squares = 0, distances = 0;
  for (int64_t i = 0; i < count; i++)
    mean += values[i] / size;
  for (int64_t i = 0; i < count; i++) {
    squares += (values[i] - mean) * (values[i] - mean);
    distances += fabs(values[i] - mean);
  }
  /* The difference of two samples' means has a standard error of 1.4 / sqrt(count) deviations; the others' is less. */
  double tolerance = 1e-5 + 6 * expected[1] / sqrt(size);
  double moments[] = {mean, sqrt(squares / size), distances / size};
  for (int i = 0; i < COUNT_OF(titles); i++)
    if (!(fabs(moments[i] - expected[i]) <= tolerance))
      ingot_fail(test->context, "the %s of '%s' is %g where PyTorch has %g", titles[i], name, moments[i], expected[i]);
}

static Shape shape_of(const ingot_tensor *tensor) {
  Shape shape = {.rank = tensor->rank};
  for (int axis = 0; axis < tensor->rank; axis++)
    shape.extent[axis] = (int64_t)tensor->shape[axis];
  return shape;
}

/* Where the element with this row-major index is. */
static void *element(Case *test, const ingot_tensor *tensor, int64_t flat) {
  if (tensor->storage != INGOT_F32 && tensor->storage != INGOT_I32)
    ingot_fail(test->context, "'%s' is not held in 32 bits", tensor->name);
  size_t rest = (size_t)flat, offset = 0;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    size_t index = rest % tensor->shape[axis];
    rest /= tensor->shape[axis];
    if (tensor->panel_width && axis == tensor->panel_axis) {
      offset += index / tensor->panel_width * tensor->panel_stride;
      index %= tensor->panel_width;
    }
    offset += index * tensor->stride[axis];
  }
  return (char *)test->weights.memory + tensor->offset + offset * sizeof(float);
}

void fixture_load_state(Case *test) {
  ingot_table table = test->weights.table;
  for (size_t index = 0; index < table.count; index++) {
    const ingot_tensor *tensor = &table.tensors[index];
    const Fixture *fixture = find(test, "state/", tensor->name);
    Shape shape = shape_of(tensor);
    if (!ingot_shape_equal(&shape, &fixture->shape))
      ingot_fail(test->context, "'%s' is %s where PyTorch has %s", tensor->name,
                 ingot_shape_text(test->context, &shape), ingot_shape_text(test->context, &fixture->shape));
    for (int64_t i = 0; i < ingot_shape_size(&shape); i++) {
      if (tensor->storage == INGOT_I32)
        *(int32_t *)element(test, tensor, i) = (int32_t)fixture->values[i];
      else
        *(float *)element(test, tensor, i) = fixture->values[i];
    }
  }
}

float *fixture_read_state(Case *test, const ingot_tensor *tensor, int64_t *count) {
  Shape shape = shape_of(tensor);
  *count = ingot_shape_size(&shape);
  float *values = NEW(test->context, float, *count);
  for (int64_t i = 0; i < *count; i++) {
    const void *place = element(test, tensor, i);
    values[i] = tensor->storage == INGOT_I32 ? (float)*(const int32_t *)place : *(const float *)place;
  }
  return values;
}

void fixture_compare_state(Case *test, bool buffers_only) {
  ingot_table table = test->weights.table;
  for (size_t i = 0; i < table.count; i++) {
    if (buffers_only && table.tensors[i].flags & INGOT_TENSOR_PARAMETER) continue;
    int64_t count;
    const float *values = fixture_read_state(test, &table.tensors[i], &count);
    fixture_compare(test, "final/", table.tensors[i].name, values, count);
  }
}

void fixture_expect_all_used(Case *test) {
  for (int i = 0; i < test->fixtures.count; i++)
    if (!test->fixtures.items[i].used) ingot_fail(test->context, "only PyTorch has '%s'", test->fixtures.items[i].name);
}
