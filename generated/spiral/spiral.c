/* The model spiral, for avx2. Ingot 1.1.0 wrote this from spiral.lua: change that, not this. */
#include "spiral.h"

#if INGOT_VERSION_NUMBER != 10100
#error "The runtime's files are from another version of Ingot: build this model again"
#endif

#define INGOT_AVX2
#include "ingot_vector.h"

#include "ingot_pack.h"

INGOT_WEIGHTS static const int32_t constant0_of_0[] = {1359706110};
INGOT_WEIGHTS static const int32_t constant1_of_2[] = {-1515859544};
INGOT_WEIGHTS static const int32_t constant2_of_4[] = {-1359141806};
INGOT_WEIGHTS static const int32_t constant3_of_4[] = {603711379};
INGOT_WEIGHTS static const int32_t constant4_of_0[] = {-783219857};
INGOT_WEIGHTS static const int32_t constant5_of_2[] = {-1950601047};

INGOT_KERNEL random_key_1(int32_t *out, const int32_t *in) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_ihash(v0, ingot_splat_i32(-1));
  ingot_store_part_i32(out, v1, 1);
}

INGOT_KERNEL uniform_32(float *bias, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  for (ptrdiff_t n = 0; n < 32; n += 8) {
    const ingot_ivec v3 = ingot_iadd(ingot_splat_i32((int32_t)n), ingot_lane_index());
    const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(1.4142135f),
        ingot_splat(-0.70710677f));
    ingot_store(bias + n, v4);
  }
}

INGOT_KERNEL uniform_32_2(float *bias, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  for (ptrdiff_t n = 0; n < 32; n += 8) {
    const ingot_ivec v3 = ingot_iadd(ingot_splat_i32((int32_t)n), ingot_lane_index());
    const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(0.35355338f),
        ingot_splat(-0.17677669f));
    ingot_store(bias + n, v4);
  }
}

INGOT_KERNEL uniform_3(float *bias, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  const ingot_ivec v3 = ingot_lane_index();
  const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(0.35355338f),
      ingot_splat(-0.17677669f));
  ingot_store_part(bias, v4, 3);
}

INGOT_KERNEL uniform_2x3x16(float *weight, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  for (ptrdiff_t i = 0; i < 2; i++) {
    for (ptrdiff_t i1 = 0; i1 < 3; i1++) {
      for (ptrdiff_t n = 0; n < 16; n += 8) {
        const ingot_ivec v3 = ingot_iadd(ingot_splat_i32((int32_t)(i * 16 + i1 * 32 + n)), ingot_lane_index());
        const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(0.35355338f),
            ingot_splat(-0.17677669f));
        ingot_store(weight + i * 48 + i1 * 16 + n, v4);
      }
    }
  }
}

INGOT_KERNEL uniform_2x2x16(float *weight, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  for (ptrdiff_t i = 0; i < 2; i++) {
    for (ptrdiff_t i1 = 0; i1 < 2; i1++) {
      for (ptrdiff_t n = 0; n < 16; n += 8) {
        const ingot_ivec v3 = ingot_iadd(ingot_splat_i32((int32_t)(i * 32 + i1 + n * 2)), ingot_imul(ingot_lane_index(),
            ingot_splat_i32(2)));
        const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(1.4142135f),
            ingot_splat(-0.70710677f));
        ingot_store(weight + i * 32 + i1 * 16 + n, v4);
      }
    }
  }
}

INGOT_KERNEL uniform_2x32x16(float *weight, const int32_t *in, const int32_t *in2) {
  const ingot_ivec v0 = ingot_splat_i32(in[0]);
  const ingot_ivec v1 = ingot_splat_i32(in2[0]);
  const ingot_ivec v2 = ingot_ihash(v0, v1);
  for (ptrdiff_t i = 0; i < 2; i++) {
    for (ptrdiff_t i1 = 0; i1 < 32; i1++) {
      for (ptrdiff_t n = 0; n < 16; n += 8) {
        const ingot_ivec v3 = ingot_iadd(ingot_splat_i32((int32_t)(i * 512 + i1 + n * 32)),
            ingot_imul(ingot_lane_index(), ingot_splat_i32(32)));
        const ingot_vec v4 = ingot_vfma(ingot_iuniform(ingot_ihash(v2, v3)), ingot_splat(0.35355338f),
            ingot_splat(-0.17677669f));
        ingot_store(weight + i * 512 + i1 * 16 + n, v4);
      }
    }
  }
}

INGOT_KERNEL linear_relu_50x2x32(float *out, const float *left, const float *weight, const float *bias) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 48; m_tile += 6) {
      const float *a = left + m_tile * 2;
      const float *b = weight + ingot_in_panels(n_block, 16, 32);
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      ingot_vec c40 = zero, c41 = zero;
      ingot_vec c50 = zero, c51 = zero;
      INGOT_UNROLL
      for (ptrdiff_t k = 0; k < 2; k++) {
        const ingot_vec b0 = ingot_load(b + k * 16);
        const ingot_vec b1 = ingot_load(b + k * 16 + 8);
        const ingot_vec a0 = ingot_splat(a[k]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k + 2]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k + 4]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k + 6]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
        const ingot_vec a4 = ingot_splat(a[k + 8]);
        c40 = ingot_vfma(a4, b0, c40);
        c41 = ingot_vfma(a4, b1, c41);
        const ingot_vec a5 = ingot_splat(a[k + 10]);
        c50 = ingot_vfma(a5, b0, c50);
        c51 = ingot_vfma(a5, b1, c51);
      }
      const ingot_vec sums[6][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}, {c40, c41}, {c50, c51}};
      INGOT_UNROLL
      for (ptrdiff_t r = 0; r < 6; r++) {
        const ptrdiff_t m = m_tile + r;
        INGOT_UNROLL
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v0 = ingot_vrelu(ingot_vadd(sums[r][v], ingot_load(bias + n)));
          ingot_store(out + m * 32 + n, v0);
        }
      }
    }
    const float *a = left + 96;
    const float *b = weight + ingot_in_panels(n_block, 16, 32);
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero, c01 = zero;
    ingot_vec c10 = zero, c11 = zero;
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 2; k++) {
      const ingot_vec b0 = ingot_load(b + k * 16);
      const ingot_vec b1 = ingot_load(b + k * 16 + 8);
      const ingot_vec a0 = ingot_splat(a[k]);
      c00 = ingot_vfma(a0, b0, c00);
      c01 = ingot_vfma(a0, b1, c01);
      const ingot_vec a1 = ingot_splat(a[k + 2]);
      c10 = ingot_vfma(a1, b0, c10);
      c11 = ingot_vfma(a1, b1, c11);
    }
    const ingot_vec sums[2][2] = {{c00, c01}, {c10, c11}};
    INGOT_UNROLL
    for (ptrdiff_t r = 0; r < 2; r++) {
      const ptrdiff_t m = r + 48;
      INGOT_UNROLL
      for (ptrdiff_t v = 0; v < 2; v++) {
        const ptrdiff_t n = n_block + v * 8;
        const ingot_vec v0 = ingot_vrelu(ingot_vadd(sums[r][v], ingot_load(bias + n)));
        ingot_store(out + m * 32 + n, v0);
      }
    }
  }
}

INGOT_KERNEL linear_relu_50x32x32(float *out, const float *left, const float *weight, const float *bias) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 50; m_tile += 5) {
      const float *a = left + m_tile * 32;
      const float *b = weight + ingot_in_panels(n_block, 16, 512);
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      ingot_vec c40 = zero, c41 = zero;
      for (ptrdiff_t k = 0; k < 32; k++) {
        const ingot_vec b0 = ingot_load(b + k * 16);
        const ingot_vec b1 = ingot_load(b + k * 16 + 8);
        const ingot_vec a0 = ingot_splat(a[k]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k + 32]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k + 64]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k + 96]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
        const ingot_vec a4 = ingot_splat(a[k + 128]);
        c40 = ingot_vfma(a4, b0, c40);
        c41 = ingot_vfma(a4, b1, c41);
      }
      const ingot_vec sums[5][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}, {c40, c41}};
      INGOT_UNROLL
      for (ptrdiff_t r = 0; r < 5; r++) {
        const ptrdiff_t m = m_tile + r;
        INGOT_UNROLL
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v0 = ingot_vrelu(ingot_vadd(sums[r][v], ingot_load(bias + n)));
          ingot_store(out + m * 32 + n, v0);
        }
      }
    }
  }
}

INGOT_KERNEL pack_linear_32x3(float *out, const float *weight) {
  static const ingot_packing how = {.lines = 32, .length = 3, .line_step = 1, .element_stride = 16, .group = 16,
      .group_step = 48, .width = 8, .packed_line_step = 8, .panel_step = 0};
  ingot_pack(NULL, out, weight, &how);
}

INGOT_KERNEL linear_50x32x3(float *out, const float *left, const float *right, const float *bias) {
  for (ptrdiff_t m_tile = 0; m_tile < 50; m_tile += 10) {
    const float *a = left + m_tile * 32;
    const float *b = right;
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero;
    ingot_vec c10 = zero;
    ingot_vec c20 = zero;
    ingot_vec c30 = zero;
    ingot_vec c40 = zero;
    ingot_vec c50 = zero;
    ingot_vec c60 = zero;
    ingot_vec c70 = zero;
    ingot_vec c80 = zero;
    ingot_vec c90 = zero;
    for (ptrdiff_t k = 0; k < 32; k++) {
      const ingot_vec b0 = ingot_load(b + k * 8);
      const ingot_vec a0 = ingot_splat(a[k]);
      c00 = ingot_vfma(a0, b0, c00);
      const ingot_vec a1 = ingot_splat(a[k + 32]);
      c10 = ingot_vfma(a1, b0, c10);
      const ingot_vec a2 = ingot_splat(a[k + 64]);
      c20 = ingot_vfma(a2, b0, c20);
      const ingot_vec a3 = ingot_splat(a[k + 96]);
      c30 = ingot_vfma(a3, b0, c30);
      const ingot_vec a4 = ingot_splat(a[k + 128]);
      c40 = ingot_vfma(a4, b0, c40);
      const ingot_vec a5 = ingot_splat(a[k + 160]);
      c50 = ingot_vfma(a5, b0, c50);
      const ingot_vec a6 = ingot_splat(a[k + 192]);
      c60 = ingot_vfma(a6, b0, c60);
      const ingot_vec a7 = ingot_splat(a[k + 224]);
      c70 = ingot_vfma(a7, b0, c70);
      const ingot_vec a8 = ingot_splat(a[k + 256]);
      c80 = ingot_vfma(a8, b0, c80);
      const ingot_vec a9 = ingot_splat(a[k + 288]);
      c90 = ingot_vfma(a9, b0, c90);
    }
    const ingot_vec sums[10][1] = {{c00}, {c10}, {c20}, {c30}, {c40}, {c50}, {c60}, {c70}, {c80}, {c90}};
    INGOT_UNROLL
    for (ptrdiff_t r = 0; r < 10; r++) {
      const ptrdiff_t m = m_tile + r;
      ingot_store_part(out + m * 3, ingot_vadd(sums[r][0], ingot_load_part(bias, 3)), 3);
    }
  }
}

INGOT_KERNEL linear_relu_2x2x16(float *out, const float *weight, const float *in, const float *bias) {
  for (ptrdiff_t i = 0; i < 2; i++) {
    for (ptrdiff_t n = 0; n < 16; n += 8) {
      ingot_vec sum[1] = {ingot_splat(0.0f)};
      INGOT_UNROLL
      for (ptrdiff_t k = 0; k < 2; k++) {
        sum[0] = ingot_vfma(ingot_load(weight + i * 32 + k * 16 + n), ingot_splat(in[k]), sum[0]);
      }
      const ingot_vec v0 = ingot_vrelu(ingot_vadd(sum[0], ingot_load(bias + i * 16 + n)));
      ingot_store(out + i * 16 + n, v0);
    }
  }
}

