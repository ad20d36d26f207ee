/* The vectors that generated kernels are written in. Define one of INGOT_AVX2, INGOT_AVX512, INGOT_NEON and
 * the other architectures, include this file, and end the translation unit with INGOT_VECTOR_END. Up to there the
 * compiler may use that instruction set, whatever its flags, and never fuses a multiply with an add unless told to by
 * ingot_vfma.
 *
 * An ingot_vec holds INGOT_LANES floats and an ingot_ivec as many int32_t; a boolean is an ivec lane of 0 or -1.
 * Pointers need only the alignment of one element, and may alias memory that was last used for another type.
 * Functions that take a `count`, from 1 to INGOT_LANES, touch that many elements and no others; a load gives zero in
 * the other lanes. Reductions across lanes go in a fixed order and leave their result in every lane.
 *
 * An architecture's header gives the primitives, of which ingot_vector_portable.h is the plainest statement. This
 * file, ingot_integer.h and ingot_math.h build all else on them. */
#ifndef INGOT_VECTOR_H
#define INGOT_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST) ||                                  \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "A model gives wrong numbers under fast math: compile this file with -fno-fast-math, or with /fp:precise"
#endif

#define INGOT_PRAGMA(text) _Pragma(#text)

/* INGOT_UNROLL unrolls the next loop, of constant count, in full. INGOT_OUTLINE keeps a rare or long function out of
 * its callers. Compilers that lack may_alias, such as MSVC and tcc, draw no conclusions from a pointer's type. */
#if defined(__GNUC__) || defined(__clang__)
#ifdef __OPTIMIZE__
#define INGOT_INLINE static inline __attribute__((always_inline, unused))
#else /* inlined but not optimised, kernels are slow to compile and take much stack */
#define INGOT_INLINE static inline __attribute__((unused))
#endif
#define INGOT_OUTLINE static __attribute__((noinline, unused))
#define INGOT_NOINLINE __attribute__((noinline))
#define INGOT_MAY_ALIAS __attribute__((may_alias))
#define INGOT_PREFETCH(address) __builtin_prefetch(address)
#else
#ifdef _MSC_VER
#define INGOT_INLINE static __forceinline
#define INGOT_NOINLINE __declspec(noinline)
#else
#define INGOT_INLINE static inline
#define INGOT_NOINLINE
#endif
#define INGOT_OUTLINE static inline
#define INGOT_MAY_ALIAS
#define INGOT_PREFETCH(address) ((void)(address))
#endif

/* Inline, so that a short run takes a few stores and no call. */
INGOT_INLINE void ingot_clear_bytes(void *memory, size_t bytes) {
#if defined(__GNUC__)
  __builtin_memset(memory, 0, bytes);
#else
  ingot_clear(memory, bytes);
#endif
}

#define INGOT_CLEAR(elements, count) ingot_clear_bytes(elements, (size_t)(count) * sizeof *(elements))

/* The place is worked out as a number, since it may lie outside the array. */
#define INGOT_PREFETCH_AT(address, index)                                                                              \
  INGOT_PREFETCH((const void *)((uintptr_t)(address) + (uintptr_t)(index) * sizeof *(address)))

#if defined(__clang__)
#define INGOT_UNROLL INGOT_PRAGMA(unroll)
#define INGOT_UNROLL_BY(count) INGOT_PRAGMA(unroll count)
#elif defined(__GNUC__) && __GNUC__ >= 8
#define INGOT_UNROLL INGOT_PRAGMA(GCC unroll 128)
#define INGOT_UNROLL_BY(count) INGOT_PRAGMA(GCC unroll count)
#else
#define INGOT_UNROLL
#define INGOT_UNROLL_BY(count)
#endif

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#ifdef INGOT_PORTABLE /* gcc 12 vectorizes some sums of bytes wrongly */
#pragma GCC optimize("no-tree-loop-vectorize")
#endif
#ifdef __thumb2__ /* moving loads up would leave too few registers, and spill */
#pragma GCC optimize("no-schedule-insns")
#endif
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

#include "ingot_float_mode.h"
#include "ingot_half.h"

typedef float INGOT_MAY_ALIAS ingot_any_float;
typedef int32_t INGOT_MAY_ALIAS ingot_any_i32;
typedef uint16_t INGOT_MAY_ALIAS ingot_any_u16;

