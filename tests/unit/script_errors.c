/* What a bad script is told: one line with the place and the cause. */
#define FOLDER BUILD_DIR "/script_errors.files"
#include "unit/script.h"

#define MODEL(fields) "return nn.model { batch = 4, input = nn.float { 3 }, " fields " }"
#define NET(net) MODEL("net = " net)
/* The body is on line 3, in the layer net.1, and x is [4, 3]. */
#define BODY(body) NET("nn.sequential { nn.relu(), function(x)\n" body "\nend }")

typedef struct {
  const char *script, *message; /* a message that ends in a space is only the start of one */
} Case;

static bool refuses(const Case *test, const ScriptOptions *options) {
  ingot_error error = {"no error"};
  Script *script = ingot_script_open(write_file("m.lua", PRELUDE, test->script), options, &error);
  ScriptData data;
  if (script && ingot_script_description(script)->has_data)
    ingot_script_data(script,
                      entry_of(script, "predict.evaluation") ? entry_of(script, "predict.evaluation")
                                                             : entry_of(script, "predict"),
                      &data, &error);
  else if (script && entry_of(script, "learn"))
    named_trace(script, "learn", 1, &error);
  else if (script && entry_of(script, "train_step"))
    named_trace(script, "train_step", 4, &error);
  ingot_script_close(script);
  size_t length = strlen(test->message);
  if (strncmp(error.message, test->message, length + (test->message[length - 1] != ' ')) == 0) return true;
  print_error("%s\n  gave: %s\n  not:  %s\n", test->script, error.message, test->message);
  return false;
}

static void expect_all(const Case *cases, int count, const ScriptOptions *options) {
  int wrong = 0;
  for (int i = 0; i < count; i++)
    wrong += !refuses(&cases[i], options);
  assert_int_equal(wrong, 0);
}

#define EXPECT(options, ...)                                                                                           \
  do {                                                                                                                 \
    static const Case cases[] = {__VA_ARGS__};                                                                         \
    expect_all(cases, COUNT_OF(cases), options);                                                                       \
  } while (0)

static void errors_name_the_line_the_layer_and_both_shapes(void **state) {
  (void)state;
  EXPECT(
      NULL, {BODY("return x + F.ones(4, 2)"), "m.lua:3: net.1 (add): cannot broadcast [4, 3] with [4, 2]"},
      {BODY("return x:matmul(x)"), "m.lua:3: net.1 (matmul): cannot multiply [4, 3] with [4, 3]"},
      {BODY("return x:reshape(5, -1)"), "m.lua:3: net.1 (reshape): cannot reshape [4, 3] to [5, -1]"},
      {BODY("return F.cat({ x, x:t() })"), "m.lua:3: net.1 (cat): cannot concatenate [4, 3] with [3, 4] along axis 0"},
      {NET("nn.sequential {\nnn.relu(),\nnn.residual(nn.linear(5)),\n}"),
       "m.lua:4: net.1 (add): cannot broadcast [4, 3] with [4, 5]"},
      {NET("nn.module { fc = nn.linear(5), forward = function(self, x)\nlocal y = self.fc(x)\nreturn self.fc(y) end }"),
       "m.lua:4: net.fc (linear): cannot apply a weight [5, 3] to [4, 5]"},
      {"local fc = nn.linear(5)\n" NET("nn.sequential { fc, fc }"),
       "m.lua:2: net.1 (linear): cannot apply a weight [5, 3] to [4, 5]"},
      {BODY("local t = nil\nreturn t.field"), "m.lua:4: net.1 (function): attempt to index a nil value (local 't')"},
      {BODY("error('two\\nlines')"), "m.lua:3: net.1 (function): two lines"},
      {BODY("pcall(function() return x:matmul(x) end)\nreturn x:size(2)"), "m.lua:4: net.1 (size): axis 2 is out "},
      {"\nerror({})", "m.lua:3: error was called with a table, not a message"},
      {"\nlocal = 3", "m.lua:3: <name> expected near '='"});
}

static void each_bad_permutation_has_its_own_error(void **state) {
  (void)state;
  EXPECT(NULL, {BODY("return x:permute(0)"), "m.lua:3: net.1 (permute): a permutation of [4, 3] needs 2 axes, not 1"},
         {BODY("return x:permute(0, 2)"),
          "m.lua:3: net.1 (permute): axis 2 is out of range for a tensor of rank 2 (axes go from -2 to 1)"},
         {BODY("return x:permute(1, -1)"), "m.lua:3: net.1 (permute): axis 1 is repeated"},
         {BODY("return x:sum():transpose(0, 1)"), "m.lua:3: net.1 (transpose): axis 1 is out of range "});
}

