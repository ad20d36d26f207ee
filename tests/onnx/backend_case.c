/* A case has no batch axis, so a script wraps it: each input and output is one flat row. An input that the importer
 * says it must know, such as a shape, is made an initializer; all others reach the model when it runs. */
#include "onnx/backend_case.h"
#include "entries.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PORTS = 10 }; /* so that keys of one digit sort in order */

typedef struct {
  OnnxTensor *tensors[MOST_PORTS];
  OnnxElements elements[MOST_PORTS];
  int count;
} Ports;

typedef struct {
  Case *test;
  Ports inputs, outputs;
  bool fixed[MOST_PORTS];
  Script *script;
  Executable *compiled;
} Run;

void write_scratch(Context *context, const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  if (!file) ingot_fail(context, "cannot write %s", path);
  bool written = fwrite(bytes, 1, size, file) == size;
  if (fclose(file) || !written) ingot_fail(context, "cannot write %s", path);
}

static void read_port(Run *run, Ports *ports, const char *role, char *name) {
  Context *context = run->test->context;
  if (ports->count == MOST_PORTS) ingot_fail(context, "too many %ss", role);
  const char *path = ingot_format(context, "%s/test_data_set_0/%s_%d.pb", run->test->folder, role, ports->count);
  OnnxTensor *tensor = ingot_onnx_decode(context, path, &ingot__onnx__tensor_proto__descriptor);
  tensor->name = name;
  ports->tensors[ports->count] = tensor;
  ports->elements[ports->count++] = ingot_onnx_elements(context, tensor, path);
}

static void read_ports(Run *run) {
  const Ingot__Onnx__GraphProto *graph = run->test->model->graph;
  for (size_t i = 0; i < graph->n_input; i++) {
    bool initialized = false;
    for (size_t j = 0; j < graph->n_initializer; j++)
      initialized |= !strcmp(graph->initializer[j]->name, graph->input[i]->name);
    if (!initialized) read_port(run, &run->inputs, "input", graph->input[i]->name);
  }
  for (size_t i = 0; i < graph->n_output; i++)
    read_port(run, &run->outputs, "output", graph->output[i]->name);
}

static void write_model(Run *run) {
  Context *context = run->test->context;
  OnnxModel model = *run->test->model;
  Ingot__Onnx__GraphProto graph = *model.graph;
  graph.initializer = NEW(context, OnnxTensor *, graph.n_initializer + MOST_PORTS);
  for (size_t i = 0; i < graph.n_initializer; i++)
    graph.initializer[i] = model.graph->initializer[i];
  for (int i = 0; i < run->inputs.count; i++)
    if (run->fixed[i]) graph.initializer[graph.n_initializer++] = run->inputs.tensors[i];
  model.graph = &graph;
  uint8_t *bytes = NEW(context, uint8_t, protobuf_c_message_get_packed_size(&model.base));
  write_scratch(context, SCRATCH "/case.onnx", bytes, protobuf_c_message_pack(&model.base, bytes));
}

static const char *shape_of(Context *context, const OnnxTensor *tensor) {
  Text text = {.context = context};
  for (size_t axis = 0; axis < tensor->n_dims; axis++)
    ingot_append(&text, "%s%" PRId64, axis ? "," : "", tensor->dims[axis]);
  return ingot_string(&text);
}

static const char *type_of(const OnnxTensor *tensor) {
  return ingot_onnx_is_real(tensor->data_type) ? "float" : tensor->data_type == ONNX_BOOL ? "bool" : "int";
}

static void write_wrapper(Run *run) {
  Context *context = run->test->context;
  Text fields = {.context = context}, arguments = {.context = context}, results = {.context = context};
  for (int i = 0; i < run->inputs.count; i++) {
    if (run->fixed[i]) continue;
    const OnnxTensor *tensor = run->inputs.tensors[i];
    ingot_append(&fields, "x%d = nn.%s { %" PRId64 " }, ", i, ingot_onnx_is_real(tensor->data_type) ? "float" : "int",
                 run->inputs.elements[i].count);
    ingot_append(&arguments, "require('ingot.core').reshape(x.x%d, {%s}), ", i, shape_of(context, tensor));
  }
  for (int i = 0; i < run->outputs.count; i++)
    ingot_append(&results, "y%d = row(y[%d], '%s %s'), ", i, i + 1, type_of(run->outputs.tensors[i]),
                 shape_of(context, run->outputs.tensors[i]));
  const char *text =
      ingot_format(context,
                   "local nn = require 'ingot.nn'\n"
                   "local function row(y, expected)\n"
                   "  local actual = y:dtype() .. ' ' .. table.concat(y:sizes(), ',')\n"
                   "  assert(actual == expected, 'an output is ' .. actual .. ', not ' .. expected)\n"
                   "  return y:reshape(1, -1)\n"
                   "end\n"
                   "return nn.model { input = { %s z = nn.float {} }, net = nn.module {\n"
                   "  case = nn.onnx 'case.onnx',\n"
                   "  forward = function(self, x) local y = { self.case { %s } } return { %s } end } }\n",
                   ingot_string(&fields), ingot_string(&arguments), ingot_string(&results));
  write_scratch(context, SCRATCH "/case.lua", text, strlen(text));
}

