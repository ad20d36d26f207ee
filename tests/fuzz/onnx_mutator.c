/* Mutates an ONNX model field by field. A run of the importer is slow, and most changes to the bytes themselves would
 * only break a length. */
#include "import/decode.h"

#include <math.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second, size_t second_size,
                                 uint8_t *bytes, size_t capacity, unsigned seed);

/* One field of one message. */
typedef struct {
  char *message;
  const ProtobufCFieldDescriptor *field;
} Site;

typedef struct {
  Context context;
  uint64_t state;
  LIST(Site) sites;
} Mutation;

static size_t roll(Mutation *mutation, size_t count) {
  mutation->state = mutation->state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(mutation->state >> 33) % count;
}

static void *allocate(void *context, size_t size) {
  return ingot_allocate(context, size, 1);
}

static void keep(void *context, void *memory) {
  (void)context, (void)memory;
}

static ProtobufCMessage *unpack(Mutation *mutation, const uint8_t *bytes, size_t size) {
  ProtobufCAllocator allocator = {allocate, keep, &mutation->context};
  return protobuf_c_message_unpack(&ingot__onnx__model_proto__descriptor, &allocator, size, bytes);
}

/* 0 for a type that is left alone. */
static size_t item_size(const ProtobufCFieldDescriptor *field) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_INT32:
  case PROTOBUF_C_TYPE_ENUM:
  case PROTOBUF_C_TYPE_FLOAT: return 4;
  case PROTOBUF_C_TYPE_INT64: return 8;
  case PROTOBUF_C_TYPE_STRING:
  case PROTOBUF_C_TYPE_MESSAGE: return sizeof(void *);
  case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
  default: return 0;
  }
}

static bool is_list(Site site) {
  return site.field->label == PROTOBUF_C_LABEL_REPEATED;
}

static bool is_pointer(Site site) {
  return site.field->type == PROTOBUF_C_TYPE_STRING || site.field->type == PROTOBUF_C_TYPE_MESSAGE;
}

static char *items_of(Site site) {
  return is_list(site) ? *(char **)(site.message + site.field->offset) : site.message + site.field->offset;
}

static size_t count_of(Site site) {
  const char *quantifier = site.message + site.field->quantifier_offset;
  if (is_list(site)) return *(const size_t *)quantifier;
  if (site.field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) return *(const uint32_t *)quantifier == site.field->id;
  return is_pointer(site) ? *(void **)items_of(site) != NULL : *(const protobuf_c_boolean *)quantifier != 0;
}

static void find_sites(Mutation *mutation, ProtobufCMessage *message) {
  for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
    Site site = {(char *)message, &message->descriptor->fields[f]};
    if (item_size(site.field)) PUSH(&mutation->context, mutation->sites, site);
    for (size_t i = 0; site.field->type == PROTOBUF_C_TYPE_MESSAGE && i < count_of(site); i++)
      find_sites(mutation, ((ProtobufCMessage **)items_of(site))[i]);
  }
}

static int64_t some_integer(Mutation *mutation) {
  static const int64_t edges[] = {64,        1025,      65536,     1 << 30,   INT32_MAX, INT32_MIN,
                                  1LL << 32, 1LL << 40, 1LL << 62, INT64_MAX, INT64_MIN, -INT64_MAX};
  size_t kind = roll(mutation, 4);
  return kind == 0 ? edges[roll(mutation, COUNT_OF(edges))] : (int64_t)roll(mutation, kind == 1 ? 24 : 7) - 2;
}

static float some_float(Mutation *mutation) {
  static const float edges[] = {0, -1, 0.5F, 1.7F, 3, 1e-30F, 1e9F, 1e30F, INFINITY, -INFINITY, NAN};
  return edges[roll(mutation, COUNT_OF(edges))];
}

static void change_bytes(Mutation *mutation, ProtobufCBinaryData *bytes) {
  bytes->data = ingot_duplicate(&mutation->context, bytes->data, bytes->len, 1);
  if (bytes->len >= 8 && roll(mutation, 3))
    memcpy(bytes->data + 8 * roll(mutation, bytes->len / 8), &(int64_t){some_integer(mutation)}, 8);
  else if (bytes->len >= 4 && roll(mutation, 3))
    memcpy(bytes->data + 4 * roll(mutation, bytes->len / 4), &(float){some_float(mutation)}, 4);
  else if (bytes->len)
    bytes->len = LLVMFuzzerMutate(bytes->data, bytes->len, bytes->len);
}

static void change_item(Mutation *mutation, Site site, void *item) {
  enum { TEXT_BYTES = 24 };
  if (site.field->type == PROTOBUF_C_TYPE_STRING) {
    char *text = NEW(&mutation->context, char, TEXT_BYTES + 1);
    strncpy(text, *(char **)item, TEXT_BYTES);
    text[roll(mutation, 8) ? LLVMFuzzerMutate((uint8_t *)text, strlen(text), TEXT_BYTES) : 0] = 0;
    *(char **)item = text;
  } else if (site.field->type == PROTOBUF_C_TYPE_BYTES) {
    change_bytes(mutation, item);
  } else if (site.field->type == PROTOBUF_C_TYPE_FLOAT) {
    *(float *)item = some_float(mutation);
  } else if (site.field->type == PROTOBUF_C_TYPE_INT64) {
    *(int64_t *)item = some_integer(mutation);
  } else if (site.field->type != PROTOBUF_C_TYPE_MESSAGE) {
    *(int32_t *)item = (int32_t)some_integer(mutation);
  }
}

