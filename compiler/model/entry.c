/* Questions about entries. */
#include "base/text.h"
#include "model/description.h"

#include <string.h>

int ingot_entry_pieces(const Entry *entry, int64_t most_rows, int64_t rows[MOST_PIECES]) {
  int count = 0;
  if (entry->drive == DRIVE_ONCE || entry->mixes_rows) {
    rows[count++] = entry->rows;
    return count;
  }
  if (entry->drive == DRIVE_ROWS) {
    if (entry->rows > 1 && entry->rows <= most_rows) rows[count++] = entry->rows;
    rows[count++] = 1;
    return count;
  }
  const int64_t *pieces = entry->pace.pieces.items;
  for (int i = 0; i < entry->pace.pieces.count; i++) {
    bool is_last = i + 1 == entry->pace.pieces.count;
    if (is_last || pieces[i] <= most_rows || (!entry->gives_last_step && pieces[i + 1] < most_rows))
      rows[count++] = pieces[i];
  }
  return count;
}

const char *ingot_held_name(Context *context, const Field *field) {
  return ingot_format(context, "held.%s", field->name);
}

bool ingot_needs_fit(const Entry *entry, int index) {
  const char *statistics = ingot_field_at(entry, index)->statistics;
  for (int i = 0; statistics && i < index; i++)
    if (ingot_field_at(entry, i)->statistics == statistics) return false;
  return statistics;
}

bool ingot_has_metric(const Entry *entry, const char *name) {
  for (int i = 0; i < entry->metrics.count; i++)
    if (!strcmp(entry->metrics.items[i], name)) return true;
  return false;
}

const Entry *ingot_find_entry(const Description *description, const char *name) {
  for (int i = 0; i < description->entries.count; i++)
    if (!strcmp(description->entries.items[i]->name, name)) return description->entries.items[i];
  return NULL;
}

const Optimizer *ingot_find_optimizer(const Description *description, const char *name) {
  for (int i = 0; i < description->optimizers.count; i++) {
    const Optimizer *optimizer = &description->optimizers.items[i];
    if (name ? optimizer->name && !strcmp(optimizer->name, name)
             : !optimizer->name || description->optimizers.count == 1)
      return optimizer;
  }
  return NULL;
}

const char *ingot_entry_names(Context *context, const Description *description, bool (*passes)(const Entry *entry)) {
  Text names = {.context = context};
  for (int i = 0; i < description->entries.count; i++)
    if (passes(description->entries.items[i]))
      ingot_append(&names, "%s%s", names.size ? ", " : "", description->entries.items[i]->name);
  return ingot_string(&names);
}

static bool is_offered(const Entry *entry) {
  return entry->is_offered;
}

const Entry *ingot_offered_entry(Context *context, const Description *description, const char *name) {
  const Entry *entry = ingot_find_entry(description, name);
  if (entry && entry->is_offered) return entry;
  ingot_misuse(context, "%s has no entry '%s'%s; it has %s", description->file, name,
               description->provenance->quantization ? " with quantized weights" : "",
               ingot_entry_names(context, description, is_offered));
}

static bool needs(const Entry *entry, const Entry *other) {
  for (int i = 0; i < entry->needs.count; i++)
    if (needs(entry->needs.items[i], other)) return true;
  return entry == other;
}

EntryList ingot_choose_entries(Context *context, const Description *description, NameList names, bool inference) {
  EntryList named = {0}, chosen = {0};
  for (int i = 0; i < names.count; i++) {
    PUSH(context, named, ingot_offered_entry(context, description, names.items[i]));
    if (inference && named.items[i]->structs[STRUCT_TRAINER])
      ingot_misuse(context, "the entry '%s' trains, so it cannot be had for inference", names.items[i]);
  }
  for (int e = 0; e < description->entries.count; e++) {
    const Entry *entry = description->entries.items[e];
    bool trains = entry->structs[STRUCT_TRAINER] || entry->structs[STRUCT_GRADIENTS];
    bool is_chosen = !names.count && entry->summary && !(inference && trains);
    for (int i = 0; i < named.count; i++)
      is_chosen |= needs(named.items[i], entry);
    if (is_chosen || (entry->starts && entry->structs[STRUCT_PARAMS] && names.count)) PUSH(context, chosen, entry);
  }
  return chosen;
}
