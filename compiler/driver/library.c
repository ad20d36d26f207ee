/* ingot.h: opening a model, what it says of its entries, and opening it again. */
#include "driver/library.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Differs after any of the files that were read is written, replaced or removed. */
static uint64_t stamp_files(const Version *version) {
  const NameList *paths = &version->model->description->dependencies;
  uint64_t stamp = 0;
  for (int i = 0; i < paths->count; i++) {
    struct stat status = {0};
    stat(paths->items[i], &status);
    const uint64_t facts[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    for (int fact = 0; fact < COUNT_OF(facts); fact++)
      stamp = (stamp + facts[fact] + 1) * 0x9e3779b97f4a7c15U;
  }
  return stamp;
}

static bool are_same_names(const NameList *a, const NameList *b) {
  bool same = a->count == b->count;
  for (int i = 0; same && i < a->count; i++)
    same = !strcmp(a->items[i], b->items[i]);
  return same;
}

static NameList copy_texts(Context *context, const char *const *texts, int count) {
  NameList copy = {0};
  for (int i = 0; i < count; i++)
    PUSH(context, copy, ingot_copy_text(context, texts[i]));
  return copy;
}

static const FieldList *fields_of(const Entry *entry, int role) {
  return role == INGOT_INPUT ? &entry->inputs : role == INGOT_TARGET ? &entry->targets : &entry->outputs;
}

static const PublicEntry *find_public(const ingot_model *model, const char *name) {
  for (int i = 0; name && i < model->entries.count; i++)
    if (!strcmp(model->entries.items[i].name, name)) return &model->entries.items[i];
  return NULL;
}

static PublicEntry publish(Context *context, const Entry *entry) {
  PublicEntry result = {.name = ingot_copy_text(context, entry->name)};
  for (int role = 0; role < PUBLIC_ROLES; role++)
    for (int i = 0; i < fields_of(entry, role)->count; i++) {
      const Field *field = &fields_of(entry, role)->items[i];
      size_t *shape = NEW(context, size_t, field->row.rank);
      for (int axis = 0; axis < field->row.rank; axis++)
        shape[axis] = (size_t)field->row.extent[axis];
      PUSH(context, result.fields[role],
           (ingot_field){ingot_copy_text(context, field->key), field->storage, field->row.rank, shape,
                         (size_t)ingot_shape_size(&field->row), field->scale, field->zero_point});
    }
  return result;
}

typedef struct {
  ingot_model *model;
  Version *next;
} Opening;

/* The entries that take gradients cost time and memory that few want, so they have to be named. */
static void compile(void *argument) {
  const Opening *opening = argument;
  Version *version = opening->next;
  Context *context = &version->context;
  ModelOptions options = opening->model->options;
  options.trains = ingot_names_training(opening->model->chosen);
  if (opening->model->version && options.weights) {
    /* The file may have changed or gone, and the weights in memory are newer. */
    options.checkpoint = options.weights;
    options.former = opening->model->version->model;
  }
  Model *model = version->model = ingot_open(context, &options);
  const Description *description = model->description;
  bool inference = model->options.script.inference;
  NameList names = opening->model->chosen;
  for (int i = 0; !opening->model->chosen.count && i < description->entries.count; i++) {
    const Entry *entry = description->entries.items[i];
    if (entry->is_offered && !entry->structs[STRUCT_GRADIENTS] && !(inference && entry->structs[STRUCT_TRAINER]))
      PUSH(context, names, entry->name);
  }
  EntryList entries = ingot_choose_entries(context, description, names, inference);
  for (int i = 0; i < entries.count; i++) {
    const Entry *entry = entries.items[i];
    if (entry->starts && entry->structs[STRUCT_PARAMS] && model->options.weight_type != INGOT_F32) continue;
    Call *call = ingot_prepare_any(model, entry, INT64_MAX);
    if (!strcmp(entry->name, "predict")) version->predict = call;
  }
  ingot_start(model, 0);
}

static void publish_entries(void *argument) {
  const Opening *opening = argument;
  ingot_model *model = opening->model;
  for (int i = 0; i < opening->next->model->calls.count; i++) {
    const Entry *entry = opening->next->model->calls.items[i]->entry;
    if (!entry->starts && !find_public(model, entry->name))
      PUSH(&model->context, model->entries, publish(&model->context, entry));
  }
}

static void close_version(Version *version) {
  if (!version) return;
  ingot_context_free(&version->context);
  ingot_context_free(&version->names);
  free(version);
}

static Version *open_version(ingot_model *model, ingot_error *error) {
  Version *version = calloc(1, sizeof *version);
  if (version && ingot_try(&version->context, compile, &(Opening){model, version})) return version;
  if (version && !version->context.is_exhausted)
    ingot_report(error, "%s", version->context.error.message);
  else
    ingot_report(error, "%s: out of memory", model->options.path);
  close_version(version);
  return NULL;
}

typedef struct {
  ingot_model *model;
  const char *path;
  const ingot_model_options *options;
} Request;

static void open_model(void *argument) {
  static const char *const engines[] = {NULL, "jit", "native", "reference"};
  const Request *request = argument;
  const ingot_model_options *given = request->options;
  ingot_model *model = request->model;
  Context *context = &model->context;
  if ((unsigned)given->engine >= COUNT_OF(engines))
    ingot_fail(context, "ingot_model_open: %d is not an engine", (int)given->engine);
  model->chosen = copy_texts(context, given->entries, given->entry_count);
  model->options = (ModelOptions){.path = ingot_copy_text(context, request->path),
                                  .script = {.defines = copy_texts(context, given->defines, given->define_count).items,
                                             .define_count = given->define_count,
                                             .timeout = given->script_timeout,
                                             .batch = (int64_t)given->batch,
                                             .seed = given->seed,
                                             .inference = given->inference},
                                  .weights = ingot_copy_text(context, given->weights),
                                  .config = ingot_copy_text(context, given->config),
                                  .weight_type = given->weight_type,
                                  .engine = engines[given->engine]};
  model->version = open_version(model, &context->error);
  ingot_require(context, model->version);
  model->stamp = stamp_files(model->version);
  publish_entries(&(Opening){model, model->version});
}

static bool has_texts(const char *const *texts, int count) {
  for (int i = 0; i < count; i++)
    if (!texts || !texts[i]) return false;
  return true;
}

/* NULL if there is nothing wrong with them. */
static const char *fault_in(const ingot_model_options *options) {
  if (options->batch > INT32_MAX) return "the batch is more than 2147483647 rows";
  if (!(options->script_timeout >= 0)) return "script_timeout must be 0 or more";
  if (options->define_count < 0) return "define_count is negative";
  if (options->entry_count < 0) return "entry_count is negative";
  if (!has_texts(options->defines, options->define_count)) return "there are fewer defines than define_count";
  if (!has_texts(options->entries, options->entry_count)) return "there are fewer entries than entry_count";
  if ((unsigned)options->weight_type > INGOT_I8 || options->weight_type == INGOT_I32)
    return "weight_type must be INGOT_F32, INGOT_BF16, INGOT_F16 or INGOT_I8";
  return NULL;
}

const char *ingot_version(void) {
  return INGOT_VERSION;
}

ingot_model *ingot_model_open(const char *path, const ingot_model_options *options, ingot_error *error) {
  static const ingot_model_options defaults = {0};
  const char *fault = !path ? "the path is NULL" : options ? fault_in(options) : NULL;
  if (fault) {
    ingot_report(error, "ingot_model_open: %s", fault);
    return NULL;
  }
  ingot_model *model = calloc(1, sizeof *model);
  if (!model) {
    ingot_report(error, "%s: out of memory", path);
    return NULL;
  }
  if (ingot_try(&model->context, open_model, &(Request){model, path, options ? options : &defaults})) return model;
  ingot_report(error, "%s", model->context.error.message);
  ingot_model_close(model);
  return NULL;
}

void ingot_model_close(ingot_model *model) {
  if (!model) return;
  close_version(model->version);
  ingot_context_free(&model->context);
  free(model);
}

const char *ingot_model_entry(const ingot_model *model, int index) {
  return index >= 0 && index < model->entries.count ? model->entries.items[index].name : NULL;
}

int ingot_model_entry_field_count(const ingot_model *model, const char *entry, ingot_role role) {
  const PublicEntry *found = find_public(model, entry);
  return found && (unsigned)role < PUBLIC_ROLES ? found->fields[role].count : 0;
}

const ingot_field *ingot_model_entry_field(const ingot_model *model, const char *entry, ingot_role role, int index) {
  bool exists = index >= 0 && index < ingot_model_entry_field_count(model, entry, role);
  return exists ? &find_public(model, entry)->fields[role].items[index] : NULL;
}

int ingot_model_field_count(const ingot_model *model, ingot_role role) {
  return ingot_model_entry_field_count(model, "predict", role);
}

const ingot_field *ingot_model_field(const ingot_model *model, ingot_role role, int index) {
  return ingot_model_entry_field(model, "predict", role, index);
}

size_t ingot_model_batch(const ingot_model *model) {
  return (size_t)model->version->model->description->batch;
}

int ingot_model_changed(const ingot_model *model) {
  return stamp_files(model->version) != model->stamp;
}

static bool is_field(const ingot_field *known, const Field *field) {
  bool same = !strcmp(known->key ? known->key : "", field->key ? field->key : "") && known->type == field->storage &&
              known->rank == field->row.rank && known->scale == field->scale && known->zero_point == field->zero_point;
  for (int axis = 0; same && axis < known->rank; axis++)
    same = known->shape[axis] == (size_t)field->row.extent[axis];
  return same;
}

/* What the caller's arrays would no longer suit, or NULL. */
static const char *find_change(const ingot_model *model, const Model *next) {
  static const char *const roles[] = {[INGOT_INPUT] = "input", [INGOT_TARGET] = "target", [INGOT_OUTPUT] = "output"};
  if ((size_t)next->description->batch != ingot_model_batch(model)) return "batch";
  for (int c = 0; c < next->calls.count; c++) {
    const Entry *entry = next->calls.items[c]->entry;
    const PublicEntry *known = find_public(model, entry->name);
    for (int role = 0; known && role < PUBLIC_ROLES; role++) {
      bool same = known->fields[role].count == fields_of(entry, role)->count;
      for (int i = 0; same && i < known->fields[role].count; i++)
        same = is_field(&known->fields[role].items[i], &fields_of(entry, role)->items[i]);
      if (!same) return roles[role];
    }
  }
  return NULL;
}

/* The weights, with the names that the new script lacks and has room for, and what else is known of their meaning.
 * The random numbers go on too. */
static void inherit(void *argument) {
  const Opening *opening = argument;
  Context *context = &opening->next->names;
  Model *after = opening->next->model;
  const Model *before = opening->model->version->model;
  const NamedLists *lists = &after->description->lists, *known = &before->description->lists;
  for (const NamedList *list = lists->items; list < lists->items + lists->count; list++)
    for (int i = 0; i < known->count && !list->names->count; i++)
      if (!strcmp(list->key, known->items[i].key) && list->count == known->items[i].count)
        *list->names = copy_texts(context, known->items[i].names->items, known->items[i].names->count);
  ingot_take_history(after->description->provenance, before->description->provenance);
  ingot_section to = ingot_section_of(after, REGION_PARAMS), from = ingot_section_of(before, REGION_PARAMS);
  ingot_copy_weights(context, &to, &from);
  to = ingot_section_of(after, ingot_random_region(after));
  from = ingot_section_of(before, ingot_random_region(before));
  ingot_copy_weights(context, &to, &from);
  after->pool = before->pool;
}

ingot_status ingot_model_reload(ingot_model *model, ingot_error *error) {
  model->stamp = stamp_files(model->version); /* first, so that an edit made while this compiles is noticed */
  Opening opening = {model, open_version(model, error)};
  if (!opening.next) return INGOT_ERROR_FORMAT;
  const Description *description = opening.next->model->description;
  const char *changed = find_change(model, opening.next->model);
  if (changed || !ingot_try(&opening.next->names, inherit, &opening) ||
      !ingot_try(&model->context, publish_entries, &opening)) {
    if (changed)
      ingot_report(error, "%s: the %s has changed, which a reload cannot follow; open the script anew",
                   description->file, changed);
    else
      ingot_report(error, "%s: out of memory", description->file);
    close_version(opening.next);
    return changed ? INGOT_ERROR_MISMATCH : INGOT_ERROR_MEMORY;
  }
  if (!are_same_names(&description->dependencies, &model->version->model->description->dependencies))
    model->stamp = stamp_files(opening.next);
  close_version(model->version);
  model->version = opening.next;
  return INGOT_OK;
}
