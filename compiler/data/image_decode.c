/* Decoding with libpng, libjpeg and stb_image. As in Pillow, no gamma or colour profile is applied. */
#include "data/image.h"
#include "data/pixels.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h> /* needs stdio.h before it */
#include <libexif/exif-data.h>
#include <png.h>
#include <stb_image.h>

typedef struct {
  const Array *file;
  ingot_error *error;
  size_t position;
  bool ran_out;
  jmp_buf escape;
} Decoder;

static bool is_png(const Array *file) {
  return file->rows >= 8 && !png_sig_cmp(file->bytes, 0, 8);
}

static bool is_jpeg(const Array *file) {
  return file->rows >= 3 && !memcmp(file->bytes, "\xFF\xD8\xFF", 3);
}

/* A text may start with "BM" too, but does not go on to the size of a header. */
static bool is_bmp(const Array *file) {
  return file->rows >= 18 && !memcmp(file->bytes, "BM", 2) && file->bytes[14] >= 12 &&
         !memcmp(file->bytes + 15, "\0\0\0", 3);
}

bool ingot_is_image(const Array *file) {
  return is_png(file) || is_jpeg(file) || is_bmp(file) || ingot_is_tiff(file);
}

static _Noreturn void give_up(Decoder *decoder, const char *cause) {
  ingot_report(decoder->error, "%s: cannot read the image: %s", decoder->file->name, cause);
  longjmp(decoder->escape, 1);
}

static void allocate_samples(Decoder *decoder, Image *image, uint32_t width, uint32_t height, int channels) {
  image->channels = channels;
  const char *cause = ingot_image_allocate(image, width, height);
  if (cause) give_up(decoder, cause);
}

static unsigned char *line_of(const Image *image, size_t y) {
  return (unsigned char *)image->samples + (y * (size_t)image->width * (size_t)image->channels << image->is_deep);
}

static const char exif_mark[6] = "Exif\0";

/* `tags` is what follows the mark, which libexif wants and PNG leaves out. */
static int read_orientation(Decoder *decoder, const unsigned char *tags, size_t size) {
  unsigned char *marked = malloc(sizeof exif_mark + size);
  ExifData *exif = marked ? exif_data_new() : NULL;
  if (exif) {
    memcpy(marked, exif_mark, sizeof exif_mark);
    memcpy(marked + sizeof exif_mark, tags, size);
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(exif, marked, (unsigned)(sizeof exif_mark + size));
  }
  free(marked);
  if (!exif) give_up(decoder, "out of memory");
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  ExifByteOrder order = exif_data_get_byte_order(exif);
  int orientation = 0;
  if (entry && entry->data && entry->format == EXIF_FORMAT_SHORT) orientation = exif_get_short(entry->data, order);
  if (entry && entry->data && entry->format == EXIF_FORMAT_LONG) orientation = (int)exif_get_long(entry->data, order);
  exif_data_unref(exif);
  return orientation;
}

static void on_png_error(png_structp png, const char *cause) {
  give_up(png_get_error_ptr(png), cause);
}

/* These are about chunks that hold no pixels. */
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
  image->is_deep = png_get_bit_depth(png, info) == 16;
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) png_set_swap(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  allocate_samples(decoder, image, png_get_image_width(png, info), png_get_image_height(png, info),
                   png_get_channels(png, info));
  for (int pass = 0; pass < passes; pass++)
    for (int y = 0; y < image->height; y++)
      png_read_row(png, line_of(image, (size_t)y), NULL);
  png_read_end(png, info);
  png_bytep tags = NULL;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &tags)) image->orientation = read_orientation(decoder, tags, size);
  return true;
}

static void on_jpeg_error(j_common_ptr jpeg) {
  char cause[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, cause);
  give_up(jpeg->client_data, cause);
}

/* libjpeg only warns about data that is damaged or ends early, and makes up the pixels. */
static void on_jpeg_message(j_common_ptr jpeg, int level) {
  int code = jpeg->err->msg_code;
  if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                    code == JWRN_MUST_RESYNC || code == JWRN_BOGUS_PROGRESSION))
    on_jpeg_error(jpeg);
}

/* Adobe's files, which are all of them in practice, hold the inks inverted. */
static void inks_to_colours(Image *image) {
  unsigned char *pixels = image->samples;
  for (size_t i = 0; i < ingot_image_area(image); i++)
    for (size_t channel = 0, black = pixels[4 * i + 3]; channel < 3; channel++)
      pixels[3 * i + channel] = (unsigned char)((pixels[4 * i + channel] * black + 127) / 255);
  image->channels = 3;
}

