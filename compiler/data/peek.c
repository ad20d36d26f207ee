#include "data/peek.h"

#include "base/path.h"
#include "data/archive.h"
#include "data/dataset.h"
#include "data/formats.h"

#include <string.h>
#include <sys/stat.h>

static bool is_file(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISREG(status.st_mode);
}

static const char *find_member(const NameList *members, const char *const *names, int count, bool takes_any) {
  for (int n = 0; n < count; n++)
    for (int i = 0; i < members->count; i++)
      if (!strcmp(members->items[i], names[n])) return names[n];
  return takes_any && members->count == 1 ? members->items[0] : NULL;
}

bool ingot_peek(Context *context, const NameList *inputs, const char *name, const char *key, bool is_only, Array *file,
                Array *array) {
  const char *keyed = NULL;
  for (int i = 0; !keyed && i < 2 * inputs->count; i++)
    keyed = ingot_after_key(inputs->items[i / 2], i % 2 ? name : key);
  FilePart given = ingot_file_part(context, keyed ? keyed : inputs->count == 1 ? inputs->items[0] : "");
  const char *path = given.path, *member = given.part;
  if (!is_file(path)) return false;
  ingot_require(context, ingot_bytes_open(file, path, &context->error));
  size_t size = (size_t)file->rows;
  bool is_its_own = keyed || is_only;
  if (ingot_is_npy(file->bytes, size) || ingot_is_idx(file->bytes, size)) {
    ingot_require(context, ingot_array_adopt(array, file, &context->error));
    return is_its_own;
  }
  if (!ingot_is_archive(file)) return false;
  NameList members = ingot_archive_names(context, file);
  const char *const names[] = {name, key, "input", "x"};
  member = member ? find_member(&members, &member, is_its_own, false)
                  : find_member(&members, names, is_only ? COUNT_OF(names) : 2, is_its_own);
  if (member) ingot_archive_read(context, file, member, array);
  return member != NULL;
}
