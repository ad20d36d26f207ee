/* Checks for the programs that tests/cli/streaming.c builds from generated code. */
#ifndef INGOT_TESTS_STREAM_EXPECT_H
#define INGOT_TESTS_STREAM_EXPECT_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, __LINE__)

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d does not hold\n", line);
  exit(1);
}

static int are_close(const float *actual, const float *expected, int count) {
  for (int i = 0; i < count; i++)
    if (!(fabsf(actual[i] - expected[i]) <= 1e-5f + 1e-4f * fabsf(expected[i]))) return 0;
  return 1;
}

#endif
