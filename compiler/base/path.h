/* The parts of a path, and what it leads to. */
#ifndef INGOT_BASE_PATH_H
#define INGOT_BASE_PATH_H

#include "base/context.h"

/* What follows the last slash. */
const char *ingot_file_name(const char *path);

/* What comes before the file's name: "" or a text that ends in a slash. */
const char *ingot_folder_of(Context *context, const char *path);

/* Joins them with a slash, unless the folder is "" or ends in one. */
const char *ingot_path_in(Context *context, const char *folder, const char *name);

/* The file's name from its last dot on, or "". */
const char *ingot_extension(const char *path);

/* In any letter case. `extension` starts with its dot. */
bool ingot_has_extension(const char *path, const char *extension);

/* These take NULL for a path that was not given. The second is the path, or the file of this name if it is a folder.
 * The third is NULL unless the path's folder has a file of this name. */
bool ingot_is_folder(const char *path);
const char *ingot_file_within(Context *context, const char *path, const char *name);
const char *ingot_file_beside(Context *context, const char *path, const char *name);

bool ingot_exists(const char *path);

/* The file that FILE or FILE:PART names. `part` is NULL unless that exists and the whole text names nothing. */
typedef struct {
  const char *path, *part;
} FilePart;
FilePart ingot_file_part(Context *context, const char *text);

#endif
