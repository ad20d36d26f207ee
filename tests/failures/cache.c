/* The native engine's cache. The compiler is a script that counts its runs, so a hit and a miss can be told apart. */
#include "subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RUN "ingot run line.lua --input x.npy --engine native --threads 1"
#define FOLDER "\"$XDG_CACHE_HOME\"/ingot/native"

/* The real compiler runs once for each source in this program: after that its library is copied. */
#define COMPILER                                                                                                       \
  "#!/bin/sh\n"                                                                                                        \
  "echo >>\"$TOP/compiles\"\n"                                                                                         \
  "eval \"$BEFORE_COMPILING\"\n"                                                                                       \
  "for word; do case $word in *.c) source=$word ;; *.so) library=$word ;; esac; done\n"                                \
  "made=$MADE/$(cksum <\"$source\" | tr ' ' -)\n"                                                                      \
  "test -f \"$made\" && exec cp \"$made\" \"$library\"\n"                                                              \
  "cc \"$@\" -O0 && cp \"$library\" \"$made.$$\" && mv \"$made.$$\" \"$made\"\n"

static int enter(void **state) {
  if (enter_private_folder(state)) return -1;
  write_text("counting-cc", COMPILER);
  succeed("chmod +x counting-cc && : >\"$TOP/compiles\"");
  return setenv("CC", "./counting-cc", 1) || setenv("INGOT_ARCH", "portable", 1);
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, enter, leave_private_folder)

static int count(const char *line) {
  return count_lines(succeed("%s", line));
}

/* Runs the model, which must be right and leave no folder behind, and returns how often that took the compiler. */
static int compiles(const char *start) {
  succeed(": >\"$TOP/compiles\"");
  assert_string_equal(succeed("%s " RUN, start), LINE_OUTPUT);
  assert_string_equal(succeed("find \"$TOP\" -name '.ingot-compile-*' 2>/dev/null || true"), "");
  return count("cat \"$TOP/compiles\"");
}

static void assert_cached_anew(const char *start) {
  assert_int_equal(compiles(start), 1);
  assert_int_equal(compiles(start), 0);
}

static void assert_never_cached(const char *start) {
  assert_int_equal(compiles(start), 1);
  assert_int_equal(compiles(start), 1);
}

static void the_cache_is_private_whatever_the_umask(void **state) {
  (void)state;
  assert_cached_anew("umask 0; unset XDG_CACHE_HOME;");
  assert_string_equal(succeed("find \"$HOME/.cache\" -printf '%%y%%m '"), "d700 d700 d700 f700 ");
}

static void a_damaged_entry_is_replaced(void **state) {
  (void)state;
  succeed(RUN " -D gain=2 && mv " FOLDER "/*.so other");
  assert_cached_anew("");
  const char *const damages[] = {"truncate -s -1 $entry",
                                 "truncate -s 5000 $entry",
                                 ": >$entry",
                                 "printf '\\377' | dd of=$entry bs=1 seek=4200 conv=notrunc",
                                 "echo >>$entry",
                                 "cp other $entry",
                                 "chmod o+w $entry",
                                 "mv $entry moved && ln -s \"$PWD/moved\" $entry",
                                 "rm $entry && mkfifo $entry",
                                 "rm $entry && mkdir $entry && touch $entry/file"};
  for (int i = 0; i < COUNT_OF(damages); i++) {
    succeed("entry=$(echo " FOLDER "/*.so); %s", damages[i]);
    int at_first = compiles("");
    if (at_first != 1 || compiles("") != 0) fail_msg("after `%s`", damages[i]);
  }
}

/* Each folder holds a sound entry, which must not be used. */
static void a_folder_that_others_can_change_is_not_trusted(void **state) {
  (void)state;
  assert_cached_anew("");
  const char *const changes[][2] = {
      {"chmod g+w ingot/native", "chmod g-w ingot/native"},
      {"chmod o+w,+t ingot/native", "chmod o-w,-t ingot/native"},
      {"chmod o+w ingot", "chmod o-w ingot"},
      {"chmod o+w ..", "chmod o-w .."},
      {"mv ingot/native real && ln -s ../real ingot/native", "rm ingot/native && mv real ingot/native"},
      {"mv ingot real && ln -s real ingot", "rm ingot && mv real ingot"}};
  for (int i = 0; i < COUNT_OF(changes); i++) {
    succeed("cd \"$XDG_CACHE_HOME\" && %s", changes[i][0]);
    assert_never_cached("");
    succeed("cd \"$XDG_CACHE_HOME\" && %s", changes[i][1]);
    assert_int_equal(compiles(""), 0);
  }
  assert_int_equal(compiles("ln -s \"$XDG_CACHE_HOME\" link; XDG_CACHE_HOME=$PWD/link"), 0);
}

