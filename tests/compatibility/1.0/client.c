/* Uses every function of the generated headers and of ingot_runtime.h. */
#include "curve.h"
#include "houses.h"
#include "letters.h"
#include "tiny.h"

#include <stdio.h>
#include <stdlib.h>

static ingot_error error;

static void require(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "%s: %s\n", ingot_status_text(status), error.message);
  exit(1);
}

static void show(const char *name, const float *values, size_t count) {
  printf("%s", name);
  for (size_t i = 0; i < count; i++)
    printf(" %g", values[i]);
  putchar('\n');
}

static char bytes[1 << 16];

static size_t read_bytes(const char *path) {
  FILE *file = fopen(path, "rb");
  size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
  if (file) fclose(file);
  return size;
}

static void run_backwards(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  (void)pool;
  while (count--)
    tasks(context, count, count + 1);
}

static const float sizes[HOUSES_BATCH * HOUSES_INPUT_SIZE_SIZE] = {50, 2, 120, 4, 80, 3, 145, 5};
static const float prices[HOUSES_BATCH * HOUSES_TARGET_PRICE_SIZE] = {160, 390, 270, 440};
static const int32_t wards[HOUSES_BATCH] = {0, 1, 2, 0}, kinds[HOUSES_BATCH] = {0, 2, 1, 2};
static const houses_input input = {.size = sizes, .ward = wards};
static const houses_target target = {.kind = kinds, .price = prices};

static houses_params params;
static houses_workspace work;
static houses_trainer trainer;
static houses_gradients gradients;

_Static_assert(sizeof params == HOUSES_PARAMS_BYTES && sizeof work == HOUSES_WORKSPACE_BYTES, "sizes");
_Static_assert(sizeof trainer == HOUSES_TRAINER_BYTES && sizeof gradients == HOUSES_GRADIENTS_BYTES, "sizes");
_Static_assert(HOUSES_ALIGNMENT % _Alignof(houses_params) == 0 && INGOT_VERSION_NUMBER >= 10000, "constants");
_Static_assert(INGOT_ERROR_INDEX == 1 && INGOT_ERROR_ARGUMENT == 2 && INGOT_ERROR_FILE == 3, "statuses");
_Static_assert(INGOT_ERROR_FORMAT == 4 && INGOT_ERROR_MISMATCH == 5 && INGOT_ERROR_READ == 6, "statuses");
_Static_assert(INGOT_ERROR_MEMORY == 7, "statuses");

static void predict(const char *name) {
  float scores[2 * HOUSES_OUTPUT_KIND_SIZE], price[2 * HOUSES_OUTPUT_PRICE_SIZE];
  require(houses_predict(&params, &work, &input, &(houses_output){.kind = scores, .price = price}, 2));
  show(name, scores, 2 * HOUSES_OUTPUT_KIND_SIZE);
  show(name, price, 2);
}

static void use_weights(void) {
  houses_init(&params, 1);
  require(houses_load(&params, "houses.safetensors", &error));
  work.pool = ingot_pool_new(ingot_cores() + 1);
  predict("loaded");
  ingot_pool_free(work.pool);
  static ingot_pool own = {run_backwards};
  work.pool = &own;
  require(houses_save(&params, "copy", &error));
  houses_init(&params, 2);
  require(houses_load_memory(&params, bytes, read_bytes("copy"), &error));
  static float flat[HOUSES_PARAM_COUNT];
  houses_get_params(&params, flat);
  houses_set_params(&params, flat);
  show("flat", flat, 8);
  predict("copied");
}

static void use_runtime(void) {
  ingot_table table = houses_params_table();
  const ingot_tensor *tensor = ingot_find_tensor(table, "embed.weight");
  static float values[HOUSES_PARAM_COUNT];
  ingot_tensor_read(tensor, &params, values);
  ingot_tensor_write(tensor, &params, values);
  printf("%s %d %zu %zu %d\n", tensor->name, tensor->rank, tensor->shape[0], ingot_flat_count(table),
         tensor->storage == INGOT_F32 && tensor->flags & INGOT_TENSOR_PARAMETER);
  show("tensor", values, ingot_tensor_size(tensor));
  ingot_flat_read(table, &params, values);
  ingot_flat_write(table, &params, values);

  ingot_section section = {table, &params, ""};
  ingot_adapter adapter = {"price.weight", "price.lora_A.weight", "price.lora_B.weight", 2};
  ingot_metadata note = {"note", "kept"};
  char text[16];
  require(ingot_save_file("copy", &section, 1, &note, 1, &error));
  require(ingot_read_metadata_file("copy", "note", text, sizeof text, &error));
  require(ingot_load_file("copy", &section, 1, &(ingot_load_options){.metadata = &note, .metadata_count = 1}, &error));
  require(ingot_save_merged_file("copy", &section, &adapter, 1, &note, 1, &error));
  size_t size = read_bytes("copy");
  require(ingot_read_metadata_memory(bytes, size, "note", text, sizeof text, &error));
  ingot_load_options options = {.partial = 1,
                                .ignore = (const char *[]){"body.*"},
                                .ignore_count = 1,
                                .optional = (const char *[]){"spare.*"},
                                .optional_count = 1,
                                .optional_prefix = "model.",
                                .adapters = &adapter,
                                .adapter_count = 1,
                                .seed = 1};
  require(ingot_load_memory(bytes, size, &section, 1, &options, &error));
  predict(text);
}

