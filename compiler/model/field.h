/* The arrays that a model's callers pass, and the names that go with their elements. */
#ifndef INGOT_MODEL_FIELD_H
#define INGOT_MODEL_FIELD_H

#include "graph/trace.h"

/* One list of names, and its key in a file's metadata: "columns.input", "classes.target" or "header". */
typedef struct {
  const char *key;
  NameList *names; /* empty until the script, a weights file or a data file gives them */
  int64_t count;   /* that the model needs; 0 for the header, which does not bind a model */
  bool is_target;
  const char *symbol; /* of its array in generated code, after the model's name */
  const char *macro;  /* the same for a number of classes, or NULL */
} NamedList;

typedef LIST(NamedList) NamedLists;

/* A port as a model file declares it. */
typedef struct {
  const char *name;      /* NULL in a script */
  const char *key;       /* that it would have among several */
  const char *type;      /* NumPy's code for it, such as "i8" */
  bool is_whole;         /* its first axis is no batch, so a row is all of it */
  Shape shape;           /* if so */
  const char *count_key; /* NULL, or the output that tells how many indices along an axis are no padding */
  int counted_axis;
} FilePort;

/* One input, target or output of an entry. */
typedef struct {
  Role role;
  const char *key;  /* NULL unless the script has a keyed table of them */
  const char *name; /* among all of the model's: "input", "target.action", "act.input" */
  Type type;
  ingot_storage storage;
  float scale; /* above 0, its ints stand for `scale * (value - zero_point)` */
  int zero_point;
  bool was_float;                        /* the script declares it so, and -D ports has made it int8 */
  Shape row;                             /* without the batch axis, and in a stream without time */
  int64_t classes;                       /* for class labels, how many there are; else 0 */
  NameList *columns, *class_names;       /* never NULL; fields that mean the same share them */
  bool has_own_columns, has_own_classes; /* the script names them */
  const char *statistics;                /* if it is standardised, how the names of its mean and deviation start */
  const char *output_key;                /* of the output that estimates a target, if the script names one */
  int feature_axis;                      /* of the row: each index on it has a mean and a deviation of its own */
  int time_axis;                         /* for one step of a stream: the axis of the whole row that it lacks */
  bool is_per_call;                      /* of an input: a stream takes one for each call, and not for each step */
  int64_t per_hop;                       /* for an output of a stream: its steps in each hop */
  int64_t resize; /* what the shorter side of an image is scaled to before it is cropped; 0: images must fit */
  FilePort file;
} Field;

typedef LIST(Field) FieldList;

static inline int64_t ingot_row_bytes(const Field *field) {
  return ingot_shape_size(&field->row) * ingot_storage_bytes(field->storage);
}

/* Whether its elements are floats, or stand for them. */
static inline bool ingot_is_real(const Field *field) {
  return field->type == TYPE_FLOAT || field->scale > 0;
}

/* Two bytes of an array that stands for zeros. */
static inline uint16_t ingot_field_silence(const Field *field) {
  return (uint16_t)(ingot_storage_bytes(field->storage) == 1 ? (uint8_t)field->zero_point * 0x101 : field->zero_point);
}

/* What an element of its array stands for. */
static inline double ingot_field_value(const Field *field, const void *values, int64_t index) {
  double value = ingot_read_element(values, field->storage, index);
  return field->scale > 0 ? field->scale * (value - field->zero_point) : value;
}

/* How many elements in a row belong to one feature before the next feature starts. */
static inline int64_t ingot_feature_run(const Field *field) {
  int64_t run = 1;
  for (int axis = field->feature_axis + 1; axis < field->row.rank; axis++)
    run *= field->row.extent[axis];
  return run;
}

#endif
