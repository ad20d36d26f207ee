/* Finding the images in a folder. One that cannot be decoded is listed too, so that reading it names it. */
#include "base/path.h"
#include "data/image.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_DEPTH = 16, SIGNATURE_BYTES = 32 };

typedef struct {
  Context *context;
  DIR *folder;
  NameList names;
} Listing;

static void read_entries(void *argument) {
  Listing *listing = argument;
  for (const struct dirent *entry; (entry = readdir(listing->folder));)
    if (entry->d_name[0] != '.')
      PUSH(listing->context, listing->names, ingot_format(listing->context, "%s", entry->d_name));
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

NameList ingot_list_folder(Context *context, const char *path) {
  Listing listing = {context, opendir(path), {0}};
  if (!listing.folder) ingot_fail(context, "%s: cannot open: %s", path, strerror(errno));
  bool sound = ingot_try(context, read_entries, &listing);
  closedir(listing.folder);
  if (!sound) ingot_fail(context, "%s: out of memory", path);
  if (listing.names.count) qsort(listing.names.items, (size_t)listing.names.count, sizeof(char *), compare_names);
  return listing.names;
}

bool ingot_is_named_as_image(const char *name) {
  static const char *const extensions[] = {".png", ".apng", ".jpg", ".jpeg", ".jpe",  ".jfif", ".tif",  ".tiff",
                                           ".bmp", ".dib",  ".gif", ".webp", ".heic", ".heif", ".avif", ".jxl",
                                           ".jp2", ".j2k",  ".pbm", ".pgm",  ".ppm",  ".pnm",  ".pam",  ".tga",
                                           ".pcx", ".qoi",  ".psd", ".exr",  ".hdr",  ".svg",  ".dcm",  ".dng",
                                           ".cr2", ".cr3",  ".nef", ".arw",  ".raf",  ".orf",  ".rw2",  ".ico"};
  for (int i = 0; i < COUNT_OF(extensions); i++)
    if (ingot_has_extension(name, extensions[i])) return true;
  return false;
}

/* What a browser or a phone saves, often with no extension. */
static bool is_other_image(const Array *file) {
  static const struct {
    int offset;
    const char *mark;
  } formats[] = {{0, "GIF87a"}, {0, "GIF89a"}, {8, "WEBPVP8"}, {4, "ftypavif"}, {4, "ftyphei"}, {4, "ftypmif1"}};
  for (int i = 0; file->rows == SIGNATURE_BYTES && i < COUNT_OF(formats); i++)
    if (!memcmp(file->bytes + formats[i].offset, formats[i].mark, strlen(formats[i].mark))) return true;
  return false;
}

static bool starts_as_image(const char *path) {
  unsigned char start[SIGNATURE_BYTES];
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  Array file = {.rows = read(descriptor, start, sizeof start), .bytes = start};
  close(descriptor);
  return ingot_is_image(&file) || is_other_image(&file);
}

static bool is_image_file(const char *path) {
  struct stat status;
  return ingot_is_named_as_image(path) || (!stat(path, &status) && S_ISREG(status.st_mode) && starts_as_image(path));
}

static void add_files(Context *context, ClassFolder *found, bool (*is_wanted)(const char *path), const char *folder,
                      int depth) {
  if (depth > FOLDER_DEPTH) ingot_fail(context, "%s: the folders are more than %d deep", folder, FOLDER_DEPTH);
  NameList names = ingot_list_folder(context, folder);
  for (int i = 0; i < names.count; i++) {
    const char *path = ingot_path_in(context, folder, names.items[i]);
    struct stat status = {0};
    int before = found->paths.count;
    if (!stat(path, &status) && S_ISDIR(status.st_mode)) {
      add_files(context, found, is_wanted, path, depth + 1);
      if (!depth && found->paths.count > before) PUSH(context, found->classes, names.items[i]);
    } else if (is_wanted(path)) {
      PUSH(context, found->paths, path);
      PUSH(context, found->labels, depth ? found->classes.count : -1);
    }
  }
}

ClassFolder ingot_class_folder(Context *context, const char *path, const char *kind,
                               bool (*is_wanted)(const char *path)) {
  ClassFolder found = {.kind = kind};
  add_files(context, &found, is_wanted, path, 0);
  return found;
}

ClassFolder ingot_image_folder(Context *context, const char *path) {
  return ingot_class_folder(context, path, "image", is_image_file);
}

/* Whether two paths differ in one number alone, and the first has the larger. */
static bool is_numbered_later(const char *a, const char *b) {
  size_t start = 0;
  while (a[start] && a[start] == b[start])
    start++;
  while (start && isdigit((unsigned char)a[start - 1]))
    start--;
  if (!isdigit((unsigned char)a[start]) || !isdigit((unsigned char)b[start])) return false;
  char *rest_of_a = NULL, *rest_of_b = NULL;
  return strtoull(a + start, &rest_of_a, 10) > strtoull(b + start, &rest_of_b, 10) && !strcmp(rest_of_a, rest_of_b);
}

void ingot_require_one_order(Context *context, const ClassFolder *folder, const char *partner) {
  const char *const *paths = folder->paths.items;
  for (int i = 1; i < folder->paths.count; i++)
    if (is_numbered_later(paths[i - 1], paths[i]))
      ingot_fail(context,
                 "%s: it sorts before %s, so the rows of %s could be in either order; pad the numbers with zeros",
                 paths[i - 1], paths[i], partner);
}