static void train(void) {
  houses_trainer_init(&trainer, 0);
  require(houses_load_checkpoint(&params, &trainer, "houses-checkpoint.safetensors", &error));
  require(houses_save_checkpoint(&params, &trainer, "copy", &error));
  require(houses_load_checkpoint_memory(&params, &trainer, bytes, read_bytes("copy"), &error));
  trainer.pool = NULL;
  houses_set_learning_rate(&trainer, 0.01F);
  float losses[4];
  for (int step = 0; step < 3; step++)
    require(houses_train_step(&params, &trainer, &input, &target, &losses[step]));
  show("last", (float[]){trainer.last.loss, trainer.last.weight, trainer.last.metrics.price_error}, 3);

  houses_zero_grad(&gradients);
  require(houses_accumulate(&params, &trainer, &gradients, &input, &target, &losses[3]));
  for (size_t i = 0; i < HOUSES_GRADIENT_COUNT; i++)
    houses_flat_gradients(&gradients)[i] *= 2;
  houses_step(&params, &trainer, &gradients);
  show("losses", losses, 4);

  float scores[HOUSES_BATCH * 3], price[HOUSES_BATCH], size_gradient[HOUSES_BATCH * 2], embedding[18], rate;
  houses_zero_grad(&gradients);
  require(houses_forward(&params, &trainer, &input, &(houses_output){scores, price}));
  houses_backward(&params, &trainer, &gradients, &(houses_output_gradient){scores, (float[]){0.01F, 0, 0, 0}},
                  &(houses_input_gradient){size_gradient});
  show("input gradient", size_gradient, 8);
  ingot_tensor_read(ingot_find_tensor(houses_gradients_table(), "gradient.embed.weight"), &gradients, embedding);
  show("gradient", embedding, 6);
  ingot_tensor_read(ingot_find_tensor(houses_optimizer_table(), "learning_rate"), &trainer.optimizer, &rate);
  show("rate", &rate, 1);
}

static void stream(void) {
  static letters_params weights;
  static letters_workspace voice;
  static letters_trainer teacher;
  static float scores[2 * LETTERS_STREAM_OUTPUT_SIZE];
  const int32_t text[LETTERS_BATCH * LETTERS_INPUT_SIZE + 1] = {97, 32, 99, 97, 116, 32, 115, 97, 116};
  letters_trainer_init(&teacher, 0);
  require(letters_load_checkpoint(&weights, &teacher, "letters-checkpoint.safetensors", &error));
  require(letters_stream(&weights, &voice, text, scores, 2));
  letters_state place = voice.state;
  letters_reset(&voice);
  voice.state = place;
  require(letters_stream(&weights, &voice, text + 2 * LETTERS_STREAM_INPUT_SIZE, scores, 1));
  printf("position %zu\n", letters_position(&voice));
  show("stream", scores + 97, 3);
  float losses[2];
  require(letters_train_step(&weights, &teacher, text, text + 1, &losses[0]));
  letters_reset_carry(&teacher);
  require(letters_train_step(&weights, &teacher, text, text + 1, &losses[1]));
  show("carried", losses, 2);
}

static void differentiate(void) {
  static curve_params weights;
  static curve_workspace space;
  static tiny_workspace tiny_space;
  const float x[CURVE_INPUT_SIZE] = {0.25F, -0.5F};
  float y[2 * CURVE_OUTPUT_SIZE], jacobian[2];
  require(curve_load(&weights, "curve.safetensors", &error));
  require(curve_jacobian(&weights, &space, x, y, jacobian));
  require(tiny_predict(tiny_embedded_params(), &tiny_space, x, y + 1, 1));
  show("curve", y, 2);
  show("jacobian", jacobian, 2);
}

int main(void) {
  use_weights();
  use_runtime();
  train();
  stream();
  differentiate();
  return 0;
}
