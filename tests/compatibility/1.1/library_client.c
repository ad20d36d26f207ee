/* Uses the functions and options of ingot.h that are new in this release. */
#include <ingot.h>

#include <stdio.h>

static int use_pair(ingot_model *model, ingot_error *error) {
  const float sizes[] = {50, 2, 120, 4}, prices[] = {160, 390};
  const int32_t wards[] = {0, 1};
  const void *rows[] = {prices, sizes, wards};
  float price[2], slopes[4];
  if (ingot_model_load_checkpoint(model, "pair-checkpoint.safetensors", error) || ingot_model_seed(model, 3, error) ||
      ingot_model_set_optimizer_rate(model, "head", 0.01F, error) ||
      ingot_model_call(model, "learn", rows, NULL, NULL, 2, error) ||
      ingot_model_call(model, "estimate_jacobians", rows + 1, NULL, (void *[]){price, slopes}, 2, error) ||
      ingot_model_fit_statistics(model, "learn", rows, NULL, 2, error) ||
      ingot_model_save_checkpoint(model, "copy", error))
    return 1;
  int last = ingot_model_entry_field_count(model, "learn", INGOT_INPUT) - 1;
  printf("library %d %s %g %g %g\n", ingot_model_entry(model, 0) != NULL,
         ingot_model_entry_field(model, "learn", INGOT_INPUT, last)->key, ingot_model_metric(model, "after"), price[1],
         slopes[3]);
  return 0;
}

static int use_effect(ingot_model *model, ingot_error *error) {
  float sound[32] = {1, -1, 0.5F}, flat[128];
  const float knobs[] = {0.5F, 1};
  const void *inputs[] = {knobs, sound};
  if (ingot_model_call(model, "accumulate", inputs, inputs + 1, NULL, 2, error) ||
      ingot_model_get_gradients(model, flat, error) || ingot_model_call(model, "warm_up", NULL, NULL, NULL, 0, error) ||
      ingot_model_call(model, "stream", inputs, NULL, (void *[]){sound}, 15, error))
    return 1;
  ingot_pace pace = ingot_model_pace(model, "stream", 0);
  printf("library %zu %zu %zu %zu %g %g\n", ingot_model_position(model, "stream"), pace.latency, pace.hop,
         pace.output_hop, flat[0], sound[9]);
  return 0;
}

static int use_dense(ingot_model *model, ingot_error *error) {
  (void)error;
  const ingot_field *field = ingot_model_field(model, INGOT_INPUT, 0);
  printf("library %d %g %d\n", field->type == INGOT_I8, field->scale, field->zero_point);
  return 0;
}

static int with(const char *path, const ingot_model_options *options, int (*use)(ingot_model *, ingot_error *)) {
  ingot_error error;
  ingot_model *model = ingot_model_open(path, options, &error);
  int failed = !model || use(model, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  ingot_model_close(model);
  return failed;
}

int main(void) {
  const ingot_model_options effect = {
      .weights = "effect.safetensors", .entries = (const char *[]){"stream", "accumulate"}, .entry_count = 2};
  return with("pair.lua", &(ingot_model_options){.weights = "pair.safetensors"}, use_pair) ||
         with("effect.lua", &effect, use_effect) ||
         with("dense.tflite", &(ingot_model_options){.weight_type = INGOT_BF16, .config = NULL}, use_dense);
}
