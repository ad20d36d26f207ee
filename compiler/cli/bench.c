/* `ingot bench`: the median time of one call on a batch, or on some steps of a stream, of random data. */
#include "base/clock.h"
#include "cli/profile.h"
#include "data/output.h"
#include "data/ranges.h"
#include "train/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_SAMPLES = 5, DEFAULT_STEPS = 64, NOISE_CALLS = 16 };

/* A sample is a group of calls that takes about this long, or one call, so that reading the clock does not count. */
static const double SAMPLE_SECONDS = 50e-6;

typedef struct {
  Job *job;
  Call *call, *reset; /* the second for a stream with a capacity */
  void **inputs, **targets, **outputs;
  int64_t rows; /* in a call: the batch, or a stream's steps */
} Bench;

/* Inputs are uniform in [-1, 1). Targets are in [0, 1), which every loss takes. Integers of no known range are 0. */
static void draw_inputs(const Bench *bench) {
  const Entry *entry = bench->call->entry;
  uint64_t state = (uint64_t)bench->job->options.seed;
  for (int port = 0; port < ingot_array_count(entry); port++) {
    const Field *field = ingot_field_at(entry, port);
    void *values = field->role == ROLE_TARGET ? bench->targets[port - entry->inputs.count] : bench->inputs[port];
    int64_t limit = ingot_port_range(bench->job->model->graph, entry, ingot_call_trace(bench->call), port).limit;
    if (ingot_is_narrow(field->storage) && (!limit || limit > ingot_element_types[field->storage].most))
      limit = ingot_element_types[field->storage].most;
    for (int64_t i = 0; i < bench->rows * ingot_shape_size(&field->row); i++) {
      uint64_t bits = ingot_next_random(&state);
      float fraction = (float)(bits >> 40) * 0x1p-24f;
      if (field->type == TYPE_INT)
        ingot_write_element(values, field->storage, i, limit ? (double)(bits % (uint64_t)limit) : 0);
      else
        ((float *)values)[i] = field->role == ROLE_TARGET ? fraction : 2 * fraction - 1;
    }
  }
}

/* A stream with a cache starts again whenever that is full, so its calls meet every length of context. */
static void call_once(const Bench *bench) {
  Context *context = bench->job->context;
  Call *call = bench->call;
  if (bench->reset && ingot_position(call) + bench->rows > call->entry->capacity)
    ingot_call(bench->reset, NULL, NULL, NULL, 0, NULL);
  ingot_status status = ingot_call(call, (const void *const *)bench->inputs, (const void *const *)bench->targets,
                                   bench->outputs, bench->rows, &context->error);
  if (status == INGOT_ERROR_NOT_FINITE)
    ingot_fail(context, "%s: on random rows the loss is not finite, so the step skips its update and cannot be timed",
               bench->job->description->file);
  ingot_require_ok(context, status);
}

/* The mean seconds of a call. */
static double time_calls(const Bench *bench, int64_t calls) {
  double started = ingot_seconds();
  for (int64_t i = 0; i < calls; i++)
    call_once(bench);
  return (ingot_seconds() - started) / (double)calls;
}

