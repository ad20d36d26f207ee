/* How each kind of case runs. case.py makes the other half of each. */
#include "calls.h"
#include "entries.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

enum { STEPS = 5, MAX_DEFINES = 16 };

static const json_t *setting(const Case *test, const char *key) {
  return json_object_get(test->settings, key);
}

static bool try_open(Case *test, ingot_error *error) {
  const char *defines[MAX_DEFINES];
  ScriptOptions options = {.defines = defines, .batch = json_integer_value(setting(test, "batch"))};
  for (size_t i = 0; i < json_array_size(setting(test, "defines")) && i < MAX_DEFINES; i++)
    defines[options.define_count++] = json_string_value(json_array_get(setting(test, "defines"), i));
  test->script = ingot_script_open(test->path, &options, error);
  return test->script;
}

static const Trace *trace_of(Case *test, const char *entry) {
  ingot_error error;
  if (!test->script && !try_open(test, &error)) ingot_fail(test->context, "%s", error.message);
  int64_t rows = ingot_script_description(test->script)->batch;
  const Trace *trace = named_trace(test->script, entry, rows, &error);
  if (!trace) ingot_fail(test->context, "%s", error.message);
  return trace;
}

static void compile(Case *test, const Trace *const *traces, int count) {
  ingot_error error;
  test->executable = ingot_executable_new(ingot_script_graph(test->script), traces, count, test->engine, false, &error);
  if (!test->executable) ingot_fail(test->context, "%s", error.message);
  test->weights = (ingot_section){.table = ingot_executable_table(test->executable, REGION_PARAMS),
                                  .memory = ingot_executable_memory(test->executable, REGION_PARAMS)};
}

/* Runs a trace, which must end with this status, and returns an array for each output. */
static void **call(Case *test, const Trace *trace, void *const *inputs, ingot_status expected) {
  void **outputs = NEW(test->context, void *, trace->outputs.count);
  for (int i = 0; i < trace->outputs.count; i++)
    outputs[i] = NEW(test->context, float, ingot_size(trace->outputs.items[i].node));
  ingot_error error = {{0}};
  ingot_status status = call_all_phases(test->executable, trace, (const void *const *)inputs, outputs, NULL, &error);
  if (status != expected)
    ingot_fail(test->context, "%s gave '%s' instead of '%s' %s", trace->name, ingot_status_text(status),
               ingot_status_text(expected), error.message);
  return outputs;
}

static void initialise(Case *test, const Trace *trace) {
  int32_t seed = SEED;
  call(test, trace, (void *[]){&seed}, INGOT_OK);
}

/* One of the `batches` that the fixture holds for an input. */
static void *batch_for(Case *test, const Port *port, int batch, int batches) {
  int64_t count = ingot_size(port->node);
  const float *values = fixture_values(test, "", port->name, count * batches) + count * batch;
  if (port->node->type == TYPE_FLOAT) return ingot_duplicate(test->context, values, (size_t)count, sizeof *values);
  int32_t *integers = NEW(test->context, int32_t, count);
  for (int64_t i = 0; i < count; i++)
    integers[i] = (int32_t)values[i];
  return integers;
}

/* A trace whose outputs are the gradients of another's first output. */
typedef struct {
  Graph *graph;
  const Trace *source;
  Node *gradient; /* of that output, or NULL */
  bool targets_only;
  Trace trace;
} Probe;

static bool is_target(const Port *port) {
  return !strncmp(port->name, "target.", strlen("target."));
}

static void differentiate(void *argument) {
  Probe *probe = argument;
  Graph *graph = probe->graph;
  Context *context = graph->context;
  Trace *trace = &probe->trace;
  *trace = (Trace){.name = probe->source->name, .rows = probe->source->rows};
  for (int i = 0; i < probe->source->inputs.count; i++) {
    Port port = probe->source->inputs.items[i];
    PUSH(context, trace->inputs, port);
    if (is_target(&port))
      PUSH(context, trace->outputs, port);
    else if (port.node->type == TYPE_FLOAT && !probe->targets_only)
      PUSH(context, trace->outputs, (Port){.name = ingot_format(context, "gradient/%s", port.name), .node = port.node});
  }
  for (int i = 0; i < graph->variables.count && !probe->targets_only; i++) {
    const Variable *variable = graph->variables.items[i];
    for (int alias = -1; variable->parameter && alias < variable->aliases.count; alias++) {
      const char *name = alias < 0 ? variable->name : variable->aliases.items[alias];
      PUSH(context, trace->outputs, (Port){.name = ingot_format(context, "gradient/%s", name), .node = variable->node});
    }
  }
  for (int i = 0; i < probe->source->updates.count; i++)
    if (probe->source->updates.items[i].variable->region == REGION_PARAMS)
      PUSH(context, trace->updates, probe->source->updates.items[i]);

  int count = trace->outputs.count;
  Node **tensors = NEW(context, Node *, count), **gradients = NEW(context, Node *, count);
  for (int i = 0; i < count; i++)
    tensors[i] = trace->outputs.items[i].node;
  ingot_gradients(graph, probe->source->outputs.items[0].node, probe->gradient, tensors, count, gradients);
  for (int i = 0; i < count; i++)
    trace->outputs.items[i].node =
        gradients[i] ? gradients[i] : ingot_constant(graph, TYPE_FLOAT, tensors[i]->shape, 0);
}

