/* The pre-tokenizer's patterns, read and matched by Oniguruma under the defaults that the tokenizers library leaves it.
 */
#include "base/headroom.h"
#include "base/text.h"
#include "data/tokenizer_state.h"

#include <limits.h>
#include <string.h>

enum {
  /* Room for compiling, in which Oniguruma does not clean up after a failed allocation. A \w is a table of ranges. */
  BASE_ROOM = 1 << 20,
  ROOM_PER_BYTE = 1 << 14,
  /* Oniguruma's offsets are ints, so a search sees only this much of a long text. */
  BYTES_BEHIND = 1 << 28,
  PIECE_LIMIT = 1 << 30,
  BYTES_AHEAD = PIECE_LIMIT + (1 << 28),
  /* A text's allowance of backtracking, and what each search has on top. */
  BASE_RETRIES = 1 << 26,
  RETRIES_PER_BYTE = 256,
  FREE_RETRIES = 256,
  /* The places that one match may keep to go back to. */
  BASE_STACK = 1 << 20,
  STACK_PER_BYTE = 8,
};

/* In the tokenizers library's Oniguruma [:punct:] has the symbols too, which older releases leave out. */
static const char *with_whole_punctuation(Context *context, const char *source) {
  static const char *const classes[][2] = {{"[:punct:]", "\\p{P}\\p{S}"}, {"[:^punct:]", "[^\\p{P}\\p{S}]"}};
  Text text = {.context = context};
  for (int depth = 0; *source;) {
    const char *const *class = classes[!strncmp(source, "[:^", 3)];
    if (depth && !strncmp(source, class[0], strlen(class[0]))) {
      ingot_append(&text, "%s", class[1]);
      source += strlen(class[0]);
      continue;
    }
    int size = *source == '\\' && source[1] ? 2 : 1;
    depth += (*source == '[') - (*source == ']' && depth);
    ingot_append(&text, "%.*s", size, source);
    source += size;
  }
  return ingot_string(&text);
}

OnigRegex ingot_compile_pattern(Tokenizer *tokenizer, const char *source, bool literal) {
  const char *text = literal ? source : with_whole_punctuation(&tokenizer->context, source);
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  if (!tokenizer->match) tokenizer->match = onig_region_new();
  if (!tokenizer->limits) tokenizer->limits = onig_new_match_param();
  if (!tokenizer->match || !tokenizer->limits || !ingot_has_headroom(BASE_ROOM + ROOM_PER_BYTE * strlen(source)) ||
      onig_initialize(&encoding, 1) != ONIG_NORMAL)
    ingot_exhaust(&tokenizer->context, tokenizer->path);
  OnigRegex pattern;
  OnigErrorInfo place = {0};
  int status = onig_new(&pattern, (const OnigUChar *)text, (const OnigUChar *)text + strlen(text), ONIG_OPTION_NONE,
                        encoding, literal ? ONIG_SYNTAX_ASIS : ONIG_SYNTAX_ONIGURUMA, &place);
  if (status == ONIG_NORMAL) { /* a search would do this itself, but without the room */
    if (onig_region_resize(tokenizer->match, onig_number_of_captures(pattern) + 1) == ONIG_NORMAL) return pattern;
    onig_free(pattern);
    status = ONIGERR_MEMORY;
  }
  if (status == ONIGERR_MEMORY) ingot_exhaust(&tokenizer->context, tokenizer->path);
  OnigUChar cause[ONIG_MAX_ERROR_MESSAGE_LEN];
  onig_error_code_to_str(cause, status, &place);
  ingot_fail(&tokenizer->context, "%s: cannot use a pattern (%s): '%s'", tokenizer->path, cause, source);
}

void ingot_allow_backtracking(Tokenizer *tokenizer, size_t text_bytes) {
  tokenizer->retries_left = BASE_RETRIES + RETRIES_PER_BYTE * (int64_t)text_bytes;
}

static bool is_out_of_retries(int status) {
  return status == ONIGERR_RETRY_LIMIT_IN_MATCH_OVER || status == ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER;
}

/* Oniguruma does not tell how often a search went back, only that it passed a limit. So a search starts with a low
 * limit, and the text pays for each higher one. */
static int search(Tokenizer *tokenizer, OnigRegex pattern, Bytes window, size_t from) {
  const OnigUChar *start = (const OnigUChar *)window.bytes, *end = start + window.size;
  int64_t stack = ingot_min(BASE_STACK + STACK_PER_BYTE * (int64_t)window.size, INT_MAX);
  onig_set_match_stack_limit_size_of_match_param(tokenizer->limits, (unsigned)stack);
  for (int64_t retries = FREE_RETRIES;;) {
    onig_set_retry_limit_in_match_of_match_param(tokenizer->limits, (unsigned long)retries);
    onig_set_retry_limit_in_search_of_match_param(tokenizer->limits, (unsigned long)retries);
    int status = onig_search_with_param(pattern, start, end, start + from, end, tokenizer->match, ONIG_OPTION_NONE,
                                        tokenizer->limits);
    if (!is_out_of_retries(status) || tokenizer->retries_left <= retries) return status;
    retries = ingot_min(4 * retries, tokenizer->retries_left);
    tokenizer->retries_left -= retries;
  }
}

/* The start of the character that holds a byte. */
static size_t character_at(Bytes text, size_t at) {
  while (at < text.size && (text.bytes[at] & 0xC0) == 0x80)
    at--;
  return at;
}

bool ingot_find_match(Tokenizer *tokenizer, const char *name, OnigRegex pattern, Bytes text, size_t from, Span *match) {
  size_t first = from > BYTES_BEHIND ? character_at(text, from - BYTES_BEHIND) : 0;
  size_t last = text.size - from > BYTES_AHEAD ? character_at(text, from + BYTES_AHEAD) : text.size;
  int status = search(tokenizer, pattern, (Bytes){text.bytes + first, last - first}, from - first);
  if (status == ONIGERR_MEMORY) ingot_exhaust(&tokenizer->context, name);
  if (is_out_of_retries(status) || status == ONIGERR_MATCH_STACK_LIMIT_OVER)
    ingot_fail(&tokenizer->context, "%s: a pattern of %s backtracks too much on it", name, tokenizer->path);
  if (status < ONIG_MISMATCH) {
    OnigUChar cause[ONIG_MAX_ERROR_MESSAGE_LEN];
    onig_error_code_to_str(cause, status, &(OnigErrorInfo){0});
    ingot_fail(&tokenizer->context, "%s: a pattern of %s failed on it: %s", name, tokenizer->path, cause);
  }
  bool found = status != ONIG_MISMATCH;
  size_t end = found ? first + (size_t)tokenizer->match->end[0] : last;
  if (last < text.size && end - from > PIECE_LIMIT)
    ingot_fail(&tokenizer->context, "%s: a pattern of %s leaves over 1 GiB of it in one piece", name, tokenizer->path);
  if (!found) return false;
  size_t begin = first + (size_t)tokenizer->match->beg[0]; /* \K in a look-behind can put it before `from` */
  *match = (Span){begin < from ? from : begin, end};
  return true;
}

void ingot_free_patterns(Tokenizer *tokenizer) {
  for (int i = 0; i < tokenizer->splitters.count; i++)
    onig_free(tokenizer->splitters.items[i].pattern);
  if (tokenizer->match) onig_region_free(tokenizer->match, true);
  if (tokenizer->limits) onig_free_match_param(tokenizer->limits);
}