/* Lane `lane` of a strided load of elements of `size` bytes: int32_t, uint16_t or int8_t. */
INGOT_INLINE int32_t ingot_read_lane(const void *source, int size, ptrdiff_t stride, int count, int lane) {
  if (lane >= count) return 0;
  if (size == 4) return ((const ingot_any_i32 *)source)[lane * stride];
  if (size == 2) return ((const ingot_any_u16 *)source)[lane * stride];
  return ((const int8_t *)source)[lane * stride];
}

#ifdef INGOT_AVX512_VNNI
#define INGOT_AVX512
#endif

/* On 64-bit Windows gcc spills wide vectors with aligned moves, to a stack that it does not align. */
#if defined(_WIN64) && defined(__GNUC__) && !defined(__clang__) && (defined(INGOT_AVX2) || defined(INGOT_AVX512))
__asm__(".ifndef .Lunaligned\n.set .Lunaligned, 1\n"
        ".irp kind, ps, pd\n.macro vmova\\kind operands:vararg\nvmovu\\kind \\operands\n.endm\n.endr\n"
        ".irp bits, , 32, 64\n.macro vmovdqa\\bits operands:vararg\nvmovdqu\\bits \\operands\n.endm\n.endr\n.endif");
#endif

#if defined(INGOT_AVX2)
#include "ingot_vector_avx2.h"
#elif defined(INGOT_AVX512)
#include "ingot_vector_avx512.h"
#elif defined(INGOT_SSE2)
#include "ingot_vector_sse2.h"
#elif defined(INGOT_WASM)
#include "ingot_vector_wasm.h"
#elif defined(INGOT_NEON)
#include "ingot_vector_neon.h"
#elif defined(INGOT_CORTEX_M55)
#include "ingot_vector_cortex_m55.h"
#elif defined(INGOT_PORTABLE) || defined(INGOT_CORTEX_M4)
#include "ingot_vector_portable.h"
#else
#error "define an architecture, such as INGOT_PORTABLE, before including ingot_vector.h"
#endif

#ifndef INGOT_VECTOR_END
#define INGOT_VECTOR_END
#endif

/* Kept apart from their callers, kernels compile sooner and show in a profile. */
#if defined(__GNUC__) && __GNUC__ >= 8
#define INGOT_KERNEL static __attribute__((noipa)) void
#else
#define INGOT_KERNEL static INGOT_NOINLINE void
#endif

/* A list of hundreds of calls gains nothing from an optimiser, whose time grows faster than the list. */
#if defined(__clang__)
#define INGOT_LONG_ROUTINE __attribute__((optnone, noinline))
#elif defined(__GNUC__)
#define INGOT_LONG_ROUTINE __attribute__((optimize("O0")))
#else
#define INGOT_LONG_ROUTINE
#endif

/* The offset of an index on an axis that is cut into panels. */
INGOT_INLINE ptrdiff_t ingot_in_panels(ptrdiff_t index, size_t width, size_t panel_stride) {
  return (ptrdiff_t)((size_t)index / width * panel_stride + (size_t)index % width);
}

/* Integers and booleans. */

INGOT_INLINE ingot_ivec ingot_ineg(ingot_ivec a) {
  return ingot_isub(ingot_splat_i32(0), a);
}
INGOT_INLINE ingot_ivec ingot_iabs(ingot_ivec a) {
  return ingot_imaximum(a, ingot_ineg(a));
}
INGOT_INLINE ingot_ivec ingot_inot(ingot_ivec a) {
  return ingot_ixor(a, ingot_splat_i32(-1));
}
INGOT_INLINE ingot_ivec ingot_iless_equal(ingot_ivec a, ingot_ivec b) {
  return ingot_inot(ingot_iless(b, a));
}
INGOT_INLINE ingot_ivec ingot_first_lanes(int count) {
  return ingot_iless(ingot_lane_index(), ingot_splat_i32(count));
}

INGOT_INLINE ingot_ivec ingot_splat_u32(uint32_t bits) {
  return ingot_splat_i32(bits <= INT32_MAX ? (int32_t)bits : -(int32_t)~bits - 1);
}

