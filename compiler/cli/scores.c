/* Scores, gathered a batch at a time. */
#include "cli/scores.h"

#include "base/text.h"
#include "script/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { COUNTED_CLASSES = 1000, PRINTED_CLASSES = 32 };

/* Of one quantity. The mean and the squares about it are kept as Welford does. */
typedef struct {
  double count, mean, squares, errors;
} Spread;

struct Scores {
  Context *context;
  const Description *description;
  Pairing classifier, regressor;
  int64_t correct, labelled;
  int64_t classes, *confusion; /* by label, then by prediction; NULL for too many classes */
  int64_t features, inner;
  Spread *spreads;
};

static bool scores_labels(const Description *description, const Field *output, const Field *target) {
  (void)description;
  const Shape *row = &output->row;
  return target->classes && output->type == TYPE_FLOAT && row->rank && row->extent[row->rank - 1] == target->classes &&
         ingot_shape_size(row) == ingot_shape_size(&target->row) * target->classes;
}

bool ingot_stands_for(const Description *description, const Field *output, const Field *target) {
  if (target->output_key) return output->key && !strcmp(output->key, target->output_key);
  if (description->outputs.count == 1 && description->targets.count == 1) return true;
  return output->key && target->key && !strcmp(output->key, target->key);
}

static bool estimates(const Description *description, const Field *output, const Field *target) {
  return ingot_stands_for(description, output, target) && output->type == TYPE_FLOAT && target->type == TYPE_FLOAT &&
         ingot_shape_size(&output->row) == ingot_shape_size(&target->row);
}

/* Of several pairs that fit, only one that shares a key is taken. */
static Pairing find_pair(const Description *description,
                         bool (*fits)(const Description *description, const Field *output, const Field *target)) {
  Pairing found = {-1, -1};
  int pairs = 0;
  for (int t = 0; t < description->targets.count; t++)
    for (int o = 0; o < description->outputs.count; o++) {
      const Field *target = &description->targets.items[t], *output = &description->outputs.items[o];
      if (!fits(description, output, target)) continue;
      found = (Pairing){t, o};
      if (target->key && output->key && !strcmp(target->key, output->key)) return found;
      pairs++;
    }
  return pairs == 1 ? found : (Pairing){-1, -1};
}

Pairing ingot_find_classifier(const Description *description) {
  return find_pair(description, scores_labels);
}

int64_t ingot_best_class(const float *scores, int64_t classes) {
  int64_t best = 0;
  for (int64_t i = 1; i < classes && !isnan(scores[best]); i++)
    if (!(scores[i] <= scores[best])) best = i;
  return best;
}

Scores *ingot_scores_new(Job *job) {
  const Description *description = job->description;
  Scores *scores = NEW(job->context, Scores, 1);
  *scores = (Scores){.context = job->context, .description = description, .features = 1, .inner = 1};
  scores->classifier = ingot_find_classifier(description);
  scores->regressor = description->compares_values ? find_pair(description, estimates) : (Pairing){-1, -1};
  if (scores->classifier.target >= 0) scores->classes = description->targets.items[scores->classifier.target].classes;
  if (scores->classes && scores->classes <= COUNTED_CLASSES)
    scores->confusion = NEW(job->context, int64_t, scores->classes * scores->classes);
  if (scores->regressor.target < 0) return scores;
  const Field *target = &description->targets.items[scores->regressor.target];
  if (target->row.rank) scores->features = target->row.extent[target->feature_axis];
  for (int axis = target->feature_axis + 1; axis < target->row.rank; axis++)
    scores->inner *= target->row.extent[axis];
  scores->spreads = NEW(job->context, Spread, scores->features);
  return scores;
}

/* A label that is out of range, and was let through, is one that the loss ignores. */
static void add_labels(Scores *scores, const int32_t *labels, const float *outputs, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (labels[i] < 0 || labels[i] >= scores->classes) continue;
    int64_t best = ingot_best_class(outputs + i * scores->classes, scores->classes);
    scores->labelled++;
    scores->correct += best == labels[i];
    if (scores->confusion) scores->confusion[labels[i] * scores->classes + best]++;
  }
}

