/* The command, short of memory or threads. It must give what it would have given, or exit with 1, say why, leave no
 * file unfinished and free what it took. FAILURE_POINTS sets how many failures of each kind are tried. */
#include "failing.h"
#include "subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRAIN "train line.lua --input rows.csv --target y --validation-split 0.4 --threads 2 --log out/log"

/* Each file in out/, on a line of its own. */
#define LIST_FILES "find out -type f -exec cksum {} + | sort"

typedef struct {
  const char *arguments;
  const char *before, *after, *output; /* the files before and after a run that nothing troubles, and what it prints */
} Trial;

/* Every run starts from a copy of first/. */
static Outcome attempt(const char *start, const char *arguments) {
  return shell("rm -rf out && cp -r first out && (%s %s)", start, arguments);
}

static Trial prepare(const char *arguments) {
  write_text("rows.csv", "x,y\n1,0\n2,1\n3,2\n4,3\n5,4\n");
  succeed("rm -rf out && mkdir out && ingot " TRAIN
          " --steps 2 --checkpoint out/c --save out/w && echo old >out/y.csv && "
          "rm -rf first && cp -r out first");
  Trial trial = {arguments, succeed(LIST_FILES), NULL, NULL};
  Outcome outcome = attempt("FAIL='0 0 0' FAIL_REPORT=report failing_ingot", arguments);
  if (outcome.status) fail_msg("%s", outcome.errors);
  trial.after = succeed(LIST_FILES);
  trial.output = strncmp(arguments, "train", 5) ? outcome.output : NULL; /* that states its time */
  return trial;
}

/* A log that a checkpoint has made final may be shorter than the whole. */
static bool is_old_or_new(const Trial *trial, const char *files) {
  for (const char *next = files; *next; next += strcspn(next, "\n") + 1) {
    char line[256];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(next, "\n") + 1, next);
    if (!strstr(trial->before, line) && !strstr(trial->after, line) && !strstr(line, "out/log")) return false;
  }
  return count_lines(files) >= count_lines(trial->before);
}

/* Returns whether the run failed. */
static bool judge(const Trial *trial, const char *start, Outcome outcome) {
  const char *files = succeed(LIST_FILES);
  bool right = outcome.status
                   ? outcome.status == 1 && (strstr(outcome.errors, "memory") || strstr(outcome.errors, "threads")) &&
                         !strstr(outcome.errors, "tcc") && !strstr(outcome.errors, "Sanitizer") &&
                         is_old_or_new(trial, files)
                   : !strcmp(files, trial->after) && (!trial->output || !strcmp(outcome.output, trial->output));
  if (!right)
    fail_msg("`%s %s` exited with %d, said \"%s%s\" and left:\n%s", start, trial->arguments, outcome.status,
             outcome.output, outcome.errors, files);
  return outcome.status != 0;
}

/* The calls of each kind, then the blocks held at the exit. */
static void read_report(long numbers[CALL_KINDS + 1]) {
  char *text = (char *)read_text("report");
  for (int i = 0; i <= CALL_KINDS; i++)
    numbers[i] = strtol(text, &text, 10);
}

static void sweep(const char *arguments) {
  Trial trial = prepare(arguments);
  long totals[CALL_KINDS + 1], report[CALL_KINDS + 1], failed = 0;
  read_report(totals);
  for (CallKind kind = 0; kind < CALL_KINDS; kind++)
    for (long points = ingot_min(totals[kind], setting("FAILURE_POINTS", 4)), i = 0; i < 2 * points; i++) {
      char start[128];
      snprintf(start, sizeof start, "FAIL='%d %ld %ld' FAIL_REPORT=report failing_ingot", kind,
               spread(i / 2, points, totals[kind]), i % 2 ? FOR_GOOD : 1 + (kind == CALL_REALLOC));
      failed += judge(&trial, start, attempt(start, arguments));
      read_report(report);
      if (report[CALL_KINDS] > totals[CALL_KINDS]) fail_msg("`%s %s` leaks", start, arguments);
    }
  print_message("%ld runs failed\n", failed);
  assert_true(failed > 0);
}

static void check_survives_failed_allocations(void **state) {
  (void)state;
  sweep("check line.lua");
}

static void build_survives_failed_allocations(void **state) {
  (void)state;
  sweep("build line.lua -o out/new/folder --weights out/w --embed --depfile out/d --save out/saved");
}

static void train_survives_failed_allocations(void **state) {
  (void)state;
  sweep(TRAIN " --steps 5 --checkpoint out/c --resume --save out/w --plot out/p.svg");
}

static void run_survives_failed_allocations(void **state) {
  (void)state;
  sweep("run line.lua --weights out/w --input rows.csv --output out/y.csv");
}

static void eval_survives_failed_allocations(void **state) {
  (void)state;
  sweep("eval" LINE_DATA " --weights out/w --json");
}

static void a_thread_that_cannot_start_is_an_error(void **state) {
  (void)state;
  refuse(1, "cannot start 5 threads; ask for fewer with --threads",
         "FAIL='%d 3 1' failing_ingot run line.lua --seed 0 --input x.npy --threads 5 --output out.npy", CALL_THREAD);
}

/* From the least address space in which the command starts at all, up to the first in which it succeeds. */
static void every_limit_on_address_space_gives_an_error_or_the_result(void **state) {
  (void)state;
#ifdef SANITIZED
  skip(); /* a sanitizer reserves terabytes */
#endif
  long least = 0, step = setting("FAILURE_STEP_KIB", 1024);
  for (long part = 1 << 18; part >= 64; part /= 2)
    if (shell("ulimit -v %ld; ingot --version", least + part).status) least += part;
  const char *const commands[] = {"check line.lua", "build line.lua -o out/new",
                                  "run line.lua --weights out/w --input rows.csv --output out/y.csv --threads 1",
                                  TRAIN " --steps 5 --checkpoint out/c --resume --save out/w"};
  for (int i = 0; i < COUNT_OF(commands); i++) {
    Trial trial = prepare(commands[i]);
    for (long limit = least + 128;; limit += step) {
      char start[64];
      snprintf(start, sizeof start, "ulimit -v %ld; ingot", limit);
      if (!judge(&trial, start, attempt(start, commands[i]))) break;
      assert_true(limit < least + (1 << 20));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      PRIVATE_TEST(check_survives_failed_allocations),
      PRIVATE_TEST(build_survives_failed_allocations),
      PRIVATE_TEST(train_survives_failed_allocations),
      PRIVATE_TEST(run_survives_failed_allocations),
      PRIVATE_TEST(eval_survives_failed_allocations),
      PRIVATE_TEST(a_thread_that_cannot_start_is_an_error),
      PRIVATE_TEST(every_limit_on_address_space_gives_an_error_or_the_result),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
