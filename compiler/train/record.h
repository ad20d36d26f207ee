/* Named results, as one line of JSON. */
#ifndef INGOT_TRAIN_RECORD_H
#define INGOT_TRAIN_RECORD_H

#include "base/text.h"

/* A value is its text, unless that is NULL. */
typedef struct {
  const char *name;
  double number;
  bool whole;
  const char *text;
} Result;

typedef LIST(Result) ResultList;

/* Appends an object and a newline. Reals have nine significant digits, and are null unless finite. Of results that
 * share a name, the first is kept. An error names `place`. */
void ingot_append_record(Text *line, const char *place, const Result *results, int count);

#endif
