/* Names and statistics describe the data that the weights were trained on, so training on other data replaces them. */
#include "cli/inherited.h"

#include "cli/ports.h"
#include "data/table.h"
#include "script/names.h"

#include <stdlib.h>

struct Inheritance {
  bool script_has_columns, script_has_classes;
  bool is_void; /* the field is now read from other columns */
};

void ingot_inherit_names(Job *job) {
  const Description *description = job->description;
  int count = description->inputs.count + description->targets.count;
  job->inheritances = NEW(job->context, struct Inheritance, count);
  for (int port = 0; port < count; port++) {
    const Field *field = ingot_port_field(description, port);
    job->inheritances[port].script_has_columns = field->columns->count > 0;
    job->inheritances[port].script_has_classes = field->class_names->count > 0;
  }
  const char *path = job->options.resume ? job->options.checkpoint : job->options.weights;
  if (path) ingot_names_load(job->context, description, path);
}

void ingot_disinherit(Job *job, int port, NameList columns) {
  const Field *field = ingot_port_field(job->description, port);
  struct Inheritance *inheritance = &job->inheritances[port];
  if (inheritance->script_has_columns || job->options.resume) return;
  fprintf(stderr, "%s: its %s was %s; it is now %s, with classes and statistics of its own\n", job->options.weights,
          ingot_field_name(job->context, job->description, port),
          ingot_list_names(job->context, field->columns->items, field->columns->count),
          ingot_list_names(job->context, columns.items, columns.count));
  inheritance->is_void = true;
  *field->columns = (NameList){0};
  if (!inheritance->script_has_classes) *field->class_names = (NameList){0};
}

static int64_t count_numbers(const char *list) {
  int64_t count = 1;
  for (; *list; list++)
    count += *list == ',';
  return count;
}

/* Whether each number of a JSON list is this one. */
static bool holds_only(const char *list, double number) {
  for (char *end = NULL; list && (*list == '[' || *list == ','); list = end)
    if (strtod(list + 1, &end) != number) return false;
  return true;
}

static const char *statistic(Job *job, int port, const char *which) {
  const char *field = ingot_field_name(job->context, job->description, port);
  return ingot_metadata_value(job->context, job->options.weights,
                              ingot_format(job->context, INGOT_STATISTICS_PREFIX "%s.%s", field, which));
}

/* Statistics of another size are left for the loading to refuse, unless they are those of a head that is replaced. */
bool ingot_inherits_statistics(Job *job, int port) {
  const Description *description = job->description;
  const Field *field = ingot_port_field(description, port);
  if (!job->options.weights || job->inheritances[port].is_void) return false;
  const char *means = statistic(job, port, "mean");
  bool are_placeholders = holds_only(means, 0) && holds_only(statistic(job, port, "std"), 1);
  if (are_placeholders && !description->provenance->is_fitted) return false;
  bool may_be_replaced = port >= description->inputs.count && description->load.optional_count;
  int64_t features = field->row.rank ? field->row.extent[field->feature_axis] : 1;
  return means && (!may_be_replaced || count_numbers(means) == features);
}
