/* The processes that train together under mpirun. Without it there is one, and these functions do nothing. */
#ifndef INGOT_TRAIN_RANKS_H
#define INGOT_TRAIN_RANKS_H

#include "base/context.h"
#include "train/mpi/module.h"

typedef struct {
  int rank, count;
  bool leads; /* rank 0, which alone reports and touches output files */
  Context *context;
  const MpiModule *mpi; /* NULL for one process, and after leaving */
} Ranks;

/* If `*threads` is NOT_GIVEN, ranks that share cores divide them. */
Ranks *ingot_ranks_join(Context *context, int64_t *threads);

/* Waits for all. A rank that ends without this has failed, and mpirun ends the others. */
void ingot_ranks_leave(Ranks *ranks);

/* Each rank is left with the sums. */
void ingot_ranks_sum_floats(const Ranks *ranks, float *values, size_t count);
void ingot_ranks_sum_doubles(const Ranks *ranks, double *values, size_t count);

/* Each rank is left with the leader's bytes. */
void ingot_ranks_broadcast(const Ranks *ranks, void *bytes, size_t size);

#endif
