/* What each layer of a function takes of a microcontroller's RAM and flash. */
#include "emit/usage.h"

#include "base/map.h"

static LayerMemory *layer_at(Context *context, MemoryUse *use, Map *by_path, const char *path) {
  LayerMemory **slot = (LayerMemory **)ingot_map_at(context, by_path, path);
  if (!*slot) {
    *slot = NEW(context, LayerMemory, 1);
    (*slot)->path = path;
    PUSH(context, *use, *slot);
  }
  return *slot;
}

/* A kernel goes to the first of its layers, and a weight to the first layer that reads it. */
MemoryUse ingot_memory_by_layer(Context *context, const Program *program, const Routine *routine) {
  Routine copy = *routine;
  copy.buffers = (BufferList){0};
  const int64_t *live = ingot_find_lifetimes(context, &copy);
  MemoryUse use = {0};
  Map by_path = {0}, counted = {0};
  for (int s = 0; s < routine->steps.count; s++) {
    const Kernel *kernel = routine->steps.items[s].kernel;
    if (!kernel || !kernel->origins.count) continue;
    LayerMemory *layer = layer_at(context, &use, &by_path, kernel->origins.items[0]->path);
    layer->ram = ingot_max(layer->ram, live[s]);
    for (int i = 0; i < kernel->operands.count; i++) {
      const Buffer *buffer = kernel->operands.items[i].buffer;
      bool is_parameter = buffer->kind == BUFFER_VARIABLE && buffer->variable->region == REGION_PARAMS;
      if (!is_parameter && buffer->kind != BUFFER_DATA) continue;
      void **mark = ingot_map_at(
          context, &counted, ingot_format(context, "%d", (is_parameter ? buffer->variable->node : buffer->data)->id));
      if (!*mark)
        layer->weights += is_parameter ? program->slots[buffer->variable->id].bytes
                                       : ingot_constant_size(buffer) * ingot_storage_bytes(buffer->storage);
      *mark = layer;
    }
  }
  return use;
}
