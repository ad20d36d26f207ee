/* Elementary functions on vectors, written once over the primitives of ingot_vector.h, which includes this file.
 * Coefficients are minimax fits of the relative error. The bounds, in units in the last place, hold with and without
 * a fused multiply-add. NaNs pass through, and infinities and zeros give what libm gives. */
#ifndef INGOT_MATH_H
#define INGOT_MATH_H

/* ln 2 in two parts, the first so short that its product with an exponent is exact. */
#define INGOT_LN2_HIGH 0.693359375f
#define INGOT_LN2_LOW (-2.1219444e-4f)

/* Adding this rounds a small float to a whole number, which lands in the low bits of the sum. */
#define INGOT_ROUNDER 12582912.0f

/* Beyond this, sine and cosine go through libm. */
#define INGOT_LARGE_ANGLE 8192.0f

INGOT_INLINE ingot_vec ingot_horner(ingot_vec sum, ingot_vec x, float coefficient) {
  return ingot_vfma(sum, x, ingot_splat(coefficient));
}

INGOT_INLINE ingot_vec ingot_clamp(ingot_vec x, float low, float high) {
  return ingot_at_most(ingot_at_least(x, low), high);
}

/* The whole number that was added to `rounder` to give `sum`. */
INGOT_INLINE ingot_vec ingot_rounded(ingot_vec sum, float rounder) {
#if INGOT_LANES == 1 /* a plain subtraction would be undone by excess precision or by -ffast-math */
  return ingot_ito_float(ingot_isub(ingot_bits(sum), ingot_bits(rounder)));
#else
  return ingot_vsub(sum, ingot_splat(rounder));
#endif
}

/* Writes sign * x as n ln 2 + sign * r with |r| <= ln 2 / 2, for n from -126 to 128. Returns r, and 2^(n - 1) in
 * `half_scale`: halved so that n = 128 is still finite. At n = -126 it is zero. */
INGOT_INLINE ingot_vec ingot_reduce_exponent(ingot_vec x, float sign, ingot_vec *half_scale) {
  const float rounder = INGOT_ROUNDER + 126;
  ingot_vec sum = ingot_horner(x, ingot_splat(sign * 1.44269504f), rounder);
  ingot_vec n = ingot_rounded(sum, rounder);
  *half_scale = ingot_from_bits(ingot_shift_left(ingot_bits(sum), 23));
  return ingot_vfma(n, ingot_splat(-sign * INGOT_LN2_LOW), ingot_vfma(n, ingot_splat(-sign * INGOT_LN2_HIGH), x));
}

/* 2 exp(sign * r) for a reduced r. */
INGOT_INLINE ingot_vec ingot_twice_exp(ingot_vec r, float sign) {
  ingot_vec p = ingot_horner(ingot_splat(sign * 0.0165805668f), r, 0.0837961957f);
  p = ingot_horner(p, r, sign * 0.333352745f);
  p = ingot_horner(p, r, 0.999982953f);
  p = ingot_horner(p, r, sign * 1.9999994f);
  return ingot_horner(p, r, 2.0f);
}

/* Within 3 ulp. Results below 1.7e-38, at the edge of the denormals, are zero. */
INGOT_INLINE ingot_vec ingot_vexp(ingot_vec x) {
  ingot_vec half_scale, r = ingot_reduce_exponent(ingot_clamp(x, -87.3f, 89.0f), 1, &half_scale);
  return ingot_vmul(ingot_twice_exp(r, 1), half_scale);
}

/* Within 4 ulp. */
INGOT_INLINE ingot_vec ingot_vsigmoid(ingot_vec x) {
  ingot_vec half_scale, r = ingot_reduce_exponent(ingot_clamp(x, -89.0f, 87.3f), -1, &half_scale);
  return ingot_vdiv(ingot_splat(1), ingot_horner(ingot_twice_exp(r, -1), half_scale, 1));
}

/* Within 3 ulp. */
static inline ingot_vec ingot_vexpm1(ingot_vec x) {
  ingot_vec half_scale, r = ingot_reduce_exponent(ingot_clamp(x, -20.0f, 89.0f), 1, &half_scale);
  ingot_vec p = ingot_horner(ingot_splat(0.00138825178f), r, 0.00836653821f);
  p = ingot_horner(p, r, 0.0416672006f);
  p = ingot_horner(p, r, 0.166665435f);
  p = ingot_horner(p, r, 0.49999997f);
  p = ingot_vfma(p, ingot_vmul(r, r), r);
  ingot_vec half = ingot_vfma(p, half_scale, ingot_vsub(half_scale, ingot_splat(0.5f)));
  return ingot_vselect(ingot_vless(ingot_vabs(x), ingot_splat(1e-8f)), x, ingot_vadd(half, half));
}

