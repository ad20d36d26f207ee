/* Decoding with libtiff, which is loaded on first use because its codecs would slow the start of every command. */
#include "data/pixels.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#if TIFFLIB_VERSION >= 20221213 /* 4.5 */
#define VERSION "6"
#else
#define VERSION "5"
#endif
#ifdef __APPLE__
#define LIBRARY "libtiff." VERSION ".dylib"
#else
#define LIBRARY "libtiff.so." VERSION
#endif

#define FUNCTIONS(EACH)                                                                                                \
  EACH(ClientOpen)                                                                                                     \
  EACH(Close)                                                                                                          \
  EACH(GetFieldDefaulted)                                                                                              \
  EACH(IsTiled)                                                                                                        \
  EACH(ReadDirectory)                                                                                                  \
  EACH(SetDirectory)                                                                                                   \
  EACH(ReadEncodedStrip)                                                                                               \
  EACH(ReadEncodedTile)                                                                                                \
  EACH(ReadRGBAImageOriented) EACH(SetErrorHandler) EACH(SetErrorHandlerExt) EACH(SetWarningHandler)

static struct {
#define DECLARE(name) __typeof__(TIFF##name) *(name);
  FUNCTIONS(DECLARE)
} libtiff;

typedef struct {
  const Array *file;
  uint64_t position;
  bool ran_out; /* libtiff goes on without a tag that is cut off, such as the palette */
  TIFF *tiff;
  char cause[200]; /* of libtiff's last error */
} Reader;

bool ingot_is_tiff(const Array *file) {
  static const char marks[][5] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
  for (int i = 0; file->rows >= 4 && i < COUNT_OF(marks); i++)
    if (!memcmp(file->bytes, marks[i], 4)) return true;
  return false;
}

INGOT_PRINTF(3, 0) static void on_error(thandle_t handle, const char *module, const char *format, va_list arguments) {
  (void)module;
  Reader *reader = handle;
  if (reader) vsnprintf(reader->cause, sizeof reader->cause, format, arguments);
}

static bool bind_function(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address;
}

static bool load_library(void) {
  void *library = dlopen(LIBRARY, RTLD_LAZY);
#define BIND(name) &&bind_function(library, "TIFF" #name, &libtiff.name)
  if (!(library FUNCTIONS(BIND))) return false;
  libtiff.SetWarningHandler(NULL);
  libtiff.SetErrorHandler(NULL);
  libtiff.SetErrorHandlerExt(on_error);
  return true;
}

/* libtiff reads the bytes in memory through these. */

static tmsize_t file_read(thandle_t handle, void *bytes, tmsize_t count) {
  Reader *reader = handle;
  uint64_t size = (uint64_t)reader->file->rows;
  if (reader->position > size || (uint64_t)count > size - reader->position) {
    reader->ran_out = true;
    return 0;
  }
  memcpy(bytes, reader->file->bytes + reader->position, (size_t)count);
  reader->position += (uint64_t)count;
  return count;
}

static toff_t file_size(thandle_t handle) {
  return (toff_t)((Reader *)handle)->file->rows;
}

static toff_t file_seek(thandle_t handle, toff_t offset, int origin) {
  Reader *reader = handle;
  return reader->position = offset + (origin == SEEK_END   ? file_size(handle)
                                      : origin == SEEK_CUR ? reader->position
                                                           : 0);
}

static int file_close(thandle_t handle) {
  (void)handle;
  return 0;
}

/* A tag that is absent and has no default is 0. */

static uint16_t short_tag(const Reader *reader, uint32_t tag) {
  uint16_t value = 0;
  libtiff.GetFieldDefaulted(reader->tiff, tag, &value);
  return value;
}

static uint32_t long_tag(const Reader *reader, uint32_t tag) {
  uint32_t value = 0;
  libtiff.GetFieldDefaulted(reader->tiff, tag, &value);
  return value;
}

/* From here on a function returns NULL, or else why the image cannot be read. */

