/* Writes safetensors. */
#include "ingot_internal.h"

#include <string.h>

enum { FLOAT_TEXT_BYTES = 24 };

typedef struct {
  const ingot_section *sections;
  int count;
  ingot_save_options options;
  bool (*emit)(void *sink, const void *bytes, size_t count); /* NULL while the header is only being measured */
  void *sink;
  bool has_failed;
  bool is_bounding; /* no tensor is read, and a float in the metadata is as long as any can be */
  uint64_t written; /* bytes so far */
  uint64_t offset;  /* of the next tensor's data */
  size_t buffered;
  unsigned char buffer[8 * INGOT_CHUNK];
} Writer;

static void flush(Writer *writer) {
  if (writer->emit && !writer->emit(writer->sink, writer->buffer, writer->buffered)) writer->has_failed = true;
  writer->buffered = 0;
}

/* Room for `count` bytes, at most a buffer's, which the caller fills. */
static unsigned char *reserve(Writer *writer, size_t count) {
  if (writer->buffered + count > sizeof writer->buffer) flush(writer);
  writer->buffered += count;
  writer->written += count;
  return writer->buffer + writer->buffered - count;
}

static void store32(unsigned char *bytes, uint32_t bits) {
  bytes[0] = (unsigned char)bits;
  bytes[1] = (unsigned char)(bits >> 8);
  bytes[2] = (unsigned char)(bits >> 16);
  bytes[3] = (unsigned char)(bits >> 24);
}

static void put(Writer *writer, const char *text) {
  for (; *text; text++)
    *reserve(writer, 1) = (unsigned char)*text;
}

static void put_number(Writer *writer, uint64_t number) {
  char digits[24];
  ingot_text text = ingot_text_in(digits, sizeof digits);
  ingot_text_number(&text, number);
  put(writer, digits);
}

static void put_escaped(Writer *writer, const char *text) {
  for (; text && *text; text++) {
    unsigned char byte = (unsigned char)*text;
    if (byte < ' ') {
      put(writer, byte < 16 ? "\\u000" : "\\u001");
      byte = (unsigned char)"0123456789abcdef"[byte % 16];
    } else if (byte == '"' || byte == '\\') {
      put(writer, "\\");
    }
    *reserve(writer, 1) = byte;
  }
}

/* Among the data. */
static size_t element_bytes(const ingot_tensor *tensor) {
  if (tensor->flags & INGOT_TENSOR_METADATA) return 0;
  return tensor->storage == INGOT_I32 ? 8 : 4;
}

static bool is_merged_away(const Writer *writer, const ingot_tensor *tensor) {
  for (int i = 0; i < writer->options.adapter_count; i++) {
    const ingot_adapter *adapter = &writer->options.adapters[i];
    if (!ingot_text_compare(tensor->name, adapter->down) || !ingot_text_compare(tensor->name, adapter->up)) return true;
  }
  return false;
}

/* Every name of a tied weight has the same adapter. */
static ingot_adapted adapter_of(const Writer *writer, const ingot_tensor *tensor) {
  for (int i = 0; i < writer->options.adapter_count; i++) {
    ingot_adapted adapted = ingot_find_adapted(writer->sections->table, &writer->options.adapters[i]);
    if (adapted.weight && adapted.weight->offset == tensor->offset) return adapted;
  }
  return (ingot_adapted){NULL, NULL, NULL, 0};
}

/* Integers go first: they are the wider type, so every tensor is aligned for readers that map the file. */
static void put_each(Writer *writer, void (*put_one)(Writer *, const ingot_section *, const ingot_tensor *)) {
  for (size_t bytes = 8; bytes >= 4; bytes -= 4)
    for (const ingot_section *section = writer->sections; section < writer->sections + writer->count; section++)
      for (size_t i = 0; i < section->table.count; i++)
        if (element_bytes(&section->table.tensors[i]) == bytes && !is_merged_away(writer, &section->table.tensors[i]))
          put_one(writer, section, &section->table.tensors[i]);
}