/* Within 7 ulp. At the clamp the quotient is exactly 1, fused or not, and nowhere before it is it more. */
INGOT_INLINE ingot_vec ingot_vtanh(ingot_vec x) {
  x = ingot_clamp(x, -8.14984512f, 8.14984512f);
  ingot_vec square = ingot_vmul(x, x);
  ingot_vec p = ingot_horner(ingot_splat(1.4903307e-08f), square, 2.16832595e-05f);
  p = ingot_horner(p, square, 0.00355953188f);
  p = ingot_horner(p, square, 0.134345412f);
  p = ingot_horner(p, square, 1);
  ingot_vec q = ingot_horner(ingot_splat(8.39645338e-07f), square, 0.000339105492f);
  q = ingot_horner(q, square, 0.0261191912f);
  q = ingot_horner(q, square, 0.467678696f);
  q = ingot_horner(q, square, 1);
  return ingot_vdiv(ingot_vmul(x, p), q);
}

/* These two have the bounds of their namesakes, and take more work but less time: their polynomials are summed in pairs
 * of terms. That pays where each result waits for the last, as in a small recurrence. */

INGOT_INLINE ingot_vec ingot_vsigmoid_soon(ingot_vec x) {
  ingot_vec half_scale, r = ingot_reduce_exponent(ingot_clamp(x, -89.0f, 87.3f), -1, &half_scale);
  ingot_vec square = ingot_vmul(r, r), low = ingot_horner(ingot_splat(-1.9999994f), r, 2.0f);
  ingot_vec high = ingot_vfma(ingot_horner(ingot_splat(-0.0165805668f), r, 0.0837961957f), square,
                              ingot_horner(ingot_splat(-0.333352745f), r, 0.999982953f));
  return ingot_vdiv(ingot_splat(1), ingot_vfma(high, ingot_vmul(square, half_scale), ingot_horner(low, half_scale, 1)));
}

INGOT_INLINE ingot_vec ingot_vtanh_soon(ingot_vec x) {
  x = ingot_clamp(x, -8.04165459f, 8.04165459f);
  ingot_vec square = ingot_vmul(x, x), fourth = ingot_vmul(square, square);
  ingot_vec p = ingot_vfma(ingot_splat(1.4903307e-08f), fourth,
                           ingot_horner(ingot_splat(2.16832595e-05f), square, 0.00355953188f));
  ingot_vec q = ingot_vfma(ingot_splat(8.39645338e-07f), fourth,
                           ingot_horner(ingot_splat(0.000339105492f), square, 0.0261191912f));
  p = ingot_vfma(p, ingot_vmul(fourth, x), ingot_vfma(ingot_vmul(x, ingot_splat(0.134345412f)), square, x));
  return ingot_vdiv(p, ingot_vfma(q, fourth, ingot_horner(ingot_splat(0.467678696f), square, 1)));
}

/* Within 8 ulp. */
INGOT_INLINE ingot_vec ingot_verf(ingot_vec x) {
  x = ingot_clamp(x, -4.5f, 4.5f);
  ingot_vec square = ingot_vmul(x, x);
  ingot_vec p = ingot_horner(ingot_splat(2.15549926e-06f), square, 0.000286211085f);
  p = ingot_horner(p, square, 0.00359796383f);
  p = ingot_horner(p, square, 0.052259054f);
  p = ingot_horner(p, square, 0.185839519f);
  p = ingot_horner(p, square, 1.12837923f);
  ingot_vec q = ingot_horner(ingot_splat(3.92437469e-05f), square, 0.00113109348f);
  q = ingot_horner(q, square, 0.0146332514f);
  q = ingot_horner(q, square, 0.112324663f);
  q = ingot_horner(q, square, 0.498029083f);
  q = ingot_horner(q, square, 1);
  return ingot_clamp(ingot_vdiv(ingot_vmul(x, p), q), -1, 1);
}

