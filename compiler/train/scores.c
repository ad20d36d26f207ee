/* Scores, gathered a batch at a time. */
#include "train/scores.h"

#include <math.h>

enum { COUNTED_CLASSES = 1000 };

/* Of one quantity. The mean and the squares about it are kept as Welford does. */
typedef struct Spread {
  double count, mean, squares, errors;
} Spread;

int64_t ingot_best_class(const float *scores, int64_t classes) {
  int64_t best = 0;
  for (int64_t i = 1; i < classes && !isnan(scores[best]); i++)
    if (!(scores[i] <= scores[best])) best = i;
  return best;
}

Scores *ingot_scores_new(Context *context, const Entry *entry, bool brief) {
  Scores *scores = NEW(context, Scores, 1);
  *scores = (Scores){context, entry, ingot_find_classifier(entry),
                     brief ? (Pairing){-1, -1} : ingot_find_regressor(entry), .features = 1};
  if (scores->classifier.target >= 0) scores->classes = entry->targets.items[scores->classifier.target].classes;
  if (!brief && scores->classes && scores->classes <= COUNTED_CLASSES)
    scores->confusion = NEW(context, int64_t, scores->classes * scores->classes);
  if (scores->regressor.target < 0) return scores;
  const Field *target = &entry->targets.items[scores->regressor.target];
  if (target->row.rank) scores->features = target->row.extent[target->feature_axis];
  scores->run = ingot_feature_run(target);
  scores->spreads = NEW(context, Spread, scores->features);
  return scores;
}

/* A label that is out of range, and was let through, is one that the loss ignores. */
static void add_labels(Scores *scores, const int32_t *labels, const float *outputs, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (labels[i] < 0 || labels[i] >= scores->classes) continue;
    int64_t best = ingot_best_class(outputs + i * scores->classes, scores->classes);
    scores->labelled += 1;
    scores->correct += best == labels[i];
    if (scores->confusion) scores->confusion[labels[i] * scores->classes + best]++;
  }
}

static void add_values(Scores *scores, const float *targets, const float *outputs, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    Spread *spread = &scores->spreads[i / scores->run % scores->features];
    double error = (double)outputs[i] - targets[i], deviation = targets[i] - spread->mean;
    spread->mean += deviation / ++spread->count;
    spread->squares += deviation * (targets[i] - spread->mean);
    spread->errors += error * error;
  }
}

static const float *floats_of(Scores *scores, int output, void *const *outputs, int64_t rows) {
  const Field *field = &scores->entry->outputs.items[output];
  if (field->type == TYPE_FLOAT) return outputs[output];
  scores->floats.count = 0;
  for (int64_t i = 0; i < rows * ingot_shape_size(&field->row); i++)
    PUSH(scores->context, scores->floats, (float)ingot_field_value(field, outputs[output], i));
  return scores->floats.items;
}

void ingot_scores_add(Scores *scores, void *const *targets, void *const *outputs, int64_t rows) {
  const Field *fields = scores->entry->targets.items;
  Pairing pair = scores->classifier;
  if (pair.target >= 0)
    add_labels(scores, targets[pair.target], floats_of(scores, pair.output, outputs, rows),
               rows * ingot_shape_size(&fields[pair.target].row));
  pair = scores->regressor;
  if (pair.target >= 0)
    add_values(scores, targets[pair.target], floats_of(scores, pair.output, outputs, rows),
               rows * ingot_shape_size(&fields[pair.target].row));
}

static void report(const Scores *scores, ResultList *results, const char *name, double number) {
  if (!ingot_has_metric(scores->entry, name)) PUSH(scores->context, *results, (Result){name, number, false, NULL});
}

/* R² is the mean over features, and for a constant one is 1 or 0, as in scikit-learn. */
void ingot_scores_report(const Scores *scores, ResultList *results) {
  if (scores->labelled != 0) report(scores, results, "accuracy", scores->correct / scores->labelled);
  if (!scores->spreads) return;
  double errors = 0, count = 0, explained = 0;
  for (const Spread *spread = scores->spreads; spread < scores->spreads + scores->features; spread++) {
    errors += spread->errors;
    count += spread->count;
    explained += spread->squares > 0 ? 1 - spread->errors / spread->squares : spread->errors == 0;
  }
  report(scores, results, "rmse", sqrt(errors / count));
  report(scores, results, "r2", explained / (double)scores->features);
}
