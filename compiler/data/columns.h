/* Ties the columns of tables to a model's fields. */
#ifndef INGOT_DATA_COLUMNS_H
#define INGOT_DATA_COLUMNS_H

#include "data/dataset.h"
#include "data/table.h"

typedef struct {
  Table *table;       /* NULL for a port that no table serves */
  const char *chosen; /* the columns that --target or FILE:COLUMNS names, or NULL */
} TablePort;

/* With the command's options, and looking out for the names that it and the model know. `field` is the first that the
 * table serves. */
Table *ingot_open_table(Reader *reader, const Array *file, const Field *field);

/* Fills in the array of each port that has a table. */
void ingot_read_tables(Reader *reader, const TablePort *ports, Dataset *dataset);

/* Gives a field the classes that were found in a file. Any further ones that it has are named by their numbers. */
void ingot_name_classes(Reader *reader, const Field *field, NameList found, const char *path);

#endif
