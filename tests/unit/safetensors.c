/* Saving and loading safetensors. */
#include "ingot_runtime.h"

#include <dirent.h>
#include <jansson.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct {
  float weight[6], bias[2];
  int32_t count;
} Params;

static const ingot_tensor tensors[] = {
    {"bias", offsetof(Params, bias), INGOT_F32, INGOT_TENSOR_PARAMETER, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"count", offsetof(Params, count), INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"tied", 0, INGOT_F32, INGOT_TENSOR_PARAMETER | INGOT_TENSOR_ALIAS, 2, {2, 3}, {1, 2}, 0, 0, 0, NULL, NULL},
    {"weight", 0, INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {2, 3}, {1, 2}, 0, 0, 0, NULL, NULL},
};
static const Params example = {{1, 4, 2, 5, 3, 6}, {7, 8}, -9};
static const ingot_load_options partial = {.partial = 1};
static ingot_error error;

static ingot_section section_of(const Params *params, const char *prefix) {
  return (ingot_section){{tensors, 4}, (void *)params, prefix};
}

static void save_example(const char *path) {
  ingot_section section = section_of(&example, NULL);
  assert_int_equal(ingot_save_file(path, &section, 1, NULL, 0, &error), INGOT_OK);
}

typedef struct {
  char bytes[2048];
  size_t size;
} Image;

static Image read_image(const char *path) {
  Image image = {.size = 0};
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  image.size = fread(image.bytes, 1, sizeof image.bytes, file);
  fclose(file);
  return image;
}

/* The header has ' for ", and `data` may be NULL for zeros. */
static Image make_image(const char *header, const void *data, size_t size) {
  uint64_t length = strlen(header);
  Image image = {.size = 8 + length + size};
  memcpy(image.bytes, &length, 8);
  for (size_t i = 0; i < length; i++)
    image.bytes[8 + i] = header[i] == '\'' ? '"' : header[i];
  if (data) memcpy(image.bytes + 8 + length, data, size);
  return image;
}

/* Loads from an exact copy, so that the sanitizers see any read past the end. */
static ingot_status load_image(Image image, Params *params, const ingot_load_options *options) {
  ingot_section section = section_of(params, "");
  char *copy = malloc(image.size + 1);
  memcpy(copy + 1, image.bytes, image.size);
  ingot_status status = ingot_load_memory(copy + 1, image.size, &section, 1, options, &error);
  free(copy);
  return status;
}

