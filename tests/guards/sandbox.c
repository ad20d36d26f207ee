/* A script can compute and read; it cannot write, run programs or load machine code. */
#include "guards/model.h"

static void refuse_each(const char *const (*cases)[2], int count) {
  for (int i = 0; i < count; i++) {
    write_statements(cases[i][0]);
    refuse(1, cases[i][1], "timeout 60 ingot check m.lua");
  }
}

static void what_reaches_outside_is_withheld(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"io.open('made', 'w')", "m.lua:2: 'io' is not available to a model script"},
      {"os.execute 'touch made'", "'os' is not available"},
      {"package.loadlib('x.so', '*')", "'package' is not available"},
      {"debug.sethook()", "'debug' is not available"},
      {"coroutine.wrap(print)", "'coroutine' is not available"},
      {"load 'return 1'", "'load' is not available"},
      {"loadfile 'm.lua'", "'loadfile' is not available"},
      {"dofile 'm.lua'", "'dofile' is not available"},
      {"require 'io'", "cannot read io.lua"},
      {"require 'os'", "cannot read os.lua"},
      {"require 'debug'", "cannot read debug.lua"},
      {"string.dump(print)", "attempt to call a nil value (field 'dump')"},
      {"local _ = (''):dump()", "attempt to call a nil value (method 'dump')"},
  };
  refuse_each(cases, COUNT_OF(cases));
}

/* The library's own globals can be had, so they must be as harmless as the script's. */
static void the_librarys_globals_hold_nothing_more(void **state) {
  (void)state;
  write_statements("local names = {} for name in pairs((require '_G')) do names[#names + 1] = name end\n"
                   "print(table.concat(names, ' '))");
  assert_string_equal(succeed("ingot check m.lua 2>&1 >/dev/null"),
                      "_G _VERSION assert error getmetatable ipairs math next pairs pcall print rawequal rawget rawlen "
                      "rawset require select setmetatable string table tonumber tostring type utf8\n");
}

static void require_takes_only_lua_source_from_the_scripts_folder(void **state) {
  (void)state;
  write_text("binary.lua", "\x1bLuaT");
  write_text("native.so", "");
  succeed("mkfifo pipe.lua pipe.json");
  const char *const cases[][2] = {
      {"require 'binary'", "attempt to load a binary chunk"},
      {"require 'native'", "cannot read native.lua"},
      {"require '../m'", "a module is in the script's folder or below it"},
      {"require '/m'", "a module is in the script's folder or below it"},
      {"require 'pipe'", "cannot read pipe.lua: not a file"},
      {"nn.read_json 'pipe.json'", "cannot read pipe.json: not a file"},
  };
  refuse_each(cases, COUNT_OF(cases));
  refuse(1, "attempt to load a binary chunk", "ingot check binary.lua");
}

/* No hook runs in a finalizer, and one could run as late as the closing of the script. */
static void no_metatable_can_be_given_a_finalizer(void **state) {
  (void)state;
#define REFUSED(lua)                                                                                                   \
  { "local function spin() while true do end end " lua, "a model script cannot have __gc finalizers" }
  const char *const cases[][2] = {
      REFUSED("setmetatable({}, { __gc = spin })"),
      REFUSED("require('_G').setmetatable({}, { __gc = spin })"),
      REFUSED("getmetatable(nn.relu()).__gc = spin"),
      REFUSED("getmetatable(F.ones(1)).__gc = spin"),
  };
  refuse_each(cases, COUNT_OF(cases));
  write_statements("local m = {} local t = setmetatable({}, m) m.__gc = function() while true do end end");
  succeed("timeout 60 ingot check m.lua");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(what_reaches_outside_is_withheld),
      FOLDER_TEST(the_librarys_globals_hold_nothing_more),
      FOLDER_TEST(require_takes_only_lua_source_from_the_scripts_folder),
      FOLDER_TEST(no_metatable_can_be_given_a_finalizer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
