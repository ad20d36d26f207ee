/* safetensors, as weights and as data. The input is a file, or else "{" for a header alone, which is given its length
 * and its data, or "I" and the index of some shards. The model has a tensor of each storage and layout. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

enum { WEIGHT_BYTES = 576, TRAINER_BYTES = 16, DATA_LIMIT = 1 << 12 };

static const ingot_tensor weights[] = {
    {"a", 0, INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {3, 2}, {1, 2}, 0, 2, 4, NULL, NULL},
    {"b", 64, INGOT_BF16, INGOT_TENSOR_PARAMETER, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"c", 128, INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL},
    {"down", 192, INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {1, 2}, {2, 1}, 0, 0, 0, NULL, NULL},
    {"net.h", 256, INGOT_F16, INGOT_TENSOR_PARAMETER, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"q", 384, INGOT_I8, INGOT_TENSOR_PARAMETER, 2, {2, 2}, {1, 2}, 0, 0, 0, NULL, NULL},
    {"standardize.input.mean", 448, INGOT_F32, INGOT_TENSOR_METADATA, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"tied", 64, INGOT_BF16, INGOT_TENSOR_PARAMETER | INGOT_TENSOR_ALIAS, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"up", 564, INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {3, 1}, {1, 1}, 0, 0, 0, NULL, NULL}};
static const ingot_tensor trainer[] = {{"step", 12, INGOT_I32, 0, 0, {0}, {0}, 0, 0, 0, NULL, NULL}};

static const ingot_load_options lenient = {.partial = 1};
static const ingot_load_options tuned = {.ignore = (const char *const[]){"*.x*y", "q"},
                                         .ignore_count = 2,
                                         .metadata = &(const ingot_metadata){"columns", "[\"x\"]"},
                                         .metadata_count = 1,
                                         .optional_prefix = "net.",
                                         .optional = (const char *const[]){"c"},
                                         .optional_count = 1,
                                         .adapters = &(const ingot_adapter){"a", "down", "up", 2},
                                         .adapter_count = 1};

/* A refusal must leave the model as it was. `path` is NULL for a file in memory. */
static void check_load(Input file, const char *path, int count, const ingot_load_options *options) {
  static const char zeros[WEIGHT_BYTES];
  ingot_section sections[] = {{{weights, COUNT_OF(weights)}, calloc(1, WEIGHT_BYTES), NULL},
                              {{trainer, COUNT_OF(trainer)}, calloc(1, TRAINER_BYTES), INGOT_TRAINER_PREFIX}};
  REQUIRE(sections[0].memory && sections[1].memory);
  ingot_error error = {""};
  if (path ? ingot_load_file(path, sections, count, options, &error)
           : ingot_load_memory(file.bytes, file.size, sections, count, options, &error)) {
    check_refusal(&error);
    REQUIRE(!memcmp(sections[0].memory, zeros, WEIGHT_BYTES) && !memcmp(sections[1].memory, zeros, TRAINER_BYTES));
  } else {
    float flat[32];
    ingot_flat_read(sections[0].table, sections[0].memory, flat);
  }
  free(sections[0].memory);
  free(sections[1].memory);
}

static void check_file(Input file) {
  char value[8];
  ingot_error error = {""};
  ingot_status status = ingot_read_metadata_memory(file.bytes, file.size, file.size % 2 ? "columns" : "ingot_format",
                                                   value, sizeof value, &error);
  if (status) check_refusal(&error);
  check_archive(&(Array){.name = "archive", .rows = (int64_t)file.size, .bytes = file.bytes});
  if (status == INGOT_ERROR_FORMAT) return;
  check_load(file, NULL, 1, NULL);
  check_load(file, NULL, 2, &lenient);
  check_load(file, NULL, 1, &tuned);
}

/* The largest number that comes before "]}", as the end of a tensor's data does. */
static size_t data_size(Input header) {
  size_t largest = 0, number = 0;
  while (header.size) {
    unsigned byte = take_byte(&header);
    if (byte == ']' && header.size && *header.bytes == '}' && number > largest && number < DATA_LIMIT) largest = number;
    number = byte >= '0' && byte <= '9' ? number * 10 + byte - '0' : 0;
  }
  return largest;
}

/* Whatever follows a zero byte is repeated to make the data. The caller frees the bytes. */
static Input complete_file(Input input) {
  Input header = take_until(&input, 0);
  size_t data = data_size(header);
  uint8_t *file = malloc(8 + header.size + data);
  REQUIRE(file);
  for (int i = 0; i < 8; i++)
    file[i] = (uint8_t)((uint64_t)header.size >> 8 * i);
  memcpy(file + 8, header.bytes, header.size);
  for (size_t i = 0; i < data; i++)
    file[8 + header.size + i] = input.size ? input.bytes[i % input.size] : 0;
  return (Input){file, 8 + header.size + data};
}

static void write_shard(const char *name, const char *header) {
  Input file = complete_file((Input){(const uint8_t *)header, strlen(header)});
  scratch_file(name, file.bytes, file.size);
  free((void *)file.bytes);
}

static void check_index(Input index) {
  static bool has_shards;
  if (!has_shards) {
    write_shard("1", "{\"b\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}");
    write_shard("2", "{\"c\":{\"dtype\":\"I64\",\"shape\":[],\"data_offsets\":[0,8]}}");
    has_shards = true;
  }
  check_load(index, scratch_file("model.safetensors.index.json", index.bytes, index.size), 1, &lenient);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size && bytes[0] == '{') {
    Input file = complete_file((Input){bytes, size});
    check_file(file);
    free((void *)file.bytes);
  } else if (size && bytes[0] == 'I') {
    check_index((Input){bytes + 1, size - 1});
  } else {
    check_file((Input){bytes, size});
  }
  return 0;
}