static void luas_traps_are_named_with_the_right_spelling(void **state) {
  (void)state;
  EXPECT(
      NULL,
      {BODY("return x > 0"), "m.lua:3: net.1 (function): < and > do not compare tensors: write x:gt(0) or x:lt(0)"},
      {BODY("return x >= x"), "m.lua:3: net.1 (function): <= and >= do not compare tensors: write x:ge(0) or x:le(0)"},
      {BODY("return F.where(x == 0, x, 1)"), "m.lua:3: net.1 (where): expected a tensor, got a boolean: Lua's == and "
                                             "~= do not compare elements, so write x:eq(0) or x:ne(0)"},
      {BODY("return x * (x == 0)"), "m.lua:3: net.1 (mul): expected a tensor, got a boolean: "},
      {BODY("return (x == 0):float()"), "m.lua:3: net.1 (function): got a boolean where a tensor, "},
      {BODY("return x == x:relu()"), "m.lua:3: net.1 (function): == and ~= do not compare tensors: write x:eq(y) "},
      {BODY("return x[0]"), "m.lua:3: net.1 (function): a tensor cannot be indexed with []: write x:select(axis, "},
      {BODY("x[0] = 1"), "m.lua:3: net.1 (function): a tensor cannot be changed in place: "},
      {BODY("return x.relu()"), "m.lua:3: net.1 (relu): a method is called with a colon: write x:relu(), not x.relu()"},
      {BODY("return x.reshape(4, 3)"), "m.lua:3: net.1 (reshape): a method is called with a colon: "},
      {BODY("return x.matmul(x)"), "m.lua:3: net.1 (matmul): expected a tensor, got nil: is an argument missing, or "
                                   "a method called with a dot for a colon?"},
      {BODY("return x:rleu()"), "m.lua:3: net.1 (function): a tensor has no method 'rleu' (did you mean 'relu'?)"},
      {BODY("return x:relu(x)"), "m.lua:3: net.1 (relu): takes 0 arguments but got 1"},
      {BODY("return F.relu(x, x)"), "m.lua:3: net.1 (relu): takes 1 argument but got 2"},
      {BODY("return nn.linear(2)(x)"), "m.lua:3: net.1 (nn.linear): a layer with parameters is made inside forward, "},
      {BODY("return x * scale"), "m.lua:3: net.1 (function): undefined global 'scale'"},
      {BODY("x:relu()"), "m.lua:2: net.1 (function): returned nothing: is a return missing?"},
      {NET("nn.module { fc = nn.linear(2), forward = function(self, x)\nreturn self:fc(x) end }"),
       "m.lua:3: net.fc (linear): got a layer as its first argument: call a child with a dot, as in self.fc(x), "},
      {NET("nn.module { rnn = nn.gru(2), head = nn.linear(2), forward = function(self, x)\n"
           "return self.head(self.rnn(x:unsqueeze(1))) end }"),
       "m.lua:3: net.head (linear): takes 1 argument but got 2: "},
      {NET("nn.sequential { nn.relu(), nil, nn.relu() }"),
       "m.lua:2: nn.sequential: the list of layers has a hole: item 2 is nil"},
      {NET("nn.module { blocks = { nn.relu(), nil, nn.relu() } }"),
       "m.lua:2: the list 'blocks' has a hole: item 2 is nil"},
      {"for _ in ipairs { 1, nil, 3 } do end", "m.lua:2: the list has a hole: item 2 is nil"},
      {NET("nn.sequential { nn.relu }"), "m.lua:2: nn.sequential: item 1 is nn.relu itself: call it "});
}

