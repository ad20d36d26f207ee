/* The frame of NAME.h and NAME.c, and the helpers that fill it. */
#include "emit/api_writer.h"

#include <string.h>

enum { COMMENT_WIDTH = 114 };

const char *ingot_api_expand(const Api *api, const char *text) {
  Text expanded = {.context = api->context};
  const char *name = api->interface->name, *upper = ingot_upper_case(api->context, name);
  for (const char *c = text; *c; c++) {
    if (*c == '$' || (*c == '#' && c[1] == '_'))
      ingot_append(&expanded, "%s", *c == '$' ? name : upper);
    else
      ingot_append(&expanded, "%c", *c);
  }
  return ingot_string(&expanded);
}

#define EXPANDED(api, format, line)                                                                                    \
  va_list arguments;                                                                                                   \
  va_start(arguments, format);                                                                                         \
  const char *(line) = ingot_api_expand(api, ingot_vformat((api)->context, format, arguments));                        \
  va_end(arguments)

void ingot_api_header(Api *api, const char *format, ...) {
  EXPANDED(api, format, line);
  ingot_line(&api->header, "%s", line);
}

void ingot_api_code(Api *api, const char *format, ...) {
  EXPANDED(api, format, line);
  ingot_line(&api->functions, "%s", line);
}

void ingot_api_comment(Api *api, const char *format, ...) {
  EXPANDED(api, format, rest);
  ingot_append(&api->header, "\n/*");
  for (size_t column = 0; *rest; rest += *rest == ' ') {
    size_t length = strcspn(rest, " ");
    if (column + length > COMMENT_WIDTH) {
      ingot_append(&api->header, "\n *");
      column = 0;
    }
    ingot_append(&api->header, " %.*s", (int)length, rest);
    column += length + 1;
    rest += length;
  }
  ingot_append(&api->header, " */\n");
}

void ingot_api_begin(Api *api, const char *format, ...) {
  EXPANDED(api, format, signature);
  ingot_line(&api->header, "%s;", signature);
  ingot_line(&api->functions, "%s {", signature);
}

void ingot_api_end(Api *api) {
  ingot_line(&api->functions, "}");
  ingot_blank_line(&api->functions);
}

void ingot_api_directive(Api *api, const char *line) {
  bool opens = !strncmp(line, "#if", 3);
  ingot_append(&api->header, "%s%s%s", opens ? "\n" : "", line, opens ? "" : "\n");
  if (!opens) api->functions.size--; /* the blank line after a function goes below the directive */
  ingot_append(&api->functions, "%s\n%s", line, opens ? "" : "\n");
}

const Routine *ingot_api_routine(const Api *api, EntryKind kind, int64_t rows) {
  const Program *program = api->unit->program;
  for (int i = 0; i < program->routine_count; i++)
    if (program->routines[i].trace->kind == kind && (!rows || program->routines[i].trace->rows == rows))
      return &program->routines[i];
  return NULL;
}

const char *ingot_port_key(const Port *port) {
  const char *dot = strchr(port->name, '.');
  return dot ? dot + 1 : NULL;
}

bool ingot_port_has_role(const Port *port, const char *role) {
  return strcspn(port->name, ".") == strlen(role) && !strncmp(port->name, role, strlen(role));
}

static bool differs_only_by_case(Context *context, const char *name, const char *other) {
  return strcmp(name, other) != 0 && !strcmp(ingot_upper_case(context, name), ingot_upper_case(context, other));
}

/* A target that is no port, as in a build for inference, may still have a list of names. */
static bool has_twin(const Api *api, const char *port) {
  const Program *program = api->unit->program;
  for (int r = 0; r < program->routine_count; r++)
    for (int i = 0; i < ingot_port_count(program->routines[r].trace); i++)
      if (differs_only_by_case(api->context, port, ingot_port_at(program->routines[r].trace, i)->name)) return true;
  for (int i = 0; i < api->interface->names.count; i++) {
    const char *dot = strchr(api->interface->names.items[i].key, '.');
    if (dot && differs_only_by_case(api->context, port, dot + 1)) return true;
  }
  return false;
}

const char *ingot_api_macro_stem(const Api *api, const char *port) {
  const char *upper = ingot_upper_case(api->context, port);
  int role = (int)strcspn(port, ".");
  if (port[role] && has_twin(api, port)) return ingot_format(api->context, "%.*s_%s", role, upper, port + role + 1);
  return ingot_sanitize(api->context, upper);
}

