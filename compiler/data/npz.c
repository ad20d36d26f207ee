/* minizip goes back to a member's header when it has the checksum, so each member is made in memory, and the file may
 * still be a pipe. */
#include "data/npz.h"

#include "data/formats.h"
#include "ingot_half.h"

#include <minizip/zip.h>
#include <string.h>

enum { CHUNK = 4096, HEADERS_BYTES = 1024 };

typedef struct {
  Context *context;
  Output *file;
  const NamedArray *arrays;
  int count;
  zipFile zip;
  unsigned char *bytes;                      /* those after the ones that have been written out */
  uint64_t written, position, end, capacity; /* the first three count from the start of the file */
} Writer;

static voidpf zip_open(voidpf writer, const void *name, int mode) {
  (void)name, (void)mode;
  return writer;
}

static uLong zip_write(voidpf opaque, voidpf stream, const void *bytes, uLong size) {
  (void)stream;
  Writer *writer = opaque;
  if (writer->position - writer->written + size > writer->capacity) return 0;
  memcpy(writer->bytes + (writer->position - writer->written), bytes, size);
  writer->position += size;
  if (writer->position > writer->end) writer->end = writer->position;
  return size;
}

static ZPOS64_T zip_tell(voidpf writer, voidpf stream) {
  (void)stream;
  return ((Writer *)writer)->position;
}

static long zip_seek(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin) {
  (void)stream;
  Writer *writer = opaque;
  if (origin != ZLIB_FILEFUNC_SEEK_SET || offset < writer->written || offset > writer->end) return -1;
  writer->position = offset;
  return 0;
}

static int zip_succeed(voidpf writer, voidpf stream) {
  (void)writer, (void)stream;
  return 0;
}

static void require_ok(const Writer *writer, int code) {
  if (code != ZIP_OK) ingot_fail(writer->context, "cannot make the .npz file: minizip gives the error %d", code);
}

static void flush(Writer *writer) {
  ingot_output_write(writer->context, writer->file, writer->bytes, writer->end - writer->written);
  writer->written = writer->end;
}

static size_t element_bytes(const NamedArray *array) {
  return (size_t)(array->code[1] - '0');
}

#define STORE(type, place, value) memcpy(place, &(type){(type)(value)}, sizeof(type))

static void store(const char *code, unsigned char *place, double value) {
  bool is_real = code[0] == 'f';
  if (code[1] == '8' && is_real)
    STORE(double, place, value);
  else if (code[1] == '8')
    STORE(int64_t, place, value);
  else if (code[1] == '4' && is_real)
    STORE(float, place, value);
  else if (code[1] == '4')
    STORE(int32_t, place, value);
  else if (code[1] == '2')
    STORE(uint16_t, place, is_real ? ingot_float_to_f16((float)value) : (int32_t)value);
  else
    *place = (unsigned char)(int32_t)value;
}

static uint64_t member_bytes(const NamedArray *array) {
  return (uint64_t)ingot_shape_size(&array->shape) * element_bytes(array) + NPY_HEADER_BYTES;
}

static void write_member(Writer *writer, const NamedArray *array) {
  const char *name = ingot_format(writer->context, "%s.npy", array->name);
  zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  enum { STORED = 0, NAME_IS_UTF8 = 1 << 11 };
  require_ok(writer, zipOpenNewFileInZip4_64(writer->zip, name, &info, NULL, 0, NULL, 0, NULL, STORED, 0, 0, 0, 0, 0,
                                             NULL, 0, 0, NAME_IS_UTF8, member_bytes(array) >= UINT32_MAX));
  char header[NPY_HEADER_BYTES];
  size_t size = ingot_write_npy_header(header, &array->shape, array->code), width = element_bytes(array);
  require_ok(writer, zipWriteInFileInZip(writer->zip, header, (unsigned)size));
  unsigned char chunk[CHUNK * sizeof(double)];
  for (int64_t first = 0, total = ingot_shape_size(&array->shape); first < total; first += CHUNK) {
    size_t count = (size_t)ingot_min(CHUNK, total - first);
    for (size_t i = 0; i < count; i++)
      store(array->code, chunk + i * width, ingot_read_element(array->values, array->storage, first + (int64_t)i));
    require_ok(writer, zipWriteInFileInZip(writer->zip, chunk, (unsigned)(count * width)));
  }
  require_ok(writer, zipCloseFileInZip(writer->zip));
  flush(writer);
}

static void write_members(void *argument) {
  Writer *writer = argument;
  for (int i = 0; i < writer->count; i++)
    write_member(writer, &writer->arrays[i]);
}

void ingot_write_npz(Context *context, Output *file, const NamedArray *arrays, int count) {
  Writer writer = {.context = context, .file = file, .arrays = arrays, .count = count};
  for (int i = 0; i < count; i++)
    writer.capacity = (uint64_t)ingot_max((int64_t)writer.capacity, (int64_t)member_bytes(&arrays[i]));
  for (int i = 0; i < count; i++)
    writer.capacity += HEADERS_BYTES + strlen(arrays[i].name);
  writer.bytes = NEW(context, unsigned char, writer.capacity);
  zlib_filefunc64_def functions = {zip_open, NULL, zip_write, zip_tell, zip_seek, zip_succeed, zip_succeed, &writer};
  writer.zip = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &functions);
  if (!writer.zip) ingot_exhaust(context, "the .npz file");
  bool is_written = ingot_try(context, write_members, &writer);
  int code = zipClose(writer.zip, NULL);
  ingot_require(context, is_written);
  require_ok(&writer, code);
  flush(&writer);
}