static void bad_arguments_are_refused_where_they_are_written(void **state) {
  (void)state;
  EXPECT(
      NULL, {"\nreturn nn.MSELoss()", "m.lua:3: nn has no 'MSELoss' (did you mean 'mse'?)"},
      {"\nreturn nn.l1_loss()", "m.lua:3: nn has no 'l1_loss' (did you mean 'l1'?)"},
      {"\nreturn nn.linear(3, { bais = false })", "m.lua:3: nn.linear: unknown option 'bais' (did you mean 'bias'?)"},
      {"nn.linaer(3)", "m.lua:2: nn has no 'linaer' (did you mean 'linear'?)"},
      {"nn.linear(392.5)", "m.lua:2: nn.linear: out_features must be a whole number, not 392.5"},
      {"nn.linear('12')", "m.lua:2: nn.linear: out_features must be a whole number, not \"12\""},
      {"nn.linear(0)", "m.lua:2: nn.linear: out_features must be at least 1, not 0"},
      {"nn.linear(784, 128)", "m.lua:2: nn.linear: takes only the output size: the input size is inferred"},
      {BODY("return x:reshape(4, 3, 1, 1, 1, 1, 1)"), "m.lua:3: net.1 (reshape): a tensor has at most 6 axes, not 7"},
      {BODY("return F.ones(1 << 30, 1 << 30)"), "m.lua:3: net.1 (ones): a tensor is too large: over 2^40 elements"},
      {BODY("return F.scan(function(h, item) return item end, 0.0, x)"),
       "m.lua:3: net.1 (scan): the state starts as float [], but a step makes it float [3]"},
      {BODY("return F.grad((x * 2):sin(), x * 2)"), "m.lua:3: net.1 (grad): the output was not computed from this "},
      {BODY("return F.scan(function(h) return F.grad(h * x, x) end, x, nil, { length = 2 })"),
       "m.lua:3: net.1 (grad): a gradient cannot follow a tensor from outside a scan through its steps: "});
}

#define MIXED "a row of the output may depend only on its own row of the input, but rows are mixed at "
#define MIXES(call) "m.lua:3: net.1 (" call "): " MIXED "m.lua:3, in net.1 (function)"

static void a_jacobian_needs_independent_rows(void **state) {
  (void)state;
  EXPECT(NULL, {BODY("return F.jacobian(x - x:mean(0), x)"), MIXES("jacobian")},
         {BODY("return F.jacobian(x:flip(0), x)"), MIXES("jacobian")},
         {BODY("return F.jacobian(F.pad(x, { 0, 0, 1, -1 }), x)"), MIXES("jacobian")},
         {BODY("return F.jacobian(x:reshape(3, 4):t(), x)"), MIXES("jacobian")},
         {BODY("return F.jacobian(x:cumsum(0), x)"), MIXES("jacobian")},
         {BODY("return F.hessian(x:sum(1) + x:sum(), x)"), MIXES("hessian")},
         {NET("nn.module { norm = nn.batch_norm1d(), forward = function(self, x)\n"
              "return F.jacobian(self.norm(x), x):sum(1) end }, loss = nn.mse(), optimizer = nn.sgd { lr = 1 }"),
          "m.lua:3: net (jacobian): " MIXED "m.lua:3, in net.norm (batch_norm1d)"});
}

static void a_jacobian_checks_its_arguments(void **state) {
  (void)state;
  EXPECT(NULL,
         {BODY("return F.jacobian(x:sum(), x)"), "m.lua:3: net.1 (jacobian): the output and the input must have the "
                                                 "same rows as their first axis, not [] and [4, 3]"},
         {BODY("return F.jacobian(x:t(), x)"), "m.lua:3: net.1 (jacobian): the output and the input must have "},
         {BODY("return F.jacobian(x:argmax(1), x)"), "m.lua:3: net.1 (jacobian): only floats have gradients, not ints"},
         {BODY("return F.jacobian(x)"), "m.lua:3: net.1 (jacobian): needs the tensor to differentiate with respect to"},
         {BODY("return F.jacobian((x * 2):sin(), x * 2)"), "m.lua:3: net.1 (jacobian): the output was not computed "},
         {BODY("return F.hessian(x:sum(1), x * 2)"), "m.lua:3: net.1 (hessian): the output was not computed "},
         {BODY("return F.hessian(x, x)"),
          "m.lua:3: net.1 (hessian): needs one number for each row, as [rows] or [rows, 1], not float [4, 3]"},
         {BODY("return F.scan(function(h) return F.jacobian(h * x, x):sum(1) end, x, nil, { length = 2 })"),
          "m.lua:3: net.1 (jacobian): a gradient cannot follow a tensor from outside a scan through its steps: "});
}