INGOT_KERNEL linear_relu_32x32(float *out, const float *left, const float *weight, const float *bias) {
  const float *a = left;
  const float *b = weight;
  const ingot_vec zero = ingot_splat(0.0f);
  ingot_vec c00 = zero, c01 = zero, c02 = zero, c03 = zero;
  for (ptrdiff_t k = 0; k < 32; k++) {
    const ingot_vec a0 = ingot_splat(a[k]);
    const ingot_vec b0 = ingot_load(b + k * 16);
    c00 = ingot_vfma(a0, b0, c00);
    const ingot_vec b1 = ingot_load(b + k * 16 + 8);
    c01 = ingot_vfma(a0, b1, c01);
    const ingot_vec b2 = ingot_load(b + k * 16 + 512);
    c02 = ingot_vfma(a0, b2, c02);
    const ingot_vec b3 = ingot_load(b + k * 16 + 520);
    c03 = ingot_vfma(a0, b3, c03);
  }
  const ingot_vec sums[1][4] = {{c00, c01, c02, c03}};
  INGOT_UNROLL
  for (ptrdiff_t v = 0; v < 4; v++) {
    const ptrdiff_t n = v * 8;
    const ingot_vec v0 = ingot_vrelu(ingot_vadd(sums[0][v], ingot_load(bias + n)));
    ingot_store(out + n, v0);
  }
}

INGOT_KERNEL linear_3x2x16(float *out, const float *weight, const float *in, const float *bias) {
  for (ptrdiff_t i = 0; i < 3; i++) {
    ingot_vec sum[1] = {ingot_splat(0.0f)};
    for (ptrdiff_t k = 0; k < 2; k++) {
      for (ptrdiff_t n = 0; n < 16; n += 8) {
        sum[0] = ingot_vfma(ingot_load(weight + i * 16 + k * 48 + n), ingot_load(in + k * 16 + n), sum[0]);
      }
    }
    sum[0] = ingot_vsum_lanes(sum[0]);
    ingot_store_part(out + i, ingot_vadd(sum[0], ingot_splat(bias[i])), 1);
  }
}

INGOT_KERNEL cross_entropy_50(int32_t *equal_out, int32_t *select_out, int32_t *minimum_out, const int32_t *in) {
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    const ingot_ivec v0 = ingot_load_i32(in + n);
    const ingot_ivec v1 = ingot_iequal(v0, ingot_splat_i32(-100));
    const ingot_ivec v2 = ingot_iselect(v1, ingot_splat_i32(0), v0);
    ingot_store_i32(equal_out + n, v1);
    ingot_store_i32(select_out + n, v2);
    ingot_store_i32(minimum_out + n, ingot_iminimum(ingot_imaximum(v2, ingot_splat_i32(0)), ingot_splat_i32(2)));
  }
  const ingot_ivec v0 = ingot_load_part_i32(in + 48, 2);
  const ingot_ivec v1 = ingot_iequal(v0, ingot_splat_i32(-100));
  const ingot_ivec v2 = ingot_iselect(v1, ingot_splat_i32(0), v0);
  ingot_store_part_i32(equal_out + 48, v1, 2);
  ingot_store_part_i32(select_out + 48, v2, 2);
  ingot_store_part_i32(minimum_out + 48, ingot_iminimum(ingot_imaximum(v2, ingot_splat_i32(0)), ingot_splat_i32(2)), 2);
}

INGOT_KERNEL check_indices_50(int32_t *out, const int32_t *in) {
  ingot_ivec largest[1] = {ingot_splat_i32((-2147483647 - 1))};
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    const ingot_ivec v0 = ingot_load_i32(in + n);
    const ingot_ivec v1 = ingot_ior(ingot_iless(v0, ingot_splat_i32(0)), ingot_iless(ingot_splat_i32(2), v0));
    largest[0] = ingot_imaximum(largest[0], ingot_iselect(v1, ingot_splat_i32(1), ingot_splat_i32(0)));
  }
  const ingot_ivec v0 = ingot_load_part_i32(in + 48, 2);
  const ingot_ivec v1 = ingot_ior(ingot_iless(v0, ingot_splat_i32(0)), ingot_iless(ingot_splat_i32(2), v0));
  largest[0] = ingot_iselect(ingot_first_lanes(2), ingot_imaximum(largest[0], ingot_iselect(v1, ingot_splat_i32(1),
      ingot_splat_i32(0))), largest[0]);
  largest[0] = ingot_imax_lanes(largest[0]);
  ingot_store_part_i32(out, largest[0], 1);
}

INGOT_KERNEL cross_entropy_3x50(float *out, const float *in) {
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    ingot_vec largest[1] = {ingot_splat(-INFINITY)};
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 3; k++) {
      largest[0] = ingot_vmaximum(largest[0], ingot_load_strided(in + k + n * 3, 3, 8));
    }
    ingot_store(out + n, largest[0]);
  }
  ingot_vec largest[1] = {ingot_splat(-INFINITY)};
  INGOT_UNROLL
  for (ptrdiff_t k = 0; k < 3; k++) {
    largest[0] = ingot_vmaximum(largest[0], ingot_load_strided(in + k + 144, 3, 2));
  }
  ingot_store_part(out + 48, largest[0], 2);
}

INGOT_KERNEL cross_entropy_50x3(float *out, const float *in, const float *in2) {
  for (ptrdiff_t i = 0; i < 50; i++) {
    const ingot_vec v0 = ingot_vsub(ingot_load_part(in + i * 3, 3), ingot_splat(in2[i]));
    ingot_store_part(out + i * 3, v0, 3);
  }
}

INGOT_KERNEL cross_entropy_150(float *out, const float *in) {
  for (ptrdiff_t n = 0; n < 144; n += 8) {
    ingot_store(out + n, ingot_vexp(ingot_load(in + n)));
  }
  ingot_store_part(out + 144, ingot_vexp(ingot_load_part(in + 144, 6)), 6);
}

INGOT_KERNEL cross_entropy_50_2(float *sum_out, float *sum_out2, const int32_t *in) {
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    sum[0] = ingot_vadd(sum[0], ingot_vselect(ingot_load_i32(in + n), ingot_splat(0.0f), ingot_splat(1.0f)));
  }
  sum[0] = ingot_vselect(ingot_first_lanes(2), ingot_vadd(sum[0], ingot_vselect(ingot_load_part_i32(in + 48, 2),
      ingot_splat(0.0f), ingot_splat(1.0f))), sum[0]);
  sum[0] = ingot_vsum_lanes(sum[0]);
  ingot_store_part(sum_out, sum[0], 1);
  ingot_store_part(sum_out2, sum[0], 1);
}

INGOT_KERNEL cross_entropy_3x50_2(float *out, const int32_t *in, const float *in2) {
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    ingot_vec sum[1] = {ingot_splat(0.0f)};
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 3; k++) {
      const ingot_ivec v0 = ingot_iequal(ingot_splat_i32((int32_t)k), ingot_load_i32(in + n));
      sum[0] = ingot_vadd(sum[0], ingot_vselect(v0, ingot_load_strided(in2 + k + n * 3, 3, 8), ingot_splat(0.0f)));
    }
    ingot_store(out + n, sum[0]);
  }
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  INGOT_UNROLL
  for (ptrdiff_t k = 0; k < 3; k++) {
    const ingot_ivec v0 = ingot_iequal(ingot_splat_i32((int32_t)k), ingot_load_part_i32(in + 48, 2));
    sum[0] = ingot_vadd(sum[0], ingot_vselect(v0, ingot_load_strided(in2 + k + 144, 3, 2), ingot_splat(0.0f)));
  }
  ingot_store_part(out + 48, sum[0], 2);
}

INGOT_KERNEL back_cross_entropy_3x50(float *sum_out, float *div_out, float *neg_out, const int32_t *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in2[0]);
  const ingot_vec v1 = ingot_vdiv(ingot_splat(1.0f), v0);
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    ingot_vec sum[1] = {ingot_splat(0.0f)};
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 3; k++) {
      sum[0] = ingot_vadd(sum[0], ingot_load_strided(in3 + k + n * 3, 3, 8));
    }
    const ingot_vec v2 = ingot_vselect(ingot_load_i32(in + n), ingot_splat(0.0f), v1);
    ingot_store(sum_out + n, sum[0]);
    ingot_store(div_out + n, ingot_vdiv(v2, sum[0]));
    ingot_store(neg_out + n, ingot_vneg(v2));
  }
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  INGOT_UNROLL
  for (ptrdiff_t k = 0; k < 3; k++) {
    sum[0] = ingot_vadd(sum[0], ingot_load_strided(in3 + k + 144, 3, 2));
  }
  const ingot_vec v2 = ingot_vselect(ingot_load_part_i32(in + 48, 2), ingot_splat(0.0f), v1);
  ingot_store_part(sum_out + 48, sum[0], 2);
  ingot_store_part(div_out + 48, ingot_vdiv(v2, sum[0]), 2);
  ingot_store_part(neg_out + 48, ingot_vneg(v2), 2);
}

INGOT_KERNEL cross_entropy_50_3(float *sum_out, float *div_out, const int32_t *in, const float *in2, const float *in3,
    const float *in4) {
  const ingot_vec v0 = ingot_splat(in4[0]);
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    const ingot_vec v1 = ingot_vsub(ingot_vlog(ingot_load(in2 + n)), ingot_load(in3 + n));
    sum[0] = ingot_vadd(sum[0], ingot_vselect(ingot_load_i32(in + n), ingot_splat(0.0f), v1));
  }
  const ingot_vec v1 = ingot_vsub(ingot_vlog(ingot_load_part(in2 + 48, 2)), ingot_load_part(in3 + 48, 2));
  sum[0] = ingot_vselect(ingot_first_lanes(2), ingot_vadd(sum[0], ingot_vselect(ingot_load_part_i32(in + 48, 2),
      ingot_splat(0.0f), v1)), sum[0]);
  sum[0] = ingot_vsum_lanes(sum[0]);
  ingot_store_part(sum_out, sum[0], 1);
  ingot_store_part(div_out, ingot_vdiv(sum[0], v0), 1);
}

INGOT_KERNEL cross_entropy_50x3_2(float *out, const int32_t *in, const float *in2, const float *in3, const float *in4) {
  for (ptrdiff_t i = 0; i < 50; i++) {
    const ingot_ivec v0 = ingot_lane_index();
    const ingot_vec v1 = ingot_vselect(ingot_iequal(v0, ingot_splat_i32(in[i])), ingot_splat(in2[i]),
        ingot_splat(0.0f));
    const ingot_vec v2 = ingot_vfma(ingot_splat(in3[i]), ingot_load_part(in4 + i * 3, 3), v1);
    ingot_store_part(out + i * 3, v2, 3);
  }
}

INGOT_KERNEL check_loss_1(int32_t *out, const float *in) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_vabs(v0);
  const ingot_ivec v2 = ingot_vless(v1, ingot_splat(INFINITY));
  const ingot_ivec v3 = ingot_iselect(v2, ingot_splat_i32(0), ingot_splat_i32(1));
  ingot_store_part_i32(out, v3, 1);
}

INGOT_KERNEL adam_1(int32_t *step, float *div_out, float *div_out2, const float *learning_rate) {
  const ingot_ivec v0 = ingot_splat_i32(step[0]);
  const ingot_ivec v1 = ingot_iadd(v0, ingot_splat_i32(1));
  const ingot_vec v2 = ingot_ito_float(v1);
  const ingot_vec v3 = ingot_vmul(v2, ingot_splat(-0.0010005003f));
  const ingot_vec v4 = ingot_vexpm1(v3);
  const ingot_vec v5 = ingot_vneg(v4);
  const ingot_vec v6 = ingot_vsqrt(v5);
  const ingot_vec v7 = ingot_vdiv(ingot_splat(1.0f), v6);
  const ingot_vec v8 = ingot_splat(learning_rate[0]);
  const ingot_vec v9 = ingot_vmul(v2, ingot_splat(-0.105360515f));
  const ingot_vec v10 = ingot_vexpm1(v9);
  const ingot_vec v11 = ingot_vneg(v10);
  const ingot_vec v12 = ingot_vdiv(v8, v11);
  ingot_store_part_i32(step, v1, 1);
  ingot_store_part(div_out, v7, 1);
  ingot_store_part(div_out2, v12, 1);
}

