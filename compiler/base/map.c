/* Open addressing, never more than half full. */
#include "base/map.h"

#include <string.h>
#include <xxhash.h>

typedef struct MapItem {
  const char *key;
  uint64_t hash;
  void *value;
} MapItem;

static MapItem *find(const Map *map, const char *key, uint64_t hash) {
  for (size_t i = hash;; i++) {
    MapItem *item = &map->items[i & (map->capacity - 1)];
    if (!item->key || (item->hash == hash && !strcmp(item->key, key))) return item;
  }
}

void **ingot_map_at(Context *context, Map *map, const char *key) {
  if (2 * map->count >= map->capacity) {
    size_t capacity = map->capacity ? 2 * map->capacity : 16;
    Map larger = {NEW(context, MapItem, capacity), map->count, capacity};
    for (size_t i = 0; i < map->capacity; i++)
      if (map->items[i].key) *find(&larger, map->items[i].key, map->items[i].hash) = map->items[i];
    *map = larger;
  }
  uint64_t hash = XXH64(key, strlen(key), 0);
  MapItem *item = find(map, key, hash);
  map->count += !item->key;
  if (!item->key) *item = (MapItem){key, hash, NULL};
  return &item->value;
}
