/* .npz through minizip, and safetensors through the runtime's reader of headers. */
#include "data/archive.h"

#include "data/formats.h"
#include "ingot_internal.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

/* One walk over a file's members: it lists them all, and reads the one that is wanted. */
typedef struct {
  Context *context;
  const Array *file;
  const char *wanted;
  Array *array;
  NameList names;
  unzFile zip;
  uint64_t position; /* minizip's */
} Walk;

static bool is_zip(const Array *file) {
  return file->rows >= 4 && (!memcmp(file->bytes, "PK\3\4", 4) || !memcmp(file->bytes, "PK\5\6", 4));
}

bool ingot_is_archive(const Array *file) {
  return is_zip(file) || (file->rows > 9 && !memcmp(file->bytes + 4, "\0\0\0\0{", 5));
}

static bool note_name(Walk *walk, const char *name, size_t length) {
  const char *copy = ingot_format(walk->context, "%.*s", (int)length, name);
  PUSH(walk->context, walk->names, copy);
  return walk->wanted && !walk->array->bytes && !strcmp(copy, walk->wanted);
}

static const char *member_name(const Walk *walk) {
  return ingot_format(walk->context, "%s:%s", walk->file->name, walk->wanted);
}

/* minizip reads the bytes in memory through these. */

static voidpf zip_open(voidpf walk, const void *name, int mode) {
  (void)name, (void)mode;
  return walk;
}

static uLong zip_read(voidpf opaque, voidpf stream, void *bytes, uLong size) {
  (void)stream;
  Walk *walk = opaque;
  uint64_t left = (uint64_t)walk->file->rows - walk->position;
  if (size > left) size = (uLong)left;
  memcpy(bytes, walk->file->bytes + walk->position, size);
  walk->position += size;
  return size;
}

static ZPOS64_T zip_tell(voidpf walk, voidpf stream) {
  (void)stream;
  return ((Walk *)walk)->position;
}

static long zip_seek(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin) {
  (void)stream;
  Walk *walk = opaque;
  uint64_t size = (uint64_t)walk->file->rows;
  offset += origin == ZLIB_FILEFUNC_SEEK_END ? size : origin == ZLIB_FILEFUNC_SEEK_CUR ? walk->position : 0;
  if (offset > size) return -1;
  walk->position = offset;
  return 0;
}

static int zip_succeed(voidpf walk, voidpf stream) {
  (void)walk, (void)stream;
  return 0;
}

/* minizip tells a failed allocation from a bad file only by what malloc leaves in errno. */
static _Noreturn void fail_damaged(const Walk *walk) {
  if (errno == ENOMEM) ingot_exhaust(walk->context, walk->file->name);
  ingot_fail(walk->context, "%s: the .npz file is damaged or truncated", walk->file->name);
}

/* Extends the member's allocation from `done` bytes to `size`. */
static void inflate_up_to(Walk *walk, uint64_t done, uint64_t size) {
  unsigned char *bytes = realloc(walk->array->allocation, size + 1);
  if (!bytes)
    ingot_fail(walk->context, "%s: out of memory: cannot allocate %zu bytes", member_name(walk), (size_t)size);
  walk->array->allocation = bytes;
  while (done < size) {
    int got = unzReadCurrentFile(walk->zip, bytes + done, (unsigned)ingot_min((int64_t)(size - done), 1 << 30));
    if (got <= 0) fail_damaged(walk);
    done += (uint64_t)got;
  }
}

/* The size that the zip file gives is believed only if the file could hold it, and the array's own header agrees. */
static void inflate_member(Walk *walk, uint64_t size) {
  enum { BEST_DEFLATE_RATIO = 1032 };
  if (size > UNPACKED_LIMIT)
    ingot_fail(walk->context, "%s: it comes to more than %zu GiB; save it as .npy", member_name(walk),
               UNPACKED_LIMIT >> 30);
  if (size / BEST_DEFLATE_RATIO > (uint64_t)walk->file->rows) fail_damaged(walk);
  uint64_t start = size < ARRAY_HEADER_LIMIT ? size : ARRAY_HEADER_LIMIT;
  inflate_up_to(walk, 0, start);
  ingot_error error;
  if (!ingot_check_array_file(member_name(walk), walk->array->allocation, size, &(ArrayHeader){0}, &error))
    ingot_fail(walk->context, "%s", error.message);
  inflate_up_to(walk, start, size);
  if (unzCloseCurrentFile(walk->zip) != UNZ_OK) fail_damaged(walk);
}

