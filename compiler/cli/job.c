/* What the commands share: from their options to a model and one of its entries. */
#include "cli/job.h"

#include "base/path.h"
#include "cli/watchdog.h"
#include "data/peek.h"

#include <inttypes.h>
#include <string.h>

enum { PRINTED_VALUES = 24 };

static void print_values(void *argument, const Port *port, const void *values) {
  (void)argument;
  const Node *node = port->node;
  int64_t count = ingot_size(node);
  fprintf(stderr, "%s [", port->key);
  for (int axis = 0; axis < node->shape.rank; axis++)
    fprintf(stderr, "%s%" PRId64, axis ? ", " : "", node->shape.extent[axis]);
  fputs("]:", stderr);
  for (int64_t i = 0; i < count; i++) {
    if (count > PRINTED_VALUES && i == PRINTED_VALUES / 2) {
      fputs(" ...", stderr);
      i = count - PRINTED_VALUES / 2;
    }
    if (node->type == TYPE_FLOAT)
      fprintf(stderr, " %g", ((const float *)values)[i]);
    else
      fprintf(stderr, " %" PRId32, (int32_t)ingot_read_element(values, node->storage, i));
  }
  fputc('\n', stderr);
}

static ingot_storage weight_type(const char *name) {
  return !name ? INGOT_F32 : !strcmp(name, "bf16") ? INGOT_BF16 : !strcmp(name, "f16") ? INGOT_F16 : INGOT_I8;
}

typedef struct {
  const NameList *inputs;
  Context *context;
  ArrayQuery *query;
  Array file, array;
  bool is_found;
} Peek;

static void peek_at_array(void *argument) {
  Peek *peek = argument;
  ArrayQuery *query = peek->query;
  peek->is_found =
      ingot_peek(peek->context, peek->inputs, query->name, query->key, query->is_only, &peek->file, &peek->array);
  if (!peek->is_found) return;
  query->shape = ingot_array_shape(&peek->array);
  int64_t count = ingot_shape_size(&query->shape);
  if (count > query->most_values) return;
  double *values = NEW(peek->context, double, count + 1);
  for (int64_t i = 0; i < count; i++)
    values[i] = ingot_array_value(&peek->array, i);
  query->values = values;
}

static bool find_array(void *inputs, Context *context, ArrayQuery *query) {
  Peek peek = {.inputs = inputs, .context = context, .query = query};
  bool is_sound = ingot_try(context, peek_at_array, &peek);
  ingot_array_close(&peek.array);
  ingot_array_close(&peek.file);
  ingot_require(context, is_sound);
  return peek.is_found;
}

void ingot_job_open(Job *job) {
  const Options *options = &job->options;
  bool predicts = options->command & (COMMAND_RUN | COMMAND_EVAL | COMMAND_GENERATE);
  bool quantizes = options->command == COMMAND_QUANTIZE;
  ScriptOptions script = {.defines = options->defines.items,
                          .define_count = options->defines.count,
                          .name = options->name,
                          .batch = options->batch == NOT_GIVEN ? 0 : options->batch,
                          .arrays = {find_array, &job->options.data.inputs},
                          .seed = (uint32_t)options->seed,
                          .inference = predicts || quantizes || options->inference,
                          .timeout = options->script_timeout,
                          .watchdog = ingot_watchdog(job->context, options->script, options->script_timeout),
                          .prints = predicts || options->command == COMMAND_TRAIN};
  job->model = ingot_open(job->context,
                          &(ModelOptions){.path = options->script,
                                          .script = script,
                                          .weights = options->weights,
                                          .checkpoint = options->training.resume ? options->training.checkpoint : NULL,
                                          .config = options->config,
                                          .quantization = quantizes ? "" : NULL,
                                          .trains = options->command == COMMAND_TRAIN ||
                                                    (options->mode && !strcmp(options->mode, "train")) ||
                                                    ingot_names_training(options->entries),
                                          .embeds_frozen = options->embed_frozen,
                                          .weight_type = weight_type(options->weight_type),
                                          .engine = options->engine,
                                          .threads = (int)options->threads,
                                          .profiled = options->profile});
  job->model->print = print_values;
  job->description = job->model->description;
}

static NameList inputs_to_read(const Job *job) {
  const NameList *given = &job->options.data.inputs, *constants = &job->description->constant_inputs;
  NameList inputs = {0};
  for (int i = 0; i < given->count; i++) {
    bool is_constant = false;
    for (int c = 0; c < constants->count; c++)
      is_constant |= ingot_after_key(given->items[i], constants->items[c]) != NULL;
    if (!is_constant) PUSH(job->context, inputs, given->items[i]);
  }
  return inputs;
}

static Reader make_reader(const Job *job) {
  const Options *options = &job->options;
  const ModelOptions *found = &job->model->options;
  DataOptions data = options->data;
  data.inputs = inputs_to_read(job);
  data.tokenizer = ingot_file_within(job->context, data.tokenizer, "tokenizer.json");
  if (!data.tokenizer && ingot_is_folder(options->weights))
    data.tokenizer = ingot_file_beside(job->context, found->weights, "tokenizer.json");
  data.companion = found->config ? found->config : found->weights;
  data.outdated = found->checkpoint ? NULL : found->weights;
  data.has_vocabulary = options->command == COMMAND_EVAL || found->weights || ingot_is_model_file(found->path);
  return (Reader){job->context, job->description, job->entry, data, NEW(job->context, struct Tokenizer *, 1)};
}