static void set_present(Site site, bool present) {
  char *quantifier = site.message + site.field->quantifier_offset;
  if (site.field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
    *(uint32_t *)quantifier = present ? site.field->id : 0;
  else if (!is_pointer(site))
    *(protobuf_c_boolean *)quantifier = present;
  else if (!present)
    *(void **)items_of(site) = NULL;
}

/* Takes the item at `index` out of a list, puts `item` there, or both. */
static void splice(Mutation *mutation, Site site, size_t index, size_t removed, const void *item) {
  size_t size = item_size(site.field), count = count_of(site), added = item != NULL;
  char *items = ingot_allocate(&mutation->context, count + 1, size);
  for (size_t i = 0; i < count - removed + added; i++)
    memcpy(items + i * size, item && i == index ? item : items_of(site) + (i < index ? i : i + removed - added) * size,
           size);
  *(char **)(site.message + site.field->offset) = items;
  *(size_t *)(site.message + site.field->quantifier_offset) = count - removed + added;
}

/* Copies an item from a field that is set into the same field of a message among the first `count` sites. A message is
 * copied through its bytes, since it may come to hold itself. */
static bool transplant(Mutation *mutation, Site from, int count) {
  Site to = {0};
  for (int i = 0, seen = 0; i < count; i++)
    if (mutation->sites.items[i].field == from.field && !roll(mutation, (size_t)++seen)) to = mutation->sites.items[i];
  if (!to.message) return false;
  size_t size = item_size(from.field);
  void *item = ingot_duplicate(&mutation->context, items_of(from) + size * roll(mutation, count_of(from)), 1, size);
  if (from.field->type == PROTOBUF_C_TYPE_MESSAGE) {
    ProtobufCMessage **message = item;
    ProtobufCAllocator allocator = {allocate, keep, &mutation->context};
    uint8_t *bytes = NEW(&mutation->context, uint8_t, protobuf_c_message_get_packed_size(*message));
    *message =
        protobuf_c_message_unpack(from.field->descriptor, &allocator, protobuf_c_message_pack(*message, bytes), bytes);
  }
  if (is_list(to)) {
    size_t index = roll(mutation, count_of(to) + 1);
    splice(mutation, to, index, index < count_of(to) && roll(mutation, 2), item);
  } else {
    memcpy(items_of(to), item, size);
    set_present(to, true);
  }
  return true;
}

/* A field that is set, from the sites after `first`. Most changes to a name only leave a value undefined, so names are
 * chosen less often. */
static Site choose_site(Mutation *mutation, int first) {
  for (int tries = 0; tries < 1000; tries++) {
    Site site = mutation->sites.items[first + (int)roll(mutation, (size_t)(mutation->sites.count - first))];
    bool is_dull = !strcmp(site.field->name, "name") || (!is_list(site) && site.field->type == PROTOBUF_C_TYPE_MESSAGE);
    if (count_of(site) && (!is_dull || !roll(mutation, 8))) return site;
  }
  return (Site){0};
}

static void mutate(Mutation *mutation, Site site) {
  size_t kind = roll(mutation, 8), index = roll(mutation, count_of(site));
  if (kind == 0 && is_list(site))
    splice(mutation, site, index, 1, NULL);
  else if (kind == 0)
    set_present(site, false);
  else if (kind == 1 || site.field->type == PROTOBUF_C_TYPE_MESSAGE || (is_pointer(site) && kind < 6))
    transplant(mutation, site, mutation->sites.count);
  else
    change_item(mutation, site, items_of(site) + index * item_size(site.field));
}

/* Frees the mutation. Returns 0 if the model does not fit. */
static size_t finish(Mutation *mutation, const ProtobufCMessage *model, uint8_t *bytes, size_t capacity) {
  bool fits = model && protobuf_c_message_get_packed_size(model) <= capacity;
  size_t size = fits ? protobuf_c_message_pack(model, bytes) : 0;
  ingot_context_free(&mutation->context);
  return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
  Mutation mutation = {.state = seed};
  ProtobufCMessage *model = roll(&mutation, 8) ? unpack(&mutation, bytes, size) : NULL;
  if (model) find_sites(&mutation, model);
  Site site = model ? choose_site(&mutation, 0) : (Site){0};
  if (site.message) mutate(&mutation, site);
  size_t mutated = finish(&mutation, site.message ? model : NULL, bytes, capacity);
  return mutated ? mutated : LLVMFuzzerMutate(bytes, size, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second, size_t second_size,
                                 uint8_t *bytes, size_t capacity, unsigned seed) {
  Mutation mutation = {.state = seed};
  ProtobufCMessage *model = unpack(&mutation, first, first_size), *donor = unpack(&mutation, second, second_size);
  if (!model || !donor) return finish(&mutation, NULL, bytes, capacity);
  find_sites(&mutation, model);
  int own = mutation.sites.count;
  find_sites(&mutation, donor);
  Site site = choose_site(&mutation, own);
  return finish(&mutation, site.message && transplant(&mutation, site, own) ? model : NULL, bytes, capacity);
}
