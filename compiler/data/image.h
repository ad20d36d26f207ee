/* PNG and JPEG images, alone and in folders, as rows of bytes from 0 to 255. */
#ifndef INGOT_DATA_IMAGE_H
#define INGOT_DATA_IMAGE_H

#include "data/array.h"
#include "script/script.h"

enum { PIXEL_LIMIT = 1 << 28 };

typedef struct {
  int width, height, channels; /* 1 or 3 */
  unsigned char *pixels;       /* row by row, with the channels together; the holder frees them */
} Image;

bool ingot_is_image(const Array *file);

/* Gives grey or RGB, as the file has it, with any alpha dropped. Free the pixels even after a failure. */
bool ingot_image_decode(Image *image, const Array *file, ingot_error *error);

/* Scales the shorter side to `side`, then keeps the middle `width` by `height`, which are no larger than `side`.
 * Returns false if memory runs out. */
bool ingot_image_resize(Image *image, int side, int width, int height);

/* Decodes a file into one row of a field: [height, width], [channels, height, width], or either one flattened. */
bool ingot_image_read(const Array *file, const Field *field, unsigned char *row, ingot_error *error);

bool ingot_is_named_as_image(const char *name);

/* The names in a folder, sorted, without the hidden ones. */
NameList ingot_list_folder(Context *context, const char *path);

/* The images in a folder, and in each folder below it, which is a class. Both are sorted by name. */
typedef struct {
  NameList paths, classes;
  LIST(int32_t) labels; /* for each image, the index of its class, or -1 if it is in the top folder */
} ImageFolder;

/* The context owns what these return, and takes their errors. */
ImageFolder ingot_image_folder(Context *context, const char *path);
Array ingot_image_rows(Context *context, const char *name, NameList paths, const Field *field);

#endif
