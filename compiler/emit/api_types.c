/* The constants and structs of NAME.h. */
#include "emit/api_writer.h"

#include <string.h>

/* A key is in upper case in a macro, unless another differs from it only by that. */
static const char *macro_key(Context *context, const FieldList *siblings, const Field *field) {
  const char *upper = ingot_upper_case(context, field->key);
  for (const Field *other = siblings->items; other < siblings->items + siblings->count; other++)
    if (other != field && other->role == field->role && !strcmp(ingot_upper_case(context, other->key), upper))
      return field->key;
  return upper;
}

static void define_as(Api *api, const char *name, const char *value, const char *note) {
  const char *line = ingot_format(api->context, "#define %s %s /* %s */", name, value, note);
  if (ingot_api_is_new(api, name, line)) ingot_api_header(api, "%s", line);
}

static void define_macro(Api *api, const char *name, int64_t value, const char *note) {
  define_as(api, name, ingot_format(api->context, "%lld", (long long)value), note);
}

static void define_sizes(Api *api, const Entry *entry, const FieldList *fields) {
  Context *context = api->context;
  for (const Field *field = fields->items; field < fields->items + fields->count; field++) {
    if (field->role != ROLE_INPUT && field->role != ROLE_TARGET && field->role != ROLE_OUTPUT) continue;
    const char *stem = ingot_format(context, "%s%s%s", entry->stem, entry->drive == DRIVE_STEPS ? "stream_" : "",
                                    ingot_role_names[field->role]);
    stem = ingot_format(context, "#_%s%s%s", ingot_upper_case(context, stem), field->key ? "_" : "",
                        field->key ? macro_key(context, fields, field) : "");
    define_macro(api, ingot_format(context, "%s_SIZE", stem), ingot_shape_size(&field->row),
                 ingot_format(context, "%s %s", ingot_element_types[field->storage].c_name,
                              ingot_shape_text(context, &field->row)));
    if (field->per_hop && !entry->pace.keeps_rate)
      define_macro(api, ingot_format(context, "%s_HOP", stem), field->per_hop, "its steps for each hop of the input");
    if (field->scale <= 0) continue;
    define_as(api, ingot_format(context, "%s_SCALE", stem), ingot_format(context, "%#.9gf", field->scale),
              "a value is scale * (element - zero point)");
    define_as(api, ingot_format(context, "%s_ZERO_POINT", stem), ingot_format(context, "(%d)", field->zero_point),
              "the element that stands for 0");
  }
}

static void define_keyed(Api *api, const Entry *entry, const FieldList *fields) {
  Text members = {.context = api->context, .indent = 1};
  for (const Field *field = fields->items; field < fields->items + fields->count; field++) {
    if (!field->key) continue;
    ingot_line(&members, "%s%s *%s;", fields == &entry->outputs ? "" : "const ",
               ingot_element_types[field->storage].c_name, field->key);
    if (field + 1 < fields->items + fields->count && field[1].role == field->role) continue;
    const char *role = ingot_role_names[field->role], *name = ingot_format(api->context, "$_%s%s", entry->stem, role);
    if (ingot_api_is_new(api, name, members.bytes)) {
      ingot_api_comment(api, "An array for each key of the %s.", role);
      ingot_append(&api->header, "typedef struct {\n%s} %s;\n", members.bytes, ingot_api_expand(api, name));
    }
    members = (Text){.context = api->context, .indent = 1};
  }
}

static void for_each_list(Api *api, void (*define)(Api *api, const Entry *entry, const FieldList *fields)) {
  for (int i = 0; i < api->entries->count; i++) {
    const Entry *entry = api->entries->items[i];
    define(api, entry, &entry->inputs);
    define(api, entry, &entry->outputs);
    if (entry->has_loss) define(api, entry, &entry->targets);
  }
}

static void close_struct(Api *api, const char *stem, const char *name) {
  ingot_api_claim(api, ingot_format(api->context, "$_%s%s", stem, name));
  ingot_api_header(api, "} $_%s%s;", stem, name);
}

static void declare_floats(Api *api, const NameList *names) {
  for (int i = 0; i < names->count; i++)
    ingot_api_header(api, "float %s;", names->items[i]);
}

/* These return the bytes of what they write. */

static size_t define_region(Api *api, Region region, size_t (*add_more)(Api *api)) {
  ingot_api_header(api, "typedef struct {");
  ingot_emit_members(api->unit, &api->header, region);
  size_t more = add_more ? add_more(api) : 0;
  close_struct(api, "", ingot_region_name(api->unit, region));
  return more + (size_t)ingot_max(api->unit->program->region_bytes[region], INGOT_ALIGNMENT);
}

