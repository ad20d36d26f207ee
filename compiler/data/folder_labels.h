/* The labels of images, from the folders that they are in. */
#ifndef INGOT_DATA_FOLDER_LABELS_H
#define INGOT_DATA_FOLDER_LABELS_H

#include "data/dataset.h"
#include "data/image.h"

/* A field whose classes have no names takes those of the folders. */
Array ingot_folder_labels(Reader *reader, const char *path, const ClassFolder *folder, const Field *field, bool trains);

#endif
