/* Finds the files beside the weights. */
#include "cli/published.h"

#include "base/path.h"
#include "ingot_internal.h"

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

/* An option's file, or the file of this name in the option's folder. */
static const char *within(Job *job, const char *path, const char *name) {
  struct stat status;
  return path && !stat(path, &status) && S_ISDIR(status.st_mode) ? ingot_format(job->context, "%s/%s", path, name)
                                                                 : path;
}

const char *ingot_job_find_published(Job *job) {
  Options *options = &job->options;
  options->config = within(job, options->config, "config.json");
  options->tokenizer = within(job, options->tokenizer, "tokenizer.json");
  if (options->weights) {
    char *found = NEW(job->context, char, INGOT_PATH_BYTES);
    ingot_job_require(job, ingot_find_weights(options->weights, found, &job->error) == INGOT_OK);
    if (!options->tokenizer && strcmp(found, options->weights) != 0)
      options->tokenizer = ingot_job_beside(job, found, "tokenizer.json");
    options->weights = found;
  }
  if (!options->config) options->config = ingot_job_beside(job, options->weights, "config.json");
  if (!options->config) return NULL;
  char *absolute = NEW(job->context, char, PATH_MAX);
  if (!realpath(options->config, absolute))
    ingot_fail(job->context, "%s: cannot open: %s", options->config, strerror(errno));
  return absolute;
}