static void add_values(Scores *scores, const float *targets, const float *outputs, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    Spread *spread = &scores->spreads[i / scores->inner % scores->features];
    double error = (double)outputs[i] - targets[i], deviation = targets[i] - spread->mean;
    spread->mean += deviation / ++spread->count;
    spread->squares += deviation * (targets[i] - spread->mean);
    spread->errors += error * error;
  }
}

void ingot_scores_add(Scores *scores, void *const *targets, void *const *outputs, int64_t rows) {
  const Field *fields = scores->description->targets.items;
  Pairing pair = scores->classifier;
  if (pair.target >= 0)
    add_labels(scores, targets[pair.target], outputs[pair.output], rows * ingot_shape_size(&fields[pair.target].row));
  pair = scores->regressor;
  if (pair.target >= 0)
    add_values(scores, targets[pair.target], outputs[pair.output], rows * ingot_shape_size(&fields[pair.target].row));
}

/* R² is the mean over features, and for a constant one is 1 or 0, as in scikit-learn. */
bool ingot_has_metric(const Description *description, const char *name) {
  for (int i = 0; i < description->metrics.count; i++)
    if (!strcmp(description->metrics.items[i], name)) return true;
  return false;
}

void ingot_scores_report(const Scores *scores, ResultList *results) {
  if (scores->labelled)
    PUSH(scores->context, *results,
         (Result){"accuracy", (double)scores->correct / (double)scores->labelled, false, NULL});
  if (!scores->spreads) return;
  double errors = 0, count = 0, explained = 0;
  for (const Spread *spread = scores->spreads; spread < scores->spreads + scores->features; spread++) {
    errors += spread->errors;
    count += spread->count;
    explained += spread->squares > 0 ? 1 - spread->errors / spread->squares : spread->errors == 0;
  }
  PUSH(scores->context, *results, (Result){"rmse", sqrt(errors / count), false, NULL});
  PUSH(scores->context, *results, (Result){"r2", explained / (double)scores->features, false, NULL});
}

static const char *class_name(const Scores *scores, int64_t index) {
  const NameList *names = scores->description->targets.items[scores->classifier.target].class_names;
  Text name = {.context = scores->context};
  if (names->count)
    ingot_append_printable(&name, names->items[index]);
  else
    ingot_append(&name, "%" PRId64, index);
  return ingot_string(&name);
}

static int count_characters(const char *text) {
  int count = 0;
  for (; *text; text++)
    count += (*text & 0xC0) != 0x80;
  return count;
}

static void print_padded(const char *text, int width) {
  printf("  %*s%s", width - count_characters(text), "", text);
}

void ingot_print_confusion(const Scores *scores) {
  int64_t classes = scores->classes;
  if (!scores->labelled || classes > PRINTED_CLASSES) return;
  int widest = 0, widths[PRINTED_CLASSES];
  for (int i = 0; i < classes; i++) {
    widths[i] = count_characters(class_name(scores, i));
    widest = (int)ingot_max(widest, widths[i]);
    for (int j = 0; j < classes; j++)
      widths[i] = (int)ingot_max(widths[i], snprintf(NULL, 0, "%" PRId64, scores->confusion[j * classes + i]));
  }
  puts("\nconfusion: a row for each true class, a column for each predicted one");
  for (int row = -1; row < classes; row++) {
    print_padded(row < 0 ? "" : class_name(scores, row), widest);
    for (int i = 0; i < classes; i++)
      print_padded(row < 0 ? class_name(scores, i)
                           : ingot_format(scores->context, "%" PRId64, scores->confusion[row * classes + i]),
                   widths[i]);
    putchar('\n');
  }
}

const char *ingot_confusion_json(const Scores *scores) {
  if (!scores->labelled || !scores->confusion) return "";
  Text text = {.context = scores->context};
  const NameList *names = scores->description->targets.items[scores->classifier.target].class_names;
  if (names->count) ingot_append(&text, ", \"classes\": %s", ingot_names_json(scores->context, names));
  for (int64_t i = 0; i < scores->classes * scores->classes; i++)
    ingot_append(&text, "%s%" PRId64,
                 !i                    ? ", \"confusion\": [["
                 : i % scores->classes ? ", "
                                       : "], [",
                 scores->confusion[i]);
  ingot_append(&text, "]]");
  return ingot_string(&text);
}
