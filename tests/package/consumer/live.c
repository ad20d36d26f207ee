/* Learns y = 2x + 1 with the library, and prints y at 3. */
#include <ingot.h>

#include <stdio.h>

/* Names that libtcc has too. */
int load, store, next, file;

int main(int count, char **arguments) {
  const float x[] = {-1, 1, 3}, y[] = {-1, 3};
  float result = 0;
  ingot_error error = {"usage: live SCRIPT"};
  ingot_model *model = count == 2 ? ingot_model_open(arguments[1], NULL, &error) : NULL;
  int failed = !model;
  for (int step = 0; step < 500 && !failed; step++)
    failed = ingot_model_train_step(model, (const void *[]){x}, (const void *[]){y}, NULL, &error);
  if (failed || ingot_model_predict(model, (const void *[]){&x[2]}, (void *[]){&result}, 1, &error))
    return fprintf(stderr, "%s\n", error.message), 1;
  printf("%.2f\n", result);
  ingot_model_close(model);
}
