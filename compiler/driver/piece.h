/* One trace of a call, and what each of its ports is given. */
#ifndef INGOT_DRIVER_PIECE_H
#define INGOT_DRIVER_PIECE_H

#include "driver/model.h"

typedef enum { FROM_CALL, FROM_INPUTS, FROM_TARGETS, FROM_OUTPUTS } ArraySource;

typedef struct {
  ArraySource source;
  int index;         /* in the caller's list */
  int64_t row_bytes; /* by which the array moves on from piece to piece */
  void *own;         /* the call's own memory for the port, or NULL */
} Binding;

struct Piece {
  const Trace *trace;
  Binding *bindings; /* these two by port: the inputs, then the outputs */
  void **arrays;     /* of the last run */
  bool prints, trains_nothing;
};

#endif
