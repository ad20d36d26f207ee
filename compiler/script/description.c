/* What a script declares, from ingot/host.lua's tables. */
#include "script/host.h"

#include <limits.h>

static NameList *new_names(lua_State *lua) {
  return ingot_lua_allocate(lua, 1, sizeof(NameList));
}

static NamedList read_list(lua_State *lua) {
  NamedList list = {string_field(lua, "key"),    new_names(lua),
                    integer_field(lua, "count"), boolean_field(lua, "is_target"),
                    string_field(lua, "symbol"), string_field(lua, "macro")};
  READ_LIST(lua, "names", *list.names, ingot_lua_keep(lua, -1));
  return list;
}

static NameList *list_field(lua_State *lua, const char *key) {
  int64_t number = integer_field(lua, key);
  return number ? ingot_lua_script(lua)->description.lists.items[number - 1].names : new_names(lua);
}

static FilePort read_file_port(lua_State *lua) {
  FilePort port = {0};
  if (lua_getfield(lua, -1, "file") != LUA_TNIL) {
    port = (FilePort){.name = string_field(lua, "name"),
                      .key = string_field(lua, "key"),
                      .type = string_field(lua, "type"),
                      .is_whole = boolean_field(lua, "shape"),
                      .count_key = string_field(lua, "count_key"),
                      .counted_axis = (int)integer_field(lua, "counted_axis")};
    if (port.is_whole) port.shape = shape_field(lua, "shape");
  }
  lua_pop(lua, 1);
  return port;
}

static Field read_field(lua_State *lua) {
  lua_getfield(lua, -1, "dtype");
  Field field = {.type = ingot_lua_type(lua, -1)};
  lua_getfield(lua, -2, "storage");
  field.storage = lua_isnil(lua, -1) ? ingot_full_storage(field.type) : ingot_lua_storage(lua, -1);
  lua_getfield(lua, -3, "scale");
  field.scale = (float)lua_tonumber(lua, -1);
  lua_pop(lua, 3);
  field.zero_point = (int)integer_field(lua, "zero_point");
  field.was_float = boolean_field(lua, "was_float");
  field.role = (Role)choice_field(lua, "role", ingot_role_names);
  field.key = string_field(lua, "key");
  field.name = string_field(lua, "name");
  field.row = shape_field(lua, "shape");
  field.classes = integer_field(lua, "classes");
  field.columns = list_field(lua, "column_list");
  field.class_names = list_field(lua, "class_list");
  field.has_own_columns = field.columns->count > 0;
  field.has_own_classes = field.class_names->count > 0;
  field.statistics = string_field(lua, "statistics");
  field.output_key = string_field(lua, "output_key");
  bool has_axis = boolean_field(lua, "feature_axis");
  field.feature_axis = (int)(has_axis ? integer_field(lua, "feature_axis") : ingot_max(field.row.rank - 1, 0));
  field.time_axis = (int)integer_field(lua, "time_axis");
  field.is_per_call = boolean_field(lua, "per_call");
  field.per_hop = integer_field(lua, "per_hop");
  field.resize = integer_field(lua, "resize");
  field.file = read_file_port(lua);
  return field;
}

static Entry *name_entry(lua_State *lua) {
  Entry *entry = ingot_lua_allocate(lua, 1, sizeof *entry);
  entry->name = string_field(lua, "name");
  return entry;
}

static const Entry *entry_field(lua_State *lua, const char *key) {
  const char *name = string_field(lua, key);
  return name ? ingot_find_entry(&ingot_lua_script(lua)->description, name) : NULL;
}

static void read_relations(lua_State *lua, Entry *entry) {
  entry->traced = entry_field(lua, "trace");
  for (int i = 0; push_item(lua, "needs", i); i++, lua_pop(lua, 1)) {
    const Entry *needed = ingot_find_entry(&ingot_lua_script(lua)->description, lua_tostring(lua, -1));
    if (needed) PUSH_FROM_LUA(lua, entry->needs, needed);
  }
  lua_getfield(lua, -1, "variants");
  entry->base = entry_field(lua, "base");
  entry->evaluation = entry_field(lua, "evaluation");
  entry->shared = entry_field(lua, "shared");
  entry->flush = entry_field(lua, "flush");
  entry->reset = entry_field(lua, "reset");
  entry->stream = entry_field(lua, "stream");
  entry->last_step = entry_field(lua, "last_step");
  entry->warm_up = entry_field(lua, "warm_up");
  lua_pop(lua, 1);
}

