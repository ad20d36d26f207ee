/* C source for users' own builds. */
#ifndef INGOT_ENGINE_GENERATE_H
#define INGOT_ENGINE_GENERATE_H

#include "script/script.h"

typedef struct {
  const char *architecture;  /* "native", or a name in lower/architecture.c */
  bool inference;            /* leave out all training code */
  ingot_storage weight_type; /* other than INGOT_F32 it implies `inference`, and changes the script's graph for good */
  const ingot_section *embedded; /* the weights to build in, in any layout; or NULL */
} GenerateOptions;

typedef struct {
  const char *name; /* without a folder */
  const char *text;
  size_t size;
} SourceFile;

typedef struct {
  LIST(SourceFile) files; /* NAME.h, NAME.c and the runtime files that they need */
  const char *architecture;
  size_t params_bytes, workspace_bytes, trainer_bytes, gradients_bytes; /* sizeof each struct; 0 if there is none */
  int kernels;                                                          /* distinct ones */
} Generated;

/* The script owns the result's memory. */
bool ingot_generate(Script *script, const GenerateOptions *options, Generated *generated, ingot_error *error);

#endif
