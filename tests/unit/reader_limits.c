/* Files that promise more than they hold, or unpack to far more than their size, are refused before they are read. */
#include "data/archive.h"
#include "data/formats.h"
#include "data/records.h"
#include "data/tokenizer.h"

#include <minizip/zip.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static char path[] = BUILD_DIR "/limits-XXXXXX";
static const unsigned char zeros[1 << 20];
static Context context;

static void assert_says(const char *words) {
  if (!strstr(context.error.message, words)) fail_msg("\"%s\" lacks \"%s\"", context.error.message, words);
}

/* A gzip file may be several, one after another. */
static void write_gzip(const void *bytes, size_t size, int copies) {
  gzFile stream = gzopen(path, "w");
  assert_int_equal(gzwrite(stream, bytes, (unsigned)size), size);
  assert_int_equal(gzclose(stream), Z_OK);
  unsigned char packed[1 << 12];
  FILE *file = fopen(path, "r+b");
  size_t length = fread(packed, 1, sizeof packed, file);
  assert_true(feof(file));
  for (int i = 1; i < copies; i++)
    assert_int_equal(fwrite(packed, 1, length, file), length);
  assert_int_equal(fclose(file), 0);
}

static void a_gzipped_array_is_refused_by_the_size_in_its_header(void **state) {
  (void)state;
  Array array;
  write_gzip((uint8_t[]){0, 0, 8, 2, 0, 0, 0, 17, 0x40, 0, 0, 0}, 12, 1);
  assert_false(ingot_array_open(&array, path, &context.error));
  assert_says("it comes to more than 16 GiB");
  write_gzip((uint8_t[]){0, 0, 8, 2, 0, 0, 0, 15, 0x40, 0, 0, 0}, 12, 1);
  assert_false(ingot_array_open(&array, path, &context.error));
  assert_says("it has 12 bytes but its header declares 16106127372");
}

static void a_gzip_bomb_is_refused_long_before_its_end(void **state) {
  (void)state;
  Array file;
  write_gzip(zeros, sizeof zeros, 8);
  assert_true(ingot_bytes_open(&file, path, &context.error));
  assert_int_equal(file.rows, 8 << 20);
  ingot_array_close(&file);
  write_gzip(zeros, sizeof zeros, 1024);
  assert_false(ingot_bytes_open(&file, path, &context.error));
  assert_says("it unpacks to more than 256 MiB and 200 times its size");
}

static void read_member(void *arrays) {
  ingot_archive_read(&context, arrays, "x", (Array *)arrays + 1);
}

/* The member is the start of a large array, and the zip file says that it has `size` bytes. */
static void refuse_member(uint64_t size, const char *words) {
  char start[ARRAY_HEADER_LIMIT] = "";
  ingot_write_npy_header(start, &(Shape){1, {100000}}, "f4");
  unsigned char packed[1 << 10];
  uLongf length = sizeof packed;
  assert_int_equal(compress(packed, &length, (const Bytef *)start, sizeof start), Z_OK);
  zipFile zip = zipOpen64(path, APPEND_STATUS_CREATE);
  assert_int_equal(zipOpenNewFileInZip2_64(zip, "x.npy", NULL, NULL, 0, NULL, 0, NULL, Z_DEFLATED, 6, true, true), 0);
  assert_int_equal(zipWriteInFileInZip(zip, packed + 2, (unsigned)length - 6), 0); /* less zlib's own wrapping */
  assert_int_equal(zipCloseFileInZipRaw64(zip, size, 0), 0);
  assert_int_equal(zipClose(zip, NULL), 0);
  Array arrays[2] = {0};
  assert_true(ingot_bytes_open(arrays, path, NULL));
  assert_false(ingot_try(&context, read_member, arrays));
  assert_says(words);
  ingot_array_close(arrays + 1);
  ingot_array_close(arrays);
}

static void a_member_of_an_archive_is_checked_before_it_is_unpacked(void **state) {
  (void)state;
  refuse_member((uint64_t)17 << 30, "save it as .npy");
  refuse_member((uint64_t)3 << 30, "damaged or truncated");
  refuse_member(200000, "it has 200000 bytes but its header declares 400128");
}

