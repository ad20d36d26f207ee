/* Test models for programs/drive.c, and what the reference engine says that it should print. */
#ifndef INGOT_TESTS_GENERATED_CASE_H
#define INGOT_TESTS_GENERATED_CASE_H

#include "cli/harness.h"

#define MODELS "\"$SOURCE\"/tests/generated/models"
#define PROGRAMS "\"$SOURCE\"/tests/generated/programs"
#define STRICT "-std=c11 -Wall -Wextra -pedantic -Werror"

/* The scripts in models/ that between them use every form of kernel; NULL ends the list. */
extern const char *const model_names[];

/* Writes case.h for a model into the current folder, with its first weights in first.safetensors, its first input in
 * input.npy, and the numbers that drive.c should print in expected.txt. It trains unless told `inference`. */
void write_case(const char *name, bool inference);

/* What drive.c printed must be close to expected.txt. */
void assert_as_expected(const char *name, const char *printed);

/* Generates each model into out/, builds drive.c with `compiler` (a command and its flags), runs it under `runner` and
 * compares the results. */
void drive_models(const char *architecture, const char *compiler, const char *runner);

#endif
