/* Prints what the model named m gives for the rows in rows.inc, as `ingot run` does. */
#include "m.h"

#include <stdio.h>
#include <string.h>

int main(void) {
  static const int8_t rows[] = {
#include "rows.inc"
  };
  static m_workspace work;
  static OUTPUT output[M_OUTPUT_SIZE];
  for (const int8_t *row = rows; row < rows + sizeof rows; row += M_INPUT_SIZE) {
#ifdef IN_WORKSPACE
    const int8_t *input = memcpy(m_input_in(&work), row, M_INPUT_SIZE);
#else
    const int8_t *input = row;
#endif
    if (m_predict(m_embedded_params(), &work, input, output, 1)) return 1;
    for (int i = 0; i < M_OUTPUT_SIZE; i++)
      printf("%d%c", (int)output[i], i + 1 < M_OUTPUT_SIZE ? ',' : '\n');
  }
  return 0;
}
