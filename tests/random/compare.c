/* The tolerance of an element is measured, not chosen. The reference runs again with a few float32 roundings' worth of
 * noise added to every inexact operation, in proportion to its terms, and a result may be as far off as those runs
 * are. So cancellation, near-ties and chaos widen the tolerance of just the elements that they touch. */
#include "compare.h"
#include "entries.h"

#include "fence.h"
#include "graph/interpret_ops.h"
#include "ingot_half.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOISY_RUNS = 48, GUARD_BYTES = 64, UNWRITTEN = 0xfe };

static const double NOISE = 8 * FLT_EPSILON, LARGEST = 1e30;

/* Tensors. */

static void *zeros(int64_t count, size_t size) {
  void *memory = calloc((size_t)count + 1, size);
  if (!memory) abort();
  return memory;
}

static const Variable *variable_at(const Case *test, int index) {
  index -= test->trace.outputs.count;
  return index < 0 ? NULL : test->variables.items[index];
}

static const Node *node_at(const Case *test, int index) {
  return variable_at(test, index) ? variable_at(test, index)->node : test->trace.outputs.items[index].node;
}

static const char *name_at(const Case *test, int index) {
  return variable_at(test, index) ? variable_at(test, index)->name : test->trace.outputs.items[index].name;
}

static ingot_storage storage_at(const Case *test, int index) {
  if (node_at(test, index)->type == TYPE_INT) return INGOT_I32;
  return variable_at(test, index) ? variable_at(test, index)->storage : INGOT_F32;
}

static size_t width_of(ingot_storage storage) {
  return storage == INGOT_BF16 || storage == INGOT_F16 ? 2 : 4;
}

static size_t bytes_at(const Case *test, int index) {
  return (size_t)ingot_size(node_at(test, index)) * width_of(storage_at(test, index));
}

static double element(const void *tensor, ingot_storage storage, int64_t i) {
  switch (storage) {
  case INGOT_I32: return ((const int32_t *)tensor)[i];
  case INGOT_BF16: return ingot_bf16_to_float(((const uint16_t *)tensor)[i]);
  case INGOT_F16: return ingot_f16_to_float(((const uint16_t *)tensor)[i]);
  default: return ((const float *)tensor)[i];
  }
}

/* Outputs start as a huge negative number and have more of it behind them; variables have their initial values. */
static Results results_new(const Case *test) {
  int outputs = test->trace.outputs.count;
  Results results = {outputs + test->variables.count, zeros(outputs + test->variables.count, sizeof(void *))};
  for (int i = 0; i < results.count; i++) {
    size_t bytes = bytes_at(test, i);
    results.tensors[i] = memset(zeros((int64_t)bytes + GUARD_BYTES, 1), UNWRITTEN, bytes + GUARD_BYTES);
    if (i >= outputs) memcpy(results.tensors[i], test->initial.items[i - outputs], bytes);
  }
  return results;
}

void results_free(Results results) {
  for (int i = 0; i < results.count; i++)
    free(results.tensors[i]);
  free((void *)results.tensors);
}

/* Running. */

Results run_reference(const Case *test, Observer *observer) {
  Results results = results_new(test);
  void **variables = zeros(test->graph->variables.count, sizeof *variables);
  for (int i = test->trace.outputs.count; i < results.count; i++)
    variables[variable_at(test, i)->id] = results.tensors[i];
  ingot_status status =
      ingot_interpret_observed(test->graph, &test->trace, variables, test->inputs.items, results.tensors, observer);
  free((void *)variables);
  if (status != INGOT_OK) ingot_fail(test->graph->context, "reference: %s", ingot_status_text(status));
  return results;
}

static size_t stored_offset(const ingot_tensor *tensor, size_t flat) {
  size_t offset = 0;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    size_t index = flat % tensor->shape[axis];
    flat /= tensor->shape[axis];
    if (tensor->panel_width && axis == tensor->panel_axis) {
      offset += index / tensor->panel_width * tensor->panel_stride;
      index %= tensor->panel_width;
    }
    offset += index * tensor->stride[axis];
  }
  return offset;
}

static void copy_variable(Executable *executable, const Variable *variable, char *elements, bool inwards) {
  ingot_table table = ingot_executable_table(executable, variable->region);
  for (const ingot_tensor *tensor = table.tensors; tensor < table.tensors + table.count; tensor++) {
    if (strcmp(tensor->name, variable->name) != 0) continue;
    char *memory = (char *)ingot_executable_memory(executable, variable->region) + tensor->offset;
    size_t width = width_of(tensor->storage), size = (size_t)ingot_size(variable->node);
    for (size_t i = 0; i < size; i++) {
      char *stored = memory + stored_offset(tensor, i) * width, *plain = elements + i * width;
      memcpy(inwards ? stored : plain, inwards ? plain : stored, width);
    }
  }
}

