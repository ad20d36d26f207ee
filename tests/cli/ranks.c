/* `ingot train` under mpirun, on this machine's shared memory and loopback alone. */
#include "cli/harness.h"

#include <stdlib.h>
#include <string.h>

#define BLOBS "\"$SOURCE/tests/cli/blobs.lua\""
#define TRAIN "ingot train " BLOBS " -D dropout=0"

/* Open MPI leaks, and its hardware probe would look for displays. */
#define MPIRUN                                                                                                         \
  "env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0 HWLOC_COMPONENTS=-gl"     \
  " timeout -k 5 60 mpirun --oversubscribe --bind-to none --stdin none --mca plm isolated --mca pml ob1"               \
  " --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo"                       \
  " --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0"

static void require_mpi(void) {
  if (shell("test -e \"$BUILD/ingot_mpi.so\" && command -v mpirun").status) skip_for_missing("Open MPI");
}

static void assert_same_numbers(const char *actual, const char *expected) {
  int count = 0;
  for (; *expected; count++) {
    char *next_actual = NULL, *next_expected = NULL;
    assert_close(strtod(actual, &next_actual), strtod(expected, &next_expected));
    actual = next_actual + strcspn(next_actual, "-0123456789");
    expected = next_expected + strcspn(next_expected, "-0123456789");
  }
  assert_string_equal(actual, "");
  assert_true(count > 2);
}

/* Compares every number of the logs "one.log" and "many.log", and what the weights "one" and "many" predict. */
static void assert_matches_one_process(void) {
  assert_same_numbers(read_text("many.log"), read_text("one.log"));
  const char *const run = "ingot run " BLOBS " --engine reference --weights %s";
  assert_same_numbers(succeed(run, "many"), succeed(run, "one"));
}

/* Batches of 8 and a last one of 2 give 3 ranks uneven shares and an empty one. */
static void two_and_three_ranks_match_one_process(void **state) {
  (void)state;
  require_mpi();
  const char *const options = "--epochs 2 --validation-split 0.18";
  succeed(TRAIN " %s --engine reference --log one.log --save one", options);
  for (int i = 0; engines[i]; i++) {
    const char *output = succeed(MPIRUN " -n %d " TRAIN " %s --engine %s --log many.log --save many", i == 1 ? 2 : 3,
                                 options, engines[i]);
    assert_int_equal(count_lines(output), 1);
    assert_matches_one_process();
  }
}

/* The last batch has 2 rows, so one of 3 ranks gets none. */
static void a_step_with_two_optimizers_matches_one_process(void **state) {
  (void)state;
  require_mpi();
  const char *const train = "ingot train houses.lua --input houses.csv --epochs 2";
  const char *const run = "ingot run houses.lua --entry price --input houses.csv --weights %s";
  succeed("cp \"$SOURCE\"/tests/cli/houses.* . && %s --log one.log --save one", train);
  succeed(MPIRUN " -n 3 %s --log many.log --save many", train);
  assert_same_numbers(read_text("many.log"), read_text("one.log"));
  assert_same_numbers(succeed(run, "many"), succeed(run, "one"));
}

static void accumulated_sums_resume_on_another_number_of_ranks(void **state) {
  (void)state;
  require_mpi();
  const char *const options = "-D accumulate=4 -D reduction=sum";
  succeed(TRAIN " %s --steps 20 --log one.log --save one", options);
  succeed(TRAIN " %s --steps 5 --log many.log --checkpoint c", options);
  succeed(MPIRUN " -n 3 " TRAIN " %s --steps 14 --log many.log --checkpoint c --resume", options);
  succeed(TRAIN " %s --steps 20 --log many.log --checkpoint c --resume --save many", options);
  assert_matches_one_process();
}

