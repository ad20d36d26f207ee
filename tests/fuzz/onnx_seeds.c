/* onnx_seeds FOLDER CASE... makes seeds of the small models among ONNX's test cases. Their small inputs after the first
 * become initializers, since the importer must know such things as shapes and axes. Those cases have few
 * inner graphs, and no functions or external data, so it adds the samples of the tests. */
#include "onnx/samples.h"

#include <stdio.h>
#include <string.h>

enum { SEED_BYTES = 2048, INPUT_BYTES = 160 };

typedef struct {
  Context context;
  const char *folder, *test;
  bool failed;
} Seed;

static void write_seed(void *argument) {
  Seed *seed = argument;
  Context *context = &seed->context;
  OnnxModel *model = ingot_onnx_decode(context, ingot_format(context, "%s/model.onnx", seed->test),
                                       &ingot__onnx__model_proto__descriptor);
  Ingot__Onnx__GraphProto *graph = model->graph;
  if (!graph->n_initializer) graph->initializer = NEW(context, OnnxTensor *, graph->n_input);
  for (size_t i = 0, count = graph->n_initializer ? 0 : graph->n_input; i < count; i++) {
    const char *path = ingot_format(context, "%s/test_data_set_0/input_%zu.pb", seed->test, i);
    OnnxTensor *tensor = ingot_onnx_decode(context, path, &ingot__onnx__tensor_proto__descriptor);
    tensor->name = graph->input[i]->name;
    bool is_data = !i && tensor->data_type == ONNX_FLOAT && tensor->n_dims;
    if (!is_data && protobuf_c_message_get_packed_size(&tensor->base) < INPUT_BYTES)
      graph->initializer[graph->n_initializer++] = tensor;
  }
  model->producer_name = graph->name = NULL;
  for (size_t i = 0; i < graph->n_output; i++)
    graph->output[i]->type = NULL;
  uint8_t bytes[SEED_BYTES];
  if (protobuf_c_message_get_packed_size(&model->base) > sizeof bytes) return;
  size_t size = protobuf_c_message_pack(&model->base, bytes);
  const char *name = strrchr(seed->test, '/');
  FILE *file = fopen(ingot_format(context, "%s/%s", seed->folder, name ? name + 1 : seed->test), "wb");
  seed->failed = !file || fwrite(bytes, 1, size, file) != size;
  if (file && fclose(file)) seed->failed = true;
}

static void write_samples(const char *folder) {
  static void (*const plain[])(void) = {build_branch, build_scan, build_function_with_external_data, build_accumulator,
                                        build_picker};
  static void (*const loops[])(int64_t trips) = {build_counted_loop, build_stopping_loop, build_sequence_loop};
  for (int i = 0; i < COUNT_OF(plain) + COUNT_OF(loops); i++) {
    char path[4096];
    snprintf(path, sizeof path, "%s/sample_%d", folder, i);
    if (i < COUNT_OF(plain))
      plain[i]();
    else
      loops[i - COUNT_OF(plain)](3);
    save_model(path);
  }
}

int main(int count, char **arguments) {
  if (count > 1) write_samples(arguments[1]);
  for (int i = 2; i < count; i++) {
    Seed seed = {.folder = arguments[1], .test = arguments[i]};
    ingot_try(&seed.context, write_seed, &seed); /* a case whose inputs are not tensors is left out */
    ingot_context_free(&seed.context);
    if (!seed.failed) continue;
    perror(seed.folder);
    return 1;
  }
  return 0;
}
