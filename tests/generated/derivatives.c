/* The generated functions that give derivatives to callers. */
#include "generated/case.h"

static int build_program(void **state) {
  if (enter_folder(state)) return -1;
  succeed("ingot build " MODELS "/smooth.lua -o out && ingot build " MODELS "/keyed.lua -o out");
  succeed("ingot build " MODELS "/phases.lua -o out");
  succeed("cc " STRICT " " PROGRAMS "/derivatives.c out/*.c -I out -lm -lpthread -o derivatives");
  return 0;
}

static void check(void **state) {
  succeed("./derivatives %s", (const char *)*state);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      {"the_passes_apart_and_a_step_make_a_train_step", check, NULL, NULL, "passes"},
      {"the_input_gradient_agrees_with_finite_differences", check, NULL, NULL, "input"},
      {"the_jacobian_agrees_with_finite_differences", check, NULL, NULL, "jacobian"},
      {"keyed_gradients_go_to_their_keys", check, NULL, NULL, "keyed"},
      {"each_pass_needs_only_its_own_arrays", check, NULL, NULL, "phases"},
  };
  return cmocka_run_group_tests(tests, build_program, leave_folder);
}
