/* A loss over the steps of a run, in a fixed amount of memory. */
#ifndef INGOT_TRAIN_CURVE_H
#define INGOT_TRAIN_CURVE_H

#include <stdint.h>

enum { CURVE_POINTS = 512 };

/* The sums over consecutive samples. */
typedef struct {
  double step, loss;
} CurvePoint;

/* Starts as all zeros. When it is full, neighbours merge and each point covers twice as many samples. */
typedef struct {
  int64_t samples;
  CurvePoint points[CURVE_POINTS];
} Curve;

void ingot_curve_add(Curve *curve, int64_t step, double loss);

/* The points in use. */
int ingot_curve_count(const Curve *curve);

/* The mean of a point's samples. */
CurvePoint ingot_curve_mean(const Curve *curve, int index);

#endif
