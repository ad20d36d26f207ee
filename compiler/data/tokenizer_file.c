/* Reads tokenizer.json. Whatever would change the ids and is not implemented is refused by name. */
#include "base/headroom.h"
#include "data/tokenizer_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { ID_LIMIT = 1 << 24, SPLITTER_LIMIT = 64, TEMPLATE_LIMIT = 4096 };

/* What the ByteLevel pre-tokenizer means by a word. */
static const char WORD_PATTERN[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

static _Noreturn void refuse(Tokenizer *tokenizer, const char *part, const char *name) {
  ingot_fail(&tokenizer->context, "%s: the %s '%s' is not supported; Ingot reads only byte-level BPE tokenizers",
             tokenizer->path, part, name);
}

static void require(Tokenizer *tokenizer, bool holds, const char *need) {
  if (!holds) ingot_fail(&tokenizer->context, "%s: not a valid tokenizer.json: %s", tokenizer->path, need);
}

static const char *text_at(const json_t *object, const char *key, const char *otherwise) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : otherwise;
}

static bool has_type(const json_t *part, const char *type) {
  return !strcmp(text_at(part, "type", ""), type);
}

static bool is_absent(const json_t *part) {
  return !part || json_is_null(part);
}

/* Anything but null, false, zero and the empty string. */
static bool is_set(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value);
}

/* The tokenizer's size covers every id that it can give. */
static int32_t read_id(Tokenizer *tokenizer, const json_t *id) {
  require(tokenizer, json_is_integer(id) && json_integer_value(id) >= 0 && json_integer_value(id) < ID_LIMIT,
          "each id must be a whole number from 0 to 16777215");
  tokenizer->size = (int32_t)ingot_max(tokenizer->size, json_integer_value(id) + 1);
  return (int32_t)json_integer_value(id);
}

static void add_splitter(Tokenizer *tokenizer, Splitter splitter, const char *pattern, bool literal) {
  require(tokenizer, tokenizer->splitters.count < SPLITTER_LIMIT, "it has more than 64 pre-tokenizers");
  PUSH(&tokenizer->context, tokenizer->splitters, splitter);
  if (!pattern) return;
  tokenizer->splitters.items[tokenizer->splitters.count - 1].pattern =
      ingot_compile_pattern(tokenizer, pattern, literal);
}

static void read_split(Tokenizer *tokenizer, const json_t *split) {
  const char *behavior = text_at(split, "behavior", "");
  bool removes = !strcmp(behavior, "Removed"), inverts = is_set(split, "invert");
  if (!removes && strcmp(behavior, "Isolated") != 0) refuse(tokenizer, "Split behavior", behavior);
  const json_t *pattern = json_object_get(split, "pattern");
  const char *literal = text_at(pattern, "String", NULL), *source = text_at(pattern, "Regex", literal);
  require(tokenizer, source, "a Split needs a pattern");
  add_splitter(tokenizer, (Splitter){.drops_matches = removes && !inverts, .drops_gaps = removes && inverts}, source,
               source == literal);
}

/* Returns whether it ends with ByteLevel, which only the last step may be. */
static bool read_pre_tokenizer(Tokenizer *tokenizer, const json_t *step) {
  if (has_type(step, "Sequence")) {
    const json_t *steps = json_object_get(step, "pretokenizers");
    bool ended = false;
    for (size_t i = 0; i < json_array_size(steps); i++) {
      if (ended) refuse(tokenizer, "pre-tokenizer after ByteLevel", text_at(json_array_get(steps, i), "type", ""));
      ended = read_pre_tokenizer(tokenizer, json_array_get(steps, i));
    }
    return ended;
  }
  if (has_type(step, "ByteLevel"))
    add_splitter(tokenizer, (Splitter){.adds_space = is_set(step, "add_prefix_space")},
                 json_is_false(json_object_get(step, "use_regex")) ? NULL : WORD_PATTERN, false);
  else if (has_type(step, "Digits"))
    add_splitter(tokenizer, (Splitter){0}, is_set(step, "individual_digits") ? "\\p{N}" : "\\p{N}+", false);
  else if (has_type(step, "Split"))
    read_split(tokenizer, step);
  else if (!is_absent(step))
    refuse(tokenizer, "pre-tokenizer", text_at(step, "type", ""));
  return has_type(step, "ByteLevel");
}