static Trace *probe_of(Case *test, Probe request) {
  Probe *probe = ingot_duplicate(test->context, &request, 1, sizeof request);
  probe->graph = ingot_script_graph(test->script);
  if (!ingot_try(probe->graph->context, differentiate, probe))
    ingot_fail(test->context, "%s", probe->graph->context->error.message);
  return &probe->trace;
}

/* The probe of a model that harness.lua made: a target's gradient is the layer's output. */
static const Trace *harness_probe(Case *test, bool targets_only) {
  const Trace *source = trace_of(test, json_is_true(setting(test, "training")) ? "accumulate" : "predict.evaluation");
  return probe_of(test, (Probe){.source = source, .targets_only = targets_only});
}

static float *cotangent(Case *test, int64_t count) {
  float *values = NEW(test->context, float, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = ((float)((i * 37 + 11) % 101) - 50.5f) / 32;
  return values;
}

static void **call_harness(Case *test, const Trace *trace) {
  void **inputs = NEW(test->context, void *, trace->inputs.count);
  for (int i = 0; i < trace->inputs.count; i++) {
    const Port *port = &trace->inputs.items[i];
    inputs[i] = is_target(port) ? cotangent(test, ingot_size(port->node)) : batch_for(test, port, 0, 1);
  }
  return call(test, trace, inputs, INGOT_OK);
}

static void run_function(Case *test) {
  const Trace *trace = harness_probe(test, false);
  compile(test, &trace, 1);
  fixture_load_state(test);
  void **outputs = call_harness(test, trace);
  /* Values come first, because a wrong one explains a wrong gradient. */
  for (int values = 1; values >= 0; values--)
    for (int i = 0; i < trace->outputs.count; i++) {
      const Port *port = &trace->outputs.items[i];
      if (is_target(port) == values)
        fixture_compare(test, values ? "value/" : "", port->name, outputs[i], ingot_size(port->node));
    }
  fixture_compare_state(test, true);
}

static void run_moments(Case *test) {
  const Trace *traces[] = {harness_probe(test, true), trace_of(test, "init")};
  compile(test, traces, COUNT_OF(traces));
  initialise(test, traces[1]);
  ingot_table table = ingot_executable_table(test->executable, REGION_PARAMS);
  for (size_t i = 0; i < table.count; i++) {
    int64_t count;
    const float *values = fixture_read_state(test, &table.tensors[i], &count);
    fixture_compare_moments(test, table.tensors[i].name, values, count);
  }
  void **outputs = call_harness(test, traces[0]);
  for (int i = 0; i < traces[0]->outputs.count; i++) {
    const Port *port = &traces[0]->outputs.items[i];
    fixture_compare_moments(test, port->name, outputs[i], ingot_size(port->node));
  }
}

static void **training_batch(Case *test, const Trace *trace, int step) {
  void **inputs = NEW(test->context, void *, trace->inputs.count);
  for (int i = 0; i < trace->inputs.count; i++)
    inputs[i] = batch_for(test, &trace->inputs.items[i], step, STEPS);
  return inputs;
}

/* The bytes of a region, up to the end of its last tensor. */
static size_t region_size(const Case *test, Region region) {
  ingot_table table = ingot_executable_table(test->executable, region);
  size_t size = 0;
  for (size_t i = 0; i < table.count; i++) {
    const ingot_tensor *tensor = &table.tensors[i];
    size_t last = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
      size_t index = tensor->shape[axis] - 1, width = axis == tensor->panel_axis ? tensor->panel_width : 0;
      last += width ? index / width * tensor->panel_stride + index % width * tensor->stride[axis]
                    : index * tensor->stride[axis];
    }
    size_t end = tensor->offset + (last + 1) * (tensor->storage == INGOT_BF16 ? 2 : 4);
    size = end > size ? end : size;
  }
  return size;
}

/* Puts each of the values that a setting lists at the end of one of the trace's inputs. */
static void expect_index_errors(Case *test, const Trace *trace, const char *key, int port) {
  for (size_t i = 0; i < json_array_size(setting(test, key)); i++) {
    void **inputs = training_batch(test, trace, 0);
    int32_t bad = (int32_t)json_integer_value(json_array_get(setting(test, key), i));
    ((int32_t *)inputs[port])[ingot_size(trace->inputs.items[port].node) - 1] = bad;
    void *before[FIRST_WORKSPACE_REGION];
    for (Region region = 0; region < FIRST_WORKSPACE_REGION; region++)
      if (region_size(test, region))
        before[region] = ingot_duplicate(test->context, ingot_executable_memory(test->executable, region),
                                         region_size(test, region), 1);
    call(test, trace, inputs, INGOT_ERROR_INDEX);
    for (Region region = 0; region < FIRST_WORKSPACE_REGION; region++)
      if (region_size(test, region) &&
          memcmp(before[region], ingot_executable_memory(test->executable, region), region_size(test, region)) != 0)
        ingot_fail(test->context, "%s refused the index %d but changed state", trace->name, bad);
  }
}