static void headers_have_limits(void **state) {
  (void)state;
  Array array;
  assert_false(ingot_array_parse(&array, "x", "\x93NUMPY\2\0\0\0\1\0{}", 14, &context.error));
  assert_says("the .npy header is too long");
  assert_false(ingot_array_parse(&array, "x", (uint8_t[64]){0, 0, 8, MAX_RANK + 1}, 64, &context.error));
  assert_says("more than 14 axes");
  char value[8];
  assert_int_equal(ingot_read_metadata_memory("\1\xE1\xF5\5\0\0\0\0{}", 10, "key", value, sizeof value, &context.error),
                   INGOT_ERROR_FORMAT);
  assert_says("it does not start with a header");
}

static void scan_row(void *text) {
  ingot_scan_records(&context, text, ',', NULL, NULL);
}

static void a_row_of_a_table_has_a_limit(void **state) {
  (void)state;
  enum { SIZE = (1 << 26) + 1 };
  unsigned char *row = memset(malloc(SIZE), 'x', SIZE);
  assert_false(ingot_try(&context, scan_row, &(Array){.name = "t.csv", .rows = SIZE, .bytes = row}));
  assert_says("t.csv:1: the row is longer than 64 MiB");
  free(row);
}

/* The file has `item` as many times as `count` says, between the other two texts. */
static Tokenizer *open_tokenizer(const char *before, const char *item, int count, const char *after) {
  FILE *file = fopen(path, "w");
  fprintf(file, "{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []}, %s", before);
  for (int i = 0; i < count; i++)
    fputs(item, file);
  fprintf(file, "%s}", after);
  assert_int_equal(fclose(file), 0);
  return ingot_tokenizer_open(path, &context.error);
}

#define BYTE_LEVEL "\"pre_tokenizer\": {\"type\": \"ByteLevel\"}, "
#define TEMPLATE                                                                                                       \
  BYTE_LEVEL "\"post_processor\": {\"type\": \"TemplateProcessing\", \"special_tokens\": {\"s\": {\"ids\": [7, 5]}}, " \
             "\"single\": ["
#define SPECIAL "{\"SpecialToken\": {\"id\": \"s\"}}, "

static void a_tokenizers_size_covers_the_ids_of_its_template(void **state) {
  (void)state;
  Tokenizer *tokenizer = open_tokenizer(TEMPLATE, SPECIAL, 1, "{}]}");
  assert_non_null(tokenizer);
  assert_int_equal(ingot_tokenizer_size(tokenizer), 8);
  ingot_tokenizer_close(tokenizer);
}

static void a_tokenizer_has_limits(void **state) {
  (void)state;
  assert_null(open_tokenizer(TEMPLATE, SPECIAL, 2049, "{}]}"));
  assert_says("more than 4096 tokens");
  assert_null(open_tokenizer("\"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": [",
                             "{\"type\": \"Digits\"}, ", 64, "{\"type\": \"ByteLevel\"}]}"));
  assert_says("more than 64 pre-tokenizers");
  assert_null(open_tokenizer(BYTE_LEVEL "\"added_tokens\": [{\"content\": \"b\", \"id\": 16777216}]", "", 0, ""));
  assert_says("from 0 to 16777215");
  assert_null(open_tokenizer("\"normalizer\": ", "[", 100000, ""));
  assert_says("depth");
}

static int make_file(void **state) {
  (void)state;
  return close(mkstemp(path));
}

static int remove_file(void **state) {
  (void)state;
  ingot_context_free(&context);
  return remove(path);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_gzipped_array_is_refused_by_the_size_in_its_header),
      cmocka_unit_test(a_gzip_bomb_is_refused_long_before_its_end),
      cmocka_unit_test(a_member_of_an_archive_is_checked_before_it_is_unpacked),
      cmocka_unit_test(headers_have_limits),
      cmocka_unit_test(a_row_of_a_table_has_a_limit),
      cmocka_unit_test(a_tokenizers_size_covers_the_ids_of_its_template),
      cmocka_unit_test(a_tokenizer_has_limits),
  };
  return cmocka_run_group_tests(tests, make_file, remove_file);
}
