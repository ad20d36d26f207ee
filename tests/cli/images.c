/* Images, alone and in folders, as a model's rows. */
#include "cli/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h> /* needs stdio.h before it */
#include <png.h>

#define NET " net.lua --engine reference "

/* A model that gives back its input, and has something to train. */
static void write_model(const char *input, const char *loss) {
  succeed("cat >net.lua <<'END'\nlocal nn = require 'ingot.nn'\n"
          "return nn.model { batch = 2, input = %s, loss = %s, optimizer = nn.sgd { lr = 0.1 },\n"
          "  net = nn.module { gain = nn.parameter({}, 1.0),\n"
          "    forward = function(self, x) return x:float():flatten(1) * self.gain end } }\nEND",
          input, loss);
}

static void write_bytes(const char *path, const void *head, size_t head_size, const void *body, size_t body_size) {
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  fwrite(head, 1, head_size, file);
  fwrite(body, 1, body_size, file);
  assert_int_equal(fclose(file), 0);
}

static void write_png(const char *path, unsigned width, unsigned height, unsigned format, const void *pixels) {
  png_image image = {.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = format};
  assert_true(png_image_write_to_file(&image, path, 0, pixels, 0, NULL));
}

static void write_grey_jpeg(const char *path, const JSAMPLE *levels, unsigned char orientation) {
  struct jpeg_error_mgr handlers;
  struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&handlers)};
  FILE *file = fopen(path, "wb");
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, file);
  jpeg.image_width = 3;
  jpeg.image_height = jpeg.input_components = 1;
  jpeg.in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  JOCTET exif[32] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1";
  exif[25] = orientation;
  if (orientation) jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
  jpeg_write_scanlines(&jpeg, (JSAMPROW[]){(JSAMPLE[]){levels[0], levels[1], levels[2]}}, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  fclose(file);
}

static void an_image_is_one_row_with_its_channels_first(void **state) {
  (void)state;
  write_png("a.png", 2, 1, PNG_FORMAT_RGBA, (unsigned char[]){255, 0, 10, 255, 1, 200, 3, 255});
  write_model("nn.float { 3, 1, 2 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input a.png"), "255,1,0,200,10,3\n");
  write_model("nn.float { 2 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input a.png"), "77,118\n");
  write_grey_jpeg("b.jpg", (JSAMPLE[]){64, 64, 64}, 0);
  write_model("nn.float { 3, 1, 3 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input b.jpg"), "64,64,64,64,64,64,64,64,64\n");
  refuse(1, "a.png: the image is 2 by 1 pixels but the model needs 3 by 1", "ingot run" NET "--input a.png");
  succeed("head -c -25 a.png >cut.png; head -c -4 b.jpg >cut.jpg");
  refuse(1, "cut.png: cannot read the image", "ingot run" NET "--input cut.png");
  refuse(1, "cut.jpg: cannot read the image", "ingot run" NET "--input cut.jpg");
}

/* The expected values are Pillow's. */
static void resizing_scales_the_shorter_side_and_keeps_the_middle(void **state) {
  (void)state;
  unsigned char pixels[7 * 12];
  for (int i = 0; i < COUNT_OF(pixels); i++)
    pixels[i] = (unsigned char)(i * i);
  write_png("a.png", 12, 7, PNG_FORMAT_GRAY, pixels);
  write_model("nn.float({ 1, 2, 2 }, { resize = 3 })", "nil");
  assert_string_equal(succeed("ingot run" NET "--input a.png"), "45,103,138,125\n");
}

static void folders_name_the_classes_of_their_images(void **state) {
  (void)state;
  write_model("nn.float { 1, 1, 2 }", "nn.cross_entropy()");
  succeed("mkdir -p all/cat all/dog/more all/.hidden dogs/dog && touch all/cat/notes.txt all/cat/._a.png");
  write_png("all/cat/a.png", 2, 1, PNG_FORMAT_GRAY, "\2\0");
  write_png("all/dog/more/b.PNG", 2, 1, PNG_FORMAT_GRAY, "\0\2");
  succeed("cp all/dog/more/b.PNG dogs/dog && ingot train" NET "--input all --steps 0 --save w");
  assert_close(json_field(succeed("ingot eval" NET "--weights w --input dogs --json"), 0, "accuracy"), 1);
  assert_string_equal(succeed("ingot run" NET "--weights w --input all/"),
                      "all/cat/a.png\tcat\t0.8808\nall/dog/more/b.PNG\tdog\t0.8808\n");
  assert_string_equal(succeed("ingot run" NET "--weights w --input dogs/dog/b.PNG"), "dog\t0.8808\ncat\t0.1192\n");
  succeed("mv dogs/dog dogs/wolf");
  refuse(1, "dogs: the folder 'wolf' is not one of the model's classes", "ingot eval" NET "--weights w --input dogs");
  refuse(1, "all/cat/a.png: the image has no class", "ingot train" NET "--input all/cat --weights w");
}

