/* Encoding: a text is cut at its added tokens, then by each splitter in turn, and the words that are left are merged.
 */
#include "data/tokenizer_state.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Tokenizer *tokenizer;
  const char *name;
  Bytes text;
  Tokens *tokens;
  char *spaced; /* a piece with a space before it */
} Encoding;

static Bytes part_of(Bytes text, size_t begin, size_t end) {
  return (Bytes){text.bytes + begin, end - begin};
}

static void *resize(Encoding *encoding, void *memory, size_t bytes) {
  void *resized = realloc(memory, bytes);
  if (!resized)
    ingot_fail(&encoding->tokenizer->context, "%s: out of memory: its tokens need %zu bytes", encoding->name, bytes);
  return resized;
}

static void add_token(Encoding *encoding, int32_t id) {
  Tokens *tokens = encoding->tokens;
  if (tokens->count == tokens->capacity) {
    tokens->ids = resize(encoding, tokens->ids, (2 * tokens->count + 64) * sizeof *tokens->ids);
    tokens->capacity = 2 * tokens->count + 64;
  }
  tokens->ids[tokens->count++] = id;
}

static void encode_word(Encoding *encoding, Bytes word) {
  Tokenizer *tokenizer = encoding->tokenizer;
  if (word.size > 1 << 28)
    ingot_fail(&tokenizer->context, "%s: a word has %zu bytes; the limit is %d", encoding->name, word.size, 1 << 28);
  ingot_merge_word(tokenizer, word);
  for (int32_t i = tokenizer->symbols.count ? 0 : -1; i >= 0; i = tokenizer->symbols.items[i].next)
    add_token(encoding, tokenizer->symbols.items[i].id);
}

static Bytes with_space(Encoding *encoding, Bytes piece) {
  encoding->spaced = resize(encoding, encoding->spaced, piece.size + 1);
  encoding->spaced[0] = ' ';
  memcpy(encoding->spaced + 1, piece.bytes, piece.size);
  return (Bytes){encoding->spaced, piece.size + 1};
}

static void encode_piece(Encoding *encoding, Bytes piece, int step) {
  if (!piece.size) return;
  if (step == encoding->tokenizer->splitters.count) {
    encode_word(encoding, piece);
    return;
  }
  const Splitter *splitter = &encoding->tokenizer->splitters.items[step];
  if (splitter->adds_space && piece.bytes[0] != ' ') piece = with_space(encoding, piece);
  size_t done = 0;
  for (size_t from = 0; splitter->pattern && from < piece.size;) {
    Span match;
    if (!ingot_find_match(encoding->tokenizer, encoding->name, splitter->pattern, piece, from, &match)) break;
    if (!splitter->drops_gaps) encode_piece(encoding, part_of(piece, done, match.begin), step + 1);
    if (!splitter->drops_matches) encode_piece(encoding, part_of(piece, match.begin, match.end), step + 1);
    /* An empty match cuts too. One that cuts where the last match ended would be found for ever. */
    from = match.end > done ? match.end : from + ingot_character_size(part_of(piece, from, piece.size));
    done = match.end;
  }
  if (!splitter->drops_gaps) encode_piece(encoding, part_of(piece, done, piece.size), step + 1);
}

/* The longest added token that the text starts with, or NULL. */
static const AddedToken *added_at(const Tokenizer *tokenizer, Bytes text, bool late) {
  const AddedToken *longest = NULL;
  for (int i = 0; tokenizer->starts_added[(unsigned char)text.bytes[0]] && i < tokenizer->added.count; i++) {
    const AddedToken *token = &tokenizer->added.items[i];
    if (token->late != late || token->text.size > text.size || (longest && token->text.size <= longest->text.size))
      continue;
    if (!memcmp(text.bytes, token->text.bytes, token->text.size)) longest = token;
  }
  return longest;
}

static void encode_around_added(Encoding *encoding, Bytes text, bool late) {
  for (size_t done = 0, at = 0; at <= text.size; at++) {
    const AddedToken *token = at < text.size ? added_at(encoding->tokenizer, part_of(text, at, text.size), late) : NULL;
    if (!token && at < text.size) continue;
    if (late)
      encode_piece(encoding, part_of(text, done, at), 0);
    else
      encode_around_added(encoding, part_of(text, done, at), true);
    if (!token) return;
    add_token(encoding, token->id);
    done = at + token->text.size;
    at = done - 1;
  }
}

size_t ingot_character_size(Bytes text) {
  const unsigned char *bytes = (const unsigned char *)text.bytes, first = bytes[0];
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  /* The second byte's range rules out overlong forms, surrogates and what lies beyond Unicode. */
  int least = first == 0xE0   ? 0xA0
              : first == 0xF0 ? 0x90
                              : 0x80,
      most = first == 0xED   ? 0x9F
             : first == 0xF4 ? 0x8F
                             : 0xBF;
  for (size_t i = 1; i < size && i < text.size; i++, least = 0x80, most = 0xBF)
    if (bytes[i] < least || bytes[i] > most) return 0;
  return size;
}

static void encode(void *argument) {
  Encoding *encoding = argument;
  Tokenizer *tokenizer = encoding->tokenizer;
  Bytes text = encoding->text;
  for (size_t at = 0, line = 1, size; at < text.size; line += text.bytes[at] == '\n', at += size) {
    size = ingot_character_size(part_of(text, at, text.size));
    if (!size || size > text.size - at)
      ingot_fail(&tokenizer->context, "%s:%zu: byte %zu is not UTF-8, which the tokenizer needs", encoding->name, line,
                 at);
  }
  ingot_allow_backtracking(tokenizer, text.size);
  for (int i = 0; i < tokenizer->before.count; i++)
    add_token(encoding, tokenizer->before.items[i]);
  if (text.size) encode_around_added(encoding, text, false);
  for (int i = 0; i < tokenizer->after.count; i++)
    add_token(encoding, tokenizer->after.items[i]);
}

bool ingot_tokenize(Tokenizer *tokenizer, const char *name, Bytes text, Tokens *tokens, ingot_error *error) {
  Encoding encoding = {tokenizer, name, text, tokens, NULL};
  bool encoded = ingot_try(&tokenizer->context, encode, &encoding);
  free(encoding.spaced);
  return encoded || ingot_report(error, "%s", tokenizer->context.error.message);
}

int32_t ingot_tokenizer_size(const Tokenizer *tokenizer) {
  return tokenizer->size;
}

Bytes ingot_token_bytes(const Tokenizer *tokenizer, int32_t id) {
  return id >= 0 && id < tokenizer->size && tokenizer->texts[id].bytes ? tokenizer->texts[id] : (Bytes){"", 0};
}

int32_t ingot_find_added_token(const Tokenizer *tokenizer, const char *text) {
  for (int i = 0; i < tokenizer->added.count; i++)
    if (!strcmp(tokenizer->added.items[i].text.bytes, text)) return tokenizer->added.items[i].id;
  return NO_TOKEN;
}
