/* The source that an engine compiles and loads into this process. */
#ifndef INGOT_EMIT_MODULE_H
#define INGOT_EMIT_MODULE_H

#include "lower/program.h"

/* The array that a module exports, with a function for each routine: see EntryFunction. */
#define MODULE_ENTRIES "ingot_entries"

/* What the module of a profiled program exports too, for the engine to fill in. */
#define MODULE_MARKER "ingot_marker"

typedef struct {
  void (*mark)(void *context, int step);
  void *context;
} Marker;

/* For a hosted architecture it includes no header, and the declarations of the host's routines must go before it. */
const char *ingot_emit_module(const Program *program);

#endif
