/* `ingot build`: writes the generated C. A file that would not change is left alone, so that nothing is rebuilt. */
#include "base/path.h"
#include "base/text.h"
#include "cli/files.h"
#include "ingot_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void remove_if_empty(void *made) {
  const char *folder = *(const char **)made;
  if (folder) remove(folder);
}

/* The folders that are made go again if the command fails, which leaves them empty. */
static void make_folders(Job *job, const char *path) {
  for (size_t end = 1; end <= strlen(path); end++) {
    if (path[end] && path[end] != '/') continue;
    char *folder = ingot_format(job->context, "%.*s", (int)end, path);
    struct stat status;
    const char **made = NEW(job->context, const char *, 1);
    ingot_defer(job->context, remove_if_empty, (void *)made);
    if (!mkdir(folder, 0777))
      *made = folder;
    else if (errno != EEXIST || stat(folder, &status) || !S_ISDIR(status.st_mode))
      ingot_fail(job->context, "%s: cannot make the folder: %s", folder, strerror(errno));
  }
}

static bool is_current(Job *job, const char *path, const SourceFile *source) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || (size_t)status.st_size != source->size) return false;
  char *text = NEW(job->context, char, source->size);
  FILE *file = fopen(path, "rb");
  if (!file) return false;
  bool same = fread(text, 1, source->size, file) == source->size && !memcmp(text, source->text, source->size);
  fclose(file);
  return same;
}

/* The first line tells: a model's files say there that Ingot wrote them, and the runtime's open with the same comment
 * in every release. */
static bool is_ingots_own(Job *job, const char *path, const char *text) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size) return true;
  char line[1024] = "";
  FILE *file = fopen(path, "rb");
  if (!file) ingot_fail(job->context, "%s: cannot read: %s", path, strerror(errno));
  size_t length = fgets(line, sizeof line, file) ? strcspn(line, "\r\n") : 0;
  fclose(file);
  bool opens_alike = text && length == strcspn(text, "\n") && !strncmp(line, text, length);
  return opens_alike || ingot_text_matches("/* The * Ingot * wrote this*", line);
}

/* Spells a path as Make and Ninja read it. They have no common spelling for some characters, and Make would run what
 * follows a semicolon. */
static void append_path(Job *job, Text *rule, const char *path) {
  for (const char *character = path; *character; character++) {
    if ((unsigned char)*character < ' ' || strchr(";|\\", *character))
      ingot_fail(job->context, "%s: a depfile cannot name a file with a control character, ';', '|' or '\\'", path);
    ingot_append(rule, "%s%c", *character == '$' ? "$" : strchr(" #:", *character) ? "\\" : "", *character);
  }
}

/* At the start of a line Make would take some names for an assignment, a pattern or a special target like .IGNORE. */
static bool can_start_a_line(const char *path) {
  return !strpbrk(path, "=%") && *ingot_file_name(path) != '.';
}

/* Each dependency has an empty rule too, so that Make carries on when one has been removed. */
static Output *write_depfile(Job *job, const char *target) {
  NameList paths = {0};
  for (int i = 0; i < job->description->dependencies.count; i++)
    PUSH(job->context, paths, job->description->dependencies.items[i]);
  if (job->options.weights) PUSH(job->context, paths, job->model->options.weights);
  Text rules = {.context = job->context};
  append_path(job, &rules, target);
  ingot_append(&rules, ":");
  for (int i = 0; i < paths.count; i++) {
    ingot_append(&rules, " ");
    append_path(job, &rules, paths.items[i]);
  }
  ingot_append(&rules, "\n");
  for (int i = 1; i < paths.count; i++) {
    if (!can_start_a_line(paths.items[i])) continue;
    append_path(job, &rules, paths.items[i]);
    ingot_append(&rules, ":\n");
  }
  ingot_check_replaceable_text(job, job->options.depfile, "*.c: *");
  Output *output = ingot_output_open(job->context, job->options.depfile);
  ingot_output_write(job->context, output, rules.bytes, rules.size);
  return output;
}

void ingot_command_build(Job *job) {
  ingot_job_open(job);
  if (job->options.embed || job->options.embed_frozen) ingot_job_require_weights(job);
  const char *save = job->options.save;
  if (save && job->model->options.script.freezes_all)
    ingot_misuse(job->context, "quantized weights are compiled in, which leaves nothing to --save");
  if (save) ingot_check_writable(job, save, true);
  Saved saved = ingot_starting_weights(job);
  if (save) ingot_check_replaceable(job, save, saved);
  ingot_section weights = job->options.embed || save ? ingot_full_weights(job->model) : (ingot_section){0};
  ingot_job_report_misfit(job);
  Generated generated = ingot_job_generate(job, job->options.embed ? &weights : NULL);

  const char *name = job->description->name;
  const char *folder = job->options.folder ? job->options.folder : ingot_format(job->context, "generated/%s", name);
  make_folders(job, folder);
  if (job->options.depfile) ingot_check_writable(job, job->options.depfile, false);
  LIST(Output *) changed = {0};
  for (int i = 0; i < generated.files.count; i++) {
    const SourceFile *source = &generated.files.items[i];
    const char *path = ingot_format(job->context, "%s/%s", folder, source->name);
    if (job->options.depfile && ingot_same_file(job->context, path, job->options.depfile))
      ingot_misuse(job->context, "--depfile names the generated file '%s'", path);
    if (is_current(job, path, source)) continue;
    if (!is_ingots_own(job, path, source->text))
      ingot_fail(job->context, "%s: Ingot did not write this file, so it is not replaced; choose another -o or --name",
                 path);
    Output *output = ingot_output_open(job->context, path);
    ingot_output_write(job->context, output, source->text, source->size);
    PUSH(job->context, changed, output);
  }
  Output *depfile =
      job->options.depfile ? write_depfile(job, ingot_format(job->context, "%s/%s.c", folder, name)) : NULL;
  Facts facts = ingot_script_facts(job->context, job->model->script);
  ingot_keep_names(job->context, &facts, job->description, job->model->options.weights);
  if (saved == SAVED_INITIAL_WEIGHTS) ingot_mark_initial(job->context, &facts);
  ingot_save_options options = ingot_save_options_of(&facts, &job->description->load);
  if (save) ingot_require_ok(job->context, ingot_save_sections(save, &weights, 1, &options, &job->context->error));
  if (depfile) ingot_output_commit(job->context, depfile);
  for (int i = 0; i < changed.count; i++)
    ingot_output_commit(job->context, changed.items[i]);
  for (int i = 0; i < generated.outdated.count; i++) {
    const char *path = ingot_format(job->context, "%s/%s", folder, generated.outdated.items[i]);
    if (is_ingots_own(job, path, NULL)) unlink(path);
  }
  printf("%s: %s for %s, %d of %d files changed\n", folder, name, generated.architecture, changed.count,
         generated.files.count);
}
