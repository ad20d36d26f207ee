/* How often multinomial draws each index. */
#define FOLDER BUILD_DIR "/sampling.files"
#include "unit/script.h"

enum { DRAWS = 40000, KINDS = 5 };

static const float weights[KINDS] = {4, 0, 1, 2.5f, 0.5f};
static const double total = 8;

/* The two indices of each of DRAWS rows. */
static const int32_t *draw_pairs(const char *replacement) {
  static int32_t pairs[DRAWS * 2];
  char text[256];
  snprintf(text, sizeof text,
           "return nn.model { batch = 1, input = nn.float { %d }, net = function(x)\n"
           "return x:expand(%d, -1):multinomial(2, %s):reshape(1, -1) end }",
           KINDS, DRAWS, replacement);
  Session session = {.script = open_text(text, NULL)};
  call(&session, "predict", 1, (const void *[]){weights}, (void *[]){pairs});
  finish(&session);
  return pairs;
}

/* Within five standard deviations, which for a chance of 0 means never. */
static void expect_chance(const int32_t *pairs, int first, int second, double chance) {
  int count = 0;
  for (const int32_t *pair = pairs; pair < pairs + (ptrdiff_t)DRAWS * 2; pair += 2)
    count += pair[0] == first && pair[1] == second;
  if (fabs(count - DRAWS * chance) > 5 * sqrt(DRAWS * chance * (1 - chance)))
    fail_msg("%d then %d came %d times, not about %.0f", first, second, count, DRAWS * chance);
}

static void draws_with_replacement_are_independent_and_follow_the_weights(void **state) {
  (void)state;
  const int32_t *pairs = draw_pairs("true");
  for (int first = 0; first < KINDS; first++)
    for (int second = 0; second < KINDS; second++)
      expect_chance(pairs, first, second, weights[first] / total * weights[second] / total);
}

static void a_draw_without_replacement_follows_the_weights_that_are_left(void **state) {
  (void)state;
  const int32_t *pairs = draw_pairs("false");
  for (int first = 0; first < KINDS; first++)
    for (int second = 0; second < KINDS; second++)
      expect_chance(pairs, first, second,
                    first == second ? 0 : weights[first] / total * weights[second] / (total - weights[first]));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(draws_with_replacement_are_independent_and_follow_the_weights),
      cmocka_unit_test(a_draw_without_replacement_follows_the_weights_that_are_left),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
