/* A job's tokenizer, and a text as the rows of a language model. */
#ifndef INGOT_CLI_TOKENS_H
#define INGOT_CLI_TOKENS_H

#include "cli/job.h"
#include "data/array.h"
#include "data/tokenizer.h"

/* Whether --tokenizer is the word "bytes". */
bool ingot_asks_for_bytes(const Job *job);

/* The tokenizer of --tokenizer or of the weights, which lasts as long as the job. NULL if tokens are plain bytes. */
Tokenizer *ingot_job_tokenizer(Job *job);

/* The ids of a text, by that tokenizer or as its bytes. They last as long as the job. */
const Tokens *ingot_job_tokenize(Job *job, const char *name, Bytes text);

typedef LIST(int32_t) TokenList;

/* The tokens that end a generated text. */
TokenList ingot_job_end_tokens(Job *job);

/* Cuts the tokens of a text, given as its bytes, into windows for the `input` field. `targets`, unless it is NULL, gets
 * the same windows one token later. Both last as long as the job and the text. */
void ingot_text_windows(Job *job, const Array *text, const Field *input, Array *inputs, Array *targets);

/* Fails if a text's bytes would be given to weights that stand for other tokens. `port` is the text's in the trace. */
void ingot_check_vocabulary(Job *job, const Trace *trace, int port, const char *text_name);

#endif
