/* Prints one core's peak rate of float32 multiply-adds, in GFLOP/s, with the widest vectors that the compiler's flags
 * allow. Compile with -ffp-contract=fast. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

/* Enough independent sums to fill every pipeline, and few enough to stay in registers. */
#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, SUMS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, SUMS = 24 };
#else
enum { LANES = 4, SUMS = 12 };
#endif
enum { STEPS = 1000000, TRIALS = 20 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float source = 0.5F, sink;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double trial(void) {
  double start = now();
  Vector zero = {0}, factor = zero + source, term = zero + source, sums[SUMS];
#pragma GCC unroll 24
  for (int i = 0; i < SUMS; i++)
    sums[i] = zero + source;
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++)
      sums[i] = sums[i] * factor + term;
  }
#pragma GCC unroll 24
  for (int i = 0; i < SUMS; i++)
    zero += sums[i];
  for (int lane = 0; lane < LANES; lane++)
    sink = zero[lane];
  return 2e-9 * LANES * SUMS * STEPS / (now() - start);
}

int main(void) {
  double best = 0;
  for (int i = 0; i < TRIALS; i++) {
    double rate = trial();
    if (rate > best) best = rate;
  }
  printf("%.2f\n", best);
}