/* Returns the number of calls for one sample. */
static int64_t warm_up(const Bench *bench, double seconds) {
  int64_t group = 1;
  double end = ingot_seconds() + seconds;
  for (bool too_short = true; too_short || ingot_seconds() < end;) {
    too_short = time_calls(bench, group) * (double)group < SAMPLE_SECONDS;
    if (too_short) group *= 2;
  }
  return group;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static const double ENDLESS_CALLS = 1e15; /* `auto` then takes the fastest engine */

static const Entry *choose_entry(Job *job) {
  const char *mode = job->options.mode;
  if (!mode) return ingot_job_choose(job, PURPOSE_ANY);
  if (strcmp(mode, "stream") != 0)
    return ingot_job_choose(job, strcmp(mode, "train") != 0 ? PURPOSE_PREDICT : PURPOSE_TRAIN);
  const Entry *entry = ingot_job_choose(job, PURPOSE_STREAM);
  return entry->stream ? entry->stream : entry;
}

static Bench start(Job *job, const Entry *entry) {
  const Options *options = &job->options;
  Model *model = job->model;
  bool streams = entry->drive == DRIVE_STEPS;
  if (!streams && (options->silence || options->steps != NOT_GIVEN))
    ingot_misuse(job->context, "--steps and --silence are for --mode stream");
  if (entry->structs[STRUCT_TRAINER] && options->weight_type)
    ingot_misuse(job->context, "--weight-type is for inference only");
  Bench bench = {job, .rows = !streams ? entry->rows : options->steps == NOT_GIVEN ? DEFAULT_STEPS : options->steps};
  if (!bench.rows) ingot_misuse(job->context, "--steps must be at least 1");
  if (streams && options->steps == NOT_GIVEN) bench.rows = ingot_round_up(bench.rows, entry->pace.hop);
  bench.call = streams ? ingot_prepare_any(model, entry, bench.rows) : ingot_prepare(model, entry, bench.rows);
  if (entry->capacity) bench.reset = ingot_prepare(model, entry->reset, 0);
  bench.inputs = ingot_new_arrays(job->context, &entry->inputs, bench.rows);
  bench.targets = ingot_new_arrays(job->context, &entry->targets, bench.rows);
  int64_t output_rows = bench.rows;
  for (int i = 0; i < entry->outputs.count; i++)
    output_rows = ingot_max(output_rows, ingot_field_steps(entry, &entry->outputs.items[i], bench.rows));
  bench.outputs = ingot_new_arrays(job->context, &entry->outputs, output_rows);
  draw_inputs(&bench);
  ingot_start(model, ENDLESS_CALLS * ingot_call_flops(bench.call, bench.rows));
  ingot_job_report_misfit(job);
  if (!options->silence) return bench;
  time_calls(&bench, NOISE_CALLS);
  bench.inputs = ingot_new_arrays(job->context, &entry->inputs, bench.rows);
  return bench;
}

void ingot_command_bench(Job *job) {
  const Options *options = &job->options;
  if (!options->mode && !options->entry)
    ingot_misuse(job->context, "--mode train, predict or stream, or --entry NAME, is missing");
  if (options->profile && !strcmp(options->engine, "reference"))
    ingot_misuse(job->context, "--profile needs the jit or native engine");
  ingot_job_open(job);
  Bench bench = start(job, choose_entry(job));
  const char *unit = bench.call->entry->drive == DRIVE_STEPS ? "steps" : "batch";
  const char *mode = options->mode ? options->mode : options->entry;

  int64_t group = warm_up(&bench, options->seconds / 5);
  LIST(double) samples = {0};
  for (double end = ingot_seconds() + options->seconds; samples.count < FEWEST_SAMPLES || ingot_seconds() < end;)
    PUSH(job->context, samples, 1e6 * time_calls(&bench, group));
  qsort(samples.items, (size_t)samples.count, sizeof *samples.items, by_value);
  double median = (samples.items[(samples.count - 1) / 2] + samples.items[samples.count / 2]) / 2;

  double flops = ingot_call_flops(bench.call, bench.rows);
  int64_t calls = group * samples.count;
  const char *engine = ingot_engine_name(job->model->engine);
  int64_t arena_bytes, live_bytes;
  ingot_executable_arena(job->model->executable, &arena_bytes, &live_bytes);
  if (options->profile) ingot_print_profile(job, median);
  const Result results[] = {{"median_us", median, false, NULL},
                            {"min_us", samples.items[0], false, NULL},
                            {"flops", flops, true, NULL},
                            {"calls", (double)calls, true, NULL},
                            {"arena_bytes", (double)arena_bytes, true, NULL},
                            {"live_bytes", (double)live_bytes, true, NULL},
                            {"mode", 0, false, mode},
                            {"engine", 0, false, engine},
                            {unit, (double)bench.rows, true, NULL},
                            {"threads", job->model->threads, true, NULL}};
  Text line = {.context = job->context};
  ingot_append_record(&line, job->description->file, results, COUNT_OF(results));
  if (options->json)
    ingot_print(job->context, line.bytes, line.size);
  else
    printf("%s: %.2f us, %.3g GFLOP/s (median of %" PRId64 " calls; %s %" PRId64 ", %s engine, %d thread%s)\n", mode,
           median, flops / median / 1e3, calls, unit, bench.rows, engine, job->model->threads,
           job->model->threads == 1 ? "" : "s");
}
