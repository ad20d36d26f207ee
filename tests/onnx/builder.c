#include "onnx/builder.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST = 32 }; /* of anything in one list */

static Context context;
static OnnxModel *model;
static OnnxFunction *function;
static LIST(Ingot__Onnx__GraphProto *) outer_graphs;

static void *make(const ProtobufCMessageDescriptor *descriptor) {
  void *message = ingot_allocate(&context, 1, descriptor->sizeof_message);
  protobuf_c_message_init(descriptor, message);
  return message;
}

#define MAKE(name) make(&ingot__onnx__##name##__descriptor)

/* Adds an item to a repeated field, and is that item. */
#define APPEND(message, field, item)                                                                                   \
  ((message)->field = (message)->field ? (message)->field : ingot_allocate(&context, MOST, sizeof(int64_t)),           \
   (message)->field[(message)->n_##field++] = (item))

static char *copy(const char *text) {
  return ingot_format(&context, "%s", text);
}

/* NULL ends the list. */
static char **words(const char *text, size_t *count) {
  char **list = NEW(&context, char *, MOST), *rest = copy(text);
  size_t found = 0;
  for (char *word; (word = strtok_r(rest, " ", &rest));)
    list[found++] = strcmp(word, "_") ? word : copy("");
  if (count) *count = found;
  return list;
}

void begin_model(int opset, const char *outputs) {
  ingot_context_free(&context);
  context = (Context){0};
  memset(&outer_graphs, 0, sizeof outer_graphs);
  model = MAKE(model_proto);
  model->has_ir_version = true;
  model->ir_version = 9;
  model->graph = MAKE(graph_proto);
  Ingot__Onnx__OperatorSetIdProto *import = APPEND(model, opset_import, MAKE(operator_set_id_proto));
  import->has_version = true;
  import->version = opset;
  for (char **name = words(outputs, NULL); *name; name++)
    APPEND(model->graph, output, MAKE(value_info_proto))->name = *name;
}

void add_input(const char *name, int type, const char *shape) {
  Ingot__Onnx__ValueInfoProto *input = APPEND(model->graph, input, MAKE(value_info_proto));
  input->name = copy(name);
  input->type = MAKE(type_proto);
  input->type->value_case = INGOT__ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
  Ingot__Onnx__TypeProto__Tensor *tensor = input->type->tensor_type = MAKE(type_proto__tensor);
  tensor->has_elem_type = true;
  tensor->elem_type = type;
  tensor->shape = MAKE(tensor_shape_proto);
  for (char **word = words(shape, NULL); *word; word++) {
    Ingot__Onnx__TensorShapeProto__Dimension *axis = APPEND(tensor->shape, dim, MAKE(tensor_shape_proto__dimension));
    if (isdigit((unsigned char)**word)) {
      axis->value_case = INGOT__ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
      axis->dim_value = strtoll(*word, NULL, 10);
    } else if (**word) {
      axis->value_case = INGOT__ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
      axis->dim_param = *word;
    }
  }
}

OnnxTensor *add_initializer(const char *name, int type, const char *shape, const void *bytes, size_t size) {
  OnnxTensor *tensor = APPEND(model->graph, initializer, MAKE(tensor_proto));
  tensor->name = copy(name);
  tensor->has_data_type = tensor->has_raw_data = true;
  tensor->data_type = type;
  tensor->raw_data = (ProtobufCBinaryData){size, ingot_duplicate(&context, bytes, size, 1)};
  for (char **word = words(shape, NULL); *word; word++)
    APPEND(tensor, dims, strtoll(*word, NULL, 10));
  return tensor;
}

void make_external(OnnxTensor *tensor, const char *location, const char *offset) {
  const char *const entries[][2] = {{"location", location}, {"offset", offset}};
  tensor->has_raw_data = false;
  tensor->has_data_location = true;
  tensor->data_location = INGOT__ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  tensor->n_external_data = 0;
  for (int i = 0; i < COUNT_OF(entries); i++) {
    Ingot__Onnx__StringStringEntryProto *entry = APPEND(tensor, external_data, MAKE(string_string_entry_proto));
    entry->key = copy(entries[i][0]);
    entry->value = copy(entries[i][1]);
  }
}

OnnxNode *add_node(const char *type, const char *inputs, const char *outputs) {
  OnnxNode *node = function ? APPEND(function, node, MAKE(node_proto)) : APPEND(model->graph, node, MAKE(node_proto));
  const char *colon = strchr(type, ':');
  node->op_type = copy(colon ? colon + 1 : type);
  node->domain = ingot_format(&context, "%.*s", colon ? (int)(colon - type) : 0, type);
  node->input = words(inputs, &node->n_input);
  node->output = words(outputs, &node->n_output);
  return node;
}

static OnnxAttribute *float_attribute(const char *name, float value) {
  OnnxAttribute *attribute = MAKE(attribute_proto);
  attribute->name = copy(name);
  attribute->has_type = attribute->has_f = true;
  attribute->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT;
  attribute->f = value;
  return attribute;
}

OnnxAttribute *set_float(OnnxNode *node, const char *name, float value) {
  return APPEND(node, attribute, float_attribute(name, value));
}

OnnxAttribute *set_int(OnnxNode *node, const char *name, int64_t value) {
  OnnxAttribute *attribute = set_float(node, name, 0);
  attribute->has_f = false;
  attribute->has_i = true;
  attribute->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
  attribute->i = value;
  return attribute;
}

void set_list_of_one(OnnxNode *node, const char *name, int64_t value) {
  OnnxAttribute *attribute = set_int(node, name, value);
  attribute->has_i = false;
  attribute->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
  attribute->n_ints = 1;
  attribute->ints = &attribute->i;
}

void make_constant(void) {
  OnnxTensor *tensor = model->graph->initializer[--model->graph->n_initializer];
  OnnxAttribute *attribute = set_float(add_node("Constant", "", tensor->name), "value", 0);
  attribute->has_f = false;
  attribute->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR;
  attribute->t = tensor;
}

void set_producer(const char *name) {
  model->producer_name = copy(name);
}

void mark_role(const char *name, const char *role) {
  Ingot__Onnx__ValueInfoProto *value = APPEND(model->graph, value_info, MAKE(value_info_proto));
  value->name = copy(name);
  Ingot__Onnx__StringStringEntryProto *entry = APPEND(value, metadata_props, MAKE(string_string_entry_proto));
  entry->key = copy("pkg.torch.export.graph_signature.InputSpec.kind");
  entry->value = copy(role);
}

void set_signature(const char *lines) {
  Ingot__Onnx__StringStringEntryProto *entry = APPEND(model->graph, metadata_props, MAKE(string_string_entry_proto));
  entry->key = copy("pkg.torch.export.ExportedProgram.graph_signature");
  entry->value = copy(lines);
}

void mark_call(OnnxNode *node, const char *name, const char *target, const char *arguments) {
  char text[256];
  snprintf(text, sizeof text, "%%%s : [num_users=1] = call_function[target=torch.ops.aten.%s.default](args = (%s))",
           name, target, arguments);
  Ingot__Onnx__StringStringEntryProto *entry = APPEND(node, metadata_props, MAKE(string_string_entry_proto));
  entry->key = copy("pkg.torch.onnx.fx_node");
  entry->value = copy(text);
}

void begin_function(const char *name, const char *inputs, const char *outputs, const char *attribute, float value) {
  function = APPEND(model, functions, MAKE(function_proto));
  function->name = copy(name);
  function->domain = copy("local");
  function->input = words(inputs, &function->n_input);
  function->output = words(outputs, &function->n_output);
  APPEND(function, opset_import, model->opset_import[0]);
  APPEND(function, attribute_proto, float_attribute(attribute, value));
}

void end_function(void) {
  function = NULL;
}

void begin_graph(OnnxNode *node, const char *attribute, const char *inputs, const char *outputs) {
  OnnxAttribute *body = set_float(node, attribute, 0);
  body->has_f = false;
  body->type = INGOT__ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
  PUSH(&context, outer_graphs, model->graph);
  model->graph = body->g = MAKE(graph_proto);
  for (char **name = words(inputs, NULL); *name; name++)
    APPEND(model->graph, input, MAKE(value_info_proto))->name = *name;
  for (char **name = words(outputs, NULL); *name; name++)
    APPEND(model->graph, output, MAKE(value_info_proto))->name = *name;
}

void end_graph(void) {
  model->graph = outer_graphs.items[--outer_graphs.count];
}

size_t save_model(const char *path) {
  uint8_t *bytes = NEW(&context, uint8_t, protobuf_c_message_get_packed_size(&model->base));
  size_t size = protobuf_c_message_pack(&model->base, bytes);
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
  return size;
}
