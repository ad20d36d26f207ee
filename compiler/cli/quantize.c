/* `ingot quantize`: runs some rows to find the range of each layer's input, runs them again to find what rounding to
 * that range costs, and saves the weights with the scales of the layers that bear it. */
#include "base/map.h"
#include "base/text.h"
#include "cli/files.h"
#include "graph/quantize_layers.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A layer stays in float if quantizing it changes its results by more than this share of their root mean square. */
static const double MOST_ERROR = 0.05;

/* A layer or a port. */
typedef struct {
  const char *name;
  bool is_port;
  double values[PROBE_SIZE]; /* over all rows */
} Finding;

typedef struct {
  Context *context;
  LIST(Finding *) findings;
  Map by_key;
} Calibration;

static void take_probe(void *argument, const Port *port, const void *elements) {
  Calibration *calibration = argument;
  const float *values = elements;
  Finding **slot = (Finding **)ingot_map_at(calibration->context, &calibration->by_key, port->key);
  if (!*slot) {
    *slot = NEW(calibration->context, Finding, 1);
    **slot = (Finding){.name = strchr(port->key, ' ') + 1, .is_port = *port->key == 'p'};
    PUSH(calibration->context, calibration->findings, *slot);
  }
  double *totals = (*slot)->values;
  if (!isfinite(values[PROBE_LEAST]) || !isfinite(values[PROBE_MOST])) totals[PROBE_MOST] = INFINITY;
  totals[PROBE_LEAST] = fmin(totals[PROBE_LEAST], values[PROBE_LEAST]);
  totals[PROBE_MOST] = fmax(totals[PROBE_MOST], values[PROBE_MOST]);
  totals[PROBE_OBSTACLE] = values[PROBE_OBSTACLE];
  totals[PROBE_SIGNAL] += values[PROBE_SIGNAL];
  totals[PROBE_NOISE] += values[PROBE_NOISE];
}

static double error_of(const Finding *layer) {
  return layer->values[PROBE_NOISE] == 0 ? 0 : sqrt(layer->values[PROBE_NOISE] / layer->values[PROBE_SIGNAL]);
}

/* NULL if it is to be quantized. */
static const char *reason_for_floats(const Finding *finding) {
  if (finding->values[PROBE_OBSTACLE] == OBSTACLE_SCAN) return "it is inside a scan";
  if (finding->values[PROBE_OBSTACLE] == OBSTACLE_COMPUTED) return "its weights are computed";
  if (finding->values[PROBE_MOST] - finding->values[PROBE_LEAST] < 1e-30) return "its input was always 0";
  if (finding->values[PROBE_MOST] - finding->values[PROBE_LEAST] > 1e30) return "its input was not finite";
  return error_of(finding) <= MOST_ERROR ? NULL : "its error is too large";
}

/* The range, which has 0 in it, goes onto all the values of an int8. An input that may be pixels keeps them whole. */
static json_t *scale_of(const Finding *finding) {
  double least = finding->values[PROBE_LEAST], most = finding->values[PROBE_MOST];
  if (finding->is_port && least == 0 && most > INT8_MAX && most <= UINT8_MAX) most = UINT8_MAX;
  double scale = (float)((most - least) / UINT8_MAX);
  return json_pack("{s:s, s:f, s:i}", "name", finding->name, "scale", scale, "zero_point",
                   INT8_MIN - (int)rint(least / scale));
}

static const char *write_plan(const Calibration *calibration, const char *entry) {
  json_t *plan = json_pack("{s:s, s:[], s:[]}", "entry", entry, "layers", "ports");
  bool is_whole = plan;
  for (int i = 0; is_whole && i < calibration->findings.count; i++) {
    const Finding *finding = calibration->findings.items[i];
    if (!reason_for_floats(finding))
      is_whole =
          !json_array_append_new(json_object_get(plan, finding->is_port ? "ports" : "layers"), scale_of(finding));
  }
  char *text = is_whole ? json_dumps(plan, JSON_COMPACT | JSON_REAL_PRECISION(9)) : NULL;
  json_decref(plan);
  ingot_defer(calibration->context, free, text);
  if (!text) ingot_fail(calibration->context, "ingot: out of memory");
  return text;
}

