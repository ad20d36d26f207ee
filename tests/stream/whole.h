/* Compares a stream that is fed in pieces with the interpreter's output for the whole sequence. */
#ifndef INGOT_TESTS_STREAM_WHOLE_H
#define INGOT_TESTS_STREAM_WHOLE_H

#include "driver/model.h"
#include "entries.h"

#include <cmocka.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PORTS = 3, VOCABULARY = 7 };

static const Engine engines[] = {
    ENGINE_REFERENCE,
#ifndef WITHOUT_JIT
    ENGINE_JIT,
#endif
    ENGINE_NATIVE,
};

typedef struct {
  Context context;
  const char *path, *define;
  Model *model;
  Call *stream, *reset;
  const Entry *predict;
  int64_t steps;                                                         /* of the whole sequence */
  void *inputs[MOST_PORTS], *outputs[MOST_PORTS], *expected[MOST_PORTS]; /* time first */
} Case;

/* Copies between a row and the same values with time first. */
static void reorder(const Field *row, const Field *step, int32_t *whole, int32_t *time_first, bool to_time_first) {
  int64_t size = ingot_shape_size(&row->row), steps = size / ingot_shape_size(&step->row), inner = 1;
  for (int axis = step->time_axis + 1; axis < row->row.rank; axis++)
    inner *= row->row.extent[axis];
  for (int64_t i = 0; i < size; i++) {
    int64_t place = i / inner % steps * (size / steps) + i / inner / steps * inner + i % inner;
    memcpy(to_time_first ? &time_first[place] : &whole[i], to_time_first ? &whole[i] : &time_first[place], 4);
  }
}

static Model *open_net(Case *test, Engine engine) {
  return ingot_open(&test->context,
                    &(ModelOptions){.path = test->path,
                                    .script = {.defines = &test->define, .define_count = 1, .seed = 3, .batch = 1},
                                    .engine = ingot_engine_name(engine)});
}

/* Draws the inputs, and has the interpreter predict from all of them at once. */
static void predict_whole(Case *test) {
  Model *model = open_net(test, ENGINE_REFERENCE);
  const Entry *entry = test->predict = entry_of(model->script, "predict"), *stream = entry->stream;
  Call *predict = ingot_prepare(model, entry, 1);
  void **inputs = ingot_new_arrays(&test->context, &entry->inputs, 1);
  void **outputs = ingot_new_arrays(&test->context, &entry->outputs, 1);
  for (int port = 0; port < entry->inputs.count; port++) {
    const Field *field = &entry->inputs.items[port], *step = &stream->inputs.items[port];
    void *values = test->inputs[port] = NEW(&test->context, float, ingot_shape_size(&field->row));
    for (int i = 0; i < ingot_shape_size(&field->row); i++) {
      float value = sinf((float)(i * i % 100003 + port + 1));
      if (field->type == TYPE_INT)
        ((int32_t *)values)[i] = (int32_t)(fabsf(value) * 1000) % VOCABULARY;
      else
        ((float *)values)[i] = value;
    }
    if (!field->is_per_call) test->steps = field->row.extent[step->time_axis];
    reorder(field, step, inputs[port], values, false);
  }
  ingot_start(model, 0);
  assert_int_equal(ingot_call(predict, (const void *const *)inputs, NULL, outputs, 1, NULL), INGOT_OK);
  for (int port = 0; port < entry->outputs.count; port++) {
    const Field *field = &entry->outputs.items[port], *step = &stream->outputs.items[port];
    test->outputs[port] =
        NEW(&test->context, float, ingot_field_steps(stream, step, test->steps) * ingot_shape_size(&step->row));
    test->expected[port] = NEW(&test->context, float, ingot_shape_size(&field->row));
    reorder(field, step, outputs[port], test->expected[port], true);
  }
}

static void open_case(Case *test, const char *path, const char *define, const char *entry, Engine engine) {
  *test = (Case){.path = path, .define = define};
  predict_whole(test);
  test->model = open_net(test, engine);
  test->stream = ingot_prepare_any(test->model, entry_of(test->model->script, entry), INT64_MAX);
  test->reset = ingot_prepare(test->model, test->stream->entry->reset, 0);
  ingot_start(test->model, 0);
}

static void close_case(Case *test) {
  ingot_context_free(&test->context);
}

static ingot_status feed(Case *test, int64_t start, int64_t steps, ingot_error *error) {
  const FieldList *fields = &test->stream->entry->inputs;
  const void *inputs[MOST_PORTS];
  for (int port = 0; port < fields->count; port++)
    inputs[port] = (char *)test->inputs[port] +
                   (fields->items[port].is_per_call ? 0 : start * ingot_row_bytes(&fields->items[port]));
  return ingot_call(test->stream, inputs, NULL, test->outputs, steps, error);
}

/* The last call must have given what these steps of the input call for: zeros until the latency is over. */
static void assert_steps(const Case *test, int64_t start, int64_t steps) {
  const Entry *stream = test->stream->entry;
  for (int port = 0; port < stream->outputs.count; port++) {
    const Field *field = &stream->outputs.items[port];
    int64_t size = ingot_shape_size(&field->row), whole = ingot_shape_size(&test->predict->outputs.items[port].row);
    int64_t first =
        (ingot_field_steps(stream, field, start) - ingot_field_steps(stream, field, stream->pace.latency)) * size;
    for (int64_t i = 0; i < ingot_field_steps(stream, field, steps) * size && first + i < whole; i++) {
      double actual = ingot_field_value(field, test->outputs[port], i);
      double expected = first + i < 0 ? 0 : ingot_field_value(field, test->expected[port], first + i);
      if (!(fabs(actual - expected) <= (field->type == TYPE_INT ? 0 : 1e-5 + 1e-4 * fabs(expected))))
        fail_msg("%s: step %d of output %d has %g, not %g", test->define, (int)((first + i) / size), port, actual,
                 expected);
    }
  }
}

static void assert_any_pieces_give_the_whole(Case *test) {
  static const int64_t cuts[][4] = {{1, 1, 1, 1}, {1 << 20}, {3, 41, 0, 9}, {40, 32, 2, 1}, {7, 13, 27, 5}};
  int64_t hop = ingot_call_hop(test->stream->entry), total = test->steps / hop * hop;
  for (int cut = 0; cut < COUNT_OF(cuts); cut++) {
    for (int64_t start = 0, piece = 0; start < total; piece++) {
      int64_t steps = ingot_min(cuts[cut][piece % 4] * hop, total - start);
      assert_int_equal(feed(test, start, steps, NULL), INGOT_OK);
      assert_steps(test, start, steps);
      start += steps;
    }
    assert_int_equal(ingot_position(test->stream), total);
    ingot_call(test->reset, NULL, NULL, NULL, 0, NULL);
  }
}

#endif
