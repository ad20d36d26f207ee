/* Every output of the command, when it cannot be written. refuse() checks that all files stay as they were. */
#include "subject.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ENGINE " --engine reference"
#define RUN "ingot run line.lua --input many.npy" ENGINE
#define TRAIN "ingot train" LINE_DATA ENGINE
#define WIDE "ingot train wide.lua --input x.npy --target y.npy" ENGINE

/* 512 bytes: room for the message, which is captured in a file. */
#define LIMITED "ulimit -f 1; "

static void write_large_subjects(void) {
  static const float rows[4096];
  write_npy("many.npy", "<f4", "(4096, 1)", rows, sizeof rows);
  write_text("wide.lua", "local nn = require 'ingot.nn'\n"
                         "return nn.model { batch = 2, input = nn.float { 1 }, loss = nn.mse(),\n"
                         "  optimizer = nn.sgd { lr = 0.01 }, net = nn.sequential { nn.linear(99), nn.linear(1) } }\n");
}

/* The end of a pipe whose reader has gone, as descriptor 9. */
static void open_broken_pipe(void) {
  int ends[2];
  assert_int_equal(pipe(ends) || dup2(ends[1], 9) != 9 || close(ends[0]) || close(ends[1]), 0);
}

/* As refuse(), but progress may come before the error, and a file that is put back may have been renamed. */
static void assert_fails(const char *words, const char *line) {
  const char *const list = "find . \"$TMPDIR\" -type f -exec cksum {} + -o -print | sort";
  const char *before = succeed("%s", list);
  Outcome outcome = shell("%s", line);
  const char *found = strstr(outcome.errors, words);
  if (outcome.status != 1 || !found || count_lines(found) != 1)
    fail_msg("`%s` exited with %d and said: %s", line, outcome.status, outcome.errors);
  assert_string_equal(succeed("%s", list), before);
}

static void every_command_reports_a_standard_output_that_fails(void **state) {
  (void)state;
  write_large_subjects();
  open_broken_pipe();
  succeed(TRAIN " --save w && ingot build line.lua && head -c 512 /dev/zero >full");
  const char *const commands[] = {"ingot --version",
                                  "ingot train --help",
                                  "ingot check line.lua",
                                  "ingot build line.lua",
                                  RUN,
                                  TRAIN,
                                  "ingot eval" LINE_DATA ENGINE " --weights w",
                                  "ingot eval" LINE_DATA ENGINE " --weights w --json"};
  const char *const ways[][3] = {{"", ">/dev/full", "No space left on device"},
                                 {"", ">&9", "Broken pipe"},
                                 {"", ">&-", "Bad file descriptor"},
                                 {LIMITED, ">>full", "File too large"}};
  for (int i = 0; i < COUNT_OF(commands); i++)
    for (int way = 0; way < COUNT_OF(ways); way++) {
      char line[256], words[80];
      snprintf(line, sizeof line, "%s%s %s", ways[way][0], commands[i], ways[way][1]);
      snprintf(words, sizeof words, "standard output: cannot write: %s", ways[way][2]);
      assert_fails(words, line);
    }
  close(9);
}

static void a_device_or_pipe_that_fails_is_named(void **state) {
  (void)state;
  write_large_subjects();
  open_broken_pipe();
  succeed("ln -s /dev/full full.npy && ln -s /dev/full full.csv && ln -s /dev/stdout out.npy");
  refuse(1, "full.npy: cannot write: No space left on device", RUN " --output full.npy");
  refuse(1, "full.csv: cannot write: No space left on device", RUN " --output full.csv");
  refuse(1, "out.npy: cannot write: Broken pipe", RUN " --output out.npy >&9");
  refuse(1, "/dev/full: cannot write: No space left on device", "ingot build line.lua --depfile /dev/full");
  refuse(1, "/dev/full: cannot write: it is not a regular file", TRAIN " --save /dev/full");
  refuse(1, "/dev/full: cannot write: it is not a regular file", TRAIN " --checkpoint /dev/full");
  assert_fails("/dev/full: cannot write: No space left on device", TRAIN " --log /dev/full");
  assert_fails("/dev/full: cannot write: No space left on device", TRAIN " --plot /dev/full");
  assert_fails("/dev/stdout: cannot write: Broken pipe", TRAIN " --log /dev/stdout >&9");
  assert_fails("/dev/stdout: cannot write: Broken pipe", TRAIN " --plot /dev/stdout >&9");
  close(9);
}

static void a_file_that_outgrows_the_limit_leaves_the_earlier_one(void **state) {
  (void)state;
  write_large_subjects();
  for (int earlier = 0; earlier < 2; earlier++) {
    if (earlier)
      succeed("mkdir out && for file in o.npy o.csv o.svg o out/line.h out/line.c; "
              "do echo '/* The old one. Ingot 1.0.0 wrote this. */' >$file; done");
    refuse(1, "o.npy: cannot write: File too large", LIMITED RUN " --output o.npy");
    refuse(1, "o.csv: cannot write: File too large", LIMITED RUN " --output o.csv");
    refuse(1, "out/line.h: cannot write: File too large",
           LIMITED "ingot build line.lua -o out --depfile o --overwrite");
    refuse(1, "cannot write: File too large", "ulimit -f 24; ingot build line.lua -o out --save o --overwrite");
    assert_fails("o: cannot write: File too large", LIMITED WIDE " --save o --overwrite");
    assert_fails("o: cannot write: File too large", LIMITED WIDE " --checkpoint o --overwrite");
    assert_fails("o: cannot write: File too large", LIMITED TRAIN " --steps 50 --log o --overwrite");
    assert_fails("o.svg: cannot write: File too large", LIMITED TRAIN " --plot o.svg --overwrite");
  }
}

