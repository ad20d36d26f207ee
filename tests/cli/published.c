/* The scripts of the published models and `ingot generate`, on the tiny models of tests/oracle/published. */
#include "cli/harness.h"
#include "data/tokenizer.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TINY SOURCE_DIR "/tests/oracle/published"
#define LLAMA " \"$SOURCE\"/models/llama.lua --engine reference --weights llama "
#define GPT2 " \"$SOURCE\"/models/gpt2.lua --engine reference --weights gpt2 --tokenizer llama -D dropout=false "
#define RESNET " \"$SOURCE\"/models/resnet18.lua --weights resnet18 -D width=2 -D side=40 --batch 1 "
#define STORY " --input story.txt -D tokens=4 --no-shuffle --steps 3 --lr 0.01 "

static json_t *expected;

static void copy_models(void) {
  succeed("cp -r '" TINY "'/* .");
}

static const json_t *expected_for(const char *model, const char *key) {
  return json_object_get(json_object_get(expected, model), key);
}

static const char *prompt(void) {
  return json_string_value(json_object_get(expected, "prompt"));
}

static void assert_json_field(const char *text, const char *key, const json_t *value) {
  json_t *object = json_loads(text, JSON_ALLOW_NUL, NULL);
  if (!json_equal(json_object_get(object, key), value)) fail_msg("'%s' is wrong in %s", key, text);
  json_decref(object);
}

static void greedy_tokens_and_losses_are_those_of_transformers(void **state) {
  (void)state;
  copy_models();
  const char *names[] = {"llama", "gpt2"}, *models[] = {LLAMA, GPT2};
  for (int i = 0; i < 2; i++) {
    for (const char *const *engine = engines; *engine; engine++) {
      if (i && !strcmp(*engine, "native")) continue;
      const char *result =
          succeed("ingot generate %s --prompt '%s' --tokens 8 --json --engine %s", models[i], prompt(), *engine);
      assert_json_field(result, "ids", expected_for(names[i], "ids"));
      assert_json_field(result, "text", expected_for(names[i], "text"));
      assert_true(json_field(result, 0, "tokens_per_second") > 0);
    }
    for (int checkpoint = 0; checkpoint < 2; checkpoint++) {
      succeed("ingot train %s" STORY "--log log -D checkpoint=%d", models[i], checkpoint);
      for (int step = 0; step < 3; step++)
        assert_close(json_field(read_text("log"), step, "loss"),
                     json_real_value(json_array_get(expected_for(names[i], "losses"), (size_t)step)));
    }
  }
}

static void resnet_gives_the_logits_of_timm_and_takes_a_new_head(void **state) {
  (void)state;
  copy_models();
  double logits[5];
  for (size_t i = 0; i < 5; i++)
    logits[i] = json_real_value(json_array_get(expected_for("resnet18", "logits"), i));
  succeed("ingot run" RESNET "--input resnet18/pixels.npy --output y.npy");
  assert_npy("y.npy", "[1, 5]", logits);
  WRITE_INTS("label.npy", "(1,)", 2);
  Outcome trained = shell("ingot train" RESNET "-D num_classes=3 -D frozen=true --input resnet18/pixels.npy "
                          "--target label.npy --log log --save tuned");
  assert_int_equal(trained.status, 0);
  assert_contains(trained.errors,
                  "'fc.bias' is [5] but the model needs [3]; as load.optional allows, it starts untrained");
  assert_true(json_field(read_text("log"), 0, "loss") > 0);
  const char *run = "ingot run" RESNET "-D num_classes=3 --input resnet18/pixels.npy --top 0";
  refuse(1, "'fc.bias' is [5] but the model needs [3]", "%s", run);
  assert_string_equal(succeed("%s --weights tuned --seed 1", run), succeed("%s --weights tuned --seed 2", run));
}

