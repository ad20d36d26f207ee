/* The only file that calls MPI. Its counts are ints, so long arrays go in pieces. */
#include "module.h"

#include <mpi.h>

enum { LARGEST_PIECE = 1 << 27 };

static int piece(size_t left) {
  return left < LARGEST_PIECE ? (int)left : LARGEST_PIECE;
}

static void start(int *rank, int *count) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, count);
}

static int count_alike(int key) {
  MPI_Comm machine, alike;
  int count = 1;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_split(machine, key, 0, &alike);
  MPI_Comm_size(alike, &count);
  MPI_Comm_free(&alike);
  MPI_Comm_free(&machine);
  return count;
}

static void sum_floats(float *values, size_t count) {
  for (size_t done = 0; done < count; done += LARGEST_PIECE)
    MPI_Allreduce(MPI_IN_PLACE, values + done, piece(count - done), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void sum_doubles(double *values, size_t count) {
  for (size_t done = 0; done < count; done += LARGEST_PIECE)
    MPI_Allreduce(MPI_IN_PLACE, values + done, piece(count - done), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void broadcast(void *bytes, size_t size) {
  for (size_t done = 0; done < size; done += LARGEST_PIECE)
    MPI_Bcast((char *)bytes + done, piece(size - done), MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

const MpiModule ingot_mpi_module = {start, count_alike, sum_floats, sum_doubles, broadcast, finish};
