/* Reduces a name to a key that its other spellings share, and keeps the keys of a list sorted. */
#include "data/spelling.h"

#include "base/text.h"
#include "data/number.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { SHOWN_NAMES = 12, NAME_LETTERS = 512, KEY_BYTES = 4 * NAME_LETTERS + 1 };

typedef struct {
  const char *key;
  int place;
} Entry;

struct NameIndex {
  int count;
  Entry *written, *folded;
};

/* The name decomposed and case-folded, with a space for each run of spaces and joiners. One that is too long for that
 * is its own key. */
static const char *fold_name(const char *name, char key[KEY_BYTES]) {
  utf8proc_int32_t letters[NAME_LETTERS];
  utf8proc_ssize_t count =
      utf8proc_decompose((const utf8proc_uint8_t *)name, 0, letters, NAME_LETTERS,
                         UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  if (count < 0 || count > NAME_LETTERS) return name;
  char *end = key;
  for (int i = 0; i < count; i++) {
    bool joins = letters[i] <= ' ' || letters[i] == '_' || letters[i] == '-';
    if (!joins || end == key || end[-1] != ' ')
      end += utf8proc_encode_char(joins ? ' ' : letters[i], (utf8proc_uint8_t *)end);
  }
  *end = 0;
  return key;
}

bool ingot_same_name(const char *a, const char *b) {
  bool start_plainly = (signed char)*a >= '0' && (signed char)*b >= '0' && *a != '_' && *b != '_';
  if (start_plainly && (*a | 0x20) != (*b | 0x20)) return false;
  char first[KEY_BYTES], second[KEY_BYTES];
  return !strcmp(fold_name(a, first), fold_name(b, second));
}

const char *ingot_list_names(Context *context, const char *const *names, int count) {
  Text list = {.context = context};
  for (int i = 0; i < count && i < SHOWN_NAMES; i++)
    ingot_append(&list, "%s'%.40s'", i ? ", " : "", names[i]);
  if (count > SHOWN_NAMES) ingot_append(&list, " and %d more", count - SHOWN_NAMES);
  return ingot_string(&list);
}

/* A number's key starts with a tab, which no folded name has. Long numbers stay names: a double could not part them. */
static const char *key_of(const char *name, char key[KEY_BYTES]) {
  double value = 0;
  bool may_be_number = strpbrk(name, "0123456789") && strlen(name) <= DBL_DIG;
  if (!may_be_number || !(ingot_parse_number(name, '.', &value) || ingot_parse_number(name, ',', &value)))
    return fold_name(name, key);
  snprintf(key, KEY_BYTES, "\t%a", value);
  return key;
}

static int compare_entries(const void *a, const void *b) {
  const Entry *first = a, *second = b;
  int order = strcmp(first->key, second->key);
  return order ? order : first->place - second->place;
}

const NameIndex *ingot_index_names(Context *context, const char *const *names, int count) {
  NameIndex *index = NEW(context, NameIndex, 1);
  *index = (NameIndex){count, NEW(context, Entry, count), NEW(context, Entry, count)};
  for (int i = 0; i < count; i++) {
    char room[KEY_BYTES];
    const char *key = key_of(names[i], room);
    index->written[i] = (Entry){names[i], i};
    index->folded[i] = (Entry){ingot_duplicate(context, key, strlen(key) + 1, 1), i};
  }
  qsort(index->written, (size_t)count, sizeof(Entry), compare_entries);
  qsort(index->folded, (size_t)count, sizeof(Entry), compare_entries);
  return index;
}

static Places find_key(const Entry *entries, int count, const char *key) {
  int low = 0;
  for (int high = count; low < high;) {
    int middle = low + (high - low) / 2;
    if (strcmp(entries[middle].key, key) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  Places places = {-1, -1};
  if (low < count && !strcmp(entries[low].key, key)) places.first = entries[low].place;
  if (low + 1 < count && !strcmp(entries[low + 1].key, key)) places.second = entries[low + 1].place;
  return places;
}

Places ingot_find_name(const NameIndex *index, const char *name) {
  char room[KEY_BYTES];
  Places places = find_key(index->written, index->count, name);
  return places.first >= 0 ? places : find_key(index->folded, index->count, key_of(name, room));
}
