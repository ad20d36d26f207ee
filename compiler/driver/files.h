/* The files of a generated model, and those of the runtime that go with them. */
#ifndef INGOT_DRIVER_FILES_H
#define INGOT_DRIVER_FILES_H

#include "base/context.h"

typedef struct {
  const char *name; /* without a folder */
  const char *text;
  size_t size;
} SourceFile;

typedef LIST(SourceFile) SourceFiles;

/* Adds what a model's files include, and the runtime's sources that they or a program may call. */
void ingot_add_runtime(Context *context, SourceFiles *files, NameList architectures);

/* Makes NAME.h and NAME.c of all the files, of which they are the first two. The first `own` are not the runtime's. */
SourceFiles ingot_join_files(Context *context, SourceFiles files, int own, const char *name);

/* The name in a line `#include "NAME"`, or NULL. */
const char *ingot_included_name(Context *context, const char *line);

/* The vectors and the integers have a header for each architecture, which is named after it. */
bool ingot_is_for_one_architecture(const char *file);

const SourceFile *ingot_find_source(const SourceFiles *files, const char *name);

#endif
