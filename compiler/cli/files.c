/* Keeps an output off the files that the command reads, and off those that hold other work. */
#include "cli/files.h"

#include "base/path.h"
#include "data/image.h"
#include "data/recordings.h"
#include "ingot_internal.h"
#include "model/provenance.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Whether the path names an image or a recording that exists somewhere under the folder. */
static bool is_row_of(const char *folder, const char *path) {
  char above[PATH_MAX];
  if (!(ingot_is_named_as_image(path) || ingot_is_named_as_sound(path)) || !realpath(path, above)) return false;
  for (char *slash; (slash = strrchr(above, '/'));) {
    *slash = 0;
    if (ingot_same_inode(above, folder)) return true;
  }
  return false;
}

/* Whether FILE, FILE:PART or FOLDER reads this file. */
static bool names_file(Job *job, const char *value, const char *path) {
  return ingot_same_inode(path, ingot_file_part(job->context, value).path) || is_row_of(value, path);
}

static bool is_among(Job *job, const char *path, const char *const *values, int count) {
  for (int i = 0; i < count; i++) {
    const char *after_key = strchr(values[i], '=');
    if (names_file(job, values[i], path) || (after_key && names_file(job, after_key + 1, path))) return true;
  }
  return false;
}

void ingot_check_writable(Job *job, const char *path, bool holds_weights) {
  const Options *options = &job->options;
  if (!holds_weights && ingot_is_stream(path)) return;
  if (is_among(job, path, job->description->dependencies.items, job->description->dependencies.count) ||
      is_among(job, path, options->data.inputs.items, options->data.inputs.count) ||
      is_among(job, path, options->data.targets.items, options->data.targets.count) ||
      is_among(job, path, options->training.validation_inputs.items, options->training.validation_inputs.count) ||
      is_among(job, path, options->training.validation_targets.items, options->training.validation_targets.count) ||
      (!holds_weights && job->model->options.weights && ingot_same_inode(path, job->model->options.weights)))
    ingot_fail(job->context, "%s: cannot write: the command also reads this file; choose another name", path);
  if (holds_weights && ingot_is_model_file(path))
    ingot_fail(job->context, "%s: weights are saved as safetensors, and not as a model file; choose another name",
               path);
  ingot_draft draft;
  ingot_require(job->context, ingot_draft_open(&draft, path, &job->context->error) == INGOT_OK);
  ingot_draft_discard(&draft);
}

static ingot_status note_trainer(void *found, const ingot_entry *entry) {
  *(bool *)found |= !strcmp(entry->name, INGOT_TRAINER_PREFIX "seed");
  return INGOT_OK;
}

Saved ingot_starting_weights(const Job *job) {
  const char *path = job->model->options.checkpoint ? job->model->options.checkpoint : job->model->options.weights;
  return !path || ingot_holds_initial_weights(job->context, path) ? SAVED_INITIAL_WEIGHTS : SAVED_WEIGHTS;
}

void ingot_check_replaceable(Job *job, const char *path, Saved saved) {
  struct stat status;
  if (job->options.overwrite || stat(path, &status) || !status.st_size) return;
  bool has_trainer = false;
  ingot_header_pass pass = {.visit = note_trainer, .argument = &has_trainer};
  ingot_source source;
  ingot_require(job->context, ingot_source_open(&source, path, &job->context->error) == INGOT_OK);
  bool is_ingots = ingot_read_header(&source, &pass, NULL) == INGOT_OK && pass.from_ingot;
  ingot_source_close(&source);
  if (is_ingots && has_trainer && saved == SAVED_CHECKPOINT)
    ingot_fail(job->context, "%s: the checkpoint exists; add --resume to go on from it, or --overwrite to replace it",
               path);
  const char *cause = NULL;
  if (!is_ingots)
    cause = "Ingot did not write this file";
  else if (has_trainer)
    cause = "it is a checkpoint";
  else if (saved == SAVED_CHECKPOINT)
    cause = "it holds weights";
  else if (saved == SAVED_INITIAL_WEIGHTS && !ingot_holds_initial_weights(job->context, path))
    cause = "it may hold trained weights, and these are initial ones";
  if (cause) ingot_fail(job->context, "%s: %s; choose another name, or add --overwrite to replace it", path, cause);
}

void ingot_check_replaceable_text(Job *job, const char *path, const char *pattern) {
  struct stat status;
  if (job->options.overwrite || ingot_is_stream(path) || stat(path, &status) || !status.st_size) return;
  char line[2 * INGOT_PATH_BYTES];
  FILE *file = fopen(path, "re");
  if (!file) ingot_fail(job->context, "%s: cannot read: %s", path, strerror(errno));
  bool is_ingots = fgets(line, sizeof line, file) && ingot_text_matches(pattern, line);
  fclose(file);
  if (!is_ingots)
    ingot_fail(job->context, "%s: it holds something else; choose another name, or add --overwrite to replace it",
               path);
}