static void what_is_someone_elses_is_not_trusted(void **state) {
  (void)state;
  if (geteuid()) {
    print_message("only root can give a file away\n");
    skip();
  }
  assert_cached_anew("");
  succeed("chown 65534 " FOLDER "/*.so");
  assert_cached_anew("");
  const char *const folders[] = {"ingot/native", "ingot", "."};
  for (int i = 0; i < COUNT_OF(folders); i++) {
    succeed("chown 65534 \"$XDG_CACHE_HOME\"/%s", folders[i]);
    assert_never_cached("");
    succeed("chown 0 \"$XDG_CACHE_HOME\"/%s", folders[i]);
  }
  assert_never_cached("chgrp 65534 \"$TOP\"; chmod g+w \"$TOP\";");
  assert_never_cached("chmod g-w \"$TOP\"; chown 65534 \"$HOME\"; unset XDG_CACHE_HOME;");
  assert_string_equal(succeed("ls -A \"$HOME\""), "");
}

static void another_compiler_or_flag_compiles_again(void **state) {
  (void)state;
  assert_cached_anew("");
  succeed("cp -p counting-cc before && sed 's/-O0/-O1/' before >counting-cc && touch -r before counting-cc");
  assert_cached_anew("");
  assert_cached_anew("CC='./counting-cc -g'");
  assert_cached_anew("CPATH=$PWD");
  succeed("mkdir wrapper real && cp counting-cc wrapper/named-cc && cp counting-cc real/named-cc");
  assert_cached_anew("PATH=$PWD/wrapper:$PWD/real:$PATH CC=named-cc");
  succeed("echo >>real/named-cc");
  assert_cached_anew("PATH=$PWD/wrapper:$PWD/real:$PATH CC=named-cc");
}

static void another_processor_compiles_again(void **state) {
  (void)state;
#if defined(SANITIZED) || !defined(__x86_64__)
  skip(); /* qemu cannot give a sanitizer its address space */
#endif
  need_programs("qemu-x86_64");
  succeed("printf '#!/bin/sh\\nmodel=$1; shift 2; exec qemu-x86_64 -cpu $model \"$BUILD/ingot\" \"$@\"' >on && "
          "chmod +x on");
  assert_cached_anew("./on Nehalem");
  assert_int_equal(compiles("./on Westmere"), 1);
}

static void a_home_that_is_missing_or_read_only_will_do(void **state) {
  (void)state;
  assert_never_cached("env -u XDG_CACHE_HOME -u HOME");
  assert_never_cached("env -u XDG_CACHE_HOME HOME=$PWD/x.npy");
  assert_never_cached("XDG_CACHE_HOME=relative HOME=relative");
  const char *user = unprivileged();
  char start[256];
  snprintf(start, sizeof start, "unset XDG_CACHE_HOME; %s", user);
  succeed("chmod a-w \"$HOME\"");
  assert_never_cached(start);
  assert_never_cached(strcat(start, "env HOME=$HOME/missing"));
  assert_string_equal(succeed("ls -A \"$HOME\""), "");

  assert_cached_anew(user);
  succeed("chmod -R a-w \"$XDG_CACHE_HOME\"");
  assert_int_equal(compiles(user), 0);
  assert_string_equal(succeed("%s" RUN " -D gain=2", user), "6\n10\n14\n");
  succeed("chmod a-w \"$TMPDIR\"");
  refuse(1, "temporary: cannot make a folder to compile in: Permission denied", "%s" RUN " -D gain=2", user);
}

static void a_cache_that_is_full_or_forbids_code_will_do(void **state) {
  (void)state;
  need_mounts();
  write_text("mounted", "mount -t tmpfs -o mode=700,$1 none \"$2\" && shift 2 && exec \"$@\"");
  assert_int_equal(compiles("unshare -rm sh mounted noexec \"$XDG_CACHE_HOME\""), 1);
  assert_int_equal(compiles("unshare -rm sh mounted size=8k \"$XDG_CACHE_HOME\""), 1);
  refuse(1, "check CC and TMPDIR, or use --engine jit",
         "unset HOME XDG_CACHE_HOME; unshare -rm sh mounted noexec \"$TMPDIR\" " RUN);
}

static void the_least_recently_used_entries_go_beyond_256_mib(void **state) {
  (void)state;
  assert_cached_anew("");
  succeed("cd " FOLDER " && touch -d '9 days ago' *.so && for age in 1 2 3 4; do "
          "truncate -s 100M old$age && touch -d \"$age days ago\" old$age; done");
  assert_int_equal(compiles(""), 0);
  succeed(RUN " -D gain=2");
  assert_string_equal(succeed("cd " FOLDER " && ls old*"), "old1\nold2\n");
  assert_int_equal(count("ls " FOLDER "/*.so"), 2);
}

