/* A chain is a run of kernels that can be taken a block of rows at a time, because no row reads what another writes.
 * The rows are whatever the kernels share: images, sequences, heads or tokens. Each kernel has them on one of its
 * parallel axes, with one or more indices to a row. */
#ifndef INGOT_LOWER_CHAIN_H
#define INGOT_LOWER_CHAIN_H

#include "lower/program.h"

enum { NO_AXIS = -1 };

/* cut.c: one kernel. */

/* The most rows that an axis can be cut into. They divide its extent. */
int64_t ingot_most_rows(const Kernel *kernel, int axis);

/* The elements that an access touches in the first row are `offset + low` to `offset + high`, and the same a multiple
 * of `period` further on. Each later row's are `stride` after those. */
typedef struct {
  int64_t stride, offset, low, high, period;
} Reach;

/* `steps` are those of the scan around the kernel, or 1. */
Reach ingot_reach(const Kernel *kernel, const Access *access, int axis, int64_t rows, int64_t steps);

/* The same with no period: all that the first row touches lies between `low` and `high`, and rows may overlap. */
Reach ingot_span(const Kernel *kernel, const Access *access, int axis, int64_t rows);

/* A copy in which an axis has this extent, and the rest of it is a new first axis. NULL if it cannot be split so. */
const Kernel *ingot_split_kernel(Context *context, const Architecture *architecture, const Kernel *kernel, int axis,
                                 int64_t extent);

/* A copy that shares its instructions, and does `kept` of the rows. */
Kernel ingot_shorten(const Architecture *architecture, const Kernel *kernel, int axis, int64_t rows, int64_t kept);

/* The same with instructions of its own, and no operands yet. */
Kernel *ingot_cut_kernel(Context *context, const Architecture *architecture, const Kernel *kernel, int axis,
                         int64_t rows, int64_t kept);

/* Closes the gaps in an operand's buffer: what was a multiple of `period` becomes that multiple of `shorter`. */
void ingot_compact(Kernel *kernel, int operand, int axis, int64_t row_stride, int64_t period, int64_t shorter);

/* chain.c: finding one. */

/* A kernel, a guard, a whole scan, or bands, at which a chain ends. It moves as one. */
typedef struct {
  int first, end; /* steps */
  enum { LINK_BEFORE, LINK_INSIDE, LINK_AFTER } place;
} Link;

/* An access by a kernel of the chain. */
typedef struct {
  int step;
  const Access *access;
  int earlier;     /* the one before it to the same buffer, or -1 */
  int count;       /* of those so far */
  bool is_written; /* by any of them */
} Touch;

typedef struct {
  Context *context;
  const Architecture *architecture;
  const Routine *routine;
  LIST(Link) links; /* all of the routine's */
  int first, end;   /* of those: the chain, with the ones that go before or after it */
  int64_t rows;
  LIST(int) stops; /* values of `end` at which it could stop, the last being the longest */
  LIST(Touch) touches;
  const Kernel **kernels; /* by step: its own, or one that has been split to give the rows an axis */
  struct Split *splits;   /* by step: the latest of those */
  int *axes;              /* by step: that of the rows, or NO_AXIS for a kernel that each block repeats */
  int64_t *turns;         /* by step: of the scan around it, or 1 */
  int *latest;            /* by buffer: its last touch, or -1 */
  int *accesses;          /* by buffer: in the whole routine */
  int *orders;            /* by buffer: what the links inside and after do with it, under `stamp` */
  int stamp;
} Chain;

Chain *ingot_chain_new(Context *context, const Architecture *architecture, const Routine *routine);

/* The longest chain that starts at a link and ends by `limit`, with the rows on this axis of that link's costliest
 * kernel. False if there is none. */
bool ingot_grow_chain(Chain *chain, int first, int axis, int limit);

/* NULL if the link has no kernel. */
const Kernel *ingot_costliest(const Chain *chain, int link);

/* The geometry that all the touches of a buffer that the chain writes have in common. */
Reach ingot_common_reach(const Chain *chain, const Buffer *buffer);

/* Whether nothing outside the chain uses a buffer, so that one block's worth of it will do for each task. */
bool ingot_is_scratch(const Chain *chain, const Buffer *buffer);

/* chain_cost.c */

typedef struct {
  int64_t size; /* rows in a block; 0 if no size is worth it */
  double gain;  /* in cycles */
} Blocking;

/* `spare_bytes` is how much memory the chain may keep in use, beyond what is live at its start. */
Blocking ingot_best_blocking(const Chain *chain, int64_t spare_bytes);

#endif
