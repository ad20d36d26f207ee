/* Copies a strided matrix, or its transpose, into the zero-padded panels that contraction kernels read. Include it
 * between ingot_vector.h and INGOT_VECTOR_END. */
#ifndef INGOT_PACK_H
#define INGOT_PACK_H

#include "ingot_runtime.h"
#include "ingot_vector.h"

/* Element e of line l is read from
 *   source[(group ? l / group * group_step + l % group * line_step : l * line_step) + e * element_stride]
 * and written to
 *   packed[e / width * panel_step + l * packed_line_step + e % width].
 * Each line is padded with zeros to a multiple of INGOT_LANES, which `width` and `group` must be. Groups describe a
 * source that is itself in panels. Steps may be negative, and those of the source zero. */
typedef struct {
  ptrdiff_t lines, length;
  ptrdiff_t line_step, element_stride;
  ptrdiff_t group, group_step;
  ptrdiff_t width, packed_line_step, panel_step;
} ingot_packing;

/* Up to this many floats, 16,384 cells of 8, the calling thread packs alone. */
#define INGOT_PACK_THRESHOLD ((ptrdiff_t)16384 * 8)

/* The lines in one task: a multiple of every INGOT_LANES, and few enough for a prefetcher to follow at once. */
#define INGOT_PACK_LINES 16

typedef struct {
  float *packed;
  const float *source;
  const ingot_packing *how;
} ingot_pack_job;

typedef enum { INGOT_PACK_COPY, INGOT_PACK_TRANSPOSE, INGOT_PACK_GATHER } ingot_pack_method;

INGOT_INLINE ptrdiff_t ingot_pack_least(ptrdiff_t a, ptrdiff_t b) {
  return a < b ? a : b;
}

/* Transposes a square that is cut short by the matrix's edge. Both counts are at most INGOT_LANES. */
INGOT_OUTLINE void ingot_pack_edge(float *to, ptrdiff_t to_step, const float *from, ptrdiff_t stride, int lines,
                                   int length) {
  ingot_vec rows[INGOT_LANES];
  INGOT_UNROLL
  for (int row = 0; row < INGOT_LANES; row++)
    rows[row] = row < length ? ingot_load_part(from + row * stride, lines) : ingot_splat(0);
  ingot_transpose(rows);
  INGOT_UNROLL
  for (int row = 0; row < INGOT_LANES; row++)
    if (row < lines) ingot_store(to + row * to_step, rows[row]);
}

INGOT_INLINE void ingot_pack_square(float *to, ptrdiff_t to_step, const float *from, ptrdiff_t stride) {
  ingot_vec rows[INGOT_LANES];
  INGOT_UNROLL
  for (int row = 0; row < INGOT_LANES; row++)
    rows[row] = ingot_load(from + row * stride);
  ingot_transpose(rows);
  INGOT_UNROLL
  for (int row = 0; row < INGOT_LANES; row++)
    ingot_store(to + row * to_step, rows[row]);
}

/* Fills part of one panel from lines that lie side by side, in either direction. */
INGOT_INLINE void ingot_pack_across(float *to, const float *from, ptrdiff_t lines, ptrdiff_t length,
                                    const ingot_packing *how) {
  ptrdiff_t stride = how->element_stride, to_step = how->line_step * how->packed_line_step;
  for (ptrdiff_t line = 0; line < lines; line += INGOT_LANES) {
    int count = (int)ingot_pack_least(lines - line, INGOT_LANES);
    ptrdiff_t lowest = how->line_step > 0 ? line : line + count - 1; /* the line at the lowest address */
    const float *block = from + lowest * how->line_step;
    float *packed = to + lowest * how->packed_line_step;
    for (ptrdiff_t at = 0; at < length; at += INGOT_LANES)
      if (count == INGOT_LANES && length - at >= INGOT_LANES)
        ingot_pack_square(packed + at, to_step, block + at * stride, stride);
      else
        ingot_pack_edge(packed + at, to_step, block + at * stride, stride, count,
                        (int)ingot_pack_least(length - at, INGOT_LANES));
  }
}