static void check_normalizer(Tokenizer *tokenizer, const json_t *normalizer) {
  const json_t *steps = json_object_get(normalizer, "normalizers");
  if (!is_absent(normalizer) && !has_type(normalizer, "Sequence"))
    refuse(tokenizer, "normalizer", text_at(normalizer, "type", ""));
  for (size_t i = 0; i < json_array_size(steps); i++)
    check_normalizer(tokenizer, json_array_get(steps, i));
}

static void read_template(Tokenizer *tokenizer, const json_t *processor) {
  const json_t *pieces = json_object_get(processor, "single"), *specials = json_object_get(processor, "special_tokens");
  require(tokenizer, !tokenizer->before.count && !tokenizer->after.count, "it has two templates");
  IdList *list = &tokenizer->before;
  for (size_t i = 0; i < json_array_size(pieces); i++) {
    const char *name = text_at(json_object_get(json_array_get(pieces, i), "SpecialToken"), "id", NULL);
    const json_t *ids = name ? json_object_get(json_object_get(specials, name), "ids") : NULL;
    require(tokenizer, name ? json_is_array(ids) : list == &tokenizer->before,
            "a template needs one sequence, and ids for its special tokens");
    if (!name) list = &tokenizer->after;
    require(tokenizer, (size_t)list->count + json_array_size(ids) <= TEMPLATE_LIMIT,
            "its template puts more than 4096 tokens before or after a text");
    for (size_t j = 0; j < json_array_size(ids); j++)
      PUSH(&tokenizer->context, *list, read_id(tokenizer, json_array_get(ids, j)));
  }
}

static void read_post_processor(Tokenizer *tokenizer, const json_t *processor) {
  const json_t *steps = json_object_get(processor, "processors");
  if (has_type(processor, "TemplateProcessing"))
    read_template(tokenizer, processor);
  else if (has_type(processor, "Sequence"))
    for (size_t i = 0; i < json_array_size(steps); i++)
      read_post_processor(tokenizer, json_array_get(steps, i));
  else if (!is_absent(processor) && !has_type(processor, "ByteLevel"))
    refuse(tokenizer, "post-processor", text_at(processor, "type", ""));
}

static void check_model(Tokenizer *tokenizer, const json_t *model) {
  static const char *const options[] = {"byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix"};
  require(tokenizer, json_is_object(model), "it has no model");
  const char *implied = json_object_get(model, "merges")                 ? "BPE"
                        : json_is_array(json_object_get(model, "vocab")) ? "Unigram"
                                                                         : "WordPiece";
  const char *type = text_at(model, "type", implied);
  if (strcmp(type, "BPE") != 0) refuse(tokenizer, "model", type);
  for (int i = 0; i < COUNT_OF(options); i++)
    if (is_set(model, options[i])) refuse(tokenizer, "BPE option", options[i]);
  require(tokenizer, json_is_object(json_object_get(model, "vocab")) && json_is_array(json_object_get(model, "merges")),
          "its model needs a vocab and merges");
}

static void read_added_tokens(Tokenizer *tokenizer, const json_t *list) {
  static const char *const options[] = {"single_word", "lstrip", "rstrip"};
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *token = json_array_get(list, i);
    const char *content = ingot_format(&tokenizer->context, "%s", text_at(token, "content", ""));
    require(tokenizer, *content, "an added token has no content");
    for (int j = 0; j < COUNT_OF(options); j++)
      if (is_set(token, options[j])) refuse(tokenizer, "added token option", options[j]);
    int32_t id = read_id(tokenizer, json_object_get(token, "id"));
    PUSH(&tokenizer->context, tokenizer->added,
         (AddedToken){{content, strlen(content)}, id, is_set(token, "normalized")});
    tokenizer->starts_added[(unsigned char)*content] = true;
  }
}