static void black_on_a_transparent_ground_stays_black_on_white(void **state) {
  (void)state;
  write_model("nn.float { 1, 3 }", "nil");
  write_png("colour.png", 3, 1, PNG_FORMAT_RGBA, (unsigned char[]){0, 0, 0, 255, 0, 0, 0, 0, 100, 100, 100, 51});
  write_png("grey.png", 3, 1, PNG_FORMAT_GA, (unsigned char[]){0, 255, 0, 0, 100, 51});
  assert_string_equal(succeed("ingot run" NET "--input colour.png"), "0,255,224\n");
  assert_string_equal(succeed("ingot run" NET "--input grey.png"), "0,255,224\n");
}

/* One strip of grey, in little-endian order. `format` is 1 for unsigned samples. */
static void write_tiff(const char *path, uint16_t width, uint16_t height, uint16_t bits, uint16_t format,
                       uint16_t orientation, const void *samples) {
  enum { TAGS = 8 };
  uint16_t size = (uint16_t)(width * height * bits / 8), words[5 + 6 * TAGS + 2] = {0x4949, 42, 8, 0, TAGS};
  const uint16_t tags[TAGS][2] = {{256, width},        {257, height},      {258, bits}, {262, 1},
                                  {273, sizeof words}, {274, orientation}, {279, size}, {339, format}};
  for (int i = 0; i < TAGS; i++)
    memcpy(words + 5 + 6 * i, (uint16_t[]){tags[i][0], 3, 1, 0, tags[i][1], 0}, 12);
  write_bytes(path, words, sizeof words, samples, size);
}

static void sixteen_bits_keep_their_precision_on_the_same_scale(void **state) {
  (void)state;
  write_model("nn.float { 1, 3 }", "nil");
  succeed("mkdir all");
  write_png("all/a.png", 3, 1, PNG_FORMAT_GRAY, "\1\2\3");
  write_png("all/b.png", 3, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1, 100, 65535});
  write_tiff("all/c.tif", 3, 1, 16, 1, 1, (uint16_t[]){1, 100, 65535});
  succeed("cp all/a.png all/d.png && ingot run" NET "--input all -o y.npy");
  assert_npy("y.npy", "[4, 3]", (double[]){1, 2, 3, 1 / 257.0, 100 / 257.0, 255, 1 / 257.0, 100 / 257.0, 255, 1, 2, 3});
  write_model("nn.float({ 1, 1 }, { resize = 1 })", "nil");
  write_tiff("dim.tif", 2, 2, 16, 1, 1, (uint16_t[]){10, 20, 30, 40});
  assert_close(strtod(succeed("ingot run" NET "--input dim.tif"), NULL), 25 / 257.0);
}

/* The expected values are those of Pillow's exif_transpose. */
static void an_image_is_turned_upright(void **state) {
  (void)state;
  const char *upright[] = {"1,2,3,4,5,6\n", "3,2,1,6,5,4\n", "6,5,4,3,2,1\n", "4,5,6,1,2,3\n",
                           "1,4,2,5,3,6\n", "4,1,5,2,6,3\n", "6,3,5,2,4,1\n", "3,6,2,5,1,4\n"};
  for (int i = 0; i < COUNT_OF(upright); i++) {
    write_model(i < 4 ? "nn.float { 2, 3 }" : "nn.float { 3, 2 }", "nil");
    write_tiff("a.tif", 3, 2, 8, 1, (uint16_t)(i + 1), "\1\2\3\4\5\6");
    assert_string_equal(succeed("ingot run" NET "--input a.tif"), upright[i]);
  }
  write_grey_jpeg("plain.jpg", (JSAMPLE[]){0, 100, 200}, 0);
  write_grey_jpeg("turned.jpg", (JSAMPLE[]){0, 100, 200}, 8);
  write_model("nn.float { 1, 3 }", "nil");
  const char *reversed = succeed("ingot run" NET "--input plain.jpg | awk -F, '{ print $3 \",\" $2 \",\" $1 }'");
  write_model("nn.float { 3, 1 }", "nil");
  assert_string_equal(succeed("ingot run" NET "--input turned.jpg"), reversed);
}

