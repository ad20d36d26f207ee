/* The promises of the generated API, in one program that is built as the manual says and holds two models. */
#include "generated/case.h"

#include <stdlib.h>

/* Wide enough that kernels are split across a pool. */
#define WIDE "-D hidden=520 --batch 70"

static int build_program(void **state) {
  if (enter_folder(state)) return -1;
  succeed("ingot build " MODELS "/dense.lua " WIDE " -o out && ingot build " MODELS "/sequence.lua -o out");
  succeed("cc -O2 " PROGRAMS "/promises.c out/*.c -I out -lm -lpthread -o promises");
  return 0;
}

static void a_bad_label_is_a_status_and_updates_nothing(void **state) {
  (void)state;
  succeed("./promises labels");
}

static void a_bad_index_is_a_status_and_updates_nothing(void **state) {
  (void)state;
  succeed("./promises indices");
}

static void any_pool_gives_the_same_bits(void **state) {
  (void)state;
  succeed("./promises pools");
}

static void training_resumes_from_a_checkpoint_with_the_same_bits(void **state) {
  (void)state;
  succeed("./promises checkpoints");
}

static void a_bad_weights_file_names_its_cause_and_changes_nothing(void **state) {
  (void)state;
  WRITE_FLOATS("x.npy", "(1, 5)", 1, 2, 3, 4, 5);
  WRITE_INTS("y.npy", "(1,)", 0);
  succeed("for hidden in 520 8; do ingot train " MODELS "/dense.lua -D hidden=$hidden --engine reference --steps 0"
          " --input x.npy --target y.npy --save $hidden || exit 1; done");
  succeed(
      "head -c -1 520 >cut && head -c 40 520 >short && : >empty && LC_ALL=C sed 's/\"shape\":/\"shape\";/' 520 >broken"
      " && LC_ALL=C sed 's/4\\.weight/5.weight/' 520 >renamed");
  const struct {
    const char *file;
    ingot_status status;
    const char *words;
  } cases[] = {
      {"cut", INGOT_ERROR_FORMAT, "'4.weight'"},
      {"short", INGOT_ERROR_FORMAT, "header"},
      {"empty", INGOT_ERROR_FORMAT, "empty: "},
      {"broken", INGOT_ERROR_FORMAT, "header"},
      {"renamed", INGOT_ERROR_MISMATCH, "'5.weight'"},
      {"8", INGOT_ERROR_MISMATCH, "8: '0.bias' is [8] but the model needs [520]"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *printed = succeed("./promises %s", cases[i].file);
    assert_contains(printed, cases[i].words);
    assert_int_equal(strtol(printed, NULL, 10), cases[i].status);
  }
}

/* setarch turns off the randomised addresses that older sanitizers cannot live with, where that is allowed. */
static void threads_share_weights_under_thread_sanitizer(void **state) {
  (void)state;
  succeed("ingot build " MODELS "/dense.lua " WIDE " --inference --arch portable -o plain");
  succeed("cc -fsanitize=thread " PROGRAMS "/shared.c plain/*.c -I plain -lm -lpthread -o shared");
  succeed("if setarch -R true; then setarch -R ./shared; else ./shared; fi");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_label_is_a_status_and_updates_nothing),
      cmocka_unit_test(a_bad_index_is_a_status_and_updates_nothing),
      cmocka_unit_test(any_pool_gives_the_same_bits),
      cmocka_unit_test(training_resumes_from_a_checkpoint_with_the_same_bits),
      cmocka_unit_test(a_bad_weights_file_names_its_cause_and_changes_nothing),
      cmocka_unit_test(threads_share_weights_under_thread_sanitizer),
  };
  return cmocka_run_group_tests(tests, build_program, leave_folder);
}