static void put_entry(Writer *writer, const ingot_section *section, const ingot_tensor *tensor) {
  put(writer, ",\"");
  put_escaped(writer, section->prefix);
  put_escaped(writer, tensor->name);
  put(writer, tensor->storage == INGOT_I32 ? "\":{\"dtype\":\"I64\",\"shape\":[" : "\":{\"dtype\":\"F32\",\"shape\":[");
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (axis) put(writer, ",");
    put_number(writer, tensor->shape[axis]);
  }
  put(writer, "],\"data_offsets\":[");
  put_number(writer, writer->offset);
  put(writer, ",");
  writer->offset += (uint64_t)ingot_tensor_size(tensor) * element_bytes(tensor);
  put_number(writer, writer->offset);
  put(writer, "]}");
}

/* Closes the value before it, and leaves its own open. */
static void put_as_metadata(Writer *writer, const ingot_section *section, const ingot_tensor *tensor) {
  put(writer, "\",\"");
  put_escaped(writer, section->prefix);
  put_escaped(writer, tensor->name);
  put(writer, "\":\"[");
  for (size_t i = 0, count = ingot_tensor_size(tensor); i < count; i++) {
    if (writer->is_bounding) {
      reserve(writer, FLOAT_TEXT_BYTES);
      continue;
    }
    float value;
    char digits[FLOAT_TEXT_BYTES];
    ingot_text text = ingot_text_in(digits, sizeof digits);
    ingot_tensor_read_part(tensor, section->memory, i, 1, &value);
    ingot_text_append(&text, i ? ", " : "");
    ingot_text_float(&text, value);
    put(writer, digits);
  }
  put(writer, "]");
}

static unsigned format_of(const ingot_metadata *metadata, int count) {
  for (int i = 0; i < count; i++)
    if (!ingot_text_compare(metadata[i].key, INGOT_CONFIG_KEY) ||
        !ingot_text_compare(metadata[i].key, INGOT_QUANTIZATION_KEY) ||
        ingot_text_after(metadata[i].key, INGOT_SETTING_PREFIX))
      return 2;
  return 1;
}

static void put_header(Writer *writer) {
  const ingot_metadata *metadata = writer->options.metadata;
  const int metadata_count = writer->options.metadata_count;
  writer->offset = 0;
  put(writer, "{\"__metadata__\":{\"format\":\"pt\",\"ingot_format\":\"");
  put_number(writer, format_of(metadata, metadata_count));
  for (int i = 0; i < metadata_count; i++) {
    put(writer, "\",\"");
    put_escaped(writer, metadata[i].key);
    put(writer, "\":\"");
    put_escaped(writer, metadata[i].value);
  }
  for (const ingot_section *section = writer->sections; section < writer->sections + writer->count; section++)
    for (size_t i = 0; i < section->table.count; i++)
      if (section->table.tensors[i].flags & INGOT_TENSOR_METADATA)
        put_as_metadata(writer, section, &section->table.tensors[i]);
  put(writer, "\"}");
  put_each(writer, put_entry);
  put(writer, "}");
  while (writer->written % 8)
    put(writer, " ");
}

static void put_data(Writer *writer, const ingot_section *section, const ingot_tensor *tensor) {
  float values[INGOT_CHUNK];
  const ingot_adapted adapted = adapter_of(writer, tensor);
  size_t total = ingot_tensor_size(tensor), width = element_bytes(tensor);
  for (size_t first = 0; first < total && !writer->has_failed; first += INGOT_CHUNK) {
    size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
    ingot_tensor_read_part(tensor, section->memory, first, count, values);
    if (adapted.weight) ingot_adapter_merge(&adapted, section->memory, first, count, values);
    unsigned char *bytes = reserve(writer, count * width);
    for (size_t i = 0; i < count; i++) {
      uint32_t bits;
      memcpy(&bits, &values[i], 4);
      store32(bytes + i * width, bits);
      if (width == 8) store32(bytes + i * width + 4, bits >> 31 ? UINT32_MAX : 0);
    }
  }
}

/* Refuses what could not be loaded again. */
static ingot_status check_tensors(const char *path, const ingot_section *sections, int count, ingot_error *error) {
  for (const ingot_section *section = sections; section < sections + count; section++)
    for (size_t i = 0; i < section->table.count; i++) {
      const ingot_tensor *tensor = &section->table.tensors[i];
      char name[INGOT_NAME_BYTES];
      ingot_text text = ingot_text_in(name, sizeof name);
      ingot_text_append(&text, section->prefix);
      ingot_text_append(&text, tensor->name);
      const char *cause = NULL;
      if (!ingot_text_fits(&text))
        cause = "its name is too long";
      else if (ingot_locate(sections, count, name).section != section || !ingot_text_compare(name, "__metadata__"))
        cause = "its name is taken";
      if (cause) return ingot_refuse(error, INGOT_ERROR_ARGUMENT, path, "cannot save '%s': %s", name, cause);
    }
  return INGOT_OK;
}

