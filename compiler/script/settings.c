/* Finds the settings that a weights file must carry, by running the script without them. */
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
    for (const Field *input = entry->inputs.items; input < entry->inputs.items + entry->inputs.count; input++)
      prediction->fingerprint = XXH64(&input->resize, sizeof input->resize, prediction->fingerprint);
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

/* What a user who forgot some settings would get from the same rows and weights. */
typedef enum { SAME_PREDICTIONS, OTHER_PREDICTIONS, OTHER_INPUTS, OTHER_WEIGHTS } Effect;

/* `is_forgotten` goes by the script's arguments. */
static Effect effect_of_forgetting(Script *script, const bool *is_forgotten, uint64_t fingerprint) {
  Context *context = &script->context;
  const Description *description = &script->description;
  NameList others = {0};
  for (int i = 0; i < description->arguments.count; i++) {
    const Argument *other = &description->arguments.items[i];
    if (other->is_given && !is_forgotten[i])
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
  bool is_exhausted = !without.script && strstr(error.message, "out of memory");
  Effect effect = !without.script || hash_weights(script->graph) != hash_weights(without.script->graph) ? OTHER_WEIGHTS
                  : hash_inputs(description) != hash_inputs(&without.script->description)               ? OTHER_INPUTS
                                                                                          : SAME_PREDICTIONS;
  if (effect == SAME_PREDICTIONS) {
    is_exhausted = !ingot_try(&without.script->context, take_fingerprint, &without);
    if (without.fingerprint != fingerprint) effect = OTHER_PREDICTIONS;
  }
  ingot_script_close(without.script);
  if (is_exhausted) ingot_exhaust(context, description->file);
  return effect;
}

/* Settings that each change a weight's shape may together change none, as the number of heads and their size do. So
 * every group of the first few such settings is tried too. */
static void find_defines(void *argument) {
  enum { MOST_GROUPED = 5 };
  Script *script = argument;
  Context *context = &script->context;
  const Argument *settings = script->description.arguments.items;
  int count = script->description.arguments.count, shaping[MOST_GROUPED], shaping_count = 0;
  bool *is_forgotten = NEW(context, bool, count), *is_kept = NEW(context, bool, count);
  Prediction with = {script, 0};
  for (int i = 0; i < count; i++) {
    if (!settings[i].is_given) continue;
    if (!with.fingerprint) take_fingerprint(&with);
    is_forgotten[i] = true;
    Effect effect = effect_of_forgetting(script, is_forgotten, with.fingerprint);
    is_forgotten[i] = false;
    is_kept[i] = effect == OTHER_PREDICTIONS;
    if (effect == OTHER_WEIGHTS && shaping_count < MOST_GROUPED) shaping[shaping_count++] = i;
  }
  for (unsigned group = 1; group < 1U << shaping_count; group++) {
    for (int i = 0; i < shaping_count; i++)
      is_forgotten[shaping[i]] = group >> i & 1;
    bool is_single = !(group & (group - 1));
    if (is_single || effect_of_forgetting(script, is_forgotten, with.fingerprint) != OTHER_PREDICTIONS) continue;
    for (int i = 0; i < count; i++)
      is_kept[i] |= is_forgotten[i];
  }
  NameList defines = {0};
  for (int i = 0; i < count; i++)
    if (is_kept[i]) PUSH(context, defines, ingot_format(context, "%s=%s", settings[i].name, settings[i].text));
  script->description.provenance->defines = defines;
  script->knows_defines = true;
}

Facts ingot_script_facts(Context *context, Script *script) {
  if (!script->knows_defines && !ingot_try(&script->context, find_defines, script))
    ingot_exhaust(context, script->description.file);
  return ingot_list_facts(context, &script->description);
}
