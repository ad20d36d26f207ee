/* Named results, as one line of JSON. */
#ifndef INGOT_CLI_RECORD_H
#define INGOT_CLI_RECORD_H

#include "base/text.h"
#include "cli/job.h"

/* A value is its text, unless that is NULL. */
typedef struct {
  const char *name;
  double number;
  bool whole;
  const char *text;
} Result;

typedef LIST(Result) ResultList;

/* Appends an object and a newline. Reals have nine significant digits, and are null unless finite. Of results that
 * share a name, the first is kept. */
void ingot_append_record(Job *job, Text *line, const Result *results, int count);

/* The same, to standard output. */
void ingot_print_record(Job *job, const Result *results, int count);

#endif
