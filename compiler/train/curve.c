/* Keeps a curve by halving its resolution as it grows. */
#include "train/curve.h"

#include "base/context.h"

static int64_t samples_per_point(int64_t samples) {
  int64_t width = 1;
  while (width * CURVE_POINTS < samples)
    width *= 2;
  return width;
}

static void halve(CurvePoint *points) {
  for (int64_t i = 0; i < CURVE_POINTS / 2; i++)
    points[i] = (CurvePoint){points[2 * i].step + points[2 * i + 1].step, points[2 * i].loss + points[2 * i + 1].loss};
  for (int i = CURVE_POINTS / 2; i < CURVE_POINTS; i++)
    points[i] = (CurvePoint){0, 0};
}

void ingot_curve_add(Curve *curve, int64_t step, double loss) {
  int64_t width = samples_per_point(curve->samples);
  if (curve->samples == width * CURVE_POINTS) {
    halve(curve->points);
    width *= 2;
  }
  CurvePoint *point = &curve->points[curve->samples++ / width];
  point->step += (double)step;
  point->loss += loss;
}

int ingot_curve_count(const Curve *curve) {
  return (int)ingot_ceil_div(curve->samples, samples_per_point(curve->samples));
}

CurvePoint ingot_curve_mean(const Curve *curve, int index) {
  int64_t width = samples_per_point(curve->samples);
  double count = (double)ingot_min(width, curve->samples - index * width);
  return (CurvePoint){curve->points[index].step / count, curve->points[index].loss / count};
}
