/* What the entry points compute, on cases small enough to work out by hand. */
#define FOLDER BUILD_DIR "/script_traces.files"
#include "unit/script.h"

/* y = w * x, from w = 1, with a mean squared error: the gradient is the mean of 2 * (w * x - t) * x. */
#define LINE(fields)                                                                                                   \
  "return nn.model { batch = 2, input = nn.float {}, loss = nn.mse(), optimizer = nn.sgd { lr = 0.1 },"                \
  "net = nn.module { w = nn.parameter({}, 1), forward = function(self, x) return self.w * x end }, " fields " }"

static const float xs[] = {1, 2, 3}, zeros[64] = {0};

static float feed(Session *session, const char *entry, int first, int rows) {
  float loss, weight;
  call(session, entry, rows, (const void *[]){xs + first, zeros}, (void *[]){&loss, &weight});
  assert_close(weight, rows);
  return loss;
}

static float weight_of(Session *session) {
  return *floats(session, REGION_PARAMS, "w");
}

static void a_step_reports_the_loss_before_it_and_uses_the_run_time_rate(void **state) {
  (void)state;
  Session session = start(LINE("schedule = function(lr, step) return lr / (step + 1) end"), 0);
  assert_close(feed(&session, "train_step", 0, 2), 2.5);
  assert_close(weight_of(&session), 1 - 0.1 * 5);
  *floats(&session, REGION_TRAINER, "learning_rate") = 0.4F;
  feed(&session, "train_step", 0, 1);
  assert_close(weight_of(&session), 0.5 - 0.2 * 1);
  finish(&session);
}

static void uneven_shares_combine_as_one_batch(void **state) {
  (void)state;
  static const char *const scripts[] = {LINE(""), LINE("loss = function(y, t) return ((y - t) ^ 2):mean() end"),
                                        LINE("loss = nn.mse { reduction = 'sum' }")};
  for (int i = 0; i < COUNT_OF(scripts); i++) {
    Session session = start(scripts[i], 0);
    feed(&session, "accumulate", 0, 1);
    *floats(&session, REGION_GRADIENTS, "gradient.w") = *floats(&session, REGION_GRADIENTS, "denominator") = 0;
    feed(&session, "accumulate", 0, 2);
    feed(&session, "accumulate", 2, 1);
    call(&session, "step", 0, NULL, NULL);
    assert_close(weight_of(&session), 1 - 0.1 * 28 / (i == 2 ? 1 : 3));
    finish(&session);
  }
}

static void accumulation_updates_once_in_so_many_calls(void **state) {
  (void)state;
  Session session = start(LINE("accumulate = 2"), 0);
  double weight = 1;
  for (int update = 0; update < 2; update++) {
    feed(&session, "train_step", 0, 2);
    assert_close(weight_of(&session), weight);
    feed(&session, "train_step", 2, 1);
    weight *= 1 - 0.1 * 28 / 3;
    assert_close(weight_of(&session), weight);
  }
  finish(&session);
}

static void clipping_scales_only_a_gradient_over_the_limit(void **state) {
  (void)state;
  Session session = start(LINE("clip_grad_norm = 2"), 0);
  feed(&session, "train_step", 0, 2);
  assert_close(weight_of(&session), 1 - 0.1 * 2);
  feed(&session, "train_step", 0, 1);
  assert_close(weight_of(&session), 0.8 - 0.1 * 1.6);
  finish(&session);
}

static void only_training_keeps_a_buffers_update(void **state) {
  (void)state;
  Session session = start(LINE("net = nn.module { seen = nn.buffer({}, 10), forward = function(self, x)"
                               "self.seen:update(self.seen + x:sum()) return x * (self.training and 0 or 1) end }"),
                          0);
  float output[2];
  call(&session, "predict", 2, (const void *[]){xs}, (void *[]){output});
  assert_close(output[1], 2);
  assert_close(feed(&session, "train_step", 0, 2), 0);
  assert_close(*floats(&session, REGION_PARAMS, "seen"), 13);
  finish(&session);
}

/* The second of two random numbers that a layer draws, at each of two steps. */
static void draw(const char *other_layer, int32_t seed, float drawn[2]) {
  char text[1024];
  snprintf(text, sizeof text,
           LINE("net = nn.sequential { %s, function(x) return (F.rand(1) * 0 + F.rand(1)):expand(x:size(0)) end },"
                "loss = function(y, t) return y:mean() end"),
           other_layer);
  Session session = start(text, seed);
  for (int step = 0; step < 2; step++)
    drawn[step] = feed(&session, "train_step", 0, 2);
  finish(&session);
}