/* Within 2 ulp. x is 2^e (1 + f) with 1 + f between sqrt(1/2) and sqrt(2). */
static inline ingot_vec ingot_vlog(ingot_vec x) {
  const int32_t one = 0x3f800000, root_half = 0x3f3504f3;
  ingot_ivec denormal = ingot_vless(x, ingot_splat(1.17549435e-38f));
  ingot_vec normal = ingot_vselect(denormal, ingot_vmul(x, ingot_splat(8388608.0f)), x);
  ingot_ivec bits = ingot_iadd(ingot_bits(normal), ingot_splat_i32(one - root_half));
  ingot_vec bias = ingot_vselect(denormal, ingot_splat(127 + 23), ingot_splat(127));
  ingot_vec e = ingot_vsub(ingot_ito_float(ingot_shift_right(bits, 23)), bias);
  ingot_ivec fraction = ingot_iadd(ingot_iand(bits, ingot_splat_i32(0x7fffff)), ingot_splat_i32(root_half));
  ingot_vec f = ingot_vsub(ingot_from_bits(fraction), ingot_splat(1));
  ingot_vec p = ingot_horner(ingot_splat(-0.0762239024f), f, 0.129049137f);
  p = ingot_horner(p, f, -0.132429689f);
  p = ingot_horner(p, f, 0.141817391f);
  p = ingot_horner(p, f, -0.166090727f);
  p = ingot_horner(p, f, 0.200019792f);
  p = ingot_horner(p, f, -0.250015825f);
  p = ingot_horner(p, f, 0.333333254f);
  p = ingot_horner(p, f, -0.499999881f);
  ingot_vec small = ingot_vfma(p, ingot_vmul(f, f), ingot_vmul(e, ingot_splat(INGOT_LN2_LOW)));
  ingot_vec result = ingot_vfma(e, ingot_splat(INGOT_LN2_HIGH), ingot_vadd(small, f));
  ingot_vec edge = ingot_vselect(ingot_vequal(x, ingot_splat(0)), ingot_splat(-INFINITY), ingot_splat(NAN));
  result = ingot_vselect(ingot_vless(ingot_splat(0), x), result, edge);
  return ingot_vselect(ingot_vequal(x, ingot_splat(INFINITY)), x, result);
}

/* Within 3 ulp. What rounding takes from 1 + x is put back to first order. */
static inline ingot_vec ingot_vlog1p(ingot_vec x) {
  ingot_vec sum = ingot_vadd(x, ingot_splat(1));
  ingot_vec lost = ingot_vdiv(ingot_vsub(x, ingot_vsub(sum, ingot_splat(1))), sum);
  ingot_vec result = ingot_vadd(ingot_vlog(sum), ingot_vselect(ingot_vequal(lost, lost), lost, ingot_splat(0)));
  return ingot_vselect(ingot_vequal(x, ingot_splat(0)), x, result);
}

/* Redoes only the lanes with large angles, so that a lane's result does not depend on its neighbours. */
INGOT_OUTLINE ingot_vec ingot_mend_large_angles(ingot_vec result, ingot_vec x, int quarters) {
  float results[INGOT_LANES], angles[INGOT_LANES];
  ingot_store(results, result);
  ingot_store(angles, x);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    if (fabsf(angles[lane]) > INGOT_LARGE_ANGLE) results[lane] = quarters ? cosf(angles[lane]) : sinf(angles[lane]);
  return ingot_load(results);
}

/* sin(x + quarters * pi / 2), for 0 or 1 quarters. All parts of pi / 2 but the last have 11 bits, so that their
 * products with n are exact. */
