/* One case of the oracle while it runs: its fixture, its script and model, and comparisons between the two.
 * Whatever goes wrong is reported with ingot_fail on the case's context. */
#ifndef INGOT_ORACLE_FIXTURE_H
#define INGOT_ORACLE_FIXTURE_H

#include "engine/executable.h"
#include "ingot.h"
#include "script/script.h"

#include <jansson.h>

enum { SEED = 7 }; /* of Ingot's random numbers, as in twins.py */

typedef struct {
  const char *name;
  Shape shape;
  const float *values; /* integers too */
  bool used;
} Fixture;

typedef struct {
  Context *context;
  const json_t *settings;
  LIST(Fixture) fixtures;
  Engine engine;
  const char *path; /* of the script */
  Script *script;
  Executable *executable;
  ingot_model *model;    /* in place of those two, for a case that goes through ingot.h */
  ingot_section weights; /* of either */
} Case;

/* The case's tensor called `prefix` followed by `name`, which must have `count` elements. */
const float *fixture_values(Case *test, const char *prefix, const char *name, int64_t count);

/* Fails unless each value is within 1e-5 + 1e-4 |expected| of the fixture's, with the same NaNs and infinities. */
void fixture_compare(Case *test, const char *prefix, const char *name, const float *values, int64_t count);

/* Fails unless the values could be a sample of the distribution whose moments the fixture holds. */
void fixture_compare_moments(Case *test, const char *name, const float *values, int64_t count);

/* Sets the model's parameters and buffers, which must have the names and shapes of the state_dict. */
void fixture_load_state(Case *test);

/* One of the model's parameters or buffers, row-major. */
float *fixture_read_state(Case *test, const ingot_tensor *tensor, int64_t *count);

/* Compares the model's parameters and buffers with those that PyTorch ended with. */
void fixture_compare_state(Case *test, bool buffers_only);

/* Fails if PyTorch has a tensor that nothing has read. */
void fixture_expect_all_used(Case *test);

/* Runs a case, given as a Case, as its kind demands. The caller frees its model and script. */
void run_case(void *argument);

#endif
