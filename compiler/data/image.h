/* Images, alone and in folders, as rows of numbers from 0 to 255. */
#ifndef INGOT_DATA_IMAGE_H
#define INGOT_DATA_IMAGE_H

#include "data/array.h"
#include "model/field.h"

/* Whether the contents are those of a format that can be read: PNG, JPEG, TIFF or BMP. */
bool ingot_is_image(const Array *file);

/* Whether the name is that of an image, in these formats or in another. */
bool ingot_is_named_as_image(const char *name);

/* The names in a folder, sorted, without the hidden ones. */
NameList ingot_list_folder(Context *context, const char *path);

/* The images or the clips in a folder, and in each folder below it, which is a class. Both are sorted by name. */
typedef struct {
  const char *kind; /* "image" or "clip" */
  NameList paths, classes;
  LIST(int32_t) labels; /* for each file, the index of its class, or -1 if it is in the top folder */
} ClassFolder;

ClassFolder ingot_class_folder(Context *context, const char *path, const char *kind,
                               bool (*is_wanted)(const char *path));

/* Fails if the files are numbered, and their order as text is another than that of their numbers. */
void ingot_require_one_order(Context *context, const ClassFolder *folder, const char *partner);

/* The context owns what these return, and takes their errors. An image is one row of a field: [height, width],
 * [channels, height, width], or either one flattened. */
ClassFolder ingot_image_folder(Context *context, const char *path);
Array ingot_image_row(Context *context, const Array *file, const Field *field);
Array ingot_image_rows(Context *context, const char *name, NameList paths, const Field *field);

#endif
