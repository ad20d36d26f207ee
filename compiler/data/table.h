/* A table in a CSV or TSV file, as people save it. Errors go through the context, which owns everything, and name the
 * command's option where one settles the matter. */
#ifndef INGOT_DATA_TABLE_H
#define INGOT_DATA_TABLE_H

#include "data/records.h"
#include "data/spelling.h"
#include "model/field.h"

enum { HEADER_UNKNOWN = -1, HEADER_NONE = 0 };

/* What is NULL, 0 or HEADER_UNKNOWN is worked out from the file. */
typedef struct {
  const char *encoding;
  char delimiter, decimal;
  int64_t header;         /* its line, from 1 */
  NameList expected;      /* names that the header is likely to have */
  NameList known;         /* the model's columns, which tell a header from a row even if they are numbers */
  bool known_from_header; /* so none of them stands for a column's place */
  NameList usual;         /* the names of a file that has no header and this many columns */
} TableOptions;

typedef LIST(int) ColumnList;

/* Columns that the caller is going to read into one field. */
typedef struct {
  ColumnList columns;
  bool holds_numbers;   /* rather than classes, so its cells may show the decimal mark */
  NameList gap_classes; /* its classes that would otherwise mark a missing value, such as "NA" */
} ColumnUse;

typedef struct {
  Context *context;
  Array text;
  char delimiter, decimal;    /* the latter is 0 until a cell has shown it */
  int64_t header, first_line; /* the line of the names or HEADER_NONE, and where the rows start */
  int width;
  const char **names;     /* of the columns: "" where there is none */
  bool *spare;            /* a column that is not data: unnamed in a header, or empty where there is none */
  const NameIndex *index; /* of the names */
  LIST(ColumnUse) uses;
  bool drops_missing; /* the caller's to set: a row with a missing value in a column that is used is left out */
  int64_t dropped;    /* how many the last read left out */
} Table;

/* Finds the file's layout from its first rows. The file must outlive the table. */
Table *ingot_table_open(Context *context, const Array *file, const TableOptions *options);

/* The column with this name, in any letter case, or with this number from 1. -1 if there is none. */
int ingot_table_find(const Table *table, const char *name);

/* Declares a field's columns. Do so for every field before reading any: other columns have no say in the values. */
void ingot_table_use(Table *table, ColumnList columns, const Field *field);

/* What the first lines of a file would be as a table. It is all zeros if they are not laid out as one. */
typedef struct {
  int width, number_columns;
} TableOutline;

TableOutline ingot_table_outline(Context *context, const Array *file, const char *encoding);

/* The distinct cells of the columns, sorted, if they start with a text; else an empty list. Where they are more than
 * `limit`, those that are the same name count once; more than that is an error. */
NameList ingot_table_classes(Table *table, ColumnList columns, int64_t limit);

/* The columns of every row, as float or int32_t. With `classes`, a cell is one of those and gives its index. */
Array ingot_table_read(Table *table, ColumnList columns, const Field *field, NameList classes);

#endif
