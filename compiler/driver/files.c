/* Which files of the runtime a model needs. */
#include "driver/files.h"

#include "base/embedded.h"
#include "emit/spell.h"

#include <string.h>

const char *ingot_included_name(Context *context, const char *line) {
  static const char OPENING[] = "#include \"";
  if (strncmp(line, OPENING, strlen(OPENING)) != 0) return NULL;
  line += strlen(OPENING);
  return ingot_format(context, "%.*s", (int)strcspn(line, "\""), line);
}

const SourceFile *ingot_find_source(const SourceFiles *files, const char *name) {
  for (int i = 0; i < files->count; i++)
    if (!strcmp(files->items[i].name, name)) return &files->items[i];
  return NULL;
}

bool ingot_is_for_one_architecture(const char *file) {
  return strstr(file, "_vector_") || strstr(file, "_integer_");
}

static bool is_for_another(Context *context, const char *file, NameList architectures) {
  for (int i = 0; i < architectures.count; i++)
    if (strstr(file, ingot_sanitize(context, architectures.items[i])))
      return strstr(file, "_vnni") && !strstr(architectures.items[i], "vnni");
  return ingot_is_for_one_architecture(file);
}

static bool is_included(Context *context, const SourceFiles *files, const char *name) {
  const char *line = ingot_format(context, "\n#include \"%s\"", name);
  for (int i = 0; i < files->count; i++)
    if (strstr(files->items[i].text, line)) return true;
  return false;
}

/* Every model has functions that load and save, which call into all the sources but these. */
static bool is_called(const SourceFiles *files, const char *name, NameList architectures) {
  if (!strcmp(name, "ingot_pool.c") || !strcmp(name, "ingot_cores.c"))
    return strncmp(architectures.items[0], "cortex", strlen("cortex")) != 0;
  return strcmp(name, "ingot_statistics.c") != 0 || strstr(files->items[1].text, "ingot_fit_statistics(");
}

void ingot_add_runtime(Context *context, SourceFiles *files, NameList architectures) {
  for (int count = 0; count < files->count;) {
    count = files->count;
    for (const EmbeddedFile *file = ingot_runtime_files; file->name; file++) {
      if (ingot_find_source(files, file->name) || is_for_another(context, file->name, architectures)) continue;
      if (strstr(file->name, ".c") ? is_called(files, file->name, architectures)
                                   : is_included(context, files, file->name))
        PUSH(context, *files, (SourceFile){file->name, file->text, strlen(file->text)});
    }
  }
}
