/* Output files, on the runtime's drafts, and their removal after a failure or a signal. */
#include "data/output.h"

#include "base/path.h"
#include "ingot_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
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

static _Noreturn void fail_writing(Context *context, const char *path, int number) {
  ingot_fail(context, "%s: cannot write: %s", path, strerror(number));
}

/* A closed standard descriptor would be given to the next file that is opened, which would then get what is printed. A
 * folder takes its place, since nothing can be written to one. */
void ingot_prepare_outputs(void) {
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (fcntl(descriptor, F_GETFD) < 0 && open("/", O_RDONLY) < 0) return;
}

void ingot_print(Context *context, const void *bytes, size_t size) {
  if (fwrite(bytes, 1, size, stdout) < size || ferror(stdout)) fail_writing(context, "standard output", errno);
}

void ingot_flush_printed(Context *context) {
  if (fflush(stdout) || ferror(stdout)) fail_writing(context, "standard output", errno);
}

ingot_status ingot_save_sections(const char *path, const ingot_section *sections, int count,
                                 const ingot_save_options *options, ingot_error *error) {
  sigset_t held, before;
  sigemptyset(&held);
  for (int i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
    sigaddset(&held, ENDING_SIGNALS[i]);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  ingot_status status = ingot_save_as(path, sections, count, options, error);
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

bool ingot_same_inode(const char *a, const char *b) {
  struct stat first, second;
  return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *folder_of(Context *context, const char *path) {
  return ingot_format(context, "%s.", ingot_folder_of(context, path));
}

bool ingot_same_file(Context *context, const char *a, const char *b) {
  if (ingot_is_stream(a)) return false;
  return ingot_same_inode(a, b) || (!strcmp(ingot_file_name(a), ingot_file_name(b)) &&
                                    ingot_same_inode(folder_of(context, a), folder_of(context, b)));
}

Output *ingot_output_open(Context *context, const char *path) {
  Output *output = NEW(context, Output, 1);
  output->next = outputs;
  ingot_defer(context, release, output);
  outputs = output;
  handle_signals();
  if (ingot_is_stream(path)) {
    output->draft.path = path;
    int standard = standard_stream(path);
    output->draft.descriptor = standard >= 0 ? dup(standard) : open(path, O_WRONLY | O_CLOEXEC);
    if (output->draft.descriptor < 0) fail_writing(context, path, errno);
    output->state = OUTPUT_DIRECT;
  } else {
    ingot_require(context, ingot_draft_open(&output->draft, path, &context->error) == INGOT_OK);
    output->state = OUTPUT_DRAFT;
  }
  return output;
}

Output *ingot_output_open_live(Context *context, const char *path) {
  Output *output = ingot_output_open(context, path);
  if (output->state == OUTPUT_DIRECT) return output;
  ingot_draft *draft = &output->draft;
  output->replaces = !rename(draft->destination, draft->temporary);
  if (!output->replaces && errno != ENOENT) fail_writing(context, path, errno);
  output->state = OUTPUT_LIVE;
  if (!output->replaces) remove(draft->temporary);
  close(draft->descriptor);
  draft->descriptor = open(draft->destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (draft->descriptor < 0) fail_writing(context, path, errno);
  return output;
}

void ingot_output_postpone_failure(Output *output) {
  output->postpones_failure = true;
}

void ingot_output_write(Context *context, Output *output, const void *bytes, size_t size) {
  ingot_draft_write(&output->draft, bytes, size);
  if (output->draft.failure && !output->postpones_failure)
    fail_writing(context, output->draft.path, output->draft.failure);
}

void ingot_output_keep(Output *output) {
  if (output->state != OUTPUT_LIVE || output->draft.failure) return;
  if (output->replaces) remove(output->draft.temporary);
  output->state = OUTPUT_DIRECT;
}

void ingot_output_commit(Context *context, Output *output) {
  ingot_draft *draft = &output->draft;
  if (draft->failure) fail_writing(context, draft->path, draft->failure);
  ingot_output_keep(output);
  bool is_draft = output->state == OUTPUT_DRAFT;
  bool done = is_draft ? ingot_draft_commit(draft, &context->error) == INGOT_OK : !close(draft->descriptor);
  output->state = OUTPUT_CLOSED;
  if (!done && !is_draft) fail_writing(context, draft->path, errno);
  ingot_require(context, done);
}
