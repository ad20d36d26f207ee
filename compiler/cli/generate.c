/* `ingot generate`: feeds a prompt to a streaming language model, and then its own choices. */
#include "base/clock.h"
#include "cli/files.h"
#include "cli/sample.h"
#include "data/tokens.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum { DEFAULT_TOKENS = 256 };

typedef struct {
  Job *job;
  Tokenizer *tokenizer; /* NULL: a token is a byte */
  const Tokens *prompt;
  TokenList ends, generated;
  int64_t limit; /* of the generated tokens */
  Sampler sampler;
  Call *call;
  LIST(char) pending; /* the start of a character that later tokens may finish */
  LIST(char) text;    /* what has been generated, for --json */
  bool ended;
  double prompt_seconds, seconds;
  int64_t steps; /* that were timed in `seconds` */
} Generation;

static int32_t find_vocabulary(Job *job) {
  const Description *description = job->description;
  const FieldList *inputs = &job->entry->stream->inputs, *outputs = &job->entry->stream->outputs;
  if (!job->entry->last_step)
    ingot_fail(job->context, "%s: to generate, the stream must have no latency and no stride", description->file);
  if (inputs->count != 1 || inputs->items[0].storage != INGOT_I32 || ingot_shape_size(&inputs->items[0].row) != 1 ||
      outputs->count != 1 || outputs->items[0].type != TYPE_FLOAT || outputs->items[0].row.rank != 1)
    ingot_fail(job->context,
               "%s: to generate, the model must take token ids, as nn.int { N }, and give logits for each",
               description->file);
  return (int32_t)outputs->items[0].row.extent[0];
}

static Sampler make_sampler(Job *job) {
  const Options *options = &job->options;
  Sampler sampler = {.temperature = options->temperature,
                     .top_k = options->top_k == NOT_GIVEN ? 0 : options->top_k,
                     .top_p = options->top_p == NOT_GIVEN ? 1 : options->top_p,
                     .random = (uint64_t)options->seed,
                     .vocabulary = find_vocabulary(job)};
  if (options->temperature == NOT_GIVEN)
    sampler.temperature = options->top_k != NOT_GIVEN || options->top_p != NOT_GIVEN;
  sampler.choices = NEW(job->context, Choice, sampler.vocabulary);
  return sampler;
}

static void read_prompt(Generation *generation) {
  Job *job = generation->job;
  const char *file = job->description->file;
  int32_t vocabulary = generation->sampler.vocabulary;
  generation->tokenizer = ingot_reader_tokenizer(&job->reader);
  if (!generation->tokenizer && vocabulary > 256)
    ingot_fail(job->context, "%s: the model has %" PRId32 " tokens, so they are not bytes; give --tokenizer%s", file,
               vocabulary, job->description->has_config ? ", or the published model's folder as --config" : "");
  const Tokens *prompt = generation->prompt =
      ingot_reader_tokenize(&job->reader, "--prompt", (Bytes){job->options.prompt, strlen(job->options.prompt)});
  if (!prompt->count) ingot_fail(job->context, "--prompt: it comes to no tokens");
  for (size_t i = 0; i < prompt->count; i++)
    if (prompt->ids[i] >= vocabulary)
      ingot_fail(job->context, "%s: the prompt has token %" PRId32 ", but the model has only %" PRId32 " tokens", file,
                 prompt->ids[i], vocabulary);
}

/* The last token is never fed back, so it needs no room. */
static int64_t count_tokens(Job *job, int64_t prompt) {
  int64_t capacity = job->entry->stream->capacity, room = capacity ? capacity - prompt + 1 : INT64_MAX;
  if (room < 1)
    ingot_fail(job->context, "%s: the prompt has %" PRId64 " tokens, but the model's context holds %" PRId64,
               job->description->file, prompt, capacity);
  if (job->options.tokens > room)
    ingot_fail(job->context,
               "%s: the model's context holds %" PRId64 " tokens, so after the prompt's %" PRId64
               " it can generate %" PRId64 ", not %" PRId64,
               job->description->file, capacity, prompt, room, job->options.tokens);
  return job->options.tokens == NOT_GIVEN ? ingot_min(room, DEFAULT_TOKENS) : job->options.tokens;
}

static void write_text(Generation *generation, const char *bytes, size_t size) {
  for (size_t i = 0; generation->job->options.json && i < size; i++)
    PUSH(generation->job->context, generation->text, bytes[i]);
  if (!generation->job->options.json) ingot_print(generation->job->context, bytes, size);
}

/* Writes whole characters only, with U+FFFD for each run of bytes that begins one but does not finish it. */
static void write_pending(Generation *generation, bool is_last) {
  Bytes rest = {generation->pending.items, (size_t)generation->pending.count};
  while (rest.size) {
    size_t size = ingot_character_size(rest);
    if (size > rest.size && !is_last) break;
    if (size && size <= rest.size) {
      write_text(generation, rest.bytes, size);
    } else {
      write_text(generation, "\xEF\xBF\xBD", 3);
      for (size = 1; size < rest.size && ingot_character_size((Bytes){rest.bytes, size + 1}) > size + 1;)
        size++;
    }
    rest = (Bytes){rest.bytes + size, rest.size - size};
  }
  if (rest.size) memmove(generation->pending.items, rest.bytes, rest.size);
  generation->pending.count = (int)rest.size;
  ingot_flush_printed(generation->job->context);
}

