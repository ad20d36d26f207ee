/* Runs one of the ONNX project's backend cases: a folder with a model, and its inputs and expected outputs. */
#ifndef INGOT_TESTS_ONNX_BACKEND_CASE_H
#define INGOT_TESTS_ONNX_BACKEND_CASE_H

#include "import/decode.h"

#define SCRATCH BUILD_DIR "/tests/onnx"

/* A case that draws random numbers has its shapes and types checked, and no more. */
typedef enum { VERDICT_PASSED, VERDICT_RANDOM, VERDICT_REFUSED, VERDICT_FAILED } Verdict;

typedef struct {
  Context *context;
  const char *folder;
  OnnxModel *model;
  Verdict verdict;
  ingot_error reason; /* unless it passed */
} Case;

/* Fills in what follows `folder`. */
void run_case(Case *test);

void write_scratch(Context *context, const char *path, const void *bytes, size_t size);

#endif