/* Fills part of one panel a line at a time. */
INGOT_INLINE void ingot_pack_along(float *to, const float *from, ptrdiff_t lines, ptrdiff_t length,
                                   const ingot_packing *how, int contiguous) {
  ptrdiff_t stride = how->element_stride;
  int rest = (int)((size_t)length % INGOT_LANES);
  ptrdiff_t whole = length - rest;
  for (ptrdiff_t line = 0; line < lines; line++) {
    const float *source = from + line * how->line_step;
    float *packed = to + line * how->packed_line_step;
    for (ptrdiff_t at = 0; at < whole; at += INGOT_LANES)
      ingot_store(packed + at,
                  contiguous ? ingot_load(source + at) : ingot_load_strided(source + at * stride, stride, INGOT_LANES));
    if (rest)
      ingot_store(packed + whole, contiguous ? ingot_load_part(source + whole, rest)
                                             : ingot_load_strided(source + whole * stride, stride, rest));
  }
}

/* Packs the lines of some tasks, in runs that stay inside a group, each run panel by panel. A transpose reads across
 * lines and so wants long runs; the other methods read a stream for each line and want short ones. */
INGOT_INLINE void ingot_pack_tasks(const ingot_pack_job *job, ptrdiff_t begin, ptrdiff_t end,
                                   ingot_pack_method method) {
  const ingot_packing how = *job->how; /* a copy, which the stores cannot alias */
  ptrdiff_t line = begin * INGOT_PACK_LINES, last = ingot_pack_least(end * INGOT_PACK_LINES, how.lines);
  while (line < last) {
    ptrdiff_t run = method == INGOT_PACK_TRANSPOSE ? last - line : ingot_pack_least(last - line, INGOT_PACK_LINES);
    ptrdiff_t offset = line * how.line_step;
    if (how.group) {
      run = ingot_pack_least(run, how.group - line % how.group);
      offset = line / how.group * how.group_step + line % how.group * how.line_step;
    }
    for (ptrdiff_t panel = 0, first = 0; first < how.length; panel++, first += how.width) {
      float *to = job->packed + (panel * how.panel_step + line * how.packed_line_step);
      const float *from = job->source + (offset + first * how.element_stride);
      ptrdiff_t length = ingot_pack_least(how.length - first, how.width);
      if (method == INGOT_PACK_TRANSPOSE)
        ingot_pack_across(to, from, run, length, &how);
      else
        ingot_pack_along(to, from, run, length, &how, method == INGOT_PACK_COPY);
    }
    line += run;
  }
}

static inline void ingot_pack_copy(const void *job, ptrdiff_t begin, ptrdiff_t end) {
  ingot_pack_tasks(job, begin, end, INGOT_PACK_COPY);
}

static inline void ingot_pack_transpose(const void *job, ptrdiff_t begin, ptrdiff_t end) {
  ingot_pack_tasks(job, begin, end, INGOT_PACK_TRANSPOSE);
}

static inline void ingot_pack_gather(const void *job, ptrdiff_t begin, ptrdiff_t end) {
  ingot_pack_tasks(job, begin, end, INGOT_PACK_GATHER);
}

/* The pool may be NULL. Given a constant `how`, the choices here are made while compiling, and only the methods that
 * a model uses are compiled at all. */
INGOT_INLINE void ingot_pack(ingot_pool *pool, float *packed, const float *source, const ingot_packing *how) {
  ingot_pack_job job = {packed, source, how};
  ptrdiff_t count = (how->lines + INGOT_PACK_LINES - 1) / INGOT_PACK_LINES;
  ingot_tasks *tasks = ingot_pack_gather;
  if (how->element_stride == 1)
    tasks = ingot_pack_copy;
  else if (how->line_step == 1 || how->line_step == -1)
    tasks = ingot_pack_transpose;
  if (pool && how->lines * how->length > INGOT_PACK_THRESHOLD)
    ingot_parallel(pool, tasks, &job, count);
  else
    tasks(&job, 0, count);
}

#endif
