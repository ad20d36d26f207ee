/* Decodes an ONNX file, and finds a tensor's elements in whichever of three places it keeps them. */
#include "import/decode.h"

#include "base/path.h"
#include "ingot_half.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past the free bytes, the decoded messages may take this many times the size of the file. */
enum { STACK_LIMIT = 128 << 10, FREE_DECODED_BYTES = 1 << 28, DECODED_RATIO_LIMIT = 64 };
#define ELEMENT_LIMIT ((int64_t)1 << 40)

typedef struct {
  Context *context;
  const ProtobufCMessageDescriptor *descriptor;
  size_t size;
  uint64_t allocated;
  uintptr_t stack;
  ProtobufCMessage *message;
} Decoding;

/* protobuf-c recurses without limit, and copies a message's lists each time that the file repeats the message. It
 * allocates for both, so this is where they can be bounded. */
static void *allocate(void *argument, size_t size) {
  Decoding *decoding = argument;
  uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
  if ((stack < decoding->stack ? decoding->stack - stack : stack - decoding->stack) > STACK_LIMIT)
    ingot_fail(decoding->context, "malformed: its messages are nested too deeply");
  decoding->allocated += size;
  if (decoding->allocated > FREE_DECODED_BYTES + (uint64_t)DECODED_RATIO_LIMIT * decoding->size)
    ingot_fail(decoding->context, "malformed: it decodes to more than %d MiB and %d times its size",
               FREE_DECODED_BYTES >> 20, DECODED_RATIO_LIMIT);
  return ingot_allocate(decoding->context, size, 1);
}

static void keep(void *argument, void *memory) {
  (void)argument;
  (void)memory;
}

static void unpack(void *argument, const void *bytes, size_t size) {
  Decoding *decoding = argument;
  ProtobufCAllocator allocator = {allocate, keep, decoding};
  decoding->size = size;
  decoding->stack = (uintptr_t)__builtin_frame_address(0);
  decoding->message = protobuf_c_message_unpack(decoding->descriptor, &allocator, size, bytes);
  if (!decoding->message) ingot_fail(decoding->context, "not an ONNX file, or a truncated one");
}

typedef struct {
  void (*read)(void *argument, const void *bytes, size_t size);
  void *argument, *bytes;
  size_t size;
} Mapping;

static void read_mapping(void *argument) {
  const Mapping *mapping = argument;
  mapping->read(mapping->argument, mapping->bytes, mapping->size);
}

void ingot_read_model_file(Context *context, const char *path,
                           void (*read)(void *argument, const void *bytes, size_t size), void *argument) {
  struct stat status;
  if (stat(path, &status)) ingot_fail(context, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode)) ingot_fail(context, "%s", S_ISDIR(status.st_mode) ? strerror(EISDIR) : "not a file");
  if (status.st_size == 0) ingot_fail(context, "the file is empty");
  if (status.st_size > INT_MAX) ingot_fail(context, "not a model file: those are below 2 GiB");
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) ingot_fail(context, "%s", strerror(errno));
  void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  int failure = errno;
  close(file);
  if (bytes == MAP_FAILED) ingot_fail(context, "%s", strerror(failure));

  bool is_read = ingot_try(context, read_mapping, &(Mapping){read, argument, bytes, (size_t)status.st_size});
  munmap(bytes, (size_t)status.st_size);
  ingot_error cause = context->error;
  if (!is_read) ingot_fail(context, "%s", cause.message);
}

void *ingot_onnx_decode(Context *context, const char *path, const ProtobufCMessageDescriptor *descriptor) {
  Decoding decoding = {.context = context, .descriptor = descriptor};
  ingot_read_model_file(context, path, unpack, &decoding);
  return decoding.message;
}

static const char *external_entry(const OnnxTensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external_data; i++)
    if (tensor->external_data[i]->key && !strcmp(tensor->external_data[i]->key, key))
      return tensor->external_data[i]->value;
  return NULL;
}

static int64_t external_number(Context *context, const OnnxTensor *tensor, const char *key, int64_t absent) {
  const char *text = external_entry(tensor, key);
  if (!text) return absent;
  if (!*text || strlen(text) > 18 || text[strspn(text, "0123456789")])
    ingot_fail(context, "the %s of its external data is \"%s\", not a number", key, text);
  return strtoll(text, NULL, 10);
}

static const char *resolve(Context *context, const char *path) {
  char *resolved = NEW(context, char, PATH_MAX);
  if (!realpath(path, resolved)) ingot_fail(context, "cannot read %s: %s", path, strerror(errno));
  return resolved;
}

static bool is_within(const char *path, const char *folder) {
  size_t length = strlen(folder);
  if (length && folder[length - 1] == '/') length--;
  return !strncmp(path, folder, length) && path[length] == '/';
}

/* A link may also lead to where the model's own link does, which is how download caches are laid out. */
static const char *external_path(Context *context, const OnnxTensor *tensor, const char *model) {
  const char *location = external_entry(tensor, "location"), *folder = ingot_folder_of(context, model);
  if (!location || !*location) ingot_fail(context, "its external data has no location");
  const char *path = ingot_format(context, "%s%s", folder, location);
  if (location[0] != '/' && !strstr(ingot_format(context, "/%s/", location), "/../")) {
    const char *target = resolve(context, path);
    if (is_within(target, resolve(context, *folder ? folder : ".")) ||
        is_within(target, ingot_folder_of(context, resolve(context, model))))
      return path;
  }
  ingot_fail(context, "its external data, %s, is outside the model's folder", location);
}

