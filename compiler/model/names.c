/* Lists of names, as JSON in a file's metadata. */
#include "model/names.h"

#include "base/headroom.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

const char *ingot_names_json(Context *context, const NameList *names) {
  size_t capacity = 3;
  for (int i = 0; i < names->count; i++)
    capacity += 6 * strlen(names->items[i]) + 4;
  char *text = NEW(context, char, capacity);
  errno = 0;
  json_t *array = json_array();
  int done = 0;
  while (done < names->count && !json_array_append_new(array, json_string(names->items[done])))
    done++;
  bool refused = done < names->count && errno != ENOMEM;
  bool whole = done == names->count && json_dumpb(array, text, capacity - 1, JSON_ENSURE_ASCII);
  json_decref(array);
  if (!whole && !refused) ingot_exhaust(context, "a list of names");
  if (refused) ingot_fail(context, "the name '%s' is not UTF-8", names->items[done]);
  return text;
}

static NameList from_json(Context *context, const char *path, const NamedList *list, const char *text) {
  size_t size = strlen(text);
  char *bytes = NEW(context, char, size + 1);
  NameList names = {.items = NEW(context, const char *, size / 3 + 1)};
  if (!ingot_has_headroom_for_json(size)) ingot_exhaust(context, path);
  json_t *array = json_loads(text, 0, NULL);
  for (const char *name; (name = json_string_value(json_array_get(array, (size_t)names.count)));) {
    names.items[names.count++] = memcpy(bytes, name, strlen(name) + 1);
    bytes += strlen(name) + 1;
  }
  bool sound = names.count && (size_t)names.count == json_array_size(array);
  json_decref(array);
  if (!sound) ingot_fail(context, "%s: the metadata's '%s' is not a list of names", path, list->key);
  names.capacity = names.count;
  return names;
}

const char *ingot_metadata_value(Context *context, const char *path, const char *key) {
  if (ingot_read_metadata_file(path, key, NULL, 0, NULL) != INGOT_ERROR_ARGUMENT) return NULL;
  for (size_t capacity = 4096; capacity <= (size_t)1 << 28; capacity *= 16) {
    char *value = NEW(context, char, capacity);
    ingot_status status = ingot_read_metadata_file(path, key, value, capacity, NULL);
    if (status != INGOT_ERROR_ARGUMENT) return status == INGOT_OK ? value : NULL;
  }
  return NULL;
}

void ingot_names_load(Context *context, const Description *description, const char *path) {
  for (int i = 0; i < description->lists.count; i++) {
    const NamedList *list = &description->lists.items[i];
    const char *text = ingot_metadata_value(context, path, list->key);
    if (!text) continue;
    NameList names = from_json(context, path, list, text);
    bool fits = !list->count || names.count == list->count;
    if (!fits && list->is_target && description->load.optional_count) continue;
    if (!fits)
      ingot_fail(context, "%s: the metadata's '%s' has %d names but the model needs %lld", path, list->key, names.count,
                 (long long)list->count);
    for (int j = 0; list->count && j < list->names->count; j++)
      if (strcmp(names.items[j], list->names->items[j]) != 0)
        ingot_fail(context, "%s: its '%s' has '%s' where the model has '%s'", path, list->key, names.items[j],
                   list->names->items[j]);
    *list->names = names;
  }
}

NamedLists ingot_known_names(Context *context, const Description *description) {
  NamedLists all = description->lists, known = {0};
  for (int i = 0; i < all.count; i++)
    if (all.items[i].names->count) PUSH(context, known, all.items[i]);
  return known;
}
