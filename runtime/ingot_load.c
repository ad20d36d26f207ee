/* Loads safetensors, in three passes over each header: is it well formed, is it this model's, and then the data. */
/* Tied tensors take a pass of their own before the last. */
#include "ingot_half.h"
#include "ingot_internal.h"

#include <string.h>

enum { TENSOR_LIMIT = 8 * INGOT_CHUNK < 4096 ? 4096 : 8 * INGOT_CHUNK };

#define EVERY_TWIN SIZE_MAX

typedef struct {
  const char *name;           /* of the whole, which may be several files */
  const ingot_source *source; /* the one that is being read */
  const ingot_section *sections;
  int count;
  ingot_load_options options;
  ingot_error *error;
  bool skips_trainer, skips_best;
  size_t only_twin;                     /* the one tensor that is being compared with its twin, or EVERY_TWIN */
  uint64_t balance;                     /* the digests of those that are compared, less those of their twins */
  unsigned char seen[TENSOR_LIMIT / 8]; /* a bit for each of the sections' tensors */
} Loader;

bool ingot_text_matches(const char *pattern, const char *name) {
  const char *after_star = NULL, *retry = NULL;
  while (*name) {
    if (*pattern == '*') {
      after_star = ++pattern;
      retry = name;
    } else if (*pattern == *name) {
      pattern++, name++;
    } else if (after_star) {
      pattern = after_star;
      name = ++retry;
    } else {
      return false;
    }
  }
  while (*pattern == '*')
    pattern++;
  return !*pattern;
}

static bool matches_any(const char *const *patterns, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (ingot_text_matches(patterns[i], name)) return true;
  return false;
}

static bool is_ignored(const Loader *loader, const char *name) {
  return matches_any(loader->options.ignore, loader->options.ignore_count, name);
}

static bool is_optional(const Loader *loader, const ingot_tensor *tensor) {
  return matches_any(loader->options.optional, loader->options.optional_count, tensor->name);
}

static bool has_shape(const ingot_entry *entry, const ingot_tensor *tensor) {
  bool same = entry->rank == (size_t)tensor->rank;
  for (int axis = 0; axis < tensor->rank; axis++)
    same = same && entry->shape[axis] == tensor->shape[axis];
  return same;
}

static bool is_passed_over(const Loader *loader, const ingot_entry *entry, const ingot_tensor *tensor) {
  return !has_shape(entry, tensor) && is_optional(loader, tensor);
}

static bool was_seen(const Loader *loader, size_t index) {
  return loader->seen[index / 8] >> index % 8 & 1;
}

static ingot_place place_of(const Loader *loader, const ingot_entry *entry) {
  if (!entry->name_is_whole || is_ignored(loader, entry->name)) return (ingot_place){NULL, NULL, 0};
  ingot_place place = ingot_locate(loader->sections, loader->count, entry->name);
  if (place.tensor || !loader->options.optional_prefix) return place;
  char name[INGOT_NAME_BYTES];
  ingot_text text = ingot_text_in(name, sizeof name);
  ingot_text_append(&text, loader->options.optional_prefix);
  ingot_text_append(&text, entry->name);
  return ingot_text_fits(&text) && !is_ignored(loader, name) ? ingot_locate(loader->sections, loader->count, name)
                                                             : place;
}

static uint32_t bits32(const unsigned char *bytes) {
  return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* Turns little-endian elements into floats or int32_t. Returns false if an integer does not fit. */
static bool decode(ingot_dtype dtype, const unsigned char *bytes, size_t count, float *values) {
  bool fits = true;
  if (dtype == INGOT_DTYPE_F32 || dtype == INGOT_DTYPE_I32) {
    for (size_t i = 0; i < count; i++) {
      uint32_t bits = bits32(bytes + 4 * i);
      memcpy(&values[i], &bits, 4);
    }
  } else if (dtype == INGOT_DTYPE_BF16) {
    for (size_t i = 0; i < count; i++)
      values[i] = ingot_bf16_to_float((uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8));
  } else if (dtype == INGOT_DTYPE_F16) {
    for (size_t i = 0; i < count; i++)
      values[i] = ingot_f16_to_float((uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8));
  } else if (dtype == INGOT_DTYPE_F64) {
    for (size_t i = 0; i < count; i++) {
      uint64_t bits = (uint64_t)bits32(bytes + 8 * i + 4) << 32 | bits32(bytes + 8 * i);
      double value;
      memcpy(&value, &bits, 8);
      values[i] = (float)value;
    }
  } else {
    for (size_t i = 0; i < count; i++) {
      uint32_t low = bits32(bytes + 8 * i);
      fits &= bits32(bytes + 8 * i + 4) == (low >> 31 ? UINT32_MAX : 0);
      memcpy(&values[i], &low, 4);
    }
  }
  return fits;
}

static ingot_status read_chunk(const Loader *loader, const ingot_entry *entry, size_t first, size_t count,
                               float *values) {
  const ingot_source *source = loader->source;
  unsigned char bytes[8 * INGOT_CHUNK];
  if (!source->read(source, entry->begin + (uint64_t)first * entry->element_bytes, bytes, count * entry->element_bytes))
    return ingot_refuse(loader->error, INGOT_ERROR_FILE, source->name, "cannot read '%s'", entry->name);
  if (decode(entry->dtype, bytes, count, values)) return INGOT_OK;
  return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, source->name,
                      "'%s' holds an integer that does not fit in 32 bits", entry->name);
}