static void random_numbers_follow_the_seed_and_step_but_no_other_layer(void **state) {
  (void)state;
  float plain[2], beside_dropout[2], reseeded[2];
  draw("nn.relu()", 1, plain);
  draw("nn.dropout(0.5)", 1, beside_dropout);
  draw("nn.relu()", 2, reseeded);
  assert_memory_equal(plain, beside_dropout, sizeof plain);
  assert_true(plain[0] != plain[1] && plain[0] != reseeded[0]);
}

/* x is [[1, 2, 3], [4, 5, 6]]. */
static void expect(const char *expression, const double *expected, int count) {
  char text[1024];
  snprintf(text, sizeof text,
           "return nn.model { input = nn.float { 2, 3 }, net = function(x) x = x:squeeze(0):requires_grad()\n"
           "return (%s):float():reshape(1, %d) end }",
           expression, count);
  Session session = start(text, 0);
  float output[32];
  call(&session, "predict", 1, (const void *[]){(float[]){1, 2, 3, 4, 5, 6}}, (void *[]){output});
  for (int i = 0; i < count; i++)
    if (output[i] != expected[i] && !(fabs(output[i] - expected[i]) <= 1e-5))
      fail_msg("%s: element %d is %g, not %g", expression, i, output[i], expected[i]);
  finish(&session);
}

#define EXPECT(expression, ...) expect(expression, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static void scans_run_either_way_and_nest(void **state) {
  (void)state;
  EXPECT("x:cumsum(1)", 1, 3, 6, 4, 9, 15);
  EXPECT("select(2, F.scan(function(h, v) return h + v, h end, F.zeros(2), x, { dim = -1, reverse = true }))", 5, 3, 0,
         11, 6, 0);
  EXPECT("select(2, F.scan(function(h, row) return h, row:cumsum(0) end, {}, x))", 1, 3, 6, 4, 9, 15);
  EXPECT("F.scan(function(s) return { a = s.b, b = s.a + s.b } end, { a = 0, b = 1 }, nil, { length = 10 }).a", 55);
  EXPECT("select(2, F.scan(function(h) return h, F.rand {} end, 0, nil, { length = 4 })):var():gt(0)", 1);
}

static void gradients_are_tensors(void **state) {
  (void)state;
  EXPECT("F.grad(F.grad(x ^ 3, x), x)", 6, 12, 18, 24, 30, 36);
  EXPECT("F.grad(x * 2, { x }, { grad_outputs = F.tensor { 1, 0, 3 } })[1]", 2, 0, 6, 2, 0, 6);
  EXPECT("F.grad(x:detach(), x):sum()", 0);
  EXPECT("F.grad((F.maximum(x, 9):max(1)) + (x:clamp(nil, 2):max(1)), x)", 0, 1, 0, 0, 0, 0);
}

/* The gradient by `a`, summed over the rows of x. */
#define BY_A(locals, output) "(function() " locals " return F.grad(" output ", a):sum(0) end)()"

static void each_call_gives_a_tensor_with_its_own_gradient(void **state) {
  (void)state;
  EXPECT(BY_A("local a, b = x * 2, x * 2", "a * b"), 10, 14, 18);
  EXPECT(BY_A("local b, a = x * 2, x * 2", "a * b"), 10, 14, 18);
  EXPECT(BY_A("local a = x * x", "a + x:square() + x:norm() ^ 2"), 2, 2, 2);
  EXPECT(BY_A("local a = x:reshape(2, 3)", "a * x"), 5, 7, 9);
  EXPECT(BY_A("local a = x ^ 1", "a * x"), 5, 7, 9);
  EXPECT(BY_A("local a, b = x:detach(), x:detach()", "a * b"), 5, 7, 9);
  EXPECT(BY_A("local a = F.ones(2, 3)", "x * a + F.ones(2, 3)"), 5, 7, 9);
  EXPECT(BY_A("local a = x:chunk(2, 0)", "a * x:narrow(0, 0, 1)"), 1, 2, 3);
  EXPECT(BY_A("local a, b = F.grad(x * x, x), F.grad(x * x, x)", "a * b"), 10, 14, 18);
  EXPECT(BY_A("local a, b = table.unpack(nn.fork { nn.relu(), nn.relu() }(x))", "a * b"), 5, 7, 9);
  EXPECT(BY_A("local _, a = F.scan(function(h, v) return h, v end, 0, x)", "a * x"), 5, 7, 9);
  EXPECT("select(2, F.scan(function(h, v) return h, F.grad(v[1] * v[2], v[1]) end, 0, { x, x }))", 1, 2, 3, 4, 5, 6);
  EXPECT("F.grad(F.grad(x * 2, x), x):sum()", 0);
}

