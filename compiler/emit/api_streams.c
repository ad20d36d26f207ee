/* What the function of a stream does with runtime/ingot_stream.h, and the macros and functions that go with it. */
#include "emit/api_writer.h"

static const char *state_member(const Api *api, const Entry *entry, const char *name) {
  const Graph *graph = api->unit->program->graph;
  const char *member = api->unit->members[ingot_find_variable(graph, entry->state, name)->id];
  return ingot_format(api->context, "work->%s.%s", ingot_region_name(api->unit, entry->state), member);
}

const char *ingot_api_piece(const Api *api, const Entry *entry, Role role, const char *key) {
  return ingot_format(api->context, "work->%spiece_%s.%s", entry->stem, ingot_role_names[role], ingot_api_member(key));
}

static void write_port(Api *api, const Entry *entry, const Field *field) {
  Text line = {.context = api->context};
  ingot_append(&line, "{.%s = %s, .piece = %s", ingot_role_names[field->role],
               ingot_api_array(api, field->role, field->key), ingot_api_piece(api, entry, field->role, field->key));
  if (field->is_per_call)
    ingot_append(&line, ", .is_per_call = 1");
  else if (ingot_holds_steps(entry))
    ingot_append(&line, ", .held = %s", state_member(api, entry, ingot_held_name(api->context, field)));
  if (field->zero_point) ingot_append(&line, ", .silence = 0x%04X", ingot_field_silence(field));
  ingot_api_code(api, "%s, .bytes = %lld},", line.bytes, (long long)ingot_unit_bytes(entry, field));
}

void ingot_api_begin_stream(Api *api, const Entry *entry) {
  const Pace *pace = &entry->pace;
  Text pieces = {.context = api->context};
  for (int i = 0; i < pace->pieces.count; i++)
    ingot_append(&pieces, "%lld, ", (long long)pace->pieces.items[i]);
  ingot_api_code(api, "static const size_t pieces[] = {%s0};", pieces.bytes);
  ingot_api_code(api, "ingot_stream_port ports[] = {");
  for (int i = 0; i < entry->inputs.count; i++)
    write_port(api, entry, &entry->inputs.items[i]);
  for (int i = 0; i < entry->outputs.count; i++)
    write_port(api, entry, &entry->outputs.items[i]);
  ingot_api_code(api, "};");
  ingot_api_code(api, "ingot_stream stream = {");
  ingot_api_code(api, ".ports = ports, .input_count = %d, .output_count = %d, .pieces = pieces, .hop = %lld,",
                 entry->inputs.count, entry->outputs.count, (long long)pace->hop);
  if (ingot_holds_steps(entry))
    ingot_api_code(api, ".phase = %lld, .waiting = &%s,", (long long)pace->phase, state_member(api, entry, "waiting"));
  if (entry->capacity)
    ingot_api_code(api, ".capacity = #_%sSTREAM_CAPACITY,", ingot_upper_case(api->context, entry->stem));
  ingot_api_code(api, ".position = &%s,", state_member(api, entry, "position"));
  ingot_api_code(api, "};");
  ingot_api_code(api, "ingot_status status = ingot_stream_begin(&stream, steps);");
}

static const char *no_arrays(const Api *api, const Entry *entry, const Field *first) {
  if (!first->key) return "NULL";
  return ingot_format(api->context, "&(const $_%s%s){0}", entry->stem, ingot_role_names[first->role]);
}

void ingot_api_warm_up(Api *api, const Entry *entry) {
  const Entry *stream = entry->stream;
  ingot_api_code(api, "$_%s(work);", stream->reset->name);
  ingot_api_code(api, "return $_%s(params, work, %s, %s, %lld);", stream->name,
                 no_arrays(api, stream, stream->inputs.items), no_arrays(api, stream, stream->outputs.items),
                 (long long)entry->silence);
}

void ingot_api_position(Api *api, const Entry *entry) {
  ingot_api_comment(api, "The steps taken since the reset. The count stops at INT32_MAX.");
  ingot_api_begin(api, "size_t $_%sposition(const $_workspace *work)", entry->stem);
  ingot_api_code(api, "return (size_t)%s;", state_member(api, entry, "position"));
  ingot_api_end(api);
}
