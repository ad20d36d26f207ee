/* See harness.h. */
#include "harness.h"

#include "data/archive.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

void report_broken(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
  abort();
}

unsigned take_byte(Input *input) {
  if (!input->size) return 0;
  input->size--;
  return *input->bytes++;
}

Input take_until(Input *input, uint8_t separator) {
  Input part = {input->bytes, 0};
  while (input->size && take_byte(input) != separator)
    part.size++;
  return part;
}

static char folder[64];

static void remove_folder(void) {
  DIR *listing = opendir(folder);
  for (struct dirent *entry; listing && (entry = readdir(listing));)
    unlinkat(dirfd(listing), entry->d_name, 0);
  if (listing) closedir(listing);
  rmdir(folder);
}

const char *scratch_file(const char *name, const void *bytes, size_t size) {
  static char path[128];
  if (!*folder) {
    snprintf(folder, sizeof folder, "%s/ingot-fuzz-XXXXXX", access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
    REQUIRE(mkdtemp(folder) && !atexit(remove_folder));
  }
  snprintf(path, sizeof path, "%s/%s", folder, name);
  int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  REQUIRE(descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size && !close(descriptor));
  return path;
}

void check_refusal(const ingot_error *error) {
  if (getenv("FUZZ_EXPLAIN")) fprintf(stderr, "refused: %s\n", error->message);
  REQUIRE(*error->message && memchr(error->message, 0, sizeof error->message));
}

static void check_gathering(const Array *array, ingot_storage type) {
  ingot_error error = {""};
  if (!ingot_array_check(array, type, &error)) {
    check_refusal(&error);
    return;
  }
  int64_t width = ingot_shape_size(&array->row), rows[] = {array->rows - 1, 0, array->rows / 2};
  void *values = malloc((size_t)width * COUNT_OF(rows) * 4);
  REQUIRE(values);
  ingot_array_gather(array, rows, COUNT_OF(rows), type, values);
  for (int64_t i = 0; i < width * COUNT_OF(rows); i++) {
    double value = ingot_array_value(array, rows[i / width] * width + i % width);
    REQUIRE(ingot_is_integer(type) ? ingot_read_element(values, type, i) == value
                                   : isnan(value) || ((float *)values)[i] == (float)value);
  }
  free(values);
}

void check_array(const Array *array) {
  REQUIRE(array->rows >= 0 && array->row.rank >= 0 && array->row.rank < MAX_RANK);
  for (int axis = 0; axis < array->row.rank; axis++)
    REQUIRE(array->row.extent[axis] >= 0);
  if (!ingot_shape_size(&array->row)) { /* as a cache with no past is: no port takes it */
    REQUIRE(!ingot_array_fits(array, &(Shape){0}));
    return;
  }
  REQUIRE(ingot_array_fits(array, &(Shape){1, {ingot_shape_size(&array->row)}}));
  ingot_array_fits(array, &(Shape){3, {2, 1, 3}});
  if (!array->rows) return;
  check_gathering(array, INGOT_F32);
  check_gathering(array, INGOT_I32);
}

typedef struct {
  Context context;
  const Array *file;
  NameList names;
  const char *name;
  Array member;
} Archive;

static void list_members(void *argument) {
  Archive *archive = argument;
  archive->names = ingot_archive_names(&archive->context, archive->file);
}

static void read_member(void *argument) {
  Archive *archive = argument;
  ingot_archive_read(&archive->context, archive->file, archive->name, &archive->member);
  check_array(&archive->member);
}

void check_archive(const Array *file) {
  if (!ingot_is_archive(file)) return;
  Archive archive = {.file = file};
  if (!ingot_try(&archive.context, list_members, &archive)) check_refusal(&archive.context.error);
  for (int i = 0; i < archive.names.count; i++) {
    archive.name = archive.names.items[i];
    if (!ingot_try(&archive.context, read_member, &archive)) check_refusal(&archive.context.error);
    ingot_array_close(&archive.member);
  }
  ingot_context_free(&archive.context);
}

/* With the smallest window, since most of the time would otherwise go in clearing zlib's tables. */
static const char *gzipped_file(const uint8_t *bytes, size_t size) {
  z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = (uInt)size};
  REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
  stream.avail_out = (uInt)deflateBound(&stream, size);
  Bytef *packed = stream.next_out = malloc(stream.avail_out);
  REQUIRE(packed && deflate(&stream, Z_FINISH) == Z_STREAM_END);
  const char *path = scratch_file("array.gz", packed, stream.total_out);
  deflateEnd(&stream);
  free(packed);
  return path;
}

void check_array_file(const uint8_t *bytes, size_t size, bool through_gzip) {
  Array plain, unpacked;
  ingot_error error = {""};
  bool accepted = ingot_array_parse(&plain, "array", bytes, size, &error);
  if (accepted)
    check_array(&plain);
  else
    check_refusal(&error);
  if (through_gzip) {
    REQUIRE(ingot_array_open(&unpacked, gzipped_file(bytes, size), &error) == accepted);
    size_t count = accepted ? (size_t)(plain.rows * ingot_shape_size(&plain.row)) : 0;
    REQUIRE(!count || (unpacked.rows == plain.rows && ingot_shape_equal(&unpacked.row, &plain.row) &&
                       !memcmp(unpacked.bytes, plain.bytes, count * ingot_element_bytes(plain.element))));
    ingot_array_close(&unpacked);
  }
  ingot_array_close(&plain);
}
