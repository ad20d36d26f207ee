/* Text to token ids and back, by the byte-level BPE that a tokenizer.json describes. */
#ifndef INGOT_DATA_TOKENIZER_H
#define INGOT_DATA_TOKENIZER_H

#include "base/context.h"

typedef struct Tokenizer Tokenizer;

/* Bytes that need not be text, and need not end with a zero. */
typedef struct {
  const char *bytes;
  size_t size;
} Bytes;

/* Starts as all zeros. The caller frees `ids`. */
typedef struct {
  int32_t *ids;
  size_t count, capacity;
} Tokens;

/* NULL on error. The error for any other kind of tokenizer names the part that is not supported. */
Tokenizer *ingot_tokenizer_open(const char *path, ingot_error *error);
void ingot_tokenizer_close(Tokenizer *tokenizer);

/* One more than the largest id. */
int32_t ingot_tokenizer_size(const Tokenizer *tokenizer);

/* Appends the ids of UTF-8 text, with any that the tokenizer puts around a text. Errors call the text `name`. */
bool ingot_tokenize(Tokenizer *tokenizer, const char *name, Bytes text, Tokens *tokens, ingot_error *error);

/* What an id stands for, which may be part of a character. Empty if there is no such token. */
Bytes ingot_token_bytes(const Tokenizer *tokenizer, int32_t id);

/* The id of an added token, such as "<|endoftext|>", or -1. */
int32_t ingot_find_added_token(const Tokenizer *tokenizer, const char *text);

/* How many bytes the character at the start of the text has: 0 if they are not UTF-8, or more than `text.size` if the
 * text ends within it. The text is not empty. */
size_t ingot_character_size(Bytes text);

#endif
