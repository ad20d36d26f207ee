/* Times the calls of a generated stream of one channel, named `sound`:
 *
 *   audio WEIGHTS OUTPUT STEPS...
 *
 * For each size it prints the median and the slowest call, in microseconds. A sequence is taken several times, and each
 * call counts with its quickest turn, which leaves out interrupts but not a call that has more to do. */
#define _POSIX_C_SOURCE 200809L
#include "sound.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SAMPLES = 16384, TURNS = 5 };

static sound_params params;
static sound_workspace work;
static float input[SAMPLES], output[SAMPLES];
static double times[SAMPLES];

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_calls(size_t steps) {
  size_t calls = SAMPLES / steps;
  for (int turn = 0; turn < TURNS; turn++) {
    sound_reset(&work);
    double before = microseconds();
    for (size_t call = 0; call < calls; call++) {
      sound_stream(&params, &work, input + call * steps, output + call * steps, steps);
      double after = microseconds();
      if (!turn || after - before < times[call]) times[call] = after - before;
      before = after;
    }
  }
  qsort(times, calls, sizeof *times, by_value);
  printf("%g %g\n", times[calls / 2], times[calls - 1]);
}

int main(int count, char **arguments) {
  if (count < 4 || sound_load(&params, arguments[1], NULL)) return 1;
  for (int i = 0; i < SAMPLES; i++)
    input[i] = 0.5f * sinf(1e-5f * (float)i * (float)i);
  for (int i = 3; i < count; i++)
    time_calls(strtoul(arguments[i], NULL, 10));
  FILE *file = fopen(arguments[2], "wb");
  return !file || fwrite(output, sizeof output, 1, file) != 1 || fclose(file);
}