static void a_call_that_pytorch_skips_gives_the_same_tensor(void **state) {
  (void)state;
  EXPECT(BY_A("local a = x:contiguous():float()", "a * x"), 10, 14, 18);
  EXPECT(BY_A("local a = nn.sequential { nn.identity(), nn.dropout() }(x)", "a * x"), 10, 14, 18);
}

/* From w = 1 and x = 1, 2, with a target of 0. */
static void expect_step(const char *forward, double loss, double weight) {
  char text[1024];
  snprintf(text, sizeof text,
           LINE("net = nn.module { w = nn.parameter({}, 1), forward = function(self, x) x = x * self.w %s end }"),
           forward);
  Session session = start(text, 0);
  assert_close(feed(&session, "train_step", 0, 2), loss);
  assert_close(weight_of(&session), weight);
  finish(&session);
}

static void a_checkpoint_changes_no_gradient(void **state) {
  (void)state;
  /* Each net is 2 * w * x. */
  expect_step("return F.grad(nn.checkpoint(function(v) return v * x end)(x), x)", 10, -1);
  expect_step("return nn.checkpoint(function(v) return F.grad(v * v, x) end)(x)", 10, -1);
  expect_step("return nn.checkpoint(function(a, b) return F.grad(a * b, a) end)(x, x)", 10, -1);
  expect_step("return nn.checkpoint(function(v) local a, b = v * 2, v * 2 return F.grad(a * b, a) end)(x)", 10, -1);
  expect_step("local a return F.grad(nn.checkpoint(function(v) a = v * 1 return a * a end)(x), a)", 10, -1);
}

static void an_inputs_gradient_enters_a_checkpoint_that_captures_it(void **state) {
  (void)state;
  Session session = start(LINE("net = function(x) return nn.checkpoint(function(v) return v * x end)(x * 3) end"), 0);
  float output[2], gradient[2];
  call(&session, "backward", 2, (const void *[]){xs, (float[]){1, 1}}, (void *[]){output, gradient});
  assert_close(gradient[1], 12);
  finish(&session);
}

/* Each of 4096 elements of the state loses 0.01% in each of 100 steps, which is far less than half a 16-bit step. */
static void narrow_state_follows_changes_below_its_precision(void **state) {
  (void)state;
  static const struct {
    const char *type;
    double start;
  } cases[] = {{"bf16", 1}, {"bf16", -3}, {"f16", 1}, {"f16", -3}, {"f16", 0x1p-16}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    char text[1024];
    snprintf(text, sizeof text,
             LINE("net = nn.module { w = nn.parameter(4096, 0), forward = function(self, x) "
                  "return x * self.w:sum() end }, optimizer = nn.optimizer { lr = 0, "
                  "state = { v = { init = %.17g, dtype = '%s' } }, update = function(_, _, state) "
                  "local before = state.v state.v = before * 0.9999 return before end }"),
             cases[i].start, cases[i].type);
    Session session = start(text, 0);
    for (int step = 0; step <= 100; step++)
      feed(&session, "train_step", 0, 2);
    const float *kept = floats(&session, REGION_PARAMS, "w");
    double mean = 0;
    for (int element = 0; element < 4096; element++)
      mean += kept[element] / cases[i].start / 4096;
    assert_true(fabs(mean - pow(0.9999, 100)) < 1e-3); /* seven standard errors; rounding to nearest is 1e-2 off */
    finish(&session);
  }
}

static void spreads_and_norms_hold_where_squares_leave_the_range(void **state) {
  (void)state;
  EXPECT("(x * 1e25):std(1) / 1e25", 1, 1);
  EXPECT("(x * 1e-25):std(1) / 1e-25", 1, 1);
  EXPECT("(x * 1.5e19):var(1) / 2.25e38", 1, 1);
  EXPECT("(x * 1e25):norm() / 1e25 + (x * 1e-25):norm() / 1e-25", 2 * sqrt(91));
  EXPECT("(x * 1e15):norm(3) / 1e15", cbrt(441));
}

static void einsum_takes_diagonals_ellipses_and_many_operands(void **state) {
  (void)state;
  EXPECT("F.einsum('ij,kj', x, x)", 14, 32, 32, 77);
  EXPECT("F.einsum('ii', x:narrow(1, 1, 2))", 8);
  EXPECT("F.einsum('...j->j...', x)", 1, 4, 2, 5, 3, 6);
  EXPECT("F.einsum('ij, kj, k -> i', x, x, F.ones(2))", 46, 109);
}

