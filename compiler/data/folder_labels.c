/* A folder's label is the place of its name among the model's classes. */
#include "data/folder_labels.h"

#include "data/columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The whole number that a name is, or -1. */
static int64_t number_of(const char *name) {
  return name[strspn(name, "0123456789")] ? -1 : strtoll(name, NULL, 10);
}

static int compare_numbers(const void *a, const void *b) {
  const char *first = *(const char *const *)a, *second = *(const char *const *)b;
  return number_of(first) == number_of(second) ? strcmp(first, second) : number_of(first) < number_of(second) ? -1 : 1;
}

/* Numbers that could be labels are labels, as in a table. Other numbers go in their order, and names in that of text.
 */
static void name_classes(Reader *reader, const char *path, const ClassFolder *folder, const Field *field, bool trains) {
  Context *context = reader->context;
  NameList found = folder->classes;
  bool are_numbers = true, are_labels = true;
  for (int i = 0; i < found.count; i++) {
    are_numbers &= number_of(found.items[i]) >= 0;
    are_labels &= number_of(found.items[i]) < field->classes;
  }
  if (are_numbers && are_labels) {
    for (int64_t label = 0; label < field->classes; label++)
      PUSH(context, *field->class_names, ingot_format(context, "%" PRId64, label));
    for (int i = 0; i < found.count; i++)
      field->class_names->items[number_of(found.items[i])] = found.items[i];
    return;
  }
  if (found.count > field->classes || (!trains && found.count < field->classes))
    ingot_fail(context, "%s: it has %d folders of %ss but the model has %" PRId64 " classes", path, found.count,
               folder->kind, field->classes);
  found.items = ingot_duplicate(context, found.items, (size_t)found.count, sizeof *found.items);
  if (are_numbers) qsort(found.items, (size_t)found.count, sizeof *found.items, compare_numbers);
  ingot_name_classes(reader, field, found, path);
}

Array ingot_folder_labels(Reader *reader, const char *path, const ClassFolder *folder, const Field *field,
                          bool trains) {
  Context *context = reader->context;
  if (!field->classes)
    ingot_fail(context, "%s: its folders give class labels, which the model's target is not; give --target FILE", path);
  for (int i = 0; i < folder->labels.count; i++)
    if (folder->labels.items[i] < 0)
      ingot_fail(context, "%s: the %s has no class; move it into a folder named for one", folder->paths.items[i],
                 folder->kind);
  if (!field->class_names->count) name_classes(reader, path, folder, field, trains);
  const NameList *known = field->class_names;
  const NameIndex *index = ingot_index_names(context, known->items, known->count);
  int32_t *labels = NEW(context, int32_t, folder->labels.count);
  for (int i = 0; i < folder->labels.count; i++) {
    const char *name = folder->classes.items[folder->labels.items[i]];
    Places places = ingot_find_name(index, name);
    if (places.first < 0 || places.second >= 0)
      ingot_fail(context, "%s: the folder '%s' is not one of the model's classes, %s", path, name,
                 ingot_list_names(context, known->items, known->count));
    labels[i] = places.first;
  }
  return (Array){.name = path, .element = ELEMENT_I32, .rows = folder->labels.count, .bytes = (void *)labels};
}
