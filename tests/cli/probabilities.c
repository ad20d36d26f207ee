/* The probabilities that `ingot run` prints are the model's own, if it gives any. */
#include "cli/harness.h"

#define RUN "ingot run net.lua --engine reference --input x.csv "

static void write_classifier(const char *scores) {
  succeed("cat >net.lua <<'END'\nlocal nn, F = require 'ingot.nn', require 'ingot.functional'\n"
          "return nn.model { input = nn.float { 2 }, target = nn.int({}, { classes = { 'cat', 'dog' } }),\n"
          "  loss = function(y, t) return F.nll_loss(y, t) end, net = function(x) return %s end }\nEND",
          scores);
  write_text("x.csv", "a,b\n1,-1\n");
}

static void a_softmax_is_applied_once(void **state) {
  (void)state;
  const char *nets[] = {"x",
                        "nn.softmax()(x)",
                        "F.softmax(x, 1)",
                        "x:unsqueeze(2):softmax(1):transpose(1, 2):flatten(1)",
                        "x:log_softmax(1)",
                        "x:log_softmax(1):exp()",
                        "x:softmax(1):log()",
                        "x:softmax(1):clamp(1e-7, 1)",
                        "x:exp() / x:exp():sum(1, { keepdim = true })",
                        "(x:softmax(1) + (x + 1):softmax(1) + (x + 2):softmax(1)) / 3",
                        "F.stack({ x, x + 1, x + 2 }, 1):softmax(2):mean(1)",
                        "(2 * x):sigmoid()",
                        "(2 * x):sigmoid():log()",
                        "F.logsigmoid(2 * x)"};
  for (int i = 0; i < COUNT_OF(nets); i++) {
    write_classifier(nets[i]);
    assert_string_equal(succeed(RUN "--top 2"), "cat\t0.8808\tdog\t0.1192\n");
  }
}

static void sigmoids_are_not_made_to_add_up(void **state) {
  (void)state;
  write_classifier("(x + 1):sigmoid()");
  assert_string_equal(succeed(RUN "--top 2"), "cat\t0.8808\tdog\t0.5000\n");
  assert_string_equal(succeed(RUN "-o y.csv && cut -d, -f1,3 y.csv"), "class,dog\ncat,0.5\n");
}

static void logits_that_look_like_probabilities_are_still_logits(void **state) {
  (void)state;
  write_classifier("x");
  write_text("x.csv", "a,b\n1,0\n");
  assert_string_equal(succeed(RUN), "cat\t0.7311\n");
  write_classifier("(100 * x):softmax(1) * 2");
  assert_string_equal(succeed(RUN), "cat\t0.8808\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_softmax_is_applied_once),
      FOLDER_TEST(sigmoids_are_not_made_to_add_up),
      FOLDER_TEST(logits_that_look_like_probabilities_are_still_logits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
