/* One header and one source from all of a model's files.
 *
 * Each file of the model gets its own copy of the vector headers, since the variants give the same names other
 * meanings. So the names in that copy take a prefix, as do every file's static names. The runtime's functions take the
 * model's name by macros, so that several models link into one program. */
#include "base/map.h"
#include "base/text.h"
#include "driver/files.h"

#include <ctype.h>
#include <string.h>

static const char WORD[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

/* The headers that mean the same in every file. */
static const char *const SHARED[] = {"ingot_variants.h", "ingot_float_mode.h", "ingot_half.h", "ingot_stream.h",
                                     "ingot_internal.h"};

/* Users define these. */
static const char *const SETTINGS[] = {"INGOT_SIMDE"};

typedef struct {
  Context *context;
  SourceFiles files;
  Map shared_words;
  const char *variant; /* whose file is being copied, or NULL */
} Joiner;

static const char *next_line(const char *line) {
  line += strcspn(line, "\n");
  return line + (*line == '\n');
}

static void **word_at(Joiner *joiner, Map *map, const char *word, size_t length) {
  return ingot_map_at(joiner->context, map, ingot_format(joiner->context, "%.*s", (int)length, word));
}

/* Of a word, a comment, a literal or one other character. */
static size_t token_length(const char *text) {
  if (text[0] == '/' && text[1] == '*') return (size_t)(strstr(text + 2, "*/") + 2 - text);
  size_t length = strspn(text, WORD);
  if (*text != '"' && *text != '\'') return length ? length : 1;
  for (length = 1; text[length] != *text; length++)
    length += text[length] == '\\';
  return length + 1;
}

static bool is_shared(const char *name) {
  for (int i = 0; i < COUNT_OF(SHARED); i++)
    if (!strcmp(SHARED[i], name)) return true;
  return !strcmp(name, "ingot_runtime.h");
}

/* Leaves out the includes of quoted files, but for the first of each header that is not shared, which it copies in. */
static void flatten(Joiner *joiner, Text *text, const char *source, Map *copied) {
  for (const char *line = source; *line; line = next_line(line)) {
    const char *name = ingot_included_name(joiner->context, line);
    const SourceFile *file = name ? ingot_find_source(&joiner->files, name) : NULL;
    if (!name) ingot_append(text, "%.*s", (int)(next_line(line) - line), line);
    if (!file || file == joiner->files.items || is_shared(name)) continue;
    if (joiner->variant && ingot_is_for_one_architecture(name) && !strstr(name, joiner->variant)) continue;
    void **is_copied = ingot_map_at(joiner->context, copied, name);
    if (*is_copied) continue;
    *is_copied = joiner;
    flatten(joiner, text, file->text, copied);
  }
}

/* What a line at the left margin defines or declares: the word before its first bracket or `=`. */
static const char *declared_name(const char *line, size_t *length) {
  const char *end = line + strcspn(line, "([=;{\n");
  if (!isalpha((unsigned char)*line) || !*end || !strchr("([=", *end)) return NULL;
  while (end[-1] == ' ')
    end--;
  const char *start = end;
  while (start > line && strchr(WORD, start[-1]))
    start--;
  *length = (size_t)(end - start);
  return start > line ? start : NULL;
}

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static void append_prefixed(Joiner *joiner, Text *text, const char *source, const char *prefix) {
  Map statics = {0};
  size_t length = 0;
  for (const char *line = source; *line; line = next_line(line)) {
    bool is_static = starts_with(line, "static ") || starts_with(line, "INGOT_");
    const char *name = is_static ? declared_name(line, &length) : NULL;
    if (name) *word_at(joiner, &statics, name, length) = joiner;
  }
  Text flat = {.context = joiner->context};
  flatten(joiner, &flat, source, &(Map){0});
  for (const char *token = ingot_string(&flat); *token; token += length) {
    length = token_length(token);
    bool is_member = token > flat.bytes + 1 && (token[-1] == '.' || starts_with(token - 2, "->"));
    bool is_ours = joiner->variant && (starts_with(token, "ingot_") || starts_with(token, "INGOT_"));
    if (isalpha((unsigned char)*token) && !is_member &&
        (is_ours ? !*word_at(joiner, &joiner->shared_words, token, length)
                 : !!*word_at(joiner, &statics, token, length)))
      ingot_append(text, "%s_", prefix);
    ingot_append(text, "%.*s", (int)length, token);
  }
}

static void share_words(Joiner *joiner, const char *text) {
  for (size_t length; *text; text += length) {
    length = token_length(text);
    if (isalpha((unsigned char)*text)) *word_at(joiner, &joiner->shared_words, text, length) = joiner;
  }
}

static void rename_functions(Text *text, const char *header, const char *model) {
  size_t length = 0;
  for (const char *line = header; *line; line = next_line(line)) {
    const char *name =
        starts_with(line, "static ") || starts_with(line, "typedef ") ? NULL : declared_name(line, &length);
    if (name && name[length] == '(')
      ingot_append(text, "#define %.*s %s_%.*s\n", (int)length, name, model, (int)length, name);
  }
}

static SourceFile join_header(Joiner *joiner, const char *model) {
  const SourceFile *header = &joiner->files.items[0];
  const char *runtime = ingot_find_source(&joiner->files, "ingot_runtime.h")->text;
  const char *include = strstr(header->text, "#include \"ingot_runtime.h\"");
  Text text = {.context = joiner->context};
  ingot_append(&text, "%.*s", (int)(include - header->text), header->text);
  ingot_append(&text,
               "/* A file that includes several models uses the runtime of the first. */\n#ifndef INGOT_RUNTIME_H\n");
  rename_functions(&text, runtime, model);
  ingot_append(&text, "#endif\n\n%s%s", runtime, next_line(include));
  share_words(joiner, text.bytes);
  return (SourceFile){header->name, text.bytes, text.size};
}

SourceFiles ingot_join_files(Context *context, SourceFiles files, int own, const char *name) {
  Joiner joiner = {.context = context, .files = files};
  SourceFiles joined = {0};
  PUSH(context, joined, join_header(&joiner, name));
  for (int i = 0; i < COUNT_OF(SETTINGS); i++)
    share_words(&joiner, SETTINGS[i]);

  const char *main_source = files.items[1].text;
  Text text = {.context = context};
  ingot_append(&text, "%.*s", (int)(next_line(main_source) - main_source), main_source);
  ingot_append(&text,
               "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n"
               "#ifndef _FILE_OFFSET_BITS\n#define _FILE_OFFSET_BITS 64\n#endif\n#include \"%s\"\n\n",
               files.items[0].name);
  ingot_append(&text, "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Wunused-function\"\n#endif\n");
  if (strstr(main_source, "\n#define INGOT_NEEDS_VNNI")) ingot_append(&text, "#define INGOT_NEEDS_VNNI\n");
  rename_functions(&text, ingot_find_source(&files, "ingot_internal.h")->text, name);
  for (int i = 0; i < COUNT_OF(SHARED); i++) {
    const SourceFile *file = ingot_find_source(&files, SHARED[i]);
    if (!file) continue;
    share_words(&joiner, file->text);
    flatten(&joiner, &text, file->text, &(Map){0});
  }
  for (int i = 1; i < files.count; i++) {
    const SourceFile *file = &files.items[i];
    if (!strcmp(file->name + strlen(file->name) - 2, ".h")) continue;
    ingot_append(&text, "\n");
    const char *part = i < own ? file->name + strlen(name) + 1 : "";
    joiner.variant = i > 1 && i < own ? ingot_format(context, "%.*s", (int)strcspn(part, "."), part) : NULL;
    const char *stem = i < own ? "ingot_model" : ingot_format(context, "%.*s", (int)strlen(file->name) - 2, file->name);
    append_prefixed(&joiner, &text, i == 1 ? next_line(file->text) : file->text,
                    joiner.variant ? joiner.variant : stem);
  }
  PUSH(context, joined, (SourceFile){files.items[1].name, text.bytes, text.size});
  return joined;
}
