/* Trains the model named m on three images that it makes, and prints each loss. With REPORTS_RAM it ends with the bytes
 * of its structs and of the deepest stack. */
#include "m.h"

#include <stdio.h>

#ifndef INPUT
#define INPUT int8_t
#endif

enum { STEPS = 12, PAINTED_WORDS = 4096, PAINT = 0x5a5a5a5a };

static m_params params;
static m_trainer trainer;
static INPUT image[M_INPUT_SIZE];

int main(void) {
  float losses[STEPS];
  m_init(&params, 1);
  m_trainer_init(&trainer, 1);
#ifdef REPORTS_RAM
  volatile uint32_t *top, *word;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (word = top - PAINTED_WORDS; word < top; word++)
    *word = PAINT;
#endif
  for (int32_t step = 0; step < STEPS; step++) {
    const int32_t label = step % 3;
    for (int32_t i = 0; i < M_INPUT_SIZE; i++)
      image[i] = (INPUT)((i / (3 + 40 * label) * 37 + i % 3 * 50 * label) % 256 - 128);
    if (m_train_step(&params, &trainer, image, &label, &losses[step])) return 1;
  }
#ifdef REPORTS_RAM
  for (word = top - PAINTED_WORDS; *word == PAINT;)
    word++;
#endif
  for (int step = 0; step < STEPS; step++)
    printf("%.9g\n", (double)losses[step]);
#ifdef REPORTS_RAM
  printf("%u\n", (unsigned)(sizeof params + sizeof trainer + sizeof image + (size_t)(top - word) * sizeof *word));
#endif
  return 0;
}
