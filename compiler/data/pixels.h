/* A decoded image, and the steps that lead from a file to a model's row. */
#ifndef INGOT_DATA_PIXELS_H
#define INGOT_DATA_PIXELS_H

#include "data/array.h"

typedef struct {
  int width, height;
  int channels;          /* grey or RGB, and then alpha if they are an even number */
  bool is_deep;          /* a sample is a uint16_t rather than a byte */
  bool is_premultiplied; /* by alpha */
  int orientation;       /* as EXIF and TIFF number it: 2 to 8 are not upright */
  void *samples;         /* line by line, with the channels together; the holder frees them */
} Image;

static inline size_t ingot_image_area(const Image *image) {
  return (size_t)image->width * (size_t)image->height;
}

static inline unsigned ingot_full_scale(const Image *image) {
  return image->is_deep ? UINT16_MAX : UINT8_MAX;
}

static inline unsigned ingot_get_sample(const Image *image, size_t index) {
  return image->is_deep ? ((const uint16_t *)image->samples)[index] : ((const uint8_t *)image->samples)[index];
}

static inline void ingot_set_sample(const Image *image, size_t index, unsigned value) {
  if (image->is_deep)
    ((uint16_t *)image->samples)[index] = (uint16_t)value;
  else
    ((uint8_t *)image->samples)[index] = (uint8_t)value;
}

/* Sets the size, and makes room for the image's channels at its depth. Returns NULL, or else why it cannot. */
const char *ingot_image_allocate(Image *image, uint32_t width, uint32_t height);

/* Gives upright grey or RGB, as the file has it, on a white ground. Free the samples even after a failure. */
bool ingot_image_decode(Image *image, const Array *file, ingot_error *error);

/* For ingot_image_decode: the image as it is stored. */
bool ingot_is_tiff(const Array *file);
bool ingot_decode_tiff(Image *image, const Array *file, ingot_error *error);

/* Takes the alpha channel out, if there is one. */
void ingot_image_lay_on_white(Image *image);

void ingot_image_make_grey(Image *image);

/* These two return false if memory runs out. The second scales the shorter side to `side`, then keeps the middle
 * `width` by `height`, which are no larger than `side`. */
bool ingot_image_turn_upright(Image *image);
bool ingot_image_resize(Image *image, int side, int width, int height);

#endif
