/* What the commands share: opening the script, and making a model of it that is ready to call. */
#include "cli/job.h"

#include "cli/inherited.h"
#include "cli/published.h"
#include "cli/watchdog.h"
#include "cli/weights.h"

#include <string.h>

void ingot_job_misuse(Job *job, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = ingot_vformat(job->context, format, arguments);
  va_end(arguments);
  job->failure_status = EXIT_USAGE;
  ingot_fail(job->context, "%s", message);
}

void ingot_job_require(Job *job, bool succeeded) {
  if (!succeeded) ingot_fail(job->context, "%s", job->error.message);
}

void ingot_job_defer(Job *job, void (*release)(void *resource), void *resource) {
  PUSH(job->context, job->cleanups, (Cleanup){release, resource});
}

void ingot_job_open_script(Job *job) {
  const Options *options = &job->options;
  bool predicts = options->command & (COMMAND_RUN | COMMAND_EVAL | COMMAND_GENERATE);
  ScriptOptions script_options = {.defines = options->defines.items,
                                  .define_count = options->defines.count,
                                  .name = options->name,
                                  .batch = options->batch == NOT_GIVEN ? 0 : options->batch,
                                  .seed = (uint32_t)options->seed,
                                  .inference = predicts || options->inference || options->weight_type,
                                  .timeout = options->script_timeout,
                                  .watchdog = ingot_watchdog(job->context, options->script, options->script_timeout)};
  ingot_job_find_published(job, &script_options);
  job->script = ingot_script_open(options->script, &script_options, &job->error);
  ingot_job_require(job, job->script);
  ingot_script_graph(job->script)->context->outer = job->context;
  job->description = ingot_script_description(job->script);
  ingot_job_require_one_config(job, &script_options);
  ingot_inherit_names(job);
}

void ingot_job_take_sound(Job *job, const char *path, int rate) {
  Provenance *provenance = job->description->provenance;
  if (rate && provenance->sample_rate && rate != provenance->sample_rate)
    ingot_fail(job->context, "%s: its sample rate is %d Hz, but the model is trained at %d Hz; resample it", path, rate,
               provenance->sample_rate);
  if (rate) provenance->sample_rate = rate;
}

const char *ingot_job_loss_example(const Job *job) {
  return ingot_is_onnx(job->description->file) ? "-D loss=mse" : "loss = nn.mse()";
}

void ingot_job_require_training(Job *job) {
  const Description *description = job->description;
  if (job->options.weight_type) ingot_job_misuse(job, "--weight-type is for inference only");
  if (!description->has_loss)
    ingot_fail(job->context, "%s: the model has no loss, so it cannot be trained; add one such as %s",
               description->file, ingot_job_loss_example(job));
  if (!description->has_optimizer)
    ingot_fail(job->context, "%s: the model has no optimizer; add one such as optimizer = nn.adam()",
               description->file);
}

const Trace *ingot_job_trace(Job *job, EntryKind kind, int64_t rows) {
  const Trace *trace = ingot_script_trace(job->script, kind, rows, &job->error);
  ingot_job_require(job, trace);
  return trace;
}

double ingot_job_flops(Job *job, const Trace *trace) {
  return ingot_trace_flops(ingot_script_graph(job->script), trace);
}

static Engine choose_engine(const char *name, double flops) {
  const Engine engines[] = {ENGINE_JIT, ENGINE_NATIVE, ENGINE_REFERENCE};
  for (int i = 0; i < COUNT_OF(engines); i++)
    if (!strcmp(name, ingot_engine_name(engines[i]))) return engines[i];
  return ingot_engine_choose(flops);
}

static void start_threads(Job *job) {
  job->threads = job->options.threads == NOT_GIVEN ? ingot_cores() : (int)job->options.threads;
  if (job->engine == ENGINE_REFERENCE) job->threads = 1;
  if (job->threads == 1) return;
  job->pool = ingot_pool_new(job->threads);
  if (!job->pool)
    ingot_fail(job->context, "ingot: cannot start %d threads; ask for fewer with --threads", job->threads);
}

void ingot_job_start(Job *job, const Trace *const *traces, int count, double calls) {
  const Options *options = &job->options;
  LIST(const Trace *) all = {0};
  for (int i = 0; i < count; i++)
    if (traces[i]) PUSH(job->context, all, traces[i]);
  if (!all.count) return;
  if (options->command & (COMMAND_RUN | COMMAND_EVAL | COMMAND_GENERATE)) ingot_job_require_weights(job);
  int first_initialiser = all.count;
  /* Small weights cannot be initialised where they are, so fresh ones are drawn in full and copied. */
  bool initialises = !options->weights || ingot_job_loads_in_part(job);
  ingot_section fresh = options->weight_type && initialises ? ingot_job_full_weights(job) : (ingot_section){0};
  ingot_narrow_weights(ingot_script_graph(job->script), ingot_job_weight_type(job));
  if (initialises && !fresh.memory) PUSH(job->context, all, ingot_job_trace(job, ENTRY_INIT, 0));
  if (all.items[0]->kind == ENTRY_TRAIN || all.items[0]->kind == ENTRY_GRADIENT)
    PUSH(job->context, all, ingot_job_trace(job, ENTRY_TRAINER_INIT, 0));

  job->engine = choose_engine(options->engine, calls * ingot_job_flops(job, all.items[0]));
  job->executable = (options->profile ? ingot_executable_new_profiled : ingot_executable_new)(
      ingot_script_graph(job->script), all.items, all.count, job->engine, &job->error);
  ingot_job_require(job, job->executable);
  start_threads(job);

  ingot_section weights = ingot_job_weights(job);
  if (fresh.memory) ingot_copy_weights(job->context, &weights, &fresh);
  if (initialises && !fresh.memory) ingot_executable_write_contents(job->executable);
  uint32_t seed = (uint32_t)options->seed;
  for (int i = first_initialiser; i < all.count; i++)
    ingot_job_call(job, all.items[i], (const void *[]){&seed}, NULL);
  if (options->weights && !fresh.memory && !options->resume) /* a checkpoint has every weight */
    ingot_job_load_weights(job, &weights, all.items[all.count - 1]->kind == ENTRY_TRAINER_INIT);
}

void **ingot_job_outputs(Job *job, const Trace *trace) {
  void **outputs = NEW(job->context, void *, trace->outputs.count);
  for (int i = 0; i < trace->outputs.count; i++)
    outputs[i] = ingot_job_values(job, ingot_size(trace->outputs.items[i].node));
  return outputs;
}

void *ingot_job_values(Job *job, int64_t count) {
  char *bytes = NEW(job->context, char, 4 * count + INGOT_ALIGNMENT);
  return bytes + INGOT_ALIGNMENT - (uintptr_t)bytes % INGOT_ALIGNMENT;
}

void ingot_job_call(Job *job, const Trace *trace, const void *const *inputs, void *const *outputs) {
  if (ingot_executable_call(job->executable, trace, inputs, outputs, job->pool, &job->error) != INGOT_OK)
    ingot_fail(job->context, "%s: %s", job->description->file, job->error.message);
}

void ingot_job_close(Job *job) {
  for (int i = job->cleanups.count - 1; i >= 0; i--)
    job->cleanups.items[i].release(job->cleanups.items[i].resource);
  ingot_pool_free(job->pool);
  if (job->executable) ingot_executable_free(job->executable);
  if (job->script) ingot_script_close(job->script);
}