/* Reads a tensor's data into the struct at `memory`, or only checks it if that is NULL, or only finds its scales. */
static ingot_status transfer(const Loader *loader, const ingot_entry *entry, const ingot_tensor *tensor, void *memory,
                             bool measures) {
  float values[INGOT_CHUNK];
  for (size_t first = 0, total = ingot_tensor_size(tensor); first < total; first += INGOT_CHUNK) {
    size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
    ingot_status status = read_chunk(loader, entry, first, count, values);
    if (status) return status;
    if (!ingot_tensor_can_hold(tensor, count, values))
      return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, loader->source->name,
                          "'%s' holds a number too large for this weight type; bf16 has the range", entry->name);
    if (measures) ingot_tensor_measure_part(tensor, memory, first, count, values);
    if (memory && !measures) ingot_tensor_write_part(tensor, memory, first, count, values);
  }
  return INGOT_OK;
}

static const char *shape_text(char *bytes, size_t capacity, const uint64_t *shape, size_t rank) {
  ingot_text text = ingot_text_in(bytes, capacity);
  ingot_text_add(&text, '[');
  for (size_t axis = 0; axis < rank && axis < INGOT_ENTRY_RANK; axis++) {
    if (axis) ingot_text_append(&text, ", ");
    ingot_text_number(&text, shape[axis]);
  }
  ingot_text_append(&text, rank > INGOT_ENTRY_RANK ? ", ...]" : "]");
  return bytes;
}

static ingot_status check_fit(const Loader *loader, const ingot_entry *entry, const ingot_tensor *tensor) {
  const char *file = loader->source->name;
  uint64_t shape[INGOT_ENTRY_RANK] = {0};
  for (int axis = 0; axis < tensor->rank; axis++)
    shape[axis] = tensor->shape[axis];
  char has[96], needs[96];
  if (!has_shape(entry, tensor))
    return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, file, "'%s' is %s but the model needs %s", entry->name,
                        shape_text(has, sizeof has, entry->shape, entry->rank),
                        shape_text(needs, sizeof needs, shape, (size_t)tensor->rank));
  bool needs_integers = tensor->storage == INGOT_I32;
  bool has_integers = entry->dtype == INGOT_DTYPE_I64 || entry->dtype == INGOT_DTYPE_I32;
  if (entry->dtype == INGOT_DTYPE_OTHER || has_integers != needs_integers)
    return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, file, "'%s' is %s but the model needs %s", entry->name,
                        entry->dtype_name, needs_integers ? "I64 or I32" : "F32, F64, F16 or BF16");
  return INGOT_OK;
}

/* Whether this is an optimizer's state, "trainer.STATE.NAME", for a tensor that does not train now. */
static bool is_idle_state(const Loader *loader, const char *name) {
  const char *rest = ingot_text_after(name, INGOT_TRAINER_PREFIX);
  while (rest && *rest && *rest != '.')
    rest++;
  const ingot_tensor *owner =
      rest && *rest && loader->count ? ingot_find_tensor(loader->sections->table, rest + 1) : NULL;
  return owner && !(owner->flags & INGOT_TENSOR_PARAMETER);
}

