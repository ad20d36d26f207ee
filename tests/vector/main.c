/* Runs the checks of one architecture's vector layer, or exits with 77 if this CPU lacks it. An argument sets the
 * step between the floats that sweeps try: 1 is exhaustive, and takes hours. */
#include "check.h"
#include "ingot_half.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SWEEP_STEP
#define SWEEP_STEP 40009
#endif

uint32_t sweep_step = SWEEP_STEP;
static long failures;

void report_failure(const char *check, const char *format, ...) {
  if (failures++ >= 40) return;
  va_list arguments;
  va_start(arguments, format);
  printf("%s: ", check);
  vprintf(format, arguments);
  printf("\n");
  va_end(arguments);
}

uint32_t random_bits(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 32);
}

int same_float(float a, float b) {
  return ingot_float_to_bits(a) == ingot_float_to_bits(b) || (a != a && b != b);
}

static int cpu_can_run(void) {
#if defined(INGOT_AVX2)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#elif defined(INGOT_AVX512_VNNI)
  return __builtin_cpu_supports("avx512vnni");
#elif defined(INGOT_AVX512) && !defined(INGOT_SIMDE)
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#else
  return 1;
#endif
}

int main(int argc, char **argv) {
  if (!cpu_can_run()) {
    printf("skipped: this CPU lacks the instructions\n");
    return 77;
  }
  if (argc > 1) sweep_step = (uint32_t)strtoul(argv[1], NULL, 10);
  if (sweep_step == 0) {
    printf("the step must be a positive number\n");
    return 2;
  }
  check_halves();
#ifdef INGOT_CORTEX_M55 /* Helium has no denormals, so the scalar code that it is compared with must not either */
  __builtin_arm_set_fpscr(__builtin_arm_get_fpscr() | 1u << 24);
#endif
  check_ops();
#ifndef INGOT_CORTEX_M4 /* its functions are the portable ones, but large angles go to newlib, which is less exact */
  check_math();
#endif
  check_memory();
  check_integers();
  check_pack();
  printf("%ld failures\n", failures);
  return failures != 0;
}
