/* Reports how far training has come. */
#include "cli/progress.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

static void end_line(void *resource) {
  Progress *progress = resource;
  if (progress->line_is_open) fputc('\n', stderr);
  progress->line_is_open = false;
}

/* Plain lines thin out as a run goes on, so that a long one leaves a short record. */
static void schedule(Progress *progress, double now) {
  progress->due = now + (progress->on_terminal ? 0.2 : fmin(60, fmax(1, (now - progress->started) / 10)));
}

Progress *ingot_progress_start(Job *job, int64_t steps, int64_t steps_per_epoch) {
  Progress *progress = NEW(job->context, Progress, 1);
  *progress = (Progress){.steps = steps,
                         .steps_per_epoch = steps_per_epoch,
                         .on_terminal = isatty(STDERR_FILENO),
                         .started = ingot_seconds()};
  schedule(progress, progress->started);
  ingot_job_defer(job, end_line, progress);
  return progress;
}

void ingot_progress_step(Progress *progress, int64_t step, double loss, double now) {
  progress->loss_sum += loss;
  progress->loss_count++;
  if (now < progress->due && step < progress->steps) return;
  double rate = (double)step / (now - progress->started);
  fprintf(stderr,
          "%sepoch %" PRId64 "/%" PRId64 "  step %" PRId64 "/%" PRId64 "  loss %.4g  %.*f steps/s  %.0f s left%s",
          progress->on_terminal ? "\r" : "", ingot_ceil_div(step, progress->steps_per_epoch),
          ingot_ceil_div(progress->steps, progress->steps_per_epoch), step, progress->steps,
          progress->loss_sum / (double)progress->loss_count, rate < 10 ? 2 : 0, rate,
          (double)(progress->steps - step) / rate, progress->on_terminal ? "\033[K" : "\n");
  progress->line_is_open = progress->on_terminal;
  if (step == progress->steps) end_line(progress);
  progress->loss_sum = 0;
  progress->loss_count = 0;
  schedule(progress, now);
}
