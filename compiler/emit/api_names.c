/* The names of columns and classes: arrays for callers, and the metadata that loading checks and saving writes. */
#include "emit/api_writer.h"

#include <string.h>

/* The key "columns.input.a" gives the array NAME_input_a_columns. */
static void define_list(Api *api, const NamedList *list) {
  Context *context = api->context;
  int kind = (int)strcspn(list->key, "."), count = list->names->count;
  const char *field = list->key + kind + 1, *stem = ingot_sanitize(context, field);
  if (!strncmp(list->key, "classes", (size_t)kind)) {
    ingot_api_comment(api, "The class that each label of the %s stands for, in UTF-8.", field);
    ingot_api_header(api, "#define #_%s_CLASS_COUNT %d", ingot_api_macro_stem(api, field), count);
  } else {
    ingot_api_comment(api, "The column that each element of the %s stands for, in UTF-8.", field);
  }
  ingot_api_header(api, "extern const char *const $_%s_%.*s[%d];", stem, kind, list->key, count);
  ingot_api_code(api, "const char *const $_%s_%.*s[%d] = {", stem, kind, list->key, count);
  for (int i = 0; i < count; i++)
    ingot_line(&api->functions, "%s,", ingot_string_literal(context, list->names->items[i]));
  ingot_api_code(api, "};");
  ingot_blank_line(&api->functions);
}

void ingot_api_names(Api *api) {
  const Interface *interface = api->interface;
  for (int i = 0; i < interface->names.count; i++)
    if (interface->names.items[i].count) define_list(api, &interface->names.items[i]);
  if (interface->sample_rate) {
    ingot_api_comment(api, "The weights were trained on sound of this many samples a second, and suit no other.");
    ingot_api_header(api, "#define #_SAMPLE_RATE %d", interface->sample_rate);
  }
  const MetadataList *facts = &interface->facts.list;
  if (!facts->count) return;
  ingot_api_code(api, "/* What the weights mean. A file that says otherwise is refused. */");
  ingot_api_code(api, "static const ingot_metadata $_metadata[] = {");
  for (int i = 0; i < facts->count; i++)
    ingot_line(&api->functions, "{%s, %s},", ingot_string_literal(api->context, facts->items[i].key),
               ingot_string_literal(api->context, facts->items[i].value));
  ingot_api_code(api, "};");
  ingot_blank_line(&api->functions);
}
