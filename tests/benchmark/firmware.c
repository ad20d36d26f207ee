/* Predicts one row on a Cortex-M under qemu's -icount, and prints the instructions that it took, then the output.
 * The model is named m, and input.inc lists the row. */
#include "m.h"

#include <stdio.h>

enum { CALIBRATION_TURNS = 1000000, TIMER_MASK = 0xffffff };

static volatile uint32_t *const systick = (volatile uint32_t *)0xe000e010; /* control, reload, count */

static uint32_t ticks_since(uint32_t start) {
  return (start - systick[2]) & TIMER_MASK;
}

int main(void) {
  static const int8_t input[M_INPUT_SIZE] = {
#include "input.inc"
  };
  static int8_t output[M_OUTPUT_SIZE];
  static m_workspace work;
  systick[1] = TIMER_MASK;
  systick[2] = 0;
  systick[0] = 5; /* on, from the processor's clock */

  uint32_t start = systick[2], turns = CALIBRATION_TURNS;
  __asm__ volatile("1: subs %0, #1\nbne 1b" : "+r"(turns) : : "cc");
  double instructions_per_tick = 2.0 * CALIBRATION_TURNS / ticks_since(start);

  start = systick[2];
  ingot_status status = m_predict(m_embedded_params(), &work, input, output, 1);
  printf("%.0f\n", ticks_since(start) * instructions_per_tick);
  for (int i = 0; i < M_OUTPUT_SIZE; i++)
    printf("%d\n", output[i]);
  return (int)status;
}
