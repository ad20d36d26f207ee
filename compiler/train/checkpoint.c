/* Saves weights and checkpoints, decides when, and loads a checkpoint again. */
#include "train/checkpoint.h"

#include "base/clock.h"
#include "data/output.h"
#include "engine/scratch.h"
#include "ingot_internal.h"
#include "train/rewind.h"
#include "train/run_state.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECTION_WEIGHTS, SECTION_TRAINER, SECTION_BEST, SECTION_COUNT };

struct Saver {
  Training *training;
  int64_t infinities[SECTION_COUNT]; /* that the model began with, as in a mask */
  char *run_state;
  Facts facts;
  double started, due;
};

/* Returns how many of them a checkpoint has. */
static int list_sections(const Training *training, ingot_section *sections) {
  sections[SECTION_WEIGHTS] = ingot_section_of(training->model, REGION_PARAMS);
  sections[SECTION_TRAINER] = ingot_section_of(training->model, REGION_TRAINER);
  sections[SECTION_BEST] = (ingot_section){sections[SECTION_WEIGHTS].table, training->best_weights, INGOT_BEST_PREFIX};
  return training->history.best_step ? SECTION_COUNT : SECTION_BEST;
}

/* A checkpoint that a program saved through the C API has no run state. */
void ingot_resume_history(Training *training) {
  char *text = NEW(training->context, char, RUN_STATE_BYTES);
  if (training->ranks->leads) {
    ingot_status status = ingot_read_metadata_file(training->options.checkpoint, RUN_STATE_KEY, text, RUN_STATE_BYTES,
                                                   &training->context->error);
    ingot_require(training->context, status == INGOT_OK || status == INGOT_ERROR_MISMATCH);
  }
  ingot_ranks_broadcast(training->ranks, text, RUN_STATE_BYTES);
  if (*text) ingot_read_run_state(training, text);
}

static void load_checkpoint(Training *training) {
  const char *path = training->options.checkpoint;
  ingot_section sections[SECTION_COUNT];
  int count = list_sections(training, sections);
  ingot_status status = ingot_load_file(path, sections, count, NULL, &training->context->error);
  if (status == INGOT_ERROR_MISMATCH && ingot_load_file(path, sections, 1, NULL, NULL) == INGOT_OK)
    ingot_fail(training->context, "%s; it is not a checkpoint of this optimizer, but --weights can start from it",
               training->context->error.message);
  ingot_require(training->context, status == INGOT_OK);
  uint32_t seed = *(uint32_t *)ingot_scalar(training->model, REGION_TRAINER, "seed");
  if (seed != ingot_seed_of(training))
    ingot_fail(training->context, "%s: cannot resume: its --seed was %" PRIu32 " but is now %" PRIu32, path, seed,
               ingot_seed_of(training));
  int64_t step = training->history.step =
      *(int32_t *)ingot_scalar(training->model, REGION_TRAINER, training->entry->counter);
  if (step < 0) ingot_fail(training->context, "%s: its step is negative", path);
  if (step > training->steps)
    ingot_fail(training->context,
               "%s: cannot resume: it is at step %" PRId64 " but this run ends at %" PRId64
               "; --steps and --epochs count from the start of the first run",
               path, step, training->steps);
}

void ingot_resume_model(Training *training) {
  if (training->ranks->leads) load_checkpoint(training);
  ingot_ranks_broadcast(training->ranks, &training->history.step, sizeof training->history.step);
}

int64_t ingot_count_not_finite(const ingot_section *section) {
  int64_t found = 0;
  float values[INGOT_CHUNK];
  for (size_t t = 0; t < section->table.count; t++) {
    const ingot_tensor *tensor = &section->table.tensors[t];
    size_t total = tensor->storage == INGOT_I32 ? 0 : ingot_tensor_size(tensor);
    for (size_t first = 0; first < total; first += INGOT_CHUNK) {
      size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
      ingot_tensor_read_part(tensor, section->memory, first, count, values);
      for (size_t i = 0; i < count; i++)
        found += !isfinite(values[i]);
    }
  }
  return found;
}

/* A crash loses at most a tenth of the run or five minutes, unless saving would then take over 2% of the time. */
static void schedule(Saver *saver, double now, double cost) {
  saver->due = now + fmax(50 * cost, fmin(300, fmax(1, (now - saver->started) / 10)));
}