static ingot_status check_entry(void *argument, const ingot_entry *entry) {
  Loader *loader = argument;
  const char *file = loader->source->name;
  ingot_place place = place_of(loader, entry);
  if (!place.tensor) {
    if (loader->options.partial || is_ignored(loader, entry->name)) return INGOT_OK;
    if (loader->skips_trainer && ingot_text_after(entry->name, INGOT_TRAINER_PREFIX)) return INGOT_OK;
    if (is_idle_state(loader, entry->name)) return INGOT_OK;
    if (loader->skips_best && ingot_text_after(entry->name, INGOT_BEST_PREFIX)) return INGOT_OK;
    return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, file, "'%s' is in the file but not in the model",
                        entry->name);
  }
  if (is_passed_over(loader, entry, place.tensor)) return INGOT_OK;
  if (was_seen(loader, place.index))
    return ingot_refuse(loader->error, INGOT_ERROR_FORMAT, file, "'%s' is in the file twice", entry->name);
  loader->seen[place.index / 8] |= (unsigned char)(1 << place.index % 8);
  ingot_status status = check_fit(loader, entry, place.tensor);
  bool may_overflow = entry->dtype == INGOT_DTYPE_I64 || place.tensor->storage == INGOT_I8 ||
                      (place.tensor->storage == INGOT_F16 && entry->dtype != INGOT_DTYPE_F16);
  return status || !may_overflow ? status : transfer(loader, entry, place.tensor, NULL, false);
}

/* Statistics that the model would not apply are refused like any other surplus, since its units would be wrong. */
static ingot_status take_metadata(Loader *loader, const ingot_span *value, bool writes) {
  const ingot_source *source = loader->source;
  for (int i = 0; i < loader->options.metadata_count; i++) {
    const ingot_metadata *expected = &loader->options.metadata[i];
    if (!ingot_text_compare(value->key, expected->key) && !ingot_metadata_equals(source, value, expected->value))
      return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, source->name, "its '%s' is not the model's, %s",
                          value->key, expected->value);
  }
  if (is_ignored(loader, value->key)) return INGOT_OK;
  ingot_place place = ingot_locate(loader->sections, loader->count, value->key);
  if (!place.tensor || !(place.tensor->flags & INGOT_TENSOR_METADATA)) {
    if (loader->options.partial || !ingot_text_after(value->key, INGOT_STATISTICS_PREFIX)) return INGOT_OK;
    return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, source->name, "'%s' is in the file but not in the model",
                        value->key);
  }
  loader->seen[place.index / 8] |= (unsigned char)(1 << place.index % 8);
  if (ingot_metadata_floats(source, value, place.tensor, writes ? place.section->memory : NULL)) return INGOT_OK;
  return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, source->name, "'%s' is not a list of %u numbers", value->key,
                      (uint64_t)ingot_tensor_size(place.tensor));
}

static ingot_status check_metadata(void *loader, const ingot_span *value) {
  return take_metadata(loader, value, false);
}

static ingot_status load_metadata(void *loader, const ingot_span *value) {
  return take_metadata(loader, value, true);
}

/* Whether the file has the tensor under any of its names. `before` counts the tensors of earlier sections. */
static bool is_supplied(const Loader *loader, ingot_table table, size_t before, size_t index) {
  if (was_seen(loader, before + index)) return true;
  for (size_t i = 0; i < table.count; i++)
    if (table.tensors[i].offset == table.tensors[index].offset && was_seen(loader, before + i)) return true;
  return false;
}

static bool lacks_adapter(const Loader *loader, const ingot_adapted *adapted) {
  const ingot_tensor *first = loader->sections->table.tensors;
  return !was_seen(loader, (size_t)(adapted->down - first)) && !was_seen(loader, (size_t)(adapted->up - first));
}

static bool starts_afresh(const Loader *loader, const ingot_tensor *tensor) {
  for (int i = 0; i < loader->options.adapter_count; i++) {
    ingot_adapted adapted = ingot_find_adapted(loader->sections->table, &loader->options.adapters[i]);
    if (tensor == adapted.down || tensor == adapted.up) return lacks_adapter(loader, &adapted);
  }
  return false;
}

