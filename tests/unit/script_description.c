/* What a script declares: its description, the names of its variables, its ports and its data. */
#define FOLDER BUILD_DIR "/script_description.files"
#include "unit/script.h"

#define NET(net) "return nn.model { batch = 4, input = nn.float { 3 }, net = " net " }"

static void append(char *text, size_t size, const char *separator, const char *word) {
  size_t length = strlen(text);
  snprintf(text + length, size - length, "%s%s", length ? separator : "", word);
}

/* The names in a region, in the order of their making, each with "=" before its aliases. */
static const char *names(Script *script, Region region) {
  static char text[1024];
  const Graph *graph = ingot_script_graph(script);
  text[0] = 0;
  for (int i = 0; i < graph->variables.count; i++) {
    const Variable *variable = graph->variables.items[i];
    if (variable->region != region) continue;
    append(text, sizeof text, " ", variable->name);
    for (int alias = 0; alias < variable->aliases.count; alias++)
      append(text, sizeof text, "=", variable->aliases.items[alias]);
  }
  return text;
}

static const char *ports(Script *script, const char *entry) {
  static char text[1024];
  const Trace *trace = trace_of(script, entry, 4);
  text[0] = 0;
  for (int i = 0; i < trace->inputs.count; i++)
    append(text, sizeof text, " ", trace->inputs.items[i].name);
  append(text, sizeof text, " ", "->");
  for (int i = 0; i < trace->outputs.count; i++)
    append(text, sizeof text, " ", trace->outputs.items[i].name);
  return text;
}

static void a_classifier_is_described_at_the_sizes_asked_for(void **state) {
  (void)state;
  ScriptOptions options = {.defines = (const char *[]){"hidden=16"}, .define_count = 1, .batch = 7};
  Script *script = open_file(SOURCE_DIR "/tests/workloads/mlp.lua", &options);
  const Description *model = ingot_script_description(script);
  const Entry *predict = entry_of(script, "predict");
  assert_string_equal(model->name, "mlp");
  assert_int_equal(model->batch, 7);
  assert_true(entry_of(script, "train_step") && !model->has_data && !predict->mixes_rows);
  assert_int_equal(predict->inputs.items[0].row.extent[0], 784);
  const Field *target = &predict->targets.items[0];
  assert_true(!target->key && target->type == TYPE_INT && target->row.rank == 0 && target->classes == 10);
  assert_int_equal(model->layers.count, 4);
  const LayerSummary *first = &model->layers.items[1];
  assert_string_equal(first->path, "net.0");
  assert_string_equal(first->layer, "linear");
  assert_true(first->depth == 1 && first->output.extent[0] == 7 && first->output.extent[1] == 16);
  assert_int_equal(first->parameters, 785 * 16);
  assert_int_equal(model->layers.items[0].parameters, 0);
  assert_string_equal(names(script, REGION_PARAMS), "0.weight 0.bias 2.weight 2.bias");
  ingot_script_close(script);
}

static const Node *unaliased(const Node *node) {
  return node->op == OP_ALIAS ? node->inputs[0] : node;
}

static void nodes_carry_the_line_and_layer_that_made_them(void **state) {
  (void)state;
  Script *script =
      open_text(NET("nn.sequential {\nnn.linear(2, { bias = false }),\nfunction(x)\nreturn x:exp()\nend }"), NULL);
  const Node *output = unaliased(trace_of(script, "predict", 4)->outputs.items[0].node);
  const Node *product = unaliased(output->inputs[0]);
  assert_true(output->op == OP_EXP && output->origin->line == 5);
  assert_string_equal(output->origin->path, "net.1");
  assert_true(product->op == OP_CONTRACT && product->origin->line == 3);
  assert_string_equal(product->origin->file, "m.lua");
  assert_string_equal(product->origin->layer, "linear");
  assert_true(product->inputs[0]->op == OP_INPUT && product->inputs[1]->op == OP_VARIABLE);
  ingot_script_close(script);
}

