/* From the files and columns that the command line names to an array for each of a model's ports. */
#ifndef INGOT_DATA_SOURCES_H
#define INGOT_DATA_SOURCES_H

#include "data/dataset.h"

/* Fills in the dataset's arrays, and what else the files say. Names of columns and classes that the model's fields
 * lack are taken from the files, so that later files are read by them. */
void ingot_read_sources(Reader *reader, Dataset *dataset);

#endif