enum { CODE_LIMIT = 256 + 68 };

/* Of a character of one or two bytes. */
static unsigned code_of(const char *letters) {
  const unsigned char *bytes = (const unsigned char *)letters;
  return bytes[0] < 0x80 ? bytes[0] : bytes[0] < 0xE0 ? (bytes[0] & 0x1FU) << 6 | (bytes[1] & 0x3FU) : CODE_LIMIT;
}

/* A token that is not spelt in the byte alphabet stands for its own text. `bytes` holds one more than each byte. */
static Bytes unspell(Context *context, const char *spelling, const int bytes[CODE_LIMIT]) {
  char *text = NEW(context, char, strlen(spelling) + 1);
  size_t size = 0;
  for (const char *letter = spelling; *letter; letter += code_of(letter) < 0x80 ? 1 : 2) {
    unsigned code = code_of(letter);
    if (code >= CODE_LIMIT || !bytes[code]) return (Bytes){ingot_format(context, "%s", spelling), strlen(spelling)};
    text[size++] = (char)(bytes[code] - 1);
  }
  return (Bytes){text, size};
}

static void read_vocabulary(Tokenizer *tokenizer, const json_t *model) {
  json_t *vocabulary = json_object_get(model, "vocab"), *id;
  int bytes[CODE_LIMIT] = {0};
  for (int byte = 0; byte < 256; byte++) {
    char letters[3] = "";
    ingot_spell_byte((unsigned char)byte, letters);
    bytes[code_of(letters)] = byte + 1;
    id = json_object_get(vocabulary, letters);
    tokenizer->byte_ids[byte] = id ? read_id(tokenizer, id) : NO_TOKEN;
    if (!id && is_set(model, "unk_token")) refuse(tokenizer, "BPE option", "unk_token");
  }
  const char *spelling;
  json_object_foreach(vocabulary, spelling, id) {
    read_id(tokenizer, id);
  }
  tokenizer->texts = NEW(&tokenizer->context, Bytes, tokenizer->size);
  json_object_foreach(vocabulary, spelling, id) {
    tokenizer->texts[json_integer_value(id)] = unspell(&tokenizer->context, spelling, bytes);
  }
  for (int i = 0; i < tokenizer->added.count; i++)
    tokenizer->texts[tokenizer->added.items[i].id] = tokenizer->added.items[i].text;
  if (is_set(model, "ignore_merges")) tokenizer->whole_words = vocabulary;
}

static int32_t merged_id(Tokenizer *tokenizer, const json_t *vocabulary, Bytes first, Bytes second) {
  tokenizer->spelling.count = 0;
  for (size_t i = 0; i < first.size + second.size; i++)
    PUSH(&tokenizer->context, tokenizer->spelling, i < first.size ? first.bytes[i] : second.bytes[i - first.size]);
  PUSH(&tokenizer->context, tokenizer->spelling, 0);
  const json_t *id = json_object_get(vocabulary, tokenizer->spelling.items);
  if (!id)
    ingot_fail(&tokenizer->context, "%s: a merge needs the token '%s', which is not in the vocabulary", tokenizer->path,
               tokenizer->spelling.items);
  return (int32_t)json_integer_value(id);
}

static Bytes bytes_of(const json_t *string) {
  return (Bytes){json_string_value(string), json_string_length(string)};
}