static size_t input_bytes(const Case *test, int index) {
  return (size_t)ingot_size(test->trace.inputs.items[index].node) * sizeof(float);
}

/* A vector that is loaded past the end of an input changes no result, so it is made to crash. */
static ingot_status call_with_fences(const Case *test, Executable *executable, Results results, ingot_pool *pool,
                                     ingot_error *error) {
  int count = test->inputs.count;
  void **inputs = zeros(count, sizeof *inputs);
  for (int i = 0; i < count; i++)
    inputs[i] = memcpy(fenced_new(input_bytes(test, i)), test->inputs.items[i], input_bytes(test, i));
  ingot_status status =
      call_all_phases(executable, &test->trace, (const void *const *)inputs, results.tensors, pool, error);
  for (int i = 0; i < count; i++)
    fenced_free(inputs[i], input_bytes(test, i));
  free((void *)inputs);
  return status;
}

Results run_executable(const Case *test, Executable *executable, ingot_pool *pool) {
  Results results = results_new(test);
  int outputs = test->trace.outputs.count;
  for (int i = outputs; i < results.count; i++)
    copy_variable(executable, variable_at(test, i), results.tensors[i], true);
  ingot_error error = {""};
  ingot_status status = call_with_fences(test, executable, results, pool, &error);
  if (status != INGOT_OK) ingot_fail(test->graph->context, "%s: %s", ingot_status_text(status), error.message);
  for (int i = outputs; i < results.count; i++)
    copy_variable(executable, variable_at(test, i), results.tensors[i], false);
  for (int i = 0; i < outputs; i++)
    for (size_t byte = 0; byte < GUARD_BYTES; byte++)
      if (((const unsigned char *)results.tensors[i])[bytes_at(test, i) + byte] != UNWRITTEN)
        ingot_fail(test->graph->context, "the model wrote past the end of %s", name_at(test, i));
  return results;
}

static void run_scrambled(Dice *dice, ingot_tasks *tasks, const void *context, ptrdiff_t begin, ptrdiff_t end) {
  if (end - begin < 2 || (end - begin < 8 && one_in(dice, 3))) {
    tasks(context, begin, end);
    return;
  }
  ptrdiff_t middle = begin + 1 + roll(dice, end - begin - 1);
  bool backwards = !one_in(dice, 3);
  run_scrambled(dice, tasks, context, backwards ? middle : begin, backwards ? end : middle);
  run_scrambled(dice, tasks, context, backwards ? begin : middle, backwards ? middle : end);
}

static void run_pool(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  (void)pool;
  run_scrambled(&(Dice){(uint64_t)count}, tasks, context, 0, count);
}

ingot_pool *scrambling_pool(void) {
  static ingot_pool pool = {run_pool};
  return &pool;
}

/* Noise. */

typedef struct {
  Observer observer;
  Dice dice;
  double amount;
  bool overflow;
} Noise;

static bool changes_basis(Op op) {
  return op == OP_TO_PLANES || op == OP_FROM_PLANES;
}

/* For each element of a sum, the sum of its terms' magnitudes. Long sums are allowed a little more. */
static double *magnitudes(const Node *node, double *const *values) {
  double **absolute = zeros(node->id, sizeof *absolute), *sums = zeros(ingot_size(node), sizeof *sums);
  int64_t largest = 1;
  for (int i = 0; i < node->input_count; i++) {
    const Node *input = node->inputs[i];
    int64_t size = ingot_size(input);
    largest = ingot_max(largest, size);
    if (absolute[input->id]) continue;
    absolute[input->id] = zeros(size, sizeof(double));
    for (int64_t j = 0; j < size; j++)
      absolute[input->id][j] = fabs(values[input->id][j]);
  }
  Node positive = *node;
  TileBasis basis;
  double matrix[36];
  if (changes_basis(node->op)) {
    basis = *(const TileBasis *)node->attributes.data;
    for (int i = 0; i < basis.planes * basis.size; i++)
      matrix[i] = fabs(basis.matrix[i]);
    basis.matrix = matrix;
    positive.attributes.data = &basis;
    largest = basis.planes;
  }
  ingot_interpret_node(&positive, absolute, sums);
  double length = fmin(1024, (double)largest);
  for (int64_t j = 0, size = ingot_size(node); j < size; j++)
    sums[j] *= 1 + sqrt(length) / 16;
  for (int i = 0; i < node->input_count; i++) {
    free(absolute[node->inputs[i]->id]);
    absolute[node->inputs[i]->id] = NULL;
  }
  free((void *)absolute);
  return sums;
}

static bool is_sum(Op op) {
  return op == OP_SUM || op == OP_CONTRACT || op == OP_FOLD || op == OP_SCATTER || changes_basis(op);
}

static bool is_inexact(Op op) {
  return is_sum(op) || (op >= OP_SQRT && op <= OP_ERF) || (op >= OP_ADD && op <= OP_POW);
}

