/* Finds the files beside the weights. */
#include "cli/published.h"

#include "base/path.h"
#include "ingot_internal.h"
#include "script/provenance.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *ingot_job_beside(Job *job, const char *neighbour, const char *name) {
  if (!neighbour) return NULL;
  const char *path = ingot_format(job->context, "%s%s", ingot_folder_of(job->context, neighbour), name);
  struct stat status;
  return stat(path, &status) ? NULL : path;
}

static bool is_folder(const char *path) {
  struct stat status;
  return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* An option's file, or the file of this name in the option's folder. */
static const char *within(Job *job, const char *path, const char *name) {
  return is_folder(path) ? ingot_format(job->context, "%s/%s", path, name) : path;
}

/* The configuration that a file was tuned under goes before one that merely lies beside it. */
void ingot_job_find_published(Job *job, ScriptOptions *script) {
  Options *options = &job->options;
  bool is_chosen = options->config;
  job->takes_folder = is_folder(options->weights) && !is_chosen && !options->resume;
  options->config = within(job, options->config, "config.json");
  options->tokenizer = within(job, options->tokenizer, "tokenizer.json");
  if (options->weights) {
    char *found = NEW(job->context, char, INGOT_PATH_BYTES);
    ingot_job_require(job, ingot_find_weights(options->weights, found, &job->error) == INGOT_OK);
    if (!options->tokenizer && strcmp(found, options->weights) != 0)
      options->tokenizer = ingot_job_beside(job, found, "tokenizer.json");
    options->weights = found;
  }
  const char *source = options->resume ? options->checkpoint : options->weights;
  if (source) script->carried = ingot_read_provenance(job->context, source);
  if (!options->config) options->config = ingot_job_beside(job, options->weights, "config.json");
  bool is_known = script->carried.config || script->carried.had_fallback;
  if (!options->config || (is_known && !is_chosen && !job->takes_folder)) return;
  char *absolute = NEW(job->context, char, PATH_MAX);
  if (!realpath(options->config, absolute))
    ingot_fail(job->context, "%s: cannot open: %s", options->config, strerror(errno));
  script->config = absolute;
}

void ingot_job_require_one_config(Job *job, const ScriptOptions *script) {
  const char *used = job->description->provenance->config, *carried = script->carried.config;
  if (job->takes_folder && used && carried && strcmp(used, carried) != 0)
    ingot_fail(job->context,
               "%s: it is not the configuration that %s was tuned under; choose it with --config, or the other by "
               "naming that file as --weights",
               job->options.config, job->options.weights);
}