static void a_model_is_checked_as_a_whole(void **state) {
  (void)state;
  EXPECT(NULL, {"", "m.lua: the script must end with return nn.model { ... }, but returned nil"},
         {"\n" MODEL("net = nn.relu(), optimiser = 1"),
          "m.lua:3: nn.model: unknown option 'optimiser' (did you mean 'optimizer'?)"},
         {NET("nn.relu(), name = 'a*/b'"), "m.lua:2: nn.model: name must be a C identifier "},
         {NET("function(x) return x:sum(0) end"),
          "m.lua:2: net (function): an output must have the batch of 4 as its first axis, but is [3]"},
         {NET("function(x) return { int = x } end"),
          "m.lua:2: net (function): the output 'int' needs a name that is not a keyword of C or C++"},
         {NET("nn.relu(),\nloss = function(y, t) return y - t end"),
          "m.lua:3: loss (function): the loss must be a scalar, not [4, 3]: end with :mean()"},
         {"local fc = nn.linear(2)\n" BODY("return fc(x)"),
          "m.lua:4: net.1 (linear): the parameter made at m.lua:2 is not part of net: "},
         {"local first\n" NET("function(x) first = first or x return x + first:sum() end, loss = nn.mse(), "
                              "optimizer = nn.sgd(), batch = 5"),
          "m.lua: a tensor from an earlier call of the model is used again: "},
         {NET("nn.linear(2), loss = nn.mse(),\noptimizer = nn.optimizer { lr = 1, update = function() end }"),
          "m.lua:3: optimizer: update gave no weight"},
         {NET("nn.linear(2), loss = nn.mse(),\noptimizer = nn.sparse_adam()"),
          "m.lua:3: optimizer (sparse_adam): the gradient of 'bias' is dense: "},
         {NET("nn.relu(),\ndata = function() return { { 1, 2, 3 }, { 1, 2 } } end"),
          "m.lua:3: data: row 2 of the input has 2 numbers, but the model needs 3 for [3]"});
}

/* The optimizers are on line 3 and the body on line 4. */
#define STEP(optimizers, body)                                                                                         \
  "local a, b = nn.linear(2), nn.linear(2) local copy = nn.ema(a, 0.5)\n"                                              \
  "return nn.model { net = nn.module { a = a, b = b, copy = copy }, optimizers = { " optimizers " },\n"                \
  "steps = { learn = { input = nn.float { 2 }, run = function(x, all) local y = b(a(x)) " body " end } } }"
#define OPTIONS(options) STEP("one = nn.sgd { " options " }", "all.one:minimize(y:sum())")

static void an_optimizer_must_choose_some_parameters(void **state) {
  (void)state;
  EXPECT(NULL, {OPTIONS("params = 'c'"), "m.lua:3: optimizer.one (sgd): params: \"c\" matches none of "},
         {OPTIONS("params = '['"), "m.lua:3: optimizer.one (sgd): params: \"[\" is not a Lua pattern"},
         {OPTIONS("params = copy"), "m.lua:3: optimizer.one (sgd): params: the layer made at m.lua:2 matches none "},
         {OPTIONS("params = {}"), "m.lua:3: optimizer.one (sgd): params is an empty list"},
         {OPTIONS("params = a, groups = { { params = b } }"),
          "m.lua:3: optimizer.one (sgd): params: the layer made at m.lua:2 matches none of this optimizer's "},
         {OPTIONS("groups = { { lr = 1 } }"), "m.lua:3: nn.sgd: each group needs params, "},
         {OPTIONS("groups = { { params = a, clip_grad_norm = 1 } }"),
          "m.lua:3: nn.sgd: clip_grad_norm is for the whole optimizer, not for a group"});
}

static void a_step_must_use_its_optimizers_well(void **state) {
  (void)state;
  EXPECT(
      NULL,
      {STEP("one = nn.sgd(), two = nn.sgd()", "all.one:minimize(y:sum())"),
       "m.lua:3: optimizer.two (sgd): no step calls optimizers.two:minimize(loss)"},
      {STEP("one = nn.sgd { params = b }", "all.one:minimize(a(x):sum())"),
       "m.lua:4: learn (minimize): this loss depends on none of the parameters of the optimizer 'one'"},
      {STEP("one = nn.sgd()", "all.one:minimize(y)"), "m.lua:4: learn (minimize): the loss must be a scalar, "},
      {STEP("one = nn.sgd()", "nn.sgd():minimize(y:sum())"),
       "m.lua:4: learn (minimize): this optimizer is not one of the model's optimizers"},
      {STEP("one = nn.sgd()", "return y:sum()"), "m.lua:4: learn (function): metrics go in a table, "},
      {BODY("nn.sgd():minimize(x:sum())"), "m.lua:3: net.1 (minimize): only the run function of a step can minimize"},
      {NET("nn.relu(), functions = { predict = { input = nn.float { 1 }, run = nn.relu() } }"),
       "m.lua:2: two entries would be named 'predict': rename the function or step"});
}