static void add_noise(Observer *observer, const Node *node, double *const *values) {
  Noise *noise = (Noise *)observer;
  bool rounds = node->op == OP_ROUND_F16;
  if (node->type != TYPE_FLOAT || !(is_inexact(node->op) || rounds)) return;
  double *x = values[node->id];
  int64_t size = ingot_size(node);
  for (int64_t i = 0; i < size; i++)
    noise->overflow |= !(fabs(x[i]) < LARGEST);
  if (noise->amount == 0 || rounds) return;
  double *terms = is_sum(node->op) ? magnitudes(node, values) : NULL;
  for (int64_t i = 0; i < size; i++) {
    double scale = terms ? terms[i] : fabs(x[i]);
    if (node->op == OP_POW && scale > 0) scale *= 1 + fabs(log(scale)) / 4;
    x[i] += noise->amount * scale * roll_real(&noise->dice);
    if (fabs(x[i]) < 4 * FLT_MIN) x[i] = 0;
  }
  free(terms);
}

/* Judging. */

typedef struct {
  int tensor; /* -1 if every element is within its tolerance */
  int64_t index, count;
} Miss;

static Miss first_miss(const Case *test, Results expected, Results actual, double *const *spread) {
  Miss miss = {-1, 0, 0};
  for (int t = 0; t < expected.count && miss.tensor < 0; t++) {
    ingot_storage storage = storage_at(test, t);
    double rounding = storage == INGOT_I32 ? 0 : FLT_EPSILON;
    for (int64_t i = 0, size = ingot_size(node_at(test, t)); i < size; i++) {
      double wanted = element(expected.tensors[t], storage, i), got = element(actual.tensors[t], storage, i);
      if (got == wanted || fabs(got - wanted) <= 2 * spread[t][i] + rounding * fabs(wanted) + FLT_MIN) continue;
      if (miss.count++ == 0) miss = (Miss){t, i, 1};
    }
  }
  return miss;
}

static void widen(const Case *test, Results expected, Results noisy, double *const *spread) {
  for (int t = 0; t < expected.count; t++) {
    ingot_storage storage = storage_at(test, t);
    for (int64_t i = 0, size = ingot_size(node_at(test, t)); i < size; i++) {
      double distance = fabs(element(noisy.tensors[t], storage, i) - element(expected.tensors[t], storage, i));
      /* A hash turns a near-tie into any int at all. */
      spread[t][i] = storage == INGOT_I32 && distance > 0 ? INFINITY : fmax(spread[t][i], distance);
    }
  }
}

Verdict judge(const Case *test, Results results) {
  Noise noise = {.observer = {add_noise}};
  Results expected = run_reference(test, &noise.observer);
  double **spread = zeros(expected.count, sizeof *spread);
  for (int t = 0; t < expected.count; t++)
    spread[t] = zeros(ingot_size(node_at(test, t)), sizeof(double));
  Miss miss = first_miss(test, expected, results, spread);
  /* Each pattern of noise is used with both signs, so that a near-tie falls both ways. */
  for (int run = 0; run < NOISY_RUNS && miss.tensor >= 0 && !noise.overflow; run++) {
    noise.dice.state = (uint64_t)(run / 2);
    noise.amount = run % 2 ? -NOISE : NOISE;
    Results noisy = run_reference(test, &noise.observer);
    widen(test, expected, noisy, spread);
    results_free(noisy);
    miss = first_miss(test, expected, results, spread);
  }
  Verdict verdict = miss.tensor < 0 ? VERDICT_SAME : noise.overflow ? VERDICT_SKIPPED : VERDICT_DIFFERENT;
  if (verdict == VERDICT_DIFFERENT) {
    int t = miss.tensor;
    fprintf(stderr, "seed %d: %s[%lld] is %.9g, not %.9g (give or take %.2g); %lld of %lld elements differ\n",
            test->seed, name_at(test, t), (long long)miss.index,
            element(results.tensors[t], storage_at(test, t), miss.index),
            element(expected.tensors[t], storage_at(test, t), miss.index), 2 * spread[t][miss.index],
            (long long)miss.count, (long long)ingot_size(node_at(test, t)));
  }
  for (int t = 0; t < expected.count; t++)
    free(spread[t]);
  free((void *)spread);
  results_free(expected);
  return verdict;
}

bool same_bits(const Case *test, Results a, Results b) {
  for (int t = 0; t < a.count; t++) {
    if (memcmp(a.tensors[t], b.tensors[t], bytes_at(test, t)) == 0) continue;
    fprintf(stderr, "seed %d: the bits of %s differ\n", test->seed, name_at(test, t));
    return false;
  }
  return true;
}

void describe(const Case *test) {
  fprintf(stderr, "seed %d:\n%s\n", test->seed, ingot_trace_text(test->graph, &test->trace));
}