static const void *read_external(Context *context, const OnnxTensor *tensor, const char *path, int64_t size) {
  int64_t offset = external_number(context, tensor, "offset", 0);
  int64_t length = external_number(context, tensor, "length", size);
  if (length != size)
    ingot_fail(context, "its external data has %" PRId64 " bytes, but its shape needs %" PRId64, length, size);
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode)) ingot_fail(context, "%s is not a file", path);
  if (offset + size > status.st_size) ingot_fail(context, "%s is truncated", path);
  void *bytes = NEW(context, char, size);
  FILE *file = fopen(path, "rb");
  if (!file) ingot_fail(context, "cannot read %s: %s", path, strerror(errno));
  bool whole = !fseeko(file, offset, SEEK_SET) && fread(bytes, 1, (size_t)size, file) == (size_t)size;
  fclose(file);
  if (!whole) ingot_fail(context, "cannot read %s", path);
  return bytes;
}

/* The field that holds this type's elements when they are not raw. */
static OnnxElements listed_elements(Context *context, const OnnxTensor *tensor) {
  int type = tensor->data_type;
  switch (type) {
  case ONNX_FLOAT: return (OnnxElements){type, (int64_t)tensor->n_float_data, 4, tensor->float_data, NULL};
  case ONNX_DOUBLE: return (OnnxElements){type, (int64_t)tensor->n_double_data, 8, tensor->double_data, NULL};
  case ONNX_INT64: return (OnnxElements){type, (int64_t)tensor->n_int64_data, 8, tensor->int64_data, NULL};
  case ONNX_UINT8:
  case ONNX_INT8:
  case ONNX_INT16:
  case ONNX_FLOAT16:
  case ONNX_BFLOAT16:
  case ONNX_INT32:
  case ONNX_BOOL: return (OnnxElements){type, (int64_t)tensor->n_int32_data, 4, tensor->int32_data, NULL};
  default: ingot_fail(context, "the element type %d is not supported", type);
  }
}

static OnnxElements find_elements(Context *context, const OnnxTensor *tensor, const char *path) {
  int64_t count = 1;
  for (size_t axis = 0; axis < tensor->n_dims; axis++) {
    int64_t extent = tensor->dims[axis];
    if (extent < 0 || extent > ELEMENT_LIMIT / ingot_max(count, 1))
      ingot_fail(context, "it cannot have an extent of %" PRId64, extent);
    count *= extent;
  }
  OnnxElements elements = listed_elements(context, tensor);
  bool external = tensor->data_location == INGOT__ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  if (!external && !tensor->has_raw_data) {
    if (elements.count != count)
      ingot_fail(context, "it has %" PRId64 " elements, but its shape needs %" PRId64, elements.count, count);
    return elements;
  }
  if (elements.type == ONNX_BOOL || elements.type == ONNX_UINT8 || elements.type == ONNX_INT8) elements.size = 1;
  if (elements.type == ONNX_INT16 || elements.type == ONNX_FLOAT16 || elements.type == ONNX_BFLOAT16) elements.size = 2;
  int64_t size = count * (int64_t)elements.size;
  if (!external && tensor->raw_data.len != (size_t)size)
    ingot_fail(context, "it has %zu bytes, but its shape needs %" PRId64, tensor->raw_data.len, size);
  elements.count = count;
  elements.file = external ? external_path(context, tensor, path) : NULL;
  elements.bytes = external ? read_external(context, tensor, elements.file, size) : tensor->raw_data.data;
  return elements;
}

OnnxElements ingot_onnx_elements(Context *context, const OnnxTensor *tensor, const char *path) {
  OnnxElements elements = find_elements(context, tensor, path);
  if (elements.type != ONNX_FLOAT16 && elements.type != ONNX_BFLOAT16) return elements;
  float *floats = NEW(context, float, elements.count);
  for (int64_t i = 0; i < elements.count; i++) {
    uint16_t bits = (uint16_t)ingot_onnx_integer(&elements, i);
    floats[i] = elements.type == ONNX_FLOAT16 ? ingot_f16_to_float(bits) : ingot_bf16_to_float(bits);
  }
  return (OnnxElements){ONNX_FLOAT, elements.count, sizeof *floats, floats, elements.file};
}

double ingot_onnx_real(const OnnxElements *elements, int64_t index) {
  return elements->size == 4 ? ((const float *)elements->bytes)[index] : ((const double *)elements->bytes)[index];
}

int64_t ingot_onnx_integer(const OnnxElements *elements, int64_t index) {
  int64_t value = elements->size == 1   ? ((const uint8_t *)elements->bytes)[index]
                  : elements->size == 2 ? ((const int16_t *)elements->bytes)[index]
                  : elements->size == 4 ? ((const int32_t *)elements->bytes)[index]
                                        : ((const int64_t *)elements->bytes)[index];
  if (elements->type == ONNX_INT8) return (int8_t)value;
  if (elements->type == ONNX_UINT8) return (uint8_t)value;
  if (elements->type == ONNX_INT16) return (int16_t)value;
  return elements->type == ONNX_BOOL ? value != 0 : value;
}