/* Runs 3 ranks until there is a log, does `action`, and goes on with 2. The ranks leave their ids in pid.RANK. */
static void assert_resumes_after(const char *options, const char *action) {
  Outcome outcome = shell(MPIRUN " -n 3 sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec " TRAIN
                                 " --steps 2000000000 --lr 1e-4 --checkpoint c --log many.log %s' &"
                                 "until test -s many.log || ! kill -0 $!; do sleep 0.01; done; %s; wait $!",
                          options, action);
  assert_true(outcome.status == 128 + 9 || outcome.status == 128 + 15);
  succeed("steps=$(($(wc -l <many.log) + 9)); " TRAIN " --steps $steps --lr 1e-4 --log one.log --save one && " MPIRUN
          " -n 2 " TRAIN " --steps $steps --checkpoint c --resume --log many.log --save many");
  assert_matches_one_process();
}

static void a_rank_that_dies_ends_the_job_which_resumes_on_fewer(void **state) {
  (void)state;
  require_mpi();
  assert_resumes_after("--checkpoint-every 1",
                       "until test -s c || ! kill -0 $!; do sleep 0.01; done; kill -9 $(cat pid.2)");
}

static void a_signal_to_one_rank_makes_the_leader_write_a_checkpoint(void **state) {
  (void)state;
  require_mpi();
  assert_resumes_after("--checkpoint-every 2000000000", "kill $(cat pid.1)");
}

static void a_failure_is_reported_once_and_a_disagreement_by_name(void **state) {
  (void)state;
  require_mpi();
  Outcome outcome = shell(MPIRUN " -n 3 " TRAIN " --weights absent");
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.errors, "absent: cannot open");
  assert_null(strstr(strstr(outcome.errors, "absent:") + 1, "absent:"));
  outcome = shell(MPIRUN " -n 1 " TRAIN " : -n 1 " TRAIN " -D rows=99");
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.errors, "rank 1: ");
  assert_contains(outcome.errors, "the number of rows differs from rank 0's");
}

/* With one mask for both ranks, each weight would get a gradient of 0 or 2, never 1. */
static void each_rank_has_its_own_dropout_mask(void **state) {
  (void)state;
  require_mpi();
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 2, input = nn.float { 1 }, optimizer = nn.sgd { lr = 64 },\n"
                      "  net = nn.sequential { nn.module { w = nn.parameter({ 64 }, 5.0),\n"
                      "    forward = function(self, x) return x * self.w end }, nn.dropout(0.5) },\n"
                      "  loss = function(y) return y:mean() end }\n");
  WRITE_FLOATS("x.npy", "(2,)", 1, 1);
  succeed(MPIRUN " -n 2 ingot train a.lua --input x.npy --save w");
  assert_string_equal(succeed("ingot run a.lua --input x.npy --weights w | tr , '\\n' | sort -u"), "3\n4\n5\n");
}

/* Of 3 ranks the last gets no row, since it could not take one. With a momentum of 1, the running statistics are those
 * of the leader's rows 1, 2 and 3. */
static void batch_norm_keeps_the_leader_s_running_statistics(void **state) {
  (void)state;
  require_mpi();
  write_text("a.lua", "local nn = require 'ingot.nn'\n"
                      "return nn.model { batch = 5, input = nn.float { 1 }, optimizer = nn.sgd { lr = 0 },\n"
                      "  net = nn.batch_norm1d { momentum = 1 }, loss = function(y) return y:mean() end }\n");
  WRITE_FLOATS("x.npy", "(5,)", 1, 2, 3, 10, 20);
  WRITE_FLOATS("v.npy", "(10,)", 7, 7, 7, 7, 7, 7, 7, 7, 7, 7);
  succeed(MPIRUN " -n 3 ingot train a.lua --input x.npy --no-shuffle --validation-input v.npy --log log --save w");
  succeed("ingot run a.lua --input x.npy --weights w --output y.npy");
  assert_npy("y.npy", "[5, 1]", (double[]){-1, 0, 1, 8, 18});
  assert_close(json_field(read_text("log"), 1, "validation_loss"), 5);
}

static void the_command_needs_no_mpi_until_mpirun_starts_it(void **state) {
  (void)state;
  succeed("cp \"$BUILD/ingot\" . && ! ldd ingot | grep libmpi && ./" TRAIN " --steps 1");
  refuse(1, "cannot train under mpirun without ingot_mpi.so", "OMPI_COMM_WORLD_SIZE=2 ./" TRAIN);
}