int64_t ingot_api_arena_bytes(const Api *api, StructKind owner) {
  int64_t bytes = INGOT_ALIGNMENT;
  for (int i = 0; ingot_api_chooses(api) && i < api->interface->variants.count; i++)
    bytes = ingot_max(bytes, api->interface->variants.items[i].arena_bytes[owner]);
  for (int i = 0; i < api->entries->count; i++) {
    const Use *structs = api->entries->items[i]->structs;
    if (owner == STRUCT_PARAMS ? structs[STRUCT_WORKSPACE] || structs[STRUCT_TRAINER] : !structs[owner]) continue;
    const Routine *routines[MOST_PIECES];
    for (int piece = ingot_api_routines(api, api->entries->items[i], routines); piece-- > 0;)
      bytes = ingot_max(bytes, routines[piece]->arena_bytes);
  }
  return bytes;
}

static size_t declare_arena(Api *api, const char *name, StructKind owner) {
  int64_t bytes = ingot_api_arena_bytes(api, owner);
  ingot_api_header(api, "INGOT_ALIGNED float %s[%zu];", name, (size_t)bytes / sizeof(float));
  return (size_t)bytes;
}

static size_t declare_init_arena(Api *api) {
  return ingot_api_arena_bytes(api, STRUCT_PARAMS) > STACK_ARENA_BYTES ? declare_arena(api, "INIT_ARENA", STRUCT_PARAMS)
                                                                       : 0;
}

/* A struct with room for the longest piece of each of an entry's fields. */
static size_t declare_copies(Api *api, const Entry *entry, const FieldList *fields, const char *member) {
  int64_t bytes = 0, rows[MOST_PIECES];
  ingot_entry_pieces(entry, INT64_MAX, rows);
  ingot_api_header(api, "struct {");
  for (const Field *field = fields->items; field < fields->items + fields->count; field++) {
    int64_t size = ingot_round_up(ingot_field_steps(entry, field, rows[0]) * ingot_row_bytes(field), INGOT_ALIGNMENT);
    ingot_api_header(api, "%s %s[%lld];", ingot_element_types[field->storage].c_name, ingot_api_member(field->key),
                     (long long)size / ingot_storage_bytes(field->storage));
    bytes += size;
  }
  ingot_api_header(api, "} %s", member);
  return (size_t)bytes;
}

static size_t define_workspace(Api *api) {
  const Program *program = api->unit->program;
  size_t bytes = INGOT_ALIGNMENT;
  for (Region region = FIRST_WORKSPACE_REGION; region < program->region_count; region++) {
    if (!program->region_bytes[region]) continue;
    ingot_api_comment(api, "Carried from call to call. Copy it to save a place in a sequence.");
    bytes += define_region(api, region, NULL);
  }
  ingot_api_comment(api, "The activations of inference: one for each thread that runs it, and for each sequence that "
                         "is streamed. It starts as all zeros, as a static one does.");
  ingot_api_header(api, "typedef struct {");
  ingot_api_header(api, "ingot_pool *pool; /* yours to set; NULL runs on the calling thread */");
  bytes += declare_arena(api, "arena", STRUCT_WORKSPACE);
  for (Region region = FIRST_WORKSPACE_REGION; region < program->region_count; region++)
    if (program->region_bytes[region])
      ingot_api_header(api, "$_%s %s;", ingot_region_name(api->unit, region), ingot_region_name(api->unit, region));
  for (int i = 0; i < api->entries->count; i++) {
    const Entry *entry = api->entries->items[i];
    if (entry->drive != DRIVE_STEPS) continue;
    bytes += declare_copies(api, entry, &entry->inputs,
                            ingot_format(api->context, "%spiece_input; /* the steps being taken */", entry->stem));
    bytes += declare_copies(api, entry, &entry->outputs, ingot_format(api->context, "%spiece_output;", entry->stem));
  }
  close_struct(api, "", "workspace");
  return bytes;
}

static size_t declare_last_step(Api *api) {
  NameList metrics = {0};
  for (int i = 0; i < api->entries->count; i++)
    if (api->entries->items[i]->reports == REPORTS_LOSS) metrics = api->entries->items[i]->metrics;
  ingot_api_header(api, "INGOT_ALIGNED struct {");
  ingot_api_header(api, "float loss;   /* of the last batch, before its update */");
  ingot_api_header(api, "float weight; /* what that loss is a mean over: rows, elements or class weights */");
  if (metrics.count) ingot_api_header(api, "struct {");
  declare_floats(api, &metrics);
  if (metrics.count) ingot_api_header(api, "} metrics;");
  ingot_api_header(api, "} last;");
  return (size_t)ingot_round_up((2 + metrics.count) * (int64_t)sizeof(float), INGOT_ALIGNMENT);
}

