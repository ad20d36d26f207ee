/* Moving and reducing strips: the part of the host's routines that no op or tile shape changes. It is compiled once for
 * each architecture, after ingot_vector.h. */
#ifndef INGOT_ENGINE_HOST_STRIPS_H
#define INGOT_ENGINE_HOST_STRIPS_H

#include "engine/routines.h"
#include "ingot_pack.h"
#include "ingot_sort.h"
#include "lower/kernel.h"

/* Walks the runs along a box's innermost axis. */
typedef struct {
  const Box *box;
  ptrdiff_t offset;
  ptrdiff_t second; /* the index on the second axis, kept apart because it changes every time */
  ptrdiff_t counters[MAX_AXES];
} Walk;

INGOT_INLINE void start_walk(Walk *walk, const Box *box) {
  walk->box = box;
  walk->offset = walk->second = 0;
  for (ptrdiff_t axis = 2; axis < box->rank; axis++)
    walk->counters[axis] = 0;
}

/* Only for a box that has another run. */
INGOT_INLINE void next_run(Walk *walk) {
  const Box *box = walk->box;
  walk->offset += box->axes[1].stride;
  if (++walk->second < box->axes[1].extent) return;
  walk->offset -= box->axes[1].stride * walk->second;
  walk->second = 0;
  for (ptrdiff_t axis = 2; axis < box->rank; axis++) {
    walk->offset += box->axes[axis].stride;
    if (++walk->counters[axis] < box->axes[axis].extent) return;
    walk->offset -= box->axes[axis].stride * walk->counters[axis];
    walk->counters[axis] = 0;
  }
}

INGOT_INLINE int lanes_left(ptrdiff_t count) {
  return count < INGOT_LANES ? (int)count : INGOT_LANES;
}

