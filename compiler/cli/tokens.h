/* A text as the rows of a language model. */
#ifndef INGOT_CLI_TOKENS_H
#define INGOT_CLI_TOKENS_H

#include "cli/job.h"
#include "data/array.h"

/* Cuts the tokens of a text, given as its bytes, into windows for the `input` field. `targets`, unless it is NULL, gets
 * the same windows one token later. Both last as long as the job and the text. */
void ingot_text_windows(Job *job, const Array *text, const Field *input, Array *inputs, Array *targets);

#endif