/* Smaller copies may follow the image. A camera's raw file starts with one. */
static const char *require_one_page(Reader *reader) {
  if (long_tag(reader, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE)
    return "it starts with a preview; convert it to PNG";
  while (libtiff.ReadDirectory(reader->tiff))
    if (!(long_tag(reader, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE))
      return "it has several pages; save each as a file";
  return libtiff.SetDirectory(reader->tiff, 0) ? NULL : reader->cause;
}

/* A strip or a tile: its samples, and where they belong. It may reach past the image's edges. */
typedef struct {
  Image image;
  int left, top, plane;
} Block;

static void place_block(Image *image, const Block *block) {
  size_t channels = (size_t)block->image.channels;
  int64_t width = ingot_min(block->image.width, image->width - block->left),
          height = ingot_min(block->image.height, image->height - block->top);
  for (int64_t y = 0; y < height; y++)
    for (int64_t x = 0; x < width; x++) {
      size_t from = (size_t)(y * block->image.width + x) * channels,
             to = (size_t)(((block->top + y) * image->width + block->left + x) * image->channels + block->plane);
      for (size_t channel = 0; channel < channels; channel++)
        ingot_set_sample(image, to + channel, ingot_get_sample(&block->image, from + channel));
    }
}

/* Grey and RGB of 8 or 16 bits, which libtiff's own conversion would cut to 8. */
static const char *read_blocks(Reader *reader, Image *image) {
  bool is_tiled = libtiff.IsTiled(reader->tiff),
       has_planes = short_tag(reader, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  Block block = {.image = {.channels = has_planes ? 1 : image->channels, .is_deep = image->is_deep}};
  const char *cause =
      ingot_image_allocate(&block.image, is_tiled ? long_tag(reader, TIFFTAG_TILEWIDTH) : (uint32_t)image->width,
                           is_tiled ? long_tag(reader, TIFFTAG_TILELENGTH)
                                    : (uint32_t)ingot_min(long_tag(reader, TIFFTAG_ROWSPERSTRIP), image->height));
  tmsize_t size = (tmsize_t)(ingot_image_area(&block.image) * (size_t)block.image.channels << image->is_deep);
  uint32_t index = 0;
  for (; !cause && block.plane < image->channels; block.plane += block.image.channels)
    for (block.top = 0; !cause && block.top < image->height; block.top += block.image.height)
      for (block.left = 0; !cause && block.left < image->width; block.left += block.image.width) {
        if ((is_tiled ? libtiff.ReadEncodedTile : libtiff.ReadEncodedStrip)(reader->tiff, index++, block.image.samples,
                                                                            size) < 0)
          cause = reader->cause;
        place_block(image, &block);
      }
  free(block.image.samples);
  return cause;
}

/* Palettes, inks and fewer bits. Asking for the orientation that the file has leaves the lines as they are stored. */
static const char *read_converted(Reader *reader, Image *image) {
  uint32_t *packed = image->samples;
  if (!libtiff.ReadRGBAImageOriented(reader->tiff, (uint32_t)image->width, (uint32_t)image->height, packed,
                                     image->orientation, true))
    return reader->cause;
  for (size_t i = 0; i < ingot_image_area(image); i++) {
    uint32_t pixel = packed[i];
    for (size_t channel = 0; channel < 4; channel++)
      ingot_set_sample(image, 4 * i + channel, pixel >> 8 * channel & UINT8_MAX);
  }
  return NULL;
}

static void invert_grey(Image *image) {
  for (size_t i = 0; i < ingot_image_area(image) * (size_t)image->channels; i += (size_t)image->channels)
    ingot_set_sample(image, i, ingot_full_scale(image) - ingot_get_sample(image, i));
}

static const char *read_page(Reader *reader, Image *image) {
  int bits = short_tag(reader, TIFFTAG_BITSPERSAMPLE), channels = short_tag(reader, TIFFTAG_SAMPLESPERPIXEL),
      colour_space = short_tag(reader, TIFFTAG_PHOTOMETRIC), format = short_tag(reader, TIFFTAG_SAMPLEFORMAT);
  uint16_t extra_count = 0, *extras = NULL;
  libtiff.GetFieldDefaulted(reader->tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
  bool has_alpha = extra_count == 1 && *extras != EXTRASAMPLE_UNSPECIFIED;
  bool is_plain = (bits == 8 || bits == 16) && colour_space <= PHOTOMETRIC_RGB;
  if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || (!is_plain && bits > 8))
    return "its samples have no scale from black to white; save them as .npy";
  if (is_plain ? channels != (colour_space == PHOTOMETRIC_RGB ? 3 : 1) + has_alpha : extra_count > 0)
    return "its channels are not grey or RGB, with or without alpha; save them as .npy";
  *image = (Image){.channels = is_plain ? channels : 4,
                   .is_deep = bits == 16,
                   .is_premultiplied = has_alpha && *extras == EXTRASAMPLE_ASSOCALPHA,
                   .orientation = short_tag(reader, TIFFTAG_ORIENTATION)};
  const char *cause =
      ingot_image_allocate(image, long_tag(reader, TIFFTAG_IMAGEWIDTH), long_tag(reader, TIFFTAG_IMAGELENGTH));
  if (!cause) cause = is_plain ? read_blocks(reader, image) : read_converted(reader, image);
  if (!cause && is_plain && colour_space == PHOTOMETRIC_MINISWHITE) invert_grey(image);
  return cause;
}

bool ingot_decode_tiff(Image *image, const Array *file, ingot_error *error) {
  if (!load_library()) return ingot_report(error, "%s: reading TIFF needs " LIBRARY ": %s", file->name, dlerror());
  Reader reader = {.file = file, .cause = "the file is damaged or truncated"};
  reader.tiff =
      libtiff.ClientOpen("TIFF", "rm", &reader, file_read, file_read, file_seek, file_close, file_size, NULL, NULL);
  const char *cause = reader.tiff ? require_one_page(&reader) : reader.cause;
  if (!cause) cause = read_page(&reader, image);
  if (reader.ran_out) cause = "the file is truncated";
  if (reader.tiff) libtiff.Close(reader.tiff);
  return !cause || ingot_report(error, "%s: cannot read the image: %s", file->name, cause);
}