static void every_image_of_a_folder_is_read_or_named(void **state) {
  (void)state;
  write_model("nn.float { 1, 3 }", "nil");
  succeed("mkdir all && echo 'BMI is a column' >all/notes.txt");
  const uint16_t header[27] = {0x4D42, 66, 0, 0, 0, 54, 0, 40, 0, 3, 0, 1, 0, 1, 24};
  write_bytes("all/a.BMP", header, sizeof header, "\1\1\1\2\2\2\3\3\3\0\0", 12);
  write_grey_jpeg("all/b.jfif", (JSAMPLE[]){4, 4, 4}, 0);
  write_tiff("all/c.tiff", 3, 1, 8, 1, 1, "\5\6\7");
  write_png("all/d", 3, 1, PNG_FORMAT_GRAY, "\1\2\3");
  assert_string_equal(succeed("ingot run" NET "--input all"),
                      "all/a.BMP\t1,2,3\nall/b.jfif\t4,4,4\nall/c.tiff\t5,6,7\nall/d\t1,2,3\n");
  write_text("all/f", "RIFF....WEBPVP8 ....................");
  refuse(1, "all/f: not a PNG, JPEG, TIFF or BMP file", "ingot run" NET "--input all");
  write_text("all/e.webp", "RIFF....WEBP");
  refuse(1, "all/e.webp: not a PNG, JPEG, TIFF or BMP file", "ingot run" NET "--input all");
  succeed("head -c -5 all/a.BMP >cut.bmp; head -c -1 all/c.tiff >cut.tif");
  refuse(1, "cut.bmp: cannot read the image: the file is truncated", "ingot run" NET "--input cut.bmp");
  refuse(1, "cut.tif: cannot read the image: the file is truncated", "ingot run" NET "--input cut.tif");
  write_tiff("float.tif", 3, 1, 32, 3, 1, (float[]){1, 2, 3});
  refuse(1, "float.tif: cannot read the image: its samples have no scale", "ingot run" NET "--input float.tif");
}

static double accuracy_on(const char *folder) {
  return json_field(succeed("ingot eval" NET "--input %s --json", folder), 0, "accuracy");
}

static void numbered_folders_are_labels_or_go_in_numeric_order(void **state) {
  (void)state;
  write_model("nn.float { 1, 12 }", "nn.cross_entropy()");
  for (int label = 0; label < 12; label++) {
    unsigned char pixels[12] = {0};
    pixels[label] = 9;
    write_png("a.png", 12, 1, PNG_FORMAT_GRAY, pixels);
    succeed("for f in zero/%d one/%d padded/%02d; do mkdir -p $f && cp a.png $f; done", label, label + 1, label);
  }
  succeed("mkdir some && cp -r zero/2 zero/10 some");
  assert_close(accuracy_on("zero"), 1);
  assert_close(accuracy_on("one"), 1);
  assert_close(accuracy_on("some"), 1);
  succeed("ingot train" NET "--input padded --steps 0 --save w");
  assert_close(accuracy_on("zero --weights w"), 1);
}

static void numbered_images_meet_a_file_of_targets_only_in_a_plain_order(void **state) {
  (void)state;
  write_model("nn.float { 1, 1 }", "nn.mse()");
  succeed("mkdir all");
  write_png("all/scan2.png", 1, 1, PNG_FORMAT_GRAY, "\2");
  write_png("all/scan10.png", 1, 1, PNG_FORMAT_GRAY, "\12");
  WRITE_FLOATS("y.npy", "(2, 1)", 2, 10);
  refuse(1, "all/scan10.png: it sorts before all/scan2.png", "ingot eval" NET "--input all --target y.npy");
  succeed("mv all/scan2.png all/scan02.png");
  assert_close(json_field(succeed("ingot eval" NET "--input all --target y.npy --json"), 0, "loss"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(an_image_is_one_row_with_its_channels_first),
      FOLDER_TEST(resizing_scales_the_shorter_side_and_keeps_the_middle),
      FOLDER_TEST(folders_name_the_classes_of_their_images),
      FOLDER_TEST(black_on_a_transparent_ground_stays_black_on_white),
      FOLDER_TEST(sixteen_bits_keep_their_precision_on_the_same_scale),
      FOLDER_TEST(an_image_is_turned_upright),
      FOLDER_TEST(every_image_of_a_folder_is_read_or_named),
      FOLDER_TEST(numbered_folders_are_labels_or_go_in_numeric_order),
      FOLDER_TEST(numbered_images_meet_a_file_of_targets_only_in_a_plain_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
