/* One trace of a call, and what each of its ports is given. */
#ifndef INGOT_DRIVER_PIECE_H
#define INGOT_DRIVER_PIECE_H

#include "driver/model.h"
#include "ingot_stream.h"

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

struct Stream {
  ingot_stream cutter;
  size_t pieces[MOST_PIECES + 1];
  void **arrays; /* of a piece: the inputs, then the outputs */
};

/* `lists` has a list of arrays for each ArraySource. */
ingot_status ingot_run_piece(Call *call, const Piece *piece, const void *const *const *lists, int64_t row,
                             ingot_error *error);

void ingot_prepare_stream(Call *call);

/* With no inputs it takes silence, and with no outputs it gives none. */
ingot_status ingot_call_stream(Call *call, const void *const *inputs, void *const *outputs, int64_t steps,
                               ingot_error *error);

#endif
