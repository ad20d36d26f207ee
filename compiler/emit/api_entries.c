/* The function of an entry: it takes the entry's structs and arrays, and runs its routines on pieces of them. */
#include "emit/api_writer.h"

typedef struct {
  Api *api;
  const Entry *entry;
  const Routine *routines[MOST_PIECES]; /* longest first */
  int count;
} Wrapper;

static const char *const STRUCT_NAMES[STRUCT_COUNT] = {"params", "work", "trainer", "gradients"};
static const char *const STRUCT_TYPES[STRUCT_COUNT] = {"params", "workspace", "trainer", "gradients"};

static const Callee *callee_of(const Api *api, const Routine *routine) {
  return &api->unit->callees[routine - api->unit->program->routines];
}

static const char *parameters(const Wrapper *wrapper) {
  const Entry *entry = wrapper->entry;
  Text list = {.context = wrapper->api->context};
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    if (entry->structs[kind])
      ingot_append(&list, "%s%s$_%s *%s", list.size ? ", " : "", entry->structs[kind] == USE_READS ? "const " : "",
                   STRUCT_TYPES[kind], STRUCT_NAMES[kind]);
  ingot_append(&list, "%s%s%s", entry->starts ? ", uint32_t seed" : "", ingot_api_inputs(wrapper->api, entry),
               ingot_api_parameters(wrapper->api, entry, &entry->outputs));
  if (entry->drive != DRIVE_ONCE) ingot_append(&list, ", size_t %s", entry->drive == DRIVE_STEPS ? "steps" : "rows");
  if (entry->reports == REPORTS_LOSS) ingot_append(&list, ", float *loss");
  if (entry->reports == REPORTS_METRICS) ingot_append(&list, ", $_%smetrics *metrics", entry->stem);
  return list.bytes;
}

static const char *port_argument(const Wrapper *wrapper, const Trace *trace, const Port *port, int phase) {
  Context *context = wrapper->api->context;
  const Entry *entry = wrapper->entry;
  const char *array = ingot_api_array(wrapper->api, port->role, port->key);
  if (port->phase < entry->first_phase || port->phase > phase) return "NULL";
  switch (port->role) {
  case ROLE_SEED: return "(const int32_t *)&seed";
  case ROLE_CLOCK: return "stream.clock";
  case ROLE_LOSS:
  case ROLE_WEIGHT: return ingot_format(context, "&trainer->last.%s", port->name);
  case ROLE_METRIC:
    return ingot_format(context, "&%s.%s", entry->reports == REPORTS_LOSS ? "trainer->last.metrics" : "found",
                        port->key);
  case ROLE_INPUT_GRADIENT:
    return port->key ? ingot_format(context, "%s ? %s : trainer->unwanted.%s", array, array, port->key) : array;
  default: break;
  }
  if (entry->drive == DRIVE_ONCE) return array;
  if (entry->drive == DRIVE_STEPS) return ingot_api_piece(wrapper->api, entry, port->role, port->key);
  return ingot_format(context, "%s + row * %lld", array, (long long)(ingot_size(port->node) / trace->rows));
}

/* A routine has the regions of all its phases, so it may ask for more than one entry of it gives. */
static const char *region_argument(const Wrapper *wrapper, Region region, Use wanted) {
  const Api *api = wrapper->api;
  const Use *structs = wrapper->entry->structs;
  if (region == REGION_PARAMS) return wanted > structs[STRUCT_PARAMS] ? "($_params *)params" : "params";
  if (region == REGION_GRADIENTS) return structs[STRUCT_GRADIENTS] ? "gradients" : "NULL";
  return ingot_format(api->context, "&%s->%s", region == REGION_TRAINER ? "trainer" : "work",
                      ingot_region_name(api->unit, region));
}

/* The struct that has the entry's arena and pool, or NULL. */
static const char *owner_of(const Entry *entry) {
  return entry->structs[STRUCT_WORKSPACE] ? "work" : entry->structs[STRUCT_TRAINER] ? "trainer" : NULL;
}

static const char *call_text(const Wrapper *wrapper, const Routine *routine, int phase) {
  const Api *api = wrapper->api;
  Context *context = api->context;
  const Callee *callee = callee_of(api, routine);
  const char *owner = owner_of(wrapper->entry);
  Arguments arguments = {.arena = owner ? ingot_format(context, "%s->arena", owner) : "arena",
                         .pool = owner ? ingot_format(context, "INGOT_POOL(%s->pool)", owner) : "NULL",
                         .phase = ingot_format(context, "%d", phase)};
  for (Region region = 0; region < api->unit->program->region_count; region++)
    PUSH(context, arguments.regions, region_argument(wrapper, region, callee->regions[region]));
  for (int i = 0; i < ingot_port_count(routine->trace); i++)
    PUSH(context, arguments.ports, port_argument(wrapper, routine->trace, ingot_port_at(routine->trace, i), phase));
  return ingot_call_text(api->unit, callee, &arguments);
}