static size_t define_trainer(Api *api) {
  ingot_api_comment(api, "What a checkpoint holds beside the weights.");
  size_t bytes = INGOT_ALIGNMENT + define_region(api, REGION_TRAINER, NULL);
  ingot_api_comment(api, "All else that training needs. $_trainer_init sets it up.");
  ingot_api_header(api, "typedef struct {");
  ingot_api_header(api, "ingot_pool *pool; /* yours to set, after $_trainer_init; NULL runs on the calling thread */");
  if (api->has_phases) ingot_api_header(api, "int next_phase;   /* not 0 while the arena holds a forward pass */");
  bytes += declare_last_step(api);
  ingot_api_header(api, "$_optimizer optimizer;");
  bytes += declare_arena(api, "arena", STRUCT_TRAINER);
  for (int i = 0; i < api->entries->count; i++) {
    const FieldList *outputs = &api->entries->items[i]->outputs;
    if (outputs->count && outputs->items[0].role == ROLE_INPUT_GRADIENT && outputs->items[0].key)
      bytes += declare_copies(api, api->entries->items[i], outputs, "unwanted; /* in place of a NULL member */");
  }
  close_struct(api, "", "trainer");
  return bytes;
}

static void define_pace(Api *api, const Entry *stream) {
  Context *context = api->context;
  const char *stem = ingot_format(context, "#_%sSTREAM", ingot_upper_case(context, stream->stem));
  define_macro(api, ingot_format(context, "%s_HOP", stem), ingot_call_hop(stream),
               "a call takes a multiple of this many steps");
  define_macro(api, ingot_format(context, "%s_LATENCY", stem), stream->pace.latency,
               "the input steps by which the output trails");
  if (stream->capacity)
    define_macro(api, ingot_format(context, "%s_CAPACITY", stem), stream->capacity, "the most steps between resets");
}

static void define_constants(Api *api) {
  ingot_api_comment(api, "Arrays are row-major, one row after another. The sizes are the elements in one row, or in "
                         "one time step of a stream.");
  ingot_api_header(api, "#define #_BATCH %lld", (long long)api->description->batch);
  for_each_list(api, define_sizes);
  for (int i = 0; i < api->entries->count; i++)
    if (api->entries->items[i]->drive == DRIVE_STEPS) define_pace(api, api->entries->items[i]);
  ingot_api_header(api, "#define #_PARAM_COUNT %zu",
                   ingot_flat_count(ingot_program_table(api->unit->program, REGION_PARAMS)));
}

void ingot_api_types(Api *api) {
  static const char *const names[STRUCT_COUNT] = {"PARAMS", "WORKSPACE", "TRAINER", "GRADIENTS"};
  size_t *bytes = api->files.bytes;
  define_constants(api);
  for_each_list(api, define_keyed);
  for (int i = 0; i < api->entries->count; i++) {
    const Entry *entry = api->entries->items[i];
    if (entry->reports != REPORTS_METRICS) continue;
    ingot_api_comment(api, "The metrics of $_%s.", entry->name);
    ingot_api_header(api, "typedef struct {");
    declare_floats(api, &entry->metrics);
    close_struct(api, entry->stem, "metrics");
  }
  ingot_api_comment(api, "The weights. Inference only reads them, so threads can share one set. Packed members are not "
                         "row-major: use the functions below to get at them.");
  bytes[STRUCT_PARAMS] = define_region(api, REGION_PARAMS, declare_init_arena);
  if (ingot_api_user(api, STRUCT_WORKSPACE)) bytes[STRUCT_WORKSPACE] = define_workspace(api);
  if (ingot_api_user(api, STRUCT_TRAINER)) bytes[STRUCT_TRAINER] = define_trainer(api);
  if (ingot_api_user(api, STRUCT_GRADIENTS)) {
    ingot_api_comment(api, "Gradients, for a step that is taken in parts. It starts as all zeros.");
    bytes[STRUCT_GRADIENTS] = define_region(api, REGION_GRADIENTS, NULL);
  }
  ingot_api_comment(api, "Nothing here allocates. Make the structs static, or allocate them yourself with this "
                         "alignment and these sizes.");
  ingot_api_header(api, "#define #_ALIGNMENT %d", INGOT_ALIGNMENT);
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    if (bytes[kind]) ingot_api_header(api, "#define #_%s_BYTES %zu", names[kind], bytes[kind]);
}
