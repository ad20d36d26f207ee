/* The state of a run as JSON, whose numbers have enough digits to come back with the same bits. */
#include "train/run_state.h"

#include "base/headroom.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

static json_t *pack_curve(const Curve *curve) {
  json_t *sums = json_array();
  for (int i = 0; i < ingot_curve_count(curve); i++)
    if (json_array_append_new(sums, json_pack("[f, f]", curve->points[i].step, curve->points[i].loss))) {
      json_decref(sums);
      return NULL;
    }
  return json_pack("{s:I, s:o}", "samples", (json_int_t)curve->samples, "sums", sums);
}

static json_t *pack_history(const History *history) {
  return json_pack("{s:f, s:f, s:f, s:I, s:f, s:I, s:I, s:o, s:o}", "loss_sum", history->loss_sum, "weight_sum",
                   history->weight_sum, "validation_loss", history->validation_loss, "best_step",
                   (json_int_t)history->best_step, "best_loss", history->best_loss, "checks_since_best",
                   (json_int_t)history->checks_since_best, "judged_updates", (json_int_t)history->judged_updates,
                   "losses", pack_curve(&history->losses), "validation_losses",
                   pack_curve(&history->validation_losses));
}

void ingot_write_run_state(const Training *training, char *text) {
  json_t *state =
      json_pack("{s:s, s:s, s:I, s:I, s:I, s:I, s:b, s:I, s:I, s:o}", "entry", training->entry->name, "engine",
                ingot_engine_name(training->model->engine), "batch", (json_int_t)training->model->description->batch,
                "seed", (json_int_t)ingot_seed_of(training), "rows", (json_int_t)training->data.rows, "validation_rows",
                (json_int_t)training->validation.rows, "shuffle", !training->options.no_shuffle, "rows_hash",
                (json_int_t)training->rows_hash, "validation_hash", (json_int_t)training->validation_hash, "history",
                pack_history(&training->history));
  size_t length = state ? json_dumpb(state, text, RUN_STATE_BYTES - 1, JSON_COMPACT) : 0;
  json_decref(state);
  if (!length || length >= RUN_STATE_BYTES)
    ingot_fail(training->context, "%s: cannot write: out of memory", training->options.checkpoint);
  text[length] = 0;
}

static bool unpack_curve(json_t *object, Curve *curve) {
  json_int_t samples = 0;
  json_t *sums = NULL;
  if (json_unpack(object, "{s:I, s:o}", "samples", &samples, "sums", &sums) || samples < 0 || samples > INT32_MAX)
    return false;
  curve->samples = samples;
  for (int i = 0; i < ingot_curve_count(curve); i++) {
    CurvePoint *point = &curve->points[i];
    if (json_unpack(json_array_get(sums, (size_t)i), "[F, F]", &point->step, &point->loss)) return false;
    if (point->step < 0 || point->step > 1e19 || point->loss < -1e50 || point->loss > 1e50) return false;
  }
  return true;
}

static bool unpack_history(json_t *object, History *history) {
  json_int_t best_step = 0, checks = 0, judged = 0;
  json_t *losses = NULL, *validation_losses = NULL;
  if (json_unpack(object, "{s:F, s:F, s:F, s:I, s:F, s:I, s?I, s:o, s:o}", "loss_sum", &history->loss_sum, "weight_sum",
                  &history->weight_sum, "validation_loss", &history->validation_loss, "best_step", &best_step,
                  "best_loss", &history->best_loss, "checks_since_best", &checks, "judged_updates", &judged, "losses",
                  &losses, "validation_losses", &validation_losses))
    return false;
  history->best_step = best_step;
  history->checks_since_best = checks;
  history->judged_updates = judged;
  return best_step >= 0 && checks >= 0 && checks <= INT32_MAX && unpack_curve(losses, &history->losses) &&
         unpack_curve(validation_losses, &history->validation_losses);
}

