/* Writes the log a few times a second, not at every step. */
#include "train/log.h"

#include "base/headroom.h"
#include "data/output.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct Log {
  const Training *training;
  Output *output;
  Text pending;
  ResultList line;
  double due;
};

/* The log of the run that is being resumed. */
typedef struct {
  FILE *file;
  char *line;
  size_t capacity;
} FormerLog;

static void close_former(void *resource) {
  FormerLog *former = resource;
  if (former->file) fclose(former->file);
  free(former->line);
  *former = (FormerLog){0};
}

/* 0 for a line that is cut short or is not a log's. */
static int64_t step_of_line(const char *line, size_t length) {
  json_t *object = line[length - 1] == '\n' ? json_loadb(line, length, 0, NULL) : NULL;
  json_t *step = json_object_get(object, "after_step");
  int64_t number = json_integer_value(json_is_integer(step) ? step : json_object_get(object, "step"));
  json_decref(object);
  return number;
}

static _Noreturn void fail_reading(const Training *training) {
  ingot_fail(training->context, "%s: cannot read: %s", training->options.log, strerror(errno));
}

static void copy_former(Log *log, FormerLog *former) {
  const Training *training = log->training;
  size_t longest = 0;
  for (ssize_t length; (length = getline(&former->line, &former->capacity, former->file)) > 0;) {
    if ((size_t)length > longest && !ingot_has_headroom_for_json(longest = (size_t)length))
      ingot_exhaust(training->context, training->options.log);
    int64_t step = step_of_line(former->line, (size_t)length);
    if (!step || step > log->training->history.step) return;
    ingot_output_write(training->context, log->output, former->line, (size_t)length);
  }
  if (!feof(former->file)) fail_reading(training);
}

Log *ingot_log_open(const Training *training) {
  const char *path = training->options.log;
  if (!path) return NULL;
  FormerLog *former = NEW(training->context, FormerLog, 1);
  ingot_defer(training->context, close_former, former);
  if (training->options.resume && !ingot_is_stream(path)) {
    former->file = fopen(path, "re");
    if (!former->file && errno != ENOENT) fail_reading(training);
  }
  Log *log = NEW(training->context, Log, 1);
  *log = (Log){.training = training,
               .output = ingot_output_open_live(training->context, path),
               .pending.context = training->context};
  if (former->file) copy_former(log, former);
  close_former(former);
  if (training->options.save || training->options.checkpoint) ingot_output_postpone_failure(log->output);
  return log;
}

static void flush(Log *log) {
  ingot_output_write(log->training->context, log->output, log->pending.bytes, log->pending.size);
  log->pending.size = 0;
}

static void add(Log *log, const char *name, double number, bool whole) {
  PUSH(log->training->context, log->line, (Result){name, number, whole, NULL});
}

static void begin_line(Log *log, const char *step_name) {
  int64_t step = log->training->history.step;
  log->line.count = 0;
  add(log, step_name, (double)step, true);
  add(log, "epoch", (double)ingot_ceil_div(step, log->training->data.batch_count), true);
}

void ingot_log_step(Log *log, double now) {
  if (!log) return;
  const Training *training = log->training;
  begin_line(log, "step");
  add(log, "loss", training->call->loss, false);
  for (int i = 0; i < training->entry->metrics.count; i++)
    add(log, training->entry->metrics.items[i], training->call->metrics[i], false);
  ingot_append_record(&log->pending, training->model->description->file, log->line.items, log->line.count);
  if (now < log->due) return;
  flush(log);
  log->due = now + 0.1;
}

void ingot_log_validation(Log *log, const ResultList *results) {
  if (!log) return;
  begin_line(log, "after_step");
  for (int i = 0; i < results->count; i++)
    add(log, results->items[i].name, results->items[i].number, false);
  ingot_append_record(&log->pending, log->training->model->description->file, log->line.items, log->line.count);
}

void ingot_log_keep(Log *log) {
  if (!log) return;
  flush(log);
  ingot_output_keep(log->output);
}

void ingot_log_close(Log *log) {
  if (log) ingot_output_commit(log->training->context, log->output);
}
