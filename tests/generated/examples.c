/* The programs in models/ that are built on generated code. */
#include "generated/case.h"

#include <stdlib.h>
#include <string.h>

static const char *run_example(const char *program, const char *script) {
  succeed("ingot build \"$SOURCE/models/%s.lua\" -o out", script);
  return succeed("cc -O1 " STRICT " \"$SOURCE/models/%s.c\" out/*.c -I out -lm -lpthread && ./a.out", program);
}

static double number_after(const char *text, const char *words) {
  assert_contains(text, words);
  return strtod(strstr(text, words) + strlen(words), NULL);
}

static void the_game_learns_to_catch(void **state) {
  (void)state;
  const char *printed = run_example("game", "game");
  assert_true(number_after(printed, "round 1, 64% random moves: caught ") < 120);
  assert_true(number_after(printed, "round 5, 0% random moves: caught ") >= 180);
}

static void the_solver_reaches_its_goal_through_the_jacobian(void **state) {
  (void)state;
  const char *printed = run_example("solver", "surrogate");
  assert_true(number_after(printed, "step 0: the surrogate misses by ") > 0.3);
  assert_true(number_after(printed, "step 5: the surrogate misses by ") < 1e-4);
  assert_true(number_after(printed, "the real arm misses by ") < 0.05);
}

/* Doing nothing returns about -1200. */
static void soft_actor_critic_swings_the_pendulum_up(void **state) {
  (void)state;
  assert_true(number_after(run_example("pendulum", "sac"), "step 10000: mean return ") > -200);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_game_learns_to_catch),
      FOLDER_TEST(the_solver_reaches_its_goal_through_the_jacobian),
      FOLDER_TEST(soft_actor_critic_swings_the_pendulum_up),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
