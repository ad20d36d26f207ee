/* Uses every function of ingot.h. */
#include <ingot.h>

#include <stdio.h>

static int use(ingot_model *model, ingot_error *error) {
  const float sizes[] = {50, 2, 120, 4}, prices[] = {160, 390};
  const int32_t wards[] = {0, 1}, kinds[] = {0, 2};
  const void *inputs[] = {sizes, wards}, *targets[] = {kinds, prices};
  float scores[6], price[2], loss = 0;
  for (ingot_role role = INGOT_INPUT; role <= INGOT_OUTPUT; role++) {
    const ingot_field *field = ingot_model_field(model, role, ingot_model_field_count(model, role) - 1);
    printf("%s %d %d %zu\n", field->key, field->type == INGOT_I32, field->rank, field->size);
  }
  ingot_model_set_pool(model, NULL);
  if (ingot_model_init(model, 3, error) || ingot_model_load(model, "houses.safetensors", error) ||
      ingot_model_reload(model, error) || ingot_model_predict(model, inputs, (void *[]){scores, price}, 2, error) ||
      ingot_model_set_learning_rate(model, 0.01F, error) ||
      ingot_model_train_step(model, inputs, targets, &loss, error) || ingot_model_save(model, "copy", error))
    return 1;
  printf("library %zu %d %zu %g %g %g %g\n", ingot_model_batch(model), ingot_model_changed(model),
         ingot_flat_count(ingot_model_weights(model).table), scores[0], price[1], loss,
         ingot_model_metric(model, "price_error"));
  return 0;
}

int main(void) {
  ingot_error error;
  ingot_model_options options = {.defines = (const char *[]){"dropout=0"},
                                 .define_count = 1,
                                 .batch = 2,
                                 .seed = 1,
                                 .engine = INGOT_ENGINE_AUTO,
                                 .inference = 0,
                                 .script_timeout = 60};
  ingot_model *model = ingot_model_open("houses.lua", &options, &error);
  int failed = !*ingot_version() || !model || use(model, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  ingot_model_close(model);
  return failed;
}