/* The rows are read once, for the first of the models. */
static void run_rows(Job *job, const char *plan, const Dataset *dataset, Calibration *calibration) {
  ModelOptions options = job->model->options;
  options.script.calibrates = options.script.quiet = true;
  options.quantization = plan;
  Model *model = ingot_open(job->context, &options);
  model->print = take_probe;
  model->print_argument = calibration;
  Call *call = ingot_prepare_batches(model, ingot_find_entry(model->description, job->entry->name), dataset);
  ingot_start(model, ingot_call_flops(call, dataset->rows));
  void **outputs = ingot_new_arrays(job->context, &job->entry->outputs, dataset->batch_rows);
  for (int64_t batch = 0; batch < dataset->batch_count; batch++)
    ingot_feed(call, dataset, batch * dataset->batch_rows, ingot_rows_of_batch(dataset, batch), outputs);
}

static int count_layers(const Calibration *calibration, bool quantized) {
  int count = 0;
  for (int i = 0; i < calibration->findings.count; i++)
    count +=
        !calibration->findings.items[i]->is_port && !(quantized && reason_for_floats(calibration->findings.items[i]));
  return count;
}

static void print_layers(const Calibration *calibration) {
  int width = (int)strlen("layer");
  for (int i = 0; i < calibration->findings.count; i++)
    if (!calibration->findings.items[i]->is_port)
      width = (int)ingot_max(width, (int64_t)strlen(calibration->findings.items[i]->name));
  printf("%-*s  %23s  %7s\n", width, "layer", "input", "error");
  for (int i = 0; i < calibration->findings.count; i++) {
    const Finding *layer = calibration->findings.items[i];
    const char *reason = reason_for_floats(layer), *range = "-", *error = "-";
    if (layer->is_port) continue;
    if (layer->values[PROBE_OBSTACLE] == OBSTACLE_NONE)
      range = ingot_format(calibration->context, "%.4g to %.4g", layer->values[PROBE_LEAST], layer->values[PROBE_MOST]);
    if (layer->values[PROBE_SIGNAL] > 0) error = ingot_format(calibration->context, "%.2f%%", 100 * error_of(layer));
    printf("%-*s  %23s  %7s  %s%s\n", width, layer->name, range, error, reason ? "float: " : "int8",
           reason ? reason : "");
  }
}

void ingot_command_quantize(Job *job) {
  Context *context = job->context;
  const char *path = job->options.save;
  if (!path) ingot_misuse(context, "--save FILE is missing");
  ingot_job_open(job);
  const char *entry = ingot_job_choose(job, PURPOSE_PREDICT)->name;
  ingot_job_require_weights(job);
  ingot_check_writable(job, path, true);
  Saved saved = ingot_starting_weights(job);
  ingot_check_replaceable(job, path, saved);
  Dataset dataset = ingot_open_rows(job->model, &job->reader);
  if (!dataset.rows) ingot_fail(context, "%s: it has no rows", dataset.arrays[0].name);

  Calibration calibration = {.context = context};
  for (int pass = 0; pass < 2; pass++)
    run_rows(job, write_plan(&calibration, entry), &dataset, &calibration);
  if (!count_layers(&calibration, false))
    ingot_fail(context, "%s: it has no layer with float weights to quantize", job->description->file);
  print_layers(&calibration);
  if (!count_layers(&calibration, true)) ingot_fail(context, "%s: no layer can be quantized", job->description->file);

  ingot_section weights = ingot_full_weights(job->model);
  job->description->provenance->quantization = write_plan(&calibration, entry);
  Facts facts = ingot_script_facts(context, job->model->script);
  ingot_keep_names(context, &facts, job->description, job->model->options.weights);
  if (saved == SAVED_INITIAL_WEIGHTS) ingot_mark_initial(context, &facts);
  ingot_save_options options = ingot_save_options_of(&facts, &job->description->load);
  ingot_require_ok(context, ingot_save_sections(path, &weights, 1, &options, &context->error));
  printf("%s: %d of %d layers are int8, from %" PRId64 " rows\n", path, count_layers(&calibration, true),
         count_layers(&calibration, false), dataset.rows);
}
