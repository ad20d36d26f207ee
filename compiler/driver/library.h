/* What the files behind ingot.h share. */
#ifndef INGOT_DRIVER_LIBRARY_H
#define INGOT_DRIVER_LIBRARY_H

#include "driver/model.h"
#include "ingot.h"

enum { PUBLIC_ROLES = INGOT_OUTPUT + 1 };

/* One version of the script, compiled and ready to call. A reload swaps it for another. */
typedef struct {
  Context context;
  Context names; /* holds the names of columns and classes, once a file has been loaded */
  Model *model;
  Call *predict;  /* or NULL */
  Call *reporter; /* the last call that gave a loss, or NULL */
} Version;

/* An entry as callers see it, which outlasts a reload. */
typedef struct {
  const char *name;
  LIST(ingot_field) fields[PUBLIC_ROLES];
} PublicEntry;

struct ingot_model {
  Context context; /* holds what outlasts a reload */
  ModelOptions options;
  NameList chosen; /* the options' entries */
  LIST(PublicEntry) entries;
  Version *version;
  uint64_t stamp; /* of the version's files, at the last attempt to load them */
};

#endif