INGOT_KERNEL back_adam_linear_50x3(float *exp_avg_sq, float *exp_avg, float *bias, const float *in, const float *in2,
    const float *in3) {
  const ingot_vec v0 = ingot_splat(in2[0]);
  const ingot_vec v1 = ingot_splat(in3[0]);
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  for (ptrdiff_t k = 0; k < 50; k++) {
    sum[0] = ingot_vadd(sum[0], ingot_load_part(in + k * 3, 3));
  }
  const ingot_vec v2 = ingot_load_part(exp_avg_sq, 3);
  const ingot_vec v3 = ingot_vfma(ingot_vmul(sum[0], sum[0]), ingot_splat(0.001f), ingot_vmul(v2, ingot_splat(0.999f)));
  const ingot_vec v4 = ingot_load_part(exp_avg, 3);
  const ingot_vec v5 = ingot_vfma(ingot_vsub(sum[0], v4), ingot_splat(0.1f), v4);
  const ingot_vec v6 = ingot_load_part(bias, 3);
  const ingot_vec v7 = ingot_vdiv(ingot_vmul(v0, v5), ingot_vfma(ingot_vsqrt(v3), v1, ingot_splat(1e-08f)));
  ingot_store_part(exp_avg_sq, v3, 3);
  ingot_store_part(exp_avg, v5, 3);
  ingot_store_part(bias, ingot_vsub(v6, v7), 3);
}

INGOT_KERNEL back_linear_relu_50x3x32(float *out, const float *in, const float *left, const float *weight) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 48; m_tile += 6) {
      const float *a = left + m_tile * 3;
      const float *b = weight + ingot_in_panels(n_block, 16, 48);
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      ingot_vec c40 = zero, c41 = zero;
      ingot_vec c50 = zero, c51 = zero;
      INGOT_UNROLL
      for (ptrdiff_t k = 0; k < 3; k++) {
        const ingot_vec b0 = ingot_load(b + k * 16);
        const ingot_vec b1 = ingot_load(b + k * 16 + 8);
        const ingot_vec a0 = ingot_splat(a[k]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k + 3]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k + 6]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k + 9]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
        const ingot_vec a4 = ingot_splat(a[k + 12]);
        c40 = ingot_vfma(a4, b0, c40);
        c41 = ingot_vfma(a4, b1, c41);
        const ingot_vec a5 = ingot_splat(a[k + 15]);
        c50 = ingot_vfma(a5, b0, c50);
        c51 = ingot_vfma(a5, b1, c51);
      }
      const ingot_vec sums[6][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}, {c40, c41}, {c50, c51}};
      INGOT_UNROLL
      for (ptrdiff_t r = 0; r < 6; r++) {
        const ptrdiff_t m = m_tile + r;
        INGOT_UNROLL
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v0 = ingot_vselect(ingot_vless_equal(ingot_load(in + m * 32 + n), ingot_splat(0.0f)),
              ingot_splat(0.0f), sums[r][v]);
          ingot_store(out + m * 32 + n, v0);
        }
      }
    }
    const float *a = left + 144;
    const float *b = weight + ingot_in_panels(n_block, 16, 48);
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero, c01 = zero;
    ingot_vec c10 = zero, c11 = zero;
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 3; k++) {
      const ingot_vec b0 = ingot_load(b + k * 16);
      const ingot_vec b1 = ingot_load(b + k * 16 + 8);
      const ingot_vec a0 = ingot_splat(a[k]);
      c00 = ingot_vfma(a0, b0, c00);
      c01 = ingot_vfma(a0, b1, c01);
      const ingot_vec a1 = ingot_splat(a[k + 3]);
      c10 = ingot_vfma(a1, b0, c10);
      c11 = ingot_vfma(a1, b1, c11);
    }
    const ingot_vec sums[2][2] = {{c00, c01}, {c10, c11}};
    INGOT_UNROLL
    for (ptrdiff_t r = 0; r < 2; r++) {
      const ptrdiff_t m = r + 48;
      INGOT_UNROLL
      for (ptrdiff_t v = 0; v < 2; v++) {
        const ptrdiff_t n = n_block + v * 8;
        const ingot_vec v0 = ingot_vselect(ingot_vless_equal(ingot_load(in + m * 32 + n), ingot_splat(0.0f)),
            ingot_splat(0.0f), sums[r][v]);
        ingot_store(out + m * 32 + n, v0);
      }
    }
  }
}

INGOT_KERNEL back_linear_adam_3x50x32(float *exp_avg_sq, float *exp_avg, float *weight, const float *left,
    const float *right, const float *in, const float *in2) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    const float *a = left;
    const float *b = right + n_block;
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero, c01 = zero;
    ingot_vec c10 = zero, c11 = zero;
    ingot_vec c20 = zero, c21 = zero;
    for (ptrdiff_t k = 0; k < 50; k++) {
      const ingot_vec b0 = ingot_load(b + k * 32);
      const ingot_vec b1 = ingot_load(b + k * 32 + 8);
      const ingot_vec a0 = ingot_splat(a[k * 3]);
      c00 = ingot_vfma(a0, b0, c00);
      c01 = ingot_vfma(a0, b1, c01);
      const ingot_vec a1 = ingot_splat(a[k * 3 + 1]);
      c10 = ingot_vfma(a1, b0, c10);
      c11 = ingot_vfma(a1, b1, c11);
      const ingot_vec a2 = ingot_splat(a[k * 3 + 2]);
      c20 = ingot_vfma(a2, b0, c20);
      c21 = ingot_vfma(a2, b1, c21);
    }
    const ingot_vec sums[3][2] = {{c00, c01}, {c10, c11}, {c20, c21}};
    for (ptrdiff_t r = 0; r < 3; r++) {
      for (ptrdiff_t v = 0; v < 2; v++) {
        const ptrdiff_t n = n_block + v * 8;
        const ingot_vec v2 = ingot_load(exp_avg_sq + r * 16 + ingot_in_panels(n, 16, 48));
        const ingot_vec v3 = ingot_vfma(ingot_vmul(sums[r][v], sums[r][v]), ingot_splat(0.001f), ingot_vmul(v2,
            ingot_splat(0.999f)));
        const ingot_vec v4 = ingot_load(exp_avg + r * 16 + ingot_in_panels(n, 16, 48));
        const ingot_vec v5 = ingot_vfma(ingot_vsub(sums[r][v], v4), ingot_splat(0.1f), v4);
        const ingot_vec v6 = ingot_load(weight + r * 16 + ingot_in_panels(n, 16, 48));
        const ingot_vec v7 = ingot_vdiv(ingot_vmul(v0, v5), ingot_vfma(ingot_vsqrt(v3), v1, ingot_splat(1e-08f)));
        ingot_store(exp_avg_sq + r * 16 + ingot_in_panels(n, 16, 48), v3);
        ingot_store(exp_avg + r * 16 + ingot_in_panels(n, 16, 48), v5);
        ingot_store(weight + r * 16 + ingot_in_panels(n, 16, 48), ingot_vsub(v6, v7));
      }
    }
  }
}

INGOT_KERNEL back_adam_linear_50x32(float *exp_avg_sq, float *exp_avg, float *bias, const float *in, const float *in2,
    const float *in3) {
  const ingot_vec v0 = ingot_splat(in2[0]);
  const ingot_vec v1 = ingot_splat(in3[0]);
  ingot_vec sum[4] = {ingot_splat(0.0f), ingot_splat(0.0f), ingot_splat(0.0f), ingot_splat(0.0f)};
  for (ptrdiff_t k = 0; k < 50; k++) {
    INGOT_UNROLL
    for (ptrdiff_t v = 0; v < 4; v++) {
      const ptrdiff_t n = v * 8;
      sum[v] = ingot_vadd(sum[v], ingot_load(in + k * 32 + n));
    }
  }
  for (ptrdiff_t v = 0; v < 4; v++) {
    const ptrdiff_t n = v * 8;
    const ingot_vec v2 = ingot_load(exp_avg_sq + n);
    const ingot_vec v3 = ingot_vfma(ingot_vmul(sum[v], sum[v]), ingot_splat(0.001f), ingot_vmul(v2,
        ingot_splat(0.999f)));
    const ingot_vec v4 = ingot_load(exp_avg + n);
    const ingot_vec v5 = ingot_vfma(ingot_vsub(sum[v], v4), ingot_splat(0.1f), v4);
    const ingot_vec v6 = ingot_load(bias + n);
    const ingot_vec v7 = ingot_vdiv(ingot_vmul(v0, v5), ingot_vfma(ingot_vsqrt(v3), v1, ingot_splat(1e-08f)));
    ingot_store(exp_avg_sq + n, v3);
    ingot_store(exp_avg + n, v5);
    ingot_store(bias + n, ingot_vsub(v6, v7));
  }
}

INGOT_KERNEL pack_back_linear_32x32(float *out, const float *weight) {
  static const ingot_packing how = {.lines = 32, .length = 32, .line_step = 1, .element_stride = 16, .group = 16,
      .group_step = 512, .width = 16, .packed_line_step = 16, .panel_step = 512};
  ingot_pack(NULL, out, weight, &how);
}

INGOT_KERNEL back_linear_relu_50x32x32(float *out, const float *in, const float *left, const float *right) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 50; m_tile += 5) {
      const float *a = left + m_tile * 32;
      const float *b = right + ingot_in_panels(n_block, 16, 512);
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      ingot_vec c40 = zero, c41 = zero;
      for (ptrdiff_t k = 0; k < 32; k++) {
        const ingot_vec b0 = ingot_load(b + k * 16);
        const ingot_vec b1 = ingot_load(b + k * 16 + 8);
        const ingot_vec a0 = ingot_splat(a[k]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k + 32]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k + 64]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k + 96]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
        const ingot_vec a4 = ingot_splat(a[k + 128]);
        c40 = ingot_vfma(a4, b0, c40);
        c41 = ingot_vfma(a4, b1, c41);
      }
      const ingot_vec sums[5][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}, {c40, c41}};
      INGOT_UNROLL
      for (ptrdiff_t r = 0; r < 5; r++) {
        const ptrdiff_t m = m_tile + r;
        INGOT_UNROLL
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v0 = ingot_vselect(ingot_vless_equal(ingot_load(in + m * 32 + n), ingot_splat(0.0f)),
              ingot_splat(0.0f), sums[r][v]);
          ingot_store(out + m * 32 + n, v0);
        }
      }
    }
  }
}

INGOT_KERNEL back_linear_adam_32x50x32(float *exp_avg_sq, float *exp_avg, float *weight, const float *left,
    const float *right, const float *in, const float *in2) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 32; m_tile += 4) {
      const float *a = left + m_tile;
      const float *b = right + n_block;
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      for (ptrdiff_t k = 0; k < 50; k++) {
        const ingot_vec b0 = ingot_load(b + k * 32);
        const ingot_vec b1 = ingot_load(b + k * 32 + 8);
        const ingot_vec a0 = ingot_splat(a[k * 32]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k * 32 + 1]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k * 32 + 2]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k * 32 + 3]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
      }
      const ingot_vec sums[4][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}};
      for (ptrdiff_t r = 0; r < 4; r++) {
        const ptrdiff_t m = m_tile + r;
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v2 = ingot_load(exp_avg_sq + m * 16 + ingot_in_panels(n, 16, 512));
          const ingot_vec v3 = ingot_vfma(ingot_vmul(sums[r][v], sums[r][v]), ingot_splat(0.001f), ingot_vmul(v2,
              ingot_splat(0.999f)));
          const ingot_vec v4 = ingot_load(exp_avg + m * 16 + ingot_in_panels(n, 16, 512));
          const ingot_vec v5 = ingot_vfma(ingot_vsub(sums[r][v], v4), ingot_splat(0.1f), v4);
          const ingot_vec v6 = ingot_load(weight + m * 16 + ingot_in_panels(n, 16, 512));
          const ingot_vec v7 = ingot_vdiv(ingot_vmul(v0, v5), ingot_vfma(ingot_vsqrt(v3), v1, ingot_splat(1e-08f)));
          ingot_store(exp_avg_sq + m * 16 + ingot_in_panels(n, 16, 512), v3);
          ingot_store(exp_avg + m * 16 + ingot_in_panels(n, 16, 512), v5);
          ingot_store(weight + m * 16 + ingot_in_panels(n, 16, 512), ingot_vsub(v6, v7));
        }
      }
    }
  }
}

