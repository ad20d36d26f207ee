/* The names of columns and classes: arrays for callers, and the metadata that loading checks and saving writes. */
#include "emit/api_writer.h"

#include <string.h>

static void define_list(Api *api, const NamedList *list) {
  Context *context = api->context;
  int count = list->names->count;
  ingot_api_comment(api, "The %s of the %s stands for, in UTF-8.",
                    list->macro ? "class that each label" : "column that each element", strchr(list->key, '.') + 1);
  if (list->macro) ingot_api_header(api, "#define #_%s %d", list->macro, count);
  ingot_api_claim(api, ingot_format(context, "$_%s", list->symbol));
  ingot_api_header(api, "extern const char *const $_%s[%d];", list->symbol, count);
  ingot_api_code(api, "const char *const $_%s[%d] = {", list->symbol, count);
  for (int i = 0; i < count; i++)
    ingot_line(&api->functions, "%s,", ingot_string_literal(context, list->names->items[i]));
  ingot_api_code(api, "};");
  ingot_blank_line(&api->functions);
}

void ingot_api_names(Api *api) {
  const NamedLists *lists = &api->description->lists;
  for (int i = 0; i < lists->count; i++)
    if (lists->items[i].symbol && lists->items[i].names->count) define_list(api, &lists->items[i]);
  int sample_rate = api->description->provenance->sample_rate;
  if (sample_rate) {
    ingot_api_comment(api, "The weights were trained on sound of this many samples a second, and suit no other.");
    ingot_api_header(api, "#define #_SAMPLE_RATE %d", sample_rate);
  }
  const MetadataList *facts = &api->interface->facts.list;
  if (!facts->count) return;
  ingot_api_claim(api, "$_metadata");
  ingot_api_code(api, "/* What the weights mean. A file that says otherwise is refused. */");
  ingot_api_code(api, "static const ingot_metadata $_metadata[] = {");
  for (int i = 0; i < facts->count; i++)
    ingot_line(&api->functions, "{%s, %s},", ingot_string_literal(api->context, facts->items[i].key),
               ingot_string_literal(api->context, facts->items[i].value));
  ingot_api_code(api, "};");
  ingot_blank_line(&api->functions);
}
