/* Ties arrays to an entry's fields, checks them before any work starts, and orders their rows. */
#include "data/dataset.h"

#include <inttypes.h>
#include <string.h>

static const char *list_keys(Context *context, const FieldList *fields) {
  const char *keys = fields->items[0].key;
  for (int i = 1; i < fields->count; i++)
    keys = ingot_format(context, "%s, %s", keys, fields->items[i].key);
  return keys;
}

const char *ingot_after_key(const char *value, const char *key) {
  size_t length = key ? strlen(key) : 0;
  return key && !strncmp(value, key, length) && value[length] == '=' ? value + length + 1 : NULL;
}

/* Takes the key off `value`. The key may be left out where there is only one field. */
static int match_field(Context *context, const char *option, const char **value, const FieldList *fields) {
  for (int i = 0; i < 2 * fields->count; i++) {
    const Field *field = &fields->items[i % fields->count];
    const char *key = field->key ? field->key : field->file.key;
    const char *name = i < fields->count ? key : field->file.name, *rest = ingot_after_key(*value, name);
    if (!rest) continue;
    if (!*rest) ingot_misuse(context, "%s %s= needs a file", option, name);
    *value = rest;
    return i % fields->count;
  }
  if (fields->count == 1) return 0;
  if (!fields->count) ingot_misuse(context, "the model takes no %s", option);
  ingot_misuse(context, "%s takes KEY=FILE with one of the model's keys (%s), not '%s'", option,
               list_keys(context, fields), *value);
}

const char **ingot_match_files(Context *context, const char *option, const NameList *values, const FieldList *fields) {
  const char **paths = NEW(context, const char *, fields->count);
  for (int i = 0; i < values->count; i++) {
    const char *path = values->items[i];
    int field = match_field(context, option, &path, fields);
    if (paths[field]) ingot_misuse(context, "%s is given twice, as '%s' and as '%s'", option, paths[field], path);
    paths[field] = path;
  }
  return paths;
}

/* An array in the shape that a model file declares is one row of it, and one with an axis more is several. */
static void find_calls(Dataset *dataset, Array *array, const Field *field) {
  Shape shape = ingot_array_shape(array);
  if (ingot_shape_equal(&shape, field->file.is_whole ? &field->file.shape : &field->row)) {
    array->rows = 1;
    array->row = field->row;
    array->is_scalar = false;
  } else {
    dataset->is_stacked |= field->file.is_whole && ingot_shape_equal(&array->row, &field->file.shape);
  }
}

static void check_array(const Reader *reader, const Dataset *dataset, int port) {
  Context *context = reader->context;
  const Array *array = &dataset->arrays[port];
  const Field *field = ingot_field_at(reader->entry, port);
  if (array->is_scalar) ingot_fail(context, "%s: it holds a single number, not rows", array->name);
  if (!ingot_array_fits(array, &field->row) && field->file.is_whole) {
    Shape shape = ingot_array_shape(array);
    ingot_fail(context, "%s: it is %s but the input '%s' is %s", array->name, ingot_shape_text(context, &shape),
               field->file.name, ingot_shape_text(context, &field->file.shape));
  }
  if (!ingot_array_fits(array, &field->row)) {
    bool is_one_row = array->rows * ingot_shape_size(&array->row) == ingot_shape_size(&field->row);
    ingot_fail(context, "%s: its rows are %s but the model's %s%s%s needs %s%s", array->name,
               ingot_shape_text(context, &array->row), port < reader->entry->inputs.count ? "input" : "target",
               field->key ? "." : "", field->key ? field->key : "", ingot_shape_text(context, &field->row),
               is_one_row ? "; a single row needs a first axis of size 1" : "");
  }
  if (array->rows != dataset->rows)
    ingot_fail(context, "%s: it has %" PRId64 " rows but %s has %" PRId64, array->name, array->rows,
               dataset->arrays[0].name, dataset->rows);
  if (field->scale > 0 && array->element >= ELEMENT_F16)
    ingot_fail(context,
               "%s: %s floats, but the model's input is quantized, and takes %s; -D ports=float makes it take floats, "
               "or in a script nn.float",
               array->name, array->windows ? "sound is read as" : "it holds", ingot_element_types[field->storage].name);
  ingot_require(reader->context, ingot_array_check(array, field->storage, &reader->context->error));
}

Dataset ingot_dataset_new(const Reader *reader) {
  const Entry *entry = reader->entry;
  int count = ingot_array_count(entry);
  return (Dataset){.count = count,
                   .arrays = NEW(reader->context, Array, count),
                   .trains = entry->counter != NULL,
                   .is_padded = ingot_is_function(entry) || (entry->has_loss && !entry->targets.count),
                   .is_text = NEW(reader->context, bool, count),
                   .is_renamed = NEW(reader->context, bool, count)};
}

static void put_in_file_order(Dataset *dataset) {
  for (int64_t i = 0; i < dataset->rows; i++)
    dataset->order[i] = dataset->members ? dataset->members[i] : i;
}

Dataset ingot_dataset_subset(const Reader *reader, const Dataset *whole, const int64_t *members, int64_t rows) {
  Dataset subset = *whole;
  int64_t batch = reader->description->batch;
  subset.members = members;
  subset.rows = rows;
  subset.batch_rows = rows ? ingot_min(batch, rows) : batch;
  subset.batch_count = ingot_ceil_div(rows, batch);
  subset.order = NEW(reader->context, int64_t, rows);
  put_in_file_order(&subset);
  return subset;
}

void ingot_dataset_settle(const Reader *reader, Dataset *dataset) {
  for (int i = 0; i < dataset->count && reader->entry->inputs.items[0].file.is_whole; i++)
    find_calls(dataset, &dataset->arrays[i], ingot_field_at(reader->entry, i));
  dataset->rows = dataset->arrays[0].rows;
  if (!dataset->rows && !ingot_is_function(reader->entry))
    ingot_fail(reader->context, "%s: it has no rows", dataset->arrays[0].name);
  for (int i = 0; i < dataset->count; i++)
    check_array(reader, dataset, i);
  *dataset = ingot_dataset_subset(reader, dataset, NULL, dataset->rows);
}

uint64_t ingot_next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

static void slide_window(const Dataset *dataset, int64_t row, uint64_t bits) {
  const Slides *slides = dataset->slides;
  int64_t start = (int64_t)(bits % (uint64_t)(slides->room[row] + 1));
  for (int port = 0; port < dataset->count; port++)
    if (slides->channels[port])
      dataset->arrays[port].windows[row] += (start - slides->taken[row]) * slides->channels[port];
  slides->taken[row] = start;
}

void ingot_dataset_shuffle(Dataset *dataset, uint32_t seed, int64_t epoch) {
  uint64_t key = (uint64_t)epoch << 32 | seed, state = ingot_next_random(&key);
  put_in_file_order(dataset);
  for (int64_t i = dataset->rows - 1; i > 0; i--) {
    uint64_t other = ingot_next_random(&state) % (uint64_t)(i + 1);
    int64_t row = dataset->order[other];
    dataset->order[other] = dataset->order[i];
    dataset->order[i] = row;
  }
  for (int64_t i = 0; dataset->slides && i < dataset->rows; i++)
    slide_window(dataset, dataset->order[i], ingot_next_random(&state));
}
