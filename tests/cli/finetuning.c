/* nn.frozen, nn.lora and nn.checkpoint. */
#include "cli/harness.h"

#include <string.h>

#define LLAMA " \"$SOURCE\"/models/llama.lua -D vocab_size=256 -D hidden_size=36 -D intermediate_size=144 "

/* A figure that `ingot check` prints. */
static double figure(const char *report, const char *label) {
  const char *at = strstr(report, label);
  assert_non_null(at);
  double number = 0;
  for (at += strlen(label); *at == ' ' || *at == ',' || (*at >= '0' && *at <= '9'); at++)
    if (*at >= '0') number = 10 * number + (*at - '0');
  return number;
}

static bool has_tensor(const char *path, const char *name) {
  return shell("grep -qF '\"%s\"' %s", name, path).status == 0;
}

static void write_model(const char *net, const char *rest) {
  succeed(
      "cat >a.lua <<'END'\n"
      "local nn, F = require 'ingot.nn', require 'ingot.functional'\n"
      "local args = nn.args { on = true }\n"
      "local lora = args.on and nn.lora or function(layer) return layer end\n"
      "local checkpoint = args.on and nn.checkpoint or function(layer) return layer end\n"
      "%s\n"
      "return nn.model { batch = 4, net = net, loss = nn.mse(), optimizer = nn.sgd { lr = 0.1, momentum = 0.5 }, %s }\n"
      "END\n",
      net, rest);
  WRITE_FLOATS("x.npy", "(4, 2)", 1, 0, 0, 1, 1, 1, 0, 2);
  WRITE_FLOATS("y.npy", "(4, 2)", 1, -1, 0.5F, 2, 0, 1, -2, 0);
}

#define DATA " a.lua --input x.npy --target y.npy "

static double loss_with(const char *options) {
  return json_field(succeed("ingot eval" DATA "--json %s", options), 0, "loss");
}

static void an_adapter_starts_fresh_trains_alone_and_is_merged(void **state) {
  (void)state;
  write_model("local net = nn.frozen(nn.sequential { lora(nn.linear(5), { r = 2, lora_alpha = 6 }), nn.linear(2) })",
              "input = nn.float { 2 }");
  succeed("ingot build a.lua -D on=false --save base && ingot train" DATA
          "--weights base --steps 5 --log log --save merged --checkpoint apart");
  double before = loss_with("-D on=false --weights base"), after = loss_with("--weights apart");
  assert_close(json_field(read_text("log"), 0, "loss"), before);
  assert_true(after < 0.99 * before);
  assert_close(loss_with("-D on=false --weights merged"), after);
  assert_close(loss_with("--weights merged"), after);
  assert_true(has_tensor("apart", "0.lora_A.weight") && !has_tensor("merged", "0.lora_A.weight"));
  assert_true(has_tensor("apart", "trainer.momentum_buffer.0.lora_B.weight"));
  assert_false(has_tensor("apart", "trainer.momentum_buffer.0.weight") ||
               has_tensor("apart", "trainer.momentum_buffer.1.bias"));

  succeed("ingot train" DATA "--weights base --steps 2 --checkpoint half && ingot train" DATA
          "--weights base --steps 5 --checkpoint half --resume --save resumed && cmp merged resumed");
}

static void an_adapter_is_scaled_by_alpha_over_the_rank(void **state) {
  (void)state;
  write_text(
      "a.lua",
      "local nn = require 'ingot.nn'\n"
      "local function filled(shape, value) return { weight = nn.parameter(shape, value) } end\n"
      "return nn.model { input = nn.float { 1 }, net = nn.module { weight = nn.parameter({ 1, 1 }, 7),\n"
      "  lora_A = filled({ 2, 1 }, 3), lora_B = filled({ 1, 2 }, 5), forward = function(_, x) return x end } }\n");
  write_text("b.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { input = nn.float { 1 },\n"
                      "  net = nn.lora(nn.linear(1, { bias = false }), { r = 2, lora_alpha = 8 }) }\n");
  WRITE_FLOATS("x.npy", "(1,)", 1);
  assert_string_equal(succeed("ingot build a.lua --save w >report && ingot run b.lua --weights w --input x.npy"),
                      "127\n");
}

static void merging_is_right_for_tied_transposed_and_convolution_weights(void **state) {
  (void)state;
  write_model(
      "local embed = nn.embedding(3, 4)\n"
      "local net = lora(nn.module { embed = embed, conv = nn.conv1d(2, 3, { padding = 1 }), norm = nn.layer_norm(),\n"
      "  head = nn.linear(3, { weight = embed.weight }), last = { weight = nn.parameter({ 3, 2 }, 0.3) },\n"
      "  forward = function(self, x)\n"
      "    return self.head(self.norm(self.conv(self.embed(x)))):mean(1):matmul(self.last.weight) end }, { r = 2, "
      "lora_alpha = 1 })",
      "input = nn.int { 2 }");
  succeed("ingot train" DATA "--steps 5 --log log --save merged --checkpoint apart");
  assert_true(has_tensor("apart", "conv.lora_B.weight") && has_tensor("apart", "embed.lora_B.weight") &&
              has_tensor("apart", "last.lora_B.weight") && !has_tensor("apart", "norm.lora_B.weight"));
  assert_true(loss_with("--weights apart") < 0.99 * json_field(read_text("log"), 0, "loss"));
  assert_close(loss_with("-D on=false --weights merged"), loss_with("--weights apart"));
}

static void an_adapter_needs_a_matrix(void **state) {
  (void)state;
  write_model("local net = lora(nn.layer_norm())", "input = nn.float { 2 }");
  refuse(1, "the layer has no weight matrix to adapt", "ingot check a.lua");
  write_model("local net = lora(nn.sequential { nn.linear(2) }, { target_modules = { 'q' } })",
              "input = nn.float { 2 }");
  refuse(1, "no layer with a weight is named 'q'", "ingot check a.lua");
}

