/* A hash table from texts to pointers. */
#ifndef INGOT_BASE_MAP_H
#define INGOT_BASE_MAP_H

#include "base/context.h"

/* Starts as all zeros. */
typedef struct {
  struct MapItem *items;
  size_t count, capacity;
} Map;

/* Where a key's value is, until the next call. That of a new key is NULL. The key must last as long as the map. */
void **ingot_map_at(Context *context, Map *map, const char *key);

#endif
