/* From a file to an Array: mapping or decompressing it, finding its format and checking its size. */
#include "data/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#ifdef __linux__
#include <linux/mman.h>
#endif

/* Past the free bytes, a gzipped file that declares no size may unpack to this many times its own. */
enum { FREE_UNPACKED_BYTES = 1 << 28, UNPACKED_RATIO_LIMIT = 200 };

static bool read_header(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                        ingot_error *error) {
  if (ingot_is_npy(bytes, size)) return ingot_read_npy_header(name, bytes, size, header, error);
  if (ingot_is_idx(bytes, size)) return ingot_read_idx_header(name, bytes, size, header, error);
  return ingot_report(error, size ? "%s: not a .npy or IDX file" : "%s: the file is empty", name);
}

/* The size of the whole file, by its header. */
static bool measure(const char *name, const ArrayHeader *header, size_t *size, ingot_error *error) {
  size_t bytes = ingot_element_bytes(header->element);
  bool is_empty = false;
  for (int axis = 0; axis < header->rank; axis++) {
    is_empty |= !header->extent[axis];
    if (__builtin_mul_overflow(bytes, ingot_max(header->extent[axis], 1), &bytes) || bytes > SIZE_MAX / 16)
      return ingot_report(error, "%s: its header declares an impossibly large array", name);
  }
  *size = header->size + (is_empty ? 0 : bytes);
  return true;
}

bool ingot_check_array_file(const char *name, const unsigned char *bytes, size_t size, ArrayHeader *header,
                            ingot_error *error) {
  size_t needed = 0;
  if (!read_header(name, bytes, size, header, error) || !measure(name, header, &needed, error)) return false;
  if (size < needed)
    return ingot_report(error, "%s: the file is truncated: it has %zu bytes but its header declares %zu", name, size,
                        needed);
  return size == needed ||
         ingot_report(error, "%s: it goes on past the %zu bytes that its header declares", name, needed);
}

static size_t column_major_index(const ArrayHeader *header, size_t index) {
  size_t position = 0;
  for (int axis = header->rank - 1; axis >= 0; axis--) {
    size_t extent = (size_t)header->extent[axis];
    position = position * extent + index % extent;
    index /= extent;
  }
  return position;
}

/* Copies an array that is in another order of axes or bytes than this machine's. */
static bool normalize(Array *array, const ArrayHeader *header, ingot_error *error) {
  size_t width = ingot_element_bytes(header->element), count = (size_t)(array->rows * ingot_shape_size(&array->row));
  bool swap = width > 1 && header->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
  if (!count || (!swap && !header->column_major)) return true;
  unsigned char *copy = malloc(count * width);
  if (!copy) return ingot_report(error, "%s: out of memory: cannot allocate %zu bytes", array->name, count * width);
  for (size_t i = 0; i < count; i++) {
    const unsigned char *element = array->bytes + width * (header->column_major ? column_major_index(header, i) : i);
    for (size_t byte = 0; byte < width; byte++)
      copy[i * width + byte] = element[swap ? width - 1 - byte : byte];
  }
  array->bytes = array->allocation = copy;
  return true;
}

bool ingot_array_parse(Array *array, const char *name, const void *bytes, size_t size, ingot_error *error) {
  *array = (Array){.name = name};
  ArrayHeader header = {0};
  if (!ingot_check_array_file(name, bytes, size, &header, error)) return false;
  array->element = header.element;
  array->is_scalar = !header.rank;
  array->rows = header.rank ? header.extent[0] : 1;
  array->row.rank = header.rank ? header.rank - 1 : 0;
  memcpy(array->row.extent, header.extent + 1, (size_t)array->row.rank * sizeof *header.extent);
  array->bytes = (const unsigned char *)bytes + header.size;
  return normalize(array, &header, error);
}

typedef struct {
  unsigned char *bytes;
  size_t size;
} Buffer;

/* Reads until the stream ends or the buffer has `limit` bytes. It grows with what arrives, not with what a header
 * promises. */
static bool read_up_to(gzFile stream, const char *path, Buffer *buffer, size_t limit, ingot_error *error) {
  while (buffer->size < limit) {
    size_t wanted = (size_t)ingot_min(ingot_min((int64_t)(limit - buffer->size), 1 << 30),
                                      (int64_t)buffer->size + ARRAY_HEADER_LIMIT);
    unsigned char *larger = realloc(buffer->bytes, buffer->size + wanted);
    if (!larger)
      return ingot_report(error, "%s: out of memory: cannot allocate %zu bytes", path, buffer->size + wanted);
    buffer->bytes = larger;
    int got = gzread(stream, larger + buffer->size, (unsigned)wanted), code = Z_OK;
    gzerror(stream, &code);
    if (code == Z_BUF_ERROR) return ingot_report(error, "%s: the gzip file is truncated", path);
    if (code == Z_ERRNO) return ingot_report(error, "%s: cannot read: %s", path, strerror(errno));
    if (code == Z_MEM_ERROR) return ingot_report(error, "%s: out of memory", path);
    if (code != Z_OK || got < 0) return ingot_report(error, "%s: the gzip file is damaged", path);
    buffer->size += (size_t)got;
    if ((size_t)got < wanted) break;
  }
  return true;
}

