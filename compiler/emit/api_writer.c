/* What writes the lines of NAME.h and NAME.c. */
#include "emit/api_writer.h"

#include <string.h>

enum { COMMENT_WIDTH = 114 };

const char *ingot_api_expand(const Api *api, const char *text) {
  Text expanded = {.context = api->context};
  const char *name = api->description->name, *upper = ingot_upper_case(api->context, name);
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
  const char *end = strchr(signature, '('), *name = end;
  while (name[-1] != ' ' && name[-1] != '*')
    name--;
  ingot_api_claim(api, ingot_format(api->context, "%.*s", (int)(end - name), name));
  ingot_line(&api->header, "%s;", signature);
  ingot_line(&api->functions, "%s {", signature);
}

/* The last word of each declaration. */
static const char *names_of(Context *context, const char *parameters) {
  Text names = {.context = context};
  for (const char *end = parameters; *end; end += *end == ',') {
    const char *start = end += strcspn(end, ",");
    while (start[-1] != ' ' && start[-1] != '*')
      start--;
    ingot_append(&names, "%s%.*s", names.size ? ", " : "", (int)(end - start), start);
  }
  return ingot_string(&names);
}

bool ingot_api_begin_variant(Api *api, const char *result, const char *name, const char *parameters) {
  if (api->variant) {
    ingot_api_code(api, "%s%s_%s(%s);", result, name, api->variant, parameters);
    ingot_api_code(api, "%s%s_%s(%s) {", result, name, api->variant, parameters);
    return true;
  }
  ingot_api_begin(api, "%s%s(%s)", result, name, parameters);
  if (!ingot_api_chooses(api)) return true;
  for (int i = 0; i < api->interface->variants.count; i++)
    ingot_api_claim(api, ingot_format(api->context, "%s_%s", name, api->interface->variants.items[i].architecture));
  ingot_api_code(api, "typedef %sfunction(%s);", result, parameters);
  ingot_api_code(api, "function INGOT_VARIANTS(%s);", name);
  ingot_api_code(api, "%sINGOT_BEST(%s)(%s);", strcmp(result, "void ") ? "return " : "", name,
                 names_of(api->context, parameters));
  return false;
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

bool ingot_api_is_new(Api *api, const char *name, const char *meaning) {
  name = ingot_api_expand(api, name);
  for (int i = 0; i < api->definitions.count; i++) {
    const Definition *known = &api->definitions.items[i];
    if (strcmp(known->name, name) != 0) continue;
    if (meaning && known->meaning && !strcmp(known->meaning, meaning)) return false;
    ingot_fail(api->context, "%s: in C, %s would stand for two things: rename a function, step, optimizer or key",
               api->description->file, name);
  }
  PUSH(api->context, api->definitions, (Definition){name, meaning});
  return true;
}

void ingot_api_claim(Api *api, const char *name) {
  ingot_api_is_new(api, name, NULL);
}

int ingot_api_routines(const Api *api, const Entry *entry, const Routine *routines[MOST_PIECES]) {
  const Program *program = api->unit->program;
  int64_t rows[MOST_PIECES];
  int count = entry->traced ? ingot_entry_pieces(entry, INT64_MAX, rows) : 0;
  for (int piece = 0; piece < count; piece++) {
    const Routine *routine = program->routines;
    while (routine->trace->name != entry->traced->name || routine->trace->rows != rows[piece])
      routine++;
    routines[piece] = routine;
  }
  return count;
}

const Entry *ingot_api_user(const Api *api, StructKind kind) {
  for (int i = 0; i < api->entries->count; i++)
    if (api->entries->items[i]->structs[kind]) return api->entries->items[i];
  return NULL;
}

const char *ingot_api_parameters(const Api *api, const Entry *entry, const FieldList *fields) {
  Text list = {.context = api->context};
  for (int i = 0; i < fields->count; i++) {
    const Field *field = &fields->items[i];
    const char *role = ingot_role_names[field->role];
    if (i && field[-1].role == field->role) continue;
    if (field->key)
      ingot_append(&list, ", const $_%s%s *%s", entry->stem, role, role);
    else
      ingot_append(&list, ", %s%s *%s", fields == &entry->outputs ? "" : "const ",
                   ingot_element_types[field->storage].c_name, role);
  }
  return ingot_string(&list);
}

const char *ingot_api_inputs(const Api *api, const Entry *entry) {
  return ingot_format(api->context, "%s%s", ingot_api_parameters(api, entry, &entry->inputs),
                      entry->has_loss ? ingot_api_parameters(api, entry, &entry->targets) : "");
}

const char *ingot_api_array(const Api *api, Role role, const char *key) {
  return key ? ingot_format(api->context, "%s->%s", ingot_role_names[role], key) : ingot_role_names[role];
}
