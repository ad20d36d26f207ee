/* A user's project takes Ingot through FetchContent, from a repository of the checkout's present files. */
#include "package/project.h"

#define FETCH "-G Ninja -DINGOT_URL=\"file://$HERE/repository\""

static int make_repository(void **state) {
  if (enter_outside(state)) return -1;
  succeed("mkdir repository && for part in CMakeLists.txt LICENSE cmake compiler docs include models runtime; do"
          " cp -r \"$SOURCE/$part\" repository || exit 1; done");
  return 0;
}

static void commit(void) {
  need_programs("git ninja");
  succeed("cd repository && unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE && test -d .git || { git init -b main &&"
          " git add . && git -c user.name=test -c user.email=test -c commit.gpgsign=false commit -m Ingot; }");
}

static void a_project_fetches_ingot_and_trains(void **state) {
  (void)state;
  commit();
  build_and_run("native", FETCH " -DINGOT_JIT=OFF");
  assert_regenerates("native");
  succeed("grep -x CMAKE_BUILD_TYPE:STRING= native/CMakeCache.txt && test ! -e native/CPackConfig.cmake");
}

static void a_cross_build_fetches_ingot_and_builds_it_for_the_build_machine(void **state) {
  (void)state;
  commit();
  cross_build_and_run("cross", FETCH);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_project_fetches_ingot_and_trains),
      cmocka_unit_test(a_cross_build_fetches_ingot_and_builds_it_for_the_build_machine),
  };
  return cmocka_run_group_tests(tests, make_repository, leave_outside);
}
