/* From a text to token ids, and from those to windows. */
#include "cli/tokens.h"

#include "base/json.h"
#include "cli/ports.h"
#include "cli/published.h"
#include "data/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void close_tokenizer(void *job) {
  ingot_tokenizer_close(((Job *)job)->tokenizer);
}

bool ingot_asks_for_bytes(const Job *job) {
  return job->options.tokenizer && !strcmp(job->options.tokenizer, "bytes");
}

/* A file beside the configuration, which may be one that the weights carry. A script with no use for a configuration
 * has none for what happens to lie beside it. */
static const char *find_companion(Job *job, const char *name) {
  if (!job->description->provenance->config) return NULL;
  return ingot_job_beside(job, job->options.config ? job->options.config : job->options.weights, name);
}

Tokenizer *ingot_job_tokenizer(Job *job) {
  if (ingot_asks_for_bytes(job)) return NULL;
  const char *path = job->options.tokenizer;
  if (!path) path = find_companion(job, "tokenizer.json");
  if (job->tokenizer || !path) return job->tokenizer;
  ingot_job_defer(job, close_tokenizer, job);
  job->tokenizer = ingot_tokenizer_open(path, &job->error);
  ingot_job_require(job, job->tokenizer);
  return job->tokenizer;
}

static void free_tokens(void *tokens) {
  free(((Tokens *)tokens)->ids);
}

const Tokens *ingot_job_tokenize(Job *job, const char *name, Bytes text) {
  Tokenizer *tokenizer = ingot_job_tokenizer(job);
  Tokens *tokens = NEW(job->context, Tokens, 1);
  if (tokenizer) {
    ingot_job_defer(job, free_tokens, tokens);
    ingot_job_require(job, ingot_tokenize(tokenizer, name, text, tokens, &job->error));
    return tokens;
  }
  *tokens = (Tokens){NEW(job->context, int32_t, text.size), text.size, text.size};
  for (size_t i = 0; i < text.size; i++)
    tokens->ids[i] = (unsigned char)text.bytes[i];
  return tokens;
}

static void release_json(void *document) {
  json_decref(*(json_t **)document);
}

/* "eos_token_id" is a number or a list of them. */
static void read_end_tokens(Job *job, const char *name, Bytes text, TokenList *ends) {
  json_t **document = NEW(job->context, json_t *, 1);
  ingot_job_defer(job, release_json, (void *)document);
  *document = ingot_parse_json(name, text.bytes, text.size, &job->error);
  ingot_job_require(job, *document);
  const json_t *ids = json_object_get(*document, "eos_token_id");
  for (size_t i = 0; i < (json_is_array(ids) ? json_array_size(ids) : 1); i++) {
    const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
    if (json_is_integer(id)) PUSH(job->context, *ends, (int32_t)json_integer_value(id));
  }
}

static void close_array(void *array) {
  ingot_array_close(array);
}

TokenList ingot_job_end_tokens(Job *job) {
  TokenList ends = {0};
  const char *config = job->description->provenance->config, *path = find_companion(job, "generation_config.json");
  if (!path && config && !ingot_asks_for_bytes(job))
    path = ingot_job_beside(job, job->options.tokenizer, "generation_config.json");
  if (path) {
    Array *file = NEW(job->context, Array, 1);
    ingot_job_defer(job, close_array, file);
    ingot_job_require(job, ingot_bytes_open(file, path, &job->error));
    read_end_tokens(job, path, (Bytes){(const char *)file->bytes, (size_t)file->rows}, &ends);
  }
  if (config && !ends.count) read_end_tokens(job, "the configuration", (Bytes){config, strlen(config)}, &ends);
  const Tokenizer *tokenizer = ingot_job_tokenizer(job);
  int32_t usual = tokenizer ? ingot_find_added_token(tokenizer, "<|endoftext|>") : -1;
  if (!ends.count && usual >= 0) PUSH(job->context, ends, usual);
  return ends;
}

/* The ids that the input takes, or those that a target of next tokens has. */
static int64_t vocabulary_size(Job *job, const Trace *trace, int port) {
  const FieldList *targets = &job->description->targets;
  int64_t size = ingot_port_range(job, trace, port).limit;
  const Shape *row = &ingot_port_field(job->description, port)->row;
  bool predicts_tokens = targets->count == 1 && ingot_shape_size(&targets->items[0].row) == ingot_shape_size(row);
  return predicts_tokens ? ingot_max(size, targets->items[0].classes) : size;
}

void ingot_check_vocabulary(Job *job, const Trace *trace, int port, const char *text_name) {
  bool is_fresh = job->options.command != COMMAND_EVAL && !job->options.weights && !ingot_is_onnx(job->options.script);
  if (is_fresh || ingot_asks_for_bytes(job) || ingot_job_tokenizer(job)) return;
  int64_t size = vocabulary_size(job, trace, port);
  if (size > 256)
    ingot_fail(job->context,
               "%s: the model has %" PRId64 " tokens, so they are not bytes; give --tokenizer FILE, or "
               "--tokenizer bytes if it was trained on bytes",
               text_name, size);
}

/* One id a row, of any integer type. */
static Array token_ids(Job *job, const Array *file) {
  const char *encoding = job->options.encoding;
  bool decodes = encoding || (ingot_has_byte_order_mark(file) && !ingot_asks_for_bytes(job));
  Array text = decodes ? ingot_decode_text(job->context, file, encoding) : *file;
  if (!ingot_job_tokenizer(job)) return text;
  const Tokens *tokens = ingot_job_tokenize(job, text.name, (Bytes){(const char *)text.bytes, (size_t)text.rows});
  return (Array){.name = text.name,
                 .element = ELEMENT_I32,
                 .rows = (int64_t)tokens->count,
                 .bytes = (const unsigned char *)tokens->ids};
}

void ingot_text_windows(Job *job, const Array *text, const Field *input, Array *inputs, Array *targets) {
  Array ids = token_ids(job, text);
  int64_t length = ingot_shape_size(&input->row), needed = length + (targets != NULL);
  if (ids.rows < needed)
    ingot_fail(job->context, "%s: it has %" PRId64 " tokens but one row of the model needs %" PRId64, text->name,
               ids.rows, needed);
  int64_t rows = (ids.rows - (targets != NULL)) / length;
  *inputs = ingot_array_windows(&ids, 0, rows, &input->row);
  if (targets) *targets = ingot_array_windows(&ids, 1, rows, &input->row);
}