static void the_next_run_removes_what_a_killed_one_left(void **state) {
  (void)state;
  const char *const starts[] = {"", "env -u HOME -u XDG_CACHE_HOME"};
  for (int i = 0; i < COUNT_OF(starts); i++) {
    assert_int_equal(shell("BEFORE_COMPILING='kill -9 $PPID; exit' %s " RUN "; exit $?", starts[i]).status, 137);
    assert_int_equal(count("find \"$TOP\" -name model.c"), 1);
    assert_int_equal(compiles(starts[i]), 1);
  }
}

static void a_run_that_is_still_compiling_is_left_alone(void **state) {
  (void)state;
  assert_int_equal(compiles("BEFORE_COMPILING='BEFORE_COMPILING= " RUN " -D gain=2'"), 2);
  assert_int_equal(count("ls " FOLDER), 2);
}

static void runs_at_once_survive_each_other_and_eviction(void **state) {
  (void)state;
  succeed(RUN " && " RUN " -D gain=2 && rm " FOLDER "/*");
  succeed("(while test ! -e finished; do rm -f " FOLDER "/*.so; sleep 0.01; done) &\n"
          "(for gain in 1 2 1 2 1 2; do (for again in 1 2 3 4; do " RUN " -D gain=$gain >>out$gain; done) & done\n"
          "wait); touch finished; wait");
  assert_string_equal(succeed("sort -n out1 out2 | uniq -c | tr -s ' \\n' ' '"), " 12 3 12 5 12 6 12 7 12 10 12 14 ");
  assert_string_equal(succeed("find \"$TOP\" -name '.ingot-compile-*'"), "");
}

/* dlopen is the first thing that the engine does once it has checked an entry. */
static void an_entry_that_is_evicted_between_its_check_and_its_load_is_compiled_again(void **state) {
  (void)state;
  write_text("evict.c", "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <string.h>\n#include <unistd.h>\n"
                        "void *dlopen(const char *path, int flags) {\n"
                        "  if (path && strstr(path, \"/native/\") && !strstr(path, \"model.so\")) unlink(path);\n"
                        "  return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, \"dlopen\"))(path, flags);\n}\n");
  succeed("cc -shared -fPIC evict.c -o evict.so");
  assert_never_cached("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/evict.so");
}

static void a_loaded_model_outlives_its_entry(void **state) {
  (void)state;
  assert_cached_anew("");
  ingot_model *model = ingot_model_open("line.lua", &(ingot_model_options){.engine = INGOT_ENGINE_NATIVE}, NULL);
  assert_non_null(model);
  succeed("rm -r " FOLDER);
  assert_true(predicts_the_line(model, 1));
  ingot_model_close(model);
}

static void a_compiler_that_fails_leaves_nothing(void **state) {
  (void)state;
  refuse(1, "failed (error: no luck)", "BEFORE_COMPILING='echo note; echo error: no luck; exit 1' " RUN);
  refuse(1, "failed (it was ended by signal 9)", "BEFORE_COMPILING='kill -9 $$' " RUN);
  refuse(1, "failed (it printed nothing)", "BEFORE_COMPILING=exit " RUN);
  refuse(1, "a library without the model in it", "BEFORE_COMPILING=': >$6' " RUN);
  refuse(1, "there is no C compiler '/tmp'", "CC=/tmp " RUN);
  refuse(1, ".h: cannot write: File too large", "ulimit -f 2; " RUN);
  assert_string_equal(succeed("find " FOLDER " \"$TMPDIR\" -mindepth 1"), "");
  assert_cached_anew("env --ignore-signal=CHLD");
}

int main(void) {
  char made[] = "/tmp/ingot-failures-XXXXXX";
  if (!mkdtemp(made) || setenv("MADE", made, 1) || system("chmod 1777 \"$MADE\"")) return 1;
  const struct CMUnitTest tests[] = {
      CACHE_TEST(the_cache_is_private_whatever_the_umask),
      CACHE_TEST(a_damaged_entry_is_replaced),
      CACHE_TEST(a_folder_that_others_can_change_is_not_trusted),
      CACHE_TEST(what_is_someone_elses_is_not_trusted),
      CACHE_TEST(another_compiler_or_flag_compiles_again),
      CACHE_TEST(another_processor_compiles_again),
      CACHE_TEST(a_home_that_is_missing_or_read_only_will_do),
      CACHE_TEST(a_cache_that_is_full_or_forbids_code_will_do),
      CACHE_TEST(the_least_recently_used_entries_go_beyond_256_mib),
      CACHE_TEST(the_next_run_removes_what_a_killed_one_left),
      CACHE_TEST(a_run_that_is_still_compiling_is_left_alone),
      CACHE_TEST(runs_at_once_survive_each_other_and_eviction),
      CACHE_TEST(an_entry_that_is_evicted_between_its_check_and_its_load_is_compiled_again),
      CACHE_TEST(a_loaded_model_outlives_its_entry),
      CACHE_TEST(a_compiler_that_fails_leaves_nothing),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return system("rm -rf \"$MADE\"") || failures;
}
