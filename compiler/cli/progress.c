/* Reports how far training has come. */
#include "cli/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

typedef struct {
  const Training *training;
  bool on_terminal, line_is_open;
  int64_t shown_step;
  double started, due;
  double loss_sum, weight_sum; /* since the last report */
} Progress;

static void end_line(void *resource) {
  Progress *progress = resource;
  if (progress->line_is_open) fputc('\n', stderr);
  progress->line_is_open = false;
}

/* Plain lines thin out as a run goes on, so that a long one leaves a short record. */
static void schedule(Progress *progress, double now) {
  progress->due = now + (progress->on_terminal ? 0.2 : fmin(60, fmax(1, (now - progress->started) / 10)));
}

/* The bar takes the room that the words leave. A line that wrapped could not be redrawn, so it is cut. */
static void draw(const char *words, int length, double fraction) {
  static const char done[] = "##############################", ahead[] = "..............................";
  struct winsize window;
  int columns = (!ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col ? window.ws_col : 80) - 1;
  int width = (int)ingot_min(columns - length - 3, sizeof done - 1), filled = (int)(fraction * width);
  if (width < 5)
    fprintf(stderr, "\r%.*s\033[K", columns, words);
  else
    fprintf(stderr, "\r[%.*s%.*s] %s\033[K", filled, done, width - filled, ahead, words);
}

static void report(Progress *progress, double now) {
  const Training *training = progress->training;
  const History *history = &training->history;
  int64_t step = history->step, per_epoch = training->data.batch_count;
  double rate = (double)(step - training->first_step) / fmax(now - progress->started, 1e-9);
  int64_t left = (int64_t)ceil((double)(training->steps - step) / rate);
  char position[96] = "", validation[40] = "", hours[24] = "", words[256];
  if (!progress->on_terminal) snprintf(position, sizeof position, "  step %" PRId64 "/%" PRId64, step, training->steps);
  if (history->validation_losses.samples)
    snprintf(validation, sizeof validation, "  validation %.4g", history->validation_loss);
  if (left >= 3600) snprintf(hours, sizeof hours, "%" PRId64 ":", left / 3600);
  int length =
      snprintf(words, sizeof words, "epoch %" PRId64 "/%" PRId64 "%s  loss %.4g%s  %.*f steps/s  %s%02d:%02d left",
               ingot_ceil_div(step, per_epoch), ingot_ceil_div(training->steps, per_epoch), position,
               progress->weight_sum != 0 ? progress->loss_sum / progress->weight_sum : 0, validation, rate < 10 ? 2 : 0,
               rate, hours, (int)(left / 60 % 60), (int)(left % 60));
  if (progress->on_terminal)
    draw(words, length, (double)step / (double)training->steps);
  else
    fprintf(stderr, "%s\n", words);
  progress->line_is_open = progress->on_terminal;
  progress->shown_step = step;
  progress->loss_sum = progress->weight_sum = 0;
  schedule(progress, now);
}

static void watch(void *watcher, double now) {
  Progress *progress = watcher;
  const Training *training = progress->training;
  if (now == 0) {
    if (progress->shown_step < training->history.step) report(progress, ingot_seconds());
    end_line(progress);
    return;
  }
  double weight = training->call->weight;
  if (weight != 0) progress->loss_sum += training->call->loss * weight;
  progress->weight_sum += weight;
  if (now >= progress->due && training->history.step < training->steps) report(progress, now);
}

void ingot_watch_progress(Training *training) {
  Progress *progress = NEW(training->context, Progress, 1);
  *progress = (Progress){.training = training,
                         .on_terminal = isatty(STDERR_FILENO),
                         .shown_step = training->history.step,
                         .started = ingot_seconds()};
  schedule(progress, progress->started);
  ingot_defer(training->context, end_line, progress);
  training->watch = watch;
  training->watcher = progress;
}
