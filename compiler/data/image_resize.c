/* The usual preparation for published image models: an antialiased bicubic resize, then a crop of the middle. Sizes and
 * roundings follow torchvision on Pillow, since a model's answers shift with them. */
#include "data/pixels.h"

#include <math.h>
#include <stdlib.h>

/* Keys' cubic, with a = -0.5. */
static double cubic(double distance) {
  double x = fabs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/* Scales the lines to `scaled` pixels and keeps the middle `kept`. The result is transposed, so that a second call does
 * the other axis and turns it back. */
static bool resample_lines(Image *image, int64_t scaled, int kept) {
  double scale = image->width / (double)scaled, spread = fmax(scale, 1), first = rint((double)(scaled - kept) / 2);
  size_t channels = (size_t)image->channels, height = (size_t)image->height;
  Image result = {image->height, kept, image->channels, image->is_deep,
                  .samples = malloc((size_t)kept * height * channels << image->is_deep)};
  size_t next = 0;
  double *weights = malloc((size_t)image->width * sizeof *weights);
  for (int x = 0; result.samples && weights && x < kept; x++) {
    double centre = (first + x + 0.5) * scale, total = 0;
    size_t begin = (size_t)fmax(centre - 2 * spread + 0.5, 0),
           end = (size_t)fmin(centre + 2 * spread + 0.5, image->width);
    for (size_t i = begin; i < end; i++)
      total += weights[i] = cubic(((double)i + 0.5 - centre) / spread);
    for (size_t y = 0; y < height; y++)
      for (size_t channel = 0; channel < channels; channel++) {
        size_t line = y * (size_t)image->width * channels + channel;
        double sum = 0;
        for (size_t i = begin; i < end; i++)
          sum += weights[i] * ingot_get_sample(image, line + i * channels);
        ingot_set_sample(&result, next++, (unsigned)fmin(fmax(sum / total + 0.5, 0), ingot_full_scale(image)));
      }
  }
  bool sound = result.samples && weights;
  free(weights);
  free(image->samples);
  image->samples = result.samples;
  image->width = result.width;
  image->height = result.height;
  return sound;
}

bool ingot_image_resize(Image *image, int side, int width, int height) {
  int64_t shorter = ingot_min(image->width, image->height);
  int64_t scaled_width = image->width * (int64_t)side / shorter,
          scaled_height = image->height * (int64_t)side / shorter;
  return resample_lines(image, scaled_width, width) && resample_lines(image, scaled_height, height);
}