static ingot_status check_missing(const Loader *loader) {
  size_t before = 0;
  for (const ingot_section *section = loader->sections; section < loader->sections + loader->count; section++) {
    for (size_t i = 0; i < section->table.count; i++) {
      if (is_supplied(loader, section->table, before, i) || starts_afresh(loader, &section->table.tensors[i])) continue;
      if (section->table.tensors[i].flags & INGOT_TENSOR_OPTIONAL) continue;
      char name[INGOT_NAME_BYTES];
      ingot_text text = ingot_text_in(name, sizeof name);
      ingot_text_append(&text, section->prefix);
      ingot_text_append(&text, section->table.tensors[i].name);
      if (!is_ignored(loader, name) && !is_optional(loader, &section->table.tensors[i]))
        return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, loader->name,
                            "the model needs '%s', which is not in the file", name);
    }
    before += section->table.count;
  }
  return INGOT_OK;
}

/* A partial load too gives a tensor what the file has for its source. */
static bool falls_back(const Loader *loader, ingot_table table, size_t before, size_t index) {
  const ingot_tensor *tensor = &table.tensors[index];
  if (!(tensor->flags & INGOT_TENSOR_OPTIONAL) || is_ignored(loader, tensor->name) ||
      is_supplied(loader, table, before, index))
    return false;
  const ingot_tensor *source = tensor->source ? ingot_find_tensor(table, tensor->source) : NULL;
  return source ? is_supplied(loader, table, before, (size_t)(source - table.tensors)) : !loader->options.partial;
}

static void fill_missing(const Loader *loader) {
  size_t before = 0;
  for (const ingot_section *section = loader->sections; section < loader->sections + loader->count; section++) {
    for (size_t i = 0; i < section->table.count; i++)
      if (falls_back(loader, section->table, before, i)) ingot_tensor_fall_back(&section->table.tensors[i], section);
    before += section->table.count;
  }
}

/* That of a moving average is a copy of its layer's, so it goes second. */
static void start_adapters(const Loader *loader) {
  const ingot_section *weights = loader->sections;
  for (int copies = 0; copies < 2; copies++)
    for (int i = 0; i < loader->options.adapter_count; i++) {
      ingot_adapted adapted = ingot_find_adapted(weights->table, &loader->options.adapters[i]);
      if (!lacks_adapter(loader, &adapted) || copies != (adapted.down->source != NULL)) continue;
      if (copies) {
        ingot_tensor_fall_back(adapted.down, weights);
        ingot_tensor_fall_back(adapted.up, weights);
      } else {
        ingot_adapter_start(&adapted, weights->memory, loader->options.seed);
      }
    }
}

/* The entry is checked again, because another process may have written to the file since the last pass. */
static ingot_status load_entry(void *argument, const ingot_entry *entry) {
  const Loader *loader = argument;
  ingot_place place = place_of(loader, entry);
  if (!place.tensor || is_passed_over(loader, entry, place.tensor)) return INGOT_OK;
  ingot_status status = check_fit(loader, entry, place.tensor);
  if (!status && place.tensor->storage == INGOT_I8)
    status = transfer(loader, entry, place.tensor, place.section->memory, true);
  return status ? status : transfer(loader, entry, place.tensor, place.section->memory, false);
}

static ingot_status check_source(Loader *loader) {
  ingot_header_pass pass = {.argument = loader};
  ingot_status status = ingot_read_header(loader->source, &pass, loader->error);
  if (status) return status;
  loader->skips_trainer = loader->skips_best = pass.from_ingot;
  for (const ingot_section *section = loader->sections; section < loader->sections + loader->count; section++) {
    if (section->prefix && ingot_text_after(section->prefix, INGOT_TRAINER_PREFIX)) loader->skips_trainer = false;
    if (section->prefix && ingot_text_after(section->prefix, INGOT_BEST_PREFIX)) loader->skips_best = false;
  }
  pass.visit = check_entry;
  pass.visit_metadata = check_metadata;
  return ingot_read_header(loader->source, &pass, loader->error);
}

static ingot_status load_source(Loader *loader) {
  ingot_header_pass pass = {.visit = load_entry, .visit_metadata = load_metadata, .argument = loader};
  return ingot_read_header(loader->source, &pass, loader->error);
}

/* Takes a step on each of the files that `source` stands for. */
typedef ingot_status Step(Loader *loader);
typedef ingot_status Walk(Loader *loader, const ingot_source *source, Step *step);

static ingot_status walk_one(Loader *loader, const ingot_source *source, Step *step) {
  loader->source = source;
  ingot_status status = step(loader);
  loader->source = NULL;
  return status;
}

