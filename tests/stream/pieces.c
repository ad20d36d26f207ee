/* A stream that is fed in pieces gives the output of the whole sequence, on every engine. */
#include "lower/program.h"
#include "stream/whole.h"

#define NETS SOURCE_DIR "/tests/stream/nets.lua"

enum { STEPS = 75 };

typedef struct {
  const char *path, *define;
  int64_t latency, hop; /* as the caller sees them */
} Net;

static void pieces_give_the_whole_output(void **state) {
  const Net *net = *state;
  for (int engine = 0; engine < COUNT_OF(engines); engine++) {
    Case test;
    open_case(&test, net->path, net->define, "stream", engines[engine]);
    assert_int_equal(test.stream->entry->pace.latency, net->latency);
    assert_int_equal(ingot_call_hop(test.stream->entry), net->hop);
    assert_any_pieces_give_the_whole(&test);
    close_case(&test);
  }
}

/* A frame reaches one stride and a half past the first sample that it adds to, and the first layer 3 more. */
static void a_codec_has_the_least_latency_at_every_stride(void **state) {
  (void)state;
  static const int strides[] = {2, 6, 8, 10, 12, 16, 20, 24, 30};
  for (int i = 0; i < COUNT_OF(strides); i++) {
    Case test;
    char define[16];
    snprintf(define, sizeof define, "stride=%d", strides[i]);
    open_case(&test, SOURCE_DIR "/tests/workloads/codec.lua", define, "stream", engines[COUNT_OF(engines) - 2]);
    assert_int_equal(test.stream->entry->pace.latency, 2 * strides[i] + 2);
    assert_any_pieces_give_the_whole(&test);
    close_case(&test);
  }
}

static void a_call_that_changes_the_rate_takes_whole_hops(void **state) {
  (void)state;
  Case test;
  ingot_error error;
  open_case(&test, NETS, "net=rates", "stream", ENGINE_REFERENCE);
  assert_int_equal(feed(&test, 0, 7, &error), INGOT_ERROR_ARGUMENT);
  assert_string_equal(error.message,
                      "nets.lua: the stream changes the rate, so a call takes a multiple of 6 steps, not 7");
  assert_int_equal(ingot_position(test.stream), 0);
  close_case(&test);
}

static void after_a_warm_up_silence_gives_a_steady_output(void **state) {
  (void)state;
  Case test = {.path = SOURCE_DIR "/tests/workloads/wavenet.lua", .define = "layers=6"};
  Model *model = open_net(&test, engines[COUNT_OF(engines) - 2]);
  Call *warm_up = ingot_prepare(model, entry_of(model->script, "warm_up"), 0);
  Call *stream = ingot_prepare_any(model, warm_up->entry->stream, INT64_MAX);
  ingot_start(model, 0);
  float silence[300] = {0}, cold[300], warm[300];
  assert_int_equal(ingot_call(stream, (const void *[]){silence}, NULL, (void *[]){cold}, 300, NULL), INGOT_OK);
  assert_int_equal(ingot_call(stream, (const void *[]){cold}, NULL, (void *[]){warm}, 300, NULL), INGOT_OK);
  assert_int_equal(ingot_call(warm_up, NULL, NULL, NULL, 0, NULL), INGOT_OK);
  assert_int_equal(ingot_call(stream, (const void *[]){silence}, NULL, (void *[]){warm}, 300, NULL), INGOT_OK);
  assert_true(fabsf(cold[0] - cold[299]) > 1e-3f);
  for (int i = 0; i < 300; i++)
    assert_true(fabsf(warm[i] - cold[299]) < 1e-5f);
  close_case(&test);
}

