/* What comes with published weights: a configuration and a tokenizer, in the same folder. */
#ifndef INGOT_CLI_PUBLISHED_H
#define INGOT_CLI_PUBLISHED_H

#include "cli/job.h"
#include "data/tokenizer.h"

/* Turns a --weights that is a folder into the file in it. Returns the absolute path of the configuration, or NULL. */
const char *ingot_job_find_published(Job *job);

/* The tokenizer of --tokenizer or of the weights, which lasts as long as the job. NULL if tokens are plain bytes. */
Tokenizer *ingot_job_tokenizer(Job *job);

/* The ids of a text, by that tokenizer or as its bytes. They last as long as the job. */
const Tokens *ingot_job_tokenize(Job *job, const char *name, Bytes text);

typedef LIST(int32_t) TokenList;

/* The tokens that end a generated text. */
TokenList ingot_job_end_tokens(Job *job);

/* The name of the first of the model's weights that matches one of the patterns, or NULL. */
const char *ingot_job_find_tensor(Job *job, const char *const *patterns, int count);

/* Whether a file may leave some of the model's own tensors unloaded, so that they need initial values. */
bool ingot_job_loads_in_part(Job *job);

#endif