#define READ_NARROW(suffix, source, stride, count)                                                                     \
  ingot_from_bits((stride) == 1 && (count) == INGOT_LANES ? ingot_load##suffix(source)                                 \
                                                          : ingot_load_strided##suffix(source, stride, count))
#define WRITE_NARROW(suffix, target, stride, value, count)                                                             \
  ((stride) == 1 && (count) == INGOT_LANES ? ingot_store##suffix(target, ingot_bits(value))                            \
                                           : ingot_store_strided##suffix(target, stride, ingot_bits(value), count))

INGOT_INLINE ingot_vec read_lanes(const void *base, ingot_storage storage, ptrdiff_t at, ptrdiff_t stride, int count) {
  switch (storage) {
  case INGOT_BF16: return ingot_load_strided_bf16((const uint16_t *)base + at, stride, count);
  case INGOT_F16: return ingot_load_strided_f16((const uint16_t *)base + at, stride, count);
  case INGOT_I8: return READ_NARROW(_i8, (const int8_t *)base + at, stride, count);
  case INGOT_U8: return READ_NARROW(_u8, (const uint8_t *)base + at, stride, count);
  case INGOT_I16: return READ_NARROW(_i16, (const int16_t *)base + at, stride, count);
  default: break;
  }
  const float *source = (const float *)base + at;
  if (stride == 0) return ingot_from_bits(ingot_splat_i32(*(const ingot_any_i32 *)source));
  if (stride != 1)
    return count == INGOT_LANES ? ingot_load_strided(source, stride, INGOT_LANES)
                                : ingot_load_strided(source, stride, count);
  return count == INGOT_LANES ? ingot_load(source) : ingot_load_part(source, count);
}

INGOT_INLINE void write_lanes(void *base, ingot_storage storage, ptrdiff_t at, ptrdiff_t stride, ingot_vec value,
                              int count) {
  if (storage == INGOT_BF16)
    ingot_store_strided_bf16((uint16_t *)base + at, stride, value, count);
  else if (storage == INGOT_F16)
    ingot_store_strided_f16((uint16_t *)base + at, stride, value, count);
  else if (storage == INGOT_I8)
    WRITE_NARROW(_i8, (int8_t *)base + at, stride, value, count);
  else if (storage == INGOT_U8)
    WRITE_NARROW(_u8, (uint8_t *)base + at, stride, value, count);
  else if (storage == INGOT_I16)
    WRITE_NARROW(_i16, (int16_t *)base + at, stride, value, count);
  else if (stride != 1)
    ingot_store_strided((float *)base + at, stride, value, count);
  else if (count == INGOT_LANES)
    ingot_store((float *)base + at, value);
  else
    ingot_store_part((float *)base + at, value, count);
}

typedef enum { MOVE_LOAD, MOVE_IOTA, MOVE_STORE, MOVE_ADD } Move;

/* `varying` masks the index into the strip: 0 for one that is a single vector. */
INGOT_INLINE void move_lanes(Move move, float *strip, ptrdiff_t varying, void *memory, ingot_storage storage,
                             ptrdiff_t in_strip, ptrdiff_t at, ptrdiff_t stride, int count) {
  if (move == MOVE_LOAD || move == MOVE_IOTA) {
    ingot_ivec steps = ingot_imul(ingot_lane_index(), ingot_splat_i32((int32_t)stride));
    ingot_vec value = move == MOVE_LOAD ? read_lanes(memory, storage, at, stride, count)
                                        : ingot_from_bits(ingot_iadd(steps, ingot_splat_i32((int32_t)at)));
    write_lanes(strip, INGOT_F32, in_strip, 1, value, count);
    return;
  }
  ingot_vec value = read_lanes(strip, INGOT_F32, in_strip & varying, 1, count);
  if (move == MOVE_ADD) {
    ingot_vec old = read_lanes(memory, storage, at, stride, count);
    value =
        storage == INGOT_I32 ? ingot_from_bits(ingot_iadd(ingot_bits(old), ingot_bits(value))) : ingot_vadd(old, value);
  }
  write_lanes(memory, storage, at, stride, value, count);
}

INGOT_INLINE void move_runs(Move move, float *strip, ptrdiff_t varying, void *memory, ingot_storage storage,
                            ptrdiff_t first, ptrdiff_t size, const Box *box, ptrdiff_t stride) {
  ptrdiff_t run = ingot_pack_least(box->axes[0].extent, size);
  /* Lanes that add to the same element must take turns. */
  ptrdiff_t whole = move == MOVE_ADD && !stride ? 0 : run / INGOT_LANES * INGOT_LANES;
  Walk walk;
  start_walk(&walk, box);
  for (ptrdiff_t done = 0; done < size; done += run) {
    if (done) next_run(&walk);
    ptrdiff_t at = first + walk.offset, i = 0;
    for (; i < whole; i += INGOT_LANES)
      move_lanes(move, strip, varying, memory, storage, done + i, at + i * stride, stride, INGOT_LANES);
    for (int count; i < run; i += count) {
      count = move == MOVE_ADD && !stride ? 1 : (int)(run - i);
      move_lanes(move, strip, varying, memory, storage, done + i, at + i * stride, stride, count);
    }
  }
}

/* Each branch is a copy of the loops with its case as a constant. */
INGOT_INLINE void move_box(Move move, float *strip, ptrdiff_t varying, void *memory, ingot_storage storage,
                           ptrdiff_t size, const Box *box) {
  ptrdiff_t stride = box->axes[0].stride;
  if (move == MOVE_ADD || (storage != INGOT_F32 && storage != INGOT_I32) ||
      (stride != 1 && (stride != 0 || move != MOVE_LOAD)))
    move_runs(move, strip, varying, memory, storage, 0, size, box, stride);
  else if (stride == 1)
    move_runs(move, strip, varying, memory, INGOT_F32, 0, size, box, 1);
  else
    move_runs(move, strip, varying, memory, INGOT_F32, 0, size, box, 0);
}

static void strip_load(float *strip, void *source, int storage, ptrdiff_t size, const Box *box) {
  move_box(MOVE_LOAD, strip, -1, source, (ingot_storage)storage, size, box);
}

static void strip_iota(float *strip, ptrdiff_t first, ptrdiff_t size, const Box *box) {
  move_runs(MOVE_IOTA, strip, -1, NULL, INGOT_I32, first, size, box, box->axes[0].stride);
}

static void strip_store(void *target, int storage, float *strip, int uniform, ptrdiff_t size, const Box *box) {
  move_box(MOVE_STORE, strip, uniform ? 0 : -1, target, (ingot_storage)storage, size, box);
}

static void strip_add_to(void *target, int storage, float *strip, int uniform, ptrdiff_t size, const Box *box) {
  move_box(MOVE_ADD, strip, uniform ? 0 : -1, target, (ingot_storage)storage, size, box);
}

static void strip_fill(int32_t *strip, int32_t bits, ptrdiff_t size) {
  for (ptrdiff_t i = 0; i < size; i += INGOT_LANES)
    ingot_store_i32(strip + i, ingot_splat_i32(bits));
}

/* An elementwise op on vectors, with ints passed as their bits. */
typedef ingot_vec Lanewise(ingot_vec a, ingot_vec b, ingot_vec c);

/* Bit i of `uniform` says that input i is a single vector. The pointers may be into tensors, so none is overrun. */
INGOT_INLINE void map_strip(Lanewise *op, int arity, float *out, const float *a, const float *b, const float *c,
                            ptrdiff_t size, int uniform) {
  ptrdiff_t a_mask = uniform & 1 ? 0 : -1, b_mask = uniform & 2 ? 0 : -1, c_mask = uniform & 4 ? 0 : -1, i = 0;
  INGOT_UNROLL_BY(2)
  for (; i + INGOT_LANES <= size; i += INGOT_LANES) {
    ingot_vec x = ingot_load(a + (arity > 1 ? i & a_mask : i));
    ingot_store(out + i,
                op(x, arity > 1 ? ingot_load(b + (i & b_mask)) : x, arity > 2 ? ingot_load(c + (i & c_mask)) : x));
  }
  if (i == size) return;
  int count = (int)(size - i);
  ingot_vec x = ingot_load_part(a + (i & a_mask), count);
  ingot_vec y = arity > 1 ? ingot_load_part(b + (i & b_mask), count) : x,
            z = arity > 2 ? ingot_load_part(c + (i & c_mask), count) : x;
  ingot_store_part(out + i, op(x, y, z), count);
}

INGOT_INLINE ingot_vec reduce_run(Lanewise *op, const float *terms, ptrdiff_t count, int32_t start) {
  ingot_vec total = ingot_from_bits(ingot_splat_i32(start));
  for (ptrdiff_t i = 0; i < count; i += INGOT_LANES) {
    int lanes = lanes_left(count - i);
    ingot_vec next = op(total, read_lanes(terms, INGOT_F32, i, 1, lanes), total);
    total = lanes == INGOT_LANES ? next : ingot_vselect(ingot_first_lanes(lanes), next, total);
  }
  INGOT_UNROLL
  for (int level = INGOT_LANE_BITS - 1; level >= 0; level--)
    total = op(total, ingot_swap_lanes(total, 1 << level), total);
  return total;
}

/* Reduces [outer, count, inner] to [outer, inner]; `out` may be `terms`. `start` is the bits of the op's identity. */
INGOT_INLINE void collapse_strip(Lanewise *op, int32_t start, float *out, const float *terms, ptrdiff_t outer,
                                 ptrdiff_t count, ptrdiff_t inner) {
  for (ptrdiff_t row = 0; row < outer; row++, terms += count * inner, out += inner) {
    if (inner == 1) ingot_store_part(out, reduce_run(op, terms, count, start), 1);
    for (ptrdiff_t i = 0; inner > 1 && i < inner; i += INGOT_LANES) {
      int lanes = lanes_left(inner - i);
      ingot_vec total = read_lanes(terms, INGOT_F32, i, 1, lanes);
      for (ptrdiff_t k = 1; k < count; k++)
        total = op(total, read_lanes(terms, INGOT_F32, k * inner + i, 1, lanes), total);
      write_lanes(out, INGOT_F32, i, 1, total, lanes);
    }
  }
}

/* Moves on to the next run of a tile's innermost sum; false after the last. */
INGOT_INLINE bool next_terms(const TileSteps *steps, ptrdiff_t *counters, ptrdiff_t *a, ptrdiff_t *b) {
  for (ptrdiff_t level = 1; level < steps->depth; level++) {
    *a += steps->sums[level].a;
    *b += steps->sums[level].b;
    if (++counters[level] < steps->sums[level].extent) return true;
    *a -= steps->sums[level].a * counters[level];
    *b -= steps->sums[level].b * counters[level];
    counters[level] = 0;
  }
  return false;
}

INGOT_OUTLINE void store_edge(float *out, ingot_vec sums, int lanes) {
  ingot_store_part(out, sums, lanes);
}

INGOT_INLINE void store_tile(float *out, const ingot_vec *sums, int rows, int vectors, const TileSteps *steps) {
  const ptrdiff_t out_row = steps->out_row, last = (ptrdiff_t)(vectors - 1) * INGOT_LANES;
  const int last_lanes = (int)steps->last_lanes;
  INGOT_UNROLL
  for (int row = 0; row < rows; row++) {
    INGOT_UNROLL
    for (int vector = 0; vector < vectors - 1; vector++)
      ingot_store(out + row * out_row + (ptrdiff_t)vector * INGOT_LANES, sums[row * vectors + vector]);
    if (last_lanes == INGOT_LANES)
      ingot_store(out + row * out_row + last, sums[row * vectors + vectors - 1]);
    else
      store_edge(out + row * out_row + last, sums[row * vectors + vectors - 1], last_lanes);
  }
}

INGOT_INLINE void store_dots(int32_t *out, const ingot_ivec *sums, int rows, int vectors, const TileSteps *steps) {
  ingot_vec bits[MAX_TILE_ROWS * MAX_TILE_VECTORS];
  INGOT_UNROLL
  for (int i = 0; i < rows * vectors; i++)
    bits[i] = ingot_from_bits(sums[i]);
  store_tile((float *)(void *)out, bits, rows, vectors, steps);
}

static void pack(ingot_pool *pool, float *packed, const float *source, const ingot_packing *how) {
  ingot_pack(pool, packed, source, how);
}

#endif
