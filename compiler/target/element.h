/* The types that elements have in memory. */
#ifndef INGOT_TARGET_ELEMENT_H
#define INGOT_TARGET_ELEMENT_H

#include "base/context.h"

enum { STORAGE_COUNT = INGOT_I16 + 1 };

typedef struct {
  const char *name;   /* in scripts and messages */
  const char *c_name; /* in generated code */
  const char *suffix; /* of the runtime's vector loads and stores */
  int bytes;
  int32_t least, most; /* of an integer type. Sums of any of them are int32_t */
} ElementType;

extern const ElementType ingot_element_types[STORAGE_COUNT];

static inline int ingot_storage_bytes(ingot_storage storage) {
  return ingot_element_types[storage].bytes;
}

static inline bool ingot_is_integer(ingot_storage storage) {
  return ingot_element_types[storage].most;
}

/* An integer type of fewer than 32 bits. */
static inline bool ingot_is_narrow(ingot_storage storage) {
  return ingot_is_integer(storage) && storage != INGOT_I32;
}

/* Whether an integer type has a number among its values. */
bool ingot_holds(ingot_storage storage, double number);

/* One element of an array. An integer type must hold what is written to it. */
double ingot_read_element(const void *elements, ingot_storage storage, int64_t index);
void ingot_write_element(void *elements, ingot_storage storage, int64_t index, double value);

#endif