INGOT_KERNEL back_linear_adam_2x50x32(float *exp_avg_sq, float *exp_avg, float *weight, const float *left,
    const float *right, const float *in, const float *in2) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const float *a = left;
  const float *b = right;
  const ingot_vec zero = ingot_splat(0.0f);
  ingot_vec c00 = zero, c01 = zero, c02 = zero, c03 = zero;
  ingot_vec c10 = zero, c11 = zero, c12 = zero, c13 = zero;
  for (ptrdiff_t k = 0; k < 50; k++) {
    const ingot_vec a0 = ingot_splat(a[k * 2]);
    const ingot_vec a1 = ingot_splat(a[k * 2 + 1]);
    const ingot_vec b0 = ingot_load(b + k * 32);
    c00 = ingot_vfma(a0, b0, c00);
    c10 = ingot_vfma(a1, b0, c10);
    const ingot_vec b1 = ingot_load(b + k * 32 + 8);
    c01 = ingot_vfma(a0, b1, c01);
    c11 = ingot_vfma(a1, b1, c11);
    const ingot_vec b2 = ingot_load(b + k * 32 + 16);
    c02 = ingot_vfma(a0, b2, c02);
    c12 = ingot_vfma(a1, b2, c12);
    const ingot_vec b3 = ingot_load(b + k * 32 + 24);
    c03 = ingot_vfma(a0, b3, c03);
    c13 = ingot_vfma(a1, b3, c13);
  }
  const ingot_vec sums[2][4] = {{c00, c01, c02, c03}, {c10, c11, c12, c13}};
  for (ptrdiff_t r = 0; r < 2; r++) {
    for (ptrdiff_t v = 0; v < 4; v++) {
      const ptrdiff_t n = v * 8;
      const ingot_vec v2 = ingot_load(exp_avg_sq + r * 16 + ingot_in_panels(n, 16, 32));
      const ingot_vec v3 = ingot_vfma(ingot_vmul(sums[r][v], sums[r][v]), ingot_splat(0.001f), ingot_vmul(v2,
          ingot_splat(0.999f)));
      const ingot_vec v4 = ingot_load(exp_avg + r * 16 + ingot_in_panels(n, 16, 32));
      const ingot_vec v5 = ingot_vfma(ingot_vsub(sums[r][v], v4), ingot_splat(0.1f), v4);
      const ingot_vec v6 = ingot_load(weight + r * 16 + ingot_in_panels(n, 16, 32));
      const ingot_vec v7 = ingot_vdiv(ingot_vmul(v0, v5), ingot_vfma(ingot_vsqrt(v3), v1, ingot_splat(1e-08f)));
      ingot_store(exp_avg_sq + r * 16 + ingot_in_panels(n, 16, 32), v3);
      ingot_store(exp_avg + r * 16 + ingot_in_panels(n, 16, 32), v5);
      ingot_store(weight + r * 16 + ingot_in_panels(n, 16, 32), ingot_vsub(v6, v7));
    }
  }
}

INGOT_KERNEL cross_entropy_3x50_3(int32_t *equal_out, float *select_out, float *sum_out, float *div_out, float *neg_out,
    int32_t *select_out2, int32_t *minimum_out, const int32_t *in, const float *in2) {
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    ingot_vec sum[1] = {ingot_splat(0.0f)};
    INGOT_UNROLL
    for (ptrdiff_t k = 0; k < 3; k++) {
      sum[0] = ingot_vadd(sum[0], ingot_load_strided(in2 + k + n * 3, 3, 8));
    }
    const ingot_ivec v0 = ingot_load_i32(in + n);
    const ingot_ivec v1 = ingot_iequal(v0, ingot_splat_i32(-100));
    const ingot_vec v2 = ingot_vselect(v1, ingot_splat(0.0f), ingot_splat(1.0f));
    const ingot_ivec v3 = ingot_iselect(v1, ingot_splat_i32(0), v0);
    ingot_store_i32(equal_out + n, v1);
    ingot_store(select_out + n, v2);
    ingot_store(sum_out + n, sum[0]);
    ingot_store(div_out + n, ingot_vdiv(v2, sum[0]));
    ingot_store(neg_out + n, ingot_vneg(v2));
    ingot_store_i32(select_out2 + n, v3);
    ingot_store_i32(minimum_out + n, ingot_iminimum(ingot_imaximum(v3, ingot_splat_i32(0)), ingot_splat_i32(2)));
  }
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  INGOT_UNROLL
  for (ptrdiff_t k = 0; k < 3; k++) {
    sum[0] = ingot_vadd(sum[0], ingot_load_strided(in2 + k + 144, 3, 2));
  }
  const ingot_ivec v0 = ingot_load_part_i32(in + 48, 2);
  const ingot_ivec v1 = ingot_iequal(v0, ingot_splat_i32(-100));
  const ingot_vec v2 = ingot_vselect(v1, ingot_splat(0.0f), ingot_splat(1.0f));
  const ingot_ivec v3 = ingot_iselect(v1, ingot_splat_i32(0), v0);
  ingot_store_part_i32(equal_out + 48, v1, 2);
  ingot_store_part(select_out + 48, v2, 2);
  ingot_store_part(sum_out + 48, sum[0], 2);
  ingot_store_part(div_out + 48, ingot_vdiv(v2, sum[0]), 2);
  ingot_store_part(neg_out + 48, ingot_vneg(v2), 2);
  ingot_store_part_i32(select_out2 + 48, v3, 2);
  ingot_store_part_i32(minimum_out + 48, ingot_iminimum(ingot_imaximum(v3, ingot_splat_i32(0)), ingot_splat_i32(2)), 2);
}

INGOT_KERNEL cross_entropy_50_4(float *add_out, float *add_out2, float *sum_out, float *sum_out2, float *div_out,
    const float *denominator, const float *in, const float *state, const int32_t *in2, const float *in3,
    const float *in4) {
  const ingot_vec v0 = ingot_splat(denominator[0]);
  const ingot_vec v1 = ingot_splat(state[0]);
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  ingot_vec sum1[1] = {ingot_splat(0.0f)};
  for (ptrdiff_t n = 0; n < 48; n += 8) {
    const ingot_vec v2 = ingot_vsub(ingot_vlog(ingot_load(in3 + n)), ingot_load(in4 + n));
    sum[0] = ingot_vadd(sum[0], ingot_load(in + n));
    sum1[0] = ingot_vadd(sum1[0], ingot_vselect(ingot_load_i32(in2 + n), ingot_splat(0.0f), v2));
  }
  {
    const ingot_vec v2 = ingot_vsub(ingot_vlog(ingot_load_part(in3 + 48, 2)), ingot_load_part(in4 + 48, 2));
    sum[0] = ingot_vselect(ingot_first_lanes(2), ingot_vadd(sum[0], ingot_load_part(in + 48, 2)), sum[0]);
    sum1[0] = ingot_vselect(ingot_first_lanes(2), ingot_vadd(sum1[0], ingot_vselect(ingot_load_part_i32(in2 + 48, 2),
        ingot_splat(0.0f), v2)), sum1[0]);
  }
  sum[0] = ingot_vsum_lanes(sum[0]);
  sum1[0] = ingot_vsum_lanes(sum1[0]);
  const ingot_vec v2 = ingot_vneg(ingot_vfloor(ingot_vneg(sum[0])));
  ingot_store_part(add_out, ingot_vadd(v0, sum[0]), 1);
  ingot_store_part(add_out2, ingot_vadd(v1, ingot_vmaximum(v2, ingot_splat(1.0f))), 1);
  ingot_store_part(sum_out, sum[0], 1);
  ingot_store_part(sum_out2, sum1[0], 1);
  ingot_store_part(div_out, ingot_vdiv(sum1[0], sum[0]), 1);
}

INGOT_KERNEL compute_1(int32_t *out, const float *state) {
  const ingot_vec v0 = ingot_splat(state[0]);
  const ingot_ivec v1 = ingot_vequal(v0, ingot_splat(0.0f));
  const ingot_ivec v2 = ingot_iselect(v1, ingot_splat_i32(0), ingot_splat_i32(1));
  ingot_store_part_i32(out, v2, 1);
}

INGOT_KERNEL back_linear_50x3(float *gradient, const float *in) {
  ingot_vec sum[1] = {ingot_splat(0.0f)};
  for (ptrdiff_t k = 0; k < 50; k++) {
    sum[0] = ingot_vadd(sum[0], ingot_load_part(in + k * 3, 3));
  }
  const ingot_vec v0 = ingot_load_part(gradient, 3);
  ingot_store_part(gradient, ingot_vadd(v0, sum[0]), 3);
}

INGOT_KERNEL back_linear_3x50x32(float *gradient, const float *left, const float *right) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    const float *a = left;
    const float *b = right + n_block;
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero, c01 = zero;
    ingot_vec c10 = zero, c11 = zero;
    ingot_vec c20 = zero, c21 = zero;
    for (ptrdiff_t k = 0; k < 50; k++) {
      const ingot_vec b0 = ingot_load(b + k * 32);
      const ingot_vec b1 = ingot_load(b + k * 32 + 8);
      const ingot_vec a0 = ingot_splat(a[k * 3]);
      c00 = ingot_vfma(a0, b0, c00);
      c01 = ingot_vfma(a0, b1, c01);
      const ingot_vec a1 = ingot_splat(a[k * 3 + 1]);
      c10 = ingot_vfma(a1, b0, c10);
      c11 = ingot_vfma(a1, b1, c11);
      const ingot_vec a2 = ingot_splat(a[k * 3 + 2]);
      c20 = ingot_vfma(a2, b0, c20);
      c21 = ingot_vfma(a2, b1, c21);
    }
    const ingot_vec sums[3][2] = {{c00, c01}, {c10, c11}, {c20, c21}};
    INGOT_UNROLL
    for (ptrdiff_t r = 0; r < 3; r++) {
      INGOT_UNROLL
      for (ptrdiff_t v = 0; v < 2; v++) {
        const ptrdiff_t n = n_block + v * 8;
        const ingot_vec v0 = ingot_load(gradient + r * 16 + ingot_in_panels(n, 16, 48));
        ingot_store(gradient + r * 16 + ingot_in_panels(n, 16, 48), ingot_vadd(v0, sums[r][v]));
      }
    }
  }
}

INGOT_KERNEL back_linear_50x32(float *gradient, const float *in) {
  ingot_vec sum[4] = {ingot_splat(0.0f), ingot_splat(0.0f), ingot_splat(0.0f), ingot_splat(0.0f)};
  for (ptrdiff_t k = 0; k < 50; k++) {
    INGOT_UNROLL
    for (ptrdiff_t v = 0; v < 4; v++) {
      const ptrdiff_t n = v * 8;
      sum[v] = ingot_vadd(sum[v], ingot_load(in + k * 32 + n));
    }
  }
  INGOT_UNROLL
  for (ptrdiff_t v = 0; v < 4; v++) {
    const ptrdiff_t n = v * 8;
    const ingot_vec v0 = ingot_load(gradient + n);
    ingot_store(gradient + n, ingot_vadd(v0, sum[v]));
  }
}

