/* `ingot bench`: the median time of one call on a batch, or on some steps of a stream, of random data. */
#include "base/clock.h"
#include "cli/dataset.h"
#include "cli/ports.h"
#include "cli/profile.h"
#include "cli/record.h"
#include "engine/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_SAMPLES = 5, DEFAULT_STEPS = 64, NOISE_CALLS = 16 };

/* A sample is a group of calls that takes about this long, or one call, so that reading the clock does not count. */
static const double SAMPLE_SECONDS = 50e-6;

typedef struct {
  Job *job;
  const Trace *trace;
  const void **inputs;
  void **outputs;
  Stream stream; /* of no traces in the other modes */
  int64_t rows;  /* in a call: the batch, or a stream's steps */
  double flops;
} Bench;

/* Inputs are uniform in [-1, 1). Targets are in [0, 1), which every loss takes. Integers of no known range are 0. */
static void *random_values(Job *job, const Trace *trace, int port, int64_t rows, uint64_t *state) {
  const Node *node = trace->inputs.items[port].node;
  int64_t count = ingot_size(node) / trace->rows * rows, limit = ingot_max(1, ingot_port_range(job, trace, port).limit);
  void *values = ingot_job_values(job, count);
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = ingot_next_random(state);
    float fraction = (float)(bits >> 40) * 0x1p-24f;
    if (node->type == TYPE_INT)
      ((int32_t *)values)[i] = (int32_t)(bits % (uint64_t)limit);
    else
      ((float *)values)[i] = port < job->description->inputs.count ? 2 * fraction - 1 : fraction;
  }
  return values;
}

/* A stream with a cache starts again whenever that is full, so its calls meet every length of context. */
static void feed_stream(const Bench *bench) {
  Job *job = bench->job;
  if (bench->stream.capacity && ingot_stream_position(job->executable) + bench->rows > bench->stream.capacity)
    ingot_stream_reset(job->executable);
  if (ingot_stream_feed(&bench->stream, job->executable, bench->inputs, bench->outputs, bench->rows, job->pool,
                        &job->error))
    ingot_fail(job->context, "%s: %s", job->description->file, job->error.message);
}

/* The mean seconds of a call. */
static double time_calls(const Bench *bench, int64_t calls) {
  double started = ingot_seconds();
  for (int64_t i = 0; i < calls; i++) {
    if (bench->stream.count)
      feed_stream(bench);
    else
      ingot_job_call(bench->job, bench->trace, bench->inputs, bench->outputs);
  }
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

static void draw_inputs(Bench *bench) {
  uint64_t state = (uint64_t)bench->job->options.seed;
  bench->inputs = NEW(bench->job->context, const void *, bench->trace->inputs.count);
  for (int i = 0; i < bench->trace->inputs.count; i++)
    bench->inputs[i] = random_values(bench->job, bench->trace, i, bench->rows, &state);
}

static Bench start_batch(Job *job, bool trains) {
  if (trains) ingot_job_require_training(job);
  const Trace *trace = ingot_job_trace(job, trains ? ENTRY_TRAIN : ENTRY_PREDICT, job->description->batch);
  Bench bench = {job, trace, .outputs = ingot_job_outputs(job, trace), .rows = trace->rows};
  bench.flops = ingot_job_flops(job, trace);
  draw_inputs(&bench);
  ingot_job_start(job, &trace, 1, ENDLESS_CALLS);
  return bench;
}

static Bench start_stream(Job *job) {
  Bench bench = {job, .rows = job->options.steps == NOT_GIVEN ? DEFAULT_STEPS : job->options.steps};
  if (!bench.rows) ingot_job_misuse(job, "--steps must be at least 1");
  ingot_job_require(job, ingot_stream_open(&bench.stream, job->script, ENTRY_STREAM, bench.rows, &job->error));
  const Trace *step = bench.trace = bench.stream.traces[0];
  bench.flops = ingot_stream_flops(&bench.stream, ingot_script_graph(job->script), bench.rows);
  bench.outputs = NEW(job->context, void *, step->outputs.count);
  for (int i = 0; i < step->outputs.count; i++)
    bench.outputs[i] = ingot_job_values(job, bench.rows * ingot_size(step->outputs.items[i].node));
  draw_inputs(&bench);
  ingot_job_start(job, bench.stream.traces, bench.stream.count, ENDLESS_CALLS);
  if (!job->options.silence) return bench;
  time_calls(&bench, NOISE_CALLS);
  for (int i = 0; i < step->inputs.count; i++)
    bench.inputs[i] = ingot_job_values(job, bench.rows * ingot_size(step->inputs.items[i].node));
  return bench;
}

void ingot_command_bench(Job *job) {
  const Options *options = &job->options;
  if (!options->mode) ingot_job_misuse(job, "--mode train, predict or stream is missing");
  if (options->profile && !strcmp(options->engine, "reference"))
    ingot_job_misuse(job, "--profile needs the jit or native engine");
  bool streams = !strcmp(options->mode, "stream");
  if (!streams && (options->silence || options->steps != NOT_GIVEN))
    ingot_job_misuse(job, "--steps and --silence are for --mode stream");
  ingot_job_open_script(job);
  Bench bench = streams ? start_stream(job) : start_batch(job, !strcmp(options->mode, "train"));
  const char *unit = streams ? "steps" : "batch";

  int64_t group = warm_up(&bench, options->seconds / 5);
  LIST(double) samples = {0};
  for (double end = ingot_seconds() + options->seconds; samples.count < FEWEST_SAMPLES || ingot_seconds() < end;)
    PUSH(job->context, samples, 1e6 * time_calls(&bench, group));
  qsort(samples.items, (size_t)samples.count, sizeof *samples.items, by_value);
  double median = (samples.items[(samples.count - 1) / 2] + samples.items[samples.count / 2]) / 2;

  double flops = bench.flops;
  int64_t calls = group * samples.count;
  const char *engine = ingot_engine_name(job->engine);
  int64_t arena_bytes, live_bytes;
  ingot_executable_arena(job->executable, &arena_bytes, &live_bytes);
  if (options->profile) ingot_print_profile(job, median);
  const Result results[] = {{"median_us", median, false, NULL},
                            {"min_us", samples.items[0], false, NULL},
                            {"flops", flops, true, NULL},
                            {"calls", (double)calls, true, NULL},
                            {"arena_bytes", (double)arena_bytes, true, NULL},
                            {"live_bytes", (double)live_bytes, true, NULL},
                            {"mode", 0, false, options->mode},
                            {"engine", 0, false, engine},
                            {unit, (double)bench.rows, true, NULL},
                            {"threads", job->threads, true, NULL}};
  if (options->json)
    ingot_print_record(job, results, COUNT_OF(results));
  else
    printf("%s: %.2f us, %.3g GFLOP/s (median of %" PRId64 " calls; %s %" PRId64 ", %s engine, %d thread%s)\n",
           options->mode, median, flops / median / 1e3, calls, unit, bench.rows, engine, job->threads,
           job->threads == 1 ? "" : "s");
}
