/* Reading .npy and IDX files, and converting their rows. */
#include "data/formats.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include <cmocka.h>

static ingot_error error;
static unsigned char file[1 << 18];
static size_t file_size;

static void make_npy(int version, const char *header, const void *elements, size_t size) {
  size_t start = version == 1 ? 10 : 12;
  uint32_t length = (uint32_t)strlen(header);
  memcpy(file, "\x93NUMPY\0", 8);
  file[6] = (unsigned char)version;
  memcpy(file + 8, &length, 4);
  memcpy(file + start, header, length + 1);
  memcpy(file + start + length, elements, size);
  file_size = start + length + size;
}

static Array parse_npy(const char *type, const char *shape, const void *elements, size_t size) {
  char header[128];
  snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", type, shape);
  make_npy(1, header, elements, size);
  Array array;
  if (!ingot_array_parse(&array, "x.npy", file, file_size, &error)) fail_msg("%s", error.message);
  return array;
}

static void assert_says(const char *words) {
  if (!strstr(error.message, words)) fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

static void every_type_is_converted_to_floats_and_ints(void **state) {
  (void)state;
  const struct {
    const char *type;
    const void *elements;
    size_t size;
    int32_t first, second;
  } cases[] = {
      {"|b1", (uint8_t[]){1, 0}, 2, 1, 0},
      {"|u1", (uint8_t[]){255, 2}, 2, 255, 2},
      {"|i1", (int8_t[]){-128, 2}, 2, -128, 2},
      {"<u2", (uint16_t[]){65535, 2}, 4, 65535, 2},
      {"<i2", (int16_t[]){-300, 2}, 4, -300, 2},
      {">i2", (uint8_t[]){0xFF, 0xFE, 1, 0}, 4, -2, 256},
      {"<u4", (uint32_t[]){70000, 2}, 8, 70000, 2},
      {"<i4", (int32_t[]){-70000, 2}, 8, -70000, 2},
      {"<u8", (uint64_t[]){70000, 2}, 16, 70000, 2},
      {"<i8", (int64_t[]){INT32_MIN, 2}, 16, INT32_MIN, 2},
      {"<f2", (uint16_t[]){0xC200, 0x4000}, 4, -3, 2},
      {"<f4", (float[]){-3, 2}, 8, -3, 2},
      {">f4", (uint8_t[]){0xC0, 0x40, 0, 0, 0x40, 0, 0, 0}, 8, -3, 2},
      {"<f8", (double[]){-3, 2}, 16, -3, 2},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Array array = parse_npy(cases[i].type, "(2,)", cases[i].elements, cases[i].size);
    assert_true(ingot_array_check(&array, INGOT_F32, &error) && ingot_array_check(&array, INGOT_I32, &error));
    float floats[2];
    int32_t ints[2];
    ingot_array_gather(&array, (int64_t[]){1, 0}, 2, INGOT_F32, floats);
    ingot_array_gather(&array, (int64_t[]){1, 0}, 2, INGOT_I32, ints);
    assert_true(floats[1] == (float)cases[i].first && floats[0] == (float)cases[i].second);
    assert_true(ints[1] == cases[i].first && ints[0] == cases[i].second);
    ingot_array_close(&array);
  }
}

static void ragged_rows_are_gathered_in_any_order(void **state) {
  (void)state;
  uint8_t elements[5 * 37];
  for (int i = 0; i < COUNT_OF(elements); i++)
    elements[i] = (uint8_t)i;
  Array array = parse_npy("|u1", "(5, 37)", elements, sizeof elements);
  const int64_t rows[] = {4, 0, 4, 2};
  float values[4 * 37];
  ingot_array_gather(&array, rows, 4, INGOT_F32, values);
  for (int i = 0; i < COUNT_OF(values); i++)
    assert_int_equal((int)values[i], rows[i / 37] * 37 + i % 37);
}

static void fortran_order_and_later_versions_are_read(void **state) {
  (void)state;
  for (int version = 1; version <= 3; version++) {
    make_npy(version, "{\"shape\":(2L,3,2),\"fortran_order\":True,\"descr\":\"|u1\"}",
             (uint8_t[]){0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}, 12);
    Array array;
    assert_true(ingot_array_parse(&array, "x.npy", file, file_size, &error));
    for (int i = 0; i < 12; i++)
      assert_int_equal((int)ingot_array_value(&array, i), i);
    ingot_array_close(&array);
  }
}

static void a_value_that_does_not_fit_is_named_with_its_row(void **state) {
  (void)state;
  const struct {
    double value;
    ingot_storage type;
    const char *message;
  } cases[] = {{2.5, INGOT_I32, "x.npy: row 1: 2.5 is not a whole number"},
               {NAN, INGOT_I32, "x.npy: row 1: nan is not a whole number"},
               {2147483648.0, INGOT_I32, "x.npy: row 1: 2147483648 is too large for a 32-bit integer"},
               {-1e39, INGOT_F32, "x.npy: row 1: -1e+39 is too large for a 32-bit float"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Array array = parse_npy("<f8", "(2, 2)", (double[]){0, 1, 2, cases[i].value}, 32);
    assert_false(ingot_array_check(&array, cases[i].type, &error));
    assert_string_equal(error.message, cases[i].message);
  }
}

static void rows_fit_by_flattening_and_unit_axes_alone(void **state) {
  (void)state;
  const struct {
    Shape a, b;
    bool fits;
  } cases[] = {{{2, {28, 28}}, {1, {784}}, true}, {{2, {28, 28}}, {3, {1, 28, 28}}, true},
               {{0, {0}}, {2, {1, 1}}, true},     {{3, {2, 3, 4}}, {3, {6, 1, 4}}, true},
               {{2, {2, 6}}, {2, {6, 2}}, false}, {{3, {8, 8, 3}}, {3, {3, 8, 8}}, false},
               {{1, {783}}, {1, {784}}, false}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_int_equal(ingot_array_fits(&(Array){.row = cases[i].a}, &cases[i].b), cases[i].fits);
    assert_int_equal(ingot_array_fits(&(Array){.row = cases[i].b}, &cases[i].a), cases[i].fits);
  }
}

static void a_bad_header_is_refused_by_cause(void **state) {
  (void)state;
  const char *cases[][2] = {
      {"{'descr':'|O','fortran_order':False,'shape':(4,)}", "'|O' is not an integer or float type"},
      {"{'descr':[('a','<f4')],'fortran_order':False,'shape':(1,)}", "structured"},
      {"{'descr':'|u1','shape':(4,)}", "malformed"},
      {"{'descr':'|u1','fortran_order':False,'shape':(-4,)}", "malformed"},
      {"{'descr':'|u1','fortran_order':False,'shape':(99999999999999999999,)}", "malformed"},
      {"{'descr':'|u1','fortran_order':False,'shape':(4,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}", "malformed"},
      {"{'descr':'|u1','fortran_order':False,'shape':(4294967296,4294967296)}", "impossibly large"},
      {"{'descr':'|u1','fortran_order':False,'shape':(4000000000,4000000000,0)}", "impossibly large"},
      {"{'descr':'|u1','fortran_order':False,'shape':(5,)}", "truncated"},
      {"{'descr':'|u1','fortran_order':False,'shape':(3,)}", "goes on past"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    make_npy(1, cases[i][0], "abcd", 4);
    Array array;
    assert_false(ingot_array_parse(&array, "x.npy", file, file_size, &error));
    assert_says(cases[i][1]);
  }
}

static void every_cut_of_a_file_is_refused(void **state) {
  (void)state;
  parse_npy("<i2", "(2, 1)", "abcd", 4);
  for (size_t size = 1; size < file_size; size++) {
    void *copy = memcpy(malloc(size), file, size);
    Array array;
    assert_false(ingot_array_parse(&array, "x.npy", copy, size, &error));
    free(copy);
  }
}

static void the_written_header_is_numpys(void **state) {
  (void)state;
  char header[NPY_HEADER_BYTES];
  assert_int_equal(ingot_write_npy_header(header, &(Shape){3, {3, 4, 5}}, "f4"), 128);
  const char expected[] = "\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4, 5), }  ";
  assert_memory_equal(header, expected, sizeof expected - 1);
  assert_int_equal(header[127], '\n');
  ingot_write_npy_header(header, &(Shape){1, {3}}, "f4");
  assert_non_null(memmem(header, 128, "'shape': (3,), }", 16));
}

/* 1000 rows of 10 x 20 bytes. Mode "wT" writes a plain file. */
static void write_idx(const char *path, const char *mode) {
  const unsigned char header[] = {0, 0, 8, 3, 0, 0, 3, 232, 0, 0, 0, 10, 0, 0, 0, 20};
  for (int i = 0; i < 200000; i++)
    file[i] = (unsigned char)(i % 251);
  gzFile stream = gzopen(path, mode);
  assert_int_equal(gzwrite(stream, header, sizeof header) + gzwrite(stream, file, 200000), 200016);
  gzclose(stream);
}

static void idx_is_mapped_when_plain_and_inflated_when_gzipped(void **state) {
  for (int plain = 0; plain < 2; plain++) {
    write_idx(*state, plain ? "wT" : "w");
    Array array;
    assert_true(ingot_array_open(&array, *state, &error));
    assert_int_equal(array.mapping != NULL, plain);
    assert_true(array.rows == 1000 && array.element == ELEMENT_U8);
    assert_true(ingot_shape_equal(&array.row, &(Shape){2, {10, 20}}));
    assert_memory_equal(array.bytes, file, 200000);
    ingot_array_close(&array);
  }
}

static void a_gzip_with_a_wrong_or_missing_checksum_is_refused(void **state) {
  write_idx(*state, "w");
  FILE *stream = fopen(*state, "r+b");
  assert_non_null(stream);
  fseek(stream, -8, SEEK_END);
  fputs("????", stream);
  long end = ftell(stream);
  fclose(stream);
  Array array;
  assert_false(ingot_array_open(&array, *state, &error));
  assert_says("the gzip file is damaged");
  for (long size = end - 4; size > 10; size /= 2) {
    assert_int_equal(truncate(*state, size), 0);
    assert_false(ingot_array_open(&array, *state, &error));
    assert_says("the gzip file is truncated");
  }
}

static int make_file(void **state) {
  static char path[] = BUILD_DIR "/array-XXXXXX";
  *state = path;
  return close(mkstemp(path));
}

static int remove_file(void **state) {
  return remove(*state);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_type_is_converted_to_floats_and_ints),
      cmocka_unit_test(ragged_rows_are_gathered_in_any_order),
      cmocka_unit_test(fortran_order_and_later_versions_are_read),
      cmocka_unit_test(a_value_that_does_not_fit_is_named_with_its_row),
      cmocka_unit_test(rows_fit_by_flattening_and_unit_axes_alone),
      cmocka_unit_test(a_bad_header_is_refused_by_cause),
      cmocka_unit_test(every_cut_of_a_file_is_refused),
      cmocka_unit_test(the_written_header_is_numpys),
      cmocka_unit_test(idx_is_mapped_when_plain_and_inflated_when_gzipped),
      cmocka_unit_test(a_gzip_with_a_wrong_or_missing_checksum_is_refused),
  };
  return cmocka_run_group_tests(tests, make_file, remove_file);
}