static void read_state(lua_State *lua, Entry *entry) {
  static const char *const structs[STRUCT_COUNT] = {"params", "workspace", "trainer", "gradients"};
  static const char *const accesses[] = {"none", "reads", "writes", NULL};
  lua_getfield(lua, -1, "structs");
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    entry->structs[kind] = (Use)choice_field(lua, structs[kind], accesses);
  bool has_state = lua_getfield(lua, -2, entry->traced ? "state" : "clears") != LUA_TNIL;
  entry->state = has_state ? ingot_lua_region(lua, -1) : NOT_GIVEN;
  lua_pop(lua, 2);
}

static void read_pace(lua_State *lua, Pace *pace) {
  if (lua_getfield(lua, -1, "pace") != LUA_TNIL) {
    *pace = (Pace){integer_field(lua, "hop"),
                   integer_field(lua, "phase"),
                   integer_field(lua, "latency"),
                   boolean_field(lua, "keeps_rate"),
                   {0}};
    READ_LIST(lua, "pieces", pace->pieces, lua_tointeger(lua, -1));
  }
  lua_pop(lua, 1);
}

static void read_entry(lua_State *lua, Entry *entry) {
  static const char *const drives[] = {"once", "rows", "steps", NULL}, *const reports[] = {"", "loss", "metric", NULL};
  read_relations(lua, entry);
  read_state(lua, entry);
  entry->stem = boolean_field(lua, "stem") ? string_field(lua, "stem") : "";
  entry->summary = string_field(lua, "summary");
  entry->is_offered = boolean_field(lua, "is_offered");
  entry->starts = boolean_field(lua, "starts");
  entry->first_phase = (int)integer_field(lua, "first_phase");
  entry->last_phase = boolean_field(lua, "last_phase") ? (int)integer_field(lua, "last_phase") : INT_MAX;
  entry->drive = (Drive)choice_field(lua, "drive", drives);
  entry->rows = integer_field(lua, "rows");
  entry->capacity = integer_field(lua, "capacity");
  read_pace(lua, &entry->pace);
  entry->silence = integer_field(lua, "silence");
  entry->needs_separate_rows = boolean_field(lua, "needs_separate_rows");
  entry->gives_last_step = boolean_field(lua, "gives_last_step");
  READ_LIST(lua, "inputs", entry->inputs, read_field(lua));
  READ_LIST(lua, "targets", entry->targets, read_field(lua));
  READ_LIST(lua, "outputs", entry->outputs, read_field(lua));
  entry->has_loss = boolean_field(lua, "has_loss");
  entry->sums_loss = boolean_field(lua, "sums_loss");
  entry->compares_values = boolean_field(lua, "compares_values");
  READ_LIST(lua, "metrics", entry->metrics, ingot_lua_keep(lua, -1));
  entry->reports = (Report)choice_field(lua, "reports", reports);
  entry->counter = string_field(lua, "counter");
  entry->accumulate = ingot_max(integer_field(lua, "accumulate"), 1);
}

static Optimizer read_optimizer(lua_State *lua) {
  return (Optimizer){string_field(lua, "name"), string_field(lua, "rate")};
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

int ingot_lua_describe(lua_State *lua) {
  Description *description = &ingot_lua_script(lua)->description;
  push_host(lua, "describe");
  lua_call(lua, 0, 1);
  description->name = string_field(lua, "name");
  description->batch = integer_field(lua, "batch");
  description->has_data = boolean_field(lua, "has_data");
  description->has_config = boolean_field(lua, "has_config");
  description->provenance = ingot_lua_allocate(lua, 1, sizeof *description->provenance);
  description->provenance->config = string_field(lua, "config");
  description->provenance->sample_rate = (int)integer_field(lua, "sample_rate");
  description->load = read_load_options(lua);
  READ_LIST(lua, "arguments", description->arguments, read_argument(lua));
  READ_LIST(lua, "constant_inputs", description->constant_inputs, ingot_lua_keep(lua, -1));
  READ_LIST(lua, "layers", description->layers, read_layer(lua));
  READ_LIST(lua, "optimizers", description->optimizers, read_optimizer(lua));
  READ_LIST(lua, "lists", description->lists, read_list(lua));
  description->header = new_names(lua);
  PUSH_FROM_LUA(lua, description->lists, (NamedList){.key = "header", .names = description->header});
  READ_LIST(lua, "entries", description->entries, name_entry(lua));
  for (int i = 0; push_item(lua, "entries", i); i++, lua_pop(lua, 1))
    read_entry(lua, (Entry *)description->entries.items[i]);
  return 0;
}
