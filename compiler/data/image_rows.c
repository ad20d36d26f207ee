/* Fitting images to a field, and finding them in folders. */
#include "base/path.h"
#include "data/image.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FOLDER_DEPTH = 16 };

/* By the weights of ITU-R 601. */
static void make_grey(Image *image) {
  unsigned char *pixels = image->pixels;
  for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++)
    pixels[i] =
        (unsigned char)((pixels[3 * i] * 19595 + pixels[3 * i + 1] * 38470 + pixels[3 * i + 2] * 7471 + 32768) >> 16);
  image->channels = 1;
}

static bool fit_image(Image *image, const char *name, const Field *field, unsigned char *row, ingot_error *error) {
  const Shape *shape = &field->row;
  bool flat = shape->rank < 2;
  int64_t width = flat ? image->width : shape->extent[shape->rank - 1],
          height = flat ? image->height : shape->extent[shape->rank - 2];
  int64_t size = ingot_shape_size(shape), area = width * height;
  if (flat && size != area && size != 3 * area)
    return ingot_report(error, "%s: the image is %d by %d pixels but the model needs %" PRId64 " values", name,
                        image->width, image->height, size);
  if (size != area && size != 3 * area)
    return ingot_report(error, "%s: an image needs an input of [1, height, width] or [3, height, width]", name);
  if (size == area && image->channels == 3) make_grey(image);
  if (field->resize && !ingot_image_resize(image, (int)field->resize, (int)width, (int)height))
    return ingot_report(error, "%s: out of memory", name);
  if (image->width != width || image->height != height)
    return ingot_report(error,
                        "%s: the image is %d by %d pixels but the model needs %" PRId64 " by %" PRId64
                        "; to scale and crop it, give the script's input { resize = %" PRId64 " }",
                        name, image->width, image->height, width, height, ingot_max(width, height));
  for (int64_t channel = 0; channel < size / area; channel++)
    for (int64_t i = 0; i < area; i++)
      *row++ = image->pixels[image->channels == 1 ? i : 3 * i + channel];
  return true;
}

bool ingot_image_read(const Array *file, const Field *field, unsigned char *row, ingot_error *error) {
  Image image;
  bool sound = ingot_image_decode(&image, file, error) && fit_image(&image, file->name, field, row, error);
  free(image.pixels);
  return sound;
}

Array ingot_image_rows(Context *context, const char *name, NameList paths, const Field *field) {
  size_t size = (size_t)ingot_shape_size(&field->row);
  unsigned char *rows = ingot_allocate(context, (size_t)paths.count, size);
  for (int i = 0; i < paths.count; i++) {
    Array file;
    ingot_error error;
    bool sound = ingot_bytes_open(&file, paths.items[i], &error) &&
                 ingot_image_read(&file, field, rows + (size_t)i * size, &error);
    ingot_array_close(&file);
    if (!sound) ingot_fail(context, "%s", error.message);
  }
  return (Array){.name = name, .rows = paths.count, .row = field->row, .bytes = rows};
}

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
  return ingot_has_extension(name, ".png") || ingot_has_extension(name, ".jpg") || ingot_has_extension(name, ".jpeg");
}

static void add_images(Context *context, ImageFolder *images, const char *folder, int depth) {
  if (depth > FOLDER_DEPTH) ingot_fail(context, "%s: the folders are more than %d deep", folder, FOLDER_DEPTH);
  NameList names = ingot_list_folder(context, folder);
  for (int i = 0; i < names.count; i++) {
    const char *path = ingot_path_in(context, folder, names.items[i]);
    struct stat status;
    int before = images->paths.count;
    if (!stat(path, &status) && S_ISDIR(status.st_mode)) {
      add_images(context, images, path, depth + 1);
      if (!depth && images->paths.count > before) PUSH(context, images->classes, names.items[i]);
    } else if (ingot_is_named_as_image(path)) {
      PUSH(context, images->paths, path);
      PUSH(context, images->labels, depth ? images->classes.count : -1);
    }
  }
}

ImageFolder ingot_image_folder(Context *context, const char *path) {
  ImageFolder images = {0};
  add_images(context, &images, path, 0);
  return images;
}