/* With dropout, running statistics, a tied weight, a tensor from outside, two results, nesting and a second derivative.
 */
static void a_checkpoint_changes_no_number(void **state) {
  (void)state;
  write_model("local shared, outside = nn.linear(2), nil\n"
              "local inner = checkpoint(nn.sequential { shared, nn.batch_norm1d(), nn.dropout(0.3), nn.tanh() })\n"
              "local net = nn.module { first = shared, side = nn.linear(2), smooth = checkpoint(nn.sequential { "
              "nn.linear(2), nn.tanh() }),\n"
              "  block = checkpoint(nn.module { inner = inner, forward = function(self, x, scale)\n"
              "    local y = self.inner(self.inner(x)) * outside\n"
              "    return y * scale, { y:sin() } end }),\n"
              "  forward = function(self, x)\n"
              "    outside = self.side(x)\n"
              "    local a, b = self.block(self.first(x), 0.5)\n"
              "    local h = (a + b[1]):requires_grad()\n"
              "    return h + F.grad(self.smooth(h), h) end }",
              "input = nn.float { 2 }");
  for (const char *const *engine = engines; *engine; engine++) {
    if (!strcmp(*engine, "native")) continue;
    succeed("for on in 0 1; do ingot train" DATA
            "--engine %s --steps 4 -D on=$on --log log$on --save w$on || exit; done",
            *engine);
    for (int step = 0; step < 4; step++)
      assert_close(json_field(read_text("log1"), step, "loss"), json_field(read_text("log0"), step, "loss"));
    assert_close(loss_with("--weights w1"), loss_with("--weights w0"));
  }
}

static void checkpoints_save_memory_and_frozen_layers_save_work(void **state) {
  (void)state;
  const char *check = "ingot check" LLAMA "-D num_hidden_layers=8 -D tokens=64 --arch avx2";
  const char *full = succeed("%s", check), *lean = succeed("%s -D checkpoint=true", check);
  /* Besides the arena, the trainer has two moments for each parameter. */
  double moments = 2 * figure(full, "llama_params");
  assert_true(figure(lean, "llama_trainer") - moments < 0.4 * (figure(full, "llama_trainer") - moments));
  assert_true(figure(lean, "train_step") < 1.34 * figure(full, "train_step"));

  const char *frozen = succeed("%s -D frozen=8", check);
  assert_true(figure(frozen, "train_step") < 1.1 * figure(frozen, "predict"));
  assert_true(figure(frozen, "llama_gradients") <= 320);
  assert_true(figure(frozen, "llama_trainer") < moments);
}

/* A plain contraction has the four axes of an image, and one in Winograd's algorithm starts with those of its planes.
 */
static void forward_convolutions_stay_direct_in_training_even_when_they_run_again(void **state) {
  (void)state;
  write_text("m.lua",
             "local nn = require 'ingot.nn'\n"
             "local function conv() return nn.conv2d(32, 3, { padding = 1 }) end\n"
             "return nn.model { batch = 2, input = nn.float { 32, 16, 16 }, loss = nn.mse(), optimizer = nn.sgd(),\n"
             "  net = nn.sequential { conv(), nn.checkpoint(nn.sequential { conv(), nn.relu() }) } }");
  const char *count =
      "INGOT_DUMP=winograd ingot check m.lua --arch avx2 --entries %s 2>&1 | grep -c '\\[%s.* contract'";
  assert_string_equal(succeed(count, "train_step", "2, 32, 16, 16"), "3\n");
  assert_string_equal(succeed(count, "train_step", "6, 6"), "3\n");
  assert_string_equal(succeed(count, "predict", "6, 6, 2,"), "2\n");
}

static void the_average_of_an_adapter_starts_as_that_adapter(void **state) {
  (void)state;
  write_model("local layer = nn.lora(nn.linear(2), { r = 1 })\n"
              "local net = nn.module { layer = layer, average = nn.ema(layer, 0.5), forward = function(self, x)\n"
              "  return self.layer(x) end }",
              "input = nn.float { 2 }");
  succeed("ingot build a.lua --arch portable --save base && ingot train" DATA
          "--weights base --steps 0 --checkpoint c");
  float first[2] = {0}, second[2] = {0};
  const ingot_tensor tensors[] = {
      {"layer.lora_A.weight", 0, INGOT_F32, .rank = 2, .shape = {1, 2}, .stride = {2, 1}},
      {"average.lora_A.weight", 0, INGOT_F32, .rank = 2, .shape = {1, 2}, .stride = {2, 1}}};
  const ingot_section sections[] = {{{tensors, 1}, first, ""}, {{tensors + 1, 1}, second, ""}};
  assert_int_equal(ingot_load_file("c", sections, 2, &(ingot_load_options){.partial = 1}, NULL), INGOT_OK);
  assert_true(first[0] != 0 && first[0] == second[0] && first[1] == second[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(an_adapter_starts_fresh_trains_alone_and_is_merged),
      FOLDER_TEST(an_adapter_is_scaled_by_alpha_over_the_rank),
      FOLDER_TEST(merging_is_right_for_tied_transposed_and_convolution_weights),
      FOLDER_TEST(an_adapter_needs_a_matrix),
      FOLDER_TEST(a_checkpoint_changes_no_number),
      FOLDER_TEST(checkpoints_save_memory_and_frozen_layers_save_work),
      FOLDER_TEST(forward_convolutions_stay_direct_in_training_even_when_they_run_again),
      FOLDER_TEST(the_average_of_an_adapter_starts_as_that_adapter),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
