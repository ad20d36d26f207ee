/* What would give another answer in pieces is refused at its line. */
#define FOLDER BUILD_DIR "/stream_refusals"
#include "unit/script.h"

static void assert_refused(const char *text, const char *place, const char *words) {
  ingot_error error;
  Script *script = ingot_script_open(write_file("m.lua", PRELUDE, text), NULL, &error);
  if (script) fail_msg("accepted: %s", text);
  if (strncmp(error.message, place, strlen(place)) != 0 || !strstr(error.message, words))
    fail_msg("%s\ngave: %s", text, error.message);
}

/* `x` is [batch, 16 steps, 4], `c` is the same with time last, and the expression is on line 4. */
static void assert_expression_refused(const char *layer, const char *expression, const char *words) {
  char text[1024];
  snprintf(text, sizeof text,
           "return nn.model { input = nn.float { 16, 4 }, stream = { axis = 1 }, net = nn.module { layer = %s,\n"
           "forward = function(self, x) local c, steps = x:transpose(1, 2), x:size(1)\n"
           "local y = %s\n"
           "return y:exp() end } }",
           layer, expression);
  assert_refused(text, "m.lua:4: ", words);
}

static void mixing_steps_is_refused(void **state) {
  (void)state;
  assert_expression_refused("nil", "x - x:mean(1, { keepdim = true })", "cannot stream: it reduces over time");
  assert_expression_refused("nil", "x:softmax(1)", "reduces over time");
  assert_expression_refused("nn.group_norm(2)", "self.layer(c)", "net.layer (group_norm): cannot stream");
  assert_expression_refused("nil", "x:flip(1)", "reverses time");
  assert_expression_refused("nil", "x:roll(1, 1)", "picks out some time steps");
  assert_expression_refused("nil", "x:select(1, -1)", "picks out some time steps");
  assert_expression_refused("nil", "x:matmul(c):matmul(x)", "mixes time steps");
  assert_expression_refused("nil", "x:argsort(1):float()", "mixes time steps");
  assert_expression_refused("nil", "x:reshape(-1, 4, steps)", "reshapes across time");
  assert_expression_refused("nil", "F.cat({ F.zeros(x:size(0), 1, 4), x }, 1):narrow(1, 0, steps)", "joins tensors");
  assert_expression_refused("nil", "x:gather(1, x:gt(0):int())", "cannot stream");
}

static void a_gradient_through_a_stand_in_is_refused(void **state) {
  (void)state;
  assert_expression_refused("nil", "F.grad(F.pad(c, { 2, 0 }, 'replicate'), c)", "a gradient through a mirrored pad");
  assert_expression_refused("nil", "F.grad(F.scaled_dot_product_attention(x, x, x, { is_causal = true }), x)",
                            "a gradient through attention");
}

static void noise_for_each_step_is_refused(void **state) {
  (void)state;
  assert_expression_refused("nil", "x + F.randn_like(x)", "cannot stream: it draws random numbers for each time step");
}

static void looking_ahead_names_the_latency_that_it_needs(void **state) {
  (void)state;
  assert_expression_refused("nn.conv1d(4, 3, { padding = 1 })", "self.layer(c)",
                            "net.layer (conv1d): cannot stream: it looks ahead in time; give the stream latency = 1,");
  assert_expression_refused("nn.conv1d(4, 3)", "self.layer(c)", "latency = 2,");
  assert_expression_refused("nn.conv_transpose1d(4, 3, { padding = 1 })", "self.layer(c)", "latency = 1,");
  assert_expression_refused("nil", "F.pad(c, { -1, 1 })", "latency = 1,");
  assert_expression_refused("nil", "F.pad(F.pad(c, { 0, -5 }), { 0, 5 })", "latency = 5,");
  assert_expression_refused("nn.max_pool1d(4)", "F.interpolate(self.layer(c), { scale_factor = 4 })", "latency = 3,");
  assert_refused("return nn.model { input = nn.float { 4, 16 }, stream = { axis = 2, latency = 2 },\n"
                 "net = nn.conv1d(1, 7, { padding = 3 }) }",
                 "m.lua:3: ", "latency = 3, not 2");
}

static void training_carries_only_a_plain_past(void **state) {
  (void)state;
  assert_refused("return nn.model { input = nn.float { 4, 16 }, stream = { axis = 2, latency = 3, carry = true }, "
                 "net = nn.conv1d(1, 7, { padding = 3 }) }",
                 "m.lua:2: ", "carry = true needs a net with one rate and no latency");
  assert_refused("return nn.model { input = nn.float { 1, 16 }, stream = { axis = 2, carry = true }, net = function(x) "
                 "return F.conv_transpose1d(x, F.ones(1, 1, 3)):narrow(2, 0, x:size(2)) end }",
                 "m.lua:2: ", "cannot carry a transposed convolution");
}

