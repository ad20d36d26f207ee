/* Hands an ONNX file to ingot/onnx/ as tables named after onnx.proto's fields. Tensors' elements stay in C. */
#include "base/path.h"
#include "graph/constants.h"
#include "graph/rows.h"
#include "graph/sequence.h"
#include "import/decode.h"
#include "script/arguments.h"
#include "script/state.h"

#include <math.h>
#include <string.h>

static const char STORED[] = "ONNX tensor";

typedef struct {
  Context *context;
  const char *path;
  const OnnxTensor *tensor;
  OnnxElements elements; /* once `type` is set */
  OnnxElements floats;   /* the same for doubles that have been rounded */
} Stored;

static void push_message(lua_State *lua, const ProtobufCMessage *message, const char *path);

/* Returns how far it is to the next value of a repeated field. */
static size_t push_value(lua_State *lua, ProtobufCType type, const void *value, const char *path) {
  switch (type) {
  case PROTOBUF_C_TYPE_INT32:
  case PROTOBUF_C_TYPE_ENUM: lua_pushinteger(lua, *(const int32_t *)value); return sizeof(int32_t);
  case PROTOBUF_C_TYPE_INT64: lua_pushinteger(lua, *(const int64_t *)value); return sizeof(int64_t);
  case PROTOBUF_C_TYPE_FLOAT: lua_pushnumber(lua, *(const float *)value); return sizeof(float);
  case PROTOBUF_C_TYPE_STRING: lua_pushstring(lua, *(char *const *)value); return sizeof(char *);
  case PROTOBUF_C_TYPE_MESSAGE: push_message(lua, *(ProtobufCMessage *const *)value, path); return sizeof(void *);
  case PROTOBUF_C_TYPE_BYTES: {
    const ProtobufCBinaryData *bytes = value;
    lua_pushlstring(lua, (const char *)bytes->data, bytes->len);
    return sizeof *bytes;
  }
  default: lua_pushboolean(lua, false); return 0;
  }
}

static bool is_present(const ProtobufCFieldDescriptor *field, const char *message) {
  const void *quantifier = message + field->quantifier_offset;
  if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) return *(const uint32_t *)quantifier == field->id;
  if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
    return *(void *const *)(message + field->offset) != NULL;
  return *(const protobuf_c_boolean *)quantifier;
}

/* A repeated field is always a list, and any other is nil if it is absent. */
static void push_message(lua_State *lua, const ProtobufCMessage *message, const char *path) {
  bool is_tensor = message->descriptor == &ingot__onnx__tensor_proto__descriptor;
  const char *base = (const char *)message;
  luaL_checkstack(lua, 4, NULL);
  lua_newtable(lua);
  for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
    if (!strcmp(field->name, "doc_string") || (is_tensor && strstr(field->name, "_data"))) continue;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      const char *item = *(const char *const *)(base + field->offset);
      size_t count = *(const size_t *)(base + field->quantifier_offset);
      lua_newtable(lua);
      for (size_t i = 0; i < count; i++) {
        item += push_value(lua, field->type, item, path);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
      }
    } else if (is_present(field, base)) {
      push_value(lua, field->type, base + field->offset, path);
    } else {
      continue;
    }
    lua_setfield(lua, -2, field->name);
  }
  if (!is_tensor) return;
  *(Stored *)ingot_lua_new_object(lua, sizeof(Stored), STORED) =
      (Stored){.context = &ingot_lua_script(lua)->context, .path = path, .tensor = (const OnnxTensor *)message};
  lua_setfield(lua, -2, "stored");
}

typedef struct {
  Context *context;
  const char *path;
  OnnxModel *model;
  const char *bytes;
  size_t size;
} Reading;

static void decode(void *argument) {
  Reading *reading = argument;
  reading->model = ingot_onnx_decode(reading->context, reading->path, &ingot__onnx__model_proto__descriptor);
}

