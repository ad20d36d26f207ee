/* A case is opened as `ingot run` opens a model file with arrays, and is called on the JIT. */
#include "onnx/backend_case.h"
#include "entries.h"

#include "base/text.h"
#include "data/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  const char *name;
  Shape shape;
  OnnxElements elements;
  bool is_bfloat16;
} Given;

typedef LIST(Given) GivenList;

typedef struct {
  Case *test;
  GivenList inputs, outputs;
  Script *script;
  Executable *compiled;
} Run;

void write_scratch(Context *context, const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  if (!file) ingot_fail(context, "cannot write %s", path);
  bool written = fwrite(bytes, 1, size, file) == size;
  if (fclose(file) || !written) ingot_fail(context, "cannot write %s", path);
}

/* Older cases keep bfloat16 as uint16. */
static void read_port(Run *run, GivenList *list, const char *role, const Ingot__Onnx__ValueInfoProto *value) {
  Context *context = run->test->context;
  const char *path = ingot_format(context, "%s/test_data_set_0/%s_%d.pb", run->test->folder, role, list->count);
  if (value->type->value_case != INGOT__ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) ingot_fail(context, "it is no tensor");
  OnnxTensor *tensor = ingot_onnx_decode(context, path, &ingot__onnx__tensor_proto__descriptor);
  Given given = {value->name, {(int)tensor->n_dims, {0}}, {0}, value->type->tensor_type->elem_type == ONNX_BFLOAT16};
  if (given.is_bfloat16) tensor->data_type = ONNX_BFLOAT16;
  for (size_t axis = 0; axis < tensor->n_dims; axis++)
    given.shape.extent[axis] = tensor->dims[axis];
  given.elements = ingot_onnx_elements(context, tensor, path);
  PUSH(context, *list, given);
}

static void read_ports(void *argument) {
  Run *run = argument;
  const Ingot__Onnx__GraphProto *graph = run->test->model->graph;
  for (size_t i = 0; i < graph->n_input; i++) {
    bool initialized = false;
    for (size_t j = 0; j < graph->n_initializer; j++)
      initialized |= !strcmp(graph->initializer[j]->name, graph->input[i]->name);
    if (!initialized) read_port(run, &run->inputs, "input", graph->input[i]);
  }
  for (size_t i = 0; i < graph->n_output; i++)
    read_port(run, &run->outputs, "output", graph->output[i]);
}

static const Given *find_given(const GivenList *list, const char *name) {
  for (int i = 0; i < list->count; i++)
    if (!strcmp(list->items[i].name, name)) return &list->items[i];
  return NULL;
}

static double value_at(const OnnxElements *elements, int64_t index) {
  return ingot_onnx_is_real(elements->type) ? ingot_onnx_real(elements, index)
                                            : (double)ingot_onnx_integer(elements, index);
}

static bool find_array(void *inputs, Context *context, ArrayQuery *query) {
  const Given *given = find_given(inputs, query->name);
  if (!given) return false;
  query->shape = given->shape;
  if (given->elements.count > query->most_values) return true;
  double *values = NEW(context, double, given->elements.count + 1);
  for (int64_t i = 0; i < given->elements.count; i++)
    values[i] = value_at(&given->elements, i);
  query->values = values;
  return true;
}

/* Doubles get the check that the command gives them. */
static const void *input_values(Case *test, const Field *field, const Given *given) {
  Context *context = test->context;
  Array doubles = {
      .name = given->name, .element = ELEMENT_F64, .rows = given->elements.count, .bytes = given->elements.bytes};
  bool fits = given->elements.type != ONNX_DOUBLE || ingot_array_check(&doubles, field->storage, &context->error);
  if (!fits) test->verdict = VERDICT_REFUSED;
  ingot_require(context, fits);
  void *values = NEW(context, float, given->elements.count);
  for (int64_t i = 0; i < given->elements.count; i++)
    ingot_write_element(values, field->storage, i, value_at(&given->elements, i));
  return values;
}

/* The tolerances are those that ONNX sets for these cases, some of which were worked out with pi as 3.1415. */
static void compare(Context *context, const Given *wanted, const Field *field, const Shape *shape, const void *values) {
  int64_t inner = ingot_shape_size(shape);
  for (int axis = 0; axis <= field->file.counted_axis && axis < shape->rank; axis++)
    inner /= shape->extent[axis];
  int64_t run = field->file.count_key ? inner * wanted->shape.extent[field->file.counted_axis] : INT64_MAX;
  for (int64_t i = 0; i < wanted->elements.count; i++) {
    int64_t place = field->file.count_key ? i / run * inner * shape->extent[field->file.counted_axis] + i % run : i;
    double expected = value_at(&wanted->elements, i), actual = ingot_read_element(values, field->storage, place);
    double allowed = 1e-7 + (wanted->is_bfloat16 ? 0x1p-6 : 1e-3) * fabs(expected);
    bool close = ingot_onnx_is_real(wanted->elements.type) && isfinite(expected) && fabs(actual - expected) <= allowed;
    if (actual != expected && !close && !(isnan(actual) && isnan(expected)))
      ingot_fail(context, "element %" PRId64 " of '%s' is %.9g, not %.9g", i, wanted->name, actual, expected);
  }
}