static void recurrences_and_attention_must_be_causal(void **state) {
  (void)state;
  assert_expression_refused("nn.gru(4, { bidirectional = true })", "self.layer(x)", "backwards in time");
  assert_expression_refused("nn.gru(4)", "x + select(2, self.layer(x)):transpose(0, 1)", "last state");
  assert_expression_refused(
      "nil", "select(2, F.scan(function(s, v) return s, (v:unsqueeze(1) * x):sum(2) end, 0, x, { dim = 1 }))",
      "reads the whole sequence");
  assert_expression_refused("nn.multihead_attention(2)", "self.layer(x)", "set is_causal = true");
  assert_expression_refused("nil", "F.scaled_dot_product_attention(x, x, x, { attn_mask = F.eye(steps) })", "no mask");
}

static void depending_on_the_length_is_refused(void **state) {
  (void)state;
  assert_expression_refused("nil", "c + F.arange(steps)", "use F.positions");
  assert_expression_refused("nn.parameter({ 99, 4 }, 1)", "x + self.layer:narrow(0, 0, steps)", "use F.positions");
  assert_expression_refused("nil", "x * math.min(steps, 20)", "depends on the number of time steps");
  assert_expression_refused("nil", "F.interpolate(c, { scale_factor = 0.5 })", "other than a whole factor");
  assert_expression_refused("nil", "x / steps", "depends on the number of time steps");
  assert_expression_refused("nil", "x * F.tensor { steps }", "depends on the number of time steps");
  assert_expression_refused("nil", "x * F.ones(steps):sum()", "reduces over time");
  assert_expression_refused("nil", "x * F.ones(steps, steps):sum()", "depends on the number of time steps");
  assert_expression_refused("nil", "x:narrow(1, 0, steps // 2)", "takes a share of the time steps");
  assert_expression_refused("nil", "x:reshape(x:size(0), 16, 4)", "a stream runs the net on any number of time steps");
}

static void an_output_needs_a_time_axis(void **state) {
  (void)state;
  assert_refused("return nn.model { input = nn.float { 4, 16 }, stream = { axis = 2 }, net = function(x)\n"
                 "return x:flatten(1) end }",
                 "m.lua:3: ", "an axis that is time and nothing else");
}

static void bad_declarations_are_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"true", "stream must be a table"},         {"{}", "needs the axis of time"},
      {"{ axis = 0 }", "axis 0 is the batch"},    {"{ axis = 3 }", "axis 3 is out of range"},
      {"{ axis = 1, capacity = 0 }", "capacity"}, {"{ axis = 1, capcity = 4 }", "capacity"},
      {"{ axis = 1, carry = 1 }", "carry"},       {"{ axis = 2 }", "'b' has not"},
      {"{ axis = 1, latency = -1 }", "latency"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    char text[512];
    snprintf(text, sizeof text,
             "return nn.model { input = { a = nn.float { 8, 4 }, b = nn.float { 8, 1 } }, stream = %s, "
             "net = function(x) return x.a * x.b end }",
             cases[i][0]);
    assert_refused(text, "m.lua:2: ", cases[i][1]);
  }
}

static void an_input_without_time_is_named(void **state) {
  (void)state;
  assert_refused("return nn.model { input = { gain = nn.float { 1 }, x = nn.float { 8, 1 } }, stream = { axis = 1 }, "
                 "net = function(given) return given.x * given.gain:unsqueeze(1) end }",
                 "m.lua:2: ", "'gain' has not; if it is one value for each call, declare it with { per_call = true }");
}

static void a_stream_is_described_by_its_steps(void **state) {
  (void)state;
  Script *script = open_text("return nn.model { batch = 2, input = nn.float { 3, 16 }, "
                             "stream = { axis = 2, capacity = 9 }, net = nn.conv1d(5, 2, { padding = 'causal' }) }",
                             NULL);
  const Entry *stream = entry_of(script, "stream");
  assert_int_equal(stream->inputs.items[0].time_axis, 1);
  assert_int_equal(stream->capacity, 0); /* it has no cache to fill */
  assert_true(ingot_shape_equal(&stream->inputs.items[0].row, &(Shape){1, {3}}));
  assert_true(ingot_shape_equal(&stream->outputs.items[0].row, &(Shape){1, {5}}));
  trace_of(script, "stream", 20);
  int variables = ingot_script_graph(script)->variables.count;
  const Trace *last = trace_of(script, "predict.last_step", 7);
  assert_true(ingot_shape_equal(&last->outputs.items[0].node->shape, &(Shape){2, {1, 5}}));
  assert_int_equal(ingot_script_graph(script)->variables.count, variables);
  ingot_script_close(script);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(mixing_steps_is_refused),
      cmocka_unit_test(a_gradient_through_a_stand_in_is_refused),
      cmocka_unit_test(noise_for_each_step_is_refused),
      cmocka_unit_test(looking_ahead_names_the_latency_that_it_needs),
      cmocka_unit_test(training_carries_only_a_plain_past),
      cmocka_unit_test(recurrences_and_attention_must_be_causal),
      cmocka_unit_test(depending_on_the_length_is_refused),
      cmocka_unit_test(an_output_needs_a_time_axis),
      cmocka_unit_test(an_input_without_time_is_named),
      cmocka_unit_test(bad_declarations_are_named),
      cmocka_unit_test(a_stream_is_described_by_its_steps),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
