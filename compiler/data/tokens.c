/* From a text to token ids, and from those to windows. */
#include "data/tokens.h"

#include "base/json.h"
#include "base/path.h"
#include "data/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void close_tokenizer(void *kept) {
  ingot_tokenizer_close(*(Tokenizer **)kept);
}

bool ingot_asks_for_bytes(const Reader *reader) {
  return reader->options.tokenizer && !strcmp(reader->options.tokenizer, "bytes");
}

/* A file beside the configuration, which may be one that the weights carry. A script with no use for a configuration
 * has none for what happens to lie beside it. */
static const char *find_companion(Reader *reader, const char *name) {
  if (!reader->description->provenance->config) return NULL;
  return ingot_file_beside(reader->context, reader->options.companion, name);
}

Tokenizer *ingot_reader_tokenizer(Reader *reader) {
  if (ingot_asks_for_bytes(reader)) return NULL;
  const char *path = reader->options.tokenizer;
  if (!path) path = find_companion(reader, "tokenizer.json");
  if (*reader->tokenizer || !path) return *reader->tokenizer;
  ingot_defer(reader->context, close_tokenizer, (void *)reader->tokenizer);
  *reader->tokenizer = ingot_tokenizer_open(path, &reader->context->error);
  ingot_require(reader->context, *reader->tokenizer);
  return *reader->tokenizer;
}

static void free_tokens(void *tokens) {
  free(((Tokens *)tokens)->ids);
}

const Tokens *ingot_reader_tokenize(Reader *reader, const char *name, Bytes text) {
  Tokenizer *tokenizer = ingot_reader_tokenizer(reader);
  Tokens *tokens = NEW(reader->context, Tokens, 1);
  if (tokenizer) {
    ingot_defer(reader->context, free_tokens, tokens);
    ingot_require(reader->context, ingot_tokenize(tokenizer, name, text, tokens, &reader->context->error));
    return tokens;
  }
  *tokens = (Tokens){NEW(reader->context, int32_t, text.size), text.size, text.size};
  for (size_t i = 0; i < text.size; i++)
    tokens->ids[i] = (unsigned char)text.bytes[i];
  return tokens;
}

static void release_json(void *document) {
  json_decref(*(json_t **)document);
}

/* "eos_token_id" is a number or a list of them. */
static void read_end_tokens(Reader *reader, const char *name, Bytes text, TokenList *ends) {
  json_t **document = NEW(reader->context, json_t *, 1);
  ingot_defer(reader->context, release_json, (void *)document);
  *document = ingot_parse_json(name, text.bytes, text.size, &reader->context->error);
  ingot_require(reader->context, *document);
  const json_t *ids = json_object_get(*document, "eos_token_id");
  for (size_t i = 0; i < (json_is_array(ids) ? json_array_size(ids) : 1); i++) {
    const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
    if (json_is_integer(id)) PUSH(reader->context, *ends, (int32_t)json_integer_value(id));
  }
}

static void close_array(void *array) {
  ingot_array_close(array);
}

TokenList ingot_reader_end_tokens(Reader *reader) {
  TokenList ends = {0};
  const char *config = reader->description->provenance->config,
             *path = find_companion(reader, "generation_config.json");
  if (!path && config && !ingot_asks_for_bytes(reader))
    path = ingot_file_beside(reader->context, reader->options.tokenizer, "generation_config.json");
  if (path) {
    Array *file = NEW(reader->context, Array, 1);
    ingot_defer(reader->context, close_array, file);
    ingot_require(reader->context, ingot_bytes_open(file, path, &reader->context->error));
    read_end_tokens(reader, path, (Bytes){(const char *)file->bytes, (size_t)file->rows}, &ends);
  }
  if (config && !ends.count) read_end_tokens(reader, "the configuration", (Bytes){config, strlen(config)}, &ends);
  const Tokenizer *tokenizer = ingot_reader_tokenizer(reader);
  int32_t usual = tokenizer ? ingot_find_added_token(tokenizer, "<|endoftext|>") : -1;
  if (!ends.count && usual >= 0) PUSH(reader->context, ends, usual);
  return ends;
}

/* The ids that the input takes, or those that a target of next tokens has. */
static int64_t vocabulary_size(Reader *reader, int port, int64_t size) {
  const FieldList *targets = &reader->entry->targets;
  const Shape *row = &ingot_field_at(reader->entry, port)->row;
  bool predicts_tokens = targets->count == 1 && ingot_shape_size(&targets->items[0].row) == ingot_shape_size(row);
  return predicts_tokens ? ingot_max(size, targets->items[0].classes) : size;
}

void ingot_check_vocabulary(Reader *reader, int port, int64_t limit, const char *text_name) {
  if (!reader->options.has_vocabulary || ingot_asks_for_bytes(reader) || ingot_reader_tokenizer(reader)) return;
  int64_t size = vocabulary_size(reader, port, limit);
  if (size > 256)
    ingot_fail(reader->context,
               "%s: the model has %" PRId64 " tokens, so they are not bytes; give --tokenizer FILE, or "
               "--tokenizer bytes if it was trained on bytes",
               text_name, size);
}

/* One id a row, of any integer type. */
static Array token_ids(Reader *reader, const Array *file) {
  const char *encoding = reader->options.encoding;
  bool decodes = encoding || (ingot_has_byte_order_mark(file) && !ingot_asks_for_bytes(reader));
  Array text = decodes ? ingot_decode_text(reader->context, file, encoding) : *file;
  if (!ingot_reader_tokenizer(reader)) return text;
  const Tokens *tokens = ingot_reader_tokenize(reader, text.name, (Bytes){(const char *)text.bytes, (size_t)text.rows});
  return (Array){.name = text.name,
                 .element = ELEMENT_I32,
                 .rows = (int64_t)tokens->count,
                 .bytes = (const unsigned char *)tokens->ids};
}

void ingot_text_windows(Reader *reader, const Array *text, const Field *input, Array *inputs, Array *targets) {
  Array ids = token_ids(reader, text);
  int64_t length = ingot_shape_size(&input->row), needed = length + (targets != NULL);
  if (ids.rows < needed)
    ingot_fail(reader->context, "%s: it has %" PRId64 " tokens but one row of the model needs %" PRId64, text->name,
               ids.rows, needed);
  int64_t rows = (ids.rows - (targets != NULL)) / length;
  *inputs = ingot_array_windows(&ids, 0, rows, &input->row);
  if (targets) *targets = ingot_array_windows(&ids, 1, rows, &input->row);
}
