/* What the fuzz targets share: taking an input apart, scratch files, and the checks that hold for every reader. */
#ifndef INGOT_TESTS_FUZZ_HARNESS_H
#define INGOT_TESTS_FUZZ_HARNESS_H

#include "data/array.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : report_broken(__FILE__, __LINE__, #condition))
_Noreturn void report_broken(const char *file, int line, const char *condition);

/* What is left of an input. */
typedef struct {
  const uint8_t *bytes;
  size_t size;
} Input;

/* The next byte; 0 once there are none. */
unsigned take_byte(Input *input);

/* All before the first `separator`, which is dropped; or all that is left. */
Input take_until(Input *input, uint8_t separator);

/* Writes a file in a folder of this process's own, and returns its path, which lasts until the next call. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

/* A refusal is one line, and says something. */
void check_refusal(const ingot_error *error);

/* Reads all of an array that was accepted, in each way that the command does. */
void check_array(const Array *array);

/* Reads every member of a .npz or safetensors file. */
void check_archive(const Array *file);

/* Reads a .npy or IDX file from memory, and again through gzip, which must give the same. */
void check_array_file(const uint8_t *bytes, size_t size, bool through_gzip);

#endif
