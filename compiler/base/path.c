/* Paths, as text: nothing here touches a file. */
#include "base/path.h"

#include <string.h>
#include <strings.h>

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
