/* ONNX import: decoding, the Lua importer and tracing, then autodiff and the passes. The input is the file. It is
 * opened as a command opens it if its size has a remainder below 2 by 4, and otherwise from a script. Its external data
 * may be in weights.bin. */
#include "base/text.h"
#include "harness.h"
#include "import/decode.h"
#include "importer.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Context context;
  const char *path, *script;
} Import;

static bool has_initializer(const Ingot__Onnx__GraphProto *graph, const char *name) {
  for (size_t i = 0; name && i < graph->n_initializer; i++)
    if (graph->initializer[i]->name && !strcmp(graph->initializer[i]->name, name)) return true;
  return false;
}

static void declare_input(Text *text, const Ingot__Onnx__TypeProto *type) {
  bool is_tensor = type && type->value_case == INGOT__ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
  const Ingot__Onnx__TensorShapeProto *shape = is_tensor ? type->tensor_type->shape : NULL;
  ingot_append(text, "nn.%s {", is_tensor && type->tensor_type->elem_type != ONNX_FLOAT ? "int" : "float");
  for (size_t axis = 0; shape && axis < shape->n_dim; axis++) {
    bool is_fixed = shape->dim[axis]->value_case == INGOT__ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    ingot_append(text, "%" PRId64 ",", is_fixed ? ingot_max(shape->dim[axis]->dim_value, 1) : 2);
  }
  ingot_append(text, "},");
}

/* Each of the model's inputs is the one row of one of the script's. */
static void write_script(void *argument) {
  Import *import = argument;
  const OnnxModel *model = ingot_onnx_decode(&import->context, import->path, &ingot__onnx__model_proto__descriptor);
  Text fields = {.context = &import->context}, rows = fields;
  for (size_t i = 0; model->graph && i < model->graph->n_input; i++) {
    if (has_initializer(model->graph, model->graph->input[i]->name)) continue;
    ingot_append(&fields, "x%zu = ", i);
    declare_input(&fields, model->graph->input[i]->type);
    ingot_append(&rows, "x.x%zu:select(0, 0),", i);
  }
  import->script =
      ingot_format(&import->context,
                   "local nn = require 'ingot.nn'\n"
                   "return nn.model { input = { %s z = nn.float {} }, net = nn.module {\n"
                   "  inner = nn.onnx 'model.onnx',\n"
                   "  forward = function(self, x)\n"
                   "    assert(x.z:size(0) == 1)\n"
                   "    local outputs = {}\n"
                   "    for i, y in ipairs { self.inner { %s } } do outputs['y' .. i] = y:reshape(1, -1) end\n"
                   "    return outputs\n"
                   "  end } }\n",
                   ingot_string(&fields), ingot_string(&rows));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const float external[16] = {1, -2, 0.5F, 3};
  scratch_file("weights.bin", external, sizeof external);
  Import import = {.path = scratch_file("model.onnx", bytes, size)};
  if (!ingot_try(&import.context, write_script, &import))
    check_refusal(&import.context.error);
  else
    check_script(size % 4 > 1 ? scratch_file("model.lua", import.script, strlen(import.script)) : import.path, size);
  ingot_context_free(&import.context);
  return 0;
}
