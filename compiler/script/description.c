/* What a script declares, from ingot/host.lua's tables. */
#include "script/host.h"

static NameList *names_field(lua_State *lua, const char *key) {
  NameList *names = ingot_lua_allocate(lua, 1, sizeof *names);
  if (boolean_field(lua, key)) READ_LIST(lua, key, *names, ingot_lua_keep(lua, -1));
  return names;
}

static Field read_field(lua_State *lua) {
  lua_getfield(lua, -1, "dtype");
  Field field = {.type = ingot_lua_type(lua, -1)};
  lua_pop(lua, 1);
  field.key = string_field(lua, "key");
  field.row = shape_field(lua, "shape");
  field.classes = integer_field(lua, "classes");
  field.columns = names_field(lua, "columns");
  field.class_names = names_field(lua, "class_names");
  field.standardize = boolean_field(lua, "standardize");
  field.output_key = string_field(lua, "output_key");
  bool has_axis = boolean_field(lua, "feature_axis");
  field.feature_axis = (int)(has_axis ? integer_field(lua, "feature_axis") : ingot_max(field.row.rank - 1, 0));
  field.time_axis = (int)integer_field(lua, "time_axis");
  field.resize = integer_field(lua, "resize");
  return field;
}

static LayerSummary read_layer(lua_State *lua) {
  return (LayerSummary){string_field(lua, "path"), string_field(lua, "kind"), (int)integer_field(lua, "depth"),
                        shape_field(lua, "output"), integer_field(lua, "parameters")};
}

static Argument read_argument(lua_State *lua) {
  return (Argument){string_field(lua, "name"), string_field(lua, "text"), boolean_field(lua, "is_given")};
}

static ingot_adapter read_adapter(lua_State *lua) {
  lua_getfield(lua, -1, "scale");
  float scale = (float)lua_tonumber(lua, -1);
  lua_pop(lua, 1);
  return (ingot_adapter){string_field(lua, "weight"), string_field(lua, "down"), string_field(lua, "up"), scale};
}

static ingot_load_options read_load_options(lua_State *lua) {
  LIST(const char *) ignore = {0}, optional = {0};
  LIST(ingot_adapter) adapters = {0};
  READ_LIST(lua, "ignore", ignore, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "optional", optional, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "adapters", adapters, read_adapter(lua));
  return (ingot_load_options){.ignore = ignore.items,
                              .ignore_count = ignore.count,
                              .optional = optional.items,
                              .optional_count = optional.count,
                              .optional_prefix = string_field(lua, "optional_prefix"),
                              .adapters = adapters.items,
                              .adapter_count = adapters.count};
}

void ingot_lua_read_description(lua_State *lua, Description *description) {
  description->name = string_field(lua, "name");
  description->batch = integer_field(lua, "batch");
  description->has_loss = boolean_field(lua, "has_loss");
  description->has_optimizer = boolean_field(lua, "has_optimizer");
  description->has_jacobian = boolean_field(lua, "has_jacobian");
  description->sums_loss = boolean_field(lua, "sums_loss");
  description->accumulate = integer_field(lua, "accumulate");
  description->has_data = boolean_field(lua, "has_data");
  description->compares_values = boolean_field(lua, "compares_values");
  description->header = ingot_lua_allocate(lua, 1, sizeof *description->header);
  description->has_config = boolean_field(lua, "has_config");
  description->provenance = ingot_lua_allocate(lua, 1, sizeof *description->provenance);
  description->provenance->config = string_field(lua, "config");
  READ_LIST(lua, "arguments", description->arguments, read_argument(lua));
  description->load = read_load_options(lua);
  READ_LIST(lua, "inputs", description->inputs, read_field(lua));
  READ_LIST(lua, "targets", description->targets, read_field(lua));
  READ_LIST(lua, "outputs", description->outputs, read_field(lua));
  READ_LIST(lua, "metrics", description->metrics, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "layers", description->layers, read_layer(lua));
}

int ingot_lua_describe_stream(lua_State *lua) {
  StreamDescription *stream = &ingot_lua_script(lua)->description.stream;
  push_host(lua, "open_stream");
  lua_call(lua, 0, 1);
  if (lua_isnil(lua, -1)) return 0;
  stream->axis = (int)integer_field(lua, "axis");
  stream->capacity = integer_field(lua, "capacity");
  stream->carry = boolean_field(lua, "carry");
  READ_LIST(lua, "inputs", stream->inputs, read_field(lua));
  READ_LIST(lua, "outputs", stream->outputs, read_field(lua));
  return 0;
}