static bool draws_numbers(const Script *script) {
  return ingot_find_entry(ingot_script_description(script), "seed") != NULL;
}

static void check_output(Run *run, const FieldList *fields, int index, const Trace *trace, void *const *outputs) {
  Context *context = run->test->context;
  const Field *field = &fields->items[index];
  const Given *wanted = find_given(&run->outputs, field->file.name);
  if (!wanted) return; /* a count */
  Shape padded = field->file.is_whole ? field->file.shape : trace->outputs.items[index].node->shape, shape = padded;
  for (int i = 0; field->file.count_key && i < fields->count; i++)
    if (!strcmp(fields->items[i].key, field->file.count_key))
      shape.extent[field->file.counted_axis] = *(const int32_t *)outputs[i];
  if (!ingot_shape_equal(&shape, &wanted->shape))
    ingot_fail(context, "'%s' is %s, not %s", wanted->name, ingot_shape_text(context, &shape),
               ingot_shape_text(context, &wanted->shape));
  if ((field->file.type[0] == 'f') != ingot_onnx_is_real(wanted->elements.type))
    ingot_fail(context, "'%s' has the wrong type, %s", wanted->name, field->file.type);
  if (!draws_numbers(run->script)) compare(context, wanted, field, &padded, outputs[index]);
}

static void predict(Run *run) {
  Context *context = run->test->context;
  ingot_error error;
  const Entry *entry = entry_of(run->script, "predict");
  const Field *first = entry->inputs.items;
  int64_t rows = find_given(&run->inputs, first->file.name)->elements.count / ingot_shape_size(&first->row);
  if (!rows && !run->outputs.items[0].elements.count) return; /* no rows give none */
  const Trace *trace = named_trace(run->script, "predict", rows, &error);
  if (trace)
    run->compiled =
        ingot_executable_new(ingot_script_graph(run->script), &trace, 1, ingot_engine_choose(0), false, &error);
  if (!trace || !run->compiled) ingot_fail(context, "%s", error.message);
  ingot_executable_write_contents(run->compiled);

  const void **inputs = NEW(context, const void *, entry->inputs.count);
  void **outputs = NEW(context, void *, entry->outputs.count);
  for (int i = 0; i < entry->inputs.count; i++)
    inputs[i] = input_values(run->test, &first[i], find_given(&run->inputs, first[i].file.name));
  for (int i = 0; i < entry->outputs.count; i++)
    outputs[i] = NEW(context, float, ingot_size(trace->outputs.items[i].node));
  if (call_all_phases(run->compiled, trace, inputs, outputs, NULL, &error)) ingot_fail(context, "%s", error.message);
  for (int i = 0; i < entry->outputs.count; i++)
    check_output(run, &entry->outputs, i, trace, outputs);
  if (entry->outputs.count < run->outputs.count) ingot_fail(context, "it lacks an output");
}

static void attempt(void *argument) {
  Run *run = argument;
  Case *test = run->test;
  const char *path = ingot_format(test->context, "%s/model.onnx", test->folder);
  test->model = ingot_onnx_decode(test->context, path, &ingot__onnx__model_proto__descriptor);
  bool readable = ingot_try(test->context, read_ports, run);
  ingot_error error;
  run->script = ingot_script_open(path, &(ScriptOptions){.arrays = {find_array, &run->inputs}}, &error);
  if (!run->script && strstr(error.message, "not supported")) test->verdict = VERDICT_REFUSED;
  if (!run->script) ingot_fail(test->context, "%s", error.message);
  if (!readable) ingot_fail(test->context, "its data cannot be read, yet it was not refused");
  predict(run);
  test->verdict = draws_numbers(run->script) ? VERDICT_RANDOM : VERDICT_PASSED;
}

void run_case(Case *test) {
  Run run = {.test = test};
  test->verdict = VERDICT_FAILED;
  if (!ingot_try(test->context, attempt, &run)) test->reason = test->context->error;
  ingot_executable_free(run.compiled);
  ingot_script_close(run.script);
}