INGOT_KERNEL back_linear_32x50x32(float *gradient, const float *left, const float *right) {
  for (ptrdiff_t n_block = 0; n_block < 32; n_block += 16) {
    for (ptrdiff_t m_tile = 0; m_tile < 32; m_tile += 4) {
      const float *a = left + m_tile;
      const float *b = right + n_block;
      const ingot_vec zero = ingot_splat(0.0f);
      ingot_vec c00 = zero, c01 = zero;
      ingot_vec c10 = zero, c11 = zero;
      ingot_vec c20 = zero, c21 = zero;
      ingot_vec c30 = zero, c31 = zero;
      for (ptrdiff_t k = 0; k < 50; k++) {
        const ingot_vec b0 = ingot_load(b + k * 32);
        const ingot_vec b1 = ingot_load(b + k * 32 + 8);
        const ingot_vec a0 = ingot_splat(a[k * 32]);
        c00 = ingot_vfma(a0, b0, c00);
        c01 = ingot_vfma(a0, b1, c01);
        const ingot_vec a1 = ingot_splat(a[k * 32 + 1]);
        c10 = ingot_vfma(a1, b0, c10);
        c11 = ingot_vfma(a1, b1, c11);
        const ingot_vec a2 = ingot_splat(a[k * 32 + 2]);
        c20 = ingot_vfma(a2, b0, c20);
        c21 = ingot_vfma(a2, b1, c21);
        const ingot_vec a3 = ingot_splat(a[k * 32 + 3]);
        c30 = ingot_vfma(a3, b0, c30);
        c31 = ingot_vfma(a3, b1, c31);
      }
      const ingot_vec sums[4][2] = {{c00, c01}, {c10, c11}, {c20, c21}, {c30, c31}};
      INGOT_UNROLL
      for (ptrdiff_t r = 0; r < 4; r++) {
        const ptrdiff_t m = m_tile + r;
        INGOT_UNROLL
        for (ptrdiff_t v = 0; v < 2; v++) {
          const ptrdiff_t n = n_block + v * 8;
          const ingot_vec v0 = ingot_load(gradient + m * 16 + ingot_in_panels(n, 16, 512));
          ingot_store(gradient + m * 16 + ingot_in_panels(n, 16, 512), ingot_vadd(v0, sums[r][v]));
        }
      }
    }
  }
}

INGOT_KERNEL back_linear_2x50x32(float *gradient, const float *left, const float *right) {
  const float *a = left;
  const float *b = right;
  const ingot_vec zero = ingot_splat(0.0f);
  ingot_vec c00 = zero, c01 = zero, c02 = zero, c03 = zero;
  ingot_vec c10 = zero, c11 = zero, c12 = zero, c13 = zero;
  for (ptrdiff_t k = 0; k < 50; k++) {
    const ingot_vec a0 = ingot_splat(a[k * 2]);
    const ingot_vec a1 = ingot_splat(a[k * 2 + 1]);
    const ingot_vec b0 = ingot_load(b + k * 32);
    c00 = ingot_vfma(a0, b0, c00);
    c10 = ingot_vfma(a1, b0, c10);
    const ingot_vec b1 = ingot_load(b + k * 32 + 8);
    c01 = ingot_vfma(a0, b1, c01);
    c11 = ingot_vfma(a1, b1, c11);
    const ingot_vec b2 = ingot_load(b + k * 32 + 16);
    c02 = ingot_vfma(a0, b2, c02);
    c12 = ingot_vfma(a1, b2, c12);
    const ingot_vec b3 = ingot_load(b + k * 32 + 24);
    c03 = ingot_vfma(a0, b3, c03);
    c13 = ingot_vfma(a1, b3, c13);
  }
  const ingot_vec sums[2][4] = {{c00, c01, c02, c03}, {c10, c11, c12, c13}};
  INGOT_UNROLL
  for (ptrdiff_t r = 0; r < 2; r++) {
    INGOT_UNROLL
    for (ptrdiff_t v = 0; v < 4; v++) {
      const ptrdiff_t n = v * 8;
      const ingot_vec v0 = ingot_load(gradient + r * 16 + ingot_in_panels(n, 16, 32));
      ingot_store(gradient + r * 16 + ingot_in_panels(n, 16, 32), ingot_vadd(v0, sums[r][v]));
    }
  }
}

INGOT_KERNEL compute_100(float *out, const float *in) {
  for (ptrdiff_t n = 0; n < 96; n += 8) {
    ingot_store(out + n, ingot_load(in + n));
  }
  ingot_store_part(out + 96, ingot_load_part(in + 96, 4), 4);
}

INGOT_KERNEL compute_1_2(int32_t *state) {
  const ingot_ivec v0 = ingot_splat_i32(state[0]);
  const ingot_ivec v1 = ingot_iadd(v0, ingot_splat_i32(1));
  ingot_store_part_i32(state, v1, 1);
}

INGOT_KERNEL compute_1_3(int32_t *out, const float *denominator) {
  const ingot_vec v0 = ingot_splat(denominator[0]);
  const ingot_ivec v1 = ingot_vequal(v0, ingot_splat(0.0f));
  const ingot_ivec v2 = ingot_iselect(v1, ingot_splat_i32(0), ingot_splat_i32(1));
  ingot_store_part_i32(out, v2, 1);
}

INGOT_KERNEL compute_1_4(float *state) {
  const ingot_vec v0 = ingot_splat(state[0]);
  const ingot_vec v1 = ingot_vadd(v0, ingot_splat(1.0f));
  ingot_store_part(state, v1, 1);
}

INGOT_KERNEL pack_back_linear_32x2(float *out, const float *weight) {
  static const ingot_packing how = {.lines = 32, .length = 2, .line_step = 1, .element_stride = 16, .group = 16,
      .group_step = 32, .width = 8, .packed_line_step = 8, .panel_step = 0};
  ingot_pack(NULL, out, weight, &how);
}

INGOT_KERNEL back_linear_50x32x2(float *out, const float *left, const float *right) {
  for (ptrdiff_t m_tile = 0; m_tile < 50; m_tile += 10) {
    const float *a = left + m_tile * 32;
    const float *b = right;
    const ingot_vec zero = ingot_splat(0.0f);
    ingot_vec c00 = zero;
    ingot_vec c10 = zero;
    ingot_vec c20 = zero;
    ingot_vec c30 = zero;
    ingot_vec c40 = zero;
    ingot_vec c50 = zero;
    ingot_vec c60 = zero;
    ingot_vec c70 = zero;
    ingot_vec c80 = zero;
    ingot_vec c90 = zero;
    for (ptrdiff_t k = 0; k < 32; k++) {
      const ingot_vec b0 = ingot_load(b + k * 8);
      const ingot_vec a0 = ingot_splat(a[k]);
      c00 = ingot_vfma(a0, b0, c00);
      const ingot_vec a1 = ingot_splat(a[k + 32]);
      c10 = ingot_vfma(a1, b0, c10);
      const ingot_vec a2 = ingot_splat(a[k + 64]);
      c20 = ingot_vfma(a2, b0, c20);
      const ingot_vec a3 = ingot_splat(a[k + 96]);
      c30 = ingot_vfma(a3, b0, c30);
      const ingot_vec a4 = ingot_splat(a[k + 128]);
      c40 = ingot_vfma(a4, b0, c40);
      const ingot_vec a5 = ingot_splat(a[k + 160]);
      c50 = ingot_vfma(a5, b0, c50);
      const ingot_vec a6 = ingot_splat(a[k + 192]);
      c60 = ingot_vfma(a6, b0, c60);
      const ingot_vec a7 = ingot_splat(a[k + 224]);
      c70 = ingot_vfma(a7, b0, c70);
      const ingot_vec a8 = ingot_splat(a[k + 256]);
      c80 = ingot_vfma(a8, b0, c80);
      const ingot_vec a9 = ingot_splat(a[k + 288]);
      c90 = ingot_vfma(a9, b0, c90);
    }
    const ingot_vec sums[10][1] = {{c00}, {c10}, {c20}, {c30}, {c40}, {c50}, {c60}, {c70}, {c80}, {c90}};
    INGOT_UNROLL
    for (ptrdiff_t r = 0; r < 10; r++) {
      const ptrdiff_t m = m_tile + r;
      ingot_store_part(out + m * 2, sums[r][0], 2);
    }
  }
}

INGOT_KERNEL compute_adam_1(float *out, const float *denominator) {
  const ingot_vec v0 = ingot_splat(denominator[0]);
  const ingot_ivec v1 = ingot_vequal(v0, ingot_splat(0.0f));
  const ingot_vec v2 = ingot_vselect(v1, ingot_splat(1.0f), v0);
  const ingot_vec v3 = ingot_vdiv(ingot_splat(1.0f), v2);
  ingot_store_part(out, v3, 1);
}

INGOT_KERNEL adam_32(float *exp_avg_sq, float *exp_avg, float *bias, const float *gradient, const float *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const ingot_vec v2 = ingot_splat(in3[0]);
  for (ptrdiff_t n = 0; n < 32; n += 8) {
    const ingot_vec v3 = ingot_load(exp_avg_sq + n);
    const ingot_vec v4 = ingot_vmul(ingot_load(gradient + n), v0);
    const ingot_vec v5 = ingot_vfma(ingot_vmul(v4, v4), ingot_splat(0.001f), ingot_vmul(v3, ingot_splat(0.999f)));
    const ingot_vec v6 = ingot_load(exp_avg + n);
    const ingot_vec v7 = ingot_vfma(ingot_vsub(v4, v6), ingot_splat(0.1f), v6);
    const ingot_vec v8 = ingot_load(bias + n);
    const ingot_vec v9 = ingot_vdiv(ingot_vmul(v1, v7), ingot_vfma(ingot_vsqrt(v5), v2, ingot_splat(1e-08f)));
    ingot_store(exp_avg_sq + n, v5);
    ingot_store(exp_avg + n, v7);
    ingot_store(bias + n, ingot_vsub(v8, v9));
  }
}

INGOT_KERNEL adam_64(float *exp_avg_sq, float *exp_avg, float *weight, const float *gradient, const float *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const ingot_vec v2 = ingot_splat(in3[0]);
  for (ptrdiff_t n = 0; n < 64; n += 8) {
    const ingot_vec v3 = ingot_load(exp_avg_sq + n);
    const ingot_vec v4 = ingot_vmul(ingot_load(gradient + n), v0);
    const ingot_vec v5 = ingot_vfma(ingot_vmul(v4, v4), ingot_splat(0.001f), ingot_vmul(v3, ingot_splat(0.999f)));
    const ingot_vec v6 = ingot_load(exp_avg + n);
    const ingot_vec v7 = ingot_vfma(ingot_vsub(v4, v6), ingot_splat(0.1f), v6);
    const ingot_vec v8 = ingot_load(weight + n);
    const ingot_vec v9 = ingot_vdiv(ingot_vmul(v1, v7), ingot_vfma(ingot_vsqrt(v5), v2, ingot_splat(1e-08f)));
    ingot_store(exp_avg_sq + n, v5);
    ingot_store(exp_avg + n, v7);
    ingot_store(weight + n, ingot_vsub(v8, v9));
  }
}

INGOT_KERNEL adam_1024(float *exp_avg_sq, float *exp_avg, float *weight, const float *gradient, const float *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const ingot_vec v2 = ingot_splat(in3[0]);
  for (ptrdiff_t n = 0; n < 1024; n += 8) {
    const ingot_vec v3 = ingot_load(exp_avg_sq + n);
    const ingot_vec v4 = ingot_vmul(ingot_load(gradient + n), v0);
    const ingot_vec v5 = ingot_vfma(ingot_vmul(v4, v4), ingot_splat(0.001f), ingot_vmul(v3, ingot_splat(0.999f)));
    const ingot_vec v6 = ingot_load(exp_avg + n);
    const ingot_vec v7 = ingot_vfma(ingot_vsub(v4, v6), ingot_splat(0.1f), v6);
    const ingot_vec v8 = ingot_load(weight + n);
    const ingot_vec v9 = ingot_vdiv(ingot_vmul(v1, v7), ingot_vfma(ingot_vsqrt(v5), v2, ingot_splat(1e-08f)));
    ingot_store(exp_avg_sq + n, v5);
    ingot_store(exp_avg + n, v7);
    ingot_store(weight + n, ingot_vsub(v8, v9));
  }
}

