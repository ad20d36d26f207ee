/* A stream that is fed in pieces gives the output of the whole sequence, on every engine. */
#include "driver/model.h"
#include "entries.h"
#include "lower/program.h"

#include <cmocka.h>
#include <math.h>
#include <string.h>

enum { STEPS = 75, MOST_PORTS = 2, VOCABULARY = 7 };

typedef struct {
  Context context;
  Model *model;
  Call *stream, *reset;
  const Trace *predict;
  void *inputs[MOST_PORTS], *outputs[MOST_PORTS], *expected[MOST_PORTS]; /* time first */
} Case;

static int64_t step_size(const Case *test, int port) {
  return ingot_size(ingot_port_at(test->predict, port)->node) / STEPS;
}

/* Copies between an array with time first and one of the shape of `node`, whose only axis of STEPS is time. */
static void reorder(const Node *node, int32_t *whole, int32_t *time_first, bool to_time_first) {
  int64_t inner = 1, size = ingot_size(node);
  for (int axis = node->shape.rank - 1; node->shape.extent[axis] != STEPS; axis--)
    inner *= node->shape.extent[axis];
  for (int64_t i = 0; i < size; i++) {
    int64_t place = i / inner % STEPS * (size / STEPS) + i / inner / STEPS * inner + i % inner;
    memcpy(to_time_first ? &time_first[place] : &whole[i], to_time_first ? &whole[i] : &time_first[place], 4);
  }
}

static Model *open_net(Case *test, const char *net, Engine engine) {
  const char *define = ingot_format(&test->context, "net=%s", net);
  return ingot_open(&test->context, &(ModelOptions){.path = SOURCE_DIR "/tests/stream/nets.lua",
                                                    .script = {.defines = &define, .define_count = 1, .seed = 3},
                                                    .engine = ingot_engine_name(engine)});
}

/* Draws the inputs, and has the interpreter predict from all of them at once. */
static void predict_whole(Case *test, const char *net) {
  Model *model = open_net(test, net, ENGINE_REFERENCE);
  Call *predict = ingot_prepare(model, entry_of(model->script, "predict"), 1);
  const Trace *trace = test->predict = ingot_call_trace(predict);
  void *whole[2 * MOST_PORTS];
  for (int port = 0; port < ingot_port_count(trace); port++)
    whole[port] = NEW(&test->context, float, ingot_size(ingot_port_at(trace, port)->node));
  for (int port = 0; port < trace->inputs.count; port++) {
    const Node *node = trace->inputs.items[port].node;
    void *values = test->inputs[port] = NEW(&test->context, float, ingot_size(node));
    for (int i = 0; i < ingot_size(node); i++) {
      float value = sinf((float)(i * i + port));
      if (node->type == TYPE_INT)
        ((int32_t *)values)[i] = (int32_t)(fabsf(value) * 1000) % VOCABULARY;
      else
        ((float *)values)[i] = value;
    }
    reorder(node, whole[port], values, false);
  }
  ingot_start(model, 0);
  assert_int_equal(ingot_call(predict, (const void *const *)whole, NULL, whole + trace->inputs.count, 1, NULL),
                   INGOT_OK);
  for (int port = 0; port < trace->outputs.count; port++) {
    const Node *node = trace->outputs.items[port].node;
    test->outputs[port] = NEW(&test->context, float, ingot_size(node));
    test->expected[port] = NEW(&test->context, float, ingot_size(node));
    reorder(node, whole[trace->inputs.count + port], test->expected[port], true);
  }
}

static void open_case(Case *test, const char *net, const char *entry, Engine engine) {
  *test = (Case){0};
  predict_whole(test, net);
  test->model = open_net(test, net, engine);
  test->stream = ingot_prepare_any(test->model, entry_of(test->model->script, entry), INT64_MAX);
  test->reset = ingot_prepare(test->model, test->stream->entry->reset, 0);
  ingot_start(test->model, 0);
}

static void close_case(Case *test) {
  ingot_context_free(&test->context);
}

static ingot_status feed(Case *test, int64_t start, int64_t steps, ingot_error *error) {
  const void *inputs[MOST_PORTS];
  for (int port = 0; port < test->predict->inputs.count; port++)
    inputs[port] = (float *)test->inputs[port] + start * step_size(test, port);
  return ingot_call(test->stream, inputs, NULL, test->outputs, steps, error);
}

/* The last call must have given these steps. */
static void assert_steps(const Case *test, int64_t start, int64_t steps) {
  for (int port = 0; port < test->predict->outputs.count; port++) {
    int64_t size = step_size(test, test->predict->inputs.count + port);
    const float *actual = test->outputs[port], *expected = (float *)test->expected[port] + start * size;
    if (test->predict->outputs.items[port].node->type == TYPE_INT) {
      assert_memory_equal(actual, expected, (size_t)(steps * size) * sizeof(int32_t));
      continue;
    }
    for (int64_t i = 0; i < steps * size; i++)
      if (!(fabsf(actual[i] - expected[i]) <= 1e-5f + 1e-4f * fabsf(expected[i])))
        fail_msg("step %d of output %d has %g, not %g", (int)(start + i / size), port, actual[i], expected[i]);
  }
}

static const Engine engines[] = {
    ENGINE_REFERENCE,
#ifndef WITHOUT_JIT
    ENGINE_JIT,
#endif
    ENGINE_NATIVE,
};