/* A library takes the place of fsync, the last step before a file gets its name. */
#define WITH_SYNC "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/sync.so "

static void replace_sync(const char *body) {
  succeed("printf '#include <errno.h>\\n#include <signal.h>\\nint fsync(int file) { %s }' | "
          "cc -shared -fPIC -x c - -o sync.so",
          body);
}

static void a_disk_that_fails_at_the_last_moment_leaves_the_earlier_file(void **state) {
  (void)state;
  write_large_subjects();
  replace_sync("errno = EIO; return -1;");
  succeed("echo old >o.npy");
  refuse(1, "o.npy: cannot write: Input/output error", WITH_SYNC RUN " --output o.npy");
  refuse(1, "out/line.h: cannot write: Input/output error", WITH_SYNC "ingot build line.lua -o out");
  assert_fails("o.npy: cannot write: Input/output error", WITH_SYNC TRAIN " --save o.npy --overwrite");
}

static void a_signal_waits_for_a_save_to_end(void **state) {
  (void)state;
  replace_sync("return raise(SIGTERM);");
  assert_int_equal(shell(WITH_SYNC TRAIN " --save w; exit $?").status, 143);
  assert_string_equal(succeed(TRAIN " --save expected >/dev/null && cmp expected w && find . -name '*.tmp'"), "");
}

static void an_unwritable_path_is_refused_before_training(void **state) {
  (void)state;
  succeed("mkdir locked && echo old >kept && chmod a-w locked kept");
  const char *user = unprivileged(), *const options[] = {"--save", "--checkpoint", "--log", "--plot"};
  for (int i = 0; i < COUNT_OF(options); i++) {
    const char *const endless = TRAIN " --steps 2000000000";
    refuse(1, "locked/f: cannot write: Permission denied", "%s%s %s locked/f", user, endless, options[i]);
    refuse(1, "kept: cannot write: Permission denied", "%s%s %s kept", user, endless, options[i]);
    refuse(1, "absent/f: cannot write: No such file", "%s%s %s absent/f", user, endless, options[i]);
  }
}

/* The input is a pipe, which the command opens only after it has checked its outputs. */
static const char *train_while_the_folder_goes(const char *start, const char *options) {
  Outcome outcome = shell("mkdir gone && mkfifo late.npy && { (rmdir gone && cat x.npy) >late.npy & }\n"
                          "%s ingot train line.lua --input late.npy --target y.npy" ENGINE " %s\n"
                          "status=$?; rm late.npy; exit $status",
                          start, options);
  assert_int_equal(outcome.status, 1);
  assert_contains(outcome.errors, "gone/f: cannot write: No such file or directory; it is saved as ");
  return outcome.errors;
}

static void weights_that_cannot_be_saved_are_rescued(void **state) {
  (void)state;
  succeed(TRAIN " --steps 6 --save expected");
  assert_contains(train_while_the_folder_goes("", "--steps 6 --save gone/f"), "/temporary/line-rescued-");
  succeed("cmp expected \"$TMPDIR\"/line-rescued-*.safetensors && rm \"$TMPDIR\"/*");
  assert_contains(train_while_the_folder_goes("TMPDIR=$TOP/absent", "--steps 6 --save gone/f"), "./line-rescued-");
  succeed("cmp expected line-rescued-*.safetensors");

  train_while_the_folder_goes("", "--steps 6 --checkpoint gone/f --checkpoint-every 2");
  assert_contains(succeed(TRAIN " --steps 6 --checkpoint \"$TMPDIR\"/line-* --resume --save resumed"), "4 steps");
  succeed("cmp expected resumed");
}

static void a_run_outlives_its_log_its_plot_and_its_terminal(void **state) {
  (void)state;
  open_broken_pipe();
  succeed(TRAIN " --steps 6 --save expected");
  const char *const troubles[] = {"--log /dev/full", "--plot /dev/full", ">&9 2>&9", "--log log >&- 2>&-"};
  for (int i = 0; i < COUNT_OF(troubles); i++) {
    assert_int_equal(shell(TRAIN " --steps 6 --save w %s", troubles[i]).status, 1);
    succeed("cmp expected w && rm w");
  }
  assert_string_equal(succeed("cut -c 1-7 log | uniq -c | tr -d ' '"), "6{\"step\"\n");
  close(9);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      PRIVATE_TEST(every_command_reports_a_standard_output_that_fails),
      PRIVATE_TEST(a_device_or_pipe_that_fails_is_named),
      PRIVATE_TEST(a_file_that_outgrows_the_limit_leaves_the_earlier_one),
      PRIVATE_TEST(a_disk_that_fails_at_the_last_moment_leaves_the_earlier_file),
      PRIVATE_TEST(a_signal_waits_for_a_save_to_end),
      PRIVATE_TEST(an_unwritable_path_is_refused_before_training),
      PRIVATE_TEST(weights_that_cannot_be_saved_are_rescued),
      PRIVATE_TEST(a_run_outlives_its_log_its_plot_and_its_terminal),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