static inline ingot_vec ingot_turned_sine(ingot_vec x, int quarters) {
  ingot_vec sum = ingot_horner(x, ingot_splat(0.636619772f), INGOT_ROUNDER);
  ingot_vec n = ingot_rounded(sum, INGOT_ROUNDER);
  ingot_vec r = ingot_vfma(n, ingot_splat(-1.5703125f), x);
  r = ingot_vfma(n, ingot_splat(-0.000483751297f), r);
  r = ingot_vfma(n, ingot_splat(-7.54953362e-08f), r);
  r = ingot_vfma(n, ingot_splat(-2.56328292e-12f), r);
  r = ingot_vfma(n, ingot_splat(-6.12323426e-17f), r);
  ingot_vec square = ingot_vmul(r, r);
  ingot_vec sine = ingot_horner(ingot_splat(-0.000195139539f), square, 0.00833215099f);
  sine = ingot_horner(sine, square, -0.166666538f);
  sine = ingot_vfma(sine, ingot_vmul(square, r), r);
  ingot_vec cosine = ingot_horner(ingot_splat(2.43818413e-05f), square, -0.00138866634f);
  cosine = ingot_horner(cosine, square, 0.0416666195f);
  cosine = ingot_horner(cosine, square, -0.5f);
  cosine = ingot_horner(cosine, square, 1);
  ingot_ivec quadrant = ingot_iadd(ingot_bits(sum), ingot_splat_i32(quarters));
  ingot_ivec even = ingot_iequal(ingot_shift_left(quadrant, 31), ingot_splat_i32(0));
  ingot_ivec sign = ingot_iand(ingot_shift_left(quadrant, 30), ingot_splat_i32(INT32_MIN));
  ingot_vec result = ingot_from_bits(ingot_ixor(ingot_bits(ingot_vselect(even, sine, cosine)), sign));
  if (ingot_any_lane(ingot_vless(ingot_splat(INGOT_LARGE_ANGLE), ingot_vabs(x))))
    result = ingot_mend_large_angles(result, x, quarters);
  return result;
}

/* Within 3 ulp. */
INGOT_INLINE ingot_vec ingot_vsin(ingot_vec x) {
  return ingot_vselect(ingot_vequal(x, ingot_splat(0)), x, ingot_turned_sine(x, 0));
}

/* Within 3 ulp. */
INGOT_INLINE ingot_vec ingot_vcos(ingot_vec x) {
  return ingot_turned_sine(x, 1);
}

/* Within 3 ulp. The angle is found in the first eighth of the circle, and then reflected. */
static inline ingot_vec ingot_vatan2(ingot_vec y, ingot_vec x) {
  const ingot_vec zero = ingot_splat(0), rise = ingot_vabs(y), run = ingot_vabs(x);
  ingot_ivec steep = ingot_vless(run, rise);
  ingot_vec slope = ingot_vdiv(ingot_vselect(steep, run, rise), ingot_vselect(steep, rise, run));
  ingot_vec level = ingot_vselect(ingot_vequal(run, zero), zero, ingot_splat(1)); /* two zeros, or two infinities */
  slope = ingot_vselect(ingot_vequal(rise, run), level, slope);
  ingot_vec square = ingot_vmul(slope, slope);
  ingot_vec p = ingot_horner(ingot_splat(0.00292069573f), square, -0.0163679413f);
  p = ingot_horner(p, square, 0.0432118812f);
  p = ingot_horner(p, square, -0.0755221589f);
  p = ingot_horner(p, square, 0.106660053f);
  p = ingot_horner(p, square, -0.142110555f);
  p = ingot_horner(p, square, 0.199937729f);
  p = ingot_horner(p, square, -0.333331527f);
  ingot_vec angle = ingot_vfma(ingot_vmul(p, square), slope, slope);
  angle = ingot_vselect(steep, ingot_vsub(ingot_splat(1.57079633f), angle), angle);
  ingot_ivec behind = ingot_iless(ingot_bits(x), ingot_splat_i32(0));
  angle = ingot_vselect(behind, ingot_vsub(ingot_splat(3.14159265f), angle), angle);
  return ingot_from_bits(ingot_ior(ingot_bits(angle), ingot_iand(ingot_bits(y), ingot_splat_i32(INT32_MIN))));
}

INGOT_OUTLINE ingot_vec ingot_lane_by_lane(float (*function)(float, float), ingot_vec a, ingot_vec b) {
  float left[INGOT_LANES], right[INGOT_LANES];
  ingot_store(left, a);
  ingot_store(right, b);
  for (int lane = 0; lane < INGOT_LANES; lane++)
    left[lane] = function(left[lane], right[lane]);
  return ingot_load(left);
}

INGOT_INLINE ingot_vec ingot_vpow(ingot_vec base, ingot_vec exponent) {
  return ingot_lane_by_lane(powf, base, exponent);
}

INGOT_INLINE ingot_vec ingot_vfmod(ingot_vec dividend, ingot_vec divisor) {
  return ingot_lane_by_lane(fmodf, dividend, divisor);
}

#endif
