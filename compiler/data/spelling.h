/* Names of columns and classes, which match however they are spelled. */
#ifndef INGOT_DATA_SPELLING_H
#define INGOT_DATA_SPELLING_H

#include "base/context.h"

/* Whether two names differ only in letter case, in how Unicode composes them, or in how their words are joined. */
bool ingot_same_name(const char *a, const char *b);

/* The names, for an error. Only the first few are shown. */
const char *ingot_list_names(Context *context, const char *const *names, int count);

typedef struct NameIndex NameIndex;

/* The first two places in a list that have a name, or -1. */
typedef struct {
  int first, second;
} Places;

/* For looking names up in logarithmic time. The context owns it, and the names must outlive it. */
const NameIndex *ingot_index_names(Context *context, const char *const *names, int count);

/* Where the name is as it is written; failing that, where the same name is, or the same number ("400.0" for "400"). */
Places ingot_find_name(const NameIndex *index, const char *name);

#endif
