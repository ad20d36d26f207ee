/* The files that users build with: NAME.h, which documents the API, and NAME.c. */
#ifndef INGOT_EMIT_API_H
#define INGOT_EMIT_API_H

#include "lower/program.h"
#include "script/provenance.h"

typedef struct {
  const char *name, *file; /* of the model, and of its script */
  int64_t batch;
  bool embedded;    /* NAME_weights.c comes with it */
  int64_t capacity; /* the most steps that a stream takes between resets, or 0 */
  NamedLists names;
  ingot_load_options load; /* the script's, with its adapters */
  Facts facts;
  int sample_rate;
} Interface;

/* The structs that callers allocate. */
typedef enum { STRUCT_PARAMS, STRUCT_WORKSPACE, STRUCT_TRAINER, STRUCT_GRADIENTS, STRUCT_COUNT } StructKind;

typedef struct {
  const char *header, *source;
  size_t bytes[STRUCT_COUNT]; /* 0 for a struct that the model does not have */
  int kernels;
} ApiFiles;

/* The API has the functions that the program has routines for. */
ApiFiles ingot_emit_api(const Program *program, const Interface *interface);

#endif