INGOT_KERNEL adam_3(float *exp_avg_sq, float *exp_avg, float *bias, const float *gradient, const float *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const ingot_vec v2 = ingot_splat(in3[0]);
  const ingot_vec v3 = ingot_load_part(exp_avg_sq, 3);
  const ingot_vec v4 = ingot_vmul(ingot_load_part(gradient, 3), v0);
  const ingot_vec v5 = ingot_vfma(ingot_vmul(v4, v4), ingot_splat(0.001f), ingot_vmul(v3, ingot_splat(0.999f)));
  const ingot_vec v6 = ingot_load_part(exp_avg, 3);
  const ingot_vec v7 = ingot_vfma(ingot_vsub(v4, v6), ingot_splat(0.1f), v6);
  const ingot_vec v8 = ingot_load_part(bias, 3);
  const ingot_vec v9 = ingot_vdiv(ingot_vmul(v1, v7), ingot_vfma(ingot_vsqrt(v5), v2, ingot_splat(1e-08f)));
  ingot_store_part(exp_avg_sq, v5, 3);
  ingot_store_part(exp_avg, v7, 3);
  ingot_store_part(bias, ingot_vsub(v8, v9), 3);
}

INGOT_KERNEL adam_96(float *exp_avg_sq, float *exp_avg, float *weight, const float *gradient, const float *in,
    const float *in2, const float *in3) {
  const ingot_vec v0 = ingot_splat(in[0]);
  const ingot_vec v1 = ingot_splat(in2[0]);
  const ingot_vec v2 = ingot_splat(in3[0]);
  for (ptrdiff_t n = 0; n < 96; n += 8) {
    const ingot_vec v3 = ingot_load(exp_avg_sq + n);
    const ingot_vec v4 = ingot_vmul(ingot_load(gradient + n), v0);
    const ingot_vec v5 = ingot_vfma(ingot_vmul(v4, v4), ingot_splat(0.001f), ingot_vmul(v3, ingot_splat(0.999f)));
    const ingot_vec v6 = ingot_load(exp_avg + n);
    const ingot_vec v7 = ingot_vfma(ingot_vsub(v4, v6), ingot_splat(0.1f), v6);
    const ingot_vec v8 = ingot_load(weight + n);
    const ingot_vec v9 = ingot_vdiv(ingot_vmul(v1, v7), ingot_vfma(ingot_vsqrt(v5), v2, ingot_splat(1e-08f)));
    ingot_store(exp_avg_sq + n, v5);
    ingot_store(exp_avg + n, v7);
    ingot_store(weight + n, ingot_vsub(v8, v9));
  }
}

static ingot_status run_init(spiral_params *params, float *arena, const int32_t *seed) {
  /* net.0 linear (spiral.lua:22) */
  int32_t *linear0_out = (int32_t *)arena; /* [] */
  random_key_1(linear0_out, seed);
  uniform_32(params->layer0_bias, linear0_out, constant0_of_0);

  /* net.2 linear (spiral.lua:22) */
  uniform_32_2(params->layer2_bias, linear0_out, constant1_of_2);

  /* net.4 linear (spiral.lua:22) */
  uniform_3(params->layer4_bias, linear0_out, constant2_of_4);
  uniform_2x3x16(params->layer4_weight, linear0_out, constant3_of_4);

  /* net.0 linear (spiral.lua:22) */
  uniform_2x2x16(params->layer0_weight, linear0_out, constant4_of_0);

  /* net.2 linear (spiral.lua:22) */
  uniform_2x32x16(params->layer2_weight, linear0_out, constant5_of_2);
  return INGOT_OK;
}

static ingot_status run_predict_50(const spiral_params *params, float *arena, const float *input, float *output) {
  /* net.0 linear, net.1 relu (spiral.lua:22) */
  float *relu1_out = arena; /* [50, 32] */
  linear_relu_50x2x32(relu1_out, input, params->layer0_weight, params->layer0_bias);

  /* net.2 linear, net.3 relu (spiral.lua:22) */
  float *relu3_out = arena + 1600; /* [50, 32] */
  linear_relu_50x32x32(relu3_out, relu1_out, params->layer2_weight, params->layer2_bias);

  /* net.4 linear (spiral.lua:22) */
  float *linear4_packed = arena; /* [3, 32] */
  pack_linear_32x3(linear4_packed, params->layer4_weight);
  linear_50x32x3(output, relu3_out, linear4_packed, params->layer4_bias);
  return INGOT_OK;
}

static ingot_status run_predict_1(const spiral_params *params, float *arena, const float *input, float *output) {
  /* net.0 linear, net.1 relu (spiral.lua:22) */
  float *relu1_out = arena; /* [1, 32] */
  linear_relu_2x2x16(relu1_out, params->layer0_weight, input, params->layer0_bias);

  /* net.2 linear, net.3 relu (spiral.lua:22) */
  float *relu3_out = arena + 32; /* [1, 32] */
  linear_relu_32x32(relu3_out, relu1_out, params->layer2_weight, params->layer2_bias);

  /* net.4 linear (spiral.lua:22) */
  linear_3x2x16(output, params->layer4_weight, relu3_out, params->layer4_bias);
  return INGOT_OK;
}

static ingot_status run_trainer_init(spiral_optimizer *optimizer, const int32_t *seed) {
  /* the model (spiral.lua:19) */
  optimizer->seed = *seed;
  optimizer->step = 0;
  optimizer->forward_calls = 0;
  optimizer->learning_rate = 0.01f;
  INGOT_CLEAR(optimizer->exp_avg_0_bias, 32);
  INGOT_CLEAR(optimizer->exp_avg_sq_0_bias, 32);
  INGOT_CLEAR(optimizer->exp_avg_0_weight, 64);
  INGOT_CLEAR(optimizer->exp_avg_sq_0_weight, 64);
  INGOT_CLEAR(optimizer->exp_avg_2_bias, 32);
  INGOT_CLEAR(optimizer->exp_avg_sq_2_bias, 32);
  INGOT_CLEAR(optimizer->exp_avg_2_weight, 1024);
  INGOT_CLEAR(optimizer->exp_avg_sq_2_weight, 1024);
  INGOT_CLEAR(optimizer->exp_avg_4_bias, 3);
  INGOT_CLEAR(optimizer->exp_avg_sq_4_bias, 3);
  INGOT_CLEAR(optimizer->exp_avg_4_weight, 96);
  INGOT_CLEAR(optimizer->exp_avg_sq_4_weight, 96);
  return INGOT_OK;
}

static ingot_status run_train_step_50(spiral_params *params, spiral_optimizer *optimizer, float *arena,
    const float *input, const int32_t *target, float *loss, float *weight) {
  /* loss cross_entropy (spiral.lua:23) */
  int32_t *cross_entropy_out = (int32_t *)(arena + 3616); /* [50] */
  int32_t *cross_entropy_out2 = (int32_t *)arena; /* [50] */
  int32_t *cross_entropy_out3 = (int32_t *)(arena + 3680); /* [50] */
  cross_entropy_50(cross_entropy_out, cross_entropy_out2, cross_entropy_out3, target);

  /* loss check_indices (spiral.lua:23) */
  int32_t *check_indices_out = (int32_t *)(arena + 64); /* [] */
  check_indices_50(check_indices_out, cross_entropy_out2);
  if (*check_indices_out) return INGOT_ERROR_INDEX;

  /* net.0 linear, net.1 relu (spiral.lua:22) */
  float *relu1_out = arena; /* [50, 32] */
  linear_relu_50x2x32(relu1_out, input, params->layer0_weight, params->layer0_bias);

  /* net.2 linear, net.3 relu (spiral.lua:22) */
  float *relu3_out = arena + 1600; /* [50, 32] */
  linear_relu_50x32x32(relu3_out, relu1_out, params->layer2_weight, params->layer2_bias);

  /* net.4 linear (spiral.lua:22) */
  float *linear4_packed = arena + 3200; /* [3, 32] */
  pack_linear_32x3(linear4_packed, params->layer4_weight);
  float *linear4_out = arena + 3456; /* [50, 3] */
  linear_50x32x3(linear4_out, relu3_out, linear4_packed, params->layer4_bias);

  /* loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_out4 = arena + 3360; /* [50, 1] */
  cross_entropy_3x50(cross_entropy_out4, linear4_out);
  float *cross_entropy_out5 = arena + 3200; /* [50, 3] */
  cross_entropy_50x3(cross_entropy_out5, linear4_out, cross_entropy_out4);
  float *cross_entropy_out6 = arena + 3360; /* [50, 3] */
  cross_entropy_150(cross_entropy_out6, cross_entropy_out5);
  float *cross_entropy_out7 = arena + 3584; /* [1] */
  cross_entropy_50_2(cross_entropy_out7, weight, cross_entropy_out);
  float *cross_entropy_out8 = arena + 3520; /* [50, 1] */
  cross_entropy_3x50_2(cross_entropy_out8, cross_entropy_out3, cross_entropy_out5);

  /* gradient of loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_out9 = arena + 3200; /* [50, 1] */
  float *cross_entropy_grad = arena + 3264; /* [50] */
  float *cross_entropy_grad2 = arena + 3744; /* [50] */
  back_cross_entropy_3x50(cross_entropy_out9, cross_entropy_grad, cross_entropy_grad2, cross_entropy_out,
      cross_entropy_out7, cross_entropy_out6);

  /* loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_out10 = arena + 3328; /* [1] */
  cross_entropy_50_3(cross_entropy_out10, loss, cross_entropy_out, cross_entropy_out9, cross_entropy_out8,
      cross_entropy_out7);
  float *cross_entropy_grad3 = arena + 4800; /* [50, 3] */
  cross_entropy_50x3_2(cross_entropy_grad3, cross_entropy_out3, cross_entropy_grad2, cross_entropy_grad,
      cross_entropy_out6);

  /* loss check_loss (spiral.lua:19) */
  int32_t *check_loss_out = (int32_t *)(arena + 3200); /* [] */
  check_loss_1(check_loss_out, cross_entropy_out10);
  if (*check_loss_out) return INGOT_ERROR_NOT_FINITE;

  /* optimizer adam (spiral.lua:24) */
  float *adam_out = arena + 5824; /* [] */
  float *adam_out2 = arena + 5840; /* [] */
  adam_1(&optimizer->step, adam_out, adam_out2, &optimizer->learning_rate);

  /* optimizer adam, gradient of net.4 linear (spiral.lua:24) */
  back_adam_linear_50x3(optimizer->exp_avg_sq_4_bias, optimizer->exp_avg_4_bias, params->layer4_bias,
      cross_entropy_grad3, adam_out2, adam_out);

  /* gradient of net.4 linear, gradient of net.3 relu (spiral.lua:22) */
  float *relu3_grad = arena + 3200; /* [50, 32] */
  back_linear_relu_50x3x32(relu3_grad, relu3_out, cross_entropy_grad3, params->layer4_weight);

  /* gradient of net.4 linear, optimizer adam (spiral.lua:22) */
  back_linear_adam_3x50x32(optimizer->exp_avg_sq_4_weight, optimizer->exp_avg_4_weight, params->layer4_weight,
      cross_entropy_grad3, relu3_out, adam_out2, adam_out);

  /* optimizer adam, gradient of net.2 linear (spiral.lua:24) */
  back_adam_linear_50x32(optimizer->exp_avg_sq_2_bias, optimizer->exp_avg_2_bias, params->layer2_bias, relu3_grad,
      adam_out2, adam_out);

  /* gradient of net.2 linear (spiral.lua:22) */
  float *linear2_packed = arena + 4800; /* [32, 32] */
  pack_back_linear_32x32(linear2_packed, params->layer2_weight);

  /* gradient of net.2 linear, gradient of net.1 relu (spiral.lua:22) */
  float *relu1_grad = arena + 1600; /* [50, 32] */
  back_linear_relu_50x32x32(relu1_grad, relu1_out, relu3_grad, linear2_packed);

  /* gradient of net.2 linear, optimizer adam (spiral.lua:22) */
  back_linear_adam_32x50x32(optimizer->exp_avg_sq_2_weight, optimizer->exp_avg_2_weight, params->layer2_weight,
      relu1_out, relu3_grad, adam_out2, adam_out);

  /* optimizer adam, gradient of net.0 linear (spiral.lua:24) */
  back_adam_linear_50x32(optimizer->exp_avg_sq_0_bias, optimizer->exp_avg_0_bias, params->layer0_bias, relu1_grad,
      adam_out2, adam_out);

  /* gradient of net.0 linear, optimizer adam (spiral.lua:22) */
  back_linear_adam_2x50x32(optimizer->exp_avg_sq_0_weight, optimizer->exp_avg_0_weight, params->layer0_weight, input,
      relu1_grad, adam_out2, adam_out);
  return INGOT_OK;
}