static void keep_bytes(void *argument, const void *bytes, size_t size) {
  Reading *reading = argument;
  reading->bytes = ingot_duplicate(reading->context, bytes, size, 1);
  reading->size = size;
}

static void read_bytes(void *argument) {
  Reading *reading = argument;
  ingot_read_model_file(reading->context, reading->path, keep_bytes, reading);
}

static Reading read_file(lua_State *lua, void (*read)(void *reading)) {
  Script *script = ingot_lua_script(lua);
  const char *name = luaL_checkstring(lua, 1);
  lua_pushfstring(lua, "%s%s", name[0] == '/' ? "" : script->folder, name);
  Reading reading = {.context = &script->context, .path = ingot_lua_keep(lua, -1)};
  /* Only the first reading is free, or a loop of them would never run out of time. */
  (ingot_lua_add_dependency(lua, reading.path) ? ingot_lua_try_unlimited : ingot_lua_try)(lua, read, &reading);
  return reading;
}

static int core_read_onnx(lua_State *lua) {
  Reading reading = read_file(lua, decode);
  push_message(lua, &reading.model->base, reading.path);
  return 1;
}

static int core_read_model_bytes(lua_State *lua) {
  Reading reading = read_file(lua, read_bytes);
  lua_pushlstring(lua, reading.bytes, reading.size);
  return 1;
}

static void find_elements(void *argument) {
  Stored *stored = argument;
  stored->elements = ingot_onnx_elements(stored->context, stored->tensor, stored->path);
}

static const OnnxElements *check_elements(lua_State *lua, int index) {
  Stored *stored = luaL_checkudata(lua, index, STORED);
  if (!stored->elements.type) ingot_lua_try(lua, find_elements, stored);
  if (stored->elements.file) ingot_lua_add_dependency(lua, stored->elements.file);
  return &stored->elements;
}

static int core_onnx_raw(lua_State *lua) {
  Shape shape = ingot_lua_shape(lua, 2);
  OnnxTensor tensor = INGOT__ONNX__TENSOR_PROTO__INIT;
  const char *bytes = luaL_checklstring(lua, 3, &tensor.raw_data.len);
  tensor.raw_data.data = memcpy(ingot_lua_allocate(lua, tensor.raw_data.len + 1, 1), bytes, tensor.raw_data.len);
  tensor.has_raw_data = true;
  tensor.data_type = (int32_t)luaL_checkinteger(lua, 1);
  tensor.dims = shape.extent;
  tensor.n_dims = (size_t)shape.rank;
  Stored *stored = ingot_lua_new_object(lua, sizeof(Stored), STORED);
  *stored = (Stored){.context = &ingot_lua_script(lua)->context, .tensor = &tensor};
  ingot_lua_try(lua, find_elements, stored);
  stored->tensor = NULL;
  return 1;
}

