/* Finds the files beside the weights. */
#include "cli/published.h"

#include "base/headroom.h"
#include "ingot_internal.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* NULL unless `neighbour` is a path, and there is a file of this name in its folder. */
static const char *beside(Job *job, const char *neighbour, const char *name) {
  if (!neighbour) return NULL;
  const char *slash = strrchr(neighbour, '/');
  const char *path = ingot_format(job->context, "%.*s%s", slash ? (int)(slash + 1 - neighbour) : 0, neighbour, name);
  struct stat status;
  return stat(path, &status) ? NULL : path;
}

/* An option's file, or the file of this name in the option's folder. */
static const char *within(Job *job, const char *path, const char *name) {
  struct stat status;
  return path && !stat(path, &status) && S_ISDIR(status.st_mode) ? ingot_format(job->context, "%s/%s", path, name)
                                                                 : path;
}

const char *ingot_job_find_published(Job *job) {
  Options *options = &job->options;
  options->config = within(job, options->config, "config.json");
  options->tokenizer = within(job, options->tokenizer, "tokenizer.json");
  if (options->weights) {
    char *found = NEW(job->context, char, INGOT_PATH_BYTES);
    ingot_job_require(job, ingot_find_weights(options->weights, found, &job->error) == INGOT_OK);
    if (!options->tokenizer && strcmp(found, options->weights) != 0)
      options->tokenizer = beside(job, found, "tokenizer.json");
    options->weights = found;
  }
  if (!options->config) options->config = beside(job, options->weights, "config.json");
  if (!options->config) return NULL;
  char *absolute = NEW(job->context, char, PATH_MAX);
  if (!realpath(options->config, absolute))
    ingot_fail(job->context, "%s: cannot open: %s", options->config, strerror(errno));
  return absolute;
}

static void close_tokenizer(void *job) {
  ingot_tokenizer_close(((Job *)job)->tokenizer);
}

/* A script with no use for the configuration has none for the tokenizer that happens to lie beside it. */
Tokenizer *ingot_job_tokenizer(Job *job) {
  const char *path = job->options.tokenizer;
  if (!path && job->description->has_config) path = beside(job, job->options.config, "tokenizer.json");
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
static void read_end_tokens(Job *job, const char *path, TokenList *ends) {
  if (!path || ends->count) return;
  json_t **document = NEW(job->context, json_t *, 1);
  ingot_job_defer(job, release_json, (void *)document);
  struct stat status;
  if (!stat(path, &status) && !ingot_has_headroom_for_json((size_t)status.st_size)) ingot_exhaust(job->context, path);
  json_error_t error;
  *document = json_load_file(path, 0, &error);
  if (!*document) ingot_fail(job->context, "%s:%d: %s", path, error.line, error.text);
  const json_t *ids = json_object_get(*document, "eos_token_id");
  for (size_t i = 0; i < (json_is_array(ids) ? json_array_size(ids) : 1); i++) {
    const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
    if (json_is_integer(id)) PUSH(job->context, *ends, (int32_t)json_integer_value(id));
  }
}

TokenList ingot_job_end_tokens(Job *job) {
  TokenList ends = {0};
  const char *config = job->description->has_config ? job->options.config : NULL;
  read_end_tokens(job, beside(job, config, "generation_config.json"), &ends);
  read_end_tokens(job, config, &ends);
  const Tokenizer *tokenizer = ingot_job_tokenizer(job);
  int32_t usual = tokenizer ? ingot_find_added_token(tokenizer, "<|endoftext|>") : -1;
  if (!ends.count && usual >= 0) PUSH(job->context, ends, usual);
  return ends;
}

const char *ingot_job_find_tensor(Job *job, const char *const *patterns, int count) {
  const Graph *graph = ingot_script_graph(job->script);
  for (int id = 0; id < graph->variables.count; id++)
    for (int i = 0; graph->variables.items[id]->region == REGION_PARAMS && i < count; i++)
      if (ingot_text_matches(patterns[i], graph->variables.items[id]->name)) return graph->variables.items[id]->name;
  return NULL;
}

bool ingot_job_loads_in_part(Job *job) {
  const ingot_load_options *load = &job->description->load;
  return ingot_job_find_tensor(job, load->ignore, load->ignore_count) ||
         ingot_job_find_tensor(job, load->optional, load->optional_count);
}
