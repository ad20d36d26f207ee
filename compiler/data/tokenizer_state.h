/* What the tokenizer's files share. */
#ifndef INGOT_DATA_TOKENIZER_STATE_H
#define INGOT_DATA_TOKENIZER_STATE_H

#include "data/tokenizer.h"

#include <jansson.h>
#include <oniguruma.h>

enum { NO_TOKEN = -1 };

/* One step of the pre-tokenizer, which cuts each piece of text at the ends of a pattern's matches. */
typedef struct {
  OnigRegex pattern; /* NULL: it cuts nothing */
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

typedef struct {
  size_t begin, end;
} Span;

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
  OnigRegion *match;
  OnigMatchParam *limits;
  int64_t retries_left; /* for the text that is being encoded */
  IdList before, after; /* every text */
  /* Room for one word: */
  LIST(Symbol) symbols;
  LIST(Candidate) heap;
  LIST(char) spelling;
};

/* The pattern belongs in a splitter, where `ingot_free_patterns` finds it. */
OnigRegex ingot_compile_pattern(Tokenizer *tokenizer, const char *source, bool literal);
void ingot_free_patterns(Tokenizer *tokenizer);

/* Starts the allowance that all searches in a text share, which grows with its size. */
void ingot_allow_backtracking(Tokenizer *tokenizer, size_t text_bytes);

/* Finds the first match, empty or not, from the character at `from`. Errors call the text `name`. */
bool ingot_find_match(Tokenizer *tokenizer, const char *name, OnigRegex pattern, Bytes text, size_t from, Span *match);

/* The slot that holds the merge of two tokens, or the empty one where it belongs. */
Merge *ingot_find_merge(const Tokenizer *tokenizer, int32_t left, int32_t right);

/* Writes the character that stands for a byte in the vocabulary, and returns its size: 1 or 2. */
size_t ingot_spell_byte(unsigned char byte, char *spelling);

/* Leaves a word's tokens in `symbols`, linked from the first. */
void ingot_merge_word(Tokenizer *tokenizer, Bytes word);

#endif