/* Rounds down. Dividing by zero gives 0. */
INGOT_OUTLINE ingot_ivec ingot_idiv(ingot_ivec a, ingot_ivec b) {
  int32_t top[INGOT_LANES], bottom[INGOT_LANES];
  ingot_store_i32(top, a);
  ingot_store_i32(bottom, b);
  for (int lane = 0; lane < INGOT_LANES; lane++) {
    int32_t x = top[lane], y = bottom[lane];
    if (y == 0)
      top[lane] = 0;
    else if (y == -1)
      top[lane] = x == INT32_MIN ? x : -x;
    else
      top[lane] = x / y - (x % y != 0 && (x < 0) != (y < 0));
  }
  return ingot_load_i32(top);
}

INGOT_INLINE ingot_ivec ingot_mix_bits(ingot_ivec x) {
  x = ingot_imul(ingot_ixor(x, ingot_shift_right(x, 16)), ingot_splat_u32(0x7feb352d));
  x = ingot_imul(ingot_ixor(x, ingot_shift_right(x, 15)), ingot_splat_u32(0x846ca68b));
  return ingot_ixor(x, ingot_shift_right(x, 16));
}

INGOT_INLINE ingot_ivec ingot_ihash(ingot_ivec key, ingot_ivec counter) {
  ingot_ivec mixed = ingot_mix_bits(ingot_iadd(counter, ingot_splat_u32(0x9e3779b9)));
  return ingot_mix_bits(ingot_iadd(ingot_mix_bits(ingot_ixor(mixed, key)), key));
}

/* The top 24 bits as a float in [0, 1). */
INGOT_INLINE ingot_vec ingot_iuniform(ingot_ivec bits) {
  return ingot_vmul(ingot_ito_float(ingot_shift_right(bits, 8)), ingot_splat(1.0f / 16777216.0f));
}

/* Floats. */

INGOT_INLINE ingot_vec ingot_vneg(ingot_vec a) {
  return ingot_from_bits(ingot_ixor(ingot_bits(a), ingot_splat_i32(INT32_MIN)));
}

INGOT_INLINE ingot_vec ingot_vabs(ingot_vec a) {
  return ingot_from_bits(ingot_iand(ingot_bits(a), ingot_splat_i32(INT32_MAX)));
}

INGOT_INLINE ingot_vec ingot_vrelu(ingot_vec a) {
  return ingot_at_least(a, 0.0f);
}

/* Rounding to 16 bits, to nearest even. */

INGOT_INLINE ingot_ivec ingot_narrow_bf16(ingot_vec a) {
  ingot_ivec odd = ingot_iand(ingot_shift_right(ingot_bits(a), 16), ingot_splat_i32(1));
  ingot_ivec raised = ingot_iadd(ingot_iadd(ingot_bits(a), ingot_splat_i32(0x7fff)), odd);
  return ingot_iselect(ingot_vequal(a, a), ingot_shift_right(raised, 16), ingot_splat_i32(0x7fc0));
}

INGOT_INLINE ingot_vec ingot_widen_bf16(ingot_ivec halves) {
  return ingot_from_bits(ingot_shift_left(halves, 16));
}
INGOT_INLINE ingot_vec ingot_vround_bf16(ingot_vec a) {
  return ingot_widen_bf16(ingot_narrow_bf16(a));
}

INGOT_INLINE ingot_vec ingot_vround_f16(ingot_vec a) {
  uint16_t halves[INGOT_LANES];
  ingot_store_f16(halves, a);
  return ingot_load_f16(halves);
}

/* Loads. */

INGOT_INLINE ingot_vec ingot_load_part(const float *source, int count) {
  return ingot_from_bits(ingot_load_part_i32((const int32_t *)(const void *)source, count));
}

INGOT_INLINE ingot_vec ingot_load_strided(const float *source, ptrdiff_t stride, int count) {
  return ingot_from_bits(ingot_read_lanes(source, 4, stride, count));
}

INGOT_INLINE ingot_ivec ingot_load_strided_i32(const int32_t *source, ptrdiff_t stride, int count) {
  return ingot_read_lanes(source, 4, stride, count);
}

INGOT_INLINE ingot_vec ingot_load_bf16(const uint16_t *source) {
  return ingot_widen_bf16(ingot_load_u16(source));
}

INGOT_INLINE ingot_vec ingot_load_strided_bf16(const uint16_t *source, ptrdiff_t stride, int count) {
  return ingot_widen_bf16(ingot_read_lanes(source, 2, stride, count));
}

INGOT_INLINE ingot_vec ingot_load_part_bf16(const uint16_t *source, int count) {
  return count == INGOT_LANES ? ingot_load_bf16(source) : ingot_load_strided_bf16(source, 1, count);
}

