#include "base/path.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *ingot_file_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *ingot_folder_of(Context *context, const char *path) {
  return ingot_format(context, "%.*s", (int)(ingot_file_name(path) - path), path);
}

const char *ingot_path_in(Context *context, const char *folder, const char *name) {
  return ingot_format(context, "%s%s%s", folder, *ingot_file_name(folder) ? "/" : "", name);
}

const char *ingot_extension(const char *path) {
  const char *dot = strrchr(ingot_file_name(path), '.');
  return dot ? dot : "";
}

bool ingot_has_extension(const char *path, const char *extension) {
  return !strcasecmp(ingot_extension(path), extension);
}

bool ingot_is_folder(const char *path) {
  struct stat status;
  return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

const char *ingot_file_within(Context *context, const char *path, const char *name) {
  return ingot_is_folder(path) ? ingot_format(context, "%s/%s", path, name) : path;
}

const char *ingot_file_beside(Context *context, const char *path, const char *name) {
  const char *found = path ? ingot_format(context, "%s%s", ingot_folder_of(context, path), name) : NULL;
  return found && ingot_exists(found) ? found : NULL;
}

bool ingot_exists(const char *path) {
  struct stat status;
  return !stat(path, &status);
}

FilePart ingot_file_part(Context *context, const char *text) {
  const char *colon = strrchr(text, ':');
  const char *path = colon && !ingot_exists(text) ? ingot_format(context, "%.*s", (int)(colon - text), text) : NULL;
  return path && ingot_exists(path) ? (FilePart){path, colon + 1} : (FilePart){text, NULL};
}