static void pieces_give_the_whole_output(void **state) {
  static const int64_t cuts[][4] = {{1, 1, 1, 1}, {STEPS}, {3, 41, 0, 9}, {40, 32, 2, 1}};
  for (int engine = 0; engine < COUNT_OF(engines); engine++) {
    Case test;
    open_case(&test, *state, "stream", engines[engine]);
    for (int cut = 0; cut < COUNT_OF(cuts); cut++) {
      for (int64_t start = 0, piece = 0; start < STEPS; piece++) {
        int64_t steps = ingot_min(cuts[cut][piece % 4], STEPS - start);
        assert_int_equal(feed(&test, start, steps, NULL), INGOT_OK);
        assert_steps(&test, start, steps);
        start += steps;
      }
      assert_int_equal(ingot_position(test.stream), STEPS);
      ingot_call(test.reset, NULL, NULL, NULL, 0, NULL);
    }
    close_case(&test);
  }
}

static void the_last_step_alone_can_be_asked_for(void **state) {
  (void)state;
  for (int engine = 0; engine < COUNT_OF(engines); engine++) {
    Case test;
    open_case(&test, "llama", "predict.last_step", engines[engine]);
    static const int64_t ends[] = {0, 32, 72, 73, STEPS};
    for (int i = 1; i < COUNT_OF(ends); i++) {
      assert_int_equal(feed(&test, ends[i - 1], ends[i] - ends[i - 1], NULL), INGOT_OK);
      assert_steps(&test, ends[i] - 1, 1);
    }
    close_case(&test);
  }
}

static void a_full_cache_or_a_bad_token_changes_nothing(void **state) {
  (void)state;
  for (int engine = 0; engine < COUNT_OF(engines); engine++) {
    Case test;
    ingot_error error;
    open_case(&test, "llama", "stream", engines[engine]);
    assert_int_equal(feed(&test, 0, STEPS, NULL), INGOT_OK);
    assert_int_equal(feed(&test, 0, 50, NULL), INGOT_OK);
    size_t bytes = ingot_executable_bytes(test.model->executable, test.stream->entry->state);
    const void *memory = ingot_executable_memory(test.model->executable, test.stream->entry->state);
    const void *before = ingot_duplicate(&test.context, memory, bytes, 1);

    assert_int_equal(feed(&test, 0, 6, &error), INGOT_ERROR_INDEX);
    assert_string_equal(error.message,
                        "nets.lua: the stream has taken 125 steps, so 6 more do not fit its capacity of 130");
    assert_int_equal(call_all_phases(test.model->executable, named_trace(test.model->script, "stream", 8, NULL),
                                     (const void *const *)test.inputs, test.outputs, NULL, NULL),
                     INGOT_ERROR_INDEX);
    *(int32_t *)test.inputs[0] = VOCABULARY;
    assert_int_equal(feed(&test, 0, 1, NULL), INGOT_ERROR_INDEX);
    assert_memory_equal(memory, before, bytes);
    assert_int_equal(feed(&test, 1, 5, NULL), INGOT_OK);
    close_case(&test);
  }
}

static void the_position_stops_at_the_largest_int(void **state) {
  (void)state;
  Case test;
  open_case(&test, "recurrent", "stream", ENGINE_REFERENCE);
  assert_int_equal(feed(&test, 0, 10, NULL), INGOT_OK);
  *(int32_t *)ingot_scalar(test.model, test.stream->entry->state, "position") = INT32_MAX - 3;
  assert_int_equal(feed(&test, 10, 20, NULL), INGOT_OK);
  assert_steps(&test, 10, 20);
  assert_int_equal(ingot_position(test.stream), INT32_MAX);
  close_case(&test);
}

typedef struct {
  Graph *graph;
  const Trace *trace;
  int64_t arena_bytes;
} Lowering;

static void lower(void *argument) {
  Lowering *lowering = argument;
  const Program *program = ingot_lower(lowering->graph, &lowering->trace, 1, ingot_find_architecture("avx2"));
  lowering->arena_bytes = program->routines[0].arena_bytes;
}

/* One cache has 4 MiB, and so have the outputs of all 32 steps. */
static void a_prompt_neither_copies_a_cache_nor_runs_the_head_on_every_step(void **state) {
  (void)state;
  const char *defines[] = {"net=llama", "capacity=65536", "outputs=32768"};
  Script *script = ingot_script_open(SOURCE_DIR "/tests/stream/nets.lua",
                                     &(ScriptOptions){.defines = defines, .define_count = COUNT_OF(defines)}, NULL);
  assert_non_null(script);
  Lowering lowering = {ingot_script_graph(script), named_trace(script, "predict.last_step", 32, NULL), 0};
  assert_true(ingot_try(lowering.graph->context, lower, &lowering));
  assert_in_range(lowering.arena_bytes, 1, 256 * 1024);
  ingot_script_close(script);
}

#define NET(name)                                                                                                      \
  { "pieces_give_the_whole_output: " name, pieces_give_the_whole_output, NULL, NULL, name }

int main(void) {
  const struct CMUnitTest tests[] = {
      NET("recurrent"),
      NET("convolutions"),
      NET("keyed_scans"),
      NET("llama"),
      NET("gpt"),
      cmocka_unit_test(the_last_step_alone_can_be_asked_for),
      cmocka_unit_test(a_prompt_neither_copies_a_cache_nor_runs_the_head_on_every_step),
      cmocka_unit_test(a_full_cache_or_a_bad_token_changes_nothing),
      cmocka_unit_test(the_position_stops_at_the_largest_int),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
