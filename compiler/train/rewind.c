/* Two copies are written in turn, so that one is always from before the step that did the harm. */
#include "train/rewind.h"

#include "train/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FEWEST_STEPS_BETWEEN = 64, LARGEST_COPY = 32 << 20 };

/* What copying may add to each step. Copies of a large table are rarer, since a step touches little of it. */
enum { BYTES_A_STEP = 32 << 10, FLOPS_A_BYTE = 128 };

static const Region REGIONS[] = {REGION_PARAMS, REGION_TRAINER};

typedef struct {
  int64_t step;
  char *bytes;
} Copy;

struct Rewind {
  Training *training;
  void (*take_step)(void *argument, int64_t step);
  void *argument;
  int64_t steps_between;
  Copy older, newer;
};

static void transfer(const Rewind *rewind, const Copy *copy, bool restores) {
  Executable *executable = rewind->training->model->executable;
  char *bytes = copy->bytes;
  for (int i = 0; i < COUNT_OF(REGIONS); i++) {
    char *live = ingot_executable_memory(executable, REGIONS[i]);
    size_t size = ingot_executable_bytes(executable, REGIONS[i]);
    memcpy(restores ? live : bytes, restores ? bytes : live, size);
    bytes += size;
  }
}

Rewind *ingot_rewind_new(Training *training, void (*take_step)(void *argument, int64_t step), void *argument) {
  size_t size = 0;
  for (int i = 0; i < COUNT_OF(REGIONS); i++)
    size += ingot_executable_bytes(training->model->executable, REGIONS[i]);
  if (size > LARGEST_COPY || training->ranks->count > 1) return NULL;
  Rewind *rewind = NEW(training->context, Rewind, 1);
  double flops = ingot_trace_flops(training->model->graph, ingot_call_trace(training->call));
  int64_t steps = (int64_t)((double)size / fmax(BYTES_A_STEP, flops / FLOPS_A_BYTE));
  *rewind = (Rewind){training,
                     take_step,
                     argument,
                     ingot_max(steps, FEWEST_STEPS_BETWEEN),
                     {NOT_GIVEN, NEW(training->context, char, size)},
                     {NOT_GIVEN, NEW(training->context, char, size)}};
  return rewind;
}

void ingot_rewind_note(Rewind *rewind) {
  if (!rewind || (rewind->training->history.step - rewind->training->first_step) % rewind->steps_between) return;
  Copy next = {rewind->training->history.step, rewind->older.bytes};
  transfer(rewind, &next, false);
  rewind->older = rewind->newer;
  rewind->newer = next;
}

static int64_t count_flaws(const Model *model) {
  int64_t count = 0;
  for (int i = 0; i < COUNT_OF(REGIONS); i++) {
    ingot_section section = ingot_section_of(model, REGIONS[i]);
    count += ingot_count_not_finite(&section);
  }
  return count;
}

const char *ingot_explain_weights(Training *training) {
  const Rewind *rewind = training->rewind;
  if (!rewind || rewind->newer.step == NOT_GIVEN) return "";
  const Copy *start = rewind->older.step == NOT_GIVEN ? &rewind->newer : &rewind->older;
  transfer(rewind, start, true);
  training->model->print = NULL;
  for (int64_t step = start->step, flaws = count_flaws(training->model); step < training->history.step; step++) {
    transfer(rewind, start, false);
    rewind->take_step(rewind->argument, step);
    if (count_flaws(training->model) <= flaws) continue;
    transfer(rewind, start, true);
    Diagnosis diagnosis;
    if (!ingot_diagnose(training->call, DIAGNOSIS_FLOPS, &diagnosis)) break;
    return ingot_format(training->context, "in step %" PRId64 ", %s; ", step + 1, diagnosis.text.message);
  }
  return "";
}

const char *ingot_explain_loss(Training *training, const Diagnosis *diagnosis) {
  if (!*diagnosis->text.message) return "";
  const char *earlier = diagnosis->is_inherited ? ingot_explain_weights(training) : "";
  return *earlier ? earlier : ingot_format(training->context, "%s; ", diagnosis->text.message);
}
