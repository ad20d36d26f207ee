/* The labels of images, from the folders that they are in. */
#ifndef INGOT_CLI_FOLDER_LABELS_H
#define INGOT_CLI_FOLDER_LABELS_H

#include "cli/job.h"
#include "data/image.h"

/* A field whose classes have no names takes those of the folders. */
Array ingot_folder_labels(Job *job, const char *path, const ImageFolder *folder, const Field *field, bool trains);

#endif
