/* `ingot train`: its options, its progress and its summary. */
#include "cli/files.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <string.h>

static void check_outputs(Job *job, Saved saved) {
  const TrainOptions *options = &job->options.training;
  const struct {
    const char *option, *path;
    bool holds_weights;
  } files[] = {{"--save", options->save, true},
               {"--checkpoint", options->checkpoint, true},
               {"--log", options->log, false},
               {"--plot", options->plot, false}};
  for (int i = 0; i < COUNT_OF(files); i++)
    for (int j = 0; j < i; j++)
      if (files[i].path && files[j].path && ingot_same_file(job->context, files[j].path, files[i].path))
        ingot_misuse(job->context, "%s and %s name the same file", files[j].option, files[i].option);
  for (int i = 0; i < COUNT_OF(files); i++)
    if (files[i].path) ingot_check_writable(job, files[i].path, files[i].holds_weights);
  if (options->checkpoint && !options->resume) ingot_check_replaceable(job, options->checkpoint, SAVED_CHECKPOINT);
  if (options->save) ingot_check_replaceable(job, options->save, saved);
  if (options->log) ingot_check_replaceable_text(job, options->log, "{\"*step\": *");
  if (options->plot) ingot_check_replaceable_text(job, options->plot, "<svg xmlns=* viewBox=\"0 0 * font-family=*");
}

/* Each --lr is X, for the step's only optimizer, or NAME=X. */
static double *read_rates(const Job *job) {
  const Description *description = job->description;
  double *rates = NEW(job->context, double, description->optimizers.count);
  for (int i = 0; i < description->optimizers.count; i++)
    rates[i] = NOT_GIVEN;
  for (int i = 0; i < job->options.rates.count; i++) {
    const char *text = job->options.rates.items[i], *equals = strchr(text, '=');
    const char *name = equals ? ingot_format(job->context, "%.*s", (int)(equals - text), text) : NULL;
    const Optimizer *optimizer = ingot_find_optimizer(description, name);
    if (optimizer && !optimizer->name != job->entry->has_loss) optimizer = NULL;
    if (!optimizer && name) ingot_misuse(job->context, "--lr: %s has no optimizer '%s'", job->entry->name, name);
    if (!optimizer) ingot_misuse(job->context, "the model has several optimizers, so --lr takes NAME=X");
    rates[optimizer - description->optimizers.items] =
        ingot_parse_real(job->context, "--lr", equals ? equals + 1 : text);
  }
  return rates;
}

static void print_summary(const Training *training) {
  const History *history = &training->history;
  int64_t taken = history->step - training->first_step;
  printf("trained %" PRId64 " step%s in %.3g s", taken, taken == 1 ? "" : "s", training->seconds);
  if (training->first_step) printf(", %" PRId64 " in all", history->step);
  if (history->weight_sum != 0) printf("; mean loss of the last epoch %.6g", history->loss_sum / history->weight_sum);
  if (history->step < training->steps) printf("; stopped early");
  if (history->best_step)
    printf("; best validation loss %.6g, after step %" PRId64, history->best_loss, history->best_step);
  else if (history->validation_losses.samples)
    printf("; validation loss %.6g", history->validation_loss);
  putchar('\n');
}

void ingot_command_train(Job *job) {
  Training *training = NEW(job->context, Training, 1);
  training->context = job->context;
  training->ranks = ingot_ranks_join(job->context, &job->options.threads);
  ingot_job_open(job);
  training->model = job->model;
  training->entry = ingot_job_choose(job, PURPOSE_TRAIN);
  training->options = job->options.training;
  training->options.rates = read_rates(job);
  Saved saved = training->options.steps && training->options.epochs ? SAVED_WEIGHTS : ingot_starting_weights(job);
  training->saves_initial_weights = saved == SAVED_INITIAL_WEIGHTS;
  if (training->ranks->leads) check_outputs(job, saved);
  Run *run = ingot_training_start(training, &job->reader);
  ingot_job_report_misfit(job);
  if (training->ranks->leads) {
    ingot_job_warn(job);
    ingot_watch_progress(training);
  }
  ingot_training_run(run);
  if (training->ranks->leads) print_summary(training);
}
