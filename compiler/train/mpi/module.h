/* All that the command needs of MPI. The module is loaded only under mpirun, so the command itself links no MPI. */
#ifndef INGOT_TRAIN_MPI_MODULE_H
#define INGOT_TRAIN_MPI_MODULE_H

#include <stddef.h>

/* Every rank makes the same calls in the same order. An error inside MPI ends the job. */
typedef struct {
  void (*start)(int *rank, int *count);
  int (*count_alike)(int key); /* the ranks on this machine that give this key, which is 0 or more */
  void (*sum_floats)(float *values, size_t count);
  void (*sum_doubles)(double *values, size_t count);
  void (*broadcast)(void *bytes, size_t size); /* from rank 0 */
  void (*finish)(void);                        /* waits for all */
} MpiModule;

extern const MpiModule ingot_mpi_module;

#endif