const char *ingot_api_parameter(const Api *api, const Trace *trace, const char *role) {
  for (int i = 0; i < ingot_port_count(trace); i++) {
    const Port *port = ingot_port_at(trace, i);
    if (!ingot_port_has_role(port, role)) continue;
    if (ingot_port_key(port)) return ingot_format(api->context, "const $_%s *%s", role, role);
    return ingot_format(api->context, "%s%s *%s", i < trace->inputs.count ? "const " : "", ingot_port_type(port), role);
  }
  return "";
}

static const char *port_argument(const Api *api, const Port *port, const Trace *trace, const char *row) {
  Context *context = api->context;
  const char *key = ingot_port_key(port),
             *role = ingot_format(context, "%.*s", (int)strcspn(port->name, "."), port->name);
  if (!strcmp(role, "seed")) return "(const int32_t *)&seed";
  if (!strcmp(role, "loss") || !strcmp(role, "weight")) return ingot_format(context, "&trainer->last.%s", role);
  if (!strcmp(role, "metric")) return ingot_format(context, "&trainer->last.metrics.%s", key);
  const char *pointer = key ? ingot_format(context, "%s->%s", role, key) : role;
  return row ? ingot_format(context, "%s + %s * %lld", pointer, row, (long long)(ingot_size(port->node) / trace->rows))
             : pointer;
}

Arguments ingot_api_arguments(const Api *api, const Routine *routine, const char *owner, const char *row) {
  Context *context = api->context;
  Arguments arguments = {.regions = {"params", "&trainer->optimizer", "gradients", "&work->state"},
                         .arena = owner ? ingot_format(context, "%s->arena", owner) : "arena",
                         .pool = owner ? ingot_format(context, "%s->pool", owner) : "NULL"};
  for (int i = 0; i < ingot_port_count(routine->trace); i++)
    PUSH(context, arguments.ports, port_argument(api, ingot_port_at(routine->trace, i), routine->trace, row));
  return arguments;
}

const char *ingot_api_call(const Api *api, const Routine *routine, const char *owner, const char *row) {
  Arguments arguments = ingot_api_arguments(api, routine, owner, row);
  return ingot_call_text(api->unit, &api->unit->entries[routine - api->unit->program->routines], &arguments);
}

void ingot_api_run(Api *api, const Routine *routine, const char *owner, bool returns) {
  ingot_api_code(api, "const ingot_float_mode mode = ingot_enter();");
  ingot_api_code(api, "%s%s;", returns ? "const ingot_status status = " : "",
                 ingot_api_call(api, routine, owner, NULL));
  ingot_api_code(api, "ingot_leave(mode);");
}

static const char *banner(const Api *api) {
  const Interface *interface = api->interface;
  return ingot_format(
      api->context, "/* The model %s, for %s. Ingot " INGOT_VERSION " wrote this from %s: change that, not this. */",
      interface->name, api->unit->program->architecture.name, ingot_comment_text(api->context, interface->file));
}

ApiFiles ingot_emit_api(const Program *program, const Interface *interface) {
  Context *context = program->graph->context;
  Api api = {context, interface, ingot_emit_unit(program, interface->name), {.context = context}, {.context = context},
             {0}};
  ingot_append(&api.header, "%s\n", banner(&api));
  ingot_api_header(&api, "#ifndef #_MODEL_H\n#define #_MODEL_H\n\n#include \"ingot_runtime.h\"\n");
  ingot_append(&api.header, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
  ingot_api_types(&api);
  ingot_api_names(&api);
  ingot_api_weights(&api);
  ingot_api_prediction(&api);
  ingot_api_jacobian(&api);
  ingot_api_stream(&api);
  ingot_api_training(&api);
  ingot_append(&api.header, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");

  Text source = {.context = context};
  ingot_append(&source, "%s\n#include \"%s.h\"\n\n", banner(&api), interface->name);
  ingot_append(&source,
               "#if INGOT_VERSION_NUMBER != %d\n"
               "#error \"The runtime's files are from another version of Ingot: build this model again\"\n#endif\n\n",
               INGOT_VERSION_NUMBER);
  ingot_emit_definitions(api.unit, &source);
  ingot_append(&source, "%sINGOT_VECTOR_END\n", ingot_string(&api.functions));
  api.files.header = ingot_string(&api.header);
  api.files.source = ingot_string(&source);
  api.files.kernels = api.unit->functions.count;
  return api.files;
}
