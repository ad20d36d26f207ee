/* The configuration, the settings and the sample rate, on their way into and out of a file's metadata. */
#include "model/provenance.h"

#include "ingot_internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_RATE_KEY "sample_rate"
#define FITTED_KEY "fitted"
#define INITIAL_KEY "initial"
#define FALLBACK_KEY "fallback_config"

enum { MOST_KEYS = 256 };

typedef struct {
  const char *prefix;
  char (*keys)[INGOT_NAME_BYTES];
  int count;
} KeySearch;

static ingot_status note_key(void *argument, const ingot_span *value) {
  KeySearch *search = argument;
  if (ingot_text_after(value->key, search->prefix) && search->count < MOST_KEYS)
    snprintf(search->keys[search->count++], sizeof *search->keys, "%s", value->key);
  return INGOT_OK;
}

static MetadataList read_by_prefix(Context *context, const char *path, const char *prefix) {
  KeySearch search = {prefix, ingot_allocate(context, MOST_KEYS, INGOT_NAME_BYTES), 0};
  ingot_source source;
  if (!ingot_source_open(&source, path, NULL)) {
    ingot_read_header(&source, &(ingot_header_pass){.visit_metadata = note_key, .argument = &search}, NULL);
    ingot_source_close(&source);
  }
  MetadataList found = {0};
  for (int i = 0; i < search.count; i++) {
    const char *text = ingot_metadata_value(context, path, search.keys[i]);
    if (text) PUSH(context, found, (ingot_metadata){search.keys[i], text});
  }
  return found;
}

static NameList read_defines(Context *context, const char *path) {
  MetadataList settings = read_by_prefix(context, path, INGOT_SETTING_PREFIX);
  NameList defines = {0};
  for (int i = 0; i < settings.count; i++)
    PUSH(context, defines,
         ingot_format(context, "%s=%s", settings.items[i].key + strlen(INGOT_SETTING_PREFIX), settings.items[i].value));
  return defines;
}

Provenance ingot_read_provenance(Context *context, const char *path) {
  Provenance provenance = {.config = ingot_metadata_value(context, path, INGOT_CONFIG_KEY),
                           .quantization = ingot_metadata_value(context, path, INGOT_QUANTIZATION_KEY),
                           .defines = read_defines(context, path),
                           .is_fitted = ingot_metadata_value(context, path, FITTED_KEY) != NULL,
                           .had_fallback = ingot_metadata_value(context, path, FALLBACK_KEY) != NULL};
  const char *rate = ingot_metadata_value(context, path, SAMPLE_RATE_KEY);
  char *end = NULL;
  long hertz = rate ? strtol(rate, &end, 10) : 0;
  if (rate && (*end || hertz < 1 || hertz > INT32_MAX))
    ingot_fail(context, "%s: the metadata's '" SAMPLE_RATE_KEY "' is not a number of hertz", path);
  provenance.sample_rate = (int)hertz;
  return provenance;
}

Provenance ingot_copy_provenance(Context *context, const Provenance *provenance) {
  Provenance copy = *provenance;
  copy.config = ingot_copy_text(context, copy.config);
  copy.quantization = ingot_copy_text(context, copy.quantization);
  copy.defines = (NameList){0};
  for (int i = 0; i < provenance->defines.count; i++)
    PUSH(context, copy.defines, ingot_copy_text(context, provenance->defines.items[i]));
  return copy;
}

static bool is_carried(Context *context, const Provenance *provenance, const Argument *setting) {
  const char *define = ingot_format(context, "%s=%s", setting->name, setting->text);
  for (int i = 0; i < provenance->defines.count; i++)
    if (!strcmp(provenance->defines.items[i], define)) return true;
  return false;
}

static void add_settings(Context *context, MetadataList *list, const Description *description, bool carried) {
  for (int i = 0; i < description->arguments.count; i++) {
    const Argument *setting = &description->arguments.items[i];
    if (is_carried(context, description->provenance, setting) == carried)
      PUSH(context, *list,
           (ingot_metadata){ingot_format(context, INGOT_SETTING_PREFIX "%s", setting->name), setting->text});
  }
}

Facts ingot_list_facts(Context *context, const Description *description) {
  const Provenance *provenance = description->provenance;
  Facts facts = {0};
  add_settings(context, &facts.list, description, false);
  if (description->has_config && !provenance->config)
    PUSH(context, facts.list, (ingot_metadata){INGOT_CONFIG_KEY, "the script's fallback"});
  facts.first_saved = facts.list.count;

  add_settings(context, &facts.list, description, true);
  if (provenance->config) PUSH(context, facts.list, (ingot_metadata){INGOT_CONFIG_KEY, provenance->config});
  if (provenance->sample_rate)
    PUSH(context, facts.list, (ingot_metadata){SAMPLE_RATE_KEY, ingot_format(context, "%d", provenance->sample_rate)});
  NamedLists names = ingot_known_names(context, description);
  for (int i = 0; i < names.count; i++)
    PUSH(context, facts.list, (ingot_metadata){names.items[i].key, ingot_names_json(context, names.items[i].names)});
  facts.binding_count = facts.list.count - (description->header->count > 0); /* which is the last of the names */

  if (provenance->quantization)
    PUSH(context, facts.list, (ingot_metadata){INGOT_QUANTIZATION_KEY, provenance->quantization});
  if (provenance->is_fitted) PUSH(context, facts.list, (ingot_metadata){FITTED_KEY, "true"});
  if (provenance->had_fallback && !provenance->config)
    PUSH(context, facts.list, (ingot_metadata){FALLBACK_KEY, "true"});
  return facts;
}

void ingot_keep_names(Context *context, Facts *facts, const Description *description, const char *path) {
  static const char *const PREFIXES[] = {"columns.", "classes."};
  for (int p = 0; path && !description->load.optional_count && p < COUNT_OF(PREFIXES); p++) {
    MetadataList found = read_by_prefix(context, path, PREFIXES[p]);
    for (int i = 0; i < found.count; i++) {
      bool is_known = false;
      for (int known = 0; known < description->lists.count; known++)
        is_known |= !strcmp(description->lists.items[known].key, found.items[i].key);
      if (!is_known) PUSH(context, facts->list, found.items[i]);
    }
  }
}

void ingot_mark_initial(Context *context, Facts *facts) {
  PUSH(context, facts->list, (ingot_metadata){INITIAL_KEY, "true"});
}

bool ingot_holds_initial_weights(Context *context, const char *path) {
  return ingot_metadata_value(context, path, INITIAL_KEY) != NULL;
}

ingot_save_options ingot_save_options_of(const Facts *facts, const ingot_load_options *load) {
  int count = facts->list.count - facts->first_saved;
  return (ingot_save_options){count ? facts->list.items + facts->first_saved : NULL, count,
                              load ? load->adapters : NULL, load ? load->adapter_count : 0};
}

void ingot_take_history(Provenance *to, const Provenance *from) {
  if (from->sample_rate) to->sample_rate = from->sample_rate;
  to->is_fitted = from->is_fitted;
  to->had_fallback = from->had_fallback;
}
