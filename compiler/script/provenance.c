/* The configuration, the settings and the sample rate, on their way into and out of a file's metadata. */
#include "script/provenance.h"

#include "graph/fingerprint.h"
#include "ingot_internal.h"
#include "script/state.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define SAMPLE_RATE_KEY "sample_rate"
#define FITTED_KEY "fitted"
#define FALLBACK_KEY "fallback_config"

enum { MOST_SETTINGS = 256 };

typedef struct {
  char (*keys)[INGOT_NAME_BYTES];
  int count;
} SettingKeys;

static ingot_status note_setting(void *argument, const ingot_span *value) {
  SettingKeys *found = argument;
  if (ingot_text_after(value->key, INGOT_SETTING_PREFIX) && found->count < MOST_SETTINGS)
    snprintf(found->keys[found->count++], sizeof *found->keys, "%s", value->key);
  return INGOT_OK;
}

static NameList read_defines(Context *context, const char *path) {
  SettingKeys found = {ingot_allocate(context, MOST_SETTINGS, INGOT_NAME_BYTES), 0};
  ingot_source source;
  if (!ingot_source_open(&source, path, NULL)) {
    ingot_read_header(&source, &(ingot_header_pass){.visit_metadata = note_setting, .argument = &found}, NULL);
    ingot_source_close(&source);
  }
  NameList defines = {0};
  for (int i = 0; i < found.count; i++) {
    const char *name = found.keys[i] + strlen(INGOT_SETTING_PREFIX);
    const char *text = ingot_metadata_value(context, path, found.keys[i]);
    if (text) PUSH(context, defines, ingot_format(context, "%s=%s", name, text));
  }
  return defines;
}

Provenance ingot_read_provenance(Context *context, const char *path) {
  Provenance provenance = {.config = ingot_metadata_value(context, path, INGOT_CONFIG_KEY),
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

typedef struct {
  Script *script;
  uint64_t fingerprint;
} Prediction;

static void take_fingerprint(void *argument) {
  Prediction *prediction = argument;
  Script *script = prediction->script;
  ingot_error error;
  const Trace *trace = ingot_script_trace(script, ENTRY_PREDICT, script->description.batch, &error);
  if (!trace) ingot_fail(&script->context, "%s", error.message);
  prediction->fingerprint = ingot_fingerprint(script->graph, trace);
}

static bool take_same_rows(const FieldList *a, const FieldList *b) {
  bool same = a->count == b->count;
  for (int i = 0; same && i < a->count; i++)
    same = ingot_shape_equal(&a->items[i].row, &b->items[i].row);
  return same;
}

static uint64_t hash_weights(const Graph *graph) {
  uint64_t sum = 0;
  for (int id = 0; id < graph->variables.count; id++) {
    const Variable *variable = graph->variables.items[id];
    const Shape *shape = &variable->node->shape;
    uint64_t name = XXH64(variable->name, strlen(variable->name), 0);
    if (variable->region == REGION_PARAMS)
      sum += XXH64(shape->extent, (size_t)shape->rank * sizeof *shape->extent, name);
  }
  return sum;
}

/* Whether a user who forgot the setting would get other predictions from the same rows and weights, and so no error. */
static bool changes_predictions(Script *script, const Argument *setting, uint64_t fingerprint) {
  Context *context = &script->context;
  const Description *description = &script->description;
  NameList others = {0};
  for (int i = 0; i < description->arguments.count; i++) {
    const Argument *other = &description->arguments.items[i];
    if (other->is_given && other != setting)
      PUSH(context, others, ingot_format(context, "%s=%s", other->name, other->text));
  }
  ScriptOptions options = {.name = description->name,
                           .batch = description->batch,
                           .seed = script->seed,
                           .timeout = script->limits.timeout,
                           .watchdog = script->limits.watchdog,
                           .carried = {.config = description->provenance->config, .defines = others},
                           .quiet = true};
  ingot_error error = {""};
  Prediction without = {ingot_script_open(script->path, &options, &error), 0};
  bool is_exhausted = without.script ? !ingot_try(&without.script->context, take_fingerprint, &without)
                                     : strstr(error.message, "out of memory") != NULL;
  bool changes = without.script && without.fingerprint != fingerprint &&
                 take_same_rows(&description->inputs, &without.script->description.inputs) &&
                 hash_weights(script->graph) == hash_weights(without.script->graph);
  ingot_script_close(without.script);
  if (is_exhausted) ingot_exhaust(context, description->file);
  return changes;
}

static void find_defines(void *argument) {
  Script *script = argument;
  Context *context = &script->context;
  Prediction with = {script, 0};
  NameList defines = {0};
  for (int i = 0; i < script->description.arguments.count; i++) {
    const Argument *setting = &script->description.arguments.items[i];
    if (setting->is_given && !with.fingerprint) take_fingerprint(&with);
    if (setting->is_given && changes_predictions(script, setting, with.fingerprint))
      PUSH(context, defines, ingot_format(context, "%s=%s", setting->name, setting->text));
  }
  script->description.provenance->defines = defines;
  script->knows_defines = true;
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

static Facts list_facts(Context *context, const Description *description) {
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

  if (provenance->is_fitted) PUSH(context, facts.list, (ingot_metadata){FITTED_KEY, "true"});
  if (provenance->had_fallback && !provenance->config)
    PUSH(context, facts.list, (ingot_metadata){FALLBACK_KEY, "true"});
  return facts;
}

Facts ingot_script_facts(Context *context, Script *script) {
  if (!script->knows_defines && !ingot_try(&script->context, find_defines, script))
    ingot_exhaust(context, script->description.file);
  return list_facts(context, &script->description);
}

MetadataList ingot_saved_facts(Context *context, Script *script) {
  Facts facts = ingot_script_facts(context, script);
  MetadataList saved = {0};
  for (int i = facts.first_saved; i < facts.list.count; i++)
    PUSH(context, saved, facts.list.items[i]);
  return saved;
}

MetadataList ingot_binding_facts(Context *context, Script *script) {
  Facts facts = list_facts(context, &script->description);
  facts.list.count = facts.binding_count;
  return facts.list;
}