/* A tensor's twin is the first of its names that the file has, which may be the tensor itself. */
static ingot_place twin_of(const Loader *loader, ingot_place place) {
  const ingot_tensor *tensor = place.section->table.tensors;
  size_t index = place.index - (size_t)(place.tensor - tensor);
  while (tensor != place.tensor && (tensor->offset != place.tensor->offset || !was_seen(loader, index)))
    tensor++, index++;
  return (ingot_place){place.section, tensor, index};
}

static bool is_compared(const Loader *loader, size_t index) {
  return was_seen(loader, index) && (loader->only_twin == EVERY_TWIN || loader->only_twin == index);
}

/* How often a tensor's digest counts: once if it is compared with its twin, and minus once for each tensor that is
 * compared with it. */
static uint64_t share_in_balance(const Loader *loader, ingot_place place) {
  if (twin_of(loader, place).index != place.index) return is_compared(loader, place.index);
  const ingot_tensor *end = place.section->table.tensors + place.section->table.count;
  uint64_t share = 0;
  for (size_t i = 1; place.tensor + i < end; i++)
    share -= place.tensor[i].offset == place.tensor->offset && is_compared(loader, place.index + i);
  return share;
}

static ingot_status weigh_entry(void *argument, const ingot_entry *entry) {
  Loader *loader = argument;
  ingot_place place = place_of(loader, entry);
  uint64_t share = place.tensor && was_seen(loader, place.index) ? share_in_balance(loader, place) : 0;
  if (!share) return INGOT_OK;
  uint64_t digest = twin_of(loader, place).index + 1;
  float values[INGOT_CHUNK];
  ingot_status status = check_fit(loader, entry, place.tensor);
  for (size_t first = 0, total = ingot_tensor_size(place.tensor); !status && first < total; first += INGOT_CHUNK) {
    size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
    status = read_chunk(loader, entry, first, count, values);
    for (size_t i = 0; !status && i < count; i++) {
      uint32_t bits;
      memcpy(&bits, &values[i], 4);
      if (place.tensor->storage != INGOT_I32 && !(bits << 1)) bits = 0; /* either zero */
      digest = (digest + bits) * UINT64_C(0x9E3779B97F4A7C15);
      digest ^= digest >> 29;
    }
  }
  loader->balance += share * digest;
  return status;
}

static ingot_status weigh_source(Loader *loader) {
  ingot_header_pass pass = {.visit = weigh_entry, .argument = loader};
  return ingot_read_header(loader->source, &pass, loader->error);
}

static ingot_status weigh(Loader *loader, const ingot_source *source, Walk *walk, size_t only_twin) {
  loader->only_twin = only_twin;
  loader->balance = 0;
  return walk(loader, source, weigh_source);
}

static bool has_aliases(const Loader *loader) {
  size_t index = 0;
  for (const ingot_section *section = loader->sections; section < loader->sections + loader->count; section++)
    for (size_t i = 0; i < section->table.count; i++, index++)
      if (section->table.tensors[i].flags & INGOT_TENSOR_ALIAS && was_seen(loader, index)) return true;
  return false;
}

/* Twins may lie in different shards, and there is no room to keep one, so their digests are compared: all at once, and
 * one by one only to name a pair that differs. */
static ingot_status check_twins(Loader *loader, const ingot_source *source, Walk *walk) {
  ingot_status status = has_aliases(loader) ? weigh(loader, source, walk, EVERY_TWIN) : INGOT_OK;
  if (status || !loader->balance) return status;
  size_t index = 0;
  for (const ingot_section *section = loader->sections; section < loader->sections + loader->count; section++)
    for (size_t i = 0; i < section->table.count; i++, index++) {
      ingot_place place = {section, &section->table.tensors[i], index}, twin = twin_of(loader, place);
      if (!was_seen(loader, index) || twin.index == index) continue;
      status = weigh(loader, source, walk, index);
      if (status) return status;
      if (loader->balance)
        return ingot_refuse(loader->error, INGOT_ERROR_MISMATCH, loader->name,
                            "'%s' and '%s' differ, but the model ties them", twin.tensor->name, place.tensor->name);
    }
  return ingot_refuse(loader->error, INGOT_ERROR_FILE, loader->name, "it changed while it was being read");
}

