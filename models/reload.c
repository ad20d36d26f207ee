/* Fits a Lua model to a sine, and follows edits of its script. Each press of Enter trains a little more.
 *
 *   cc models/reload.c $(pkg-config --cflags --libs ingot) -o reload && ./reload models/reload.lua */
#include <ingot.h>

#include <math.h>
#include <stdio.h>

enum { ROWS = 32, STEPS = 500 };

static int takes_one_float(const ingot_model *model, ingot_role role) {
  const ingot_field *field = ingot_model_field(model, role, 0);
  return ingot_model_field_count(model, role) == 1 && field->type == INGOT_F32 && field->size == 1;
}

static ingot_status train(ingot_model *model, ingot_error *error) {
  float x[ROWS], y[ROWS], losses[STEPS];
  for (int row = 0; row < ROWS; row++) {
    x[row] = 6.0f * (float)row / ROWS - 3;
    y[row] = sinf(x[row]);
  }
  for (int step = 0; step < STEPS; step++) {
    ingot_status status = ingot_model_train_step(model, (const void *[]){x}, (const void *[]){y}, &losses[step], error);
    if (status) return status;
  }
  printf("loss %f to %f\n", losses[0], losses[STEPS - 1]);
  return INGOT_OK;
}

int main(int argc, char **argv) {
  ingot_error error = {"usage: reload SCRIPT"};
  ingot_model *model = argc == 2 ? ingot_model_open(argv[1], &(ingot_model_options){.batch = ROWS}, &error) : NULL;
  if (!model) return fprintf(stderr, "%s\n", error.message), 1;
  if (!takes_one_float(model, INGOT_INPUT) || !takes_one_float(model, INGOT_TARGET)) {
    ingot_model_close(model);
    return fputs("the model must learn one float from one float\n", stderr), 1;
  }
  char line[256];
  do {
    /* A script with a mistake in it leaves the model as it was, so the program goes on. */
    if (ingot_model_changed(model)) puts(ingot_model_reload(model, &error) ? error.message : "reloaded");
    if (train(model, &error)) puts(error.message);
    fflush(stdout);
  } while (fgets(line, sizeof line, stdin));
  ingot_model_close(model);
}
