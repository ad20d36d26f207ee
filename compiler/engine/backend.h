/* What an engine gives the model descriptor. */
#ifndef INGOT_ENGINE_BACKEND_H
#define INGOT_ENGINE_BACKEND_H

#include "engine/model.h"

/* A compiled entry point: the regions, the arena, then an array for each input and output port. */
typedef int EntryFunction(void *const *regions, void *arena, const void *const *inputs, void *const *outputs,
                          ingot_pool *pool);

/* Machine code in this process. */
typedef struct {
  EntryFunction *const *entries; /* one for each trace */
  void *handle;
  void (*unload)(void *handle);
} Loaded;

#endif
