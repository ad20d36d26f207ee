/* Helpers for tests of model scripts: write one, open it, and run its traces in the reference interpreter. */
#ifndef INGOT_TESTS_SCRIPT_H
#define INGOT_TESTS_SCRIPT_H

#include "entries.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

/* All of line 1, so that a test's own text starts on line 2. */
#define PRELUDE "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"

enum { MOST_VARIABLES = 128 };

/* A script, and the memory of its variables. */
typedef struct {
  Script *script;
  void *variables[MOST_VARIABLES];
} Session;

/* Writes a file in the test's own FOLDER. The path lasts until the next call. */
static inline const char *write_file(const char *name, const char *prelude, const char *text) {
  static char path[1024];
  mkdir(FOLDER, 0777);
  snprintf(path, sizeof path, "%s/%s", FOLDER, name);
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fprintf(file, "%s%s", prelude, text);
  assert_int_equal(fclose(file), 0);
  return path;
}

static inline Script *open_file(const char *path, const ScriptOptions *options) {
  ingot_error error;
  Script *script = ingot_script_open(path, options, &error);
  if (!script) fail_msg("%s", error.message);
  return script;
}

static inline Script *open_text(const char *text, const ScriptOptions *options) {
  return open_file(write_file("m.lua", PRELUDE, text), options);
}

static inline const Trace *trace_of(Script *script, const char *entry, int64_t rows) {
  ingot_error error;
  const Trace *trace = named_trace(script, entry, rows, &error);
  if (!trace) fail_msg("%s", error.message);
  return trace;
}

static inline const Variable *find_variable(Script *script, Region region, const char *name) {
  const Graph *graph = ingot_script_graph(script);
  for (int i = 0; i < graph->variables.count; i++)
    if (graph->variables.items[i]->region == region && strcmp(graph->variables.items[i]->name, name) == 0)
      return graph->variables.items[i];
  return NULL;
}

static inline void call(Session *session, const char *entry, int64_t rows, const void *const *inputs,
                        void *const *outputs) {
  const Trace *trace = trace_of(session->script, entry, rows);
  Graph *graph = ingot_script_graph(session->script);
  assert_true(graph->variables.count <= MOST_VARIABLES);
  for (int i = 0; i < graph->variables.count; i++)
    if (!session->variables[i]) session->variables[i] = calloc((size_t)ingot_size(graph->variables.items[i]->node), 4);
  assert_int_equal(ingot_interpret(graph, trace, session->variables, inputs, outputs), INGOT_OK);
}

/* Opens a script, and initialises its parameters and its trainer. */
static inline Session start(const char *text, int32_t seed) {
  Session session = {.script = open_text(text, NULL)};
  call(&session, "init", 0, (const void *[]){&seed}, NULL);
  if (entry_of(session.script, "trainer_init")) call(&session, "trainer_init", 0, (const void *[]){&seed}, NULL);
  return session;
}

static inline void finish(Session *session) {
  for (int i = 0; i < MOST_VARIABLES; i++)
    free(session->variables[i]);
  ingot_script_close(session->script);
}

static inline float *floats(Session *session, Region region, const char *name) {
  const Variable *variable = find_variable(session->script, region, name);
  assert_non_null(variable);
  return session->variables[variable->id];
}

static inline void assert_close(double actual, double expected) {
  if (actual != expected && !(fabs(actual - expected) <= 1e-6 + 1e-5 * fabs(expected)))
    fail_msg("%.9g is not %.9g", actual, expected);
}

#endif