INGOT_INLINE ingot_vec ingot_load_strided_f16(const uint16_t *source, ptrdiff_t stride, int count) {
  uint16_t halves[INGOT_LANES];
  ingot_store_u16(halves, ingot_read_lanes(source, 2, stride, count));
  return ingot_load_f16(halves);
}

INGOT_INLINE ingot_vec ingot_load_part_f16(const uint16_t *source, int count) {
  return count == INGOT_LANES ? ingot_load_f16(source) : ingot_load_strided_f16(source, 1, count);
}

/* Stores. */

INGOT_INLINE void ingot_store_part(float *target, ingot_vec a, int count) {
  ingot_store_part_i32((int32_t *)(void *)target, ingot_bits(a), count);
}

INGOT_INLINE void ingot_store_strided_i32(int32_t *target, ptrdiff_t stride, ingot_ivec a, int count) {
  int32_t lanes[INGOT_LANES];
  ingot_store_i32(lanes, a);
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    if (lane < count) ((ingot_any_i32 *)target)[lane * stride] = lanes[lane];
}

INGOT_INLINE void ingot_store_strided(float *target, ptrdiff_t stride, ingot_vec a, int count) {
  ingot_store_strided_i32((int32_t *)(void *)target, stride, ingot_bits(a), count);
}

INGOT_INLINE void ingot_write_halves(uint16_t *target, ptrdiff_t stride, const uint16_t *halves, int count) {
  INGOT_UNROLL
  for (int lane = 0; lane < INGOT_LANES; lane++)
    if (lane < count) ((ingot_any_u16 *)target)[lane * stride] = halves[lane];
}

INGOT_INLINE void ingot_store_bf16(uint16_t *target, ingot_vec a) {
  ingot_store_u16(target, ingot_narrow_bf16(a));
}

INGOT_INLINE void ingot_store_strided_bf16(uint16_t *target, ptrdiff_t stride, ingot_vec a, int count) {
  uint16_t halves[INGOT_LANES];
  ingot_store_bf16(halves, a);
  ingot_write_halves(target, stride, halves, count);
}

INGOT_INLINE void ingot_store_part_bf16(uint16_t *target, ingot_vec a, int count) {
  if (count == INGOT_LANES)
    ingot_store_bf16(target, a);
  else
    ingot_store_strided_bf16(target, 1, a, count);
}

INGOT_INLINE void ingot_store_strided_f16(uint16_t *target, ptrdiff_t stride, ingot_vec a, int count) {
  uint16_t halves[INGOT_LANES];
  ingot_store_f16(halves, a);
  ingot_write_halves(target, stride, halves, count);
}

INGOT_INLINE void ingot_store_part_f16(uint16_t *target, ingot_vec a, int count) {
  if (count == INGOT_LANES)
    ingot_store_f16(target, a);
  else
    ingot_store_strided_f16(target, 1, a, count);
}

/* Reductions across lanes, by a butterfly from the farthest pairs to neighbours. */

INGOT_INLINE ingot_vec ingot_vsum_lanes(ingot_vec a) {
  INGOT_UNROLL
  for (int level = INGOT_LANE_BITS - 1; level >= 0; level--)
    a = ingot_vadd(a, ingot_swap_lanes(a, 1 << level));
  return a;
}

INGOT_INLINE ingot_vec ingot_vmax_lanes(ingot_vec a) {
  INGOT_UNROLL
  for (int level = INGOT_LANE_BITS - 1; level >= 0; level--)
    a = ingot_vmaximum(a, ingot_swap_lanes(a, 1 << level));
  return a;
}

INGOT_INLINE ingot_ivec ingot_isum_lanes(ingot_ivec a) {
  INGOT_UNROLL
  for (int level = INGOT_LANE_BITS - 1; level >= 0; level--)
    a = ingot_iadd(a, ingot_bits(ingot_swap_lanes(ingot_from_bits(a), 1 << level)));
  return a;
}

INGOT_INLINE ingot_ivec ingot_imax_lanes(ingot_ivec a) {
  INGOT_UNROLL
  for (int level = INGOT_LANE_BITS - 1; level >= 0; level--)
    a = ingot_imaximum(a, ingot_bits(ingot_swap_lanes(ingot_from_bits(a), 1 << level)));
  return a;
}

#include "ingot_integer.h"
#include "ingot_math.h"

#endif
