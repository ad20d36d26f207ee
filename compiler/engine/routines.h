/* The vector routines that JIT code calls. engine/host/ compiles a set for each architecture that this kind of CPU may
 * have, from the same tile emitter and vector header as generated models. */
#ifndef INGOT_ENGINE_ROUTINES_H
#define INGOT_ENGINE_ROUTINES_H

#include "target/architecture.h"

/* The part of a tensor that a strip holds. JIT code writes these structs as arrays of ptrdiff_t. */
typedef struct {
  ptrdiff_t rank;
  struct {
    ptrdiff_t extent, stride;
  } axes[]; /* innermost first; the outermost may end early */
} Box;

/* The strides of a column of register tiles. */
typedef struct {
  ptrdiff_t a_row, out_row;
  ptrdiff_t last_lanes; /* to store of the last vector; B has all of them */
  ptrdiff_t b_vector[MAX_TILE_VECTORS];
  ptrdiff_t depth;
  struct {
    ptrdiff_t extent, a, b;
  } sums[]; /* innermost first */
} TileSteps;

typedef struct {
  const char *name;       /* NULL ends a list */
  const char *parameters; /* as JIT code declares them; every routine returns void */
  void (*function)(void);
} HostRoutine;

typedef struct {
  const char *architecture; /* NULL ends the list */
  const HostRoutine *routines;
} HostRoutines;

extern const HostRoutines ingot_host_routines[];

#endif