static ingot_status run_accumulate_50(const spiral_params *params, spiral_gradients *gradients, float *arena,
    const float *input, const int32_t *target, float *loss, float *weight) {
  /* net.0 linear, net.1 relu (spiral.lua:22) */
  float *relu1_out = arena; /* [50, 32] */
  linear_relu_50x2x32(relu1_out, input, params->layer0_weight, params->layer0_bias);

  /* net.2 linear, net.3 relu (spiral.lua:22) */
  float *relu3_out = arena + 1600; /* [50, 32] */
  linear_relu_50x32x32(relu3_out, relu1_out, params->layer2_weight, params->layer2_bias);

  /* net.4 linear (spiral.lua:22) */
  float *linear4_packed = arena + 3200; /* [3, 32] */
  pack_linear_32x3(linear4_packed, params->layer4_weight);
  float *linear4_out = arena + 3456; /* [50, 3] */
  linear_50x32x3(linear4_out, relu3_out, linear4_packed, params->layer4_bias);

  /* loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_out = arena + 3360; /* [50, 1] */
  cross_entropy_3x50(cross_entropy_out, linear4_out);
  float *cross_entropy_out2 = arena + 3200; /* [50, 3] */
  cross_entropy_50x3(cross_entropy_out2, linear4_out, cross_entropy_out);
  float *cross_entropy_out3 = arena + 3360; /* [50, 3] */
  cross_entropy_150(cross_entropy_out3, cross_entropy_out2);
  int32_t *cross_entropy_out4 = (int32_t *)(arena + 3520); /* [50] */
  float *cross_entropy_out5 = arena + 3584; /* [50] */
  float *cross_entropy_out6 = arena + 3648; /* [50, 1] */
  float *cross_entropy_grad = arena + 3712; /* [50] */
  float *cross_entropy_grad2 = arena + 3776; /* [50] */
  int32_t *cross_entropy_out7 = (int32_t *)(arena + 3840); /* [50] */
  int32_t *cross_entropy_out8 = (int32_t *)(arena + 3904); /* [50] */
  cross_entropy_3x50_3(cross_entropy_out4, cross_entropy_out5, cross_entropy_out6, cross_entropy_grad,
      cross_entropy_grad2, cross_entropy_out7, cross_entropy_out8, target, cross_entropy_out3);

  /* loss check_indices (spiral.lua:23) */
  int32_t *check_indices_out = (int32_t *)(arena + 3968); /* [] */
  check_indices_50(check_indices_out, cross_entropy_out7);
  if (*check_indices_out) return INGOT_ERROR_INDEX;

  /* loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_out9 = arena + 3840; /* [50, 1] */
  cross_entropy_3x50_2(cross_entropy_out9, cross_entropy_out8, cross_entropy_out2);
  float *model_out = arena + 5824; /* [] */
  float *model_out2 = arena + 3200; /* [] */
  float *cross_entropy_out10 = arena + 3216; /* [1] */
  cross_entropy_50_4(model_out, model_out2, weight, cross_entropy_out10, loss, &gradients->denominator,
      cross_entropy_out5, &gradients->share, cross_entropy_out4, cross_entropy_out6, cross_entropy_out9);

  /* loss check_loss (spiral.lua:19) */
  int32_t *check_loss_out = (int32_t *)(arena + 3232); /* [] */
  check_loss_1(check_loss_out, cross_entropy_out10);
  if (*check_loss_out) return INGOT_ERROR_NOT_FINITE;

  /* the model (spiral.lua:19) */
  int32_t *model_out3 = (int32_t *)(arena + 3216); /* [] */
  compute_1(model_out3, &gradients->passes);
  if (*model_out3) return INGOT_ERROR_ARGUMENT;
  gradients->share = *model_out2;

  /* loss cross_entropy (spiral.lua:23) */
  float *cross_entropy_grad3 = arena + 4800; /* [50, 3] */
  cross_entropy_50x3_2(cross_entropy_grad3, cross_entropy_out8, cross_entropy_grad2, cross_entropy_grad,
      cross_entropy_out3);

  /* gradient of net.4 linear (spiral.lua:22) */
  back_linear_50x3(gradients->gradient_4_bias, cross_entropy_grad3);

  /* gradient of net.4 linear, gradient of net.3 relu (spiral.lua:22) */
  float *relu3_grad = arena + 3200; /* [50, 32] */
  back_linear_relu_50x3x32(relu3_grad, relu3_out, cross_entropy_grad3, params->layer4_weight);

  /* gradient of net.4 linear (spiral.lua:22) */
  back_linear_3x50x32(gradients->gradient_4_weight, cross_entropy_grad3, relu3_out);

  /* gradient of net.2 linear (spiral.lua:22) */
  back_linear_50x32(gradients->gradient_2_bias, relu3_grad);
  float *linear2_packed = arena + 4800; /* [32, 32] */
  pack_back_linear_32x32(linear2_packed, params->layer2_weight);

  /* gradient of net.2 linear, gradient of net.1 relu (spiral.lua:22) */
  float *relu1_grad = arena + 1600; /* [50, 32] */
  back_linear_relu_50x32x32(relu1_grad, relu1_out, relu3_grad, linear2_packed);

  /* gradient of net.2 linear (spiral.lua:22) */
  back_linear_32x50x32(gradients->gradient_2_weight, relu1_out, relu3_grad);

  /* gradient of net.0 linear (spiral.lua:22) */
  back_linear_50x32(gradients->gradient_0_bias, relu1_grad);
  back_linear_2x50x32(gradients->gradient_0_weight, input, relu1_grad);

  /* the model (spiral.lua:19) */
  gradients->denominator = *model_out;
  return INGOT_OK;
}

static ingot_status run_backward_50(const spiral_params *params, spiral_optimizer *optimizer,
    spiral_gradients *gradients, float *arena, const float *input, const float *output_gradient, float *output,
    float *input_gradient, int phase) {
  float *model_out = arena + 5824; /* [50, 2] */
  float *relu1_out = arena; /* [50, 32] */
  float *relu3_out = arena + 1600; /* [50, 32] */
  float *relu1_grad = arena + 1600; /* [50, 32] */
  if (phase == 0) {
    /* the model (spiral.lua:19) */
    compute_100(model_out, input);

    /* net.0 linear, net.1 relu (spiral.lua:22) */
    linear_relu_50x2x32(relu1_out, model_out, params->layer0_weight, params->layer0_bias);

    /* net.2 linear, net.3 relu (spiral.lua:22) */
    linear_relu_50x32x32(relu3_out, relu1_out, params->layer2_weight, params->layer2_bias);

    /* net.4 linear (spiral.lua:22) */
    float *linear4_packed = arena + 3200; /* [3, 32] */
    pack_linear_32x3(linear4_packed, params->layer4_weight);
    linear_50x32x3(output, relu3_out, linear4_packed, params->layer4_bias);

    /* the model (spiral.lua:19) */
    compute_1_2(&optimizer->forward_calls);
  }
  if (phase == 1) {
    /* gradient of net.4 linear, gradient of net.3 relu (spiral.lua:22) */
    float *relu3_grad = arena + 3200; /* [50, 32] */
    back_linear_relu_50x3x32(relu3_grad, relu3_out, output_gradient, params->layer4_weight);

    /* the model (spiral.lua:19) */
    int32_t *model_out2 = (int32_t *)(arena + 4800); /* [] */
    compute_1_3(model_out2, &gradients->denominator);
    if (*model_out2) return INGOT_ERROR_ARGUMENT;

    /* gradient of net.4 linear (spiral.lua:22) */
    back_linear_3x50x32(gradients->gradient_4_weight, output_gradient, relu3_out);

    /* gradient of net.2 linear (spiral.lua:22) */
    float *linear2_packed = arena + 4800; /* [32, 32] */
    pack_back_linear_32x32(linear2_packed, params->layer2_weight);

    /* gradient of net.2 linear, gradient of net.1 relu (spiral.lua:22) */
    back_linear_relu_50x32x32(relu1_grad, relu1_out, relu3_grad, linear2_packed);

    /* gradient of net.2 linear (spiral.lua:22) */
    back_linear_32x50x32(gradients->gradient_2_weight, relu1_out, relu3_grad);

    /* gradient of net.0 linear (spiral.lua:22) */
    back_linear_2x50x32(gradients->gradient_0_weight, model_out, relu1_grad);

    /* gradient of net.4 linear (spiral.lua:22) */
    back_linear_50x3(gradients->gradient_4_bias, output_gradient);

    /* gradient of net.2 linear (spiral.lua:22) */
    back_linear_50x32(gradients->gradient_2_bias, relu3_grad);

    /* gradient of net.0 linear (spiral.lua:22) */
    back_linear_50x32(gradients->gradient_0_bias, relu1_grad);

    /* the model (spiral.lua:19) */
    compute_1_4(&gradients->passes);
  }
  if (phase == 2) {
    /* gradient of net.0 linear (spiral.lua:22) */
    float *linear0_packed = arena; /* [32, 2] */
    pack_back_linear_32x2(linear0_packed, params->layer0_weight);
    back_linear_50x32x2(input_gradient, relu1_grad, linear0_packed);
  }
  return INGOT_OK;
}

static ingot_status run_step(spiral_params *params, spiral_optimizer *optimizer, const spiral_gradients *gradients,
    float *arena) {
  /* optimizer adam (spiral.lua:24) */
  float *adam_out = arena; /* [] */
  float *adam_out2 = arena + 16; /* [] */
  adam_1(&optimizer->step, adam_out, adam_out2, &optimizer->learning_rate);

  /* , optimizer adam (spiral.lua:19) */
  float *adam_out3 = arena + 32; /* [] */
  compute_adam_1(adam_out3, &gradients->denominator);

  /* optimizer adam (spiral.lua:24) */
  adam_32(optimizer->exp_avg_sq_0_bias, optimizer->exp_avg_0_bias, params->layer0_bias, gradients->gradient_0_bias,
      adam_out3, adam_out2, adam_out);
  adam_64(optimizer->exp_avg_sq_0_weight, optimizer->exp_avg_0_weight, params->layer0_weight,
      gradients->gradient_0_weight, adam_out3, adam_out2, adam_out);
  adam_32(optimizer->exp_avg_sq_2_bias, optimizer->exp_avg_2_bias, params->layer2_bias, gradients->gradient_2_bias,
      adam_out3, adam_out2, adam_out);
  adam_1024(optimizer->exp_avg_sq_2_weight, optimizer->exp_avg_2_weight, params->layer2_weight,
      gradients->gradient_2_weight, adam_out3, adam_out2, adam_out);
  adam_3(optimizer->exp_avg_sq_4_bias, optimizer->exp_avg_4_bias, params->layer4_bias, gradients->gradient_4_bias,
      adam_out3, adam_out2, adam_out);
  adam_96(optimizer->exp_avg_sq_4_weight, optimizer->exp_avg_4_weight, params->layer4_weight,
      gradients->gradient_4_weight, adam_out3, adam_out2, adam_out);
  return INGOT_OK;
}

/* What the weights mean. A file that says otherwise is refused. */
static const ingot_metadata spiral_metadata[] = {
  {"setting.arms", "3"},
  {"setting.hidden", "32"},
  {"setting.points", "20000"},
};

