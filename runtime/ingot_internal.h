/* What the runtime's own files share. None of it is a promise to callers. */
#ifndef INGOT_INTERNAL_H
#define INGOT_INTERNAL_H

#include "ingot_runtime.h"

#include <stdbool.h>

enum {
  INGOT_NAME_BYTES = 256, /* room for a tensor's whole name */
  INGOT_PATH_BYTES = 4096,
#ifdef INGOT_NO_FILES
  INGOT_CHUNK = 64 /* elements that are converted at a time, on the stack */
#else
  INGOT_CHUNK = 2048
#endif
};

/* Text in a fixed buffer, always terminated. What does not fit is dropped but counted in `length`. */
typedef struct {
  char *bytes;
  size_t capacity, length;
} ingot_text;

static inline ingot_text ingot_text_in(char *bytes, size_t capacity) {
  if (capacity) bytes[0] = 0;
  return (ingot_text){bytes, capacity, 0};
}

static inline bool ingot_text_fits(const ingot_text *text) {
  return text->length < text->capacity;
}

void ingot_text_add(ingot_text *text, char character);
void ingot_text_append(ingot_text *text, const char *more); /* NULL is as "" */
void ingot_text_number(ingot_text *text, uint64_t number);
void ingot_text_float(ingot_text *text, float value); /* at most 15 characters, which read back exactly */
int ingot_text_compare(const char *a, const char *b);
const char *ingot_text_after(const char *text, const char *prefix); /* NULL unless it starts so */
bool ingot_text_matches(const char *pattern, const char *text);     /* `*` stands for any text */

/* Reports "place: cause" on one line and returns `status`. The format knows %s, and %u for a uint64_t. */
ingot_status ingot_refuse(ingot_error *error, ingot_status status, const char *place, const char *format, ...);

/* As ingot_tensor_read and ingot_tensor_write, for `count` elements from row-major index `first`. */
void ingot_tensor_read_part(const ingot_tensor *tensor, const void *memory, size_t first, size_t count, void *values);
void ingot_tensor_write_part(const ingot_tensor *tensor, void *memory, size_t first, size_t count, const void *values);

/* Finds the scales of an INGOT_I8 tensor, max |w| / 127 for each output. All its values must pass through here, in
 * order, before any is written. */
void ingot_tensor_measure_part(const ingot_tensor *tensor, void *memory, size_t first, size_t count,
                               const float *values);

/* Whether the tensor's storage can stand for these values: 8 bits have no infinity, and 16 overflow early. */
bool ingot_tensor_can_hold(const ingot_tensor *tensor, size_t count, const float *values);

/* Gives an INGOT_TENSOR_OPTIONAL of this section the values that stand in for it. */
void ingot_tensor_fall_back(const ingot_tensor *tensor, const ingot_section *section);

/* A tensor among several sections. */
typedef struct {
  const ingot_section *section;
  const ingot_tensor *tensor; /* NULL: there is none */
  size_t index;               /* counted through all sections */
} ingot_place;

ingot_place ingot_locate(const ingot_section *sections, int count, const char *name);

/* The tensors that an adapter names. */
typedef struct {
  const ingot_tensor *weight, *down, *up; /* `weight` is NULL unless all three exist and fit together */
  float scale;
} ingot_adapted;

ingot_adapted ingot_find_adapted(ingot_table table, const ingot_adapter *adapter);
ingot_status ingot_check_adapters(const char *place, const ingot_section *sections, int count,
                                  const ingot_adapter *adapters, int adapter_count, ingot_error *error);
void ingot_adapter_start(const ingot_adapted *adapted, void *memory, uint32_t seed);

/* Adds the adapter to `count` values of its weight, from row-major index `first`. */
void ingot_adapter_merge(const ingot_adapted *adapted, const void *memory, size_t first, size_t count, float *values);