static ingot_status check_keys(const char *path, const ingot_metadata *metadata, int count, ingot_error *error) {
  for (int i = 0; i < count; i++) {
    const char *key = metadata[i].key;
    bool taken = !ingot_text_compare(key, "format") || !ingot_text_compare(key, "ingot_format");
    for (int j = 0; j < i; j++)
      taken |= !ingot_text_compare(key, metadata[j].key);
    if (taken) return ingot_refuse(error, INGOT_ERROR_ARGUMENT, path, "the metadata already has '%s'", key);
  }
  return INGOT_OK;
}

static ingot_status check(const char *path, const Writer *writer, ingot_error *error) {
  const ingot_save_options *options = &writer->options;
  ingot_status status = check_tensors(path, writer->sections, writer->count, error);
  if (!status)
    status =
        ingot_check_adapters(path, writer->sections, writer->count, options->adapters, options->adapter_count, error);
  return status ? status : check_keys(path, options->metadata, options->metadata_count, error);
}

/* Returns the length of the whole file. */
static uint64_t measure(Writer *writer) {
  put_header(writer);
  flush(writer);
  return 8 + writer->written + writer->offset;
}

/* The writer has measured the header, and has since been given a sink. */
static void put_file(Writer *writer) {
  const uint64_t length = writer->written;
  store32(reserve(writer, 4), (uint32_t)length);
  store32(reserve(writer, 4), (uint32_t)(length >> 32));
  put_header(writer);
  put_each(writer, put_data);
  flush(writer);
}

size_t ingot_save_bytes(const ingot_section *sections, int count, const ingot_save_options *options) {
  Writer writer = {.sections = sections, .count = count, .is_bounding = true};
  if (options) writer.options = *options;
  return (size_t)measure(&writer);
}

static bool copy_out(void *sink, const void *bytes, size_t count) {
  unsigned char **end = sink;
  memcpy(*end, bytes, count);
  *end += count;
  return true;
}

ingot_status ingot_save_memory(void *bytes, size_t capacity, size_t *size, const ingot_section *sections, int count,
                               const ingot_save_options *options, ingot_error *error) {
  Writer writer = {.sections = sections, .count = count};
  if (options) writer.options = *options;
  const ingot_status status = check("memory", &writer, error);
  if (status) return status;
  const uint64_t length = measure(&writer);
  if (size) *size = (size_t)length;
  if (length > capacity)
    return ingot_refuse(error, INGOT_ERROR_ARGUMENT, "memory", "%u bytes are needed, but there is room for %u", length,
                        (uint64_t)capacity);
  unsigned char *end = bytes;
  writer.emit = copy_out;
  writer.sink = (void *)&end;
  put_file(&writer);
  return INGOT_OK;
}

#ifndef INGOT_NO_FILES
static bool write_out(void *sink, const void *bytes, size_t count) {
  ingot_draft *draft = sink;
  ingot_draft_write(draft, bytes, count);
  return !draft->failure;
}

ingot_status ingot_save_as(const char *path, const ingot_section *sections, int count,
                           const ingot_save_options *options, ingot_error *error) {
  ingot_draft draft;
  Writer writer = {.sections = sections, .count = count, .options = *options};
  ingot_status status = check(path, &writer, error);
  if (!status) status = ingot_draft_open(&draft, path, error);
  if (status) return status;
  measure(&writer);
  writer.emit = write_out;
  writer.sink = &draft;
  put_file(&writer);
  return ingot_draft_commit(&draft, error);
}

ingot_status ingot_save_file(const char *path, const ingot_section *sections, int count, const ingot_metadata *metadata,
                             int metadata_count, ingot_error *error) {
  return ingot_save_as(path, sections, count, &(ingot_save_options){metadata, metadata_count, NULL, 0}, error);
}

ingot_status ingot_save_merged_file(const char *path, const ingot_section *weights, const ingot_adapter *adapters,
                                    int adapter_count, const ingot_metadata *metadata, int metadata_count,
                                    ingot_error *error) {
  return ingot_save_as(path, weights, 1, &(ingot_save_options){metadata, metadata_count, adapters, adapter_count},
                       error);
}
#endif
