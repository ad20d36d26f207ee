/* Decoding with libpng and libjpeg, to the pixels that Pillow gives: no gamma, profile or rotation is applied. */
#include "data/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h> /* needs stdio.h before it */
#include <png.h>

typedef struct {
  const Array *file;
  ingot_error *error;
  size_t position;
  jmp_buf escape;
} Decoder;

static bool is_png(const Array *file) {
  return file->rows >= 8 && !png_sig_cmp(file->bytes, 0, 8);
}

bool ingot_is_image(const Array *file) {
  return is_png(file) || (file->rows >= 3 && !memcmp(file->bytes, "\xFF\xD8\xFF", 3));
}

static _Noreturn void give_up(Decoder *decoder, const char *cause) {
  ingot_report(decoder->error, "%s: cannot read the image: %s", decoder->file->name, cause);
  longjmp(decoder->escape, 1);
}

static void allocate_pixels(Decoder *decoder, Image *image, size_t width, size_t height, int channels) {
  if ((uint64_t)width * height > PIXEL_LIMIT) give_up(decoder, "it has more than 268 million pixels");
  *image = (Image){(int)width, (int)height, channels, malloc(width * height * (size_t)channels)};
  if (!image->pixels) give_up(decoder, "out of memory");
}

static unsigned char *line_of(const Image *image, size_t y) {
  return image->pixels + y * (size_t)image->width * (size_t)image->channels;
}

static void on_png_error(png_structp png, const char *cause) {
  give_up(png_get_error_ptr(png), cause);
}

static void on_png_warning(png_structp png, const char *cause) {
  (void)png, (void)cause;
}

static void supply_png(png_structp png, png_bytep bytes, size_t count) {
  Decoder *decoder = png_get_io_ptr(png);
  if (count > (size_t)decoder->file->rows - decoder->position) give_up(decoder, "the file is truncated");
  memcpy(bytes, decoder->file->bytes + decoder->position, count);
  decoder->position += count;
}

static bool read_png(Decoder *decoder, png_structp png, png_infop info, Image *image) {
  if (setjmp(decoder->escape)) return false;
  png_set_error_fn(png, decoder, on_png_error, on_png_warning);
  png_set_read_fn(png, decoder, supply_png);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_strip_alpha(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  allocate_pixels(decoder, image, png_get_image_width(png, info), png_get_image_height(png, info),
                  png_get_channels(png, info));
  for (int pass = 0; pass < passes; pass++)
    for (int y = 0; y < image->height; y++)
      png_read_row(png, line_of(image, (size_t)y), NULL);
  return true;
}

static void on_jpeg_error(j_common_ptr jpeg) {
  char cause[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, cause);
  give_up(jpeg->client_data, cause);
}

/* libjpeg only warns about data that ends early, and makes the rest grey. */
static void on_jpeg_message(j_common_ptr jpeg, int level) {
  if (level < 0 && (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER))
    on_jpeg_error(jpeg);
}

/* Adobe's files, which are all of them in practice, hold the inks inverted. */
static void inks_to_colours(Image *image) {
  unsigned char *pixels = image->pixels;
  for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++)
    for (size_t channel = 0, black = pixels[4 * i + 3]; channel < 3; channel++)
      pixels[3 * i + channel] = (unsigned char)((pixels[4 * i + channel] * black + 127) / 255);
  image->channels = 3;
}

static bool read_jpeg(Decoder *decoder, struct jpeg_decompress_struct *jpeg, Image *image) {
  if (setjmp(decoder->escape)) return false;
  jpeg_create_decompress(jpeg);
  jpeg_mem_src(jpeg, decoder->file->bytes, (unsigned long)decoder->file->rows);
  jpeg_read_header(jpeg, TRUE);
  jpeg->out_color_space = jpeg->num_components == 1 ? JCS_GRAYSCALE : jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
  jpeg_calc_output_dimensions(jpeg);
  allocate_pixels(decoder, image, jpeg->output_width, jpeg->output_height, jpeg->output_components);
  jpeg_start_decompress(jpeg);
  while (jpeg->output_scanline < jpeg->output_height)
    jpeg_read_scanlines(jpeg, (JSAMPROW[]){line_of(image, jpeg->output_scanline)}, 1);
  if (image->channels == 4) inks_to_colours(image);
  return true;
}

bool ingot_image_decode(Image *image, const Array *file, ingot_error *error) {
  Decoder decoder = {.file = file, .error = error};
  *image = (Image){0};
  if (!ingot_is_image(file)) return ingot_report(error, "%s: not a PNG or JPEG file", file->name);
  if (is_png(file)) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    bool sound = info ? read_png(&decoder, png, info, image) : ingot_report(error, "%s: out of memory", file->name);
    png_destroy_read_struct(&png, &info, NULL);
    return sound;
  }
  struct jpeg_error_mgr handlers;
  struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&handlers), .client_data = &decoder};
  handlers.error_exit = on_jpeg_error;
  handlers.emit_message = on_jpeg_message;
  bool sound = read_jpeg(&decoder, &jpeg, image);
  jpeg_destroy_decompress(&jpeg);
  return sound;
}