/* Bytes to read, from memory or from a file. */
typedef struct ingot_source {
  const char *name;
  uint64_t size;
  bool (*read)(const struct ingot_source *source, uint64_t offset, void *bytes, size_t count);
  const void *memory;
  int descriptor;
} ingot_source;

typedef enum {
  INGOT_DTYPE_F32,
  INGOT_DTYPE_F64,
  INGOT_DTYPE_F16,
  INGOT_DTYPE_BF16,
  INGOT_DTYPE_I64,
  INGOT_DTYPE_I32,
  INGOT_DTYPE_OTHER
} ingot_dtype;

/* The deviation to divide by: 1 for a feature that is constant. */
float ingot_usable_deviation(double mean, double variance);

enum { INGOT_ENTRY_RANK = 8 };

/* One tensor of a safetensors header. */
typedef struct {
  char name[INGOT_NAME_BYTES];
  bool name_is_whole; /* it fitted, and has no zero byte */
  char dtype_name[16];
  ingot_dtype dtype;
  size_t element_bytes; /* 0 for a type that is not known here */
  size_t rank;
  uint64_t shape[INGOT_ENTRY_RANK]; /* the first extents */
  uint64_t begin, end;              /* from the start of the file */
} ingot_entry;

/* One value of the metadata, as it is escaped between its quotes. */
typedef struct {
  const char *key;
  uint64_t begin, end; /* from the start of the file */
} ingot_span;

/* Reads a list of a tensor's floats into the struct at `memory`, or only checks it if that is NULL. */
bool ingot_metadata_floats(const ingot_source *source, const ingot_span *value, const ingot_tensor *tensor,
                           void *memory);

/* The text must have no control characters. */
bool ingot_metadata_equals(const ingot_source *source, const ingot_span *value, const char *text);

/* One pass over a header. Headers are read again rather than kept, because they can be of any size. */
typedef struct {
  ingot_status (*visit)(void *argument, const ingot_entry *entry);         /* may be NULL; an error ends the pass */
  ingot_status (*visit_metadata)(void *argument, const ingot_span *value); /* the same */
  void *argument;
  const char *key; /* NULL, or the metadata to copy into `value` */
  ingot_text value;
  bool found_key, from_ingot; /* results */
} ingot_header_pass;

/* Checks a safetensors header, and shows the pass each tensor as it comes. */
ingot_status ingot_read_header(const ingot_source *source, ingot_header_pass *pass, ingot_error *error);

#ifndef INGOT_NO_FILES
/* Replaces `name`, of INGOT_NAME_BYTES, by the next of an index's shards in sorted order. "" is both the start and the
 * end. */
ingot_status ingot_next_shard(const ingot_source *index, char *name, ingot_error *error);

/* Copies a path into `found`, of INGOT_PATH_BYTES; for a folder, that of the weights or the index in it. */
ingot_status ingot_find_weights(const char *path, char *found, ingot_error *error);

/* ingot_save_file and ingot_save_merged_file in one. */
ingot_status ingot_save_as(const char *path, const ingot_section *sections, int count,
                           const ingot_save_options *options, ingot_error *error);

ingot_status ingot_source_open(ingot_source *source, const char *path, ingot_error *error);
void ingot_source_close(ingot_source *source);

/* A file that is written under a temporary name, and takes its own only when it is whole and on the disk. */
typedef struct {
  const char *path;
  char destination[INGOT_PATH_BYTES], temporary[INGOT_PATH_BYTES];
  int descriptor;
  int failure; /* the errno of the first write that failed */
} ingot_draft;

/* An open draft ends with one commit, which reports any failed write, or with one discard. */
ingot_status ingot_draft_open(ingot_draft *draft, const char *path, ingot_error *error);
void ingot_draft_write(ingot_draft *draft, const void *bytes, size_t count);
ingot_status ingot_draft_commit(ingot_draft *draft, ingot_error *error);
void ingot_draft_discard(ingot_draft *draft);
#endif

#endif
