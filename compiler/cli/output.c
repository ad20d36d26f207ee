/* Output files, on the runtime's drafts, and their removal after a failure or a signal. */
#include "cli/output.h"

#include "base/path.h"
#include "cli/recordings.h"
#include "data/image.h"
#include "ingot_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
  OUTPUT_CLOSED,
  OUTPUT_DIRECT,
  OUTPUT_DRAFT,
  OUTPUT_LIVE /* the draft is at its destination, and any former file is at its temporary name */
} OutputState;

struct Output {
  ingot_draft draft;
  volatile OutputState state;
  bool replaces, postpones_failure;
  Output *next;
};

static const int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

static Output *volatile outputs; /* for the signal handler */

static void remove_temporaries(int number) {
  for (const Output *output = outputs; output; output = output->next)
    if (output->state == OUTPUT_DRAFT || output->state == OUTPUT_LIVE) unlink(output->draft.temporary);
  signal(number, SIG_DFL);
  raise(number);
}

static void handle_signals(void) {
  for (int i = 0; i < COUNT_OF(ENDING_SIGNALS); i++) {
    struct sigaction before;
    if (!sigaction(ENDING_SIGNALS[i], NULL, &before) && before.sa_handler == SIG_DFL)
      sigaction(ENDING_SIGNALS[i], &(struct sigaction){.sa_handler = remove_temporaries}, NULL);
  }
}

/* Outputs are released in the reverse of the order in which they were opened. */
static void release(void *resource) {
  Output *output = resource;
  ingot_draft *draft = &output->draft;
  if (output->state == OUTPUT_LIVE && output->replaces) rename(draft->temporary, draft->destination);
  if (output->state == OUTPUT_LIVE && !output->replaces) remove(draft->destination);
  if (output->state == OUTPUT_DRAFT)
    ingot_draft_discard(draft);
  else if (output->state != OUTPUT_CLOSED)
    close(draft->descriptor);
  outputs = output->next;
}

static _Noreturn void fail_writing(Job *job, const char *path, int number) {
  ingot_fail(job->context, "%s: cannot write: %s", path, strerror(number));
}

/* A closed standard descriptor would be given to the next file that is opened, which would then get what is printed. A
 * folder takes its place, since nothing can be written to one. */
void ingot_prepare_outputs(void) {
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (fcntl(descriptor, F_GETFD) < 0 && open("/", O_RDONLY) < 0) return;
}

void ingot_print(Job *job, const void *bytes, size_t size) {
  if (fwrite(bytes, 1, size, stdout) < size || ferror(stdout)) fail_writing(job, "standard output", errno);
}

void ingot_flush_printed(Job *job) {
  if (fflush(stdout) || ferror(stdout)) fail_writing(job, "standard output", errno);
}

ingot_status ingot_save_sections(Job *job, const char *path, const ingot_section *sections, int count, bool merges,
                                 const ingot_metadata *metadata, int metadata_count) {
  sigset_t held, before;
  sigemptyset(&held);
  for (int i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
    sigaddset(&held, ENDING_SIGNALS[i]);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  const ingot_load_options *load = &job->description->load;
  ingot_status status = merges ? ingot_save_merged_file(path, sections, load->adapters, load->adapter_count, metadata,
                                                        metadata_count, &job->error)
                               : ingot_save_file(path, sections, count, metadata, metadata_count, &job->error);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

/* The descriptor of standard output or error if the path names it, as /dev/stdout does; else -1. */
static int standard_stream(const char *path) {
  struct stat named, opened;
  if (stat(path, &named)) return -1;
  for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (!fstat(descriptor, &opened) && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino)
      return descriptor;
  return -1;
}

bool ingot_is_stream(const char *path) {
  struct stat status;
  return !stat(path, &status) && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode) || standard_stream(path) >= 0);
}