/* A merge is "left right" or ["left", "right"]. */
static void read_merges(Tokenizer *tokenizer, const json_t *model) {
  const json_t *vocabulary = json_object_get(model, "vocab"), *merges = json_object_get(model, "merges");
  require(tokenizer, json_array_size(merges) < ID_LIMIT, "it has more than 16777215 merges");
  while (tokenizer->merge_mask < 2 * json_array_size(merges))
    tokenizer->merge_mask = 2 * tokenizer->merge_mask + 1;
  tokenizer->merges = NEW(&tokenizer->context, Merge, tokenizer->merge_mask + 1);
  for (size_t i = 0; i < json_array_size(merges); i++) {
    const json_t *entry = json_array_get(merges, i);
    Bytes left = bytes_of(json_array_get(entry, 0)), right = bytes_of(json_array_get(entry, 1)), both = bytes_of(entry);
    const char *space = both.bytes ? strchr(both.bytes, ' ') : NULL;
    if (space) {
      left = (Bytes){both.bytes, (size_t)(space - both.bytes)};
      right = (Bytes){space + 1, both.size - left.size - 1};
    }
    require(tokenizer, left.size && right.size, "each merge must be a pair of tokens");
    Merge merge = {.left = merged_id(tokenizer, vocabulary, left, (Bytes){0}), .rank = (int32_t)i + 1};
    merge.right = merged_id(tokenizer, vocabulary, right, (Bytes){0});
    merge.result = merged_id(tokenizer, vocabulary, left, right);
    *ingot_find_merge(tokenizer, merge.left, merge.right) = merge;
  }
}

static void read_document(Tokenizer *tokenizer) {
  struct stat status;
  bool exists = !stat(tokenizer->path, &status), is_folder = exists && S_ISDIR(status.st_mode);
  if (exists && !ingot_has_headroom_for_json((size_t)status.st_size))
    ingot_exhaust(&tokenizer->context, tokenizer->path);
  FILE *file = is_folder ? NULL : fopen(tokenizer->path, "rb");
  if (!file)
    ingot_fail(&tokenizer->context, "%s: cannot open: %s", tokenizer->path, strerror(is_folder ? EISDIR : errno));
  json_error_t error;
  tokenizer->document = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
  fclose(file);
  if (!tokenizer->document)
    ingot_fail(&tokenizer->context, "%s:%d: not a valid tokenizer.json: %s", tokenizer->path, error.line, error.text);
}

static void read_tokenizer(void *argument) {
  Tokenizer *tokenizer = argument;
  tokenizer->path = ingot_format(&tokenizer->context, "%s", tokenizer->path);
  read_document(tokenizer);
  const json_t *document = tokenizer->document, *model = json_object_get(document, "model");
  check_model(tokenizer, model);
  check_normalizer(tokenizer, json_object_get(document, "normalizer"));
  if (!read_pre_tokenizer(tokenizer, json_object_get(document, "pre_tokenizer")))
    refuse(tokenizer, "model", "BPE without ByteLevel");
  read_post_processor(tokenizer, json_object_get(document, "post_processor"));
  const json_t *decoder = json_object_get(document, "decoder");
  if (!is_absent(decoder) && !has_type(decoder, "ByteLevel"))
    refuse(tokenizer, "decoder", text_at(decoder, "type", ""));
  read_added_tokens(tokenizer, json_object_get(document, "added_tokens"));
  read_vocabulary(tokenizer, model);
  read_merges(tokenizer, model);
  if (tokenizer->whole_words) return;
  json_decref(tokenizer->document);
  tokenizer->document = NULL;
}

Tokenizer *ingot_tokenizer_open(const char *path, ingot_error *error) {
  Tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
  if (!tokenizer) {
    ingot_report(error, "%s: out of memory", path);
    return NULL;
  }
  tokenizer->path = path;
  if (ingot_try(&tokenizer->context, read_tokenizer, tokenizer)) return tokenizer;
  ingot_report(error, "%s", tokenizer->context.error.message);
  ingot_tokenizer_close(tokenizer);
  return NULL;
}

void ingot_tokenizer_close(Tokenizer *tokenizer) {
  if (!tokenizer) return;
  ingot_free_patterns(tokenizer);
  json_decref(tokenizer->document);
  ingot_context_free(&tokenizer->context);
  free(tokenizer);
}
