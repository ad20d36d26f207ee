/* The files that users build with: NAME.h, which documents the API, and NAME.c. */
#ifndef INGOT_EMIT_API_H
#define INGOT_EMIT_API_H

#include "lower/program.h"
#include "model/provenance.h"

/* The kernels of one architecture among several, with a function for each entry that runs any. */
typedef struct {
  const char *architecture, *source;
  int64_t arena_bytes[STRUCT_COUNT];
  int kernels;
  int64_t constant_bytes;
} Variant;

typedef struct {
  const Description *description;
  EntryList entries; /* each gets a function; the program has a routine for each of their pieces */
  Facts facts;
  bool embedded;           /* NAME_weights.c comes with it */
  bool starts_as_embedded; /* fresh weights begin as a copy of those */
  bool needs_vnni;         /* for its AVX-512 variant */
  LIST(Variant) variants; /* with none, NAME.c has the kernels; else it chooses among these, of which the first leads */
} Interface;

typedef struct {
  const char *header, *source;
  size_t bytes[STRUCT_COUNT]; /* 0 for a struct that the model does not have */
  int kernels;
  int64_t constant_bytes;
} ApiFiles;

Variant ingot_emit_variant(const Program *program, const Interface *interface);
ApiFiles ingot_emit_api(const Program *program, const Interface *interface);

#endif