/* The scale is 2 in the file; the head starts at 1, and one step takes it to 5. */
static void a_trained_head_is_loaded_again(void **state) {
  (void)state;
  write_text("net.lua", "local nn = require 'ingot.nn'\n"
                        "local args = nn.args { size = 1, scale = 1.0, key = 'optional' }\n"
                        "return nn.model { input = nn.float { 1 }, load = { [args.key] = { 'he*' } },\n"
                        "  loss = function(y) return -y:sum() end, optimizer = nn.sgd { lr = 2 }, net = nn.module {\n"
                        "    scale = nn.buffer({}, args.scale), head = nn.parameter({ args.size }, 1.0),\n"
                        "    forward = function(self, x) return x * self.scale * self.head end } }\n");
  write_text("x.csv", "1\n");
  succeed("ingot build net.lua -D size=2 -D scale=2 --save old --engine reference && "
          "ingot train net.lua --weights old --input x.csv --save new --engine reference");
  Outcome loaded = shell("ingot run net.lua --weights new --input x.csv --engine reference");
  assert_string_equal(loaded.output, "10\n");
  assert_string_equal(loaded.errors, "");
  const char *tune = "ingot train net.lua --weights old --input x.csv --checkpoint k --engine reference";
  assert_contains(shell("%s", tune).errors, "starts untrained");
  assert_string_equal(succeed("%s --resume --steps 2 2>errors >/dev/null && ! grep untrained errors", tune), "");
  assert_string_equal(succeed("ingot run net.lua --weights k --input x.csv --engine reference"), "18\n");
  Outcome ignored = shell("ingot run net.lua --weights new --input x.csv --engine reference -D key=ignore");
  assert_string_equal(ignored.output, "2\n");

  write_text("main.c",
             "#include \"net.h\"\n#include <stdio.h>\nstatic net_params params;\nstatic net_workspace work;\n"
             "int main(int count, char **paths) {\n  float x = 1, y;\n  net_init(&params, 0);\n"
             "  if (net_load(&params, paths[count - 1], NULL) || net_predict(&params, &work, &x, &y, 1)) return 1;\n"
             "  printf(\"%g \", y);\n}\n");
  assert_string_equal(
      succeed("ingot build net.lua --arch portable -o c >built && cc main.c c/*.c -I c -lm -lpthread && "
              "./a.out old && ./a.out new"),
      "2 10 ");
  assert_contains(read_text("c/net.h"), "net_trainer *trainer, const float *input, float *loss);");
  assert_string_equal(succeed("ingot build net.lua --arch portable --inference -o c >built && "
                              "cc main.c c/*.c -I c -lm -lpthread && ! ./a.out old && ./a.out new"),
                      "10 ");
  refuse(1, "old: 'head' is [2] but the model needs [1]", "ingot build net.lua --inference --weights old --embed");
}

static void batch_norm_joins_its_convolution_at_inference(void **state) {
  (void)state;
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 16, 8, 8 },\n"
                      "  net = nn.sequential { nn.conv2d(16, 3, { bias = false }), nn.batch_norm2d(), nn.relu() } }\n");
  assert_contains(shell("INGOT_DUMP=kernels ingot check a.lua --arch avx2").errors, "sum <1 mul <1 add relu");
}

static void generation_stops_at_the_end_token(void **state) {
  (void)state;
  copy_models();
  succeed("echo '{\"eos_token_id\": [999, %d]}' >llama/generation_config.json",
          (int)json_integer_value(json_array_get(expected_for("llama", "ids"), 0)));
  Outcome outcome = shell("ingot generate" LLAMA "--prompt '%s'", prompt());
  assert_memory_equal(outcome.output, prompt(), strlen(prompt()));
  assert_string_equal(outcome.output + strlen(prompt()), "\n");
  assert_contains(outcome.errors, "generated: 1 tokens");
  assert_json_field(succeed("ingot generate" LLAMA "--prompt '%s' --tokens 8 --ignore-eos --json", prompt()), "ids",
                    expected_for("llama", "ids"));
}

