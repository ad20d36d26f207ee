/* Checks the promise of the generated API that its argument names, with two models in one program. */
#include "check.h"
#include "dense.h"
#include "sequence.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SAME(a, b) (!memcmp(&(a), &(b), sizeof(a)))

static dense_params params, params_before;
static dense_trainer trainer, trainer_before;
static dense_workspace work;
static dense_gradients gradients, gradients_before;
static float rows[DENSE_BATCH * DENSE_INPUT_SIZE];
static int32_t labels[DENSE_BATCH];

static void start(void) {
  for (int i = 0; i < DENSE_BATCH * DENSE_INPUT_SIZE; i++)
    rows[i] = sinf((float)i);
  for (int i = 0; i < DENSE_BATCH; i++)
    labels[i] = i % DENSE_OUTPUT_SIZE;
  dense_init(&params, 1);
  dense_trainer_init(&trainer, 1);
}

static void train(int steps) {
  while (steps--)
    CHECK(dense_train_step(&params, &trainer, rows, labels, NULL) == INGOT_OK);
}

static void bad_labels(void) {
  const int32_t bad[] = {DENSE_OUTPUT_SIZE, -1, INT32_MAX, INT32_MIN};
  train(1);
  params_before = params, trainer_before = trainer;
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    float loss = -1;
    labels[DENSE_BATCH - 1] = bad[i];
    CHECK(dense_train_step(&params, &trainer, rows, labels, &loss) == INGOT_ERROR_INDEX);
    CHECK(dense_accumulate(&params, &trainer, &gradients, rows, labels, &loss) == INGOT_ERROR_INDEX);
    CHECK(SAME(params, params_before) && SAME(trainer.optimizer, trainer_before.optimizer));
    CHECK(SAME(gradients, gradients_before) && loss == -1);
  }
}

static void bad_indices(void) {
  static sequence_params weights, weights_before;
  static sequence_workspace space;
  static sequence_trainer learner;
  static float values[SEQUENCE_BATCH * SEQUENCE_OUTPUT_SIZE];
  int32_t tokens[SEQUENCE_BATCH * SEQUENCE_INPUT_SIZE] = {0, 1, 2, 3};
  sequence_init(&weights, 1);
  sequence_trainer_init(&learner, 1);
  weights_before = weights;
  CHECK(sequence_predict(&weights, &space, tokens, values, SEQUENCE_BATCH) == INGOT_OK);
  tokens[1] = 4;
  CHECK(sequence_predict(&weights, &space, tokens, values, 1) == INGOT_ERROR_INDEX);
  tokens[1] = INT32_MIN;
  CHECK(sequence_train_step(&weights, &learner, tokens, values, NULL) == INGOT_ERROR_INDEX);
  CHECK(SAME(weights, weights_before));
}

static int most_tasks;

/* Runs the tasks one at a time from the last, as no thread pool would. */
static void run_backwards(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  (void)pool;
  if (count > most_tasks) most_tasks = (int)count;
  while (count--)
    tasks(context, count, count + 1);
}

static void pools(void) {
  static float outputs[DENSE_BATCH * DENSE_OUTPUT_SIZE], alone[DENSE_BATCH * DENSE_OUTPUT_SIZE];
  ingot_pool backwards = {run_backwards}, *all[] = {NULL, ingot_pool_new(2), ingot_pool_new(5), &backwards};
  for (int i = 0; i < 4; i++) {
    start();
    CHECK(!i || all[i]);
    trainer.pool = work.pool = all[i];
    train(3);
    CHECK(dense_predict(&params, &work, rows, i ? outputs : alone, DENSE_BATCH) == INGOT_OK);
    if (!i) params_before = params;
    CHECK(SAME(params, params_before) && (!i || SAME(outputs, alone)));
  }
  CHECK(most_tasks > 1);
  ingot_pool_free(all[1]);
  ingot_pool_free(all[2]);
}

static void checkpoints(void) {
  train(2);
  CHECK(dense_save_checkpoint(&params, &trainer, "checkpoint.safetensors", NULL) == INGOT_OK);
  train(2);
  static float first[DENSE_PARAM_COUNT], second[DENSE_PARAM_COUNT];
  dense_get_params(&params, first);
  dense_init(&params, 2);
  dense_trainer_init(&trainer, 2);
  CHECK(dense_load_checkpoint(&params, &trainer, "checkpoint.safetensors", NULL) == INGOT_OK);
  train(2);
  dense_get_params(&params, second);
  CHECK(SAME(first, second));
}

/* Prints why the file is refused, from the disk and then from memory. */
static void bad_file(const char *path) {
  static char bytes[1 << 20];
  FILE *file = fopen(path, "rb");
  CHECK(file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  params_before = params;
  ingot_error error, memory_error;
  ingot_status status = dense_load(&params, path, &error);
  CHECK(status && dense_load_memory(&params, bytes, size, &memory_error) == status);
  CHECK(SAME(params, params_before));
  CHECK(!strcmp(strchr(error.message, ':'), strchr(memory_error.message, ':')));
  printf("%d %s\n", (int)status, error.message);
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  start();
  if (!strcmp(arguments[1], "labels"))
    bad_labels();
  else if (!strcmp(arguments[1], "indices"))
    bad_indices();
  else if (!strcmp(arguments[1], "pools"))
    pools();
  else if (!strcmp(arguments[1], "checkpoints"))
    checkpoints();
  else
    bad_file(arguments[1]);
}
