/* Loads and saves an instance's weights. The names of columns and classes go with them: a file must agree with those
 * that the model has, and gives it the others. */
#include "library/weights.h"

#include "script/provenance.h"

#include <string.h>

typedef struct {
  Context context;
  Script *script;
  const Description *description;
  Provenance file;
  const Description *predecessor; /* in a reload */
  const char *path;
  MetadataList metadata; /* the model's names before a load */
  NamedLists lists;
  NameList *former; /* NULL, or what each of the lists was */
} Naming;

static void list_names(void *argument) {
  Naming *naming = argument;
  naming->metadata = ingot_saved_facts(&naming->context, naming->script);
}

static NameList copy_names(Context *context, NameList names) {
  NameList copy = {0};
  for (int i = 0; i < names.count; i++)
    PUSH(context, copy, ingot_format(context, "%s", names.items[i]));
  return copy;
}

/* Every name ends up in the naming's context, so that the one of the load before can go. */
static void adopt_names(void *argument) {
  Naming *naming = argument;
  Context *context = &naming->context;
  naming->metadata = ingot_binding_facts(context, naming->script);
  naming->file = ingot_read_provenance(context, naming->path);
  naming->lists = ingot_name_lists(context, naming->description);
  naming->former = NEW(context, NameList, naming->lists.count);
  for (int i = 0; i < naming->lists.count; i++)
    naming->former[i] = *naming->lists.items[i].names;
  for (int i = 0; i < naming->lists.count; i++)
    *naming->lists.items[i].names = copy_names(context, naming->former[i]);
  ingot_names_load(context, naming->description, naming->path);
}

static void inherit_names(void *argument) {
  Naming *naming = argument;
  NamedLists lists = ingot_name_lists(&naming->context, naming->description);
  NamedLists known = ingot_known_names(&naming->context, naming->predecessor);
  for (NamedList *list = lists.items; list < lists.items + lists.count; list++)
    for (int i = 0; i < known.count && !list->names->count; i++)
      if (!strcmp(list->key, known.items[i].key) && list->count == known.items[i].count)
        *list->names = copy_names(&naming->context, *known.items[i].names);
}

/* Runs a step, whose failure is `status` unless memory ran out. */
static ingot_status attempt(Naming *naming, void (*step)(void *), ingot_status status, ingot_error *error) {
  if (ingot_try(&naming->context, step, naming)) return INGOT_OK;
  if (naming->context.is_exhausted) {
    ingot_report(error, "%s: out of memory", naming->path);
    return INGOT_ERROR_MEMORY;
  }
  ingot_report(error, "%s", naming->context.error.message);
  return status;
}

/* The names go first, because they can be put back. */
ingot_status ingot_instance_load(Instance *instance, const char *path, uint32_t seed, ingot_error *error) {
  Naming naming = {.script = instance->script, .description = instance->description, .path = path};
  ingot_status status = attempt(&naming, adopt_names, INGOT_ERROR_MISMATCH, error);
  if (!status) {
    ingot_section weights = ingot_instance_weights(instance);
    ingot_load_options options = instance->description->load;
    options.seed = seed;
    options.metadata = naming.metadata.items;
    options.metadata_count = naming.metadata.count;
    status = ingot_load_file(path, &weights, 1, &options, error);
  }
  for (int i = 0; status && naming.former && i < naming.lists.count; i++)
    *naming.lists.items[i].names = naming.former[i];
  ingot_context_free(status ? &naming.context : &instance->names);
  if (status) return status;
  instance->names = naming.context;
  if (naming.file.sample_rate) instance->description->provenance->sample_rate = naming.file.sample_rate;
  instance->description->provenance->is_fitted = naming.file.is_fitted;
  instance->description->provenance->had_fallback = naming.file.had_fallback;
  return INGOT_OK;
}

ingot_status ingot_instance_save(const Instance *instance, const char *path, ingot_error *error) {
  Naming naming = {.script = instance->script, .description = instance->description, .path = path};
  ingot_section weights = ingot_instance_weights(instance);
  const ingot_load_options *options = &instance->description->load;
  ingot_status status = attempt(&naming, list_names, INGOT_ERROR_ARGUMENT, error);
  if (!status)
    status = ingot_save_merged_file(path, &weights, options->adapters, options->adapter_count, naming.metadata.items,
                                    naming.metadata.count, error);
  ingot_context_free(&naming.context);
  return status;
}

ingot_status ingot_instance_inherit_names(Instance *after, const Instance *before, ingot_error *error) {
  Naming naming = {
      .description = after->description, .predecessor = before->description, .path = after->description->file};
  ingot_status status = attempt(&naming, inherit_names, INGOT_ERROR_MEMORY, error);
  after->names = naming.context;
  after->description->provenance->sample_rate = before->description->provenance->sample_rate;
  after->description->provenance->is_fitted = before->description->provenance->is_fitted;
  after->description->provenance->had_fallback = before->description->provenance->had_fallback;
  return status;
}