static void tuned_weights_end_a_text_as_their_configuration_did(void **state) {
  (void)state;
  copy_models();
  succeed("sed -i -e '/\"eos_token_id\"/d' -e '1s/{/{\"eos_token_id\": %d, \"limit\": Infinity,/' llama/config.json && "
          "rm -f llama/generation_config.json && mkdir tuned && ingot build" LLAMA "--save tuned/w",
          (int)json_integer_value(json_array_get(expected_for("llama", "ids"), 0)));
  assert_contains(shell("ingot generate" LLAMA "--prompt '%s'", prompt()).errors, "generated: 1 tokens");
  const char *generate = "ingot generate \"$SOURCE\"/models/llama.lua --weights tuned/w --tokens 3";
  assert_contains(shell("%s --tokenizer llama --prompt '%s'", generate, prompt()).errors, "generated: 1 tokens");
  succeed("cp llama/tokenizer.json tuned");
  assert_contains(shell("%s --prompt '%s'", generate, prompt()).errors, "generated: 1 tokens");
  succeed("echo '{\"eos_token_id\": 999, \"top_p\": NaN}' >llama/generation_config.json");
  assert_contains(shell("%s --tokenizer llama --prompt '%s'", generate, prompt()).errors, "generated: 3 tokens");
}

/* A model of bytes, whose logits are a function of the last byte and of all 256. */
static void write_byte_model(const char *logits) {
  write_text("bytes.lua", "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
                          "local logits = require 'logits'\n"
                          "return nn.model { input = nn.int { 4 }, stream = { axis = 1 }, net = nn.module {\n"
                          "  w = nn.parameter({}, 1.0), forward = function(self, x)\n"
                          "    return logits(x:unsqueeze(-1), F.arange(256)) * self.w end } }\n");
  write_text("logits.lua", logits);
  succeed("ingot build bytes.lua --save w --engine reference");
}

static void characters_are_written_whole_and_broken_ones_replaced(void **state) {
  (void)state;
  write_byte_model("return function(x, ids)\n"
                   "  local next = 0\n"
                   "  local bytes = { 97, 0xE2, 0x82, 0xAC, 0xF0, 0x9F, 122, 0xC3 }\n"
                   "  for i = 2, #bytes do next = next + x:eq(bytes[i - 1]):int() * bytes[i] end\n"
                   "  return ids:eq(next):float()\n"
                   "end\n");
  assert_string_equal(succeed("ingot generate bytes.lua --weights w --prompt a --tokens 7"), "a€\uFFFDz\uFFFD\n");
}

static void sampling_follows_temperature_top_k_top_p_and_the_seed(void **state) {
  (void)state;
  write_byte_model("return function(x, ids) -- a, b and c have probabilities 0.5, 0.3 and 0.2\n"
                   "  return (x * 0 + ids:eq(97) * 0.5 + ids:eq(98) * 0.3 + ids:eq(99) * 0.2):log()\n"
                   "end\n");
  const struct {
    const char *options;
    double shares[3];
  } cases[] = {{"", {1, 0, 0}},
               {"--temperature 1", {0.5, 0.3, 0.2}},
               {"--temperature 0.5", {25 / 38.0, 9 / 38.0, 4 / 38.0}},
               {"--top-k 2", {0.625, 0.375, 0}},
               {"--top-p 0.55", {0.625, 0.375, 0}},
               {"--top-p 0.55 --top-k 2", {1, 0, 0}},
               {"--top-p 0", {1, 0, 0}}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *text = succeed("ingot generate bytes.lua --weights w --prompt x --tokens 4000 %s", cases[i].options);
    for (int letter = 0; letter < 3; letter++) {
      double share = 0, wanted = cases[i].shares[letter];
      for (const char *at = text; *at; at++)
        share += *at == 'a' + letter;
      assert_true(fabs(share / 4000 - wanted) <= 4 * sqrt(wanted * (1 - wanted) / 4000));
    }
  }
  const char *line = "ingot generate bytes.lua --weights w --prompt x --temperature 1 --seed";
  assert_string_equal(succeed("%s 1", line), succeed("%s 1", line));
  assert_string_not_equal(succeed("%s 1", line), succeed("%s 2", line));
}