static void read_member(Walk *walk, const unz_file_info64 *info) {
  if (info->uncompressed_size == UINT32_MAX) /* the mark of a 64-bit size, which minizip 1.1 leaves unread */
    ingot_fail(walk->context, "%s: it comes to 4 GiB or more, which this minizip cannot read; save it as .npy",
               member_name(walk));
  if (unzOpenCurrentFile(walk->zip) != UNZ_OK) fail_damaged(walk);
  uint64_t start = unzGetCurrentFileZStreamPos64(walk->zip), size = info->uncompressed_size;
  if (info->compression_method)
    inflate_member(walk, size);
  else if (start > (uint64_t)walk->file->rows || size > (uint64_t)walk->file->rows - start)
    fail_damaged(walk);
  else if (crc32_z(0, walk->file->bytes + start, size) != info->crc)
    ingot_fail(walk->context, "%s: the .npz file is damaged: the array does not match its checksum", member_name(walk));
  Array member = {.name = member_name(walk), .rows = (int64_t)size, .allocation = walk->array->allocation};
  member.bytes = member.allocation ? member.allocation : walk->file->bytes + start;
  ingot_error error;
  if (!ingot_array_adopt(walk->array, &member, &error)) ingot_fail(walk->context, "%s", error.message);
}

static void walk_zip(void *argument) {
  Walk *walk = argument;
  zlib_filefunc64_def functions = {zip_open, zip_read, NULL, zip_tell, zip_seek, zip_succeed, zip_succeed, walk};
  errno = 0;
  walk->zip = unzOpen2_64("", &functions);
  if (!walk->zip) fail_damaged(walk);
  for (int code = unzGoToFirstFile(walk->zip); code != UNZ_END_OF_LIST_OF_FILE; code = unzGoToNextFile(walk->zip)) {
    char name[1024] = "";
    unz_file_info64 info;
    if (code != UNZ_OK || unzGetCurrentFileInfo64(walk->zip, &info, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
      fail_damaged(walk);
    size_t length = strlen(name);
    if (length > 4 && !strcmp(name + length - 4, ".npy") && note_name(walk, name, length - 4)) read_member(walk, &info);
  }
  if (!walk->names.count)
    ingot_fail(walk->context, "%s: a zip file with no .npy in it; save a spreadsheet as CSV, and unpack anything else",
               walk->file->name);
}

static Element tensor_element(const Walk *walk, const ingot_entry *entry) {
  static const char *const names[] = {
      [ELEMENT_U8] = "U8",   [ELEMENT_I8] = "I8",     [ELEMENT_U16] = "U16", [ELEMENT_I16] = "I16",
      [ELEMENT_U32] = "U32", [ELEMENT_I32] = "I32",   [ELEMENT_U64] = "U64", [ELEMENT_I64] = "I64",
      [ELEMENT_F16] = "F16", [ELEMENT_BF16] = "BF16", [ELEMENT_F32] = "F32", [ELEMENT_F64] = "F64"};
  const char *type = strcmp(entry->dtype_name, "BOOL") != 0 ? entry->dtype_name : "U8";
  for (int i = 0; entry->element_bytes && i < COUNT_OF(names); i++)
    if (!strcmp(type, names[i])) return (Element)i;
  ingot_fail(walk->context, "%s: its type %s cannot be read; save it as F32", member_name(walk), type);
}

static ingot_status visit_tensor(void *argument, const ingot_entry *entry) {
  Walk *walk = argument;
  if (!note_name(walk, entry->name, strlen(entry->name))) return INGOT_OK;
  const char *name = member_name(walk);
  if (entry->rank > INGOT_ENTRY_RANK) ingot_fail(walk->context, "%s: it has more than %d axes", name, INGOT_ENTRY_RANK);
  Array array = {.name = name,
                 .element = tensor_element(walk, entry),
                 .rows = entry->rank ? (int64_t)entry->shape[0] : 1,
                 .is_scalar = !entry->rank};
  int64_t size = 1;
  for (size_t axis = 1; axis < entry->rank; axis++) {
    array.row.extent[array.row.rank++] = (int64_t)entry->shape[axis];
    if (__builtin_mul_overflow(size, entry->shape[axis] ? entry->shape[axis] : 1, &size))
      ingot_fail(walk->context, "%s: its rows are impossibly large", name);
  }
  array.bytes = walk->file->bytes + entry->begin;
  *walk->array = array;
  return INGOT_OK;
}

static bool read_source(const ingot_source *source, uint64_t offset, void *bytes, size_t count) {
  memcpy(bytes, (const char *)source->memory + offset, count);
  return true;
}

static void walk_tensors(void *argument) {
  Walk *walk = argument;
  ingot_source source = {walk->file->name, (uint64_t)walk->file->rows, read_source, walk->file->bytes, -1};
  ingot_header_pass pass = {.visit = visit_tensor, .argument = walk};
  ingot_error error;
  if (ingot_read_header(&source, &pass, &error)) ingot_fail(walk->context, "%s", error.message);
}

static NameList run_walk(Walk walk) {
  bool sound = ingot_try(walk.context, is_zip(walk.file) ? walk_zip : walk_tensors, &walk);
  if (walk.zip) unzClose(walk.zip);
  if (sound) return walk.names;
  ingot_error error = walk.context->error;
  ingot_fail(walk.context, "%s", error.message);
}

NameList ingot_archive_names(Context *context, const Array *file) {
  return run_walk((Walk){.context = context, .file = file});
}

void ingot_archive_read(Context *context, const Array *file, const char *name, Array *array) {
  run_walk((Walk){.context = context, .file = file, .wanted = name, .array = array});
}
