/* The folder of compiled models: private to the user, bounded in size, and safe for several runs at once. */
#ifndef INGOT_ENGINE_CACHE_H
#define INGOT_ENGINE_CACHE_H

#include "base/context.h"

/* $XDG_CACHE_HOME/ingot/native, made if need be, as a path without links. NULL if it cannot be made, if code cannot be
 * run from it, or if someone else could change it. */
const char *ingot_cache_folder(Context *context);

/* Whether the file is there and is what ingot_cache_add put under that name. Marks it as recently used. */
bool ingot_cache_holds(const char *path);

/* Seals a file with its checksum, moves it to `path` in the folder, and drops the least recently used entries if that
 * is full. It never fails: what cannot be kept is compiled again. */
void ingot_cache_add(const char *folder, const char *file, const char *path);

#endif