static void what_does_not_fit_is_refused_with_the_numbers(void **state) {
  (void)state;
  copy_models();
  refuse(1, "the prompt has 5 tokens, but the model's context holds 4",
         "ingot generate" LLAMA "-D context=4 --prompt '~~~~~'");
  refuse(1, "holds 32 tokens, so after the prompt's 5 it can generate 28, not 29",
         "ingot generate" LLAMA "--prompt '~~~~~' --tokens 29");
  assert_contains(shell("ingot generate" LLAMA "--prompt '~~~~~' --ignore-eos").errors, "generated: 28 tokens");
  refuse(1, "320 tokens, so they are not bytes; give --tokenizer",
         "ingot generate \"$SOURCE\"/models/gpt2.lua --weights gpt2 --prompt a");
  refuse(1, "--prompt:1: byte 1 is not UTF-8", "ingot generate" LLAMA "--prompt 'a\xFF'");
  refuse(2, "--prompt TEXT is missing", "ingot generate" LLAMA);
  write_text("huge.lua", "local nn = require 'ingot.nn'\n"
                         "local layers = {}\n"
                         "for i = 1, 512 do layers[i] = nn.linear(32768, { bias = false }) end\n"
                         "return nn.model { input = nn.float { 32768 }, net = nn.sequential(layers) }\n");
  refuse(1, "(2199023255552 for its parameters, ", "ingot bench huge.lua --mode predict --engine reference");
}

