/* The keys of a published config.json: each is honoured as transformers or timm does, or refused, or changes nothing.
 */
#include "cli/harness.h"

#include <jansson.h>

#define TINY SOURCE_DIR "/tests/oracle/published"

/* The output is the logits of the ids 1 to 4. */
static void run_language_model(const char *model, const char *options) {
  WRITE_INTS("ids.npy", "(1, 4)", 1, 2, 3, 4);
  Outcome outcome =
      shell("ingot run \"$SOURCE\"/models/%s.lua --weights '" TINY "/%s' --config config.json -D tokens=4 "
            "--engine reference --input ids.npy -o y.npy %s",
            model, model, options);
  assert_string_equal(outcome.errors, "");
  assert_int_equal(outcome.status, 0);
}

/* Writes config.json: that of a tiny model, with more keys. */
static void add_keys(const char *model, const char *keys) {
  write_text("keys", keys);
  succeed("(sed 's/}$/,/' '" TINY "/%s/config.json' && tr \\' '\"' <keys && echo '}') >config.json", model);
}

static void keys_are_honoured_as_in_transformers(void **state) {
  (void)state;
  json_t *cases = json_load_file(TINY "/configs.json", 0, NULL);
  assert_int_equal(json_array_size(cases), 8);
  for (size_t c = 0; c < json_array_size(cases); c++) {
    const json_t *one = json_array_get(cases, c);
    assert_int_equal(json_dump_file(json_object_get(one, "config"), "config.json", 0), 0);
    run_language_model(json_string_value(json_object_get(one, "model")), "");
    Array logits;
    assert_true(ingot_array_open(&logits, "y.npy", NULL));
    for (int i = 0; i < 8; i++)
      assert_close(ingot_array_value(&logits, 3 * logits.row.extent[1] + i),
                   json_real_value(json_array_get(json_object_get(one, "logits"), (size_t)i)));
    ingot_array_close(&logits);
  }
  json_decref(cases);
}

static void a_setting_goes_before_an_alias(void **state) {
  (void)state;
  add_keys("gpt2", "'n_ctx': 32");
  run_language_model("gpt2", "&& mv y.npy plain.npy");
  add_keys("gpt2", "'num_attention_heads': 2");
  run_language_model("gpt2", "-D n_head=3 && cmp y.npy plain.npy");
}

static void keys_that_are_not_implemented_are_refused_by_name(void **state) {
  (void)state;
  const char *cases[][3] = {
      {"llama", "'rope_scaling': {}, 'rope_parameters': {'rope_type': 'linear', 'factor': 4}",
       "'rope_type' is \"linear\""},
      {"llama", "'rope_scaling': {'type': 'dynamic', 'factor': 2}", "'type' is \"dynamic\""},
      {"llama", "'rope_parameters': {'full_attention': {'rope_theta': 5}}", "sets 'full_attention'"},
      {"llama", "'is_causal': false", "'is_causal' is false, but this script implements only true"},
      {"llama", "'model_type': 'mistral'", "'model_type' is \"mistral\""},
      {"llama", "'sliding_window': 8", "needs -D context=8 or less"},
      {"llama", "'layer_types': ['full_attention', 'sliding_attention']", "'layer_types' is \"sliding_attention\""},
      {"llama", "'per_layer_config': {'0': {'rms_norm_eps': 1}}", "sets 'per_layer_config'"},
      {"llama", "'quantization_config': {'quant_method': 'fp8'}", "sets 'quantization_config'"},
      {"llama", "'mlp_bias': 0", "'mlp_bias' must be a boolean, not 0"},
      {"llama", "'rms_norm_eps': NaN", "'rms_norm_eps' must be a number"},
      {"gpt2", "'transformers_weights': 'other.safetensors'", "'transformers_weights' is \"other.safetensors\""},
      {"gpt2", "'is_causal': false", "'is_causal' is false"},
      {"gpt2", "'auto_map': {'AutoModelForCausalLM': 'mine.Model'}", "sets 'auto_map'"},
      {"gpt2", "'activation_function': 'mish'", "'activation_function' is \"mish\""},
      {"resnet18", "'architecture': 'resnetblur18'", "'architecture' is \"resnetblur18\""},
      {"resnet18", "'model_args': {'act_layer': 'silu'}", "'act_layer' is \"silu\""},
      {"resnet18", "'model_args': {'avg_down': true}", "sets 'avg_down'"},
      {"resnet18", "'global_pool': 'max'", "'global_pool' is \"max\""}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    add_keys(cases[i][0], cases[i][1]);
    refuse(1, cases[i][2], "ingot check \"$SOURCE\"/models/%s.lua --config config.json", cases[i][0]);
  }
}