static bool same_inode(const char *a, const char *b) {
  struct stat first, second;
  return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *folder_of(Job *job, const char *path) {
  return ingot_format(job->context, "%s.", ingot_folder_of(job->context, path));
}

bool ingot_same_file(Job *job, const char *a, const char *b) {
  if (ingot_is_stream(a)) return false;
  return same_inode(a, b) ||
         (!strcmp(ingot_file_name(a), ingot_file_name(b)) && same_inode(folder_of(job, a), folder_of(job, b)));
}

/* Whether the path names an image or a recording that exists somewhere under the folder. */
static bool is_row_of(const char *folder, const char *path) {
  char above[PATH_MAX];
  if (!(ingot_is_named_as_image(path) || ingot_is_named_as_sound(path)) || !realpath(path, above)) return false;
  for (char *slash; (slash = strrchr(above, '/'));) {
    *slash = 0;
    if (same_inode(above, folder)) return true;
  }
  return false;
}

/* Whether FILE, FILE:PART or FOLDER reads this file. */
static bool names_file(const char *value, const char *path) {
  char file[INGOT_PATH_BYTES];
  const char *colon = strrchr(value, ':');
  snprintf(file, sizeof file, "%.*s", colon ? (int)(colon - value) : 0, value);
  return same_inode(path, value) || same_inode(path, file) || is_row_of(value, path);
}

static bool is_among(const char *path, const char *const *values, int count) {
  for (int i = 0; i < count; i++) {
    const char *after_key = strchr(values[i], '=');
    if (names_file(values[i], path) || (after_key && names_file(after_key + 1, path))) return true;
  }
  return false;
}

void ingot_check_writable(Job *job, const char *path, bool holds_weights) {
  const Options *options = &job->options;
  if (!holds_weights && ingot_is_stream(path)) return;
  if (is_among(path, job->description->dependencies.items, job->description->dependencies.count) ||
      is_among(path, options->inputs.items, options->inputs.count) ||
      is_among(path, options->targets.items, options->targets.count) ||
      is_among(path, options->validation_inputs.items, options->validation_inputs.count) ||
      is_among(path, options->validation_targets.items, options->validation_targets.count) ||
      (!holds_weights && options->weights && same_inode(path, options->weights)))
    ingot_fail(job->context, "%s: cannot write: the command also reads this file; choose another name", path);
  ingot_draft draft;
  ingot_job_require(job, ingot_draft_open(&draft, path, &job->error) == INGOT_OK);
  ingot_draft_discard(&draft);
}

static ingot_status note_trainer(void *found, const ingot_entry *entry) {
  *(bool *)found |= !strcmp(entry->name, INGOT_TRAINER_PREFIX "seed");
  return INGOT_OK;
}

void ingot_check_replaceable(Job *job, const char *path, bool is_checkpoint) {
  struct stat status;
  if (job->options.overwrite || stat(path, &status) || !status.st_size) return;
  bool has_trainer = false;
  ingot_header_pass pass = {.visit = note_trainer, .argument = &has_trainer};
  ingot_source source;
  ingot_job_require(job, ingot_source_open(&source, path, &job->error) == INGOT_OK);
  bool is_ingots = ingot_read_header(&source, &pass, NULL) == INGOT_OK && pass.from_ingot;
  ingot_source_close(&source);
  if (is_ingots && has_trainer && is_checkpoint)
    ingot_fail(job->context, "%s: the checkpoint exists; add --resume to go on from it, or --overwrite to replace it",
               path);
  if (!is_ingots || has_trainer || is_checkpoint)
    ingot_fail(job->context, "%s: %s; choose another name, or add --overwrite to replace it", path,
               !is_ingots    ? "Ingot did not write this file"
               : has_trainer ? "it is a checkpoint"
                             : "it holds weights");
}

void ingot_check_replaceable_text(Job *job, const char *path, const char *pattern) {
  struct stat status;
  if (job->options.overwrite || ingot_is_stream(path) || stat(path, &status) || !status.st_size) return;
  char line[2 * INGOT_PATH_BYTES];
  FILE *file = fopen(path, "re");
  if (!file) ingot_fail(job->context, "%s: cannot read: %s", path, strerror(errno));
  bool is_ingots = fgets(line, sizeof line, file) && ingot_text_matches(pattern, line);
  fclose(file);
  if (!is_ingots)
    ingot_fail(job->context, "%s: it holds something else; choose another name, or add --overwrite to replace it",
               path);
}

Output *ingot_output_open(Job *job, const char *path) {
  Output *output = NEW(job->context, Output, 1);
  output->next = outputs;
  ingot_job_defer(job, release, output);
  outputs = output;
  handle_signals();
  if (ingot_is_stream(path)) {
    output->draft.path = path;
    int standard = standard_stream(path);
    output->draft.descriptor = standard >= 0 ? dup(standard) : open(path, O_WRONLY | O_CLOEXEC);
    if (output->draft.descriptor < 0) fail_writing(job, path, errno);
    output->state = OUTPUT_DIRECT;
  } else {
    ingot_job_require(job, ingot_draft_open(&output->draft, path, &job->error) == INGOT_OK);
    output->state = OUTPUT_DRAFT;
  }
  return output;
}

Output *ingot_output_open_live(Job *job, const char *path) {
  Output *output = ingot_output_open(job, path);
  if (output->state == OUTPUT_DIRECT) return output;
  ingot_draft *draft = &output->draft;
  output->replaces = !rename(draft->destination, draft->temporary);
  if (!output->replaces && errno != ENOENT) fail_writing(job, path, errno);
  output->state = OUTPUT_LIVE;
  if (!output->replaces) remove(draft->temporary);
  close(draft->descriptor);
  draft->descriptor = open(draft->destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (draft->descriptor < 0) fail_writing(job, path, errno);
  return output;
}

void ingot_output_postpone_failure(Output *output) {
  output->postpones_failure = true;
}

void ingot_output_write(Job *job, Output *output, const void *bytes, size_t size) {
  ingot_draft_write(&output->draft, bytes, size);
  if (output->draft.failure && !output->postpones_failure) fail_writing(job, output->draft.path, output->draft.failure);
}

void ingot_output_keep(Output *output) {
  if (output->state != OUTPUT_LIVE || output->draft.failure) return;
  if (output->replaces) remove(output->draft.temporary);
  output->state = OUTPUT_DIRECT;
}

void ingot_output_commit(Job *job, Output *output) {
  ingot_draft *draft = &output->draft;
  if (draft->failure) fail_writing(job, draft->path, draft->failure);
  ingot_output_keep(output);
  bool is_draft = output->state == OUTPUT_DRAFT;
  bool done = is_draft ? ingot_draft_commit(draft, &job->error) == INGOT_OK : !close(draft->descriptor);
  output->state = OUTPUT_CLOSED;
  if (!done && !is_draft) fail_writing(job, draft->path, errno);
  ingot_job_require(job, done);
}
