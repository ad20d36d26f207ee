/* Which output predicts which target. */
#include "model/entry.h"

#include <string.h>

static bool scores_labels(const Entry *entry, const Field *output, const Field *target) {
  (void)entry;
  const Shape *row = &output->row;
  return target->classes && ingot_is_real(output) && row->rank && row->extent[row->rank - 1] == target->classes &&
         ingot_shape_size(row) == ingot_shape_size(&target->row) * target->classes;
}

bool ingot_stands_for(const Entry *entry, const Field *output, const Field *target) {
  if (target->output_key) return output->key && !strcmp(output->key, target->output_key);
  if (entry->outputs.count == 1 && entry->targets.count == 1) return true;
  return output->key && target->key && !strcmp(output->key, target->key);
}

static bool estimates(const Entry *entry, const Field *output, const Field *target) {
  return ingot_stands_for(entry, output, target) && ingot_is_real(output) && target->type == TYPE_FLOAT &&
         ingot_shape_size(&output->row) == ingot_shape_size(&target->row);
}

/* Of several pairs that fit, only one that shares a key is taken. */
static Pairing find_pair(const Entry *entry,
                         bool (*fits)(const Entry *entry, const Field *output, const Field *target)) {
  Pairing found = {-1, -1};
  int pairs = 0;
  for (int t = 0; t < entry->targets.count; t++)
    for (int o = 0; o < entry->outputs.count; o++) {
      const Field *target = &entry->targets.items[t], *output = &entry->outputs.items[o];
      if (!fits(entry, output, target)) continue;
      found = (Pairing){t, o};
      if (target->key && output->key && !strcmp(target->key, output->key)) return found;
      pairs++;
    }
  return pairs == 1 ? found : (Pairing){-1, -1};
}

Pairing ingot_find_classifier(const Entry *entry) {
  return find_pair(entry, scores_labels);
}

Pairing ingot_find_regressor(const Entry *entry) {
  return entry->compares_values ? find_pair(entry, estimates) : (Pairing){-1, -1};
}