static void programs_can_add_up_their_flat_gradients(void **state) {
  (void)state;
  write_text("main.c",
             "#include \"blobs.h\"\n#include <stdio.h>\n"
             "static blobs_params params;\nstatic blobs_trainer trainer;\nstatic blobs_gradients gradients[2];\n"
             "int main(int apart, char **arguments) {\n"
             "  static float x[2][24] = {{1, 2, 3, -1, 0, 2}, {0, -2, 1, 4}}, flat[BLOBS_PARAM_COUNT];\n"
             "  static int32_t labels[2][8] = {{1, 2, -100, -100, -100}, {2, 1, 1}};\n"
             "  blobs_init(&params, 0);\n  blobs_trainer_init(&trainer, 0);\n"
             "  for (int i = 0; i < 2; i++)\n"
             "    blobs_accumulate(&params, &trainer, &gradients[apart > 1 ? i : 0], x[i], labels[i], NULL);\n"
             "  for (int i = 0; i < BLOBS_GRADIENT_COUNT; i++)\n"
             "    blobs_flat_gradients(&gradients[0])[i] += blobs_flat_gradients(&gradients[1])[i];\n"
             "  blobs_step(&params, &trainer, &gradients[0]);\n  blobs_get_params(&params, flat);\n"
             "  for (int i = 0; i < BLOBS_PARAM_COUNT; i++) printf(\"%.9g\\n\", flat[i]);\n}\n");
  succeed("sed s/nn.adam/nn.sgd/ " BLOBS " >blobs.lua && ingot build blobs.lua -D dropout=0 -o c --arch portable"
          " && cc main.c c/*.c -I c -lm -lpthread");
  assert_same_numbers(succeed("./a.out apart"), succeed("./a.out"));
}

static void a_layer_that_runs_again_on_an_input_waits_for_the_first_update(void **state) {
  (void)state;
  require_mpi();
  write_text("m.lua",
             "local nn = require 'ingot.nn'\n"
             "local g, d = nn.checkpoint(nn.sequential { nn.linear(4), nn.tanh(), nn.linear(2) }), nn.linear(1)\n"
             "return nn.model { batch = 4, net = nn.module { g = g, d = d },\n"
             "  optimizers = { d = nn.sgd { params = d, lr = 0.1 }, g = nn.sgd { params = g, lr = 0.1 } },\n"
             "  steps = { learn = { input = nn.float { 2 }, run = function(x, o)\n"
             "    local fake = g(x)\n"
             "    o.d:minimize((d(fake) - d(x)):tanh():mean())\n"
             "    o.g:minimize(-d(fake):mean()) end } } }");
  write_text("x.csv", "1,2\n-1,0\n0.5,3\n2,-2\n");
  succeed("ingot train m.lua --input x.csv --steps 3 --log one.log");
  succeed(MPIRUN " -n 2 ingot train m.lua --input x.csv --steps 3 --log many.log");
  assert_same_numbers(read_text("many.log"), read_text("one.log"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(two_and_three_ranks_match_one_process),
      FOLDER_TEST(a_step_with_two_optimizers_matches_one_process),
      FOLDER_TEST(accumulated_sums_resume_on_another_number_of_ranks),
      FOLDER_TEST(a_rank_that_dies_ends_the_job_which_resumes_on_fewer),
      FOLDER_TEST(a_signal_to_one_rank_makes_the_leader_write_a_checkpoint),
      FOLDER_TEST(a_failure_is_reported_once_and_a_disagreement_by_name),
      FOLDER_TEST(each_rank_has_its_own_dropout_mask),
      FOLDER_TEST(batch_norm_keeps_the_leader_s_running_statistics),
      FOLDER_TEST(the_command_needs_no_mpi_until_mpirun_starts_it),
      FOLDER_TEST(programs_can_add_up_their_flat_gradients),
      FOLDER_TEST(a_layer_that_runs_again_on_an_input_waits_for_the_first_update),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
