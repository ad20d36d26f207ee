/* C source for users' own builds. */
#ifndef INGOT_DRIVER_GENERATE_H
#define INGOT_DRIVER_GENERATE_H

#include "driver/files.h"
#include "driver/model.h"
#include "emit/usage.h"

typedef struct {
  const char *architecture;      /* "auto", "native", or a name in target/architecture.c */
  NameList entries;              /* none stands for all */
  const ingot_section *embedded; /* the weights to build in, in any layout; or NULL */
  bool holds_inputs, is_single_file;
} GenerateOptions;

typedef struct {
  SourceFiles files; /* NAME.h, NAME.c and the files that they need */
  NameList outdated; /* those of other builds of the model, which would clash with these */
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
