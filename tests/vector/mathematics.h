/* The elementary functions against libm in double precision. */
#include "check.h"
#include "ingot_vector.h"

#include <float.h>
#include <stdio.h>

typedef struct {
  const char *name;
  ingot_vec (*vector)(ingot_vec);
  double (*exact)(double);
  double bound;    /* in ulp */
  double vanishes; /* results smaller than this may be zero */
} Function;

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

/* Between them these two go through every eighth of the circle. */
static ingot_vec vector_atan(ingot_vec y) {
  return ingot_vatan2(y, ingot_splat(1));
}

static ingot_vec vector_angle_behind(ingot_vec y) {
  return ingot_vatan2(y, ingot_splat(-3));
}

static double angle_behind(double y) {
  return atan2(y, -3);
}

static const Function functions[] = {
    {"exp", ingot_vexp, exp, 3, 1.7e-38},
    {"sigmoid", ingot_vsigmoid, sigmoid, 4, FLT_MIN},
    {"expm1", ingot_vexpm1, expm1, 3, 0},
    {"log", ingot_vlog, log, 2, 0},
    {"log1p", ingot_vlog1p, log1p, 3, 0},
    {"sin", ingot_vsin, sin, 3, 0},
    {"cos", ingot_vcos, cos, 3, 0},
    {"tanh", ingot_vtanh, tanh, 7, 0},
    {"sigmoid_soon", ingot_vsigmoid_soon, sigmoid, 4, FLT_MIN},
    {"tanh_soon", ingot_vtanh_soon, tanh, 7, 0},
    {"erf", ingot_verf, erf, 8, 0},
    {"atan", vector_atan, atan, 3, 0},
    {"atan2", vector_angle_behind, angle_behind, 3, 0},
};

static double ulp_error(const Function *function, float x, float result) {
  double exact = function->exact(x);
  if (!(fabsf((float)exact) <= FLT_MAX)) return same_float(result, (float)exact) ? 0 : INFINITY;
  if (result == 0 && fabs(exact) < function->vanishes) return 0;
  int exponent;
  frexp(fmax(fabs(exact), FLT_MIN), &exponent);
  return fabs(result - exact) / ldexp(1, exponent - FLT_MANT_DIG);
}

/* Tries the floats whose bits are `first`, `first + step`, ... up to `last`, and returns the largest error. */
static double stays_within_its_bound(const Function *function, uint32_t first, uint32_t last, uint32_t step) {
  double worst = 0;
  for (uint64_t bits = first; bits <= last;) {
    float xs[INGOT_LANES], results[INGOT_LANES];
    for (int lane = 0; lane < INGOT_LANES; lane++, bits += step)
      xs[lane] = ingot_bits_to_float((uint32_t)bits);
    ingot_store(results, function->vector(ingot_load(xs)));
    for (int lane = 0; lane < INGOT_LANES; lane++) {
      double error = ulp_error(function, xs[lane], results[lane]);
      EXPECT(error <= function->bound, "%s(%.9g) = %.9g, off by %.2f ulp", function->name, xs[lane], results[lane],
             error);
      worst = fmax(worst, error);
    }
  }
  return worst;
}

static double stays_within_its_bound_near(const Function *function, float x, uint32_t reach) {
  uint32_t bits = ingot_float_to_bits(x);
  return stays_within_its_bound(function, bits - reach, bits + reach, 1);
}

/* Were it inlined, gcc -O1 would try to inline `vector` too, and fail. */
static INGOT_NOINLINE float apply(ingot_vec (*vector)(ingot_vec), float x) {
  float results[INGOT_LANES];
  ingot_store(results, vector(ingot_splat(x)));
  return results[0];
}

static void special_values_are_exact(const Function *function) {
  const float specials[] = {0, -0.0f, INFINITY, -INFINITY, NAN, -NAN, 1, -1, 1e4f, -1e4f, FLT_MAX, -FLT_MAX};
  for (int i = 0; i < COUNT(specials); i++) {
    float x = specials[i], expected = (float)function->exact(x), result = apply(function->vector, x);
    if (x == 0 || expected == 0 || fabsf(expected) == 1 || !(fabsf(expected) <= FLT_MAX))
      EXPECT(same_float(result, expected), "%s(%g) = %.9g", function->name, x, result);
  }
}

static void tanh_and_erf_never_pass_one(void) {
  for (uint32_t bits = ingot_float_to_bits(3); bits < ingot_float_to_bits(10); bits += sweep_step / 64 + 1) {
    float x = ingot_bits_to_float(bits);
    EXPECT(apply(ingot_vtanh, x) <= 1 && apply(ingot_vtanh_soon, x) <= 1 && apply(ingot_verf, x) <= 1, "at %.9g", x);
  }
}

void check_math(void) {
  static const float seams[] = {1,           -1,   88.7228394f, -88.7228394f, 88.3762665f, -86.9899673f,
                                8.14984512f, 4.5f, 8192,        FLT_MIN};
  for (const Function *function = functions; function < functions + COUNT(functions); function++) {
    double worst = stays_within_its_bound(function, 0, UINT32_MAX, sweep_step);
    for (int i = 0; i < COUNT(seams); i++)
      worst = fmax(worst, stays_within_its_bound_near(function, seams[i], 64));
    if (function->exact == sin || function->exact == cos) /* their zeros are where reducing the angle is hardest */
      for (int quarter = 1; quarter < 5300; quarter++)
        worst = fmax(worst, stays_within_its_bound_near(function, (float)(quarter * 1.5707963267948966), 0));
    printf("%-8s %.2f ulp\n", function->name, worst);
    special_values_are_exact(function);
  }
  tanh_and_erf_never_pass_one();
}