static void names_are_state_dict_keys_and_wrappers_add_no_level(void **state) {
  (void)state;
  Script *script = open_text(
      "local function fc(options) options = options or {} options.bias = false return nn.linear(3, options) end\n"
      "local first = fc()\n" NET("nn.module { blocks = { nn.residual(first), nn.frozen(nn.cast_params('bf16', fc())) },"
                                 "head = nn.sequential { F.relu, nn.fork { fc { weight = first.weight }, first } },"
                                 "scale = nn.parameter({ 3 }, 1), seen = nn.buffer({}), width = 3,"
                                 "forward = function(self, x) assert(self.absent == nil)\n"
                                 "for _, block in ipairs(self.blocks) do x = block(x) end\n"
                                 "return F.cat(self.head(x * self.scale), -1) end }"),
      NULL);
  assert_string_equal(names(script, REGION_PARAMS),
                      "blocks.0.weight=head.1.0.weight=head.1.1.weight blocks.1.weight scale seen");
  assert_false(find_variable(script, REGION_PARAMS, "seen")->parameter);
  const Description *model = ingot_script_description(script);
  int64_t count = 0;
  for (int i = 0; i < model->layers.count; i++)
    count += model->layers.items[i].parameters;
  assert_int_equal(count, 9 + 9 + 3);
  ingot_script_close(script);
}

static void what_is_frozen_or_unused_has_no_gradient_or_state(void **state) {
  (void)state;
  Script *script =
      open_text(NET("nn.module { a = nn.frozen(nn.linear(3)), b = nn.linear(3, { bias = false }),"
                    "idle = nn.parameter({ 2 }, 0), forward = function(self, x) return self.b(self.a(x)) end },"
                    "loss = nn.mse(), optimizer = nn.adam()"),
                NULL);
  assert_int_equal(trace_of(script, "step", 0)->updates.count, 4);
  assert_string_equal(names(script, REGION_TRAINER),
                      "seed step forward_calls learning_rate exp_avg.b.weight exp_avg_sq.b.weight");
  assert_string_equal(names(script, REGION_GRADIENTS), "denominator passes share gradient.b.weight");
  const Variable *weight = find_variable(script, REGION_PARAMS, "b.weight");
  assert_ptr_equal(find_variable(script, REGION_TRAINER, "exp_avg.b.weight")->like, weight);
  assert_ptr_equal(find_variable(script, REGION_GRADIENTS, "gradient.b.weight")->like, weight);
  ingot_script_close(script);
}

static void keyed_ports_are_sorted_by_key(void **state) {
  (void)state;
  Script *script =
      open_text("return nn.model { input = { z = nn.float { 2 }, a = nn.int {} },"
                "target = { gain = nn.float {}, action = nn.float { 2 } }, optimizer = nn.sgd(),"
                "net = function(x) return { value = x.a * 0.5, mean = x.z } end,"
                "loss = function(y, t) return (y.mean - t.action):sum(), { kl = t.gain:mean(), b = 1 } end }",
                NULL);
  assert_string_equal(ports(script, "predict"), "input.a input.z -> output.mean output.value");
  assert_string_equal(ports(script, "train_step"),
                      "input.a input.z target.action target.gain -> loss weight metric.b metric.kl");
  assert_string_equal(ports(script, "predict.evaluation"), "input.a input.z target.action target.gain -> loss weight "
                                                           "metric.b metric.kl output.mean output.value");
  assert_string_equal(entry_of(script, "train_step")->metrics.items[1], "kl");
  ingot_script_close(script);

  script = open_text(NET("nn.linear(2), loss = function(y) return y:sum() end, optimizer = nn.sgd()"), NULL);
  assert_string_equal(ports(script, "train_step"), "input -> loss weight");
  ingot_script_close(script);
}

static bool mixes_rows(const char *text, int64_t batch) {
  Script *script = open_text(text, &(ScriptOptions){.batch = batch});
  bool mixes = entry_of(script, "predict")->mixes_rows;
  ingot_script_close(script);
  return mixes;
}

static void rows_mix_if_they_meet_or_their_count_is_baked_in(void **state) {
  (void)state;
  assert_false(mixes_rows(NET("function(x) return x - x:mean(1, { keepdim = true }) end"), 0));
  assert_true(mixes_rows(NET("function(x) return x - x:mean(0) end"), 0));
  assert_true(mixes_rows(NET("function(x) return x - x:mean(0) end"), 1));
  assert_true(mixes_rows(NET("function(x) return x:reshape(4, 3) end"), 0));
}

