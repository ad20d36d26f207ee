/* What the tokenizer's files share. */
#ifndef INGOT_DATA_TOKENIZER_STATE_H
#define INGOT_DATA_TOKENIZER_STATE_H

#include "data/tokenizer.h"

#include <jansson.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { NO_TOKEN = -1 };

/* One step of the pre-tokenizer, which cuts each piece of text at the ends of a pattern's matches. */
typedef struct {
  pcre2_code *pattern; /* NULL: it cuts nothing */
  bool drops_matches, drops_gaps;
  bool adds_space; /* to the start of a piece that has none */
} Splitter;

typedef struct {
  Bytes text;
  int32_t id;
  bool late; /* found only in what the others leave: "normalized" in the file */
} AddedToken;

/* A slot of an open-addressed table. Of two merges that could apply, that of the lower rank goes first. */
typedef struct {
  int32_t left, right, result;
  int32_t rank; /* from 1; 0 in an empty slot */
} Merge;

/* A token of the word that is being merged, in a list that is linked by index. */
typedef struct {
  int32_t id, previous, next;
} Symbol;

/* Two neighbours that may merge, unless one of them has merged since. */
typedef struct {
  int32_t rank, position;
} Candidate;

typedef LIST(int32_t) IdList;

struct Tokenizer {
  Context context;
  const char *path;
  json_t *document;    /* kept after opening only for `whole_words` */
  json_t *whole_words; /* NULL, or the vocabulary, if a word that is in it takes no merges */
  Bytes *texts;        /* by id */
  int32_t size;
  int32_t byte_ids[256]; /* a byte with no token is left out, as the tokenizers library does */
  Merge *merges;
  size_t merge_mask;
  LIST(AddedToken) added;
  bool starts_added[256];
  LIST(Splitter) splitters;
  pcre2_match_data *match;
  IdList before, after; /* every text */
  /* Room for one word: */
  LIST(Symbol) symbols;
  LIST(Candidate) heap;
  LIST(char) spelling;
};

/* The slot that holds the merge of two tokens, or the empty one where it belongs. */
Merge *ingot_find_merge(const Tokenizer *tokenizer, int32_t left, int32_t right);

/* Writes the character that stands for a byte in the vocabulary, and returns its size: 1 or 2. */
size_t ingot_spell_byte(unsigned char byte, char *spelling);

/* Leaves a word's tokens in `symbols`, linked from the first. */
void ingot_merge_word(Tokenizer *tokenizer, Bytes word);

#endif