/* Makes constants of the input that an error names or, if it names none, of the next integer one. */
static bool fix_an_input(Run *run, const char *message) {
  if (!strstr(message, "known at import")) return false;
  for (int by_name = 1; by_name >= 0; by_name--) {
    for (int i = run->inputs.count - 1; i >= 0; i--) {
      const OnnxTensor *tensor = run->inputs.tensors[i];
      bool chosen = by_name ? strstr(message, ingot_format(run->test->context, "'%s'", tensor->name)) != NULL
                            : tensor->n_dims <= 1 && !ingot_onnx_is_real(tensor->data_type);
      if (chosen && !run->fixed[i]) return run->fixed[i] = true;
    }
  }
  return false;
}

static void open_wrapper(Run *run) {
  ingot_error error;
  for (int i = 0; i < run->inputs.count; i++)
    run->fixed[i] = run->inputs.elements[i].count == 0;
  do {
    write_model(run);
    write_wrapper(run);
    run->script = ingot_script_open(SCRATCH "/case.lua", NULL, &error);
  } while (!run->script && fix_an_input(run, error.message));
  if (run->script) return;
  if (strstr(error.message, "not supported")) run->test->verdict = VERDICT_REFUSED;
  ingot_fail(run->test->context, "%s", error.message);
}

static const void *input_values(Context *context, const OnnxElements *elements) {
  if (elements->type == ONNX_FLOAT) return elements->bytes;
  int32_t *values = NEW(context, int32_t, elements->count);
  for (int64_t i = 0; i < elements->count; i++)
    values[i] = (int32_t)ingot_onnx_integer(elements, i);
  return values;
}

/* The tolerance is the one that ONNX sets for these cases, some of which were worked out with pi as 3.1415. */
static void compare(Context *context, const OnnxElements *wanted, const void *values, ingot_storage type, int port) {
  for (int64_t i = 0; i < wanted->count; i++) {
    bool is_real = ingot_onnx_is_real(wanted->type);
    double expected = is_real ? ingot_onnx_real(wanted, i) : (double)ingot_onnx_integer(wanted, i);
    double actual = ingot_read_element(values, type, i);
    bool close = is_real && isfinite(expected) && fabs(actual - expected) <= 1e-7 + 1e-3 * fabs(expected);
    if (actual != expected && !close && !(isnan(actual) && isnan(expected)))
      ingot_fail(context, "element %" PRId64 " of output %d is %.9g, not %.9g", i, port, actual, expected);
  }
}

static void predict(Run *run) {
  Context *context = run->test->context;
  ingot_error error;
  const Trace *trace = named_trace(run->script, "predict", 1, &error);
  if (trace)
    run->compiled =
        ingot_executable_new(ingot_script_graph(run->script), &trace, 1, ingot_engine_choose(0), false, &error);
  if (!trace || !run->compiled) ingot_fail(context, "%s", error.message);
  ingot_executable_write_contents(run->compiled);

  const void *inputs[MOST_PORTS + 1];
  void *outputs[MOST_PORTS];
  int count = 0;
  for (int i = 0; i < run->inputs.count; i++)
    if (!run->fixed[i]) inputs[count++] = input_values(context, &run->inputs.elements[i]);
  inputs[count] = NEW(context, float, 1);
  for (int i = 0; i < run->outputs.count; i++)
    outputs[i] = NEW(context, float, run->outputs.elements[i].count);
  if (call_all_phases(run->compiled, trace, inputs, outputs, NULL, &error)) ingot_fail(context, "%s", error.message);
  for (int i = 0; i < run->outputs.count; i++)
    compare(context, &run->outputs.elements[i], outputs[i], trace->outputs.items[i].node->storage, i);
}

/* What the importer refuses before any call needs no data, which may be of a kind that cannot be read. */
static void check_importable(Run *run) {
  Context *context = run->test->context;
  ingot_error error;
  const char *text = "require('ingot.nn').onnx 'case.onnx' error 'imported'";
  write_model(run);
  write_scratch(context, SCRATCH "/case.lua", text, strlen(text));
  ingot_script_close(ingot_script_open(SCRATCH "/case.lua", NULL, &error));
  if (strstr(error.message, ": imported")) return;
  if (strstr(error.message, "not supported")) run->test->verdict = VERDICT_REFUSED;
  ingot_fail(context, "%s", error.message);
}

static void read_case(void *argument) {
  read_ports(argument);
}

static void attempt(void *argument) {
  Run *run = argument;
  Case *test = run->test;
  const char *path = ingot_format(test->context, "%s/model.onnx", test->folder);
  test->model = ingot_onnx_decode(test->context, path, &ingot__onnx__model_proto__descriptor);
  bool readable = ingot_try(test->context, read_case, run);
  for (int i = 0; i < run->inputs.count; i++)
    readable &= run->inputs.elements[i].type != ONNX_DOUBLE && run->inputs.tensors[i]->data_type != ONNX_FLOAT16;
  if (!readable) {
    run->inputs.count = run->outputs.count = 0;
    check_importable(run);
    /* Only an output is of such a kind, so calling the model must be refused. */
    ingot_try(test->context, read_case, run);
    run->outputs.count = 0;
  }
  open_wrapper(run);
  if (!readable) ingot_fail(test->context, "its data cannot be read, yet it was not refused");
  predict(run);
  test->verdict = VERDICT_PASSED;
}

void run_case(Case *test) {
  Run run = {.test = test};
  test->verdict = VERDICT_FAILED;
  if (!ingot_try(test->context, attempt, &run)) test->reason = test->context->error;
  ingot_executable_free(run.compiled);
  ingot_script_close(run.script);
}
