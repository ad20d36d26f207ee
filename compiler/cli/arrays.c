#include "cli/arrays.h"

#include "data/formats.h"
#include "data/npz.h"

#include <string.h>

static bool is_one_call(const Dataset *dataset, const Field *output) {
  return output->file.is_whole && dataset->rows == 1 && !dataset->is_stacked;
}

Shape ingot_output_shape(const Dataset *dataset, const Field *output) {
  if (is_one_call(dataset, output)) return output->file.shape;
  return ingot_with_rows(dataset->rows, dataset->is_stacked ? &output->file.shape : &output->row);
}

/* Keeps the first indices along an axis. */
static void trim(NamedArray *array, void *values, int axis, int64_t count) {
  size_t step = (size_t)ingot_storage_bytes(array->storage);
  for (int later = axis + 1; later < array->shape.rank; later++)
    step *= (size_t)array->shape.extent[later];
  size_t whole = step * (size_t)array->shape.extent[axis], kept = step * (size_t)count;
  size_t runs = (size_t)(ingot_shape_size(&array->shape) * ingot_storage_bytes(array->storage)) / whole;
  for (size_t run = 0; run < runs; run++)
    memmove((char *)values + run * kept, (char *)values + run * whole, kept);
  array->shape.extent[axis] = count;
}

void ingot_write_outputs(Context *context, Output *file, const Dataset *dataset, const FieldList *outputs,
                         void *const *values) {
  LIST(NamedArray) arrays = {0};
  for (int i = 0; i < outputs->count; i++) {
    const Field *field = &outputs->items[i];
    const FilePort *port = &field->file;
    if (!values[i]) continue;
    NamedArray array = {port->name   ? port->name
                        : field->key ? field->key
                                     : "output",
                        port->name ? port->type : ingot_npy_code(field->storage), ingot_output_shape(dataset, field),
                        field->storage, values[i]};
    for (int c = 0; port->count_key && is_one_call(dataset, field) && c < outputs->count; c++)
      if (values[c] && outputs->items[c].key && !strcmp(outputs->items[c].key, port->count_key))
        trim(&array, values[i], port->counted_axis, *(const int32_t *)values[c]);
    PUSH(context, arrays, array);
  }
  ingot_write_npz(context, file, arrays.items, arrays.count);
}
