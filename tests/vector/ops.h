/* The exact operations against scalar C, the reductions across lanes and the floating-point mode. */
#include "check.h"
#include "ingot_vector.h"

#include <float.h>

static float awkward_float(void) {
  const float values[] = {0,
                          -0.0f,
                          1,
                          -1,
                          0.5f,
                          -0.5f,
                          2.5f,
                          -2.5f,
                          1e-40f,
                          FLT_MAX,
                          -FLT_MAX,
                          INFINITY,
                          -INFINITY,
                          NAN,
                          -NAN,
                          2147483648.0f,
                          -2147483648.0f,
                          2147483520.0f,
                          -2147483520.0f,
                          8388607.5f};
  uint32_t kind = random_bits() % 4;
  if (kind == 0) return ingot_bits_to_float(random_bits());
  return kind == 1 ? (float)(int32_t)random_bits() * 1e-8f : values[random_bits() % COUNT(values)];
}

static int32_t awkward_int(void) {
  static const int32_t values[] = {0, 1, -1, 2, -2, 7, -7, 14, INT32_MAX, INT32_MIN, 16777217};
  return random_bits() % 3 ? values[random_bits() % COUNT(values)] : (int32_t)random_bits();
}

static INGOT_NOINLINE float float_lane(ingot_vec a, int lane) {
  float lanes[INGOT_LANES];
  ingot_store(lanes, a);
  return lanes[lane];
}

static INGOT_NOINLINE int32_t int_lane(ingot_ivec a, int lane) {
  int32_t lanes[INGOT_LANES];
  ingot_store_i32(lanes, a);
  return lanes[lane];
}

#define EXPECT_FLOAT(vector, expected)                                                                                 \
  EXPECT(same_float(float_lane(vector, lane), expected), #vector " in lane %d", lane)
#define EXPECT_INT(vector, expected) EXPECT(int_lane(vector, lane) == (int32_t)(expected), #vector " in lane %d", lane)

static void float_ops_match_scalar_code(void) {
  float xs[INGOT_LANES], ys[INGOT_LANES];
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    xs[lane] = awkward_float();
    ys[lane] = awkward_float();
  }
  ingot_vec a = ingot_load(xs), b = ingot_load(ys), zero = ingot_splat(0);
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    float x = xs[lane], y = ys[lane];
    EXPECT_FLOAT(ingot_splat(x), x);
    EXPECT_FLOAT(ingot_vneg(a), -x);
    EXPECT_FLOAT(ingot_vabs(a), fabsf(x));
    EXPECT_FLOAT(ingot_vfloor(a), floorf(x));
    EXPECT_FLOAT(ingot_vsqrt(a), sqrtf(x));
    EXPECT_FLOAT(ingot_vadd(a, b), x + y);
    EXPECT_FLOAT(ingot_vsub(a, b), x - y);
    EXPECT_FLOAT(ingot_vmul(a, b), x * y);
    EXPECT_FLOAT(ingot_vdiv(a, b), x / y);
    EXPECT_FLOAT(ingot_vpow(a, b), powf(x, y));
    /* Adding zero hides the sign of a zero, which these leave open. */
    EXPECT_FLOAT(ingot_vadd(ingot_vrelu(a), zero), x <= 0 ? 0 : x);
    EXPECT_FLOAT(ingot_vadd(ingot_vmaximum(a, b), zero), x != x || y != y ? NAN : fmaxf(x, y) + 0.0f);
    EXPECT_FLOAT(ingot_vadd(ingot_vminimum(a, b), zero), x != x || y != y ? NAN : fminf(x, y) + 0.0f);
    EXPECT_FLOAT(ingot_vselect(ingot_vless(a, b), a, b), x < y ? x : y);
    EXPECT_INT(ingot_vless(a, b), -(x < y));
    EXPECT_INT(ingot_vless_equal(a, b), -(x <= y));
    EXPECT_INT(ingot_vequal(a, b), -(x == y));
    EXPECT_INT(ingot_vto_int(a), fabsf(x) < 2147483648.0f ? (int32_t)x : INT32_MIN);
  }
}

static void constants_out_of_range_convert_as_variables_do(void) {
  int lane = 0;
  EXPECT_INT(ingot_vto_int(ingot_splat(3e9f)), INT32_MIN);
  EXPECT_INT(ingot_vto_int(ingot_splat(-3e9f)), INT32_MIN);
  EXPECT_INT(ingot_vto_int(ingot_splat(NAN)), INT32_MIN);
}

static uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352d;
  x = (x ^ x >> 15) * 0x846ca68b;
  return x ^ x >> 16;
}

