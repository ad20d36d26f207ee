/* What a Jacobian costs. The oracle checks its values. */
#define FOLDER BUILD_DIR "/jacobian.files"
#include "lower/program.h"
#include "unit/script.h"

#include <stdlib.h>

#define MLP "nn.sequential { nn.linear(128), nn.tanh(), nn.linear(128), nn.tanh(), nn.linear(%d) }"
#define RECURRENT                                                                                                      \
  "nn.sequential { function(x) return x:unsqueeze(2) end, nn.gru(512), "                                               \
  "function(x) return x:select(1, -1) end, nn.linear(%d) }"

typedef struct {
  int calls;
  int64_t arena_bytes;
  bool mixes_rows;
} Cost;

/* Of the Jacobian of a net with 17 inputs. */
static Cost cost_of(const char *net, int outputs, int rows, const char *architecture) {
  char layers[256], text[512];
  snprintf(layers, sizeof layers, net, outputs);
  snprintf(text, sizeof text,
           "return nn.model { input = nn.float { 17 }, net = nn.module { inner = %s, "
           "forward = function(self, x) return F.jacobian(self.inner(x), x) end } }",
           layers);
  ingot_error error;
  Script *script = ingot_script_open(write_file("m.lua", PRELUDE, text), NULL, &error);
  if (!script) fail_msg("%s", error.message);
  const Trace *trace = named_trace(script, "predict", rows, &error);
  assert_non_null(trace);
  const Routine *routine =
      ingot_lower(ingot_script_graph(script), &trace, 1, ingot_find_architecture(architecture))->routines;
  Cost cost = {routine->steps.count, routine->arena_bytes, entry_of(script, "predict")->mixes_rows};
  ingot_script_close(script);
  return cost;
}

static void more_outputs_make_no_more_kernels(void **state) {
  (void)state;
  assert_in_range(cost_of(MLP, 100, 20, "avx2").calls, 1, cost_of(MLP, 13, 20, "avx2").calls);
  assert_int_equal(cost_of(MLP, 10000, 20, "avx2").calls, cost_of(MLP, 30000, 20, "avx2").calls);
}

static void one_row_keeps_no_copy_of_the_weights(void **state) {
  (void)state;
  assert_in_range(cost_of(MLP, 13, 1, "avx2").arena_bytes, 0, sizeof(float[128][128]) / 2);
  assert_in_range(cost_of(MLP, 13, 1, "avx512").arena_bytes, 0, sizeof(float[128][128]) / 2);
}

static void groups_of_outputs_share_their_memory(void **state) {
  (void)state;
  /* The result, 17 numbers for each output, is held once. A single sweep would hold 128 for each. */
  assert_in_range(cost_of(MLP, 10000, 20, "avx2").arena_bytes, 0, sizeof(float[20][10000][2 * 17]));
  /* And here 512 at each of the 17 steps. */
  assert_in_range(cost_of(RECURRENT, 1000, 4, "avx2").arena_bytes, 0, sizeof(float[4][1000][17][512]) / 2);
}

static void a_jacobian_keeps_the_rows_apart(void **state) {
  (void)state;
  assert_false(cost_of(MLP, 13, 2, "avx2").mixes_rows);
  assert_false(cost_of(MLP, 10000, 2, "avx2").mixes_rows);
  assert_false(cost_of(RECURRENT, 1000, 2, "avx2").mixes_rows);
}

int main(void) {
  setenv("INGOT_BLOCKS", "0", 1); /* whose steps would count as calls */
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(more_outputs_make_no_more_kernels),
      cmocka_unit_test(one_row_keeps_no_copy_of_the_weights),
      cmocka_unit_test(groups_of_outputs_share_their_memory),
      cmocka_unit_test(a_jacobian_keeps_the_rows_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
