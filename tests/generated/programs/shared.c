/* Several threads predict from one set of weights, each with its own workspace, and all on one pool. */
#include "dense.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 3, ROWS = DENSE_BATCH + 1 };

typedef struct {
  dense_workspace work;
  float outputs[ROWS * DENSE_OUTPUT_SIZE];
  int failures;
} Caller;

static dense_params params;
static float rows[ROWS * DENSE_INPUT_SIZE];
static Caller alone, callers[THREADS];

static void *predict(void *argument) {
  Caller *caller = argument;
  for (int i = 0; i < 3; i++)
    caller->failures += dense_predict(&params, &caller->work, rows, caller->outputs, ROWS) != INGOT_OK;
  return NULL;
}

int main(void) {
  dense_init(&params, 1);
  for (int i = 0; i < ROWS * DENSE_INPUT_SIZE; i++)
    rows[i] = (float)(i % 7);
  predict(&alone);
  ingot_pool *pool = ingot_pool_new(2);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    callers[i].work.pool = pool;
    if (pthread_create(&threads[i], NULL, predict, &callers[i])) return 1;
  }
  int failures = alone.failures;
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    failures += callers[i].failures || memcmp(callers[i].outputs, alone.outputs, sizeof alone.outputs);
  }
  ingot_pool_free(pool);
  return failures;
}