static void types_promote_as_in_pytorch(void **state) {
  (void)state;
  EXPECT("F.arange(3) / 2", 0, 0.5, 1);
  EXPECT("(F.arange(3) - 2) // 2", -1, -1, 0);
  EXPECT("(F.arange(3) - 2) % 3", 1, 2, 0);
  EXPECT("(x:gt(1) + x:gt(2)):sum()", 5);
  EXPECT("(x:gt(1) & ~x:gt(4)):sum() * 0.5", 1.5);
  EXPECT("(x / 2 - 1):round()", 0, 0, 0, 1, 2, 2);
  EXPECT("(x:log() - math.huge):logsumexp(1)", -INFINITY, -INFINITY);
}

static void indexing_functions_move_the_right_elements(void **state) {
  (void)state;
  EXPECT("x:roll(1, 1)", 3, 1, 2, 6, 4, 5);
  EXPECT("x:select(0, 0):repeat_interleave(2)", 1, 1, 2, 2, 3, 3);
  EXPECT("x:scatter_add(1, F.tensor { { 2, 2 } }, x)", 1, 2, 6, 4, 5, 6);
  EXPECT("F.pad(x:select(0, 0), { 2, 1 }, { mode = 'circular' })", 2, 3, 1, 2, 3, 1);
  EXPECT("F.linspace(0, 1, 5)", 0, 0.25, 0.5, 0.75, 1);
  EXPECT("F.stack { x:norm(1), x:norm(math.huge), x:narrow(1, 2, 1):norm() ^ 2 / 45 }", 21, 6, 1);
}

/* Every key but the first is a NaN. */
#define MASKED_ATTENTION(length)                                                                                       \
  "F.scaled_dot_product_attention(F.ones(" length ", 1), (0.5 - F.arange(" length ")):sqrt():unsqueeze(1), "           \
  "F.arange(" length "):unsqueeze(1) + x:sum(), { attn_mask = F.arange(" length "):eq(0) }):mean()"

static void a_boolean_mask_hides_any_score_at_any_length(void **state) {
  (void)state;
  EXPECT(MASKED_ATTENTION("8"), 21);
  EXPECT(MASKED_ATTENTION("515"), 21);
}

static void linear_resizing_may_fill_the_largest_tensor(void **state) {
  (void)state;
  ingot_script_close(open_text("return nn.model { batch = 16, input = nn.float { 32, 512, 512 },"
                               "net = nn.upsample { scale_factor = 3, mode = 'bilinear' } }",
                               NULL));
}

static void small_powers_are_not_calls_of_pow(void **state) {
  (void)state;
  Script *script = open_text(LINE("net = function(x) return x ^ 2 + x ^ 3.0 + x ^ -1 + x ^ 0.5 + x ^ -0.5 end"), NULL);
  NodeList nodes = ingot_trace_nodes(ingot_script_graph(script), trace_of(script, "predict", 2));
  for (int i = 0; i < nodes.count; i++)
    assert_int_not_equal(nodes.items[i]->op, OP_POW);
  ingot_script_close(script);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_step_reports_the_loss_before_it_and_uses_the_run_time_rate),
      cmocka_unit_test(uneven_shares_combine_as_one_batch),
      cmocka_unit_test(accumulation_updates_once_in_so_many_calls),
      cmocka_unit_test(clipping_scales_only_a_gradient_over_the_limit),
      cmocka_unit_test(only_training_keeps_a_buffers_update),
      cmocka_unit_test(random_numbers_follow_the_seed_and_step_but_no_other_layer),
      cmocka_unit_test(scans_run_either_way_and_nest),
      cmocka_unit_test(gradients_are_tensors),
      cmocka_unit_test(each_call_gives_a_tensor_with_its_own_gradient),
      cmocka_unit_test(a_call_that_pytorch_skips_gives_the_same_tensor),
      cmocka_unit_test(a_checkpoint_changes_no_gradient),
      cmocka_unit_test(an_inputs_gradient_enters_a_checkpoint_that_captures_it),
      cmocka_unit_test(narrow_state_follows_changes_below_its_precision),
      cmocka_unit_test(spreads_and_norms_hold_where_squares_leave_the_range),
      cmocka_unit_test(einsum_takes_diagonals_ellipses_and_many_operands),
      cmocka_unit_test(types_promote_as_in_pytorch),
      cmocka_unit_test(indexing_functions_move_the_right_elements),
      cmocka_unit_test(a_boolean_mask_hides_any_score_at_any_length),
      cmocka_unit_test(linear_resizing_may_fill_the_largest_tensor),
      cmocka_unit_test(small_powers_are_not_calls_of_pow),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
