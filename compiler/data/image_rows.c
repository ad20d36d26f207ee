/* Fitting images to a field. Rows take a byte a value, until an image of 16 bits makes them all floats.
 * In an int8 field, black is -128. */
#include "data/image.h"
#include "data/pixels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
  Context *context;
  const Field *field;
  const Array *given; /* one file that is open, or else */
  NameList paths;
  Array array;
  void *values; /* the array's bytes */
  Image image;  /* the one at hand, and its file */
  Array file;
} Rows;

static bool can_be_channels(int64_t extent) {
  return extent == 1 || extent == 3;
}

static bool has_channels_last(const Shape *shape) {
  return shape->rank == 3 && !can_be_channels(shape->extent[0]) && can_be_channels(shape->extent[2]);
}

static bool fit_image(Image *image, const char *name, const Field *field, ingot_error *error) {
  const Shape *shape = &field->row;
  bool flat = shape->rank < 2;
  int across = shape->rank - 1 - has_channels_last(shape);
  int64_t width = flat ? image->width : shape->extent[across],
          height = flat ? image->height : shape->extent[across - 1];
  int64_t size = ingot_shape_size(shape), area = width * height;
  if (flat && size != area && size != 3 * area)
    return ingot_report(error, "%s: the image is %d by %d pixels but the model needs %" PRId64 " values", name,
                        image->width, image->height, size);
  if (size != area && size != 3 * area)
    return ingot_report(
        error,
        "%s: an image needs an input of [channels, height, width] or [height, width, channels], with 1 or 3 channels",
        name);
  if (size == area && image->channels == 3) ingot_image_make_grey(image);
  if (field->resize && !ingot_image_resize(image, (int)field->resize, (int)width, (int)height))
    return ingot_report(error, "%s: out of memory", name);
  if (image->width != width || image->height != height)
    return ingot_report(
        error,
        "%s: the image is %d by %d pixels but the model needs %" PRId64 " by %" PRId64
        "; to scale and crop it, give the script's input { resize = %" PRId64 " }, or a model file -D resize=%" PRId64,
        name, image->width, image->height, width, height, ingot_max(width, height), ingot_max(width, height));
  return true;
}

static int8_t quantized_pixel(const Field *field, float pixel) {
  return (int8_t)fminf(fmaxf(rintf(pixel / field->scale) + (float)field->zero_point, INT8_MIN), INT8_MAX);
}

static void add_row(Rows *rows, int64_t capacity, const Array *file) {
  Image *image = &rows->image;
  Array *array = &rows->array;
  ingot_error error;
  if (!ingot_image_decode(image, file, &error) || !fit_image(image, file->name, rows->field, &error))
    ingot_fail(rows->context, "%s", error.message);
  size_t size = (size_t)ingot_shape_size(&array->row), area = ingot_image_area(image),
         next = (size_t)array->rows * size;
  bool is_deep = image->is_deep && !ingot_is_narrow(rows->field->storage);
  if (!array->rows || (is_deep && array->element == ELEMENT_U8)) {
    array->element = is_deep ? ELEMENT_F32 : rows->field->storage == INGOT_I8 ? ELEMENT_I8 : ELEMENT_U8;
    rows->values = ingot_allocate(rows->context, (size_t)capacity, size * ingot_element_bytes(array->element));
    for (size_t i = 0; i < next; i++)
      ((float *)rows->values)[i] = array->bytes[i];
    array->bytes = rows->values;
  }
  unsigned steps_per_level = image->is_deep ? UINT16_MAX / UINT8_MAX : 1;
  unsigned black = array->element == ELEMENT_I8 ? (uint8_t)INT8_MIN : 0;
  size_t channels = size / area, pixel_stride = has_channels_last(&array->row) ? channels : 1;
  for (size_t channel = 0; channel < channels; channel++)
    for (size_t i = 0, place = next + channel * (pixel_stride > 1 ? 1 : area); i < area; i++, place += pixel_stride) {
      unsigned sample = ingot_get_sample(image, image->channels == 1 ? i : 3 * i + channel);
      if (array->element == ELEMENT_F32)
        ((float *)rows->values)[place] = (float)sample / (float)steps_per_level;
      else if (rows->field->was_float)
        ((int8_t *)rows->values)[place] = quantized_pixel(rows->field, (float)sample / (float)steps_per_level);
      else
        ((uint8_t *)rows->values)[place] =
            (uint8_t)(black + (image->is_deep ? (sample + steps_per_level / 2) / steps_per_level : sample));
    }
  array->rows++;
  free(image->samples);
  image->samples = NULL;
}

static void add_rows(void *argument) {
  Rows *rows = argument;
  if (rows->given) add_row(rows, 1, rows->given);
  for (int i = 0; i < rows->paths.count; i++) {
    ingot_error error;
    if (!ingot_bytes_open(&rows->file, rows->paths.items[i], &error)) ingot_fail(rows->context, "%s", error.message);
    add_row(rows, rows->paths.count, &rows->file);
    ingot_array_close(&rows->file);
  }
}

static Array read_rows(Rows rows, const char *name) {
  rows.array = (Array){.name = name, .row = rows.field->row};
  if (ingot_try(rows.context, add_rows, &rows)) return rows.array;
  free(rows.image.samples);
  ingot_array_close(&rows.file);
  ingot_error error = rows.context->error;
  ingot_fail(rows.context, "%s", error.message);
}

Array ingot_image_row(Context *context, const Array *file, const Field *field) {
  return read_rows((Rows){.context = context, .field = field, .given = file}, file->name);
}

Array ingot_image_rows(Context *context, const char *name, NameList paths, const Field *field) {
  return read_rows((Rows){.context = context, .field = field, .paths = paths}, name);
}