static int core_onnx_numbers(lua_State *lua) {
  const OnnxElements *elements = check_elements(lua, 1);
  lua_newtable(lua);
  for (int64_t i = 0; i < elements->count; i++) {
    if (ingot_onnx_is_real(elements->type))
      lua_pushnumber(lua, ingot_onnx_real(elements, i));
    else
      lua_pushinteger(lua, ingot_onnx_integer(elements, i));
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

static const OnnxElements *check_floats(lua_State *lua, int index) {
  const OnnxElements *elements = check_elements(lua, index);
  luaL_argcheck(lua, ingot_onnx_is_real(elements->type), index, "floats expected");
  if (elements->type == ONNX_FLOAT) return elements;
  OnnxElements *rounded = &((Stored *)lua_touserdata(lua, index))->floats;
  if (rounded->type) return rounded;
  float *floats = ingot_lua_allocate(lua, (size_t)elements->count, sizeof *floats);
  for (int64_t i = 0; i < elements->count; i++) {
    double value = ingot_onnx_real(elements, i);
    floats[i] = (float)value;
    if (isfinite(value) && !isfinite(floats[i]))
      ingot_lua_fail(lua, "the double %f is not supported: it does not fit 32 bits", value);
  }
  *rounded = (OnnxElements){ONNX_FLOAT, elements->count, sizeof *floats, floats, NULL};
  return rounded;
}

static int core_onnx_contents(lua_State *lua) {
  const OnnxElements *elements = check_elements(lua, 1);
  if (elements->type == ONNX_DOUBLE) elements = check_floats(lua, 1);
  Contents contents = {TYPE_FLOAT, elements->count, elements->bytes};
  if (elements->type != ONNX_FLOAT) {
    int32_t *narrowed = ingot_lua_allocate(lua, (size_t)elements->count, sizeof *narrowed);
    for (int64_t i = 0; i < elements->count; i++) {
      int64_t value = ingot_onnx_integer(elements, i);
      if (value < INT32_MIN || value > INT32_MAX)
        ingot_lua_fail(lua, "the int64 %I is not supported: it does not fit 32 bits", (lua_Integer)value);
      narrowed[i] = (int32_t)value;
    }
    contents = (Contents){TYPE_INT, elements->count, narrowed};
  }
  *(Contents *)ingot_lua_new_object(lua, sizeof contents, CONTENTS) = contents;
  return 1;
}

static int core_onnx_floats(lua_State *lua) {
  int64_t count = luaL_len(lua, 1);
  float *items = ingot_lua_allocate(lua, (size_t)count, sizeof *items);
  for (int64_t i = 0; i < count; i++, lua_pop(lua, 1)) {
    lua_geti(lua, 1, i + 1);
    items[i] = (float)lua_tonumber(lua, -1);
  }
  *(Stored *)ingot_lua_new_object(lua, sizeof(Stored), STORED) =
      (Stored){.elements = {ONNX_FLOAT, count, sizeof *items, items, NULL}};
  return 1;
}

static uint32_t bits_at(const OnnxElements *floats, int64_t index) {
  uint32_t bits;
  memcpy(&bits, (const char *)floats->bytes + sizeof bits * (size_t)index, sizeof bits);
  return bits;
}

static int core_onnx_summary(lua_State *lua) {
  const uint32_t exponent = 0x7f800000;
  const OnnxElements *floats = check_floats(lua, 1);
  uint64_t sum = (uint64_t)floats->count;
  bool is_uniform = true, is_finite = true;
  for (int64_t i = 0; i < floats->count; i++) {
    uint32_t bits = bits_at(floats, i);
    sum += (uint64_t)bits * bits;
    is_uniform &= bits == bits_at(floats, 0);
    is_finite &= (bits & exponent) != exponent;
  }
  lua_newtable(lua);
  lua_pushinteger(lua, (lua_Integer)(sum >> 1));
  lua_setfield(lua, -2, "hash");
  lua_pushboolean(lua, is_uniform);
  lua_setfield(lua, -2, "is_uniform");
  lua_pushboolean(lua, is_finite);
  lua_setfield(lua, -2, "is_finite");
  return 1;
}

static int core_onnx_same(lua_State *lua) {
  const OnnxElements *a = check_floats(lua, 1), *b = check_floats(lua, 2);
  int64_t rows = luaL_checkinteger(lua, 3), columns = rows > 0 ? a->count / rows : 0;
  bool same = a->count == b->count && rows * columns == a->count;
  for (int64_t row = 0; same && row < rows; row++)
    for (int64_t column = 0; same && column < columns; column++)
      same = bits_at(a, row * columns + column) == bits_at(b, column * rows + row);
  lua_pushboolean(lua, same);
  return 1;
}

static void find_sequence(void *argument) {
  Call *call = argument;
  call->result =
      (Node *)ingot_find_sequence(call->graph, call->lists[0], call->lists[1], call->integers[0], call->flag);
}

static int core_onnx_sequence(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "TTib");
  ingot_lua_try(lua, find_sequence, &call);
  if (!call.result) return 0;
  lua_pushstring(lua, call.result->origin->layer);
  return 1;
}

static void push_shape(lua_State *lua, const Shape *shape) {
  lua_newtable(lua);
  for (int axis = 0; axis < shape->rank; axis++) {
    lua_pushinteger(lua, shape->extent[axis]);
    lua_rawseti(lua, -2, axis + 1);
  }
}

static void push_numbers(lua_State *lua, const double *numbers, int64_t count) {
  lua_newtable(lua);
  for (int64_t i = 0; i < count; i++) {
    lua_pushnumber(lua, numbers[i]);
    lua_rawseti(lua, -2, i + 1);
  }
}

static void work_out(void *argument) {
  Call *call = argument;
  call->pointer = ingot_work_out(call->graph, call->tensors[0]);
}

static int core_work_out(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "t");
  const Node *node = call.tensors[0];
  luaL_argcheck(lua, node->type != TYPE_BOOL, 1, "numbers expected");
  ingot_lua_try(lua, work_out, &call);
  if (!call.pointer) return 0;
  lua_newtable(lua);
  for (int64_t i = 0; i < ingot_size(node); i++) {
    lua_pushnumber(lua, ingot_read_element(call.pointer, node->storage, i));
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

static void follow_axis(void *argument) {
  Call *call = argument;
  call->axis = ingot_axis_within(call->graph, call->tensors[0], (int)call->integers[0], call->tensors[1]);
}

static int core_axis_within(lua_State *lua) {
  Call call = ingot_lua_read_call(lua, "tit");
  luaL_argcheck(lua, call.integers[0] >= 0 && call.integers[0] < call.tensors[0]->shape.rank, 2, "no such axis");
  ingot_lua_try(lua, follow_axis, &call);
  lua_pushinteger(lua, call.axis);
  return call.axis >= 0;
}

typedef struct {
  Script *script;
  ArrayQuery query;
  bool is_found;
} Search;

static void find_array(void *argument) {
  Search *search = argument;
  const ArrayFinder *finder = &search->script->arrays;
  search->is_found = finder->find && finder->find(finder->argument, &search->script->context, &search->query);
}

static int core_given_array(lua_State *lua) {
  Search search = {.script = ingot_lua_script(lua),
                   .query = {.name = luaL_checkstring(lua, 1),
                             .key = luaL_checkstring(lua, 2),
                             .is_only = lua_toboolean(lua, 3),
                             .most_values = luaL_checkinteger(lua, 4)}};
  ingot_lua_try_unlimited(lua, find_array, &search);
  if (!search.is_found) return 0;
  push_shape(lua, &search.query.shape);
  if (!search.query.values) return 1;
  push_numbers(lua, search.query.values, ingot_shape_size(&search.query.shape));
  return 2;
}

const luaL_Reg ingot_lua_onnx_functions[] = {
    {"read_onnx", core_read_onnx},
    {"onnx_numbers", core_onnx_numbers},
    {"onnx_contents", core_onnx_contents},
    {"onnx_floats", core_onnx_floats},
    {"onnx_summary", core_onnx_summary},
    {"onnx_same", core_onnx_same},
    {"onnx_sequence", core_onnx_sequence},
    {"work_out", core_work_out},
    {"axis_within", core_axis_within},
    {"given_array", core_given_array},
    {"onnx_raw", core_onnx_raw},
    {"read_model_bytes", core_read_model_bytes},
    {NULL, NULL},
};

bool ingot_is_model_file(const char *path) {
  return ingot_has_extension(path, ".onnx") || ingot_has_extension(path, ".tflite") ||
         ingot_has_extension(path, ".nam");
}

int ingot_lua_onnx_script(lua_State *lua) {
  lua_pushcfunction(lua, ingot_lua_require);
  const char *file = ingot_lua_script(lua)->description.file;
  lua_pushstring(lua, ingot_has_extension(file, ".nam") ? "ingot.nam.model" : "ingot.onnx.model");
  lua_call(lua, 1, 1);
  lua_pushstring(lua, file);
  lua_call(lua, 1, 1);
  return 1;
}