static void write_token(Generation *generation, int32_t id) {
  unsigned char byte = (unsigned char)id;
  Bytes text = generation->tokenizer ? ingot_token_bytes(generation->tokenizer, id) : (Bytes){(char *)&byte, 1};
  for (size_t i = 0; i < text.size; i++)
    PUSH(generation->job->context, generation->pending, text.bytes[i]);
  write_pending(generation, false);
}

static void start_model(Generation *generation) {
  Job *job = generation->job;
  int64_t prompt = (int64_t)generation->prompt->count;
  generation->call = ingot_prepare_any(job->model, job->entry->last_step, prompt);
  ingot_start(job->model, (double)(prompt + generation->limit) * ingot_call_flops(generation->call, 1));
}

/* Feeds tokens, and chooses the next. */
static int32_t advance(Generation *generation, const int32_t *ids, size_t count, float *logits) {
  Job *job = generation->job;
  ingot_require_ok(job->context, ingot_call(generation->call, (const void *[]){ids}, NULL, (void *[]){logits},
                                            (int64_t)count, &job->context->error));
  int32_t id = ingot_sample(&generation->sampler, logits);
  if (id < 0)
    ingot_fail(job->context, "%s: the logits for token %d are NaN or infinite", job->description->file,
               generation->generated.count + 1);
  return id;
}

static void generate(Generation *generation) {
  Job *job = generation->job;
  float *logits = ingot_new_arrays(job->context, &job->entry->stream->outputs, 1)[0];
  double started = ingot_seconds();
  int32_t id = advance(generation, generation->prompt->ids, generation->prompt->count, logits);
  generation->prompt_seconds = ingot_seconds() - started;
  for (started = ingot_seconds();; generation->steps++) {
    PUSH(job->context, generation->generated, id);
    for (int i = 0; i < generation->ends.count; i++)
      generation->ended |= id == generation->ends.items[i];
    if (!generation->ended) write_token(generation, id);
    if (generation->ended || generation->generated.count == generation->limit) break;
    id = advance(generation, &id, 1, logits);
  }
  generation->seconds = ingot_seconds() - started;
  write_pending(generation, true);
}

static json_t *id_list(const int32_t *ids, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++)
    if (json_array_append_new(list, json_integer(ids[i]))) {
      json_decref(list);
      return NULL;
    }
  return list;
}

static json_t *rate(int64_t tokens, double seconds) {
  return tokens && seconds > 0 ? json_real((double)tokens / seconds) : json_null();
}

static void print_json(const Generation *generation) {
  const Tokens *prompt = generation->prompt;
  json_t *object =
      json_pack("{s:s#, s:o, s:o, s:s, s:o, s:o}", "text", generation->text.count ? generation->text.items : "",
                generation->text.count, "prompt_ids", id_list(prompt->ids, prompt->count), "ids",
                id_list(generation->generated.items, (size_t)generation->generated.count), "stop",
                generation->ended ? "end" : "length", "prompt_tokens_per_second",
                rate((int64_t)prompt->count, generation->prompt_seconds), "tokens_per_second",
                rate(generation->steps, generation->seconds));
  bool printed = object && !json_dumpf(object, stdout, JSON_REAL_PRECISION(9));
  json_decref(object);
  ingot_flush_printed(generation->job->context);
  if (!printed) ingot_exhaust(generation->job->context, "ingot");
}

static void print_speed(const Generation *generation) {
  fprintf(stderr, "prompt: %zu tokens, %.1f a second; generated: %d tokens", generation->prompt->count,
          (double)generation->prompt->count / generation->prompt_seconds, generation->generated.count);
  if (generation->steps) fprintf(stderr, ", %.1f a second", (double)generation->steps / generation->seconds);
  fputc('\n', stderr);
}

void ingot_command_generate(Job *job) {
  const Options *options = &job->options;
  if (!options->prompt) ingot_misuse(job->context, "--prompt TEXT is missing");
  if (options->top_p > 1) ingot_misuse(job->context, "--top-p takes a number from 0 to 1, not %g", options->top_p);
  ingot_job_open(job);
  ingot_job_choose(job, PURPOSE_STREAM);
  ingot_job_require_weights(job);
  Generation generation = {.job = job, .sampler = make_sampler(job)};
  read_prompt(&generation);
  generation.limit = count_tokens(job, (int64_t)generation.prompt->count);
  if (!options->ignore_eos) generation.ends = ingot_reader_end_tokens(&job->reader);

  if (generation.limit) start_model(&generation);
  if (!options->json) fputs(options->prompt, stdout);
  ingot_flush_printed(job->context);
  if (generation.limit) generate(&generation);
  if (options->json) print_json(&generation);
  putchar('\n');
  ingot_flush_printed(job->context);
  if (generation.limit && !options->json) print_speed(&generation);
}