static void silence_on_a_quantized_port_is_its_zero_point(void **state) {
  (void)state;
  Case test = {.path = NETS, .define = "net=quantized"};
  Model *model = open_net(&test, ENGINE_REFERENCE);
  Call *stream = ingot_prepare_any(model, entry_of(model->script, "stream"), INT64_MAX);
  ingot_start(model, 0);
  uint8_t output[9];
  assert_int_equal(ingot_call(stream, NULL, NULL, (void *[]){output}, COUNT_OF(output), NULL), INGOT_OK);
  for (int step = 0; step < COUNT_OF(output); step++)
    assert_int_equal(output[step], 100);
  close_case(&test);
}

static void the_last_step_alone_can_be_asked_for(void **state) {
  (void)state;
  for (int engine = 0; engine < COUNT_OF(engines); engine++) {
    Case test;
    open_case(&test, NETS, "net=llama", "predict.last_step", engines[engine]);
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
    open_case(&test, NETS, "net=llama", "stream", engines[engine]);
    assert_int_equal(feed(&test, 0, STEPS, NULL), INGOT_OK);
    assert_int_equal(feed(&test, 0, 50, NULL), INGOT_OK);
    size_t bytes = ingot_executable_bytes(test.model->executable, test.stream->entry->state);
    const void *memory = ingot_executable_memory(test.model->executable, test.stream->entry->state);
    const void *before = ingot_duplicate(&test.context, memory, bytes, 1);

    assert_int_equal(feed(&test, 0, 6, &error), INGOT_ERROR_INDEX);
    assert_string_equal(error.message,
                        "nets.lua: the stream has taken 125 steps, so 6 more do not fit its capacity of 130");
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
  open_case(&test, NETS, "net=recurrent", "stream", ENGINE_REFERENCE);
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
  Script *script =
      ingot_script_open(NETS, &(ScriptOptions){.defines = defines, .define_count = COUNT_OF(defines)}, NULL);
  assert_non_null(script);
  Lowering lowering = {ingot_script_graph(script), named_trace(script, "predict.last_step", 32, NULL), 0};
  assert_true(ingot_try(lowering.graph->context, lower, &lowering));
  assert_in_range(lowering.arena_bytes, 1, 256 * 1024);
  ingot_script_close(script);
}

#define CASE(path, define, latency, hop)                                                                               \
  {                                                                                                                    \
    "pieces_give_the_whole_output: " define, pieces_give_the_whole_output, NULL, NULL, &(Net) {                        \
      path, define, latency, hop                                                                                       \
    }                                                                                                                  \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(NETS, "net=recurrent", 0, 1),
      CASE(NETS, "net=convolutions", 0, 1),
      CASE(NETS, "net=keyed_scans", 0, 1),
      CASE(NETS, "net=llama", 0, 1),
      CASE(NETS, "net=gpt", 0, 1),
      CASE(NETS, "net=sliding", 0, 1),
      CASE(NETS, "net=knobs", 1, 1),
      CASE(NETS, "net=rates", 6, 6),
      CASE(NETS, "net=mel", 8, 8),
      CASE(NETS, "net=late_tokens", 3, 1),
      CASE(NETS, "net=across_frequency", 0, 1),
      CASE(NETS, "net=steady_and_rounded_up", 2, 2),
      CASE(SOURCE_DIR "/tests/workloads/codec.lua", "stride=4", 10, 1),
      CASE(SOURCE_DIR "/models/audio/denoiser.lua", "hidden=8", 511, 1),
      cmocka_unit_test(a_codec_has_the_least_latency_at_every_stride),
      cmocka_unit_test(a_call_that_changes_the_rate_takes_whole_hops),
      cmocka_unit_test(after_a_warm_up_silence_gives_a_steady_output),
      cmocka_unit_test(silence_on_a_quantized_port_is_its_zero_point),
      cmocka_unit_test(the_last_step_alone_can_be_asked_for),
      cmocka_unit_test(a_prompt_neither_copies_a_cache_nor_runs_the_head_on_every_step),
      cmocka_unit_test(a_full_cache_or_a_bad_token_changes_nothing),
      cmocka_unit_test(the_position_stops_at_the_largest_int),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
