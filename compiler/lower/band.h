/* Bands take an image through several kernels a few lines at a time, although a window reads across the lines. The
 * last kernel's rows are shared out. Each band works back from its share to the rows that it needs of every earlier
 * kernel, and computes those into scratch, so that neighbours both compute the lines between them. */
#ifndef INGOT_LOWER_BAND_H
#define INGOT_LOWER_BAND_H

#include "lower/chain.h"

enum { LONGEST_RUN = 24, MOST_BANDED = 8, MOST_BANDS = 64 };

typedef struct {
  int64_t first, end;
} Interval;

/* A kernel of a run. One that has nothing to do with the bands goes before them. */
typedef struct {
  const Kernel *kernel;
  bool is_inside;
  int axis; /* of its rows, or NO_AXIS if it is one row */
  int64_t rows;
} Stage;

typedef struct {
  Stage stages[LONGEST_RUN];
  int stage_count;
  Buffer *buffers[MOST_BANDED]; /* that become scratch */
  int buffer_count;
  int64_t line; /* the rows of the last stage that make one line of the image */
} BandRun;

typedef struct {
  Interval rows[LONGEST_RUN];     /* by stage */
  Interval elements[MOST_BANDED]; /* by buffer: what its scratch holds */
} Band;

/* False if no buffer of these kernels can become scratch. The routine's lifetimes must be known. */
bool ingot_find_run(const Routine *routine, int first, int end, BandRun *run);

/* The index of a buffer among those of a run, or -1. */
int ingot_banded_index(const BandRun *run, const Buffer *buffer);

/* The band that gives these rows of the last stage. */
Band ingot_band(const BandRun *run, Interval rows);

/* Where an access's operand starts in a band: in its buffer, or in that buffer's scratch. */
int64_t ingot_band_offset(const BandRun *run, const Band *band, int stage, const Access *access);

#endif