static void a_column_that_meets_a_row_is_warned_of_once(void **state) {
  (void)state;
  Script *script = open_text(
      NET("nn.linear(1), target = nn.float {},\nloss = function(y, t) return ((y - t) ^ 2):mean() end"), NULL);
  trace_of(script, "predict.evaluation", 3);
  const Description *model = ingot_script_description(script);
  assert_int_equal(model->warnings.count, 1);
  assert_string_equal(model->warnings.items[0], "m.lua:3: loss (sub): [4, 1] and [4] broadcast to [4, 4]: if each row "
                                                "should meet only its own, use :squeeze(-1)");
  ingot_script_close(script);
}

static void every_file_read_is_a_dependency(void **state) {
  (void)state;
  write_file("sizes.json", "", "{\"widths\": [2, 5], \"act\": \"relu\", \"none\": null}");
  write_file("helper.lua", "\xEF\xBB\xBF#!/usr/bin/lua\n", "return require('ingot.nn').read_json 'sizes.json'");
  const char *text = "local sizes = require 'helper' assert(require 'helper' == sizes and sizes.none == nil)\n" NET(
      "nn.sequential { nn[sizes.act](), nn.linear(sizes.widths[2]) }");
  Script *script = open_file(write_file("2 my-net.lua", PRELUDE, text), NULL);
  const Description *model = ingot_script_description(script);
  assert_string_equal(model->name, "model_2_my_net");
  assert_int_equal(entry_of(script, "predict")->outputs.items[0].row.extent[0], 5);
  assert_int_equal(model->dependencies.count, 3);
  assert_string_equal(model->dependencies.items[0], FOLDER "/2 my-net.lua");
  assert_string_equal(model->dependencies.items[1], FOLDER "/helper.lua");
  assert_string_equal(model->dependencies.items[2], FOLDER "/sizes.json");
  ingot_script_close(script);
}

static void tables_are_visited_in_sorted_order(void **state) {
  (void)state;
  ingot_script_close(open_text("local t, keys = { 'x', 'y', zebra = 1, apple = 2, Mango = 3, [10] = 4 }, {}\n"
                               "for key in pairs(t) do keys[#keys + 1] = key end\n"
                               "for key in next, t do keys[#keys + 1] = key end\n"
                               "assert(table.concat(keys, ' ') == ('1 2 10 Mango apple zebra'):rep(2, ' '))\n"
                               "assert(tostring(t) == 'table: 1')\n" NET("nn.relu()"),
                               NULL));
}

static float first_datum(uint32_t seed, bool trace_first) {
  Script *script =
      open_text(NET("function(x) return x * math.random() end, loss = nn.cross_entropy(), data = function()"
                    "return { { math.random(), 2, 3 }, { 4, 5, 6 } }, { 2, 0 } end"),
                &(ScriptOptions){.seed = seed});
  if (trace_first) trace_of(script, "predict", 9);
  ScriptData data;
  assert_true(ingot_script_data(script, entry_of(script, "predict.evaluation"), &data, NULL));
  assert_int_equal(data.rows, 2);
  assert_close(((float *)data.arrays[0])[5], 6);
  assert_int_equal(((int32_t *)data.arrays[1])[0], 2);
  float value = ((float *)data.arrays[0])[0];
  ingot_script_close(script);
  return value;
}

static void data_follows_the_seed_and_nothing_else(void **state) {
  (void)state;
  assert_true(first_datum(1, false) == first_datum(1, true));
  assert_true(first_datum(1, false) != first_datum(2, false));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_classifier_is_described_at_the_sizes_asked_for),
      cmocka_unit_test(nodes_carry_the_line_and_layer_that_made_them),
      cmocka_unit_test(names_are_state_dict_keys_and_wrappers_add_no_level),
      cmocka_unit_test(what_is_frozen_or_unused_has_no_gradient_or_state),
      cmocka_unit_test(keyed_ports_are_sorted_by_key),
      cmocka_unit_test(rows_mix_if_they_meet_or_their_count_is_baked_in),
      cmocka_unit_test(a_column_that_meets_a_row_is_warned_of_once),
      cmocka_unit_test(every_file_read_is_a_dependency),
      cmocka_unit_test(tables_are_visited_in_sorted_order),
      cmocka_unit_test(data_follows_the_seed_and_nothing_else),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
