/* ingot.h: loading and saving. The names of columns and classes go with the weights: a file must agree with those that
 * the model has, and gives it the others. */
#include "driver/library.h"
#include "ingot_internal.h"

#include <string.h>

typedef struct {
  Context context;
  Model *model;
  const char *path;
  bool is_checkpoint;
  Provenance provenance; /* the file's */
  NameList *former;      /* NULL, or what each list of names was */
} Transfer;

static int list_sections(Transfer *transfer, ingot_section sections[2]) {
  sections[0] = ingot_section_of(transfer->model, REGION_PARAMS);
  sections[1] = ingot_section_of(transfer->model, REGION_TRAINER);
  if (transfer->is_checkpoint && !sections[1].table.count)
    ingot_misuse(&transfer->context, "%s: the model was opened with no entry that trains, so it has no checkpoint",
                 transfer->path);
  return 1 + transfer->is_checkpoint;
}

/* The names go first, because they can be put back. They all end up in the transfer's context, so that the one of the
 * load before can go. */
static void load(void *argument) {
  Transfer *transfer = argument;
  Context *context = &transfer->context;
  const Description *description = transfer->model->description;
  const NamedLists *lists = &description->lists;
  ingot_section sections[2];
  int count = list_sections(transfer, sections);
  Facts facts = ingot_list_facts(context, description);
  transfer->provenance = ingot_read_provenance(context, transfer->path);
  transfer->former = NEW(context, NameList, lists->count);
  for (int i = 0; i < lists->count; i++)
    transfer->former[i] = *lists->items[i].names;
  for (int i = 0; i < lists->count; i++) {
    *lists->items[i].names = (NameList){0};
    for (int j = 0; j < transfer->former[i].count; j++)
      PUSH(context, *lists->items[i].names, ingot_format(context, "%s", transfer->former[i].items[j]));
  }
  const char *own = description->provenance->quantization, *given = transfer->provenance.quantization;
  if (transfer->model->floats || (given && (!own || strcmp(own, given) != 0)))
    ingot_fail(context, "%s: quantized weights decide what is compiled, so open a model with them as its `weights`",
               transfer->path);
  ingot_names_load(context, description, transfer->path);
  ingot_load_options options = transfer->is_checkpoint ? (ingot_load_options){0} : description->load;
  options.seed = transfer->model->options.script.seed;
  options.metadata = facts.list.items;
  options.metadata_count = facts.binding_count;
  ingot_require_ok(context, ingot_load_file(transfer->path, sections, count, &options, &context->error));
}

static void save(void *argument) {
  Transfer *transfer = argument;
  Context *context = &transfer->context;
  ingot_section sections[2];
  int count = list_sections(transfer, sections);
  Facts facts = ingot_script_facts(context, transfer->model->script);
  ingot_save_options options =
      ingot_save_options_of(&facts, transfer->is_checkpoint ? NULL : &transfer->model->description->load);
  ingot_require_ok(context, ingot_save_as(transfer->path, sections, count, &options, &context->error));
}

/* A failure that has no status of its own is `usual`. */
static ingot_status attempt(Transfer *transfer, void (*work)(void *), ingot_status usual, ingot_error *error) {
  Context *context = &transfer->context;
  if (ingot_try(context, work, transfer)) return INGOT_OK;
  if (context->is_exhausted) {
    ingot_report(error, "%s: out of memory", transfer->path);
    return INGOT_ERROR_MEMORY;
  }
  ingot_report(error, "%s", context->error.message);
  return context->is_misuse ? INGOT_ERROR_ARGUMENT : context->status ? context->status : usual;
}

static ingot_status load_file(Version *version, const char *path, bool is_checkpoint, ingot_error *error) {
  const Description *description = version->model->description;
  Transfer transfer = {.model = version->model, .path = path, .is_checkpoint = is_checkpoint};
  ingot_status status = attempt(&transfer, load, INGOT_ERROR_MISMATCH, error);
  for (int i = 0; status && transfer.former && i < description->lists.count; i++)
    *description->lists.items[i].names = transfer.former[i];
  ingot_context_free(status ? &transfer.context : &version->names);
  if (status) return status;
  version->names = transfer.context;
  version->model->next_phase = 0;
  ingot_take_history(description->provenance, &transfer.provenance);
  return INGOT_OK;
}

static ingot_status save_file(const Version *version, const char *path, bool is_checkpoint, ingot_error *error) {
  Transfer transfer = {.model = version->model, .path = path, .is_checkpoint = is_checkpoint};
  if (version->model->floats) {
    ingot_report(error, "%s: the model's quantized weights are compiled in, so it has none to save", path);
    return INGOT_ERROR_ARGUMENT;
  }
  ingot_status status = attempt(&transfer, save, INGOT_ERROR_ARGUMENT, error);
  ingot_context_free(&transfer.context);
  return status;
}

ingot_status ingot_model_load(ingot_model *model, const char *path, ingot_error *error) {
  return load_file(model->version, path, false, error);
}

ingot_status ingot_model_load_checkpoint(ingot_model *model, const char *path, ingot_error *error) {
  return load_file(model->version, path, true, error);
}

ingot_status ingot_model_save(const ingot_model *model, const char *path, ingot_error *error) {
  return save_file(model->version, path, false, error);
}

ingot_status ingot_model_save_checkpoint(const ingot_model *model, const char *path, ingot_error *error) {
  return save_file(model->version, path, true, error);
}

ingot_section ingot_model_weights(ingot_model *model) {
  return ingot_section_of(model->version->model, REGION_PARAMS);
}
