/* The least that a device does with an embedded model. With -DWITHOUT_MODEL, what it has anyway. */
#include "mlp.h"

float input[MLP_INPUT_SIZE], output[MLP_OUTPUT_SIZE];

int main(void) {
#ifdef WITHOUT_MODEL
  output[0] = input[0];
  return 0;
#else
  static mlp_workspace work;
  return mlp_predict(mlp_embedded_params(), &work, input, output, 1);
#endif
}
