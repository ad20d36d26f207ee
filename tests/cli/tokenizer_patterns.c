/* How the patterns of a tokenizer.json cut text, against what the tokenizers library made of tests/oracle/published. */
#include "cli/harness.h"
#include "data/tokenizer_state.h"

#include <stdlib.h>
#include <string.h>

static void add_word(json_t *vocabulary, const char *word) {
  char spelling[512] = "", *end = spelling;
  for (; *word; word++)
    end += ingot_spell_byte((unsigned char)*word, end);
  if (!json_object_get(vocabulary, spelling))
    json_object_set_new(vocabulary, spelling, json_integer((json_int_t)json_object_size(vocabulary)));
}

/* Each of `words` is one token when it stands alone. Any other piece is a token for each byte. */
static Tokenizer *open_split(const char *kind, const char *pattern, const json_t *words, ingot_error *error) {
  json_t *vocabulary = json_object();
  for (int byte = 1; byte < 256; byte++)
    add_word(vocabulary, (char[]){(char)byte, 0});
  for (size_t i = 0; i < json_array_size(words); i++)
    add_word(vocabulary, json_string_value(json_array_get(words, i)));
  json_t *split = json_pack("{ss ss s{ss}}", "type", "Split", "behavior", "Isolated", "pattern", kind, pattern);
  json_t *document =
      json_pack("{s{so s[] sb} s{ss s[o{ss sb}]}}", "model", "vocab", vocabulary, "merges", "ignore_merges", true,
                "pre_tokenizer", "type", "Sequence", "pretokenizers", split, "type", "ByteLevel", "use_regex", false);
  assert_int_equal(json_dump_file(document, "tokenizer.json", 0), 0);
  json_decref(document);
  return ingot_tokenizer_open("tokenizer.json", error);
}

static void assert_pieces(const char *kind, const char *pattern, const char *text, const json_t *pieces) {
  Tokenizer *tokenizer = open_split(kind, pattern, pieces, NULL);
  assert_non_null(tokenizer);
  Tokens tokens = {0};
  assert_true(ingot_tokenize(tokenizer, "text", (Bytes){text, strlen(text)}, &tokens, NULL));
  if (tokens.count != json_array_size(pieces)) fail_msg("'%s' gives other pieces", pattern);
  for (size_t i = 0; i < tokens.count; i++)
    assert_string_equal(ingot_token_bytes(tokenizer, tokens.ids[i]).bytes,
                        json_string_value(json_array_get(pieces, i)));
  free(tokens.ids);
  ingot_tokenizer_close(tokenizer);
}

static void patterns_cut_where_the_tokenizers_library_cuts(void **state) {
  (void)state;
  json_t *expected = json_load_file(SOURCE_DIR "/tests/oracle/published/patterns.json", 0, NULL);
  const json_t *cases = json_object_get(expected, "cases");
  assert_int_equal(json_array_size(cases), 20);
  for (size_t i = 0; i < json_array_size(cases); i++)
    assert_pieces("Regex", json_string_value(json_object_get(json_array_get(cases, i), "pattern")),
                  json_string_value(json_object_get(expected, "text")),
                  json_object_get(json_array_get(cases, i), "pieces"));
  json_decref(expected);
}

static void a_string_is_no_pattern(void **state) {
  (void)state;
  json_t *pieces = json_pack("[sss]", "a1b", "\\d.", "c2d");
  assert_pieces("String", "\\d.", "a1b\\d.c2d", pieces);
  json_decref(pieces);
}

static void a_match_that_starts_behind_the_last_repeats_no_text(void **state) {
  (void)state;
  json_t *pieces = json_pack("[sss]", "a", "a", "b");
  assert_pieces("Regex", "(?<=\\Ka)", "aab", pieces);
  json_decref(pieces);
}

static void a_bad_pattern_is_refused_with_its_cause(void **state) {
  (void)state;
  ingot_error error;
  assert_null(open_split("Regex", "\\p{Nope}", NULL, &error));
  assert_string_equal(error.message,
                      "tokenizer.json: cannot use a pattern (invalid character property name {Nope}): '\\p{Nope}'");
}

/* Whether a text of `run` letters and a mark, over and over, is within the limits. */
static bool encodes_runs(const char *pattern, size_t run, size_t size, ingot_error *error) {
  static char text[1 << 20];
  for (size_t i = 0; i < size; i++)
    text[i] = i % (run + 1) < run ? 'a' : '!';
  Tokenizer *tokenizer = open_split("Regex", pattern, NULL, NULL);
  assert_non_null(tokenizer);
  Tokens tokens = {0};
  bool encoded = ingot_tokenize(tokenizer, "text", (Bytes){text, size}, &tokens, error);
  if (encoded) assert_int_equal(tokens.count, size);
  free(tokens.ids);
  ingot_tokenizer_close(tokenizer);
  return encoded;
}

static void backtracking_is_limited_over_the_whole_text(void **state) {
  (void)state;
  ingot_error error;
  assert_true(encodes_runs("a*[bc]|a+", 1 << 20, 1 << 20, &error));
  assert_true(encodes_runs("(a|aa)+[bc]|!", 24, 25, &error));
  assert_false(encodes_runs("(a|aa)+[bc]|!", 24, 25000, &error));
  assert_string_equal(error.message, "text: a pattern of tokenizer.json backtracks too much on it");
  assert_false(
      encodes_runs("(a|b)(?:(?=\\g<1>)(|b)(|b)(|b)(|b)(|b)(|b)(|b)(|b)(|b)\\g<1>)*", 1 << 18, 1 << 18, &error));
  assert_contains(error.message, "backtracks too much");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(patterns_cut_where_the_tokenizers_library_cuts),
      FOLDER_TEST(a_string_is_no_pattern),
      FOLDER_TEST(a_match_that_starts_behind_the_last_repeats_no_text),
      FOLDER_TEST(a_bad_pattern_is_refused_with_its_cause),
      FOLDER_TEST(backtracking_is_limited_over_the_whole_text),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