static bool can_be_evaluated(const Entry *entry) {
  return entry->evaluation && !entry->base;
}

static bool streams(const Entry *entry) {
  return ingot_is_function(entry) && entry->stream;
}

static bool takes_rows(const Entry *entry) {
  return entry->is_offered && !entry->first_phase;
}

static _Noreturn void fail_without(const Job *job, Purpose purpose) {
  const char *file = job->description->file, *loss = ingot_is_model_file(file) ? "-D loss=mse" : "loss = nn.mse()";
  const Entry *predict = ingot_find_entry(job->description, "predict");
  if (purpose == PURPOSE_PREDICT)
    ingot_fail(job->context, "%s: the model has only steps; add an input or functions to predict", file);
  if (purpose == PURPOSE_STREAM)
    ingot_fail(job->context, "%s: %s", file,
               job->options.prompt ? "to generate, the model needs stream = { axis = 1, capacity = N }"
                                   : "the model does not stream: add stream = { axis = N }");
  if (purpose == PURPOSE_EVALUATE && job->model->options.script.freezes_all && !predict)
    ingot_fail(job->context, "%s: with quantized weights the model has no steps to evaluate; run its function", file);
  if (purpose == PURPOSE_EVALUATE)
    ingot_fail(job->context, "%s: the model has no loss to evaluate; add one such as %s", file, loss);
  if (predict && predict->evaluation)
    ingot_fail(job->context, "%s: the model has no optimizer; add one such as optimizer = nn.adam()", file);
  ingot_fail(job->context, "%s: the model has no loss, so it cannot be trained; add %s %s", file,
             predict ? "one such as" : "steps and", predict ? loss : "optimizers");
}

const Entry *ingot_job_choose(Job *job, Purpose purpose) {
  static bool (*const tests[])(const Entry *) = {ingot_is_function, ingot_is_step, can_be_evaluated, streams,
                                                 takes_rows};
  const char *name = job->options.entry, *choices = ingot_entry_names(job->context, job->description, tests[purpose]);
  if (purpose == PURPOSE_TRAIN && job->options.weight_type)
    ingot_misuse(job->context, "--weight-type is for inference only");
  if (!*choices) fail_without(job, purpose);
  if (!name && strchr(choices, ',')) ingot_misuse(job->context, "--entry is missing: give one of %s", choices);
  const Entry *entry = ingot_offered_entry(job->context, job->description, name ? name : choices);
  bool fits = tests[purpose](entry) || (purpose == PURPOSE_EVALUATE && entry->evaluation) ||
              (purpose == PURPOSE_STREAM && entry->drive == DRIVE_STEPS && job->options.mode);
  if (!fits) ingot_misuse(job->context, "--entry takes one of %s here, not %s", choices, entry->name);
  if (purpose == PURPOSE_TRAIN && *entry->stem && job->description->provenance->quantization)
    ingot_fail(job->context,
               "%s: the step %s would not see that its weights are quantized; train the floats, and quantize again",
               job->description->file, entry->name);
  job->entry = purpose == PURPOSE_EVALUATE ? entry->evaluation : entry;
  job->reader = make_reader(job);
  return job->entry;
}

void ingot_job_require_weights(Job *job) {
  const char *random = job->options.has_seed ? NULL : ingot_find_random_weight(job->model);
  if (random && job->options.weights)
    ingot_fail(job->context, "%s: '%s' is in load.ignore, so it would be random; for a new head, use load.optional",
               job->description->file, random);
  if (random)
    ingot_misuse(job->context, "--weights FILE is missing, so '%s' would be random; if that is meant, give --seed",
                 random);
}

void ingot_job_start(Job *job, double flops) {
  ingot_job_require_weights(job);
  ingot_start(job->model, flops);
}

void ingot_job_report_misfit(const Job *job) {
  if (job->model->misfit) fprintf(stderr, "%s; as load.optional allows, it starts untrained\n", job->model->misfit);
}

void ingot_job_warn(const Job *job) {
  for (int i = 0; i < job->description->warnings.count; i++)
    fprintf(stderr, "%s\n", job->description->warnings.items[i]);
}

Generated ingot_job_generate(Job *job, const ingot_section *embedded) {
  GenerateOptions options = {.architecture = job->options.architecture,
                             .embedded = embedded,
                             .holds_inputs = job->options.holds_inputs,
                             .is_single_file = job->options.is_single_file};
  if (options.holds_inputs && job->description->batch != 1)
    ingot_misuse(job->context, "--input-in-workspace needs --batch 1");
  const char *weights = job->model->options.weights; /* they may not be loaded, but what they carry shapes the code */
  ingot_status status = weights ? ingot_read_metadata_file(weights, "", NULL, 0, &job->context->error) : INGOT_OK;
  if (status == INGOT_ERROR_FILE || status == INGOT_ERROR_FORMAT) ingot_require_ok(job->context, status);
  for (int i = 0; i < job->options.entries.count; i++)
    for (const char *name = job->options.entries.items[i], *end = name; *end; name = end + 1) {
      end = name + strcspn(name, ",");
      PUSH(job->context, options.entries, ingot_format(job->context, "%.*s", (int)(end - name), name));
    }
  return ingot_generate(job->model, &options);
}
