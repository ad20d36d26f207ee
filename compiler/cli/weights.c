/* The weights that --weights and --weight-type ask for. */
#include "cli/weights.h"

#include "cli/inherited.h"
#include "cli/ports.h"
#include "ingot_internal.h"
#include "script/names.h"

#include <string.h>

ingot_section ingot_job_weights(Job *job) {
  return (ingot_section){ingot_executable_table(job->executable, REGION_PARAMS),
                         ingot_executable_memory(job->executable, REGION_PARAMS), ""};
}

/* The name of the first of the model's weights that matches one of the patterns, or NULL. */
static const char *find_matching(Job *job, const char *const *patterns, int count) {
  const Graph *graph = ingot_script_graph(job->script);
  for (int id = 0; id < graph->variables.count; id++)
    for (int i = 0; graph->variables.items[id]->region == REGION_PARAMS && i < count; i++)
      if (ingot_text_matches(patterns[i], graph->variables.items[id]->name)) return graph->variables.items[id]->name;
  return NULL;
}

bool ingot_job_loads_in_part(Job *job) {
  const ingot_load_options *load = &job->description->load;
  return find_matching(job, load->ignore, load->ignore_count) ||
         find_matching(job, load->optional, load->optional_count);
}

ingot_storage ingot_job_weight_type(const Job *job) {
  const char *name = job->options.weight_type;
  return !name ? INGOT_F32 : !strcmp(name, "bf16") ? INGOT_BF16 : !strcmp(name, "f16") ? INGOT_F16 : INGOT_I8;
}

static void free_executable(void *executable) {
  ingot_executable_free(executable);
}

static bool is_loaded(const Job *job, const char *name) {
  const ingot_load_options *load = &job->description->load;
  for (int i = 0; i < load->ignore_count; i++)
    if (ingot_text_matches(load->ignore[i], name)) return false;
  return job->options.weights;
}

/* The first weight that the command would have to draw at random, or NULL. */
static const char *find_random_weight(Job *job) {
  Graph *graph = ingot_script_graph(job->script);
  const Trace *init = ingot_job_trace(job, ENTRY_INIT, 0);
  NodeList nodes = ingot_trace_nodes(graph, init);
  bool *is_random = NEW(job->context, bool, graph->nodes.count);
  is_random[init->inputs.items[0].node->id] = true;
  for (int n = 0; n < nodes.count; n++)
    for (int i = 0; i < nodes.items[n]->input_count; i++)
      is_random[nodes.items[n]->id] |= is_random[nodes.items[n]->inputs[i]->id];
  for (int i = 0; i < init->updates.count; i++) {
    const Update *update = &init->updates.items[i];
    if (is_random[update->value->id] && !is_loaded(job, update->variable->name)) return update->variable->name;
  }
  return NULL;
}

void ingot_job_require_weights(Job *job) {
  if (job->options.has_seed || (job->options.weights && !ingot_job_loads_in_part(job))) return;
  const char *random = find_random_weight(job);
  if (random && job->options.weights)
    ingot_fail(job->context, "%s: '%s' is in load.ignore, so it would be random; for a new head, use load.optional",
               job->description->file, random);
  if (random)
    ingot_job_misuse(job, "--weights FILE is missing, so '%s' would be random; if that is meant, give --seed", random);
}

ingot_section ingot_job_full_weights(Job *job) {
  Options options = job->options;
  job->options.weight_type = NULL;
  job->options.profile = false;
  job->options.threads = 1;
  job->options.engine = options.weights && !ingot_job_loads_in_part(job)
                            ? "reference"
                            : "auto"; /* to load a file, nothing need be compiled */
  const Trace *trace = ingot_job_trace(job, ENTRY_PREDICT, job->description->batch);
  ingot_job_start(job, &trace, 1, 0);
  ingot_section weights = ingot_job_weights(job);
  ingot_job_defer(job, free_executable, job->executable);
  job->executable = NULL;
  job->options = options;
  return weights;
}

/* A tensor that stays as it was drawn is meant for training and ruins any other result, so the user is told. A load
 * that does not fit changes nothing, so the strict one goes first. */
static void load_and_report(Job *job, const ingot_section *weights, const ingot_load_options *load) {
  const char *path = job->options.weights;
  ingot_load_options strict = *load;
  strict.optional_count = 0;
  ingot_status status = ingot_load_file(path, weights, 1, &strict, &job->error);
  if (status == INGOT_ERROR_MISMATCH && load->optional_count) {
    ingot_error misfit = job->error;
    status = ingot_load_file(path, weights, 1, load, &job->error);
    if (!status) fprintf(stderr, "%s; as load.optional allows, it starts untrained\n", misfit.message);
  }
  ingot_job_require(job, status == INGOT_OK);
}

/* Training may start from weights that lack statistics, such as PyTorch's, because it fits them. */
void ingot_job_load_weights(Job *job, const ingot_section *weights, bool trains) {
  ingot_load_options load = job->description->load;
  load.seed = (uint32_t)job->options.seed;
  TextList ignore = {0};
  for (int i = 0; i < load.ignore_count; i++)
    PUSH(job->context, ignore, load.ignore[i]);
  for (int port = 0; trains && port < job->description->inputs.count + job->description->targets.count; port++) {
    const char *field = ingot_field_name(job->context, job->description, port);
    if (ingot_port_field(job->description, port)->standardize && !ingot_inherits_statistics(job, port))
      PUSH(job->context, ignore, ingot_format(job->context, INGOT_STATISTICS_PREFIX "%s.*", field));
  }
  load.ignore = ignore.items;
  load.ignore_count = ignore.count;
  load_and_report(job, weights, &load);
}
