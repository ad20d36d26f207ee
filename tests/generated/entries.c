/* The generated functions of several functions and steps, what they refuse, and choosing among them. */
#include "generated/case.h"

#include <stdlib.h>

#define BUILD "ingot build --arch portable "

static int build_program(void **state) {
  if (enter_folder(state)) return -1;
  succeed(BUILD MODELS "/pair.lua -o out && " BUILD MODELS "/parts.lua -o out");
  succeed("cc " STRICT " " PROGRAMS "/entries.c out/*.c -I out -lm -lpthread -o entries");
  return 0;
}

static void check(void **state) {
  assert_string_equal(shell("./entries %s 2>&1 && echo passed", (const char *)*state).output, "passed\n");
}

static void each_entry_builds_alone_with_only_what_it_needs(void **state) {
  (void)state;
  need_programs("c++");
  static const char *const cases[][3] = {
      {"pair", "smooth", "smooth seed\n"},
      {"pair", "line_jacobian", "line_jacobian line_jacobians seed\n"},
      {"pair", "level_stream,root", "level_stream level_position level_reset level_warm_up seed trainer_init root\n"},
      {"parts", "train_step", "trainer_init train_step fit_statistics\n"},
      {"parts", "accumulate", "trainer_init zero_grad accumulate step fit_statistics\n"},
      {"parts", "backward,predict", "predict trainer_init zero_grad forward backward step fit_statistics\n"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    succeed(BUILD MODELS "/%s.lua --name m -o few --entries %s && cc " STRICT " -c few/m.c"
                         " && c++ -Wall -Wextra -pedantic -Werror -fsyntax-only -x c++ few/m.h",
            cases[i][0], cases[i][1]);
    assert_string_equal(succeed("sed -n 's/^[a-z_]* m_\\([a-z_]*\\)(.*/\\1/p' few/m.h"
                                " | grep -Ev '^(load|save|get_|set_|init)|_table$' | xargs"),
                        cases[i][2]);
  }
  refuse(2, "pair.lua has no entry 'seed'", BUILD MODELS "/pair.lua --entries line,seed");
  refuse(2, "the entry 'learn' trains", BUILD MODELS "/pair.lua --entries learn --inference");
}

static long trainer_bytes(const char *options) {
  return strtol(
      succeed("ingot check head.lua --arch portable %s | tr -d , | awk '/^head_trainer/ { print $2 }'", options), NULL,
      10);
}

static void a_train_step_alone_keeps_no_activations_of_a_frozen_body(void **state) {
  (void)state;
  write_text("head.lua", "local nn = require 'ingot.nn'\n"
                         "local args, body = nn.args { detach = false }, {}\n"
                         "for i = 1, 6 do body[i] = nn.sequential { nn.linear(64), nn.tanh() } end\n"
                         "local function pass(x) return args.detach and x:detach() or x end\n"
                         "return nn.model { batch = 64, input = nn.float { 64 }, loss = nn.mse(),\n"
                         "  net = nn.sequential { nn.frozen(nn.sequential(body)), pass, nn.linear(1) },\n"
                         "  optimizer = nn.sgd() }\n");
  long alone = trainer_bytes("--entries train_step");
  assert_int_equal(alone, trainer_bytes("--entries train_step -D detach=true"));
  assert_in_range(alone, 1, trainer_bytes("") / 2);
}

static void fast_math_and_big_endian_weights_do_not_compile(void **state) {
  (void)state;
  assert_contains(shell("cc -ffast-math -fsyntax-only out/pair.c").errors, "wrong numbers under fast math");
  assert_contains(shell("cc -ffinite-math-only -fsyntax-only out/pair.c").errors, "wrong numbers under fast math");
  succeed(BUILD MODELS "/pair.lua --embed -o embedded && cc -fsyntax-only embedded/pair_weights.c");
  Outcome outcome = shell("cc -U__BYTE_ORDER__ -D__BYTE_ORDER__=4321 -fsyntax-only embedded/pair_weights.c");
  assert_int_not_equal(outcome.status, 0);
  assert_contains(outcome.errors, "little-endian");
}

/* A project may exempt the model's file alone. */
static void statistics_refuse_a_nan_under_fast_math(void **state) {
  (void)state;
  need_programs("clang");
  succeed("clang -O2 -ffast-math -c out/ingot_statistics.c && cc " PROGRAMS "/entries.c ingot_statistics.o"
          " $(ls out/*.c | grep -v statistics) -I out -lm -lpthread -o fast && ./fast fit");
}

/* The model is wide enough to split its kernels across a pool. */
static void without_threads_the_pool_is_never_read(void **state) {
  (void)state;
  write_text("main.c", "#include \"dense.h\"\n#include <string.h>\n"
                       "static dense_params params; static dense_workspace work; static dense_trainer trainer;\n"
                       "static float x[70 * 5], y[70 * DENSE_OUTPUT_SIZE]; static int32_t labels[70];\n"
                       "int main(void) {\n"
                       "  dense_init(&params, 0);\n  dense_trainer_init(&trainer, 0);\n"
                       "  memset(&work.pool, 0x55, sizeof work.pool);\n  trainer.pool = work.pool;\n"
                       "  return dense_predict(&params, &work, x, y, 70) ||\n"
                       "         dense_train_step(&params, &trainer, x, labels, NULL);\n}\n");
  succeed(BUILD MODELS "/dense.lua -D hidden=520 --batch 70 --entries predict,train_step -o wide"
                       " && grep -q ingot_parallel wide/dense.c");
  succeed("cc " STRICT " -DINGOT_NO_THREADS main.c wide/*.c -I wide -lm && ./a.out");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      {"a_step_updates_with_each_optimizer_in_turn", check, NULL, NULL, "steps"},
      {"any_loss_that_is_not_finite_is_a_status_and_updates_nothing", check, NULL, NULL, "not_finite"},
      {"noise_follows_the_seed_and_the_row_but_not_the_calls", check, NULL, NULL, "noise"},
      {"a_streamed_sequence_draws_as_one_row", check, NULL, NULL, "sequences"},
      {"a_backward_pass_follows_only_its_own_forward_pass", check, NULL, NULL, "order"},
      {"the_gradients_of_a_mean_and_of_a_backward_pass_do_not_mix", check, NULL, NULL, "mixing"},
      {"a_null_member_of_an_input_gradient_is_skipped", check, NULL, NULL, "unwanted"},
      {"statistics_are_fitted_to_finite_rows", check, NULL, NULL, "fit"},
      {"weights_and_checkpoints_go_through_memory", check, NULL, NULL, "memory"},
      cmocka_unit_test(each_entry_builds_alone_with_only_what_it_needs),
      cmocka_unit_test(a_train_step_alone_keeps_no_activations_of_a_frozen_body),
      cmocka_unit_test(fast_math_and_big_endian_weights_do_not_compile),
      cmocka_unit_test(statistics_refuse_a_nan_under_fast_math),
      cmocka_unit_test(without_threads_the_pool_is_never_read),
  };
  return cmocka_run_group_tests(tests, build_program, leave_folder);
}