static void assert_says(const char *words) {
  if (!strstr(error.message, words)) fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

static int files_here(void) {
  DIR *folder = opendir(".");
  int count = -2;
  while (readdir(folder))
    count++;
  closedir(folder);
  return count;
}

static void a_saved_file_is_row_major_aligned_and_has_every_name(void **state) {
  (void)state;
  save_example("file");
  Image image = read_image("file");
  uint64_t length;
  memcpy(&length, image.bytes, 8);
  assert_int_equal(length % 8, 0);
  json_t *header = json_loadb(image.bytes + 8, length, JSON_REJECT_DUPLICATES, NULL);
  Image text = make_image("{'__metadata__':{'format':'pt','ingot_format':'1'},"
                          "'count':{'dtype':'I64','shape':[],'data_offsets':[0,8]},"
                          "'bias':{'dtype':'F32','shape':[2],'data_offsets':[8,16]},"
                          "'tied':{'dtype':'F32','shape':[2,3],'data_offsets':[16,40]},"
                          "'weight':{'dtype':'F32','shape':[2,3],'data_offsets':[40,64]}}",
                          NULL, 0);
  json_t *expected = json_loads(text.bytes + 8, 0, NULL);
  assert_true(json_equal(header, expected));
  json_decref(header);
  json_decref(expected);
  const struct {
    int64_t count;
    float values[14];
  } data = {-9, {7, 8, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}};
  assert_int_equal(image.size, 8 + length + sizeof data);
  assert_memory_equal(image.bytes + 8 + length, &data, sizeof data);
}

static void a_tensor_of_many_chunks_comes_back_in_another_layout(void **state) {
  (void)state;
  static float plain[101 * 97], panels[112 * 97], back[101 * 97];
  for (int i = 0; i < 101 * 97; i++)
    plain[i] = (float)i;
  const ingot_tensor from = {"w", 0, INGOT_F32, 0, 2, {101, 97}, {97, 1}, 0, 0, 0, NULL, NULL};
  const ingot_tensor to = {"w", 0, INGOT_F32, 0, 2, {101, 97}, {1, 16}, 0, 16, 1552, NULL, NULL};
  assert_int_equal(ingot_save_file("file", &(ingot_section){{&from, 1}, plain, ""}, 1, NULL, 0, NULL), INGOT_OK);
  assert_int_equal(ingot_load_file("file", &(ingot_section){{&to, 1}, panels, ""}, 1, NULL, NULL), INGOT_OK);
  ingot_tensor_read(&to, panels, back);
  assert_memory_equal(back, plain, sizeof plain);
}

/* The largest element of each row comes first, so a scale that forgets an earlier chunk clips it. */
static void int8_rows_that_cross_chunks_are_scaled_as_wholes(void **state) {
  (void)state;
  enum { ROWS = 3, COLUMNS = 5003 };
  static float plain[ROWS * COLUMNS], back[ROWS * COLUMNS], memory[16 + ROWS * COLUMNS / 4 + 1];
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      plain[row * COLUMNS + column] = (float)((column ? column % 50 : 127) << row);
  const ingot_tensor from = {"w", 0, INGOT_F32, 0, 2, {ROWS, COLUMNS}, {COLUMNS, 1}, 0, 0, 0, NULL, NULL};
  const ingot_tensor to = {"w", 64, INGOT_I8, 0, 2, {ROWS, COLUMNS}, {COLUMNS, 1}, 0, 0, 0, NULL, NULL};
  assert_int_equal(ingot_save_file("file", &(ingot_section){{&from, 1}, plain, ""}, 1, NULL, 0, NULL), INGOT_OK);
  assert_int_equal(ingot_load_file("file", &(ingot_section){{&to, 1}, memory, ""}, 1, NULL, NULL), INGOT_OK);
  ingot_tensor_read(&to, memory, back);
  assert_memory_equal(back, plain, sizeof plain);
}

static void a_checkpoint_loads_whole_or_as_weights(void **state) {
  (void)state;
  Params other = {{9}, {9}, 9}, params = {0}, trainer = {0};
  ingot_section saved[] = {section_of(&example, ""), section_of(&other, INGOT_TRAINER_PREFIX)};
  ingot_section loaded[] = {section_of(&params, ""), section_of(&trainer, INGOT_TRAINER_PREFIX)};
  assert_int_equal(ingot_save_file("file", saved, 2, NULL, 0, &error), INGOT_OK);
  assert_int_equal(ingot_load_file("file", loaded, 1, NULL, &error), INGOT_OK);
  assert_memory_equal(&params, &example, sizeof params);
  assert_int_equal(ingot_load_file("file", loaded, 2, NULL, &error), INGOT_OK);
  assert_memory_equal(&trainer, &other, sizeof other);
  save_example("file");
  assert_int_equal(ingot_load_file("file", loaded, 2, NULL, &error), INGOT_ERROR_MISMATCH);
  assert_string_equal(error.message, "file: the model needs 'trainer.bias', which is not in the file");
}

#define BIAS(dtype, offsets) "'bias':{'dtype':'" dtype "','shape':[2],'data_offsets':[" offsets "]}"
#define COUNT(dtype, offsets) "'count':{'dtype':'" dtype "','shape':[],'data_offsets':[" offsets "]}"
#define MATRIX(name, offsets) "'" name "':{'dtype':'F32','shape':[2,3],'data_offsets':[" offsets "]}"
#define WHOLE BIAS("F32", "0,8") "," COUNT("I32", "8,12") "," MATRIX("weight", "12,36")

static void every_float_type_is_converted(void **state) {
  (void)state;
  const Image images[] = {
      make_image("{" BIAS("F64", "0,16") "}", (double[]){1.5, -2}, 16),
      make_image("{" BIAS("F32", "0,8") "}  \n", (float[]){1.5f, -2}, 8),
      make_image("{" BIAS("F16", "0,4") ",'__metadata__':null}", (uint16_t[]){0x3E00, 0xC000}, 4),
      make_image("{ 'b\\u0069as' : { 'data_offsets' : [ 0 , 4 ] , 'shape' : [ 2 ] , 'dtype' : 'BF16' } }",
                 (uint16_t[]){0x3FC0, 0xC000}, 4),
  };
  for (int i = 0; i < 4; i++) {
    Params params = example;
    assert_int_equal(load_image(images[i], &params, &partial), INGOT_OK);
    assert_true(params.bias[0] == 1.5f && params.bias[1] == -2 && params.count == example.count);
  }
}

static void either_name_of_a_tied_weight_is_enough(void **state) {
  (void)state;
  const float data[] = {7, 8, 0, 1, 2, 3, 4, 5, 6};
  const char *headers[] = {"{" WHOLE "}",
                           "{" MATRIX("tied", "12,36") "," BIAS("F32", "0,8") "," COUNT("I32", "8,12") "}"};
  for (int i = 0; i < 2; i++) {
    Params params = {0};
    assert_int_equal(load_image(make_image(headers[i], data, sizeof data), &params, NULL), INGOT_OK);
    assert_memory_equal(params.weight, example.weight, sizeof params.weight);
  }
}

static void both_names_of_a_tied_weight_must_agree(void **state) {
  (void)state;
  const char *header = "{" WHOLE "," MATRIX("tied", "36,60") "}";
  float data[] = {7, 8, 0, 0, 2, 3, 4, 5, 6, -0.0F, 2, 3, 4, 5, 6};
  Params params = {0};
  assert_int_equal(load_image(make_image(header, data, sizeof data), &params, NULL), INGOT_OK);
  assert_true(params.weight[5] == 6);
  data[13] = 6, data[14] = 5;
  params = example;
  assert_int_equal(load_image(make_image(header, data, sizeof data), &params, NULL), INGOT_ERROR_MISMATCH);
  assert_string_equal(error.message, "weights in memory: 'tied' and 'weight' differ, but the model ties them");
  assert_memory_equal(&params, &example, sizeof params);
}

static void ignored_names_are_neither_needed_nor_loaded(void **state) {
  (void)state;
  const char *patterns[] = {"*.inv_*q", "bias", "cou*"};
  Image image =
      make_image("{" BIAS("U8", "0,2") "," MATRIX("weight", "2,26") "," MATRIX("a.b.inv_qfreq", "26,50") "}", NULL, 50);
  Params params = example;
  assert_int_equal(load_image(image, &params, &(ingot_load_options){.ignore = patterns, .ignore_count = 2}),
                   INGOT_ERROR_MISMATCH);
  assert_int_equal(load_image(image, &params, &(ingot_load_options){.ignore = patterns, .ignore_count = 3}), INGOT_OK);
  assert_true(params.weight[0] == 0 && params.bias[0] == 7);
}

static void a_bad_file_is_refused_by_cause_and_changes_nothing(void **state) {
  (void)state;
  const ingot_status format = INGOT_ERROR_FORMAT, mismatch = INGOT_ERROR_MISMATCH;
  const struct {
    const char *header;
    size_t size;
    ingot_status status;
    const char *words;
  } cases[] = {
      {"{" WHOLE "," MATRIX("ex\\ntra", "36,60") "}", 60, mismatch, "'ex?tra' is in the file but not in the model"},
      {"{" WHOLE "," MATRIX("trainer.x", "36,60") "}", 60, mismatch, "'trainer.x' is in the file but not"},
      {"{" WHOLE "," MATRIX("tied\\u0000x", "36,60") "}", 60, mismatch, "is in the file but not"},
      {"{" BIAS("F32", "0,8") "," MATRIX("weight", "8,32") "}", 32, mismatch, "the model needs 'count'"},
      {"{" MATRIX("weight", "0,24") "," MATRIX("bias", "24,48") "}", 48, mismatch,
       "'bias' is [2, 3] but the model needs [2]"},
      {"{" BIAS("I32", "0,8") "}", 8, mismatch, "'bias' is I32 but the model needs F32"},
      {"{" COUNT("F32", "0,4") "}", 4, mismatch, "'count' is F32 but the model needs I64"},
      {"{" WHOLE "," BIAS("F32", "36,44") "}", 44, format, "'bias' is in the file twice"},
      {"{" WHOLE "}", 35, format, "truncated: 'weight'"},
      {"{" WHOLE "}", 37, format, "take 36 bytes but the data has 37"},
      {"{" WHOLE "," MATRIX("tied", "30,54") "}", 60, format, "overlap"},
      {"{" BIAS("F32", "0,4") "}", 4, format, "'bias' has 4 bytes but its shape and type need 8"},
      {"{" BIAS("F32", "8,0") "}", 8, format, "ends before it begins"},
      {"{" BIAS("F32", "0,18446744073709551624") "}", 8, format, "a smaller number"},
      {"{" BIAS("F32", "-8,0") "}", 8, format, "a whole number"},
      {"{'a':{'dtype':'F32','shape':[4294967296,4294967296],'data_offsets':[0,0]}}", 0, format, "too many elements"},
      {"{'a':{'dtype':'F32','shape':[0]}}", 0, format, "'a' lacks"},
      {"{'a':{'dtype':'F32','dtype':'F32'}}", 0, format, "repeated field"},
      {"{" WHOLE ",}", 36, format, "malformed header"},
      {"{" WHOLE "} x", 36, format, "the end of the header"},
      {"{'\\ud800':", 0, format, "a surrogate pair"},
      {"{'open", 0, format, "the end of a string"},
      {"{'__metadata__':{'a':1}}", 0, format, "malformed header"},
      {"{" MATRIX("new", "0,24") ",'__metadata__':{'ingot_format':'3'}}", 24, format, "ingot_format is \"3\""},
      {"[1, 2]", 0, format, "not a safetensors file"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Params params = example;
    ingot_status status = load_image(make_image(cases[i].header, NULL, cases[i].size), &params, NULL);
    assert_says(cases[i].words);
    assert_int_equal(status, cases[i].status);
    assert_memory_equal(&params, &example, sizeof params);
  }
}

static void an_integer_too_large_is_found_before_anything_is_written(void **state) {
  (void)state;
  Params params = example;
  Image image = make_image("{" BIAS("F32", "0,8") "," COUNT("I64", "8,16") "}", (int64_t[]){0, 1LL << 31}, 16);
  assert_int_equal(load_image(image, &params, &partial), INGOT_ERROR_MISMATCH);
  assert_says("'count' holds an integer that does not fit");
  assert_memory_equal(&params, &example, sizeof params);
}

static void no_cut_or_damaged_file_is_half_loaded(void **state) {
  (void)state;
  save_example("file");
  const Image whole = read_image("file");
  const Params zeros = {0};
  uint64_t length;
  memcpy(&length, whole.bytes, 8);
  for (size_t at = 0; at < whole.size; at++) {
    Params params = zeros;
    Image image = whole;
    image.size = at;
    assert_int_equal(load_image(image, &params, NULL), INGOT_ERROR_FORMAT);
    assert_says(at < 10 ? "it has only" : at < 8 + length ? "truncated: the header" : "truncated: '");
    for (const char *byte = "\"\\{}[],:09\377"; *byte; byte++) {
      image = whole;
      image.bytes[at] = *byte;
      params = zeros;
      if (load_image(image, &params, NULL)) assert_memory_equal(&params, &zeros, sizeof params);
    }
  }
}

static void metadata_comes_back_as_it_was_given(void **state) {
  (void)state;
  const ingot_metadata metadata[] = {{"first", "x"}, {"a \"key\"", "line\nbreak \\ é"}, {"format", "np"}};
  ingot_section section = section_of(&example, "");
  assert_int_equal(ingot_save_file("file", &section, 1, metadata, 3, &error), INGOT_ERROR_ARGUMENT);
  assert_int_equal(ingot_save_file("file", &section, 1, metadata, 2, &error), INGOT_OK);
  char value[32];
  assert_int_equal(ingot_read_metadata_file("file", metadata[1].key, value, sizeof value, &error), INGOT_OK);
  assert_string_equal(value, metadata[1].value);
  assert_int_equal(ingot_read_metadata_file("file", "ingot_format", value, sizeof value, &error), INGOT_OK);
  assert_string_equal(value, "1");
  assert_int_equal(ingot_read_metadata_file("file", "first", value, 1, &error), INGOT_ERROR_ARGUMENT);
  assert_int_equal(ingot_read_metadata_file("file", "absent", value, sizeof value, &error), INGOT_ERROR_MISMATCH);
  Image image = make_image("{'__metadata__':{'k':'\\u00e9\\u20ac\\ud83d\\ude00\\t'}}", NULL, 0);
  assert_int_equal(ingot_read_metadata_memory(image.bytes, image.size, "k", value, sizeof value, &error), INGOT_OK);
  assert_string_equal(value, "é€😀\t");
}

static void escapes_at_the_edges_of_each_utf8_length_are_decoded(void **state) {
  (void)state;
  Image image = make_image(
      "{'__metadata__':{'k':'\\u007f\\u0080\\u07ff\\u0800\\ud7ff\\ue000\\uffff\\ud800\\udc00\\udbff\\udfff'}}", NULL,
      0);
  char value[32];
  assert_int_equal(ingot_read_metadata_memory(image.bytes, image.size, "k", value, sizeof value, &error), INGOT_OK);
  assert_string_equal(value, "\x7f\xc2\x80\xdf\xbf\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80\xef\xbf\xbf"
                             "\xf0\x90\x80\x80\xf4\x8f\xbf\xbf");
}

static void two_tensors_of_one_name_are_not_saved(void **state) {
  (void)state;
  ingot_section sections[] = {section_of(&example, ""), section_of(&example, "")};
  assert_int_equal(ingot_save_file("file", sections, 2, NULL, 0, &error), INGOT_ERROR_ARGUMENT);
  assert_says("cannot save 'bias'");
}

static void a_failed_save_keeps_the_old_file_and_leaves_no_other(void **state) {
  (void)state;
  save_example("file");
  Image before = read_image("file");
  ingot_section section = section_of(&(Params){0}, "");
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
  ingot_status status = ingot_save_file("file", &section, 1, NULL, 0, &error);
  setrlimit(RLIMIT_FSIZE, &limit);
  assert_int_equal(status, INGOT_ERROR_FILE);
  assert_says("file: cannot write: ");
  assert_memory_equal(read_image("file").bytes, before.bytes, before.size);
  assert_int_equal(files_here(), 1);
}

static void saving_follows_a_link_and_keeps_permissions(void **state) {
  (void)state;
  save_example("file");
  assert_int_equal(chmod("file", 0600) | symlink("file", "link"), 0);
  save_example("link");
  struct stat link = {0}, file = {0};
  assert_int_equal(lstat("link", &link) | stat("file", &file) | remove("link"), 0);
  assert_true(S_ISLNK(link.st_mode));
  assert_int_equal(file.st_mode & 0777, 0600);
}

static void paths_that_are_not_files_are_refused(void **state) {
  (void)state;
  Params params = example;
  ingot_section section = section_of(&params, "");
  assert_int_equal(mkfifo("pipe", 0600), 0);
  const char *paths[] = {"absent/file", ".", "pipe", ""};
  for (int i = 0; i < 4; i++) {
    assert_int_equal(ingot_save_file(paths[i], &section, 1, NULL, 0, &error), INGOT_ERROR_FILE);
    assert_int_equal(ingot_load_file(paths[i], &section, 1, NULL, &error), INGOT_ERROR_FILE);
  }
  remove("pipe");
}

int main(void) {
  char folder[] = BUILD_DIR "/safetensors-XXXXXX";
  if (!mkdtemp(folder) || chdir(folder)) return 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_saved_file_is_row_major_aligned_and_has_every_name),
      cmocka_unit_test(a_tensor_of_many_chunks_comes_back_in_another_layout),
      cmocka_unit_test(int8_rows_that_cross_chunks_are_scaled_as_wholes),
      cmocka_unit_test(a_checkpoint_loads_whole_or_as_weights),
      cmocka_unit_test(every_float_type_is_converted),
      cmocka_unit_test(both_names_of_a_tied_weight_must_agree),
      cmocka_unit_test(either_name_of_a_tied_weight_is_enough),
      cmocka_unit_test(ignored_names_are_neither_needed_nor_loaded),
      cmocka_unit_test(a_bad_file_is_refused_by_cause_and_changes_nothing),
      cmocka_unit_test(an_integer_too_large_is_found_before_anything_is_written),
      cmocka_unit_test(no_cut_or_damaged_file_is_half_loaded),
      cmocka_unit_test(metadata_comes_back_as_it_was_given),
      cmocka_unit_test(escapes_at_the_edges_of_each_utf8_length_are_decoded),
      cmocka_unit_test(two_tensors_of_one_name_are_not_saved),
      cmocka_unit_test(a_failed_save_keeps_the_old_file_and_leaves_no_other),
      cmocka_unit_test(saving_follows_a_link_and_keeps_permissions),
      cmocka_unit_test(paths_that_are_not_files_are_refused),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  remove("file");
  rmdir(folder);
  return failures;
}