static bool refuse_size(const char *path, ingot_error *error) {
  return ingot_report(error, "%s: it comes to more than %zu GiB; give it as a plain file", path, UNPACKED_LIMIT >> 30);
}

/* An array is read no further than its header says. Asking for one byte more makes zlib reach the checksum, and shows
 * any surplus. */
static bool read_array(gzFile stream, const char *path, Buffer *buffer, ingot_error *error) {
  ArrayHeader header = {0};
  size_t size = 0;
  if (!read_header(path, buffer->bytes, buffer->size, &header, error) || !measure(path, &header, &size, error))
    return false;
  return size > UNPACKED_LIMIT ? refuse_size(path, error) : read_up_to(stream, path, buffer, size + 1, error);
}

/* Anything else shows its size only by ending, so how well it was packed is watched on the way. A pipe hides that. */
static bool read_unmeasured(gzFile stream, const char *path, Buffer *buffer, ingot_error *error) {
  for (size_t limit = FREE_UNPACKED_BYTES; limit <= UNPACKED_LIMIT; limit += FREE_UNPACKED_BYTES) {
    if (!read_up_to(stream, path, buffer, limit + 1, error)) return false;
    if (buffer->size <= limit) return true;
    int64_t packed = gzoffset(stream);
    if (packed > 0 && (int64_t)limit / packed >= UNPACKED_RATIO_LIMIT)
      return ingot_report(error, "%s: it unpacks to more than %d MiB and %d times its size; give it as a plain file",
                          path, FREE_UNPACKED_BYTES >> 20, UNPACKED_RATIO_LIMIT);
  }
  return refuse_size(path, error);
}

static bool read_rest(gzFile stream, const char *path, Buffer *buffer, ingot_error *error) {
  bool is_array = ingot_is_npy(buffer->bytes, buffer->size) || ingot_is_idx(buffer->bytes, buffer->size);
  return (is_array ? read_array : read_unmeasured)(stream, path, buffer, error);
}

/* Gathering shuffled rows from small pages is spent mostly on misses of the TLB. */
static void prefer_huge_pages(const Buffer *buffer) {
#ifdef MADV_COLLAPSE
  const size_t huge_page = (size_t)1 << 21, skipped = -(uintptr_t)buffer->bytes % huge_page;
  if (buffer->size >= skipped + huge_page)
    madvise(buffer->bytes + skipped, (buffer->size - skipped) / huge_page * huge_page, MADV_COLLAPSE);
#else
  (void)buffer;
#endif
}

static bool read_stream(Array *array, const char *path, int descriptor, ingot_error *error) {
  gzFile stream = gzdopen(descriptor, "rb");
  if (!stream) {
    close(descriptor);
    return ingot_report(error, "%s: out of memory", path);
  }
  gzbuffer(stream, 1 << 17);
  Buffer buffer = {0};
  bool sound = read_up_to(stream, path, &buffer, ARRAY_HEADER_LIMIT, error) && read_rest(stream, path, &buffer, error);
  gzclose(stream);
  if (!sound) {
    free(buffer.bytes);
    return false;
  }
  prefer_huge_pages(&buffer);
  array->bytes = array->allocation = buffer.bytes;
  array->rows = (int64_t)buffer.size;
  return true;
}

static bool is_gzip(int descriptor) {
  unsigned char magic[2];
  return pread(descriptor, magic, 2, 0) == 2 && magic[0] == 0x1F && magic[1] == 0x8B;
}

bool ingot_bytes_open(Array *array, const char *path, ingot_error *error) {
  *array = (Array){.name = path};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return ingot_report(error, "%s: cannot open: %s", path, strerror(errno));
  struct stat status;
  void *mapping = MAP_FAILED;
  if (!fstat(descriptor, &status) && S_ISREG(status.st_mode) && !is_gzip(descriptor))
    mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED) return read_stream(array, path, descriptor, error);
  close(descriptor);
  array->bytes = array->mapping = mapping;
  array->mapping_size = (size_t)status.st_size;
  array->rows = status.st_size;
  return true;
}

bool ingot_array_adopt(Array *array, Array *file, ingot_error *error) {
  bool sound = ingot_array_parse(array, file->name, file->bytes, (size_t)file->rows, error);
  if (sound && !array->allocation) {
    array->mapping = file->mapping;
    array->mapping_size = file->mapping_size;
    array->allocation = file->allocation;
    *file = (Array){0};
  }
  ingot_array_close(file);
  return sound;
}

bool ingot_array_open(Array *array, const char *path, ingot_error *error) {
  Array file;
  *array = (Array){.name = path};
  return ingot_bytes_open(&file, path, error) && ingot_array_adopt(array, &file, error);
}

void ingot_array_close(Array *array) {
  if (array->mapping) munmap(array->mapping, array->mapping_size);
  free(array->allocation);
  *array = (Array){0};
}