static void int_ops_match_scalar_code_and_wrap(void) {
  int32_t xs[INGOT_LANES], ys[INGOT_LANES];
  uint32_t sum = 0;
  int32_t largest = INT32_MIN;
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    xs[lane] = awkward_int();
    ys[lane] = awkward_int();
    sum += (uint32_t)xs[lane];
    if (xs[lane] > largest) largest = xs[lane];
  }
  ingot_ivec a = ingot_load_i32(xs), b = ingot_load_i32(ys);
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    int64_t x = xs[lane], y = ys[lane];
    EXPECT_INT(ingot_splat_i32(xs[lane]), x);
    EXPECT_INT(ingot_ineg(a), -x);
    EXPECT_INT(ingot_iabs(a), x < 0 ? -x : x);
    EXPECT_INT(ingot_iadd(a, b), x + y);
    EXPECT_INT(ingot_isub(a, b), x - y);
    EXPECT_INT(ingot_imul(a, b), x * y);
    EXPECT_INT(ingot_idiv(a, b), y ? (int64_t)floor((double)x / (double)y) : 0);
    EXPECT_INT(ingot_imaximum(a, b), x > y ? x : y);
    EXPECT_INT(ingot_iminimum(a, b), x < y ? x : y);
    EXPECT_INT(ingot_iless(a, b), -(x < y));
    EXPECT_INT(ingot_iless_equal(a, b), -(x <= y));
    EXPECT_INT(ingot_iequal(a, b), -(x == y));
    EXPECT_INT(ingot_inot(ingot_iequal(a, b)), -(x != y));
    EXPECT_INT(ingot_iand(a, b), x & y);
    EXPECT_INT(ingot_ior(a, b), x | y);
    EXPECT_INT(ingot_ixor(a, b), x ^ y);
    for (int count = -2; count < 35; count += 1 + (lane > 0) * 8) {
      ingot_ivec counts = ingot_iadd(ingot_lane_index(), ingot_splat_i32(count - lane));
      int inside = count >= 0 && count < 32;
      EXPECT_INT(ingot_ishift_left(a, counts), inside ? (uint32_t)x << count : 0);
      EXPECT_INT(ingot_ishift_right(a, counts), (int64_t)floor(ldexp((double)x, inside ? -count : -32)));
    }
    EXPECT_INT(ingot_iselect(ingot_iless(a, b), b, a), x < y ? y : x);
    EXPECT_INT(ingot_ihash(a, b), mix(mix(mix((uint32_t)y + 0x9e3779b9) ^ (uint32_t)x) + (uint32_t)x));
    EXPECT_FLOAT(ingot_ito_float(a), (float)x);
    EXPECT_FLOAT(ingot_iuniform(a), ldexpf((float)((uint32_t)x >> 8), -24));
    EXPECT_INT(ingot_isum_lanes(a), sum);
    EXPECT_INT(ingot_imax_lanes(a), largest);
    EXPECT_INT(ingot_lane_index(), lane);
    for (int count = 0; count <= INGOT_LANES; count++)
      EXPECT_INT(ingot_first_lanes(count), -(lane < count));
  }
}

static void lanes_reduce_in_a_fixed_order_and_a_nan_wins(void) {
  float xs[INGOT_LANES], sums[INGOT_LANES], largest = -INFINITY;
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    sums[lane] = xs[lane] = (float)(int32_t)random_bits();
    largest = fmaxf(largest, xs[lane]);
  }
  for (int half = INGOT_LANES / 2; half > 0; half /= 2)
    for (int lane = 0; lane < half; lane++)
      sums[lane] += sums[lane + half];
  ingot_vec a = ingot_load(xs);
  xs[random_bits() % INGOT_LANES] = NAN;
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    EXPECT_FLOAT(ingot_vsum_lanes(a), sums[0]);
    EXPECT_FLOAT(ingot_vmax_lanes(a), largest);
    EXPECT_FLOAT(ingot_vmax_lanes(ingot_load(xs)), NAN);
  }
}

static void only_fma_is_fused(void) {
  static volatile float factor = 1 + 0x1p-13f, addend = -(1 + 0x1p-12f);
  int lane = 0;
  EXPECT_FLOAT(ingot_vadd(ingot_vmul(ingot_splat(factor), ingot_splat(factor)), ingot_splat(addend)), 0);
#ifndef INGOT_SIMDE                                                /* which fuses only if the host's flags allow */
#if INGOT_LANES == 1 || defined(INGOT_SSE2) || defined(INGOT_WASM) /* which have no such instruction */
  const float expected = 0;
#else
  const float expected = 0x1p-26f;
#endif
  EXPECT_FLOAT(ingot_vfma(ingot_splat(factor), ingot_splat(factor), ingot_splat(addend)), expected);
#endif
}

static void the_models_mode_flushes_denormals_and_is_undone(void) {
#if INGOT_MODEL_FLOAT_MODE
#ifdef __aarch64__
  const ingot_float_mode upward = 1u << 22;
#else
  const ingot_float_mode upward = 1u << 14;
#endif
  static volatile float denormal = 1e-40f, small = 1e-20f, one = 1, results[4];
  ingot_float_mode original = ingot_get_float_mode();
  ingot_set_float_mode(original | upward);
  ingot_float_mode callers = ingot_enter();
  results[0] = small * small;
  results[1] = denormal / small;
  results[2] = one + small;
  ingot_leave(callers);
  EXPECT(ingot_get_float_mode() == (original | upward), "the mode is not restored");
  results[3] = one + small;
  ingot_set_float_mode(original);
  EXPECT(results[0] == 0 && results[1] == 0, "denormals are not flushed");
  EXPECT(results[2] == 1 && results[3] > 1, "rounding is not to nearest, or stays so");
#endif
}

void check_ops(void) {
  for (int round = 0; round < 8000 / INGOT_LANES; round++) {
    float_ops_match_scalar_code();
    int_ops_match_scalar_code_and_wrap();
    lanes_reduce_in_a_fixed_order_and_a_nan_wins();
  }
  constants_out_of_range_convert_as_variables_do();
  only_fma_is_fused();
  the_models_mode_flushes_denormals_and_is_undone();
}