static bool uses_struct(const Wrapper *wrapper, StructKind kind) {
  const Api *api = wrapper->api;
  if (kind == STRUCT_WORKSPACE && wrapper->entry->drive == DRIVE_STEPS) return true;
  for (int i = 0; i < wrapper->count; i++) {
    const Callee *callee = callee_of(api, wrapper->routines[i]);
    if (STRUCT_NAMES[kind] == owner_of(wrapper->entry) && callee->takes_arena) return true;
    for (Region region = FIRST_WORKSPACE_REGION; region < api->unit->program->region_count; region++)
      if (kind == STRUCT_WORKSPACE && callee->regions[region]) return true;
    if (kind == STRUCT_PARAMS && callee->regions[REGION_PARAMS]) return true;
    if (kind == STRUCT_GRADIENTS && callee->regions[REGION_GRADIENTS]) return true;
    if (kind == STRUCT_TRAINER && callee->regions[REGION_TRAINER]) return true;
  }
  return false;
}

static const char *count_text(const Wrapper *wrapper, int piece) {
  int64_t rows = wrapper->routines[piece]->trace->rows;
  bool is_batch = wrapper->entry->drive == DRIVE_ROWS && rows == wrapper->api->description->batch;
  return is_batch ? "#_BATCH" : ingot_format(wrapper->api->context, "%lld", (long long)rows);
}

static void write_preparations(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  const Entry *entry = wrapper->entry;
  int64_t arena_bytes = wrapper->routines[0]->arena_bytes;
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    if (entry->structs[kind] && !uses_struct(wrapper, kind)) ingot_api_code(api, "(void)%s;", STRUCT_NAMES[kind]);
  if (entry->drive == DRIVE_ROWS && entry->mixes_rows && entry->rows > 1)
    ingot_api_code(api, "if (rows %% #_BATCH) return INGOT_ERROR_ARGUMENT;");
  if (entry->first_phase)
    ingot_api_code(api, "if (trainer->next_phase != %d) return INGOT_ERROR_ARGUMENT;", entry->first_phase);
  if (entry->structs[STRUCT_TRAINER] && api->has_phases) ingot_api_code(api, "trainer->next_phase = 0;");
  if (entry->starts && entry->structs[STRUCT_TRAINER]) {
    ingot_api_code(api, "trainer->pool = NULL;");
    ingot_api_code(api, "ingot_clear(&trainer->last, sizeof trainer->last);");
  }
  if (entry->starts && entry->structs[STRUCT_PARAMS] && api->interface->starts_as_embedded)
    ingot_api_code(api, "ingot_copy(params, $_embedded_params(), sizeof *params);");
  if (!owner_of(entry) && arena_bytes > STACK_ARENA_BYTES)
    ingot_api_code(api, "float *arena = params->INIT_ARENA;");
  else if (!owner_of(entry) && arena_bytes)
    ingot_api_code(api, "INGOT_ALIGNED float arena[%zu];", (size_t)arena_bytes / sizeof(float));
  if (entry->drive == DRIVE_STEPS) ingot_api_begin_stream(api, entry);
  if (entry->reports == REPORTS_METRICS) ingot_api_code(api, "$_%smetrics found;", entry->stem);
}

static void write_rows(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  ingot_api_code(api, "ingot_status status = INGOT_OK;");
  ingot_api_code(api, "size_t row = 0;");
  for (int i = 0; i < wrapper->count; i++) {
    if (wrapper->routines[i]->trace->rows == 1)
      ingot_api_code(api, "for (; !status && row < rows; row++) {");
    else
      ingot_api_code(api, "for (; !status && rows - row >= %s; row += %s) {", count_text(wrapper, i),
                     count_text(wrapper, i));
    ingot_api_code(api, "status = %s;", call_text(wrapper, wrapper->routines[i], 0));
    ingot_api_code(api, "}");
  }
}

static void write_steps(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  ingot_api_code(api, "while (!status && ingot_stream_next(&stream)) {");
  for (int i = 0; i < wrapper->count; i++)
    ingot_api_code(api, "if (stream.piece == %s) status = %s;", count_text(wrapper, i),
                   call_text(wrapper, wrapper->routines[i], 0));
  ingot_api_code(api, "}");
}

