/* What the JIT and the native engine give an executable. */
#ifndef INGOT_ENGINE_BACKEND_H
#define INGOT_ENGINE_BACKEND_H

#include "emit/module.h"

/* A compiled routine: the regions, the arena, then an array for each input and each output port. */
typedef int EntryFunction(void *const *regions, void *arena, const void *const *inputs, void *const *outputs,
                          ingot_pool *pool, int phase);

/* Machine code in this process. */
typedef struct {
  EntryFunction *const *entries; /* one for each routine */
  Marker *marker;                /* of a profiled program */
  void *handle;
  void (*unload)(void *handle);
} Loaded;

/* These fail through the program's context. */
Loaded ingot_load_jit(const Program *program);
Loaded ingot_load_native(const Program *program);

bool ingot_has_jit(void);

#endif
