/* A bool tensor that Lua's and, or, not or if swallows is an error at its line; one that anything uses is not. */
#define FOLDER BUILD_DIR "/script_comparisons.files"
#include "unit/script.h"

#define UNUSED "nothing uses this comparison: Lua's and, or, not and if take every tensor as true"
#define UNREACHED "what follows this comparison's or is never reached: "

/* Opens a model whose net starts on line 3, then traces it for training. `top` is on line 2. */
static const char *outcome(const char *top, const char *body, const char *fields) {
  static ingot_error error;
  char text[2048];
  snprintf(text, sizeof text,
           "%s return nn.model { batch = 4, input = nn.float { 3 }, loss = nn.mse(), optimizer = nn.sgd {},"
           "net = nn.module { fc = nn.linear(3), forward = function(self, x) x = self.fc(x)\n%s\nend }, %s }",
           top, body, fields);
  error.message[0] = 0;
  Script *script = ingot_script_open(write_file("m.lua", PRELUDE, text), NULL, &error);
  if (script && entry_of(script, "train_step")) named_trace(script, "train_step", 4, &error);
  ingot_script_close(script);
  return error.message;
}

static void refused(const char *body, const char *place, const char *cause) {
  const char *message = outcome("", body, "");
  if (strncmp(message, place, strlen(place)) != 0 || !strstr(message, cause)) fail_msg("%s\ngave: %s", body, message);
}

static void accepted(const char *top, const char *body, const char *fields) {
  assert_string_equal(outcome(top, body, fields), "");
}

static void a_dropped_comparison_is_an_error_at_its_line(void **state) {
  (void)state;
  refused("return F.where(x:gt(1) and x:lt(3), 0, x)", "m.lua:3: net (gt): ", UNUSED);
  refused("local y = x\nif x:lt(0) then y = -x end\nreturn y", "m.lua:4: net (lt): ", UNUSED);
  refused("if not x:isnan():any() then x = -x end return x", "m.lua:3: net (any): ", UNUSED);
  refused("return x:gt(0) and x or -x", "m.lua:3: net (gt): ", UNUSED);
  refused("if x:gt(0) & F.lt(x, 1) then return x end", "m.lua:3: net (bitwise_and): ", UNUSED);
  refused("local a = x:lt(0)\nlocal b = x:gt(3)\nreturn F.where(a or b, 0, x)", "m.lua:4: net (gt): ", UNUSED);
  refused("if self.training and x:gt(0):all() then return -x end return x", "m.lua:3: net (all): ", UNUSED);
}

static void an_equal_comparison_does_not_hide_a_dropped_one(void **state) {
  (void)state;
  refused("local y = x * x:gt(1)\nreturn F.where(x:gt(1) and x:lt(3), 0, y)", "m.lua:4: net (gt): ", UNUSED);
  refused("return F.where(x:gt(1) and x:gt(1), 0, x)", "m.lua:3: net (gt): ", UNUSED);
  refused("local function big(v) return v:gt(1) end\nreturn x * (big(x) and big(-x))", "m.lua:3: net (gt): ", UNUSED);
}

static void a_comparison_before_or_is_an_error(void **state) {
  (void)state;
  refused("return F.where(x:lt(0) or x:gt(3), 0, x)", "m.lua:3: net (lt): ", UNREACHED);
  refused("return x * ((F.lt(x, (0))) -- and (\n or x:gt(3))", "m.lua:3: net (lt): ", UNREACHED);
  refused("local a, b = x:gt(0), x:lt(1)\nreturn x * ((a & b) or x:gt(3))", "m.lua:4: net (bitwise_and): ", UNREACHED);
  refused("local s = [[\n(]] .. '\\'('\nreturn x * (x:isnan() or x:isinf())", "m.lua:5: net (isnan): ", UNREACHED);
}

static void lua_may_choose_between_masks(void **state) {
  (void)state;
  accepted("", "return x * (self.training and x:gt(0) or x:lt(0))", "");
  accepted("", "return x * ((self.training and (x:gt(0) & x:lt(1))) or x:lt(0))", "");
  accepted("", "local mask\nreturn x * (mask or x:gt(0))", "");
  accepted("local function none(m) m:float() end", "return none(x:gt(0)) or x", "");
  accepted("", "return x * x:gt(0) -- x:gt(0) or 'x:gt(0) or'", "");
}

static void a_mask_may_serve_only_one_entry_point(void **state) {
  (void)state;
  const char *mask = "local mask = F.arange(3):gt(0)";
  accepted("", "local keep = x:gt(0)\nreturn self.training and x * keep or x", "");
  accepted("", "local keep = x:gt(0)\nreturn self.training and x or x * keep", "");
  accepted("", "local keep = x:gt(0)\nreturn x:size(0) == 1 and x * keep or x", "");
  accepted("local kept", "kept = x:gt(0) return x",
           "loss = function(y) return (nn.training() and y * kept or y):sum() end");
  accepted(mask, "return x", "optimizer = nn.optimizer { lr = 1, update = function(w, g) return w - g * mask end }");
  accepted(mask, "",
           "net = nn.module { w = nn.parameter(3, function() return mask:float() end),"
           "forward = function(self, x) return x * self.w end }");
}

static void any_use_by_the_library_counts(void **state) {
  (void)state;
  accepted("", "return x + F.zeros_like(x:gt(0)) + F.where(F.ones(3):gt(0), 1, 1)", "");
  accepted("", "local first = x:gt(0):chunk(3, 1) return x * first", "");
  accepted("", "return F.scaled_dot_product_attention(x, x, x, { attn_mask = F.eye(x:size(0)):gt(0) })", "");
  accepted("", "", "net = function(x) return x:gt(0) end, loss = function(y) return y:float():sum() end");
  accepted("", "", "net = nn.sequential { nn.linear(3), nn.checkpoint(function(x) return x * x:gt(0) end) }");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_dropped_comparison_is_an_error_at_its_line),
      cmocka_unit_test(an_equal_comparison_does_not_hide_a_dropped_one),
      cmocka_unit_test(a_comparison_before_or_is_an_error),
      cmocka_unit_test(lua_may_choose_between_masks),
      cmocka_unit_test(a_mask_may_serve_only_one_entry_point),
      cmocka_unit_test(any_use_by_the_library_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