ingot_table spiral_params_table(void) {
  static const ingot_tensor tensors[] = {
    {"0.bias", offsetof(spiral_params, layer0_bias), INGOT_F32, INGOT_TENSOR_PARAMETER, 1, {32}, {1}, 0, 0, 0, NULL,
        NULL},
    {"0.weight", offsetof(spiral_params, layer0_weight), INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {32, 2}, {1, 16}, 0, 16,
        32, NULL, NULL},
    {"2.bias", offsetof(spiral_params, layer2_bias), INGOT_F32, INGOT_TENSOR_PARAMETER, 1, {32}, {1}, 0, 0, 0, NULL,
        NULL},
    {"2.weight", offsetof(spiral_params, layer2_weight), INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {32, 32}, {1, 16}, 0, 16,
        512, NULL, NULL},
    {"4.bias", offsetof(spiral_params, layer4_bias), INGOT_F32, INGOT_TENSOR_PARAMETER, 1, {3}, {1}, 0, 0, 0, NULL,
        NULL},
    {"4.weight", offsetof(spiral_params, layer4_weight), INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {3, 32}, {16, 1}, 1, 16,
        48, NULL, NULL},
  };
  const ingot_table table = {tensors, 6};
  return table;
}

ingot_status spiral_load_memory(spiral_params *params, const void *bytes, size_t size, ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}};
  const ingot_load_options options = {
    .metadata = spiral_metadata, .metadata_count = 3,
  };
  return ingot_load_memory(bytes, size, sections, 1, &options, error);
}

ingot_status spiral_save_memory(const spiral_params *params, void *bytes, size_t capacity, size_t *size,
    ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}};
  const ingot_save_options options = {NULL, 0, NULL, 0};
  return ingot_save_memory(bytes, capacity, size, sections, 1, &options, error);
}

#ifndef INGOT_NO_FILES
ingot_status spiral_load(spiral_params *params, const char *path, ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}};
  const ingot_load_options options = {
    .metadata = spiral_metadata, .metadata_count = 3,
  };
  return ingot_load_file(path, sections, 1, &options, error);
}

ingot_status spiral_save(const spiral_params *params, const char *path, ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}};
  return ingot_save_file(path, sections, 1, NULL, 0, error);
}
#endif

void spiral_get_params(const spiral_params *params, float *flat) {
  ingot_flat_read(spiral_params_table(), params, flat);
}

void spiral_set_params(spiral_params *params, const float *flat) {
  ingot_flat_write(spiral_params_table(), params, flat);
}

void spiral_init(spiral_params *params, uint32_t seed) {
  INGOT_ALIGNED float arena[16];
  const ingot_float_mode mode = ingot_enter();
  run_init(params, arena, (const int32_t *)&seed);
  ingot_leave(mode);
}

ingot_status spiral_predict(const spiral_params *params, spiral_workspace *work, const float *input, float *output,
    size_t rows) {
  const ingot_float_mode mode = ingot_enter();
  ingot_status status = INGOT_OK;
  size_t row = 0;
  for (; !status && rows - row >= SPIRAL_BATCH; row += SPIRAL_BATCH) {
    status = run_predict_50(params, work->arena, input + row * 2, output + row * 3);
  }
  for (; !status && row < rows; row++) {
    status = run_predict_1(params, work->arena, input + row * 2, output + row * 3);
  }
  ingot_leave(mode);
  return status;
}

void spiral_trainer_init(spiral_trainer *trainer, uint32_t seed) {
  trainer->next_phase = 0;
  trainer->pool = NULL;
  ingot_clear(&trainer->last, sizeof trainer->last);
  const ingot_float_mode mode = ingot_enter();
  run_trainer_init(&trainer->optimizer, (const int32_t *)&seed);
  ingot_leave(mode);
}

ingot_status spiral_train_step(spiral_params *params, spiral_trainer *trainer, const float *input,
    const int32_t *target, float *loss) {
  trainer->next_phase = 0;
  const ingot_float_mode mode = ingot_enter();
  ingot_status status = run_train_step_50(params, &trainer->optimizer, trainer->arena, input, target,
      &trainer->last.loss, &trainer->last.weight);
  ingot_leave(mode);
  if (loss && (!status || status == INGOT_ERROR_NOT_FINITE)) *loss = trainer->last.loss;
  return status;
}

void spiral_zero_grad(spiral_gradients *gradients) {
  ingot_clear(gradients, sizeof(spiral_gradients));
}

ingot_status spiral_accumulate(spiral_params *params, spiral_trainer *trainer, spiral_gradients *gradients,
    const float *input, const int32_t *target, float *loss) {
  trainer->next_phase = 0;
  const ingot_float_mode mode = ingot_enter();
  ingot_status status = run_accumulate_50(params, gradients, trainer->arena, input, target, &trainer->last.loss,
      &trainer->last.weight);
  ingot_leave(mode);
  if (loss && (!status || status == INGOT_ERROR_NOT_FINITE)) *loss = trainer->last.loss;
  return status;
}

ingot_status spiral_forward(spiral_params *params, spiral_trainer *trainer, const float *input, float *output) {
  trainer->next_phase = 0;
  const ingot_float_mode mode = ingot_enter();
  ingot_status status = run_backward_50(params, &trainer->optimizer, NULL, trainer->arena, input, NULL, output, NULL,
      0);
  if (!status) trainer->next_phase = 1;
  ingot_leave(mode);
  return status;
}

ingot_status spiral_backward(const spiral_params *params, spiral_trainer *trainer, spiral_gradients *gradients,
    const float *output_gradient, float *input_gradient) {
  if (trainer->next_phase != 1) return INGOT_ERROR_ARGUMENT;
  trainer->next_phase = 0;
  const ingot_float_mode mode = ingot_enter();
  ingot_status status = run_backward_50(params, &trainer->optimizer, gradients, trainer->arena, NULL, output_gradient,
      NULL, NULL, 1);
  if (!status && input_gradient) status = run_backward_50(params, &trainer->optimizer, gradients, trainer->arena, NULL,
      output_gradient, NULL, input_gradient, 2);
  ingot_leave(mode);
  return status;
}

void spiral_step(spiral_params *params, spiral_trainer *trainer, const spiral_gradients *gradients) {
  trainer->next_phase = 0;
  const ingot_float_mode mode = ingot_enter();
  run_step(params, &trainer->optimizer, gradients, trainer->arena);
  ingot_leave(mode);
}

void spiral_set_learning_rate(spiral_trainer *trainer, float rate) {
  trainer->optimizer.learning_rate = rate;
}

ingot_table spiral_gradients_table(void) {
  static const ingot_tensor tensors[] = {
    {"denominator", offsetof(spiral_gradients, denominator), INGOT_F32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"gradient.0.bias", offsetof(spiral_gradients, gradient_0_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL, NULL},
    {"gradient.0.weight", offsetof(spiral_gradients, gradient_0_weight), INGOT_F32, 0, 2, {32, 2}, {1, 16}, 0, 16, 32,
        NULL, NULL},
    {"gradient.2.bias", offsetof(spiral_gradients, gradient_2_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL, NULL},
    {"gradient.2.weight", offsetof(spiral_gradients, gradient_2_weight), INGOT_F32, 0, 2, {32, 32}, {1, 16}, 0, 16, 512,
        NULL, NULL},
    {"gradient.4.bias", offsetof(spiral_gradients, gradient_4_bias), INGOT_F32, 0, 1, {3}, {1}, 0, 0, 0, NULL, NULL},
    {"gradient.4.weight", offsetof(spiral_gradients, gradient_4_weight), INGOT_F32, 0, 2, {3, 32}, {16, 1}, 1, 16, 48,
        NULL, NULL},
    {"passes", offsetof(spiral_gradients, passes), INGOT_F32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"share", offsetof(spiral_gradients, share), INGOT_F32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
  };
  const ingot_table table = {tensors, 9};
  return table;
}

void spiral_get_gradients(const spiral_gradients *gradients, float *flat) {
  ingot_flat_read_gradients(spiral_params_table(), spiral_gradients_table(), gradients, gradients->denominator, flat);
}

float *spiral_flat_gradients(spiral_gradients *gradients) {
  return (float *)(void *)gradients;
}

ingot_table spiral_optimizer_table(void) {
  static const ingot_tensor tensors[] = {
    {"exp_avg.0.bias", offsetof(spiral_optimizer, exp_avg_0_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL, NULL},
    {"exp_avg.0.weight", offsetof(spiral_optimizer, exp_avg_0_weight), INGOT_F32, 0, 2, {32, 2}, {1, 16}, 0, 16, 32,
        NULL, NULL},
    {"exp_avg.2.bias", offsetof(spiral_optimizer, exp_avg_2_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL, NULL},
    {"exp_avg.2.weight", offsetof(spiral_optimizer, exp_avg_2_weight), INGOT_F32, 0, 2, {32, 32}, {1, 16}, 0, 16, 512,
        NULL, NULL},
    {"exp_avg.4.bias", offsetof(spiral_optimizer, exp_avg_4_bias), INGOT_F32, 0, 1, {3}, {1}, 0, 0, 0, NULL, NULL},
    {"exp_avg.4.weight", offsetof(spiral_optimizer, exp_avg_4_weight), INGOT_F32, 0, 2, {3, 32}, {16, 1}, 1, 16, 48,
        NULL, NULL},
    {"exp_avg_sq.0.bias", offsetof(spiral_optimizer, exp_avg_sq_0_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL,
        NULL},
    {"exp_avg_sq.0.weight", offsetof(spiral_optimizer, exp_avg_sq_0_weight), INGOT_F32, 0, 2, {32, 2}, {1, 16}, 0, 16,
        32, NULL, NULL},
    {"exp_avg_sq.2.bias", offsetof(spiral_optimizer, exp_avg_sq_2_bias), INGOT_F32, 0, 1, {32}, {1}, 0, 0, 0, NULL,
        NULL},
    {"exp_avg_sq.2.weight", offsetof(spiral_optimizer, exp_avg_sq_2_weight), INGOT_F32, 0, 2, {32, 32}, {1, 16}, 0, 16,
        512, NULL, NULL},
    {"exp_avg_sq.4.bias", offsetof(spiral_optimizer, exp_avg_sq_4_bias), INGOT_F32, 0, 1, {3}, {1}, 0, 0, 0, NULL,
        NULL},
    {"exp_avg_sq.4.weight", offsetof(spiral_optimizer, exp_avg_sq_4_weight), INGOT_F32, 0, 2, {3, 32}, {16, 1}, 1, 16,
        48, NULL, NULL},
    {"forward_calls", offsetof(spiral_optimizer, forward_calls), INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"learning_rate", offsetof(spiral_optimizer, learning_rate), INGOT_F32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"seed", offsetof(spiral_optimizer, seed), INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"step", offsetof(spiral_optimizer, step), INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
  };
  const ingot_table table = {tensors, 16};
  return table;
}

ingot_status spiral_load_checkpoint_memory(spiral_params *params, spiral_trainer *trainer, const void *bytes,
    size_t size, ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}, {spiral_optimizer_table(),
      (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}};
  trainer->next_phase = 0;
  const ingot_load_options options = {
    .metadata = spiral_metadata, .metadata_count = 3,
  };
  return ingot_load_memory(bytes, size, sections, 2, &options, error);
}

ingot_status spiral_save_checkpoint_memory(const spiral_params *params, const spiral_trainer *trainer, void *bytes,
    size_t capacity, size_t *size, ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}, {spiral_optimizer_table(),
      (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}};
  const ingot_save_options options = {NULL, 0, NULL, 0};
  return ingot_save_memory(bytes, capacity, size, sections, 2, &options, error);
}

#ifndef INGOT_NO_FILES
ingot_status spiral_load_checkpoint(spiral_params *params, spiral_trainer *trainer, const char *path,
    ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}, {spiral_optimizer_table(),
      (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}};
  trainer->next_phase = 0;
  const ingot_load_options options = {
    .metadata = spiral_metadata, .metadata_count = 3,
  };
  return ingot_load_file(path, sections, 2, &options, error);
}

ingot_status spiral_save_checkpoint(const spiral_params *params, const spiral_trainer *trainer, const char *path,
    ingot_error *error) {
  const ingot_section sections[] = {{spiral_params_table(), (void *)params, ""}, {spiral_optimizer_table(),
      (void *)&trainer->optimizer, INGOT_TRAINER_PREFIX}};
  return ingot_save_file(path, sections, 2, NULL, 0, error);
}
#endif

INGOT_VECTOR_END
