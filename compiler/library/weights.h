/* The library's weights files. */
#ifndef INGOT_LIBRARY_WEIGHTS_H
#define INGOT_LIBRARY_WEIGHTS_H

#include "library/instance.h"

/* `seed` is for adapters that the file lacks. */
ingot_status ingot_instance_load(Instance *instance, const char *path, uint32_t seed, ingot_error *error);
ingot_status ingot_instance_save(const Instance *instance, const char *path, ingot_error *error);

/* Gives a fresh instance the names of columns and classes that it lacks and has room for. */
ingot_status ingot_instance_inherit_names(Instance *after, const Instance *before, ingot_error *error);

#endif
