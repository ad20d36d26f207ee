/* Times one way to get a batch's Jacobians from the code that jacobians.lua generates.
 *
 *   jacobians row|batch|stacked SECONDS WEIGHTS INPUT OUTPUT
 *
 * Prints the median µs for the batch. INPUT and OUTPUT are raw floats: the rows, and their values and then their
 * matrices. The script is built twice, so that neither way has to use the other's layout of the weights. */
#define _POSIX_C_SOURCE 200809L
#include "dynamics.h"
#include "stacked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROWS = DYNAMICS_BATCH, INPUTS = DYNAMICS_INPUT_SIZE, OUTPUTS = DYNAMICS_OUTPUT_SIZE, MOST_SAMPLES = 100000 };

typedef ingot_status Way(void);

static dynamics_params params;
static dynamics_workspace work;
static stacked_params stacked_weights;
static stacked_workspace stacked_work;
static float input[ROWS * INPUTS], value[ROWS * OUTPUTS], derivative[ROWS * OUTPUTS * INPUTS];

static ingot_status row_by_row(void) {
  ingot_status status = INGOT_OK;
  for (size_t row = 0; row < ROWS && status == INGOT_OK; row++)
    status = dynamics_jacobian(&params, &work, input + row * INPUTS, value + row * OUTPUTS,
                               derivative + row * OUTPUTS * INPUTS);
  return status;
}

static ingot_status whole_batch(void) {
  return dynamics_jacobians(&params, &work, input, value, derivative, ROWS);
}

static ingot_status stacked(void) {
  stacked_gradients_output output = {.value = value, .derivative = derivative};
  return stacked_gradients(&stacked_weights, &stacked_work, input, &output, ROWS);
}

static void require(int holds, const char *complaint) {
  if (holds) return;
  fprintf(stderr, "jacobians: %s\n", complaint);
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_us(Way *way, double seconds) {
  static double samples[MOST_SAMPLES];
  size_t count = 0;
  for (double end = now() + seconds; count < MOST_SAMPLES && (count == 0 || now() < end);) {
    double start = now();
    require(way() == INGOT_OK, "a call failed");
    samples[count++] = now() - start;
  }
  qsort(samples, count, sizeof *samples, by_value);
  return 1e6 * samples[count / 2];
}

int main(int argc, char **argv) {
  require(argc == 6, "usage: jacobians row|batch|stacked SECONDS WEIGHTS INPUT OUTPUT");
  Way *way = !strcmp(argv[1], "row") ? row_by_row : !strcmp(argv[1], "batch") ? whole_batch : stacked;
  double seconds = strtod(argv[2], NULL);
  require(dynamics_load(&params, argv[3], NULL) == INGOT_OK &&
              stacked_load(&stacked_weights, argv[3], NULL) == INGOT_OK,
          "cannot load the weights");
  FILE *file = fopen(argv[4], "rb");
  require(file && fread(input, sizeof input, 1, file) && !fclose(file), "cannot read the input");

  median_us(way, seconds / 5); /* warms up, as `ingot bench` does */
  printf("%.3f\n", median_us(way, seconds));

  file = fopen(argv[5], "wb");
  require(file && fwrite(value, sizeof value, 1, file) && fwrite(derivative, sizeof derivative, 1, file) &&
              !fclose(file),
          "cannot write the output");
}
