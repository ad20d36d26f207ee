/* Finds where a NaN comes from, by running the piece again in the interpreter, on a copy of the variables. */
#include "driver/piece.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef enum { FLAW_NAN, FLAW_INFINITY, FLAW_COUNT } Flaw;

typedef struct {
  int64_t first[FLAW_COUNT]; /* the time at which it first held each, from 1; or 0 */
  bool is_seen, is_on_path;
} Sighting;

typedef struct {
  Observer observer;
  Context scratch;
  const Call *call;
  Executable *twin;
  Sighting *sightings; /* by node */
  int64_t time;
  double most_flops;
  Diagnosis *diagnosis;
  bool is_found;
} Search;

/* The interpreter has doubles, so what a float cannot hold is made the infinity that the engines have. */
static void see(Observer *observer, const Node *node, double *const *values) {
  Search *search = (Search *)observer;
  Sighting *sighting = &search->sightings[node->id];
  sighting->is_seen = true;
  search->time++;
  for (int64_t i = 0, count = node->type == TYPE_FLOAT ? ingot_size(node) : 0; i < count; i++) {
    double *value = &values[node->id][i];
    if (fabs(*value) <= FLT_MAX) continue;
    *value *= INFINITY;
    int64_t *first = &sighting->first[isnan(*value) ? FLAW_NAN : FLAW_INFINITY];
    if (!*first) *first = search->time;
  }
}

/* The earliest node with a flaw from which a chain of such nodes leads to `end`. A mask's infinities are meant, so a
 * constant, and what only passes one on, is not the maker of one. */
static const Node *find_maker(Search *search, const Node *end, Flaw flaw) {
  const NodeList *nodes = &search->call->model->graph->nodes;
  Sighting *sightings = search->sightings;
  const Node *maker = NULL;
  for (int id = 0; id <= end->id; id++)
    sightings[id].is_on_path = id == end->id;
  for (int id = end->id; id >= 0; id--) {
    const Node *node = nodes->items[id];
    int64_t time = sightings[id].first[flaw];
    if (!sightings[id].is_on_path || (node != end && sightings[id].is_seen && !time)) continue;
    bool passes_on = node->op == OP_CONSTANT || node->op == OP_DATA;
    for (int i = 0; i < node->input_count; i++) {
      int64_t before = sightings[node->inputs[i]->id].first[flaw];
      sightings[node->inputs[i]->id].is_on_path = true;
      passes_on |= before && before < time;
    }
    if (time && (flaw == FLAW_NAN || !passes_on) && (!maker || time < sightings[maker->id].first[flaw])) maker = node;
  }
  return maker;
}

static const char *describe(Search *search, const Node *node) {
  Context *context = &search->scratch;
  const Trace *trace = search->call->last->trace;
  const Origin *origin = node->origin;
  search->diagnosis->is_inherited = node->op == OP_VARIABLE;
  if (node->op == OP_VARIABLE) return ingot_format(context, "in '%s'", ((const Variable *)node->attributes.data)->name);
  for (int i = 0; i < trace->inputs.count; i++)
    if (trace->inputs.items[i].node == node)
      return trace->inputs.items[i].role == ROLE_SHARE
                 ? "on another rank"
                 : ingot_format(context, "in the %s", trace->inputs.items[i].name);
  const char *op = ingot_ops[node->op].name;
  return ingot_format(context, "at %s:%d, in %s %s of %s%s%s%s", origin->file, origin->line,
                      strchr("aeio", *op) ? "an" : "a", op, origin->gradient ? "the gradient of " : "",
                      *origin->path ? origin->path : "the model", *origin->layer ? " " : "", origin->layer);
}

static bool explain(Search *search, const Node *end) {
  const Sighting *sighting = &search->sightings[end->id];
  const Node *nan = sighting->first[FLAW_NAN] ? find_maker(search, end, FLAW_NAN) : NULL;
  const Node *infinity =
      nan || sighting->first[FLAW_INFINITY] ? find_maker(search, nan ? nan : end, FLAW_INFINITY) : NULL;
  if (!nan && !infinity) return false;
  const char *first = describe(search, nan ? nan : infinity);
  const char *cause = nan && infinity && infinity != nan ? describe(search, infinity) : NULL;
  ingot_report(&search->diagnosis->text, "the first %s is %s%s%s", nan ? "NaN" : "infinity", first,
               cause ? ", from an infinity " : "", cause ? cause : "");
  return true;
}

static void run_twin(Search *search) {
  Context *context = &search->scratch;
  const Model *model = search->call->model;
  const Piece *piece = search->call->last;
  const Trace *trace = piece->trace;
  search->twin = ingot_executable_new(model->graph, &trace, 1, ENGINE_REFERENCE, false, &context->error);
  ingot_require(context, search->twin);
  for (Region region = 0; region < model->graph->regions.count; region++) {
    ingot_section from = ingot_section_of(model, region);
    ingot_section to = {ingot_executable_table(search->twin, region), ingot_executable_memory(search->twin, region),
                        ""};
    ingot_copy_weights(context, &to, &from);
  }
  void **outputs = NEW(context, void *, trace->outputs.count);
  for (int i = 0; i < trace->outputs.count; i++)
    outputs[i] = NEW(context, float, ingot_size(trace->outputs.items[i].node));
  search->sightings = NEW(context, Sighting, model->graph->nodes.count);
  ingot_executable_observe(search->twin, &search->observer);
  for (int phase = 0; phase <= trace->last_phase; phase++)
    ingot_executable_call(search->twin, trace, phase, (const void *const *)piece->arrays, outputs, NULL, NULL);
}

static void search_piece(void *argument) {
  Search *search = argument;
  const Trace *trace = search->call->last->trace;
  if (ingot_trace_flops(search->call->model->graph, trace) > search->most_flops) return;
  run_twin(search);
  for (int i = 0; i < trace->outputs.count && !search->is_found; i++)
    search->is_found = trace->outputs.items[i].role == ROLE_LOSS && explain(search, trace->outputs.items[i].node);
  for (int i = 0; i < trace->guards.count && !search->is_found; i++)
    search->is_found = trace->guards.items[i].subject && explain(search, trace->guards.items[i].subject);
  for (int i = 0; i < trace->updates.count && !search->is_found; i++)
    search->is_found = explain(search, trace->updates.items[i].value);
}

bool ingot_diagnose(const Call *call, double most_flops, Diagnosis *diagnosis) {
  Search search = {.observer = {see}, .call = call, .most_flops = most_flops, .diagnosis = diagnosis};
  Context *graph_context = call->model->graph->context, *outer = graph_context->outer;
  graph_context->outer = &search.scratch;
  ingot_try(&search.scratch, search_piece, &search);
  graph_context->outer = outer;
  ingot_executable_free(search.twin);
  ingot_context_free(&search.scratch);
  return search.is_found;
}
