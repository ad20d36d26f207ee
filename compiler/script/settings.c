/* Finds the settings that a weights file must carry, by running the script without each in turn. */
#include "graph/fingerprint.h"
#include "script/state.h"

#include <string.h>
#include <xxhash.h>

typedef struct {
  Script *script;
  uint64_t fingerprint;
} Prediction;

static void take_fingerprint(void *argument) {
  Prediction *prediction = argument;
  Script *script = prediction->script;
  for (int i = 0; i < script->description.entries.count; i++) {
    const Entry *entry = script->description.entries.items[i];
    if (!ingot_is_function(entry)) continue;
    ingot_error error;
    const Trace *trace = ingot_script_trace(script, entry, entry->rows, &error);
    if (!trace) ingot_fail(&script->context, "%s", error.message);
    uint64_t part = ingot_fingerprint(script->graph, trace);
    prediction->fingerprint = XXH64(&part, sizeof part, prediction->fingerprint);
  }
}

static uint64_t hash_inputs(const Description *description) {
  uint64_t hash = 0;
  for (int e = 0; e < description->entries.count; e++) {
    const Entry *entry = description->entries.items[e];
    for (int i = 0; ingot_is_function(entry) && i < entry->inputs.count; i++) {
      const Shape *row = &entry->inputs.items[i].row;
      hash = XXH64(row->extent, (size_t)row->rank * sizeof *row->extent, hash + 1);
    }
  }
  return hash;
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
                           .batch = script->batch,
                           .arrays = script->arrays,
                           .seed = script->seed,
                           .timeout = script->limits.timeout,
                           .watchdog = script->limits.watchdog,
                           .carried = {.config = description->provenance->config,
                                       .quantization = description->provenance->quantization,
                                       .defines = others},
                           .quiet = true};
  ingot_error error = {""};
  Prediction without = {ingot_script_open(script->path, &options, &error), 0};
  bool is_exhausted = without.script ? !ingot_try(&without.script->context, take_fingerprint, &without)
                                     : strstr(error.message, "out of memory") != NULL;
  bool changes = without.script && without.fingerprint != fingerprint &&
                 hash_inputs(description) == hash_inputs(&without.script->description) &&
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

Facts ingot_script_facts(Context *context, Script *script) {
  if (!script->knows_defines && !ingot_try(&script->context, find_defines, script))
    ingot_exhaust(context, script->description.file);
  return ingot_list_facts(context, &script->description);
}