enum { TRAIN, PREDICT, EVALUATE, TRAINER_INIT, ACCUMULATE, STEP, NAME_COUNT };

static void train(Case *test, const Trace *const *entries, bool in_parts) {
  fixture_load_state(test);
  initialise(test, entries[TRAINER_INIT]);
  const Trace *predict = entries[PREDICT], *evaluate = entries[EVALUATE];
  const Trace *learn = entries[in_parts ? ACCUMULATE : TRAIN];
  const float *output = call(test, predict, training_batch(test, predict, 0), INGOT_OK)[0];
  fixture_compare(test, "", "output", output, ingot_size(predict->outputs.items[0].node));

  float losses[STEPS];
  for (int step = 0; step < STEPS; step++) {
    if (in_parts)
      memset(ingot_executable_memory(test->executable, REGION_GRADIENTS), 0,
             ingot_executable_bytes(test->executable, REGION_GRADIENTS));
    losses[step] = *(float *)call(test, learn, training_batch(test, learn, step), INGOT_OK)[0];
    if (in_parts) call(test, entries[STEP], NULL, INGOT_OK);
  }
  fixture_compare(test, "", "losses", losses, STEPS);
  fixture_compare_state(test, false);
  fixture_compare(test, "", "last loss", call(test, evaluate, training_batch(test, evaluate, 0), INGOT_OK)[0], 1);

  expect_index_errors(test, predict, "bad_input", 0);
  expect_index_errors(test, learn, "bad_input", 0);
  expect_index_errors(test, learn, "bad_target", 1);
  expect_index_errors(test, evaluate, "bad_target", 1);
}

static void run_training(Case *test) {
  static const char *const names[NAME_COUNT] = {"train_step",   "predict",    "predict.evaluation",
                                                "trainer_init", "accumulate", "step"};
  bool parts = json_is_true(setting(test, "parts"));
  int count = parts ? NAME_COUNT : ACCUMULATE;
  const Trace *traces[NAME_COUNT] = {0};
  for (int i = 0; i < count; i++)
    traces[i] = trace_of(test, names[i]);
  compile(test, traces, count);
  train(test, traces, false);
  if (parts) train(test, traces, true);
}

static void run_refusal(Case *test) {
  ingot_error error;
  const char *message = json_string_value(setting(test, "message"));
  if (try_open(test, &error)) ingot_fail(test->context, "it was accepted");
  if (!strstr(error.message, message) || !strstr(error.message, ".lua:"))
    ingot_fail(test->context, "the error lacks a line or \"%s\": %s", message, error.message);
}

/* Rounds a long list of floats, a part at a time, as values and as gradients. */
static void run_rounding(Case *test) {
  static const uint32_t low_bits[] = {0, 1, 0xfff, 0x1000, 0x1001, 0x1fff};
  enum { BLOCKS = 512, LOW = COUNT_OF(low_bits), BLOCK_SIZE = 1024 * LOW };
  const Trace *forward = trace_of(test, "predict");
  Node *input = forward->inputs.items[0].node;
  const Trace *traces[] = {forward, probe_of(test, (Probe){.source = forward, .gradient = input})};
  compile(test, traces, COUNT_OF(traces));

  int64_t count = ingot_size(input);
  uint32_t *bits = NEW(test->context, uint32_t, count);
  for (int64_t start = 0; start < (int64_t)BLOCKS * BLOCK_SIZE; start += count) {
    for (int64_t i = 0; i < count; i++)
      bits[i] = (uint32_t)((start + i) / LOW) << 13 | low_bits[(start + i) % LOW];
    for (int pass = 0; pass < COUNT_OF(traces); pass++) {
      float *rounded = call(test, traces[pass], (void *[]){bits}, INGOT_OK)[0];
      for (int64_t i = 0; i < count; i++)
        rounded[i] = isnan(rounded[i]) ? NAN : rounded[i];
      for (int64_t i = 0; i < count; i += BLOCK_SIZE) {
        const json_t *expected = json_array_get(setting(test, "checksums"), (size_t)((start + i) / BLOCK_SIZE));
        if ((json_int_t)crc32(0, (const Bytef *)(rounded + i), BLOCK_SIZE * sizeof(float)) !=
            json_integer_value(expected))
          ingot_fail(test->context, "a %s with the sign and exponent of 0x%08x is rounded unlike PyTorch's",
                     pass ? "gradient" : "value", bits[i]);
      }
    }
  }
}

void run_case(void *argument) {
  static const struct {
    const char *name;
    void (*run)(Case *test);
  } kinds[] = {{"function", run_function}, {"moments", run_moments}, {"training", run_training},
               {"calls", run_calls},       {"refusal", run_refusal}, {"rounding", run_rounding}};
  Case *test = argument;
  int kind = 0;
  while (strcmp(kinds[kind].name, json_string_value(setting(test, "kind"))) != 0)
    if (++kind == COUNT_OF(kinds)) ingot_fail(test->context, "its kind is unknown");
  kinds[kind].run(test);
  fixture_expect_all_used(test);
}