static void a_define_must_name_an_argument_and_fit_its_type(void **state) {
  (void)state;
  ScriptOptions options = {.defines = (const char *[]){"hiden=1.5"}, .define_count = 1};
  EXPECT(&options,
         {"nn.args { hidden = 1 }\n" NET("nn.relu()"),
          "m.lua: -D hiden=1.5: the script has no argument 'hiden' (did you mean 'hidden'?)"},
         {"nn.args { hiden = 1 }", "m.lua:2: nn.args: -D hiden=1.5: hiden must be a whole number, like its default 1"},
         {"nn.args { hiden = true }", "m.lua:2: nn.args: -D hiden=1.5: hiden must be true or false, "});
}

static void errors_in_other_files_name_those_files(void **state) {
  (void)state;
  write_file("part.lua", "", "return function(x)\nreturn x:narrow(1, 2, 2)\nend");
  write_file("broken.lua", "", "\nreturn return");
  write_file("circle.lua", "", "require 'circle'");
  write_file("broken.json", "", "{\n\"a\": }");
  EXPECT(NULL, {NET("require 'part'"), "part.lua:2: net (narrow): cannot take 2 from index 2 along axis 1 of [4, 3]"},
         {"require 'broken'", "broken.lua:2: unexpected symbol near 'return'"},
         {"pcall(require, 'broken') require 'broken'", "broken.lua:2: unexpected symbol near 'return'"},
         {"require 'circle'", "circle.lua:1: the module 'circle' requires itself"},
         {"require 'absent'", "m.lua:2: cannot read " FOLDER "/absent.lua: No such file or directory"},
         {"nn.read_json 'broken.json'", "m.lua:2: nn.read_json: broken.json:2: "});
  ingot_error error;
  assert_null(ingot_script_open(FOLDER "/absent.lua", NULL, &error));
  assert_string_equal(error.message, FOLDER "/absent.lua: No such file or directory");
}

static void a_script_has_no_way_out_and_must_end(void **state) {
  (void)state;
  ScriptOptions options = {.instruction_limit = 1000000};
  EXPECT(&options, {"io.open 'x'", "m.lua:2: 'io' is not available to a model script"},
         {"os.time()", "m.lua:2: 'os' is not available to a model script"},
         {"load 'return 1'", "m.lua:2: 'load' is not available to a model script"},
         {"setmetatable({}, { __gc = print })", "m.lua:2: a model script cannot have __gc finalizers"},
         {"while true do end", "m.lua:2: the script has run for too long: is there an endless loop?"},
         {"while true do pcall(function() while true do end end) end", "m.lua:2: the script has run for too long: "},
         {"pcall(string.rep, 'x', 1 << 30)", "m.lua:2: the script needs more than its limit of 1024 MiB of memory"});
  EXPECT(NULL, {"local function f() return 1 + f() end f()", "m.lua:2: stack overflow: is there an endless recursion?"},
         {NET("nn.module { forward = function(self, x) return self(x) end }"),
          "m.lua:2: net (module): layers are nested more than 64 deep"});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(errors_name_the_line_the_layer_and_both_shapes),
      cmocka_unit_test(each_bad_permutation_has_its_own_error),
      cmocka_unit_test(luas_traps_are_named_with_the_right_spelling),
      cmocka_unit_test(bad_arguments_are_refused_where_they_are_written),
      cmocka_unit_test(a_jacobian_needs_independent_rows),
      cmocka_unit_test(a_jacobian_checks_its_arguments),
      cmocka_unit_test(a_model_is_checked_as_a_whole),
      cmocka_unit_test(an_optimizer_must_choose_some_parameters),
      cmocka_unit_test(a_step_must_use_its_optimizers_well),
      cmocka_unit_test(a_define_must_name_an_argument_and_fit_its_type),
      cmocka_unit_test(errors_in_other_files_name_those_files),
      cmocka_unit_test(a_script_has_no_way_out_and_must_end),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
