/* Memory by layer, for `ingot check`. */
#ifndef INGOT_EMIT_USAGE_H
#define INGOT_EMIT_USAGE_H

#include "lower/program.h"

typedef struct {
  const char *path;
  int64_t ram;     /* the most bytes of the arena that are in use while it runs */
  int64_t weights; /* the bytes of its parameters and constants */
} LayerMemory;

typedef LIST(LayerMemory *) MemoryUse;

MemoryUse ingot_memory_by_layer(Context *context, const Program *program, const Routine *routine);

#endif