Saver *ingot_saver_new(Training *training) {
  Saver *saver = NEW(training->context, Saver, 1);
  *saver = (Saver){.training = training, .run_state = NEW(training->context, char, RUN_STATE_BYTES)};
  if (training->options.save || training->options.checkpoint)
    saver->facts = ingot_script_facts(training->context, training->model->script);
  ingot_section sections[SECTION_COUNT];
  list_sections(training, sections);
  if (training->options.save || training->options.checkpoint)
    saver->infinities[SECTION_WEIGHTS] = saver->infinities[SECTION_BEST] =
        ingot_count_not_finite(&sections[SECTION_WEIGHTS]);
  if (training->options.checkpoint)
    saver->infinities[SECTION_TRAINER] = ingot_count_not_finite(&sections[SECTION_TRAINER]);
  saver->started = ingot_seconds();
  schedule(saver, saver->started, 0);
  return saver;
}

bool ingot_checkpoint_is_due(const Saver *saver, double now) {
  const TrainOptions *options = &saver->training->options;
  if (!options->checkpoint) return false;
  if (options->checkpoint_every == NOT_GIVEN) return now >= saver->due;
  return saver->training->history.step % options->checkpoint_every == 0;
}

/* An empty file under a new name, or NULL. */
static const char *make_spare_file(const Training *training, const char *folder) {
  const char *const suffix = ".safetensors";
  char *path =
      ingot_format(training->context, "%s/%s-rescued-XXXXXX%s", folder, training->model->description->name, suffix);
  int descriptor = mkstemps(path, (int)strlen(suffix));
  if (descriptor < 0) return NULL;
  close(descriptor);
  return path;
}

/* Every file of weights is written here. `run_state` is NULL unless it is a checkpoint. What cannot be written where it
 * belongs is written wherever it can be, so that the run is not lost. */
static void save(Saver *saver, const char *path, const ingot_section *sections, int count, const char *run_state) {
  const Training *training = saver->training;
  for (int i = 0; i < count; i++)
    if (ingot_count_not_finite(&sections[i]) > saver->infinities[i])
      ingot_fail(training->context,
                 "%s: step %" PRId64 ": the %s become NaN or infinite, so %s is not written; %slower --lr",
                 training->model->description->file, saver->training->history.step,
                 i == SECTION_TRAINER ? "optimizer's state has" : "weights have", path,
                 ingot_explain_weights(saver->training));
  Facts facts = saver->facts;
  if (run_state) PUSH(training->context, facts.list, (ingot_metadata){RUN_STATE_KEY, run_state});
  if (training->saves_initial_weights) ingot_mark_initial(training->context, &facts);
  ingot_save_options options = ingot_save_options_of(&facts, run_state ? NULL : &training->model->description->load);
  if (ingot_save_sections(path, sections, count, &options, &training->context->error) == INGOT_OK) return;
  ingot_error cause = training->context->error;
  const char *const folders[] = {ingot_temporary_folder(), "."};
  for (int i = 0; i < COUNT_OF(folders); i++) {
    const char *spare = make_spare_file(training, folders[i]);
    if (!spare) continue;
    if (ingot_save_sections(spare, sections, count, &options, NULL) == INGOT_OK)
      ingot_fail(training->context, "%s; it is saved as %s instead", cause.message, spare);
    unlink(spare);
  }
  ingot_fail(training->context, "%s", cause.message);
}

void ingot_save_checkpoint(Saver *saver) {
  double began = ingot_seconds();
  ingot_section sections[SECTION_COUNT];
  int count = list_sections(saver->training, sections);
  ingot_write_run_state(saver->training, saver->run_state);
  save(saver, saver->training->options.checkpoint, sections, count, saver->run_state);
  double now = ingot_seconds();
  schedule(saver, now, now - began);
}

void ingot_save_weights(Saver *saver) {
  const Training *training = saver->training;
  ingot_section weights = ingot_section_of(training->model, REGION_PARAMS);
  if (training->history.best_step) weights.memory = training->best_weights;
  save(saver, training->options.save, &weights, 1, NULL);
}