/* A phase after an entry's first gives only gradients of the inputs, which the caller may not want. */
static void write_phases(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  const Entry *entry = wrapper->entry;
  const Routine *routine = wrapper->routines[0];
  int last = (int)ingot_min(entry->last_phase, routine->trace->last_phase);
  ingot_api_code(api, "%s%s;", entry->rows ? "ingot_status status = " : "",
                 call_text(wrapper, routine, entry->first_phase));
  for (int phase = entry->first_phase + 1; phase <= last && entry->outputs.count; phase++)
    ingot_api_code(api, "if (!status && input_gradient) status = %s;", call_text(wrapper, routine, phase));
  if (last < routine->trace->last_phase) ingot_api_code(api, "if (!status) trainer->next_phase = %d;", last + 1);
}

static void write_body(const Wrapper *wrapper) {
  static const char HAS_RUN[] = "(!status || status == INGOT_ERROR_NOT_FINITE)";
  Api *api = wrapper->api;
  const Entry *entry = wrapper->entry;
  write_preparations(wrapper);
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  (entry->drive == DRIVE_ONCE ? write_phases : entry->drive == DRIVE_ROWS ? write_rows : write_steps)(wrapper);
  ingot_api_code(api, "ingot_leave(mode);");
  if (entry->reports == REPORTS_LOSS) ingot_api_code(api, "if (loss && %s) *loss = trainer->last.loss;", HAS_RUN);
  if (entry->reports == REPORTS_METRICS) ingot_api_code(api, "if (metrics && %s) *metrics = found;", HAS_RUN);
  if (entry->rows) ingot_api_code(api, "return status;");
}

static void write_summary(Api *api, const Entry *entry) {
  const char *more = "";
  if (ingot_is_function(entry))
    more =
        ingot_format(api->context,
                     " It takes %s. The output must not overlap the input. An index out of range is INGOT_ERROR_INDEX.",
                     entry->mixes_rows && entry->rows > 1
                         ? "whole batches, since its rows depend on each other (else INGOT_ERROR_ARGUMENT)"
                         : "any number of rows");
  if (entry->starts && entry->structs[STRUCT_PARAMS] && api->interface->starts_as_embedded)
    more = " Imported tensors get the values that were built in.";
  if (entry->capacity) more = " Going past the capacity is INGOT_ERROR_INDEX, and changes nothing.";
  ingot_api_comment(api, "%s%s", entry->summary, more);
}

static void write_input_places(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  const Routine *routine = wrapper->routines[0];
  for (int i = 0; routine->holds_inputs && i < routine->buffers.count; i++) {
    const Buffer *buffer = routine->buffers.items[i];
    if (buffer->kind != BUFFER_INPUT) continue;
    const char *key = routine->trace->inputs.items[buffer->port].key,
               *type = ingot_element_types[buffer->storage].c_name;
    ingot_api_comment(api, "Room for one row of the input, to fill and pass to $_%s. The call overwrites it.",
                      wrapper->entry->name);
    const char *name =
        ingot_format(api->context, "$_%sinput%s%s_in", wrapper->entry->stem, key ? "_" : "", key ? key : "");
    if (ingot_api_begin_variant(api, ingot_format(api->context, "%s *", type), name, "$_workspace *work"))
      ingot_api_code(api, "return (%s *)work->arena + %lld;", type,
                     (long long)buffer->offset / ingot_storage_bytes(buffer->storage));
    ingot_api_end(api);
  }
}

static void write_reset(const Wrapper *wrapper) {
  Api *api = wrapper->api;
  const Entry *entry = wrapper->entry;
  if (entry->silence)
    ingot_api_warm_up(api, entry);
  else
    ingot_api_code(api, "ingot_clear(%s, sizeof($_%s));", region_argument(wrapper, entry->state, USE_WRITES),
                   ingot_region_name(api->unit, entry->state));
}

void ingot_api_entry(Api *api, const Entry *entry) {
  Wrapper wrapper = {.api = api, .entry = entry};
  wrapper.count = ingot_api_routines(api, entry, wrapper.routines);
  write_summary(api, entry);
  const char *result = entry->rows || entry->silence ? "ingot_status " : "void ";
  const char *name = ingot_format(api->context, "$_%s", entry->name);
  if (!entry->traced) {
    ingot_api_begin(api, "%s%s(%s)", result, name, parameters(&wrapper));
    write_reset(&wrapper);
  } else if (ingot_api_begin_variant(api, result, name, parameters(&wrapper))) {
    write_body(&wrapper);
  }
  ingot_api_end(api);
  if (ingot_is_function(entry)) write_input_places(&wrapper);
  if (entry->drive == DRIVE_STEPS && !api->variant) ingot_api_position(api, entry);
}
