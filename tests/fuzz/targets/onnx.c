/* ONNX import: decoding, the Lua importer and tracing, then autodiff and the passes. The input is the file. It is
 * opened as a command opens it if its size divides by four, and otherwise from a script, which needs no batch axis. */
#include "base/text.h"
#include "entries.h"
#include "harness.h"
#include "import/decode.h"
#include "passes.h"

#include <inttypes.h>
#include <lua.h>
#include <stdio.h>
#include <string.h>

enum { INSTRUCTION_LIMIT = 100000000 };

/* Most of the importer is Lua, so its lines are counted as the compiler counts the edges of C. The linker sends the
 * library's call of lua_sethook here. */
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t line_counters[1 << 15];
static lua_Hook library_hook;

static void count_line(lua_State *lua, lua_Debug *frame) {
  if (frame->event != LUA_HOOKLINE) {
    library_hook(lua, frame);
    return;
  }
  lua_getinfo(lua, "S", frame);
  size_t function = (frame->srclen * 1021 + (size_t)frame->linedefined) * 1021 + (size_t)frame->lastlinedefined;
  line_counters[(function * 40503 + (size_t)frame->currentline) % sizeof line_counters] = 1;
}

void real_set_hook(lua_State *lua, lua_Hook hook, int mask, int count) __asm__("__real_lua_sethook");
void set_hook(lua_State *lua, lua_Hook hook, int mask, int count) __asm__("__wrap_lua_sethook");

void set_hook(lua_State *lua, lua_Hook hook, int mask, int count) {
  library_hook = hook;
  real_set_hook(lua, count_line, mask | LUA_MASKLINE, count);
}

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

/* A refusal must be the importer's own, and prompt: not an error of Lua's, nor a limit on scripts. */
static void check_cause(const ingot_error *error) {
  static const char *const accidents[] = {"attempt to ",    "bad argument",     "integer representation", "'for' ",
                                          "stack overflow", "assertion failed", "too many results",       "index is n",
                                          "too long: is",   "of memory"};
  check_refusal(error);
  for (int i = 0; i < COUNT_OF(accidents); i++) {
    if (strstr(error->message, accidents[i])) fprintf(stderr, "%s\n", error->message);
    REQUIRE(!strstr(error->message, accidents[i]));
  }
}

static void check_script(const char *path, size_t choice) {
  ScriptOptions options = {.instruction_limit = INSTRUCTION_LIMIT};
  ingot_error error = {""};
  Script *script = ingot_script_open(path, &options, &error);
  if (!script) {
    check_cause(&error);
    return;
  }
  const Trace *predict = named_trace(script, "predict", ingot_script_description(script)->batch, &error);
  REQUIRE(predict);
  Trace trace = *predict;
  if (choice % 2) add_gradients(ingot_script_graph(script), &trace);
  check_passes(ingot_script_graph(script), &trace, (unsigned)choice / 4);
  ingot_script_close(script);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  Import import = {.path = scratch_file("model.onnx", bytes, size)};
  if (!ingot_try(&import.context, write_script, &import))
    check_refusal(&import.context.error);
  else
    check_script(size % 4 ? scratch_file("model.lua", import.script, strlen(import.script)) : import.path, size);
  ingot_context_free(&import.context);
  return 0;
}