static void keys_that_change_nothing_load_and_unknown_ones_are_named(void **state) {
  (void)state;
  add_keys("llama", "'use_cache': true");
  run_language_model("llama", "&& mv y.npy plain.npy");
  add_keys("llama", "'max_length': 1000000000000000019884624838656, 'top_p': NaN, 'length_penalty': -Infinity, "
                    "'torch_dtype': 'bfloat16', 'quantization_config': null, 'transformers.js_config': {'a': 1e999}");
  run_language_model("llama", "&& cmp y.npy plain.npy");
  add_keys("llama", "'novelty': 1");
  Outcome outcome = shell("ingot check \"$SOURCE\"/models/llama.lua --config config.json");
  assert_int_equal(outcome.status, 0);
  assert_contains(outcome.errors, "mean nothing to this model: \"novelty\"");
}

static void numbers_are_read_as_python_writes_them(void **state) {
  (void)state;
  write_text("n.json", "[Infinity, -Infinity, NaN, -1e999, 100000000000000000000, 9007199254740993, 1e2,\n"
                       "{\"__float__\": \"Infinity\"}, \"a\\\" NaN \"]");
  write_text("m.lua", "local nn = require 'ingot.nn'\nlocal n = nn.read_json 'n.json'\nn[3] = tostring(n[3] ~= n[3])\n"
                      "error(table.concat(n, '|'))");
  refuse(1, "inf|-inf|true|-inf|1e+20|9007199254740993|100.0|inf|a\" NaN ", "ingot check m.lua");
  write_text("n.json", "[NaN,\nInfinite]");
  refuse(1, "n.json:2: invalid token", "ingot check m.lua");
}

static void resnet_takes_its_preprocessing_from_either_form_of_timms_file(void **state) {
  (void)state;
  const char *run = "ingot run \"$SOURCE\"/models/resnet18.lua --weights '" TINY "/resnet18' -D width=2 --batch 1 "
                    "--engine reference --input '" TINY "/resnet18/pixels.npy' --top 0";
  write_text("config.json", "{\"architecture\": \"resnet18\", \"num_classes\": 5, \"input_size\": [3, 40, 40],\n"
                            "\"mean\": [0.4, 0.5, 0.6], \"std\": [0.2, 0.3, 0.25], \"interpolation\": \"bilinear\"}");
  refuse(1, "not resized by bilinear interpolation", "%s --config config.json", run);
  assert_string_equal(succeed("%s --config config.json -D interpolation=bicubic", run), succeed("%s -D side=40", run));
}

static void tied_tensors_that_differ_are_refused_across_shards(void **state) {
  (void)state;
  write_text("m.lua", "local nn = require 'ingot.nn'\nlocal args = nn.args { keys = 'ab', value = 1.0 }\n"
                      "local net = { forward = function(self, x) return x * (self.a or self.b) end }\n"
                      "local weight = nn.parameter({ 5000 }, args.value)\n"
                      "for key in args.keys:gmatch '.' do net[key] = weight end\n"
                      "return nn.model { input = nn.float { 1 }, net = nn.module(net) }\n");
  write_text("model.safetensors.index.json", "{\"weight_map\": {\"a\": \"a\", \"b\": \"b\"}}");
  write_text("x.csv", "3\n");
  const char *save = "ingot build m.lua --engine reference -o c",
             *run = "ingot run m.lua --engine reference --weights . --input x.csv --top 0";
  succeed("%s -D keys=a -D value=2 --save a && %s -D keys=b -D value=2 --save b", save, save);
  assert_memory_equal(succeed("%s", run), "6", 1);
  succeed("%s -D keys=b -D value=2.5 --save b", save);
  refuse(1, "'a' and 'b' differ, but the model ties them", "%s", run);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(keys_are_honoured_as_in_transformers),
      FOLDER_TEST(a_setting_goes_before_an_alias),
      FOLDER_TEST(keys_that_are_not_implemented_are_refused_by_name),
      FOLDER_TEST(keys_that_change_nothing_load_and_unknown_ones_are_named),
      FOLDER_TEST(numbers_are_read_as_python_writes_them),
      FOLDER_TEST(resnet_takes_its_preprocessing_from_either_form_of_timms_file),
      FOLDER_TEST(tied_tensors_that_differ_are_refused_across_shards),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
