/* C source for users' own builds. */
#ifndef INGOT_DRIVER_GENERATE_H
#define INGOT_DRIVER_GENERATE_H

#include "driver/model.h"
#include "emit/usage.h"

typedef struct {
  const char *architecture;      /* "native", or a name in target/architecture.c */
  NameList entries;              /* none stands for all */
  const ingot_section *embedded; /* the weights to build in, in any layout; or NULL */
  bool holds_inputs;
} GenerateOptions;

typedef struct {
  const char *name; /* without a folder */
  const char *text;
  size_t size;
} SourceFile;

typedef struct {
  LIST(SourceFile) files; /* NAME.h, NAME.c and the runtime files that they need */
  const char *architecture;
  EntryList entries;
  size_t bytes[STRUCT_COUNT]; /* sizeof each struct; 0 if there is none */
  int kernels;                /* distinct ones */
  int64_t constant_bytes;
  MemoryUse layers; /* of its first function, if it is for a microcontroller */
} Generated;

/* A model for inference has no training code. Its weight type changes the graph for good. */
Generated ingot_generate(Model *model, const GenerateOptions *options);

#endif