static ingot_status load(const ingot_source *source, Walk *walk, const ingot_section *sections, int count,
                         const ingot_load_options *options, ingot_error *error) {
  Loader loader = {.name = source->name, .sections = sections, .count = count, .error = error};
  if (options) loader.options = *options;
  options = &loader.options;
  uint64_t tensors = 0;
  for (int i = 0; i < count; i++)
    tensors += sections[i].table.count;
  if (tensors > TENSOR_LIMIT)
    return ingot_refuse(error, INGOT_ERROR_ARGUMENT, source->name, "cannot load %u tensors at once; the limit is %u",
                        tensors, (uint64_t)TENSOR_LIMIT);
  ingot_status status =
      ingot_check_adapters(source->name, sections, count, options->adapters, options->adapter_count, error);
  if (!status) status = walk(&loader, source, check_source);
  if (!status && !options->partial) status = check_missing(&loader);
  if (!status) status = check_twins(&loader, source, walk);
  if (status) return status;

  if (walk(&loader, source, load_source)) return INGOT_ERROR_READ;
  fill_missing(&loader);
  start_adapters(&loader);
  return INGOT_OK;
}

static ingot_status find_metadata(const ingot_source *source, const char *key, char *value, size_t capacity,
                                  ingot_error *error) {
  ingot_header_pass pass = {.key = key, .value = ingot_text_in(value, capacity)};
  ingot_status status = ingot_read_header(source, &pass, error);
  if (status) return status;
  if (!pass.found_key) return ingot_refuse(error, INGOT_ERROR_MISMATCH, source->name, "the metadata has no '%s'", key);
  if (ingot_text_fits(&pass.value)) return INGOT_OK;
  return ingot_refuse(error, INGOT_ERROR_ARGUMENT, source->name, "the metadata's '%s' needs room for %u bytes", key,
                      (uint64_t)pass.value.length + 1);
}

static bool read_memory(const ingot_source *source, uint64_t offset, void *bytes, size_t count) {
  memcpy(bytes, (const char *)source->memory + offset, count);
  return true;
}

static ingot_source memory_source(const void *bytes, size_t size) {
  return (ingot_source){.name = "weights in memory", .size = size, .read = read_memory, .memory = bytes};
}

ingot_status ingot_load_memory(const void *bytes, size_t size, const ingot_section *sections, int count,
                               const ingot_load_options *options, ingot_error *error) {
  ingot_source source = memory_source(bytes, size);
  return load(&source, walk_one, sections, count, options, error);
}

ingot_status ingot_read_metadata_memory(const void *bytes, size_t size, const char *key, char *value, size_t capacity,
                                        ingot_error *error) {
  ingot_source source = memory_source(bytes, size);
  return find_metadata(&source, key, value, capacity, error);
}

#ifndef INGOT_NO_FILES
static ingot_status walk_shards(Loader *loader, const ingot_source *index, Step *step) {
  char path[INGOT_PATH_BYTES + INGOT_NAME_BYTES];
  size_t folder = strlen(index->name);
  while (folder && index->name[folder - 1] != '/' && index->name[folder - 1] != '\\')
    folder--;
  memcpy(path, index->name, folder);
  path[folder] = 0;
  for (;;) {
    ingot_source shard;
    ingot_status status = ingot_next_shard(index, path + folder, loader->error);
    if (status || !path[folder]) return status;
    status = ingot_source_open(&shard, path, loader->error);
    if (status) return status;
    status = walk_one(loader, &shard, step);
    ingot_source_close(&shard);
    if (status) return status;
  }
}

static bool is_index(const char *path) {
  return ingot_text_matches("*.index.json", path);
}

ingot_status ingot_load_file(const char *path, const ingot_section *sections, int count,
                             const ingot_load_options *options, ingot_error *error) {
  char found[INGOT_PATH_BYTES];
  ingot_source source;
  ingot_status status = ingot_find_weights(path, found, error);
  if (!status) status = ingot_source_open(&source, found, error);
  if (status) return status;
  status = load(&source, is_index(found) ? walk_shards : walk_one, sections, count, options, error);
  ingot_source_close(&source);
  return status;
}

ingot_status ingot_read_metadata_file(const char *path, const char *key, char *value, size_t capacity,
                                      ingot_error *error) {
  char found[INGOT_PATH_BYTES];
  ingot_source source;
  ingot_status status = ingot_find_weights(path, found, error);
  if (!status && is_index(found))
    return ingot_refuse(error, INGOT_ERROR_MISMATCH, found, "the metadata has no '%s'", key);
  if (!status) status = ingot_source_open(&source, found, error);
  if (status) return status;
  status = find_metadata(&source, key, value, capacity, error);
  ingot_source_close(&source);
  return status;
}
#endif
