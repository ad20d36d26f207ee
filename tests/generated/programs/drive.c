/* Predicts and trains with the model that case.h names, and prints every result on a line of its own. */
#include "case.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(MODEL(params)) == CONSTANT(PARAMS_BYTES), "the size of the parameters");
_Static_assert(sizeof(MODEL(workspace)) == CONSTANT(WORKSPACE_BYTES), "the size of the workspace");
_Static_assert(_Alignof(MODEL(params)) == CONSTANT(ALIGNMENT), "the alignment");
#if HAS_OPTIMIZER
_Static_assert(sizeof(MODEL(trainer)) == CONSTANT(TRAINER_BYTES), "the size of the trainer");
_Static_assert(sizeof(MODEL(gradients)) == CONSTANT(GRADIENTS_BYTES), "the size of the gradients");
#endif

static MODEL(params) params;
static MODEL(workspace) work;

static void check(ingot_status status) {
  if (!status) return;
  fprintf(stderr, "%s\n", ingot_status_text(status));
  exit(EXIT_FAILURE);
}

static void print(const float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    printf("%.9g\n", (double)values[i]);
}

static void predict(const MODEL(params) * weights) {
  static float outputs[OUTPUT_COUNT];
  check(MODEL(predict)(weights, &work, INPUT, OUTPUT, ROWS));
  print(outputs, OUTPUT_COUNT);
}

#if HAS_LOSS
/* Two whole steps, and one in parts. */
static void train(void) {
  static MODEL(trainer) trainer;
  static MODEL(gradients) gradients;
  static float flat[CONSTANT(PARAM_COUNT)];
  MODEL(trainer_init)(&trainer, SEED);
  for (int step = 0; step < 3; step++) {
    float loss = 0;
    if (step < 2) {
      check(MODEL(train_step)(&params, &trainer, INPUT, TARGET, &loss));
    } else {
      MODEL(zero_grad)(&gradients);
      check(MODEL(accumulate)(&params, &trainer, &gradients, INPUT, TARGET, &loss));
      MODEL(step)(&params, &trainer, &gradients);
    }
    const float results[] = {loss METRICS};
    print(results, sizeof results / sizeof *results);
  }
  MODEL(get_params)(&params, flat);
  print(flat, CONSTANT(PARAM_COUNT));
}
#endif

int main(void) {
#ifdef EMBEDDED
  predict(MODEL(embedded_params)());
#ifdef INGOT_NO_FILES
  params = *MODEL(embedded_params)();
#else
  check(MODEL(load)(&params, "first.safetensors", NULL));
#endif
#else
  MODEL(init)(&params, SEED);
  predict(&params);
#endif
#if HAS_LOSS
  train();
#endif
  predict(&params);
  return EXIT_SUCCESS;
}
