/* tokenizer.json, then encoding and decoding with it. The input is the file, a zero byte, and a text. */
#include "harness.h"

#include "data/tokenizer.h"

#include <stdlib.h>
#include <string.h>

static void check_text(Tokenizer *tokenizer, Bytes text) {
  Tokens tokens = {0};
  ingot_error error = {""};
  if (!ingot_tokenize(tokenizer, "text", text, &tokens, &error)) check_refusal(&error);
  for (size_t i = 0; i < tokens.count; i++) {
    REQUIRE(tokens.ids[i] >= 0 && tokens.ids[i] < ingot_tokenizer_size(tokenizer));
    Bytes token = ingot_token_bytes(tokenizer, tokens.ids[i]);
    REQUIRE(!token.size || ingot_character_size(token) <= 4);
    free(strndup(token.bytes, token.size));
  }
  free(tokens.ids);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  Input text = {bytes, size}, file = take_until(&text, 0);
  ingot_error error = {""};
  Tokenizer *tokenizer = ingot_tokenizer_open(scratch_file("tokenizer.json", file.bytes, file.size), &error);
  if (!tokenizer) {
    check_refusal(&error);
    return 0;
  }
  static const char usual[] = "abab a<s>b 12 \u00E9\n";
  check_text(tokenizer, (Bytes){(const char *)text.bytes, text.size});
  check_text(tokenizer, (Bytes){usual, sizeof usual - 1});
  REQUIRE(ingot_find_added_token(tokenizer, "<s>") < ingot_tokenizer_size(tokenizer));
  REQUIRE(!ingot_token_bytes(tokenizer, ingot_tokenizer_size(tokenizer)).size);
  ingot_tokenizer_close(tokenizer);
  return 0;
}