static bool read_jpeg(Decoder *decoder, struct jpeg_decompress_struct *jpeg, Image *image) {
  if (setjmp(decoder->escape)) return false;
  jpeg_create_decompress(jpeg);
  jpeg_mem_src(jpeg, decoder->file->bytes, (unsigned long)decoder->file->rows);
  jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(jpeg, TRUE);
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker && !image->orientation; marker = marker->next)
    if (marker->data_length > sizeof exif_mark && !memcmp(marker->data, exif_mark, sizeof exif_mark))
      image->orientation =
          read_orientation(decoder, marker->data + sizeof exif_mark, marker->data_length - sizeof exif_mark);
  jpeg->out_color_space = jpeg->num_components == 1 ? JCS_GRAYSCALE : jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
  jpeg_calc_output_dimensions(jpeg);
  allocate_samples(decoder, image, jpeg->output_width, jpeg->output_height, jpeg->output_components);
  jpeg_start_decompress(jpeg);
  while (jpeg->output_scanline < jpeg->output_height)
    jpeg_read_scanlines(jpeg, (JSAMPROW[]){line_of(image, jpeg->output_scanline)}, 1);
  if (image->channels == 4) inks_to_colours(image);
  return true;
}

static bool decode_png(Decoder *decoder, Image *image) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png ? png_create_info_struct(png) : NULL;
  bool sound = info ? read_png(decoder, png, info, image)
                    : ingot_report(decoder->error, "%s: out of memory", decoder->file->name);
  png_destroy_read_struct(&png, &info, NULL);
  return sound;
}

static bool decode_jpeg(Decoder *decoder, Image *image) {
  struct jpeg_error_mgr handlers;
  struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&handlers), .client_data = decoder};
  handlers.error_exit = on_jpeg_error;
  handlers.emit_message = on_jpeg_message;
  bool sound = read_jpeg(decoder, &jpeg, image);
  jpeg_destroy_decompress(&jpeg);
  return sound;
}

/* stb_image takes what a file lacks for zeros, so it reads through these, which notice. */

static int supply_bmp(void *argument, char *bytes, int wanted) {
  Decoder *decoder = argument;
  size_t count = (size_t)ingot_min(wanted, decoder->file->rows - (int64_t)decoder->position);
  memcpy(bytes, decoder->file->bytes + decoder->position, count);
  decoder->position += count;
  decoder->ran_out |= !count;
  return (int)count;
}

static void skip_bmp(void *argument, int count) {
  Decoder *decoder = argument;
  decoder->position = (size_t)ingot_min((int64_t)decoder->position + count, decoder->file->rows);
}

static int is_bmp_at_end(void *argument) {
  const Decoder *decoder = argument;
  return decoder->position == (size_t)decoder->file->rows;
}

static bool decode_bmp(Decoder *decoder, Image *image) {
  if (setjmp(decoder->escape)) return false;
  int width = 0, height = 0, channels = 0;
  int size = (int)ingot_min(decoder->file->rows, INT_MAX);
  if (!stbi_info_from_memory(decoder->file->bytes, size, &width, &height, &channels))
    give_up(decoder, "the BMP is compressed or damaged; convert it to PNG");
  allocate_samples(decoder, image, (uint32_t)width, (uint32_t)llabs(height), channels);
  if (ingot_image_area(image) / 8 > (size_t)size) give_up(decoder, "the file is truncated");
  stbi_io_callbacks functions = {supply_bmp, skip_bmp, is_bmp_at_end};
  stbi_uc *samples = stbi_load_from_callbacks(&functions, decoder, &width, &height, &channels, image->channels);
  if (!samples) give_up(decoder, stbi_failure_reason());
  memcpy(image->samples, samples, ingot_image_area(image) * (size_t)image->channels);
  stbi_image_free(samples);
  if (decoder->ran_out) give_up(decoder, "the file is truncated");
  return true;
}

static bool decode_as_stored(Image *image, const Array *file, ingot_error *error) {
  Decoder decoder = {.file = file, .error = error};
  if (is_png(file)) return decode_png(&decoder, image);
  if (is_jpeg(file)) return decode_jpeg(&decoder, image);
  if (is_bmp(file)) return decode_bmp(&decoder, image);
  if (ingot_is_tiff(file)) return ingot_decode_tiff(image, file, error);
  return ingot_report(error, "%s: not a PNG, JPEG, TIFF or BMP file; convert it, or move it away", file->name);
}

bool ingot_image_decode(Image *image, const Array *file, ingot_error *error) {
  *image = (Image){0};
  if (!decode_as_stored(image, file, error)) return false;
  ingot_image_lay_on_white(image);
  return ingot_image_turn_upright(image) || ingot_report(error, "%s: out of memory", file->name);
}
