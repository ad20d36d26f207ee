/* Changes to a decoded image that keep its size. */
#include "data/pixels.h"

#include <stdlib.h>

enum { PIXEL_LIMIT = 1 << 28 };

const char *ingot_image_allocate(Image *image, uint32_t width, uint32_t height) {
  if (!width || !height) return "it has no pixels";
  if ((uint64_t)width * height > PIXEL_LIMIT) return "it has more than 268 million pixels";
  image->width = (int)width;
  image->height = (int)height;
  image->samples = calloc(ingot_image_area(image), (size_t)image->channels << image->is_deep);
  return image->samples ? NULL : "out of memory";
}

void ingot_image_lay_on_white(Image *image) {
  if (image->channels % 2) return;
  size_t colours = (size_t)--image->channels;
  unsigned white = ingot_full_scale(image);
  for (size_t i = 0; i < ingot_image_area(image); i++) {
    unsigned alpha = ingot_get_sample(image, i * (colours + 1) + colours);
    for (size_t channel = 0; channel < colours; channel++) {
      unsigned value = ingot_get_sample(image, i * (colours + 1) + channel);
      if (!image->is_premultiplied) value = (value * alpha + white / 2) / white;
      ingot_set_sample(image, i * colours + channel, value < alpha ? value + white - alpha : white);
    }
  }
}

/* By the weights of ITU-R 601. */
void ingot_image_make_grey(Image *image) {
  for (size_t i = 0; i < ingot_image_area(image); i++) {
    unsigned red = ingot_get_sample(image, 3 * i), green = ingot_get_sample(image, 3 * i + 1),
             blue = ingot_get_sample(image, 3 * i + 2);
    ingot_set_sample(image, i, (red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16);
  }
  image->channels = 1;
}

bool ingot_image_turn_upright(Image *image) {
  int code = image->orientation;
  if (code < 2 || code > 8) return true;
  bool transposes = code >= 5, from_right = code == 2 || code == 3 || code == 7 || code == 8,
       from_bottom = code == 3 || code == 4 || code == 6 || code == 7;
  size_t width = (size_t)image->width, height = (size_t)image->height, channels = (size_t)image->channels;
  Image upright = {.channels = image->channels, .is_deep = image->is_deep};
  if (ingot_image_allocate(&upright, (uint32_t)(transposes ? height : width), (uint32_t)(transposes ? width : height)))
    return false;
  for (size_t y = 0; y < height; y++)
    for (size_t x = 0; x < width; x++) {
      size_t across = from_right ? width - 1 - x : x, down = from_bottom ? height - 1 - y : y;
      size_t place = transposes ? across * height + down : down * width + across;
      for (size_t channel = 0; channel < channels; channel++)
        ingot_set_sample(&upright, place * channels + channel,
                         ingot_get_sample(image, (y * width + x) * channels + channel));
    }
  free(image->samples);
  *image = upright;
  return true;
}