static void bad_shards_are_refused_by_name(void **state) {
  (void)state;
  copy_models();
  const char *index = "llama/model.safetensors.index.json";
  const char *cases[][2] = {
      {"{\"weight_map\": {\"a\": \"../gpt2/model.safetensors\"}}", "must be the name of a file beside the index"},
      {"{\"weight_map\": {\"a\": \"gone\"}}", "llama/gone: cannot open"},
      {"{\"weight_map\": {\"a\": \"model-1-of-2.safetensors\"}}", "index.json: the model needs 'model."},
      {"{\"metadata\": [{\"}\": 1}]}", "the index has no weight_map"},
      {"{\"metadata\": {", "expected a value"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_text(index, cases[i][0]);
    refuse(1, cases[i][1], "ingot generate" LLAMA "--prompt a");
  }
  succeed("rm %s", index);
  refuse(1, "llama: cannot open: it is a folder without model.safetensors", "ingot generate" LLAMA "--prompt a");
}

static void generated_c_loads_a_published_folder_and_merges_adapters(void **state) {
  (void)state;
  copy_models();
  succeed("ingot build \"$SOURCE\"/models/gpt2.lua --weights gpt2 -D tokens=2 -D lora=2 --batch 1 --inference --arch "
          "portable -o c");
  write_text("main.c", "#include \"gpt2.h\"\n"
                       "static gpt2_params params;\n"
                       "int main(void) {\n"
                       "  if (gpt2_load(&params, \"gpt2\", NULL)) return 1;\n"
                       "  float down[2 * 36];\n"
                       "  ingot_tensor_read(ingot_find_tensor(gpt2_params_table(), "
                       "\"transformer.h.1.attn.c_attn.lora_A.weight\"), &params, down);\n"
                       "  return down[0] == 0 || gpt2_save(&params, \"saved\", NULL);\n"
                       "}\n");
  succeed("cc -Wall -Wextra -Werror -I c main.c c/*.c -lm -lpthread && ./a.out");
  assert_json_field(
      succeed("ingot generate" GPT2 "--weights saved --config gpt2 --prompt '%s' --tokens 8 --json", prompt()), "ids",
      expected_for("gpt2", "ids"));
}

/* Opens the tiny tokenizer with some of its parts replaced. */
static Tokenizer *open_changed(json_t *parts, ingot_error *error) {
  json_t *document = json_load_file(TINY "/llama/tokenizer.json", 0, NULL);
  assert_int_equal(json_object_update(document, parts), 0);
  assert_int_equal(json_dump_file(document, "tokenizer.json", 0), 0);
  json_decref(document);
  return ingot_tokenizer_open("tokenizer.json", error);
}

static void token_ids_are_those_of_the_tokenizers_library(void **state) {
  (void)state;
  const json_t *cases = json_object_get(expected, "tokenizers"), *texts = json_object_get(expected, "texts");
  assert_int_equal(json_array_size(cases), 6);
  for (size_t c = 0; c < json_array_size(cases); c++) {
    Tokenizer *tokenizer = open_changed(json_object_get(json_array_get(cases, c), "parts"), NULL);
    assert_non_null(tokenizer);
    for (size_t t = 0; t < json_array_size(texts); t++) {
      const json_t *ids = json_array_get(json_object_get(json_array_get(cases, c), "ids"), t);
      const char *text = json_string_value(json_array_get(texts, t));
      Tokens tokens = {0};
      assert_true(ingot_tokenize(tokenizer, "text", (Bytes){text, strlen(text)}, &tokens, NULL));
      assert_int_equal(tokens.count, json_array_size(ids));
      for (size_t i = 0; i < tokens.count; i++) {
        assert_int_equal(tokens.ids[i], json_integer_value(json_array_get(ids, i)));
        if (c) continue; /* only the first keeps the text as it was */
        Bytes piece = ingot_token_bytes(tokenizer, tokens.ids[i]);
        assert_memory_equal(piece.bytes, text, piece.size);
        text += piece.size;
      }
      free(tokens.ids);
    }
    ingot_tokenizer_close(tokenizer);
  }
}

static void a_word_of_a_million_letters_is_merged(void **state) {
  (void)state;
  enum { SIZE = 1 << 20 };
  static char text[SIZE];
  for (int i = 0; i < SIZE; i++)
    text[i] = i < SIZE / 2 ? "at"[i % 2] : ' ';
  Tokenizer *tokenizer = ingot_tokenizer_open(TINY "/llama/tokenizer.json", NULL);
  Tokens tokens = {0};
  assert_true(ingot_tokenize(tokenizer, "text", (Bytes){text, SIZE}, &tokens, NULL));
  size_t size = 0;
  for (size_t i = 0; i < tokens.count; i++)
    size += ingot_token_bytes(tokenizer, tokens.ids[i]).size;
  assert_true(size == SIZE && tokens.count <= SIZE / 2);
  free(tokens.ids);
  ingot_tokenizer_close(tokenizer);
}

static void other_tokenizers_are_refused_by_name(void **state) {
  (void)state;
  const char *cases[][2] = {
      {"{\"model\": {\"type\": \"WordPiece\"}}", "the model 'WordPiece' is not supported"},
      {"{\"model\": {\"type\": \"BPE\", \"byte_fallback\": true}}", "the BPE option 'byte_fallback'"},
      {"{\"pre_tokenizer\": {\"type\": \"Metaspace\"}}", "the pre-tokenizer 'Metaspace'"},
      {"{\"pre_tokenizer\": null}", "'BPE without ByteLevel'"},
      {"{\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": \"NFC\"}]}}", "the normalizer 'NFC'"},
      {"{\"post_processor\": {\"type\": \"BertProcessing\"}}", "the post-processor 'BertProcessing'"},
      {"{\"added_tokens\": [{\"id\": 1, \"content\": \"a\", \"lstrip\": true}]}", "option 'lstrip'"},
      {"{\"added_tokens\": [{\"id\": -1, \"content\": \"a\"}]}", "each id must be a whole number"},
      {"{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": [\"a a\"]}}", "a merge needs the token 'aa'"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    ingot_error error;
    json_t *parts = json_loads(cases[i][0], 0, NULL);
    assert_null(open_changed(parts, &error));
    assert_contains(error.message, cases[i][1]);
    json_decref(parts);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(greedy_tokens_and_losses_are_those_of_transformers),
      FOLDER_TEST(resnet_gives_the_logits_of_timm_and_takes_a_new_head),
      FOLDER_TEST(a_trained_head_is_loaded_again),
      FOLDER_TEST(batch_norm_joins_its_convolution_at_inference),
      FOLDER_TEST(generation_stops_at_the_end_token),
      FOLDER_TEST(tuned_weights_end_a_text_as_their_configuration_did),
      FOLDER_TEST(characters_are_written_whole_and_broken_ones_replaced),
      FOLDER_TEST(sampling_follows_temperature_top_k_top_p_and_the_seed),
      FOLDER_TEST(what_does_not_fit_is_refused_with_the_numbers),
      FOLDER_TEST(bad_shards_are_refused_by_name),
      FOLDER_TEST(generated_c_loads_a_published_folder_and_merges_adapters),
      FOLDER_TEST(token_ids_are_those_of_the_tokenizers_library),
      FOLDER_TEST(a_word_of_a_million_letters_is_merged),
      FOLDER_TEST(other_tokenizers_are_refused_by_name),
  };
  expected = json_load_file(TINY "/expected.json", JSON_ALLOW_NUL, NULL);
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  json_decref(expected);
  return failures;
}
