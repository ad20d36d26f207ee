/* The folder of compiled models: private to the user, bounded in size, and safe for several runs at once. */
#ifndef INGOT_ENGINE_CACHE_H
#define INGOT_ENGINE_CACHE_H

#include "base/context.h"

/* $XDG_CACHE_HOME/ingot/native, made if need be. NULL if it cannot be, or if someone else could write to it. */
const char *ingot_cache_folder(Context *context);

/* Whether the file is there and is what ingot_cache_add wrote. Marks it as recently used. */
bool ingot_cache_holds(const char *path);

/* Seals a file with its checksum, moves it to `path` in the folder, and drops the least recently used if that is full.
 */
bool ingot_cache_add(Context *context, const char *folder, const char *file, const char *path);

/* Removes a folder that holds only files. */
void ingot_remove_folder(const char *path);

#endif