typedef struct {
  json_int_t batch, seed, rows, validation_rows;
  int shuffle;
  json_int_t rows_hash, validation_hash; /* 0 in a checkpoint that has none */
} Settings;

static void require_same(const Training *training, const char *what, int64_t before, int64_t now) {
  if (before != now)
    ingot_fail(training->context,
               "%s: cannot resume: its %s was %" PRId64 " but is now %" PRId64
               "; use the same, or start a new run from it with --weights",
               training->options.checkpoint, what, before, now);
}

static void require_same_rows(const Training *training, const Dataset *rows, json_int_t before, int64_t now) {
  if (before && before != now)
    ingot_fail(training->context,
               "%s: cannot resume: the rows of %s are not those that it had; use the same, or start a new run from it "
               "with --weights",
               training->options.checkpoint, rows->arrays[0].name);
}

/* A run that had no validation may gain a file for it. */
static void check_settings(const Training *training, const Settings *before) {
  require_same(training, "--batch", before->batch, training->model->description->batch);
  require_same(training, "--seed", before->seed, ingot_seed_of(training));
  if (before->validation_rows || training->validation.members)
    require_same(training, "number of validation rows", before->validation_rows, training->validation.rows);
  require_same(training, "number of rows", before->rows, training->data.rows);
  if (before->shuffle == training->options.no_shuffle)
    ingot_fail(training->context, "%s: cannot resume: its rows were %s --no-shuffle", training->options.checkpoint,
               before->shuffle ? "shuffled; leave out" : "in file order; add");
  if ((before->rows_hash ^ training->rows_hash) == 1)
    ingot_fail(training->context, "%s: cannot resume: %s --random-windows", training->options.checkpoint,
               training->data.slides ? "its windows did not move; leave out" : "its windows moved; add");
  require_same_rows(training, &training->data, before->rows_hash, training->rows_hash);
  require_same_rows(training, &training->validation, before->validation_hash, training->validation_hash);
  if (training->history.best_step && training->options.patience == NOT_GIVEN)
    ingot_fail(training->context, "%s: cannot resume: it keeps the best weights for early stopping; add --patience",
               training->options.checkpoint);
}

void ingot_read_run_state(Training *training, const char *text) {
  Settings before = {0};
  const char *name = "", *entry = "train_step";
  if (!ingot_has_headroom_for_json(strlen(text))) ingot_exhaust(training->context, training->options.checkpoint);
  json_t *state = json_loads(text, JSON_REJECT_DUPLICATES, NULL), *history = NULL;
  errno = 0;
  bool sound = !json_unpack(state, "{s?s, s:s, s:I, s:I, s:I, s:I, s:b, s?I, s?I, s:o}", "entry", &entry, "engine",
                            &name, "batch", &before.batch, "seed", &before.seed, "rows", &before.rows,
                            "validation_rows", &before.validation_rows, "shuffle", &before.shuffle, "rows_hash",
                            &before.rows_hash, "validation_hash", &before.validation_hash, "history", &history) &&
               unpack_history(history, &training->history);
  bool exhausted = !sound && errno == ENOMEM;
  Engine engine, chosen;
  sound &= ingot_find_engine(name, &engine);
  ingot_error other = {""};
  if (strcmp(entry, training->entry->name) != 0) ingot_report(&other, "%s", entry);
  json_decref(state);
  if (exhausted) ingot_exhaust(training->context, training->options.checkpoint);
  if (!sound)
    ingot_fail(training->context, "%s: the metadata's '" RUN_STATE_KEY "' is malformed", training->options.checkpoint);
  if (*other.message)
    ingot_fail(training->context,
               "%s: cannot resume: its --entry was %s; use the same, or start a new run from it with --weights",
               training->options.checkpoint, other.message);
  check_settings(training, &before);
  if (!ingot_find_engine(training->model->options.engine, &chosen))
    training->model->options.engine = ingot_engine_name(engine);
}
