/* The confusion matrix of `ingot eval`. */
#include "cli/confusion.h"

#include "model/names.h"

#include <inttypes.h>
#include <stdio.h>

enum { PRINTED_CLASSES = 32 };

static const char *class_name(const Scores *scores, int64_t index) {
  const NameList *names = scores->entry->targets.items[scores->classifier.target].class_names;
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
  if (scores->labelled == 0 || classes > PRINTED_CLASSES) return;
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
  if (scores->labelled == 0 || !scores->confusion) return "";
  Text text = {.context = scores->context};
  const NameList *names = scores->entry->targets.items[scores->classifier.target].class_names;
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
