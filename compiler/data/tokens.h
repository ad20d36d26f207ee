/* A reader's tokenizer, and a text as the rows of a language model. */
#ifndef INGOT_DATA_TOKENS_H
#define INGOT_DATA_TOKENS_H

#include "data/array.h"
#include "data/dataset.h"
#include "data/tokenizer.h"

/* Whether --tokenizer is the word "bytes". */
bool ingot_asks_for_bytes(const Reader *reader);

/* The tokenizer of --tokenizer or of the weights, which lasts as long as its context. NULL if tokens are plain bytes.
 */
Tokenizer *ingot_reader_tokenizer(Reader *reader);

/* The ids of a text, by that tokenizer or as its bytes. They last as long as its context. */
const Tokens *ingot_reader_tokenize(Reader *reader, const char *name, Bytes text);

typedef LIST(int32_t) TokenList;

/* The tokens that end a generated text. */
TokenList ingot_reader_end_tokens(Reader *reader);

/* Cuts the tokens of a text, given as its bytes, into windows for the `input` field. `targets`, unless it is NULL, gets
 * the same windows one token later. Both last as long as its context and the text. */
void ingot_text_windows(Reader *reader, const Array *text, const Field *input, Array *inputs, Array *targets);

/* Fails if a text's bytes would be given to weights that stand for other tokens. `limit` bounds the port's ids. */
void ingot_check_vocabulary(Reader *reader, int port, int64_t limit, const char *text_name);

#endif
